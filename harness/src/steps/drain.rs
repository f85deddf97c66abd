//! `drain` and `uncordon`.

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::assert::describe_selection;
use crate::{
    journal::{Action, Missing, View, relations::DRAINING},
    judge::select,
    model::{ObjectRef, Release, Role, Selector, kinds},
    plan::{Checked, Context, NewStep, StepKind, WAIT_TIMEOUT, refuse},
    rules::{Selection, Target},
    run::{Outputs, Step, StepCx, StepError, StepFacts, StepFuture, drain},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrainSpec {
    cluster: Option<Role>,
    node: Option<String>,
    /// Every node with these labels, one at a time.
    selector: Option<Selector>,
}

impl DrainSpec {
    fn check<S: Step + StepKind + 'static>(
        self,
        step: fn(Selection) -> S,
        cx: &Context,
    ) -> Checked<Vec<NewStep>> {
        let selector = self.selector.filter(|selector| *selector != Selector::default());
        if self.node.is_some() == selector.is_some() {
            return refuse(&[], "give either `node` or `selector`");
        }
        let name = format!("{} {}", S::KEY, self.node.as_deref().unwrap_or("nodes"));
        let target = Target { kind: (&kinds::NODE).into(), namespace: None, name: self.node };
        let nodes = Selection {
            target,
            cluster: Some(cx.role(self.cluster)?),
            selector,
            except: Vec::new(),
        };
        Ok(vec![NewStep::new(step(nodes), name, WAIT_TIMEOUT)])
    }
}

/// The nodes to drain, one at a time.
#[derive(Debug)]
pub struct Drain(Selection);

impl StepKind for Drain {
    type Spec = DrainSpec;

    const KEY: &'static str = "drain";
    const ABOUT: Option<&'static str> = Some("Cordon nodes, and evict their pods.");

    fn check(spec: DrainSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        spec.check(Self, cx)
    }
}

impl Step for Drain {
    fn facts(&self) -> StepFacts {
        StepFacts::without_side_effects(Action::Drain, role(&self.0))
    }

    fn describe(&self, _: Option<&Release>) -> String {
        describe_selection(&self.0)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            for node in find(&self.0, cx)? {
                drain(cx, &node).await?;
            }
            Ok(Outputs::default())
        }
        .boxed_local()
    }
}

/// The nodes to put back into service.
#[derive(Debug)]
pub struct Uncordon(Selection);

impl StepKind for Uncordon {
    type Spec = DrainSpec;

    const KEY: &'static str = "uncordon";
    const ABOUT: Option<&'static str> = None;

    fn check(spec: DrainSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        spec.check(Self, cx)
    }
}

impl Step for Uncordon {
    fn facts(&self) -> StepFacts {
        StepFacts::without_side_effects(Action::Patch, role(&self.0))
    }

    fn describe(&self, _: Option<&Release>) -> String {
        describe_selection(&self.0)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let patch = json!({"metadata": {"annotations": {DRAINING: null}}, "spec": {"unschedulable": null}});
            for node in find(&self.0, cx)? {
                cx.writer.request(Action::Patch, &node, &patch).await?;
            }
            Ok(Outputs::default())
        }
        .boxed_local()
    }
}

fn role(nodes: &Selection) -> Role {
    nodes.cluster.unwrap_or(Role::Hub)
}

/// The nodes that the step names, of which there must be one at least.
fn find(nodes: &Selection, cx: &StepCx) -> Result<Vec<ObjectRef>, StepError> {
    let cluster = cx.inventory.name(role(nodes));
    let world = cx.world();
    cx.api_of(&cluster)?;
    let found = world.cluster(&cluster).into_iter().flat_map(|home| select(nodes, home));
    let found: Vec<_> = found.map(|node| node.reference(&cluster)).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    View::of(&world).cluster(&cluster)?.readable(&kinds::NODE)?;
    let name = nodes.target.name.as_deref().unwrap_or("*");
    let labels = nodes.selector.as_ref().map(|labels| format!(" with labels `{labels}`"));
    let missing = Missing {
        object: ObjectRef::new(&cluster, &kinds::NODE, "", name),
        what: format!("matches nothing{}", labels.unwrap_or_default()),
    };
    Err(StepError::failed("there is no such node", vec![missing]))
}
