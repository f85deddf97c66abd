//! Recognises, in an expression's tree, the parts that can be evaluated directly.

use std::cmp::Ordering;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, Expr as Node, LiteralValue, operators as op},
};

use super::last_answer::LastAnswer;
use crate::{
    model::Json,
    rules::{
        expr::link::UNUSED,
        functions::macros::{is_name, operation},
    },
};

#[derive(Debug)]
pub enum Plan {
    /// An evaluation that gets here is given up.
    Unsupported,
    Literal(Json),
    Name(String),
    /// The variable of an enclosing loop, counted from the outermost.
    Local(usize),
    List(Vec<Plan>),
    Select(Box<Path>),
    /// `has(path)` or `path.hasValue()`.
    Has(Box<Path>),
    OrValue(Box<Path>, Box<Plan>),
    /// `==` between two optionals.
    SameOptional(Box<[Path; 2]>),
    Not(Box<Plan>),
    And(Box<[Plan; 2]>),
    Or(Box<[Plan; 2]>),
    Conditional(Box<[Plan; 3]>),
    Operation(Operator, Box<[Plan; 2]>),
    Size(Box<Plan>),
    Method(Method, Box<[Plan; 2]>),
    Function(Function, Box<[Plan]>),
    /// A value, and what has it as its variable.
    Let(Box<[Plan; 2]>),
    Loop(Box<Loop>),
}

#[derive(Debug)]
pub struct Loop {
    pub fold: Fold,
    pub range: Plan,
    pub test: Plan,
    pub gives: Plan,
    pub last: LastAnswer,
}

/// Fields and items, one inside another.
#[derive(Debug)]
pub struct Path {
    pub from: Plan,
    pub steps: Vec<Step>,
    /// The first step that may find nothing, as may all after it.
    pub optional_from: usize,
}

#[derive(Debug)]
pub enum Step {
    Field(String),
    Item(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Equals,
    In,
    Compare(fn(Ordering) -> bool),
    Add,
    Subtract,
    Multiply,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Condition,
    /// Reads this map of the metadata.
    Metadata(&'static str),
    VersionOf,
    StartsWith,
    EndsWith,
    Contains,
    Matches,
}

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Selects,
    Share,
    Greatest,
    Sum,
    String,
    /// `int(timestamp(text))`.
    UnixTime,
}

#[derive(Clone, Copy, Debug)]
pub enum Fold {
    All,
    Exists,
    /// `filter` or `map`.
    Collect,
}

/// The names of the enclosing loops' variables.
type Locals<'t> = Vec<&'t str>;

impl Path {
    fn of<'t>(tree: &'t IdedExpr, locals: &mut Locals<'t>) -> Self {
        let (operand, step, is_optional) = match &tree.expr {
            Node::Select(select) if !select.test => {
                (&*select.operand, Step::Field(select.field.clone()), false)
            }
            Node::Call(CallExpr { func_name, target: None, args })
                if let (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, [operand, key]) =
                    (&**func_name, &args[..])
                    && let Some(step) = Step::of(key) =>
            {
                (operand, step, func_name != op::INDEX)
            }
            _ => {
                let from = Plan::of_other(tree, locals).unwrap_or(Plan::Unsupported);
                return Self { from, steps: Vec::new(), optional_from: usize::MAX };
            }
        };
        Self::of(operand, locals).then(step, is_optional)
    }

    fn then(mut self, step: Step, is_optional: bool) -> Self {
        if is_optional {
            self.optional_from = self.optional_from.min(self.steps.len());
        }
        self.steps.push(step);
        self
    }

    fn is_optional(&self) -> bool {
        self.optional_from < self.steps.len()
    }

    /// Itself, if its value is an optional.
    fn optional(self) -> Option<Box<Self>> {
        self.is_optional().then(|| self.into())
    }
}

impl Step {
    fn of(key: &IdedExpr) -> Option<Self> {
        match &key.expr {
            Node::Literal(LiteralValue::String(name)) => Some(Self::Field(name.inner().into())),
            Node::Literal(LiteralValue::Int(place)) => {
                (*place.inner()).try_into().ok().map(Self::Item)
            }
            _ => None,
        }
    }
}

impl Plan {
    pub fn of<'t>(tree: &'t IdedExpr, locals: &mut Locals<'t>) -> Self {
        Self::of_path(Path::of(tree, locals))
    }

    fn of_path(path: Path) -> Self {
        match path {
            path if path.steps.is_empty() => path.from,
            // An optional is no value here, unless what it is given to takes it at once.
            path if path.is_optional() => Self::Unsupported,
            path => Self::Select(path.into()),
        }
    }

    fn of_each<'t, const N: usize>(
        trees: [&'t IdedExpr; N],
        locals: &mut Locals<'t>,
    ) -> Box<[Self; N]> {
        trees.map(|tree| Self::of(tree, locals)).into()
    }

    /// Plans whatever is not a step of a path.
    fn of_other<'t>(tree: &'t IdedExpr, locals: &mut Locals<'t>) -> Option<Self> {
        Some(match &tree.expr {
            Node::Literal(LiteralValue::Null) => Self::Literal(Json::Null),
            Node::Literal(LiteralValue::Boolean(flag)) => Self::Literal(Json::Bool(*flag.inner())),
            Node::Literal(LiteralValue::Int(number)) => {
                Self::Literal(Json::Number((*number.inner()).into()))
            }
            Node::Literal(LiteralValue::String(text)) => Self::Literal(text.inner().into()),
            Node::Map(map) if map.entries.is_empty() => {
                Self::Literal(Json::Map(Default::default()))
            }
            Node::List(list) if list.optional_indices.is_empty() => {
                let items: Vec<_> =
                    list.elements.iter().map(|item| Self::of(item, locals)).collect();
                let literal = |item: &Self| {
                    if let Self::Literal(json) = item { Some(json.clone()) } else { None }
                };
                let literals: Option<_> = items.iter().map(literal).collect();
                literals.map_or(Self::List(items), |all| Self::Literal(Json::List(all)))
            }
            Node::Ident(name) => locals
                .iter()
                .rposition(|local| local == name)
                .map_or_else(|| Self::Name(name.clone()), Self::Local),
            Node::Select(select) => {
                let step = Step::Field(select.field.clone());
                Self::Has(Path::of(&select.operand, locals).then(step, true).into())
            }
            Node::Call(call) => Self::of_call(call, locals)?,
            Node::Comprehension(each) => Self::of_loop(each, locals)?,
            _ => return None,
        })
    }

    fn of_call<'t>(call: &'t CallExpr, locals: &mut Locals<'t>) -> Option<Self> {
        Some(match (call.target.as_deref(), &*call.func_name, &call.args[..]) {
            (None, op::LOGICAL_NOT, [test]) => Self::Not(Self::of(test, locals).into()),
            (None, op::LOGICAL_AND, [a, b]) => Self::And(Self::of_each([a, b], locals)),
            (None, op::LOGICAL_OR, [a, b]) => Self::Or(Self::of_each([a, b], locals)),
            (None, op::CONDITIONAL, [a, b, c]) => {
                Self::Conditional(Self::of_each([a, b, c], locals))
            }
            (None, "size", [of]) | (Some(of), "size", []) => {
                Self::Size(Self::of(of, locals).into())
            }
            (Some(path), "hasValue", []) => Self::Has(Path::of(path, locals).optional()?),
            (Some(path), "orValue", [otherwise]) => Self::OrValue(
                Path::of(path, locals).optional()?,
                Self::of(otherwise, locals).into(),
            ),
            (None, "selects", [selector, object]) => {
                // It takes an optional as it is, and an empty one selects nothing.
                let selector = match Path::of(selector, locals) {
                    path if path.is_optional() => {
                        Self::OrValue(path.into(), Self::Literal(Json::Null).into())
                    }
                    path => Self::of_path(path),
                };
                Self::Function(Function::Selects, [selector, Self::of(object, locals)].into())
            }
            (None, "share", [a, b]) => {
                Self::Function(Function::Share, Self::of_each([a, b], locals))
            }
            (None, "math.@max", all) => Self::Function(
                Function::Greatest,
                all.iter().map(|one| Self::of(one, locals)).collect(),
            ),
            (Some(list), "sum", []) => Self::Function(Function::Sum, Self::of_each([list], locals)),
            (None, "string", [of]) => Self::Function(Function::String, Self::of_each([of], locals)),
            (None, "int", [of]) if let Some(("timestamp", [text])) = operation(of) => {
                Self::Function(Function::UnixTime, Self::of_each([text], locals))
            }
            (None, name @ (op::EQUALS | op::NOT_EQUALS), [a, b]) => {
                let same = match [a, b].map(|side| Path::of(side, locals)) {
                    paths if paths.iter().all(Path::is_optional) => {
                        Self::SameOptional(paths.into())
                    }
                    paths => Self::Operation(Operator::Equals, paths.map(Self::of_path).into()),
                };
                if name == op::EQUALS { same } else { Self::Not(same.into()) }
            }
            (None, name, [a, b]) => {
                let operator = match name {
                    op::IN => Operator::In,
                    op::LESS => Operator::Compare(Ordering::is_lt),
                    op::LESS_EQUALS => Operator::Compare(Ordering::is_le),
                    op::GREATER => Operator::Compare(Ordering::is_gt),
                    op::GREATER_EQUALS => Operator::Compare(Ordering::is_ge),
                    op::ADD => Operator::Add,
                    op::SUBSTRACT => Operator::Subtract,
                    op::MULTIPLY => Operator::Multiply,
                    _ => return None,
                };
                Self::Operation(operator, Self::of_each([a, b], locals))
            }
            (Some(receiver), name, [argument]) => {
                let method = match name {
                    "condition" => Method::Condition,
                    "label" => Method::Metadata("labels"),
                    "annotation" => Method::Metadata("annotations"),
                    "versionOf" => Method::VersionOf,
                    "startsWith" => Method::StartsWith,
                    "endsWith" => Method::EndsWith,
                    "contains" => Method::Contains,
                    "matches" => Method::Matches,
                    _ => return None,
                };
                Self::Method(method, Self::of_each([receiver, argument], locals))
            }
            _ => return None,
        })
    }

    /// Plans `all`, `exists`, `filter`, `map`, or a `let` that was taken out of one of them.
    fn of_loop<'t>(each: &'t ComprehensionExpr, locals: &mut Locals<'t>) -> Option<Self> {
        let mut within = |variable: &'t str, tree: Option<&'t IdedExpr>| {
            locals.push(variable);
            let plan = tree.map_or(Self::Literal(Json::Bool(true)), |tree| Self::of(tree, locals));
            locals.pop();
            plan
        };
        if each.iter_var == UNUSED {
            let body = within(&each.accu_var, Some(&each.result));
            return Some(Self::Let([Self::of(&each.accu_init, locals), body].into()));
        }
        let is_result = |tree: &IdedExpr| is_name(tree, &each.accu_var);
        let appended = |tree| match operation(tree)? {
            (op::ADD, [so_far, IdedExpr { expr: Node::List(list), .. }]) if is_result(so_far) => {
                list.elements.first().filter(|_| list.elements.len() == 1)
            }
            _ => None,
        };
        let step = operation(&each.loop_step)
            .filter(|_| each.iter_var2.is_none() && is_result(&each.result));
        let (fold, test, gives) = match step? {
            (op::LOGICAL_AND, [so_far, test]) if is_result(so_far) => (Fold::All, Some(test), None),
            (op::LOGICAL_OR, [so_far, test]) if is_result(so_far) => {
                (Fold::Exists, Some(test), None)
            }
            (op::CONDITIONAL, [test, added, so_far]) if is_result(so_far) => {
                (Fold::Collect, Some(test), Some(appended(added)?))
            }
            _ => (Fold::Collect, None, Some(appended(&each.loop_step)?)),
        };
        let [test, gives] = [test, gives].map(|tree| within(&each.iter_var, tree));
        let range = Self::of(&each.iter_range, locals);
        Some(Self::Loop(Loop { fold, range, test, gives, last: LastAnswer::default() }.into()))
    }
}
