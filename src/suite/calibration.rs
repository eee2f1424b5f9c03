//! A file of labelled answers, to measure a judge against.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::file::Source;
use crate::score::judge::Rubric;
use crate::setting::{List, Text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CalibrationFile {
    #[serde(rename = "schema_version")]
    _schema_version: Option<u64>,
    #[serde(rename = "description")]
    _description: Option<String>,
    /// For the cases that have none of their own.
    rubric: Option<Text>,
    cases: List<Labelled>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Labelled {
    pub id: Text,
    pub category: Option<String>,
    pub question: String,
    reference_answer: Option<Text>,
    pub answer: String,
    rubric: Option<Text>,
    pub expected_pass: bool,
}

pub fn load(path: &Path) -> Result<Vec<(Labelled, Rubric)>> {
    let source = Source::new(path);
    let tree = source.tree()?;
    let file: CalibrationFile = tree.parse().map_err(|problem| source.error(problem))?;
    let mut labelled = Vec::new();
    for (case, node) in file.cases.iter().zip(tree.list("cases")) {
        let reference = case.reference_answer.clone();
        let rubric = match (case.rubric.clone().or(file.rubric.clone()), reference) {
            (Some(rubric), reference) => Rubric { rubric, reference },
            (None, Some(reference)) => Rubric::agreeing_with(reference),
            (None, None) => return Err(source.error(node.problem("a case needs a `reference_answer` or a `rubric`"))),
        };
        labelled.push((case.clone(), rubric));
    }
    Ok(labelled)
}
