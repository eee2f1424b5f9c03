//! ADK takes each key in snake case or camel case.

use serde::de::DeserializeOwned;

use crate::suite::file::{Node, Problem};

pub fn field<'a>(node: &'a Node, snake_case: &str) -> Option<&'a Node> {
    node.entries()
        .iter()
        .find(|(key, value)| is_key(key, snake_case) && !value.is_null())
        .map(|(_, value)| value)
}

fn is_key(key: &str, snake_case: &str) -> bool {
    key == snake_case || key.len() < snake_case.len() && letters(key).eq(letters(snake_case))
}

fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes()
        .filter(|letter| *letter != b'_')
        .map(|letter| letter.to_ascii_lowercase())
}

pub fn required<'a>(node: &'a Node, key: &str) -> Result<&'a Node, Problem> {
    field(node, key).ok_or_else(|| node.problem(format!("`{key}` is missing")))
}

pub fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    field(node, key).map(Node::items).unwrap_or_default()
}

pub fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    field(node, key)?.text()
}

pub fn optional<T: DeserializeOwned>(node: &Node, key: &str) -> Result<Option<T>, Problem> {
    match field(node, key) {
        Some(value) => value.parse().map(Some).map_err(|problem| problem.under(key)),
        None => Ok(None),
    }
}

pub fn only_keys(node: &Node, known: &'static [&'static str]) -> Result<(), Problem> {
    for (key, value) in node.entries() {
        if !known.iter().any(|known| is_key(key, known)) {
            return Err(Problem::unknown_key(key, known).at(value.place));
        }
    }
    Ok(())
}
