//! A rule, checked and compiled.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

use super::{CompileError, Expr, Query, RuleSpec, Selection, Source, Template};
use crate::model::{HumanDuration, TimeScale};

/// The ways in which a rule can hold. Lengths of time are the ones in force, already scaled.
#[derive(Clone, Debug)]
pub enum Check {
    Always {
        holds: Expr,
        tolerate: HumanDuration,
        /// When trouble that is still tolerated becomes a warning.
        warn_after: Option<HumanDuration>,
        /// Whether it is `atEnd` with `tolerate`, for which only trouble that lasts to the end counts.
        until_end: bool,
        /// A value, any change to which starts the tolerance again.
        reset_on: Option<Expr>,
    },
    /// `always` with `spells`: it may be false this many times, in any `within` if one is given.
    Spells {
        holds: Expr,
        most: usize,
        within: Option<HumanDuration>,
    },
    When {
        when: Expr,
        then: Expr,
        within: HumanDuration,
    },
    Progress {
        score: Expr,
        within: HumanDuration,
    },
    Events {
        create: Option<Expr>,
        change: Option<Expr>,
        delete: Option<Expr>,
    },
    AtEnd(Expr),
}

/// A rule whose keys have been checked and whose expressions are compiled.
#[derive(Clone, Debug)]
pub struct Rule {
    pub spec: RuleSpec,
    pub query: Query,
    pub guard: Option<Expr>,
    pub check: Check,
    pub since: Option<Expr>,
    pub warn_if: Option<Expr>,
    pub ignore_if: Option<Expr>,
    pub message: Option<Template>,
    pub blame: Option<Expr>,
    /// For a rule over a log, the lines that it sees.
    pub pattern: Option<Regex>,
}

impl Rule {
    /// Checks a rule as written and compiles it, with its lengths of time scaled.
    pub fn compile(
        spec: &RuleSpec,
        vars: &BTreeMap<String, Value>,
        scale: TimeScale,
    ) -> Result<Self, CompileError> {
        check_keys(spec)?;
        spec.metric()?;
        let mut selection = Selection::new(
            &spec.target,
            spec.cluster,
            spec.namespace.as_ref(),
            spec.selector.as_ref(),
        );
        selection.except = spec.except.clone();
        let given: &[&str] = if spec.on_change.is_some() {
            &["run", "before", "oldSelf"]
        } else {
            &["run", "before"]
        };
        let query = Query::compile(selection, &spec.with, &spec.lets, given, vars)?;
        let expr =
            |key, source: &Option<Source>| source.as_ref().map(|s| query.expr(key, s)).transpose();
        let scaled = |length: Option<HumanDuration>| length.map(|length| scale.apply(length));
        let within = scaled(spec.within);
        let until_end = spec.at_end.is_some() && spec.tolerate.is_some();
        let lasting =
            if until_end { expr("atEnd", &spec.at_end) } else { expr("always", &spec.always) };
        let check = if let Some(holds) = lasting? {
            match spec.spells {
                Some(most) => Check::Spells { holds, most, within },
                None => Check::Always {
                    holds,
                    tolerate: scaled(spec.tolerate).unwrap_or_default(),
                    warn_after: scaled(spec.warn_after),
                    until_end,
                    reset_on: expr("resetOn", &spec.reset_on)?,
                },
            }
        } else if let Some((when, then)) = expr("when", &spec.when)?.zip(expr("then", &spec.then)?)
        {
            Check::When { when, then, within: within.unwrap_or_default() }
        } else if let Some(score) = expr("progress", &spec.progress)? {
            Check::Progress { score, within: within.unwrap_or_default() }
        } else if let Some(holds) = expr("atEnd", &spec.at_end)? {
            Check::AtEnd(holds)
        } else {
            Check::Events {
                create: expr("onCreate", &spec.on_create)?,
                change: expr("onChange", &spec.on_change)?,
                delete: expr("onDelete", &spec.on_delete)?,
            }
        };
        let message = spec.message.as_ref().map(|text| Template::compile(text, &query.names));
        let of_onset = |key, test: &Option<Source>| {
            test.as_ref().map(|test| query.expr_with(key, test, &["onset"])).transpose()
        };
        let mut rule = Self {
            warn_if: of_onset("warnIf", &spec.warn_if)?,
            ignore_if: of_onset("ignoreIf", &spec.ignore_if)?,
            spec: spec.clone(),
            guard: expr("if", &spec.guard)?,
            check,
            since: expr("since", &spec.since)?,
            message: message.transpose().map_err(|why| CompileError::in_expr(&["message"], why))?,
            blame: expr("blame", &spec.blame)?,
            pattern: spec.log.as_ref().map(|log| log.regex()).transpose()?,
            query,
        };
        rule.query.find_joins(&rule.exprs().map(|(_, expr)| expr.clone()).collect::<Vec<_>>());
        Ok(rule)
    }

    /// Its expressions, apart from its query's, each with its key.
    pub fn exprs(&self) -> impl Iterator<Item = (&str, &Expr)> {
        let checks = match &self.check {
            Check::Always { holds, until_end, reset_on, .. } => {
                let key = if *until_end { "atEnd" } else { "always" };
                vec![(key, Some(holds)), ("resetOn", reset_on.as_ref())]
            }
            Check::Spells { holds, .. } => vec![("always", Some(holds))],
            Check::AtEnd(holds) => vec![("atEnd", Some(holds))],
            Check::When { when, then, .. } => vec![("when", Some(when)), ("then", Some(then))],
            Check::Progress { score, .. } => vec![("progress", Some(score))],
            Check::Events { create, change, delete } => {
                vec![
                    ("onCreate", create.as_ref()),
                    ("onChange", change.as_ref()),
                    ("onDelete", delete.as_ref()),
                ]
            }
        };
        let others = [
            ("if", &self.guard),
            ("since", &self.since),
            ("blame", &self.blame),
            ("warnIf", &self.warn_if),
            ("ignoreIf", &self.ignore_if),
        ]
        .map(|(key, expr)| (key, expr.as_ref()));
        let holes = self.message.iter().flat_map(Template::holes).map(|hole| ("message", hole));
        checks.into_iter().chain(others).filter_map(|(key, expr)| Some((key, expr?))).chain(holes)
    }

    /// Whether any of the rule's expressions uses this name. A `let` counts only where it is named.
    pub fn reads(&self, name: &str) -> bool {
        self.exprs()
            .map(|(_, expr)| expr)
            .chain(self.query.binding_exprs())
            .any(|expr| expr.reads(name))
    }

    /// Whether only `since` and `warnIf` read this entry of `with`, which is then of use only at a
    /// baseline and for a finding.
    pub fn only_dates_by(&self, alias: &str) -> bool {
        let others = self.exprs().filter(|(key, _)| !["since", "warnIf"].contains(key));
        let mut others = others.map(|(_, expr)| expr);
        self.since.iter().chain(&self.warn_if).any(|dating| dating.reads(alias))
            && !others.any(|expr| expr.reads(alias))
            && !self.query.binding_exprs().any(|expr| expr.reads(alias))
    }

    /// Whether only trouble that lasts until the end of the run is a finding.
    pub fn waits_for_the_end(&self) -> bool {
        matches!(self.check, Check::Always { until_end: true, .. })
    }

    /// Whether an error finding ends the step that is running. A stall always does.
    pub fn halts(&self) -> bool {
        self.spec.halts || matches!(self.check, Check::Progress { .. })
    }
}

impl super::LogSpec {
    /// Compiles the pattern.
    pub fn regex(&self) -> Result<Regex, CompileError> {
        let at = |error| CompileError::at(&["log", "pattern"], super::BadPattern::from(error));
        Regex::new(&self.pattern.0).map_err(at)
    }
}

/// Checks that the rule's keys go together. A key that the rule would ignore is an error: its
/// author expected it to do something.
fn check_keys(spec: &RuleSpec) -> Result<(), CompileError> {
    let always = spec.always.is_some();
    let when = spec.when.is_some();
    let progress = spec.progress.is_some();
    let events = spec.on_create.is_some() || spec.on_change.is_some() || spec.on_delete.is_some();
    let spells = spec.spells.is_some();
    let of_log = spec.target.kind.matches(&crate::model::kinds::LOG);
    let needs = |key: &str, given: bool, met: bool, needed: &str| {
        if given && !met {
            return Err(CompileError::at(&[key], format!("`{key}` needs {needed}")));
        }
        Ok(())
    };
    let within = spec.within.is_some();
    needs("log", spec.log.is_some(), of_log && spec.target.name.is_some(), "`for: Log/NAME`")?;
    needs("for", of_log, spec.log.is_some(), "`log`, with a `pattern`")?;
    needs("when", when, spec.then.is_some(), "`then`")?;
    needs("then", spec.then.is_some(), when, "`when`")?;
    needs("progress", progress, within, "`within`, the time allowed for a new high")?;
    needs("spells", spells, always, "`always`")?;
    let until_end = spec.at_end.is_some() && spec.tolerate.is_some();
    let tolerant = (always && !spells) || until_end;
    needs("tolerate", spec.tolerate.is_some(), tolerant, "`always` and no `spells`, or `atEnd`")?;
    needs("resetOn", spec.reset_on.is_some(), until_end, "`atEnd` and `tolerate`")?;
    needs("except", !spec.except.is_empty(), spec.target.kind.is_wildcard(), "`for: '*'`")?;
    needs("warnAfter", spec.warn_after.is_some(), spec.tolerate.is_some(), "`tolerate`")?;
    needs("within", within, when || progress || spells, "`when`, `progress` or `spells`")?;
    let timed = always || when || progress || until_end;
    needs(
        "since",
        spec.since.is_some(),
        timed,
        "`always`, `when` or `progress`, or `atEnd` with `tolerate`",
    )?;
    let choices = "`always`, `when` with `then`, `progress`, `atEnd`, or any of `onCreate`, `onChange` and `onDelete`";
    match [always, when, progress, events, spec.at_end.is_some()].iter().filter(|set| **set).count()
    {
        1 => Ok(()),
        0 => Err(CompileError::at(&[], format!("this rule checks nothing; add {choices}"))),
        _ => Err(CompileError::at(&[], format!("a rule takes one of {choices}; split this one"))),
    }
}
