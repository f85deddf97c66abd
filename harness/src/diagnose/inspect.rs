//! Inspects one object: what it says, and which objects may have caused that.

use std::collections::BTreeSet;

use super::{
    context::DiagnosisCx,
    follow::{Followed, Origin, follow, is_namespaced, state},
    health::{self, Account},
    mentions,
    suspect::{Inspection, State, Suspect},
};
use crate::{
    journal::Object,
    model::{KindRef, ObjectRef, kinds},
    rules::Rank,
};

/// Inspects a suspect, which the journal may not hold. Without `deeper`, it looks for no causes.
pub fn inspect(cx: DiagnosisCx, suspect: &Suspect, deeper: bool) -> Inspection {
    let at = &suspect.object;
    let Ok(here) = cx.view.cluster(&at.cluster) else {
        return Inspection { says: suspect.mention.clone(), ..Inspection::default() };
    };
    let cx = DiagnosisCx { here, ..cx };
    let unseen = cx.unseen(&(&at.kind).into());
    let Some(object) = here.find(&at.kind, &at.namespace, &at.name).filter(|_| unseen.is_none())
    else {
        return Inspection {
            says: joined(suspect.mention.clone(), unseen),
            remedy: suspect.absent.then(|| "Create it, or correct the reference to it.".into()),
            ..Inspection::default()
        };
    };
    if !deeper {
        return inspect_object(cx, object, false);
    }
    let known = cx.memo.inspections.borrow().get(at).cloned();
    known.unwrap_or_else(|| {
        let inspection = inspect_object(cx, object, true);
        cx.memo.inspections.borrow_mut().insert(at.clone(), inspection.clone());
        inspection
    })
}

/// Adds notes to some words, each once.
fn joined(says: String, notes: impl IntoIterator<Item = String>) -> String {
    let parts = std::iter::once(says).chain(notes).filter(|part| !part.is_empty());
    Vec::from_iter(indexmap::IndexSet::<String>::from_iter(parts)).join("; ")
}

fn inspect_object(cx: DiagnosisCx, object: &Object, deeper: bool) -> Inspection {
    let state = if deeper { state(cx, object) } else { health::own_state(cx, object) };
    let Account { says, event, text, remedy } = health::account(cx, object, &state);
    let first =
        health::describing(cx, object, &state).first().map(|at| &cx.catalog.health[*at].spec);
    let mut found = Followed::default();
    if deeper && !first.is_some_and(|spec| spec.root_cause) {
        found = suspects(cx, &Origin { object, state: &state, text: text.into() });
    }
    Inspection {
        says: joined(says, state.notes.into_iter().chain(found.notes)),
        event,
        remedy,
        since: state.entry.and(state.since),
        shares_blame: first.is_some_and(|spec| spec.shares_blame),
        suspects: found.suspects,
    }
}

/// The suspects of the first rank that has any.
fn suspects(cx: DiagnosisCx, origin: &Origin) -> Followed {
    let at = cx.reference(origin.object);
    let links = || cx.catalog.links_from(&at);
    let ranks = links().map(|entry| entry.spec.rank).chain([Rank::MENTIONED, Rank::OWNED]);
    let mut found = Followed::default();
    for rank in ranks.collect::<BTreeSet<_>>() {
        for entry in links().filter(|entry| entry.spec.rank == rank) {
            let Followed { suspects, notes } = follow(cx, entry, origin);
            found.suspects.extend(suspects);
            found.notes.extend(notes);
        }
        if rank == Rank::MENTIONED {
            found.suspects.extend(mentioned(cx, origin));
        }
        // A node owns its static pods, which suffer from it rather than cause its trouble.
        if rank == Rank::OWNED && at.kind != kinds::NODE {
            let causes = cx.owned_by(origin.object).filter(|owned| {
                let theirs = state(cx, owned);
                theirs.unwell && !origin.precedes(cx, owned, &theirs)
            });
            found.suspects.extend(causes.map(|owned| Suspect::new(cx.reference(owned))));
        }
        found.suspects.retain(|suspect| suspect.object != at);
        if !found.suspects.is_empty() {
            break;
        }
    }
    found
}

/// The unwell objects that an object's words name, and those that they say do not exist.
fn mentioned(cx: DiagnosisCx, origin: &Origin) -> Vec<Suspect> {
    let (speaker, text) = (origin.object, origin.text(cx));
    let named = cx.names().named_in(text, speaker).into_iter();
    let unwell = named.filter(|object| state(cx, object).unwell);
    let mut suspects: Vec<_> = unwell.map(|object| Suspect::new(cx.reference(object))).collect();
    if !["not found", "not exist"].iter().any(|phrase| text.contains(phrase)) {
        return suspects;
    }
    let linked =
        cx.catalog.links.iter().filter_map(|entry| Some(entry.spec.to.as_ref()?.kind().clone()));
    let held = cx.here.held_kinds().chain(kinds::WATCHED_ON_REQUEST).map(KindRef::from);
    let known: Vec<_> = held.chain(linked).collect();
    for mentions::NotFound { kind, namespace, name } in mentions::not_found(text, &known) {
        // An operator with no namespace does not say in which it looked.
        let own = Some(speaker.namespace()).filter(|own| !own.is_empty());
        let namespace = if is_namespaced(cx, &kind) { namespace.or(own) } else { own.map(|_| "") };
        let lacking = namespace.filter(|namespace| cx.here.find(&kind, namespace, name).is_none());
        let at = lacking.map(|namespace| ObjectRef::new(cx.here.name(), &kind, namespace, name));
        suspects.extend(at.map(Suspect::absent));
    }
    suspects
}

/// The suspects that a step's own message gives, by the links from any kind.
pub fn named_by_step(cx: DiagnosisCx, message: &str, namespace: &str) -> Vec<Suspect> {
    let metadata = serde_json::json!({"name": "-", "namespace": namespace});
    let step = Object::new(serde_json::json!({"kind": "Step", "metadata": metadata}));
    let step = step.expect("it has a kind and a name");
    let origin =
        Origin { object: &step, state: &State::default(), text: message.to_owned().into() };
    let links = cx.catalog.links_from(&cx.reference(&step)).collect::<Vec<_>>();
    links.into_iter().flat_map(|entry| follow(cx, entry, &origin).suspects).collect()
}
