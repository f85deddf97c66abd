//! `cel` has no type checker, so the names in an expression are checked here.

use std::collections::{BTreeMap, BTreeSet};

use cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr as Node},
};

use super::names::{Linked, Names};
use crate::{
    model::{UnknownName, nearest},
    rules::{
        ExprError,
        functions::{self, macros::bind, signatures},
    },
};

/// The variable of the loop that gives a hoisted `let` its name.
pub(super) const UNUSED: &str = "@unused";
/// The deepest tree, since evaluation recurses.
const MAX_DEPTH: usize = 96;
/// The largest tree, with its `let`s pasted in.
const MAX_NODES: usize = 20_000;
/// The names of CEL's types, which any expression may use.
const TYPE_NAMES: [&str; 10] =
    ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "type", "null_type"];

/// The words that Kubernetes writes between double underscores when they name a field.
const RESERVED: &str = "true false null in as break const continue else for function if import let \
    loop package namespace return var void while";

/// Checks every name in a tree, and pastes in the `let`s.
pub fn link(mut tree: IdedExpr, names: &Names) -> Result<Linked, ExprError> {
    let mut linker = Linker {
        names,
        bound: Vec::new(),
        reads: BTreeSet::new(),
        nodes: 0,
        has_loop: false,
        hoisted: BTreeMap::new(),
    };
    linker.link(&mut tree, 0)?;
    Ok(Linked { tree, reads: linker.reads, nodes: linker.nodes, has_loop: linker.has_loop })
}

/// The state of [`link`] as it walks a tree.
struct Linker<'a> {
    names: &'a Names,
    /// The variables of the enclosing macros.
    bound: Vec<String>,
    reads: BTreeSet<String>,
    nodes: usize,
    has_loop: bool,
    /// The looping `let`s that the current macro names. Pasted in, they would be worked out again
    /// for each of its elements.
    hoisted: BTreeMap<String, IdedExpr>,
}

/// A field's name, with the escapes of Kubernetes' CEL undone: `__namespace__`, `x__dash__y`.
fn unescape(field: &str) -> String {
    let escapes = [("__dash__", "-"), ("__dot__", "."), ("__slash__", "/")];
    let word = field.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    match word.filter(|word| RESERVED.split(' ').any(|reserved| reserved == *word)) {
        Some(word) => word.to_owned(),
        None => escapes
            .into_iter()
            .chain([("__underscores__", "__")])
            .fold(field.to_owned(), |field, (escape, meaning)| field.replace(escape, meaning)),
    }
}

/// The error for a call of a function that does not exist.
fn unknown_function(name: &str) -> ExprError {
    let name = name.to_owned();
    match nearest(&name, signatures::names()) {
        // A macro that was given the wrong number of arguments is left as a call.
        Some(same) if same == name => ExprError::Arity { usage: signatures::usage(&name), name },
        Some(suggestion) => ExprError::MisspeltFunction { name, suggestion },
        None => ExprError::UnknownFunction(name),
    }
}

impl Linker<'_> {
    fn link(&mut self, tree: &mut IdedExpr, depth: usize) -> Result<(), ExprError> {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(ExprError::TooLarge);
        }
        let depth = depth + 1;
        match &mut tree.expr {
            Node::Ident(name) if self.bound.contains(name) => {}
            Node::Ident(name) => {
                if let Some(meaning) = self.names.lets.get(name) {
                    if let Some(hidden) =
                        self.bound.iter().find(|bound| meaning.reads.contains(*bound))
                    {
                        return Err(ExprError::Shadowed {
                            hidden: hidden.clone(),
                            user: name.clone(),
                        });
                    }
                    self.reads.extend(meaning.reads.iter().cloned());
                    self.nodes += meaning.nodes;
                    self.has_loop |= meaning.has_loop;
                    if meaning.has_loop && !self.bound.is_empty() {
                        self.hoisted.insert(name.clone(), meaning.tree.clone());
                    } else {
                        *tree = meaning.tree.clone();
                    }
                } else if self.names.values.contains(name) {
                    self.reads.insert(name.clone());
                } else if let Some(ours) = match &**name {
                    "object" => Some("self"),
                    "oldObject" => Some("oldSelf"),
                    _ => None,
                } {
                    return Err(ExprError::AdmissionName { name: name.clone(), ours });
                } else if !TYPE_NAMES.contains(&name.as_str()) {
                    return Err(UnknownName::new("name", name, self.names.all()).into());
                }
            }
            Node::Select(select) => {
                let of_vars = matches!(&select.operand.expr, Node::Ident(name) if name == "vars");
                if of_vars && !select.test && !self.names.vars.contains(&select.field) {
                    let known = self.names.vars.iter().map(String::as_str);
                    return Err(ExprError::UnknownVariable(UnknownName::new(
                        "variable",
                        &select.field,
                        known,
                    )));
                }
                select.field = unescape(&select.field);
                self.link(&mut select.operand, depth)?;
            }
            Node::Call(call) => {
                let name = &call.func_name;
                let qualified = call.target.as_deref().is_some_and(|target| {
                    matches!(&target.expr, Node::Ident(space) if functions::exists(&format!("{space}.{name}")))
                });
                if !qualified {
                    if name.starts_with(char::is_alphabetic) && !functions::exists(name) {
                        // What comes first in the text is the likelier slip.
                        call.target.iter_mut().try_for_each(|target| self.link(target, depth))?;
                        return Err(unknown_function(name));
                    }
                    call.target.iter_mut().try_for_each(|target| self.link(target, depth))?;
                }
                call.args.iter_mut().try_for_each(|arg| self.link(arg, depth))?;
            }
            Node::Comprehension(each) => {
                self.link(&mut each.iter_range, depth)?;
                self.link(&mut each.accu_init, depth)?;
                let outer = self.bound.len();
                self.bound.extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.bound.extend(each.iter_var2.clone());
                self.link(&mut each.loop_cond, depth)?;
                self.link(&mut each.loop_step, depth)?;
                self.link(&mut each.result, depth)?;
                self.bound.truncate(outer);
                self.has_loop = true;
                if outer == 0 {
                    for (name, value) in std::mem::take(&mut self.hoisted) {
                        *tree = bind(UNUSED, &name, value, std::mem::take(tree));
                    }
                }
            }
            Node::List(list) => list.elements.iter_mut().try_for_each(|e| self.link(e, depth))?,
            Node::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.link(&mut entry.key, depth)?;
                        self.link(&mut entry.value, depth)?;
                    }
                }
            }
            Node::Struct(_) => return Err(ExprError::MessageLiteral),
            Node::Literal(_) | Node::Unspecified => {}
        }
        Ok(())
    }
}
