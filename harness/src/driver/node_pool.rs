//! A hosted cluster's node pool: its release and its size.

use serde_json::{Value, json};

use super::{
    Asked, Driver, HostedCluster, Progress, Unmet, hosted_cluster::refusal, locate, release,
    still_ours,
};
use crate::{
    journal::{
        Cluster, Fields, Missing, Object, World,
        relations::{hosted_cluster_of, node_pool_machines, node_pool_nodes},
    },
    model::{GroupKind, ObjectRef, Release, Role, Version, kinds},
    plan::Size,
};

pub struct NodePool(pub ObjectRef);

impl NodePool {
    /// The number of replicas that a step means.
    pub fn replicas(current: Option<i64>, size: Size) -> Result<i64, String> {
        match (size, current) {
            (Size::By(_), None) => {
                Err("is autoscaled, so it has no size to add to; `replicas` takes it over".into())
            }
            (_, now) => {
                let now = now.unwrap_or_default();
                size.from(now).ok_or_else(|| format!("has {now} replicas, too few to scale {size}"))
            }
        }
    }

    /// `None` while the autoscaler decides.
    pub fn size(pool: &Object) -> Option<i64> {
        pool.at("spec.autoScaling").is_null().then(|| pool.number("spec.replicas"))
    }

    /// `/scale` fails on a pool with no `replicas`, and `replicas` is refused beside `autoScaling`.
    pub fn resize(replicas: i64) -> Value {
        json!({"spec": {"replicas": replicas, "autoScaling": null}})
    }

    pub fn resized(&self, world: &World, generation: i64, replicas: i64) -> Progress {
        let checked = || {
            let (hub, pool) = locate(world, &self.0, generation)?;
            if Self::size(pool) != Some(replicas) {
                let what = format!("was resized by somebody else, away from {replicas} replicas");
                let missing = Missing { object: self.0.clone(), what };
                let field = if Self::size(pool).is_some() { "replicas" } else { "autoScaling" };
                return Err(Progress::Overruled { missing: missing.into(), field });
            }
            refusal(&self.0, pool, generation)?;
            let mut lacks = Unmet::default();
            self.filled(world, hub, pool, generation, None, &mut lacks);
            Ok(lacks.0.into())
        };
        checked().unwrap_or_else(|early: Progress| early)
    }

    /// The pool has as many Machines and serving nodes as it should, and no more.
    fn filled(
        &self,
        world: &World,
        hub: &Cluster,
        pool: &Object,
        generation: i64,
        release: Option<&Version>,
        lacks: &mut Unmet,
    ) {
        let at = &self.0;
        let fresh = pool.condition("ValidReleaseImage").generation() >= generation;
        lacks.unless(fresh, at, || format!("has no conditions for generation {generation} yet"));
        let available = pool.number("status.replicas");
        let wanted = Self::size(pool).unwrap_or(
            available
                .min(pool.number("spec.autoScaling.max"))
                .max(pool.number("spec.autoScaling.min")),
        );
        lacks.unless(available == wanted, at, || {
            format!("has {available} available machines, not {wanted}")
        });
        // Nodes join a pool of platform None by hand, with no Machine and no label.
        if pool.text("spec.platform.type") == "None" {
            return;
        }
        let (leaving, staying): (Vec<_>, Vec<_>) =
            node_pool_machines(hub, pool).partition(|machine| machine.deleting());
        lacks.unless(staying.len() as i64 == wanted, at, || {
            format!("has {} Machines, not {wanted}", staying.len())
        });
        for machine in leaving {
            lacks.note(&machine.reference(&hub.name), "is still being deleted".into());
        }
        // A guest that is out of reach leaves its own rules inconclusive; the hub's word must do.
        let Some(guest) = world.hosted_of(hub, pool).filter(|guest| guest.followed()) else {
            return;
        };
        if let Some(why) = &guest.blind {
            return lacks.note(at, format!("has nodes that cannot be seen: {why}"));
        }
        let nodes: Vec<_> = node_pool_nodes(guest, pool).collect();
        lacks.unless(nodes.len() as i64 == wanted, at, || {
            format!("has {} nodes, not {wanted}", nodes.len())
        });
        for node in nodes {
            let at = node.reference(&guest.name);
            let kubelet = node.text("status.nodeInfo.kubeletVersion");
            lacks.serving(&at, node);
            if let Some(release) = release {
                let minor = kubelet.parse::<Version>().map_or(0, |v| v.minor());
                let expected = release.kubernetes_minor();
                // A pre-release may come before its minor has taken on the new Kubernetes.
                let current =
                    minor == expected || (release.is_prerelease() && minor + 1 == expected);
                lacks.unless(current, &at, || format!("runs kubelet {kubelet}, not 1.{expected}"));
            }
        }
    }
}

impl Driver for NodePool {
    fn object(&self) -> &ObjectRef {
        &self.0
    }

    fn reads(&self) -> Vec<(Role, GroupKind)> {
        let on_hub =
            [kinds::NODE_POOL, kinds::HOSTED_CLUSTER, kinds::MACHINE].map(|kind| (Role::Hub, kind));
        on_hub.into_iter().chain([(Role::Hosted, kinds::NODE)]).collect()
    }

    fn current(&self, pool: &Object) -> Option<Release> {
        Some(Release { version: pool.text("status.version").parse().ok(), ..self.wanted(pool)? })
    }

    fn wanted(&self, pool: &Object) -> Option<Release> {
        release(pool.at("spec.release"))
    }

    /// Its control plane's, with the pullspec as that was asked for first.
    fn offers(&self, world: &World) -> Vec<Release> {
        let Some(cluster) = world
            .hub()
            .zip(world.get(&self.0))
            .and_then(|(hub, pool)| hosted_cluster_of(hub, pool))
        else {
            return Vec::new();
        };
        let driver = HostedCluster(cluster.reference(&self.0.cluster));
        let progressing = cluster.condition("Progressing");
        let arrived = progressing.is_false()
            && progressing.reason() != "Blocked"
            && progressing.generation() >= cluster.generation()
            && !cluster.condition("ValidReleaseImage").is_false()
            && !cluster.condition("ReconciliationActive").is_false();
        let own = driver.wanted(cluster).zip(driver.current(cluster)).filter(|_| arrived);
        own.map(|(wanted, current)| Release { version: current.version, ..wanted })
            .into_iter()
            .chain(driver.offers(world))
            .collect()
    }

    fn began(&self, now: &Object, earlier: &Object) -> bool {
        let rolling = |pool: &Object| pool.condition("UpdatingVersion").is_true();
        now.at("status.version") != earlier.at("status.version")
            || (rolling(now) && !rolling(earlier))
    }

    fn request(&self, release: &Release, _: bool) -> Value {
        json!({"spec": {"release": {"image": release.image}}})
    }

    /// `UpdatingVersion` may be absent, or True too briefly to be seen, so it is never awaited.
    fn progress(&self, world: &World, asked: &Asked) -> Progress {
        let checked = || {
            let at = &self.0;
            let mut lacks = Unmet::default();
            let (hub, pool) = locate(world, at, asked.generation)?;
            still_ours(self, pool, asked)?;
            refusal(at, pool, asked.generation)?;
            let running = pool.text("status.version");
            let known = || {
                self.offers(world)
                    .into_iter()
                    .find(|offer| offer.image == asked.release.image)?
                    .version
            };
            let target = asked.release.version.clone().or_else(known);
            let arrived = match &target {
                Some(target) => running.parse().ok().as_ref() == Some(target),
                None => asked
                    .earlier
                    .as_ref()
                    .is_none_or(|earlier| earlier.text("status.version") != running),
            };
            lacks.unless(arrived, at, || {
                format!("is still at {running}; {}", pool.condition("UpdatingVersion"))
            });
            if arrived {
                for rollout in
                    ["UpdatingVersion", "UpdatingConfig", "UpdatingPlatformMachineTemplate"]
                {
                    lacks.condition(at, pool, rollout, false);
                }
                self.filled(
                    world,
                    hub,
                    pool,
                    asked.generation,
                    running.parse().ok().as_ref(),
                    &mut lacks,
                );
            }
            Ok(lacks.0.into())
        };
        checked().unwrap_or_else(|early: Progress| early)
    }
}
