//! Suites: what to do.

mod include;
mod place;

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use self::place::{MOST_STEPS, Place};
pub use self::{include::included, place::written_steps};
use super::{
    Context, FileKind, Flow, Guard, NewStep, PlanStep, Problems, StepEntry,
    document::Document,
    frame::Frame,
    node::Node,
    recover::read_through,
    ruleset::Tuning,
    stand_ins::with_stand_ins,
    step::Origin,
    step_spec::{Doing, Group, StepSpec, WrittenStep},
};
use crate::{
    journal::{StepId, Vars},
    model::{Role, numbered},
    rules::{HealthSpec, LinkSpec, PreflightSpec, RuleSpec, TargetSpec, Waiver},
};

/// What to do.
// The ignored keys are read from the document, each step and rule by itself.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Suite")]
pub(super) struct SuiteSpec {
    #[serde(rename = "apiVersion")]
    #[schemars(with = "String", extend("const" = "uplevel/v1"))]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    #[schemars(with = "String", extend("const" = "Suite"))]
    _kind: IgnoredAny,
    name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Run in order. The first that fails skips the rest.
    #[schemars(with = "Vec<StepSpec>")]
    steps: Vec<IgnoredAny>,
    /// Run last, however the steps ended.
    #[serde(rename = "finally")]
    #[schemars(with = "Option<Vec<StepSpec>>")]
    _finally: Option<Vec<IgnoredAny>>,
    /// Variables, with their defaults.
    #[serde(rename = "vars")]
    #[schemars(with = "Option<Vars>")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "rules")]
    #[schemars(with = "Option<Vec<RuleSpec>>")]
    _rules: Option<Vec<IgnoredAny>>,
    #[serde(rename = "preflight")]
    #[schemars(with = "Option<Vec<PreflightSpec>>")]
    _preflight: Option<Vec<IgnoredAny>>,
    #[serde(rename = "health")]
    #[schemars(with = "Option<Vec<HealthSpec>>")]
    _health: Option<Vec<IgnoredAny>>,
    #[serde(rename = "links")]
    #[schemars(with = "Option<Vec<LinkSpec>>")]
    _links: Option<Vec<IgnoredAny>>,
    #[serde(rename = "targets")]
    #[schemars(with = "Option<Vec<TargetSpec>>")]
    _targets: Option<Vec<IgnoredAny>>,
    #[serde(rename = "tune")]
    #[schemars(with = "Option<BTreeMap<String, Tuning>>")]
    _tune: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "waivers")]
    #[schemars(with = "Option<Vec<Waiver>>")]
    _waivers: Option<Vec<IgnoredAny>>,
}

/// Turns suites into steps, and the order to run them in.
pub struct Builder<'p> {
    pub steps: Vec<PlanStep>,
    /// The steps that a suite may use.
    kinds: &'static [StepEntry],
    /// Whether some step that might have upgraded something could not be read.
    pub incomplete: bool,
    problems: &'p mut Problems,
    /// The values that are saved by now.
    saved: Vec<String>,
    visited: usize,
}

impl<'p> Builder<'p> {
    pub fn new(kinds: &'static [StepEntry], problems: &'p mut Problems) -> Self {
        Self {
            steps: Vec::new(),
            kinds,
            incomplete: false,
            problems,
            saved: Vec::new(),
            visited: 0,
        }
    }

    /// Adds one of the run's suites.
    pub fn suite(&mut self, document: &Document, context: &Context) -> Flow {
        let suite = document.root.get("name").and_then(Node::text).unwrap_or_default();
        if self.steps.iter().any(|step| step.suite == suite) {
            let why = format!("the suite `{suite}` is in this run twice; rename or remove one");
            self.problems.push(document.problem(document.root.toward(&["name"]), why));
        }
        let frame = Frame::new(context.vars.clone());
        let context = context.clone();
        self.whole(Place {
            document,
            context,
            frame,
            suite,
            prefix: String::new(),
            conditional: false,
            includers: Vec::new(),
        })
    }

    /// Adds a suite's `steps` and its `finally`.
    fn whole(&mut self, mut place: Place) -> Flow {
        let document = place.document;
        let mut root = place.document.root.clone();
        place.context.folder = document.folder().to_owned();
        let spec = read_through(document, &document.root, self.problems, |corrected| {
            root = corrected.clone();
            document.decode::<SuiteSpec>(corrected, None)
        });
        if spec.is_some_and(|spec| spec.steps.is_empty() || spec.name.is_empty()) {
            self.problems.push(
                document
                    .problem(root.toward(&["steps"]), "a suite needs a name and at least one step"),
            );
        }
        let [steps, finally] =
            ["steps", "finally"].map(|key| Flow::Sequence(self.each(root.list(key), &place)));
        if root.list("finally").is_empty() { steps } else { Flow::Finally([steps, finally].into()) }
    }

    fn each(&mut self, nodes: &[Node], place: &Place) -> Vec<Flow> {
        nodes.iter().filter_map(|node| self.step(node, place.clone())).collect()
    }

    fn step(&mut self, written: &Node, mut place: Place) -> Option<Flow> {
        let document = place.document;
        let mut node = written.clone();
        self.visited += 1;
        if self.visited > MOST_STEPS {
            let why = format!("the run has over {MOST_STEPS} steps; split it");
            self.problems.note(
                (self.visited > MOST_STEPS + 1).then_some(()).ok_or(document.problem(written, why)),
            );
            return None;
        }
        for name in &self.saved {
            place.context.vars.entry(name.clone()).or_insert(name.as_str().into());
            place.context.late.insert(name.clone());
        }
        let known = self.problems.count();
        let kinds = self.kinds;
        let read = read_through(document, written, self.problems, |corrected| {
            node = corrected.clone();
            with_stand_ins(document, corrected, &place.context, |context| {
                WrittenStep::read(document, corrected, kinds, context)
            })
        });
        // Even after a mistake, so that the steps that use them are not blamed too.
        let names = node
            .get("save")
            .map_or(&[][..], Node::entries)
            .iter()
            .filter_map(|(name, _)| name.text());
        self.saved.extend(names.map(str::to_owned));
        let harmless =
            |entry: &StepEntry| entry.leaves_order_alone && node.get(entry.key).is_some();
        self.incomplete |=
            (read.is_none() || self.problems.count() > known) && !self.kinds.iter().any(harmless);
        let WrittenStep { name, guard, doing, saves } = read?;
        place.conditional |= guard.is_some();
        let frame = place.frame.clone();
        let first = self.steps.len();
        let mut cluster = Role::Hub;
        let flow = match doing {
            Doing::Group(group, timeout) => {
                place.prefix.extend(name.map(|name| name + ": "));
                let scale = place.context.scale;
                let flow = self.group(group, &node, place);
                let own_time = self.steps[first..].iter().any(|step| step.facts.is_own_program());
                let timeout = timeout.map(|span| if own_time { span } else { scale.apply(span) });
                self.incomplete |= flow.is_none();
                timeout.into_iter().fold(flow?, |flow, timeout| Flow::Within(timeout, flow.into()))
            }
            Doing::Steps(entry, steps) => {
                // A template's files may use a saved value too.
                let templated =
                    node.get(entry.key).is_some_and(|body| body.get("template").is_some());
                let late = place.context.late.iter().any(|name| templated || node.uses(name));
                let hops = steps.len();
                let mut flows = Vec::new();
                for (hop, NewStep { body, name: default, timeout, .. }) in
                    steps.into_iter().enumerate()
                {
                    let count = if hops > 1 { format!(", hop {}", hop + 1) } else { String::new() };
                    let facts = body.facts();
                    cluster = facts.cluster;
                    flows.push(self.add(PlanStep {
                        suite: place.suite.to_owned(),
                        name: format!(
                            "{}{}{count}",
                            place.prefix,
                            name.as_ref().unwrap_or(&default)
                        ),
                        key: entry.key,
                        timeout,
                        body: body.into(),
                        facts,
                        saves: if hop + 1 == hops { saves.clone() } else { Vec::new() },
                        conditional: place.conditional,
                        origin: Arc::new(Origin {
                            document: document.part(&node),
                            steps: self.kinds,
                            context: place.context.clone(),
                            frame: frame.clone(),
                            hop,
                            hops,
                            late,
                        }),
                    }));
                }
                Flow::Sequence(flows)
            }
        };
        Some(match guard {
            Some(test) => Flow::If(Guard { test, cluster, frame }.into(), flow.into()),
            None => flow,
        })
    }

    fn add(&mut self, mut step: PlanStep) -> Flow {
        if let Some(name) = &step.facts.starts
            && self
                .steps
                .iter()
                .any(|other| other.key == step.key && other.facts.starts == step.facts.starts)
        {
            let why =
                format!("a {} named `{name}` is running by then; give this one a `name`", step.key);
            self.problems.push(step.problem(&[step.key, "name"], why));
        }
        // JUnit readers take two cases of one name for a flake, which would hide a failure.
        let taken = |name: &str| {
            self.steps.iter().any(|other| other.suite == step.suite && other.name == name)
        };
        let name = numbered(&step.name).find(|name| !taken(name));
        step.name = name.unwrap_or_default();
        self.steps.push(step);
        Flow::Step(StepId(self.steps.len() - 1))
    }

    fn group(&mut self, group: Group, node: &Node, place: Place) -> Option<Flow> {
        match group {
            Group::Steps => Some(Flow::Sequence(self.each(node.list("steps"), &place))),
            Group::Parallel => {
                // What one branch saves is not there yet for another.
                let mut branches = Vec::new();
                let mut saved = Vec::new();
                for branch in node.list("parallel") {
                    let known = self.saved.len();
                    branches.extend(self.step(branch, place.clone()));
                    saved.extend(self.saved.split_off(known));
                }
                self.saved.extend(saved);
                Some(Flow::Parallel(branches))
            }
            Group::Include(wanted) => {
                let suites = self.problems.note(include::open(&wanted, node, &place))?;
                let mut flows = Vec::new();
                for suite in suites.iter().filter(|suite| FileKind::Suite.is_kind_of(suite)) {
                    let inside = self.problems.note(include::enter(suite, node, &place))?;
                    flows.push(self.whole(inside));
                }
                Some(Flow::Sequence(flows))
            }
        }
    }
}
