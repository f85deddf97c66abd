//! Rules as they are written, and as a journal's header keeps them.

use std::{fmt, str::FromStr};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::CompileError;
use crate::model::{
    GroupKind, HumanDuration, KindRef, ObjectRef, ParseError, Role, Selector, kinds, text_serde,
};

// A rule's name. A doc comment here would go into the schemas.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct RuleName(pub String);

impl RuleName {
    /// The rule name in the finding of a failed step.
    pub const STEP: &str = "step";
}

impl fmt::Display for RuleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Text that is taken as written, such as a CEL expression.
// Loaders know this type by name, and substitute no variables in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Source(pub String);

// Whether a rule's findings fail the run. A doc comment here would go into the schemas.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Error,
    Warning,
}

/// The objects that a `for` names: `Kind`, `Kind/name` or `Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub kind: KindRef,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Target {
    /// Reads a target whose kind may be a wildcard. Steps take none, since they write.
    fn pattern(text: &str) -> Result<Self, ParseError> {
        match KindRef::pattern(text) {
            Ok(kind) if kind.is_wildcard() => Ok(Self { kind, namespace: None, name: None }),
            _ => text.parse(),
        }
    }

    pub(super) fn read_pattern<'de, D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Self::pattern(&String::deserialize(source)?).map_err(de::Error::custom)
    }

    pub fn matches(&self, object: &ObjectRef) -> bool {
        self.kind.matches(&object.kind) && self.includes(&object.namespace, &object.name)
    }

    /// Whether it matches the object of its kind that is at this place.
    pub fn includes(&self, namespace: &str, name: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
            && self.name.as_ref().is_none_or(|own| own == name)
    }
}

/// Every object of a kind.
impl From<&GroupKind> for Target {
    fn from(kind: &GroupKind) -> Self {
        Self { kind: kind.into(), namespace: None, name: None }
    }
}

impl FromStr for Target {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [kind] => (kind, None, None),
            [kind, name] if !name.is_empty() => (kind, None, Some(name)),
            [kind, namespace, name] if !name.is_empty() => (kind, Some(namespace), Some(name)),
            _ => {
                return Err(ParseError::new(format!(
                    "`{text}` is not Kind, Kind/name or Kind/namespace/name"
                )));
            }
        };
        Ok(Self {
            kind: kind.parse()?,
            namespace: namespace.map(str::to_owned),
            name: name.map(str::to_owned),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        match (&self.namespace, &self.name) {
            (Some(namespace), None) => write!(f, " in {namespace}"),
            _ => self.namespace.iter().chain(&self.name).try_for_each(|part| write!(f, "/{part}")),
        }
    }
}

text_serde!(Target);

fn read_kind_patterns<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<KindRef>, D::Error> {
    let written = Vec::<String>::deserialize(source)?;
    written.iter().map(|text| KindRef::pattern(text).map_err(de::Error::custom)).collect()
}

/// Which objects a rule or an assertion is about.
#[derive(Clone, Debug)]
pub struct Selection {
    pub target: Target,
    pub cluster: Option<Role>,
    pub selector: Option<Selector>,
    /// The kinds that a wildcard leaves out.
    pub except: Vec<KindRef>,
}

impl Selection {
    /// Gathers the keys that select. A namespace in the target wins over `namespace`.
    pub fn new(
        target: &Target,
        cluster: Option<Role>,
        namespace: Option<&String>,
        selector: Option<&Selector>,
    ) -> Self {
        let namespace = target.namespace.as_ref().or(namespace).cloned();
        Self {
            target: Target { namespace, ..target.clone() },
            cluster,
            selector: selector.cloned(),
            except: Vec::new(),
        }
    }

    /// Whether it selects among the objects of this kind.
    pub fn takes(&self, kind: &GroupKind) -> bool {
        self.target.kind.matches(kind) && !self.except.iter().any(|except| except.matches(kind))
    }

    /// Whether it selects in a cluster of this role.
    pub fn covers(&self, role: Role) -> bool {
        self.cluster.is_none_or(|wanted| wanted == role)
    }
}

/// One entry of `with`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum BindingSpec {
    Short(Target),
    Long(LongBinding),
}

impl BindingSpec {
    pub fn kind(&self) -> &KindRef {
        match self {
            Self::Short(target) => &target.kind,
            Self::Long(long) => &long.kind,
        }
    }
}

// An entry of `with` that is written as a map. A doc comment here would go into the schemas.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LongBinding {
    pub kind: KindRef,
    pub cluster: Option<Role>,
    pub name: Option<Source>,
    pub namespace: Option<String>,
    pub selector: Option<String>,
    /// An absent object is null, where otherwise the rule would not apply. A list may stay empty.
    #[serde(default)]
    pub optional: bool,
    /// Read the state at the start of the current upgrade.
    #[serde(default)]
    pub before: bool,
}

// By hand, because `untagged` would replace every error with "matched no variant".
impl<'de> Deserialize<'de> for BindingSpec {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = BindingSpec;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`Kind`, `Kind/name` or a map with `kind`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<BindingSpec, E> {
                Target::pattern(text).map(BindingSpec::Short).map_err(E::custom)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<BindingSpec, A::Error> {
                let map = de::value::MapAccessDeserializer::new(map);
                LongBinding::deserialize(map).map(BindingSpec::Long)
            }
        }

        source.deserialize_any(Visitor)
    }
}

/// Where the lines of a `for: Log/NAME` rule come from, and which of them it sees.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogSpec {
    /// A regular expression. Its named groups become `self.match`.
    pub pattern: Source,
    /// Without this, the lines come only from `check --log`.
    pub namespace: Option<String>,
    pub selector: Option<Selector>,
    pub container: Option<String>,
    /// Read the pods only if the run finds the cluster still installing.
    #[serde(default)]
    pub installing: bool,
}

/// The PromQL query whose series are the objects `Metric/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MetricQuery {
    pub name: String,
    pub query: String,
    pub every: HumanDuration,
}

impl MetricQuery {
    const USUAL_PERIOD: HumanDuration = HumanDuration::seconds(30);
    const SHORTEST_PERIOD: HumanDuration = HumanDuration::millis(100);

    /// Checks the keys `query` and `every`, which go with `for: Metric/NAME` and with nothing else.
    pub fn of(
        target: &Target,
        query: Option<&String>,
        every: Option<HumanDuration>,
    ) -> Result<Option<Self>, CompileError> {
        let refuse = |key, why: &str| Err(CompileError::at(&[key], why));
        let is_metric = target.kind.matches(&kinds::METRIC);
        match (query, target.name.as_ref().filter(|_| is_metric)) {
            (None, _) if is_metric => refuse("for", "a Metric needs `query`, with its PromQL"),
            (None, _) if every.is_some() => refuse("every", "`every` needs `query`"),
            (None, _) => Ok(None),
            (Some(_), None) => refuse("query", "`query` needs `for: Metric/NAME`"),
            (Some(query), _) if query.trim().is_empty() => refuse("query", "write a PromQL query"),
            _ if every.is_some_and(|every| every < Self::SHORTEST_PERIOD) => {
                refuse("every", "that is too often; write 100ms or more")
            }
            (Some(query), Some(name)) => Ok(Some(Self {
                name: name.clone(),
                query: query.trim().to_owned(),
                every: every.unwrap_or(Self::USUAL_PERIOD),
            })),
        }
    }
}

/// Something that must hold for the whole run. docs/reference/rules.md describes every key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RuleSpec {
    pub name: RuleName,
    pub description: Option<String>,
    #[serde(rename = "for", deserialize_with = "Target::read_pattern")]
    pub target: Target,
    #[serde(
        default,
        deserialize_with = "read_kind_patterns",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub except: Vec<KindRef>,
    pub cluster: Option<Role>,
    pub namespace: Option<String>,
    pub selector: Option<Selector>,
    pub log: Option<LogSpec>,
    /// With `for: Metric/NAME`, the PromQL query whose series are the objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// How often that query is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<HumanDuration>,
    #[serde(default)]
    pub with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let")]
    pub lets: IndexMap<String, Source>,
    #[serde(rename = "if")]
    pub guard: Option<Source>,
    pub always: Option<Source>,
    pub tolerate: Option<HumanDuration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warn_after: Option<HumanDuration>,
    pub spells: Option<usize>,
    pub when: Option<Source>,
    pub then: Option<Source>,
    pub progress: Option<Source>,
    pub within: Option<HumanDuration>,
    pub since: Option<Source>,
    pub on_create: Option<Source>,
    pub on_change: Option<Source>,
    pub on_delete: Option<Source>,
    pub at_end: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset_on: Option<Source>,
    #[serde(default)]
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warn_if: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_if: Option<Source>,
    pub message: Option<String>,
    pub blame: Option<Source>,
    #[serde(default)]
    pub diagnose: bool,
    #[serde(default)]
    pub halts: bool,
    #[serde(default)]
    pub optional: bool,
}

impl RuleSpec {
    /// The kinds that the rule names.
    pub fn kinds(&self) -> impl Iterator<Item = &KindRef> {
        let own = Some(&self.target.kind).filter(|kind| self.log.is_none() && !kind.is_wildcard());
        self.with.values().map(BindingSpec::kind).chain(own)
    }

    /// Its PromQL query, if it is about a metric.
    pub fn metric(&self) -> Result<Option<MetricQuery>, CompileError> {
        MetricQuery::of(&self.target, self.query.as_ref(), self.every)
    }

    /// Whether its `for` is a wildcard that takes in this kind.
    pub fn spans(&self, kind: &GroupKind) -> bool {
        let wildcard = Some(&self.target.kind).filter(|kind| kind.is_wildcard());
        wildcard.is_some_and(|any| any.matches(kind))
            && !self.except.iter().any(|excepted| excepted.matches(kind))
    }
}

/// Accepts a rule's findings, or those that involve one object, for a stated reason.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    pub rule: RuleName,
    #[serde(rename = "for")]
    pub target: Option<Target>,
    pub cluster: Option<Role>,
    /// Only findings whose message contains this.
    pub message: Option<String>,
    pub reason: String,
}
