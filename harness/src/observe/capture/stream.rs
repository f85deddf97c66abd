//! Judges a file of watch events as it is read, on every core, holding only the live objects.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    sync::{Arc, Mutex, mpsc},
};

use super::{
    Capture, Part, cluster_id,
    dating::{Dater, Order},
    files::GZIP,
    parse::{Parsed, Watched, latest_time},
    prune::unseen_bulk,
};
use crate::{
    journal::{Change, Ending, Entry, Event, Object},
    model::{KindRef, Revision, Time, json::Omissions},
    rules::Footprint,
};

const CHUNK: u64 = 1 << 17;
/// No object is this large, so a file with no break in this much is not one event after another.
const LONGEST_CHUNK: usize = 16 << 20;
/// A stream with fewer changes than this is read whole.
const LEAST: usize = 512;

/// How far out of its place an event may be. Times are those of arrival, so they seldom are.
fn slack(order: Order) -> usize {
    if order == Order::Time { 64 } else { 2048 }
}

/// What else was found in a stream.
#[derive(Default)]
pub struct Streamed {
    pub damage: Option<String>,
    pub latest: Option<Time>,
}

struct Chunks {
    source: Box<dyn Read + Send>,
    rest: Vec<u8>,
}

impl Chunks {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let source: Box<dyn Read + Send> = match file.fill_buf()?.starts_with(GZIP) {
            true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        Ok(Self { source, rest: Vec::new() })
    }

    /// Whole events. It is empty at the end.
    fn next(&mut self) -> io::Result<Vec<u8>> {
        let mut chunk = std::mem::take(&mut self.rest);
        while chunk.len() < LONGEST_CHUNK {
            chunk.reserve(CHUNK as usize);
            if self.source.by_ref().take(CHUNK).read_to_end(&mut chunk)? == 0 {
                return Ok(chunk);
            }
            if let Some(cut) = memchr::memmem::rfind(&chunk, b"\n{").filter(|cut| *cut > 0) {
                self.rest = chunk.split_off(cut);
                return Ok(chunk);
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}

/// The objects that one thread has parsed. It frees them too, which spares the judge's thread a
/// sixth of its work.
#[derive(Default)]
struct Made {
    objects: Vec<Arc<Object>>,
    /// How many were in use at the last count.
    live: usize,
}

impl Made {
    fn keep<'a>(&mut self, events: impl Iterator<Item = &'a Watched>) {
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
    mut take: impl FnMut(Parsed) -> Option<()>,
) -> Option<()> {
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    // Deep enough to keep the parsers busy while the judge is at a dear change.
    let (queue, queued) = mpsc::sync_channel(24);
    let shared = Mutex::new(Some((chunks, queue)));
    let work = || -> Option<()> {
        let mut made = Made::default();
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
                .and_then(|text| Parsed::of_events(text, omissions));
            made.keep(parsed.iter().flat_map(|parsed| &parsed.events));
            done.send(parsed).ok();
        }
    };
    std::thread::scope(|threads| {
        (0..workers).for_each(|_| drop(threads.spawn(work)));
        queued.into_iter().try_for_each(|result| take(result.recv().ok()??))
    })
}

struct Flow<'a> {
    scope: &'a [KindRef],
    /// `--at`.
    end: Option<Time>,
    judge: &'a mut dyn FnMut(Entry),
    baseline: Part,
    cluster_id: Option<String>,
    opened: Option<Time>,
    /// Whether the leading ADDED events are over.
    changing: bool,
    first: Vec<Watched>,
    sorting: Option<Sorting>,
    found: Streamed,
}

struct Sorting {
    order: Order,
    dater: Dater,
    waiting: BTreeMap<((Time, Revision), u64), Watched>,
    arrivals: u64,
    passed: (Time, Revision),
}

impl Flow<'_> {
    fn take(&mut self, event: Watched) -> Option<()> {
        self.changing |= event.change != Change::Added;
        let wanted = self.scope.iter().any(|kind| kind.matches(event.object.kind()));
        // It serves only to warn of an --at that is too early.
        if self.end.is_some() {
            self.found.latest = self.found.latest.max(latest_time(event.object.json()));
        }
        if !self.changing {
            self.opened = self.opened.max(event.at);
            // Reading it whole refuses a stream of two clusters.
            if let Some(id) = cluster_id(&event.object).filter(|_| wanted)
                && self.cluster_id.get_or_insert_with(|| id.to_owned()) != id
            {
                return None;
            }
            wanted.then(|| self.baseline.add(event.object));
        } else if wanted && self.sorting.is_some() {
            self.sort(event)?;
        } else if wanted {
            self.first.push(event);
            if self.first.len() == LEAST {
                self.begin()?;
            }
        }
        Some(())
    }

    /// The first events show how the stream is to be sorted, and when it starts.
    fn begin(&mut self) -> Option<()> {
        let order = Order::of(self.first.iter());
        let mut first = std::mem::take(&mut self.first);
        first.sort_by_key(|event| order.key(event));
        let capture =
            Capture { parts: vec![std::mem::take(&mut self.baseline)], ..Capture::default() };
        let clusters = capture.name_clusters();
        let earliest = order.key(first.iter().find(|event| event.time().is_some())?)?;
        let dater = Dater::new(&clusters[0].0, order, &first);
        let at = [self.opened, self.end].into_iter().flatten().fold(dater.clock, Time::min);
        capture
            .opening(&clusters, self.scope)
            .into_iter()
            .for_each(|event| (self.judge)(Entry { at, event }));
        self.sorting = Some(Sorting {
            order,
            dater,
            waiting: BTreeMap::new(),
            arrivals: 0,
            passed: (Time::MIN_UTC, Revision(0)),
        });
        first.into_iter().try_for_each(|event| self.sort(event))?;
        // The clock has started, so nothing may now come before the event that started it.
        let sorting = self.sorting.as_mut()?;
        sorting.passed = sorting.passed.max(earliest);
        Some(())
    }

    fn sort(&mut self, event: Watched) -> Option<()> {
        let sorting = self.sorting.as_mut()?;
        let key = sorting.order.key(&event).filter(|key| *key >= sorting.passed)?;
        sorting.arrivals += 1;
        sorting.waiting.insert((key, sorting.arrivals), event);
        let keep = slack(sorting.order);
        self.release(keep)
    }

    fn release(&mut self, keep: usize) -> Option<()> {
        let sorting = self.sorting.as_mut()?;
        while sorting.waiting.len() > keep {
            let ((key, _), event) = sorting.waiting.pop_first()?;
            sorting.passed = sorting.passed.max(key);
            sorting
                .dater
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
    pub fn stream(
        path: &Path,
        (scope, seen): (&[KindRef], &Footprint),
        end: Option<Time>,
        judge: &mut dyn FnMut(Entry),
    ) -> Option<Streamed> {
        // A pipe could not be read again.
        let chunks = path.is_file().then(|| Chunks::open(path))?.ok()?;
        let (baseline, cluster_id, opened, changing, first, sorting, found) = Default::default();
        let mut flow = Flow {
            scope,
            end,
            judge,
            baseline,
            cluster_id,
            opened,
            changing,
            first,
            sorting,
            found,
        };
        parse_ahead(chunks, &unseen_bulk(seen), |parsed| {
            flow.found.damage = flow.found.damage.take().or(parsed.damage);
            parsed.events.into_iter().try_for_each(|event| flow.take(event))
        })?;
        flow.release(0)?;
        let at = end.unwrap_or(flow.sorting?.dater.clock);
        (flow.judge)(Entry { at, event: Event::End { ending: Ending::Finished } });
        Some(flow.found)
    }
}
