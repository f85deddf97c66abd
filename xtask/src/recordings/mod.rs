//! Journals of every healthy suite and every fault, kept in `tests/recordings`.
//!
//! `record` makes them on live sandboxes. `replay` judges them by today's rules, which takes
//! seconds, and fails for one whose sandbox, profile or suite has changed since it was made.

mod stamp;

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::PathBuf,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    Ran,
    cases::{self, Case},
    count_failures, items, read_json, repository,
};

const FOLDER: &str = "tests/recordings";
const JOURNAL: &str = "journal.jsonl.zst";
const STAMP: &str = "stamp.json";

/// The options of `record`.
#[derive(clap::Args)]
pub struct Args {
    /// Record these again, even if they are current [default: those that are missing or stale]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Record every case again
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// How many sandboxes to run at once. Each wants two cores
    #[arg(long, default_value_t = 1)]
    jobs: usize,
}

/// What a recording was made from.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    command: String,
    profile: String,
    suites: BTreeSet<String>,
    /// The hash of the sandbox's source, and of each profile and suite that took part.
    hashes: BTreeMap<String, String>,
}

impl Stamp {
    /// The stamp that a run of this profile and these suites would get now.
    fn new(case: &Case, profile: &str, suites: BTreeSet<String>) -> Result<Self> {
        let mut hashes = BTreeMap::from([("harness/src/sandbox".into(), stamp::of_sandbox()?)]);
        stamp::add_file("profiles", profile, &mut hashes)?;
        for suite in &suites {
            stamp::add_file("suites", suite, &mut hashes)?;
        }
        Ok(Self { command: command(case), profile: profile.to_owned(), suites, hashes })
    }

    /// The stamp beside a case's recording.
    fn read(case: &Case) -> Result<Self> {
        Ok(serde_json::from_value(read_json(&folder(case).join(STAMP))?)?)
    }
}

fn all_cases() -> Vec<Case> {
    cases::healthy().into_iter().chain(cases::faults()).collect()
}

fn folder(case: &Case) -> PathBuf {
    repository(FOLDER).join(case.name())
}

fn command(case: &Case) -> String {
    format!("e2e {} --seed 1", case.arguments)
}

/// Fails, with what has changed, unless the case's recording is current.
fn ensure_current(case: &Case) -> Result<()> {
    let then = Stamp::read(case).context("it has not been recorded")?;
    let now = Stamp::new(case, &then.profile, then.suites.clone())?;
    ensure!(now.command == then.command, "it was recorded with `{}`", then.command);
    let changed = now.hashes.iter().filter(|(name, hash)| then.hashes.get(*name) != Some(hash));
    let changed: Vec<_> = changed.map(|(name, hash)| format!("{name} (now {hash})")).collect();
    ensure!(now == then, "it is older than {}", changed.join(" and "));
    Ok(())
}

/// Keeps a live run's journal as the case's recording.
fn keep(case: &Case, ran: &Ran) -> Result<()> {
    let journal = std::fs::read_to_string(ran.folder.path().join("journal.jsonl"))?;
    for local in [std::env::temp_dir().join("uplevel-"), repository("").canonicalize()?] {
        let local = local.to_string_lossy();
        ensure!(!journal.contains(&*local), "the journal names {local}, a path of this machine");
    }
    let profile = ran.result["profile"].as_str().context("the result names no profile")?;
    let suites = items(&ran.result["suites"]).filter_map(|suite| suite["name"].as_str());
    let stamp = Stamp::new(case, profile, suites.map(str::to_owned).collect())?;
    let folder = folder(case);
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join(JOURNAL), zstd::encode_all(journal.as_bytes(), 15)?)?;
    Ok(std::fs::write(folder.join(STAMP), serde_json::to_string_pretty(&stamp)? + "\n")?)
}

/// Runs cases live, and keeps the journal of each that ends as it must.
pub fn record(args: &Args) -> Result<bool> {
    let mut cases = all_cases();
    for name in &args.names {
        ensure!(cases.iter().any(|case| case.name() == *name), "there is no case `{name}`");
    }
    if args.names.is_empty() {
        cases.retain(|case| args.all || ensure_current(case).is_err());
    } else {
        cases.retain(|case| args.names.contains(&case.name()));
    }
    let failed = count_failures(&cases, args.jobs, |case| {
        let started = Instant::now();
        let ran = Ran::new(command(case).split(' '))?;
        let heading = format!("{:5.1}s  {}", started.elapsed().as_secs_f64(), case.name());
        if let Some(why) = case.mismatch(&ran) {
            let kept = ran.folder.keep();
            println!("WRONG     {heading}: {why}\n{}kept in {}", ran.output, kept.display());
            return Ok(false);
        }
        keep(case, &ran)?;
        println!("recorded  {heading}");
        Ok(true)
    })?;
    println!("record: {} passed, {failed} failed", cases.len() - failed);
    Ok(failed == 0)
}

/// The options that put today's built-in rules and links in force. A journal brings those that it
/// was recorded with, so these must replace them.
fn todays_rules() -> Result<Vec<OsString>> {
    let mut options = Vec::new();
    for folder in ["rules", "links"] {
        for entry in walkdir::WalkDir::new(repository(folder)).max_depth(1).sort_by_file_name() {
            let file = Some(entry?.into_path()).filter(|path| path.is_file());
            options.extend(file.into_iter().flat_map(|file| ["--only-rules".into(), file.into()]));
        }
    }
    Ok(options)
}

/// The rows that `list WHAT` prints, each as a name and the rest.
fn listed(what: &str) -> Result<Vec<(String, String)>> {
    let text = duct::cmd!(std::env::current_exe()?, "list", what).dir(repository("")).read()?;
    let rows = text.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(' '));
    let rows: Vec<_> = rows.map(|(name, rest)| (name.to_owned(), rest.to_owned())).collect();
    ensure!(!rows.is_empty(), "`list {what}` prints no rows");
    Ok(rows)
}

/// The faults and variants that no case names. A fault's name alone means its first variant.
fn faults_without_a_case(cases: &[Case]) -> Result<Vec<String>> {
    let covered: BTreeSet<_> = cases.iter().filter_map(|case| case.option("--fault")).collect();
    let mut missing = Vec::new();
    for (name, rest) in listed("faults")? {
        let variants = rest.split_once("variants: ").map_or("", |(_, variants)| variants);
        let variants = variants.split([')', ';']).next().unwrap_or_default();
        for (index, variant) in variants.split(", ").enumerate() {
            let full = format!("{name}:{variant}");
            if !(covered.contains(&*full) || (index == 0 && covered.contains(&*name))) {
                missing.push(full.trim_end_matches(':').to_owned());
            }
        }
    }
    Ok(missing)
}

/// What ships without a recording, and the recordings that belong to no case.
fn gaps(cases: &[Case]) -> Result<Vec<String>> {
    let stamps = cases.iter().filter_map(|case| Stamp::read(case).ok());
    let mut recorded: BTreeSet<_> = stamps.flat_map(|stamp| stamp.hashes.into_keys()).collect();
    recorded.extend(cases::KIND_FILES.map(str::to_owned));
    let mut gaps = Vec::new();
    for shelf in ["profiles", "suites"] {
        let files = listed(shelf)?.into_iter().map(|(name, _)| format!("{shelf}/{name}.yaml"));
        let missing = files.filter(|file| !recorded.contains(file));
        gaps.extend(missing.map(|file| format!("no recording uses {file}")));
    }
    let missing = faults_without_a_case(cases)?.into_iter();
    gaps.extend(missing.map(|name| format!("no case has the fault {name}")));
    for entry in repository(FOLDER).read_dir()? {
        let path = entry?.path();
        if cases.iter().all(|case| folder(case) != path) {
            gaps.push(format!("{} belongs to no case", path.display()));
        }
    }
    Ok(gaps)
}

/// Judges every recording by today's rules, and checks its verdict and its blame.
pub fn replay() -> Result<bool> {
    let cases = all_cases();
    let rules = todays_rules()?;
    let jobs = std::thread::available_parallelism().map_or(1, usize::from);
    let failed = count_failures(&cases, jobs, |case| {
        let name = case.name();
        if let Err(why) = ensure_current(case) {
            println!("STALE  {name}: {why}; run `cargo xtask record`");
            return Ok(false);
        }
        let check = ["check".into(), folder(case).into_os_string()];
        let ran = Ran::new(check.iter().chain(&rules))?;
        let mismatch = case.mismatch(&ran);
        match &mismatch {
            None => println!("ok     {name}"),
            Some(why) => println!("WRONG  {name}: {why}\n{}", ran.output),
        }
        Ok(mismatch.is_none())
    })?;
    let gaps = gaps(&cases)?;
    gaps.iter().for_each(|gap| println!("GAP    {gap}; see xtask/src/cases.rs"));
    println!("replay: {} passed, {} failed", cases.len() - failed, failed + gaps.len());
    Ok(failed == 0 && gaps.is_empty())
}
