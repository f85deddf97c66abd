//! Catches misspelt fields, in the kinds whose fields are known.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::{
    model::{GroupKind, KindRef, nearest, yaml},
    rules::{CONDITION, CompileError, Expr, Query},
};

/// The variable that switches these checks off, for a cluster with fields newer than uplevel.
pub const SWITCH: &str = "checkFields";

/// The fields of Kubernetes' own kinds. `cargo xtask fields` writes it from k8s-openapi.
const KUBERNETES: &str = include_str!("kubernetes_fields.json");

/// Each name leads to a tree of fields, in which null may hold anything, and a list is a field's only values.
static KNOWN: LazyLock<Map<String, Value>> = LazyLock::new(|| {
    let listed = yaml::documents(include_str!("fields.yaml")).ok().and_then(|mut all| all.pop());
    let mut known = listed.and_then(|listed| listed.as_object().cloned()).unwrap_or_default();
    let generated: Value = serde_json::from_str(KUBERNETES).unwrap_or_default();
    let types = &generated["types"];
    let metadata = tree(types, &"ObjectMeta".into());
    for (_, kind) in known.iter_mut().filter(|(name, _)| !name.starts_with('@')) {
        kind["apiVersion"] = Value::Null;
        kind["kind"] = Value::Null;
        kind["metadata"] = metadata.clone();
    }
    let kinds = generated["kinds"].as_object().into_iter().flatten();
    known.extend(kinds.map(|(kind, name)| (kind.clone(), tree(types, name))));
    known["Pod."]["status"]["phase"] = known["@podPhase"].clone();
    known
});

/// A read of a field that its kind does not have, or a test for a value that the field never has.
#[derive(Debug, thiserror::Error)]
pub enum FieldError {
    #[error("{owner} has no field `{field}`; {hint} (If yours does, set {SWITCH}=false.)")]
    Unknown { owner: String, field: String, hint: String },
    #[error("`{field}` of {owner} is never {value}; it is one of {choices}")]
    NeverHas { owner: String, field: String, value: String, choices: String },
}

/// The tree of fields under a generated type. It is null where `name` is, for a field that may hold anything.
fn tree(types: &Value, name: &Value) -> Value {
    let fields = name.as_str().and_then(|name| types[name].as_object());
    let subtree = |(field, name): (&String, &Value)| (field.clone(), tree(types, name));
    fields.map_or(Value::Null, |fields| Value::Object(fields.iter().map(subtree).collect()))
}

fn of_kind(kind: &KindRef) -> Option<&'static Value> {
    let named = |name: &str| {
        name.split_once('.').is_some_and(|(name, group)| kind.matches(&GroupKind::new(group, name)))
    };
    KNOWN.iter().find(|(name, _)| named(name)).map(|(_, tree)| tree)
}

/// Steps from `tree` down to `field`. `owner` and `above` say where that is.
fn descend<'t>(
    tree: &'t Value,
    owner: &str,
    above: &[String],
    field: &str,
) -> Result<&'t Value, FieldError> {
    let Some(fields) = tree.as_object() else { return Ok(tree) };
    fields.get(field).ok_or_else(|| {
        let path: String = above.iter().map(|part| format!("{part}.")).collect();
        let names = || fields.keys().map(String::as_str);
        let hint = match nearest(field, names()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("there it has: {}.", names().collect::<Vec<_>>().join(", ")),
        };
        FieldError::Unknown { owner: owner.to_owned(), field: format!("{path}{field}"), hint }
    })
}

/// A value that a field never has would quietly switch its check off.
fn among(tree: &Value, owner: &str, path: &[String], value: &Value) -> Result<(), FieldError> {
    match tree.as_array().filter(|choices| !choices.contains(value)) {
        Some(_) => Err(FieldError::NeverHas {
            owner: owner.to_owned(),
            field: path.join("."),
            value: value.to_string(),
            choices: tree.to_string(),
        }),
        None => Ok(()),
    }
}

/// Checks an expression's reads of `self`, of its `with` objects, and of `cluster` and `run`.
pub fn check_expr(query: Option<&Query>, expr: &Expr) -> Result<(), FieldError> {
    for (path, compared) in expr.paths() {
        let Some((root, fields)) = path.split_first() else { continue };
        let kind = query.and_then(|query| match &**root {
            "self" | "oldSelf" | "before" | "objects" => Some(&query.selection.target.kind),
            _ => query
                .bindings
                .iter()
                .find(|binding| binding.alias == *root)
                .map(|binding| &binding.kind),
        });
        let (owner, tree) = match (kind, &**root) {
            (Some(kind), _) => (kind.to_string(), of_kind(kind)),
            (_, CONDITION) => ("a condition".to_owned(), KNOWN.get(CONDITION)),
            (_, "cluster" | "run") => (format!("`{root}`"), KNOWN.get(&format!("@{root}"))),
            _ => continue,
        };
        let mut tree = tree.unwrap_or(&Value::Null);
        for (depth, field) in fields.iter().enumerate() {
            tree = descend(tree, &owner, &fields[..depth], field)?;
        }
        compared.map_or(Ok(()), |value| among(tree, &owner, fields, &value))?;
    }
    Ok(())
}

/// The same for a query's own expressions, and for others that go with it, each under its key.
pub fn check_query<'a>(
    query: &'a Query,
    others: impl IntoIterator<Item = (&'a str, &'a Expr)>,
) -> Result<(), CompileError> {
    let all = query.exprs().chain(others.into_iter().map(|(key, expr)| (vec![key], expr)));
    all.into_iter().try_for_each(|(path, expr)| {
        check_expr(Some(query), expr).map_err(|why| CompileError::at(&path, why))
    })
}

/// Checks an object, or part of one. The error's path leads into it.
pub fn check_object(kind: &KindRef, object: &Value) -> Result<(), CompileError> {
    fn walk(
        tree: &Value,
        owner: &str,
        value: &Value,
        path: &mut Vec<String>,
    ) -> Result<(), CompileError> {
        // `matches` forgives a flag that should have been quoted.
        if value.is_string() {
            among(tree, owner, path, value)
                .map_err(|why| CompileError { path: path.clone(), ..CompileError::at(&[], why) })?;
        }
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item));
        let fields =
            value.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
        for (key, child) in items.chain(fields).filter(|_| tree.is_object()) {
            let below = if value.is_array() { Ok(tree) } else { descend(tree, owner, path, &key) };
            path.push(key);
            walk(
                below.map_err(|why| CompileError {
                    path: path.clone(),
                    ..CompileError::at(&[], why)
                })?,
                owner,
                child,
                path,
            )?;
            path.pop();
        }
        Ok(())
    }
    of_kind(kind).map_or(Ok(()), |tree| walk(tree, &kind.to_string(), object, &mut Vec::new()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        plan::{RuleFiles, RuleSet},
        rules::Rule,
    };

    #[test]
    fn the_built_in_rules_read_only_known_fields() {
        let set = RuleSet::load(&RuleFiles::default(), &[]).unwrap();
        for recorded in &set.rules {
            let rule = Rule::compile(&recorded.rule, &set.vars, set.scale).unwrap();
            check_query(&rule.query, rule.exprs())
                .unwrap_or_else(|why| panic!("{}: {why}", rule.spec.name));
        }
        assert!(KNOWN.len() > 20 && KNOWN["Pod."]["spec"]["containers"]["resources"].is_object());
    }
}
