//! Finds the Warning Events about an object.

use std::{collections::HashMap, sync::Arc};

use chrono::TimeDelta;

use crate::{
    journal::{Fields, Object},
    model::Time,
};

/// A controller that backs off repeats itself within this long.
const REPEATS_WITHIN: TimeDelta = TimeDelta::minutes(20);
/// How old an Event may be, where nothing says when the trouble began. It is their usual lifetime.
const LIFETIME: TimeDelta = TimeDelta::hours(1);
/// How long before a condition changes the Event that led to it may have been.
const LEAD: TimeDelta = TimeDelta::minutes(1);

/// A cluster's Warning Events by the kind, namespace and name of their object, the latest first.
pub struct Warnings(HashMap<[String; 3], Vec<Arc<Object>>>);

/// When an Event last happened, by whichever API's fields it has.
fn last_seen(event: &Object) -> Option<Time> {
    let fields =
        ["series.lastObservedTime", "lastTimestamp", "eventTime", "metadata.creationTimestamp"];
    fields.into_iter().find_map(|field| event.time(field))
}

/// An Event's reason, with how often it has happened.
pub fn heading(event: &Object) -> String {
    match event.number("series.count").max(event.number("count")) {
        ..=1 => event.text("reason").to_owned(),
        count => format!("{} ({count} times)", event.text("reason")),
    }
}

impl Warnings {
    pub fn of(mut events: Vec<&Arc<Object>>) -> Self {
        events.retain(|event| event.text("type") == "Warning");
        events.sort_by_cached_key(|event| std::cmp::Reverse(last_seen(event)));
        let mut index = HashMap::<_, Vec<_>>::new();
        for event in events {
            let key = ["kind", "namespace", "name"]
                .map(|key| event.at("involvedObject").text(key).into());
            index.entry(key).or_default().push(event.clone());
        }
        Self(index)
    }

    /// Those that can tell of an object's present trouble, the latest first. With `reasons`, only
    /// those that have one of them.
    pub fn about(
        &self,
        object: &Object,
        reasons: Option<&[String]>,
        since: Option<Time>,
        now: Time,
    ) -> Vec<&Object> {
        let key = [&object.kind().kind, object.namespace(), object.name()].map(Into::into);
        let earliest = since.map_or(now - LIFETIME, |since| since - LEAD);
        let relevant = |event: &&Object| {
            // A kubelet gives a node's name as its UID, and a static pod's hash.
            let uid = event.text("involvedObject.uid");
            let of_predecessor = uid.len() == object.uid().len() && uid != object.uid();
            !of_predecessor
                && last_seen(event).is_none_or(|time| earliest <= time)
                && reasons.is_none_or(|all| all.iter().any(|one| one == event.text("reason")))
        };
        let all = self.0.get(&key).into_iter().flatten().map(|event| &**event);
        let mut found: Vec<_> = all.filter(relevant).collect();
        let latest = found.first().and_then(|event| last_seen(event));
        found.retain(|event| last_seen(event).map(|time| time + REPEATS_WITHIN) >= latest);
        found
    }
}
