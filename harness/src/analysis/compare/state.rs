//! Holds the state that runs left against the state that others did.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{
    comparison::{Comparison, Difference, DifferenceKind},
    mask::{BUILT_IN, Mask},
};
use crate::{
    analysis::{
        change::{ChangedField, differences},
        text::plain,
    },
    journal::{Access, Entry, Event, Fields, Object, PartialKind, PlannedStep, World, is_redacted},
    model::{ClusterName, GroupKind, KindRef, ObjectRef},
};

/// The most fields that are named for one object.
const MOST_FIELDS: usize = 8;

/// One list of a kind that was not watched.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Listing {
    cluster: ClusterName,
    kind: GroupKind,
    namespace: String,
}

/// The clusters as a run's steps left them, before any `finally` tidied up.
pub struct LastState {
    world: World,
    before_tidying: Option<World>,
    listed: BTreeMap<Listing, Vec<Arc<Object>>>,
    partial: Vec<PartialKind>,
}

impl LastState {
    pub fn of(
        steps: &[PlannedStep],
        partial: &[PartialKind],
        entries: impl Iterator<Item = Entry>,
    ) -> Self {
        let mut state = Self {
            world: World::default(),
            before_tidying: None,
            listed: BTreeMap::new(),
            partial: partial.to_vec(),
        };
        for Entry { event, .. } in entries {
            state.world.apply(&event);
            match event {
                Event::StepStart(start)
                    if steps.get(start.step.0).is_some_and(|step| step.tidies) =>
                {
                    state.before_tidying.get_or_insert_with(|| state.world.clone());
                }
                Event::StepStart(_) => state.before_tidying = None,
                Event::Listed { cluster, kind, namespace, objects } => {
                    state.listed.insert(Listing { cluster, kind, namespace }, objects);
                }
                _ => {}
            }
        }
        state
    }

    fn world(&self) -> &World {
        self.before_tidying.as_ref().unwrap_or(&self.world)
    }

    /// The part of a kind that was recorded, unless that is all of it.
    fn part_of(&self, kind: &GroupKind) -> Option<&PartialKind> {
        self.partial.iter().find(|part| part.kind.matches(kind))
    }

    /// Whether the record would hold the object, had it existed.
    fn would_hold(&self, at: &ObjectRef) -> bool {
        let ObjectRef { cluster, kind, namespace, .. } = at.clone();
        let Some(held) = self.world().cluster(&cluster) else { return false };
        let is_watched = match held.access(&(&kind).into()) {
            Some(access) => !matches!(access, Access::Denied(_)),
            None => held.list(&kind).next().is_some(),
        };
        is_watched || self.listed.contains_key(&Listing { cluster, kind, namespace })
    }

    /// Its objects, less those that are going and those whose names are made up anew each time.
    fn objects(&self, masks: &[Mask]) -> BTreeMap<ObjectRef, Arc<Object>> {
        let clusters = self.world().clusters().filter(|one| one.followed());
        let watched = clusters.flat_map(|one| one.objects().map(|object| (&one.name, object)));
        let listed =
            self.listed.iter().flat_map(|(at, all)| all.iter().map(|object| (&at.cluster, object)));
        let lasts = |object: &Object| {
            !object.deleting()
                && object.text("metadata.generateName").is_empty()
                && !KindRef::from(object.kind()).is_own()
        };
        let all = watched.chain(listed).filter(|(_, object)| lasts(object));
        let all = all.map(|(cluster, object)| (object.reference(cluster), object.clone()));
        all.filter(|(at, _)| !masks.iter().any(|mask| mask.hides(at, None))).collect()
    }
}

/// Whether two values differ only in what each cluster makes up for itself: UIDs, times, local
/// ports and the stand-ins of secrets.
fn are_alike(was: &str, now: &str) -> bool {
    static OWN: LazyLock<Regex> = LazyLock::new(|| {
        let uid = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
        let time = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?";
        let address = r"(127\.0\.0\.1|localhost):\d+";
        Regex::new(&format!("{uid}|{time}|{address}|redacted:[0-9a-f]*"))
            .expect("the pattern is valid")
    });
    // Long values are shown cut short, so two that read the same differ further on.
    (was != now || is_redacted(was)) && OWN.replace_all(was, "") == OWN.replace_all(now, "")
}

/// How one object differs from its counterpart in the first run of BASE.
#[derive(PartialEq)]
enum Divergence {
    Extra,
    Absent,
    Fields(Vec<ChangedField>),
}

impl Divergence {
    fn describe(&self) -> String {
        let field = |ChangedField { path, was, now }: &ChangedField| match (was, now) {
            (Some(was), Some(now)) if was.starts_with("sha256:") && now.starts_with("sha256:") => {
                format!("{path} has another value")
            }
            (Some(was), Some(now)) => format!("{path} is {now}, and {was} in BASE"),
            (None, now) => {
                format!("{path} is {}, and not set in BASE", now.as_deref().unwrap_or_default())
            }
            (Some(was), None) => format!("{path} is not set, and {was} in BASE"),
        };
        match self {
            Self::Extra => "exists only in NEW".into(),
            Self::Absent => "exists only in BASE".into(),
            Self::Fields(fields) => {
                let named = fields.iter().take(MOST_FIELDS).map(field);
                let more = (fields.len() > MOST_FIELDS)
                    .then(|| format!("and {} more", fields.len() - MOST_FIELDS));
                format!("differs: {}", named.chain(more).collect::<Vec<_>>().join("; "))
            }
        }
    }
}

/// Takes the states of BASE and then those of NEW, one at a time.
pub struct StateComparer {
    masks: Vec<Mask>,
    first: LastState,
    objects: BTreeMap<ObjectRef, Arc<Object>>,
    /// The objects, and the fields, that differ between the runs of BASE.
    learned: BTreeSet<(ObjectRef, Option<String>)>,
    /// Each divergence as it first showed, and the number of runs that had one.
    found: BTreeMap<ObjectRef, (Divergence, usize)>,
    /// The kinds of the objects that one side had, and the other did not record.
    unrecorded: BTreeSet<String>,
    runs: usize,
}

impl StateComparer {
    pub fn new(first: LastState, ignored: &[Mask]) -> Self {
        let masks = [&BUILT_IN, ignored].concat();
        let objects = first.objects(&masks);
        Self {
            masks,
            first,
            objects,
            learned: BTreeSet::new(),
            found: BTreeMap::new(),
            unrecorded: BTreeSet::new(),
            runs: 0,
        }
    }

    fn divergences(&mut self, state: &LastState) -> Vec<(ObjectRef, Divergence)> {
        let objects = state.objects(&self.masks);
        let mut found = Vec::new();
        for at in self.objects.keys().chain(objects.keys()).collect::<BTreeSet<_>>() {
            let counts = |ChangedField { path, was, now }: &ChangedField| {
                !was.as_ref().zip(now.as_ref()).is_some_and(|(was, now)| are_alike(was, now))
                    && !self.masks.iter().any(|mask| mask.hides(at, Some(path)))
                    && !self.learned.contains(&(at.clone(), Some(path.clone())))
            };
            if self.first.part_of(&at.kind) != state.part_of(&at.kind) {
                self.unrecorded.insert(at.kind.to_string());
                continue;
            }
            let divergence = match (self.objects.get(at), objects.get(at)) {
                _ if self.learned.contains(&(at.clone(), None)) => continue,
                (Some(was), Some(now)) => Divergence::Fields(
                    differences(was.json(), now.json()).into_iter().filter(counts).collect(),
                ),
                (Some(_), None) if state.would_hold(at) => Divergence::Absent,
                (None, Some(_)) if self.first.would_hold(at) => Divergence::Extra,
                _ => {
                    self.unrecorded.insert(at.kind.to_string());
                    continue;
                }
            };
            found.extend(
                (divergence != Divergence::Fields(Vec::new())).then(|| (at.clone(), divergence)),
            );
        }
        found
    }

    /// Takes another run of BASE. Whatever differs in it differs by chance.
    pub fn learn(&mut self, state: &LastState) {
        for (at, divergence) in self.divergences(state) {
            match divergence {
                Divergence::Fields(fields) => self
                    .learned
                    .extend(fields.into_iter().map(|field| (at.clone(), Some(field.path)))),
                Divergence::Extra | Divergence::Absent => drop(self.learned.insert((at, None))),
            }
        }
    }

    /// Takes a run of NEW.
    pub fn check(&mut self, state: &LastState) {
        self.runs += 1;
        for (at, divergence) in self.divergences(state) {
            self.found.entry(at).or_insert((divergence, 0)).1 += 1;
        }
    }

    /// Adds what was found to a comparison. `label` says which runs these were, if there are others.
    pub fn finish(self, label: &str, comparison: &mut Comparison) {
        let several = self.first.world().clusters().count() > 1;
        for (at, (divergence, count)) in &self.found {
            let place = if several { format!(" in {}", at.cluster) } else { String::new() };
            let runs = if self.runs > 1 {
                format!(" ({count} of {} runs)", self.runs)
            } else {
                String::new()
            };
            comparison.regressions.push(Difference {
                kind: DifferenceKind::State,
                subject: plain(&at.to_string(), 300),
                message: plain(
                    &format!("{label}{at}{place} {}{runs}", divergence.describe()),
                    2000,
                ),
                p: None,
                base: Vec::new(),
                new: Vec::new(),
            });
        }
        let learned = match self.learned.len() {
            0 => String::new(),
            count => {
                format!(", less {count} fields and objects that differ between the runs of BASE")
            }
        };
        comparison.notes.push(format!(
            "{label}The last states of {} objects were compared{learned}.",
            self.objects.len()
        ));
        if !self.unrecorded.is_empty() {
            let kinds = Vec::from_iter(self.unrecorded).join(", ");
            comparison.doubts.push(format!("{label}one side has objects that the other did not record, of these kinds: {kinds}; make both runs with the same rules and rights, or --ignore them"));
        }
        if self.objects.is_empty() {
            comparison
                .doubts
                .push(format!("{label}BASE recorded no object whose state could be compared"));
        }
        comparison.compared.push(DifferenceKind::State);
        comparison.conclude();
    }
}
