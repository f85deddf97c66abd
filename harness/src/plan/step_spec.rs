//! Steps as they are written. docs/suites.md describes every key.

mod look;
mod objects;
mod probe;
mod release;

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use self::{
    look::LookSpec,
    objects::{ApplySpec, PatchSpec},
    probe::ProbeSpec,
    release::{ScaleSpec, UpgradeSpec},
};
use super::{Body, Probing, Step, Subject};
use crate::{
    journal::Vars,
    model::{ClusterName, Role, Span, TimeScale},
    rules::CompileError,
};

const UPGRADE_TIMEOUT: Span = Span::minutes(240);
const WAIT_TIMEOUT: Span = Span::minutes(60);

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub vars: &'a Vars,
    pub scale: TimeScale,
    pub hosted: bool,
    /// Whether the hub is a kind cluster, which uplevel upgrades itself.
    pub kubeadm: bool,
    pub probing: &'a Probing,
    /// Where the suite's paths start from.
    pub folder: &'a Path,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepSpec {
    upgrade: Option<UpgradeSpec>,
    scale: Option<ScaleSpec>,
    apply: Option<ApplySpec>,
    patch: Option<PatchSpec>,
    probe: Option<ProbeSpec>,
    wait: Option<LookSpec>,
    assert: Option<LookSpec>,
    name: Option<String>,
    timeout: Option<Span>,
}

/// A list, or text with commas in it, which is all that `--set` can give.
#[derive(Debug)]
struct Words<T>(Vec<T>);

impl<T> Default for Words<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Words<T> {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        use serde::de::{Error, IntoDeserializer};
        let written = Value::deserialize(source)?;
        let texts = written
            .as_array()
            .map_or(std::slice::from_ref(&written), Vec::as_slice)
            .iter()
            .map(Value::as_str);
        let texts = texts
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| D::Error::custom("expected a list of names here"))?;
        let words = texts
            .iter()
            .flat_map(|text| text.split(','))
            .map(str::trim)
            .filter(|word| !word.is_empty());
        words
            .map(|word| T::deserialize(word.into_deserializer()))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

type Checked<T> = Result<T, CompileError>;

fn refuse<T>(path: &[&str], why: &str) -> Checked<T> {
    Err(CompileError::at(path, why))
}

impl Context<'_> {
    fn role(&self, written: Option<Role>) -> Checked<Role> {
        match written {
            None if self.hosted => {
                refuse(&[], "this run has two clusters; add `cluster: hub` or `cluster: hosted`")
            }
            Some(Role::Hosted) if !self.hosted => refuse(
                &["cluster"],
                "this profile has no hosted cluster; use one that extends `hypershift`",
            ),
            _ => Ok(written.unwrap_or(Role::Hub)),
        }
    }

    fn subject(&self, cluster: Option<Role>, pool: Option<String>) -> Checked<Subject> {
        match (cluster, pool) {
            (Some(_), Some(_)) => refuse(&["nodePool"], "give `cluster` or `nodePool`, not both"),
            (_, Some(pool)) if self.kubeadm && !self.hosted => match &self.vars["nodePool"] {
                own if *own == pool => Ok(Subject::NodePool(pool)),
                own => refuse(&["nodePool"], &format!("a kind cluster's one node pool is {own}")),
            },
            (_, Some(_)) if !self.hosted => refuse(
                &["nodePool"],
                "only a hosted cluster, or a kind cluster that uplevel creates, has a node pool; \
                 use a profile that extends `hypershift`, or `kind` without --kubeconfig",
            ),
            (_, Some(pool)) => Ok(Subject::NodePool(pool)),
            (cluster, None) => self.role(cluster).map(Subject::Cluster),
        }
    }

    /// Whether the subject is the kind cluster or its workers.
    fn by_kubeadm(&self, subject: &Subject) -> bool {
        self.kubeadm && (!self.hosted || *subject == Subject::Cluster(Role::Hub))
    }

    /// Default step names hold no version, so that CI can follow a step from run to run.
    fn describe(&self, subject: &Subject) -> String {
        match subject {
            Subject::Cluster(role) if self.hosted => role.to_string(),
            Subject::Cluster(_) => ClusterName::ONLY.to_owned(),
            Subject::NodePool(_) => "node pool".to_owned(),
        }
    }
}

/// A step's body, with its default name and time limit.
type Parts = (Body, String, Span);

impl StepSpec {
    pub fn check(self, suite: &str, context: &Context) -> Checked<Step> {
        let mut given = [
            self.upgrade.map(|spec| ("upgrade", spec.check(context))),
            self.scale.map(|spec| ("scale", spec.check(context))),
            self.apply.map(|spec| ("apply", spec.check(context))),
            self.probe.map(|spec| ("probe", spec.check(context))),
            self.patch.map(|spec| ("patch", spec.check(context))),
            self.wait.map(|spec| ("wait", spec.wait(context))),
            self.assert.map(|spec| ("assert", spec.assert(context))),
        ]
        .into_iter()
        .flatten();
        let Some((key, parts)) = given.next() else {
            return refuse(
                &[],
                "this step does nothing; add `upgrade`, `scale`, `apply`, `patch`, `probe`, `wait` or `assert`",
            );
        };
        if let Some((second, _)) = given.next() {
            return refuse(
                &[second],
                &format!("a step does one thing; start a new one with `- {second}:`"),
            );
        }
        let (body, name, timeout) = parts.map_err(|mut error| {
            error.path.insert(0, key.to_owned());
            error
        })?;
        Ok(Step {
            suite: suite.to_owned(),
            name: self.name.unwrap_or(name),
            timeout: context.scale.apply(self.timeout.unwrap_or(timeout)),
            body,
        })
    }
}
