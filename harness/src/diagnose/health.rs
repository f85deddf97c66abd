//! Applies the health entries to one object.

use super::{containers::crashing, context::DiagnosisCx, events::heading, suspect::State};
use crate::{
    journal::{Fields, Object},
    judge::{Undecided, cel_value},
    rules::{Health, Scope, Template, conventions},
};

/// An object's state in its own words.
#[derive(Default)]
pub struct Account {
    pub says: String,
    /// The heading and the message of the Event that explains it.
    pub event: Option<(String, String)>,
    /// All of those words, and any others in which a cause may be named.
    pub text: String,
    pub remedy: Option<String>,
}

/// The scope of a health entry, or `None` if something in its `with` is absent.
fn scope<'q>(
    cx: DiagnosisCx<'q>,
    health: &'q Health,
    object: &'q Object,
) -> Result<Option<Scope<'q>>, Undecided> {
    let mut scope = cx.scope(object);
    if health.reads("log") {
        let log =
            crashing(object).map(|container| cx.here.crash_log(object, container.text("name")));
        scope.set("log", cel_value(&log.unwrap_or_default()));
    }
    if health.reads("warnings") {
        let events = cx.warnings().about(object, None, None, cx.now());
        let reasons: Vec<_> = events.iter().map(|event| event.text("reason")).collect();
        scope.set("warnings", cel_value(&reasons));
    }
    Ok(cx.bind(&health.query, object, &mut scope)?.then_some(scope))
}

/// Finds the first entry by which an object is itself unwell.
pub fn own_state(cx: DiagnosisCx, object: &Object) -> State {
    let mut notes = Vec::new();
    for index in cx.catalog.health_of(&cx.reference(object)) {
        let entry = &cx.catalog.health[index];
        let health = match cx.catalog.health(entry) {
            Ok(health) => health,
            Err(why) => {
                notes.push(format!("an entry for {} is invalid: {why}", entry.spec.target));
                continue;
            }
        };
        let Some(unwell) = &health.unwell else { continue };
        let test = || -> Result<_, Undecided> {
            let Some(scope) = scope(cx, health, object)? else { return Ok(None) };
            if !unwell.holds(&scope)? {
                return Ok(None);
            }
            let since = match &health.since {
                Some(since) => since.time(&scope)?,
                None => conventions::trouble(object).and_then(|trouble| trouble.since),
            };
            Ok(entry.spec.tolerate.is_none_or(|span| cx.lasted(since, span)).then_some(since))
        };
        match test() {
            Ok(Some(since)) => return State { entry: Some(index), unwell: true, since, notes },
            Ok(None) => {}
            Err(why) => notes.push(cx.excuse(&health.query, &why)),
        }
    }
    State { notes, ..State::default() }
}

/// The entries that describe an object: the one by which it is unwell, and those with no `unwell`.
pub fn describing(cx: DiagnosisCx, object: &Object, state: &State) -> Vec<usize> {
    let mut all = cx.catalog.health_of(&cx.reference(object));
    all.retain(|index| cx.catalog.health[*index].spec.unwell.is_none());
    state.entry.into_iter().chain(all).collect()
}

/// Words an object's state. Each part comes from the first entry that has it.
pub fn account(cx: DiagnosisCx, object: &Object, state: &State) -> Account {
    let entries = describing(cx, object, state);
    let entries = || entries.iter().map(|index| &cx.catalog.health[*index]);
    let render = |part: fn(&Health) -> &Option<Template>| {
        entries().find_map(|entry| {
            let health = cx.catalog.health(entry).ok()?;
            Some(part(health).as_ref()?.render(&scope(cx, health, object).ok()??))
        })
    };
    let says = render(|health| &health.says).unwrap_or_default();
    let reasons = entries().find_map(|entry| entry.spec.events.as_deref());
    let events = cx.warnings().about(object, reasons, state.since, cx.now());
    let messages = || events.iter().map(|event| event.text("message").trim());
    let evidence = render(|health| &health.evidence).unwrap_or_default();
    let text: Vec<_> = [&*says, &evidence].into_iter().chain(messages()).collect();
    // A kubelet follows the Event that gives the cause with several short ones that do not.
    let telling = events.iter().zip(messages()).rev().max_by_key(|(_, message)| message.len());
    Account {
        event: telling.map(|(event, message)| (heading(event), message.to_owned())),
        text: text.join("\n"),
        remedy: render(|health| &health.remedy).filter(|remedy| !remedy.is_empty()),
        says,
    }
}
