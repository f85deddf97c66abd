//! The kinds of which a run recorded only a part.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::KindRef;

/// The part of a kind that is read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartialKind {
    pub kind: KindRef,
    /// `None` is all of them.
    pub namespaces: Option<BTreeSet<String>>,
    pub metadata_only: bool,
}

impl PartialKind {
    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.contains(namespace))
    }

    /// Whether it holds all that another part of the same kind does.
    pub fn covers(&self, other: &Self) -> bool {
        let has_namespaces = match &other.namespaces {
            Some(theirs) => theirs.iter().all(|namespace| self.has_namespace(namespace)),
            None => self.namespaces.is_none(),
        };
        has_namespaces && (other.metadata_only || !self.metadata_only)
    }
}

/// Such as `the metadata of Secret in shop, web`.
impl std::fmt::Display for PartialKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let part = if self.metadata_only { "the metadata of " } else { "" };
        write!(f, "{part}{}", self.kind.kind())?;
        let namespaces = self.namespaces.iter().map(|all| Vec::from_iter(all.iter().cloned()));
        namespaces.into_iter().try_for_each(|all| write!(f, " in {}", all.join(", ")))
    }
}
