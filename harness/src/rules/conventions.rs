//! What the status of an object of any kind says of its health, by Kubernetes' conventions.

use std::{fmt, sync::LazyLock};

use regex::Regex;

use crate::model::{Time, Tree, json::Fields};

/// The fields of a condition that [`describe`] reads.
pub const DESCRIBED: [&str; 4] = ["type", "status", "reason", "message"];

/// Every field that [`trouble`] reads. Of a condition, that is the described fields and
/// `lastTransitionTime`.
pub const FIELDS: [&str; 21] = [
    "metadata.generation",
    "spec.paused",
    "spec.replicas",
    "spec.running",
    "spec.runStrategy",
    "spec.suspend",
    "status.completionTime",
    "status.completionTimestamp",
    "status.conditions",
    "status.finishedAt",
    "status.health",
    "status.lastTransitionTime",
    "status.lastUpdated",
    "status.lastUpdateTime",
    "status.message",
    "status.observedGeneration",
    "status.parents",
    "status.phase",
    "status.reason",
    "status.state",
    "status.status",
];

/// How bad an object's trouble is, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// It does not work.
    Failed,
    /// It is a task that ran once, and did not succeed.
    Finished,
    /// It does not work yet, and says that it is on its way.
    Unsettled,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What is wrong with an object.
#[derive(Debug)]
pub struct Trouble {
    pub level: Level,
    /// The gravest sign, in the object's own words.
    pub says: String,
    /// The message of every sign, one to a line.
    pub messages: String,
    /// When the first sign of that gravity appeared, if the object says.
    pub since: Option<Time>,
}

/// The words by which controllers say how an object is.
struct Vocabulary {
    /// Conditions that sum an object up, and are True when it is well.
    works: Regex,
    /// Conditions that sum an object up, and are True when it is not.
    fails: Regex,
    /// The same two, for conditions about one part of an object.
    part_works: Regex,
    part_fails: Regex,
    /// Reasons and phases.
    failed: Regex,
    under_way: Regex,
    switched_off: Regex,
}

static WORDS: LazyLock<Vocabulary> = LazyLock::new(|| {
    let pattern = |source| Regex::new(source).expect("the pattern is valid");
    Vocabulary {
        works: pattern(
            "^(Ready|Available|Healthy|Established|Synced|Accepted|Programmed|ResolvedRefs|Admitted|Installed|Deployed|Released|Reconciled|Succeeded|Valid)$",
        ),
        fails: pattern(
            "^(Degraded|Stalled|Failed|Failing|Failure|Error|Errored|Blocked|NotReady|Unavailable|Unhealthy)$",
        ),
        part_works: pattern("(Ready|Available|Healthy|Succeeded|Valid|Synced|Reconciled)$"),
        part_fails: pattern("(Degraded|Stalled|Failed|Failure|Error|NotReady|Unhealthy)$"),
        failed: pattern(
            "(?i-u)fail|error|exceeded|timeout|timedout|backoff|degraded|unhealthy|^(lost|red|notready|stalled)$",
        ),
        under_way: pattern(
            "(?i-u)progress|pending|waiting|(reconcil|upgrad|updat|roll|creat|provision|install|initializ|start|scal|migrat|issu|deploy|terminat|rebalanc)ing",
        ),
        switched_off: pattern(
            "(Suspended|Paused|Hibernat[a-z]+|Disabled|ScaledToZero|NotRequired|NotApplicable)$|^(Stopped|Removed|Unmanaged|Inactive|Idle|NoTraffic|Completed|Superseded)$",
        ),
    }
});

/// A condition in the cluster's own words: `Degraded=True (Reason): message`.
pub fn describe(condition: &impl Fields) -> String {
    let [kind, status, reason, message] = DESCRIBED.map(|key| condition.text(key));
    if [status, reason, message] == [""; 3] {
        return format!("{kind} is not reported");
    }
    with_cause(format!("{kind}={status}"), reason, message)
}

fn with_cause(mut text: String, reason: &str, message: &str) -> String {
    if !reason.is_empty() {
        text += &format!(" ({reason})");
    }
    if !message.is_empty() {
        text += &format!(": {message}");
    }
    text
}

/// One thing in a status that is not as it should be.
struct Sign<'a> {
    level: Level,
    /// Whether it is about one part of the object only.
    partial: bool,
    says: String,
    message: &'a str,
    since: Option<Time>,
}

fn sign_of_condition(condition: &impl Fields) -> Option<Sign<'_>> {
    let [kind, status, reason] = ["type", "status", "reason"].map(|key| condition.text(key));
    let inverted = WORDS.fails.is_match(kind) || WORDS.part_fails.is_match(kind);
    let under_way = WORDS.under_way.is_match(reason) && !WORDS.failed.is_match(reason);
    let level = match status {
        _ if WORDS.switched_off.is_match(reason) => return None,
        "True" if inverted && under_way && kind == "NotReady" => Level::Unsettled,
        "True" if inverted => Level::Failed,
        "False" if kind == "Progressing" && WORDS.failed.is_match(reason) => Level::Failed,
        _ if inverted || !(WORDS.works.is_match(kind) || WORDS.part_works.is_match(kind)) => {
            return None;
        }
        "False" if !under_way => Level::Failed,
        "False" | "Unknown" => Level::Unsettled,
        _ => return None,
    };
    Some(Sign {
        level,
        partial: !(WORDS.works.is_match(kind)
            || WORDS.fails.is_match(kind)
            || kind == "Progressing"),
        says: describe(condition),
        message: condition.text("message"),
        since: condition.time("lastTransitionTime"),
    })
}

/// The sign in a field such as `status.phase`, if it holds one word.
fn sign_of_phase<'a>(status: &'a impl Fields, field: &str) -> Option<Sign<'a>> {
    let phase = Some(status.text(field)).filter(|phase| !phase.contains(' '))?;
    let level = if WORDS.failed.is_match(phase) {
        Level::Failed
    } else {
        WORDS.under_way.is_match(phase).then_some(Level::Unsettled)?
    };
    let message = status.text(if field == "health.status" { "health.message" } else { "message" });
    let times =
        ["health.lastTransitionTime", "lastTransitionTime", "lastUpdateTime", "lastUpdated"];
    Some(Sign {
        level,
        partial: level == Level::Unsettled,
        says: with_cause(format!("{field} is {phase}"), status.text("reason"), message),
        message,
        since: times.into_iter().find_map(|key| status.time(key)),
    })
}

/// Whether somebody has turned an object off, so that it is not meant to work.
fn is_switched_off(spec: &impl Fields) -> bool {
    spec.flag("suspend")
        || spec.flag("paused")
        || spec.at("replicas").as_i64() == Some(0)
        || spec.at("running").as_bool() == Some(false)
        || spec.text("runStrategy") == "Halted"
}

/// What is wrong with an object, if anything is.
pub fn trouble(object: &impl Fields) -> Option<Trouble> {
    let status = object.at("status");
    if is_switched_off(object.at("spec")) {
        return None;
    }
    // A route of the Gateway API has conditions for each of its gateways.
    let holders = std::iter::once(status).chain(status.items("parents"));
    let conditions: Vec<_> = holders.flat_map(|holder| holder.items("conditions")).collect();
    let mut signs: Vec<_> = conditions.iter().filter_map(|one| sign_of_condition(*one)).collect();
    let phases = ["phase", "state", "status", "health", "health.status"];
    signs.extend(phases.into_iter().filter_map(|field| sign_of_phase(status, field)));
    // Where a condition sums the object up, that decides, and the parts only add their words.
    let summed_up = conditions.iter().any(|one| WORDS.works.is_match(one.text("type")));
    let deciding = || signs.iter().filter(|sign| !(summed_up && sign.partial));
    let Some(level) = deciding().map(|sign| sign.level).min() else {
        return unobserved(object);
    };
    let gravest = || deciding().filter(|sign| sign.level == level);
    let ended = ["completionTime", "completionTimestamp", "finishedAt"];
    let ended = ended.into_iter().find_map(|key| status.time(key));
    let messages: Vec<_> = signs.iter().map(|sign| sign.message).collect();
    let any_time = || signs.iter().filter_map(|sign| sign.since).min();
    Some(Trouble {
        level: if ended.is_some() { Level::Finished } else { level },
        says: gravest().min_by_key(|sign| sign.message.is_empty())?.says.clone(),
        messages: messages.join("\n"),
        since: gravest().filter_map(|sign| sign.since).min().or(ended).or_else(any_time),
    })
}

/// The trouble of a spec that its controller has not looked at.
fn unobserved(object: &impl Fields) -> Option<Trouble> {
    let observed = object.at("status.observedGeneration").as_i64().filter(|seen| *seen > 0)?;
    let generation = object.number("metadata.generation");
    (observed < generation).then(|| Trouble {
        level: Level::Unsettled,
        says: format!("its controller has seen generation {observed}, and not {generation}"),
        messages: String::new(),
        since: None,
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::{Level::*, *};

    /// An object with conditions that are written as `Type Status Reason`, with commas between.
    fn with(conditions: &str) -> Value {
        let condition = |text: &str| {
            let words: Vec<_> = text.split(' ').collect();
            json!({"type": words[0], "status": words[1], "reason": words.get(2)})
        };
        json!({"status": {"conditions": conditions.split(", ").map(condition).collect::<Value>()}})
    }

    #[rstest]
    #[case(with("Ready True, Degraded False"), None)]
    #[case(with("Ready False NoQuorum"), Some(Failed))]
    #[case(with("Ready True, Degraded True"), Some(Failed))]
    #[case(with("Ready False Upgrading"), Some(Unsettled))]
    #[case(with("Ready False UpgradingFailed"), Some(Failed))]
    #[case(with("Ready False Upgrading, Stalled True"), Some(Failed))]
    #[case(with("Ready Unknown"), Some(Unsettled))]
    #[case(with("Ready False Hibernating"), None)]
    #[case(with("Ready True, BackupReady False"), None)]
    #[case(with("BackupReady False"), Some(Failed))]
    #[case(with("DiskNotReady False, Progressing False AsExpected"), None)]
    #[case(with("Available True, Progressing False ProgressDeadlineExceeded"), Some(Failed))]
    #[case(json!({"status": {"phase": "Error"}}), Some(Failed))]
    #[case(json!({"status": {"state": "Provisioning"}}), Some(Unsettled))]
    #[case(json!({"status": {"status": "no errors found"}}), None)]
    #[case(json!({"status": {"health": {"status": "Degraded"}}}), Some(Failed))]
    #[case(json!({"status": {"phase": "Failed", "completionTime": "2025-07-01T00:00:00Z"}}), Some(Finished))]
    #[case(json!({"spec": {"suspend": true}, "status": {"phase": "Failed"}}), None)]
    #[case(json!({"metadata": {"generation": 3}, "status": {"observedGeneration": 2}}), Some(Unsettled))]
    #[case(json!({"status": {"parents": [with("Accepted False")["status"]]}}), Some(Failed))]
    #[case(json!({"status": {"conditions": "none", "phase": 3}}), None)]
    fn reads_the_conventions(#[case] object: Value, #[case] expected: Option<Level>) {
        assert_eq!(trouble(&object).map(|trouble| trouble.level), expected);
    }
}
