//! `e2e`: a profile's suites, on its own clusters or on one that exists.

use super::{
    batch,
    checked_run::{CheckedRun, RunMode},
    error::{JobError, JobResult},
    folder,
    interrupts::Interrupts,
    spec::{BatchSpec, JobSpec},
};
use crate::{analysis::Verdict, plan, report::Console};

/// Makes the one run that is asked for or, where there are several or a shard, a batch.
pub async fn run(spec: &JobSpec, batch: &BatchSpec, console: &Console) -> JobResult<Verdict> {
    let cells = plan::cells(&spec.options()).map_err(JobError::bad_input)?;
    let interrupts = Interrupts::listen()?;
    if cells.len() > 1 || batch.repeat > 1 || batch.shard.is_some() {
        return batch::run(spec, batch, &cells, console, &interrupts).await;
    }
    let sandbox = spec.clusters.sandbox();
    let checking =
        CheckedRun::new(spec, &cells[0], &sandbox, RunMode::Single, console, &interrupts);
    let Some(checked) = interrupts.unless(checking).await.transpose()? else {
        return Ok(Verdict::Interrupted);
    };
    let folder = folder::choose(spec.artifacts.as_deref(), &checked.job.plan.profile)?;
    if spec.is_dry_run() && spec.existing.is_none() {
        console.print(&checked.outline()?);
        return Ok(Verdict::Passed);
    }
    Ok(checked.run(&folder, spec.keep).await?.map_or(Verdict::Passed, |report| report.verdict))
}
