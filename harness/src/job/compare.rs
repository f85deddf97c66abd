//! `compare`: whether the runs under one path are worse than those under another.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::{
    error::{JobError, JobResult},
    folder, gather, output, replay,
};
use crate::{
    analysis::{
        Gathered, Verdict,
        compare::{
            Comparison, LastState, Margins, Mask, StateComparer, compare_runs, pairs, purpose,
        },
        merge::RunResult,
    },
    journal::{self, Reader},
    report::{self, Console, RESULT_FILE},
};

/// What to compare, and how.
pub struct CompareSpec {
    pub base: PathBuf,
    pub new: PathBuf,
    pub margins: Margins,
    /// With this, the last states are compared too, less these masks.
    pub state: Option<Vec<Mask>>,
    pub artifacts: Option<PathBuf>,
}

/// Reads the runs under a path. Each run's `folder` is then the way to it from here.
fn read(path: &Path) -> Result<Gathered> {
    let is_result =
        path.is_file() && (path.ends_with(RESULT_FILE) || journal::find(path).is_some());
    let parent = path.parent().map(|parent| Path::new(".").join(parent)).filter(|_| is_result);
    let mut gathered = gather::under(&[parent.unwrap_or(path.to_owned())], Path::new("."))?;
    // Version 0.1.0 timed nothing, and its journal holds all that is needed.
    for run in gathered.runs.iter_mut().filter(|run| run.timing.is_none()) {
        match journal_of(run).and_then(|journal| replay::report_of(&journal)) {
            Ok(report) => run.timing = report.timing,
            Err(error) => tracing::debug!("{} cannot be timed: {error:#}", run.name),
        }
    }
    Ok(gathered)
}

fn journal_of(run: &RunResult) -> Result<PathBuf> {
    journal::find(&Path::new(".").join(&run.folder)).with_context(|| {
        format!(
            "{} has no journal; --state needs the whole folder of an `e2e` or a `watch`",
            run.name
        )
    })
}

fn last_state(run: &RunResult) -> Result<LastState> {
    let (header, entries) = Reader::open(&journal_of(run)?)?;
    let mut damage = Ok(());
    let whole = entries.map_while(|entry| entry.map_err(|error| damage = Err(error)).ok());
    let state = LastState::of(&header.steps, &header.partial, whole);
    Ok(damage.map(|()| state)?)
}

/// Compares the states of each pair of sets of runs. A run of BASE that failed is no standard, and
/// one of NEW that was cut short has no last state.
fn compare_states(
    sides: [&Gathered; 2],
    masks: &[Mask],
    comparison: &mut Comparison,
) -> Result<()> {
    let pairs = pairs(&sides[0].runs, &sides[1].runs);
    for pair in pairs.iter().filter(|pair| !pair.base.is_empty() && !pair.new.is_empty()) {
        let label =
            if pairs.len() > 1 { format!("{}: ", purpose(pair.new[0])) } else { String::new() };
        let mut passed = pair.base.iter().filter(|run| run.verdict == Verdict::Passed);
        let Some(first) = passed.next() else {
            comparison.doubt(format!(
                "{label}no run of BASE passed, so there is no state to compare with"
            ));
            continue;
        };
        let mut comparer = StateComparer::new(last_state(first)?, masks);
        for run in passed {
            comparer.learn(&last_state(run)?);
        }
        for run in pair.new.iter().filter(|run| run.is_judged()) {
            comparer.check(&last_state(run)?);
        }
        comparer.finish(&label, comparison);
    }
    Ok(())
}

fn compare(spec: &CompareSpec) -> Result<Comparison> {
    let (base, new) = (read(&spec.base)?, read(&spec.new)?);
    let sides = [(&spec.base, &base), (&spec.new, &new)];
    let mut comparison =
        compare_runs(sides.map(|(path, runs)| (path.display().to_string(), runs)), spec.margins);
    let untimed = base.runs.iter().chain(&new.runs).filter(|run| run.timing.is_none()).count();
    if untimed > 0 {
        comparison.notes.push(format!("{untimed} of the runs have neither timings nor a journal that can be read, so their objects' times were not compared."));
    }
    if let Some(masks) = &spec.state {
        compare_states([&base, &new], masks, &mut comparison)?;
    }
    Ok(comparison)
}

/// Compares the runs, and writes the reports.
pub fn run(spec: &CompareSpec, console: &Console) -> JobResult<Verdict> {
    let folder = folder::choose(spec.artifacts.as_deref(), "compare")?;
    let earlier = std::fs::read(folder.join(RESULT_FILE)).unwrap_or_default();
    let earlier: serde_json::Value = serde_json::from_slice(&earlier).unwrap_or_default();
    if !earlier.is_null() && earlier.get("regressions").is_none() {
        let why = anyhow!(
            "{} holds the result of another command; choose another --artifacts",
            folder.display()
        );
        return Err(JobError::BadInput(why));
    }
    // An earlier verdict must not be taken for this one, should the input be refused.
    report::remove_reports(&folder);
    output::publish(&compare(spec).map_err(JobError::BadInput)?, &folder, console)
}
