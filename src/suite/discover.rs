//! Finds the files that a suite names, and tells by its content what each one is.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::adk;
use super::file::{Data, Node};

#[derive(Debug, PartialEq)]
pub enum FileKind {
    Suite,
    Scenarios,
    Evalset(adk::Layout),
    AdkConfig,
    AdkSession,
    Calibration,
    /// Says what the file seems to be, and is not.
    LookAlike(&'static str),
}

impl FileKind {
    pub fn of(tree: &Node) -> Self {
        let first = tree.items().first().unwrap_or(tree);
        let has = |key: &str| first.entries().iter().any(|(name, _)| name == key);
        let is_list = matches!(tree.data, Data::List(_));
        match is_list {
            _ if has("turns") || has("simulated_user") => Self::Scenarios,
            false if has("agent") || has("scenarios") => Self::Suite,
            false if has("eval_cases") || has("eval_set_id") || has("evalCases") || has("evalSetId") => {
                Self::Evalset(adk::Layout::EvalSet)
            }
            false if has("criteria") && !has("id") => Self::AdkConfig,
            false if has("state") && (has("app_name") || has("appName")) => Self::AdkSession,
            false
                if tree
                    .get("cases")
                    .into_iter()
                    .flat_map(Node::items)
                    .any(|case| case.get("expected_pass").is_some()) =>
            {
                Self::Calibration
            }
            false if has("providers") || has("prompts") => {
                Self::LookAlike("this is a promptfoo config, not a suite or scenario; see docs/migrating.md")
            }
            true if has("query") => Self::Evalset(adk::Layout::LegacyTurns),
            true if has("name") && has("data") => Self::Evalset(adk::Layout::LegacyCases),
            true if ["session_input", "conversation", "eval_id", "input", "prompt"]
                .into_iter()
                .any(has) =>
            {
                Self::LookAlike(
                    "this list is not an ADK evalset (no `eval_cases`, `query` or `data`), nor a list of scenarios (no `turns`)",
                )
            }
            _ => Self::Scenarios,
        }
    }
}

/// The files that `entry` names: itself, a folder's YAML and JSON files at any depth, or a glob's matches.
pub fn files(folder: &Path, entry: &str) -> Result<Vec<PathBuf>, String> {
    let path = folder.join(entry);
    if path.is_file() {
        return Ok(vec![path]);
    }
    let escaped = |path: &Path| PathBuf::from(Pattern::escape(&path.to_string_lossy()));
    let pattern = if path.is_dir() {
        escaped(&path).join("**/*")
    } else {
        escaped(folder).join(entry)
    };
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let mut found = Vec::new();
    for matched in glob::glob_with(&pattern.to_string_lossy(), options)
        .map_err(|error| format!("`{entry}` is not a valid glob: {}", error.msg))?
    {
        let matched = matched.map_err(|error| error.to_string())?;
        let extension = matched.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if ["yaml", "yml", "json"].contains(&extension.as_str()) && !matched.is_dir() {
            found.push(matched);
        } else if !path.is_dir() && matched.is_dir() {
            found.extend(files(Path::new(""), &matched.to_string_lossy()).unwrap_or_default());
        }
    }
    if found.is_empty() {
        Err(format!(
            "`{entry}` names no YAML or JSON file; paths are relative to the suite's folder"
        ))
    } else {
        Ok(found)
    }
}
