//! Finds out which items of a list can matter to the expressions that read it. In
//! `pools.filter(p, p.spec.clusterName == self.metadata.name)` only the pools of that name do, so
//! the others need be neither looked at nor listened to.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use cel::{
    IdedExpr,
    common::{
        ast::{ComprehensionExpr, Expr as Node, LiteralValue, operators as op},
        types::{CelList, CelString},
        value::Val,
    },
};

use super::{
    Expr, Scope, Use,
    direct::DirectExpr,
    guard::{children, guarded},
    trace::Trace,
};
use crate::{
    model::Json,
    rules::{
        Footprint, LazyValue,
        functions::{
            cost,
            macros::{flat_map, is_name, list, name, operation},
        },
    },
};

/// What an item is called in the expressions that give its keys.
const ITEM: &str = "item";

/// One text for each of a join's terms.
pub type Key = Vec<String>;

/// An equality that an item must meet, or else it is passed over.
#[derive(Clone, PartialEq)]
struct Term {
    /// Gives a list of texts, from [`ITEM`].
    of_item: IdedExpr,
    /// Gives the text that must be among them.
    wanted: IdedExpr,
}

/// Gives the keys under which an item is indexed.
#[derive(Debug, PartialEq)]
pub struct ItemKeys {
    terms: Vec<KeyExpr>,
    footprint: Footprint,
}

/// The equalities that pick out the items which matter. To the expressions, a list of those items
/// is as good as the whole list, provided that it is empty only if that is.
#[derive(Clone, Debug)]
pub struct Join {
    pub item_keys: Arc<ItemKeys>,
    wanted: Arc<[KeyExpr]>,
}

/// Gives a list of texts.
#[derive(Debug)]
struct KeyExpr {
    guarded: IdedExpr,
    direct: DirectExpr,
}

impl PartialEq for KeyExpr {
    fn eq(&self, other: &Self) -> bool {
        self.guarded == other.guarded
    }
}

impl KeyExpr {
    fn new(tree: &IdedExpr) -> Self {
        Self { guarded: guarded(tree), direct: DirectExpr::new(tree) }
    }

    /// Only text is a key. A version, say, equals texts that are spelt differently.
    fn texts(&self, scope: &Scope) -> Option<Vec<String>> {
        fn texts(value: &dyn Val) -> Option<Vec<String>> {
            let items = value.downcast_ref::<CelList>()?.inner().iter();
            items.map(|item| Some(item.downcast_ref::<CelString>()?.inner().to_owned())).collect()
        }
        match self.direct.eval(scope) {
            Some(value) => serde_json::from_value(value).ok(),
            None => cost::within_limit(|| scope.evaluate_with(&self.guarded, texts).ok())??,
        }
    }
}

impl ItemKeys {
    /// An object's keys. With `None` they cannot be told, and it has to be in every list.
    pub fn of(&self, object: &Json) -> Option<Vec<Key>> {
        let converted = &OnceLock::new();
        let mut scope = Scope::default();
        scope
            .set_lazily(ITEM, LazyValue { json: object, within: Some(&self.footprint), converted });
        self.terms.iter().try_fold(vec![Key::new()], |keys, term| {
            let values = term.texts(&scope)?;
            let longer = |key: &Key| {
                values.iter().map(|one| [key, &[one.clone()][..]].concat()).collect::<Vec<_>>()
            };
            Some(keys.iter().flat_map(longer).collect())
        })
    }
}

impl Join {
    /// The join for a list, if all these expressions pass over the same items or only ask whether it
    /// has any. `known` are the names that have their values before the list does.
    pub fn of_list<'e>(
        alias: &str,
        exprs: impl Iterator<Item = &'e Expr>,
        known: &[&str],
    ) -> Option<Self> {
        let mut search = Search { alias, known: known.to_vec(), common: None };
        for expr in exprs.filter(|expr| expr.reads(alias)) {
            search.visit(&mut without_ids(&expr.linked.tree))?;
        }
        match search.common {
            Some(terms) if terms.is_empty() => None,
            terms => Some(Self::new(terms.unwrap_or_default())),
        }
    }

    /// The join for a test of one item, if that is false for all but those with some key.
    pub fn of_test(item: &str, test: &Expr, known: &[&str]) -> Option<Self> {
        let terms = terms(&without_ids(&test.linked.tree), Passes::False, item, known);
        (!terms.is_empty()).then(|| Self::new(terms))
    }

    fn new(terms: Vec<Term>) -> Self {
        let mut seen = BTreeMap::new();
        terms.iter().for_each(|term| Trace::add(&term.of_item, Use::Whole, &mut seen));
        let item_keys = ItemKeys {
            terms: terms.iter().map(|term| KeyExpr::new(&term.of_item)).collect(),
            footprint: seen.remove(ITEM).unwrap_or_default(),
        };
        let wanted = terms.iter().map(|term| KeyExpr::new(&list([term.wanted.clone()]))).collect();
        Self { item_keys: item_keys.into(), wanted }
    }

    /// Whether no item matters, since the expressions only ask whether there is one.
    pub fn only_counts(&self) -> bool {
        self.wanted.is_empty()
    }

    /// The key of the items that matter, if it can be told.
    pub fn wanted(&self, scope: &Scope) -> Option<Key> {
        self.wanted.iter().map(|term| term.texts(scope)?.pop()).collect()
    }
}

/// A copy that equals any other tree which is written alike.
fn without_ids(tree: &IdedExpr) -> IdedExpr {
    fn clear(tree: &mut IdedExpr) {
        tree.id = 0;
        children(tree).into_iter().for_each(clear);
    }
    let mut tree = tree.clone();
    clear(&mut tree);
    tree
}

/// Whether a tree has no names but these. One with a loop has that loop's names.
fn reads_only(tree: &IdedExpr, names: &[&str]) -> bool {
    fn check(tree: &mut IdedExpr, names: &[&str]) -> bool {
        match &tree.expr {
            Node::Ident(name) => names.contains(&name.as_str()),
            _ => children(tree).into_iter().all(|child| check(child, names)),
        }
    }
    check(&mut tree.clone(), names)
}

/// A copy of a tree that reads one variable, with that renamed to [`ITEM`].
fn of_item(tree: &IdedExpr) -> IdedExpr {
    fn rename(tree: &mut IdedExpr) {
        match &mut tree.expr {
            Node::Ident(name) => ITEM.clone_into(name),
            _ => children(tree).into_iter().for_each(rename),
        }
    }
    let mut tree = tree.clone();
    rename(&mut tree);
    tree
}

/// The value of a loop's test for which the loop passes over an item.
#[derive(Clone, Copy, PartialEq)]
enum Passes {
    False,
    True,
}

/// The test of `all`, `exists`, `exists_one`, `filter`, or a `map` that has one.
fn test_of(each: &ComprehensionExpr) -> Option<(&IdedExpr, Passes)> {
    let is_result = |tree| is_name(tree, &each.accu_var);
    match operation(&each.loop_step).filter(|_| each.iter_var2.is_none())? {
        (op::LOGICAL_OR, [so_far, test]) if is_result(so_far) => Some((test, Passes::False)),
        (op::LOGICAL_AND, [so_far, test]) if is_result(so_far) => Some((test, Passes::True)),
        (op::CONDITIONAL, [test, _, so_far]) if is_result(so_far) => Some((test, Passes::False)),
        _ => None,
    }
}

/// Whether a loop is a `filter`, whose result has only items of its range.
fn is_filter(each: &ComprehensionExpr) -> bool {
    let Some((op::CONDITIONAL, [_, added, _])) = operation(&each.loop_step) else { return false };
    matches!(operation(added), Some((op::ADD, [_, item])) if *item == list([name(&each.iter_var)]))
}

/// The equalities without which a test of `item` has the value that `passes` over it.
fn terms(test: &IdedExpr, passes: Passes, item: &str, known: &[&str]) -> Vec<Term> {
    let known: Vec<_> = known.iter().copied().filter(|name| *name != item).collect();
    let is_items = |tree| reads_only(tree, &[item]) && !reads_only(tree, &[]);
    // A constant is the same for every reader, and so would spare none of them a change.
    let is_own = |tree| reads_only(tree, &known) && !reads_only(tree, &["vars"]);
    if let Node::Comprehension(each) = &test.expr
        && let Some((inner, Passes::False)) = test_of(each)
        && matches!(operation(&each.loop_step), Some((op::LOGICAL_OR, _)))
        && passes == Passes::False
        && is_items(&each.iter_range)
    {
        // `item.owners.exists(o, o.uid == self.metadata.uid)`
        let spread = |Term { of_item: part, wanted }| Term {
            of_item: flat_map(of_item(&each.iter_range), ITEM, part),
            wanted,
        };
        return terms(inner, passes, &each.iter_var, &known).into_iter().map(spread).collect();
    }
    match (operation(test), passes) {
        (Some((op::LOGICAL_AND, parts)), Passes::False)
        | (Some((op::LOGICAL_OR, parts)), Passes::True) => {
            parts.iter().flat_map(|part| terms(part, passes, item, &known)).collect()
        }
        (Some((op::LOGICAL_NOT, [inner])), Passes::False) => {
            terms(inner, Passes::True, item, &known)
        }
        (Some((op::LOGICAL_NOT, [inner])), Passes::True) => {
            terms(inner, Passes::False, item, &known)
        }
        (Some((op::EQUALS, [one, other])), Passes::False)
        | (Some((op::NOT_EQUALS, [one, other])), Passes::True) => [(one, other), (other, one)]
            .into_iter()
            .filter(|(theirs, wanted)| is_items(theirs) && is_own(wanted))
            .map(|(theirs, wanted)| Term {
                of_item: list([of_item(theirs)]),
                wanted: wanted.clone(),
            })
            .collect(),
        (Some((op::IN, [wanted, theirs])), Passes::False) if is_items(theirs) && is_own(wanted) => {
            vec![Term { of_item: of_item(theirs), wanted: wanted.clone() }]
        }
        _ => Vec::new(),
    }
}

/// A walk over the expressions that read one list.
struct Search<'a> {
    alias: &'a str,
    /// Those that no enclosing loop hides.
    known: Vec<&'a str>,
    /// The terms that every loop over the list has had so far.
    common: Option<Vec<Term>>,
}

impl Search<'_> {
    /// Gives `None` if the tree uses the list in a way to which any item may matter.
    fn visit(&mut self, tree: &mut IdedExpr) -> Option<()> {
        if is_name(tree, self.alias) {
            return None;
        } else if self.asks_if_empty(tree) {
            return Some(());
        }
        let Node::Comprehension(each) = &mut tree.expr else {
            return children(tree).into_iter().try_for_each(|child| self.visit(child));
        };
        match self.terms_of(each).filter(|terms| !terms.is_empty()) {
            Some(terms) => {
                self.common.get_or_insert_with(|| terms.clone()).retain(|one| terms.contains(one));
                self.visit_chain(each)
            }
            None => self.visit(&mut each.iter_range).and_then(|()| self.visit_body(each)),
        }
    }

    /// Visits the bodies of a loop over the list, and of the filters in between.
    fn visit_chain(&mut self, each: &mut ComprehensionExpr) -> Option<()> {
        if let Node::Comprehension(filter) = &mut each.iter_range.expr {
            self.visit_chain(filter)?;
        }
        self.visit_body(each)
    }

    fn visit_body(&mut self, each: &mut ComprehensionExpr) -> Option<()> {
        self.visit(&mut each.accu_init)?;
        let outside = self.known.clone();
        let own = [Some(&each.iter_var), Some(&each.accu_var), each.iter_var2.as_ref()];
        self.known.retain(|name| !own.iter().flatten().any(|own| own == name));
        let body = [&mut each.loop_cond, &mut each.loop_step, &mut each.result];
        let visited = body.into_iter().try_for_each(|part| self.visit(part));
        self.known = outside;
        visited
    }

    /// The terms of a loop over the list, or over what filters leave of it. An earlier filter's error on an
    /// item that a later one drops may then go unseen, as it would with `&&`.
    fn terms_of(&self, each: &ComprehensionExpr) -> Option<Vec<Term>> {
        let mut all = match &each.iter_range.expr {
            Node::Ident(name) if name == self.alias => Vec::new(),
            Node::Comprehension(filter) if is_filter(filter) => self.terms_of(filter)?,
            _ => return None,
        };
        if let Some((test, passes)) = test_of(each) {
            all.extend(terms(test, passes, &each.iter_var, &self.known));
        }
        Some(all)
    }

    /// Whether a tree is `size(list) == 0` or the like.
    fn asks_if_empty(&self, tree: &IdedExpr) -> bool {
        let Some((operator, [size, bound])) = operation(tree) else { return false };
        let (Node::Call(size), Node::Literal(LiteralValue::Int(bound))) = (&size.expr, &bound.expr)
        else {
            return false;
        };
        let mut operands = size.target.as_deref().into_iter().chain(&size.args);
        size.func_name == "size"
            && operands.all(|operand| is_name(operand, self.alias))
            && matches!(
                (operator, *bound.inner()),
                (op::EQUALS | op::NOT_EQUALS | op::GREATER, 0) | (op::GREATER_EQUALS | op::LESS, 1)
            )
    }
}

#[cfg(test)]
mod tests;
