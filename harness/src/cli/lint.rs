//! `lint`: everything that can be found wrong with a file without a cluster.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::anyhow;

use super::{Failure, Outcome, args::Lint};
use crate::{
    model::TimeScale,
    plan::{self, Draft, FileKind, Options, Problem, Problems, RuleFiles},
    provider,
    report::{Console, Verdict},
};

/// The profiles to try a suite under, where no profile names it.
const USUAL: [&str; 3] = ["openshift", "hypershift", "kind"];

/// Those that a folder holds, leaving out manifests and whatever else lies beside them.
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

fn targets(args: &Lint) -> Result<Vec<(PathBuf, FileKind)>, Failure> {
    let mut found = Vec::new();
    for path in &args.paths {
        let named = [FileKind::Suite, FileKind::Profile]
            .into_iter()
            .filter(|shelf| path.to_str().is_some_and(|name| shelf.names().contains(name)));
        let named: Vec<_> = named.map(|shelf| (path.clone(), shelf)).collect();
        match () {
            () if path.is_dir() => found.extend(files_in(path)),
            () if path.is_file() || named.is_empty() => {
                found.push((path.clone(), FileKind::of_file(path).unwrap_or(FileKind::Suite)))
            }
            () => found.extend(named),
        }
    }
    if args.paths.is_empty() {
        found.extend(args.profile.as_ref().map(|profile| (profile.into(), FileKind::Profile)));
        found.extend(
            ["suites", "profiles", "rules"]
                .into_iter()
                .filter(|_| args.profile.is_none())
                .flat_map(|folder| files_in(folder.as_ref())),
        );
    }
    match found.is_empty() {
        true => Err(anyhow!(
            "found no suite, profile or rules file; name one, or start one with `uplevel new NAME`"
        )
        .into()),
        false => Ok(found),
    }
}

fn check(
    args: &Lint,
    profile: &str,
    suites: Vec<String>,
    rules: RuleFiles,
) -> Result<(), Problems> {
    let profile = profile.to_owned();
    let settings = args.settings.pairs.clone();
    let options = Options {
        profile,
        suites,
        rules,
        to_image: None,
        settings,
        defaults: provider::defaults,
        existing: false,
        custom: None,
    };
    let mut problems = Problems::default();
    for cell in plan::cells(&options)? {
        problems.note(check_cell(&cell));
    }
    problems.or(())
}

fn check_cell(options: &Options) -> Result<(), Problems> {
    let mut draft = Draft::load(options)?;
    // Whoever runs it may say where to start and to go, as they must on a cluster of their own.
    draft.leave_versions_open();
    let plan = draft.plan(TimeScale::REAL)?;
    provider::lint(&draft, &plan)
        .map_err(|why| Problem::new(format!("profile {}: {why:#}", plan.profile)).into())
}

fn check_file(
    args: &Lint,
    (path, shelf): &(PathBuf, FileKind),
    profiles: &BTreeSet<String>,
) -> Result<(), Problems> {
    let name = path.to_string_lossy().into_owned();
    match shelf {
        FileKind::Profile => check(args, &name, Vec::new(), RuleFiles::default()),
        FileKind::Rules if FileKind::Rules.ships(path) => Ok(()),
        FileKind::Rules => {
            let rules = RuleFiles { added: vec![path.clone()], only: Vec::new() };
            check(args, args.profile.as_deref().unwrap_or("hypershift"), Vec::new(), rules)
        }
        FileKind::Suite => {
            let naming =
                profiles.iter().map(String::as_str).filter(|profile| plan::runs(profile, &name));
            let mut candidates: Vec<_> =
                args.profile.as_deref().map_or_else(|| naming.collect(), |profile| vec![profile]);
            candidates
                .extend(USUAL.into_iter().filter(|_| candidates.is_empty()).collect::<Vec<_>>());
            let outcomes = candidates
                .into_iter()
                .map(|profile| check(args, profile, vec![name.clone()], RuleFiles::default()));
            outcomes
                .min_by_key(|outcome| outcome.as_ref().map_or_else(Problems::count, |()| 0))
                .unwrap_or(Ok(()))
        }
    }
}

pub fn run(args: &Lint, console: &Console) -> Outcome {
    let files = targets(args)?;
    let mut problems = Problems::default();
    let given = files
        .iter()
        .filter(|(_, shelf)| *shelf == FileKind::Profile)
        .map(|(path, _)| path.to_string_lossy().into_owned());
    let profiles = given.chain(FileKind::Profile.names()).collect();
    for file in &files {
        problems.note(check_file(args, file, &profiles));
    }
    let counted =
        |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    if problems.count() > 0 {
        return Err(anyhow!(
            "{problems}\n\n{} in {}",
            counted(problems.count(), "problem"),
            counted(files.len(), "file")
        )
        .into());
    }
    console.print(&format!("no problems in {}", counted(files.len(), "file")));
    Ok(Verdict::Passed)
}
