//! Rewrites a tree for evaluation, with the checks that `cel` does not make.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr as Node, LiteralValue, operators as op},
};

use crate::rules::functions::{cost, equality, macros::call, patterns};

/// The functions whose result can be much larger than their arguments.
const GROWING: [&str; 7] = [op::ADD, "replace", "join", "format", "flatten", "range", "split"];

/// A node's subtrees. A loop's range and first value come first.
pub fn children(tree: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut tree.expr {
        Node::Select(select) => vec![&mut select.operand],
        Node::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Node::List(list) => list.elements.iter_mut().collect(),
        Node::Map(map) => {
            let entries = map.entries.iter_mut().filter_map(|entry| {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr { Some(entry) } else { None }
            });
            entries.flat_map(|entry| [&mut entry.key, &mut entry.value]).collect()
        }
        Node::Comprehension(each) => {
            let each = &mut **each;
            vec![
                &mut each.iter_range,
                &mut each.accu_init,
                &mut each.loop_cond,
                &mut each.loop_step,
                &mut each.result,
            ]
        }
        Node::Ident(_) | Node::Literal(_) | Node::Struct(_) | Node::Unspecified => Vec::new(),
    }
}

fn wrap(tree: &mut IdedExpr, function: &str) {
    *tree = call(function, [std::mem::take(tree)]);
}

/// Whether a literal could be compared with its own spelling in another type.
fn is_confusable(tree: &IdedExpr) -> bool {
    match &tree.expr {
        Node::Literal(LiteralValue::String(text)) => equality::spells_a_value(text.inner()),
        Node::Literal(LiteralValue::Boolean(_) | LiteralValue::Int(_)) => true,
        _ => false,
    }
}

/// Has `==` or `!=` check a value's type against a literal's.
fn guard_equality(comparison: &mut CallExpr) {
    let Some(index) = comparison.args.iter().position(is_confusable) else { return };
    let literal = comparison.args[index].clone();
    let value = &mut comparison.args[1 - index];
    if !matches!(&value.expr, Node::Call(call) if call.func_name == "size") {
        *value = call(equality::COMPARABLE, [std::mem::take(value), literal]);
    }
}

/// Adds the cost limit, the check on types, and Go's reading of patterns.
pub fn guard(tree: &mut IdedExpr) {
    children(tree).into_iter().for_each(guard);
    let called = match &mut tree.expr {
        Node::Comprehension(each) => return wrap(&mut each.iter_range, cost::LOOP),
        Node::Call(called) => called,
        _ => return,
    };
    // A macro's own step has to keep its shape, or `cel` copies the result for each item.
    let is_step = matches!(
        called.args.first().map(|first| &first.expr),
        Some(Node::Ident(name)) if name.starts_with('@')
    );
    match (&*called.func_name, called.target.as_deref_mut(), &mut called.args[..]) {
        (op::EQUALS | op::NOT_EQUALS, _, [_, _]) => guard_equality(called),
        (op::IN, _, [_, list]) if !matches!(list.expr, Node::List(_)) => wrap(list, cost::SCAN),
        ("indexOf" | "lastIndexOf" | "sort" | "sum", Some(list), _) => wrap(list, cost::SCAN),
        ("distinct", Some(list), _) => wrap(list, cost::CROSS),
        ("matches", Some(_), _) => called.func_name = patterns::MATCHES.into(),
        (name, ..) if GROWING.contains(&name) && !is_step => wrap(tree, cost::SCAN),
        _ => {}
    }
}

/// A copy of a tree, with the checks of [`guard`].
pub fn guarded(tree: &IdedExpr) -> IdedExpr {
    let mut tree = tree.clone();
    guard(&mut tree);
    tree
}
