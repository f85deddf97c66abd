//! `doctor`: what each provider still needs. It downloads nothing, and starts no cluster.

use console::style;

use super::args::{DoctorArgs, ProviderArg};
use crate::{
    analysis::{Verdict, plain},
    job,
    plan::ProviderName,
    provider::{self, Need},
    report::Console,
};

/// Finds what one provider has and lacks.
async fn examine(provider: ProviderArg, args: &DoctorArgs) -> Vec<Need> {
    match (provider, &args.kubeconfig) {
        (ProviderArg::Sandbox, _) => provider::examine(ProviderName::Sandbox).await,
        (ProviderArg::Kind, _) => provider::examine(ProviderName::Kind).await,
        (ProviderArg::Kubeconfig, Some(path)) => {
            job::doctor::examine_cluster(path, args.context.as_deref()).await
        }
        (ProviderArg::Kubeconfig, None) => vec![Need::Unmet(
            "a cluster to try: pass --kubeconfig FILE ($KUBECONFIG is never used)".into(),
        )],
    }
}

/// Prints what each provider has and needs. It is inconclusive if one that was named is not ready.
pub async fn run(args: &DoctorArgs, console: &Console) -> Verdict {
    let mut verdict = Verdict::Passed;
    let all = [ProviderArg::Sandbox, ProviderArg::Kind, ProviderArg::Kubeconfig];
    for provider in
        all.into_iter().filter(|provider| args.provider.is_none_or(|only| only == *provider))
    {
        let needs = examine(provider, args).await;
        let ready = needs.iter().all(|need| matches!(need, Need::Met(_)));
        let state = if ready { style("ready").green() } else { style("not ready").yellow() };
        console
            .print(&format!("{}: {state}", style(format!("{provider:?}").to_lowercase()).bold()));
        for need in needs {
            let (word, words) = match need {
                Need::Met(found) => ("has", found),
                Need::Unmet(lack) => ("needs", lack),
            };
            console.print(&format!("  {word:<7}{}", plain(&words, 700)));
        }
        if !ready && args.provider.is_some() {
            verdict = Verdict::Inconclusive;
        }
    }
    verdict
}
