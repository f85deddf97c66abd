//! What a step is read against.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use serde_json::Value;

use super::{Checked, Probing, ProviderName, SpecError, decode, fields, refuse, vars::parse_var};
use crate::{
    journal::{PreflightCheck, Vars},
    model::{ClusterName, HumanDuration, KindRef, Role, Selector, TimeScale, kinds},
    rules::{Expr, Query, Selection, Target, TargetSpec},
    run::{NodeGroup, Subject},
};

/// What a step's check knows of the run.
#[derive(Clone, Debug)]
pub struct Context {
    pub vars: Vars,
    /// The variables that hold only a stand-in, for a value that is saved during the run.
    pub late: BTreeSet<String>,
    pub scale: TimeScale,
    pub hosted: bool,
    /// Where the clusters come from. `None` says that they exist already.
    pub provider: Option<ProviderName>,
    /// Whether the run is of plain Kubernetes.
    pub plain: bool,
    /// The user's own targets, which come before the built-in ones.
    pub targets: Arc<[TargetSpec]>,
    /// The preflight checks that a step can allow.
    pub checks: Arc<[PreflightCheck]>,
    pub probing: Probing,
    pub checks_fields: bool,
    /// The names of the steps that a Rust test supplies. `None` allows any.
    pub custom: Option<Vec<String>>,
    /// Where the suite's paths start from.
    pub folder: PathBuf,
}

impl Context {
    /// Whether uplevel upgrades the hub itself, on its machines.
    pub fn works_machines(&self) -> bool {
        self.provider == Some(ProviderName::Kind) || (self.provider.is_some() && self.plain)
    }

    /// How long an upgrade of something other than a cluster may make no progress.
    pub fn stall(&self) -> Checked<HumanDuration> {
        let written = parse_var(&self.vars, "upgradeStall")
            .map_err(|why| SpecError::at(&[], why.message()))?;
        Ok(self.scale.apply(written))
    }

    /// Refuses a misspelt field in part of an object, unless that check is switched off.
    pub fn check_object(&self, kind: &KindRef, object: &Value) -> Checked<()> {
        if self.checks_fields { Ok(fields::check_object(kind, object)?) } else { Ok(()) }
    }

    /// The same for a query, and the `that` that goes with it.
    pub fn check_query(&self, query: &Query, that: Option<&Expr>) -> Checked<()> {
        let that = that.into_iter().map(|that| ("that", that));
        if self.checks_fields { Ok(fields::check_query(query, that)?) } else { Ok(()) }
    }

    /// Fills the variables into text that was taken as written.
    pub fn fill(&self, text: &str) -> Checked<String> {
        decode::fill(text, &self.vars)
    }

    /// The cluster that a step's `cluster` means.
    pub fn role(&self, written: Option<Role>) -> Checked<Role> {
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

    /// The objects that a step writes to, for which it must also say in which namespace.
    pub fn select_to_write(
        &self,
        target: &Target,
        cluster: Option<Role>,
        namespace: Option<&String>,
        selector: Option<&Selector>,
    ) -> Checked<Selection> {
        let selection = self.select(target, cluster, namespace, selector)?;
        let kind = &target.kind;
        let own = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].iter().any(|own| kind.matches(own));
        if kind.namespaced() == Some(true) && selection.target.namespace.is_none() && !own {
            return refuse(&["for"], &format!("a {kind} has a namespace; add `namespace`"));
        }
        Ok(selection)
    }

    /// The objects that a step looks at.
    pub fn select(
        &self,
        target: &Target,
        cluster: Option<Role>,
        namespace: Option<&String>,
        selector: Option<&Selector>,
    ) -> Checked<Selection> {
        let selection = Selection::new(target, Some(self.role(cluster)?), namespace, selector);
        let kind = &target.kind;
        let key =
            if target.namespace.is_none() && namespace.is_some() { "namespace" } else { "for" };
        match (kind.namespaced(), selection.target.namespace.as_deref()) {
            (_, Some("")) => refuse(&[key], "the namespace is empty; name one, or leave it out"),
            (Some(false), Some(_)) => {
                refuse(&[key], &format!("a {kind} has no namespace; remove it"))
            }
            _ => Ok(selection),
        }
    }

    /// What `cluster` or `nodePool` names.
    pub fn subject(&self, cluster: Option<Role>, pool: Option<String>) -> Checked<Subject> {
        match (cluster, pool) {
            (Some(_), Some(_)) => refuse(&["nodePool"], "give `cluster` or `nodePool`, not both"),
            (_, Some(pool)) if self.works_machines() && !self.hosted => {
                match &self.vars["nodePool"] {
                    own if *own == pool => Ok(Subject::Nodes(NodeGroup::Workers)),
                    own => refuse(&["nodePool"], &format!("this cluster's one node pool is {own}")),
                }
            }
            (_, Some(_)) if !self.hosted => refuse(
                &["nodePool"],
                "only a hosted cluster, or a kind cluster that uplevel creates, has a node pool; \
                 use a profile that extends `hypershift`, or `kind` without --kubeconfig",
            ),
            (_, Some(pool)) => Ok(Subject::NodePool(pool)),
            (cluster, None) => Ok(match self.role(cluster)? {
                Role::Hub if self.works_machines() || self.plain => Subject::Nodes(NodeGroup::All),
                role => Subject::Cluster(role),
            }),
        }
    }

    /// The subject in a step's default name. That holds no version, so that CI can follow a step
    /// from run to run.
    pub fn describe(&self, subject: &Subject) -> String {
        match subject {
            Subject::NodePool(_) | Subject::Nodes(NodeGroup::Workers) => "node pool".to_owned(),
            Subject::Fleet(fleet) => fleet.kind.to_string(),
            Subject::Cluster(_) | Subject::Nodes(_) if self.hosted => subject.role().to_string(),
            Subject::Cluster(_) | Subject::Nodes(_) => ClusterName::ONLY.to_owned(),
        }
    }
}
