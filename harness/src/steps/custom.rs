//! `custom`: runs a step that a Rust test supplies.

use std::collections::BTreeMap;

use futures::FutureExt;

use super::run::RUN_TIMEOUT;
use crate::{
    journal::Action,
    model::{Release, Role, unknown},
    observe::scrub_text,
    plan::{Checked, Context, NewStep, StepKind, refuse},
    run::{Outputs, Step, StepContext, StepCx, StepError, StepFacts, StepFuture},
};

/// The name under which the test supplies it.
#[derive(Debug)]
pub struct Custom(String);

impl StepKind for Custom {
    type Spec = String;

    const KEY: &'static str = "custom";
    const ABOUT: Option<&'static str> = Some("A step that a Rust test supplies under this name.");

    fn check(name: String, cx: &Context) -> Checked<Vec<NewStep>> {
        match cx.custom.as_deref() {
            Some([]) => refuse(
                &[],
                "only a Rust test can supply a `custom` step; run the suite from there, or use `run`",
            ),
            Some(known) if !known.contains(&name) => {
                refuse(&[], &unknown("custom step", &name, known.iter().map(String::as_str)))
            }
            _ => Ok(vec![NewStep::new(Self(name.clone()), name, RUN_TIMEOUT)]),
        }
    }
}

impl Step for Custom {
    fn facts(&self) -> StepFacts {
        StepFacts { calls: Some(self.0.clone()), ..StepFacts::new(Action::Run, Role::Hub) }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        "written in Rust".into()
    }

    /// A thread cannot be stopped, so one that outstays its limit is left behind.
    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let step = cx.supplied.custom.get(&self.0).cloned().ok_or_else(|| {
                StepError::inconclusive(format!("there is no custom step `{}`", self.0))
            })?;
            let mut kubeconfigs = BTreeMap::from([(Role::Hub, cx.kubeconfig(Role::Hub).await?)]);
            kubeconfigs
                .extend(cx.kubeconfig(Role::Hosted).await.ok().map(|file| (Role::Hosted, file)));
            let context = StepContext::new(kubeconfigs, cx.vars.clone());
            let (done, outcome) = tokio::sync::oneshot::channel();
            // Not one of the runtime's, so that the step may start a runtime of its own.
            std::thread::spawn(move || {
                let caught =
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| step(&context)));
                done.send(caught.unwrap_or_else(|panic| {
                    let words = panic
                        .downcast_ref::<String>()
                        .map(String::as_str)
                        .or(panic.downcast_ref::<&str>().copied());
                    Err(anyhow::anyhow!("it panicked: {}", words.unwrap_or_default()))
                }))
            });
            let outcome = cx.supervise(Vec::new(), outcome).await?;
            match outcome.unwrap_or_else(|lost| Err(lost.into())) {
                Ok(()) => Ok(Outputs::default()),
                Err(why) => Err(StepError::failed(scrub_text(&format!("{why:#}")), Vec::new())),
            }
        }
        .boxed_local()
    }
}
