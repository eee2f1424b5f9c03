//! JSON values as text, and as numbers.

use std::borrow::Cow;

use serde_json::{Number, Value};

/// A string's own text, a whole number's digits (A2A sends 7 as 7.0), and anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(number) if let Some(whole) = whole(number) => whole.to_string().into(),
        other => other.to_string().into(),
    }
}

/// Calls `visit` with each key and each scalar inside `value`, as plain text.
pub fn for_each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::Array(items) => {
            for item in items {
                for_each_text(item, visit);
            }
        }
        Value::Object(map) => {
            for (key, item) in map {
                visit(key);
                for_each_text(item, visit);
            }
        }
        scalar => visit(&as_text(scalar)),
    }
}

fn whole(number: &Number) -> Option<i128> {
    if let Some(whole) = number.as_i128() {
        return Some(whole);
    }
    match number.as_f64() {
        Some(float) if float.fract() == 0.0 && float.abs() < 1e30 => Some(float as i128),
        _ => None,
    }
}

/// `1` equals `1.0`, yet two 64-bit ids that round to one float differ.
pub fn same_number(a: &Number, b: &Number) -> bool {
    match (whole(a), whole(b)) {
        (None, None) => a.as_f64() == b.as_f64(),
        (a, b) => a == b,
    }
}
