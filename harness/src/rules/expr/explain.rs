//! Why an expression is false: the values that its false parts were looking at.

use cel::{
    IdedExpr,
    common::ast::{Expr as Node, LiteralValue, operators},
};

use super::{Scope, guard::guarded};
use crate::rules::functions::cost;

/// The operators whose operands are shown.
const COMPARISONS: [&str; 7] = [
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::LESS,
    operators::LESS_EQUALS,
    operators::GREATER,
    operators::GREATER_EQUALS,
    operators::IN,
];

/// Adds a phrase such as `self.a is 1` for each value that keeps `tree` from being `wanted`.
pub fn readings(tree: &IdedExpr, wanted: bool, scope: &Scope, found: &mut Vec<String>) {
    let evaluate = |tree| cost::within_limit(|| scope.evaluate(&guarded(tree)));
    if evaluate(tree).is_some_and(|value| value.is_ok_and(|value| value == wanted)) {
        return;
    }
    let operands: Vec<_> = match &tree.expr {
        Node::Call(call) => match &*call.func_name {
            operators::LOGICAL_AND | operators::LOGICAL_OR => {
                return call.args.iter().for_each(|part| readings(part, wanted, scope, found));
            }
            operators::LOGICAL_NOT => {
                return call.args.iter().for_each(|part| readings(part, !wanted, scope, found));
            }
            name if COMPARISONS.contains(&name) => call.args.iter().collect(),
            _ => call.target.as_deref().map_or(vec![tree], |target| vec![target]),
        },
        Node::Comprehension(each) => vec![&each.iter_range],
        _ => vec![tree],
    };
    for operand in
        operands.into_iter().filter(|one| !matches!(one.expr, Node::Literal(_) | Node::List(_)))
    {
        let value = match evaluate(operand) {
            Some(Ok(value)) => crate::model::brief(&value),
            Some(Err(cel::ExecutionError::NoSuchKey(_))) => "absent".to_owned(),
            _ => continue,
        };
        let reading = format!("{} is {value}", abbreviate(operand));
        if !found.contains(&reading) {
            found.push(reading);
        }
    }
}

/// Writes enough of an expression's text to recognise it by.
fn abbreviate(tree: &IdedExpr) -> String {
    match &tree.expr {
        Node::Ident(name) => name.clone(),
        Node::Select(select) if select.test => {
            format!("has({}.{})", abbreviate(&select.operand), select.field)
        }
        Node::Select(select) => format!("{}.{}", abbreviate(&select.operand), select.field),
        Node::Literal(LiteralValue::String(text)) => format!("'{}'", text.inner()),
        Node::Literal(LiteralValue::Int(number)) => number.inner().to_string(),
        Node::Comprehension(each) => format!("{}.…", abbreviate(&each.iter_range)),
        Node::Call(call) => {
            let name = &*call.func_name;
            let args = call.args.iter().map(abbreviate).collect::<Vec<_>>();
            match (call.target.as_deref().map(abbreviate), name, &args[..]) {
                (Some(target), "orValue", _) => target,
                (Some(target), ..) => format!("{target}.{name}({})", args.join(", ")),
                (_, operators::OPT_SELECT, [operand, field]) => {
                    format!("{operand}.{}", field.trim_matches('\''))
                }
                (_, operators::INDEX | operators::OPT_INDEX, [operand, index]) => {
                    format!("{operand}[{index}]")
                }
                (_, _, [left, right]) if name.starts_with('_') => {
                    format!("{left} {} {right}", name.trim_matches('_'))
                }
                _ => format!("{name}({})", args.join(", ")),
            }
        }
        _ => "…".to_owned(),
    }
}
