//! Profiles: where to run, and with what.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::{Problems, Shelf, catalog::Document, mend::read_through, ruleset::Tuning};
use crate::{
    journal::Vars,
    model::{Image, Role, Version},
    rules::{RuleSpec, Waiver},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProviderName {
    #[default]
    Sandbox,
    Kind,
}

/// Where to run, and with what.
// The ignored keys are read from the document, where their places are known.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Profile")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProfileSpec {
    #[serde(rename = "apiVersion")]
    #[schemars(with = "String", extend("const" = "uplevel/v1"))]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    #[schemars(with = "String", extend("const" = "Profile"))]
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
    #[schemars(with = "Option<Vars>")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "rules")]
    #[schemars(with = "Option<Vec<RuleSpec>>")]
    _rules: Option<Vec<IgnoredAny>>,
    #[serde(rename = "tune")]
    #[schemars(with = "Option<BTreeMap<String, Tuning>>")]
    _tune: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "waivers")]
    #[schemars(with = "Option<Vec<Waiver>>")]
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
pub fn lineage(
    wanted: &str,
    problems: &mut Problems,
) -> Result<Vec<(Document, ProfileSpec)>, Problems> {
    let mut lineage: Vec<(Document, ProfileSpec)> = Vec::new();
    let mut next = Some(wanted.to_owned());
    while let Some(wanted) = next {
        let child =
            lineage.last().map(|(document, _)| (document, document.root.toward(&["extends"])));
        let mut documents = Shelf::Profile.open(&wanted, child)?;
        if let Some(second) = documents.get(1) {
            return Err(second
                .problem(&second.root, "a file holds one profile; move this one to its own")
                .into());
        }
        let document = documents.remove(0);
        if let Some((child, node)) = child
            && lineage.iter().any(|(seen, _)| seen.same_file(&document))
        {
            return Err(child
                .problem(node, format!("`{wanted}` ends up extending itself; break the circle"))
                .into());
        }
        let mut root = document.root.clone();
        let spec = read_through(&document, &document.root, problems, |mended| {
            root = mended.clone();
            document.decode::<ProfileSpec>(mended, None)
        });
        let (spec, document) = (spec.ok_or_else(Problems::default)?, document.part(&root));
        next = spec.extends.clone();
        lineage.push((document, spec));
    }
    lineage.reverse();
    Ok(lineage)
}
