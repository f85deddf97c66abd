//! `e2e` many times over: a matrix, repeats, and one machine's shard of those.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use anyhow::{Context, anyhow};
use sha2::{Digest, Sha256};

use super::{
    checked_run::{CheckedRun, RunMode},
    error::{JobError, JobResult},
    folder,
    gather::{self, REFUSAL_FILE},
    interrupts::Interrupts,
    output,
    spec::{BatchSpec, Consent, JobSpec, random_seed},
};
use crate::{
    analysis::{Batch, Gathered, Merged, Verdict},
    model::Shard,
    observe::{looks_secret, scrub_output},
    plan::{Draft, Options, Plan},
    provider::SandboxOptions,
    report::{Console, Reports},
};

/// The merged reports are written after each of this many runs. Their cost grows with the batch, so
/// after that they get a fiftieth of its time.
const ALWAYS_WRITTEN: usize = 100;

/// One run of the whole batch, whichever shard makes it.
struct PlannedRun<'a> {
    name: String,
    options: &'a Options,
    seed: u64,
}

/// Every run of a batch, in all its shards.
struct PlannedBatch<'a> {
    batch: Batch,
    runs: Vec<PlannedRun<'a>>,
    profile: String,
}

/// Refuses the options that make sense for only one run.
fn refuse_what_cannot_be_shared(spec: &JobSpec, sharing: &BatchSpec) -> JobResult<()> {
    let named = spec.existing.is_some();
    let refusals = [
        (
            spec.keep,
            "--keep holds the clusters of one run; choose it with --from, --to, --suite and --seed",
        ),
        (
            named && sharing.jobs > 1,
            "runs at once cannot share one --kubeconfig; leave it out, and `setup` gets a file for each",
        ),
        (
            spec.existing.as_ref().is_some_and(|access| !access.guest_kubeconfigs.is_empty()),
            "--guest-kubeconfig leads to one cluster, and `setup` makes another for each run; leave it out",
        ),
        (
            named && spec.consent == Consent::Ask,
            "`setup` will overwrite the --kubeconfig file for each run; pass --yes, or leave --kubeconfig out",
        ),
    ];
    refusals
        .into_iter()
        .find(|(due, _)| *due)
        .map_or(Ok(()), |(_, why)| Err(JobError::BadInput(anyhow!(why))))
}

/// Names a run's folder, as `4.18.0-to-4.19.5-SUITE`.
fn folder_name(draft: &Draft, suite: &str) -> String {
    let [from, to] = [("from", "any"), ("to", "next")]
        .map(|(key, unset)| draft.text(key).unwrap_or(unset.into()));
    // What tells one image from another is at its end.
    let to = to.rsplit(':').next().unwrap_or_default();
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    format!("{from:.40}-to-{to:.40}-{suite:.60}").chars().map(safe).collect()
}

/// What tells one command from another. It leaves out paths and credentials, which may differ
/// between the machines of one batch.
fn fingerprint(options: &Options, plan: &Plan) -> String {
    let is_local = |(name, value): &&(String, String)| {
        (name != "to" && value.contains('/')) || looks_secret(name, &value.as_str().into())
    };
    let settings: Vec<_> = options.settings.iter().filter(|setting| !is_local(setting)).collect();
    let steps: Vec<_> = plan.steps.iter().map(|step| (&step.suite, &step.name)).collect();
    let rules: Vec<_> = plan.rules.rules.iter().map(|recorded| &recorded.rule.name).collect();
    let versions = ["from", "to"].map(|key| plan.rules.vars.get(key));
    serde_json::json!([plan.profile, versions, options.to_image, settings, steps, rules])
        .to_string()
}

/// Lists the batch's runs. Every cell is checked before any runs, in every shard.
async fn plan<'a>(
    spec: &JobSpec,
    sharing: &BatchSpec,
    cells: &'a [Options],
    console: &Console,
    interrupts: &Interrupts,
) -> JobResult<PlannedBatch<'a>> {
    // Shards must agree on the seeds without being told.
    let first_seed = spec.clusters.seed.or(sharing.shard.map(|_| 1)).unwrap_or_else(random_seed);
    let mut planned = Vec::new();
    let mut id = Sha256::new();
    let mut profile = String::new();
    let times = sharing.repeat;
    let digits = (cells.len() * usize::from(times)).to_string().len();
    for options in cells {
        let sandbox = SandboxOptions { seed: first_seed, fault: spec.clusters.fault };
        let checked =
            CheckedRun::new(spec, options, &sandbox, RunMode::Batch, console, interrupts).await?;
        let plan = &checked.job.plan;
        let what =
            folder_name(&checked.job.draft, plan.steps.first().map_or("", |step| &step.suite));
        id.update(format!(
            "{} {times} {first_seed} {:?}\n",
            fingerprint(options, plan),
            spec.clusters.fault.map(|fault| fault.to_string())
        ));
        profile.clone_from(&plan.profile);
        if spec.is_dry_run() && planned.is_empty() {
            console.print(&format!("{}\n", checked.outline()?));
        }
        for repeat in 0..times {
            let name = format!("{:0digits$}-{what}", planned.len() + 1);
            planned.push(PlannedRun {
                name,
                options,
                seed: first_seed.wrapping_add(repeat.into()),
            });
        }
    }
    let runs = planned.iter().map(|run| run.name.clone()).collect();
    let command = hex::encode(&id.finalize()[..6]);
    let started = chrono::Utc::now();
    let shard = sharing.shard.unwrap_or(Shard::WHOLE);
    let (id, command) = match &sharing.name {
        _ if spec.is_dry_run() => (command, None),
        _ if shard == Shard::WHOLE => (format!("{command}-{:08x}", fastrand::u32(..)), None),
        Some(name) => (format!("{command}-{name}"), None),
        None => (format!("{command}-{}", started.format("%Y%m%d")), Some(command)),
    };
    let batch = Batch { id, started: Some(started), command, shard, runs };
    Ok(PlannedBatch { batch, runs: planned, profile })
}

/// Makes one shard's runs, and keeps their merged reports up to date.
struct BatchRunner<'a> {
    spec: &'a JobSpec,
    batch: &'a Batch,
    folder: &'a Path,
    console: &'a Console,
    interrupts: &'a Interrupts,
    /// The results so far, by place in the batch.
    ended: Mutex<BTreeMap<usize, Gathered>>,
    /// When the merged reports may next be written.
    next_write: Mutex<Instant>,
}

impl BatchRunner<'_> {
    fn merged(&self, ended: &BTreeMap<usize, Gathered>) -> Merged {
        Merged::of(Gathered::of_shard(self.batch, ended), self.interrupts.came())
    }

    /// Makes one run. One that cannot be made leaves the reason in its folder, and stops no other.
    async fn make(&self, index: usize, run: &PlannedRun<'_>) {
        let console = self.console.part(&format!("#{}", index + 1));
        let folder = self.folder.join(&run.name);
        console.say(&format!("run {}", run.name));
        let sandbox = SandboxOptions { seed: run.seed, fault: self.spec.clusters.fault };
        let made = async {
            let checking = CheckedRun::new(
                self.spec,
                run.options,
                &sandbox,
                RunMode::Batch,
                &console,
                self.interrupts,
            );
            checking.await?.run(&folder, false).await
        };
        if let Err(error) = made.await {
            let why = scrub_output(&format!("{:#}", error.into_cause()));
            console.warn(&why);
            std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(folder.join(REFUSAL_FILE), why))
                .ok();
        }
        console.clear_status();
        // A CI system that collects every junit*.xml would count each case again, and see flakes.
        std::fs::rename(folder.join("junit.xml"), folder.join("cases.xml")).ok();
        // So that a job which is killed leaves reports of all that it did.
        let mut ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        ended.insert(index, gather::one_run(&run.name, self.folder));
        let mut next_write = self.next_write.lock().unwrap_or_else(PoisonError::into_inner);
        let began = Instant::now();
        if ended.len() <= ALWAYS_WRITTEN || began >= *next_write {
            self.merged(&ended).write(self.folder).ok();
            *next_write = began + began.elapsed() * 50;
        }
    }

    /// Makes the runs, `jobs` at a time. A run's steps share one thread, so each run at a time gets
    /// its own.
    fn make_all(&self, runs: Vec<(usize, &PlannedRun)>, jobs: u16) -> std::io::Result<()> {
        let workers = runs.len().min(jobs.into());
        let runtime = tokio::runtime::Handle::current();
        let queue = Mutex::new(runs.into_iter());
        let next = || queue.lock().ok()?.next().filter(|_| !self.interrupts.came());
        let work = || {
            std::iter::from_fn(next)
                .for_each(|(index, run)| runtime.block_on(self.make(index, run)))
        };
        std::thread::scope(|threads| {
            (0..workers).try_for_each(|_| {
                std::thread::Builder::new()
                    .stack_size(crate::rules::STACK_SIZE)
                    .spawn_scoped(threads, work)
                    .map(drop)
            })
        })
    }
}

/// Makes this shard's runs of a matrix's cells, and merges their reports.
pub async fn run(
    spec: &JobSpec,
    sharing: &BatchSpec,
    cells: &[Options],
    console: &Console,
    interrupts: &Interrupts,
) -> JobResult<Verdict> {
    let PlannedBatch { batch, runs: planned, profile } =
        plan(spec, sharing, cells, console, interrupts).await?;
    refuse_what_cannot_be_shared(spec, sharing)?;
    let folder = folder::choose(spec.artifacts.as_deref(), &profile)?;
    let own: Vec<_> =
        batch.runs_of(batch.shard).map(|(index, _)| (index, &planned[index])).collect();
    let heading = format!(
        "shard {} of batch {}: {} of {} runs",
        batch.shard,
        batch.id,
        own.len(),
        planned.len()
    );
    if spec.is_dry_run() {
        console.print(&heading);
        own.iter()
            .for_each(|(_, run)| console.print(&format!("  {} (seed {})", run.name, run.seed)));
        return Ok(Verdict::Passed);
    }
    own.iter()
        .try_for_each(|(_, run)| folder::choose(Some(&folder.join(&run.name)), "").map(drop))?;
    let runner = BatchRunner {
        spec,
        batch: &batch,
        folder: &folder,
        console,
        interrupts,
        ended: Mutex::default(),
        next_write: Mutex::new(Instant::now()),
    };
    let begin = || {
        runner.merged(&BTreeMap::new()).write(&folder)?;
        std::fs::write(folder.join(Batch::FILE), serde_json::to_string_pretty(&batch)? + "\n")
    };
    begin()
        .with_context(|| {
            format!("cannot write in {}; choose another --artifacts", folder.display())
        })
        .map_err(JobError::BadInput)?;
    console.say(&heading);
    runner.make_all(own, sharing.jobs).map_err(JobError::could_not_run)?;
    let merged = runner.merged(&runner.ended.lock().unwrap_or_else(PoisonError::into_inner));
    output::publish(&merged, &folder, console)
}
