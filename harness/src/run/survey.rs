//! A first look at the clusters, before anything is written: what the plan will act on, and
//! whether it can.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    driver::{ClusterVersion, Driver, HostedCluster, NodePool},
    journal::{Event, Fields, Object, World},
    model::{ClusterName, ObjectRef, Release, Role, Version, kinds},
    observe::{Api, ApiError, Focus},
    plan::{Body, Draft, Goal, Plan, Subject},
};

#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    /// The cluster is not what the command line or the plan takes it for.
    #[error("{0}")]
    Unfit(String),
    #[error("cannot read the cluster at {server}: {error}")]
    Unreadable { server: String, error: ApiError },
}

fn unfit<T>(why: String) -> Result<T, SurveyError> {
    Err(SurveyError::Unfit(why))
}

pub struct Survey {
    pub api: Api,
    pub hub: ClusterName,
    pub hosted_cluster: Option<ObjectRef>,
    world: World,
}

/// The one candidate that the variable picks, or the only one there is.
fn choose<'a>(
    what: &str,
    key: &str,
    wanted: Option<&str>,
    candidates: &[&'a Arc<Object>],
    name: impl Fn(&Object) -> String,
) -> Result<&'a Arc<Object>, SurveyError> {
    let picked: Vec<_> = candidates
        .iter()
        .filter(|one| wanted.is_none_or(|wanted| wanted == one.name() || wanted == name(one)))
        .collect();
    let choices: String =
        candidates.iter().map(|one| format!("\n  --set {key}={}", name(one))).collect();
    match (&picked[..], wanted) {
        ([only], _) => Ok(only),
        _ if candidates.is_empty() => unfit(format!(
            "found no {what}; check the kubeconfig, or use --profile openshift for a self-managed cluster"
        )),
        ([], Some(wanted)) => unfit(format!("there is no {what} `{wanted}`; choose one:{choices}")),
        _ => unfit(format!("there is more than one {what}; choose one:{choices}")),
    }
}

impl Survey {
    /// Finds the HostedCluster and NodePool, and fills in the draft's `nodePool` and `from`.
    pub async fn take(api: Api, draft: &mut Draft, plan: &Plan) -> Result<Self, SurveyError> {
        let hub = ClusterName::from(if plan.hosted { ClusterName::HUB } else { ClusterName::ONLY });
        let mut world = World::default();
        world.apply(&Event::Cluster { cluster: hub.clone(), role: Role::Hub, hosted_by: None });
        for kind in [kinds::CLUSTER_VERSION, kinds::HOSTED_CLUSTER, kinds::NODE_POOL] {
            let listed = api.list(&(&kind).into(), "", &[]).await;
            let listed = listed
                .map_err(|error| SurveyError::Unreadable { server: api.server.clone(), error })?;
            world
                .cluster_mut(&hub)
                .into_iter()
                .for_each(|cluster| cluster.replace(&(&kind).into(), listed.clone()));
        }
        let mut survey = Self { api, hub, hosted_cluster: None, world };
        if plan.hosted {
            survey.choose_hosted(draft, plan)?;
        }
        let first = plan
            .steps
            .iter()
            .find_map(|step| step.body.subject())
            .unwrap_or(Subject::Cluster(Role::Hub));
        let first = if first == Subject::NodePool(String::new()) {
            Subject::Cluster(Role::Hosted)
        } else {
            first
        };
        if let Some(version) = survey
            .current(&first)
            .ok()
            .and_then(|release| release.version)
            .filter(|_| !draft.explicit_from)
        {
            draft.vars.insert("from".into(), version.to_string().into());
        }
        Ok(survey)
    }

    fn all(&self, kind: &crate::model::GroupKind) -> Vec<&Arc<Object>> {
        self.world.hub().into_iter().flat_map(|hub| hub.list(kind)).collect()
    }

    fn choose_hosted(&mut self, draft: &mut Draft, plan: &Plan) -> Result<(), SurveyError> {
        let (wanted_cluster, wanted_pool) = (draft.text("hostedCluster"), draft.text("nodePool"));
        let pools_of = |cluster: &Object| {
            let own = |pool: &&Arc<Object>| {
                pool.namespace() == cluster.namespace()
                    && pool.text("spec.clusterName") == cluster.name()
            };
            self.all(&kinds::NODE_POOL).into_iter().filter(own).collect::<Vec<_>>()
        };
        let mut clusters = self.all(&kinds::HOSTED_CLUSTER);
        // A pool's name is enough, where only one cluster has such a pool.
        let owns = |cluster: &&Arc<Object>| {
            pools_of(cluster).iter().any(|pool| Some(pool.name()) == wanted_pool.as_deref())
        };
        if wanted_cluster.is_none() && clusters.iter().any(owns) {
            clusters.retain(owns);
        }
        let qualified = |cluster: &Object| format!("{}/{}", cluster.namespace(), cluster.name());
        let cluster = choose(
            "HostedCluster",
            "hostedCluster",
            wanted_cluster.as_deref(),
            &clusters,
            qualified,
        )?;
        let pools = pools_of(cluster);
        let needed = wanted_pool.is_some()
            || plan
                .steps
                .iter()
                .any(|step| step.body.subject() == Some(Subject::NodePool(String::new())));
        let what = format!("NodePool of {}", qualified(cluster));
        match choose(&what, "nodePool", wanted_pool.as_deref(), &pools, |pool| {
            pool.name().to_owned()
        }) {
            Ok(pool) => drop(draft.vars.insert("nodePool".into(), pool.name().into())),
            Err(error) if needed => return Err(error),
            Err(_) => {}
        }
        draft.vars.insert("hostedCluster".into(), cluster.name().into());
        self.hosted_cluster = Some(cluster.reference(&self.hub));
        Ok(())
    }

    pub fn cluster_id(&self) -> &str {
        self.world
            .hub()
            .and_then(|hub| hub.cluster_version())
            .map_or("none", |version| version.text("spec.clusterID"))
    }

    pub(super) fn focus(&self) -> Focus {
        Focus::on(
            self.hosted_cluster.as_ref(),
            self.all(&kinds::HOSTED_CLUSTER).into_iter().map(|cluster| &**cluster),
        )
    }

    pub(super) fn node_pool(&self, name: &str) -> NodePool {
        let namespace = self.hosted_cluster.as_ref().map_or("", |cluster| &cluster.namespace);
        NodePool(ObjectRef::new(&self.hub, &kinds::NODE_POOL, namespace, name))
    }

    pub(super) fn driver(&self, subject: &Subject) -> Box<dyn Driver> {
        match (subject, &self.hosted_cluster) {
            (Subject::NodePool(name), _) => Box::new(self.node_pool(name)),
            (Subject::Cluster(Role::Hosted), Some(cluster)) => {
                Box::new(HostedCluster(cluster.clone()))
            }
            (Subject::Cluster(_), _) => Box::new(ClusterVersion::of(&self.hub)),
        }
    }

    fn object(&self, subject: &Subject) -> Result<&Arc<Object>, SurveyError> {
        let at = self.driver(subject).object().clone();
        let ours = |found: &&Arc<Object>| self.focus().admits(found);
        let hint = match at.kind == kinds::CLUSTER_VERSION {
            true => "; uplevel upgrades plain Kubernetes only in the kind clusters that it creates",
            false => "",
        };
        let absent = || unfit(format!("this cluster has no {at} for the suite to act on{hint}"));
        self.world.get(&at).filter(ours).map_or_else(absent, Ok)
    }

    fn current(&self, subject: &Subject) -> Result<Release, SurveyError> {
        let (driver, object) = (self.driver(subject), self.object(subject)?);
        driver.current(object).map_or_else(
            || unfit(format!("{} reports no release yet; wait for its install", driver.object())),
            Ok,
        )
    }

    /// Refuses a plan that cannot be carried out here. Returns, for each step, the release that
    /// is already known to be meant.
    pub fn vet(
        &self,
        plan: &Plan,
        from: Option<&Version>,
    ) -> Result<Vec<Option<Release>>, SurveyError> {
        let (mut upgraded, mut sizes, mut releases) = (Vec::new(), BTreeMap::new(), Vec::new());
        for step in &plan.steps {
            let mut release = None;
            match &step.body {
                // A later hop is resolved when it comes, since only then is it on offer.
                Body::Upgrade(upgrade) if upgraded.contains(&&upgrade.subject) => {}
                Body::Upgrade(upgrade) => {
                    release = self.vet_upgrade(
                        plan,
                        &upgrade.subject,
                        &upgrade.goal,
                        from,
                        upgraded.contains(&&Subject::Cluster(Role::Hosted)),
                    )?;
                    upgraded.push(&upgrade.subject);
                }
                Body::Scale { pool, size, .. } => {
                    let object = self.object(&Subject::NodePool(pool.clone()))?;
                    let now = sizes.entry(pool).or_insert_with(|| NodePool::size(object));
                    *now =
                        Some(NodePool::replicas(*now, *size).or_else(|why| {
                            unfit(format!("{} {why}", object.reference(&self.hub)))
                        })?);
                }
                Body::Settle(subject) => drop(self.object(subject)?),
                _ => {}
            }
            releases.push(release);
        }
        Ok(releases)
    }

    fn vet_upgrade(
        &self,
        plan: &Plan,
        subject: &Subject,
        goal: &Goal,
        from: Option<&Version>,
        after_plane: bool,
    ) -> Result<Option<Release>, SurveyError> {
        let (driver, current) = (self.driver(subject), self.current(subject)?);
        let at = driver.object();
        let running = current.version.as_ref().map_or("no version".into(), Version::to_string);
        if let Some(from) = from.filter(|from| current.version.as_ref() != Some(from)) {
            return unfit(format!(
                "{at} is at {running}, not {from}; correct --from, or leave it out"
            ));
        }
        let resolved = resolve(goal, plan, &*driver, &self.world);
        // A pool rolls by version, so another image of the same version would change nothing.
        let by_image = resolved
            .as_ref()
            .is_ok_and(|release| at.kind != kinds::NODE_POOL || release.version.is_none());
        let there = match (&resolved, goal) {
            (Ok(release), _) if by_image => release.image == current.image,
            (Ok(release), _) => release.version == current.version,
            (Err(_), goal) => current.version.clone().map(Goal::Version).as_ref() == Some(goal),
        };
        if there {
            let hint = if *subject == Subject::Cluster(Role::Hub) && plan.hosted {
                ", or --suite hosted-only"
            } else {
                ""
            };
            return unfit(format!(
                "{at} is already at {running}, so there is nothing to upgrade; choose another --to{hint}"
            ));
        }
        match resolved {
            // A pool takes the pullspec of its control plane, once that has one.
            Err(_) if after_plane && at.kind == kinds::NODE_POOL => Ok(None),
            resolved => resolved.map(Some).map_err(SurveyError::Unfit),
        }
    }
}

/// A pullspec is never guessed: it is given, in the profile, or on offer from the cluster.
pub fn resolve(
    goal: &Goal,
    plan: &Plan,
    driver: &dyn Driver,
    world: &World,
) -> Result<Release, String> {
    let given = plan
        .releases
        .iter()
        .map(|(version, image)| Release { version: Some(version.clone()), image: image.clone() });
    let offers = driver.offers(world);
    let mut known = given.chain(offers.iter().cloned());
    match goal {
        Goal::Image(image) => Ok(known.find(|release| release.image == *image).unwrap_or(Release { version: None, image: image.clone() })),
        Goal::Version(version) => known.find(|release| release.version.as_ref() == Some(version)).ok_or_else(|| {
            let listed: Vec<_> = offers.iter().filter_map(|offer| Some(offer.version.as_ref()?.to_string())).take(15).collect();
            format!(
                "no image is known for {version}; pass --to-image, or add it to the profile's `releases` ({} knows: {})",
                driver.object(),
                listed.join(", ")
            )
        }),
    }
}
