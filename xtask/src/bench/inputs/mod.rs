//! Made-up clusters whose objects have the shapes, sizes and variety of real ones. They have no
//! managedFields, since `oc get` leaves those out and an API server adds its own.

mod apps;
mod cluster;
mod events;
pub mod files;
mod hosted;
mod hub;
mod nodes;
mod platform;
mod pods;
mod template;
mod yaml;

use serde_json::{Value, json};

pub use self::{
    cluster::Cluster,
    hosted::{FOLLOWED, secret_name},
    hub::Hub,
};

/// The release of the benchmarks' API servers, and of everything that is said to run on them.
pub const RELEASE: &str = "4.19.5";
const MCO: &str = "machineconfiguration.openshift.io";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Create,
    /// A change to the spec or the metadata.
    Edit,
    Status,
    /// The start of a deletion, which a grace period or a finalizer holds up.
    Terminate,
    Remove,
}

pub struct Change {
    pub verb: Verb,
    /// In milliseconds since 1970.
    pub at: i64,
    /// As JSON, since there are gigabytes of them.
    pub object: String,
}

/// A cluster in which things keep happening. It begins by creating every object.
pub trait Story {
    fn maker(&mut self) -> &mut Maker;
    /// Makes the next few changes, none of which breaks a rule.
    fn advance(&mut self);
    /// Makes a change that breaks one rule, and names it.
    fn violate(&mut self) -> &'static str;
}

/// A story's chance, clock and revisions, and the changes that have yet to be taken.
pub struct Maker {
    random: fastrand::Rng,
    millis: i64,
    /// The mean time between changes, in milliseconds.
    pace: i64,
    revision: u64,
    changes: Vec<Change>,
}

impl Maker {
    /// For files, which are then the same in every run.
    pub fn dated() -> Self {
        Self::at(1_760_000_000_000)
    }

    /// For a live server.
    pub fn current() -> Self {
        Self::at(chrono::Utc::now().timestamp_millis())
    }

    fn at(millis: i64) -> Self {
        let random = fastrand::Rng::with_seed(1);
        Self { random, millis, pace: 0, revision: 4_000_000, changes: Vec::new() }
    }

    /// Sets the clock to the present, to move on by about this much at each change.
    pub fn resume(&mut self, pace: std::time::Duration) {
        self.millis = chrono::Utc::now().timestamp_millis();
        self.pace = pace.as_millis() as i64;
    }

    pub fn take(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    /// Moves on to the next change. Revisions skip, as Leases and other kinds take their share.
    fn next_revision(&mut self) -> String {
        self.millis += self.random.i64(0..=2 * self.pace);
        self.revision += self.random.u64(1..12);
        self.revision.to_string()
    }

    fn record(&mut self, verb: Verb, object: &mut Value) {
        object["metadata"]["resourceVersion"] = self.next_revision().into();
        self.record_text(verb, object.to_string());
    }

    fn record_text(&mut self, verb: Verb, object: String) {
        self.changes.push(Change { verb, at: self.millis, object });
    }

    fn now(&self) -> String {
        self.ago(0)
    }

    fn ago(&self, seconds: i64) -> String {
        let time = chrono::DateTime::from_timestamp(self.millis / 1000 - seconds, 0);
        time.unwrap_or_default().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
    }

    /// Between two hours and two weeks ago.
    fn long_ago(&mut self) -> String {
        let seconds = self.random.i64(7_200..1_200_000);
        self.ago(seconds)
    }

    fn hex(&mut self, digits: usize) -> String {
        let mut text = String::new();
        while text.len() < digits {
            text += &format!("{:032x}", self.random.u128(..));
        }
        text.truncate(digits);
        text
    }

    fn uid(&mut self) -> String {
        let hex = self.hex(32);
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// As Kubernetes ends a generated name.
    fn suffix(&mut self, length: usize) -> String {
        (0..length).map(|_| char::from(self.pick(b"bcdfghjklmnpqrstvwxz2456789"))).collect()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn word(&mut self) -> &'static str {
        self.pick(&[
            "audit", "backup", "billing", "broker", "cache", "catalog", "cert", "cloud", "config",
            "console", "dns", "egress", "gateway", "identity", "image", "index", "ingress",
            "ledger", "metrics", "network", "policy", "proxy", "queue", "registry", "report",
            "route", "search", "session", "snapshot", "storage", "token", "webhook",
        ])
    }

    fn words(&mut self) -> String {
        format!("{}-{}", self.word(), self.word())
    }

    fn image(&mut self) -> String {
        format!("registry.example.com/openshift-release/ocp-components@sha256:{}", self.hex(64))
    }

    /// A list of a length in this range.
    fn list(
        &mut self,
        lengths: std::ops::RangeInclusive<usize>,
        mut item: impl FnMut(&mut Self, usize) -> Value,
    ) -> Vec<Value> {
        (0..self.random.usize(lengths)).map(|index| item(self, index)).collect()
    }

    /// A condition that has been so for long.
    fn condition(&mut self, (kind, status, reason, message): Condition) -> Value {
        json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": self.long_ago()})
    }

    fn conditions(&mut self, all: &[Condition]) -> Vec<Value> {
        all.iter().map(|one| self.condition(*one)).collect()
    }

    fn set_condition(&self, object: &mut Value, (kind, status, reason, message): Condition) {
        for condition in conditions_of(object).filter(|condition| condition["type"] == kind) {
            if condition["status"] != status {
                condition["lastTransitionTime"] = self.now().into();
            }
            condition["status"] = status.into();
            condition["reason"] = reason.into();
            condition["message"] = message.into();
        }
    }
}

/// Its type, status, reason and message.
type Condition<'a> = (&'a str, &'a str, &'a str, &'a str);

fn conditions_of(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object["status"]["conditions"].as_array_mut().into_iter().flatten()
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn add(number: &mut Value, more: i64) {
    *number = (number.as_i64().unwrap_or_default() + more).into();
}
