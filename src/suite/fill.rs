//! Fills a dataset's cells into a scenario, and environment variables into a suite. Both work on parsed values,
//! so what is filled in can never become syntax.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::dataset::Row;
use super::file::{Data, Node, Problem};
use crate::matcher::{Pattern, as_text};
use crate::{environment, privacy, template};

const PATTERN_KEYS: [&str; 3] = ["regex", "grounded", "$regex"];
const MATCHED_KEYS: [&str; 3] = ["args", "json", "attributes"];

fn text(text: String) -> Data {
    Data::Scalar {
        text,
        typed: None,
        quoted: true,
    }
}

/// The number or boolean that `text` spells.
fn typed(text: &str) -> Option<Value> {
    serde_json::from_str(text)
        .ok()
        .filter(|value: &Value| value.is_number() || value.is_boolean())
}

pub fn columns_of(node: &Node) -> Vec<&str> {
    let mut columns = Vec::new();
    node.for_each_scalar(&mut |_, text| columns.extend(template::names(text)));
    columns.sort_unstable();
    columns.dedup();
    columns
}

pub fn with_row(node: &Node, row: &Row, is_expectation: bool) -> Result<Node, Problem> {
    node.map_scalars(&mut Vec::new(), &mut |scalar, written, keys| {
        if template::names(written).next().is_none() {
            return Ok(None);
        }
        let key = keys.last().copied().unwrap_or_default();
        let is_value = keys.iter().any(|key| MATCHED_KEYS.contains(key)) && !["$regex", "$contains"].contains(&key);
        let is_pattern = is_expectation && !is_value && PATTERN_KEYS.contains(&key);
        let sole = template::sole_name(written);
        let cell_of = |column: &str| match row.cell(column) {
            Value::String(cell)
                if cell.trim().is_empty() && (is_pattern || is_expectation && !is_value && sole.is_some()) =>
            {
                Err(scalar.problem(format!(
                    "the column `{column}` is empty, so `{key}` would check nothing"
                )))
            }
            cell => Ok(cell),
        };
        Ok(Some(match sole.map(cell_of).transpose()? {
            Some(Value::String(cell))
                if is_value
                    && row.untyped
                    && let Some(typed) = typed(cell) =>
            {
                Node::from_json(json!({"$one_of": [cell, typed]}), scalar.line).data
            }
            Some(Value::Array(cells)) if is_pattern => {
                Node::from_json(
                    cells.iter().map(|cell| Pattern::literal(&as_text(cell))).collect(),
                    scalar.line,
                )
                .data
            }
            Some(cell) if !is_pattern => Node::from_json(cell.clone(), scalar.line).data,
            _ => text(template::fill(written, |column| {
                cell_of(column).map(as_text).map(|cell| {
                    if is_pattern {
                        format!("(?:{})", Pattern::literal(&cell)).into()
                    } else {
                        cell
                    }
                })
            })?),
        }))
    })
}

/// Replaces `${VAR}` and `${VAR:-default}`. `$${` stands for a plain `${`.
pub fn with_variables(node: &Node) -> Result<Node, Problem> {
    node.map_scalars(&mut Vec::new(), &mut |scalar, written, keys| {
        let Data::Scalar { quoted, .. } = scalar.data else {
            return Ok(None);
        };
        if !written.contains("${") {
            return Ok(None);
        }
        let filled =
            interpolate(written).map_err(|message| scalar.problem(message).under(keys.last().unwrap_or(&"")))?;
        Ok(Some(Data::Scalar {
            typed: typed(&filled).filter(|_| !quoted),
            text: filled,
            quoted,
        }))
    })
}

fn interpolate(mut rest: &str) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        filled.push_str(before);
        if before.ends_with('$') {
            filled.push('{');
            rest = after;
            continue;
        }
        let (inside, after) = after
            .split_once('}')
            .ok_or("`${` is never closed; write `$${` for the plain text")?;
        let (name, default) = inside
            .split_once(":-")
            .map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = environment::variable(name.trim())
            .map(Cow::from)
            .or(default.map(Cow::from));
        let value = value.ok_or_else(|| format!("the environment variable {name} is not set, or is empty"))?;
        privacy::remember_if_credential(name, &value);
        filled.push_str(&value);
        rest = after;
    }
    Ok(filled + rest)
}
