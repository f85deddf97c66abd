//! A quicker form of an expression. Each loop that stands by itself is worked out once for the
//! values that it reads, however many objects it is asked for. Over a long list, it is worked out
//! again only for the items that have changed. And patterns are compiled once.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    sync::{Mutex, PoisonError},
};

use cel::{
    Context, IdedExpr,
    common::{
        ast::{ComprehensionExpr, EntryExpr, Expr as Node, LiteralValue},
        types::{CelBool, CelList},
        value::{CowVal, Val},
    },
    context::VariableResolver,
};

use super::{Scope, link::UNUSED};
use crate::{
    model::Json,
    rules::{
        CelValue,
        functions::{ENV, MATCHES},
    },
};

/// Begins a loop's stand-in, and cannot be written in an expression.
const STAND_IN: char = '#';
/// A list of one item.
const ITEM: &str = "@item";
/// A shorter list is quicker to go through again.
const LONG: usize = 8;

#[derive(Debug)]
struct Loop {
    tree: IdedExpr,
    reads: BTreeSet<String>,
    /// What it last read, and what it gave.
    last: Mutex<Option<(Vec<CelValue>, CelValue)>>,
    each: Option<Each>,
}

/// A loop whose result is put together from its results for single items.
#[derive(Debug)]
struct Each {
    range: IdedExpr,
    /// The same loop, over [`ITEM`].
    body: IdedExpr,
    /// What `all` or `exists` gives unless an item says otherwise. `None` is for `map` and `filter`.
    unless: Option<bool>,
    /// What it reads besides its range.
    reads: BTreeSet<String>,
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
struct Known {
    read: Vec<CelValue>,
    /// By each item's address, which the item is kept alive to hold.
    results: HashMap<usize, (CelValue, CelValue)>,
}

impl Each {
    fn of(tree: &IdedExpr, reads: BTreeSet<String>) -> Option<Self> {
        let Node::Comprehension(whole) = &tree.expr else { return None };
        let unless = match &whole.accu_init.expr {
            _ if !whole.accu_var.starts_with('@')
                || whole.iter_var2.is_some()
                || whole.result.expr != Node::Ident(whole.accu_var.clone()) =>
            {
                return None;
            }
            Node::List(list) if list.elements.is_empty() => None,
            Node::Literal(LiteralValue::Boolean(start)) => Some(*start.inner()),
            _ => return None,
        };
        let node = |expr| IdedExpr { id: 0, expr };
        let body =
            ComprehensionExpr { iter_range: node(Node::Ident(ITEM.into())), ..(**whole).clone() };
        Some(Self {
            range: whole.iter_range.clone(),
            body: node(Node::Comprehension(body.into())),
            unless,
            reads,
            known: Mutex::default(),
        })
    }
}

fn paste(tree: &mut IdedExpr, name: &str, value: &IdedExpr) {
    match &tree.expr {
        Node::Ident(own) if own == name => *tree = value.clone(),
        // These give the name a meaning of their own.
        Node::Comprehension(each) if each.iter_var == name || each.accu_var == name => {}
        _ => children(tree).into_iter().for_each(|child| paste(child, name, value)),
    }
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
    // A `let` that was hoisted out of a loop is as quick inside it here, and frees it to stand alone.
    if let Node::Comprehension(hoist) = &mut tree.expr
        && hoist.iter_var == UNUSED
    {
        let ComprehensionExpr { result, accu_var, accu_init, .. } = &mut **hoist;
        paste(result, accu_var, accu_init);
    }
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
    let outer = bound.len();
    let mut reads = BTreeSet::new();
    let mut inner = BTreeSet::new();
    for (index, child) in children(tree).into_iter().enumerate() {
        // A loop's range and first value are outside the reach of its own names.
        if index == 2 {
            bound.extend(own.clone());
        }
        let read = rewrite(child, bound, loops)
            .into_iter()
            .filter(|name| index < 2 || !own.contains(name));
        if index == 0 { reads.extend(read) } else { inner.extend(read) }
    }
    reads.extend(inner.iter().cloned());
    bound.truncate(outer);
    if !own.is_empty() && !bound.iter().any(|name| reads.contains(name)) {
        let index = loops.iter().position(|known| known.tree == *tree).unwrap_or(loops.len());
        let whole = std::mem::replace(
            tree,
            IdedExpr { id: 0, expr: Node::Ident(format!("{STAND_IN}{index}")) },
        );
        loops.extend((index == loops.len()).then(|| Loop {
            each: Each::of(&whole, inner),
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

    fn read<'r>(&'r self, names: &'r BTreeSet<String>) -> impl Iterator<Item = &'r CelValue> {
        names.iter().filter_map(|name| self.scope.get(name))
    }

    fn reads_the_same(&self, names: &BTreeSet<String>, then: &[CelValue]) -> bool {
        self.read(names).map(CelValue::address).eq(then.iter().map(CelValue::address))
    }

    fn result_of(&self, one: &Loop) -> Option<CelValue> {
        let last = || one.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, result)) =
            last().as_ref().filter(|(then, _)| self.reads_the_same(&one.reads, then))
        {
            return Some(result.clone());
        }
        let pieced = one.each.as_ref().and_then(|each| self.piece_together(each));
        let result = pieced.or_else(|| self.eval(&one.tree, CelValue::keep)?)?;
        *last() = Some((self.read(&one.reads).cloned().collect(), result.clone()));
        Some(result)
    }

    /// `None` unless the range is a long list of objects, on none of which the loop fails.
    fn piece_together(&self, each: &Each) -> Option<CelValue> {
        let long = |range: &dyn Val| {
            let items = range.downcast_ref::<CelList>()?.inner();
            items.get(LONG)?;
            items
                .iter()
                .map(|item| item.downcast_ref::<CelValue>().cloned())
                .collect::<Option<Vec<_>>>()
        };
        // Only a name or another loop is worth working out twice.
        let items = matches!(each.range.expr, Node::Ident(_))
            .then(|| self.eval(&each.range, long))???;
        let mut known = each.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.results.len() > 4 * items.len() + 256
            || !self.reads_the_same(&each.reads, &known.read)
        {
            *known =
                Known { read: self.read(&each.reads).cloned().collect(), results: HashMap::new() };
        }
        let mut parts = Vec::new();
        for item in items {
            let (_, result) = match known.results.entry(item.address()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let mut scope = self.scope.clone();
                    scope.set(ITEM, CelValue::list([item.clone()]));
                    new.insert((
                        item,
                        Values { scope: &scope, ..*self }.eval(&each.body, CelValue::keep)??,
                    ))
                }
            };
            match each.unless {
                Some(usual) if *result.val().downcast_ref::<CelBool>()?.inner() != usual => {
                    return Some(result.clone());
                }
                Some(_) => {}
                None => parts.extend(result.items()?),
            }
        }
        Some(
            each.unless.map_or_else(
                || CelValue::of_parts(parts),
                |usual| CelValue::from(&Json::Bool(usual)),
            ),
        )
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
