//! `e2e` many times over: a matrix, repeats, and one machine's shard of those.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, anyhow};
use sha2::{Digest, Sha256};

use super::{
    Failure, Outcome,
    args::E2e,
    e2e::{Company, Ready},
    output,
    signals::Interrupts,
};
use crate::{
    model::Shard,
    observe::{looks_secret, scrub_output},
    plan::{Draft, Options, Plan},
    provider::SandboxOptions,
    report::{Batch, Console, Gathered, Merged, REFUSAL_FILE, Reports, Verdict},
};

/// One run of the whole batch, whichever shard makes it.
struct Planned<'a> {
    name: String,
    options: &'a Options,
    seed: u64,
}

fn refuse_what_cannot_be_shared(args: &E2e) -> Result<(), Failure> {
    let named = args.kubeconfig.is_some();
    let refusals = [
        (
            args.keep,
            "--keep holds the clusters of one run; choose it with --from, --to, --suite and --seed",
        ),
        (
            named && args.jobs > 1,
            "runs at once cannot share one --kubeconfig; leave it out, and `setup` gets a file for each",
        ),
        (
            named && !args.access.guest_kubeconfig.is_empty(),
            "--guest-kubeconfig leads to one cluster, and `setup` makes another for each run; leave it out",
        ),
        (
            named && !args.yes && !args.dry_run,
            "`setup` will overwrite the --kubeconfig file for each run; pass --yes, or leave --kubeconfig out",
        ),
    ];
    refusals.into_iter().find(|(due, _)| *due).map_or(Ok(()), |(_, why)| Err(anyhow!(why).into()))
}

/// `4.18.0-to-4.19.5-SUITE`, for a folder's name.
fn describe(draft: &Draft, suite: &str) -> String {
    let [from, to] = [("from", "any"), ("to", "next")]
        .map(|(key, unset)| draft.text(key).unwrap_or(unset.into()));
    // What tells one image from another is at its end.
    let to = to.rsplit(':').next().unwrap_or_default();
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    format!("{from:.40}-to-{to:.40}-{suite:.60}").chars().map(safe).collect()
}

/// What tells one command from another. Paths and credentials may differ between its machines.
fn substance(options: &Options, plan: &Plan) -> String {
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

/// Every cell is checked before any runs, in every shard.
async fn plan<'a>(
    args: &E2e,
    cells: &'a [Options],
    console: &Console,
    interrupts: &Interrupts,
) -> Result<(Batch, Vec<Planned<'a>>, String), Failure> {
    // Shards must agree on the seeds without being told.
    let first_seed =
        args.clusters.seed.or(args.shard.map(|_| 1)).unwrap_or(args.clusters.sandbox().seed);
    let mut planned = Vec::new();
    let mut id = Sha256::new();
    let mut profile = String::new();
    let times = args.repeat.unwrap_or(1);
    let digits = (cells.len() * usize::from(times)).to_string().len();
    for options in cells {
        let sandbox = SandboxOptions { seed: first_seed, fault: args.clusters.fault };
        let ready =
            Ready::new(args, options, (&sandbox, Company::Batch), console, interrupts).await?;
        let plan = &ready.job.plan;
        let what = describe(&ready.job.draft, plan.steps.first().map_or("", |step| &step.suite));
        id.update(format!(
            "{} {times} {first_seed} {:?}\n",
            substance(options, plan),
            args.clusters.fault.map(|fault| fault.to_string())
        ));
        profile.clone_from(&plan.profile);
        if args.dry_run && planned.is_empty() {
            console.print(&format!("{}\n", ready.outline()?));
        }
        for repeat in 0..times {
            let name = format!("{:0digits$}-{what}", planned.len() + 1);
            planned.push(Planned { name, options, seed: first_seed.wrapping_add(repeat.into()) });
        }
    }
    let runs = planned.iter().map(|run| run.name.clone()).collect();
    Ok((
        Batch {
            id: hex::encode(&id.finalize()[..6]),
            shard: args.shard.unwrap_or(Shard::WHOLE),
            runs,
        },
        planned,
        profile,
    ))
}

struct Crew<'a> {
    args: &'a E2e,
    batch: &'a Batch,
    folder: &'a Path,
    console: &'a Console,
    interrupts: &'a Interrupts,
    ended: Mutex<BTreeMap<usize, Gathered>>,
}

impl Crew<'_> {
    fn merged(&self, ended: &BTreeMap<usize, Gathered>) -> Merged {
        Merged::of(Gathered::of_shard(self.batch, ended), self.interrupts.came())
    }

    /// One that cannot be made leaves the reason in its folder, and stops no other.
    async fn make(&self, index: usize, run: &Planned<'_>) {
        let console = self.console.part(&format!("#{}", index + 1));
        let folder = self.folder.join(&run.name);
        console.say(&format!("run {}", run.name));
        let sandbox = SandboxOptions { seed: run.seed, fault: self.args.clusters.fault };
        let made = async {
            let ready = Ready::new(
                self.args,
                run.options,
                (&sandbox, Company::Batch),
                &console,
                self.interrupts,
            );
            ready.await?.conduct(&folder, false).await
        };
        if let Err(Failure::Input(error) | Failure::Trouble(error)) = made.await {
            let why = scrub_output(&format!("{error:#}"));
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
        ended.insert(index, Gathered::of_run(&run.name, self.folder));
        self.merged(&ended).write(self.folder).ok();
    }

    /// A run's steps share one thread, so each run at a time gets its own.
    fn make_all(&self, runs: Vec<(usize, &Planned)>) -> std::io::Result<()> {
        let workers = runs.len().min(self.args.jobs.into());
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

pub async fn run(
    args: &E2e,
    cells: &[Options],
    console: &Console,
    interrupts: &Interrupts,
) -> Outcome {
    let (batch, planned, profile) = plan(args, cells, console, interrupts).await?;
    refuse_what_cannot_be_shared(args)?;
    let folder = output::folder(args.judging.artifacts.as_deref(), &profile)?;
    let own: Vec<_> =
        batch.runs_of(batch.shard).map(|(index, _)| (index, &planned[index])).collect();
    let heading = format!(
        "shard {} of batch {}: {} of {} runs",
        batch.shard,
        batch.id,
        own.len(),
        planned.len()
    );
    if args.dry_run {
        console.print(&heading);
        own.iter()
            .for_each(|(_, run)| console.print(&format!("  {} (seed {})", run.name, run.seed)));
        return Ok(Verdict::Passed);
    }
    own.iter()
        .try_for_each(|(_, run)| output::folder(Some(&folder.join(&run.name)), "").map(drop))?;
    let crew =
        Crew { args, batch: &batch, folder: &folder, console, interrupts, ended: Mutex::default() };
    let begin = || {
        crew.merged(&BTreeMap::new()).write(&folder)?;
        std::fs::write(folder.join(Batch::FILE), serde_json::to_string_pretty(&batch)? + "\n")
    };
    begin().with_context(|| {
        format!("cannot write in {}; choose another --artifacts", folder.display())
    })?;
    console.say(&heading);
    crew.make_all(own).map_err(|error| Failure::Trouble(error.into()))?;
    let merged = crew.merged(&crew.ended.lock().unwrap_or_else(PoisonError::into_inner));
    output::conclude(&merged, &folder, console)
}
