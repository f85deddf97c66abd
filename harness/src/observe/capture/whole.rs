//! Reads captures whole, into memory.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use tracing::debug;

use super::{
    clusters::{CapturedCluster, cluster_id, name_clusters, opening},
    dating::date,
    error::CaptureError,
    files::{self, FoundFile},
    parse::ParsedFile,
};
use crate::{
    journal::{Ending, Entry, Event, Header, Object},
    model::{KindRef, Time, yaml},
    observe::{LogSource, scrub_output},
};

/// A line of a log that some rule wants.
struct LogLine {
    source: String,
    line: String,
}

/// All that was read from the paths given to `check`.
#[derive(Default)]
pub struct Capture {
    parts: Vec<CapturedCluster>,
    lines: Vec<LogLine>,
    /// When its streams began.
    opened: Option<Time>,
    /// The latest time at which something in it happened.
    pub latest: Option<Time>,
    pub files_read: usize,
    pub files_skipped: usize,
    /// Each damaged file, with what is wrong with it.
    pub damaged: Vec<String>,
}

impl Capture {
    /// Reads the kinds in `scope` from each path. Paths with different ClusterVersions are
    /// different clusters.
    pub fn read(paths: &[PathBuf], scope: &[KindRef]) -> Result<Self, CaptureError> {
        let mut capture = Self::default();
        for path in paths {
            if !path.exists() {
                return Err(CaptureError::NoSuchPath(path.clone()));
            }
            let damaged = capture.damaged.len();
            let read = capture.files_read;
            let part = capture.read_path(path, scope)?;
            if capture.files_read == read && capture.damaged.len() == damaged && path.is_dir() {
                return Err(CaptureError::NothingToJudge {
                    path: path.clone(),
                    damaged: Vec::new(),
                });
            }
            let same = |known: &&mut CapturedCluster| {
                known.identity().zip(part.identity()).is_none_or(|(a, b)| a == b)
            };
            match capture.parts.iter_mut().rev().find(same) {
                Some(known) => {
                    part.objects.into_values().for_each(|object| known.add(object));
                    known.events.extend(part.events);
                    known.server = part.server.or(known.server.take());
                }
                None => capture.parts.push(part),
            }
        }
        match paths.first().filter(|_| {
            capture.parts.iter().all(|part| part.objects.is_empty() && part.events.is_empty())
        }) {
            Some(path) => {
                Err(CaptureError::NothingToJudge { path: path.clone(), damaged: capture.damaged })
            }
            None => Ok(capture),
        }
    }

    /// Reads the files at or under one path, which must all be of one cluster.
    fn read_path(
        &mut self,
        path: &Path,
        scope: &[KindRef],
    ) -> Result<CapturedCluster, CaptureError> {
        let mut part = CapturedCluster::default();
        let mut identities = BTreeMap::new();
        let wanted = |object: &Object| scope.iter().any(|kind| kind.matches(object.kind()));
        files::walk(path, &mut |found| match found {
            FoundFile::Other { label } => {
                debug!(file = label, "skipped by its name");
                self.files_skipped += 1;
            }
            FoundFile::Unreadable { label, why } => {
                debug!(file = label, error = scrub_output(&why.to_string()), "cannot be read");
                self.damaged.push(format!("{label} cannot be read: {why}"))
            }
            FoundFile::Data { label, bytes, named } => {
                let mut parsed = ParsedFile::of(&bytes);
                // A redirect from a command that failed leaves an empty file behind.
                let blank = named && bytes.iter().all(u8::is_ascii_whitespace);
                let damage = parsed.damage.take().or(blank.then(|| "it is empty".into()));
                self.damaged
                    .extend(damage.as_ref().map(|why| format!("{label} is damaged: {why}")));
                self.latest = self.latest.max(parsed.latest);
                self.opened = self.opened.max(parsed.opened);
                parsed.objects.retain(|object| wanted(object));
                parsed.events.retain(|event| wanted(&event.object));
                // What is wrong with a file can quote it, so that stays out of the log.
                debug!(
                    file = label,
                    objects = parsed.objects.len(),
                    events = parsed.events.len(),
                    damaged = damage.is_some(),
                    "{}",
                    if parsed.is_empty() { "skipped, as it holds nothing wanted" } else { "read" }
                );
                self.files_read += usize::from(!parsed.is_empty());
                self.files_skipped += usize::from(parsed.is_empty() && damage.is_none());
                for object in parsed.objects {
                    identities.extend(cluster_id(&object).map(|id| (id.to_owned(), label.clone())));
                    part.add(object);
                }
                part.events.extend(parsed.events);
                part.server = parsed.server.or(part.server.take());
            }
        });
        match identities.into_values().collect::<Vec<_>>().as_slice() {
            [first, second, ..] if first == second => Err(CaptureError::MixedFile(first.clone())),
            [first, second, ..] => {
                Err(CaptureError::MixedPath { first: first.clone(), second: second.clone() })
            }
            _ => Ok(part),
        }
    }

    /// Keeps the lines of a log that the header's rules want.
    pub fn read_log(
        &mut self,
        name: &str,
        path: &Path,
        header: &Header,
    ) -> Result<(), CaptureError> {
        let sources = LogSource::all(header);
        let source = sources.iter().find(|source| source.name == name);
        let source = source.ok_or_else(|| CaptureError::UnknownLog {
            name: name.to_owned(),
            known: sources.iter().map(|source| source.name.clone()).collect(),
        })?;
        let bytes = std::fs::read(path)
            .map_err(|why| CaptureError::UnreadableLog { path: path.to_owned(), why })?;
        let text =
            yaml::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
        let count = self.lines.len();
        self.lines.extend(
            text.lines()
                .filter_map(|line| source.keep(line))
                .map(|line| LogLine { source: name.to_owned(), line }),
        );
        debug!(file = %path.display(), log = name, kept = self.lines.len() - count, "read");
        if self.lines.len() == count && self.parts.is_empty() {
            return Err(CaptureError::NoMatchingLine {
                name: name.to_owned(),
                path: path.to_owned(),
            });
        }
        self.files_read += 1;
        Ok(())
    }

    /// The entries, from the first moment shown until `now`, or else until the latest time found.
    pub fn entries(mut self, scope: &[KindRef], now: Option<Time>) -> Vec<Entry> {
        if self.parts.is_empty() {
            self.parts.push(CapturedCluster::default());
        }
        let clusters = name_clusters(&self.parts);
        let mut changes = Vec::new();
        for (part, cluster) in self.parts.iter_mut().zip(&clusters) {
            changes.extend(date(std::mem::take(&mut part.events), &cluster.name));
        }
        changes.sort_by_key(|entry| entry.at);
        // A stream's own times are the recorder's, and are not to be mixed with the cluster's.
        let last = changes.last().map(|entry| entry.at).or(self.opened).or(self.latest);
        let end = now.or(last).unwrap_or_default();
        changes.retain(|entry| entry.at <= end);
        let start = self
            .opened
            .into_iter()
            .chain(changes.first().map(|entry| entry.at))
            .min()
            .unwrap_or(end)
            .min(end);
        let opening = opening(self.parts, &clusters, scope);
        let lines = self.lines.into_iter().map(|LogLine { source, line }| Event::Log {
            written: None,
            cluster: clusters[0].name.clone(),
            source,
            line,
        });
        let closing = lines
            .chain([Event::End { ending: Ending::Finished }])
            .map(|event| Entry { at: end, event });
        opening
            .into_iter()
            .map(|event| Entry { at: start, event })
            .chain(changes)
            .chain(closing)
            .collect()
    }
}
