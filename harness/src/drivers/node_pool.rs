//! A hosted cluster's node pool: its release and its size.

use std::collections::BTreeMap;

use futures::FutureExt;
use serde_json::{Value, json};

use super::{
    Drained, DriverKind, Outlook, Selectable, Standing, Unsupported,
    driver::{Pool, SizeError},
    hosted_cluster::{HostedCluster, has_arrived, refusal, refused},
    spec_driver::{Found, ReleaseSpec, SpecDriver, reads},
    unmet::Unmet,
};
use crate::{
    journal::{
        Action, Asked, Fields, Missing, Object, Seen, View,
        hypershift::{self, rolling},
        relations::machine_config,
    },
    model::{GroupKind, ObjectRef, Release, Role, Version, kinds},
    run::{Progress, Size, StepCx, StepError, StepFuture},
};

pub const DRIVER: DriverKind = DriverKind {
    kind: kinds::NODE_POOL,
    new: |at, _| Box::new(SpecDriver(NodePool(at))),
    selectable: Some(Selectable { plural: "node pools", needs_hosted: true }),
    unsupported: |request, _, _| {
        let force = request.force.then_some(Unsupported::FORCE);
        force.or(request.channel.as_ref().map(|_| Unsupported::CHANNEL))
    },
};

/// One NodePool on the hub.
struct NodePool(ObjectRef);

impl ReleaseSpec for NodePool {
    const ROLLS_BY_VERSION: bool = true;
    const AWAITS_LATER_CHANGES: bool = true;
    const LEARNS_FROM: Option<GroupKind> = Some(kinds::HOSTED_CLUSTER);
    const READS: &'static [(Role, GroupKind)] = &[
        (Role::Hub, kinds::NODE_POOL),
        (Role::Hub, kinds::HOSTED_CLUSTER),
        (Role::Hub, kinds::MACHINE),
        (Role::Hosted, kinds::NODE),
    ];

    fn object(&self) -> &ObjectRef {
        &self.0
    }

    fn current(&self, pool: &Object) -> Option<Release> {
        Some(Release { version: pool.text("status.version").parse().ok(), ..self.wanted(pool)? })
    }

    /// Its control plane's, with the pullspec as that was asked for first.
    fn offers(&self, view: View) -> Seen<Vec<Release>> {
        let hub = view.cluster(&self.0.cluster)?;
        let Some(pool) = view.get(&self.0)? else { return Ok(Vec::new()) };
        let Some(cluster) = hub.hosted_cluster_of(pool)? else { return Ok(Vec::new()) };
        let plane = HostedCluster(cluster.reference(hub.name()));
        let own =
            plane.wanted(cluster).zip(plane.current(cluster)).filter(|_| has_arrived(cluster));
        let own = own.map(|(wanted, current)| Release { version: current.version, ..wanted });
        Ok(own.into_iter().chain(plane.offers(view)?).collect())
    }

    fn standing(&self, found: Found, outlook: &Outlook) -> Standing {
        let pool = found.object;
        let offers = self.offers(found.view).unwrap_or_default();
        // The release that it runs can turn invalid too, and an upgrade is then the remedy.
        let runs_it = self.wanted(pool).is_some_and(|wanted| {
            let offer = offers.iter().find(|offer| offer.image == wanted.image);
            offer.map_or(wanted.image.tagged_version(), |offer| offer.version.clone())
                == outlook.from
        });
        let refuses = pool.condition("ValidReleaseImage").is_false()
            && !pool.condition("UpdatingVersion").is_true()
            && !runs_it;
        // A pool keeps no history, so its control plane's says what came before.
        let earlier =
            offers.into_iter().map(|offer| offer.version).filter(|one| *one < outlook.from);
        Standing {
            pending: if refuses { pool.text("spec.release.image").into() } else { String::new() },
            previous: earlier.max().flatten().map(|one| one.to_string()).unwrap_or_default(),
            stopped: hypershift::pool_failure(pool).map(|one| one.to_string()).unwrap_or_default(),
        }
    }

    fn drained(&self, found: Found) -> Seen<BTreeMap<String, Drained>> {
        let Some(hosted) = found.hosted_last_seen() else { return Ok(BTreeMap::new()) };
        let nodes = hosted.node_pool_nodes(found.object)?;
        Ok(nodes.map(|node| (node.name().into(), Drained::default())).collect())
    }

    fn under_way(&self, pool: &Object) -> bool {
        rolling(pool) || pool.condition("ValidReleaseImage").is_false()
    }

    fn patch(&self, _: &Object, release: &Release, _: bool) -> Value {
        json!({"spec": {"release": {"image": release.image}}})
    }

    fn began(&self, now: &Object, earlier: &Object) -> bool {
        let active = |pool: &Object| pool.condition("ReconciliationActive").since();
        let held = hypershift::paused(earlier)
            && hypershift::paused(now)
            && active(now) == active(earlier);
        now.at("status.version") != earlier.at("status.version")
            || (rolling(now) && !rolling(earlier) && !held)
    }

    /// A pool that was rolling already shows no sign of changing course.
    fn committed(&self, now: &Object, earlier: &Object) -> bool {
        self.began(now, earlier)
            || (rolling(earlier) && !now.condition("ValidReleaseImage").is_false())
    }

    fn refuses(&self, pool: &Object, asked: &Asked) -> bool {
        refusal(pool, asked.generation).or_else(|| hypershift::invalid_spec(pool)).is_some()
    }

    /// `UpdatingVersion` may be absent, or True too briefly to be seen, so it is never awaited.
    fn progress(&self, found: Found, asked: &Asked) -> Seen<Progress> {
        let at = &self.0;
        let pool = found.object;
        if let Some(held_up) = self.held_up(found, asked.generation)? {
            return Ok(held_up);
        }
        let running = pool.text("status.version");
        let mut offers = self.offers(found.view)?.into_iter();
        let known = || offers.find(|offer| offer.image == asked.release.image)?.version;
        let arrived = match asked.release.version.clone().or_else(known) {
            Some(target) => running.parse().ok() == Some(target),
            // A rollout that is taken back leaves the version as it was.
            None => (asked.earlier.as_deref())
                .is_none_or(|was| was.text("status.version") != running || self.under_way(was)),
        };
        let mut unmet = Unmet::default();
        unmet.unless(arrived, at, || {
            format!("is still at {running}; {}", pool.condition("UpdatingVersion"))
        });
        if arrived {
            for rollout in ["UpdatingVersion", "UpdatingConfig", "UpdatingPlatformMachineTemplate"]
            {
                unmet.condition(at, pool, rollout, false);
            }
            self.filled(found, asked.generation, running.parse().ok().as_ref(), &mut unmet)?;
        }
        Ok(unmet.into())
    }

    fn pool(&self) -> Option<&dyn Pool> {
        Some(self)
    }
}

impl Pool for NodePool {
    fn replicas(&self, pool: &Object, planned: Option<i64>, size: Size) -> Result<i64, SizeError> {
        match (size, planned.or(fixed_size(pool))) {
            (Size::By(_), None) => Err(SizeError::Autoscaled),
            (_, now) => {
                let now = now.unwrap_or_default();
                size.from(now).ok_or(SizeError::TooFew { now, size })
            }
        }
    }

    fn resize<'a>(&'a self, size: Size, wait: bool, cx: &'a StepCx<'a>) -> StepFuture<'a> {
        async move {
            let at = &self.0;
            // `by` counts from the size that the pool had when the step first came to it.
            let pool = match cx.writer.first_found(at) {
                Some(earlier) => earlier,
                None => cx.read(at).await?,
            };
            let replicas = self.replicas(&pool, None, size);
            let replicas =
                replicas.map_err(|why| StepError::inconclusive(format!("{at} {why}")))?;
            cx.writer.intend(at, Some(&pool), None);
            // `/scale` fails on a pool with no `replicas`, which is refused beside `autoScaling`.
            let patch = json!({"spec": {"replicas": replicas, "autoScaling": null}});
            let generation = cx.writer.request(Action::Scale, at, &patch).await?;
            if !wait {
                return Ok(());
            }
            let resized = |view: View| {
                Found::test(view, at, generation, |found| self.resized(found, generation, replicas))
            };
            cx.wait(&reads::<Self>(), resized).await
        }
        .boxed_local()
    }
}

impl NodePool {
    /// The answer of a wait while the pool's controller does nothing for this generation.
    fn held_up(
        &self,
        Found { hub, object: pool, .. }: Found,
        generation: i64,
    ) -> Seen<Option<Progress>> {
        let waiting = |what| Progress::Waiting(vec![Missing { object: self.0.clone(), what }]);
        let cluster = hub.hosted_cluster_of(pool)?;
        if cluster.is_some_and(|cluster| hypershift::awaits_control_plane(pool, cluster)) {
            return Ok(Some(waiting("waits for its control plane to reach the release".into())));
        }
        let failed =
            hypershift::in_place_failure(pool).filter(|one| one.generation() >= generation);
        let refusal = refusal(pool, generation).or_else(|| hypershift::invalid_spec(pool));
        Ok(match refusal.or(failed) {
            Some(refusal) => Some(refused(&self.0, refusal)),
            None => hypershift::ignition_failure(pool).map(|one| waiting(format!("has {one}"))),
        })
    }

    /// How far it has come with a new size.
    fn resized(&self, found: Found, generation: i64, replicas: i64) -> Seen<Progress> {
        let size = fixed_size(found.object);
        if size != Some(replicas) {
            let what = format!("was resized by somebody else, away from {replicas} replicas");
            let missing = Missing { object: self.0.clone(), what }.into();
            let field = if size.is_some() { "replicas" } else { "autoScaling" };
            return Ok(Progress::Overruled { missing, field });
        }
        if let Some(held_up) = self.held_up(found, generation)? {
            return Ok(held_up);
        }
        let mut unmet = Unmet::default();
        self.filled(found, generation, None, &mut unmet)?;
        Ok(unmet.into())
    }

    /// Asks for the pool to have as many Machines and serving nodes as it should, and no more.
    fn filled(
        &self,
        found: Found,
        generation: i64,
        release: Option<&Version>,
        unmet: &mut Unmet,
    ) -> Seen<()> {
        let Found { hub, object: pool, .. } = found;
        let at = &self.0;
        let fresh = pool.condition("ValidReleaseImage").generation() >= generation;
        unmet.unless(fresh, at, || format!("has no conditions for generation {generation} yet"));
        if hypershift::user_provisioned(pool) {
            return Ok(());
        }
        let available = pool.number("status.replicas");
        let wanted = fixed_size(pool).unwrap_or(
            available
                .min(pool.number("spec.autoScaling.max"))
                .max(pool.number("spec.autoScaling.min")),
        );
        unmet.unless(available == wanted, at, || {
            format!("has {available} available machines, not {wanted}")
        });
        let (leaving, staying): (Vec<_>, Vec<_>) =
            hub.node_pool_machines(pool)?.partition(|machine| machine.deleting());
        unmet.unless(staying.len() as i64 == wanted, at, || {
            format!("has {} Machines, not {wanted}", staying.len())
        });
        // After a rollout is taken back, the pool's own status says at once that all is done.
        if let Some(release) = release.filter(|_| !hypershift::in_place(pool)) {
            for machine in staying {
                let version = machine.text("spec.version").parse().ok();
                if let Some(version) = version.filter(|version: &Version| version != release) {
                    let what = format!("is of {version}, not {release}");
                    unmet.note(&machine.reference(hub.name()), what);
                }
            }
        }
        for machine in leaving {
            unmet.note(&machine.reference(hub.name()), "is still being deleted".into());
        }
        let Some(hosted) = found.hosted() else { return Ok(()) };
        let nodes: Vec<_> = match hosted.live().and_then(|hosted| hosted.node_pool_nodes(pool)) {
            Ok(nodes) => nodes.collect(),
            // What the hub shows to be missing is worth saying, and is enough to go on waiting.
            Err(_) if !unmet.0.is_empty() => return Ok(()),
            Err(unseen) => return Err(unseen),
        };
        unmet.unless(nodes.len() as i64 == wanted, at, || {
            format!("has {} nodes, not {wanted}", nodes.len())
        });
        for node in nodes {
            let at = node.reference(hosted.name());
            unmet.serving(&at, node);
            if let Some(release) = release {
                on_release(pool, node, &at, release, unmet);
            }
        }
        Ok(())
    }
}

/// Asks for a node to run its pool's release.
fn on_release(pool: &Object, node: &Object, at: &ObjectRef, release: &Version, unmet: &mut Unmet) {
    let kubelet = node.text("status.nodeInfo.kubeletVersion");
    let minor = kubelet.parse::<Version>().map_or(0, |version| version.minor());
    let expected = release.kubernetes_minor();
    // A pre-release may come before its minor has taken on the new Kubernetes.
    let current = minor == expected || (release.is_prerelease() && minor + 1 == expected);
    unmet.unless(current, at, || format!("runs kubelet {kubelet}, not 1.{expected}"));
    // Within a minor only the config tells. A node has none until its first in-place update.
    let config = machine_config(node, "currentConfig");
    let wanted = pool.annotation(hypershift::CURRENT_CONFIG);
    if hypershift::in_place(pool) && !config.is_empty() && !wanted.is_empty() {
        unmet.unless(config == wanted, at, || {
            format!("runs the config {config}, not its pool's {wanted}")
        });
    }
}

/// The pool's number of replicas, or `None` while the autoscaler decides.
fn fixed_size(pool: &Object) -> Option<i64> {
    pool.at("spec.autoScaling").is_null().then(|| pool.number("spec.replicas"))
}
