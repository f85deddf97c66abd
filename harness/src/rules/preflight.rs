//! Preflight rules: what must be so before an upgrade. docs/reference/preflight.md describes every key.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    BindingSpec, CompileError, Expr, Query, RuleName, Selection, Severity, Source, Target, Template,
};
use crate::model::{GroupKind, KindRef, Role, Selector, kinds};

// What an upgrade is asked of. A doc comment here would go into the schemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Upgraded {
    ClusterVersion,
    HostedCluster,
    NodePool,
    Node,
}

impl Upgraded {
    fn kind(self) -> GroupKind {
        match self {
            Self::ClusterVersion => kinds::CLUSTER_VERSION,
            Self::HostedCluster => kinds::HOSTED_CLUSTER,
            Self::NodePool => kinds::NODE_POOL,
            Self::Node => kinds::NODE,
        }
    }
}

/// Something that must be so before an upgrade. The rules of one name make up one check.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PreflightSpec {
    pub name: RuleName,
    pub description: Option<String>,
    /// The upgrades that it comes before. `Node` is that of plain Kubernetes. The default is all.
    #[serde(default)]
    pub upgrades: Vec<Upgraded>,
    /// The objects to check. The default is the one that is upgraded.
    #[serde(rename = "for")]
    pub target: Option<Target>,
    /// `hub` looks on the hub, where otherwise a hosted cluster's upgrade looks in that cluster.
    pub cluster: Option<Role>,
    pub namespace: Option<String>,
    pub selector: Option<Selector>,
    #[serde(default)]
    pub with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let")]
    pub lets: IndexMap<String, Source>,
    #[serde(rename = "if")]
    pub guard: Option<Source>,
    pub require: Source,
    #[serde(default)]
    pub severity: Severity,
    pub warn_if: Option<Source>,
    /// Whether it often clears by itself, so that a step waits a few minutes for that.
    pub transient: Option<Source>,
    /// With `false`, an error fails the run and lets the step go on.
    pub stops: Option<bool>,
    /// A finding means that the check could not look.
    #[serde(default)]
    pub inconclusive: bool,
    /// A step only warns if the check cannot look.
    #[serde(default)]
    pub optional: bool,
    pub blame: Option<Source>,
    pub message: Option<String>,
    pub remedy: Option<String>,
}

impl PreflightSpec {
    /// Whether it comes before an upgrade that is asked of this kind.
    pub fn precedes(&self, kind: &GroupKind) -> bool {
        self.upgrades.is_empty() || self.upgrades.iter().any(|one| one.kind() == *kind)
    }

    /// The kinds that it names.
    pub fn kinds(&self) -> impl Iterator<Item = &KindRef> {
        let own = self.target.iter().map(|target| &target.kind);
        own.chain(self.with.values().map(BindingSpec::kind))
    }
}

/// A preflight rule whose expressions are compiled.
#[derive(Debug)]
pub struct PreflightRule {
    pub query: Query,
    pub guard: Option<Expr>,
    pub require: Expr,
    pub warn_if: Option<Expr>,
    pub transient: Option<Expr>,
    pub blame: Option<Expr>,
    pub message: Option<Template>,
    pub remedy: Option<Template>,
}

impl PreflightRule {
    pub fn compile(
        spec: &PreflightSpec,
        vars: &BTreeMap<String, Value>,
    ) -> Result<Self, CompileError> {
        let narrows = spec.namespace.is_some() || spec.selector.is_some() || spec.cluster.is_some();
        if narrows && spec.target.is_none() {
            return Err(CompileError::at(&[], "`cluster`, `namespace` and `selector` need `for`"));
        }
        // With no `for`, `self` is of a kind that is known only if the rule is for one.
        let kind = match spec.upgrades[..] {
            [only] => only.kind(),
            _ => GroupKind::new("uplevel", "Upgraded"),
        };
        let upgraded = Target { kind: (&kind).into(), namespace: None, name: None };
        let target = spec.target.as_ref().unwrap_or(&upgraded);
        let selection =
            Selection::new(target, None, spec.namespace.as_ref(), spec.selector.as_ref());
        let given = ["upgrade", "target", "drained"];
        let query = Query::compile(selection, &spec.with, &spec.lets, &given, vars)?;
        let expr =
            |key, source: &Option<Source>| source.as_ref().map(|s| query.expr(key, s)).transpose();
        let template = |key, text: &Option<String>| {
            let compiled = text.as_ref().map(|text| Template::compile(text, &query.names));
            compiled.transpose().map_err(|why| CompileError::in_expr(&[key], why))
        };
        Ok(Self {
            guard: expr("if", &spec.guard)?,
            require: query.expr("require", &spec.require)?,
            warn_if: expr("warnIf", &spec.warn_if)?,
            transient: expr("transient", &spec.transient)?,
            blame: expr("blame", &spec.blame)?,
            message: template("message", &spec.message)?,
            remedy: template("remedy", &spec.remedy)?,
            query,
        })
    }

    /// Its expressions, apart from its query's, each with its key.
    pub fn exprs(&self) -> impl Iterator<Item = (&str, &Expr)> {
        let optional = vec![
            ("if", &self.guard),
            ("warnIf", &self.warn_if),
            ("transient", &self.transient),
            ("blame", &self.blame),
        ];
        let texts = vec![("message", &self.message), ("remedy", &self.remedy)];
        super::links::keyed(optional, texts).chain([("require", &self.require)])
    }

    /// Whether any of its expressions uses this name.
    pub fn reads(&self, name: &str) -> bool {
        let own = self.exprs().map(|(_, expr)| expr);
        own.chain(self.query.binding_exprs()).any(|expr| expr.reads(name))
    }
}
