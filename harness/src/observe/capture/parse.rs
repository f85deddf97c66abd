//! One file's objects and watch events, whichever tool wrote them.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    journal::{Change, Fields, Object},
    model::{
        GroupKind, Json, Time, Tree,
        json::{Builder, Omissions},
        kinds, parse_time, yaml,
    },
    observe::redact::redact,
};

/// One change in a stream, with its time of arrival if that was recorded.
pub struct WatchEvent {
    pub at: Option<Time>,
    pub change: Change,
    pub object: Arc<Object>,
}

/// What one file, or one chunk of a long stream, holds.
#[derive(Default)]
pub struct ParsedFile {
    /// The state of things: listed objects, and a stream's leading ADDED events.
    pub objects: Vec<Arc<Object>>,
    pub events: Vec<WatchEvent>,
    /// When a stream began.
    pub opened: Option<Time>,
    pub server: Option<String>,
    pub latest: Option<Time>,
    /// What is wrong with the file. All that came before the damage is kept.
    pub damage: Option<String>,
    names: BTreeSet<(GroupKind, String, String)>,
    in_stream: bool,
}

/// The fields that say when something happened, as against when something will expire.
const EVENT_TIMES: [&str; 14] = [
    "lastTransitionTime",
    "lastHeartbeatTime",
    "lastUpdateTime",
    "lastProbeTime",
    "startedTime",
    "completionTime",
    "creationTimestamp",
    "startedAt",
    "finishedAt",
    "lastUpdated",
    "timeAdded",
    "lastTimestamp",
    "activeAt",
    "start",
];

/// The latest time at which a value says that something happened.
pub fn latest_time(value: &Json) -> Option<Time> {
    match value {
        Json::List(items) => items.iter().filter_map(latest_time).max(),
        Json::Map(fields) => {
            let time = |(key, field): (&str, &Json)| match field.as_str() {
                Some(text) => EVENT_TIMES.contains(&key).then(|| parse_time(text))?,
                // A spec says what should be, which may include times to come.
                None => (key != "spec").then(|| latest_time(field))?,
            };
            fields.iter().filter_map(time).max()
        }
        _ => None,
    }
}

/// Tells an object's kind by its fields, since Insights archives and support bundles leave it out.
fn kind_by_shape(object: &Json) -> Option<GroupKind> {
    let shapes = [
        ("status.desired", kinds::CLUSTER_VERSION),
        ("status.relatedObjects", kinds::OPERATOR),
        ("status.versions.0.version", kinds::OPERATOR),
        ("status.apiServerURL", kinds::INFRASTRUCTURE),
        ("status.infrastructureName", kinds::INFRASTRUCTURE),
        ("spec.machineConfigSelector", kinds::CONFIG_POOL),
        ("status.nodeInfo.kubeletVersion", kinds::NODE),
        ("status.disruptionsAllowed", kinds::BUDGET),
        ("spec.containers", kinds::POD),
        ("status.desiredNumberScheduled", kinds::DAEMON_SET),
        ("spec.podManagementPolicy", kinds::STATEFUL_SET),
        ("spec.progressDeadlineSeconds", kinds::DEPLOYMENT),
    ];
    shapes.into_iter().find(|(path, _)| !object.at(path).is_null()).map(|(_, kind)| kind)
}

/// Makes a redacted object of some JSON. `list` is the list that holds it, whose items may not say
/// what they are.
fn object(mut json: Json, list: &Json) -> Option<Arc<Object>> {
    json.get("metadata")?;
    if json.text("kind").is_empty() {
        if let Some(kind) = list.text("kind").strip_suffix("List").filter(|kind| !kind.is_empty()) {
            json["apiVersion"] = list["apiVersion"].clone();
            json["kind"] = kind.into();
        } else {
            let kind = kind_by_shape(&json)?;
            json["apiVersion"] = format!("{}/v1", kind.group).trim_start_matches('/').into();
            json["kind"] = (*kind.kind).into();
        }
    }
    redact(&mut json);
    Object::new(json).ok().map(Arc::new)
}

/// Whether a document is a watch event.
fn is_event(document: &Json) -> bool {
    document.get("object").is_some() && document.get("type").is_some()
}

impl ParsedFile {
    /// Parses a whole file of JSON or YAML.
    pub fn of(bytes: &[u8]) -> Self {
        let mut parsed = Self::default();
        let text = match yaml::decode(bytes) {
            Ok(text) => text,
            Err(why) => return Self { damage: Some(why.to_string()), ..parsed },
        };
        if text.trim_start().starts_with(['{', '[']) {
            parsed.take_json(&text);
        }
        if parsed.is_empty()
            && (parsed.damage.is_some() || !text.trim_start().starts_with(['{', '[']))
        {
            // YAML can begin with a brace too.
            let mut documents = Vec::new();
            let damage =
                yaml::stream(&text).try_for_each(|one| one.map(|one| documents.push(one))).err();
            parsed.damage =
                damage.map(|why| parsed.damage.take().unwrap_or_else(|| why.to_string()));
            documents.into_iter().for_each(|document| parsed.take(document.into()));
        }
        parsed.check_whole();
        parsed
    }

    /// Parses part of a long stream, whose ADDED events may be anywhere in it. `None` if it holds
    /// anything else.
    pub fn of_events(text: &str, omissions: &Omissions) -> Option<Self> {
        let mut parsed = Self { in_stream: true, ..Self::default() };
        // Only an event's own brace is at the start of a line, however it is laid out.
        let starts = memchr::memmem::find_iter(text.as_bytes(), "\n{").chain([text.len()]);
        let mut from = 0;
        let mut builder = Builder::default();
        for to in starts {
            let piece = &text[std::mem::replace(&mut from, to)..to];
            let mut source = serde_json::Deserializer::from_str(piece);
            match builder.read(&mut source, Some(omissions)) {
                Ok(event) if source.end().is_ok() && is_event(&event) => parsed.take_event(event),
                _ if piece.trim().is_empty() => {}
                // A recording that was cut off, and perhaps carried on.
                Err(error)
                    if piece.contains("\"type\"") && !piece.trim().contains('\n')
                        || error.is_eof() && to == text.len() =>
                {
                    parsed.damaged(format!(
                        "it is not valid JSON: {}",
                        error.to_string().split(" at line").next()?
                    ))
                }
                _ => return None,
            }
        }
        Some(parsed)
    }

    /// Notes damage. Only the first is reported.
    fn damaged(&mut self, why: String) {
        self.damage.get_or_insert(why);
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.events.is_empty() && self.server.is_none()
    }

    /// Takes in each JSON value of a text. After damage, it carries on at the next line that starts
    /// one.
    fn take_json(&mut self, text: &str) {
        let mut offset = 0;
        loop {
            let mut values =
                serde_json::Deserializer::from_str(&text[offset..]).into_iter::<Json>();
            let Err(error) = values.try_for_each(|value| value.map(|value| self.take(value)))
            else {
                return;
            };
            self.damaged(format!("it is not valid JSON: {error}"));
            let bad = text.len() - text[offset + values.byte_offset()..].trim_start().len();
            let Some(next) = text[bad..].find("\n{") else { return };
            offset = bad + next + 1;
        }
    }

    /// Takes in one document: a list, an object, a watch event or a server's version.
    fn take(&mut self, mut document: Json) {
        self.latest = self.latest.max(latest_time(&document));
        if let Json::List(items) = document {
            return items.into_iter().for_each(|item| self.take(item));
        }
        // What a redirect leaves of a command that failed, or that was not asked for `-o yaml`.
        let words = document.as_str().or(document["error"]
            .as_str()
            .filter(|_| document.as_map().is_some_and(|fields| fields.iter().len() == 1)));
        if let Some(words) = words {
            let start: String = words.chars().take(60).collect();
            return self.damaged(format!(
                "it holds text, not objects ({start:?}); capture it again with -o yaml"
            ));
        }
        let servers =
            ["info.gitVersion", "serverVersion.gitVersion"].map(|path| document.text(path));
        if let Some(server) = servers.into_iter().find(|version| !version.is_empty()) {
            self.server = Some(server.to_owned());
        } else if is_event(&document) {
            self.take_event(document);
        } else if let Json::List(items) = document.take("items") {
            self.objects.extend(items.into_iter().filter_map(|item| object(item, &document)));
            // `oc` writes a list's kind after its items.
            if document.get("apiVersion").is_some() && document.get("kind").is_none() {
                self.damaged("its list has no `kind`, so it was cut short".into());
            }
        } else if let Some(object) = object(document, &Json::Null) {
            // Without --output-watch-events, a watch is the same objects over and over.
            let seen = !self.names.insert((
                object.kind().clone(),
                object.namespace().to_owned(),
                object.name().to_owned(),
            ));
            if seen || !self.events.is_empty() {
                self.events.push(WatchEvent { at: None, change: Change::Modified, object });
            } else {
                self.objects.push(object);
            }
        }
    }

    /// Notes damage if an object lacks a `status` that it always has. `oc` writes that last, so the
    /// file was cut short.
    fn check_whole(&mut self) {
        let cut = self.objects.iter().find(|object| match object.kind() {
            kind if *kind == kinds::CLUSTER_VERSION => object.items("status.history").is_empty(),
            kind => {
                (*kind == kinds::CONFIG_POOL || *kind == kinds::NODE)
                    && object.at("status").is_null()
            }
        });
        if let Some(object) = cut.filter(|_| self.events.is_empty() && self.opened.is_none()) {
            self.damaged(format!(
                "{}/{} lacks its status; capture it again",
                object.kind(),
                object.name()
            ));
        }
    }

    /// Takes in one watch event. The ADDED events that open a file are its starting state.
    fn take_event(&mut self, mut event: Json) {
        let at = event.time("at");
        let json = event.take("object");
        if event.get("at").is_some() && at.is_none() {
            self.damaged(format!("the time {} is not RFC 3339", event["at"]));
        }
        let change = match event.text("type") {
            "ADDED" => Change::Added,
            "MODIFIED" => Change::Modified,
            "DELETED" => Change::Deleted,
            "ERROR" => return self.damaged(format!("its watch broke: {}", json.text("message"))),
            _ => return,
        };
        match object(json, &Json::Null) {
            Some(object)
                if change == Change::Added && self.events.is_empty() && !self.in_stream =>
            {
                self.opened = self.opened.max(at);
                self.objects.push(object);
            }
            Some(object) => self.events.push(WatchEvent { at, change, object }),
            None => self.damaged("an event has no object with a kind and a name".into()),
        }
    }
}
