//! Prometheus's series as objects: alerts, in each form in which they are served or saved, and samples.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::redact::redact;
use crate::{
    journal::{Fields, Object},
    model::{GroupKind, Json, Time, Tree, kinds},
};

/// The labels that say where a series was read, or what state it is in, and not which one it is.
const INCIDENTAL: [&str; 4] =
    ["alertstate", "prometheus", "prometheus_replica", "openshift_io_alert_source"];

/// The labels of one series.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Labels(BTreeMap<String, String>);

impl Labels {
    pub fn of(map: &Json) -> Self {
        let pairs = map.entries().into_iter().flatten();
        Self(pairs.filter_map(|(key, value)| Some((key.into(), value.as_str()?.into()))).collect())
    }

    /// Those that tell one alert from another, wherever it was read.
    pub fn of_alert(mut self) -> Self {
        self.0.retain(|key, _| key != "__name__" && !INCIDENTAL.contains(&&**key));
        self
    }

    fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    /// The object for this series. Its namespace is a hash, which tells it from others of its name.
    fn object(&self, kind: &GroupKind, name: &str, mut fields: Value) -> Option<Arc<Object>> {
        let hash = hex::encode(&Sha256::digest(json!(self).to_string())[..6]);
        fields["apiVersion"] = "uplevel/v1".into();
        fields["kind"] = (*kind.kind).into();
        fields["metadata"] = json!({"name": name, "namespace": hash, "labels": self});
        fields["labels"] = json!(self);
        let mut json = Json::from(fields);
        redact(&mut json);
        Object::new(json).ok().map(Arc::new)
    }

    /// One sample of a query. `late` is how long ago it was taken, if it comes from the history.
    pub fn sample(&self, name: &str, value: f64, late: chrono::TimeDelta) -> Option<Arc<Object>> {
        // JSON has no infinity.
        let value = value.clamp(f64::MIN, f64::MAX);
        let fields = json!({"value": value, "lateMilliseconds": late.num_milliseconds()});
        self.object(&kinds::METRIC, name, fields)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AlertState {
    /// Its expression is true, but has not been for long enough.
    Pending,
    Firing,
}

/// One series of one alert.
#[derive(Clone, Debug)]
pub struct Alert {
    pub labels: Labels,
    annotations: Labels,
    pub state: AlertState,
    pub active_at: Option<Time>,
    /// When it last fired, if it is known only from the history.
    pub ended_at: Option<Time>,
}

impl Alert {
    /// One that is known only by its series of `ALERTS`, which has no annotations.
    pub fn firing(labels: Labels, active_at: Option<Time>) -> Self {
        let (labels, annotations) = (labels.of_alert(), Labels::default());
        Self { labels, annotations, state: AlertState::Firing, active_at, ended_at: None }
    }

    /// Reads one of Prometheus's alerts, or one of Alertmanager's, which are all firing.
    pub fn read(entry: &Json) -> Option<Self> {
        entry.at("labels.alertname").as_str()?;
        let state = match entry.text("state") {
            "pending" => AlertState::Pending,
            "firing" => AlertState::Firing,
            _ => entry.get("startsAt").map(|_| AlertState::Firing)?,
        };
        let active_at = entry.time("activeAt").or(entry.time("startsAt"));
        let annotations = Labels::of(entry.at("annotations"));
        Some(Self { annotations, state, ..Self::firing(Labels::of(entry.at("labels")), active_at) })
    }

    /// The alerts in an answer to `/api/v1/alerts` or `/api/v1/rules`, if it is one.
    pub fn in_answer(answer: &Json) -> Option<Vec<Self>> {
        let data = Some(answer.at("data")).filter(|_| answer["status"] == "success")?;
        data.get("alerts").or(data.get("groups"))?;
        let rules = data.items("groups").iter().flat_map(|group| group.items("rules"));
        let entries = rules.chain([data]).flat_map(|holder| holder.items("alerts"));
        Some(entries.filter_map(Self::read).collect())
    }

    /// The alerts in the metrics of an old Insights archive.
    pub fn in_metrics(text: &str) -> Vec<Self> {
        let firing = exposed(text, "ALERTS").filter(|one| one.label("alertstate") == "firing");
        firing.map(|sample| Self::firing(sample.labels, None)).collect()
    }

    pub fn object(&self) -> Option<Arc<Object>> {
        let Self { labels, annotations, state, active_at, ended_at } = self;
        let texts = ["description", "message", "summary"].map(|key| annotations.get(key).trim());
        let own = labels.0.iter().filter(|(key, _)| *key != "alertname");
        let own: Vec<_> = own.map(|(key, value)| format!("{key}={value}")).collect();
        let summary =
            texts.into_iter().find(|text| !text.is_empty()).map_or(own.join(", "), Into::into);
        let fields = json!({
            "annotations": annotations, "state": state, "summary": summary,
            "activeAt": active_at.map(|time| time.format("%FT%T%.3fZ").to_string()).unwrap_or_default(),
            "endedAt": ended_at,
        });
        labels.object(&kinds::ALERT, labels.get("alertname"), fields)
    }
}

/// One line of Prometheus's text format.
pub struct Exposed {
    labels: Labels,
    pub value: f64,
}

impl Exposed {
    pub fn label(&self, key: &str) -> &str {
        self.labels.get(key)
    }
}

/// The samples of one metric, in Prometheus's text format.
pub fn exposed<'a>(text: &'a str, metric: &'a str) -> impl Iterator<Item = Exposed> + 'a {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(\w+)=("(?:[^"\\]|\\.)*")"#).expect("the pattern is valid"));
    let starts = memchr::memmem::find_iter(text.as_bytes(), metric);
    starts.filter(|at| *at == 0 || text.as_bytes()[at - 1] == b'\n').filter_map(|at| {
        let line = text[at + metric.len()..].lines().next()?;
        let (labels, rest) = line.strip_prefix('{')?.rsplit_once('}')?;
        let pairs = LABEL.captures_iter(labels);
        let pairs =
            pairs.filter_map(|pair| Some((pair[1].into(), serde_json::from_str(&pair[2]).ok()?)));
        let value = rest.split_whitespace().next()?.parse().ok()?;
        Some(Exposed { labels: Labels(pairs.collect()), value })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alert_is_the_same_object_wherever_it_was_read() {
        let labels = json!({"alertname": "Down", "note": "a \"b\"}"});
        let served = json!({"labels": labels, "state": "firing"});
        let mut routed = json!({"labels": labels, "startsAt": "2025-01-01T00:00:00Z"});
        routed["labels"]["prometheus"] = "monitoring/k8s".into();
        let text = r#"ALERTS_FOR_STATE{alertname="Other",alertstate="firing"} 1
ALERTS{alertname="Soon",alertstate="pending"} 1
ALERTS{alertname="Down",alertstate="firing",note="a \"b\"}"} 1 1620977174996"#;
        let answers = [
            json!({"alerts": [served]}),
            json!({"groups": [{"rules": [{}, {"alerts": [served]}]}]}),
        ];
        let mut all = Alert::in_metrics(text);
        all.extend(Alert::read(&routed.into()));
        all.extend(answers.iter().flat_map(|data| {
            Alert::in_answer(&json!({"status": "success", "data": data}).into()).unwrap()
        }));
        let places: Vec<_> =
            all.iter().map(|one| one.object().unwrap().reference(&"hub".into())).collect();
        assert_eq!(places, vec![places[0].clone(); 4]);
        assert_eq!(places[0].to_string(), "Alert/Down");
    }
}
