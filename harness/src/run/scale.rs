//! The `scale` step.

use super::{Runner, Stop, upgrade::reads, wait::Limit};
use crate::{
    driver::NodePool,
    journal::{Action, StepId},
    plan::Size,
};

impl Runner<'_> {
    pub(super) async fn scale(
        &self,
        step: StepId,
        pool: &str,
        size: Size,
        wait: bool,
        limit: &Limit,
    ) -> Result<(), Stop> {
        let driver = self.survey.node_pool(pool);
        let (at, now) = (&driver.0, self.read(&driver.0, limit).await?);
        let replicas = NodePool::replicas(NodePool::size(&now), size)
            .map_err(|why| Stop::unknown(format!("{at} {why}")))?;
        let patch = NodePool::resize(replicas);
        let generation = self.write(at, &patch, limit).await?.generation();
        self.note_write(step, Action::Scale, at, generation, patch);
        if !wait {
            return Ok(());
        }
        self.wait(&reads(&driver), limit, |world| driver.resized(world, generation, replicas)).await
    }
}
