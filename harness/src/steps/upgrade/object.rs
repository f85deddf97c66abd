//! `upgrade` with `for`: one object, by the target for its kind.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::{Value, json};

use super::{preflight, spec::UpgradeSpec};
use crate::{
    drivers::target::TargetDriver,
    journal::{Action, PreflightCheck, PreflightFinding, Vars, View},
    model::{ClusterName, GroupKind, HumanDuration, ObjectRef, Release, Role},
    plan::{Checked, Context, NewStep, SpecError, UPGRADE_TIMEOUT, refuse},
    rules::{Target, TargetSpec, UpgradeTarget},
    run::{
        CATCH_UP_TIMEOUT, Detached, Outputs, Program, ReadCx, Step, StepCx, StepError, StepFacts,
        StepFuture,
    },
    steps::words,
};

/// The upgrade of one object to one version.
#[derive(Debug)]
struct ObjectUpgrade {
    cluster: Role,
    object: Target,
    target: Arc<UpgradeTarget>,
    version: String,
    /// The values of the target's parameters.
    parameters: Vars,
    /// The command that asks, if no patch does.
    program: Option<Program>,
    allow: Vec<PreflightCheck>,
    stall: HumanDuration,
    vars: Vars,
}

pub fn check(spec: &UpgradeSpec, target: &TargetSpec, cx: &Context) -> Checked<Vec<NewStep>> {
    let Some(written @ Target { name: Some(name), .. }) = &spec.object else {
        return refuse(
            &["for"],
            &format!("name one object, as {}/NAMESPACE/NAME", target.kind.kind()),
        );
    };
    let selection = cx.select_to_write(written, spec.cluster, spec.namespace.as_ref(), None)?;
    let kind = if target.kind.group().is_some() { &target.kind } else { &written.kind };
    let object = Target { kind: kind.clone(), ..selection.target };
    let unfit = |why| {
        SpecError::at(&["for"], format!("its target `{}` cannot be used: {why}", target.name))
    };
    let compiled =
        Arc::new(UpgradeTarget::compile(target, &cx.vars).map_err(|why| unfit(why.to_string()))?);
    let (versions, channels) = (spec.versions()?, &spec.channel.0);
    if channels.len() > 1 && channels.len() != versions.len() {
        return refuse(&["channel"], "give one channel, or one for each version");
    } else if !channels.is_empty() && !target.takes("channel") {
        return refuse(
            &["channel"],
            &format!("the target `{}` has no channel; remove this", target.name),
        );
    }
    let step = |(hop, version): (usize, &String)| {
        let given = [Some(version), channels.get(hop), Some(name), object.namespace.as_ref()];
        let parameters = TargetSpec::PARAMETERS.into_iter().zip(given);
        let parameters: Vars = parameters
            .map(|(key, value)| (key.to_owned(), value.cloned().unwrap_or_default().into()))
            .collect();
        let program = |command: &Vec<_>| {
            let cx = Context {
                vars: cx.vars.clone().into_iter().chain(parameters.clone()).collect(),
                ..cx.clone()
            };
            let program = words::program(command, &[], Default::default(), &cx)
                .map_err(|why| unfit(why.to_string()))?;
            Checked::Ok(Program { cluster: selection.cluster.unwrap_or(Role::Hub), ..program })
        };
        let upgrade = ObjectUpgrade {
            cluster: cx.role(spec.cluster)?,
            object: object.clone(),
            target: compiled.clone(),
            version: version.clone(),
            program: target.request.run.as_ref().map(program).transpose()?,
            parameters,
            allow: spec.allow.0.clone(),
            stall: cx.stall()?,
            vars: cx.vars.clone(),
        };
        Ok(NewStep::new(upgrade, format!("upgrade {written}"), UPGRADE_TIMEOUT))
    };
    versions.iter().enumerate().map(step).collect()
}

/// Fills the parameters into a patch for `present`. A field that is only a parameter is left out if
/// that is empty, and is a number if it is one now.
fn fill(patch: &Value, present: &Value, parameters: &Vars) -> Option<Value> {
    match patch {
        Value::String(text) => {
            let replace = |text: String, (name, value): (&String, &Value)| {
                text.replace(&format!("${{{name}}}"), value.as_str().unwrap_or_default())
            };
            let filled = parameters.iter().fold(text.clone(), replace);
            let number = filled.parse().ok().filter(|_| present.is_number()).map(Value::Number);
            (!filled.is_empty() || text.is_empty()).then(|| number.unwrap_or(filled.into()))
        }
        Value::Object(fields) => {
            let filled = fields.iter().filter_map(|(key, field)| {
                Some((key.clone(), fill(field, &present[key], parameters)?))
            });
            Some(Value::Object(filled.collect()))
        }
        Value::Array(items) => Some(
            items
                .iter()
                .enumerate()
                .filter_map(|(index, item)| fill(item, &present[index], parameters))
                .collect(),
        ),
        other => Some(other.clone()),
    }
}

impl Step for ObjectUpgrade {
    fn facts(&self) -> StepFacts {
        let kind =
            GroupKind::new(self.object.kind.group().unwrap_or_default(), self.object.kind.kind());
        StepFacts {
            object: Some(self.reference(&"".into(), &kind)),
            target: Some(self.target.clone()),
            allow: self.allow.clone(),
            reads: self.target.query.kinds().cloned().collect(),
            ..StepFacts::new(Action::Upgrade, self.cluster)
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("to {}, by the target `{}`", self.version, self.target.spec.name)
    }

    fn missing_program(&self) -> Option<&str> {
        self.program.as_ref()?.missing()
    }

    fn preflight<'a>(&'a self, cx: ReadCx<'a>) -> StepFuture<'a, Vec<PreflightFinding>> {
        async move {
            let blockers =
                self.driver(cx).await?.blockers(View::of(&cx.world()), cx.session.recorder.now());
            Ok(preflight::effects(blockers, &self.allow))
        }
        .boxed_local()
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.upgrade(cx).map(|done| done.map(|()| Outputs::default())).boxed_local()
    }
}

impl ObjectUpgrade {
    fn reference(&self, cluster: &ClusterName, kind: &GroupKind) -> ObjectRef {
        let Target { namespace, name, .. } = &self.object;
        ObjectRef::new(
            cluster,
            kind,
            namespace.as_deref().unwrap_or_default(),
            name.as_deref().unwrap_or_default(),
        )
    }

    async fn driver(&self, cx: ReadCx<'_>) -> Result<TargetDriver<'_>, StepError> {
        let unserved =
            || StepError::inconclusive(format!("this cluster does not serve {}", self.object.kind));
        let kind = cx.served(self.cluster, &self.object.kind).await?.ok_or_else(unserved)?;
        let at = self.reference(&cx.inventory.name(self.cluster), &kind);
        Ok(TargetDriver { target: &self.target, at, version: &self.version, vars: &self.vars })
    }

    async fn upgrade(&self, cx: &StepCx<'_>) -> Result<(), StepError> {
        let driver = self.driver(**cx).await?;
        let (at, api) = (&driver.at, cx.api(self.cluster)?);
        let read = async || {
            cx.retry(|| api.get(at))
                .await
                .map_err(|error| StepError::inconclusive(format!("cannot read {at}: {error}")))
        };
        let resumed = cx.writer.first_found(at);
        let earlier = match resumed.clone() {
            Some(earlier) => earlier,
            None => {
                read().await?;
                cx.observers.catch_up(CATCH_UP_TIMEOUT).await;
                let now = || cx.session.recorder.now();
                preflight::decide(
                    &driver.reads(self.cluster),
                    |view| driver.blockers(view, now()),
                    &self.allow,
                    cx,
                )
                .await?;
                if driver.has_arrived(View::of(&cx.world()), now()).unwrap_or_default() {
                    let why = format!(
                        "{at} is already at {}, so there is nothing to upgrade; choose another version",
                        self.version
                    );
                    return Err(StepError::inconclusive(why));
                }
                let earlier = read().await?;
                cx.writer.intend(at, Some(&earlier), None);
                earlier
            }
        };
        let generation = match &self.program {
            None => {
                let merge = Value::from(self.target.spec.request.merge.clone().unwrap_or_default());
                let patch =
                    fill(&merge, &earlier.json().into(), &self.parameters).unwrap_or_default();
                cx.writer.request(Action::Upgrade, at, &patch).await?
            }
            Some(program) => {
                let mut command = Detached::find(cx.id, **cx);
                if resumed.is_none() {
                    command = Some(Detached::start(program, true, cx.id, **cx).await?);
                    cx.writer.record(
                        Action::Run,
                        at,
                        0,
                        json!({"command": program.short_name(), "to": self.version}),
                    );
                }
                if let Some(command) = command {
                    command.finish(program, **cx).await?.passes(program)?;
                }
                read().await?.generation()
            }
        };
        driver.settle(generation, &earlier, self.stall, cx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_keeps_its_field_s_type_and_an_empty_one_is_left_out() {
        let parameters =
            Vars::from([("version".into(), "16".into()), ("channel".into(), "".into())]);
        let patch = json!({"major": "${version}", "tag": "${version}", "images": ["db:${version}"], "channel": "${channel}"});
        let filled = fill(&patch, &json!({"major": 15, "tag": "15"}), &parameters);
        assert_eq!(filled, Some(json!({"major": 16, "tag": "16", "images": ["db:16"]})));
    }
}
