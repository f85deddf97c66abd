//! Ctrl-C, and the signals with which CI systems and closing terminals end a job.

use tokio::sync::watch;

use super::error::{JobError, JobResult};

/// Counts the requests to stop. From its creation on, they no longer end the process.
pub struct Interrupts(watch::Receiver<usize>);

impl Interrupts {
    /// Interrupts that never come, for a library, which must leave its program's signals alone.
    pub fn never() -> Self {
        Self(watch::channel(0).1)
    }

    /// Takes over the process's signals, and starts counting.
    pub fn listen() -> JobResult<Self> {
        let (count, counted) = watch::channel(0);
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};

            use crate::model::process;
            // Under `nohup`, a hang-up is meant to be ignored.
            let hangup = (!process::ignores_hangup()).then(SignalKind::hangup);
            for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup)
            {
                let mut signals = signal(kind).map_err(JobError::could_not_run)?;
                let count = count.clone();
                tokio::spawn(async move {
                    while signals.recv().await.is_some() {
                        count.send_modify(|count| *count += 1);
                    }
                });
            }
        }
        #[cfg(not(unix))]
        tokio::spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                count.send_modify(|count| *count += 1);
            }
        });
        Ok(Self(counted))
    }

    /// Whether there has been one.
    pub fn came(&self) -> bool {
        *self.0.borrow() > 0
    }

    /// Resolves once there have been this many.
    pub async fn reach(&self, count: usize) {
        if self.0.clone().wait_for(|seen| *seen >= count).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// Runs `work` unless there is a second interrupt: tidying up is what the first one asks for.
    pub async fn unless_twice<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.reach(2) => None,
            done = work => Some(done),
        }
    }

    /// Runs `work`, unless the run is or gets interrupted.
    pub async fn unless<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.reach(1) => None,
            done = work => Some(done),
        }
    }
}
