//! The shorthand in which stories are written. A beat is one of:
//!
//! - a length of time, which passes;
//! - `[hosted:]Kind/[namespace/]name: fields`, a write (null deletes);
//! - `repeat: {times: N, beat: …}`;
//! - `event: {…}`, any journal event, with references written as above under `object`.
//!
//! Among the fields, `Ready: False Reason message` sets a condition, `mco.KEY` a machine-config
//! annotation, `history: 4.19.5 Partial, 4.18.0 Completed` a version history, and `version` an
//! operator's version. Any other key is a dotted path, and its value is merged in. `$now` is the time.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use crate::{
    analysis::{Digest, Report},
    journal::{Access, Change, Ending, Entry, Event, Fields, Object, PlannedStep, ProviderKind},
    model::{
        GroupKind, HumanDuration, KindRef, ObjectRef, Revision, Role, Time, kinds, parse_time,
    },
    plan::RuleSet,
    rules::Target,
};

/// Builds a journal's entries from beats.
pub struct Script {
    pub now: Time,
    pub entries: Vec<Entry>,
    pub driven: bool,
    objects: BTreeMap<ObjectRef, Value>,
    revision: u64,
}

/// Reads `[hosted:]Kind/[namespace/]name`.
pub fn reference(text: &str) -> ObjectRef {
    let (cluster, target) = text.split_once(':').unwrap_or(("hub", text));
    let Target { kind, namespace, name } = target.parse().unwrap();
    let kind = GroupKind::new(kind.group().unwrap_or("example.com"), kind.kind());
    ObjectRef::new(&cluster.into(), &kind, &namespace.unwrap_or_default(), &name.unwrap())
}

/// Merges maps, and replaces anything else.
fn merge(into: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) if !fields.is_empty() => {
            fields.iter().for_each(|(key, field)| merge(&mut into[key], field))
        }
        _ => *into = patch.clone(),
    }
}

impl Script {
    /// A hub and a hosted cluster with nothing in them, before their baseline.
    pub fn empty() -> Self {
        let now = parse_time("2025-07-01T00:00:00Z").unwrap();
        let mut script =
            Self { now, entries: Vec::new(), driven: false, objects: BTreeMap::new(), revision: 0 };
        let owner = reference("HostedCluster/clusters/guest");
        for (role, hosted_by) in [(Role::Hub, None), (Role::Hosted, Some(owner))] {
            let cluster = || role.to_string().as_str().into();
            script.push(Event::Cluster { cluster: cluster(), role, hosted_by });
            script.push(Event::Server { cluster: cluster(), version: "v1.31.4".into() });
            for kind in kinds::RECORDED.iter().map(KindRef::from) {
                script.push(Event::Kind { cluster: cluster(), kind, access: Access::Watched });
            }
        }
        script
    }

    /// The clusters of tests/stories/world.yaml a day after their install, changed by `given`.
    pub fn healthy(given: &[Value]) -> Self {
        let mut script = Self::empty();
        script.play(super::read("world.yaml").as_array().unwrap().iter().chain(given));
        script.baseline();
        script
    }

    /// Ends the first reading of both clusters.
    pub fn baseline(&mut self) {
        ["hub", "hosted"]
            .into_iter()
            .for_each(|cluster| self.push(Event::Baseline { cluster: cluster.into() }));
    }

    pub fn push(&mut self, event: Event) {
        self.entries.push(Entry { at: self.now, event });
    }

    /// Adds the entries of these beats.
    pub fn play<'a>(&mut self, beats: impl IntoIterator<Item = &'a Value>) {
        for beat in beats {
            let beat: Value =
                serde_json::from_str(&beat.to_string().replace("$now", &self.stamp())).unwrap();
            if let Some(span) = beat.as_str() {
                self.now += span.parse::<HumanDuration>().unwrap().delta();
                self.push(Event::Tick {});
            }
            for (key, value) in beat.as_object().into_iter().flatten() {
                if key == "repeat" {
                    self.play(std::iter::repeat_n(&value["beat"], value.number("times") as usize));
                } else if key == "event" {
                    self.raw(value.clone());
                } else {
                    let write = self.write(key, value);
                    self.push(write);
                    self.mark(reference(key).cluster.as_str());
                }
            }
        }
    }

    /// Adds the event of an `event` beat.
    fn raw(&mut self, mut event: Value) {
        let fields = event.as_object_mut().unwrap().values_mut().next().unwrap();
        if let Some(object) = fields.get("object").and_then(Value::as_str).map(reference) {
            fields["object"] = json!(object);
        }
        self.push(serde_json::from_value(event).unwrap());
    }

    /// Says that every write so far has arrived from this cluster.
    pub fn mark(&mut self, cluster: &str) {
        self.push(Event::Mark { cluster: cluster.into(), revision: Revision(self.revision) });
    }

    fn stamp(&self) -> String {
        self.now.format("%FT%TZ").to_string()
    }

    /// Makes the next write, and leaves it to the caller to say when it arrives.
    pub fn write(&mut self, name: &str, fields: &Value) -> Event {
        let at = reference(name);
        let now = self.stamp();
        self.revision += 1;
        let earlier = self.objects.remove(&at);
        let change = if earlier.is_some() { Change::Modified } else { Change::Added };
        let mut object = earlier.clone().unwrap_or_else(|| {
            let metadata = json!({"name": at.name, "uid": format!("uid-{}", self.revision), "creationTimestamp": now, "generation": 1});
            json!({"apiVersion": format!("{}/v1", at.kind.group).trim_start_matches('/'), "kind": at.kind.kind, "metadata": metadata, "spec": {}})
        });
        if !at.namespace.is_empty() {
            object["metadata"]["namespace"] = at.namespace.as_str().into();
        }
        fields
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| set(&mut object, key, value, &now));
        if earlier.is_some_and(|earlier| earlier["spec"] != object["spec"]) {
            object["metadata"]["generation"] = (object.number("metadata.generation") + 1).into();
        }
        object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        if !fields.is_null() {
            self.objects.insert(at.clone(), object.clone());
        }
        let change = if fields.is_null() { Change::Deleted } else { change };
        Event::Object {
            cluster: at.cluster,
            change,
            object: Arc::new(Object::new(object).unwrap()),
        }
    }

    /// Ends the run, and returns its report under these rules.
    pub fn judge(mut self, rules: &RuleSet) -> Report {
        self.push(Event::End { ending: Ending::Finished });
        self.digest(rules).report()
    }

    /// Judges the entries so far.
    pub fn digest(&self, rules: &RuleSet) -> Digest {
        let mut header = rules.header(ProviderKind::Kubeconfig, self.entries[0].at);
        header.steps.extend(self.driven.then(|| PlannedStep {
            suite: "story".into(),
            name: "step".into(),
            tidies: false,
        }));
        let mut digest = Digest::new(header).unwrap();
        // Through JSON, as a journal's entries go.
        for entry in &self.entries {
            digest.feed(serde_json::from_str(&serde_json::to_string(entry).unwrap()).unwrap());
        }
        digest
    }
}

/// Applies one field of a write, in the shorthand described above.
fn set(object: &mut Value, key: &str, value: &Value, now: &str) {
    let text = value.as_str().unwrap_or(if *value == true { "True" } else { "False" });
    if key.starts_with(char::is_uppercase) {
        let mut words = text.splitn(3, ' ');
        let [status, reason, message] = [(); 3].map(|()| words.next().unwrap_or_default());
        let (old, mut others): (Vec<_>, Vec<_>) =
            object.items("status.conditions").iter().cloned().partition(|c| c["type"] == key);
        let since = old
            .first()
            .filter(|old| old["status"] == status)
            .map_or(now, |old| old.text("lastTransitionTime"));
        let generation = object.at("metadata.generation");
        others.push(json!({"type": key, "status": status, "reason": reason, "message": message, "lastTransitionTime": since, "observedGeneration": generation}));
        object["status"]["conditions"] = others.into();
    } else if let Some(name) = key.strip_prefix("mco.") {
        object["metadata"]["annotations"][format!("machineconfiguration.openshift.io/{name}")] =
            value.clone();
    } else if key == "version" {
        object["status"]["versions"] = json!([{"name": "operator", "version": value}]);
    } else if key == "history" {
        let status = if object["kind"] == "HostedCluster" {
            &mut object["status"]["version"]
        } else {
            &mut object["status"]
        };
        let entries = text.split(", ").enumerate().map(|(index, entry)| {
            let (version, state) = entry.split_once(' ').unwrap();
            let old = status.items("history").iter().find(|old| old["version"] == version);
            let time = |key| old.and_then(|old| old[key].as_str()).unwrap_or(now);
            let ended = (index > 0 || state == "Completed").then(|| time("completionTime"));
            json!({"version": version, "image": format!("r/ocp:{version}"), "state": state, "startedTime": time("startedTime"), "completionTime": ended})
        });
        let history: Value = entries.collect();
        status["desired"] = json!({"version": history[0]["version"], "image": history[0]["image"]});
        status["history"] = history;
    } else {
        merge(key.split('.').fold(object, |value, key| &mut value[key]), value);
    }
}
