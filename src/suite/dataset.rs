//! Datasets: CSV, TSV, JSON Lines, or a JSON or YAML list.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use super::file::Source;
use crate::matcher::{as_text, fold};
use crate::setting::suggest;

/// How far down a header may be, below titles and notes.
const HEADER_SEARCH_ROWS: usize = 50;

/// The cells of one row that a scenario uses.
pub struct Row<'a> {
    pub line: u32,
    pub id: Option<String>,
    columns: &'a [&'a str],
    cells: Vec<Value>,
    /// A spreadsheet does not say whether `1042` is text or a number.
    pub untyped: bool,
}

impl Row<'_> {
    pub fn cell(&self, column: &str) -> &Value {
        self.columns
            .iter()
            .zip(&self.cells)
            .find(|(name, _)| **name == column)
            .map_or(&Value::Null, |(_, cell)| cell)
    }
}

/// Calls `visit` with each row's values for `columns`.
pub fn for_each_row(source: &Source, columns: &[&str], mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let mut rows = 0;
    let mut counted = |row: Row| {
        rows += 1;
        visit(row)
    };
    match source
        .path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .as_str()
    {
        "jsonl" | "ndjson" => {
            for (text, line) in lines(source)?
                .lines()
                .zip(1..)
                .filter(|(text, _)| !text.trim().is_empty())
            {
                let object =
                    serde_json::from_str(text.trim_end().trim_end_matches(',')).map_err(|error| {
                        match error.is_data() {
                            true => anyhow!(
                                "{}: each line must be a JSON object; a JSON list belongs in a .json file",
                                source.at(line)
                            ),
                            false => anyhow!(
                                "{}: not valid JSON near column {}; each line must be one whole object",
                                source.at(line),
                                error.column()
                            ),
                        }
                    })?;
                counted(object_row(source, line, object, columns)?)?;
            }
        }
        "json" | "yaml" | "yml" => {
            for item in source.tree()?.items() {
                counted(object_row(
                    source,
                    item.line,
                    item.parse().map_err(|problem| source.error(problem))?,
                    columns,
                )?)?;
            }
        }
        "xlsx" | "xls" | "ods" => bail!("{}: save the spreadsheet as CSV (UTF-8)", source.name),
        _ => table(source, columns, &mut counted)?,
    }
    ensure!(rows > 0, "{}: the dataset has no rows", source.name);
    Ok(())
}

/// The file's text, with plain line ends.
fn lines(source: &Source) -> Result<String> {
    let text = source.text()?;
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    })
}

/// `Expected Answer`, `expected-answer` and `expected_answer` are one column.
fn same_column(a: &str, b: &str) -> bool {
    let plain = |name: &str| {
        fold(name)
            .split(|c: char| c.is_whitespace() || "_-".contains(c))
            .collect::<String>()
    };
    a == b || plain(a) == plain(b)
}

/// Where `column` is among `names`. The exact spelling settles a choice between look-alikes.
fn find_column(column: &str, names: &[&str]) -> Result<Option<usize>, String> {
    let positions = |fits: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| fits(names[at])).collect::<Vec<_>>();
    let exact = positions(&|name| name.trim() == column);
    match if exact.is_empty() {
        positions(&|name| same_column(name, column))
    } else {
        exact
    }[..]
    {
        [] => Ok(None),
        [at] => Ok(Some(at)),
        _ => Err(format!("there is more than one column `{column}`")),
    }
}

/// The position of each of `columns`, and of `id`.
fn locate(columns: &[&str], names: &[&str]) -> Result<(Vec<usize>, Option<usize>), String> {
    let missing = |column: &str| {
        format!(
            "there is no column `{column}`; {}",
            suggest(column, names.iter().map(|name| name.trim()))
        )
    };
    let positions = columns
        .iter()
        .map(|column| find_column(column, names)?.ok_or_else(|| missing(column)));
    Ok((positions.collect::<Result<_, _>>()?, find_column("id", names)?))
}

fn object_row<'a>(source: &Source, line: u32, object: Map<String, Value>, columns: &'a [&'a str]) -> Result<Row<'a>> {
    let (names, values): (Vec<&str>, Vec<&Value>) = object.iter().map(|(name, value)| (name.as_str(), value)).unzip();
    let (positions, id) = locate(columns, &names).map_err(|problem| anyhow!("{}: {problem}", source.at(line)))?;
    let cell = |at: usize| {
        if values[at].is_null() {
            "".into()
        } else {
            values[at].clone()
        }
    };
    Ok(Row {
        line,
        id: id.map(|at| as_text(&cell(at)).into()),
        columns,
        cells: positions.into_iter().map(cell).collect(),
        untyped: false,
    })
}

/// Each row that is not blank, with its line and its text as written.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u32, csv::StringRecord, &str)> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let records = std::iter::from_fn(move || {
        let (start, mut record) = (reader.position().clone(), csv::StringRecord::new());
        // Text in memory, with any number of cells allowed, has no error left to give.
        reader.read_record(&mut record).ok().filter(|has_more| *has_more)?;
        let written = text
            .get(start.byte() as usize..reader.position().byte() as usize)
            .unwrap_or_default();
        let blank_lines = written.len() - written.trim_start_matches('\n').len();
        Some((start.line() as u32 + blank_lines as u32, record, written))
    });
    records.filter(|(_, record, _)| record.iter().any(|cell| !cell.trim().is_empty()))
}

fn table(source: &Source, columns: &[&str], visit: &mut impl FnMut(Row) -> Result<()>) -> Result<()> {
    // The reader lets an unclosed quote swallow the rest of the file, so a last line marks a clean end.
    const END: &str = "\0";
    let text = lines(source)? + "\n" + END;

    // The header is the first row that names the most of our columns, under the separator that splits it furthest.
    let candidates = [b',', b';', b'\t', b'|'].into_iter().flat_map(|separator| {
        records(&text, separator)
            .take(HEADER_SEARCH_ROWS)
            .map(move |(line, record, _)| (separator, line, record))
    });
    let (separator, header_line, header) = candidates
        .filter(|(.., record)| &record[0] != END)
        .min_by_key(|(_, line, record)| {
            let missing = columns
                .iter()
                .filter(|column| !record.iter().any(|name| same_column(name, column)))
                .count();
            (missing, *line, std::cmp::Reverse(record.len()))
        })
        .with_context(|| format!("{}: the dataset has no rows", source.name))?;
    let names: Vec<&str> = header.iter().collect();
    let (positions, id) =
        locate(columns, &names).map_err(|problem| anyhow!("{}: {problem}", source.at(header_line)))?;

    let is_header = |record: &csv::StringRecord| names.len() > 1 && *record == header;
    for (line, record, written) in records(&text, separator)
        .filter(|(line, record, _)| *line > header_line && !is_header(record) && &record[0] != END)
    {
        ensure!(
            !record.as_slice().ends_with(END),
            "{}: a quote is never closed",
            source.at(line)
        );
        // The reader also drops a quote that closes in the middle of a cell, and with it perhaps whole rows.
        let is_as_written =
            |cell: &str| written.contains(cell) || written.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let has_stray_quote = written.contains('"') && !record.iter().all(is_as_written);
        ensure!(
            !has_stray_quote,
            "{}: a cell begins with a quote but does not end with one; quote the whole cell, and double the quotes in it",
            source.at(line)
        );
        let too_many = record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty());
        // A lone cell under several columns is a footnote more often than a row.
        let too_few = record.len() == 1 && names.len() > 1 || positions.iter().chain(&id).any(|at| *at >= record.len());
        if too_many || too_few {
            let advice = if too_many {
                format!("; a cell that holds {:?} needs quotes around it", separator as char)
            } else {
                String::new()
            };
            bail!(
                "{}: the header has {} cells, and this row has {}{advice}",
                source.at(line),
                names.len(),
                record.len()
            );
        }
        let cell = |at: usize| record[at].trim_matches([' ', '\u{A0}']).to_owned();
        visit(Row {
            line,
            id: id.map(cell),
            columns,
            cells: positions.iter().map(|&at| cell(at).into()).collect(),
            untyped: true,
        })?;
    }
    Ok(())
}
