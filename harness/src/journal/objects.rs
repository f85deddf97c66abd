//! The objects of one kind in one cluster.

use std::{collections::BTreeMap, sync::Arc};

use compact_str::CompactString;

use super::Object;

/// By name. Short keys lie in the tree itself, so a search follows fewer pointers.
type InNamespace = BTreeMap<CompactString, Arc<Object>>;

/// Objects by namespace and then name. A copy costs a pointer, and the first change after it copies
/// only the namespace that it is in.
#[derive(Clone, Debug, Default)]
pub struct Objects(Arc<BTreeMap<CompactString, Arc<InNamespace>>>);

impl Objects {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.0.values().flat_map(|objects| objects.values())
    }

    pub fn in_namespace<'a>(
        &'a self,
        namespace: &str,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.0.get(namespace).into_iter().flat_map(|objects| objects.values())
    }

    /// Those of this name, in any namespace.
    pub fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<Object>> {
        self.0.values().filter_map(move |objects| objects.get(name))
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.0.get(namespace)?.get(name)
    }

    /// Whether one is a copy of the other, and neither has changed since.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Stores an object, and returns the version that it replaces.
    pub fn put(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let objects = Arc::make_mut(&mut self.0).entry(object.namespace().into()).or_default();
        Arc::make_mut(objects).insert(object.name().into(), object)
    }

    /// Removes the object of this namespace and name, and returns it.
    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<Arc<Object>> {
        let namespaces = Arc::make_mut(&mut self.0);
        let objects = Arc::make_mut(namespaces.get_mut(namespace)?);
        let removed = objects.remove(name);
        if objects.is_empty() {
            namespaces.remove(namespace);
        }
        removed
    }
}
