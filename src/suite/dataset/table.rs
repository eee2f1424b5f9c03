//! Datasets that are tables: CSV, TSV and the like.

use std::cell::OnceCell;
use std::cmp::Reverse;

use anyhow::Result;
use csv::StringRecord;
use serde_json::Value;

use super::column;
use super::number::{self, DecimalMark};
use super::row::{Origin, Row, structure};
use crate::suite::file::Source;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a header may be, below titles and notes.
const HEADER_SEARCH_ROWS: usize = 50;
/// The reader lets an unclosed quote swallow the rest of the file, so a last line marks a clean end.
const END: &str = "\0";

pub fn read(source: &Source, columns: &[&str], visit: &mut impl FnMut(Row) -> Result<()>) -> Result<()> {
    let text = source.text()? + "\n" + END;
    let Some(table) = Table::find(&text, columns) else {
        return Ok(());
    };
    let layout =
        Layout::of(&table.header.cells, columns).map_err(|message| source.error_on(table.header.line, message))?;
    let marks = vec![OnceCell::new(); columns.len()];
    let mark_of = |column: usize| *marks[column].get_or_init(|| table.decimal_mark(layout.fields[column].position));

    for record in table.rows() {
        let cells = table.check(&record, &layout).and_then(|()| layout.cells(&record));
        visit(Row {
            line: record.line,
            cells: cells.map_err(|message| source.error_on(record.line, message))?,
            id: layout.id.map(|at| record.cell(at).to_owned()),
            columns,
            origin: Origin::Table(&mark_of),
        })?;
    }
    Ok(())
}

struct Record<'a> {
    line: u32,
    cells: StringRecord,
    written: &'a str,
}

impl Record<'_> {
    fn cell(&self, at: usize) -> &str {
        self.cells.get(at).unwrap_or_default().trim_matches([' ', '\u{A0}'])
    }

    /// The reader drops a quote that closes in the middle of a cell, and with it perhaps whole rows.
    fn has_stray_quote(&self) -> bool {
        let is_as_written = |cell: &str| {
            self.written.contains(cell) || self.written.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
        };
        self.written.contains('"') && !self.cells.iter().all(is_as_written)
    }
}

/// Each row that is not blank.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record<'_>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let all = std::iter::from_fn(move || {
        let start = reader.position().clone();
        let mut cells = StringRecord::new();
        // Text in memory, with any number of cells allowed, has no error left to give.
        if !reader.read_record(&mut cells).ok()? || cells.get(0) == Some(END) {
            return None;
        }
        let written = text.get(start.byte() as usize..reader.position().byte() as usize)?;
        let blank_lines = written.len() - written.trim_start_matches('\n').len();
        Some(Record {
            line: start.line() as u32 + blank_lines as u32,
            cells,
            written,
        })
    });
    all.filter(|record| record.cells.iter().any(|cell| !cell.trim().is_empty()))
}

struct Table<'a> {
    text: &'a str,
    separator: u8,
    header: Record<'a>,
}

impl<'a> Table<'a> {
    /// The header is the first row that names the most of our columns, under the separator that splits it furthest.
    fn find(text: &'a str, columns: &[&str]) -> Option<Self> {
        let mut candidates = Vec::new();
        for separator in SEPARATORS {
            for header in records(text, separator).take(HEADER_SEARCH_ROWS) {
                candidates.push(Self {
                    text,
                    separator,
                    header,
                });
            }
        }
        candidates.into_iter().min_by_key(|table| {
            let missing = columns.iter().filter(|path| !table.has_column(path)).count();
            (missing, table.header.line, Reverse(table.header.cells.len()))
        })
    }

    fn has_column(&self, path: &str) -> bool {
        column::splits(path).any(|(wanted, _)| self.header.cells.iter().any(|name| column::is_same(name, wanted)))
    }

    /// The rows below the header. Files that were joined together repeat it.
    fn rows(&self) -> impl Iterator<Item = Record<'a>> {
        records(self.text, self.separator).filter(|record| {
            let repeats_header = record.cells.len() > 1 && record.cells == self.header.cells;
            record.line > self.header.line && !repeats_header
        })
    }

    fn check(&self, record: &Record, layout: &Layout) -> Result<(), String> {
        if record.cells.as_slice().ends_with(END) {
            return Err("a quote is never closed".into());
        }
        if record.has_stray_quote() {
            return Err(
                "a cell begins with a quote but does not end with one; quote the whole cell, and double the quotes in it"
                    .into(),
            );
        }
        let expected = self.header.cells.len();
        let found = record.cells.len();
        let counts = || format!("the header has {expected} cells, and this row has {found}");
        if record.cells.iter().skip(expected).any(|cell| !cell.trim().is_empty()) {
            let separator = self.separator as char;
            return Err(format!(
                "{}; a cell that holds {separator:?} needs quotes around it",
                counts()
            ));
        }
        // A lone cell under several columns is a footnote more often than a row.
        let is_lone = found == 1 && expected > 1;
        if is_lone || layout.positions().any(|at| at >= found) {
            return Err(counts());
        }
        Ok(())
    }

    /// What the column's own numbers show. Where they show nothing, a file that is split at commas has decimal points.
    fn decimal_mark(&self, position: usize) -> Option<DecimalMark> {
        let mut shown = self
            .rows()
            .filter_map(|record| number::mark_shown_by(record.cell(position)));
        match shown.next() {
            Some(first) if shown.all(|other| other == first) => Some(first),
            None if self.separator == b',' => Some(DecimalMark::Point),
            _ => None,
        }
    }
}

/// Where a row has the cells that the scenario uses.
struct Layout<'a> {
    fields: Vec<Field<'a>>,
    id: Option<usize>,
}

struct Field<'a> {
    column: &'a str,
    position: usize,
    /// A path into the JSON that the cell holds, or nothing.
    below: &'a str,
}

impl<'a> Layout<'a> {
    fn of(header: &StringRecord, columns: &[&'a str]) -> Result<Self, String> {
        let names: Vec<&str> = header.iter().collect();
        let mut fields = Vec::new();
        for &column in columns {
            let (position, below) = column::locate(column, &names)?;
            fields.push(Field {
                column,
                position,
                below,
            });
        }
        let id = column::position("id", &names)?;
        Ok(Self { fields, id })
    }

    fn positions(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().map(|field| field.position).chain(self.id)
    }

    fn cells(&self, record: &Record) -> Result<Vec<Value>, String> {
        let cell = |field: &Field| {
            let text = record.cell(field.position);
            if field.below.is_empty() {
                return Ok(text.into());
            }
            column::cell(field.column, &structure(text).unwrap_or_default(), field.below)
        };
        self.fields.iter().map(cell).collect()
    }
}
