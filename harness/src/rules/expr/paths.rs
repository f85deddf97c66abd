//! The fields that an expression reads, for the linter to check.

use cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr as Node, LiteralValue, operators},
};

use serde_json::Value;

/// A name and the fields beneath it. Lists are passed through, as if each were its element.
pub type FieldPath = Vec<String>;

/// The name that stands for the result of `condition()`, at the start of a path.
pub const CONDITION: &str = "@condition";

/// A walk over an expression's tree that collects the paths that it reads.
#[derive(Default)]
pub struct PathFinder {
    /// What each macro's variable stands for, where that is known.
    bound: Vec<(String, Option<FieldPath>)>,
    /// Each path, and again with each value that it is compared with.
    pub found: Vec<(FieldPath, Option<Value>)>,
}

/// The text and booleans that a tree gives literally, alone or in a list.
fn literals(tree: &IdedExpr) -> Vec<Value> {
    match &tree.expr {
        Node::Literal(LiteralValue::String(text)) => vec![text.inner().into()],
        Node::Literal(LiteralValue::Boolean(flag)) => vec![(*flag.inner()).into()],
        Node::List(list) => list.elements.iter().flat_map(literals).collect(),
        _ => Vec::new(),
    }
}

impl PathFinder {
    /// Records the read of a field, and returns its path.
    fn field(&mut self, operand: &IdedExpr, field: &str) -> Option<FieldPath> {
        let mut path = self.visit(operand)?;
        path.push(field.to_owned());
        self.found.push((path.clone(), None));
        Some(path)
    }

    /// Records the paths that a tree reads. Returns the path of its value, if it is simply a field.
    pub fn visit(&mut self, tree: &IdedExpr) -> Option<FieldPath> {
        match &tree.expr {
            Node::Ident(name) => {
                let bound = self.bound.iter().rev().find(|(bound, _)| bound == name);
                return bound.map_or(Some(vec![name.clone()]), |(_, path)| path.clone());
            }
            Node::Select(select) => return self.field(&select.operand, &select.field),
            Node::Call(call) => {
                let literal = match call.args.get(1).map(|second| &second.expr) {
                    Some(Node::Literal(literal)) => Some(literal),
                    _ => None,
                };
                if let (operators::OPT_SELECT, Some(LiteralValue::String(field))) =
                    (&*call.func_name, literal)
                {
                    return self.field(&call.args[0], field.inner());
                }
                let operands = call.target.as_deref().into_iter().chain(&call.args);
                let paths: Vec<_> = operands.map(|operand| self.visit(operand)).collect();
                if [operators::EQUALS, operators::NOT_EQUALS, operators::IN]
                    .contains(&&*call.func_name)
                {
                    for (path, other) in paths.iter().zip(call.args.iter().rev()) {
                        self.found.extend(
                            literals(other)
                                .into_iter()
                                .filter_map(|value| Some((path.clone()?, Some(value)))),
                        );
                    }
                }
                let first = paths.into_iter().next();
                return match (&*call.func_name, literal) {
                    ("orValue" | "value", _)
                    | (operators::INDEX | operators::OPT_INDEX, Some(LiteralValue::Int(_))) => {
                        first?
                    }
                    ("condition", _) => Some(vec![CONDITION.to_owned()]),
                    _ => None,
                };
            }
            Node::Comprehension(each) => {
                let range = self.visit(&each.iter_range);
                let outer = self.bound.len();
                self.visit(&each.accu_init);
                self.bound.push((each.accu_var.clone(), None));
                match &each.iter_var2 {
                    Some(value) => {
                        self.bound.extend([(each.iter_var.clone(), None), (value.clone(), None)])
                    }
                    None => self.bound.push((each.iter_var.clone(), range)),
                }
                for part in [&each.loop_cond, &each.loop_step, &each.result] {
                    self.visit(part);
                }
                self.bound.truncate(outer);
            }
            Node::List(list) => list.elements.iter().for_each(|element| drop(self.visit(element))),
            Node::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key);
                        self.visit(&entry.value);
                    }
                }
            }
            Node::Struct(_) | Node::Literal(_) | Node::Unspecified => {}
        }
        None
    }
}
