//! Steps as they are written. docs/suites.md describes every key.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::{Assertion, Body, Goal, Patch, Size, Step, Subject, Upgrade};
use crate::{
    journal::{PreflightCheck, Vars},
    model::{ClusterName, Role, Selector, Span, TimeScale},
    rules::{BindingSpec, CompileError, Query, Selection, Source, Target},
};

const UPGRADE_TIMEOUT: Span = Span::minutes(240);
const SCALE_TIMEOUT: Span = Span::minutes(120);
const WAIT_TIMEOUT: Span = Span::minutes(60);

pub struct Context<'a> {
    pub vars: &'a Vars,
    pub scale: TimeScale,
    pub hosted: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepSpec {
    upgrade: Option<UpgradeSpec>,
    scale: Option<ScaleSpec>,
    patch: Option<PatchSpec>,
    wait: Option<LookSpec>,
    assert: Option<LookSpec>,
    name: Option<String>,
    timeout: Option<Span>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct UpgradeSpec {
    cluster: Option<Role>,
    node_pool: Option<String>,
    to: Goal,
    #[serde(default)]
    force: bool,
    wait: Option<bool>,
    #[serde(default)]
    allow: Words<PreflightCheck>,
    #[serde(default)]
    acknowledge: Words<String>,
    expect: Option<Expect>,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Expect {
    Success,
    Refusal,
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

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PatchSpec {
    cluster: Option<Role>,
    #[serde(rename = "for")]
    target: Target,
    namespace: Option<String>,
    merge: Option<serde_json::Map<String, Value>>,
    json: Option<Vec<Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ScaleSpec {
    node_pool: String,
    by: Option<i32>,
    replicas: Option<u32>,
    wait: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct LookSpec {
    cluster: Option<Role>,
    node_pool: Option<String>,
    #[serde(rename = "for")]
    target: Option<Target>,
    namespace: Option<String>,
    selector: Option<Selector>,
    #[serde(default)]
    with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let")]
    lets: IndexMap<String, Source>,
    that: Option<Source>,
    count: Option<usize>,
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
            (_, Some(pool)) => self.role(Some(Role::Hosted)).map(|_| Subject::NodePool(pool)),
            (cluster, None) => self.role(cluster).map(Subject::Cluster),
        }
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
            self.patch.map(|spec| ("patch", spec.check(context))),
            self.wait.map(|spec| ("wait", spec.wait(context))),
            self.assert.map(|spec| ("assert", spec.assert(context))),
        ]
        .into_iter()
        .flatten();
        let Some((key, parts)) = given.next() else {
            return refuse(
                &[],
                "this step does nothing; add `upgrade`, `scale`, `patch`, `wait` or `assert`",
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

impl UpgradeSpec {
    fn check(self, context: &Context) -> Checked<Parts> {
        let subject = context.subject(self.cluster, self.node_pool)?;
        if self.force && matches!(subject, Subject::NodePool(_)) {
            return refuse(&["force"], "a NodePool has no force flag; remove this");
        }
        let expects_refusal = self.expect == Some(Expect::Refusal);
        if expects_refusal && self.wait == Some(false) {
            return refuse(&["wait"], "a refusal has to be waited for; remove `wait: false`");
        }
        let name = format!(
            "{} {}",
            if expects_refusal { "fail to upgrade" } else { "upgrade" },
            context.describe(&subject)
        );
        let upgrade = Upgrade {
            subject,
            goal: self.to,
            force: self.force,
            wait: self.wait.unwrap_or(true),
            allow: self.allow.0,
            acknowledge: self.acknowledge.0,
            expects_refusal,
        };
        Ok((Body::Upgrade(upgrade), name, UPGRADE_TIMEOUT))
    }
}

impl ScaleSpec {
    fn check(self, context: &Context) -> Checked<Parts> {
        context.role(Some(Role::Hosted))?;
        let size = match (self.by, self.replicas) {
            (Some(0), None) => {
                return refuse(
                    &["by"],
                    "`by: 0` changes nothing; to wait, use `wait: { nodePool: … }`",
                );
            }
            (Some(change), None) => Size::By(change),
            (None, Some(replicas)) => Size::To(replicas),
            _ => return refuse(&[], "give either `by` or `replicas`"),
        };
        let body = Body::Scale { pool: self.node_pool, size, wait: self.wait.unwrap_or(true) };
        Ok((body, format!("scale node pool {size}"), SCALE_TIMEOUT))
    }
}

impl PatchSpec {
    fn check(self, context: &Context) -> Checked<Parts> {
        let Some(name) = self.target.name.clone() else {
            return refuse(
                &["for"],
                "a patch is for one object; write Kind/name or Kind/namespace/name",
            );
        };
        let document = match (self.merge, self.json) {
            (Some(merge), None) => Value::Object(merge),
            (None, Some(json)) => Value::Array(json),
            _ => return refuse(&[], "give either `merge` or `json`"),
        };
        let title = format!("patch {}", self.target);
        let namespace = self.target.namespace.or(self.namespace).unwrap_or_default();
        let patch = Patch {
            cluster: context.role(self.cluster)?,
            kind: self.target.kind,
            namespace,
            name,
            document,
        };
        Ok((Body::Patch(patch), title, WAIT_TIMEOUT))
    }
}

impl LookSpec {
    fn wait(self, context: &Context) -> Checked<Parts> {
        let narrowed = self.that.is_some() || self.count.is_some() || self.selector.is_some();
        if self.target.is_some() || narrowed || self.namespace.is_some() || !self.with.is_empty() {
            let check = self.assertion(context)?;
            let name = format!("wait for {}", check.query.selection.target);
            return Ok((Body::Wait(check), name, WAIT_TIMEOUT));
        }
        let subject = context.subject(self.cluster, self.node_pool)?;
        let name = format!("wait for {}", context.describe(&subject));
        Ok((Body::Settle(subject), name, UPGRADE_TIMEOUT))
    }

    fn assert(self, context: &Context) -> Checked<Parts> {
        let check = self.assertion(context)?;
        let name = format!("assert {}", check.query.selection.target);
        Ok((Body::Assert(check), name, Span::ZERO))
    }

    fn assertion(self, context: &Context) -> Checked<Assertion> {
        if self.node_pool.is_some() {
            return refuse(
                &["nodePool"],
                "`nodePool` does not go with `for`; write `for: NodePool/NAME`",
            );
        }
        let Some(target) = &self.target else {
            return refuse(&[], "the key `for` is missing; add the kind to look at");
        };
        let role = context.role(self.cluster)?;
        let selection =
            Selection::new(target, Some(role), self.namespace.as_ref(), self.selector.as_ref());
        let query = Query::compile(selection, &self.with, &self.lets, &[], context.vars)?;
        let that = self.that.map(|source| query.expr("that", &source)).transpose()?;
        Ok(Assertion { query, that, count: self.count })
    }
}
