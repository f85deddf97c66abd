//! Gathers the rules of a run, with the changes that profiles and suites make to them.

mod links;
pub mod preflight;
mod sources;

use std::collections::BTreeSet;

pub use self::{
    links::LinksSpec,
    sources::{RuleFiles, RuleSources, RulesSpec, Tuning},
};
use super::{
    FileKind, Problem, Problems, document::Document, fields, node::Node, recover::read_through,
    variables::trace_value,
};
use crate::{
    diagnose::built_in_links,
    journal::{FORMAT, Header, PreflightCheck, ProviderKind, RecordedRule, Vars},
    model::{KindRef, Time, TimeScale, kinds, unknown},
    rules::{Links, PreflightSpec, Rule, RuleName, RuleSpec, Waiver},
    signals::PrometheusChoice,
};

/// The rules in force, with their waivers and variables.
#[derive(Clone, Debug)]
pub struct RuleSet {
    pub rules: Vec<RecordedRule>,
    pub waivers: Vec<Waiver>,
    pub links: Links,
    pub preflight: Vec<PreflightSpec>,
    /// The kinds that the user's own links name, or any preflight rule.
    linked: Vec<KindRef>,
    pub vars: Vars,
    pub scale: TimeScale,
}

impl RuleSet {
    /// The rules for judging without a profile.
    pub fn load(files: &RuleFiles, settings: &[(String, String)]) -> Result<Self, Problems> {
        let sources = RuleSources::open(files)?;
        let mut problems = Problems::default();
        let vars = sources.vars_over(sources.defaults()?, settings, &mut problems)?;
        let set = Self::gather(&sources, &[], vars, TimeScale::REAL, &mut problems);
        problems.or(set)
    }

    /// Puts the given rules on top of an earlier run's own, or in their place.
    pub fn amend(
        header: &mut Header,
        files: &RuleFiles,
        settings: &[(String, String)],
    ) -> Result<(), Problems> {
        let sources = RuleSources::open(files)?;
        let mut problems = Problems::default();
        let known = sources.defaults()?.into_iter().chain(header.vars.clone()).collect();
        let vars = sources.vars_over(known, settings, &mut problems)?;
        let mut sources = RuleSources { built_in: Vec::new(), ..sources };
        // The run may have had a built-in set already.
        let has = |node: &Node| {
            let name = node.get("name").and_then(Node::text);
            header.rules.iter().any(|recorded| Some(&*recorded.rule.name.0) == name)
        };
        let keeps = !sources.replaced;
        sources.sets.retain(|set| !(keeps && set.root.list("rules").iter().any(has)));
        let rules = if sources.replaced { Vec::new() } else { header.rules.clone() };
        let mut set = Self {
            rules,
            waivers: header.waivers.clone(),
            links: header.links.take().unwrap_or_else(built_in_links),
            preflight: Vec::new(),
            linked: Vec::new(),
            vars,
            scale: header.time_scale,
        };
        set.absorb(&sources, &[], &mut problems);
        header.rules = set.rules;
        header.waivers = set.waivers;
        header.links = Some(set.links);
        header.vars = set.vars;
        problems.or(())
    }

    /// `others` are the suites and profiles, the last word last.
    pub(super) fn gather(
        sources: &RuleSources,
        others: &[&Document],
        vars: Vars,
        scale: TimeScale,
        problems: &mut Problems,
    ) -> Self {
        let mut set = Self {
            rules: Vec::new(),
            waivers: Vec::new(),
            links: built_in_links(),
            preflight: Vec::new(),
            linked: Vec::new(),
            vars,
            scale,
        };
        set.absorb(sources, others, problems);
        set
    }

    fn absorb(&mut self, sources: &RuleSources, others: &[&Document], problems: &mut Problems) {
        problems
            .note(PrometheusChoice::of(&self.vars).map_err(|why| Problem::new(why.to_string())));
        let earlier: Vec<_> =
            self.rules.iter().map(|recorded| recorded.rule.name.0.clone()).collect();
        let users = || others.iter().copied().chain(&sources.given);
        let shipped = sources.built_in.iter().map(|document| (document, true));
        // A profile may tune a built-in rule that `--only-rules` has set aside.
        let mut names: BTreeSet<_> = earlier.iter().map(String::as_str).collect();
        let sets = sources.sets.iter().map(|document| (document, true));
        for (document, built_in) in shipped.chain(sets).chain(users().map(|one| (one, false))) {
            self.preflight.extend(preflight::read(document, &self.vars, !built_in, problems));
            let set_aside =
                sources.replaced && sources.built_in.iter().any(|one| std::ptr::eq(one, document));
            // So that `--only-rules` can put some of today's built-in rules on an earlier run.
            let as_shipped =
                document.file.path.as_ref().is_some_and(|path| FileKind::Rules.ships(path));
            for node in document.root.list("rules") {
                names.extend(node.get("name").and_then(Node::text));
                if !set_aside {
                    let rule = read_through(document, node, problems, |node| {
                        self.read(document, node, built_in)
                    });
                    self.rules.extend(
                        rule.map(|rule| RecordedRule { built_in: built_in || as_shipped, rule }),
                    );
                }
            }
        }
        for document in users().filter(|document| FileKind::Rules.is_kind_of(document)) {
            read_through(document, &document.root, problems, |root| {
                document.decode::<RulesSpec>(root, None)
            });
        }
        let mut links = Links::default();
        users().for_each(|document| links.extend(links::read(document, &self.vars, problems)));
        let checked = self.preflight.iter().flat_map(PreflightSpec::kinds);
        self.linked = links.kinds().chain(checked).cloned().collect();
        let usual = std::mem::replace(&mut self.links, links);
        if !sources.links_replaced {
            self.links.extend(usual);
        }
        let users_files: Vec<_> = users().collect();
        problems.replace(|problem| {
            sources.shipped().find_map(|one| problem.position_in(&one.file.label))?;
            trace_value(problem, &self.vars, &users_files)
        });
        let of_checks: Vec<_> = self.checks().iter().map(|check| check.rule_name().0).collect();
        names.extend(of_checks.iter().map(String::as_str));
        let known = |document: &Document, node: &Node| match node.text() {
            Some(name) if !names.contains(name) && document.file.path.is_some() => {
                Err(document.problem(node, unknown("rule", name, names.iter().copied())))
            }
            _ => Ok(()),
        };
        for document in sources.shipped().chain(users()) {
            for (name, node) in document.root.get("tune").map_or(&[][..], Node::entries) {
                problems.note(known(document, name).and_then(|()| self.tune(document, name, node)));
            }
            for node in document.root.list("waivers") {
                problems.note(
                    known(document, node.toward(&["rule"]))
                        .and_then(|()| self.waive(document, node)),
                );
            }
        }
    }

    /// The names of the preflight checks.
    pub fn checks(&self) -> Vec<PreflightCheck> {
        let named = self.preflight.iter().map(|spec| PreflightCheck::from(&*spec.name.0));
        named.chain(PreflightCheck::OF_STEPS).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn check(&self, rule: &RuleSpec, document: &Document, node: &Node) -> Result<(), Problem> {
        let compiled = Rule::compile(rule, &self.vars, self.scale);
        let strict = fields::is_strict(&self.vars);
        let checked = compiled.and_then(|rule| {
            if strict { fields::check_query(&rule.query, rule.exprs()) } else { Ok(()) }
        });
        checked.map_err(|error| document.locate(node, error))
    }

    fn read(&self, document: &Document, node: &Node, built_in: bool) -> Result<RuleSpec, Problem> {
        let rule: RuleSpec = document.decode(node, Some(&self.vars))?;
        if rule.name.0 == RuleName::STEP
            || self.rules.iter().any(|other| other.rule.name == rule.name)
        {
            let why = format!(
                "a rule named `{}` exists; rename this one, or change that one under `tune`",
                rule.name
            );
            return Err(document.problem(node.toward(&["name"]), why));
        }
        let pods = |rule: &RuleSpec| {
            let log = rule.log.clone().filter(|log| log.namespace.is_some())?;
            Some((log.namespace, log.selector, log.container))
        };
        let clash = self.rules.iter().map(|other| &other.rule).find(|other| {
            other.target == rule.target
                && pods(other).zip(pods(&rule)).is_some_and(|(theirs, ours)| theirs != ours)
        });
        if let Some(other) = clash {
            let why = format!(
                "the rule `{}` reads {} from other pods; give this log another name",
                other.name, rule.target
            );
            return Err(document.problem(node.toward(&["for"]), why));
        }
        let differs = |other: &&RuleSpec| other.target == rule.target && other.query != rule.query;
        if let Some(other) = self.rules.iter().map(|other| &other.rule).find(differs)
            && rule.query.is_some()
        {
            let why = format!(
                "the rule `{}` has another query for {}; give this metric another name",
                other.name, rule.target
            );
            return Err(document.problem(node.toward(&["for"]), why));
        }
        // The judge compiles the built-in rules; doing it twice would slow every start.
        if !built_in {
            self.check(&rule, document, node)?;
            document.check_comments(node)?;
        }
        Ok(rule)
    }

    fn tune(&mut self, document: &Document, name: &Node, node: &Node) -> Result<(), Problem> {
        let tuning: Tuning = document.decode(node, Some(&self.vars))?;
        let Some(index) = self.rules.iter().position(|r| Some(&*r.rule.name.0) == name.text())
        else {
            return Ok(());
        };
        let rule = &mut self.rules[index].rule;
        rule.tolerate = tuning.tolerate.or(rule.tolerate);
        rule.warn_after = tuning.warn_after.or(rule.warn_after);
        rule.within = tuning.within.or(rule.within);
        rule.spells = tuning.spells.or(rule.spells);
        rule.severity = tuning.severity.unwrap_or(rule.severity);
        self.check(&self.rules[index].rule, document, node)
    }

    fn waive(&mut self, document: &Document, node: &Node) -> Result<(), Problem> {
        let waiver: Waiver = document.decode(node, Some(&self.vars))?;
        if waiver.reason.trim().is_empty() {
            return Err(document
                .problem(node.toward(&["reason"]), "say why this is waived; reports show it"));
        }
        if waiver.message.as_ref().is_some_and(|text| text.trim().is_empty()) {
            let why = "every message contains this; quote the finding, or remove the key";
            return Err(document.problem(node.toward(&["message"]), why));
        }
        self.waivers.push(waiver);
        Ok(())
    }

    /// A header that records the usual kinds, and those that the rules and the links name.
    pub fn header(&self, provider: ProviderKind, started: Time) -> Header {
        let of_rules = |best_effort| {
            let rules = self.rules.iter().filter(move |one| one.is_best_effort() == best_effort);
            rules.flat_map(|recorded| recorded.rule.kinds())
        };
        let mut scope: BTreeSet<KindRef> = kinds::RECORDED.iter().map(KindRef::from).collect();
        scope.extend(of_rules(false).flat_map(KindRef::meanings));
        let is_watched = |kind: &&KindRef| {
            provider == ProviderKind::Capture
                || self.linked.contains(kind)
                || !kinds::WATCHED_ON_REQUEST.iter().any(|asked| kind.matches(asked))
        };
        // A capture's alerts are kept, and a run's are read only if there is a Prometheus.
        scope.extend((provider == ProviderKind::Capture).then(|| (&kinds::ALERT).into()));
        scope.remove(&(&kinds::METRIC).into());
        let event = KindRef::from(&kinds::EVENT);
        let checked = self.preflight.iter().flat_map(PreflightSpec::kinds);
        let background = of_rules(true)
            .chain(self.links.kinds())
            .chain(checked)
            .chain([&event])
            .filter(is_watched);
        let background: BTreeSet<_> =
            background.filter(|kind| !kind.is_own()).flat_map(KindRef::meanings).collect();
        // A server that the user named must be read.
        let mut rules = self.rules.clone();
        if matches!(PrometheusChoice::of(&self.vars), Ok(PrometheusChoice::Named(_))) {
            let of_alerts = |one: &&mut RecordedRule| one.rule.target.kind.matches(&kinds::ALERT);
            let built_in = rules.iter_mut().filter(of_alerts).filter(|one| one.built_in);
            built_in.for_each(|one| one.rule.optional = false);
        }
        Header {
            format: FORMAT,
            uplevel: env!("CARGO_PKG_VERSION").to_owned(),
            started,
            provider,
            modelled: Vec::new(),
            seed: None,
            time_scale: self.scale,
            background: background.difference(&scope).cloned().collect(),
            scope: scope.into_iter().collect(),
            partial: Vec::new(),
            vars: self.vars.clone(),
            rules,
            queries: self.rules.iter().filter_map(|one| one.rule.metric().ok()?).collect(),
            waivers: self.waivers.clone(),
            links: Some(self.links.clone()),
            steps: Vec::new(),
            targets: Vec::new(),
            not_run: Vec::new(),
            profile: None,
            command: None,
            invocation: None,
        }
    }
}
