//! Tells the objects that a suite is about from the rest of a cluster, where no request names them.

use std::collections::BTreeSet;

use crate::{
    journal::{Action, Change, Event, Fields, Header, Object, StepId},
    model::{ClusterName, GroupKind, ObjectRef, kinds},
    rules::RuleSpec,
};

/// What is known of a suite's interests.
pub struct OwnObjects {
    /// The rules that the user wrote.
    rules: Vec<RuleSpec>,
    /// The steps that are running a command, such as `helm install`.
    commands: BTreeSet<StepId>,
}

/// Whether a kind comes with neither Kubernetes nor OpenShift.
fn is_custom(kind: &GroupKind) -> bool {
    kind.group.contains('.')
        && ![".k8s.io", ".openshift.io"].iter().any(|end| kind.group.ends_with(end))
}

/// Whether a rule picks out an object. One that is for every pod picks out none.
fn singles_out(rule: &RuleSpec, cluster: &ClusterName, object: &Object) -> bool {
    let RuleSpec { target, namespace, selector, .. } = rule;
    let narrow = target.name.is_some() || namespace.is_some() || selector.is_some();
    target.kind.matches(object.kind())
        && (narrow || is_custom(object.kind()))
        && namespace.as_ref().is_none_or(|namespace| namespace == object.namespace())
        && selector.as_ref().is_none_or(|selector| selector.matches(object.labels()))
        && target.matches(&object.reference(cluster))
}

/// An object's owners in its own namespace. A Deployment stands in for its ReplicaSets, which would
/// only repeat it, so they have no owner and their pods have the Deployment.
pub fn owners<'a>(
    cluster: &'a ClusterName,
    object: &'a Object,
) -> impl Iterator<Item = ObjectRef> + 'a {
    let references = object.items("metadata.ownerReferences").iter();
    references.filter(|_| object.kind().kind != "ReplicaSet").map(|owner| {
        let (kind, name) = match (owner.text("kind"), owner.text("name")) {
            ("ReplicaSet", name) if object.label("pod-template-hash").is_some() => {
                (kinds::DEPLOYMENT, name.rsplit_once('-').map_or(name, |(stem, _)| stem))
            }
            (kind, name) => (GroupKind::from_api_version(owner.text("apiVersion"), kind), name),
        };
        ObjectRef::new(cluster, &kind, object.namespace(), name)
    })
}

impl OwnObjects {
    pub fn new(header: &Header) -> Self {
        let written = header.rules.iter().filter(|one| !one.built_in && one.rule.log.is_none());
        Self { rules: written.map(|one| one.rule.clone()).collect(), commands: BTreeSet::new() }
    }

    /// Keeps track of the steps.
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::StepStart(start)
                if start.action == Action::Run
                    || start.object.as_ref().is_some_and(|at| at.kind == kinds::HELM_RELEASE) =>
            {
                self.commands.insert(start.step);
            }
            Event::StepEnd(end) => {
                self.commands.remove(&end.step);
            }
            _ => {}
        }
    }

    /// Whether one of the user's rules is about an object, or a command seems to have created or upgraded it.
    pub fn includes(&self, cluster: &ClusterName, change: Change, object: &Object) -> bool {
        let by_a_command = (change == Change::Added
            || !object.annotation("meta.helm.sh/release-name").is_empty())
            && !self.commands.is_empty()
            && object.items("metadata.ownerReferences").is_empty();
        by_a_command || self.rules.iter().any(|rule| singles_out(rule, cluster, object))
    }
}
