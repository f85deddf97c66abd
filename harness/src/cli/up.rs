//! `up`: clusters to try things on.

use anyhow::anyhow;

use super::{Failure, Outcome, args::Up, signals::Interrupts};
use crate::{
    plan::{Draft, RuleFiles},
    provider::Provider,
    report::{Console, Verdict},
};

pub async fn run(args: Up, console: &Console) -> Outcome {
    let mut draft = Draft::load(&args.clusters.options(&[], RuleFiles::default(), false))?;
    let mut provider = Provider::own(&mut draft, &args.clusters.sandbox(), console)?;
    let path = &args.kubeconfig_out;
    // Scripts wait for the file to appear, and it may be somebody's real kubeconfig.
    if path.exists()
        && std::fs::metadata(path)?.len() > 0
        && !std::fs::read_to_string(path)
            .is_ok_and(|text| text.starts_with(crate::sandbox::KUBECONFIG_MARK))
    {
        return Err(anyhow!(
            "{} exists, and is not a sandbox's kubeconfig; choose another --kubeconfig-out",
            path.display()
        )
        .into());
    }
    if path.parent().is_some_and(|parent| !parent.as_os_str().is_empty() && !parent.is_dir()) {
        return Err(
            anyhow!("the folder of {} does not exist; create it first", path.display()).into()
        );
    }
    std::fs::remove_file(path).ok();
    let interrupts = Interrupts::listen().map_err(|error| Failure::Trouble(error.into()))?;
    let served = interrupts.unless(async {
        provider.start(&mut draft).await?;
        provider.export(Some(path.clone()))?;
        console.say(&format!("ready until Ctrl-C: export KUBECONFIG={}", path.display()));
        Err::<(), _>(anyhow!(provider.failure().await))
    });
    let served = served.await;
    std::fs::remove_file(path).ok();
    provider.stop().await;
    // An interrupt is how this command is meant to end.
    served.transpose().map(|_| Verdict::Passed).map_err(Failure::Trouble)
}
