//! A run that release 0.1.0 was interrupted in is resumed by this one.
//!
//! It was stopped just after it had asked for its upgrade. Its sandbox is long gone, so the test
//! brings a new one to the same state, and points the journal at that.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat, Utc};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::site::Site;
use crate::support::{Api, VERSION, items, repository};

const STORED: &str = "tests/released/0.1.0";

/// Rewrites a journal's entries so that they speak of another cluster with the same objects.
struct Relocation<'a> {
    api: &'a Api,
    /// The new cluster's object for each stored UID.
    paths: BTreeMap<String, String>,
    /// Each stored UID and generated name, with what takes its place.
    replacements: BTreeMap<String, String>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

impl Relocation<'_> {
    /// The path of the object that stands for a stored one. A pod has another random suffix.
    fn counterpart(&mut self, stored: &Value) -> String {
        let metadata = &stored["metadata"];
        if let Some(path) = self.paths.get(&text(&metadata["uid"])) {
            return path.clone();
        }
        let version = text(&stored["apiVersion"]);
        let root = if version == "v1" { "api" } else { "apis" };
        let namespace = metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
        let kind = text(&stored["kind"]).to_lowercase();
        let list = format!("/{root}/{version}{}/{kind}s", namespace.unwrap_or_default());
        let key = if metadata["generateName"].is_null() { "name" } else { "generateName" };
        let listed = self.api.get(&list);
        let live = items(&listed["items"]).iter().map(|live| &live["metadata"]).find(|live| {
            live[key] == metadata[key] && !self.replacements.values().any(|uid| live["uid"] == *uid)
        });
        let live = live.unwrap_or_else(|| panic!("{list} has nothing like {}", metadata["name"]));
        for field in ["uid", "name"].into_iter().filter(|field| live[field] != metadata[field]) {
            self.replacements.insert(text(&metadata[field]), text(&live[field]));
        }
        let path = format!("{list}/{}", text(&live["name"]));
        self.paths.insert(text(&metadata["uid"]), path.clone());
        path
    }

    /// Gives an entry the new cluster's revisions. A request is sent again, to that cluster.
    fn follow(&mut self, entry: &mut Value) {
        if let Some(identity) = entry.get_mut("identity") {
            identity["id"] = self.api.get("/api/v1/namespaces/default")["metadata"]["uid"].take();
        } else if let Some(request) = entry.get("request") {
            self.api.send("PATCH", VERSION, request["patch"].clone());
        } else if let Some(mark) = entry.get_mut("mark") {
            let revision = text(&self.api.get("/api/v1/nodes")["metadata"]["resourceVersion"]);
            mark["revision"] = revision.parse::<u64>().unwrap().into();
        } else if let Some(object) = entry.pointer_mut("/object/object") {
            let mut live = self.api.get(&self.counterpart(object));
            object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].take();
        }
    }
}

/// The stored journal, as if it had been written on this cluster a moment ago.
fn relocate(journal: &str, api: &Api) -> String {
    let mut relocation = Relocation { api, paths: BTreeMap::new(), replacements: BTreeMap::new() };
    // The header stays as it is, since the order of its keys matters.
    let (header, entries) = journal.split_once('\n').unwrap();
    let mut relocated = format!("{header}\n");
    let mut ended = DateTime::default();
    for line in entries.lines() {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        relocation.follow(&mut entry);
        ended = entry["at"].as_str().map_or(ended, |at| at.parse::<DateTime<Utc>>().unwrap());
        relocated += &format!("{entry}\n");
    }
    for (stored, live) in &relocation.replacements {
        relocated = relocated.replace(stored, live);
    }
    let shift = chrono::TimeDelta::seconds((Utc::now() - ended).num_seconds() - 1);
    let time = regex::Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
    let later = |found: &regex::Captures| {
        let at = found[0].parse::<DateTime<Utc>>().unwrap() + shift;
        at.to_rfc3339_opts(SecondsFormat::AutoSi, true)
    };
    time.replace_all(&relocated, later).into_owned()
}

#[test]
fn a_run_that_0_1_0_began_is_resumed() {
    let site = Site::small();
    let home = &site.home;
    for folder in ["suites", "profiles", "interrupted/suites"] {
        home.copy(&format!("{STORED}/{folder}"), folder.trim_start_matches("interrupted/"));
    }
    let packed = std::fs::read(repository(STORED).join("interrupted/journal.jsonl.zst")).unwrap();
    let journal = String::from_utf8(zstd::decode_all(&*packed).unwrap()).unwrap();
    // The simulated operators must not act on the request before the journal is in place.
    let up = site.up.as_ref().unwrap();
    up.signal(Signal::SIGSTOP);
    home.write("run/journal.jsonl", relocate(&journal, &site.api));
    up.signal(Signal::SIGCONT);
    home.run("check run").exits(130);

    let run = home.run("resume run").exits(0);
    let steps = items(&run.result["suites"][0]["steps"]);
    assert_eq!(steps.iter().map(|step| &step["verdict"]).collect::<Vec<_>>(), ["passed"; 4]);
    assert_eq!(run.result["clusters"][0]["to"], "4.18.5");
    assert_eq!(run.result["doubts"], json!([]));
    assert_eq!(run.outcome("pools-before-level"), "held");
    assert_eq!(home.read("suites/count"), "tidy\n", "the first step is not run again");
    let requests = run.journal().into_iter().filter(|entry| entry.get("request").is_some());
    assert_eq!(requests.count(), 1, "the upgrade is not asked for again");
    assert_eq!(site.api.get(VERSION)["metadata"]["generation"], 2);
}
