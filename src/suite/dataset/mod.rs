//! Datasets: CSV, TSV, JSON Lines, or a JSON or YAML list.

mod column;
mod number;
mod objects;
mod row;
mod table;

use anyhow::{Result, bail, ensure};

pub use row::{Row, structure};

use super::file::Source;

/// Calls `visit` with each row's values for `columns`.
pub fn for_each_row(source: &Source, columns: &[&str], mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let mut has_rows = false;
    let mut visit = |row: Row| {
        has_rows = true;
        visit(row)
    };
    match source.extension().as_str() {
        "jsonl" | "ndjson" => objects::read_lines(source, columns, &mut visit)?,
        "json" | "yaml" | "yml" => objects::read_list(source, columns, &mut visit)?,
        "xlsx" | "xls" | "ods" => bail!("{}: save the spreadsheet as CSV (UTF-8)", source.name),
        _ => table::read(source, columns, &mut visit)?,
    }
    ensure!(has_rows, "{}: the dataset has no rows", source.name);
    Ok(())
}
