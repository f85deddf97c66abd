//! Which of a hub's hosted clusters a `watch` or a `check` connects to.

use serde::{Deserialize, Serialize};

use super::Object;
use crate::model::{Selector, nearest};

/// The hosted clusters whose own API servers are read. The hub's objects for the others still are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HostedChoice {
    #[default]
    All,
    /// Those with one of the names, each `NAME` or `NAMESPACE/NAME`, and those that are selected.
    Only { names: Vec<String>, selector: Option<Selector> },
}

fn is_named(hosted_cluster: &Object, name: &str) -> bool {
    let (namespace, name) = name.split_once('/').unwrap_or((hosted_cluster.namespace(), name));
    hosted_cluster.namespace() == namespace && hosted_cluster.name() == name
}

impl HostedChoice {
    pub const NONE: Self = Self::Only { names: Vec::new(), selector: None };

    pub fn is_all(&self) -> bool {
        *self == Self::All
    }

    pub fn includes(&self, hosted_cluster: &Object) -> bool {
        let Self::Only { names, selector } = self else { return true };
        names.iter().any(|name| is_named(hosted_cluster, name))
            || selector.as_ref().is_some_and(|one| one.matches(hosted_cluster.labels()))
    }

    /// Drops each name, and the selector, that this HostedCluster meets.
    pub fn strike_off(&mut self, hosted_cluster: &Object) {
        if let Self::Only { names, selector } = self {
            names.retain(|name| !is_named(hosted_cluster, name));
            selector.take_if(|one| one.matches(hosted_cluster.labels()));
        }
    }

    /// Says that no HostedCluster has met the first name or the selector, if there is one left.
    pub fn unmet<'a>(&self, all: impl Iterator<Item = &'a Object>) -> Option<String> {
        let Self::Only { names, selector } = self else { return None };
        let Some(name) = names.first() else {
            let selector = selector.as_ref()?;
            return Some(format!(
                "no HostedCluster has the labels {selector}; correct --hosted-selector"
            ));
        };
        let known: Vec<_> = all
            .map(|one| match name.contains('/') {
                true => format!("{}/{}", one.namespace(), one.name()),
                false => one.name().to_owned(),
            })
            .collect();
        let remedy = nearest(name, known.iter().map(String::as_str))
            .map_or("correct --hosted-cluster".into(), |near| format!("did you mean `{near}`?"));
        Some(format!("there is no HostedCluster `{name}`; {remedy}"))
    }
}
