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

use crate::{
    journal::{Ending, Event, Header, Writer},
    model::{ObjectRef, Time, TimeScale},
    observe::Recorder,
    report::{Console, Digest, Report, Reported},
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

pub struct Session {
    pub recorder: Recorder,
    pub console: Console,
    pub folder: PathBuf,
    pub(super) judged: watch::Receiver<Judged>,
    report: oneshot::Receiver<Report>,
    _ticker: JoinSet<()>,
}

impl Session {
    pub fn open(header: Header, folder: &Path, console: Console) -> Result<Self> {
        let mut digest = Digest::new(header.clone()).map_err(|why| anyhow!(why))?;
        let writer = std::fs::create_dir_all(folder).and_then(|()| Writer::create(folder, &header));
        let writer = writer.with_context(|| {
            format!("cannot start a journal in {}; choose another --artifacts", folder.display())
        })?;
        let (entries, received) = mpsc::channel();
        let recorder = Recorder::new(writer, header.started, entries);
        let ((progress, judged), (done, report)) =
            (watch::channel(Judged::default()), oneshot::channel());
        let printer = console.clone();
        console.expect(header.steps.iter().map(|step| step.name.clone()).collect());
        // A thread of its own, so that a slow rule cannot delay a watch or a wait.
        let judge = move || {
            for entry in received {
                let ticked = matches!(entry.event, Event::Tick {} | Event::Mark { .. });
                printer.entry(&entry);
                let found = digest.feed(entry);
                found.iter().for_each(|finding| printer.finding(finding));
                let halts: Vec<_> = found
                    .iter()
                    .filter(|finding| finding.halts && finding.fails())
                    .cloned()
                    .collect();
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
        let (mut ticker, ticked) = (JoinSet::new(), recorder.clone());
        ticker.spawn(async move {
            loop {
                tokio::time::sleep(period).await;
                ticked.append(Event::Tick {});
            }
        });
        Ok(Self { recorder, console, folder: folder.to_owned(), judged, report, _ticker: ticker })
    }

    pub async fn close(self, ending: Ending) -> Result<Report> {
        self.console.clear_status();
        self.recorder.append(Event::End { ending });
        self.report
            .await
            .context("the judge failed, which is a bug in uplevel; the journal is whole")
    }
}
