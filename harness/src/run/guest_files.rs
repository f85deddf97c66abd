//! How a run reaches a hub's hosted clusters.

use std::{collections::BTreeMap, path::PathBuf};

use crate::{
    model::{ClusterName, ObjectRef},
    observe::{Api, KubeconfigError},
};

/// The connections that `--guest-kubeconfig` gives, by the name that it gives each.
#[derive(Clone, Default)]
pub struct GuestFiles(Vec<(String, Api)>);

fn names(name: &str, hosted_by: &ObjectRef, guest: &ClusterName) -> bool {
    [guest.as_str(), &hosted_by.name, &format!("{}/{}", hosted_by.namespace, hosted_by.name)]
        .contains(&name)
}

impl GuestFiles {
    pub async fn open(files: &[(String, PathBuf)]) -> Result<Self, KubeconfigError> {
        let mut opened = Vec::new();
        for (name, path) in files {
            opened.push((name.clone(), Api::from_kubeconfig(path, None).await?));
        }
        Ok(Self(opened))
    }

    /// A name that is of none of these guests.
    pub fn stray(&self, guests: &BTreeMap<ObjectRef, ClusterName>) -> Option<&str> {
        let mut given = self.0.iter().map(|(name, _)| name.as_str());
        given.find(|name| !guests.iter().any(|(at, guest)| names(name, at, guest)))
    }

    /// The connection to a hosted cluster: the one that was given, or else through its Secret.
    pub fn api(&self, hub: &Api, hosted_by: &ObjectRef, guest: &ClusterName) -> Api {
        let given = self.0.iter().rfind(|(name, _)| names(name, hosted_by, guest));
        given.map_or_else(|| hub.guest(hosted_by), |(_, api)| api.clone())
    }
}
