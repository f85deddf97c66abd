//! `doctor`: what a cluster that exists still needs. It only reads.

use std::path::Path;

use futures::future::join_all;

use crate::{model::kinds, observe::Api, provider::Need};

/// Tries whether the cluster answers, and lets every recorded kind be listed and watched.
pub async fn examine_cluster(kubeconfig: &Path, context: Option<&str>) -> Vec<Need> {
    let api = match Api::from_kubeconfig(kubeconfig, context).await {
        Ok(api) => api,
        Err(why) => return vec![Need::Unmet(why.to_string())],
    };
    let server = match api.version().await {
        Ok(version) => Need::Met(format!("{} answers, as {version}", api.server())),
        Err(error) => {
            return vec![Need::Unmet(format!("{} does not answer: {error}", api.server()))];
        }
    };
    let tried = join_all(kinds::RECORDED.iter().map(|kind| api.try_watching(kind))).await;
    let refused: Vec<_> = kinds::RECORDED
        .iter()
        .zip(tried)
        .filter_map(|(kind, tried)| Some((kind.to_string(), tried.err()?)))
        .collect();
    let reading = match refused.first() {
        None => Need::Met(
            "every kind that is recorded, and that it serves, can be listed and watched".into(),
        ),
        Some((_, error)) => {
            let names: Vec<_> = refused.iter().map(|(name, _)| &**name).collect();
            Need::Unmet(format!(
                "the right to list and watch {}, which rbac/watch.yaml gives: {error}",
                names.join(", ")
            ))
        }
    };
    vec![server, reading]
}
