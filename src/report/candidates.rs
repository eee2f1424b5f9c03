//! Several candidates beside their baseline, a line for each.

use console::{Alignment, measure_text_width, pad_str, style};

use super::comparison::{caveats, mean_time, points, word};
use super::text::{line, money, printable};
use crate::results::compare::{Comparison, Outcome};
use crate::results::{Results, Row, Status, percent};

const HEADINGS: [&str; 8] = [
    "run",
    "pass rate",
    "95% interval",
    "change in points",
    "tokens",
    "cost",
    "time",
    "verdict",
];

/// `comparisons` has one for each of the `candidates`.
pub fn render(out: &mut String, baseline: &Results, candidates: &[Results], comparisons: &[Comparison]) {
    let mut lines = vec![HEADINGS.map(|heading| style(heading).bold().to_string())];
    lines.push(cells(baseline, String::new(), "baseline".into()));
    for (candidate, comparison) in candidates.iter().zip(comparisons) {
        lines.push(cells(
            candidate,
            change(comparison),
            word(comparison.verdict).to_string(),
        ));
    }
    table(out, &lines);
    line!(
        out,
        "\nTokens, cost and time are per sample. Verdicts and the intervals of the changes are corrected for {} candidates.",
        candidates.len()
    );
    for comparison in comparisons {
        let mut remarks = caveats(comparison);
        if comparison.verdict != Outcome::NoChange {
            remarks.splice(..0, comparison.reasons.iter().cloned());
        }
        if !remarks.is_empty() {
            line!(
                out,
                "{}: {}",
                style(comparison.candidate.run_id.short()).bold(),
                printable(&remarks.join("; "))
            );
        }
    }
}

fn change(comparison: &Comparison) -> String {
    match comparison.pass_rate_delta_interval {
        Some([low, high]) if comparison.paired_cases > 0 => {
            format!(
                "{} ({} to {})",
                points(comparison.pass_rate_delta),
                points(low),
                points(high)
            )
        }
        _ => String::new(),
    }
}

fn cells(run: &Results, change: String, verdict: String) -> [String; 8] {
    let [low, high] = run.summary.pass_rate_interval.map(percent);
    let tokens = mean(run, |row| Some(row.usage.total_tokens? as f64));
    let cost = mean(run, |row| run.plan.prices?.of(row.usage));
    let time = mean(run, |row| Some(row.latency_ms()? as f64));
    [
        run.run_id.short().to_string(),
        percent(run.summary.pass_rate),
        format!("{low} to {high}"),
        change,
        tokens.map(|tokens| format!("{tokens:.0}")).unwrap_or_default(),
        cost.map(money).unwrap_or_default(),
        time.map(mean_time).unwrap_or_default(),
        verdict,
    ]
}

/// Over the graded samples, if each has the `figure`.
fn mean(run: &Results, figure: impl Fn(&Row) -> Option<f64>) -> Option<f64> {
    let graded = run.cases.iter().filter(|row| row.status != Status::Error);
    let total: f64 = graded.map(figure).sum::<Option<f64>>()?;
    Some(total / (run.summary.passed + run.summary.failed).max(1) as f64)
}

/// A column with nothing under its heading is left out.
fn table(out: &mut String, lines: &[[String; 8]]) {
    let mut texts = vec![String::new(); lines.len()];
    for column in 0..HEADINGS.len() {
        let cells = || lines.iter().map(|line| line[column].as_str());
        if cells().skip(1).all(str::is_empty) {
            continue;
        }
        let width = cells().map(measure_text_width).max().unwrap_or_default();
        let is_words = column == 0 || column == HEADINGS.len() - 1;
        let alignment = if is_words { Alignment::Left } else { Alignment::Right };
        for (text, cell) in texts.iter_mut().zip(cells()) {
            *text += &pad_str(cell, width, alignment, None);
            *text += "  ";
        }
    }
    for text in texts {
        line!(out, "{}", text.trim_end());
    }
}
