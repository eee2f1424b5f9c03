//! Fills a dataset's cells into a scenario. It works on parsed values, so a cell can never become syntax.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::dataset::{Row, structure};
use super::expect::NEGATIVE_KEYS;
use super::file::{Leaf, Node, Problem};
use crate::matcher::{Pattern, as_text};
use crate::template;

/// Everything below one of these is a matcher.
const MATCHER_KEYS: &[&str] = &["args", "json", "attributes", "result", "world"];
const PATTERN_KEYS: &[&str] = &["regex", "grounded"];
const TEXT_LIST_KEYS: &[&str] = &["contains", "not_contains", "forbidden_output", "attach"];
const STRUCTURE_KEYS: &[&str] = &[
    "tools",
    "forbidden_tools",
    "confirmation",
    "spans",
    "json_schema",
    "ids",
    "world_changes",
    "state",
    "tool_results",
    "tool_faults",
    "history",
    "fixture",
];
const NUMBER_KEYS: &[&str] = &[
    "number",
    "near",
    "within",
    "count",
    "min_count",
    "max_count",
    "max_tokens",
    "max_model_calls",
    "max_tool_calls",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What the agent is given.
    Given,
    /// An `expect` block.
    Expected,
}

/// What a placeholder's place in the scenario takes, which decides how a table's cell is read.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Text,
    Texts,
    /// A cell is matched literally.
    Pattern,
    Number,
    /// A list or an object.
    Structure,
    /// Any JSON value, to be matched.
    Matched,
}

impl Slot {
    fn of(leaf: &Leaf, purpose: Purpose) -> Self {
        let key = leaf.key();
        let check = leaf.keys.iter().find(|key| !["any_of", "warn"].contains(key));
        // Here the keys are the user's own, and say nothing about their values.
        let is_free_form = match purpose {
            Purpose::Given => leaf.keys.len() > 1,
            Purpose::Expected => matches!(check, Some(&"json_schema" | &"script")) && key != "json_schema",
        };
        match key {
            _ if is_free_form => Self::Text,
            "$regex" => Self::Pattern,
            "$lt" | "$lte" | "$gt" | "$gte" => Self::Number,
            "$contains" | "$absent" => Self::Text,
            _ if leaf.keys.iter().any(|above| MATCHER_KEYS.contains(above)) => Self::Matched,
            _ if PATTERN_KEYS.contains(&key) => Self::Pattern,
            _ if TEXT_LIST_KEYS.contains(&key) => Self::Texts,
            _ if STRUCTURE_KEYS.contains(&key) => Self::Structure,
            _ if NUMBER_KEYS.contains(&key) => Self::Number,
            _ => Self::Text,
        }
    }
}

pub fn columns_of(node: &Node) -> Vec<&str> {
    let mut columns: Vec<&str> = node
        .descendants()
        .filter_map(Node::text)
        .flat_map(template::names)
        .collect();
    columns.sort_unstable();
    columns.dedup();
    columns
}

pub fn with_row(node: &Node, row: &Row, purpose: Purpose) -> Result<Node, Problem> {
    node.map_scalars(|leaf| {
        if template::names(leaf.text).next().is_none() {
            return Ok(None);
        }
        let filling = Filling {
            row,
            key: leaf.key(),
            slot: Slot::of(&leaf, purpose),
            purpose,
        };
        let value = filling.value(leaf.text).map_err(|message| leaf.node.problem(message))?;
        Ok(Some(Node::from_json(value, leaf.node.place).data))
    })
}

/// One scalar that is being filled.
struct Filling<'a> {
    row: &'a Row<'a>,
    key: &'a str,
    slot: Slot,
    purpose: Purpose,
}

impl Filling<'_> {
    fn value(&self, written: &str) -> Result<Value, String> {
        // A block scalar's last newline does not turn a list into text.
        let Some(column) = template::sole_name(written.trim_end_matches('\n')) else {
            return self.text(written);
        };
        if self.purpose == Purpose::Expected && self.slot != Slot::Matched {
            self.refuse_empty(column)?;
        }
        match self.typed_cell(column)? {
            Value::Array(cells) if self.slot == Slot::Pattern => {
                Ok(cells.iter().map(|cell| Pattern::literal(&as_text(cell))).collect())
            }
            structure @ (Value::Array(_) | Value::Object(_)) if self.slot != Slot::Pattern => Ok(structure),
            _ if self.slot == Slot::Pattern || written.ends_with('\n') => self.text(written),
            scalar => Ok(scalar),
        }
    }

    fn text(&self, written: &str) -> Result<Value, String> {
        let filled = template::fill::<String>(written, |column| {
            let cell = as_text(self.row.cell(column));
            if self.slot != Slot::Pattern {
                return Ok(cell);
            }
            self.refuse_empty(column)?;
            Ok(Cow::Owned(format!("(?:{})", Pattern::literal(&cell))))
        });
        filled.map(Value::String)
    }

    fn refuse_empty(&self, column: &str) -> Result<(), String> {
        if self
            .row
            .cell(column)
            .as_str()
            .is_some_and(|cell| cell.trim().is_empty())
        {
            return Err(format!(
                "the column `{column}` is empty, so `{}` would check nothing",
                self.key
            ));
        }
        Ok(())
    }

    /// A JSON cell has its own type. A table's cell gets the one that the slot takes, if it spells such a value.
    fn typed_cell(&self, column: &str) -> Result<Value, String> {
        let Some(cell) = self.row.untyped(column) else {
            return Ok(self.row.cell(column).clone());
        };
        let typed = match self.slot {
            Slot::Text => None,
            Slot::Texts | Slot::Pattern if self.key != "$regex" => structure(cell).filter(is_list_of_texts),
            Slot::Texts | Slot::Pattern => None,
            Slot::Number => self.row.number(column)?,
            Slot::Structure => structure(cell),
            Slot::Matched => self.matcher(column, cell)?,
        };
        let looks_like_list = cell.starts_with('[') && cell.ends_with(']') && cell.contains([',', '"', '“']);
        if typed.is_none() && looks_like_list && NEGATIVE_KEYS.contains(&self.key) {
            return Err(format!(
                r#"the column `{column}` looks like a list, but is not one; write it as JSON, such as ["a", "b"]"#
            ));
        }
        Ok(typed.unwrap_or_else(|| cell.into()))
    }

    /// Accepts the cell's text, and also the value that it spells.
    fn matcher(&self, column: &str, cell: &str) -> Result<Option<Value>, String> {
        let spelled = match structure(cell) {
            Some(whole) if MATCHER_KEYS.contains(&self.key) || self.key == "$one_of" => return Ok(Some(whole)),
            Some(part) => Some(part),
            None if let Ok(flag) = cell.to_ascii_lowercase().parse() => Some(Value::Bool(flag)),
            None => self.row.number(column)?,
        };
        Ok(spelled.map(|value| json!({"$one_of": [cell, value]})))
    }
}

/// `[1]` is a citation, and stays text.
fn is_list_of_texts(value: &Value) -> bool {
    match value.as_array().map(Vec::as_slice) {
        None | Some([Value::Number(_)]) => false,
        Some(items) => items.iter().all(|item| item.is_string() || item.is_number()),
    }
}
