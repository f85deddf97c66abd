//! Keeps a hub's other hosted clusters out of a run.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use serde_json::json;

use crate::{
    journal::{Fields, Object, relations::agent_namespace},
    model::{ObjectRef, kinds},
};

/// Decides which of a hub's objects belong in the journal. By default, all do.
#[derive(Debug, Default)]
pub struct Focus {
    narrowed: bool,
    /// The chosen HostedClusters, each with its agent namespace.
    chosen: Vec<(ObjectRef, String)>,

    foreign: Mutex<ForeignNamespaces>,
}

/// The namespaces of the hosted clusters that were not chosen.
#[derive(Debug, Default)]
struct ForeignNamespaces {
    control_planes: BTreeSet<String>,
    agents: BTreeSet<String>,
}

impl Focus {
    /// Admits the hub's own objects, and those of the chosen HostedClusters.
    pub fn on<'a>(
        chosen: impl Iterator<Item = &'a ObjectRef>,
        all: impl Iterator<Item = &'a Object> + Clone,
    ) -> Self {
        let chosen = chosen.map(|at| {
            let object = all.clone().find(|one| one.reference(&at.cluster) == *at);
            (at.clone(), object.map_or("", agent_namespace).to_owned())
        });
        let focus = Self { narrowed: true, chosen: chosen.collect(), foreign: Mutex::default() };
        for hosted_cluster in all {
            focus.admits(hosted_cluster);
        }
        focus
    }

    /// As much of an object that was turned away as is needed to follow it, unless that is all of it.
    pub fn stub(object: &Object) -> Option<Arc<Object>> {
        let metadata = json!({
            "namespace": object.namespace(), "name": object.name(), "uid": object.uid(),
            "resourceVersion": object.at("metadata.resourceVersion"),
        });
        let stub = json!({"apiVersion": object.at("apiVersion"), "kind": object.at("kind"), "metadata": metadata});
        // These two are admitted by their spec.
        let is_needed = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].contains(object.kind());
        Object::new(stub).ok().filter(|_| !is_needed).map(Arc::new)
    }

    /// Whether an object belongs in the journal. It learns the namespaces of each HostedCluster
    /// that it turns away.
    pub fn admits(&self, object: &Object) -> bool {
        if !self.narrowed {
            return true;
        }
        let kind = object.kind();
        let namespace = object.namespace();
        let chosen = |name: &str| {
            self.chosen.iter().any(|(at, _)| at.namespace == namespace && at.name == name)
        };
        let ForeignNamespaces { control_planes, agents } =
            &mut *self.foreign.lock().unwrap_or_else(PoisonError::into_inner);
        if *kind == kinds::HOSTED_CLUSTER {
            if !chosen(object.name()) {
                control_planes.insert(kinds::control_plane_namespace(namespace, object.name()));
                agents.insert(agent_namespace(object).to_owned());
            }
            chosen(object.name())
        } else if *kind == kinds::NODE_POOL {
            chosen(object.text("spec.clusterName"))
        } else if *kind == kinds::AGENT || *kind == kinds::HOST {
            // Hosted clusters may share a namespace of hosts.
            self.chosen.iter().any(|(_, ours)| ours == namespace) || !agents.contains(namespace)
        } else {
            !control_planes.contains(namespace)
        }
    }
}
