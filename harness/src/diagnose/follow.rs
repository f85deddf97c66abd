//! Follows links from an object, and works out which objects are unwell because of where theirs lead.

use std::{cell::OnceCell, sync::Arc};

use serde_json::Value;

use super::{
    catalog::LinkEntry,
    context::DiagnosisCx,
    health, mentions,
    suspect::{State, Suspect},
};
use crate::{
    journal::{Access, Fields, Object},
    judge::{Undecided, cel_value},
    model::{GroupKind, HumanDuration, KindRef, ObjectRef, Role},
    rules::{Convertible, EvalError, Given, Link, LinkSpec, Scope},
};

/// How much later than its symptom a cause may seem to have begun. Controllers are slow to report.
const REPORTING_LAG: HumanDuration = HumanDuration::minutes(10);

/// The object that links are followed from.
pub struct Origin<'a> {
    pub object: &'a Object,
    pub state: &'a State,
    /// Its words, which are worked out only if a link reads them.
    pub text: OnceCell<String>,
}

impl Origin<'_> {
    pub fn text(&self, cx: DiagnosisCx) -> &str {
        self.text.get_or_init(|| health::account(cx, self.object, self.state).text)
    }

    /// Whether an object's trouble began too late to have caused this one's. That cannot be said of
    /// one that this one names, or that may have replaced an earlier one in the same trouble.
    pub fn precedes(&self, cx: DiagnosisCx, other: &Object, theirs: &State) -> bool {
        let Some((ours, theirs)) = self.state.since.zip(theirs.since) else { return false };
        ours + cx.scale.apply(REPORTING_LAG).delta() < theirs
            && other.time("metadata.creationTimestamp").is_none_or(|created| created < ours)
            && !mentions::words(self.text(cx)).contains(&other.name())
    }
}

/// Where one link leads.
#[derive(Default)]
pub struct Followed {
    pub suspects: Vec<Suspect>,
    /// The link's own words, and what could not be read or evaluated.
    pub notes: Vec<String>,
}

/// Whether an object is unwell, by its own entries or because a link that propagates leads to one.
pub fn state(cx: DiagnosisCx, object: &Object) -> State {
    let at = cx.reference(object);
    if let Some(known) = cx.memo.states.borrow().get(&at) {
        return known.clone();
    }
    let own = health::own_state(cx, object);
    // Links that propagate in a circle find this, and stop.
    cx.memo.states.borrow_mut().insert(at.clone(), own.clone());
    let origin = Origin { object, state: &own, text: OnceCell::new() };
    let mut whole = own.clone();
    for entry in cx.catalog.links_from(&at).filter(|entry| entry.spec.propagates) {
        for suspect in follow(cx, entry, &origin).suspects {
            let theirs = cx.memo.states.borrow().get(&suspect.object).and_then(|state| state.since);
            whole.unwell = true;
            whole.since = whole.since.into_iter().chain(theirs).min();
        }
    }
    cx.memo.states.borrow_mut().insert(at, whole.clone());
    whole
}

/// The name of the health entry by which an object is unwell.
fn health_name<'a>(cx: DiagnosisCx<'a>, state: &State) -> &'a str {
    state
        .entry
        .map_or("", |index| cx.catalog.health[index].spec.name.as_deref().unwrap_or("unwell"))
}

/// Follows one link.
pub fn follow(cx: DiagnosisCx, entry: &LinkEntry, origin: &Origin) -> Followed {
    let note = |note| Followed { suspects: Vec::new(), notes: vec![note] };
    match cx.catalog.link(entry) {
        Ok(link) => {
            let following = Following { spec: &entry.spec, link, origin, from: cx };
            following.run().unwrap_or_else(|why| note(cx.excuse(&link.query, &why)))
        }
        Err(why) => note(format!("a link from {} is invalid: {why}", entry.spec.from)),
    }
}

/// One object that a link names.
struct Named {
    kind: KindRef,
    namespace: Option<String>,
    name: String,
}

/// One link, on its way from one object.
struct Following<'a> {
    spec: &'a LinkSpec,
    link: &'a Link,
    origin: &'a Origin<'a>,
    from: DiagnosisCx<'a>,
}

/// A value as a list, which it may be already.
fn listed(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        one => vec![one],
    }
}

impl<'a> Following<'a> {
    fn run(&self) -> Result<Followed, Undecided> {
        let mut followed = Followed::default();
        let Some((scope, cx)) = self.scope()?.zip(self.destination()) else { return Ok(followed) };
        let here = self.link.query.bindings.iter().filter(|binding| binding.cluster.is_none());
        followed.notes.extend(here.filter_map(|binding| self.from.unseen(&binding.kind)));
        let to = self.link.to.as_ref();
        let namespace = to.and_then(|to| to.namespace.as_ref()).map(|given| given.text(&scope));
        let namespace = namespace.transpose()?;
        let mut candidates = Vec::new();
        match (self.named(&scope, namespace.as_deref())?, to) {
            (Some(all), _) => {
                for named in all {
                    followed.notes.extend(cx.unseen(&named.kind));
                    match self.look_up(cx, &named) {
                        Some(object) => candidates.push(object),
                        None => followed.suspects.extend(self.lacking(cx, &named)),
                    }
                }
            }
            (None, Some(to)) => {
                followed.notes.extend(cx.unseen(&to.kind));
                candidates = cx.candidates(to, namespace.as_deref(), &scope);
            }
            (None, None) => {}
        }
        if !followed.notes.is_empty() {
            return Ok(followed);
        }
        if let Some(given) = to.and_then(|to| to.selector.as_ref()) {
            let selector = given.selector(&scope)?;
            candidates.retain(|one| selector.as_ref().is_some_and(|all| all.matches(one.labels())));
        }
        for target in candidates {
            if self.leads_to(cx, target, &scope)? {
                followed.suspects.push(Suspect::new(cx.reference(target)));
            }
        }
        followed.suspects.iter_mut().for_each(|suspect| suspect.shared = self.spec.shares_blame);
        if !followed.suspects.is_empty() {
            followed.notes.extend(self.link.says.as_ref().map(|says| says.render(&scope)));
        }
        if self.spec.coincides.is_some() && followed.suspects.len() > 1 {
            followed.notes.push("the record cannot tell which of these is the cause".into());
        }
        Ok(followed)
    }

    /// The link's scope, unless the link does not apply.
    fn scope(&self) -> Result<Option<Scope<'a>>, Undecided> {
        let Self { link, origin, from: cx, .. } = *self;
        let mut scope = cx.scope(origin.object);
        scope.set("health", cel_value(&health_name(cx, origin.state)));
        if link.reads("text") || link.reads("words") {
            scope.set("text", cel_value(&origin.text(cx)));
        }
        if link.reads("words") {
            scope.set("words", cel_value(&mentions::words(origin.text(cx))));
        }
        let applies = cx.bind(&link.query, origin.object, &mut scope)?
            && link.guard.as_ref().map_or(Ok(true), |guard| guard.holds(&scope))?;
        Ok(applies.then_some(scope))
    }

    /// The cluster that the link leads into, if the journal has it.
    fn destination(&self) -> Option<DiagnosisCx<'a>> {
        let cx = self.from;
        let here = match self.link.to.as_ref().and_then(|to| to.cluster) {
            None => cx.here,
            Some(Role::Hub) => cx.view.hub()?,
            Some(Role::Hosted) => cx.view.hosted_of(cx.here, self.origin.object)?,
        };
        Some(DiagnosisCx { here, ..cx })
    }

    /// The objects that `ref` or `name` gives, or `None` if the link has neither.
    fn named(
        &self,
        scope: &Scope,
        namespace: Option<&str>,
    ) -> Result<Option<Vec<Named>>, EvalError> {
        let to = self.link.to.as_ref();
        let values = match (&self.link.reference, to.and_then(|to| to.name.as_ref())) {
            (Some(expr), _) | (None, Some(Given::Computed(expr))) => listed(expr.evaluate(scope)?),
            (None, Some(Given::Fixed(name))) => vec![name.as_str().into()],
            (None, None) => return Ok(None),
        };
        let read = |value: &Value| {
            let stated = || {
                let of_version = GroupKind::from_api_version(value.text("apiVersion"), "").group;
                let groups = [&*of_version, value.text("apiGroup"), value.text("group")];
                match groups.into_iter().find(|group| !group.is_empty()) {
                    Some(group) => Some((&GroupKind::new(group, value.text("kind"))).into()),
                    None => value.text("kind").parse().ok(),
                }
            };
            let kind = to.map(|to| to.kind.clone()).or_else(stated)?;
            let own = value["namespace"].as_str().filter(|own| !own.is_empty());
            let name = value.as_str().or(value["name"].as_str()).filter(|name| !name.is_empty())?;
            Some(Named { kind, namespace: own.or(namespace).map(Into::into), name: name.into() })
        };
        Ok(Some(values.iter().filter_map(read).collect()))
    }

    /// The namespace in which to look for a named object, if one can be told.
    fn namespace_of<'n>(&'n self, cx: DiagnosisCx, named: &'n Named) -> Option<&'n str> {
        let at_home = cx.here.name() == self.from.here.name();
        let own = Some(self.origin.object.namespace()).filter(|own| at_home && !own.is_empty());
        named.namespace.as_deref().or(own)
    }

    fn look_up(&self, cx: DiagnosisCx<'a>, named: &Named) -> Option<&'a Arc<Object>> {
        let namespace = self.namespace_of(cx, named);
        cx.here.kinds(&named.kind).into_iter().find_map(|kind| {
            let find = |namespace| cx.here.find(kind, namespace, &named.name);
            let anywhere =
                || cx.here.held(kind, None).into_iter().find(|one| one.name() == named.name);
            find("").or_else(|| namespace.map_or_else(anywhere, find))
        })
    }

    /// The suspect for a named object that the journal does not hold, if the link wants one.
    fn lacking(&self, cx: DiagnosisCx, named: &Named) -> Option<Suspect> {
        let sample = cx.here.kinds(&named.kind).into_iter().find_map(|kind| cx.here.sample(kind));
        let group = sample.map(|one| &*one.kind().group).or(named.kind.group());
        let kind = GroupKind::new(group.unwrap_or_default(), named.kind.kind());
        let namespace = self.namespace_of(cx, named).filter(|_| is_namespaced(cx, &kind));
        let at = ObjectRef::new(cx.here.name(), &kind, namespace.unwrap_or_default(), &named.name);
        let access = cx.here.access(&named.kind);
        let is_left_out = cx
            .partial
            .iter()
            .any(|part| part.kind.matches(&kind) && !part.has_namespace(&at.namespace));
        if (sample.is_none() || is_left_out) && self.spec.unrecorded {
            let line = mentions::line_about(self.origin.text(self.from), &named.name);
            let mention = line.map_or("not recorded".into(), |line| {
                format!("not recorded, but named in: {line}")
            });
            return Some(Suspect { mention, ..Suspect::new(at) });
        }
        let is_complete = !is_left_out && (sample.is_some() || access.is_some());
        if !self.spec.missing || !is_complete || matches!(access, Some(Access::Denied(_))) {
            return None;
        }
        let mut suspect = Suspect::absent(at);
        if cx.is_capture && sample.is_none() {
            suspect.mention += &format!(", unless the capture left out every {kind}");
        }
        Some(suspect)
    }

    /// Whether a candidate is one of the link's suspects.
    fn leads_to(&self, cx: DiagnosisCx, target: &Object, scope: &Scope) -> Result<bool, EvalError> {
        let Self { spec, link, origin, .. } = *self;
        if std::ptr::eq(target, origin.object) {
            return Ok(false);
        }
        let theirs = state(cx, target);
        let in_time = match (spec.coincides, origin.state.since.zip(theirs.since)) {
            (Some(window), Some((ours, theirs))) => {
                let [before, after] =
                    [window, window.min(REPORTING_LAG)].map(|span| cx.scale.apply(span).delta());
                (ours - before..=ours + after).contains(&theirs)
            }
            (Some(_), None) => false,
            (None, _) => {
                spec.propagates || spec.even_if_well || !origin.precedes(self.from, target, &theirs)
            }
        };
        if !((theirs.unwell || spec.even_if_well) && in_time) {
            return Ok(false);
        }
        let Some(filter) = &link.filter else { return Ok(true) };
        let mut scope = scope.clone();
        scope.set_lazily("target", target.lazy_value(None));
        scope.set("targetHealth", cel_value(&health_name(cx, &theirs)));
        filter.holds(&scope)
    }
}

/// Whether a kind's objects have a namespace, by one that is held or else by Kubernetes' naming.
pub fn is_namespaced(cx: DiagnosisCx, kind: &GroupKind) -> bool {
    let by_name = || {
        let name = &kind.kind;
        !(name.starts_with("Cluster") && name.len() > "Cluster".len() || name.ends_with("Class"))
    };
    let held = cx.here.sample(kind).map(|one| !one.namespace().is_empty());
    held.or(KindRef::from(kind).namespaced()).unwrap_or_else(by_name)
}
