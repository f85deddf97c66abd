//! Judges a file of watch events as it is read, on every core, holding only the live objects.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
    sync::{Arc, Mutex, mpsc},
};

use tracing::debug;

use super::{
    Capture,
    clusters::{CapturedCluster, cluster_id, is_wanted, name_clusters, opening},
    compression::decompress_file,
    dating::{SortOrder, Times, Timestamper},
    parse::{ParsedFile, WatchEvent},
};
use crate::{
    journal::{Change, Ending, Entry, Event, Object},
    model::{KindRef, Revision, Time, json::Omissions},
    observe::prune::unseen_bulk,
    rules::Footprint,
};

/// How much of the file is read at a time.
const CHUNK_BYTES: u64 = 1 << 17;
/// The most that is read in search of an event's end. No object is this large, so a file with no
/// break in this much is not one event after another.
const LONGEST_CHUNK: usize = 16 << 20;
/// How many changes make a stream long. One with fewer is read whole.
const FEWEST_CHANGES: usize = 512;

/// How far out of its place an event may be. Times are those of arrival, so they seldom are.
fn slack(order: SortOrder) -> usize {
    if order == SortOrder::Time { 64 } else { 2048 }
}

/// What else was found in a stream.
#[derive(Default)]
pub struct Streamed {
    pub damage: Option<String>,
    pub times: Times,
}

/// Cuts a file into pieces that hold whole events.
struct Chunks {
    source: Box<dyn Read + Send>,
    remainder: Vec<u8>,
}

impl Chunks {
    fn open(path: &Path) -> Result<Self, niffler::Error> {
        let file = BufReader::new(File::open(path)?);
        let (source, compression) = decompress_file(file)?;
        debug!(file = %path.display(), ?compression, "opened, to try it as a long stream");
        Ok(Self { source, remainder: Vec::new() })
    }

    /// The next piece, which is empty at the end.
    fn next(&mut self) -> io::Result<Vec<u8>> {
        let mut chunk = std::mem::take(&mut self.remainder);
        while chunk.len() < LONGEST_CHUNK {
            chunk.reserve(CHUNK_BYTES as usize);
            if self.source.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
                return Ok(chunk);
            }
            if let Some(cut) = memchr::memmem::rfind(&chunk, b"\n{").filter(|cut| *cut > 0) {
                self.remainder = chunk.split_off(cut);
                return Ok(chunk);
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}

/// The objects that one thread has parsed. It frees them too, which spares the judge's thread a
/// sixth of its work.
#[derive(Default)]
struct ParsedObjects {
    objects: Vec<Arc<Object>>,
    /// How many were in use at the last count.
    live: usize,
}

impl ParsedObjects {
    /// Holds on to these events' objects, and now and then frees those that nothing else holds.
    fn keep<'a>(&mut self, events: impl Iterator<Item = &'a WatchEvent>) {
        self.objects.extend(events.map(|event| event.object.clone()));
        if self.objects.len() > self.live + self.live / 16 {
            self.objects.retain(|object| Arc::strong_count(object) > 1);
            self.live = self.objects.len();
        }
    }
}

/// Hands `take` each chunk's events in the file's order, until either gives `None`.
fn parse_ahead(
    chunks: Chunks,
    omissions: &Omissions,
    mut take: impl FnMut(ParsedFile) -> Option<()>,
) -> Option<()> {
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    // Deep enough to keep the parsers busy while the judge is at a costly change.
    let (queue, queued) = mpsc::sync_channel(24);
    let shared = Mutex::new(Some((chunks, queue)));
    let work = || -> Option<()> {
        let mut objects = ParsedObjects::default();
        loop {
            let (done, result) = mpsc::channel();
            let chunk = {
                let mut shared = shared.lock().ok()?;
                let (mut chunks, queue) = shared.take()?;
                let chunk =
                    Some(chunks.next()).filter(|chunk| !chunk.as_ref().is_ok_and(Vec::is_empty))?;
                queue.send(result).ok()?;
                *shared = chunk.is_ok().then_some((chunks, queue));
                chunk.ok()?
            };
            let parsed = std::str::from_utf8(&chunk)
                .ok()
                .and_then(|text| ParsedFile::of_events(text, omissions));
            objects.keep(parsed.iter().flat_map(|parsed| &parsed.events));
            done.send(parsed).ok();
        }
    };
    std::thread::scope(|threads| {
        (0..workers).for_each(|_| drop(threads.spawn(work)));
        queued.into_iter().try_for_each(|result| take(result.recv().ok()??))
    })
}

/// Turns a stream's events into entries for the judge. Its methods give `None` when the file has to
/// be read whole after all.
struct StreamReader<'a> {
    scope: &'a [KindRef],
    /// `--at`.
    end: Option<Time>,
    judge: &'a mut dyn FnMut(Entry),
    baseline: CapturedCluster,
    cluster_id: Option<String>,
    opened: Option<Time>,
    /// Whether the leading ADDED events are over.
    changing: bool,
    first: Vec<WatchEvent>,
    sorter: Option<Sorter>,
    found: Streamed,
}

/// The events that are held back until nothing earlier can come.
struct Sorter {
    order: SortOrder,
    timestamper: Timestamper,
    waiting: BTreeMap<((Time, Revision), u64), WatchEvent>,
    arrivals: u64,
    passed: (Time, Revision),
}

impl StreamReader<'_> {
    /// Takes the next event in the file's order.
    fn take(&mut self, event: WatchEvent) -> Option<()> {
        self.changing |= event.change != Change::Added;
        let wanted = is_wanted(self.scope, &event.object);
        if !self.changing {
            self.opened = self.opened.max(event.at);
            // Reading it whole refuses a stream of two clusters.
            if let Some(id) = cluster_id(&event.object).filter(|_| wanted)
                && self.cluster_id.get_or_insert_with(|| id.to_owned()) != id
            {
                return None;
            }
            wanted.then(|| self.baseline.add(event.object));
        } else if wanted && self.sorter.is_some() {
            self.sort(event)?;
        } else if wanted {
            self.first.push(event);
            if self.first.len() == FEWEST_CHANGES {
                self.begin()?;
            }
        }
        Some(())
    }

    /// Gives the judge the baseline, once the first events have shown how the stream is to be
    /// sorted and when it starts.
    fn begin(&mut self) -> Option<()> {
        let order = SortOrder::of(self.first.iter());
        let mut first = std::mem::take(&mut self.first);
        first.sort_by_key(|event| order.key(event));
        let parts = vec![std::mem::take(&mut self.baseline)];
        let clusters = name_clusters(&parts);
        let earliest = order.key(first.iter().find(|event| event.time().is_some())?)?;
        let timestamper = Timestamper::new(&clusters[0].name, order, &first);
        let begun = self.opened.into_iter().fold(timestamper.clock, Time::min);
        self.found.times.first = Some(begun);
        let at = self.end.into_iter().fold(begun, Time::min);
        opening(parts, &clusters, self.scope)
            .into_iter()
            .for_each(|event| (self.judge)(Entry { at, event }));
        self.sorter = Some(Sorter {
            order,
            timestamper,
            waiting: BTreeMap::new(),
            arrivals: 0,
            passed: (Time::MIN_UTC, Revision(0)),
        });
        first.into_iter().try_for_each(|event| self.sort(event))?;
        // The clock has started, so nothing may now come before the event that started it.
        let sorter = self.sorter.as_mut()?;
        sorter.passed = sorter.passed.max(earliest);
        Some(())
    }

    /// Puts an event in its place among those held back, unless it comes too late for that.
    fn sort(&mut self, event: WatchEvent) -> Option<()> {
        let sorter = self.sorter.as_mut()?;
        let key = sorter.order.key(&event).filter(|key| *key >= sorter.passed)?;
        sorter.arrivals += 1;
        sorter.waiting.insert((key, sorter.arrivals), event);
        let keep = slack(sorter.order);
        self.release(keep)
    }

    /// Gives the judge all but the last `keep` events that are held back.
    fn release(&mut self, keep: usize) -> Option<()> {
        let sorter = self.sorter.as_mut()?;
        while sorter.waiting.len() > keep {
            let ((key, _), event) = sorter.waiting.pop_first()?;
            sorter.passed = sorter.passed.max(key);
            sorter
                .timestamper
                .take(event)
                .filter(|entry| self.end.is_none_or(|end| entry.at <= end))
                .for_each(&mut self.judge);
        }
        Some(())
    }
}

impl Capture {
    /// Gives `judge` the entries that [`Self::read`] would, but for bulk that `seen` does not reach.
    /// `None` says that the file is no long stream of events, or is too far out of order; it must
    /// then be read whole, for a new judge.
    pub fn read_stream(
        path: &Path,
        scope: &[KindRef],
        seen: &Footprint,
        end: Option<Time>,
        judge: &mut dyn FnMut(Entry),
    ) -> Option<Streamed> {
        // A pipe could not be read again.
        let chunks = path.is_file().then(|| Chunks::open(path))?.ok()?;

        let mut reader = StreamReader {
            scope,
            end,
            judge,
            baseline: CapturedCluster::default(),
            cluster_id: None,
            opened: None,
            changing: false,
            first: Vec::new(),
            sorter: None,
            found: Streamed::default(),
        };
        parse_ahead(chunks, &unseen_bulk(seen).within("object"), |parsed| {
            reader.found.damage =
                reader.found.damage.take().or(parsed.damage.first().map(ToString::to_string));
            parsed.events.into_iter().try_for_each(|event| reader.take(event))
        })?;
        reader.release(0)?;
        let last = reader.sorter?.timestamper.clock;
        reader.found.times.last = Some(last);
        let at = end.unwrap_or(last);
        (reader.judge)(Entry { at, event: Event::End { ending: Ending::Finished } });
        debug!(file = %path.display(), damaged = reader.found.damage.is_some(), "read as a long stream");
        Some(reader.found)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use niffler::{Format, Level};
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn every_member_of_a_compressed_stream_is_read(
        #[values(Format::No, Format::Gzip, Format::Zstd, Format::Bzip, Format::Lzma)]
        format: Format,
    ) {
        let file = tempfile::NamedTempFile::new().unwrap();
        for member in ["{\"a\": 1}\n", "{\"b\": 2}\n"] {
            let mut writer = niffler::get_writer(Box::new(&file), format, Level::One).unwrap();
            writer.write_all(member.as_bytes()).unwrap();
        }
        let mut chunks = Chunks::open(file.path()).unwrap();
        let read = [(); 3].map(|()| String::from_utf8(chunks.next().unwrap()).unwrap());
        assert_eq!(read, ["{\"a\": 1}", "\n{\"b\": 2}\n", ""]);
    }
}
