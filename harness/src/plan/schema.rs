//! JSON Schemas of the kinds of file, for editors.

use schemars::{Schema, generate::SchemaSettings, transform::transform_subschemas};
use serde_json::{Value, json};

use super::{
    FileKind, StepEntry,
    profile::ProfileSpec,
    ruleset::{LinksSpec, RulesSpec},
    suite::SuiteSpec,
    targets::TargetsSpec,
};

#[derive(schemars::JsonSchema)]
#[schemars(untagged, rename = "uplevel")]
#[expect(dead_code, reason = "only its schema is wanted")]
enum AnyFile {
    Suite(SuiteSpec),
    Profile(Box<ProfileSpec>),
    Rules(RulesSpec),
    Links(LinksSpec),
    Targets(TargetsSpec),
}

/// Makes a schema agree with the loader, which is more lenient than its types: text need not be quoted, and a variable can stand
/// for any one value. It is stricter in one way, since no key may be null.
fn loosen(schema: &mut Schema) {
    transform_subschemas(&mut loosen, schema);
    let kind = match schema.get("type") {
        Some(Value::Array(kinds)) => kinds[0].clone(),
        kind => kind.cloned().unwrap_or_default(),
    };
    schema.remove("format");
    schema.remove("default");
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    let variable = json!(r"\$\{");
    match (kind.as_str(), schema.remove("enum")) {
        (_, Some(values)) => {
            drop(schema.insert("anyOf".into(), json!([{"enum": values}, {"pattern": variable}])))
        }
        (Some("string"), _) => {
            drop(schema.insert("type".into(), json!(["string", "number", "boolean"])))
        }
        (Some("integer" | "boolean"), _) => {
            schema.insert("type".into(), json!([kind, "string"]));
            schema.insert("pattern".into(), variable);
        }
        (Some(_), _) => drop(schema.insert("type".into(), kind)),
        (None, _) => {}
    }
}

/// The schema of a kind of file or, without one, a schema that fits them all.
pub fn schema(kind: Option<FileKind>, steps: &[StepEntry]) -> String {
    let mut generator = SchemaSettings::draft07().into_generator();
    let mut keys = serde_json::Map::new();
    for step in steps.iter().filter(|_| matches!(kind, None | Some(FileKind::Suite))) {
        let mut schema = (step.schema)(&mut generator);
        step.about.map(|about| schema.insert("description".into(), about.into()));
        keys.insert(step.key.into(), schema.into());
    }
    let mut schema = match kind {
        Some(FileKind::Suite) => generator.into_root_schema_for::<SuiteSpec>(),
        Some(FileKind::Profile) => generator.into_root_schema_for::<ProfileSpec>(),
        Some(FileKind::Rules) => generator.into_root_schema_for::<RulesSpec>(),
        Some(FileKind::Links) => generator.into_root_schema_for::<LinksSpec>(),
        Some(FileKind::Targets) => generator.into_root_schema_for::<TargetsSpec>(),
        None => generator.into_root_schema_for::<AnyFile>(),
    };
    if let Some(Value::Object(common)) = schema.pointer_mut("/definitions/Step/properties") {
        common.extend(keys);
    }
    loosen(&mut schema);
    serde_json::to_string_pretty(&schema).unwrap_or_default()
}
