//! JSON Schemas for editors, made from the types that read the files.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::scenario::ScenarioFile;
use super::settings::SuiteFile;

pub fn suite() -> Value {
    let mut schema = generate::<SuiteFile>();
    if let Some(Value::Object(agent)) = schema.pointer_mut("/definitions/AgentSettings") {
        share_connection_keys(agent);
    }
    schema
}

/// Each type of agent takes the shared keys beside its own, and no others.
fn share_connection_keys(agent: &mut Map<String, Value>) {
    let (Some(Value::Object(shared)), Some(Value::Array(mut types))) =
        (agent.remove("properties"), agent.remove("oneOf"))
    else {
        return;
    };
    for agent_type in &mut types {
        for (key, property) in &shared {
            agent_type["properties"][key] = property.clone();
        }
        agent_type["additionalProperties"] = false.into();
    }
    agent.clear();
    agent.insert("oneOf".into(), types.into());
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
    if schema.get("enum").is_some() || schema.get("const").is_some() {
        return;
    }
    let mut types = types_of(schema.as_value());
    let has = |name: &str| types.iter().any(|known| known == name);
    let others: &[&str] = if has("string") {
        &["number", "boolean"]
    } else if has("number") || has("integer") || has("boolean") {
        &["string"]
    } else {
        return;
    };
    for other in others {
        if !types.iter().any(|known| known == other) {
            types.push((*other).into());
        }
    }
    schema.remove("type");
    schema.insert("type".into(), types.into());
}

fn allow_single_items(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(allow_single_items),
        Value::Object(map) => map.values_mut().for_each(allow_single_items),
        _ => {}
    }
    if types_of(schema).iter().any(|known| known == "array")
        && let Some(map) = schema.as_object_mut()
        && let (Some(item), Some(types)) = (map.remove("items"), map.remove("type"))
    {
        map.insert("anyOf".into(), json!([{"type": types, "items": item}, item]));
    }
}

fn types_of(schema: &Value) -> Vec<Value> {
    match &schema["type"] {
        Value::Array(types) => types.clone(),
        one => vec![one.clone()],
    }
}
