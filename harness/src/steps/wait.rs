//! `wait`: waits until an upgrade is done, or until objects are as described.

use futures::FutureExt;

use super::{
    assert::{Assert, LookSpec},
    upgrade::facts_of,
};
use crate::{
    drivers,
    journal::Action,
    model::Release,
    plan::{Checked, Context, NewStep, StepKind, UPGRADE_TIMEOUT, WAIT_TIMEOUT, refuse},
    run::{InventoryError, Outputs, Precheck, Step, StepCx, StepFacts, StepFuture, Subject},
};

/// A wait for the subject to have done all that it was asked to.
#[derive(Debug)]
pub struct Wait(Subject);

impl StepKind for Wait {
    type Spec = LookSpec;

    const KEY: &'static str = "wait";
    const ABOUT: Option<&'static str> =
        Some("Wait until an upgrade is done, or until objects are as described.");

    fn check(spec: LookSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        if spec.unchanged()?.is_some() {
            return refuse(
                &["unchanged"],
                "write `assert` in place of `wait`, with a `timeout` if it is to wait",
            );
        }
        if spec.is_about_objects() {
            return Ok(vec![Assert::step(
                spec.assertion(cx)?,
                Action::Wait,
                "wait for",
                WAIT_TIMEOUT,
            )]);
        }
        let subject = cx.subject(spec.cluster, spec.node_pool)?;
        let name = format!("wait for {}", cx.describe(&subject));
        Ok(vec![NewStep::new(Self(subject), name, UPGRADE_TIMEOUT)])
    }
}

impl Step for Wait {
    fn facts(&self) -> StepFacts {
        facts_of(Action::Wait, &self.0)
    }

    fn describe(&self, _: Option<&Release>) -> String {
        match &self.0 {
            Subject::Nodes(_) => "until the nodes and the system's pods are ready".into(),
            subject => format!("{}until it is done", subject.label()),
        }
    }

    fn precheck(&self, cx: &mut Precheck) -> Result<Option<Release>, InventoryError> {
        if cx.certain {
            cx.inventory.object(&cx.inventory.reference(&self.0))?;
        }
        Ok(None)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            for driver in drivers::of_subject(&self.0, cx.inventory) {
                driver.await_done(**cx).await?;
            }
            Ok(Outputs::default())
        }
        .boxed_local()
    }
}
