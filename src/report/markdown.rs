//! Markdown for a pull request or a job summary. What matters most comes first, so that it can be cut from the end.

use anyhow::Result;

use super::comparison::{self, Figure};
use super::findings::Findings;
use super::problems::{self, Case, Explainer, plain};
use super::terminal;
use super::text::{joined, line, printable};
use crate::privacy::excerpt;
use crate::results::compare::Comparison;
use crate::results::stats::Passes;
use crate::results::{Results, Status, Verdict, counted, some_of};

/// GitHub takes a comment of 65,536 characters. This leaves room for a workflow's own words around ours.
pub const COMMENT_BYTES: usize = 60_000;
const LISTED: usize = 20;
const INLINE_CHARS: usize = 600;
const FENCED_CHARS: usize = 6000;
const CUT: &str = "_The rest is left out for length. `agentops-eval report --format html` has all of it._\n";

/// At most `limit` bytes.
pub fn render(run: &Results, explainer: &mut Explainer, limit: usize) -> Result<String> {
    let mut figures = String::new();
    terminal::figures(&mut figures, run, &Findings::default());
    let mut blocks = vec![heading(run), fenced(&plain(&figures))];
    blocks.extend(run.comparison.iter().flat_map(compared));
    blocks.extend(failed_cases(run, explainer)?);
    blocks.extend(errors(run, explainer)?);

    let mut out = String::new();
    for block in blocks {
        if out.len() + block.len() + 1 + CUT.len() > limit {
            return Ok(if limit < CUT.len() { out } else { out + CUT });
        }
        line!(out, "{block}");
    }
    Ok(out)
}

fn heading(run: &Results) -> String {
    let icon = match run.verdict {
        Verdict::Pass => "✅",
        Verdict::Fail => "❌",
        Verdict::Incomplete => "⚠️",
        Verdict::Shard => "🧩",
    };
    let (word, reasons) = problems::verdict(run);
    format!(
        "## {icon} {word}: {} on {}\n\n{}",
        inline(&run.run_id),
        inline(&run.evalset.id),
        bullets(reasons)
    )
}

fn compared(comparison: &Comparison) -> Vec<String> {
    let reasons = comparison::reasons(comparison);
    let mut blocks = vec![format!(
        "### {}\n\n{}",
        inline(&plain(&comparison::verdict(comparison))),
        bullets(reasons)
    )];
    let figures = comparison::figures(comparison).into_iter().map(
        |Figure {
             name,
             baseline,
             candidate,
             change,
         }| [name, baseline, candidate, change],
    );
    blocks.push(table(&counted(comparison.paired_cases, "paired case"), figures));

    if !comparison.moved.is_empty() {
        let moved = comparison.moved.iter().take(LISTED).map(|moved| {
            let [before, after] =
                [moved.baseline, moved.candidate].map(|Passes { passed, samples }| format!("{passed}/{samples}"));
            let arrow = if moved.candidate.rate() < moved.baseline.rate() {
                '▼'
            } else {
                '▲'
            };
            [
                moved.id.clone(),
                before,
                after,
                format!("{arrow} {}", comparison::label(comparison, &moved.id)),
            ]
        });
        blocks.push(table("Cases that moved", moved));
        blocks.extend(more(comparison.moved.len(), "more case"));
    }
    for (what, ids) in comparison.unpaired().into_iter().filter(|(_, ids)| !ids.is_empty()) {
        blocks.push(format!("Not compared, because {what}: {}\n", inline(&some_of(ids))));
    }
    blocks
}

fn failed_cases(run: &Results, explainer: &mut Explainer) -> Result<Vec<String>> {
    let mut cases = problems::cases(run);
    cases.retain(|case| case.worst.status == Status::Failed);
    let mut blocks =
        Vec::from_iter((!cases.is_empty()).then(|| format!("### {}\n", counted(cases.len(), "failed case"))));
    for Case { rows, worst, required } in cases.iter().take(LISTED) {
        let name = Some(format!("<b>{}</b>", inline(&worst.id)));
        let title = joined([name].into_iter().chain(terminal::failure_notes(rows, *required)));
        blocks.push(format!("{title}\n\n{}", fenced(&explainer.sample(worst)?)));
    }
    blocks.extend(more(cases.len(), "more failed case"));
    Ok(blocks)
}

fn errors(run: &Results, explainer: &mut Explainer) -> Result<Vec<String>> {
    let errors = terminal::errors(run);
    let mut blocks = Vec::from_iter((!errors.is_empty()).then(|| "### Could not be graded\n".to_owned()));
    for (_, rows) in errors.iter().take(LISTED) {
        let mut ids: Vec<&str> = rows.iter().map(|row| row.id.as_str()).collect();
        ids.dedup();
        let title = format!("<b>{}</b> · {}", counted(rows.len(), "sample"), inline(&some_of(ids)));
        blocks.push(format!("{title}\n\n{}", fenced(&explainer.sample(rows[0])?)));
    }
    blocks.extend(more(errors.len(), "more error"));
    Ok(blocks)
}

fn more(count: usize, noun: &str) -> Option<String> {
    (count > LISTED).then(|| format!("And {}.\n", counted(count - LISTED, noun)))
}

fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", inline(&item))).collect()
}

fn table(title: &str, rows: impl Iterator<Item = [String; 4]>) -> String {
    let mut out = format!("| {title} | Baseline | Candidate | Change |\n|:--|--:|--:|:--|\n");
    rows.for_each(|cells| line!(out, "| {} |", cells.map(|cell| inline(cell.trim_end())).join(" | ")));
    out
}

/// Text within a line, which can neither format, link nor notify anyone.
fn inline(text: &str) -> String {
    let mut out = String::new();
    for c in printable(&excerpt(text, INLINE_CHARS)).chars() {
        // GitHub finds mentions, issue numbers and addresses in the rendered text, where only a joiner breaks them.
        let links = matches!(c, '/' if out.ends_with(':')) || matches!(c, '.' if out.ends_with("www"));
        if links || out.ends_with(['@', '#']) {
            out.push_str("&#8288;");
        }
        if r"\`*_~[]<>|&$#".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

/// Lines as they are, within a fence that is longer than any inside them.
fn fenced(text: &str) -> String {
    let shown: String = text.trim_end().chars().take(FENCED_CHARS).collect();
    let cut = if shown.len() < text.trim_end().len() { "…" } else { "" };
    let fence = "`".repeat(shown.split(|c| c != '`').map(str::len).fold(2, usize::max) + 1);
    format!("{fence}text\n{shown}{cut}\n{fence}\n")
}
