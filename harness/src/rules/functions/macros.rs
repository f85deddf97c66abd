//! Kubernetes' macros with two variables, such as `all(key, value, test)`. `cel` loops with one
//! variable, so these loop over a list of pairs.

use std::collections::HashMap;

use cel::{
    Env, IdedExpr,
    common::{
        ast::{CallExpr, ComprehensionExpr, Expr as Node, ListExpr, LiteralValue, operators as op},
        types::{CelInt, CelList, CelMap, CelMapKey, DYN_TYPE, LIST_TYPE},
        value::{CowVal, Val},
    },
    parser::Macro,
};

use super::call::{Args, Declared, Returned, failure, function, items};

/// Turns a list or a map into a list of pairs. No expression can write this name, or the next two.
const PAIRS: &str = "#pairs";
/// Turns a list of pairs into a map.
const FROM_PAIRS: &str = "#fromPairs";
/// The result so far.
const RESULT: &str = "@result";

/// What a macro makes of the values of its last argument.
#[derive(Clone, Copy)]
enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    MapEntry,
}

pub fn declare(env: &mut Env) -> Declared {
    let macros = [
        ("all", 3..=3, Fold::All),
        ("exists", 3..=3, Fold::Exists),
        ("existsOne", 3..=3, Fold::ExistsOne),
        ("exists_one", 3..=3, Fold::ExistsOne),
        ("transformList", 3..=4, Fold::List),
        ("transformMap", 3..=4, Fold::Map),
        ("transformMapEntry", 3..=4, Fold::MapEntry),
    ];
    for (name, counts, fold) in macros {
        for count in counts {
            env.add_macro(Macro::receiver(name, count, move |helper, target, args| {
                let id = args[0].id;
                let why = "the first two arguments must be two different names";
                expand(fold, target.take(), args).map(Some).ok_or_else(|| helper.new_error(id, why))
            }))?;
        }
    }
    function(env, PAIRS, vec![DYN_TYPE], pairs)?;
    function(env, FROM_PAIRS, vec![LIST_TYPE], from_pairs)
}

pub fn node(expr: Node) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

/// A call of a function or an operator.
pub fn call<const N: usize>(name: &str, args: [IdedExpr; N]) -> IdedExpr {
    node(Node::Call(CallExpr { func_name: name.into(), target: None, args: args.into() }))
}

pub fn name(name: &str) -> IdedExpr {
    node(Node::Ident(name.into()))
}

pub fn list<const N: usize>(elements: [IdedExpr; N]) -> IdedExpr {
    node(Node::List(ListExpr::new(elements.into())))
}

fn boolean(flag: bool) -> IdedExpr {
    node(Node::Literal(LiteralValue::Boolean(flag.into())))
}

fn number(number: i64) -> IdedExpr {
    node(Node::Literal(LiteralValue::Int(number.into())))
}

/// The name and the operands of an operator, or of a call that has no receiver.
pub fn operation(tree: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    match &tree.expr {
        Node::Call(CallExpr { func_name, target: None, args }) => Some((func_name, args)),
        _ => None,
    }
}

pub fn is_name(tree: &IdedExpr, wanted: &str) -> bool {
    matches!(&tree.expr, Node::Ident(name) if name == wanted)
}

/// A loop that joins the lists which `part` gives for the items of `range`.
pub fn flat_map(range: IdedExpr, variable: &str, part: IdedExpr) -> IdedExpr {
    node(Node::Comprehension(Box::new(ComprehensionExpr {
        iter_range: range,
        iter_var: variable.into(),
        iter_var2: None,
        accu_var: RESULT.into(),
        accu_init: list([]),
        loop_cond: boolean(true),
        loop_step: call(op::ADD, [name(RESULT), part]),
        result: name(RESULT),
    })))
}

/// Gives `body` a name for a value, by way of a loop over nothing, whose variable is `unused`.
pub fn bind(unused: &str, variable: &str, value: IdedExpr, body: IdedExpr) -> IdedExpr {
    node(Node::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list([]),
        iter_var: unused.into(),
        iter_var2: None,
        accu_var: variable.into(),
        accu_init: value,
        loop_cond: boolean(false),
        loop_step: name(variable),
        result: body,
    })))
}

/// The loop that a macro stands for. `None` if its variables are not two names.
fn expand(fold: Fold, range: Option<IdedExpr>, args: &[IdedExpr]) -> Option<IdedExpr> {
    let (Node::Ident(key), Node::Ident(value)) = (&args[0].expr, &args[1].expr) else {
        return None;
    };
    let pair = format!("@{key},{value}");
    let named = |body: &IdedExpr| {
        let part = |index| call(op::INDEX, [name(&pair), number(index)]);
        bind("#unused", key, part(0), bind("#unused", value, part(1), body.clone()))
    };
    let last = args.last().filter(|_| key != value)?;
    let so_far = || name(RESULT);
    let append = |more| {
        let step = call(op::ADD, [so_far(), more]);
        match args {
            [_, _, filter, _] => call(op::CONDITIONAL, [named(filter), step, so_far()]),
            _ => step,
        }
    };
    let (accu_init, loop_step) = match fold {
        Fold::All => (boolean(true), call(op::LOGICAL_AND, [so_far(), named(last)])),
        Fold::Exists => (boolean(false), call(op::LOGICAL_OR, [so_far(), named(last)])),
        Fold::ExistsOne => {
            let counted = call(op::ADD, [so_far(), number(1)]);
            (number(0), call(op::CONDITIONAL, [named(last), counted, so_far()]))
        }
        Fold::List => (list([]), append(list([named(last)]))),
        Fold::Map => (list([]), append(list([named(&list([name(key), last.clone()]))]))),
        Fold::MapEntry => (list([]), append(call(PAIRS, [named(last)]))),
    };
    let loop_cond = match fold {
        Fold::All => call(op::NOT_STRICTLY_FALSE, [so_far()]),
        Fold::Exists => call(op::NOT_STRICTLY_FALSE, [call(op::LOGICAL_NOT, [so_far()])]),
        _ => boolean(true),
    };
    let folded = node(Node::Comprehension(Box::new(ComprehensionExpr {
        iter_range: call(PAIRS, [range?]),
        iter_var: pair.clone(),
        iter_var2: None,
        accu_var: RESULT.into(),
        accu_init,
        loop_cond,
        loop_step,
        result: so_far(),
    })));
    Some(match fold {
        Fold::ExistsOne => call(op::EQUALS, [folded, number(1)]),
        Fold::Map | Fold::MapEntry => call(FROM_PAIRS, [folded]),
        _ => folded,
    })
}

/// Each index and item of a list, or each key and value of a map in the order of the keys.
fn pairs<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let pair = |key, value: Box<dyn Val + 'v>| {
        Box::new(CelList::from(vec![key, value])) as Box<dyn Val + 'v>
    };
    let all: Vec<_> = if let Some(map) = args[0].downcast_ref::<CelMap>() {
        let mut entries: Vec<_> = map.inner().iter().collect();
        entries.sort_by_key(|(key, _)| crate::rules::cel_value::to_json(key.inner()).to_string());
        entries
            .into_iter()
            .map(|(key, value)| pair(key.inner().clone_as_boxed(), value.clone()))
            .collect()
    } else if let Some(list) = args[0].downcast_ref::<CelList>() {
        let indexed = (0_i64..).zip(list.inner());
        indexed.map(|(index, item)| pair(Box::new(CelInt::from(index)), item.clone())).collect()
    } else {
        return Err(failure("all", "a macro with two variables needs a list or a map"));
    };
    Ok(CowVal::owned(CelList::from(all)))
}

fn from_pairs<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let mut map = HashMap::new();
    for pair in items(&*args[0]) {
        if let [key, value] = items(&**pair) {
            let key = CelMapKey::try_from(CowVal::Owned(key.clone()))?;
            if map.insert(key, value.clone()).is_some() {
                return Err(failure("transformMapEntry", "two entries have the same key"));
            }
        }
    }
    Ok(CowVal::owned(CelMap::from(map)))
}
