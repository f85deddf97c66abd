//! Profiles: where to run, and with what.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{Problem, Shelf, catalog::Document};
use crate::model::{Image, Role, Version};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Provider {
    Sandbox,
}

/// The ignored keys are read from the document, where their places are known.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileSpec {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    pub name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    extends: Option<String>,
    #[serde(rename = "provider")]
    _provider: Option<Provider>,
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
