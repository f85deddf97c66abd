//! Diagnoses the findings of one run.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    catalog::{Catalog, built_in_links},
    context::{DiagnosisCx, Memo, Patience},
    follow::state,
    inspect::{inspect, named_by_step},
    suspect::Suspect,
    walk::{Diagnosis, walk},
};
use crate::{
    journal::{Fields, Header, Object, PartialKind, ProviderKind, Vars, View},
    judge::Finding,
    model::{ObjectRef, Time, TimeScale},
    rules::{Expr, Footprint, Links, Query, SharedValue, Use},
};

/// The links in force, and what they have shown of the latest moment.
pub struct Diagnoser {
    catalog: Catalog,
    vars: SharedValue,
    scale: TimeScale,
    is_capture: bool,
    partial: Vec<PartialKind>,
    memo: Memo,
    /// The state of the world, the time and the patience that the memo is of.
    moment: Option<(u64, Time, Patience)>,
}

fn symptoms(finding: &Finding) -> Vec<Suspect> {
    let symptom =
        |at: &ObjectRef| Suspect { mention: finding.message.clone(), ..Suspect::new(at.clone()) };
    finding.objects.iter().map(symptom).collect()
}

impl Diagnoser {
    /// Takes the links of a journal's header.
    pub fn new(header: &Header) -> Self {
        let links = header.links.clone().unwrap_or_else(built_in_links);
        let is_capture = header.provider == ProviderKind::Capture;
        let whole = Self::with(links, header.vars.clone(), header.time_scale, is_capture);
        Self { partial: header.partial.clone(), ..whole }
    }

    pub(super) fn with(links: Links, vars: Vars, scale: TimeScale, is_capture: bool) -> Self {
        Self {
            vars: SharedValue::new(serde_json::json!(vars)),
            catalog: Catalog::new(links, vars),
            scale,
            is_capture,
            partial: Vec::new(),
            memo: Memo::default(),
            moment: None,
        }
    }

    /// The fields that the entries see of any kind.
    pub fn footprint(&self) -> Footprint {
        let catalog = &self.catalog;
        let mut all = Footprint::default();
        let mut add = |query: &Query, exprs: &mut dyn Iterator<Item = (&str, &Expr)>| {
            let mut seen = BTreeMap::new();
            let exprs = exprs.map(|(_, expr)| expr).collect::<Vec<_>>();
            exprs
                .into_iter()
                .chain(query.binding_exprs())
                .for_each(|expr| expr.trace(Use::Whole, &mut seen));
            // The other names are no objects, and to read one whole is not to read an object whole.
            seen.retain(|name, _| name == "target" || query.kind_of(name).is_some());
            seen.values().for_each(|one| all.merge(one));
        };
        for health in catalog.health.iter().filter_map(|entry| catalog.health(entry).ok()) {
            add(&health.query, &mut health.exprs());
        }
        for link in catalog.links.iter().filter_map(|entry| catalog.link(entry).ok()) {
            add(&link.query, &mut link.exprs());
        }
        all
    }

    fn context<'a>(
        &'a mut self,
        finding: &Finding,
        view: View<'a>,
        patience: Patience,
    ) -> Option<DiagnosisCx<'a>> {
        let moment = Some((view.world().serial(), finding.at, patience));
        if self.moment != moment {
            self.moment = moment;
            self.memo = Memo::of(view);
        }
        Some(DiagnosisCx {
            catalog: &self.catalog,
            memo: &self.memo,
            vars: &self.vars,
            here: view.cluster(&finding.cluster).ok().or(view.hub())?,
            view,
            at: finding.at,
            scale: self.scale,
            patience,
            is_capture: self.is_capture,
            partial: &self.partial,
        })
    }

    /// Follows each of a finding's objects down to its causes.
    pub fn diagnose(&mut self, finding: &Finding, view: View) -> Diagnosis {
        let Some(cx) = self.context(finding, view, Patience::Usual) else {
            return walk(&symptoms(finding), &|_| Default::default());
        };
        walk(&symptoms(finding), &|suspect| inspect(cx, suspect, !finding.blamed))
    }

    /// The same for a step that failed, which began when the clusters were as in `before`. If its
    /// objects lead nowhere, the walk starts from what its message names, and if it has none, from
    /// what became unwell while it ran.
    pub fn diagnose_step(&mut self, finding: &Finding, view: View, before: View) -> Diagnosis {
        let plain = self.diagnose(finding, view);
        let goes_deeper = |diagnosis: &Diagnosis| diagnosis.chain.len() > finding.objects.len();
        if goes_deeper(&plain) || (finding.blamed && !finding.objects.is_empty()) {
            return plain;
        }
        let unwell_before = self.unwell_before(finding, view, before);
        for patience in [Patience::Usual, Patience::Spent] {
            let Some(cx) = self.context(finding, view, patience) else { break };
            let namespace = finding.objects.first().map_or("", |object| &object.namespace);
            let named = named_by_step(cx, &finding.message, namespace);
            let diagnosis = match &finding.objects[..] {
                [] if !named.is_empty() => walk(&named, &|suspect| inspect(cx, suspect, true)),
                [] => {
                    let mut changed = changed_since(view, before);
                    changed.retain(|(at, object)| {
                        !unwell_before.contains(at) && is_unwell(cx, at, object)
                    });
                    // What has no owner is nearest to what the step changed.
                    changed.sort_by_key(|(_, object)| {
                        !object.items("metadata.ownerReferences").is_empty()
                    });
                    let symptoms: Vec<_> =
                        changed.into_iter().map(|(at, _)| Suspect::new(at)).collect();
                    walk(&symptoms, &|suspect| inspect(cx, suspect, true))
                }
                [first, ..] => walk(&symptoms(finding), &|suspect| {
                    let mut inspection = inspect(cx, suspect, true);
                    if suspect.object == *first {
                        inspection
                            .suspects
                            .extend(named.iter().filter(|one| one.object != *first).cloned());
                    }
                    inspection
                }),
            };
            if goes_deeper(&diagnosis) {
                return diagnosis;
            }
        }
        plain
    }

    /// The changed objects that were unwell before a step, and whose spec it left alone.
    fn unwell_before(&mut self, finding: &Finding, view: View, before: View) -> Vec<ObjectRef> {
        let earlier = Finding { at: finding.since, ..finding.clone() };
        let Some(cx) = self.context(&earlier, before, Patience::Usual) else { return Vec::new() };
        let was_unwell = |(at, now): &(ObjectRef, &Arc<Object>)| {
            let then = before.get(at).ok().flatten();
            then.is_some_and(|then| {
                then.generation() == now.generation() && is_unwell(cx, at, then)
            })
        };
        let changed =
            if finding.objects.is_empty() { changed_since(view, before) } else { Vec::new() };
        changed.into_iter().filter(was_unwell).map(|(at, _)| at).collect()
    }
}

fn is_unwell(cx: DiagnosisCx, at: &ObjectRef, object: &Object) -> bool {
    cx.view.cluster(&at.cluster).is_ok_and(|here| state(DiagnosisCx { here, ..cx }, object).unwell)
}

/// The objects that have been created or changed since `before`.
fn changed_since<'a>(view: View<'a>, before: View) -> Vec<(ObjectRef, &'a Arc<Object>)> {
    let mut changed = Vec::new();
    for cluster in view.clusters() {
        let Ok(then) = before.cluster(cluster.name()) else { continue };
        let is_new = |object: &&Arc<Object>| {
            let old = then.find(object.kind(), object.namespace(), object.name());
            old.is_none_or(|old| !Arc::ptr_eq(old, object))
        };
        changed.extend(
            cluster.objects().filter(is_new).map(|one| (one.reference(cluster.name()), one)),
        );
    }
    changed
}
