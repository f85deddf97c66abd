//! `check` of a long stream, beside `jq empty` and beside itself at ten times the size.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Result, ensure};

use super::{
    Bench, Findings, median,
    objects::{self, Metadata, Stage},
    process::Process,
};
use crate::{items, read_json};

const MASTERS: usize = 3;
const OPERATORS: usize = 33;

/// A cluster in mid-update, whose worker pool rolls again and again.
struct Story {
    out: BufWriter<File>,
    random: fastrand::Rng,
    /// Also the revision; and, times 50 ms, the time.
    written: u64,
    baseline: u64,
    nodes: Vec<(u64, Stage)>,
    /// Each pod's life, and whether it is there.
    pods: Vec<(u64, bool)>,
    workloads: usize,
    rolling: usize,
    config: u64,
}

impl Story {
    fn emit(
        &mut self,
        kind: &str,
        (name, life): (&str, u64),
        object: impl FnOnce(&Metadata, &str) -> String,
    ) -> Result<()> {
        self.written += 1;
        let at = objects::time(50 * self.written.saturating_sub(self.baseline) as i64);
        let object = object(&Metadata { name, life, revision: Some(self.written) }, &at);
        Ok(writeln!(self.out, r#"{{"type":"{kind}","at":"{at}","object":{object}}}"#)?)
    }

    fn node(&mut self, kind: &str, index: usize, full: bool) -> Result<()> {
        let state = self.nodes[index];
        let role = if index < MASTERS { "master" } else { "worker" };
        let ready = state.1 != Stage::Rebooting;
        self.emit(kind, (&format!("node-{index}"), 0), |metadata, at| {
            objects::node(metadata, role, state, &objects::node_conditions(ready, full, at))
        })
    }

    fn pod(&mut self, kind: &str, index: usize, ready: bool) -> Result<()> {
        self.emit(kind, (&format!("operand-{index}"), self.pods[index].0), |metadata, _| {
            objects::pod(metadata, ready)
        })
    }

    fn workload(&mut self, kind: &str, index: usize, updated: u64) -> Result<()> {
        let sort = if index.is_multiple_of(4) { "DaemonSet" } else { "Deployment" };
        self.emit(kind, (&format!("operand-{index}"), 0), |metadata, _| {
            objects::workload(sort, metadata, updated)
        })
    }

    fn workers(&mut self, kind: &str) -> Result<()> {
        let config = self.config;
        let counts = [self.rolling - MASTERS, self.nodes.len() - MASTERS];
        self.emit(kind, ("worker", 0), |metadata, _| objects::pool(metadata, config, counts))
    }

    fn open(&mut self) -> Result<()> {
        self.emit("ADDED", ("version", 0), |metadata, _| objects::version(metadata, 0))?;
        self.emit("ADDED", ("master", 0), |metadata, _| objects::pool(metadata, 1, [MASTERS; 2]))?;
        self.workers("ADDED")?;
        (0..OPERATORS).try_for_each(|index| {
            self.emit("ADDED", (&format!("operator-{index}"), 0), |metadata, _| {
                objects::operator(metadata, false, 0)
            })
        })?;
        (0..self.nodes.len()).try_for_each(|index| self.node("ADDED", index, false))?;
        (0..self.workloads).try_for_each(|index| self.workload("ADDED", index, 0))?;
        (0..self.pods.len()).try_for_each(|index| self.pod("ADDED", index, true))?;
        self.baseline = self.written;
        self.node("MODIFIED", 0, false)
    }

    fn roll(&mut self) -> Result<()> {
        let (config, stage) = &mut self.nodes[self.rolling];
        *stage = match *stage {
            Stage::Done if *config == self.config => {
                self.rolling += 1;
                if self.rolling == self.nodes.len() {
                    (self.rolling, self.config) = (MASTERS, self.config + 1);
                }
                return self.workers("MODIFIED");
            }
            Stage::Done => Stage::Asked,
            Stage::Asked => Stage::Cordoned,
            Stage::Cordoned => Stage::Rebooting,
            Stage::Rebooting => Stage::Booted,
            Stage::Booted => Stage::Done,
        };
        *config = self.config;
        self.node("MODIFIED", self.rolling, false)
    }

    fn change(&mut self) -> Result<()> {
        let pick = self.random.usize(..);
        let flag = self.random.bool();
        let turn = self.written;
        let pod = pick % self.pods.len();
        match self.random.u8(..100) {
            0..60 if !self.pods[pod].1 => {
                self.pods[pod] = (self.pods[pod].0 + 1, true);
                self.pod("ADDED", pod, false)
            }
            0..6 => {
                self.pods[pod].1 = false;
                self.pod("DELETED", pod, false)
            }
            6..60 => self.pod("MODIFIED", pod, flag),
            60..85 => self.node("MODIFIED", pick % self.nodes.len(), false),
            85..87 => self.roll(),
            87..93 => self.workload("MODIFIED", pick % self.workloads, turn),
            93..99 => self.emit(
                "MODIFIED",
                (&format!("operator-{}", pick % OPERATORS), 0),
                |metadata, _| objects::operator(metadata, flag, turn),
            ),
            _ => self
                .emit("MODIFIED", ("version", 0), |metadata, _| objects::version(metadata, turn)),
        }
    }
}

/// Its last event is its only violation. Returns its size in bytes.
fn write(path: &Path, events: u64, scale: usize) -> Result<u64> {
    let mut story = Story {
        out: BufWriter::with_capacity(1 << 20, File::create(path)?),
        random: fastrand::Rng::with_seed(1),
        written: 0,
        baseline: u64::MAX,
        nodes: vec![(1, Stage::Done); 100 * scale],
        pods: vec![(0, true); 1500 * scale],
        workloads: 80 * scale,
        rolling: MASTERS,
        config: 2,
    };
    story.open()?;
    while story.written + 1 < events {
        story.change()?;
    }
    story.node("MODIFIED", 0, true)?;
    let file = story.out.into_inner()?;
    // Or the kernel would write it out during the measurement.
    file.sync_all()?;
    Ok(file.metadata()?.len())
}

/// A written stream, and what each `check` of it has cost.
struct Replays {
    file: &'static str,
    title: String,
    seconds: Vec<f64>,
    megabytes: Vec<f64>,
}

struct Cost {
    seconds: f64,
    megabytes: f64,
}

impl Replays {
    fn of(bench: &Bench, file: &'static str, (events, scale): (usize, usize)) -> Result<Self> {
        let events = events as u64 * bench.size(200_000, 4_000);
        let gigabytes = write(&bench.path(file), events, scale)? as f64 / 1e9;
        let title = format!("{events} events on {} nodes, {gigabytes:.2} GB", 100 * scale);
        Ok(Self { file, title, seconds: Vec::new(), megabytes: Vec::new() })
    }

    fn check(&mut self, bench: &Bench) -> Result<()> {
        let command = format!("check {} --artifacts replay", self.file);
        let ended = bench.uplevel(&command)?.finish()?.exits(&[0])?;
        let result = read_json(&bench.path("replay/result.json"))?;
        ensure!(
            items(&result["findings"]).map(|finding| &finding["rule"]).eq(["node-has-disk"]),
            "it did not find the one violation alone:\n{}",
            ended.said
        );
        self.seconds.push(ended.seconds);
        self.megabytes.push(ended.megabytes);
        Ok(())
    }

    /// States every run, and returns their median.
    fn cost(self, found: &mut Findings) -> Cost {
        let Self { title, seconds, megabytes, .. } = self;
        found.figure(format!("{title}: uplevel took {seconds:.1?} s and {megabytes:.0?} MB"));
        Cost { seconds: median(seconds), megabytes: median(megabytes) }
    }
}

pub fn against_jq(bench: &Bench) -> Result<Findings> {
    let mut found = Findings::default();
    let jq = |arguments| {
        Process::start("jq".as_ref(), arguments, bench.folder.path())?.finish()?.exits(&[0])
    };
    let version = jq("--version")?.said;
    let mut runs = Vec::new();
    let mut own = Replays::of(bench, "stream.json", (1, 1))?;
    // In turns, so that a busy spell on the machine slows both alike.
    for _ in 0..bench.size(3, 1) {
        own.check(bench)?;
        runs.push(jq("empty stream.json")?.seconds);
    }
    let own = own.cost(&mut found);
    found.figure(format!("{} took {runs:.1?} s", version.trim()));
    let theirs = median(runs);
    found.figure(format!("by their medians, {:.2} times as long", theirs / own.seconds));
    found.target("at least 2 times faster", own.seconds * 2.0 <= theirs);
    found.target("under 300 MB", own.megabytes < 300.0);
    Ok(found)
}

pub fn against_itself(bench: &Bench) -> Result<Findings> {
    let mut found = Findings::default();
    let times = bench.size(10, 2);
    let mut all = [
        Replays::of(bench, "stream.json", (1, 1))?,
        Replays::of(bench, "events.json", (times, 1))?,
        Replays::of(bench, "objects.json", (1, times))?,
    ];
    for _ in 0..bench.size(3, 1) {
        all.iter_mut().try_for_each(|replays| replays.check(bench))?;
    }
    let [base, events, objects] = all.map(|replays| replays.cost(&mut found));
    for (what, cost) in [("events", &events), ("objects", &objects)] {
        found.figure(format!(
            "{times} times the {what}: {:.1} times the time, {:.1} times the memory",
            cost.seconds / base.seconds,
            cost.megabytes / base.megabytes
        ));
        found.target(
            &format!("at most 12 times the time for the {what}"),
            cost.seconds <= 12.0 * base.seconds,
        );
    }
    found.target(
        "memory does not follow events: under 1.5 times",
        events.megabytes < 1.5 * base.megabytes,
    );
    Ok(found)
}
