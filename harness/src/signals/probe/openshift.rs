//! The backends that are probed on OpenShift besides its API server. openshift.yaml lists them.

use std::sync::LazyLock;

use futures::future::join_all;
use serde::Deserialize;

use super::{Answer, Target, TargetError};
use crate::{
    journal::{Cluster, Connection, Fields},
    model::{Role, kinds},
    observe::Api,
};

#[derive(Deserialize)]
struct Named {
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Listed {
    name: String,
    /// An aggregated API, and a resource of it that is read from etcd.
    api: Option<String>,
    resource: Option<String>,
    route: Option<Named>,
    /// The Route's `/healthz` must have one of these in it.
    #[serde(default)]
    contains: Vec<String>,
    /// The Deployment behind it, with one replica of which it is bound to go down.
    served_by: Option<Named>,
    /// Whether it needs the nodes, of which a hosted cluster may be scaled to none.
    #[serde(default)]
    on_workers: bool,
}

static LISTED: LazyLock<Vec<Listed>> =
    LazyLock::new(|| crate::model::yaml::built_in(include_str!("openshift.yaml")));

impl Listed {
    fn suits(&self, cluster: &Cluster) -> bool {
        let behind = self
            .served_by
            .as_ref()
            .and_then(|at| cluster.get(&kinds::DEPLOYMENT, &at.namespace, &at.name));
        behind.is_none_or(|deployment| deployment.number("spec.replicas") > 1)
            && !(self.on_workers && cluster.role == Role::Hosted)
    }

    /// The way to it, or `None` if the cluster does not have it.
    async fn target(&self, api: &Api) -> Result<Option<Target>, TargetError> {
        let Some(Named { namespace, name }) = &self.route else {
            return self.aggregated(api).await;
        };
        // As in origin, the certificate is not what is measured, and no credential is sent.
        let answer =
            Answer { contains: self.contains.clone(), insecure: true, ..Answer::default() };
        let target = match Target::route(api, namespace, name, "/healthz", answer).await {
            Err(TargetError::Request(error)) if error.code() == Some(404) => return Ok(None),
            target => target?,
        };
        // The routers may be on a network that this machine is not.
        target.ask(Connection::New).await.map(|()| Some(target))
    }

    async fn aggregated(&self, api: &Api) -> Result<Option<Target>, TargetError> {
        let root = format!("/apis/{}", self.api.as_deref().unwrap_or_default());
        match api.get_path(&root).await {
            Err(error) if error.code() == Some(404) => return Ok(None),
            answer => answer?,
        };
        // Anybody may read the discovery document, which the aggregated server gives too.
        let mut path =
            self.resource.as_ref().map_or(root.clone(), |one| format!("{root}/{one}?limit=1"));
        if api.get_path(&path).await.is_err() {
            path = root;
        }
        Ok(Some(Target::api(api, &path, Answer::default())))
    }
}

/// Each backend that a cluster has, with the way to it or why there is none.
pub async fn openshift_backends(
    api: &Api,
    cluster: &Cluster,
) -> Vec<(String, Result<Target, TargetError>)> {
    let suited =
        LISTED.iter().filter(|one| cluster.cluster_version().is_some() && one.suits(cluster));
    let found =
        suited.map(async |one| Some((one.name.clone(), one.target(api).await.transpose()?)));
    join_all(found).await.into_iter().flatten().collect()
}
