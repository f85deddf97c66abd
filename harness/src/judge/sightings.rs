//! Notices a name that only the run can show to be a slip: a type of condition, a field or a `with`
//! list that was never seen. A check on any of those would hold for ever.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    journal::{Fields, Object, Vars},
    model::{Json, KindRef, misspelling_of},
    rules::{Binding, Expr, OPTIONAL_CONDITIONS, Query, known_conditions},
};

/// Something that a rule or a step names, and that has not been seen yet.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Unsighted {
    Condition {
        kind: KindRef,
        name: String,
    },
    /// A field of a kind that has no known schema. It counts only if one that is spelt much like it
    /// was seen in its place.
    Field {
        kind: KindRef,
        path: Vec<String>,
        alike: Option<String>,
    },
    /// A list whose items are read. It must have had one.
    Items {
        binding: usize,
        alias: String,
        kind: KindRef,
    },
    /// The kind of a list that is only counted, which may well be empty.
    Kind {
        alias: String,
        kind: KindRef,
    },
    /// The namespace of such a list.
    Namespace {
        alias: String,
        name: String,
    },
}

/// What a query and its expressions name that no object has shown so far.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    unsighted: Vec<Unsighted>,
    /// The types of condition that were seen on each kind, to offer in place of a misspelt one.
    conditions: BTreeMap<KindRef, BTreeSet<String>>,
}

/// The values at a path, in which a list stands for each of its items.
fn values_at<'a>(value: &'a Json, path: &[String]) -> Vec<&'a Json> {
    match (value, path.split_first()) {
        (Json::List(items), _) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        (_, Some((key, rest))) => values_at(&value[&**key], rest),
        (_, None) => vec![value],
    }
}

/// What a list of `with` must be seen to have.
fn of_list(index: usize, binding: &Binding, inspected: bool) -> Vec<Unsighted> {
    let alias = || binding.alias.clone();
    let kind = binding.kind.clone();
    if inspected {
        return vec![Unsighted::Items { binding: index, alias: alias(), kind }];
    }
    let namespace = binding.fixed_namespace().map(str::to_owned);
    let namespace = namespace.map(|name| Unsighted::Namespace { alias: alias(), name });
    [Unsighted::Kind { alias: alias(), kind }].into_iter().chain(namespace).collect()
}

impl Sightings {
    /// Gathers what these expressions name.
    pub fn of<'a>(query: &Query, exprs: impl Iterator<Item = &'a Expr>, vars: &Vars) -> Self {
        let mut sightings = Self::default();
        let mut inspected = BTreeSet::new();
        for survey in exprs.map(Expr::survey) {
            for (name, wanted) in survey.comparisons.iter().filter_map(|one| one.condition_type()) {
                query
                    .kind_of(name)
                    .iter()
                    .for_each(|kind| sightings.expect_condition(kind, wanted, vars));
            }
            for (name, path) in survey.paths.iter().filter_map(|path| path.split_first()) {
                let custom = query.kind_of(name).filter(|kind| kind.namespaced().is_none());
                let has_schema = ["spec", "status"].contains(&&*path[0]);
                if let Some(kind) = custom.filter(|kind| has_schema && !kind.is_own()).cloned() {
                    sightings.expect(Unsighted::Field { kind, path: path.to_vec(), alike: None });
                }
            }
            inspected.extend(survey.inspected);
        }
        for (index, binding) in query.bindings.iter().enumerate() {
            if binding.name.is_none() && !binding.optional {
                sightings.unsighted.extend(of_list(
                    index,
                    binding,
                    inspected.contains(&binding.alias),
                ));
            }
        }
        sightings
    }

    /// Whether everything that was named has been seen.
    pub fn is_complete(&self) -> bool {
        self.unsighted.is_empty()
    }

    fn expect(&mut self, one: Unsighted) {
        if !self.unsighted.contains(&one) {
            self.unsighted.push(one);
        }
    }

    /// Adds a type of condition, unless it is one that objects of the kind may rightly lack.
    pub fn expect_condition(&mut self, kind: &KindRef, name: &str, vars: &Vars) {
        let listed = vars.get(OPTIONAL_CONDITIONS).map(ToString::to_string).unwrap_or_default();
        let mut optional = listed.split(['"', ',', ' ', '[', ']']);
        if known_conditions(kind).all(|known| known != name) && optional.all(|one| one != name) {
            self.expect(Unsighted::Condition { kind: kind.clone(), name: name.to_owned() });
        }
    }

    /// Takes note of an object of any kind.
    pub fn see(&mut self, object: &Object) {
        let conditions = &mut self.conditions;
        self.unsighted.retain_mut(|one| match one {
            Unsighted::Condition { kind, name } if kind.matches(object.kind()) => {
                let types = object.items("status.conditions").iter().map(|one| one.text("type"));
                conditions.entry(kind.clone()).or_default().extend(types.map(str::to_owned));
                object.condition(name).is_absent()
            }
            Unsighted::Field { kind, path, alike } if kind.matches(object.kind()) => {
                let Some((last, above)) = path.split_last() else { return false };
                let maps = values_at(object.json(), above).into_iter().filter_map(Json::as_map);
                let keys: Vec<_> = maps.flat_map(|map| map.iter().map(|(key, _)| key)).collect();
                let seen = keys.contains(&&**last);
                *alike = misspelling_of(last, keys).map(str::to_owned).or(alike.take());
                !seen
            }
            Unsighted::Kind { kind, .. } => !kind.matches(object.kind()),
            Unsighted::Namespace { name, .. } => name != object.namespace(),
            _ => true,
        });
    }

    /// Takes note that a cluster serves the kinds that pass this test.
    pub fn see_served(&mut self, serves: impl Fn(&KindRef) -> bool) {
        self.unsighted.retain(|one| !matches!(one, Unsighted::Kind { kind, .. } if serves(kind)));
    }

    /// Takes note that the list of this entry of `with` had an item.
    pub fn see_item_of(&mut self, index: usize) {
        self.unsighted
            .retain(|one| !matches!(one, Unsighted::Items { binding, .. } if *binding == index));
    }

    /// Why a check that found nothing cannot be trusted, if it cannot.
    pub fn doubt(&self) -> Option<String> {
        const IF_SO: &str = "or if that may be so, give the entry `optional: true`";
        self.unsighted.iter().find_map(|one| match one {
            Unsighted::Condition { kind, name } => {
                // With no object of the kind, it is the selection that is in doubt.
                let seen: Vec<_> = self.conditions.get(kind)?.iter().map(String::as_str).collect();
                let seen = if seen.is_empty() { "none".into() } else { seen.join(", ") };
                Some(format!(
                    "no {kind} had a condition of type `{name}` (they had {seen}); correct it, or if \
                     it may be absent, add it to the variable {OPTIONAL_CONDITIONS}"
                ))
            }
            Unsighted::Field { kind, path, alike } => Some(format!(
                "no {kind} had the field `{}`; did you mean `{}`?",
                path.join("."),
                alike.as_ref()?
            )),
            Unsighted::Items { alias, kind, .. } => Some(format!(
                "the list `{alias}` never held a {kind}; correct its kind, namespace or selector, {IF_SO}"
            )),
            Unsighted::Kind { alias, kind } => {
                Some(format!("the kind {kind} of `{alias}` was never seen; correct it, {IF_SO}"))
            }
            Unsighted::Namespace { alias, name } => Some(format!(
                "nothing was seen in the namespace `{name}` of `{alias}`; correct it, {IF_SO}"
            )),
        })
    }
}
