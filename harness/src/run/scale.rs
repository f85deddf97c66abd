//! The `scale` step.

use super::{Runner, StepError, upgrade::reads, wait::Deadline};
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
        limit: &Deadline,
    ) -> Result<(), StepError> {
        let driver = self.inventory.node_pool(pool);
        let at = &driver.0;
        // `by` counts from the size that the pool had when the step first came to it.
        let now = match self.first_found(step, at) {
            Some(earlier) => earlier,
            None => self.read(at, limit).await?,
        };
        let replicas = NodePool::replicas(NodePool::size(&now), size)
            .map_err(|why| StepError::unknown(format!("{at} {why}")))?;
        self.intend(step, at, Some(&now), None);
        let generation =
            self.request((step, Action::Scale), at, &NodePool::resize(replicas), limit).await?;
        if !wait {
            return Ok(());
        }
        self.wait(&reads(&driver), limit, |world| driver.resized(world, generation, replicas)).await
    }
}
