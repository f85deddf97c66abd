//! Finds what a rule keeps for an object. One change asks for that many times under each of its
//! rules, so its object's names are hashed once.

use std::{
    cmp::Ordering,
    hash::{BuildHasher, Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use foldhash::{HashMap, fast::FixedState};

use crate::model::{ClusterName, ObjectRef};

/// A reference to an object, which is cheap to copy and to look up.
#[derive(Clone)]
pub struct ObjectKey {
    hash: u64,
    at: Arc<ObjectRef>,
}

impl From<ObjectRef> for ObjectKey {
    fn from(at: ObjectRef) -> Self {
        Self { hash: FixedState::default().hash_one(&at), at: at.into() }
    }
}

impl Deref for ObjectKey {
    type Target = ObjectRef;

    fn deref(&self) -> &ObjectRef {
        &self.at
    }
}

impl Hash for ObjectKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl PartialEq for ObjectKey {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.at == other.at
    }
}

impl Eq for ObjectKey {}

impl Ord for ObjectKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.at.cmp(&other.at)
    }
}

impl PartialOrd for ObjectKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A rule, by its index, and an object that it selects. Findings come in the order of these.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StateKey {
    pub rule: usize,
    pub object: ObjectKey,
}

/// A state for each rule and object. They come in no particular order.
pub struct States<T>(Vec<HashMap<ClusterName, HashMap<StateKey, Box<T>>>>);

impl<T> States<T> {
    pub fn new(rules: usize) -> Self {
        Self((0..rules).map(|_| HashMap::default()).collect())
    }

    pub fn get(&self, key: &StateKey) -> Option<&T> {
        self.0[key.rule].get(&key.object.cluster)?.get(key).map(|state| &**state)
    }

    pub fn get_mut(&mut self, key: &StateKey) -> Option<&mut T> {
        self.0[key.rule].get_mut(&key.object.cluster)?.get_mut(key).map(|state| &mut **state)
    }

    /// The copy of a key that is held, if one is. It is quicker to find than any other.
    pub fn held_key(&self, key: &StateKey) -> Option<&StateKey> {
        Some(self.0[key.rule].get(&key.object.cluster)?.get_key_value(key)?.0)
    }

    pub fn insert(&mut self, key: &StateKey, state: T) {
        let here = self.0[key.rule].entry(key.object.cluster.clone()).or_default();
        here.insert(key.clone(), state.into());
    }

    pub fn remove(&mut self, key: &StateKey) {
        self.0[key.rule].get_mut(&key.object.cluster).map(|here| here.remove(key));
    }

    /// One rule's states, in one cluster or in all.
    pub fn of_rule<'a>(
        &'a self,
        rule: usize,
        cluster: Option<&'a ClusterName>,
    ) -> impl Iterator<Item = (&'a StateKey, &'a T)> {
        let clusters =
            self.0[rule].iter().filter(move |(name, _)| cluster.is_none_or(|own| own == *name));
        clusters.flat_map(|(_, here)| here).map(|(key, state)| (key, &**state))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&StateKey, &mut T)> {
        let all = self.0.iter_mut().flat_map(HashMap::values_mut).flatten();
        all.map(|(key, state)| (key, &mut **state))
    }

    /// The keys of the rules that pass a test, in order.
    pub fn keys_where(&self, wanted: impl Fn(usize) -> bool) -> Vec<StateKey> {
        let rules = (0..self.0.len()).filter(|rule| wanted(*rule));
        let mut keys: Vec<_> =
            rules.flat_map(|rule| self.of_rule(rule, None)).map(|(key, _)| key.clone()).collect();
        keys.sort();
        keys
    }
}
