//! Targets: how an object of some kind is asked for a version, and when it has got there.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BindingSpec, CompileError, Expr, Query, Selection, Source, Target, Template};
use crate::model::{HumanDuration, KindRef};

/// How objects of a kind are upgraded. docs/reference/targets.md describes every key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TargetSpec {
    pub name: String,
    pub description: Option<String>,
    #[serde(rename = "for")]
    pub kind: KindRef,
    #[serde(default)]
    pub with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let")]
    pub lets: IndexMap<String, Source>,
    #[serde(default)]
    pub requires: Vec<CriterionSpec>,
    pub request: TargetRequest,
    pub approve: Option<ApprovalSpec>,
    pub version: Source,
    pub done: Vec<CriterionSpec>,
    pub failed: Option<Source>,
    pub message: Option<String>,
    pub tolerate: Option<HumanDuration>,
    pub progress: Option<Source>,
    pub within: Option<HumanDuration>,
    pub kubeconfig_secret: Option<Source>,
}

/// A merge patch to the object, or a command.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TargetRequest {
    pub merge: Option<serde_json::Map<String, Value>>,
    pub run: Option<Vec<Source>>,
}

/// Something that must hold, and what to say while it does not.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CriterionSpec {
    pub that: Source,
    pub missing: Option<String>,
}

/// A patch that is sent during the wait, whenever `if` holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalSpec {
    #[serde(rename = "if")]
    pub guard: Source,
    pub object: Source,
    pub merge: serde_json::Map<String, Value>,
}

/// A [`CriterionSpec`], compiled.
#[derive(Debug)]
pub struct Criterion {
    pub that: Expr,
    pub missing: Option<Template>,
}

/// A target, checked and compiled.
#[derive(Debug)]
pub struct UpgradeTarget {
    pub spec: TargetSpec,
    pub query: Query,
    pub requires: Vec<Criterion>,
    pub approves_if: Option<Expr>,
    pub approves: Option<Expr>,
    pub version: Expr,
    pub done: Vec<Criterion>,
    pub failed: Option<Expr>,
    pub message: Option<Template>,
    pub progress: Option<Expr>,
    pub kubeconfig_secret: Option<Expr>,
}

impl TargetSpec {
    /// The variables that a step gives to its target.
    pub const PARAMETERS: [&str; 4] = ["version", "channel", "name", "namespace"];

    /// These variables, with each parameter standing for itself.
    pub fn with_parameters(vars: &BTreeMap<String, Value>) -> BTreeMap<String, Value> {
        let own = Self::PARAMETERS.map(|name| (name.to_owned(), format!("${{{name}}}").into()));
        vars.clone().into_iter().chain(own).collect()
    }

    /// Whether its request has a place for a parameter.
    pub fn takes(&self, parameter: &str) -> bool {
        serde_json::json!(self.request).to_string().contains(&format!("${{{parameter}}}"))
    }
}

impl UpgradeTarget {
    pub fn compile(
        spec: &TargetSpec,
        vars: &BTreeMap<String, Value>,
    ) -> Result<Self, CompileError> {
        let TargetRequest { merge, run } = &spec.request;
        let slips = [
            ("request", merge.is_some() == run.is_some(), "give one of `merge` and `run`"),
            (
                "done",
                spec.done.is_empty(),
                "say what must hold once the upgrade is over; a version can be reported early",
            ),
            (
                "tolerate",
                spec.tolerate.is_some() && spec.failed.is_none(),
                "`tolerate` needs `failed`",
            ),
            (
                "message",
                spec.message.is_some() && spec.failed.is_none(),
                "`message` needs `failed`",
            ),
            (
                "within",
                spec.within.is_some() && spec.progress.is_none(),
                "`within` needs `progress`",
            ),
        ];
        if let Some((key, _, why)) = slips.into_iter().find(|(_, made, _)| *made) {
            return Err(CompileError::at(&[key], why));
        }
        let any = Target { kind: spec.kind.clone(), namespace: None, name: None };
        let vars = TargetSpec::with_parameters(vars);
        let query = Query::compile(
            Selection::new(&any, None, None, None),
            &spec.with,
            &spec.lets,
            &[],
            &vars,
        )?;
        let expr = |path: &[&str], source: &Source| {
            Expr::compile(&source.0, &query.names).map_err(|why| CompileError::in_expr(path, why))
        };
        let optional =
            |path: &[&str], source: Option<&Source>| source.map(|one| expr(path, one)).transpose();
        let template = |path: &[&str], text: &Option<String>| {
            let compiled = text.as_ref().map(|text| Template::compile(text, &query.names));
            compiled.transpose().map_err(|why| CompileError::in_expr(path, why))
        };
        let criteria = |key, all: &[CriterionSpec]| {
            let each = all.iter().enumerate().map(|(index, one)| {
                let index = &*index.to_string();
                Ok(Criterion {
                    that: expr(&[key, index, "that"], &one.that)?,
                    missing: template(&[key, index, "missing"], &one.missing)?,
                })
            });
            each.collect::<Result<Vec<_>, CompileError>>()
        };
        let approval = spec.approve.as_ref();
        Ok(Self {
            requires: criteria("requires", &spec.requires)?,
            approves_if: optional(&["approve", "if"], approval.map(|one| &one.guard))?,
            approves: optional(&["approve", "object"], approval.map(|one| &one.object))?,
            version: expr(&["version"], &spec.version)?,
            done: criteria("done", &spec.done)?,
            failed: optional(&["failed"], spec.failed.as_ref())?,
            message: template(&["message"], &spec.message)?,
            progress: optional(&["progress"], spec.progress.as_ref())?,
            kubeconfig_secret: optional(&["kubeconfigSecret"], spec.kubeconfig_secret.as_ref())?,
            spec: spec.clone(),
            query,
        })
    }

    /// Its expressions, apart from its query's, each with its key.
    pub fn exprs(&self) -> impl Iterator<Item = (&str, &Expr)> {
        let listed = [("requires", &self.requires), ("done", &self.done)];
        let listed =
            listed.into_iter().flat_map(|(key, all)| all.iter().map(move |one| (key, &one.that)));
        let optional = [
            ("approve", &self.approves_if),
            ("failed", &self.failed),
            ("progress", &self.progress),
        ];
        let optional = optional.into_iter().filter_map(|(key, expr)| Some((key, expr.as_ref()?)));
        listed.chain(optional).chain([("version", &self.version)])
    }
}
