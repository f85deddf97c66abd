//! Finds the object or the list that one binding names, and says which changes could alter it.

use std::sync::Arc;

use super::{
    index::{Bucket, IndexBy, Indexed},
    projection::{List, ListSource, Projection},
};
use crate::{
    journal::Object,
    model::Selector,
    rules::{Join, LazyList, Scope},
};

/// Which objects of a kind were read. Without a namespace, it is those of any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Named { name: String, namespace: Option<String> },
    List { namespace: Option<String> },
    Indexed(Bucket),
}

/// The objects that a binding's namespace and selector leave.
pub struct Candidates<'a, 'n> {
    pub objects: Indexed<'a, 'n>,
    /// `Some(None)` is a selector that selects nothing.
    pub selector: Option<Option<Selector>>,
}

impl<'a> Candidates<'a, '_> {
    fn selects(&self, object: &Object) -> bool {
        let matches = |selector: &Selector| selector.matches(object.labels());
        self.selector.as_ref().is_none_or(|selector| selector.as_ref().is_some_and(matches))
    }

    /// The object of this name, and a second one if the name is ambiguous.
    pub fn named(&self, namespace: Option<&str>, name: &str) -> [Option<&'a Arc<Object>>; 2] {
        let Indexed { cluster, kind, .. } = self.objects;
        let mut kinds = cluster.kinds(kind).filter_map(|kind| cluster.of_kind(kind));
        let Some(namespace) = namespace else {
            let mut named = kinds.flat_map(|all| all.named(name)).filter(|one| self.selects(one));
            return [named.next(), named.next()];
        };
        let found = kinds.find_map(|all| all.get(namespace, name).or(all.get("", name)));
        let in_place =
            |one: &Object| self.objects.namespace.is_none_or(|own| own == one.namespace());
        [found.filter(|one| in_place(one) && self.selects(one)), None]
    }

    /// Makes the list, and says what it depends on.
    pub fn list(
        &self,
        join: Option<&Join>,
        scope: &Scope,
        projection: &Projection,
    ) -> (Arc<LazyList>, Vec<Part>) {
        let Indexed { snapshot, cluster, kind, namespace } = self.objects;
        let namespace = namespace.map(str::to_owned);
        let whole = Part::List { namespace: namespace.clone() };
        let join = join.filter(|_| projection.caching.is_on());
        let (value, parts) = match join.and_then(|join| self.joined(join, scope, projection)) {
            Some(joined) => joined,
            None => {
                let make = || self.selected(projection);
                let mut kinds = cluster.kinds(kind);
                // A selector that selects nothing must not share a key with no selector.
                let List { value, buckets } = match (kinds.next(), kinds.next(), &self.selector) {
                    (Some(kind), None, None | Some(Some(_))) => {
                        let (cluster, kind) = (cluster.name.clone(), kind.clone());
                        let source = ListSource { snapshot, cluster, kind, namespace };
                        projection.list(source, self.selector.clone().flatten(), make)
                    }
                    _ => make(),
                };
                (value, buckets.into_iter().map(Part::Indexed).collect())
            }
        };
        (value, if parts.is_empty() { vec![whole] } else { parts })
    }

    fn selected_of(
        &self,
        all: impl Iterator<Item = &'a Arc<Object>>,
        projection: &Projection,
    ) -> Arc<LazyList> {
        projection.lazy_list(self.objects.kind, all.filter(|one| self.selects(one)))
    }

    /// The whole list, by way of an index where the selector allows.
    fn selected(&self, projection: &Projection) -> List {
        let equalities = self.selector.iter().flatten().flat_map(Selector::equalities);
        let (labels, values): (Vec<_>, Vec<_>) =
            equalities.map(|(label, value)| (label.to_owned(), value.to_owned())).unzip();
        if labels.is_empty() || !projection.caching.is_on() {
            let value = self.selected_of(self.objects.objects(), projection);
            return List { value, buckets: Vec::new() };
        }
        let found = projection.indexes.look_up(self.objects, IndexBy::Labels(labels), values);
        List {
            value: self.selected_of(found.objects.into_iter(), projection),
            buckets: found.buckets,
        }
    }

    /// The items that can matter, unless the join's key cannot be told or the whole list is empty.
    fn joined(
        &self,
        join: &Join,
        scope: &Scope,
        projection: &Projection,
    ) -> Option<(Arc<LazyList>, Vec<Part>)> {
        let (mut objects, mut parts) = (Vec::new(), Vec::new());
        if !join.only_counts() {
            let by = IndexBy::Join(join.item_keys.clone());
            let found = projection.indexes.look_up(self.objects, by, join.wanted(scope)?);
            objects.extend(found.objects.into_iter().filter(|one| self.selects(one)));
            parts.extend(found.buckets.into_iter().map(Part::Indexed));
        }
        if objects.is_empty() {
            // Any item will do to show that the list is not empty.
            let any = self.objects.objects().find(|one| self.selects(one))?;
            let namespace = Some(any.namespace().to_owned());
            parts.push(Part::Named { name: any.name().to_owned(), namespace });
            objects.push(any);
        }
        Some((projection.lazy_list(self.objects.kind, objects.into_iter()), parts))
    }
}
