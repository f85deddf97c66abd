//! A plan as `--dry-run` and the confirmation show it.

use crate::{
    model::{HumanDuration, Release, TimeScale},
    observe::{redact_vars, scrub_output},
    plan::{Flow, Plan},
    rules::{Check, Rule, Severity},
    run::Goal,
};

/// The steps as an outline. `releases` holds, for each step, the release that it is known to mean.
pub fn steps(plan: &Plan, releases: &[Option<Release>]) -> String {
    let mut lines = Vec::new();
    outline(plan, releases, &plan.flow, 1, &mut lines);
    lines.join("\n")
}

fn outline(
    plan: &Plan,
    releases: &[Option<Release>],
    flow: &Flow,
    depth: usize,
    lines: &mut Vec<String>,
) {
    let indent = "  ".repeat(depth);
    let mut under = |heading: Option<String>, parts: &[Flow]| {
        let depth = depth + usize::from(heading.is_some());
        lines.extend(heading.map(|heading| format!("{indent}{heading}:")));
        parts.iter().for_each(|part| outline(plan, releases, part, depth, lines));
    };
    match flow {
        Flow::Step(id) => lines.push(format!("{indent}{}", step(plan, id.0, releases))),
        Flow::Sequence(suites) if std::ptr::eq(flow, &plan.flow) => {
            for suite in suites {
                lines.extend(
                    suite.steps().first().map(|id| format!("suite {}", plan.steps[id.0].suite)),
                );
                outline(plan, releases, suite, depth, lines);
            }
        }
        Flow::Sequence(parts) => under(None, parts),
        Flow::Parallel(parts) => {
            lines.push(format!("{indent}side by side:"));
            for part in parts {
                let chain =
                    matches!(part, Flow::Sequence(_) | Flow::Finally(_)) && part.steps().len() > 1;
                lines.extend(chain.then(|| format!("{indent}  in order:")));
                outline(plan, releases, part, depth + 1 + usize::from(chain), lines);
            }
        }
        Flow::Finally(parts) => {
            under(None, &parts[..1]);
            under(Some("finally".into()), &parts[1..]);
        }
        Flow::If(guard, inner) => {
            under(Some(format!("if {}", guard.test.source())), std::slice::from_ref(inner))
        }
        Flow::Within(span, inner) => {
            under(Some(format!("within {span}")), std::slice::from_ref(inner))
        }
    }
}

fn step(plan: &Plan, index: usize, releases: &[Option<Release>]) -> String {
    let step = &plan.steps[index];
    let given = || match step.goal()? {
        Goal::Version(version) => {
            let image = plan.releases.get(version)?.clone();
            Some(Release { version: Some(version.clone()), image })
        }
        Goal::Image(_) => None,
    };
    let detail = if step.is_late() {
        "with a value that is saved by then".into()
    } else {
        step.body.describe(releases.get(index).cloned().flatten().or_else(given).as_ref())
    };
    let limit = if step.timeout == HumanDuration::ZERO {
        "at once".into()
    } else {
        format!("within {}", step.timeout)
    };
    scrub_output(&format!("{}. {}: {detail} [{limit}]", index + 1, step.name))
}

/// A rule's severity and its lengths of time.
pub fn terms(rule: &Rule) -> String {
    let severity = if rule.spec.severity == Severity::Error { "error" } else { "warning" };
    match &rule.check {
        Check::Always { tolerate, until_end: true, .. } => {
            format!("{severity} at the end, after {tolerate}")
        }
        Check::Always { tolerate, warn_after: Some(early), .. } if early < tolerate => {
            format!("{severity} after {tolerate}; warns after {early}")
        }
        Check::Always { tolerate: span, .. }
        | Check::When { within: span, .. }
        | Check::Progress { within: span, .. }
            if *span > HumanDuration::ZERO =>
        {
            format!("{severity} after {span}")
        }
        Check::Spells { most, within: Some(within), .. } => {
            format!("{severity} over {most} times in {within}")
        }
        Check::Spells { most, .. } => format!("{severity} over {most} times"),
        _ => severity.to_owned(),
    }
}

/// The rules and variables in force, less the variables that are `unused` on these clusters.
pub fn values(plan: &Plan, unused: &[String]) -> anyhow::Result<String> {
    let set = &plan.rules;
    let mut lines = vec!["rules".to_owned()];
    for recorded in &set.rules {
        lines.push(format!(
            "  {:<32}{}",
            recorded.rule.name,
            terms(&Rule::compile(&recorded.rule, &set.vars, set.scale)?)
        ));
    }
    lines.extend(
        set.waivers.iter().map(|waiver| format!("  waived {}: {}", waiver.rule, waiver.reason)),
    );
    lines.push("variables".into());
    let mut vars = set.vars.clone();
    redact_vars(&mut vars, &set.rules);
    for (key, value) in vars.iter().filter(|(key, value)| *value != "" && !unused.contains(key)) {
        lines
            .push(format!("  {key} = {}", value.as_str().map_or(value.to_string(), str::to_owned)));
    }
    lines.push(match set.scale {
        TimeScale::REAL => "times are as written".into(),
        TimeScale { factor, floor } => {
            format!("times are shortened for the sandbox: divided by {factor}, down to {floor}")
        }
    });
    Ok(lines.join("\n"))
}
