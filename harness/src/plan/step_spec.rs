//! An entry in a suite's `steps`, as it is written: the keys that every step has, and the one that
//! says what it does.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Checked, Context, NewStep, Problem, SpecError, StepEntry,
    document::Document,
    fields,
    node::{Content, Node},
    problem::ProblemKind,
    refuse,
};
use crate::{
    journal::Vars,
    model::{HumanDuration, nearest, unknown},
    rules::{CompileError, Expr, Names, Source},
};

/// The keys of a step that holds others.
const GROUPS: [&str; 3] = ["parallel", "steps", "include"];
/// The keys that go beside the one that says what a step does.
const OPTIONS: [&str; 5] = ["with", "name", "timeout", "if", "save"];

/// One thing to do.
// The keys of the steps themselves come from the list of steps.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub struct StepSpec {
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

/// A step that holds others.
pub enum Group {
    Steps,
    Parallel,
    Include(String),
}

/// What a written step does.
pub enum Doing {
    /// Several for a chain of upgrades. Their time limits are the ones in force.
    Steps(&'static StepEntry, Vec<NewStep>),
    /// Its time limit is as written.
    Group(Group, Option<HumanDuration>),
}

/// A written step, checked.
pub struct WrittenStep {
    pub name: Option<String>,
    pub guard: Option<Expr>,
    pub doing: Doing,
    pub saves: Vec<(String, Expr)>,
}

fn find<'a>(steps: &'a [StepEntry], key: &str) -> Option<&'a StepEntry> {
    steps.iter().find(|entry| entry.key == key)
}

/// The slips for which "unknown key" or "expected a list" would be true, and no help.
fn misplaced(document: &Document, step: &Node, steps: &[StepEntry]) -> Option<Problem> {
    step.entries().iter().find_map(|(key, body)| {
        let name = key.text()?;
        let if_text =
            find(steps, name).and_then(|entry| entry.if_text).filter(|_| body.text().is_some());
        let mut inner = body.entries().iter().map(|(key, _)| key);
        let option = inner.find(|key| matches!(key.text(), Some("timeout" | "if" | "save")));
        match (name, if_text, option) {
            ("finally", ..) => {
                let why = "`finally` is not a step; move it out, beside the suite's `steps`";
                Some(document.problem(key, why))
            }
            (_, Some(advice), _) => Some(document.problem(body, advice)),
            ("save" | "with", ..) | (.., None) => None,
            (.., Some(option)) => {
                let why =
                    format!("unknown key `{}` here; move it out, beside `{name}`", option.text()?);
                Some(document.problem(option, why).of_kind(ProblemKind::UnknownKey { meant: None }))
            }
        }
    })
}

impl WrittenStep {
    /// Reads one entry of a suite, which may use any of `steps`.
    pub fn read(
        document: &Document,
        node: &Node,
        steps: &'static [StepEntry],
        cx: &Context,
    ) -> Result<Self, Problem> {
        if let Some(problem) = misplaced(document, node, steps) {
            return Err(problem);
        }
        let actions: Vec<_> = steps.iter().map(|entry| entry.key).chain(GROUPS).collect();
        let known = || actions.iter().copied().chain(OPTIONS);
        let mut given = Vec::new();
        let mut common = Vec::new();
        for (key, value) in node.entries() {
            let name: String = document.decode(key, Some(&cx.vars))?;
            if known().all(|known| known != name) {
                let kind = ProblemKind::UnknownKey { meant: nearest(&name, known()) };
                return Err(document.problem(key, unknown("key", &name, known())).of_kind(kind));
            }
            given.extend(actions.iter().position(|action| *action == name).map(|at| (at, value)));
            common.extend(find(steps, &name).is_none().then(|| (key.clone(), value.clone())));
        }
        let common = match node.content {
            Content::Map(_) => &Node { position: node.position, content: Content::Map(common) },
            _ => node,
        };
        let spec: StepSpec = document.decode(common, Some(&cx.vars))?;
        given.sort_by_key(|(at, _)| *at);
        let doing = match given[..] {
            [] => {
                let why = format!("this step does nothing; add one of: {}", actions.join(", "));
                return Err(document.problem(node, why));
            }
            [_, (second, value), ..] => {
                let second = actions[second];
                let why = format!("a step does one thing; start a new one with `- {second}:`");
                return Err(document.problem(value, why));
            }
            [(only, value)] => match steps.get(only) {
                Some(entry) => Doing::Steps(entry, (entry.read)(document, value, cx)?),
                None => {
                    let group = spec.group().map_err(|error| document.locate(value, error))?;
                    Doing::Group(group, spec.timeout)
                }
            },
        };
        let step = spec.check(doing, cx).map_err(|error| document.locate(node, error))?;
        let saved = |timeout: &&Node| cx.late.iter().any(|name| timeout.uses(name));
        match node.get("timeout").filter(saved).filter(|_| matches!(step.doing, Doing::Group(..))) {
            Some(timeout) => Err(document.problem(
                timeout,
                "a group's time limit cannot be a saved value; put it on its steps",
            )),
            None => Ok(step),
        }
    }
}

impl StepSpec {
    /// The group that it is, given that it has exactly one of a group's keys.
    fn group(&self) -> Checked<Group> {
        match (&self.include, self.parallel.as_ref().or(self.steps.as_ref())) {
            (Some(Source(name)), _) if name.contains("${") => {
                refuse(&[], "a variable cannot choose the suite; include each one with an `if`")
            }
            (Some(Source(name)), _) => Ok(Group::Include(name.clone())),
            (_, members) if members.is_none_or(Vec::is_empty) => {
                refuse(&[], "there are no steps in this; add some, or remove it")
            }
            _ if self.parallel.is_some() => Ok(Group::Parallel),
            _ => Ok(Group::Steps),
        }
    }

    /// Checks the keys that go beside what the step does.
    fn check(self, mut doing: Doing, cx: &Context) -> Checked<WrittenStep> {
        if self.with.is_some() && !matches!(doing, Doing::Group(Group::Include(_), _)) {
            return refuse(
                &["with"],
                "here `with` needs `include`; an assertion's own `with` goes inside it",
            );
        }
        let steps = match &mut doing {
            Doing::Group(..) if !self.save.is_empty() => {
                return refuse(
                    &["save"],
                    "a group has nothing to save; move this to one of its steps",
                );
            }
            Doing::Group(..) => &mut [][..],
            Doing::Steps(_, steps) => steps,
        };
        for step in steps.iter_mut() {
            let written = self.timeout.unwrap_or(step.timeout);
            let own_time = step.body.facts().is_own_program();
            step.timeout = if own_time { written } else { cx.scale.apply(written) };
        }
        let query = steps.last().and_then(|last| last.query.as_ref());
        let outputs = steps.last().map_or(&[][..], |last| last.outputs);
        let compile = |path: &[&str], Source(source): &Source, outputs: &[&str]| -> Checked<Expr> {
            let names =
                Names::new(&[&["vars", "cluster", "now"], outputs].concat(), cx.vars.keys());
            let expr =
                Expr::compile(source, &names).map_err(|why| CompileError::in_expr(path, why))?;
            if cx.checks_fields {
                fields::check_expr(query, &expr).map_err(|why| SpecError::at(path, why))?;
            }
            Ok(expr)
        };
        let guard = self.guard.as_ref().map(|source| compile(&["if"], source, &[])).transpose()?;
        let saves = self.save.iter().map(|(name, source)| {
            let path = ["save", name];
            Names::default().declare(name, None).map_err(|why| SpecError::at(&path, why))?;
            if cx.vars.contains_key(name) && !cx.late.contains(name) {
                return refuse(
                    &path,
                    &format!("`{name}` is a variable already; save this under another name"),
                );
            }
            Ok((name.clone(), compile(&path, source, outputs)?))
        });
        let saves = saves.collect::<Checked<_>>()?;
        Ok(WrittenStep { name: self.name, guard, doing, saves })
    }
}
