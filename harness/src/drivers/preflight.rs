//! Holds a cluster against the preflight rules, for one upgrade. What those know is in rules/preflight.

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{Concern, Driver, Outlook, Purpose, Weight};
use crate::{
    journal::{
        Access, CheckMade, ClusterView, Missing, Object, PreflightCheck, Seen, Unseen, Vars, View,
    },
    judge::{Binder, Undecided, blamed_objects, cel_value, select, step_scope},
    model::{GroupKind, KindRef, ObjectRef, Role, Time, Version, kinds},
    observe::removed_apis,
    rules::{CelValue, CompileError, Expr, PreflightRule, PreflightSpec, Scope, Severity},
};

/// The preflight rules in force. Each is compiled when an upgrade first needs it.
#[derive(Default)]
pub struct Preflight {
    rules: Vec<(PreflightSpec, OnceCell<Result<PreflightRule, CompileError>>)>,
    vars: Vars,
}

/// What the checks came to.
#[derive(Default)]
pub struct Checked {
    pub concerns: Vec<Concern>,
    pub made: Vec<CheckMade>,
}

/// Why a rule could not be applied.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Unseen(#[from] Unseen),
    #[error(transparent)]
    Undecided(#[from] Undecided),
    #[error(transparent)]
    Invalid(#[from] CompileError),
}

impl Preflight {
    pub fn new(specs: &[PreflightSpec], vars: &Vars) -> Self {
        let rules = specs.iter().map(|spec| (spec.clone(), OnceCell::new())).collect();
        Self { rules, vars: vars.clone() }
    }

    /// Applies every rule that comes before this driver's upgrade. One that cannot look says so.
    pub fn check(&self, driver: &dyn Driver, view: View, outlook: &Outlook, now: Time) -> Checked {
        let at = driver.object();
        let mut checked = Checked::default();
        let upgrade = match Upgrade::of(driver, view, outlook, &self.vars, now) {
            Ok(Some(upgrade)) => upgrade,
            Ok(None) => return checked,
            Err(unseen) => {
                self.note_made(&PreflightCheck::UPDATE_RUNNING, false, &mut checked.made);
                checked.concerns.push(Concern::unseen(PreflightCheck::UPDATE_RUNNING, at, unseen));
                return checked;
            }
        };
        let mut unseen = BTreeSet::new();
        for (spec, compiled) in self.rules.iter().filter(|(spec, _)| spec.precedes(&at.kind)) {
            let check = PreflightCheck::from(&*spec.name.0);
            let compiled = compiled.get_or_init(|| PreflightRule::compile(spec, &self.vars));
            let mut found = Vec::new();
            let applied = match compiled {
                Ok(rule) => upgrade.apply(spec, rule, &mut found),
                Err(error) => Err(error.clone().into()),
            };
            self.note_made(&check, matches!(applied, Ok(true)), &mut checked.made);
            let is_lenient = spec.optional && outlook.purpose == Purpose::Step;
            found.extend(match applied {
                Ok(_) => None,
                // A run that an earlier release began does not record what the newer checks read.
                Err(Failure::Unseen(Unseen::NotRecorded { .. })) if is_lenient => None,
                Err(Failure::Unseen(why)) => {
                    Some(upgrade.could_not_look(&check, &why.to_string(), Some(why)))
                }
                Err(why) => Some(upgrade.could_not_look(&check, &why.to_string(), None)),
            });
            for mut concern in found {
                if matches!(concern.weight, Weight::Unseen(_)) {
                    if !unseen.insert((check.clone(), is_lenient)) {
                        continue;
                    }
                    concern.weight = if is_lenient { Weight::Warns } else { concern.weight };
                }
                checked.concerns.push(concern);
            }
        }
        checked
    }

    fn note_made(&self, check: &PreflightCheck, exercised: bool, made: &mut Vec<CheckMade>) {
        if let Some(known) = made.iter_mut().find(|one| one.check == *check) {
            known.exercised |= exercised;
            return;
        }
        let mut own = self.rules.iter().filter(|(spec, _)| spec.name.0 == check.as_str());
        let description = own.find_map(|(spec, _)| spec.description.clone()).unwrap_or_default();
        made.push(CheckMade { check: check.clone(), description, exercised });
    }
}

/// Succeeds if the journal holds every object of a kind.
fn readable(cluster: ClusterView, written: &KindRef) -> Seen<()> {
    let kind = GroupKind::new(written.group().unwrap_or_default(), written.kind());
    let name = cluster.name().clone();
    match cluster.access(written) {
        Some(Access::Denied(why)) => Err(Unseen::Denied { cluster: name, kind, why: why.clone() }),
        None => Err(Unseen::NotRecorded { cluster: name, kind }),
        Some(_) => Ok(()),
    }
}

/// One upgrade, as the rules see it.
struct Upgrade<'a> {
    view: View<'a>,
    at: &'a ObjectRef,
    purpose: Purpose,
    vars: &'a Vars,
    now: Time,
    hub: ClusterView<'a>,
    /// The cluster that is upgraded. A hosted one may never have been reached.
    upgraded: Option<ClusterView<'a>>,
    /// The object that takes the request.
    target: Arc<Object>,
    facts: CelValue,
    drained: Seen<CelValue>,
    binder: Binder,
}

impl<'a> Upgrade<'a> {
    /// It is `None` if the object does not exist.
    fn of(
        driver: &'a dyn Driver,
        view: View<'a>,
        outlook: &Outlook,
        vars: &'a Vars,
        now: Time,
    ) -> Seen<Option<Self>> {
        let at = driver.object();
        let hub = view.cluster(&at.cluster)?;
        let Some(target) = driver.target(view)? else { return Ok(None) };
        let upgraded = if [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].contains(&at.kind) {
            view.hosted_of(hub, &target).filter(|hosted| hosted.was_read())
        } else {
            Some(hub)
        };
        let mut facts = json!(driver.standing(view, outlook)?);
        facts["kind"] = (*at.kind.kind).into();
        facts["underWay"] = driver.under_way(view)?.into();
        describe(outlook, view, &mut facts);
        Ok(Some(Self {
            view,
            at,
            purpose: outlook.purpose,
            vars,
            now,
            hub,
            upgraded,
            target,
            facts: cel_value(&facts),
            drained: driver.drained(view).map(|nodes| cel_value(&nodes)),
            binder: Binder::default(),
        }))
    }

    /// Adds what one rule finds, and returns whether it had anything to test.
    fn apply(
        &self,
        spec: &PreflightSpec,
        rule: &PreflightRule,
        found: &mut Vec<Concern>,
    ) -> Result<bool, Failure> {
        let on_hub = spec.target.is_none() || spec.cluster == Some(Role::Hub);
        let home = if on_hub { Some(self.hub) } else { self.upgraded };
        let cluster = home.and_then(|home| self.view.world().cluster(home.name()));
        let (Some(home), Some(cluster)) = (home, cluster) else {
            // A run is inconclusive by itself if it never reaches its hosted cluster.
            let unread =
                Unseen::NotRead { cluster: format!("the cluster of {}", self.at).as_str().into() };
            return if self.purpose == Purpose::Step { Ok(false) } else { Err(unread.into()) };
        };
        let mut scope = step_scope(cluster, self.vars, self.now);
        scope.set("upgrade", self.facts.clone());
        scope.set("target", self.target.cel_value());
        if spec.target.is_none() {
            scope.set("self", self.target.cel_value());
        }
        if rules_out(rule, &scope) {
            return Ok(false);
        }
        let bound_here = rule.query.bindings.iter().filter(|binding| binding.cluster.is_none());
        let own = spec.target.iter().map(|target| &target.kind);
        own.chain(bound_here.map(|binding| &binding.kind))
            .try_for_each(|kind| readable(home, kind))?;
        if rule.reads("drained") {
            scope.set("drained", self.drained.clone()?);
        }
        let objects: Vec<_> = match spec.target {
            Some(_) => select(&rule.query.selection, cluster).collect(),
            None => vec![&self.target],
        };
        let exercised = !objects.is_empty() && !spec.inconclusive;
        for object in objects {
            let mut scope = scope.clone();
            scope.set("self", object.cel_value());
            if !rules_out(rule, &scope)
                && self.binder.bind(&rule.query, self.view, home.name(), object, &mut scope)?
            {
                found.extend(self.test(spec, rule, &object.reference(home.name()), &scope)?);
            }
        }
        Ok(exercised)
    }

    /// The command reports the reason under the check's name, where a step has to say all of it.
    fn could_not_look(&self, check: &PreflightCheck, why: &str, unseen: Option<Unseen>) -> Concern {
        let what = match self.purpose {
            Purpose::Step => format!("could not be checked for `{check}`, since {why}"),
            _ => why.to_owned(),
        };
        Concern::new(
            check.clone(),
            Weight::Unseen(unseen),
            Missing { object: self.at.clone(), what },
        )
    }

    /// Tests one object, whose names are all bound.
    fn test(
        &self,
        spec: &PreflightSpec,
        rule: &PreflightRule,
        at: &ObjectRef,
        scope: &Scope,
    ) -> Result<Option<Concern>, Undecided> {
        let holds = |test: &Option<Expr>, otherwise| {
            test.as_ref().map_or(Ok(otherwise), |test| test.holds(scope))
        };
        if !holds(&rule.guard, true)? || rule.require.holds(scope)? {
            return Ok(None);
        }
        let check = PreflightCheck::from(&*spec.name.0);
        let what = match &rule.message {
            Some(message) => message.render(scope),
            None => format!("differs: {}", rule.require.why_false(scope)),
        };
        if spec.inconclusive {
            return Ok(Some(self.could_not_look(&check, &what, None)));
        }
        let weight = if spec.severity == Severity::Warning || holds(&rule.warn_if, false)? {
            Weight::Warns
        } else if spec.stops == Some(false) {
            Weight::Fails
        } else if holds(&rule.transient, false)? {
            Weight::BlocksForNow
        } else {
            Weight::Blocks
        };
        let blamed = rule.blame.as_ref().map(|blame| blame.evaluate(scope)).transpose()?;
        // The ConfigMap of a hosted cluster's gates is in that cluster.
        let near = self.upgraded.map_or(&at.cluster, ClusterView::name).clone();
        let near = ObjectRef { cluster: near, ..at.clone() };
        let blamed =
            blamed.and_then(|value| blamed_objects(&value, self.view.world(), &near).pop());
        let missing = Missing { object: blamed.unwrap_or_else(|| at.clone()), what };
        let remedy = rule.remedy.as_ref().map(|remedy| remedy.render(scope));
        Ok(Some(Concern { check, weight, missing, remedy }))
    }
}

/// Whether `if` is false whatever the names that have no value yet. A rule that does not apply then
/// needs no permission, and binds nothing.
fn rules_out(rule: &PreflightRule, scope: &Scope) -> bool {
    rule.guard.as_ref().is_some_and(|guard| guard.holds(scope) == Ok(false))
}

/// Adds the outlook to the fields of `upgrade`.
fn describe(outlook: &Outlook, view: View, facts: &mut Value) {
    let text = |version: Option<Version>| version.map(|one| one.to_string()).unwrap_or_default();
    let image = outlook.release.as_ref().map(|release| &release.image);
    let paused = outlook.paused.iter().filter_map(|at| Some(view.get(at).ok()??.uid()));
    let minor = |one: &Version| format!("{}.{}", one.major(), one.minor());
    let gates = outlook.gates.as_ref().map(|gates| {
        let metadata = json!({"namespace": gates.list.namespace, "name": gates.list.name});
        let list = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        json!({"list": list, "due": gates.due, "cleared": gates.cleared})
    });
    let fields = json!({
        "from": text(outlook.from.clone()),
        "to": text(outlook.to.clone()),
        "minors": outlook.minors().unwrap_or_default(),
        "image": image.map_or("", |image| image.as_str()),
        "tag": text(image.and_then(|image| image.tagged_version())),
        "removesApis": outlook.to.as_ref().is_some_and(|to| removed_apis::any_between(outlook.from.as_ref(), to)),
        "forced": outlook.forced,
        "expectsRefusal": outlook.expects_refusal,
        "ownRequest": outlook.own_request,
        "asked": outlook.purpose != Purpose::Step,
        "capture": outlook.purpose == Purpose::Capture,
        "paused": paused.collect::<Vec<_>>(),
        "gates": gates,
        "supported": outlook.supported.as_ref().map(|all| all.iter().map(minor).collect::<Vec<_>>()),
    });
    for (key, value) in fields.as_object().into_iter().flatten() {
        facts[key] = value.clone();
    }
}
