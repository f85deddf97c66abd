//! Prints the fields of the Kubernetes kinds that the linter checks, one type on a line.

use std::collections::BTreeMap;

use k8s_openapi::{
    Resource,
    api::{apps::v1 as apps, batch::v1 as batch, core::v1 as core, policy::v1 as policy},
};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

/// The name of the type that a schema stands for, or holds a list of.
fn type_of(schema: &Value) -> Option<&str> {
    match schema.get("items").or(schema["allOf"].get(0)) {
        Some(inner) => type_of(inner),
        None => schema["$ref"].as_str()?.rsplit('/').next(),
    }
}

/// The linter's word for a field that holds one plain value.
fn scalar(schema: &Value) -> Option<&'static str> {
    match schema["type"].as_str()? {
        "string" => Some("text"),
        "integer" | "number" => Some("number"),
        "boolean" => Some("flag"),
        _ => None,
    }
}

/// Drops the package from a type's name, where no other type has that name.
fn shorten<'a>(name: &'a str, all: &Map<String, Value>) -> &'a str {
    let short = name.rsplit('.').next().unwrap_or(name);
    let alike = all.keys().filter(|other| other.ends_with(&format!(".{short}")));
    if alike.count() == 1 { short } else { name }
}

/// Adds a kind's types to the generator, and returns its `Kind.group` and its type's name.
fn add<T: JsonSchema + Resource>(generator: &mut SchemaGenerator) -> (String, String) {
    generator.subschema_for::<T>();
    (format!("{}.{}", T::KIND, T::GROUP), T::schema_name().into_owned())
}

fn main() {
    let mut generator = SchemaGenerator::default();
    let kinds = [
        add::<core::ConfigMap>,
        add::<core::Namespace>,
        add::<core::Node>,
        add::<core::PersistentVolumeClaim>,
        add::<core::Pod>,
        add::<core::Secret>,
        add::<core::Service>,
        add::<apps::DaemonSet>,
        add::<apps::Deployment>,
        add::<apps::StatefulSet>,
        add::<batch::Job>,
        add::<policy::PodDisruptionBudget>,
    ]
    .map(|add| add(&mut generator));
    let mut types = generator.take_definitions(false);
    types.retain(|_, schema| schema["properties"].is_object());

    let kinds: BTreeMap<_, _> =
        kinds.iter().map(|(kind, name)| (kind, shorten(name, &types))).collect();
    let line = |(name, schema): (&String, &Value)| {
        let known = |field| type_of(field).filter(|name| types.contains_key(*name));
        let fields = schema["properties"].as_object().into_iter().flatten();
        let fields: BTreeMap<_, _> = fields
            .map(|(key, field)| (key, known(field).map(|name| shorten(name, &types)).or(scalar(field))))
            .collect();
        format!("    {}: {}", json!(shorten(name, &types)), json!(fields))
    };
    let version =
        include_str!("../Cargo.toml").split("\"=").nth(1).and_then(|rest| rest.split('"').next());
    println!("{{\n  \"generatedBy\": \"cargo xtask fields\",");
    println!("  \"k8s-openapi\": {},", json!(version));
    println!("  \"kinds\": {},", json!(kinds));
    println!(
        "  \"types\": {{\n{}\n  }}\n}}",
        types.iter().map(line).collect::<Vec<_>>().join(",\n")
    );
}
