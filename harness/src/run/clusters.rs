//! The clusters that a run has reached, and how it reaches a hub's guests.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use futures::future::join_all;
use tokio::{task::JoinSet, time::timeout};

use super::{Session, crash_log, identity};
use crate::{
    journal::{Event, World},
    model::{ClusterName, HumanDuration, ObjectRef, Role},
    observe::{Api, Focus, Observer, Recorder},
};

/// `--guest-kubeconfig`.
#[derive(Clone, Default)]
pub struct GuestFiles(Vec<(String, Api)>);

fn names(name: &str, hosted_by: &ObjectRef, guest: &ClusterName) -> bool {
    [guest.as_str(), &hosted_by.name, &format!("{}/{}", hosted_by.namespace, hosted_by.name)]
        .contains(&name)
}

impl GuestFiles {
    pub async fn open(files: &[(String, PathBuf)]) -> Result<Self, String> {
        let mut opened = Vec::new();
        for (name, path) in files {
            opened.push((name.clone(), Api::from_file(path, None).await?));
        }
        Ok(Self(opened))
    }

    /// A name that is of none of these guests.
    pub fn stray(&self, guests: &BTreeMap<ObjectRef, ClusterName>) -> Option<&str> {
        let mut given = self.0.iter().map(|(name, _)| name.as_str());
        given.find(|name| !guests.iter().any(|(at, guest)| names(name, at, guest)))
    }

    pub fn api(&self, hub: &Api, hosted_by: &ObjectRef, guest: &ClusterName) -> Api {
        let given = self.0.iter().rfind(|(name, _)| names(name, hosted_by, guest));
        given.map_or_else(|| hub.guest(hosted_by), |(_, api)| api.clone())
    }
}

/// Dropping it stops every watch.
#[derive(Default)]
pub struct Clusters(BTreeMap<ClusterName, (Observer, JoinSet<()>)>);

impl Session {
    /// Journals a cluster, unless it is there from before the run was resumed.
    pub fn introduce(&self, cluster: &ClusterName, hosted_by: Option<&ObjectRef>) {
        if self.recorder.world().cluster(cluster).is_none() {
            let role = if hosted_by.is_some() { Role::Hosted } else { Role::Hub };
            let cluster = cluster.clone();
            let hosted_by = hosted_by.cloned();
            self.recorder.append(Event::Cluster { cluster, role, hosted_by });
        }
    }

    /// Journals which cluster this is, and fails if the run began on another.
    pub async fn identify(
        &self,
        cluster: &ClusterName,
        api: &Api,
    ) -> Result<Option<String>, String> {
        if self.header.invocation.is_none() {
            return Ok(None);
        }
        let found =
            identity(api).await.map_err(|error| format!("cannot read `{cluster}`: {error}"))?;
        match (self.recorder.world().cluster(cluster).and_then(|known| known.id.clone()), &found) {
            (None, Some(id)) => {
                self.recorder.append(Event::Identity { cluster: cluster.clone(), id: id.clone() })
            }
            (known, _) if known == found => {}
            _ => {
                return Err(format!(
                    "{} is not the cluster that `{cluster}` was; resume with that one's kubeconfig",
                    api.server()
                ));
            }
        }
        Ok(found)
    }
}

impl Clusters {
    /// A guest has a `patience`, after which the run goes on without it.
    pub fn observe(
        &mut self,
        session: &Session,
        cluster: &ClusterName,
        (api, focus): (Api, Focus),
        patience: Option<HumanDuration>,
    ) {
        let Session { header, recorder, judged, .. } = session;
        let mut tasks = JoinSet::new();
        tasks.spawn(crash_log::keep(
            recorder.clone(),
            judged.clone(),
            cluster.clone(),
            api.clone(),
        ));
        if let Some(patience) = patience {
            tasks.spawn(give_up_when_away(recorder.clone(), cluster.clone(), patience));
        }
        let observer = Observer::start(cluster.clone(), api, header, focus, recorder.clone());
        self.0.insert(cluster.clone(), (observer, tasks));
    }

    pub fn get(&self, cluster: &ClusterName) -> Option<&Observer> {
        self.0.get(cluster).map(|(observer, _)| observer)
    }

    pub fn remove(&mut self, cluster: &ClusterName) {
        self.0.remove(cluster);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ClusterName, &Observer)> {
        self.0.iter().map(|(name, (observer, _))| (name, observer))
    }

    pub fn apis(&self) -> BTreeMap<ClusterName, Api> {
        self.iter().map(|(name, observer)| (name.clone(), observer.api().clone())).collect()
    }

    /// Returns the observers whose entries did not all arrive in time. It does not wait for a
    /// cluster that is out of reach and that the run is not counting on.
    pub async fn catch_up(&self, recorder: &Recorder, patience: HumanDuration) -> Vec<&Observer> {
        let each = self.iter().map(|(name, observer)| async move {
            let written_off = recorder.until(|world| {
                world.cluster(name).is_some_and(|one| one.blind.is_some() && !one.followed())
            });
            let caught = timeout(patience.duration(), async {
                tokio::select! {
                    () = observer.catch_up() => {}
                    () = written_off => {}
                }
            });
            caught.await.err().map(|_| observer)
        });
        join_all(each).await.into_iter().flatten().collect()
    }

    /// Forces the last marks. A cluster that does not give them ends the run unseen.
    pub async fn finish(&self, recorder: &Recorder, patience: HumanDuration) {
        self.catch_up(recorder, patience).await.into_iter().for_each(Observer::give_up);
    }
}

async fn give_up_when_away(recorder: Recorder, cluster: ClusterName, patience: HumanDuration) {
    let away = |world: &World| world.cluster(&cluster).filter(|one| one.followed())?.blind.clone();
    loop {
        recorder.until(|world| away(world).is_some()).await;
        let back = recorder.until(|world| away(world).is_none());
        if timeout(patience.duration().max(Duration::from_secs(1)), back).await.is_err()
            && let Some(why) = away(&recorder.world())
        {
            let why = format!(
                "it has been out of reach for {patience}, so the hub's word must do: {why}"
            );
            recorder.append(Event::Gap { cluster: cluster.clone(), kind: None, object: None, why });
        }
    }
}
