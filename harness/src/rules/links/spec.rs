//! Health entries and links as they are written, and as a journal's header keeps them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    model::{HumanDuration, KindRef},
    rules::{BindingSpec, Source, Target},
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// When an object of a kind is unwell, and what to say of it. docs/reference/links.md describes every key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HealthSpec {
    #[serde(rename = "for", deserialize_with = "Target::read_pattern")]
    pub target: Target,
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let", skip_serializing_if = "is_default")]
    pub lets: IndexMap<String, Source>,
    pub unwell: Option<Source>,
    pub since: Option<Source>,
    pub tolerate: Option<HumanDuration>,
    pub says: Option<String>,
    pub evidence: Option<String>,
    pub events: Option<Vec<String>>,
    pub remedy: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub root_cause: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shares_blame: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: bool,
}

// Whether an object is to blame along with what a link leads to. A doc comment here would go into the schemas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SharedBlame {
    #[default]
    Never,
    // Only if the walk ends at the link's target, as with a pool and its node.
    IfLast,
    Always,
}

// The order in which an object's links are tried. Only the first rank that leads anywhere is followed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Rank(u8);

impl Rank {
    /// That of the objects which an object's messages name.
    pub const MENTIONED: Self = Self(20);
    /// That of the objects which it owns.
    pub const OWNED: Self = Self(30);
}

impl Default for Rank {
    fn default() -> Self {
        Self(10)
    }
}

/// Where to look for the cause of an object's trouble. docs/reference/links.md describes every key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LinkSpec {
    #[serde(deserialize_with = "Target::read_pattern")]
    pub from: Target,
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let", skip_serializing_if = "is_default")]
    pub lets: IndexMap<String, Source>,
    #[serde(rename = "if")]
    pub guard: Option<Source>,
    pub to: Option<BindingSpec>,
    #[serde(rename = "ref")]
    pub reference: Option<Source>,
    #[serde(rename = "where")]
    pub filter: Option<Source>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank: Rank,
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrecorded: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub even_if_well: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub propagates: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shares_blame: SharedBlame,
    pub coincides: Option<HumanDuration>,
    pub says: Option<String>,
}

/// All that diagnosis knows of particular kinds. Earlier entries come before later ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Links {
    #[serde(default)]
    pub health: Vec<HealthSpec>,
    #[serde(default)]
    pub links: Vec<LinkSpec>,
}

impl Links {
    /// Adds other entries after these.
    pub fn extend(&mut self, other: Self) {
        self.health.extend(other.health);
        self.links.extend(other.links);
    }

    /// The kinds that the entries name.
    pub fn kinds(&self) -> impl Iterator<Item = &KindRef> {
        let of_health = self.health.iter().flat_map(HealthSpec::kinds);
        let of_links = self.links.iter().flat_map(LinkSpec::kinds);
        of_health.chain(of_links).filter(|kind| !kind.is_wildcard() && !kind.is_own())
    }
}

impl HealthSpec {
    pub fn kinds(&self) -> impl Iterator<Item = &KindRef> {
        self.with.values().map(BindingSpec::kind).chain([&self.target.kind])
    }
}

impl LinkSpec {
    pub fn kinds(&self) -> impl Iterator<Item = &KindRef> {
        self.with.values().chain(&self.to).map(BindingSpec::kind).chain([&self.from.kind])
    }
}
