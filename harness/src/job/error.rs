//! The ways in which a job ends without a report.

/// Why a job has no verdict on a cluster.
///
/// It has no `From`, because bad input promises that nothing was touched, and only the place where
/// an error arises can know that.
#[derive(Debug)]
pub enum JobError {
    /// The usage or the input is wrong. Nothing was touched.
    BadInput(anyhow::Error),
    /// A dry run found that preflight would stop an upgrade.
    Blocked(anyhow::Error),
    /// uplevel could not do its job.
    CouldNotRun(anyhow::Error),
}

/// What a job, or a part of one, returns.
pub type JobResult<T> = Result<T, JobError>;

impl JobError {
    pub fn bad_input(cause: impl Into<anyhow::Error>) -> Self {
        Self::BadInput(cause.into())
    }

    pub fn could_not_run(cause: impl Into<anyhow::Error>) -> Self {
        Self::CouldNotRun(cause.into())
    }

    pub fn into_cause(self) -> anyhow::Error {
        let (Self::BadInput(cause) | Self::Blocked(cause) | Self::CouldNotRun(cause)) = self;
        cause
    }
}
