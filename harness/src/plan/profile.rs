//! Profiles: where to run, and with what.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{Problem, Shelf, catalog::Document};
use crate::model::{Image, Role, Version};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProviderName {
    #[default]
    Sandbox,
    Kind,
}

/// The ignored keys are read from the document, where their places are known.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProfileSpec {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    pub name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    extends: Option<String>,
    pub provider: Option<ProviderName>,
    pub kind_config: Option<String>,
    pub images: Option<Vec<String>>,
    pub clusters: Option<Vec<Role>>,
    pub suites: Option<Vec<String>>,
    pub from: Option<Version>,
    pub to: Option<Version>,
    #[serde(default)]
    pub releases: BTreeMap<Version, Image>,
    #[serde(rename = "vars")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "rules")]
    _rules: Option<Vec<IgnoredAny>>,
    #[serde(rename = "tune")]
    _tune: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "waivers")]
    _waivers: Option<Vec<IgnoredAny>>,
}

impl ProfileSpec {
    /// The keys that are variables too, so that `--set` can override them.
    pub fn as_vars(&self) -> impl Iterator<Item = (&'static str, String)> {
        let text = |version: &Option<Version>| version.as_ref().map(Version::to_string);
        let all = [
            ("from", text(&self.from)),
            ("to", text(&self.to)),
            ("kindConfig", self.kind_config.clone()),
            ("images", self.images.as_ref().map(|images| images.join(","))),
        ];
        all.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }
}

/// A profile and those that it extends, the most basic first.
pub fn lineage(wanted: &str) -> Result<Vec<(Document, ProfileSpec)>, Problem> {
    let mut lineage: Vec<(Document, ProfileSpec)> = Vec::new();
    let mut next = Some(wanted.to_owned());
    while let Some(wanted) = next {
        let child =
            lineage.last().map(|(document, _)| (document, document.root.toward(&["extends"])));
        let mut documents = Shelf::Profile.open(&wanted, child)?;
        if let Some(second) = documents.get(1) {
            return Err(
                second.problem(&second.root, "a file holds one profile; move this one to its own")
            );
        }
        let document = documents.remove(0);
        let identity = |d: &Document| {
            d.file.path.as_ref().map(|path| path.canonicalize().ok()).ok_or(d.file.label.clone())
        };
        if let Some((child, node)) = child
            && lineage.iter().any(|(seen, _)| identity(seen) == identity(&document))
        {
            return Err(child
                .problem(node, format!("`{wanted}` ends up extending itself; break the circle")));
        }
        let spec: ProfileSpec = document.decode(&document.root, None)?;
        next = spec.extends.clone();
        lineage.push((document, spec));
    }
    lineage.reverse();
    Ok(lineage)
}
