//! Reads preflight rules, and the names of their checks.

use crate::{
    journal::{PreflightCheck, Vars},
    model::unknown,
    plan::{Problems, document::Document, fields, recover::read_through},
    rules::{PreflightRule, PreflightSpec},
};

/// The rules of one document. With `checked`, each is compiled and linted as any rule of a user's is.
pub fn read(
    document: &Document,
    vars: &Vars,
    checked: bool,
    problems: &mut Problems,
) -> Vec<PreflightSpec> {
    let strict = fields::is_strict(vars);
    let read = |node| {
        read_through(document, node, problems, |node| {
            let spec: PreflightSpec = document.decode(node, Some(vars))?;
            if checked {
                let compiled = PreflightRule::compile(&spec, vars).and_then(|rule| {
                    if strict { fields::check_query(&rule.query, rule.exprs()) } else { Ok(()) }
                });
                compiled.map_err(|error| document.locate(node, error))?;
                document.check_comments(node)?;
            }
            Ok(spec)
        })
    };
    document.root.list("preflight").iter().filter_map(read).collect()
}

/// The checks that these documents define, and those that steps make themselves.
pub fn names<'a>(documents: impl Iterator<Item = &'a Document>) -> Vec<PreflightCheck> {
    let rules = documents.flat_map(|document| document.root.list("preflight"));
    let named = rules.filter_map(|rule| rule.get("name")?.text()).map(PreflightCheck::from);
    let mut names: Vec<_> = named.chain(PreflightCheck::OF_STEPS).collect();
    names.sort();
    names.dedup();
    names
}

/// What to say of a check that is none of the known ones.
pub fn unknown_check(check: &PreflightCheck, known: &[PreflightCheck]) -> Option<String> {
    let names = known.iter().map(PreflightCheck::as_str);
    (!known.contains(check)).then(|| unknown("preflight check", check.as_str(), names))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{RuleFiles, ruleset::RuleSources};

    #[test]
    fn the_built_in_rules_pass_the_checks_that_the_users_must() {
        let sources = RuleSources::open(&RuleFiles::default()).unwrap();
        let (vars, mut problems) = (sources.defaults().unwrap(), Problems::default());
        let all = sources.built_in.iter().flat_map(|one| read(one, &vars, true, &mut problems));
        let count = all.count();
        assert_eq!(problems.or(count > 20).map_err(|all| all.to_string()), Ok(true));
    }
}
