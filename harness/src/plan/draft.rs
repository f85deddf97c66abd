//! A run's files, read but not yet bound to clusters.

mod planning;

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    FileKind, Options, Problem, Problems, ProviderName, Scripts, StepEntry,
    document::Document,
    matrix,
    node::Node,
    profile,
    ruleset::RuleSources,
    suite,
    variables::{apply_settings, check_declared},
    vars::{parse_var, var_text},
};
use crate::{
    journal::Vars,
    model::{Image, KindRef, Role, Version, kinds},
    run::{Goal, Hops},
};

/// A run's profile, suites and rules, with its variables as they stand.
#[derive(Clone, Debug)]
pub struct Draft {
    pub name: String,
    /// `None` where the clusters exist already.
    pub provider: Option<ProviderName>,
    pub scripts: Option<Scripts>,
    pub hosted: bool,
    pub vars: Vars,
    pub releases: BTreeMap<Version, Image>,
    /// Whether the command line, and not only the profile, said where to start.
    pub explicit_from: bool,
    /// Whether `to` is only that of a profile which ships with uplevel.
    to_is_default: bool,
    /// Where each variable that a file set was set, for those that are paths.
    folders: BTreeMap<String, PathBuf>,
    profiles: Vec<Document>,
    suites: Vec<Document>,
    /// The suites that those include, and the rules that follow a suite in its file.
    attached: Vec<Document>,
    custom: Option<Vec<String>>,
    /// Whether `from` is only a guess, as it is for clusters that exist already.
    starts_anywhere: bool,
    /// What was wrong with the files, and could be read past.
    problems: Problems,
    rules: RuleSources,
    steps: &'static [StepEntry],
}

impl Draft {
    pub fn load(options: &Options) -> Result<Self, Problems> {
        let mut recovered = Problems::default();
        let draft = Self::read(options, &mut recovered);
        match recovered.note(draft) {
            Some(draft) => Ok(Self { problems: recovered, ..draft }),
            None => Err(recovered),
        }
    }

    fn read(options: &Options, recovered: &mut Problems) -> Result<Self, Problems> {
        let lineage = profile::lineage(&options.profile, recovered)?;
        // Where one run is wanted of a matrix, it is the first.
        let options = &matrix::cells_of(options, &lineage)?[0];
        let scripts = profile::scripts(&lineage);
        let mut problems = Problems::default();
        let existing = options.existing || scripts.is_some();
        let listed = lineage.iter().rev().find(|(_, spec)| spec.suites.is_some());
        let opened: Vec<_> = match listed.filter(|_| options.suites.is_empty()) {
            Some((document, _)) => (document.root.list("suites").iter())
                .map(|node| {
                    FileKind::Suite.open(node.text().unwrap_or_default(), Some((document, node)))
                })
                .collect(),
            None => options.suites.iter().map(|name| FileKind::Suite.open(name, None)).collect(),
        };
        let opened: Vec<_> =
            opened.into_iter().filter_map(|one| problems.note(one)).flatten().collect();
        let included = suite::included(&opened);
        let (suites, beside): (Vec<_>, Vec<_>) =
            opened.into_iter().partition(|document| FileKind::Suite.is_kind_of(document));
        let rules = problems.note(RuleSources::open(&options.rules));
        let (Some(rules), Some((_, last))) = (problems.clone().or(rules)?, lineage.last()) else {
            return Err(problems);
        };
        let clusters = lineage.iter().rev().find_map(|(_, spec)| spec.clusters.as_ref());
        let provider = lineage.iter().rev().find_map(|(_, spec)| spec.provider).unwrap_or_default();
        let needed = suites.iter().chain(&included).any(|suite| needs_hosted(suite, provider));
        let mut draft = Self {
            name: last.name.clone(),
            provider: Some(provider).filter(|_| !existing),
            scripts,
            hosted: clusters.map_or(needed, |clusters| clusters.contains(&Role::Hosted)),
            vars: (options.defaults)(provider),
            releases: lineage.iter().flat_map(|(_, spec)| spec.releases.clone()).collect(),
            explicit_from: options.settings.iter().any(|(key, _)| key == "from"),
            to_is_default: to_is_default(options, &lineage),
            folders: BTreeMap::new(),
            profiles: lineage.iter().map(|(document, _)| document.clone()).collect(),
            suites,
            attached: [included, beside.clone()].concat(),
            custom: options.custom.clone(),
            starts_anywhere: existing,
            problems: Problems::default(),
            rules,
            steps: options.steps,
        };
        let documents: Vec<_> =
            draft.rules.all().chain(&beside).chain(&draft.suites).cloned().collect();
        draft.vars.extend(draft.rules.defaults()?);
        draft.vars.extend(draft.scripts.is_some().then(|| ("setupTimeout".into(), "2h".into())));
        // A profile may be extended by one of another provider, or be run on a cluster that exists.
        let mut known = (options.defaults)(ProviderName::Kind);
        known.extend(draft.vars.clone());
        known.extend(["from", "to", "nodePool", "setupTimeout"].map(|key| (key.into(), "".into())));
        let files = [&draft.profiles, &draft.suites, &draft.attached, &draft.rules.given];
        check_declared(&known, &files.into_iter().flatten().collect::<Vec<_>>(), recovered);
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
            documents.iter().chain(&draft.attached).chain(&draft.profiles),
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

    /// For the linter: the command line may yet say where to start and where to go.
    pub fn leave_versions_open(&mut self) {
        let usual = if self.provider == Some(ProviderName::Kind) && !self.hosted {
            ["1.33.4", "1.34.3"]
        } else {
            ["4.18.0", "4.19.5"]
        };
        for (key, version) in ["from", "to"].into_iter().zip(usual) {
            if self.text(key).is_none() {
                self.vars.insert(key.to_owned(), version.into());
            }
        }
        self.start_anywhere();
    }

    fn declare(&mut self, document: &Document) -> Result<(), Problem> {
        for (key, value) in document.vars()? {
            self.folders.insert(key.clone(), document.folder().to_owned());
            self.vars.insert(key, value);
        }
        Ok(())
    }

    /// Says that the clusters have been used before, so that `from` may be out of date.
    pub fn start_anywhere(&mut self) {
        self.starts_anywhere = true;
        self.explicit_from = false;
    }

    /// The name and text of each file that the run is read from, but for the built-in rules.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &str)> {
        let all =
            [&self.profiles, &self.suites, &self.attached, &self.rules.given].into_iter().flatten();
        all.map(|document| (&*document.file.label, &*document.file.text))
    }

    /// Whether a suite has `${name}` in it.
    pub fn uses(&self, name: &str) -> bool {
        self.suites.iter().chain(&self.attached).any(|suite| suite.root.uses(name))
    }

    /// A variable as text; `None` if it is unset or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        var_text(&self.vars, key)
    }

    /// A variable that is a path, relative to the file that set it.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.folders.get(key).cloned().unwrap_or_default().join(self.text(key)?))
    }

    pub fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(
        &self,
        key: &str,
    ) -> Result<T, Problem> {
        parse_var(&self.vars, key)
    }

    pub fn from(&self) -> Result<Version, Problem> {
        self.parse("from")
    }

    /// Whether the run is of plain Kubernetes, which its versions show.
    pub fn is_plain(&self) -> bool {
        !self.hosted && self.from().is_ok_and(|from| from.is_kubernetes())
    }

    /// The last of the releases in `to`.
    pub fn to(&self) -> Result<Goal, Problem> {
        Ok(self.parse::<Hops>("to")?.last)
    }

    /// Where the suites go, if nobody but a shipped profile has said.
    pub fn default_target(&self) -> Option<Goal> {
        self.to().ok().filter(|_| self.to_is_default && self.uses("to"))
    }
}

fn to_is_default(options: &Options, lineage: &[(Document, profile::ProfileSpec)]) -> bool {
    let given = options.to_image.is_some() || options.settings.iter().any(|(key, _)| key == "to");
    let setter = lineage.iter().rev().find(|(document, spec)| {
        spec.as_vars().any(|(key, _)| key == "to")
            || document.root.get("vars").is_some_and(|vars| vars.get("to").is_some())
    });
    let ships = |path| FileKind::Profile.ships(path);
    !given && setter.is_some_and(|(document, _)| document.file.path.as_deref().is_none_or(ships))
}

/// Whether any step is about a hosted cluster. A kind cluster has a node pool of its own.
fn needs_hosted(suite: &Document, provider: ProviderName) -> bool {
    let is_hypershift_s = |kind: &str| {
        kind.parse().is_ok_and(|kind: KindRef| {
            kind.matches(&kinds::HOSTED_CLUSTER) || kind.matches(&kinds::NODE_POOL)
        })
    };
    let bodies = suite::written_steps(&suite.root).into_iter().flat_map(Node::entries);
    bodies.into_iter().any(|(key, body)| {
        (body.get("nodePool").is_some() && provider != ProviderName::Kind)
            || body.get("cluster").and_then(Node::text) == Some("hosted")
            || (key.text() == Some("upgrade")
                && body.get("for").and_then(Node::text).is_some_and(is_hypershift_s))
    })
}
