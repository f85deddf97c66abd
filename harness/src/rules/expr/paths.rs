//! The fields that an expression reads, for the linter to check.

use cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr as Node, LiteralValue, operators},
};

/// A name and the fields beneath it. Lists are passed through, as if each were its element.
pub type Path = Vec<String>;

/// Where the paths start that are read from the result of `condition()`.
pub const CONDITION: &str = "@condition";

#[derive(Default)]
pub struct Walk {
    /// What each macro's variable stands for, where that is known.
    bound: Vec<(String, Option<Path>)>,
    pub found: Vec<Path>,
}

impl Walk {
    fn field(&mut self, operand: &IdedExpr, field: &str) -> Option<Path> {
        let mut path = self.visit(operand)?;
        path.push(field.to_owned());
        self.found.push(path.clone());
        Some(path)
    }

    /// Returns the path that the tree's value lies at, if it is simply that.
    pub fn visit(&mut self, tree: &IdedExpr) -> Option<Path> {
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
                let first = operands
                    .map(|operand| self.visit(operand))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .next();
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
                let (range, outer) = (self.visit(&each.iter_range), self.bound.len());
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
