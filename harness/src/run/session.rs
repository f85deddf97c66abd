//! A journal that is being written, and judged as it grows.

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use tokio::{
    sync::{oneshot, watch},
    task::JoinSet,
};

use super::runner::PATIENCE;
use crate::{
    journal::{Ending, Entry, Event, Header, World, Writer},
    model::{ObjectRef, Time, TimeScale},
    observe::Recorder,
    report::{Console, Digest, Report, Reported, Reports, remove_reports},
    rules::RuleName,
};

/// What the judge has concluded so far.
#[derive(Clone, Debug, Default)]
pub struct Judged {
    pub until: Time,
    /// The findings that end a running step.
    pub halts: Vec<Reported>,
    /// Each open timer's rule, object and time of opening.
    pub timers: Vec<(RuleName, ObjectRef, Time)>,
}

fn halts(found: &[Reported]) -> Vec<Reported> {
    found.iter().filter(|finding| finding.halts && finding.fails()).cloned().collect()
}

/// A journal, and what its entries so far add up to.
pub struct Record {
    pub header: Header,
    pub world: World,
    /// The time of the last entry.
    pub latest: Time,
    pub(super) digest: Digest,
    writer: Writer,
    halts: Vec<Reported>,
}

impl Record {
    pub(super) fn new(header: Header, digest: Digest, writer: Writer) -> Self {
        let (world, halts) = Default::default();
        Self { latest: header.started, header, world, digest, writer, halts }
    }

    pub(super) fn take(&mut self, entry: Entry) {
        self.world.apply(&entry.event);
        self.halts.extend(halts(self.digest.feed(entry)));
    }
}

pub struct Session {
    pub header: Header,
    pub recorder: Recorder,
    pub console: Console,
    pub folder: PathBuf,
    pub(super) judged: watch::Receiver<Judged>,
    report: oneshot::Receiver<Report>,
    early: mpsc::Sender<Ending>,
    _ticker: JoinSet<()>,
}

impl Session {
    pub fn open(header: Header, folder: &Path, console: Console) -> Result<Self> {
        let digest = Digest::new(header.clone()).map_err(|why| anyhow!(why))?;
        let writer = std::fs::create_dir_all(folder).and_then(|()| Writer::create(folder, &header));
        let writer = writer.with_context(|| {
            format!("cannot start a journal in {}; choose another --artifacts", folder.display())
        })?;
        Self::start(Record::new(header, digest, writer), folder, console, Vec::new())
    }

    /// The time away is a spell of blindness, from which the observers recover what they can.
    pub fn resume(mut record: Record, folder: &Path, console: Console) -> Result<Self> {
        record.writer.mend().with_context(|| format!("cannot write in {}", folder.display()))?;
        let away = record.world.clusters().iter().filter(|one| !one.left).map(|one| Event::Blind {
            cluster: one.name.clone(),
            why: "uplevel was not running".into(),
            since: Some(record.latest),
        });
        let opening = [Event::Resumed {}].into_iter().chain(away).collect();
        Self::start(record, folder, console, opening)
    }

    fn start(record: Record, folder: &Path, console: Console, opening: Vec<Event>) -> Result<Self> {
        let Record { header, world, latest, mut digest, writer, halts: earlier } = record;
        remove_reports(folder);
        let (entries, received) = mpsc::channel();
        let recorder = Recorder::new(writer, world, latest, entries);
        opening.into_iter().for_each(|event| recorder.append(event));
        let (progress, judged) = watch::channel(Judged { halts: earlier, ..Judged::default() });
        let (done, report) = oneshot::channel();
        let printer = console.clone();
        let ((early, wanted_early), folder, destination) =
            (mpsc::channel(), folder.to_owned(), folder.to_owned());
        let want_freshness = recorder.freshness_asker();
        console.expect(header.steps.iter().map(|step| step.name.clone()).collect());
        // A thread of its own, so that a slow rule cannot delay a watch or a wait.
        let judge = move || {
            for entry in received {
                let ticked = matches!(
                    entry.event,
                    Event::Tick {} | Event::Mark { .. } | Event::Fresh { .. }
                );
                printer.entry(&entry);
                let found = digest.feed(entry);
                found.iter().for_each(|finding| printer.finding(finding));
                let halts = halts(found);
                if let Ok(ending) = wanted_early.try_recv() {
                    // The last reports say so, if they cannot be written either.
                    digest.report_as_if(ending).write(&destination).ok();
                }
                digest.awaited().into_iter().for_each(&want_freshness);
                if ticked || !halts.is_empty() {
                    progress.send_modify(|judged| {
                        judged.until = digest.judged_until();
                        judged.halts.extend(halts);
                        judged.timers = digest
                            .judge()
                            .timers()
                            .map(|(rule, at, opened)| (rule.clone(), at.clone(), opened))
                            .collect();
                    });
                }
            }
            done.send(digest.report()).ok();
        };
        std::thread::Builder::new()
            .name("judge".into())
            .stack_size(crate::rules::STACK_SIZE)
            .spawn(judge)?;
        // Ticks let timers fire on a silent cluster, and a replay agree on when they did.
        let period =
            Duration::from_millis(if header.time_scale == TimeScale::REAL { 2000 } else { 250 });
        let mut ticker = JoinSet::new();
        let ticked = recorder.clone();
        ticker.spawn(async move {
            loop {
                tokio::time::sleep(period).await;
                ticked.append(Event::Tick {});
            }
        });
        Ok(Self { header, recorder, console, folder, judged, report, early, _ticker: ticker })
    }

    /// Writes the reports as they stand, since a CI system may not wait for a tidy end.
    pub fn report_early(&self, ending: Ending) {
        self.early.send(ending).ok();
        self.recorder.append(Event::Tick {});
    }

    /// A timer that is open now may yet turn into a finding.
    pub(super) async fn wait_out_timers(&self) {
        let ended = self.recorder.now();
        let mut judged = self.judged.clone();
        self.recorder.append(Event::Tick {});
        let mut unseen_since = None;
        loop {
            let now = self.recorder.now();
            let world = self.recorder.world();
            // Timers stand still while a cluster cannot be seen, which may be for good.
            let mut blind =
                world.clusters().iter().filter(|c| c.baselined && !c.left && c.blind.is_some());
            unseen_since = unseen_since.or(Some(now)).filter(|_| blind.clone().next().is_some());
            let patience = self.header.time_scale.apply(PATIENCE).delta();
            if blind.any(|one| one.given_up)
                || unseen_since.is_some_and(|since| now - since > patience)
            {
                return;
            }
            let open = {
                let judged = judged.borrow_and_update();
                let timer = judged.timers.iter().find(|(.., opened)| *opened <= ended);
                let timer = timer.map(|(rule, object, _)| {
                    format!("waiting to see whether {rule} holds for {object}")
                });
                timer.or((judged.until < ended).then(|| "judging".to_owned()))
            };
            let Some(status) = open else { return };
            self.console.status(&status);
            if judged.changed().await.is_err() {
                return;
            }
        }
    }

    pub async fn close(self, ending: Ending) -> Result<Report> {
        self.console.clear_status();
        self.recorder.append(Event::End { ending });
        self.report
            .await
            .context("the judge failed, which is a bug in uplevel; the journal is whole")
    }
}
