//! Reads targets: the user's, and the built-in ones.

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::{FileKind, Problem, Problems, document::Document, fields, recover::read_through};
use crate::{
    journal::Vars,
    rules::{TargetSpec, UpgradeTarget},
};

/// What can be upgraded: how to ask an object for a version, and when it has got there.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Targets")]
pub struct TargetsSpec {
    #[serde(rename = "apiVersion")]
    #[schemars(with = "String", extend("const" = "uplevel/v1"))]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    #[schemars(with = "String", extend("const" = "Targets"))]
    _kind: IgnoredAny,
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "vars")]
    #[schemars(with = "Option<Vars>")]
    _vars: Option<IgnoredAny>,
    #[serde(rename = "targets")]
    #[schemars(with = "Vec<TargetSpec>")]
    _targets: Vec<IgnoredAny>,
}

/// The targets of one document, each checked as a rule is.
pub(super) fn read(document: &Document, vars: &Vars, problems: &mut Problems) -> Vec<TargetSpec> {
    let root = &document.root;
    if FileKind::Targets.is_kind_of(document) {
        read_through(document, root, problems, |root| document.decode::<TargetsSpec>(root, None));
    }
    let vars = TargetSpec::with_parameters(vars);
    let mut targets = Vec::<TargetSpec>::new();
    for node in root.list("targets") {
        let target = read_through(document, node, problems, |node| {
            let spec: TargetSpec = document.decode(node, Some(&vars))?;
            if let Some(other) = targets.iter().find(|other| other.kind == spec.kind) {
                let why =
                    format!("`{}` is the target for {} already; remove one", other.name, spec.kind);
                return Err(document.problem(node.toward(&["for"]), why));
            }
            let checked = UpgradeTarget::compile(&spec, &vars).and_then(|target| {
                if fields::is_strict(&vars) {
                    fields::check_query(&target.query, target.exprs())
                } else {
                    Ok(())
                }
            });
            checked.map_err(|error| document.locate(node, error))?;
            document.check_comments(node).map(|()| spec)
        });
        targets.extend(target);
    }
    targets
}

/// The built-in targets. Each is compiled only by a step that uses it.
pub fn built_in_targets() -> Result<Vec<TargetSpec>, Problem> {
    let vars = TargetSpec::with_parameters(&Vars::new());
    let mut targets = Vec::new();
    for document in FileKind::Targets.built_in()? {
        for node in document.root.list("targets") {
            targets.push(document.decode(node, Some(&vars))?);
        }
    }
    Ok(targets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_targets_pass_the_checks_that_the_users_must() {
        let mut problems = Problems::default();
        let documents = FileKind::Targets.built_in().unwrap();
        let count = documents.iter().flat_map(|one| read(one, &Vars::new(), &mut problems)).count();
        assert_eq!(problems.or(count).map_err(|all| all.to_string()), Ok(5));
    }
}
