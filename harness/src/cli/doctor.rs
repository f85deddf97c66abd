//! `doctor`: what each provider still needs. It starts and downloads nothing.

use console::style;
use futures::future::join_all;

use super::{
    Outcome,
    args::{Doctor, Place},
};
use crate::{
    model::kinds,
    observe::Api,
    plan::ProviderName,
    provider::{self, Need},
    report::{Console, Verdict, plain},
};

async fn cluster(args: &Doctor) -> Vec<Need> {
    let Some(path) = &args.kubeconfig else {
        return vec![Err(
            "a cluster to try: pass --kubeconfig FILE ($KUBECONFIG is never used)".into()
        )];
    };
    let api = match Api::from_file(path, args.context.as_deref()).await {
        Ok(api) => api,
        Err(why) => return vec![Err(why)],
    };
    let server = match api.version().await {
        Ok(version) => Ok(format!("{} answers, as {version}", api.server())),
        Err(error) => return vec![Err(format!("{} does not answer: {error}", api.server()))],
    };
    let tried = join_all(kinds::RECORDED.iter().map(|kind| api.try_watching(kind))).await;
    let refused: Vec<_> = kinds::RECORDED
        .iter()
        .zip(tried)
        .filter_map(|(kind, tried)| Some((kind.to_string(), tried.err()?)))
        .collect();
    let reading = match refused.first() {
        None => {
            Ok("every kind that is recorded, and that it serves, can be listed and watched".into())
        }
        Some((_, error)) => {
            let names: Vec<_> = refused.iter().map(|(name, _)| &**name).collect();
            Err(format!(
                "the right to list and watch {}, which rbac/watch.yaml gives: {error}",
                names.join(", ")
            ))
        }
    };
    vec![server, reading]
}

pub async fn run(args: &Doctor, console: &Console) -> Outcome {
    let mut verdict = Verdict::Passed;
    let all = [Place::Sandbox, Place::Kind, Place::Kubeconfig];
    for place in all.into_iter().filter(|place| args.provider.is_none_or(|only| only == *place)) {
        let needs = match place {
            Place::Sandbox => provider::examine(ProviderName::Sandbox).await,
            Place::Kind => provider::examine(ProviderName::Kind).await,
            Place::Kubeconfig => cluster(args).await,
        };
        let ready = needs.iter().all(Result::is_ok);
        let state = if ready { style("ready").green() } else { style("not ready").yellow() };
        console.print(&format!("{}: {state}", style(format!("{place:?}").to_lowercase()).bold()));
        for need in needs {
            let (word, words) = need.map_or_else(|lack| ("needs", lack), |found| ("has", found));
            console.print(&format!("  {word:<7}{}", plain(&words, 700)));
        }
        if !ready && args.provider.is_some() {
            verdict = Verdict::Inconclusive;
        }
    }
    Ok(verdict)
}
