//! What an expression reads, calls and compares, so that its slips can be found.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr as Node, LiteralValue, operators as op,
    },
};
use serde_json::Value;

use crate::rules::functions::{
    self,
    signatures::{Style, ValueType, signatures},
};

/// A name and the fields beneath it. Lists are passed through, as if each were its element.
pub type FieldPath = Vec<String>;

/// What is known of a value without evaluating it.
#[derive(Clone, Debug, Default)]
pub enum Operand {
    /// It is simply a field.
    Field(FieldPath),
    Literal(Value),
    /// It is the result of this function, which gives this type.
    Result(String, ValueType),
    /// It is written as a list of these.
    List(Vec<Operand>),
    #[default]
    Unknown,
}

/// Two values that an expression compares.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub sides: [Operand; 2],
    /// Whether it asks which is the greater, and not whether they are equal.
    pub orders: bool,
}

/// A call of a function that has a name.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    pub style: Style,
    pub arguments: Vec<Operand>,
}

/// The result of a walk over an expression's tree.
#[derive(Default)]
pub struct Survey {
    pub paths: Vec<FieldPath>,
    pub comparisons: Vec<Comparison>,
    pub calls: Vec<Call>,
    /// The names that are used for more than their size.
    pub inspected: BTreeSet<String>,
    /// What each macro's variable stands for.
    bound: Vec<(String, Operand)>,
}

impl Comparison {
    /// The field and the literal, if it tests one for being the other.
    pub fn field_and_literal(&self) -> Option<(&[String], &Value)> {
        match &self.sides {
            _ if self.orders => None,
            [Operand::Field(path), Operand::Literal(value)]
            | [Operand::Literal(value), Operand::Field(path)] => Some((path, value)),
            _ => None,
        }
    }

    /// The name of an object and a type of condition, if it looks for that among the object's.
    pub fn condition_type(&self) -> Option<(&str, &str)> {
        let (path, value) = self.field_and_literal()?;
        let (name, fields) = path.split_first()?;
        (fields == ["status", "conditions", "type"]).then_some((name, value.as_str()?))
    }
}

impl Survey {
    pub(super) fn of(tree: &IdedExpr) -> Self {
        let mut survey = Self::default();
        survey.visit(tree);
        survey
    }

    /// Records the read of a field.
    fn field(&mut self, operand: Operand, field: &str) -> Operand {
        let Operand::Field(mut path) = operand else { return Operand::Unknown };
        path.push(field.to_owned());
        self.paths.push(path.clone());
        Operand::Field(path)
    }

    fn visit(&mut self, tree: &IdedExpr) -> Operand {
        match &tree.expr {
            Node::Ident(name) => match self.bound.iter().rfind(|(bound, _)| bound == name) {
                Some((_, meaning)) => meaning.clone(),
                None => {
                    self.inspected.insert(name.clone());
                    Operand::Field(vec![name.clone()])
                }
            },
            Node::Select(select) => {
                let operand = self.visit(&select.operand);
                let field = self.field(operand, &select.field);
                if select.test { Operand::Result("has".into(), ValueType::Bool) } else { field }
            }
            Node::Call(call) => self.call(call),
            Node::Comprehension(each) => self.comprehension(each),
            Node::List(list) => {
                Operand::List(list.elements.iter().map(|element| self.visit(element)).collect())
            }
            Node::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key);
                        self.visit(&entry.value);
                    }
                }
                Operand::Unknown
            }
            Node::Literal(LiteralValue::String(text)) => Operand::Literal(text.inner().into()),
            Node::Literal(LiteralValue::Boolean(flag)) => Operand::Literal((*flag.inner()).into()),
            Node::Literal(LiteralValue::Int(number)) => Operand::Literal((*number.inner()).into()),
            Node::Struct(_) | Node::Literal(_) | Node::Unspecified => Operand::Unknown,
        }
    }

    fn comprehension(&mut self, each: &ComprehensionExpr) -> Operand {
        let range = self.visit(&each.iter_range);
        let first = self.visit(&each.accu_init);
        let outer = self.bound.len();
        // A loop over nothing only gives its first value a name.
        let only_names = matches!(&range, Operand::List(items) if items.is_empty());
        self.bound.push((each.accu_var.clone(), if only_names { first } else { Operand::Unknown }));
        self.visit(&each.loop_cond);
        let items = match &range {
            Operand::List(items) if items.iter().all(|one| matches!(one, Operand::Literal(_))) => {
                items.clone()
            }
            Operand::Field(_) => vec![range.clone()],
            _ => vec![Operand::Unknown],
        };
        // Nested loops over literals would otherwise multiply.
        for item in items.into_iter().take(if outer == 0 { usize::MAX } else { 1 }) {
            self.bound.push((each.iter_var.clone(), item));
            self.visit(&each.loop_step);
            self.bound.pop();
        }
        let result = self.visit(&each.result);
        self.bound.truncate(outer);
        if is_filter(each) && matches!(range, Operand::Field(_)) { range } else { result }
    }

    fn call(&mut self, call: &CallExpr) -> Operand {
        let mut name = call.func_name.clone();
        let mut target = call.target.as_deref();
        if let Some(Node::Ident(space)) = target.map(|target| &target.expr)
            && functions::exists(&format!("{space}.{name}"))
        {
            name = format!("{space}.{name}");
            target = None;
        }
        let style = if target.is_some() { Style::Method } else { Style::Function };
        let operands = target.into_iter().chain(&call.args).map(|operand| match operand.expr {
            Node::Ident(_) if name == "size" => Operand::Unknown,
            _ => self.visit(operand),
        });
        let operands: Vec<_> = operands.collect();
        if name.starts_with(char::is_alphabetic) {
            let arguments = operands[usize::from(target.is_some())..].to_vec();
            self.calls.push(Call { name: name.clone(), style, arguments });
        }
        let mut compare = |one: &Operand, other: &Operand, orders| {
            self.comparisons.push(Comparison { sides: [one.clone(), other.clone()], orders });
            Operand::Result(name.clone(), ValueType::Bool)
        };
        match (&*name, &operands[..]) {
            (op::EQUALS | op::NOT_EQUALS, [one, other]) => compare(one, other, false),
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, [one, other]) => {
                compare(one, other, true)
            }
            (op::IN, [one, Operand::List(all)]) => {
                all.iter().fold(Operand::Unknown, |_, other| compare(one, other, false))
            }
            (op::OPT_SELECT, [operand, Operand::Literal(Value::String(field))]) => {
                self.field(operand.clone(), field)
            }
            ("orValue" | "value", [field @ Operand::Field(_), ..])
            | (
                op::INDEX | op::OPT_INDEX,
                [field @ Operand::Field(_), Operand::Literal(Value::Number(_))],
            ) => field.clone(),
            ("condition", [object, wanted]) => self.condition(object, wanted),
            _ => {
                let result =
                    signatures(&name).find(|one| one.style == style).and_then(|one| one.result);
                result.map_or(Operand::Unknown, |result| Operand::Result(name, result))
            }
        }
    }

    /// `object.condition(wanted)` compares the type of each condition, and gives one of them.
    fn condition(&mut self, object: &Operand, wanted: &Operand) -> Operand {
        if let Operand::Field(path) = object {
            let fields = ["status", "conditions", "type"].map(str::to_owned);
            let sides = [Operand::Field([&path[..], &fields].concat()), wanted.clone()];
            self.comparisons.push(Comparison { sides, orders: false });
        }
        Operand::Field(vec![Self::CONDITION.to_owned()])
    }

    /// The name that stands for the result of `condition()`, at the start of a path.
    pub const CONDITION: &str = "@condition";
}

/// Whether a loop is that of `filter`, whose items are some of its range's.
fn is_filter(each: &ComprehensionExpr) -> bool {
    let Node::Call(choice) = &each.loop_step.expr else { return false };
    let Some(Node::Call(append)) = choice.args.get(1).map(|then| &then.expr) else { return false };
    let Some(Node::List(added)) = append.args.get(1).map(|list| &list.expr) else { return false };
    let is_item = |one: &IdedExpr| matches!(&one.expr, Node::Ident(name) if *name == each.iter_var);
    choice.func_name == op::CONDITIONAL && added.elements.first().is_some_and(is_item)
}
