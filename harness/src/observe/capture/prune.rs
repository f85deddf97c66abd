//! Reads a watch event without the bulk of its object, where no rule looks at that.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::de::{self, Deserialize, DeserializeSeed, IgnoredAny};
use serde_json::{Map, Value};

use crate::rules::Footprint;

/// Most of an object's bytes are here, and neither diagnosis nor the reports read any of it.
const BULK: &str = "spec.affinity spec.dnsPolicy spec.priorityClassName spec.restartPolicy spec.schedulerName \
    spec.securityContext spec.serviceAccountName spec.template spec.terminationGracePeriodSeconds spec.tolerations spec.volumes \
    status.addresses status.allocatable status.capacity status.hostIP status.images status.podIP status.qosClass \
    status.containerStatuses.containerID status.containerStatuses.image status.containerStatuses.imageID";
const CONTAINER_BULK: &str = "args command env image imagePullPolicy lifecycle livenessProbe ports readinessProbe resources \
    securityContext startupProbe terminationMessagePath terminationMessagePolicy volumeMounts";

/// The fields to pass over, or to look into. A field with nothing under it is passed over.
#[derive(Default)]
pub struct Pruning(BTreeMap<&'static str, Pruning>);

impl Pruning {
    pub fn sparing(seen: &Footprint) -> Self {
        let of = |list| CONTAINER_BULK.split(' ').map(move |field| vec!["spec", list, field]);
        let bulk = BULK
            .split(' ')
            .map(|path| path.split('.').collect())
            .chain(of("containers"))
            .chain(of("initContainers"));
        let mut pruning = Self::default();
        // Redaction would take that one away in any case.
        for path in bulk
            .filter(|path: &Vec<_>| !seen.reaches(path))
            .chain([vec!["metadata", "managedFields"]])
        {
            ["object"]
                .into_iter()
                .chain(path)
                .fold(&mut pruning, |node, key| node.0.entry(key).or_default());
        }
        pruning
    }
}

impl<'de> DeserializeSeed<'de> for &Pruning {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        match self.0.is_empty() {
            true => Value::deserialize(source),
            false => source.deserialize_any(self),
        }
    }
}

/// One that is passed over is never copied.
#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Whatever is not a map or a list is taken as it is.
macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> de::Visitor<'de> for &Pruning {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(Key(key)) = fields.next_key()? {
            match self.0.get(&*key) {
                Some(under) if under.0.is_empty() => drop(fields.next_value::<IgnoredAny>()?),
                Some(under) => drop(kept.insert(key.into_owned(), fields.next_value_seed(under)?)),
                None => drop(kept.insert(key.into_owned(), fields.next_value()?)),
            }
        }
        Ok(kept.into())
    }
}
