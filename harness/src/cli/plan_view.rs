//! A plan as `--dry-run` and the confirmation show it.

use crate::{
    model::{Release, Span, TimeScale},
    plan::{Assertion, Body, Goal, Kubeadm, Part, Plan, Subject},
    rules::{Check, Rule, Severity},
};

fn looks_at(check: &Assertion) -> String {
    let selection = &check.query.selection;
    let parts = [
        Some(selection.target.to_string()),
        selection.selector.as_ref().map(|selector| format!("with labels {selector}")),
        selection.cluster.map(|role| format!("in {role}")),
        check.count.map(|count| format!("numbers {count}")),
        check.that.as_ref().map(|that| format!("satisfies {}", that.source())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// `releases` holds, for each step, the release that it is known to mean.
pub fn steps(plan: &Plan, releases: &[Option<Release>]) -> String {
    let mut lines = Vec::new();
    for (index, step) in plan.steps.iter().enumerate() {
        if index == 0 || plan.steps[index - 1].suite != step.suite {
            lines.push(format!("suite {}", step.suite));
        }
        let pool = match step.body.subject() {
            Some(Subject::NodePool(name)) => format!("{name} "),
            _ => String::new(),
        };
        let detail = match &step.body {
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
                let release =
                    release.map_or(upgrade.goal.to_string(), |release| release.to_string());
                format!(
                    "{pool}to {release}{}{}",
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
            Body::Kubeadm(Kubeadm::Settle) => {
                "until the nodes and the system's pods are ready".into()
            }
            Body::Apply(apply) => {
                let kept = if apply.cleanup { "" } else { ", kept afterwards" };
                format!("{} object(s) in {}{kept}", apply.objects.len(), apply.cluster)
            }
            Body::Probe(probe) => {
                format!("every {}, with a budget of {}", probe.interval, probe.budget)
            }
            Body::Patch(patch) => format!("in {}", patch.cluster),
            Body::Settle(_) => format!("{pool}until it is done"),
            Body::Wait(check) | Body::Assert(check) => looks_at(check),
        };
        let limit = if step.timeout == Span::ZERO {
            "at once".into()
        } else {
            format!("within {}", step.timeout)
        };
        lines.push(format!("  {}. {}: {detail} [{limit}]", index + 1, step.name));
    }
    lines.join("\n")
}

/// A rule's severity and its lengths of time.
pub fn terms(rule: &Rule) -> String {
    let severity = if rule.spec.severity == Severity::Error { "error" } else { "warning" };
    match &rule.check {
        Check::Always { tolerate: span, .. }
        | Check::When { within: span, .. }
        | Check::Progress { within: span, .. }
            if *span > Span::ZERO =>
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
    for (key, value) in set.vars.iter().filter(|(_, value)| *value != "") {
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
