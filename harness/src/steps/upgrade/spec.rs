//! `upgrade` as it is written.

use std::{collections::BTreeMap, num::NonZeroU32};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    drivers::{self, DRIVERS, Selectable},
    journal::PreflightCheck,
    model::{GroupKind, Role, Selector},
    plan::{Checked, Context, SpecError, Words, built_in_targets, refuse},
    rules::{Source, Target, TargetSpec},
    run::{Fleet, Goal, Subject, UpgradeRequest},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct UpgradeSpec {
    pub cluster: Option<Role>,
    node_pool: Option<String>,
    /// An object of a kind that has a target. Or else HostedCluster or NodePool, to upgrade every one that `selector` matches.
    #[serde(rename = "for")]
    pub object: Option<Target>,
    selector: Option<Selector>,
    pub namespace: Option<String>,
    /// How many of those at a time. The default is 1.
    pub concurrency: Option<NonZeroU32>,
    /// A version or a pullspec, or a list of them to go through in turn.
    pub to: Option<Words<String>>,
    /// The update channel to switch to first, or one for each version.
    #[serde(default)]
    pub channel: Words<String>,
    /// The cluster's own force flag. It skips no preflight check.
    #[serde(default)]
    force: bool,
    /// `false` only asks.
    wait: Option<bool>,
    /// Preflight checks to go past.
    #[serde(default)]
    pub allow: Words<PreflightCheck>,
    /// Administrators' gates to acknowledge.
    #[serde(default)]
    acknowledge: Words<String>,
    expect: Option<Expect>,
    /// A Helm release, as NAMESPACE/RELEASE. One that is absent is installed.
    pub helm: Option<String>,
    /// Its chart: a folder, an archive, an oci:// address, or a name in `repo`.
    pub chart: Option<String>,
    pub repo: Option<String>,
    /// Files of values.
    #[serde(default)]
    pub values: Vec<String>,
    /// Single values, which override those.
    #[serde(default)]
    pub set: IndexMap<String, Value>,
    /// The command that asks for the cluster's upgrade.
    pub run: Option<Vec<Source>>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Whether that command leaves the nodes as they are.
    #[serde(default)]
    pub control_plane_only: bool,
}

/// The ways in which an `upgrade` step can be written.
pub enum Form {
    /// A cluster or its nodes, by a driver.
    Release,
    Helm,
    /// A cluster, by the user's command.
    Command,
    /// One object, by the target for its kind.
    Object(Box<TargetSpec>),
}

#[derive(Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Expect {
    Success,
    Refusal,
}

impl UpgradeSpec {
    /// The way in which the step is written. It refuses the keys that belong to another.
    pub fn form(&self, cx: &Context) -> Checked<Form> {
        let (form, about, own) = match (&self.helm, &self.run, self.target(cx)?) {
            (Some(_), ..) => (Form::Helm, "a Helm release", "helm chart repo values set env"),
            (_, _, Some(target)) => {
                (Form::Object(target.into()), "an object with a target", "for namespace channel")
            }
            (_, Some(_), _) => {
                (Form::Command, "a cluster that `run` upgrades", "run env controlPlaneOnly")
            }
            _ => (
                Form::Release,
                "this upgrade, which has no `helm` or `run`",
                "nodePool for selector namespace concurrency channel force wait acknowledge expect",
            ),
        };
        let given = [
            ("nodePool", self.node_pool.is_some()),
            ("for", self.object.is_some()),
            ("selector", self.selector.is_some()),
            ("namespace", self.namespace.is_some()),
            ("concurrency", self.concurrency.is_some()),
            ("channel", !self.channel.0.is_empty()),
            ("force", self.force),
            ("wait", self.wait == Some(false)),
            ("acknowledge", !self.acknowledge.0.is_empty()),
            ("expect", self.expects_refusal()),
            ("chart", self.chart.is_some()),
            ("repo", self.repo.is_some()),
            ("values", !self.values.is_empty()),
            ("set", !self.set.is_empty()),
            ("run", self.run.is_some()),
            ("env", !self.env.is_empty()),
            ("controlPlaneOnly", self.control_plane_only),
        ];
        match given.into_iter().find(|(key, given)| *given && own.split(' ').all(|own| own != *key))
        {
            Some((key, _)) => {
                refuse(&[key], &format!("`{key}` does not apply to {about}; remove it"))
            }
            None => Ok(form),
        }
    }

    /// The target for the kind under `for`, unless a driver selects objects of that kind.
    fn target(&self, cx: &Context) -> Checked<Option<TargetSpec>> {
        let Some(Target { kind, name, .. }) = &self.object else { return Ok(None) };
        if name.is_none() && selectable().any(|(own, _)| kind.matches(own)) {
            return Ok(None);
        }
        let built_in = built_in_targets().map_err(|why| SpecError::at(&["for"], why))?;
        let mut all = cx.targets.iter().cloned().chain(built_in);
        Ok(all.find(|target| kind.covers(&target.kind) || target.kind.covers(kind)))
    }

    /// The versions that it names, of which there must be one at least.
    pub fn versions(&self) -> Checked<&[String]> {
        match self.to.as_ref().map(|to| &to.0[..]) {
            None => refuse(&[], "the key `to` is missing; add the version to go to"),
            Some([]) => refuse(&["to"], "there is no version here; set it, or pass --to"),
            Some(versions) => Ok(versions),
        }
    }

    fn goals(&self) -> Checked<Vec<Goal>> {
        self.versions()?
            .iter()
            .map(|text| text.parse().map_err(|why| SpecError::at(&["to"], why)))
            .collect()
    }

    /// What the step upgrades.
    pub fn subject(&self, cx: &Context) -> Checked<Subject> {
        let Some(Target { kind: written, name, .. }) = &self.object else {
            let given = [
                ("selector", self.selector.is_some()),
                ("namespace", self.namespace.is_some()),
                ("concurrency", self.concurrency.is_some()),
            ];
            return match given.into_iter().find(|(_, given)| *given) {
                Some((key, _)) => refuse(
                    &[key],
                    &format!("`{key}` needs {}", selectable_kinds(|kind| format!("`for: {kind}`"))),
                ),
                None => cx.subject(self.cluster, self.node_pool.clone()),
            };
        };
        let kind = selectable().find(|(kind, _)| written.matches(kind) && name.is_none());
        match (kind, self.selector.clone().filter(|selector| *selector != Selector::default())) {
            _ if self.cluster.is_some() || self.node_pool.is_some() => {
                refuse(&["for"], "give one of `cluster`, `nodePool` and `for`")
            }
            (None, _) => refuse(
                &["for"],
                &format!(
                    "write {}, or one object of a kind that has a target; see `uplevel list targets`",
                    selectable_kinds(GroupKind::to_string)
                ),
            ),
            (_, None) => {
                refuse(&["for"], "add a `selector`, so that nobody else's are upgraded by accident")
            }
            (Some((kind, picked)), Some(selector)) => {
                if picked.needs_hosted {
                    cx.role(Some(Role::Hosted))?;
                }
                let kind = kind.clone();
                Ok(Subject::Fleet(Fleet { kind, namespace: self.namespace.clone(), selector }))
            }
        }
    }

    /// The default name of each of its steps.
    pub fn name(&self, subject: &Subject, cx: &Context) -> String {
        let verb = if self.expects_refusal() { "fail to upgrade" } else { "upgrade" };
        let fleet = matches!(subject, Subject::Fleet(_));
        let picked = selectable().find(|(kind, _)| fleet && **kind == subject.kind());
        let noun = picked.map_or_else(|| cx.describe(subject), |(_, picked)| picked.plural.into());
        format!("{verb} {noun}")
    }

    /// A request for each version, in turn.
    pub fn requests(&self, subject: &Subject, cx: &Context) -> Checked<Vec<UpgradeRequest>> {
        let goals = self.goals()?;
        let hops = goals.len();
        self.refuse_contradictions(hops)?;
        let request = |(hop, goal): (usize, &Goal)| {
            let gates = self.acknowledge.0.iter().filter(|gate| hop_of(gate, &goals) == hop);
            UpgradeRequest {
                goal: goal.clone(),
                channel: self.channel.0.get(hop).cloned(),
                force: self.force,
                wait: self.wait.unwrap_or(true) || hop + 1 < hops,
                allow: self.allow.0.clone(),
                acknowledge: gates.cloned().collect(),
                expects_refusal: self.expects_refusal(),
                in_fleet: matches!(subject, Subject::Fleet(_)),
            }
        };
        let requests: Vec<_> = goals.iter().enumerate().map(request).collect();
        let driver = drivers::kind_of(&subject.kind());
        let unsupported = |request| (driver?.unsupported)(request, subject, cx.hosted);
        if let Some(option) = requests.iter().find_map(unsupported) {
            return refuse(&[option.key], option.why);
        }
        Ok(requests)
    }

    fn expects_refusal(&self) -> bool {
        self.expect == Some(Expect::Refusal)
    }

    /// Refuses the options that no driver could honour together.
    fn refuse_contradictions(&self, hops: usize) -> Checked<()> {
        let channels = self.channel.0.len();
        if channels > 1 && channels != hops {
            refuse(&["channel"], "give one channel, or one for each version")
        } else if self.expects_refusal() && self.wait == Some(false) {
            refuse(&["wait"], "a refusal has to be waited for; remove `wait: false`")
        } else if self.expects_refusal() && hops > 1 {
            refuse(&["expect"], "only one version can be refused; give it a step of its own")
        } else {
            Ok(())
        }
    }
}

/// The hop before which a gate is acknowledged. A gate is named after the minor that it guards the
/// way out of, and exists only while that runs.
fn hop_of(gate: &str, goals: &[Goal]) -> usize {
    let leaves = |goal: &Goal| {
        goal.version().is_some_and(|from| {
            gate.starts_with(&format!("ack-{}.{}-", from.major(), from.minor()))
        })
    };
    goals
        .split_last()
        .and_then(|(_, earlier)| earlier.iter().rposition(leaves))
        .map_or(0, |hop| hop + 1)
}

/// The kinds that `for` can name.
fn selectable() -> impl Iterator<Item = (&'static GroupKind, &'static Selectable)> {
    DRIVERS.iter().filter_map(|driver| Some((&driver.kind, driver.selectable.as_ref()?)))
}

fn selectable_kinds(word: fn(&GroupKind) -> String) -> String {
    selectable().map(|(kind, _)| word(kind)).collect::<Vec<_>>().join(" or ")
}
