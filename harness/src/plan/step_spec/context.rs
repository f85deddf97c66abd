//! What a step is read against.

use std::{collections::BTreeSet, path::PathBuf};

use super::{Checked, refuse};
use crate::{
    journal::Vars,
    model::{ClusterName, Role, Selector, TimeScale, kinds},
    plan::{Probing, Subject},
    rules::{Selection, Target},
};

#[derive(Clone, Debug)]
pub struct Context {
    pub vars: Vars,
    /// The variables that hold only a stand-in, for a value that is saved during the run.
    pub late: BTreeSet<String>,
    pub scale: TimeScale,
    pub hosted: bool,
    /// Whether the hub is a kind cluster, which uplevel upgrades itself.
    pub kubeadm: bool,
    pub probing: Probing,
    pub checks_fields: bool,
    /// The names of the steps that a Rust test supplies. `None` allows any.
    pub custom: Option<Vec<String>>,
    /// Where the suite's paths start from.
    pub folder: PathBuf,
}

impl Context {
    /// Runs a check for misspelt fields, unless those are switched off.
    pub(super) fn fields(&self, check: impl FnOnce() -> Checked<()>) -> Checked<()> {
        if self.checks_fields { check() } else { Ok(()) }
    }

    pub(super) fn role(&self, written: Option<Role>) -> Checked<Role> {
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

    /// The objects that a step names. One that writes must also say in which namespace.
    pub(super) fn select(
        &self,
        target: &Target,
        cluster: Option<Role>,
        (namespace, selector): (Option<&String>, Option<&Selector>),
        writes: bool,
    ) -> Checked<Selection> {
        let selection = Selection::new(target, Some(self.role(cluster)?), namespace, selector);
        let kind = &target.kind;
        let key =
            if target.namespace.is_none() && namespace.is_some() { "namespace" } else { "for" };
        let own = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].iter().any(|own| kind.matches(own));
        match (kind.namespaced(), selection.target.namespace.as_deref()) {
            (_, Some("")) => refuse(&[key], "the namespace is empty; name one, or leave it out"),
            (Some(false), Some(_)) => {
                refuse(&[key], &format!("a {kind} has no namespace; remove it"))
            }
            (Some(true), None) if writes && !own => {
                refuse(&[key], &format!("a {kind} has a namespace; add `namespace`"))
            }
            _ => Ok(selection),
        }
    }

    pub(super) fn subject(&self, cluster: Option<Role>, pool: Option<String>) -> Checked<Subject> {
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
    pub(super) fn by_kubeadm(&self, subject: &Subject) -> bool {
        self.kubeadm && (!self.hosted || *subject == Subject::Cluster(Role::Hub))
    }

    /// Default step names hold no version, so that CI can follow a step from run to run.
    pub(super) fn describe(&self, subject: &Subject) -> String {
        match subject {
            Subject::Cluster(role) if self.hosted => role.to_string(),
            Subject::Cluster(_) => ClusterName::ONLY.to_owned(),
            Subject::NodePool(_) => "node pool".to_owned(),
            Subject::Fleet(fleet) if fleet.kind == kinds::NODE_POOL => "node pools".to_owned(),
            Subject::Fleet(_) => "hosted clusters".to_owned(),
        }
    }
}
