//! One row of a dataset.

use serde_json::Value;

use super::number::{self, Ambiguous, DecimalMark};
use crate::suite::file::{self, Data, Leaf};

/// The cells of one row that a scenario uses.
pub struct Row<'a> {
    pub line: u32,
    pub id: Option<String>,
    pub(super) columns: &'a [&'a str],
    pub(super) cells: Vec<Value>,
    pub(super) origin: Origin<'a>,
}

pub(super) enum Origin<'a> {
    /// JSON or YAML, whose values have types.
    Object,
    /// A table, which does not say whether `1042` is text or a number. It can tell each column's decimal mark.
    Table(&'a dyn Fn(usize) -> Option<DecimalMark>),
}

impl Row<'_> {
    fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|name| *name == column)
    }

    pub fn cell(&self, column: &str) -> &Value {
        self.position(column).map_or(&Value::Null, |at| &self.cells[at])
    }

    /// The text of a table's cell, which may stand for a number, a list or an object.
    pub fn untyped(&self, column: &str) -> Option<&str> {
        match self.origin {
            Origin::Object => None,
            Origin::Table(_) => self.cell(column).as_str(),
        }
    }

    /// The number that a table's cell spells, if any.
    pub fn number(&self, column: &str) -> Result<Option<Value>, String> {
        let (Origin::Table(mark_of), Some(text)) = (&self.origin, self.untyped(column)) else {
            return Ok(None);
        };
        number::read(text, || mark_of(self.position(column)?)).map_err(|Ambiguous| {
            format!(
                "the comma in the column `{column}` could mark thousands or decimals; write the number as 1042 or 1.042"
            )
        })
    }
}

/// The list or object that a table's cell spells: as JSON, or as Python prints it, which is what pandas saves.
pub fn structure(cell: &str) -> Option<Value> {
    let cell = cell.trim();
    if !cell.starts_with(['[', '{']) {
        return None;
    }
    if let Ok(json) = serde_json::from_str(cell) {
        return Some(json);
    }
    if !cell.trim_start_matches(['[', '{', ' ']).starts_with(['\'', '"']) {
        return None;
    }
    let python_constant = |leaf: Leaf| {
        let typed = match (&leaf.node.data, leaf.text) {
            (Data::Scalar { quoted: true, .. }, _) => return Ok(None),
            (_, "True") => Value::Bool(true),
            (_, "False") => Value::Bool(false),
            (_, "None") => Value::Null,
            _ => return Ok(None),
        };
        Ok(Some(file::Node::from_json(typed, leaf.node.place).data))
    };
    file::parse(cell).ok()?.map_scalars(python_constant).ok()?.parse().ok()
}
