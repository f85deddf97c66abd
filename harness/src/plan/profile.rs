//! Profiles: where to run, and with what.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    FileKind, Problem, Problems, document::Document, recover::read_through, ruleset::Tuning,
};
use crate::{
    journal::Vars,
    model::{Image, Role, Version},
    rules::{HealthSpec, LinkSpec, PreflightSpec, RuleSpec, Source, TargetSpec, Waiver},
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Matrix {
    pub(super) versions: Option<Vec<Pair>>,
    /// Each runs by itself.
    pub(super) suites: Option<Vec<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Pair {
    pub from: Version,
    pub to: Version,
}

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
    pub matrix: Matrix,
    /// A program and its arguments, which makes a cluster and writes its kubeconfig to $KUBECONFIG.
    setup: Option<Vec<Source>>,
    /// Takes that cluster away, however the run ended.
    teardown: Option<Vec<Source>>,
    #[serde(default)]
    pub releases: BTreeMap<Version, Image>,
    #[serde(rename = "vars")]
    #[schemars(with = "Option<Vars>")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "rules")]
    #[schemars(with = "Option<Vec<RuleSpec>>")]
    _rules: Option<Vec<IgnoredAny>>,
    #[serde(rename = "preflight")]
    #[schemars(with = "Option<Vec<PreflightSpec>>")]
    _preflight: Option<Vec<IgnoredAny>>,
    #[serde(rename = "health")]
    #[schemars(with = "Option<Vec<HealthSpec>>")]
    _health: Option<Vec<IgnoredAny>>,
    #[serde(rename = "links")]
    #[schemars(with = "Option<Vec<LinkSpec>>")]
    _links: Option<Vec<IgnoredAny>>,
    #[serde(rename = "targets")]
    #[schemars(with = "Option<Vec<TargetSpec>>")]
    _targets: Option<Vec<IgnoredAny>>,
    #[serde(rename = "tune")]
    #[schemars(with = "Option<BTreeMap<String, Tuning>>")]
    _tune: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "waivers")]
    #[schemars(with = "Option<Vec<Waiver>>")]
    _waivers: Option<Vec<IgnoredAny>>,
}

/// The commands that give each run a cluster of its own.
#[derive(Clone, Debug)]
pub struct Scripts {
    pub setup: Vec<String>,
    pub teardown: Option<Vec<String>>,
    /// The profile's folder, in which they run.
    pub folder: PathBuf,
}

/// Those of the nearest profile that says where clusters come from.
pub fn scripts(lineage: &[(Document, ProfileSpec)]) -> Option<Scripts> {
    let (document, spec) =
        lineage.iter().rfind(|(_, spec)| spec.setup.is_some() || spec.provider.is_some())?;
    let words = |command: &Vec<Source>| command.iter().map(|word| word.0.clone()).collect();
    let setup = words(spec.setup.as_ref()?);
    let teardown = spec.teardown.as_ref().map(words);
    Some(Scripts { setup, teardown, folder: document.folder().join(".") })
}

impl ProfileSpec {
    fn check(&self, document: &Document) -> Result<(), Problem> {
        let hollow = |command: &Option<Vec<Source>>| {
            command.as_ref().is_some_and(|words| {
                words.first().is_none_or(|Source(program)| {
                    program.is_empty() || (program.contains(' ') && !program.contains('/'))
                })
            })
        };
        let list = "write the program and each argument as an item of a list, or [sh, -c, SCRIPT]";
        let Matrix { versions, suites } = &self.matrix;
        let slips: [(&[&str], _, _); 8] = [
            (&["setup"], hollow(&self.setup), list),
            (&["teardown"], hollow(&self.teardown), list),
            (
                &["teardown"],
                self.teardown.is_some() && self.setup.is_none(),
                "`teardown` needs `setup` beside it",
            ),
            (
                &["provider"],
                self.provider.is_some() && self.setup.is_some(),
                "`setup` provides the cluster; remove `provider`",
            ),
            (
                &["matrix", "versions"],
                versions.is_some() && (self.from.is_some() || self.to.is_some()),
                "the matrix gives the versions; remove `from` and `to`",
            ),
            (
                &["matrix", "suites"],
                suites.is_some() && self.suites.is_some(),
                "the matrix gives the suites; remove the other `suites`",
            ),
            (
                &["matrix", "versions"],
                versions.as_ref().is_some_and(Vec::is_empty),
                "list a pair, such as { from: 4.18.0, to: 4.19.5 }",
            ),
            (&["matrix", "suites"], suites.as_ref().is_some_and(Vec::is_empty), "list a suite"),
        ];
        let slip = slips.into_iter().find(|(_, made, _)| *made);
        slip.map_or(Ok(()), |(path, _, why)| Err(document.problem(document.root.toward(path), why)))
    }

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
        let mut documents = FileKind::Profile.open(&wanted, child)?;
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
        let spec = read_through(&document, &document.root, problems, |corrected| {
            root = corrected.clone();
            document.decode::<ProfileSpec>(corrected, None)
        });
        let spec = spec.ok_or_else(Problems::default)?;
        let document = document.part(&root);
        spec.check(&document)?;
        let heir = lineage.iter().find(|(_, heir)| heir.setup.is_some() || heir.provider.is_some());
        if let Some((heir, _)) = heir.filter(|(_, heir)| {
            heir.setup.is_some() && heir.teardown.is_none() && spec.teardown.is_some()
        }) {
            let why = format!(
                "this replaces the `setup` of `{}`, but not its `teardown`; give one here too",
                spec.name
            );
            return Err(heir.problem(heir.root.toward(&["setup"]), why).into());
        }
        next = spec.extends.clone();
        lineage.push((document, spec));
    }
    lineage.reverse();
    Ok(lineage)
}

/// Whether a profile lists a suite, given by name or as a file.
pub fn runs(profile: &str, suite: &str) -> bool {
    let lineage = lineage(profile, &mut Problems::default()).unwrap_or_default();
    let lists =
        |(_, spec): &&(_, ProfileSpec)| spec.suites.is_some() || spec.matrix.suites.is_some();
    let Some((document, _)) = lineage.iter().rfind(lists) else { return false };
    let places = [Some(&document.root), document.root.get("matrix")];
    let nodes = places.into_iter().flatten().flat_map(|place| place.list("suites"));
    let listed =
        nodes.filter_map(|node| FileKind::Suite.open(node.text()?, Some((document, node))).ok());
    let wanted = FileKind::Suite.open(suite, None).unwrap_or_default();
    listed.flatten().any(|listed| wanted.iter().any(|one| one.same_file(&listed)))
}
