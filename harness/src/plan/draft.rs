//! A run's files, read but not yet bound to clusters.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::Value;

use super::{
    Goal, Plan, Probing, Problem, Problems, ProviderName, RuleFiles, RuleSet, Shelf,
    catalog::Document,
    profile,
    ruleset::{RuleSources, apply_settings},
    step_spec::Context,
    suite,
};
use crate::{
    journal::Vars,
    model::{Image, Role, TimeScale, Version},
};

/// What the command line asks for.
#[derive(Clone, Debug)]
pub struct Options {
    pub profile: String,
    /// These replace the profile's suites.
    pub suites: Vec<String>,
    pub rules: RuleFiles,
    pub to_image: Option<Image>,
    /// `--set`, `--from` and `--to`, the last word last.
    pub settings: Vec<(String, String)>,
    /// The variables that a provider reads, with their defaults.
    pub defaults: fn(ProviderName) -> Vars,
    /// Whether the clusters exist already, whatever the profile's provider.
    pub existing: bool,
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub name: String,
    /// `None` where the clusters exist already.
    pub provider: Option<ProviderName>,
    pub hosted: bool,
    pub vars: Vars,
    pub releases: BTreeMap<Version, Image>,
    /// Whether the command line, and not only the profile, said where to start.
    pub explicit_from: bool,
    /// Where each variable that a file set was set, for those that are paths.
    folders: BTreeMap<String, PathBuf>,
    profiles: Vec<Document>,
    suites: Vec<Document>,
    rules: RuleSources,
}

impl Draft {
    pub fn load(options: &Options) -> Result<Self, Problems> {
        let lineage = profile::lineage(&options.profile)?;
        let mut problems = Problems::default();
        let listed = lineage.iter().rev().find(|(_, spec)| spec.suites.is_some());
        let opened: Vec<_> = match listed.filter(|_| options.suites.is_empty()) {
            Some((document, _)) => (document.root.list("suites").iter())
                .map(|node| {
                    Shelf::Suite.open(node.text().unwrap_or_default(), Some((document, node)))
                })
                .collect(),
            None => options.suites.iter().map(|name| Shelf::Suite.open(name, None)).collect(),
        };
        let suites: Vec<_> =
            opened.into_iter().filter_map(|one| problems.note(one)).flatten().collect();
        let rules = problems.note(RuleSources::open(&options.rules));
        let (Some(rules), Some((_, last))) = (problems.clone().or(rules)?, lineage.last()) else {
            return Err(problems);
        };
        let clusters = lineage.iter().rev().find_map(|(_, spec)| spec.clusters.as_ref());
        let provider = lineage.iter().rev().find_map(|(_, spec)| spec.provider).unwrap_or_default();
        let needed = suites.iter().any(|suite| suite::needs_hosted(suite, provider));
        let mut draft = Self {
            name: last.name.clone(),
            provider: Some(provider).filter(|_| !options.existing),
            hosted: clusters.map_or(needed, |clusters| clusters.contains(&Role::Hosted)),
            vars: (options.defaults)(provider),
            releases: lineage.iter().flat_map(|(_, spec)| spec.releases.clone()).collect(),
            explicit_from: options.settings.iter().any(|(key, _)| key == "from"),
            folders: BTreeMap::new(),
            profiles: lineage.iter().map(|(document, _)| document.clone()).collect(),
            suites,
            rules,
        };
        let documents: Vec<_> = draft.rules.all().chain(&draft.suites).cloned().collect();
        documents.iter().try_for_each(|document| draft.declare(document))?;
        for (document, spec) in &lineage {
            for (key, value) in spec.as_vars() {
                draft.folders.insert(key.to_owned(), document.folder().to_owned());
                draft.vars.insert(key.to_owned(), value.into());
            }
            draft.declare(document)?;
        }
        for key in ["from", "to", "nodePool"] {
            draft.vars.entry(key.to_owned()).or_insert("".into());
        }
        apply_settings(
            &mut draft.vars,
            &options.settings,
            documents.iter().chain(&draft.profiles),
        )?;
        draft.folders.retain(|key, _| options.settings.iter().all(|(set, _)| set != key));
        if let Some(image) = &options.to_image {
            match draft.to().ok().filter(|_| options.settings.iter().any(|(key, _)| key == "to")) {
                Some(Goal::Version(version)) => drop(draft.releases.insert(version, image.clone())),
                // The profile's `to` may be any other release than this image.
                _ => drop(draft.vars.insert("to".into(), image.as_str().into())),
            }
        }
        Ok(draft)
    }

    fn declare(&mut self, document: &Document) -> Result<(), Problem> {
        for (key, value) in document.vars()? {
            self.folders.insert(key.clone(), document.folder().to_owned());
            self.vars.insert(key, value);
        }
        Ok(())
    }

    /// A variable as text; `None` if it is unset or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        match self.vars.get(key)? {
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            Value::Null => None,
            other => Some(other.to_string()),
        }
    }

    /// A variable that is a path, relative to the file that set it.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.folders.get(key).cloned().unwrap_or_default().join(self.text(key)?))
    }

    pub fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(
        &self,
        key: &str,
    ) -> Result<T, Problem> {
        let unset = || {
            Problem::new(format!(
                "`{key}` is not set; add it to the profile, or pass --set {key}=…"
            ))
        };
        let text = self.text(key).ok_or_else(unset)?;
        text.parse().map_err(|why| Problem::new(format!("{key}={text}: {why}")))
    }

    pub fn from(&self) -> Result<Version, Problem> {
        self.parse("from")
    }

    pub fn to(&self) -> Result<Goal, Problem> {
        self.parse("to")
    }

    /// Checks every step and rule against the variables as they now are.
    pub fn plan(&self, scale: TimeScale) -> Result<Plan, Problems> {
        let mut problems = Problems::default();
        if self.suites.is_empty() {
            let why = format!(
                "the profile `{}` has no suites; add `suites:` to it, or pass --suite",
                self.name
            );
            problems.push(Problem::new(why));
        }
        let mut vars = self.vars.clone();
        // `v4.20` and `4.20.0` must be the same run, to expressions too.
        for key in ["from", "to"].into_iter().filter(|key| self.text(key).is_some()) {
            vars.insert(key.to_owned(), self.parse::<Goal>(key)?.to_string().into());
        }
        let probing = Probing::of(self, scale)?;
        let kubeadm = self.provider == Some(ProviderName::Kind);
        let mut steps = Vec::new();
        for document in &self.suites {
            let (vars, probing, folder) = (&vars, &probing, document.folder());
            let context = Context { vars, scale, hosted: self.hosted, kubeadm, probing, folder };
            suite::append(document, &context, &mut steps, &mut problems);
        }
        suite::leave_workers_to_their_step(&mut steps);
        let others: Vec<_> = self.suites.iter().chain(&self.profiles).collect();
        let rules = RuleSet::gather(&self.rules, &others, vars, scale, &mut problems);
        let releases = self.releases.clone();
        problems.or(Plan {
            profile: self.name.clone(),
            hosted: self.hosted,
            releases,
            steps,
            rules,
            probing,
        })
    }
}
