//! The files that rules come from.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    journal::Vars,
    model::HumanDuration,
    plan::{
        FileKind, Problem, Problems,
        catalog::STRICT,
        document::Document,
        fields,
        variables::{apply_settings, check_declared},
    },
    rules::{OPTIONAL_CONDITIONS, PreflightSpec, RuleSpec, Severity, Waiver},
};

/// The rule files named on the command line.
#[derive(Clone, Debug, Default)]
pub struct RuleFiles {
    pub added: Vec<PathBuf>,
    /// These replace the built-in rules.
    pub only: Vec<PathBuf>,
}

/// Rules, and changes to other rules.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rules")]
pub struct RulesSpec {
    #[serde(rename = "apiVersion")]
    #[schemars(with = "String", extend("const" = "uplevel/v1"))]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    #[schemars(with = "String", extend("const" = "Rules"))]
    _kind: IgnoredAny,
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "vars")]
    #[schemars(with = "Option<Vars>")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "rules")]
    #[schemars(with = "Option<Vec<RuleSpec>>")]
    _rules: Option<Vec<IgnoredAny>>,
    #[serde(rename = "preflight")]
    #[schemars(with = "Option<Vec<PreflightSpec>>")]
    _preflight: Option<Vec<IgnoredAny>>,
    #[serde(rename = "tune")]
    #[schemars(with = "Option<BTreeMap<String, Tuning>>")]
    _tune: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "waivers")]
    #[schemars(with = "Option<Vec<Waiver>>")]
    _waivers: Option<Vec<IgnoredAny>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Tuning {
    pub tolerate: Option<HumanDuration>,
    pub warn_after: Option<HumanDuration>,
    pub within: Option<HumanDuration>,
    pub spells: Option<usize>,
    pub severity: Option<Severity>,
}

/// The documents that hold rules.
#[derive(Clone, Debug)]
pub struct RuleSources {
    pub built_in: Vec<Document>,
    /// The built-in sets that were asked for by name.
    pub sets: Vec<Document>,
    pub given: Vec<Document>,
    /// Whether the given rules replace the built-in ones.
    pub replaced: bool,
    /// Whether the given links do.
    pub links_replaced: bool,
}

impl RuleSources {
    pub fn open(files: &RuleFiles) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let mut given = Vec::new();
        let mut links_replaced = false;
        let is_strict = |path: &&PathBuf| path.as_os_str() == STRICT && !path.is_file();
        let (strict, paths): (Vec<_>, Vec<_>) =
            files.only.iter().chain(&files.added).partition(is_strict);
        for path in paths {
            for document in problems
                .note(FileKind::Rules.open(&path.to_string_lossy(), None))
                .unwrap_or_default()
            {
                let root = &document.root;
                if FileKind::Rules.is_kind_of(&document)
                    && root.list("rules").is_empty()
                    && ["tune", "waivers", "preflight", "vars"]
                        .iter()
                        .all(|key| root.get(key).is_none() || (*key == "vars" && strict.is_empty()))
                    && problems.note(document.decode::<RulesSpec>(root, None)).is_some()
                {
                    problems.push(
                        document.problem(root, "this file has no rules; add some under `rules:`"),
                    );
                }
                links_replaced |=
                    FileKind::Links.is_kind_of(&document) && files.only.contains(path);
                given.push(document);
            }
        }
        problems.or(Self {
            built_in: [FileKind::Rules.built_in()?, FileKind::Rules.built_in_set("preflight")?]
                .concat(),
            sets: if strict.is_empty() {
                Vec::new()
            } else {
                FileKind::Rules.built_in_set(STRICT)?
            },
            given,
            replaced: !files.only.is_empty(),
            links_replaced,
        })
    }

    /// The variables that every command has: the linter's, and those of the built-in rules.
    pub fn defaults(&self) -> Result<Vars, Problem> {
        let mut vars = Vars::from([
            (fields::SWITCH.into(), true.into()),
            (OPTIONAL_CONDITIONS.into(), "".into()),
        ]);
        for document in self.shipped() {
            vars.extend(document.vars()?);
        }
        Ok(vars)
    }

    /// These variables, changed by the given files and then by `--set`.
    pub fn vars_over(
        &self,
        mut vars: Vars,
        settings: &[(String, String)],
        problems: &mut Problems,
    ) -> Result<Vars, Problem> {
        check_declared(&vars, &self.given.iter().collect::<Vec<_>>(), problems);
        for document in &self.given {
            vars.extend(document.vars()?);
        }
        apply_settings(&mut vars, settings, self.given.iter())?;
        Ok(vars)
    }

    /// The documents that come with uplevel.
    pub fn shipped(&self) -> impl Iterator<Item = &Document> {
        self.built_in.iter().chain(&self.sets)
    }

    pub fn all(&self) -> impl Iterator<Item = &Document> {
        self.shipped().chain(&self.given)
    }
}
