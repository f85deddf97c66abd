//! One file's objects and watch events, whichever tool wrote them.

mod pieces;

use std::{collections::BTreeSet, sync::Arc};

use super::{
    damage::Damage,
    limits::{self, Aliases, MAX_TEXT_BYTES, OverLimit},
    long_lists::Split,
    stray::{Cleaned, Says, StrayLine, clean},
};
use crate::{
    journal::{Change, Fields, Object},
    model::{
        GroupKind, Json, Time, Tree,
        json::{Builder, Omissions},
        kinds, parse_time, yaml,
    },
    observe::{
        prune::{has_bulk, unseen_bulk},
        redact::redact,
        removed_apis::{self, ApiUse},
        series::Alert,
    },
    rules::Footprint,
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
    pub uses: Vec<ApiUse>,
    /// When a stream began.
    pub opened: Option<Time>,
    pub server: Option<String>,
    pub latest: Option<Time>,
    /// What is wrong with the file. All that came before the damage is kept.
    pub damage: Vec<Damage>,
    /// The prompts and warnings that were left out.
    pub strays: Vec<StrayLine>,
    /// Whether it holds an object or a list, even one that is of no use.
    has_objects: bool,
    /// Whether it is long enough to hold a value that is over the limit.
    is_long: bool,
    /// What is left out of the pods and nodes in its lists.
    bulk: Option<Arc<Omissions>>,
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

/// Makes a redacted object of some JSON, and adds the uses of removed APIs that redaction would hide.
fn object(json: Json, list: &Json, uses: &mut Vec<ApiUse>) -> Option<Arc<Object>> {
    let json = typed(json, list)?;
    uses.extend(removed_apis::in_object(&json));
    finished(json)
}

/// Gives an object its kind. `list` is the list that holds it, whose items may not say what they are.
fn typed(mut json: Json, list: &Json) -> Option<Json> {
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
    Some(json)
}

/// Mends what other tools do to an object, and redacts it.
fn finished(mut json: Json) -> Option<Arc<Object>> {
    // YAML that has been through another tool may have lost the quotes around `True`.
    if let Some(Json::List(conditions)) =
        json.get_mut("status").and_then(|status| status.get_mut("conditions"))
    {
        for status in conditions.iter_mut().filter_map(|condition| condition.get_mut("status")) {
            if let Json::Bool(flag) = *status {
                *status = if flag { "True" } else { "False" }.into();
            }
        }
    }
    if json.text("apiVersion").starts_with("events.k8s.io/") {
        as_core_event(&mut json);
    }
    redact(&mut json);
    Object::new(json).ok().map(Arc::new)
}

/// Gives an Event of events.k8s.io the fields that the core API shows for it. The two are one object.
fn as_core_event(event: &mut Json) {
    event["apiVersion"] = "v1".into();
    for (own, core) in [
        ("regarding", "involvedObject"),
        ("note", "message"),
        ("reportingController", "reportingComponent"),
        ("deprecatedCount", "count"),
        ("deprecatedFirstTimestamp", "firstTimestamp"),
        ("deprecatedLastTimestamp", "lastTimestamp"),
        ("deprecatedSource", "source"),
    ] {
        event[core] = event.take(own);
    }
}

/// Takes the items out of a document, if it is a list.
fn take_items(document: &mut Json) -> Option<Vec<Json>> {
    // Ansible's `k8s_info` has its own name for them.
    let key = if document.get("api_found").is_some() { "resources" } else { "items" };
    let is_typed = document.text("kind").ends_with("List") && document.get(key).is_some();
    match document.take(key) {
        Json::List(items) => Some(items.into()),
        // Go writes an empty list so.
        Json::Null if is_typed => Some(Vec::new()),
        _ => None,
    }
}

/// Whether a document is a watch event.
fn is_event(document: &Json) -> bool {
    document.get("object").is_some() && document.get("type").is_some()
}

impl ParsedFile {
    /// Parses a whole file of JSON or YAML. Of a long one, it keeps no more than `seen` needs.
    pub fn of(bytes: &[u8], seen: Option<&dyn Fn() -> Footprint>) -> Self {
        let is_long = bytes.len() > MAX_TEXT_BYTES;
        let bulk = seen.filter(|_| is_long).map(|seen| unseen_bulk(&seen()).into());
        let mut parsed = Self { is_long, bulk, ..Self::default() };
        // A pod's log in a dump may hold any bytes at all.
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let Cleaned { text, strays, is_json, is_cut } = clean(&text);
        let (errors, strays): (Vec<_>, _) =
            strays.into_iter().partition(|line| line.says == Says::Error);
        parsed.strays = strays;
        if let Err(limit) = parsed.take_text(&text, is_json) {
            parsed.damage = vec![limit.into()];
        }
        parsed.damage.extend(errors.into_iter().map(|line| Damage::Error(line.text)));
        if is_cut {
            parsed.malformed("it was cut short in the middle of a log; capture it again".into());
        }
        parsed.check_whole(!is_json && !text.ends_with('\n'));
        if parsed.damage.is_empty() && !parsed.has_objects && parsed.server.is_none() {
            let is_content =
                |line: &&str| !line.is_empty() && !line.starts_with(['#']) && *line != "---";
            let first = text.lines().map(str::trim).find(is_content);
            let start = first.map(|line| line.chars().take(60).collect());
            let says_none = parsed.strays.iter().any(|line| line.says == Says::NoResources);
            let empty = if says_none { Damage::EmptyList } else { Damage::Empty };
            parsed.damage.push(start.map_or(empty, Damage::NoObjects));
        }
        parsed
    }

    /// Reads the alerts among the metrics of an old Insights archive.
    pub fn of_metrics(bytes: &[u8]) -> Self {
        let mut parsed = Self::default();
        parsed.take_alerts(&Alert::in_metrics(&String::from_utf8_lossy(bytes)));
        parsed
    }

    fn take_alerts(&mut self, alerts: &[Alert]) {
        self.has_objects = true;
        self.objects.extend(alerts.iter().filter_map(Alert::object));
    }

    /// Takes in each document of a text.
    fn take_text(&mut self, text: &str, is_json: bool) -> Result<(), OverLimit> {
        if is_json {
            limits::check_json(text)?;
            self.take_json(text);
            // YAML can begin with a brace too.
            if self.has_objects || !matches!(self.damage[..], [Damage::Malformed(_), ..]) {
                return Ok(());
            }
        }
        let split = (limits::check_yaml(text)? == Aliases::None).then(|| Split::of(text));
        let text = split.as_ref().map_or(text, |split| &split.rest);
        split
            .iter()
            .flat_map(Split::pieces)
            .map(|piece| piece.text)
            .chain([text])
            .try_for_each(limits::check_yaml_piece)?;
        let as_json = std::mem::take(&mut self.damage);
        for document in yaml::stream(text) {
            match document.map(Json::from) {
                Ok(list)
                    if let Some(pieces) = split.as_ref().and_then(|all| all.pieces_of(&list)) =>
                {
                    self.take_long_list(&list, pieces)
                }
                Ok(document) => self.take(document),
                Err(why) if as_json.is_empty() => self.malformed(why.to_string()),
                Err(_) => self.damage.clone_from(&as_json),
            }
        }
        Ok(())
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
                    parsed.malformed(format!(
                        "it is not valid JSON: {}",
                        error.to_string().split(" at line").next()?
                    ))
                }
                _ => return None,
            }
        }
        Some(parsed)
    }

    /// Notes that part of the file cannot be read. Only the first such part is reported.
    fn malformed(&mut self, why: String) {
        if !self.damage.iter().any(|damage| matches!(damage, Damage::Malformed(_))) {
            self.damage.push(Damage::Malformed(why));
        }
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
            self.malformed(format!("it is not valid JSON: {error}"));
            let bad = text.len() - text[offset + values.byte_offset()..].trim_start().len();
            let Some(next) = text[bad..].find("\n{") else { return };
            offset = bad + next + 1;
        }
    }

    /// Takes in one document: a list, an object, a watch event or a server's version.
    fn take(&mut self, mut document: Json) {
        if self.is_long && limits::has_long_text(&document) {
            return self.damage.push(OverLimit::Text.into());
        }
        if let Json::List(items) = document {
            self.damage.extend(items.is_empty().then_some(Damage::EmptyList));
            return items.into_iter().for_each(|item| self.take(item));
        }
        self.latest = self.latest.max(latest_time(&document));
        if document["kind"] == "Status" && document["status"] == "Failure" {
            return self.damage.push(Damage::Error(document.text("message").to_owned()));
        } else if !document.at("Items.0.Status").is_null() {
            return self.damage.push(Damage::OldKubectl);
        }
        let servers =
            ["info.gitVersion", "serverVersion.gitVersion"].map(|path| document.text(path));
        if let Some(server) = servers.into_iter().find(|version| !version.is_empty()) {
            self.server = Some(server.to_owned());
        } else if let Some(alerts) =
            Alert::in_answer(&document).or_else(|| Some(vec![Alert::read(&document)?]))
        {
            self.take_alerts(&alerts);
        } else if is_event(&document) {
            self.take_event(document);
        } else if let Some(items) = take_items(&mut document) {
            self.damage.extend(items.is_empty().then_some(Damage::EmptyList));
            items.into_iter().for_each(|item| self.take_item(item, &document));
            self.check_list(&document);
        } else if let Some(object) = object(document, &Json::Null, &mut self.uses) {
            self.has_objects = true;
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

    fn take_item(&mut self, item: Json, list: &Json) {
        let Some(whole) = object(item, list, &mut self.uses) else { return };
        let bulk = self.bulk.as_ref().filter(|_| has_bulk(whole.kind()));
        self.objects.push(bulk.map_or_else(|| whole.clone(), |bulk| whole.pruned(bulk).into()));
    }

    /// Notes what is wrong with a list, apart from its items.
    fn check_list(&mut self, list: &Json) {
        self.has_objects = true;
        if !list.text("metadata.continue").is_empty() {
            self.malformed("it holds only one page of its list; capture it with no limit".into());
        }
        // `oc` writes a list's kind after its items.
        if list.get("apiVersion").is_some() && list.get("kind").is_none() {
            self.malformed("its list has no `kind`, so it was cut short".into());
        }
    }

    /// Notes damage if an object lacks a `status` that it always has. `oc` writes that last, so the
    /// file was cut short. One that `stops_in_mid_line` may have lost only the end of it.
    fn check_whole(&mut self, stops_in_mid_line: bool) {
        let last = self.objects.last().filter(|_| stops_in_mid_line);
        let lacks_status = |object: &&Arc<Object>| match object.kind() {
            kind if *kind == kinds::CLUSTER_VERSION => object.items("status.history").is_empty(),
            kind if *kind == kinds::OPERATOR
                && last.is_some_and(|last| Arc::ptr_eq(last, object)) =>
            {
                let lacks =
                    |kind| !["True", "False", "Unknown"].contains(&object.condition(kind).status());
                object.at("status.versions").is_null()
                    && (lacks("Available") || lacks("Degraded") || lacks("Progressing"))
            }
            kind => {
                [kinds::CONFIG_POOL, kinds::NODE, kinds::OPERATOR].contains(kind)
                    && object.at("status").is_null()
            }
        };
        let is_stream = !self.events.is_empty() || self.opened.is_some();
        if let Some(object) = self.objects.iter().find(lacks_status).filter(|_| !is_stream) {
            self.damage.push(Damage::NoStatus {
                kind: object.kind().clone(),
                name: object.name().to_owned(),
                created: object.time("metadata.creationTimestamp").filter(|_| last.is_none()),
            });
        }
    }

    /// Takes in one watch event. The ADDED events that open a file are its starting state.
    fn take_event(&mut self, mut event: Json) {
        self.has_objects = true;
        let at = event.time("at");
        let json = event.take("object");
        if event.get("at").is_some() && at.is_none() {
            self.malformed(format!("the time {} is not RFC 3339", event["at"]));
        }
        let change = match &*compact_str::CompactString::from_str_to_uppercase(event.text("type")) {
            "ADDED" => Change::Added,
            "MODIFIED" => Change::Modified,
            "DELETED" => Change::Deleted,
            "BOOKMARK" => return,
            "ERROR" => return self.malformed(format!("its watch broke: {}", json.text("message"))),
            other => {
                let why = format!("an event's type is {other:?}, not ADDED, MODIFIED or DELETED");
                return self.malformed(why);
            }
        };
        match typed(json, &Json::Null).and_then(finished) {
            Some(object)
                if change == Change::Added && self.events.is_empty() && !self.in_stream =>
            {
                self.opened = self.opened.max(at);
                self.objects.push(object);
            }
            Some(object) => self.events.push(WatchEvent { at, change, object }),
            None => self.malformed("an event has no object with a kind and a name".into()),
        }
    }
}
