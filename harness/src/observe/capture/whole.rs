//! Reads captures whole, into memory.

use std::path::{Path, PathBuf};

use chrono::TimeDelta;
use tracing::debug;

use super::{
    clusters::{CapturedCluster, NamedCluster, cluster_id, is_wanted, name_clusters, opening},
    damage::{Damage, Doubt, Excuse},
    dating::{Times, date},
    error::CaptureError,
    files::{self, Contents, FoundFile},
    layout::{self, FileType, Place},
    moments::{Likeness, Moments},
    parse::ParsedFile,
};
use crate::{
    journal::{Ending, Entry, Event, Header},
    model::{KindRef, Role, Time, yaml},
    observe::{LogSource, removed_apis::ApiUse, scrub_output},
    rules::Footprint,
};

/// An object that is younger than this may not have been given a status yet.
const NEW_OBJECT: TimeDelta = TimeDelta::minutes(10);

/// The kinds that a check is about.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// Those whose objects are kept even if they have no status.
    pub scope: &'a [KindRef],
    /// Those that rules read, so that their loss casts doubt.
    pub read: &'a [KindRef],
    /// Works out the fields that will be read, if that can be told.
    pub seen: Option<&'a dyn Fn() -> Footprint>,
}

/// All that was read from the paths given to `check`.
#[derive(Default)]
pub struct Capture {
    parts: Vec<CapturedCluster>,
    /// The name of each log that was given, and the lines of it that some rule wants.
    logs: Vec<(String, Vec<String>)>,
    /// The files that gave no objects, those that could have first.
    pub skipped: Vec<String>,
    /// What the user should know of how the files were read.
    pub notes: Vec<String>,
}

/// What is wrong with a file in which a collector notes its errors: each of them.
fn collector_errors(bytes: &[u8]) -> Vec<Damage> {
    let errors = match serde_json::from_slice(bytes).unwrap_or_default() {
        serde_json::Value::Array(errors) => errors,
        serde_json::Value::Object(errors) => errors.into_values().collect(),
        other => vec![other],
    };
    let text = |error: &serde_json::Value| Some(error.as_str()?.chars().take(300).collect());
    errors.iter().filter_map(text).map(Damage::Error).collect()
}

impl Capture {
    /// Reads the wanted kinds from each path.
    pub fn read(paths: &[PathBuf], wanted: Wanted) -> Result<Self, CaptureError> {
        let mut capture = Self::default();
        let mut moments = Moments::default();
        for path in paths {
            let own = capture.read_path(path, wanted)?;
            moments.superseded.extend(own.superseded);
            // The shell may have spread one folder's files over many paths.
            let likeness =
                if path.is_dir() && paths.len() > 2 { Likeness::Rough } else { Likeness::Exact };
            own.parts.into_iter().for_each(|part| moments.add(part, Some(likeness)));
        }
        capture.parts = moments.parts;
        capture.skipped.sort_by_key(|label| FileType::of(label) != FileType::Data);
        if let [first, others @ ..] = &moments.superseded[..] {
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            capture
                .notes
                .push(format!("Left out {first}{more}, as earlier captures of the same cluster."));
        }
        let is_empty = |part: &CapturedCluster| part.objects.is_empty() && part.events.is_empty();
        if let Some(path) = paths.first().filter(|_| capture.parts.iter().all(is_empty)) {
            return Err(CaptureError::NothingToJudge {
                path: path.clone(),
                damaged: capture.doubts(),
            });
        }
        if capture.parts.len() > 1 {
            let named = capture.parts.iter().zip(name_clusters(&capture.parts));
            let each: Vec<_> =
                named.map(|(part, one)| format!("{} from {}", one.name, part.source)).collect();
            capture.notes.push(format!(
                "Judged apart, as different clusters or moments: {}.",
                each.join("; ")
            ));
        }
        Ok(capture)
    }

    /// Reads the files at or under one path.
    fn read_path(&mut self, path: &Path, wanted: Wanted) -> Result<Moments, CaptureError> {
        if !path.exists() {
            return Err(CaptureError::NoSuchPath(path.to_owned()));
        }
        let root = files::label_of(path);
        let mut parts = Vec::new();
        let mut mixed = None;
        files::walk(path, &mut |file| {
            let below = file.label.get(root.len()..).unwrap_or_default().trim_start_matches('/');
            let place = Place { label: &file.label, is_loose: !below.contains('/') };
            match self.read_file(place, &file, wanted) {
                Ok(part) => parts.extend(part),
                Err(error) => mixed = Some(error),
            }
        });
        mixed.map_or(Ok(()), Err)?;
        let moments = Moments::of_folder(&root, parts);
        let own = || moments.parts.iter().filter(|part| part.guest.is_none());
        let mut pairs = own().flat_map(|first| own().map(move |second| (first, second)));
        match pairs.find(|(first, second)| first.is_another_cluster(second)) {
            Some((first, second)) => Err(CaptureError::MixedPath {
                first: first.source.clone(),
                second: second.source.clone(),
            }),
            None => Ok(moments),
        }
    }

    /// What one file adds to the capture, if anything.
    fn read_file(
        &mut self,
        place: Place,
        file: &FoundFile,
        wanted: Wanted,
    ) -> Result<Option<CapturedCluster>, CaptureError> {
        let label = place.label;
        let file_type = FileType::of(label);
        let mut part =
            CapturedCluster { source: label.to_owned(), depth: file.depth, ..Default::default() };
        match &file.contents {
            Contents::Skipped => debug!(file = label, "skipped by its name"),
            Contents::Unreadable(why) => {
                debug!(file = label, error = scrub_output(&why.to_string()), "cannot be read");
                let expected = place.kind(wanted.read).is_some() || place.may_hold_anything();
                let is_folder = Path::new(label).is_dir();
                if is_folder
                    || file_type == FileType::Archive
                    || (expected && (file_type == FileType::Data || place.is_loose))
                {
                    part.doubts.push(Doubt {
                        why: format!("{label} cannot be read: {why}"),
                        excuse: Excuse::None,
                    });
                }
            }
            Contents::Read(bytes) if file_type == FileType::Timestamp => {
                part.collected = layout::collection_time(&String::from_utf8_lossy(bytes));
            }
            Contents::Read(bytes) if file_type == FileType::Metrics => {
                self.take_parsed(ParsedFile::of_metrics(bytes), wanted.scope, &mut part)?;
            }
            Contents::Read(bytes) => {
                let mut parsed = ParsedFile::of(bytes, wanted.seen);
                if parsed.is_empty() && layout::holds_errors(label) {
                    parsed.damage = collector_errors(bytes);
                }
                let doubt =
                    parsed.damage.iter().find_map(|one| one.doubt(place, bytes, wanted.read));
                part.doubts.extend(doubt);
                // What is wrong with a file can quote it, so that stays out of the log.
                debug!(
                    file = label,
                    objects = parsed.objects.len(),
                    events = parsed.events.len(),
                    damaged = !parsed.damage.is_empty(),
                    "read"
                );
                self.take_parsed(parsed, wanted.scope, &mut part)?;
            }
        }
        if part.files_read == 0 && part.doubts.is_empty() && part.collected.is_none() {
            self.skipped.push(label.to_owned());
        }
        Ok(Some(part)
            .filter(|part| part.files_read > 0 || !part.doubts.is_empty() || part.time().is_some()))
    }

    /// Fills a file's part with its objects of the kinds in `scope`.
    fn take_parsed(
        &mut self,
        mut parsed: ParsedFile,
        scope: &[KindRef],
        part: &mut CapturedCluster,
    ) -> Result<(), CaptureError> {
        parsed.objects.extend(parsed.uses.iter().filter_map(ApiUse::object));
        parsed.objects.retain(|object| is_wanted(scope, object));
        parsed.events.retain(|event| is_wanted(scope, &event.object));
        let mut ids = parsed.objects.iter().filter_map(|object| cluster_id(object));
        if ids.next().is_some_and(|first| ids.any(|id| id != first)) {
            return Err(CaptureError::MixedFile(part.source.clone()));
        }
        part.files_read = usize::from(!parsed.is_empty());
        if let Some(line) = parsed.strays.first().filter(|_| !parsed.is_empty()) {
            self.notes.push(format!(
                "Left out line {} of {}, which is no part of an object: {:.80}",
                line.number,
                part.source,
                scrub_output(&line.text)
            ));
        }
        parsed.objects.into_iter().for_each(|object| part.add(object));
        part.events = parsed.events;
        part.server = parsed.server;
        part.latest = parsed.latest;
        part.opened = parsed.opened;
        Ok(())
    }

    pub fn files_read(&self) -> usize {
        self.parts.iter().map(|part| part.files_read).sum::<usize>() + self.logs.len()
    }

    /// Each damaged file that was to hold something which a rule reads, with what is wrong with it.
    pub fn doubts(&self) -> Vec<String> {
        let stands = |part: &CapturedCluster, doubt: &Doubt| match &doubt.excuse {
            Excuse::None => true,
            Excuse::Holds(kind) => !part.objects.values().any(|one| kind.matches(one.kind())),
            Excuse::TakenSoonAfter(created) => {
                part.time().is_none_or(|now| now - *created > NEW_OBJECT)
            }
        };
        let all =
            self.parts.iter().flat_map(|part| part.doubts.iter().filter(|one| stands(part, one)));
        all.map(|doubt| scrub_output(&doubt.why)).collect()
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
        let lines: Vec<_> = text.lines().filter_map(|line| source.keep(line)).collect();
        debug!(file = %path.display(), log = name, kept = lines.len(), "read");
        if lines.is_empty() && self.parts.is_empty() {
            return Err(CaptureError::NoMatchingLine {
                name: name.to_owned(),
                path: path.to_owned(),
            });
        }
        self.logs.push((name.to_owned(), lines));
        Ok(())
    }

    /// The entries, from the first moment shown until `now`, or else until the latest time found.
    pub fn entries(mut self, scope: &[KindRef], now: Option<Time>) -> (Vec<Entry>, Times) {
        if self.parts.is_empty() {
            self.parts.push(CapturedCluster::default());
        }
        let clusters = name_clusters(&self.parts);
        let mut changes = Vec::new();
        for (part, cluster) in self.parts.iter_mut().zip(&clusters) {
            changes.extend(date(std::mem::take(&mut part.events), &cluster.name));
        }
        changes.sort_by_key(|entry| entry.at);
        let opened = self.parts.iter().filter_map(|part| part.opened).max();
        let begun = opened.into_iter().chain(changes.first().map(|entry| entry.at)).min();
        let latest = self.parts.iter().filter_map(|part| part.latest).max();
        let taken = self.parts.iter().filter_map(CapturedCluster::time).max();
        // A stream's own times are the recorder's, and are not to be mixed with the cluster's.
        let last = changes.last().map(|entry| entry.at).or(opened);
        let end = now.or(last).or(taken).unwrap_or_default();
        let times = Times { first: begun.or(latest), last: last.or(latest) };
        changes.retain(|entry| entry.at <= end);
        // Each moment is judged at its own time, but a guest at that of its hub.
        let own_time = |(part, cluster): (&CapturedCluster, &NamedCluster)| {
            let behind =
                part.time().filter(|_| now.or(last).is_none() && cluster.role == Role::Hub)? - end;
            let ahead_seconds =
                behind.num_seconds().try_into().ok().filter(|seconds| *seconds != 0)?;
            Some(Event::Clock { cluster: cluster.name.clone(), ahead_seconds })
        };
        let clocks: Vec<_> = self.parts.iter().zip(&clusters).filter_map(own_time).collect();
        let mut opening = opening(self.parts, &clusters, scope);
        let baselines = opening.len() - clusters.len();
        opening.splice(baselines..baselines, clocks);
        let cluster = || clusters[0].name.clone();
        let logs = self.logs.into_iter().flat_map(|(source, lines)| {
            let read = Event::LogRead { cluster: cluster(), source: source.clone() };
            let line = move |line| Event::Log {
                written: None,
                cluster: cluster(),
                source: source.clone(),
                line,
            };
            std::iter::once(read).chain(lines.into_iter().map(line))
        });
        let closing = logs.chain([Event::End { ending: Ending::Finished }]);
        let start = begun.unwrap_or(end).min(end);
        let entries = (opening.into_iter().map(|event| Entry { at: start, event }))
            .chain(changes)
            .chain(closing.map(|event| Entry { at: end, event }));
        (entries.collect(), times)
    }
}
