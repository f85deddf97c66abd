//! `upgrade` with `helm`: installs or upgrades a release, and waits until its workloads have rolled out.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::{Value, json};

use super::{preflight, spec::UpgradeSpec};
use crate::{
    drivers::{
        Concern, Weight,
        helm::{Helm, Revision, Status, deprecations, error_in},
        rollout::await_rollouts,
    },
    journal::{Action, Event, Fields, Missing, Object, PreflightCheck, PreflightFinding},
    model::{ClusterName, HumanDuration, ObjectRef, Release, Version, kinds},
    plan::{Checked, Context, NewStep, UPGRADE_TIMEOUT, refuse},
    rules::Source,
    run::{
        Cause, Containers, Detached, Outputs, Program, ReadCx, Reads, Step, StepCx, StepError,
        StepFacts, StepFuture,
    },
    steps::words,
};

/// The upgrade of one release.
#[derive(Debug)]
struct HelmUpgrade {
    helm: Helm,
    /// The chart's version, if the step names one.
    version: Option<String>,
    allow: Vec<PreflightCheck>,
    stall: HumanDuration,
}

/// Adds an option for each value under a key. Helm would replace a whole map, where a file's are merged.
fn set_options(key: &str, value: &Value, options: &mut Vec<String>) {
    match value.as_object().filter(|fields| !fields.is_empty()) {
        Some(fields) => fields.iter().for_each(|(inner, field)| {
            set_options(&format!("{key}.{}", inner.replace('.', "\\.")), field, options)
        }),
        None => options.push(format!("--set-json={key}={value}")),
    }
}

pub fn check(spec: UpgradeSpec, cx: &Context) -> Checked<NewStep> {
    let is_name = |name: &str| {
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
    };
    let named = spec.helm.as_deref().and_then(|text| text.split_once('/'));
    let Some((namespace, release)) =
        named.filter(|(namespace, release)| is_name(namespace) && is_name(release))
    else {
        return refuse(&["helm"], "write NAMESPACE/RELEASE, in lower case, such as shop/web");
    };
    let Some(chart) =
        spec.chart.as_ref().filter(|chart| !chart.is_empty() && !chart.starts_with('-'))
    else {
        return refuse(&[], "add `chart`, with the chart's folder, archive or address");
    };
    let version = match spec.to.as_ref().map(|to| &to.0[..]) {
        None | Some([]) => None,
        Some([version]) => Some(version.clone()),
        Some(_) => {
            return refuse(&["to"], "a release goes to one version; give each a step of its own");
        }
    };
    let options = [("version", &version), ("repo", &spec.repo)];
    let options = options
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
    let mut values: Vec<_> = spec.values.iter().map(|file| format!("--values={file}")).collect();
    spec.set.iter().for_each(|(key, value)| set_options(key, value, &mut values));
    let program = words::program(&[Source("helm".into())], &["helm"], spec.env.clone(), cx)?;
    let helm = Helm {
        program: Program { cluster: cx.role(spec.cluster)?, ..program },
        namespace: namespace.into(),
        release: release.into(),
        chart: [chart.clone()].into_iter().chain(options).collect(),
        values,
    };
    let name = format!("upgrade release {namespace}/{release}");
    Ok(NewStep::new(
        HelmUpgrade { helm, version, allow: spec.allow.0, stall: cx.stall()? },
        name,
        UPGRADE_TIMEOUT,
    ))
}

impl Step for HelmUpgrade {
    fn facts(&self) -> StepFacts {
        let Helm { namespace, release, program, .. } = &self.helm;
        StepFacts {
            object: Some(self.reference(&"".into())),
            allow: self.allow.clone(),
            containers: vec![Containers::Run(format!(
                "the pods and hooks of the release {namespace}/{release}"
            ))],
            ..StepFacts::without_side_effects(Action::Upgrade, program.cluster)
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("to the chart {}, with helm", self.helm.chart.join(" "))
    }

    fn missing_program(&self) -> Option<&str> {
        self.helm.program.missing()
    }

    fn preflight<'a>(&'a self, cx: ReadCx<'a>) -> StepFuture<'a, Vec<PreflightFinding>> {
        async move {
            Ok(preflight::effects(
                self.blockers(self.helm.latest(cx).await?.as_ref(), cx),
                &self.allow,
            ))
        }
        .boxed_local()
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let earlier = self.request(cx).await?;
            self.check_deployed(earlier, cx).await?;
            // An install creates the CRDs, unless something else has.
            if earlier > 0 {
                self.check_crds(cx).await?;
            }
            await_rollouts(**cx, self.helm.program.cluster, self.stall, |one| self.helm.owns(one))
                .await?;
            Ok(Outputs::default())
        }
        .boxed_local()
    }
}

impl HelmUpgrade {
    fn reference(&self, cluster: &ClusterName) -> ObjectRef {
        ObjectRef::new(cluster, &kinds::HELM_RELEASE, &self.helm.namespace, &self.helm.release)
    }

    fn missing(&self, what: String, cx: ReadCx) -> Missing {
        Missing { object: self.reference(&cx.inventory.name(self.helm.program.cluster)), what }
    }

    fn blockers(&self, latest: Option<&Revision>, cx: ReadCx) -> Vec<Concern> {
        let concern = |latest: &Revision| {
            let (check, weight) = match latest.status {
                Status::Pending => (PreflightCheck::UPDATE_RUNNING, Weight::Blocks),
                Status::Failed => (PreflightCheck::FAILING, Weight::Warns),
                Status::Deployed | Status::Inactive => return None,
            };
            Some(Concern::new(check, weight, self.missing(latest.describe(), cx)))
        };
        latest.and_then(concern).into_iter().collect()
    }

    /// Has Helm do its part, unless it had before the run was resumed. Returns the revision before.
    async fn request(&self, cx: &StepCx<'_>) -> Result<i64, StepError> {
        let at = self.reference(&cx.inventory.name(self.helm.program.cluster));
        let program = self.helm.upgrade(self.stall);
        let resumed = cx.writer.first_found(&at).map(|earlier| earlier.number("revision"));
        let (earlier, command) = match resumed.zip(Detached::find(cx.id, **cx)) {
            Some(running) => running,
            None => {
                let latest = self.helm.latest(**cx).await?;
                let revision = latest.as_ref().map_or(0, |latest| latest.revision);
                if let Some(earlier) = resumed.filter(|earlier| *earlier < revision) {
                    return Ok(earlier);
                }
                let blockers = self.blockers(latest.as_ref(), **cx);
                preflight::decide(&Reads::new(), |_| blockers.clone(), &self.allow, cx).await?;
                let state = json!({"kind": at.kind.kind, "metadata": {"name": at.name}, "revision": revision});
                cx.writer.intend(&at, Object::new(state).ok().map(Arc::new).as_ref(), None);
                // A chart's notes may print its values.
                let command = Detached::start(&program, false, cx.id, **cx).await?;
                cx.writer.record(
                    Action::Run,
                    &at,
                    0,
                    json!({"command": "helm", "to": self.helm.chart.join(" ")}),
                );
                (revision, command)
            }
        };
        let exit = command.finish(&program, **cx).await?;
        deprecations(&exit.stderr)
            .into_iter()
            .for_each(|warning| cx.writer.record_warning(&at, warning));
        if exit.code.is_none_or(|code| code == 0) {
            return Ok(earlier);
        }
        Err(StepError::failed(format!("helm failed: {}", error_in(&exit.stderr)), Vec::new()))
    }

    async fn check_deployed(&self, earlier: i64, cx: &StepCx<'_>) -> Result<(), StepError> {
        let Some(latest) = self.helm.latest(**cx).await?.filter(|latest| latest.revision > earlier)
        else {
            return Err(StepError::inconclusive(
                "helm ended without making a revision; run the suite again",
            ));
        };
        if latest.status != Status::Deployed {
            let missing = vec![self.missing(latest.describe(), **cx)];
            return Err(
                StepError::failed("the release is not deployed", missing).caused_by(Cause::Missing)
            );
        }
        cx.session.console.note(&format!("the release {}", latest.describe()));
        // Helm ignores the version for a chart on disk.
        let is_exact = |wanted: &&String| {
            wanted.chars().filter(|c| *c == '.').count() >= 2 && wanted.parse::<Version>().is_ok()
        };
        match self.version.as_ref().filter(is_exact) {
            Some(wanted)
                if !latest
                    .chart
                    .replace("-v", "-")
                    .ends_with(&format!("-{}", wanted.trim_start_matches('v'))) =>
            {
                Err(StepError::inconclusive(format!(
                    "the chart is {}, and not of version {wanted}; correct `to` or `chart`",
                    latest.chart
                )))
            }
            _ => Ok(()),
        }
    }

    async fn check_crds(&self, cx: &StepCx<'_>) -> Result<(), StepError> {
        let check = PreflightCheck::STALE_CRDS;
        let stale = self.helm.stale_crds(**cx).await;
        if self.allow.contains(&check) {
            let concerns = stale.into_iter().flatten().map(|missing| Event::Concern {
                step: cx.id,
                check: check.clone(),
                allowed: true,
                missing,
                fails: false,
                remedy: None,
            });
            concerns.for_each(|concern| cx.session.recorder.append(concern));
            return Ok(());
        }
        match stale? {
            stale if stale.is_empty() => Ok(()),
            stale => Err(StepError::failed(
                "a CRD was left as it was (to go ahead, `allow: [stale-crds]`)",
                stale,
            )
            .caused_by(Cause::Missing)),
        }
    }
}
