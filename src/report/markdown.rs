//! Markdown for a pull request or a job summary. What matters most comes first, so that it can be cut from the end.

use anyhow::Result;

use super::comparison::{self, Figure};
use super::findings::Findings;
use super::problems::{self, Case, Explainer, plain};
use super::terminal;
use super::text::{DOT, line, printable};
use crate::privacy::excerpt;
use crate::results::compare::{Comparison, Moved};
use crate::results::stats::Passes;
use crate::results::{Results, Verdict, counted, some_of};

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
    if let Some(comparison) = &run.comparison {
        blocks.extend(compared(comparison));
    }
    blocks.extend(failed_cases(run, explainer)?);
    blocks.extend(errors(run, explainer)?);
    blocks.extend(warnings(run, explainer)?);
    blocks.extend(known_failures(run));

    let mut out = String::new();
    for block in blocks {
        if out.len() + block.len() + 1 + CUT.len() > limit {
            if CUT.len() <= limit {
                out.push_str(CUT);
            }
            break;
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
    let word = problems::verdict_word(run);
    let name = inline(run.run_id.short());
    let suite = inline(&run.plan.evalset.id);
    let reasons = bullets(problems::reasons(run));
    format!("## {icon} {word}: {name} on {suite}\n\n{reasons}")
}

fn compared(comparison: &Comparison) -> Vec<String> {
    let verdict = inline(&plain(&comparison::verdict(comparison)));
    let reasons = bullets(comparison::reasons(comparison));
    let mut blocks = vec![format!("### {verdict}\n\n{reasons}")];

    let figures = comparison::figures(comparison);
    blocks.push(table(&counted(comparison.paired_cases, "paired case"), figures));
    if !comparison.moved.is_empty() {
        let moved = comparison.moved.iter().take(LISTED);
        blocks.push(table(
            "Cases that moved",
            moved.map(|case| moved_line(comparison, case)),
        ));
        note_unlisted(&mut blocks, comparison.moved.len(), "more case");
    }
    for (what, ids) in comparison.unpaired() {
        if !ids.is_empty() {
            blocks.push(format!("Not compared, because {what}: {}\n", inline(&some_of(ids))));
        }
    }
    blocks
}

fn moved_line(comparison: &Comparison, moved: &Moved) -> Figure {
    let tally = |passes: Passes| format!("{}/{}", passes.passed, passes.samples);
    let fell = moved.candidate.rate() < moved.baseline.rate();
    let arrow = if fell { '▼' } else { '▲' };
    Figure {
        name: moved.id.clone(),
        baseline: tally(moved.baseline),
        candidate: tally(moved.candidate),
        change: format!("{arrow} {}", comparison::label(comparison, &moved.id)),
    }
}

fn failed_cases(run: &Results, explainer: &mut Explainer) -> Result<Vec<String>> {
    let mut cases = problems::cases_worst_first(run);
    cases.retain(Case::fails_in_the_gate);
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let mut blocks = vec![format!("### {}\n", counted(cases.len(), "failed case"))];
    for case in cases.iter().take(LISTED) {
        let mut title = vec![format!("<b>{}</b>", inline(&case.worst.id))];
        title.extend(case.notes());
        let checks = fenced(&explainer.sample(case.worst)?);
        blocks.push(format!("{}\n\n{checks}", title.join(DOT)));
    }
    note_unlisted(&mut blocks, cases.len(), "more failed case");
    Ok(blocks)
}

fn errors(run: &Results, explainer: &mut Explainer) -> Result<Vec<String>> {
    let errors = problems::errors(run);
    if errors.is_empty() {
        return Ok(Vec::new());
    }
    let mut blocks = vec!["### Could not be graded\n".to_owned()];
    for error in errors.iter().take(LISTED) {
        let samples = counted(error.rows.len(), "sample");
        let cases = inline(&error.some_cases());
        let example = fenced(&explainer.sample(error.rows[0])?);
        blocks.push(format!("<b>{samples}</b>{DOT}{cases}\n\n{example}"));
    }
    note_unlisted(&mut blocks, errors.len(), "more error");
    Ok(blocks)
}

fn warnings(run: &Results, explainer: &mut Explainer) -> Result<Vec<String>> {
    let warnings = problems::warnings(run);
    if warnings.is_empty() {
        return Ok(Vec::new());
    }
    let mut blocks = vec!["### Warnings\n".to_owned()];
    for warning in warnings.iter().take(LISTED) {
        let samples = counted(warning.rows.len(), "sample");
        let cases = inline(&problems::some_cases(&warning.rows));
        let example = fenced(&explainer.check(warning.rows[0], warning.failure)?);
        blocks.push(format!("<b>{samples}</b>{DOT}{cases}\n\n{example}"));
    }
    note_unlisted(&mut blocks, warnings.len(), "more warning");
    Ok(blocks)
}

fn known_failures(run: &Results) -> Vec<String> {
    let known = &run.summary.known_failures;
    if known.is_empty() {
        return Vec::new();
    }
    let listed = known.iter().take(LISTED);
    let lines = listed.map(|known| {
        format!(
            "{}: {} ({})",
            known.scenario,
            known.reason,
            problems::known_outcome(known)
        )
    });
    let mut blocks = vec![format!("### Known failures\n\n{}", bullets(lines))];
    note_unlisted(&mut blocks, known.len(), "more known failure");
    blocks
}

fn note_unlisted(blocks: &mut Vec<String>, total: usize, noun: &str) {
    if total > LISTED {
        blocks.push(format!("And {}.\n", counted(total - LISTED, noun)));
    }
}

fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", inline(&item))).collect()
}

fn table(title: &str, figures: impl IntoIterator<Item = Figure>) -> String {
    let mut out = format!("| {title} | Baseline | Candidate | Change |\n|:--|--:|--:|:--|\n");
    for figure in figures {
        let cells = [figure.name, figure.baseline, figure.candidate, figure.change];
        line!(out, "| {} |", cells.map(|cell| inline(cell.trim_end())).join(" | "));
    }
    out
}

/// Text within a line, which can neither format, link nor notify anyone.
fn inline(text: &str) -> String {
    const WORD_JOINER: &str = "&#8288;";
    let mut out = String::new();
    for c in printable(&excerpt(text, INLINE_CHARS)).chars() {
        // GitHub finds mentions, issue numbers and addresses in the rendered text, where only a joiner breaks them.
        let begins_address = (c == '/' && out.ends_with(':')) || (c == '.' && out.ends_with("www"));
        if begins_address || out.ends_with(['@', '#']) {
            out.push_str(WORD_JOINER);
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
    let text = text.trim_end();
    let mut shown: String = text.chars().take(FENCED_CHARS).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    let longest_inside = shown.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_inside.max(2) + 1);
    format!("{fence}text\n{shown}\n{fence}\n")
}
