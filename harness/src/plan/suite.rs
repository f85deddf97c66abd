//! Suites: what to do.

mod include;

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

pub use self::include::included;
use super::{
    Body, FileKind, Flow, Guard, Problems, Step,
    document::Document,
    flow::Frame,
    mend::read_through,
    node::Node,
    origin::{Origin, with_stand_ins},
    ruleset::Tuning,
    step_spec::{Context, Group, Read, StepSpec},
};
use crate::{
    journal::{StepId, Vars},
    model::numbered,
    rules::{RuleSpec, Waiver},
};

/// Includes multiply, so a few small files could otherwise make a plan of any size.
const MOST_STEPS: usize = 1000;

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
    #[serde(rename = "tune")]
    #[schemars(with = "Option<BTreeMap<String, Tuning>>")]
    _tune: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "waivers")]
    #[schemars(with = "Option<Vec<Waiver>>")]
    _waivers: Option<Vec<IgnoredAny>>,
}

/// Every step as it is written, groups and their members alike.
pub fn written_steps(node: &Node) -> Vec<&Node> {
    let steps = ["steps", "parallel", "finally"].into_iter().flat_map(|key| node.list(key));
    steps.flat_map(|step| std::iter::once(step).chain(written_steps(step))).collect()
}

/// Where in the suites the builder is.
#[derive(Clone)]
struct Place<'a> {
    document: &'a Document,
    context: Context,
    frame: Frame,
    /// The suite that the run's reports file the step under.
    suite: &'a str,
    /// The names of the groups around it.
    prefix: String,
    conditional: bool,
    includers: Vec<&'a Document>,
}

/// Turns suites into steps, and the order to run them in.
pub struct Builder<'p> {
    pub steps: Vec<Step>,
    /// Whether some step that might have upgraded something could not be read.
    pub incomplete: bool,
    problems: &'p mut Problems,
    /// The values that are saved by now.
    saved: Vec<String>,
    visited: usize,
}

impl<'p> Builder<'p> {
    pub fn new(problems: &'p mut Problems) -> Self {
        Self { steps: Vec::new(), incomplete: false, problems, saved: Vec::new(), visited: 0 }
    }

    pub fn suite(&mut self, document: &Document, context: &Context) -> Flow {
        let suite = document.root.get("name").and_then(Node::text).unwrap_or_default();
        if self.steps.iter().any(|step| step.suite == suite) {
            let why = format!("the suite `{suite}` is in this run twice; rename or remove one");
            self.problems.push(document.problem(document.root.toward(&["name"]), why));
        }
        let (context, frame) = (context.clone(), Frame::new(context.vars.clone()));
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

    fn whole(&mut self, mut place: Place) -> Flow {
        let document = place.document;
        let mut root = place.document.root.clone();
        place.context.folder = document.folder().to_owned();
        let spec = read_through(document, &document.root, self.problems, |mended| {
            root = mended.clone();
            document.decode::<SuiteSpec>(mended, None)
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
        let read = read_through(document, written, self.problems, |mended| {
            node = mended.clone();
            with_stand_ins(document, mended, &place.context, |context| {
                StepSpec::read(document, mended, context)
            })
        });
        // Even after a mistake, so that the steps that use them are not blamed too.
        let names = node
            .get("save")
            .map_or(&[][..], Node::entries)
            .iter()
            .filter_map(|(name, _)| name.text());
        self.saved.extend(names.map(str::to_owned));
        self.incomplete |= (read.is_none() || self.problems.count() > known)
            && ["assert", "apply", "probe", "delete"].iter().all(|key| node.get(key).is_none());
        let Read { name, guard, deeds, group, saves } = read?;
        place.conditional |= guard.is_some();
        let cluster = deeds.first().map_or(crate::model::Role::Hub, |(body, ..)| body.role());
        let guard = guard.map(|test| Guard { test, cluster, frame: place.frame.clone() });
        let flow = match group {
            Some((group, timeout)) => {
                place.prefix.extend(name.map(|name| name + ": "));
                let scale = place.context.scale;
                let first = self.steps.len();
                let flow = self.group(group, &node, place);
                let own_time = self.steps[first..].iter().any(|step| step.body.is_own_program());
                let timeout = timeout.map(|span| if own_time { span } else { scale.apply(span) });
                self.incomplete |= flow.is_none();
                timeout.into_iter().fold(flow?, |flow, timeout| Flow::Within(timeout, flow.into()))
            }
            None => {
                // A template's files may use a saved value too.
                let templated =
                    node.get("apply").is_some_and(|apply| apply.get("template").is_some());
                let hops = deeds.len();
                let late = place.context.late.iter().any(|name| templated || node.uses(name));
                let steps = deeds.into_iter().enumerate().map(|(hop, (body, default, timeout))| {
                    let count = if hops > 1 { format!(", hop {}", hop + 1) } else { String::new() };
                    let context = place.context.clone();
                    let frame = place.frame.clone();
                    self.add(Step {
                        suite: place.suite.to_owned(),
                        name: format!(
                            "{}{}{count}",
                            place.prefix,
                            name.as_ref().unwrap_or(&default)
                        ),
                        saves: if hop + 1 == hops { saves.clone() } else { Vec::new() },
                        conditional: place.conditional,
                        origin: Arc::new(Origin {
                            document: document.part(&node),
                            context,
                            frame,
                            hop: (hop, hops),
                            late,
                        }),
                        timeout,
                        body,
                    })
                });
                Flow::Sequence(steps.collect())
            }
        };
        Some(guard.into_iter().fold(flow, |flow, guard| Flow::If(guard.into(), flow.into())))
    }

    fn add(&mut self, mut step: Step) -> Flow {
        if let Body::Probe(probe) = &step.body
            && self
                .steps
                .iter()
                .any(|other| matches!(&other.body, Body::Probe(same) if same.name == probe.name))
        {
            let why = format!(
                "a probe named `{}` is running by then; give this one a `name`",
                probe.name
            );
            self.problems.push(step.problem(&["probe", "name"], why));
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
                for suite in suites.iter().filter(|suite| suite.is(FileKind::Suite)) {
                    let inside = self.problems.note(include::enter(suite, node, &place))?;
                    flows.push(self.whole(inside));
                }
                Some(Flow::Sequence(flows))
            }
        }
    }
}
