//! Indexes over the objects that bindings read, so that neither making a list nor finding who has
//! read one goes through a whole kind. Each is built when it is first asked for.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    journal::{Cluster, Object},
    model::{ClusterName, KindRef, ObjectRef},
    rules::{Cache, ItemKeys, Key},
};

/// What objects are indexed by.
#[derive(Clone, Debug, PartialEq)]
pub enum IndexBy {
    /// The values of these labels.
    Labels(Vec<String>),
    Join(Arc<ItemKeys>),
}

impl IndexBy {
    /// An object's keys. With `None` it has to be in every list.
    fn keys(&self, object: &Object) -> Option<Vec<Key>> {
        match self {
            Self::Labels(labels) => {
                let key = labels.iter().map(|label| object.label(label).map(str::to_owned));
                Some(key.collect::<Option<Key>>().into_iter().collect())
            }
            Self::Join(keys) => keys.of(object.json()),
        }
    }

    fn is(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Join(one), Self::Join(other)) if Arc::ptr_eq(one, other))
            || self == other
    }
}

/// The objects that have one key in one index. The key `None` has those whose keys cannot be told.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bucket {
    index: usize,
    key: Option<Key>,
}

/// The objects that an index is of.
#[derive(Clone, Copy)]
pub struct Indexed<'a, 'n> {
    /// The id of the snapshot that holds the cluster. `None` is the present.
    pub snapshot: Option<u64>,
    pub cluster: &'a Cluster,
    pub kind: &'a KindRef,
    pub namespace: Option<&'n str>,
}

impl<'a> Indexed<'a, '_> {
    /// All of them, in order.
    pub fn objects(self) -> impl Iterator<Item = &'a Arc<Object>> {
        self.cluster.kinds(self.kind).flat_map(move |kind| {
            let within = self.namespace.map(|namespace| self.cluster.list_in(kind, namespace));
            let all = self.namespace.is_none().then(|| self.cluster.list(kind));
            within.into_iter().flatten().chain(all.into_iter().flatten())
        })
    }
}

struct Index {
    id: usize,
    kind: KindRef,
    by: IndexBy,
    buckets: BTreeMap<Option<Key>, BTreeSet<ObjectRef>>,
}

impl Index {
    fn keys(&self, object: &Object) -> Vec<Option<Key>> {
        self.by.keys(object).map_or_else(|| vec![None], |all| all.into_iter().map(Some).collect())
    }

    fn add(&mut self, at: &ObjectRef, keys: &[Option<Key>]) {
        for key in keys {
            self.buckets.entry(key.clone()).or_default().insert(at.clone());
        }
    }

    fn remove(&mut self, at: &ObjectRef, keys: &[Option<Key>]) {
        for key in keys {
            if self.buckets.get_mut(key).is_some_and(|all| all.remove(at) && all.is_empty()) {
                self.buckets.remove(key);
            }
        }
    }
}

/// Where an index is kept.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct IndexPlace {
    snapshot: Option<u64>,
    cluster: ClusterName,
    kind: String,
    namespace: Option<String>,
}

/// What an index holds for one key.
pub struct Lookup<'a> {
    /// In the order of a list.
    pub objects: Vec<&'a Arc<Object>>,
    /// Where they came from.
    pub buckets: Vec<Bucket>,
}

/// Every index that has been asked for.
#[derive(Default)]
pub struct Indexes {
    all: RefCell<BTreeMap<IndexPlace, Vec<Index>>>,
    made: Cell<usize>,
}

impl Indexes {
    /// Finds the objects that have a key, or may have.
    pub fn look_up<'a>(&self, of: Indexed<'a, '_>, by: IndexBy, key: Key) -> Lookup<'a> {
        Cache::Index.note_use();
        let place = IndexPlace {
            snapshot: of.snapshot,
            cluster: of.cluster.name.clone(),
            kind: of.kind.kind().to_owned(),
            namespace: of.namespace.map(str::to_owned),
        };
        let mut all = self.all.borrow_mut();
        let here = all.entry(place).or_default();
        let known = here.iter().position(|one| one.kind == *of.kind && one.by.is(&by));
        let position = known.unwrap_or_else(|| {
            let id = self.made.replace(self.made.get() + 1);
            let mut index = Index { id, kind: of.kind.clone(), by, buckets: BTreeMap::new() };
            for object in of.objects() {
                index.add(&object.reference(&of.cluster.name), &index.keys(object));
            }
            here.push(index);
            here.len() - 1
        });
        let index = &here[position];
        let unkeyed = matches!(index.by, IndexBy::Join(_)).then_some(None);
        let keys: Vec<_> = [Some(key)].into_iter().chain(unkeyed).collect();
        let mut found: Vec<_> =
            keys.iter().flat_map(|key| index.buckets.get(key)).flatten().collect();
        found.sort();
        let object = |at: &ObjectRef| of.cluster.get(&at.kind, &at.namespace, &at.name);
        Lookup {
            objects: found.into_iter().filter_map(object).collect(),
            buckets: keys.into_iter().map(|key| Bucket { index: index.id, key }).collect(),
        }
    }

    /// Takes a change to an object, and returns the buckets that it was or is in.
    pub fn update(
        &mut self,
        at: &ObjectRef,
        old: Option<&Object>,
        new: Option<&Object>,
    ) -> Vec<Bucket> {
        let mut touched = Vec::new();
        for namespace in [None, Some(at.namespace.clone())] {
            let (cluster, kind) = (at.cluster.clone(), at.kind.kind.to_string());
            let place = IndexPlace { snapshot: None, cluster, kind, namespace };
            let here = self.all.get_mut().get_mut(&place).into_iter().flatten();
            for index in here.filter(|index| index.kind.matches(&at.kind)) {
                let [mut keys, now] =
                    [old, new].map(|one| one.map(|one| index.keys(one)).unwrap_or_default());
                if keys != now {
                    index.remove(at, &keys);
                    index.add(at, &now);
                    keys.extend(now);
                }
                touched.extend(keys.into_iter().map(|key| Bucket { index: index.id, key }));
            }
        }
        touched
    }

    /// Frees the indexes of the snapshots that fail this test.
    pub fn keep_snapshots(&mut self, is_kept: impl Fn(u64) -> bool) {
        self.all.get_mut().retain(|place, _| place.snapshot.is_none_or(&is_kept));
    }
}
