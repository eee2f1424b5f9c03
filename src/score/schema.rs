//! `json` and `json_schema`: answers that programs will read.

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::evidence::Evidence;
use super::grade::Grade;
use super::rule::Rule;
use crate::conversation::Fault;
use crate::matcher::{Keys, Matcher, without_code_fence};
use crate::setting::suggest;

const SCORE: &str = "schema";
const LISTED_PROBLEMS: usize = 5;

/// Grades the answer as JSON, by the problems that `find_problems` lists in it.
fn grade_json(
    answer: &str,
    message: &str,
    expected: &dyn std::fmt::Display,
    find_problems: impl FnOnce(&Value) -> Vec<String>,
) -> Grade {
    let failure = |message: &str, note: &str| Grade::fail(message, &expected.to_string(), answer).with_note(note);
    let json = match serde_json::from_str(without_code_fence(answer)) {
        Ok(json) => json,
        Err(error) => return failure("the answer is not JSON", &error.to_string()),
    };
    let problems = find_problems(&json);
    if problems.is_empty() {
        Grade::PASS
    } else {
        failure(message, &problems.join("\n"))
    }
}

/// The answer is JSON that holds at least this.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct JsonSubset(Matcher);

impl Rule for JsonSubset {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let problems = |json: &Value| {
            self.0
                .differences(Some(json), Keys::Subset)
                .iter()
                .take(LISTED_PROBLEMS)
                .map(ToString::to_string)
                .collect()
        };
        Ok(grade_json(
            seen.answer(),
            "the answer's JSON holds other values",
            &self.0,
            problems,
        ))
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
    for (key, value) in schema.as_object()? {
        let problem = if is_in(HOLD_NAMED_SCHEMAS, key) {
            value
                .as_object()
                .and_then(|named| named.values().find_map(unknown_keyword))
        } else if is_in(HOLD_SCHEMAS, key) {
            unknown_keyword(value)
        } else if is_in(OTHERS, key) || key.starts_with('$') || key.starts_with("x-") {
            None
        } else {
            let lists = [HOLD_NAMED_SCHEMAS, HOLD_SCHEMAS, OTHERS];
            let hint = suggest(key, lists.iter().flat_map(|list| list.split(' ')));
            Some(format!("unknown JSON Schema keyword `{key}`; {hint}"))
        };
        if problem.is_some() {
            return problem;
        }
    }
    None
}

impl Rule for FitsSchema {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let problems = |json: &Value| {
            let errors = self.validator.iter_errors(json).take(LISTED_PROBLEMS);
            errors
                .map(|error| format!("answer{}: {error}", error.instance_path()))
                .collect()
        };
        Ok(grade_json(
            seen.answer(),
            "the answer's JSON does not fit the schema",
            &self.schema,
            problems,
        ))
    }
}
