//! From a draft to its plan.

use std::path::PathBuf;

use serde_json::json;

use super::Draft;
use crate::{
    model::TimeScale,
    plan::{
        Context, Flow, Plan, Probing, Problem, Problems, RuleSet,
        document::{Document, File},
        fields, order,
        ruleset::preflight,
        suite, targets,
    },
    run::{Goal, Hops},
};

const SAVED_FOR: &str = "only the steps after its `save` can use it, and no rule or other branch";

impl Draft {
    /// Checks every step and rule against the variables as they now are.
    pub fn plan(&self, scale: TimeScale) -> Result<Plan, Problems> {
        let mut problems = self.problems.clone();
        if self.suites.is_empty() && problems.count() == 0 {
            let why = format!(
                "the profile `{}` has no suites; add `suites:` to it, or pass --suite",
                self.name
            );
            problems.push(Problem::new(why));
        }
        let Some(mut context) = problems.note(self.context(scale)) else { return Err(problems) };
        // An included suite's rules need its defaults, which otherwise only its own steps see.
        let defaults = self.attached.iter().flat_map(|suite| suite.vars().unwrap_or_default());
        let vars = defaults.chain(context.vars.clone()).collect();
        let others: Vec<_> =
            self.attached.iter().chain(&self.suites).chain(&self.profiles).collect();
        let last_word_first = others.iter().copied().chain(&self.rules.given).rev();
        context.targets =
            last_word_first.flat_map(|one| targets::read(one, &vars, &mut problems)).collect();
        let mut builder = suite::Builder::new(self.steps, &mut problems);
        let mut flows: Vec<_> =
            self.suites.iter().map(|suite| builder.suite(suite, &context)).collect();
        let called = |name: &&String| {
            builder.steps.iter().any(|step| step.facts.calls.as_ref() == Some(name))
        };
        let uncalled: Vec<_> = self.custom.iter().flatten().filter(|name| !called(name)).collect();
        flows.extend(suite_of(&uncalled)?.map(|suite| builder.suite(&suite, &context)));
        let mut steps = builder.steps;
        let whole = !builder.incomplete;
        let flow = Flow::Sequence(flows);
        for index in (0..steps.len()).rev() {
            let (so_far, later) = steps.split_at_mut(index + 1);
            so_far[index].adapt(later);
        }
        // A step that could not be read leaves a hole, around which any order would look wrong.
        if whole {
            let start = self.from().ok().filter(|_| !self.starts_anywhere);
            order::check(&steps, &flow, start.as_ref(), &mut problems);
        }
        let rules = RuleSet::gather(&self.rules, &others, vars, scale, &mut problems);
        let mut queries: Vec<_> =
            rules.rules.iter().filter_map(|one| one.rule.metric().ok()?).collect();
        for (step, metric) in
            steps.iter().filter_map(|step| Some((step, step.facts.metric.clone()?)))
        {
            if queries.iter().any(|other| other.name == metric.name && other.query != metric.query)
            {
                let why = format!(
                    "Metric/{} has another query already; give this one another name",
                    metric.name
                );
                problems.push(step.problem(&[step.key, "for"], why));
            }
            queries.push(metric);
        }
        let written: Vec<_> =
            others.iter().flat_map(|suite| suite::written_steps(&suite.root)).collect();
        let saved = |name: &&str| {
            written.iter().any(|step| step.get("save").is_some_and(|save| save.get(name).is_some()))
        };
        problems.reword(|problem| {
            let name = problem.unknown_variable().filter(saved)?;
            Some(format!("`{name}` is not saved yet here; {SAVED_FOR}"))
        });
        let profile = self.name.clone();
        let releases = self.releases.clone();
        problems.or(Plan {
            profile,
            hosted: self.hosted,
            releases,
            steps,
            flow,
            rules,
            probing: context.probing,
        })
    }

    fn context(&self, scale: TimeScale) -> Result<Context, Problem> {
        let mut vars = self.vars.clone();
        // `v4.20` and `4.20.0` must be the same run, to expressions too.
        if self.text("from").is_some() {
            vars.insert("from".into(), self.parse::<Goal>("from")?.to_string().into());
        }
        if self.text("to").is_some() {
            vars.insert("to".into(), self.parse::<Hops>("to")?.to_string().into());
        }
        // The inventory will find these. Until then, a name that is built from one must still be a name.
        for key in ["nodePool", "hostedCluster"]
            .into_iter()
            .filter(|key| self.hosted && self.text(key).is_none() && self.uses(key))
        {
            vars.insert(key.to_owned(), key.into());
        }
        Ok(Context {
            vars,
            late: Default::default(),
            scale,
            hosted: self.hosted,
            provider: self.provider,
            plain: self.is_plain(),
            targets: Default::default(),
            checks: preflight::names(
                self.rules.all().chain(&self.attached).chain(&self.suites).chain(&self.profiles),
            )
            .into(),
            probing: Probing::of(&self.vars, scale)?,
            checks_fields: self.parse(fields::SWITCH)?,
            custom: self.custom.clone(),
            folder: PathBuf::new(),
        })
    }
}

/// A Rust test's steps that no suite calls run last, as a suite of their own.
fn suite_of(custom: &[&String]) -> Result<Option<Document>, Problem> {
    let steps: Vec<_> =
        custom.iter().map(|name| json!({"custom": name.replace("${", "$${")})).collect();
    let suite = json!({"apiVersion": "uplevel/v1", "kind": "Suite", "name": "custom steps", "steps": steps});
    Ok(File::parse("custom steps".into(), None, suite.to_string().as_bytes())?
        .pop()
        .filter(|_| !custom.is_empty()))
}
