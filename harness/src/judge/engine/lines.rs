//! Rules over logs. To such a rule a log is one object, which each matching line changes.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Judge, Sink, look::Occasion};
use crate::{
    journal::{Fields, Object},
    judge::Trigger,
    model::{ClusterName, ObjectRef, kinds},
};

/// How many earlier matches a rule can look back on.
const MEMORY: usize = 32;

impl Judge {
    pub(super) fn line(&mut self, cluster: &ClusterName, source: &str, line: &str, sink: Sink) {
        let at = ObjectRef::new(cluster, &kinds::LOG, "", source);
        for index in 0..self.ledgers.len() {
            let rule = &self.ledgers[index].rule;
            let here = self
                .setting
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
            let key = (index, at.clone());
            let old = self.cases.get(&key).map(|case| case.latest.clone());
            let earlier: Vec<_> = old
                .iter()
                .flat_map(|old| old.items("earlier").iter().chain([old.at("match")]))
                .collect();
            let state = json!({
                "apiVersion": "uplevel/v1",
                "kind": "Log",
                "metadata": {"name": source},
                "line": line,
                "match": groups,
                "earlier": earlier[earlier.len().saturating_sub(MEMORY)..],
            });
            let Ok(object) = Object::new(state).map(Arc::new) else { continue };
            match self.cases.get_mut(&key) {
                Some(case) => case.latest = object.clone(),
                None => self.open_case(&key, &object),
            }
            let object_at = at.clone();
            let new = Some(object.clone());
            self.trigger = Some(Arc::new(Trigger {
                at: self.setting.now,
                object: object_at,
                old: old.clone(),
                new,
            }));
            self.look(&key, Occasion::Changed(old.as_ref().unwrap_or(&object)), sink);
        }
    }
}
