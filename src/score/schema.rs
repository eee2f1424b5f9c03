//! `json` and `json_schema`: answers that programs will read.

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Grade, Rule, TurnView};
use crate::conversation::Fault;
use crate::matcher::{Keys, Matcher, without_code_fence};

const SCORE: &str = "schema";
const LISTED_PROBLEMS: usize = 5;

/// Grades the answer as JSON, by the `problems` found in it.
fn grade(
    seen: &TurnView,
    message: &str,
    expected: &dyn std::fmt::Display,
    problems: impl FnOnce(&Value) -> Vec<String>,
) -> Grade {
    let answer = seen.turn.answer();
    let (message, note) = match serde_json::from_str(without_code_fence(answer)).map(|json| problems(&json)) {
        Ok(problems) if problems.is_empty() => return Grade::PASS,
        Ok(problems) => (message, problems.join("\n")),
        Err(error) => ("the answer is not JSON", error.to_string()),
    };
    Grade::fail(message, &expected.to_string(), answer).with_note(&note)
}

/// The answer is JSON that holds at least this.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct JsonSubset(Matcher);

impl Rule for JsonSubset {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        let problems = |json: &Value| {
            self.0
                .differences(Some(json), Keys::Subset)
                .iter()
                .take(LISTED_PROBLEMS)
                .map(ToString::to_string)
                .collect()
        };
        Ok(grade(seen, "the answer's JSON holds other values", &self.0, problems))
    }
}

/// The answer is JSON that fits this JSON Schema.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Map<String, Value>")]
pub struct FitsSchema {
    schema: Value,
    #[serde(skip_serializing)]
    #[schemars(skip)]
    validator: Validator,
}

impl TryFrom<serde_json::Map<String, Value>> for FitsSchema {
    type Error = String;

    fn try_from(schema: serde_json::Map<String, Value>) -> Result<Self, String> {
        let schema = Value::Object(schema);
        if let Some(problem) = unknown_keyword(&schema) {
            return Err(problem);
        }
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .should_ignore_unknown_formats(false)
            .build(&schema)
            .map_err(|error| format!("not a valid JSON Schema: {error}"))?;
        Ok(Self { schema, validator })
    }
}

/// JSON Schema ignores a keyword that it does not know, so a misspelt one would check nothing.
fn unknown_keyword(schema: &Value) -> Option<String> {
    const HOLD_NAMED_SCHEMAS: &str = "properties patternProperties dependentSchemas $defs definitions";
    const HOLD_SCHEMAS: &str = "items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema";
    const OTHERS: &str = "type enum const required dependentRequired dependencies format pattern minLength maxLength minimum maximum exclusiveMinimum \
        exclusiveMaximum multipleOf minItems maxItems uniqueItems minContains maxContains minProperties maxProperties title description default examples \
        deprecated readOnly writeOnly contentEncoding contentMediaType id example nullable discriminator";
    if let Value::Array(schemas) = schema {
        return schemas.iter().find_map(unknown_keyword);
    }
    let is_in = |list: &str, key: &str| list.split(' ').any(|keyword| keyword == key);
    schema.as_object()?.iter().find_map(|(key, value)| match key {
        _ if is_in(HOLD_NAMED_SCHEMAS, key) => value.as_object()?.values().find_map(unknown_keyword),
        _ if is_in(HOLD_SCHEMAS, key) => unknown_keyword(value),
        _ if is_in(OTHERS, key) || key.starts_with('$') || key.starts_with("x-") => None,
        _ => {
            let keywords = [HOLD_NAMED_SCHEMAS, HOLD_SCHEMAS, OTHERS]
                .into_iter()
                .flat_map(|list| list.split(' '));
            Some(format!(
                "unknown JSON Schema keyword `{key}`; {}",
                crate::setting::suggest(key, keywords)
            ))
        }
    })
}

impl Rule for FitsSchema {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        let problems = |json: &Value| {
            let errors = self.validator.iter_errors(json).take(LISTED_PROBLEMS);
            errors
                .map(|error| format!("answer{}: {error}", error.instance_path()))
                .collect()
        };
        Ok(grade(
            seen,
            "the answer's JSON does not fit the schema",
            &self.schema,
            problems,
        ))
    }
}
