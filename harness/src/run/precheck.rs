//! The check of a whole plan against the inventory, before anything is written.

use std::collections::{BTreeMap, BTreeSet};

use super::Inventory;
use crate::model::{ObjectRef, Version};

/// What a step is checked against: the clusters as they are, and what earlier steps will have done.
pub struct Precheck<'a> {
    pub inventory: &'a Inventory,
    /// The version that the command line says the clusters are at.
    pub from: Option<&'a Version>,
    /// Whether this step is sure to run as written: it has no `if`, and uses no saved value.
    pub certain: bool,
    /// The objects that earlier steps upgrade.
    pub upgraded: BTreeSet<ObjectRef>,
    /// The sizes that earlier steps give to pools, or `None` once a step may have changed any.
    pub sizes: Option<BTreeMap<ObjectRef, i64>>,
}

impl<'a> Precheck<'a> {
    /// The state before the first step.
    pub fn new(inventory: &'a Inventory, from: Option<&'a Version>) -> Self {
        let sizes = Some(BTreeMap::new());
        Self { inventory, from, certain: true, upgraded: BTreeSet::new(), sizes }
    }
}
