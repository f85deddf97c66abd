//! Works out how much of a kind the rules need, so that a watch asks the server for no more.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    journal::{Header, PartialKind, RecordedRule},
    model::{GroupKind, KindRef, kinds},
    rules::{Depth, Expr, Health, Link, Query, Rule, Use},
};

/// The most namespaces that are watched one by one. Each takes a connection.
const MOST_NAMESPACES: usize = 10;

/// The kinds that are watched only because the user's rules name them, and of which those need only
/// a part. Any other kind is kept whole, for diagnosis and for rules that are written later.
pub fn find(header: &Header) -> Vec<PartialKind> {
    let is_watched = |kind: &&GroupKind| header.scope.contains(&(*kind).into());
    let parts = kinds::WATCHED_ON_REQUEST.iter().filter(is_watched).map(|kind| {
        // The built-in rules for any kind go by a status, which these kinds do not have.
        let reads_it = |one: &&RecordedRule| {
            one.rule.kinds().any(|own| own.matches(kind)) || (!one.built_in && one.rule.spans(kind))
        };
        let rules = header.rules.iter().filter(reads_it);
        let mut needs = Needs::of(kind);
        for recorded in rules {
            // A best-effort rule makes do with the namespaces that happen to be recorded.
            let rule = Rule::compile(&recorded.rule, &header.vars, header.time_scale).ok()?;
            needs.add_rule(&rule, !recorded.is_best_effort());
        }
        needs.add_links(header);
        Some(needs.part())
    });
    parts.flatten().filter(|part| part.namespaces.is_some() || part.metadata_only).collect()
}

/// The recorded part of a kind of which a rule needs more, if there is one.
pub fn lacking<'h>(header: &'h Header, rule: &Rule) -> Option<&'h PartialKind> {
    header.partial.iter().find(|recorded| {
        let kind = GroupKind::new(recorded.kind.group().unwrap_or_default(), recorded.kind.kind());
        let mut needs = Needs::of(&kind);
        needs.add_rule(rule, true);
        !recorded.covers(&needs.part())
    })
}

/// What is read of one kind so far.
struct Needs<'k> {
    kind: &'k GroupKind,
    namespaces: Option<BTreeSet<String>>,
    metadata_only: bool,
}

impl<'k> Needs<'k> {
    fn of(kind: &'k GroupKind) -> Self {
        Self { kind, namespaces: Some(BTreeSet::new()), metadata_only: true }
    }

    fn add_rule(&mut self, rule: &Rule, with_namespaces: bool) {
        let Query { selection, bindings, .. } = &rule.query;
        let own = (&selection.target.kind, selection.target.namespace.as_deref());
        let bound = bindings.iter().map(|one| (&one.kind, one.fixed_namespace()));
        for (_, namespace) in
            bound.chain([own]).filter(|(kind, _)| with_namespaces && kind.matches(self.kind))
        {
            match (&mut self.namespaces, namespace) {
                (Some(all), Some(namespace)) => drop(all.insert(namespace.to_owned())),
                _ => self.namespaces = None,
            }
        }
        self.add_fields(&rule.query, rule.exprs().map(|(_, expr)| expr), None);
    }

    fn add_links(&mut self, header: &Header) {
        let Some(links) = &header.links else { return };
        let kind = self.kind;
        let health = links
            .health
            .iter()
            .filter(|spec| spec.kinds().any(|own| !own.is_wildcard() && own.matches(kind)));
        for health in health.filter_map(|spec| Health::compile(spec, &header.vars).ok()) {
            self.add_fields(&health.query, health.exprs().map(|(_, expr)| expr), None);
        }
        let links = links
            .links
            .iter()
            .filter(|spec| spec.kinds().any(|own| !own.is_wildcard() && own.matches(kind)));
        for link in links.filter_map(|spec| Link::compile(spec, &header.vars).ok()) {
            let target = link.to.as_ref().map(|to| &to.kind);
            self.add_fields(&link.query, link.exprs().map(|(_, expr)| expr), target);
        }
    }

    /// `target` is the kind that a link leads to.
    fn add_fields<'e>(
        &mut self,
        query: &'e Query,
        exprs: impl Iterator<Item = &'e Expr>,
        target: Option<&KindRef>,
    ) {
        let mut seen = BTreeMap::new();
        exprs.chain(query.binding_exprs()).for_each(|expr| expr.trace(Use::Whole, &mut seen));
        for (name, footprint) in &seen {
            let kind = query.kind_of(name).or(target.filter(|_| name == "target"));
            if kind.is_some_and(|kind| kind.matches(self.kind)) {
                // To count a list's items, or to go through them, is not to read their keys.
                let is_list =
                    query.bindings.iter().any(|one| one.alias == *name && one.name.is_none());
                let depth = if is_list { Depth::Keys } else { Depth::Named };
                self.metadata_only &=
                    footprint.lies_within(&["apiVersion", "kind", "metadata"], depth);
            }
        }
    }

    fn part(self) -> PartialKind {
        PartialKind {
            kind: self.kind.into(),
            namespaces: self.namespaces.filter(|all| all.len() <= MOST_NAMESPACES),
            metadata_only: self.metadata_only,
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        journal::ProviderKind,
        plan::{RuleFiles, RuleSet},
    };

    fn header(rules: &str) -> Header {
        let file = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
        std::fs::write(&file, format!("apiVersion: uplevel/v1\nkind: Rules\nrules: [{rules}]"))
            .unwrap();
        let files = RuleFiles { only: vec![file.path().into()], ..Default::default() };
        RuleSet::load(&files, &[]).unwrap().header(ProviderKind::Kubeconfig, Default::default())
    }

    #[rstest]
    #[case("for: ConfigMap/shop/flags, always: self.data.a == 'b'", "ConfigMap in shop")]
    #[case("for: ConfigMap, always: self.label('a') != ''", "the metadata of ConfigMap")]
    #[case(
        "for: Secret, namespace: a, with: {b: Secret/b/tls}, always: self.metadata.name != b.metadata.name",
        "the metadata of Secret in a, b"
    )]
    #[case("for: ConfigMap, always: size(self) > 0", "")]
    #[case(
        "for: Pod, with: {own: {kind: ConfigMap, name: self.metadata.name}}, always: has(own.data)",
        ""
    )]
    #[case("for: Pod/shop/web, always: self.label('a') != ''", "")]
    #[case(
        "for: ConfigMap/shop/flags, always: self.label('a') != ''}, {name: any, for: '*', onChange: self == oldSelf",
        ""
    )]
    fn only_what_the_rules_read_is_asked_for(#[case] keys: &str, #[case] part: &str) {
        let found = find(&header(&format!("{{name: mine, {keys}}}")));
        assert_eq!(found.iter().map(ToString::to_string).collect::<String>(), part);
    }

    #[rstest]
    #[case("for: ConfigMap/shop/other, always: self.annotation('a') == ''", false)]
    #[case("for: Node, always: has(self.spec)", false)]
    #[case("for: ConfigMap/web/flags, always: self.label('a') == ''", true)]
    #[case("for: ConfigMap, always: self.label('a') == ''", true)]
    #[case("for: ConfigMap/shop/flags, always: '!has(self.data)'", true)]
    #[case("for: '*', always: self.label('a') == ''", true)]
    fn a_later_rule_may_need_more(#[case] keys: &str, #[case] needs_more: bool) {
        let mut run = header("{name: a, for: ConfigMap/shop/flags, always: self.label('a') != ''}");
        run.partial = find(&run);
        let later = header(&format!("{{name: b, {keys}}}")).rules.remove(0).rule;
        let later = Rule::compile(&later, &run.vars, run.time_scale).unwrap();
        assert_eq!(lacking(&run, &later).is_some(), needs_more);
    }
}
