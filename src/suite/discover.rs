//! Finds the files that a suite's `scenarios` name.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::file::{self, Node, Source};
use super::kind::{FileKind, Layout};

/// How people mark a file as not to be used.
const SET_ASIDE_ENDINGS: &[&str] = &[
    "~",
    ".bak",
    ".orig",
    ".old",
    ".off",
    ".skip",
    ".disabled",
    ".draft",
    ".example",
    ".sample",
    ".template",
];
const MAX_SNIFFED_BYTES: u64 = 4 << 20;

pub fn is_yaml_or_json(source: &Source) -> bool {
    ["yaml", "yml", "json"].contains(&source.extension().as_str())
}

/// The files below the folder that `entry` names, at any depth, or the matches of a glob. Hidden ones are left out.
pub fn files(folder: &Path, entry: &str) -> Result<Vec<Source>, String> {
    let path = folder.join(entry);
    let mut found = Vec::new();
    if path.is_dir() {
        found = files_below(&path)?;
    } else {
        for matched in matches(&escaped(folder).join(entry))? {
            if matched.is_dir() {
                found.extend(files_below(&matched)?);
            } else {
                found.push(Source::new(&matched));
            }
        }
    }
    if !found.iter().any(is_yaml_or_json) {
        return Err(format!(
            "`{entry}` names no YAML or JSON file; paths are relative to the suite's folder"
        ));
    }
    Ok(found)
}

fn files_below(folder: &Path) -> Result<Vec<Source>, String> {
    let paths = matches(&escaped(folder).join("**/*"))?;
    Ok(paths
        .iter()
        .filter(|path| !path.is_dir())
        .map(|path| Source::new(path))
        .collect())
}

fn escaped(path: &Path) -> PathBuf {
    Pattern::escape(&path.to_string_lossy()).into()
}

fn matches(pattern: &Path) -> Result<Vec<PathBuf>, String> {
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    glob::glob_with(&pattern.to_string_lossy(), options)
        .map_err(|error| format!("this is not a valid glob: {}", error.msg))?
        .map(|matched| matched.map_err(|error| error.to_string()))
        .collect()
}

pub fn is_set_aside(source: &Source) -> bool {
    let name = source.name.to_lowercase();
    SET_ASIDE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a file that is not named as YAML or JSON has cases in it all the same.
pub fn holds_cases(source: &Source) -> bool {
    let is_small_file = source
        .path
        .metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_SNIFFED_BYTES);
    if !is_small_file {
        return false;
    }
    let Ok(text) = source.text() else { return false };
    if let Ok(tree) = file::parse(&text) {
        return has_cases(&tree);
    }
    // It may be JSON Lines, or have a slip in its content as well as in its name.
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let has_turns = text.lines().any(|line| line.trim() == "turns:") && !text.contains("```");
    has_turns || file::parse(first_line).is_ok_and(|tree| has_cases(&tree))
}

fn has_cases(tree: &Node) -> bool {
    let first = tree.items().first().unwrap_or(tree);
    match FileKind::of(tree) {
        FileKind::Scenarios => first.list("turns").iter().any(Node::is_map) || first.get("simulated_user").is_some(),
        FileKind::Evalset(Layout::LegacyTurns) => first.get("expected_tool_use").is_some(),
        FileKind::Evalset(_) => true,
        _ => false,
    }
}
