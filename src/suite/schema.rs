//! JSON Schemas for editors, made from the types that read the files.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::scenario::ScenarioFile;
use super::settings::SuiteFile;

pub fn suite() -> Value {
    let mut schema = generate::<SuiteFile>();
    // Each type of agent takes the shared keys beside its own, and no others.
    if let Some(Value::Object(agent)) = schema.pointer_mut("/definitions/AgentSettings") {
        let shared = agent
            .get("properties")
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        let types = agent.remove("oneOf").unwrap_or_default();
        let with_shared = |mut kind: Value| {
            shared
                .iter()
                .for_each(|(key, property)| kind["properties"][key] = property.clone());
            kind["additionalProperties"] = false.into();
            kind
        };
        agent.clear();
        agent.insert(
            "oneOf".into(),
            types
                .as_array()
                .into_iter()
                .flatten()
                .cloned()
                .map(with_shared)
                .collect(),
        );
    }
    schema
}

/// A file holds one scenario, or a list of them.
pub fn scenario() -> Value {
    generate::<Vec<ScenarioFile>>()
}

fn generate<T: JsonSchema>() -> Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<T>();
    RecursiveTransform(accept_what_the_reader_does).transform(&mut schema);
    let mut schema = schema.to_value();
    allow_single_items(&mut schema);
    schema
}

/// Any scalar can be text, and text with a placeholder or variable can stand for any scalar.
fn accept_what_the_reader_does(schema: &mut Schema) {
    let is_scalar = ["string", "number", "integer", "boolean"]
        .iter()
        .any(|name| has_type(schema.as_value(), name));
    if is_scalar && schema.get("enum").is_none() && schema.get("const").is_none() {
        let others: &[&str] = if has_type(schema.as_value(), "string") {
            &["number", "boolean"]
        } else {
            &["string"]
        };
        let mut types = schema
            .remove("type")
            .map(|types| types.as_array().cloned().unwrap_or_else(|| vec![types]))
            .unwrap_or_default();
        for other in others.iter().map(|name| Value::from(*name)) {
            types.extend((!types.contains(&other)).then_some(other));
        }
        schema.insert("type".into(), types.into());
    }
}

fn allow_single_items(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(allow_single_items),
        Value::Object(map) => map.values_mut().for_each(allow_single_items),
        _ => {}
    }
    if has_type(schema, "array")
        && let Some(map) = schema.as_object_mut()
        && let (Some(item), Some(types)) = (map.remove("items"), map.remove("type"))
    {
        map.insert("anyOf".into(), json!([{"type": types, "items": item}, item]));
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"]
            .as_array()
            .is_some_and(|types| types.iter().any(|known| known == name))
}
