//! What the judge keeps for each rule: whether it applied or broke, and what it could not see.

use std::collections::BTreeSet;

use super::{
    RuleOutcome, RuleResult, error::Undecided, projection::RuleFields, sightings::Sightings,
};
use crate::{
    journal::{Access, Cluster, Header, RecordedRule},
    model::{ClusterName, GroupKind, ObjectRef, kinds},
    rules::{Check, EvalError, Expr, Rule},
};

/// The names whose values can change without the object changing.
const CHANGING_NAMES: [&str; 4] = ["cluster", "run", "before", "now"];

/// A list that a rule has read, or with a name one object.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct LookedAt {
    pub cluster: ClusterName,
    pub kind: String,
    pub name: Option<String>,
}

/// One rule, and what has become of it so far.
pub struct RuleState {
    pub rule: Rule,
    /// What its findings depend on, though not their wording.
    pub fields: RuleFields,
    /// Whether it may come to another answer on the same objects, because time has passed.
    pub reads_clock: bool,
    /// Whether any of its expressions has `now`.
    pub names_now: bool,
    built_in: bool,
    /// Whether a kind that was not recorded counts as having no objects.
    pub best_effort: bool,
    /// Those of [`CHANGING_NAMES`] that it reads.
    changing_names: Vec<&'static str>,
    pub exercised: bool,
    /// Whether a rule about events has had an object to watch, even if nothing happened to it.
    pub watched: bool,
    pub violated: bool,
    /// What one of the user's rules names that has yet to be seen.
    pub sightings: Sightings,
    /// The `message` of each of its waivers.
    pub waived_texts: Vec<String>,
    /// The bindings that only `since` and `warnIf` read.
    pub dating: Vec<usize>,
    /// Whether `if` is tested before `with` is bound. That spares the bindings of every healthy pod.
    pub guard_comes_first: bool,
    /// Why it is inconclusive, if it is.
    unseen: Option<String>,
    abandoned: bool,
    /// All that its bindings have ever looked at.
    pub reads: BTreeSet<LookedAt>,
}

impl RuleState {
    pub fn new(rule: Rule, recorded: &RecordedRule, header: &Header) -> Self {
        let looks_back = rule.query.bindings.iter().any(|binding| binding.before);
        let changing_names = CHANGING_NAMES
            .into_iter()
            .filter(|name| rule.reads(name) || (*name == "before" && looks_back));
        // Time alone cannot put a rule about events, or about the end, to the test.
        let changing_names = changing_names.filter(|name| {
            *name != "now" || !matches!(rule.check, Check::Events { .. } | Check::AtEnd(_))
        });
        let at_changes =
            !matches!(rule.check, Check::AtEnd(_) | Check::Events { change: None, .. });
        let waivers = header.waivers.iter().filter(|waiver| waiver.rule == rule.spec.name);
        let waived_texts: Vec<_> = waivers.filter_map(|waiver| waiver.message.clone()).collect();
        let bindings = rule.query.bindings.iter().enumerate();
        let dating = bindings.filter(|(_, binding)| rule.only_dates_by(&binding.alias));
        let dating = dating.map(|(index, _)| index).collect();
        let sightings = if recorded.built_in || rule.spec.optional {
            Sightings::default()
        } else {
            let deciding = rule.exprs().filter(|(key, _)| !["message", "blame"].contains(key));
            Sightings::of(&rule.query, deciding.map(|(_, expr)| expr), &header.vars)
        };
        let reads_binding =
            |guard: &Expr| rule.query.bindings.iter().any(|binding| guard.reads(&binding.alias));
        Self {
            guard_comes_first: rule.waits_for_the_end()
                && rule.guard.as_ref().is_some_and(|guard| !reads_binding(guard)),
            // Where a waiver goes by the message, the wording decides too.
            fields: RuleFields::of(&rule, !waived_texts.is_empty()),
            waived_texts,
            dating,
            sightings,
            watched: false,
            reads_clock: at_changes && rule.reads("now"),
            names_now: rule.reads("now"),
            built_in: recorded.built_in,
            best_effort: recorded.is_best_effort(),
            changing_names: changing_names.collect(),
            exercised: false,
            violated: false,
            unseen: None,
            abandoned: false,
            reads: BTreeSet::new(),
            rule,
        }
    }

    /// Whether it has `onChange`.
    pub fn judges_changes(&self) -> bool {
        matches!(self.rule.check, Check::Events { change: Some(_), .. })
    }

    /// Whether a change to this one of [`CHANGING_NAMES`] calls for another evaluation.
    pub fn reads_changing(&self, name: &str) -> bool {
        self.changing_names.contains(&name)
    }

    /// Records why the rule is inconclusive. The first reason is kept: later ones tend to follow
    /// from it.
    pub fn mark_inconclusive(&mut self, why: impl FnOnce() -> String) {
        self.unseen.get_or_insert_with(why);
    }

    /// Whether changes lost from this cluster, kind or object could have mattered to the rule.
    pub fn depends_on(
        &self,
        cluster: &Cluster,
        kind: Option<&GroupKind>,
        object: Option<&ObjectRef>,
    ) -> bool {
        let selection = &self.rule.query.selection;
        let here = selection.covers(cluster.role);
        let subject = match (object, kind) {
            (Some(object), _) => selection.target.matches(object) && selection.takes(&object.kind),
            (None, Some(kind)) => selection.takes(kind),
            (None, None) if self.rule.pattern.is_some() => self.exercised,
            (None, None) => cluster.access(&selection.target.kind) != Some(&Access::NotServed),
        };
        let has_subjects = || super::bind::select(selection, cluster).next().is_some();
        let phase = kind == Some(&kinds::CLUSTER_VERSION)
            && self.reads_changing("cluster")
            && has_subjects();
        let bound = self.reads.iter().any(|read| {
            read.cluster == cluster.name
                && kind.is_none_or(|kind| kind.kind == read.kind)
                && read.name.as_ref().zip(object).is_none_or(|(name, object)| *name == object.name)
        });
        // What is lost on the way cannot change how things stand at the end.
        let passing = self.rule.waits_for_the_end() && object.is_some();
        !passing && (bound || (here && (subject || phase)))
    }

    /// Whether it has gone over the cost limit, after which it is evaluated no more.
    pub fn is_abandoned(&self) -> bool {
        self.abandoned
    }

    /// Records that it could not be evaluated on an object.
    pub fn mark_undecided(&mut self, object: &ObjectRef, why: &Undecided) {
        self.abandoned |= matches!(why, Undecided::Eval(EvalError::TooCostly { .. }));
        self.mark_inconclusive(|| format!("{object}: {why}"));
    }

    /// Why it cannot be said to have held, although it found nothing.
    fn doubt(&self, pending: bool, instant: bool) -> Option<String> {
        let undated = pending && instant && !self.built_in && self.rule.since.is_none();
        let undated = undated.then(|| {
            "it is not met, and one moment cannot show for how long; give the rule a `since`".into()
        });
        undated.or_else(|| self.sightings.doubt().filter(|_| self.exercised || self.watched))
    }

    /// Sums the rule up. `instant` says that the whole record is one moment, which cannot show a
    /// count of spells, or that nothing changed.
    pub fn result(&self, pending: bool, instant: bool) -> RuleResult {
        let shown = self.exercised && !(instant && matches!(self.rule.check, Check::Spells { .. }));
        let shown = shown || (self.watched && !instant);
        let doubt = || self.doubt(pending, instant).filter(|_| !self.violated);
        let unseen = self.unseen.clone().or_else(doubt);
        let outcome = if self.violated {
            RuleOutcome::Violated
        } else if unseen.is_some() {
            RuleOutcome::Inconclusive
        } else if pending {
            RuleOutcome::Pending
        } else if shown {
            RuleOutcome::Held
        } else {
            RuleOutcome::Unexercised
        };
        RuleResult {
            name: self.rule.spec.name.clone(),
            description: self
                .rule
                .spec
                .description
                .as_deref()
                .unwrap_or_default()
                .trim()
                .to_owned(),
            outcome,
            severity: self.rule.spec.severity,
            built_in: self.built_in,
            optional: self.rule.spec.optional,
            unseen,
        }
    }
}
