//! Steps as they are written. docs/steps.md describes every key.

mod command;
mod context;
mod forms;
mod look;
mod nodes;
mod objects;
mod probe;
mod release;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

pub use self::context::Context;
use self::{
    command::RunSpec,
    forms::Either,
    look::LookSpec,
    nodes::{DrainSpec, PauseSpec},
    objects::{ApplySpec, DeleteSpec, PatchSpec},
    probe::ProbeSpec,
    release::{ScaleSpec, UpgradeSpec},
};
use super::{Body, Problem, document::Document, node::Node};
use crate::{
    journal::Vars,
    model::HumanDuration,
    rules::{CompileError, Expr, Names, Source},
};

pub const UPGRADE_TIMEOUT: HumanDuration = HumanDuration::minutes(240);
const WAIT_TIMEOUT: HumanDuration = HumanDuration::minutes(60);

/// One thing to do.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub struct StepSpec {
    /// Ask for a release, and wait until it is done.
    upgrade: Option<UpgradeSpec>,
    /// Resize a node pool.
    scale: Option<ScaleSpec>,
    /// Server-side apply. What it creates is deleted after the run.
    apply: Option<ApplySpec>,
    /// Delete objects, and wait until they are gone.
    delete: Option<DeleteSpec>,
    /// Change one object with a merge patch or a JSON patch.
    patch: Option<PatchSpec>,
    /// Pause a pool, a hosted cluster or a Deployment.
    pause: Option<PauseSpec>,
    unpause: Option<PauseSpec>,
    /// Cordon nodes, and evict their pods.
    drain: Option<DrainSpec>,
    uncordon: Option<DrainSpec>,
    /// Measure a URL's or a Service's outages from here on.
    probe: Option<ProbeSpec>,
    /// Run a command, with the cluster in $KUBECONFIG.
    run: Option<Either<Vec<Source>, RunSpec>>,
    /// A step that a Rust test supplies under this name.
    custom: Option<String>,
    /// Wait until an upgrade is done, or until objects are as described.
    wait: Option<LookSpec>,
    /// Fail unless objects are as described.
    assert: Option<LookSpec>,
    /// Run these side by side.
    #[schemars(with = "Option<Vec<StepSpec>>")]
    parallel: Option<Vec<IgnoredAny>>,
    /// Run these in order, as one step.
    #[schemars(with = "Option<Vec<StepSpec>>")]
    steps: Option<Vec<IgnoredAny>>,
    /// Run another suite's steps here.
    include: Option<Source>,
    /// The included suite's variables.
    #[schemars(with = "Option<Vars>")]
    with: Option<IndexMap<String, IgnoredAny>>,
    name: Option<String>,
    /// A length of time, such as 90s or 1h30m.
    timeout: Option<HumanDuration>,
    /// Skip the step unless this CEL expression is true.
    #[serde(rename = "if")]
    guard: Option<Source>,
    /// Variables for later steps, each from a CEL expression.
    #[serde(default)]
    save: IndexMap<String, Source>,
}

type Checked<T> = Result<T, CompileError>;

fn refuse<T>(path: &[&str], why: &str) -> Checked<T> {
    Err(CompileError::at(path, why))
}

/// A step's body, with its default name and time limit.
type Parts = (Body, String, HumanDuration);

/// A step that holds others.
pub enum Group {
    Steps,
    Parallel,
    Include(String),
}

/// A written step, checked. A group's time limit is as written, and a deed's is the one in force.
pub struct Read {
    pub name: Option<String>,
    pub guard: Option<Expr>,
    /// Several for a chain of upgrades, and none for a group.
    pub deeds: Vec<Parts>,
    pub group: Option<(Group, Option<HumanDuration>)>,
    pub saves: Vec<(String, Expr)>,
}

enum Doing {
    Deeds(Vec<Parts>),
    Group(Group),
}

/// The slips for which "unknown key" or "expected a list" would be true, and no help.
fn misplaced(step: &Node) -> Option<(&Node, String)> {
    step.entries().iter().find_map(|(key, body)| {
        let name = key.text()?;
        let inner = |key: &&Node| matches!(key.text(), Some("timeout" | "if" | "save"));
        match (name, body.entries().iter().map(|(key, _)| key).find(inner)) {
            ("finally", _) => Some((
                key,
                "`finally` is not a step; move it out, beside the suite's `steps`".into(),
            )),
            ("run", _) if body.text().is_some() => {
                Some((body, "a command is a list; write it like [oc, get, nodes]".into()))
            }
            ("save" | "with", _) | (_, None) => None,
            (_, Some(inner)) => Some((
                inner,
                format!("unknown key `{}` here; move it out, beside `{name}`", inner.text()?),
            )),
        }
    })
}

impl StepSpec {
    pub fn read(document: &Document, node: &Node, context: &Context) -> Result<Read, Problem> {
        if let Some((place, why)) = misplaced(node) {
            return Err(document.problem(place, why));
        }
        let read = document.decode::<Self>(node, Some(&context.vars))?.check(context);
        let read = read.map_err(|error| document.problem(node.toward(&error.path), error.why))?;
        let saved = |timeout: &&Node| context.late.iter().any(|name| timeout.uses(name));
        match node.get("timeout").filter(saved).filter(|_| read.group.is_some()) {
            Some(timeout) => Err(document.problem(
                timeout,
                "a group's time limit cannot be a saved value; put it on its steps",
            )),
            None => Ok(read),
        }
    }

    fn doing(&mut self, context: &Context) -> Checked<Doing> {
        let one = |parts: Checked<Parts>| parts.map(|parts| Doing::Deeds(vec![parts]));
        let group = |members: Vec<IgnoredAny>, group| match members.is_empty() {
            true => refuse(&[], "there are no steps in this; add some, or remove it"),
            false => Ok(Doing::Group(group)),
        };
        let include = |Source(name): Source| match name.contains("${") {
            true => {
                refuse(&[], "a variable cannot choose the suite; include each one with an `if`")
            }
            false => Ok(Doing::Group(Group::Include(name))),
        };
        let all = [
            ("upgrade", self.upgrade.take().map(|spec| spec.check(context).map(Doing::Deeds))),
            ("scale", self.scale.take().map(|spec| one(spec.check(context)))),
            ("apply", self.apply.take().map(|spec| one(spec.check(context)))),
            ("delete", self.delete.take().map(|spec| one(spec.check(context)))),
            ("patch", self.patch.take().map(|spec| one(spec.check(context)))),
            ("pause", self.pause.take().map(|spec| one(spec.check(true, context)))),
            ("unpause", self.unpause.take().map(|spec| one(spec.check(false, context)))),
            ("drain", self.drain.take().map(|spec| one(spec.check(true, context)))),
            ("uncordon", self.uncordon.take().map(|spec| one(spec.check(false, context)))),
            ("probe", self.probe.take().map(|spec| one(spec.check(context)))),
            ("run", self.run.take().map(|spec| one(command::check(spec, context)))),
            ("custom", self.custom.take().map(|name| one(command::custom(name, context)))),
            ("wait", self.wait.take().map(|spec| one(spec.wait(context)))),
            ("assert", self.assert.take().map(|spec| one(spec.assert(context)))),
            ("parallel", self.parallel.take().map(|members| group(members, Group::Parallel))),
            ("steps", self.steps.take().map(|members| group(members, Group::Steps))),
            ("include", self.include.take().map(include)),
        ];
        let keys = all.each_ref().map(|(key, _)| *key).join(", ");
        let mut given = all.into_iter().filter_map(|(key, doing)| Some((key, doing?)));
        match (given.next(), given.next()) {
            (None, _) => refuse(&[], &format!("this step does nothing; add one of: {keys}")),
            (_, Some((second, _))) => refuse(
                &[second],
                &format!("a step does one thing; start a new one with `- {second}:`"),
            ),
            (Some((key, doing)), None) => doing.map_err(|error| error.under(&[key])),
        }
    }

    fn check(mut self, context: &Context) -> Checked<Read> {
        let (mut deeds, group) = match self.doing(context)? {
            Doing::Deeds(deeds) => (deeds, None),
            Doing::Group(group) => (Vec::new(), Some((group, self.timeout))),
        };
        if self.with.is_some() && !matches!(group, Some((Group::Include(_), _))) {
            return refuse(
                &["with"],
                "here `with` needs `include`; an assertion's own `with` goes inside it",
            );
        }
        if group.is_some() && !self.save.is_empty() {
            return refuse(&["save"], "a group has nothing to save; move this to one of its steps");
        }
        for (body, _, timeout) in &mut deeds {
            let written = self.timeout.unwrap_or(*timeout);
            *timeout = if body.is_own_program() { written } else { context.scale.apply(written) };
        }
        let (query, outputs): (_, &[&str]) = match deeds.last() {
            Some((Body::Assert(check) | Body::Wait(check), ..)) => {
                (Some(&check.query), &["self", "objects"])
            }
            Some((Body::Run(_), ..)) => (None, &["stdout", "stderr"]),
            _ => (None, &[]),
        };
        let compile = |path: &[&str], Source(source): &Source, outputs: &[&str]| {
            let names =
                Names::new(&[&["vars", "cluster", "now"], outputs].concat(), context.vars.keys());
            let expr = Expr::compile(source, &names).map_err(|why| CompileError::at(path, why))?;
            context.fields(|| {
                super::fields::check_expr(query, &expr).map_err(|why| CompileError::at(path, why))
            })?;
            Ok(expr)
        };
        let guard = self.guard.as_ref().map(|source| compile(&["if"], source, &[])).transpose()?;
        let saves = self.save.iter().map(|(name, source)| {
            let path = ["save", name];
            Names::default().declare(name, None).map_err(|why| CompileError::at(&path, why))?;
            if context.vars.contains_key(name) && !context.late.contains(name) {
                return refuse(
                    &path,
                    &format!("`{name}` is a variable already; save this under another name"),
                );
            }
            Ok((name.clone(), compile(&path, source, outputs)?))
        });
        let saves = saves.collect::<Checked<_>>()?;
        Ok(Read { name: self.name, guard, deeds, group, saves })
    }
}
