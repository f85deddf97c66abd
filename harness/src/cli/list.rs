//! `list`: what can be named on the command line.

use super::args::ListArg;
use crate::{
    diagnose::built_in_links,
    job::{JobError, JobResult, plan_view},
    journal::PreflightCheck,
    plan::{FileKind, RuleFiles, RuleSet, STRICT, built_in_targets},
    report::Console,
    rules::{LinkSpec, Rule, TargetSpec},
    sandbox::{CATALOGUE, Known},
};

/// A fault's name, and a line on what it shows and needs.
pub fn fault(known: &Known) -> (String, String) {
    let variants: Vec<_> =
        known.variants.iter().map(|(name, _)| *name).filter(|name| !name.is_empty()).collect();
    let mut notes: Vec<_> =
        known.vars.iter().map(|(key, value)| format!("{key}={value}")).collect();
    notes.splice(..0, known.suite.map(|suite| format!("suite {suite}")));
    notes.extend((!variants.is_empty()).then(|| format!("variants: {}", variants.join(", "))));
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    (known.name.to_owned(), format!("{}{notes}", known.shows))
}

/// The kinds at a link's two ends, and a line on when it is followed.
fn link(spec: &LinkSpec) -> (String, String) {
    let to = spec.to.as_ref().map_or("its reference", |to| to.kind().kind());
    (format!("{} → {to}", spec.from.kind.kind()), spec.description.clone().unwrap_or_default())
}

/// Prints the names and descriptions of one sort of thing, or of all.
pub fn run(what: Option<ListArg>, console: &Console) -> JobResult<()> {
    let files = |kind: FileKind| {
        kind.names().into_iter().map(|name| (name.clone(), kind.describe(&name))).collect()
    };
    let sections = [
        (ListArg::Profiles, "profiles"),
        (ListArg::Suites, "suites"),
        (ListArg::Rules, "rules"),
        (ListArg::Links, "links"),
        (ListArg::Targets, "targets"),
        (ListArg::Faults, "faults"),
    ];
    for (listing, title) in
        sections.into_iter().filter(|(listing, _)| what.is_none_or(|what| what == *listing))
    {
        let rows: Vec<(String, String)> = match listing {
            ListArg::Profiles => files(FileKind::Profile),
            ListArg::Suites => files(FileKind::Suite),
            ListArg::Faults => CATALOGUE.iter().map(fault).collect(),
            ListArg::Links => built_in_links().links.iter().map(link).collect(),
            ListArg::Targets => {
                let row =
                    |one: TargetSpec| (one.kind.to_string(), one.description.unwrap_or_default());
                built_in_targets().map_err(JobError::bad_input)?.into_iter().map(row).collect()
            }
            ListArg::Rules => {
                let files = RuleFiles { added: vec![STRICT.into()], only: Vec::new() };
                let set = RuleSet::load(&files, &[]).map_err(JobError::bad_input)?;
                let rules = set
                    .rules
                    .iter()
                    .map(|recorded| Rule::compile(&recorded.rule, &set.vars, set.scale));
                let row = |rule: Rule| {
                    (
                        rule.spec.name.to_string(),
                        format!(
                            "{} [{}]",
                            rule.spec.description.as_deref().unwrap_or_default(),
                            plan_view::terms(&rule)
                        ),
                    )
                };
                let checks = set.preflight.iter().filter_map(|spec| {
                    let name = PreflightCheck::from(&*spec.name.0).rule_name().0;
                    Some((name, format!("{} [before an upgrade]", spec.description.as_ref()?)))
                });
                let mut rows: Vec<_> = rules
                    .map(|rule| rule.map(row))
                    .chain(checks.map(Ok))
                    .collect::<Result<_, _>>()
                    .map_err(JobError::bad_input)?;
                rows.dedup();
                rows
            }
        };
        let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
        console.print(title);
        rows.iter().for_each(|(name, about)| console.print(&format!("  {name:<width$}  {about}")));
    }
    Ok(())
}
