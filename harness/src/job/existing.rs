//! A cluster that exists: the ways into it, and what a journal keeps so that `resume` can find them.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use sha2::{Digest, Sha256};

use super::{
    error::{JobError, JobResult},
    spec::ClusterAccess,
};
use crate::{
    journal::{HostedChoice, Invocation, Recipe, Task},
    model::Json,
    observe::{Api, looks_secret, use_key},
    plan::{Draft, Options, Plan},
    run::GuestFiles,
    sandbox::Binaries,
};

/// Clients for a cluster that exists, and for the hosted clusters that have their own kubeconfigs.
pub struct ExistingCluster {
    pub api: Api,
    pub guests: GuestFiles,
    access: ClusterAccess,
}

impl ExistingCluster {
    /// Reads the kubeconfigs, and sends no request.
    pub async fn open(access: &ClusterAccess) -> JobResult<Self> {
        let api = Api::from_kubeconfig(&access.kubeconfig, access.context.as_deref()).await;
        let api = api.map_err(|why| JobError::BadInput(anyhow!(why)))?;
        let guests = GuestFiles::open(&access.guest_kubeconfigs).await;
        let guests = guests.map_err(|why| JobError::BadInput(anyhow!(why)))?;
        use_key(&Binaries::default_cache().join("redaction.key"));
        Ok(Self { api, guests, access: access.clone() })
    }

    /// Names a new run, and records how `resume` can reach its cluster.
    pub fn invocation(&self, task: Task) -> JobResult<Invocation> {
        let folder = std::env::current_dir().context("the working folder cannot be read");
        Ok(Invocation {
            run: format!(
                "{}-{:08x}",
                chrono::Utc::now().format("%Y%m%d-%H%M%S"),
                fastrand::u32(..)
            ),
            folder: folder.map_err(JobError::BadInput)?,
            kubeconfig: self.access.kubeconfig.clone(),
            context: self.api.context(),
            guest_kubeconfigs: self.access.guest_kubeconfigs.clone(),
            hosted: HostedChoice::All,
            task,
        })
    }
}

/// A hash of each file that the plan is made from. Manifests count as their steps have them.
pub fn sources(draft: &Draft, plan: &Plan) -> BTreeMap<String, String> {
    let hash = |text: &str| hex::encode(Sha256::digest(text));
    let files = draft.sources().map(|(name, text)| (name.to_owned(), hash(text)));
    let manifests = plan.steps.iter().enumerate().filter_map(|(index, step)| {
        let manifests = Some(step.body.manifests()).filter(|all| !all.is_empty())?;
        let mut objects = manifests.iter().map(Json::from).collect::<Vec<_>>();
        // A hash of a weak secret could be guessed at.
        objects.iter_mut().for_each(crate::observe::redact);
        Some((
            format!("what step {} applies", index + 1),
            hash(&serde_json::to_string(&objects).ok()?),
        ))
    });
    files.chain(manifests).collect()
}

/// What `resume` needs to make the same plan again, less the values that look like credentials.
pub fn recipe(options: &Options, draft: &Draft, plan: &Plan) -> Recipe {
    let kept = |(name, value): &(String, String)| {
        (
            name.clone(),
            Some(value.clone()).filter(|value| !looks_secret(name, &value.as_str().into())),
        )
    };
    Recipe {
        profile: options.profile.clone(),
        suites: options.suites.clone(),
        rules: options.rules.added.clone(),
        only_rules: options.rules.only.clone(),
        to_image: options.to_image.clone(),
        settings: options.settings.iter().map(kept).collect(),
        sources: sources(draft, plan),
    }
}
