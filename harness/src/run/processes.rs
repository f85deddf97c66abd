//! The processes that `start` steps leave running. Each is an object in the journal, so that a rule
//! notices when one dies.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::{Program, ReadCx, StepError, Transcript, poll_until};
use crate::{
    journal::{Access, Change, Event, Missing, Object, StepId},
    model::{
        ClusterName, ObjectRef, kinds,
        process::{Child, Signal},
    },
    observe::Recorder,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long a process gets between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);

/// All that is needed to start a process, and to start it again.
#[derive(Clone, Debug)]
pub struct Launch {
    pub name: String,
    pub program: Program,
    /// The loopback ports on which it listens once it is up.
    pub ports: Vec<u16>,
}

/// A process that has been started. Dropping it kills the process, and keeps its output.
struct Process {
    child: Child,
    output: Transcript,
    _kubeconfig: NamedTempFile,
    at: ObjectRef,
    recorder: Recorder,
    /// Whether its end has been journalled, or was asked for.
    accounted_for: AtomicBool,
}

/// One name's process, and the step that started it.
struct Started {
    step: StepId,
    launch: Launch,
    process: Arc<Process>,
    _watch: AbortOnDropHandle<()>,
}

/// The processes of a run, by name.
#[derive(Default)]
pub struct Processes(RefCell<BTreeMap<String, Started>>);

impl Process {
    fn journal(&self, change: Change, status: Value) {
        let metadata = json!({"name": self.at.name});
        let object = json!({"apiVersion": "uplevel/v1", "kind": kinds::PROCESS.kind, "metadata": metadata, "status": status});
        if let Ok(object) = Object::new(object).map(Arc::new) {
            self.recorder.append(Event::Object {
                cluster: self.at.cluster.clone(),
                change,
                object,
            });
        }
    }

    /// Journals its end, if it has come unasked.
    fn note_exit(&self) {
        if let Some(status) = self.child.ended()
            && !self.accounted_for.swap(true, Ordering::Relaxed)
        {
            let said = self.output.keep().unwrap_or_default();
            self.journal(Change::Modified, json!({"ended": status.to_string(), "said": said}));
        }
    }

    async fn ended(&self) {
        poll_until(POLL_INTERVAL, async || self.child.ended()).await;
    }
}

impl Processes {
    pub fn reference(cluster: &ClusterName, name: &str) -> ObjectRef {
        ObjectRef::new(cluster, &kinds::PROCESS, "", name)
    }

    /// The step that started each.
    pub(super) fn started_by(&self) -> BTreeMap<String, StepId> {
        self.0.borrow().iter().map(|(name, one)| (name.clone(), one.step)).collect()
    }

    /// Journals the end of any that has only just died.
    pub fn catch_up(&self) {
        self.0.borrow().values().for_each(|one| one.process.note_exit());
    }

    /// Ends a process, if there is one of that name. Returns what had started it.
    async fn end(&self, name: &str, signal: Signal) -> Option<(StepId, Launch)> {
        let Started { step, launch, process, .. } = self.0.borrow_mut().remove(name)?;
        process.note_exit();
        process.accounted_for.store(true, Ordering::Relaxed);
        process.child.signal(signal);
        tokio::time::timeout(GRACE, process.ended()).await.ok();
        process.journal(Change::Deleted, json!({}));
        Some((step, launch))
    }

    pub async fn stop(&self, name: &str) {
        self.end(name, Signal::Terminate).await;
    }

    /// Kills a process, and starts it again. Returns false if there is none of that name.
    pub async fn restart(&self, name: &str, cx: ReadCx<'_>) -> Result<bool, StepError> {
        let Some((step, launch)) = self.end(name, Signal::Kill).await else { return Ok(false) };
        self.start(&launch, step, cx).await.map(|()| true)
    }

    /// Starts a process in place of any of its name, and waits until it listens on its ports.
    pub async fn start(
        &self,
        launch: &Launch,
        step: StepId,
        cx: ReadCx<'_>,
    ) -> Result<(), StepError> {
        let Launch { name, program, ports } = launch;
        self.stop(name).await;
        let listens =
            async |port: u16| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok();
        for port in ports {
            if listens(*port).await {
                return Err(StepError::inconclusive(format!(
                    "something else listens on port {port}; end it, or choose another port"
                )));
            }
        }
        let kubeconfig = cx.kubeconfig(program.cluster).await?;
        let cannot = |error| program.cannot(error);
        let kept = cx.session.folder.join(Program::stem(step)).with_extension("stdout");
        let output = Transcript::new(kept).map_err(cannot)?;
        let command = program.expression(&[], kubeconfig.path()).map_err(cannot)?;
        let command = command.stdin_null().stderr_to_stdout().stdout_path(output.raw.path());
        let at = Self::reference(&cx.inventory.name(program.cluster), name);
        let recorder = cx.session.recorder.clone();
        let (kind, access) = ((&kinds::PROCESS).into(), Access::Unordered);
        recorder.append(Event::Kind { cluster: at.cluster.clone(), kind, access });
        let child = Child::start(&command).map_err(cannot)?;
        let process = Arc::new(Process {
            child,
            output,
            _kubeconfig: kubeconfig,
            at,
            recorder,
            accounted_for: false.into(),
        });
        process.journal(Change::Added, json!({}));
        let watched = Arc::downgrade(&process);
        let watch = AbortOnDropHandle::new(tokio::spawn(async move {
            while watched.upgrade().map(|process| process.note_exit()).is_some() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }));
        let started =
            Started { step, launch: launch.clone(), process: process.clone(), _watch: watch };
        self.0.borrow_mut().insert(name.clone(), started);
        for port in ports {
            let missing = vec![Missing {
                object: process.at.clone(),
                what: format!("does not listen on port {port}"),
            }];
            let up = poll_until(POLL_INTERVAL, async || {
                if listens(*port).await { Some(true) } else { process.child.ended().map(|_| false) }
            });
            if !cx.supervise(missing.clone(), up).await? {
                process.note_exit();
                return Err(StepError::failed("it has ended", missing));
            }
        }
        Ok(())
    }
}
