//! Puts `preflight`'s question to the clusters that have been read.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};

use super::spec::Question;
use crate::{
    drivers::{self, Checked, Preflight, Purpose},
    journal::{Fields, PreflightEffect, Readiness, View, World},
    model::{ClusterName, ObjectRef, Time, kinds},
    observe::Api,
    plan::{RuleSet, unknown_check},
};

/// A question, and the rules that answer it.
pub struct Examiner<'a> {
    pub question: &'a Question,
    preflight: Preflight,
}

impl<'a> Examiner<'a> {
    /// Takes the preflight rules, and leaves only the user's own among the others.
    pub fn new(question: &'a Question, rules: &mut RuleSet) -> Result<Self> {
        if let Some(why) = question.allow.iter().find_map(|one| unknown_check(one, &rules.checks()))
        {
            bail!("--allow: {why}");
        }
        let hosted = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL];
        if question
            .subject
            .as_ref()
            .is_some_and(|one| !hosted.iter().any(|kind| one.kind.matches(kind)))
        {
            bail!("--for takes a HostedCluster or a NodePool, such as HostedCluster/clusters/shop");
        }
        rules.rules.retain(|recorded| !recorded.built_in);
        Ok(Self { question, preflight: Preflight::new(&rules.preflight, &rules.vars) })
    }

    /// The objects that would take the request.
    fn subjects(&self, world: &World) -> Result<Vec<ObjectRef>> {
        let Question { to, subject, .. } = self.question;
        let cluster = world.hub().or(world.clusters().next());
        let cluster = cluster.ok_or_else(|| anyhow!("no cluster was read"))?;
        let all = |kind| cluster.list(kind).map(|one| one.reference(&cluster.name));
        if let Some(subject) = subject {
            let known: Vec<_> = all(&kinds::HOSTED_CLUSTER).chain(all(&kinds::NODE_POOL)).collect();
            let found: Vec<_> = known.iter().filter(|at| subject.matches(at)).cloned().collect();
            if found.is_empty() {
                let known: Vec<_> = known.iter().take(10).map(ObjectRef::to_string).collect();
                bail!("there is no {subject}; correct --for (there are: {})", known.join(", "));
            }
            return Ok(found);
        }
        if to.is_kubernetes() {
            return Ok(vec![ObjectRef::new(&cluster.name, &kinds::NODE, "", "*")]);
        }
        // A dump of a hosted cluster has the hub's objects for it, and not the hub's own version.
        let kinds = [&kinds::CLUSTER_VERSION, &kinds::HOSTED_CLUSTER, &kinds::NODE_POOL];
        let mut found = kinds.into_iter().map(|kind| all(kind).collect::<Vec<_>>());
        found.find(|objects| !objects.is_empty()).ok_or_else(|| {
            anyhow!("{to} is a version of OpenShift, and there is no ClusterVersion; for plain Kubernetes, give --to a version such as 1.32")
        })
    }

    /// Applies the rules. A capture has no `apis`, and its ConfigMaps are in `world`.
    pub async fn answer(
        &self,
        world: &World,
        apis: &BTreeMap<ClusterName, Api>,
        now: Time,
    ) -> Result<Readiness> {
        let Question { to, allow, .. } = self.question;
        let purpose = if apis.is_empty() { Purpose::Capture } else { Purpose::Live };
        let read = async |at: &ObjectRef| {
            let object = match apis.get(&at.cluster) {
                Some(api) => api.get(at).await.ok(),
                None => world.get(at).cloned(),
            };
            Some(object?.at("data").into())
        };
        let view = View::of(world);
        let mut readiness =
            Readiness { from: None, to: to.clone(), checks: Vec::new(), found: Vec::new() };
        for driver in self.subjects(world)?.iter().filter_map(drivers::of_object) {
            let outlook = drivers::ahead::outlook(&*driver, view, to, purpose, &read).await;
            let Checked { concerns, made } = self.preflight.check(&*driver, view, &outlook, now);
            readiness.from = readiness.from.or(outlook.from);
            readiness.found.extend(concerns.into_iter().map(|concern| concern.finding(allow)));
            for made in made {
                match readiness.checks.iter_mut().find(|known| known.check == made.check) {
                    Some(known) => known.exercised |= made.exercised,
                    None => readiness.checks.push(made),
                }
            }
        }
        Ok(readiness)
    }
}

/// The answer in one sentence.
pub fn conclusion(readiness: &Readiness) -> String {
    let count = |effect| readiness.found.iter().filter(|one| one.effect == effect).count();
    let from = readiness.from.as_ref().map(|from| format!(" from {from}")).unwrap_or_default();
    format!(
        "Preflight for the upgrade{from} to {}: {} in the way, {} to know of, {} that could not be checked.",
        readiness.to,
        count(PreflightEffect::Blocks),
        count(PreflightEffect::Warns) + count(PreflightEffect::Allowed),
        count(PreflightEffect::Unseen),
    )
}
