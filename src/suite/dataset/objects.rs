//! Datasets whose rows are objects: JSON Lines, and JSON or YAML lists.

use anyhow::Result;
use serde_json::{Map, Value};

use super::column;
use super::row::{Origin, Row};
use crate::matcher::as_text;
use crate::suite::file::{Node, Problem, Source};

pub fn read_lines(source: &Source, columns: &[&str], visit: &mut impl FnMut(Row) -> Result<()>) -> Result<()> {
    for (text, line) in source.text()?.lines().zip(1..) {
        if text.trim().is_empty() {
            continue;
        }
        let row = parse_line(text).and_then(|object| row(line, &object, columns));
        visit(row.map_err(|message| source.error_on(line, message))?)?;
    }
    Ok(())
}

fn parse_line(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with(['#', '/', '`']) {
        return Err("JSON Lines has no comments or code fences; remove this line".into());
    }
    serde_json::from_str(text.trim_end().trim_end_matches(',')).map_err(|error| {
        if error.is_data() {
            return "each line must be a JSON object; a JSON list belongs in a .json file".into();
        }
        // The parser's message ends in a position of its own, and quotes nothing.
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        format!(
            "not valid JSON near column {} ({cause}); each line must be one whole object",
            error.column()
        )
    })
}

pub fn read_list(source: &Source, columns: &[&str], visit: &mut impl FnMut(Row) -> Result<()>) -> Result<()> {
    let tree = source.tree()?;
    let located = |problem| source.error(problem);
    for item in list_of_rows(&tree, columns).map_err(located)?.items() {
        let object = item.parse().map_err(located)?;
        visit(row(item.line(), &object, columns).map_err(|message| source.error_on(item.line(), message))?)?;
    }
    Ok(())
}

/// The file itself, or the list that it wraps, as in `{"version": 2, "examples": [...]}`.
fn list_of_rows<'a>(tree: &'a Node, columns: &[&str]) -> Result<&'a Node, Problem> {
    let has_columns = |item: &Node| {
        let names: Vec<&str> = item.entries().iter().map(|(name, _)| name.as_str()).collect();
        columns.iter().all(|path| column::locate(path, &names).is_ok())
    };
    let lists = lists_of_objects(tree);
    let mut fitting = lists.iter().filter(|list| list.items().iter().any(has_columns));
    match (fitting.next(), fitting.next()) {
        (Some(list), None) => Ok(list),
        (Some(first), Some(second)) => Err(second.problem(format!(
            "this list and the one on line {} both have the scenario's columns; give each a file of its own",
            first.line()
        ))),
        // Reading the only list names the column that it lacks.
        _ if lists.len() == 1 && !has_columns(tree) => Ok(lists[0]),
        _ => Ok(tree),
    }
}

fn lists_of_objects(node: &Node) -> Vec<&Node> {
    let mut lists = Vec::new();
    for (_, value) in node.entries() {
        if value.is_list() && value.items().iter().any(Node::is_map) {
            lists.push(value);
        }
        lists.extend(lists_of_objects(value));
    }
    lists
}

fn row<'a>(line: u32, object: &Map<String, Value>, columns: &'a [&'a str]) -> Result<Row<'a>, String> {
    let names: Vec<&str> = object.keys().map(String::as_str).collect();
    let mut cells = Vec::with_capacity(columns.len());
    for path in columns {
        let (at, below) = column::locate(path, &names)?;
        cells.push(column::cell(path, &object[names[at]], below)?);
    }
    let id = match column::position("id", &names)? {
        Some(at) => Some(as_text(&column::cell("id", &object[names[at]], "")?).into()),
        None => None,
    };
    Ok(Row {
        line,
        id,
        columns,
        cells,
        origin: Origin::Object,
    })
}
