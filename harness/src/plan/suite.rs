//! Suites: what to do.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{
    Body, Kubeadm, Part, Problems, ProviderName, Step,
    catalog::Document,
    node::Node,
    step_spec::{Context, StepSpec},
};

/// The ignored keys are read from the document, each step and rule by itself, so that one pass
/// finds a problem in every one of them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteSpec {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    steps: Vec<IgnoredAny>,
    #[serde(rename = "vars")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "rules")]
    _rules: Option<Vec<IgnoredAny>>,
    #[serde(rename = "tune")]
    _tune: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "waivers")]
    _waivers: Option<Vec<IgnoredAny>>,
}

/// Whether any step is about a hosted cluster. A kind cluster has a node pool of its own.
pub fn needs_hosted(suite: &Document, provider: ProviderName) -> bool {
    let bodies = suite.root.list("steps").iter().flat_map(Node::entries);
    bodies.map(|(_, body)| body).any(|body| {
        (body.get("nodePool").is_some() && provider != ProviderName::Kind)
            || body.get("cluster").and_then(Node::text) == Some("hosted")
    })
}

/// Adds the suite's steps to those of the suites before it.
pub fn append(suite: &Document, context: &Context, steps: &mut Vec<Step>, problems: &mut Problems) {
    let Some(spec) = problems.note(suite.decode::<SuiteSpec>(&suite.root, None)) else { return };
    if spec.steps.is_empty() {
        problems
            .push(suite.problem(suite.root.toward(&["steps"]), "a suite needs at least one step"));
    }
    if steps.iter().any(|step| step.suite == spec.name) {
        let why = format!("the suite `{}` is in this run twice; rename or remove one", spec.name);
        problems.push(suite.problem(suite.root.toward(&["name"]), why));
    }
    for node in suite.root.list("steps") {
        let step = suite.decode::<StepSpec>(node, Some(context.vars)).and_then(|step| {
            step.check(&spec.name, context).map_err(|e| suite.problem(node.toward(&e.path), e.why))
        });
        let Some(mut step) = problems.note(step) else { continue };
        if let Body::Probe(probe) = &step.body
            && steps
                .iter()
                .any(|other| matches!(&other.body, Body::Probe(same) if same.name == probe.name))
        {
            let why = format!(
                "a probe named `{}` is running by then; give this one a `name`",
                probe.name
            );
            problems.push(suite.problem(node.toward(&["probe", "name"]), why));
        }
        // JUnit readers take two cases of one name for a flake, which would hide a failure.
        let base = step.name.clone();
        for count in 2.. {
            if !steps.iter().any(|other| other.suite == step.suite && other.name == step.name) {
                break;
            }
            step.name = format!("{base} ({count})");
        }
        steps.push(step);
    }
}

/// A kind cluster's upgrade takes its workers along, unless a step of their own follows it.
pub fn leave_workers_to_their_step(steps: &mut [Step]) {
    let mut workers_follow = false;
    for step in steps.iter_mut().rev() {
        if let Body::Kubeadm(Kubeadm::Upgrade { part, .. }) = &mut step.body
            && std::mem::replace(&mut workers_follow, *part == Part::Workers)
            && *part == Part::All
        {
            *part = Part::ControlPlane;
        }
    }
}
