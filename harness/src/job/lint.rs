//! `lint`: everything that can be found wrong with a file without a cluster.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::anyhow;

use super::{
    error::{JobError, JobResult},
    spec::LintSpec,
};
use crate::{
    model::TimeScale,
    plan::{self, Draft, FileKind, Options, Problem, Problems, ProviderName, RuleFiles},
    provider,
    steps::STEPS,
};

/// What the linter found.
pub struct Linted {
    /// How many files it read.
    pub files: usize,
    pub problems: Problems,
    /// Where a suite relies on a container that its sandbox will not run.
    pub warnings: Vec<Problem>,
}

/// The profiles to try a suite under, where no profile names it.
const USUAL_PROFILES: [&str; 4] = ["openshift", "hypershift", "kind", "kubernetes"];

/// The suites, profiles and rules in a folder, leaving out manifests and whatever else lies beside
/// them.
fn files_in(folder: &Path) -> Vec<(PathBuf, FileKind)> {
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible)
        .flatten();
    let yaml = entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|e| e == "yaml" || e == "yml"));
    yaml.filter_map(|path| Some((path.clone(), FileKind::of_file(&path)?))).collect()
}

/// The files to lint, each with its kind.
fn targets(spec: &LintSpec) -> JobResult<Vec<(PathBuf, FileKind)>> {
    let mut found = Vec::new();
    for path in &spec.paths {
        let named = [FileKind::Suite, FileKind::Profile]
            .into_iter()
            .filter(|kind| path.to_str().is_some_and(|name| kind.names().contains(name)));
        let named: Vec<_> = named.map(|kind| (path.clone(), kind)).collect();
        if path.is_dir() {
            found.extend(files_in(path));
        } else if path.is_file() || named.is_empty() {
            found.push((path.clone(), FileKind::of_file(path).unwrap_or(FileKind::Suite)));
        } else {
            found.extend(named);
        }
    }
    if spec.paths.is_empty() {
        found.extend(spec.profile.as_ref().map(|profile| (profile.into(), FileKind::Profile)));
        found.extend(
            ["suites", "profiles", "rules", "links", "targets"]
                .into_iter()
                .filter(|_| spec.profile.is_none())
                .flat_map(|folder| files_in(folder.as_ref())),
        );
    }
    if found.is_empty() {
        return Err(JobError::BadInput(anyhow!(
            "found no suite, profile or rules file; name one, or start one with `uplevel new NAME`"
        )));
    }
    Ok(found)
}

/// Checks every cell of a profile's matrix, with these suites and rules.
fn check(
    spec: &LintSpec,
    profile: &str,
    suites: Vec<String>,
    rules: RuleFiles,
) -> Result<Vec<Problem>, Problems> {
    let profile = profile.to_owned();
    let settings = spec.settings.clone();
    let options = Options {
        profile,
        suites,
        rules,
        to_image: None,
        settings,
        defaults: provider::defaults,
        steps: STEPS,
        existing: false,
        custom: None,
    };
    let mut problems = Problems::default();
    let mut warnings = Vec::new();
    for cell in plan::cells(&options)? {
        warnings.extend(problems.note(check_cell(&cell)).unwrap_or_default());
    }
    problems.or(warnings)
}

/// Checks one run's plan, and its provider's settings. Returns the warnings.
fn check_cell(options: &Options) -> Result<Vec<Problem>, Problems> {
    let mut draft = Draft::load(options)?;
    // Whoever runs it may say where to start and to go, as they must on a cluster of their own.
    draft.leave_versions_open();
    let plan = draft.plan(TimeScale::REAL)?;
    provider::lint(&draft, &plan)
        .map_err(|why| Problem::new(format!("profile {}: {why:#}", plan.profile)))?;
    let not_run =
        plan.not_run().into_iter().filter(|_| draft.provider == Some(ProviderName::Sandbox));
    Ok(not_run.map(|(step, what)| step.problem(&[], format!("this relies on {what}"))).collect())
}

/// Checks one file. A suite is tried under several profiles, and the one that fits best counts.
fn check_file(
    spec: &LintSpec,
    path: &Path,
    kind: FileKind,
    profiles: &BTreeSet<String>,
) -> Result<Vec<Problem>, Problems> {
    let name = path.to_string_lossy().into_owned();
    match kind {
        FileKind::Profile => check(spec, &name, Vec::new(), RuleFiles::default()),
        FileKind::Rules | FileKind::Links | FileKind::Targets if kind.ships(path) => Ok(Vec::new()),
        FileKind::Rules | FileKind::Links | FileKind::Targets => {
            let rules = RuleFiles { added: vec![path.to_owned()], only: Vec::new() };
            check(spec, spec.profile.as_deref().unwrap_or("hypershift"), Vec::new(), rules)
        }
        FileKind::Suite => {
            let naming =
                profiles.iter().map(String::as_str).filter(|profile| plan::runs(profile, &name));
            let mut candidates: Vec<_> =
                spec.profile.as_deref().map_or_else(|| naming.collect(), |profile| vec![profile]);
            candidates.extend(
                USUAL_PROFILES.into_iter().filter(|_| candidates.is_empty()).collect::<Vec<_>>(),
            );
            let outcomes = candidates
                .into_iter()
                .map(|profile| check(spec, profile, vec![name.clone()], RuleFiles::default()));
            outcomes
                .min_by_key(|outcome| outcome.as_ref().map_or_else(Problems::count, |_| 0))
                .unwrap_or(Ok(Vec::new()))
        }
    }
}

/// Finds the problems in every file that the spec names.
pub fn run(spec: &LintSpec) -> JobResult<Linted> {
    let files = targets(spec)?;
    let mut problems = Problems::default();
    let given = files
        .iter()
        .filter(|(_, kind)| *kind == FileKind::Profile)
        .map(|(path, _)| path.to_string_lossy().into_owned());
    let profiles = given.chain(FileKind::Profile.names()).collect();
    let mut warnings = Vec::new();
    for (path, kind) in &files {
        warnings
            .extend(problems.note(check_file(spec, path, *kind, &profiles)).unwrap_or_default());
    }
    Ok(Linted { files: files.len(), problems, warnings })
}
