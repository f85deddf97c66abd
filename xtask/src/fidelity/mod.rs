//! Compares what the sandbox's models write with what real controllers wrote in the same scenario.
//!
//! Both sides are recordings, so no sandbox runs. `xtask/fidelity` has a file for each folder of
//! real traces, which pairs them with the cases in `tests/recordings`.

mod compare;
mod family;
mod history;
mod trace;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use self::family::{Accepted, Family, Scenario};
use crate::repository;

/// The options of `fidelity`.
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds a folder of real traces for each file in xtask/fidelity
    folder: PathBuf,
    /// Only the scenarios whose FAMILY/TRACE contains this
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Take this run's folder in place of the case's stored recording
    #[arg(long = "run", value_name = "CASE=FOLDER", value_parser = parse_run)]
    runs: Vec<(String, PathBuf)>,
    /// Print both sides' histories, and the accepted differences
    #[arg(long)]
    show: bool,
}

fn parse_run(text: &str) -> Result<(String, PathBuf)> {
    let (case, folder) = text.split_once('=').context("write it like openshift=runs/latest")?;
    Ok((case.to_owned(), folder.into()))
}

/// Every family, with its name.
fn families() -> Result<Vec<(String, Family)>> {
    let files = walkdir::WalkDir::new(repository("xtask/fidelity")).min_depth(1);
    let read = |file: walkdir::Result<walkdir::DirEntry>| {
        let path = file?.into_path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok((name, Family::read(&path)?))
    };
    files.sort_by_file_name().into_iter().map(read).collect()
}

/// The folder of a case's stored recording.
fn recording(case: &str) -> PathBuf {
    repository("tests/recordings").join(case)
}

/// What the comparison of one scenario found.
#[derive(Default)]
struct Outcome<'a> {
    differs: bool,
    accepted: Vec<&'a Accepted>,
    lines: Vec<String>,
}

/// Compares one scenario in each of its views.
fn examine<'a>(
    family: &'a Family,
    scenario: &'a Scenario,
    traces: &Path,
    args: &Args,
) -> Result<Outcome<'a>> {
    let fresh = args.runs.iter().find(|(case, _)| *case == scenario.case);
    let run = fresh.map_or_else(|| recording(&scenario.case), |(_, folder)| folder.clone());
    let real = trace::real(traces, &scenario.real)?;
    let modelled = trace::modelled(&run, scenario)?;
    let mut outcome = Outcome::default();
    for (name, view) in family.views.iter().filter(|(name, _)| scenario.views.contains(name)) {
        let real = history::of(&real, view, family);
        let modelled = history::of(&modelled, view, family);
        ensure!(
            real.iter().flatten().any(|state| state.contains('=')),
            "the view `{name}` finds nothing in {}; correct its kind, name or fields",
            scenario.real
        );
        for (side, histories) in [("real    ", &real), ("modelled", &modelled)] {
            let lines = histories.iter().filter(|_| args.show).map(compare::line);
            outcome.lines.extend(lines.map(|line| format!("  {name}: {side} {line}")));
        }
        let differences = |comparison: &_| compare::differences(*comparison, &real, &modelled);
        for difference in view.compare.iter().flat_map(differences) {
            let accepted = scenario.accept.iter().chain(&family.accept).find(|accepted| {
                accepted.view == *name && accepted.difference.0.is_match(&difference)
            });
            match accepted {
                None => outcome.lines.push(format!("! {name}: {difference}")),
                Some(Accepted { why, .. }) if args.show => {
                    outcome.lines.push(format!("~ {name}: {difference} ({why})"));
                }
                Some(_) => {}
            }
            outcome.differs |= accepted.is_none();
            outcome.accepted.extend(accepted);
        }
    }
    Ok(outcome)
}

/// Compares every scenario, and returns whether all differences are accepted ones.
pub fn run(args: &Args) -> Result<bool> {
    let families = families()?;
    let scenarios = families.iter().flat_map(|(_, family)| &family.scenarios);
    let cases: BTreeSet<_> = scenarios.map(|scenario| &scenario.case).collect();
    for (case, _) in &args.runs {
        ensure!(cases.contains(case), "no scenario uses the case `{case}`; name one of {cases:?}");
    }
    let (mut passed, mut failed) = (0, 0);
    for (name, family) in &families {
        let mut used = Vec::new();
        for scenario in &family.scenarios {
            let title = format!("{name}/{}", scenario.real);
            if !title.contains(&args.only) {
                continue;
            }
            let outcome = examine(family, scenario, &args.folder.join(name), args)?;
            let (word, count) =
                if outcome.differs { ("DIFFERS", &mut failed) } else { ("agrees ", &mut passed) };
            *count += 1;
            println!("{word}  {title} and {} ({} accepted)", scenario.case, outcome.accepted.len());
            outcome.lines.iter().for_each(|line| println!("  {line}"));
            used.extend(outcome.accepted);
        }
        // Not a failure: a state that lasts for a moment is in one recording and not in the next.
        let listed = family.scenarios.iter().flat_map(|scenario| &scenario.accept);
        for accepted in listed.chain(&family.accept).filter(|_| args.only.is_empty()) {
            if !used.iter().any(|other| std::ptr::eq(*other, accepted)) {
                let Accepted { view, difference, .. } = accepted;
                println!("unused   {name}: `{}` is accepted in {view}", difference.0);
            }
        }
    }
    ensure!(passed + failed > 0, "no scenario matches `{}`; correct --only", args.only);
    println!("fidelity: {passed} passed, {failed} failed");
    if failed > 0 {
        println!("Correct the model, or list the difference under `accept` in xtask/fidelity.");
    }
    Ok(failed == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The real traces are not in the repository, but this half can always be checked.
    #[test]
    fn every_scenario_fits_a_stored_recording() {
        for (_, family) in families().unwrap() {
            for scenario in &family.scenarios {
                assert!(!trace::modelled(&recording(&scenario.case), scenario).unwrap().is_empty());
            }
        }
    }
}
