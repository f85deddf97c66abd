//! `scale`: resizes a pool of nodes.

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::upgrade::facts_of;
use crate::{
    drivers::{self, Unsupported},
    journal::Action,
    model::{HumanDuration, Release},
    plan::{Checked, Context, NewStep, StepKind, refuse},
    run::{
        InventoryError, Outputs, Precheck, Size, Step, StepCx, StepError, StepFacts, StepFuture,
        Subject,
    },
};

const SCALE_TIMEOUT: HumanDuration = HumanDuration::minutes(120);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScaleSpec {
    node_pool: String,
    by: Option<i32>,
    replicas: Option<u32>,
    wait: Option<bool>,
}

/// A change to a pool's size.
#[derive(Debug)]
pub struct Scale {
    subject: Subject,
    size: Size,
    wait: bool,
}

impl StepKind for Scale {
    type Spec = ScaleSpec;

    const KEY: &'static str = "scale";
    const ABOUT: Option<&'static str> = Some("Resize a node pool.");

    fn check(spec: ScaleSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        let subject = cx.subject(None, Some(spec.node_pool))?;
        let size = match (spec.by, spec.replicas) {
            (Some(0), None) => {
                return refuse(
                    &["by"],
                    "`by: 0` changes nothing; to wait, use `wait: { nodePool: … }`",
                );
            }
            (Some(change), None) => Size::By(change),
            (None, Some(replicas)) => Size::To(replicas),
            _ => return refuse(&[], "give either `by` or `replicas`"),
        };
        let wait = spec.wait.unwrap_or(true);
        if !wait && matches!(subject, Subject::Nodes(_)) {
            return refuse(&["wait"], Unsupported::NOT_WAITING.why);
        }
        let name = format!("scale node pool {size}");
        Ok(vec![NewStep::new(Self { subject, size, wait }, name, SCALE_TIMEOUT)])
    }
}

impl Step for Scale {
    fn facts(&self) -> StepFacts {
        StepFacts { resize: Some(self.size), ..facts_of(Action::Scale, &self.subject) }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("{}{}", self.subject.label(), self.size)
    }

    fn precheck(&self, cx: &mut Precheck) -> Result<Option<Release>, InventoryError> {
        if !cx.certain {
            cx.sizes = None;
            return Ok(None);
        }
        for driver in drivers::of_subject(&self.subject, cx.inventory) {
            let at = driver.object();
            let object = cx.inventory.object(at)?;
            if let (Some(object), Some(pool), Some(sizes)) = (object, driver.pool(), &mut cx.sizes)
            {
                let replicas = pool.replicas(object, sizes.get(at).copied(), self.size);
                let replicas =
                    replicas.map_err(|why| InventoryError::Unfit(format!("{at} {why}")))?;
                sizes.insert(at.clone(), replicas);
            }
        }
        Ok(None)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            for driver in drivers::of_subject(&self.subject, cx.inventory) {
                let fixed = || StepError::inconclusive(format!("{} has no size", driver.object()));
                driver.pool().ok_or_else(fixed)?.resize(self.size, self.wait, cx).await?;
            }
            Ok(Outputs::default())
        }
        .boxed_local()
    }
}
