//! One moment of a run as diagnosis reads it, and what has been worked out about that moment.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde_json::json;

use super::{
    catalog::Catalog,
    events::Warnings,
    mentions::Names,
    suspect::{Inspection, State},
};
use crate::{
    journal::{Access, ClusterView, Fields, Object, PartialKind, View},
    judge::{Binder, Undecided},
    model::{ClusterName, HumanDuration, KindRef, ObjectRef, Time, TimeScale, kinds},
    rules::{Binding, CelValue, Convertible, Query, Scope, SharedValue},
};

/// Whether a health entry's `tolerate` counts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Patience {
    #[default]
    Usual,
    /// A step has failed already, so what is merely slow may be why.
    Spent,
}

/// Objects by their owner's kind and name.
type ByOwner = HashMap<(String, String), Vec<Arc<Object>>>;

/// The lookups over one cluster's objects, each made on first use.
#[derive(Default)]
pub struct Indexes {
    facts: OnceLock<SharedValue>,
    warnings: OnceLock<Warnings>,
    names: OnceLock<Names>,
    owned: OnceLock<ByOwner>,
}

/// What has been worked out about one moment. A capture's findings all share one.
#[derive(Default)]
pub struct Memo {
    pub states: RefCell<HashMap<ObjectRef, State>>,
    pub inspections: RefCell<HashMap<ObjectRef, Inspection>>,
    binder: Binder,
    indexes: HashMap<ClusterName, Indexes>,
}

impl Memo {
    pub fn of(view: View) -> Self {
        let indexes = view.clusters().map(|one| (one.name().clone(), Indexes::default()));
        Self { indexes: indexes.collect(), ..Self::default() }
    }
}

/// One cluster at the moment of a finding.
#[derive(Clone, Copy)]
pub struct DiagnosisCx<'a> {
    pub catalog: &'a Catalog,
    pub memo: &'a Memo,
    pub vars: &'a SharedValue,
    pub view: View<'a>,
    pub here: ClusterView<'a>,
    /// The time by the journal's clock.
    pub at: Time,
    pub scale: TimeScale,
    pub patience: Patience,
    /// Whether the record is a capture, which cannot say what it left out.
    pub is_capture: bool,
    /// The kinds of which only a part was recorded.
    pub partial: &'a [PartialKind],
}

impl<'a> DiagnosisCx<'a> {
    /// The time by this cluster's clock.
    pub fn now(self) -> Time {
        self.at + self.here.skew()
    }

    pub fn reference(self, object: &Object) -> ObjectRef {
        object.reference(self.here.name())
    }

    /// Whether something that began at `since` has gone on for `span`, on the run's time scale.
    pub fn lasted(self, since: Option<Time>, span: HumanDuration) -> bool {
        let span = self.scale.apply(span).delta();
        since.is_some_and(|since| self.patience == Patience::Spent || since + span <= self.now())
    }

    fn indexes(self) -> &'a Indexes {
        &self.memo.indexes[self.here.name()]
    }

    pub fn warnings(self) -> &'a Warnings {
        self.indexes().warnings.get_or_init(|| Warnings::of(self.here.held(&kinds::EVENT, None)))
    }

    pub fn names(self) -> &'a Names {
        self.indexes().names.get_or_init(|| Names::of(self.here.objects()))
    }

    /// The objects whose `ownerReferences` name this one.
    pub fn owned_by(self, owner: &Object) -> impl Iterator<Item = &'a Arc<Object>> {
        let index = self.indexes().owned.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for object in self.here.objects() {
                for owner in object.items("metadata.ownerReferences") {
                    let key = (owner.text("kind").to_owned(), owner.text("name").to_owned());
                    index.entry(key).or_default().push(object.clone());
                }
            }
            index
        });
        let owned = index.get(&(owner.kind().to_string(), owner.name().to_owned()));
        owned.into_iter().flatten().filter(|one| ["", one.namespace()].contains(&owner.namespace()))
    }

    /// A scope with the names that every entry has.
    pub fn scope(self, object: &'a Object) -> Scope<'a> {
        let mut scope = Scope::default();
        let facts =
            self.indexes().facts.get_or_init(|| SharedValue::new(json!(self.here.facts().ok())));
        scope.set_lazily("self", object.lazy_value(None));
        scope.set_lazily("cluster", facts.lazy());
        scope.set_lazily("vars", self.vars.lazy());
        scope.set("now", CelValue::time(self.now()));
        scope
    }

    /// Adds the names of `with`. Returns false if one is absent, so that the entry does not apply.
    pub fn bind(
        self,
        query: &'a Query,
        object: &'a Object,
        scope: &mut Scope<'a>,
    ) -> Result<bool, Undecided> {
        self.memo.binder.bind(query, self.view, self.here.name(), object, scope)
    }

    /// The objects that a link's `to` names, less those for which its `where` is sure to be false.
    pub fn candidates<'b>(
        self,
        to: &'b Binding,
        namespace: Option<&'b str>,
        scope: &Scope,
    ) -> Vec<&'b Arc<Object>>
    where
        'a: 'b,
    {
        let cluster = self.view.world().cluster(self.here.name());
        let joined = cluster.and_then(|one| self.memo.binder.joined(to, one, namespace, scope));
        joined.unwrap_or_else(|| {
            let kinds = self.here.kinds(&to.kind).into_iter();
            kinds.flat_map(|kind| self.here.held(kind, namespace)).collect()
        })
    }

    /// Says that a kind could not be seen, if so. A run is not expected to hold the rarer kinds.
    pub fn unseen(self, kind: &KindRef) -> Option<String> {
        let cluster = self.here.name();
        match self.here.access(kind) {
            Some(Access::Denied(_)) => Some(format!("{} cannot be read on {cluster}", kind.kind())),
            None if kinds::RECORDED.iter().any(|usual| *kind == usual.into()) => {
                Some(format!("{} was not recorded on {cluster}", kind.kind()))
            }
            _ => None,
        }
    }

    /// Says why an entry could not be applied, without the server's long reason for a denial.
    pub fn excuse(self, query: &Query, why: &Undecided) -> String {
        let denied = matches!(why, Undecided::KindDenied { .. });
        let unseen = query.bindings.iter().find_map(|binding| self.unseen(&binding.kind));
        let kind = &query.selection.target.kind;
        unseen.filter(|_| denied).unwrap_or_else(|| format!("an entry for {kind} failed: {why}"))
    }
}
