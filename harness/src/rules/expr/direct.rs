//! Evaluates the commonest parts of CEL straight from an object's JSON, which is many times quicker
//! than to convert the object for `cel`. It gives up at anything else, and at any error, and `cel`
//! then evaluates the whole expression. So it never decides what an odd case means.

mod functions;
mod last_answer;
mod plan;
#[cfg(test)]
mod tests;
mod value;

use std::borrow::Cow;

use cel::IdedExpr;

use self::{
    plan::{Fold, Loop, Operator, Path, Plan, Step},
    value::Value,
};
use super::scope::{Meaning, Scope};
use crate::rules::Cache;

/// The most steps that are taken here. Beyond that, `cel` counts them against the real limit.
const MOST_STEPS: usize = 10_000;

/// An expression in the form in which it is evaluated directly.
#[derive(Debug)]
pub struct DirectExpr(Plan);

impl DirectExpr {
    pub fn new(tree: &IdedExpr) -> Self {
        Self(Plan::of(tree, &mut Vec::new()))
    }

    /// Gives what `cel` would, or else `None`.
    pub fn eval(&self, scope: &Scope) -> Option<serde_json::Value> {
        let mut evaluation = Evaluation { scope, locals: Vec::new(), steps: 0, outermost: None };
        evaluation.eval(&self.0)?.to_json()
    }
}

/// Where a value comes from, from the outside in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Scope,
    Local(usize),
}

struct Evaluation<'a> {
    scope: &'a Scope<'a>,
    /// The variables of the enclosing loops, the outermost first.
    locals: Vec<Value<'a>>,
    steps: usize,
    /// The origin of the outermost value that the present loop has read.
    outermost: Option<Origin>,
}

impl<'a> Evaluation<'a> {
    fn eval(&mut self, plan: &'a Plan) -> Option<Value<'a>> {
        Some(match plan {
            Plan::Unsupported => return None,
            Plan::Literal(json) => Value::of(json)?,
            Plan::Name(name) => {
                self.note_read(Origin::Scope);
                match self.scope.meaning(name)? {
                    Meaning::Lazy(value) => Value::of(value.json)?,
                    Meaning::List(list) => Value::Objects(list),
                    Meaning::Converted(_) => return None,
                }
            }
            Plan::Local(index) => {
                self.note_read(Origin::Local(*index));
                self.locals.get(*index)?.clone()
            }
            Plan::List(items) => {
                Value::Built(items.iter().map(|item| self.eval(item)).collect::<Option<_>>()?)
            }
            Plan::Select(path) => self.follow(path)??,
            Plan::Has(path) => Value::Bool(self.follow(path)?.is_some()),
            Plan::OrValue(path, otherwise) => {
                let (found, otherwise) = (self.follow(path)?, self.eval(otherwise)?);
                found.unwrap_or(otherwise)
            }
            Plan::SameOptional(paths) => match (self.follow(&paths[0])?, self.follow(&paths[1])?) {
                (Some(one), Some(other)) => Value::Bool(one.equals(&other)?),
                (one, other) => Value::Bool(one.is_none() && other.is_none()),
            },
            Plan::Not(test) => Value::Bool(!self.test(test)?),
            Plan::And(parts) => Value::Bool(self.test(&parts[0])? && self.test(&parts[1])?),
            Plan::Or(parts) => Value::Bool(self.test(&parts[0])? || self.test(&parts[1])?),
            Plan::Conditional(parts) => {
                let branch = if self.test(&parts[0])? { &parts[1] } else { &parts[2] };
                self.eval(branch)?
            }
            Plan::Operation(operator, parts) => {
                let (left, right) = (self.eval(&parts[0])?, self.eval(&parts[1])?);
                self.operate(*operator, left, right)?
            }
            Plan::Size(operand) => Value::Int(self.eval(operand)?.size()?.try_into().ok()?),
            Plan::Method(method, parts) => {
                let (receiver, argument) = (self.eval(&parts[0])?, self.eval(&parts[1])?);
                let Value::Text(argument) = argument else { return None };
                functions::call_method(*method, receiver, argument)?
            }
            Plan::Function(function, arguments) => {
                let arguments: Vec<_> =
                    arguments.iter().map(|one| self.eval(one)).collect::<Option<_>>()?;
                self.spend(arguments.iter().filter_map(Value::len).sum())?;
                functions::call(*function, &arguments)?
            }
            Plan::Let(parts) => {
                let value = self.eval(&parts[0])?;
                self.with_local(value, |inner| inner.eval(&parts[1]))?
            }
            Plan::Loop(each) => self.answer(each)?,
        })
    }

    fn test(&mut self, plan: &'a Plan) -> Option<bool> {
        if let Value::Bool(flag) = self.eval(plan)? { Some(flag) } else { None }
    }

    fn note_read(&mut self, origin: Origin) {
        self.outermost = Some(self.outermost.map_or(origin, |known| known.min(origin)));
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps += steps;
        (self.steps <= MOST_STEPS).then_some(())
    }

    fn with_local<T>(&mut self, value: Value<'a>, body: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(value);
        let result = body(self);
        self.locals.pop();
        result
    }

    /// The value at the end of a path. `Some(None)` says that it is absent where it may be.
    fn follow(&mut self, path: &'a Path) -> Option<Option<Value<'a>>> {
        let mut value = self.eval(&path.from)?;
        for (index, step) in path.steps.iter().enumerate() {
            let next = match step {
                Step::Field(name) => value.field(name)?,
                Step::Item(place) => value.item(*place)?,
            };
            match next {
                Some(next) => value = next,
                None => return (index >= path.optional_from).then_some(None),
            }
        }
        Some(Some(value))
    }

    fn operate(
        &mut self,
        operator: Operator,
        left: Value<'a>,
        right: Value<'a>,
    ) -> Option<Value<'a>> {
        Some(match (operator, &left, &right) {
            (Operator::Equals, ..) => Value::Bool(left.equals(&right)?),
            (Operator::In, Value::Text(key), Value::Map(_)) => {
                Value::Bool(right.field(key)?.is_some())
            }
            (Operator::In, ..) => {
                self.spend(right.len()?)?;
                let mut each = right.items()?.map(|item| left.equals(&item?));
                Value::Bool(each.find(|equal| *equal != Some(false)).unwrap_or(Some(false))?)
            }
            (Operator::Compare(holds), Value::Int(a), Value::Int(b)) => {
                Value::Bool(holds(a.cmp(b)))
            }
            (Operator::Compare(holds), Value::Text(a), Value::Text(b)) => {
                Value::Bool(holds(a.cmp(b)))
            }
            (Operator::Add, Value::Int(a), Value::Int(b)) => Value::Int(a.checked_add(*b)?),
            (Operator::Subtract, Value::Int(a), Value::Int(b)) => Value::Int(a.checked_sub(*b)?),
            (Operator::Multiply, Value::Int(a), Value::Int(b)) => Value::Int(a.checked_mul(*b)?),
            (Operator::Add, Value::Text(a), Value::Text(b)) => {
                self.spend((a.len() + b.len()) / 64)?;
                Value::Text(Cow::Owned([&**a, b].concat()))
            }
            (Operator::Add, ..) => match (left.len()?, right.len()?) {
                (0, _) => right,
                (_, 0) => left,
                (ours, theirs) => {
                    self.spend(ours + theirs)?;
                    Value::Built(left.items()?.chain(right.items()?).collect::<Option<_>>()?)
                }
            },
            _ => return None,
        })
    }

    /// A loop's result. A question that each of many objects asks of one list, such as whether every
    /// node is ready, is answered once.
    fn answer(&mut self, each: &'a Loop) -> Option<Value<'a>> {
        let range = self.eval(&each.range)?;
        let Value::Objects(list) = range else { return self.run_loop(each, range) };
        if let Some(answer) = each.last.of(list) {
            Cache::LoopAnswer.note_use();
            return Some(Value::Bool(answer));
        }
        let earlier = self.outermost.take();
        let result = self.run_loop(each, range)?;
        let own = Origin::Local(self.locals.len());
        if let Value::Bool(answer) = result
            && self.outermost.is_none_or(|read| read >= own)
        {
            each.last.keep(list, answer);
        }
        earlier.into_iter().for_each(|origin| self.note_read(origin));
        Some(result)
    }

    fn run_loop(&mut self, each: &'a Loop, range: Value<'a>) -> Option<Value<'a>> {
        let Loop { fold, ref test, ref gives, .. } = *each;
        self.spend(range.len()?)?;
        let mut kept = Vec::new();
        for item in range.items()? {
            let decided = self.with_local(item?, |inner| {
                Some(match (fold, inner.test(test)?) {
                    (Fold::All, false) => Some(false),
                    (Fold::Exists, true) => Some(true),
                    (Fold::Collect, true) => {
                        kept.push(inner.eval(gives)?);
                        None
                    }
                    _ => None,
                })
            });
            if let Some(answer) = decided? {
                return Some(Value::Bool(answer));
            }
        }
        Some(match fold {
            Fold::All => Value::Bool(true),
            Fold::Exists => Value::Bool(false),
            Fold::Collect if kept.is_empty() => Value::List(&[]),
            Fold::Collect => Value::Built(kept.into()),
        })
    }
}
