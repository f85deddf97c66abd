//! Reads captures and event streams into the entries that a live run would have journalled.

mod dating;
mod files;
mod parse;
mod prune;
mod stream;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use self::{
    dating::date,
    files::Found,
    parse::{Parsed, Watched},
};
use super::logs::Source;
use crate::{
    journal::{Access, Change, Ending, Entry, Event, Fields, Header, Object},
    model::{ClusterName, GroupKind, KindRef, ObjectRef, Role, Time, kinds, unknown, yaml},
};

/// A cluster, its role, and its HostedCluster.
type Named = (ClusterName, Role, Option<ObjectRef>);

/// What was found of one cluster.
#[derive(Default)]
struct Part {
    objects: BTreeMap<(GroupKind, String, String), Arc<Object>>,
    events: Vec<Watched>,
    server: Option<String>,
}

impl Part {
    /// A must-gather holds many objects twice. The later copy wins.
    fn add(&mut self, object: Arc<Object>) {
        let key = (object.kind().clone(), object.namespace().to_owned(), object.name().to_owned());
        if self.objects.get(&key).is_none_or(|known| known.revision() < object.revision()) {
            self.objects.insert(key, object);
        }
    }

    fn one(&self, kind: &GroupKind) -> Option<&Arc<Object>> {
        self.objects.values().find(|object| object.kind() == kind)
    }

    fn identity(&self) -> Option<&str> {
        self.one(&kinds::CLUSTER_VERSION).map(|version| version.text("spec.clusterID"))
    }
}

/// The cluster that a ClusterVersion says it is of.
fn cluster_id(object: &Object) -> Option<&str> {
    let id = (*object.kind() == kinds::CLUSTER_VERSION).then(|| object.text("spec.clusterID"));
    id.filter(|id| !id.is_empty())
}

#[derive(Default)]
pub struct Capture {
    parts: Vec<Part>,
    lines: Vec<(String, String)>,
    opened: Option<Time>,
    /// The latest time at which something in it happened.
    pub latest: Option<Time>,
    pub files_read: usize,
    pub files_skipped: usize,
    /// Each damaged file, with what is wrong with it.
    pub damaged: Vec<String>,
}

impl Capture {
    /// Keeps the kinds in `scope`. Paths with different ClusterVersions are different clusters.
    pub fn read(paths: &[PathBuf], scope: &[KindRef]) -> Result<Self, String> {
        let mut capture = Self::default();
        for path in paths {
            if !path.exists() {
                return Err(format!(
                    "there is no file or folder {}; check the path",
                    path.display()
                ));
            }
            let damaged = capture.damaged.len();
            let read = capture.files_read;
            let part = capture.read_path(path, scope)?;
            if capture.files_read == read && capture.damaged.len() == damaged && path.is_dir() {
                return Err(nothing(path, &[]));
            }
            let same = |known: &&mut Part| {
                known.identity().zip(part.identity()).is_none_or(|(a, b)| a == b)
            };
            match capture.parts.iter_mut().rev().find(same) {
                Some(known) => {
                    part.objects.into_values().for_each(|object| known.add(object));
                    known.events.extend(part.events);
                    known.server = part.server.or(known.server.take());
                }
                None => capture.parts.push(part),
            }
        }
        match paths.first().filter(|_| {
            capture.parts.iter().all(|part| part.objects.is_empty() && part.events.is_empty())
        }) {
            Some(path) => Err(nothing(path, &capture.damaged)),
            None => Ok(capture),
        }
    }

    fn read_path(&mut self, path: &Path, scope: &[KindRef]) -> Result<Part, String> {
        let mut part = Part::default();
        let mut identities = BTreeMap::new();
        let wanted = |object: &Object| scope.iter().any(|kind| kind.matches(object.kind()));
        files::walk(path, &mut |found| match found {
            Found::Other => self.files_skipped += 1,
            Found::Unreadable { label, why } => {
                self.damaged.push(format!("{label} cannot be read: {why}"))
            }
            Found::Data { label, bytes, named } => {
                let mut parsed = Parsed::of(&bytes);
                // A redirect from a command that failed leaves an empty file behind.
                let hollow = named && bytes.iter().all(u8::is_ascii_whitespace);
                let damage = parsed.damage.take().or(hollow.then(|| "it is empty".into()));
                self.damaged
                    .extend(damage.as_ref().map(|why| format!("{label} is damaged: {why}")));
                (self.latest, self.opened) =
                    (self.latest.max(parsed.latest), self.opened.max(parsed.opened));
                parsed.objects.retain(|object| wanted(object));
                parsed.events.retain(|event| wanted(&event.object));
                self.files_read += usize::from(!parsed.is_empty());
                self.files_skipped += usize::from(parsed.is_empty() && damage.is_none());
                for object in parsed.objects {
                    identities.extend(cluster_id(&object).map(|id| (id.to_owned(), label.clone())));
                    part.add(object);
                }
                part.events.extend(parsed.events);
                part.server = parsed.server.or(part.server.take());
            }
        });
        match identities.into_values().collect::<Vec<_>>().as_slice() {
            [first, second, ..] if first == second => Err(format!(
                "{first} holds the ClusterVersions of two clusters; give each cluster its own file"
            )),
            [first, second, ..] => Err(format!(
                "{first} and {second} are of different clusters; give each cluster its own path"
            )),
            _ => Ok(part),
        }
    }

    /// Keeps the lines of a log that the header's rules want.
    pub fn read_log(&mut self, name: &str, path: &Path, header: &Header) -> Result<(), String> {
        let sources = Source::all(header);
        let source = sources.iter().find(|source| source.name == name);
        let source = source.ok_or_else(|| {
            format!(
                "--log: no rule reads an {}",
                unknown("log", name, sources.iter().map(|s| &*s.name))
            )
        })?;
        let bytes = std::fs::read(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let text =
            yaml::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
        let count = self.lines.len();
        self.lines
            .extend(text.lines().filter_map(|line| Some((name.to_owned(), source.keep(line)?))));
        if self.lines.len() == count && self.parts.is_empty() {
            return Err(format!(
                "no rule matches a line of {}, so there is nothing to judge; check that it is the {name} log",
                path.display()
            ));
        }
        self.files_read += 1;
        Ok(())
    }

    /// The entries, from the first moment shown until `now`, or else until the latest time found.
    pub fn entries(mut self, scope: &[KindRef], now: Option<Time>) -> Vec<Entry> {
        if self.parts.is_empty() {
            self.parts.push(Part::default());
        }
        let clusters = self.name_clusters();
        let mut changes = Vec::new();
        for (part, (cluster, ..)) in self.parts.iter_mut().zip(&clusters) {
            changes.extend(date(std::mem::take(&mut part.events), cluster));
        }
        changes.sort_by_key(|entry| entry.at);
        // A stream's own times are the recorder's, and are not to be mixed with the cluster's.
        let last = changes.last().map(|entry| entry.at).or(self.opened).or(self.latest);
        let end = now.or(last).unwrap_or_default();
        changes.retain(|entry| entry.at <= end);
        let start = self
            .opened
            .into_iter()
            .chain(changes.first().map(|entry| entry.at))
            .min()
            .unwrap_or(end)
            .min(end);
        let lines = std::mem::take(&mut self.lines);
        let opening = self.opening(&clusters, scope);
        let lines = lines.into_iter().map(|(source, line)| Event::Log {
            written: None,
            cluster: clusters[0].0.clone(),
            source,
            line,
        });
        let closing = lines
            .chain([Event::End { ending: Ending::Finished }])
            .map(|event| Entry { at: end, event });
        opening
            .into_iter()
            .map(|event| Entry { at: start, event })
            .chain(changes)
            .chain(closing)
            .collect()
    }

    /// The baseline.
    fn opening(self, clusters: &[Named], scope: &[KindRef]) -> Vec<Event> {
        let mut opening = Vec::new();
        for (part, (cluster, role, hosted_by)) in self.parts.into_iter().zip(clusters) {
            let cluster = || cluster.clone();
            opening.push(Event::Cluster {
                cluster: cluster(),
                role: *role,
                hosted_by: hosted_by.clone(),
            });
            opening
                .extend(part.server.map(|version| Event::Server { cluster: cluster(), version }));
            // A capture cannot say which kinds it left out, so those count as having no objects.
            opening.extend(scope.iter().map(|kind| Event::Kind {
                cluster: cluster(),
                kind: kind.clone(),
                access: Access::Watched,
            }));
            opening.extend(part.objects.into_values().map(|object| Event::Object {
                cluster: cluster(),
                change: Change::Added,
                object,
            }));
            // The baseline must be judged whole before any change is let in among it.
            opening.push(Event::Mark {
                cluster: cluster(),
                revision: crate::model::Revision(u64::MAX),
            });
            opening.push(Event::Mark { cluster: cluster(), revision: Default::default() });
        }
        opening.extend(
            clusters.iter().map(|(cluster, ..)| Event::Baseline { cluster: cluster.clone() }),
        );
        opening
    }

    fn name_clusters(&self) -> Vec<Named> {
        let hosts = |part: &Part| {
            part.one(&kinds::HOSTED_CLUSTER).or(part.one(&kinds::NODE_POOL)).is_some()
        };
        let mut named: Vec<Named> = Vec::new();
        for part in &self.parts {
            let owns = |hc: &&Arc<Object>| {
                *hc.kind() == kinds::HOSTED_CLUSTER
                    && Some(hc.text("spec.clusterID")) == part.identity()
            };
            let owner = self.parts.iter().flat_map(|hub| hub.objects.values()).find(owns);
            let external = part
                .one(&kinds::INFRASTRUCTURE)
                .is_some_and(|i| i.text("status.controlPlaneTopology") == "External");
            let (base, role) = match () {
                () if external || owner.is_some() => (ClusterName::HOSTED, Role::Hosted),
                () if hosts(part) => (ClusterName::HUB, Role::Hub),
                () => (ClusterName::ONLY, Role::Hub),
            };
            let taken = named.iter().any(|(name, ..)| name.as_str() == base);
            let name = if taken { format!("{base}-{}", named.len() + 1) } else { base.to_owned() };
            named.push((
                name.as_str().into(),
                role,
                owner.map(|hc| hc.reference(&ClusterName::HUB.into())),
            ));
        }
        named
    }
}

fn nothing(path: &Path, damaged: &[String]) -> String {
    let damage: String = damaged.iter().take(5).map(|why| format!("\n  {why}")).collect();
    format!(
        "{} holds nothing to judge; give the output of `oc get clusterversion,co,mcp,nodes -o yaml`, a must-gather, a watch stream or a run's folder{damage}",
        path.display()
    )
}
