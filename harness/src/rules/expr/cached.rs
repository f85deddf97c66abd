//! The form of an expression that uses caches. A loop that reads no variable of an enclosing loop
//! is evaluated once for the values that it reads, however many objects it is asked for. Over a
//! long list, it is evaluated again only for the items that have changed. Patterns are compiled once.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    sync::{Mutex, PoisonError},
};

use cel::{
    Context, IdedExpr,
    common::{
        ast::{ComprehensionExpr, Expr as Node, LiteralValue},
        types::{CelBool, CelList},
        value::{CowVal, Val},
    },
    context::VariableResolver,
};

use super::{
    Scope,
    guard::{children, guard},
    link::UNUSED,
};
use crate::{
    model::Json,
    rules::{
        Cache, CelValue,
        cel_value::Identity,
        functions::{ENV, macros::node, patterns},
    },
};

/// The first character of the name that replaces a loop. It cannot be written in an expression.
const PLACEHOLDER: char = '#';
/// The name of the list of one item over which a loop's body is evaluated.
const ITEM: &str = "@item";
/// The length above which a list is evaluated item by item. A shorter one is quicker to go through
/// again.
const LONG: usize = 8;

/// A loop that was taken out of the expression, with its caches.
#[derive(Debug)]
struct Loop {
    tree: IdedExpr,
    reads: BTreeSet<String>,
    last: Mutex<Option<LastResult>>,
    each: Option<PerItem>,
}

/// What a loop last read, and what it gave.
#[derive(Debug)]
struct LastResult {
    read: Vec<Identity>,
    result: CelValue,
}

/// A loop whose result is put together from its results for single items.
#[derive(Debug)]
struct PerItem {
    range: IdedExpr,
    /// The same loop, over [`ITEM`].
    body: IdedExpr,
    /// What `all` or `exists` gives unless an item says otherwise. `None` is for `map` and `filter`.
    default: Option<bool>,
    /// What it reads besides its range.
    reads: BTreeSet<String>,
    known: Mutex<ItemResults>,
}

/// A loop's result for each item, which holds while the other values that it reads are the same.
#[derive(Debug, Default)]
struct ItemResults {
    read: Vec<Identity>,
    results: HashMap<Identity, CelValue>,
}

impl PerItem {
    /// Recognises the loops of `all`, `exists`, `map` and `filter`.
    fn of(tree: &IdedExpr, reads: BTreeSet<String>) -> Option<Self> {
        let Node::Comprehension(whole) = &tree.expr else { return None };
        let default = match &whole.accu_init.expr {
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
        let body =
            ComprehensionExpr { iter_range: node(Node::Ident(ITEM.into())), ..(**whole).clone() };
        Some(Self {
            range: whole.iter_range.clone(),
            body: node(Node::Comprehension(body.into())),
            default,
            reads,
            known: Mutex::default(),
        })
    }
}

/// Replaces a name with a tree, wherever no loop hides the name.
fn paste(tree: &mut IdedExpr, name: &str, value: &IdedExpr) {
    match &tree.expr {
        Node::Ident(own) if own == name => *tree = value.clone(),
        // These give the name a meaning of their own.
        Node::Comprehension(each) if each.iter_var == name || each.accu_var == name => {}
        _ => children(tree).into_iter().for_each(|child| paste(child, name, value)),
    }
}

/// An expression with its loops replaced by placeholders, so that their results can be kept.
#[derive(Debug)]
pub struct CachedExpr {
    tree: IdedExpr,
    loops: Vec<Loop>,
}

/// Moves the tree's independent loops into `loops`, and returns the names that it reads from
/// outside itself. `bound` are the variables of enclosing loops.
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
        Node::Call(call)
            if call.target.is_some()
                && let Some(name) = patterns::cached_name(&call.func_name) =>
        {
            call.func_name = name.into();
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
            IdedExpr { id: 0, expr: Node::Ident(format!("{PLACEHOLDER}{index}")) },
        );
        loops.extend((index == loops.len()).then(|| Loop {
            each: PerItem::of(&whole, inner),
            tree: whole,
            reads: reads.clone(),
            last: Mutex::default(),
        }));
    }
    reads
}

impl CachedExpr {
    pub fn new(mut tree: IdedExpr) -> Self {
        let mut loops = Vec::new();
        rewrite(&mut tree, &mut Vec::new(), &mut loops);
        guard(&mut tree);
        for one in &mut loops {
            guard(&mut one.tree);
            one.each.iter_mut().for_each(|each| guard(&mut each.body));
        }
        Self { tree, loops }
    }

    /// Evaluates it. `None` means that it failed, and only the expression as written can say why.
    pub fn eval<T>(&self, scope: &Scope, take: impl FnOnce(&dyn Val) -> T) -> Option<T> {
        Resolver { scope, loops: &self.loops }.eval(&self.tree, take)
    }
}

/// Gives CEL the values of a scope's names, and of the placeholders.
struct Resolver<'a> {
    scope: &'a Scope<'a>,
    loops: &'a [Loop],
}

impl Resolver<'_> {
    fn eval<T>(&self, tree: &IdedExpr, take: impl FnOnce(&dyn Val) -> T) -> Option<T> {
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(self);
        cel::Value::resolve_val(tree, &context).ok().map(|result| take(&*result))
    }

    fn read<'r>(&'r self, names: &'r BTreeSet<String>) -> impl Iterator<Item = &'r CelValue> {
        names.iter().filter_map(|name| self.scope.get(name))
    }

    fn identities(&self, names: &BTreeSet<String>) -> Vec<Identity> {
        self.read(names).cloned().map(Identity).collect()
    }

    /// Whether the names have the very values that they had then.
    fn reads_the_same(&self, names: &BTreeSet<String>, then: &[Identity]) -> bool {
        let mut now = self.read(names);
        then.iter().all(|old| now.next().is_some_and(|new| old.is(new))) && now.next().is_none()
    }

    /// A loop's result: the last one if that still holds, or else a new one.
    fn result_of(&self, one: &Loop) -> Option<CelValue> {
        let last = || one.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(last) =
            last().as_ref().filter(|last| self.reads_the_same(&one.reads, &last.read))
        {
            Cache::Loop.note_use();
            return Some(last.result.clone());
        }
        let by_item = one.each.as_ref().and_then(|each| self.result_by_item(each));
        let result = by_item.or_else(|| self.eval(&one.tree, CelValue::keep)?)?;
        *last() = Some(LastResult { read: self.identities(&one.reads), result: result.clone() });
        Some(result)
    }

    /// Puts a loop's result together from its items' results. `None` unless the range is a long
    /// list of objects, on none of which the loop fails.
    fn result_by_item(&self, each: &PerItem) -> Option<CelValue> {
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
            *known = ItemResults { read: self.identities(&each.reads), results: HashMap::new() };
        }
        let mut parts = Vec::new();
        for item in items {
            let result = match known.results.entry(Identity(item)) {
                Entry::Occupied(known) => {
                    Cache::LoopItem.note_use();
                    known.into_mut()
                }
                Entry::Vacant(new) => {
                    let mut scope = self.scope.clone();
                    scope.set(ITEM, CelValue::list([new.key().0.clone()]));
                    let resolver = Resolver { scope: &scope, ..*self };
                    new.insert(resolver.eval(&each.body, CelValue::keep)??)
                }
            };
            match each.default {
                Some(usual) if *result.val().downcast_ref::<CelBool>()?.inner() != usual => {
                    return Some(result.clone());
                }
                Some(_) => {}
                None => parts.extend(result.items()?),
            }
        }
        Some(
            each.default.map_or_else(
                || CelValue::of_parts(parts),
                |usual| CelValue::from(&Json::Bool(usual)),
            ),
        )
    }
}

impl VariableResolver for Resolver<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        match name.strip_prefix(PLACEHOLDER) {
            Some(index) => Some(CowVal::Owned(
                self.result_of(self.loops.get(index.parse::<usize>().ok()?)?)?.operand(),
            )),
            None => self.scope.resolve(name),
        }
    }
}
