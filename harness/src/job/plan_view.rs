//! A plan as `--dry-run` and the confirmation show it.

use crate::{
    model::{HumanDuration, Release, TimeScale, brief},
    observe::{redact_vars, scrub_output},
    plan::{Assertion, Body, Count, Drain, Flow, Goal, Kubeadm, Part, Plan, Subject},
    rules::{Check, Rule, Selection, Severity},
};

fn selected(selection: &Selection) -> String {
    let labels = selection.selector.as_ref().map(|selector| format!(" with labels {selector}"));
    let cluster = selection.cluster.map(|role| format!(" in {role}"));
    format!("{}{}{}", selection.target, labels.unwrap_or_default(), cluster.unwrap_or_default())
}

fn looks_at(check: &Assertion) -> String {
    let parts = [
        Some(selected(&check.query.selection)),
        match (check.absent, check.count) {
            (true, _) if check.that.is_none() && check.matches.is_none() => {
                Some("is absent".into())
            }
            (true, _) => Some("has none that".into()),
            (_, Count { min: 1, max: None }) => None,
            (_, count) => Some(format!("numbers {count}")),
        },
        check.matches.as_ref().map(|partial| format!("matches {}", brief(partial))),
        check.that.as_ref().map(|that| format!("satisfies {}", that.source())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// `releases` holds, for each step, the release that it is known to mean.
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
    let pool = match step.body.subject() {
        Some(Subject::NodePool(name)) => format!("{name} "),
        Some(Subject::Fleet(fleet)) => format!("each with labels {} ", fleet.selector),
        _ => String::new(),
    };
    let detail = match &step.body {
        _ if step.is_late() => "with a value that is saved by then".into(),
        Body::Upgrade(upgrade) => {
            let given = |version: &_| {
                Some(Release {
                    version: Some(Clone::clone(version)),
                    image: plan.releases.get(version)?.clone(),
                })
            };
            let given =
                if let Goal::Version(version) = &upgrade.goal { given(version) } else { None };
            let release = releases.get(index).cloned().flatten().or(given);
            let release = release.map_or(upgrade.goal.to_string(), |release| release.to_string());
            format!(
                "{pool}to {release}{}{}{}{}",
                upgrade
                    .channel
                    .as_ref()
                    .map(|channel| format!(", on {channel}"))
                    .unwrap_or_default(),
                if upgrade.concurrency > 1 {
                    format!(", {} at a time", upgrade.concurrency)
                } else {
                    String::new()
                },
                if upgrade.force { ", forced" } else { "" },
                if upgrade.wait { "" } else { ", not waiting" }
            )
        }
        Body::Scale { size, .. } => format!("{pool}{size}"),
        Body::Kubeadm(Kubeadm::Upgrade { goal, part, force, .. }) => {
            let nodes = match part {
                Part::ControlPlane => "the control plane",
                Part::Workers => "the workers",
                Part::All => "every node",
            };
            format!("{nodes} to {goal} with kubeadm{}", if *force { ", forced" } else { "" })
        }
        Body::Kubeadm(Kubeadm::Scale(size)) => format!("the workers {size}"),
        Body::Kubeadm(Kubeadm::Settle) => "until the nodes and the system's pods are ready".into(),
        Body::Apply(apply) => {
            let kept = if apply.cleanup { "" } else { ", kept afterwards" };
            format!("{} object(s) in {}{kept}", apply.objects.len(), apply.cluster)
        }
        Body::Probe(probe) => {
            format!("every {}, with a budget of {}", probe.interval, probe.budget)
        }
        Body::Delete(objects) | Body::Drain(Drain { nodes: objects, .. }) => selected(objects),
        Body::Run(command) => {
            format!("{:?}, with {}", command.words, command.cluster)
        }
        Body::Custom(_) => "written in Rust".into(),
        Body::Patch(patch) => format!("in {}", patch.cluster),
        Body::Settle(_) => format!("{pool}until it is done"),
        Body::Wait(check) | Body::Assert(check) => looks_at(check),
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

pub fn values(plan: &Plan) -> anyhow::Result<String> {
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
    for (key, value) in vars.iter().filter(|(_, value)| *value != "") {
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
