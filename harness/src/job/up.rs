//! `up`: clusters to try things on.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::{
    error::{JobError, JobResult},
    interrupts::Interrupts,
    spec::ClusterSpec,
};
use crate::{
    plan::{Draft, RuleFiles},
    provider::Provider,
    report::Console,
    sandbox::KUBECONFIG_MARK,
};

/// Runs a profile's clusters until an interrupt. The hub's kubeconfig is at `path` while they are
/// ready.
pub async fn run(spec: &ClusterSpec, path: &Path, console: &Console) -> JobResult<()> {
    let options = spec.options(&[], RuleFiles::default(), false);
    let mut draft = Draft::load(&options).map_err(JobError::bad_input)?;
    let mut provider =
        Provider::own(&mut draft, &spec.sandbox(), console).map_err(JobError::BadInput)?;
    check_replaceable(path).map_err(JobError::BadInput)?;
    // Scripts wait for the file to appear.
    std::fs::remove_file(path).ok();
    let interrupts = Interrupts::listen()?;
    let served = interrupts.unless(async {
        provider.start(&mut draft).await?;
        provider.export(Some(path.to_owned()))?;
        for model in provider.unmodelled() {
            console.say(&format!("{model} is left out: start your own before you upgrade"));
        }
        console.say(&format!("ready until Ctrl-C: export KUBECONFIG={}", path.display()));
        Err(anyhow!(provider.failure().await))
    });
    let served = served.await;
    std::fs::remove_file(path).ok();
    provider.stop(std::future::pending()).await;
    // An interrupt is how this command is meant to end.
    served.unwrap_or(Ok(())).map_err(JobError::CouldNotRun)
}

/// Refuses a path that cannot be written, or that may be somebody's real kubeconfig.
fn check_replaceable(path: &Path) -> Result<()> {
    let is_ours =
        || std::fs::read_to_string(path).is_ok_and(|text| text.starts_with(KUBECONFIG_MARK));
    ensure!(
        !path.exists() || std::fs::metadata(path)?.len() == 0 || is_ours(),
        "{} exists, and is not a sandbox's kubeconfig; choose another --kubeconfig-out",
        path.display()
    );
    ensure!(
        path.parent().is_none_or(|parent| parent.as_os_str().is_empty() || parent.is_dir()),
        "the folder of {} does not exist; create it first",
        path.display()
    );
    Ok(())
}
