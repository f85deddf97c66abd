//! Progress as it happens: a live line on a terminal, and plain lines anywhere else.

use std::{
    collections::BTreeMap,
    io::Write,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{
    requests,
    text::{self, Outset},
};
use crate::{
    analysis::{
        Reported, SentRequest,
        indicators::indicators,
        plain,
        timing::{Ongoing, WorkLog},
    },
    journal::{Access, Change, Entry, Event, Outage, StepId, StepVerdict},
    model::{HumanDuration, ObjectRef},
    rules::RuleName,
};

/// The least time between two plain lines about what a step is waiting for.
const STATUS_INTERVAL: Duration = Duration::from_secs(3);

/// How often such a line is repeated while nothing changes.
const STATUS_REPEAT: Duration = Duration::from_secs(60);

/// The most lines on what a step was still waiting for when it ended.
const MOST_MISSING: usize = 30;

/// How much is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Silent,
    /// Results, and no progress.
    Quiet,
    Normal,
    /// Also each change of state, and everything that a step waits for.
    Verbose,
}

/// Where a job prints. Its clones share one status line.
#[derive(Clone)]
pub struct Console {
    bars: MultiProgress,
    started: Instant,
    verbosity: Verbosity,
    /// For one run of many, what its lines begin with.
    label: Option<String>,
    state: Arc<Mutex<ConsoleState>>,
}

/// What a console remembers between lines.
struct ConsoleState {
    spinner: Option<ProgressBar>,
    /// The steps' names, and when those that are running began.
    names: Vec<String>,
    running: BTreeMap<StepId, Instant>,
    last_status: (String, Instant),
    /// The state that was last shown of each object.
    shown: BTreeMap<ObjectRef, String>,
    /// How many findings each rule has had.
    found: BTreeMap<RuleName, usize>,
    work: WorkLog,
}

impl Console {
    /// A console whose clock starts now.
    pub fn new(verbosity: Verbosity) -> Self {
        let bars = match verbosity {
            Verbosity::Silent | Verbosity::Quiet => {
                MultiProgress::with_draw_target(indicatif::ProgressDrawTarget::hidden())
            }
            _ => MultiProgress::new(),
        };

        let started = Instant::now();
        let state = ConsoleState {
            spinner: None,
            names: Vec::new(),
            running: BTreeMap::new(),
            shown: BTreeMap::new(),
            found: BTreeMap::new(),
            work: WorkLog::default(),
            last_status: (String::new(), started),
        };
        Self { bars, started, verbosity, label: None, state: Arc::new(Mutex::new(state)) }
    }

    pub fn silent() -> Self {
        Self::new(Verbosity::Silent)
    }

    /// A console for one run of many, which shares the screen with the others.
    pub fn part(&self, label: &str) -> Self {
        let verbosity =
            if self.verbosity == Verbosity::Quiet { Verbosity::Silent } else { self.verbosity };
        Self {
            bars: self.bars(),
            started: self.started,
            label: Some(format!("{label} ")),
            ..Self::new(verbosity)
        }
    }

    /// Whether its run speaks for the whole job. One of many may even be meant to fail.
    pub fn is_main(&self) -> bool {
        self.label.is_none() && self.verbosity != Verbosity::Silent
    }

    /// Tells it the names of a run's steps.
    pub fn expect(&self, names: Vec<String>) {
        self.state().names = names;
    }

    fn name(&self, step: StepId) -> String {
        plain(self.state().names.get(step.0).map_or("", String::as_str), 200)
    }

    /// The area in which others can draw their progress bars.
    pub fn bars(&self) -> MultiProgress {
        self.bars.clone()
    }

    fn state(&self) -> std::sync::MutexGuard<'_, ConsoleState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Prints a line as it is, for a CI runner to obey. A closed pipe must not end a run, so errors
    /// are dropped.
    pub fn command(&self, line: &str) {
        if self.verbosity != Verbosity::Silent {
            self.bars.suspend(|| writeln!(std::io::stdout(), "{line}").ok());
        }
    }

    /// Prints a result, which even a quiet run shows.
    pub fn print(&self, text: &str) {
        let label = style(self.label.as_deref().unwrap_or_default()).dim();
        match self.label {
            None => self.command(&text::inert(text)),
            Some(_) => self.command(&format!(
                "{label}{}",
                text::inert(text).replace('\n', &format!("\n{label}"))
            )),
        }
    }

    /// Prints something that somebody must see to, however quiet the run.
    pub fn warn(&self, line: &str) {
        self.aside(&format!("warning: {line}"));
    }

    /// Prints a line to standard error, however quiet the run.
    pub fn aside(&self, line: &str) {
        let line = text::inert(&format!("{}{line}", self.label.as_deref().unwrap_or_default()));
        self.bars.suspend(|| writeln!(std::io::stderr(), "{line}").ok());
    }

    /// Prints a line of progress, with the time since the start.
    pub fn say(&self, line: &str) {
        let seconds = self.started.elapsed().as_secs();
        let clock = format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        if self.verbosity >= Verbosity::Normal {
            self.print(&format!("{} {line}", style(clock).dim()));
        }
    }

    /// Prints a detail of the step that is running.
    pub fn note(&self, line: &str) {
        self.say(&format!("      {}", plain(line, 400)));
    }

    /// Shows what is being waited for just now, after the work in hand and how long it has taken.
    pub fn status(&self, status: &str) {
        let status = plain(status, 240);
        let mut state = self.state();
        let (subject, waited) = match state.work.waiting_on() {
            Some(Ongoing { object, part, since }) => {
                let part = part.map(|part| format!(" ({part})")).unwrap_or_default();
                let waited = (chrono::Utc::now() - since).to_std().unwrap_or_default();
                (plain(&format!("waiting on {object}{part}"), 120), waited)
            }
            None => {
                let step = state.running.values().max().unwrap_or(&self.started);
                ("waiting".to_owned(), step.elapsed())
            }
        };
        let verbose = self.verbosity == Verbosity::Verbose;
        if !self.bars.is_hidden() && !verbose {
            let spinner = state.spinner.get_or_insert_with(|| {
                let style =
                    ProgressStyle::with_template("{spinner} {prefix} for {elapsed}: {wide_msg}")
                        .unwrap_or(ProgressStyle::default_spinner());
                let spinner = self.bars.add(ProgressBar::new_spinner().with_style(style));
                spinner.enable_steady_tick(Duration::from_millis(120));
                spinner
            });
            spinner.set_prefix(format!("{}{subject}", self.label.as_deref().unwrap_or_default()));
            spinner.set_elapsed(waited);
            spinner.set_message(status);
            return;
        }
        let gist = format!("{subject}: {status}");
        let (last, said) = &state.last_status;
        let pause = match (*last == gist, verbose) {
            (true, _) => STATUS_REPEAT,
            (_, true) => Duration::ZERO,
            _ => STATUS_INTERVAL,
        };
        if said.elapsed() >= pause {
            self.say(&format!(
                "      {subject} for {}: {status}",
                HumanDuration::seconds(waited.as_secs())
            ));
            state.last_status = (gist, Instant::now());
        }
    }

    pub fn clear_status(&self) {
        if let Some(spinner) = self.state().spinner.take() {
            spinner.finish_and_clear();
        }
    }

    /// Prints a journal's entry, if it is news to a person.
    pub fn entry(&self, entry: &Entry) {
        let note = |line: String| self.note(&line);
        if self.verbosity >= Verbosity::Normal {
            self.state().work.record(entry);
        }
        match &entry.event {
            Event::Server { cluster, version } => note(format!("[{cluster}] API server {version}")),
            Event::Object { cluster, change, object } if self.verbosity == Verbosity::Verbose => {
                let Some((_, indicators)) = indicators(object) else { return };
                let labels = indicators
                    .iter()
                    .map(|indicator| &*indicator.label)
                    .collect::<Vec<_>>()
                    .join(", ");
                let now = if *change == Change::Deleted { "deleted".into() } else { labels };
                let at = object.reference(cluster);
                let earlier = self.state().shown.insert(at.clone(), now.clone());
                if earlier.is_some_and(|earlier| earlier != now) {
                    note(format!("[{cluster}] {at}: {now}"));
                }
            }
            Event::Gap { cluster, why, .. } => note(format!("[{cluster}] {why}")),
            Event::Blind { cluster, why, .. } => note(format!("[{cluster}] cannot be seen: {why}")),
            Event::Sighted { cluster } => note(format!("[{cluster}] can be seen again")),
            Event::Left { cluster } => note(format!("[{cluster}] is being deleted")),
            Event::Kind { cluster, kind, access: Access::Denied(why) } => {
                note(format!("[{cluster}] {kind} cannot be read: {why}"))
            }
            Event::Clock { cluster, ahead_seconds } => note(format!(
                "[{cluster}] its clock is {ahead_seconds:+}s from ours; rules go by its own"
            )),
            Event::Request(request) => note(requests::describe(&SentRequest::new(
                request,
                entry.at,
                self.name(request.step),
            ))),
            Event::Outage(Outage { cluster, backend, connection, from, to, error }) => {
                let seconds = (*to - *from).as_seconds_f64();
                note(format!(
                    "[{cluster}] {backend} was down for {seconds:.1}s on {connection} connections: {error}"
                ));
            }
            Event::StepStart(start) => {
                let name = plain(&start.name, 200);
                self.say(&format!("{} {name}", style("start").bold()));
                let mut state = self.state();
                state.running.insert(start.step, Instant::now());
                state.last_status.1 = Instant::now();
            }
            Event::StepSkip { step, why } => self.say(&format!(
                "{} {}: {}",
                style("skip ").dim(),
                self.name(*step),
                plain(why, 300)
            )),
            Event::StepEnd(end) => {
                let name = self.name(end.step);
                let started = self.state().running.remove(&end.step).unwrap_or_else(Instant::now);
                let word = match end.verdict {
                    StepVerdict::Passed => style("ok   ").green(),
                    StepVerdict::Failed => style("FAIL ").red(),
                    _ => style("stop ").yellow(),
                };
                let why = if end.message.is_empty() {
                    String::new()
                } else {
                    format!(": {}", plain(&end.message, 700))
                };
                self.say(&format!(
                    "{} {name} ({:.1}s){why}",
                    word.bold(),
                    started.elapsed().as_secs_f64()
                ));
                // The line above has room for only the first few.
                let whole = end.missing.iter().all(|missing| {
                    why.contains(&plain(&missing.what, 700)) && why.contains(&missing.object.name)
                });
                for missing in end.missing.iter().take(MOST_MISSING).filter(|_| !whole) {
                    self.say(&format!("      {}", plain(&missing.to_string(), 4000)));
                }
            }
            _ => {}
        }
    }

    /// Prints a finding as it is made. A failed step has its own line already.
    pub fn finding(&self, finding: &Reported) {
        /// The most findings of one rule that are printed.
        const MOST: usize = 10;
        if finding.rule.0 == RuleName::STEP {
            return;
        }
        let count = *self
            .state()
            .found
            .entry(finding.rule.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if count == MOST + 1 {
            self.say(&format!("{} has more findings, which the summary will count", finding.rule));
        } else if count <= MOST {
            let grade = style(text::grade(finding)).bold();
            let has_steps = !self.state().names.is_empty();
            self.say(&format!(
                "{} {}",
                if finding.fails() { grade.red() } else { grade.yellow() },
                text::headline(
                    finding,
                    if has_steps { Outset::FirstStep } else { Outset::Upgrade }
                )
            ));
        }
    }
}
