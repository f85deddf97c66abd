//! A quicker form of an expression. Each loop that stands by itself is worked out once for the
//! values that it reads, however many objects it is asked for; and patterns are compiled once.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use cel::{
    Context, IdedExpr,
    common::{
        ast::{EntryExpr, Expr as Node},
        value::{CowVal, Val},
    },
    context::VariableResolver,
};

use super::Scope;
use crate::rules::{
    Datum,
    functions::{ENV, MATCHES},
};

/// Begins a loop's stand-in, and cannot be written in an expression.
const STAND_IN: char = '#';

#[derive(Debug)]
struct Loop {
    tree: IdedExpr,
    reads: BTreeSet<String>,
    /// What it last read, and what it gave.
    last: Mutex<Option<(Vec<Datum>, Datum)>>,
}

#[derive(Debug)]
pub struct Shortcut {
    tree: IdedExpr,
    loops: Vec<Loop>,
}

fn children(tree: &mut IdedExpr) -> Vec<&mut IdedExpr> {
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

/// Returns the names that the tree reads from outside itself. `bound` are those of enclosing loops.
fn rewrite(
    tree: &mut IdedExpr,
    bound: &mut Vec<String>,
    loops: &mut Vec<Loop>,
) -> BTreeSet<String> {
    let own: Vec<_> = match &mut tree.expr {
        Node::Ident(name) => return [name.clone()].into(),
        Node::Call(call) if call.func_name == "matches" && call.target.is_some() => {
            call.func_name = MATCHES.into();
            Vec::new()
        }
        Node::Comprehension(each) => {
            [&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).cloned().collect()
        }
        _ => Vec::new(),
    };
    let (outer, mut reads) = (bound.len(), BTreeSet::new());
    for (index, child) in children(tree).into_iter().enumerate() {
        // A loop's range and first value are outside the reach of its own names.
        if index == 2 {
            bound.extend(own.clone());
        }
        reads.extend(
            rewrite(child, bound, loops)
                .into_iter()
                .filter(|name| index < 2 || !own.contains(name)),
        );
    }
    bound.truncate(outer);
    if !own.is_empty() && !bound.iter().any(|name| reads.contains(name)) {
        let index = loops.iter().position(|known| known.tree == *tree).unwrap_or(loops.len());
        let whole = std::mem::replace(
            tree,
            IdedExpr { id: 0, expr: Node::Ident(format!("{STAND_IN}{index}")) },
        );
        loops.extend((index == loops.len()).then(|| Loop {
            tree: whole,
            reads: reads.clone(),
            last: Mutex::default(),
        }));
    }
    reads
}

impl Shortcut {
    pub fn new(mut tree: IdedExpr) -> Self {
        let mut loops = Vec::new();
        rewrite(&mut tree, &mut Vec::new(), &mut loops);
        Self { tree, loops }
    }

    /// `None` if it fails, when only the expression as written can say why.
    pub fn eval<T>(&self, scope: &Scope, take: impl FnOnce(&dyn Val) -> T) -> Option<T> {
        Values { scope, loops: &self.loops }.eval(&self.tree, take)
    }
}

struct Values<'a> {
    scope: &'a Scope<'a>,
    loops: &'a [Loop],
}

impl Values<'_> {
    fn eval<T>(&self, tree: &IdedExpr, take: impl FnOnce(&dyn Val) -> T) -> Option<T> {
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(self);
        cel::Value::resolve_val(tree, &context).ok().map(|result| take(&*result))
    }

    fn result_of(&self, one: &Loop) -> Option<Datum> {
        let read = || one.reads.iter().filter_map(|name| self.scope.get(name));
        let last = || one.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, result)) = last().as_ref().filter(|(then, _)| {
            then.len() == read().count() && then.iter().zip(read()).all(|(then, now)| then.is(now))
        }) {
            return Some(result.clone());
        }
        let result = self.eval(&one.tree, Datum::keep)??;
        *last() = Some((read().cloned().collect(), result.clone()));
        Some(result)
    }
}

impl VariableResolver for Values<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        match name.strip_prefix(STAND_IN) {
            Some(index) => Some(CowVal::Owned(
                self.result_of(self.loops.get(index.parse::<usize>().ok()?)?)?.operand(),
            )),
            None => self.scope.resolve(name),
        }
    }
}
