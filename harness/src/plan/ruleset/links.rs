//! Reads the user's health entries and links.

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    journal::Vars,
    plan::{FileKind, Problems, document::Document, fields, recover::read_through},
    rules::{Health, HealthSpec, Link, LinkSpec, Links},
};

/// What can cause what: when an object is unwell, and where to look for the cause.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Links")]
pub struct LinksSpec {
    #[serde(rename = "apiVersion")]
    #[schemars(with = "String", extend("const" = "uplevel/v1"))]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    #[schemars(with = "String", extend("const" = "Links"))]
    _kind: IgnoredAny,
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "vars")]
    #[schemars(with = "Option<Vars>")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "health")]
    #[schemars(with = "Option<Vec<HealthSpec>>")]
    _health: Option<Vec<IgnoredAny>>,
    #[serde(rename = "links")]
    #[schemars(with = "Option<Vec<LinkSpec>>")]
    _links: Option<Vec<IgnoredAny>>,
}

/// The entries of one document, each checked as a rule is.
pub fn read(document: &Document, vars: &Vars, problems: &mut Problems) -> Links {
    let root = &document.root;
    if FileKind::Links.is_kind_of(document) {
        let read =
            read_through(document, root, problems, |root| document.decode::<LinksSpec>(root, None));
        if read.is_some() && ["health", "links"].iter().all(|key| root.get(key).is_none()) {
            problems.push(document.problem(root, "this file is empty; add `health:` or `links:`"));
        }
    }
    let strict = fields::is_strict(vars);
    let mut links = Links::default();
    for node in root.list("health") {
        links.health.extend(read_through(document, node, problems, |node| {
            let spec: HealthSpec = document.decode(node, Some(vars))?;
            let checked = Health::compile(&spec, vars).and_then(|health| {
                if strict { fields::check_query(&health.query, health.exprs()) } else { Ok(()) }
            });
            checked.map_err(|error| document.locate(node, error))?;
            document.check_comments(node).map(|()| spec)
        }));
    }
    for node in root.list("links") {
        links.links.extend(read_through(document, node, problems, |node| {
            let spec: LinkSpec = document.decode(node, Some(vars))?;
            let checked = Link::compile(&spec, vars).and_then(|link| {
                if strict { fields::check_query(&link.query, link.exprs()) } else { Ok(()) }
            });
            checked.map_err(|error| document.locate(node, error))?;
            document.check_comments(node).map(|()| spec)
        }));
    }
    links
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_entries_pass_the_checks_that_the_users_must() {
        let mut problems = Problems::default();
        let mut count = 0;
        for document in FileKind::Links.built_in().unwrap() {
            count += read(&document, &Vars::new(), &mut problems).links.len();
        }
        assert_eq!(
            problems.or(count).map_err(|all| all.to_string()),
            Ok(crate::diagnose::built_in_links().links.len())
        );
    }
}
