//! The list of saved runs.

use console::{Alignment, measure_text_width, pad_str, style};
use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::problems::verdict_word;
use super::text::{grouped, line, printable};
use crate::results::{Results, RunId, Verdict, percent};

/// One run's line. Its fields are what `runs --json` prints.
#[derive(Serialize)]
pub struct Listed {
    run_id: RunId,
    execution_id: Uuid,
    verdict: Verdict,
    #[serde(skip)]
    verdict_word: &'static str,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    suite: String,
    passed: usize,
    expected_case_samples: usize,
    /// `None` while samples are missing, since they are not failures, and if every case is a known failure.
    pass_rate: Option<f64>,
    total_tokens: Option<u64>,
    revision: Option<String>,
    dirty: Option<bool>,
}

impl From<Results> for Listed {
    fn from(run: Results) -> Self {
        Self {
            verdict_word: verdict_word(&run),
            run_id: run.run_id,
            execution_id: run.execution_id,
            verdict: run.verdict,
            started_at: run.started_at,
            completed_at: run.completed_at,
            suite: run.plan.evalset.id,
            passed: run.summary.passed,
            expected_case_samples: run.summary.gated_samples(),
            pass_rate: if run.summary.missing == 0 && run.summary.gated_samples() > 0 {
                Some(run.summary.pass_rate)
            } else {
                None
            },
            total_tokens: run.summary.usage.total_tokens,
            revision: run.plan.source.revision,
            dirty: run.plan.source.dirty,
        }
    }
}

struct Column {
    title: &'static str,
    alignment: Alignment,
    cell: fn(&Listed) -> Option<String>,
}

const fn left(title: &'static str, cell: fn(&Listed) -> Option<String>) -> Column {
    Column {
        title,
        alignment: Alignment::Left,
        cell,
    }
}

const fn right(title: &'static str, cell: fn(&Listed) -> Option<String>) -> Column {
    Column {
        title,
        alignment: Alignment::Right,
        cell,
    }
}

const COLUMNS: [Column; 8] = [
    left("Run", |run| Some(run.run_id.short().into())),
    left("Verdict", |run| Some(run.verdict_word.into())),
    right("Passed", |run| {
        Some(format!(
            "{} of {}",
            grouped(run.passed as u64),
            grouped(run.expected_case_samples as u64)
        ))
    }),
    right("Rate", |run| run.pass_rate.map(percent)),
    right("Tokens", |run| run.total_tokens.map(grouped)),
    left("Revision", revision),
    left("Started (UTC)", |run| {
        Some(run.started_at.strftime("%Y-%m-%d %H:%M").to_string())
    }),
    left("Suite", |run| Some(run.suite.clone())),
];

fn revision(run: &Listed) -> Option<String> {
    let short: String = run.revision.as_ref()?.chars().take(7).collect();
    Some(if run.dirty == Some(true) {
        short + " dirty"
    } else {
        short
    })
}

pub fn table(runs: &[Listed]) -> String {
    let mut lines = vec![String::new(); runs.len() + 1];
    for column in COLUMNS {
        let mut cells = vec![style(column.title).bold().to_string()];
        for run in runs {
            cells.push(printable((column.cell)(run).as_deref().unwrap_or("-")).into());
        }
        let width = cells
            .iter()
            .map(|cell| measure_text_width(cell))
            .max()
            .unwrap_or_default();
        for (line, cell) in lines.iter_mut().zip(&cells) {
            *line += &pad_str(cell, width, column.alignment, None);
            *line += "  ";
        }
    }
    let mut out = String::new();
    for text in lines {
        line!(out, "{}", text.trim_end());
    }
    out
}
