//! Rules over logs. To such a rule a log is one object, which each matching line changes.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::state::{Judge, Occasion, Sink, StateKey};
use crate::{
    journal::{Fields, Object},
    judge::Trigger,
    model::{ClusterName, ObjectRef, kinds},
    rules::Check,
};

/// How many earlier matches a rule can look back on.
const EARLIER_MATCHES: usize = 32;

impl Judge {
    /// Notes that a log was read. A rule that forbids some line has then held, if none comes.
    pub(super) fn log_read(&mut self, cluster: &ClusterName, source: &str) {
        let at = ObjectRef::new(cluster, &kinds::LOG, "", source);
        let role = self.context.world.cluster(cluster).map(|cluster| cluster.role);
        for rule_state in &mut self.rules {
            let rule = &rule_state.rule;
            rule_state.exercised |= rule.spec.target.matches(&at)
                && role.is_some_and(|role| rule.query.selection.covers(role))
                && rule.guard.is_none()
                && (rule_state.judges_changes() || matches!(rule.check, Check::AtEnd(_)));
        }
    }

    /// Evaluates each rule whose pattern matches a line of this log.
    pub(super) fn log_line(&mut self, cluster: &ClusterName, source: &str, line: &str, sink: Sink) {
        let at = ObjectRef::new(cluster, &kinds::LOG, "", source);
        for index in 0..self.rules.len() {
            let rule = &self.rules[index].rule;
            let here = self
                .context
                .world
                .cluster(cluster)
                .is_some_and(|c| rule.query.selection.covers(c.role));
            let Some(pattern) =
                rule.pattern.as_ref().filter(|_| here && rule.spec.target.matches(&at))
            else {
                continue;
            };
            let Some(found) = pattern.captures(line) else { continue };
            let group = |name: &str| {
                (name.to_owned(), Value::from(found.name(name).map_or("", |group| group.as_str())))
            };
            let groups: Map<_, _> = pattern.capture_names().flatten().map(group).collect();
            let key = StateKey { rule: index, object: at.clone().into() };
            let old = self.objects.get(&key).map(|state| state.latest.clone());
            let earlier: Vec<_> = old
                .iter()
                .flat_map(|old| old.items("earlier").iter().chain([old.at("match")]))
                .collect();
            let log = json!({
                "apiVersion": "uplevel/v1",
                "kind": "Log",
                "metadata": {"name": source},
                "line": line,
                "match": groups,
                "count": old.as_ref().map_or(0, |old| old.number("count")) + 1,
                "since": self.context.first_read(cluster),
                "earlier": earlier[earlier.len().saturating_sub(EARLIER_MATCHES)..],
            });
            let Ok(object) = Object::new(log).map(Arc::new) else { continue };
            match self.objects.get_mut(&key) {
                Some(state) => state.latest = object.clone(),
                None => self.start_tracking(&key, &object),
            }
            let new = Some(object.clone());
            self.trigger = Some(Arc::new(Trigger {
                at: self.context.now,
                object: at.clone(),
                old: old.clone(),
                new,
            }));
            self.evaluate(&key, Occasion::Changed(old.as_ref().unwrap_or(&object)), sink);
        }
    }
}
