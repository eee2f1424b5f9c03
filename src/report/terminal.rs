//! A run's report: failures first, then the figures, and last the verdict.

use std::collections::BTreeMap;
use std::time::Duration;

use console::style;

use super::findings::{DETAILED_CASES, Findings};
use super::text::{duration, fact, grouped, joined, line, mark, money, printable, quote};
use crate::privacy::Content;
use crate::results::stats::Passes;
use crate::results::{Failure, Results, Row, Status, Verdict, by_case, counted, percent, some_of};
use crate::score::Miss;

const LISTED: usize = 8;
const SCORES_PER_LINE: usize = 4;
const SLOWEST: usize = 5;

/// The failed checks and the errors.
pub fn problems(out: &mut String, run: &Results, findings: &Findings, content: Content) {
    let first_failed = |rows: &'_ [Row]| rows.iter().position(|row| row.status == Status::Failed);
    let failed: Vec<(&[Row], &Row)> = by_case(&run.cases)
        .filter_map(|rows| Some((rows, &rows[first_failed(rows)?])))
        .collect();
    for (rows, row) in failed.iter().take(DETAILED_CASES) {
        let notes = joined(failure_notes(rows, run.gate.requires(&row.id, row.scenario())));
        line!(
            out,
            "{}",
            format!(
                "{} {} {}",
                mark(Status::Failed),
                style(printable(&row.id)).bold(),
                style(notes).dim()
            )
            .trim_end()
        );
        let misses = findings
            .failed
            .get(&row.id)
            .map(|(_, misses)| misses.as_slice())
            .unwrap_or_default();
        for (at, failure) in row.failures.iter().enumerate().take(LISTED) {
            failed_check(out, failure, misses.get(at), content);
        }
        if row.failures.len() > LISTED {
            line!(
                out,
                "  and {}",
                counted(row.failures.len() - LISTED, "more failed check")
            );
        }
        line!(out);
    }
    if let Some(rest) = failed.get(DETAILED_CASES..).filter(|rest| !rest.is_empty()) {
        line!(
            out,
            "{} {}: {}\n",
            mark(Status::Failed),
            counted(rest.len(), "more case"),
            printable(&some_of(rest.iter().map(|(_, row)| &row.id)))
        );
    }

    for (message, rows) in errors(run).into_iter().take(LISTED) {
        let (samples, mut ids) = (
            counted(rows.len(), "sample"),
            rows.iter().map(|row| &row.id).collect::<Vec<_>>(),
        );
        ids.dedup();
        line!(
            out,
            "{} {} {}",
            mark(Status::Error),
            style(printable(message)).bold(),
            style(format!("({samples}: {})", printable(&some_of(ids)))).dim()
        );
        findings
            .faults
            .get(message)
            .into_iter()
            .flatten()
            .for_each(|detail| fault_detail(out, detail, content));
        line!(out);
    }
}

/// What stands beside the name of a failed case.
pub fn failure_notes(rows: &[Row], required: bool) -> [Option<String>; 2] {
    let Passes { passed, samples } = Passes::graded(rows);
    [
        (samples > 1).then(|| format!("failed {} of {samples}", samples - passed)),
        required.then(|| "required".into()),
    ]
}

/// The samples that each error hit, the commonest error first.
pub fn errors(run: &Results) -> Vec<(&str, Vec<&Row>)> {
    let mut errors: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in run.cases.iter().chain(&run.extra_samples) {
        row.error
            .iter()
            .for_each(|error| errors.entry(&error.message).or_default().push(row));
    }
    let mut errors: Vec<_> = errors.into_iter().collect();
    errors.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
    errors
}

pub fn failed_check(out: &mut String, failure: &Failure, miss: Option<&Miss>, content: Content) {
    let turn = failure.turn.map(|turn| format!(", turn {turn}")).unwrap_or_default();
    let place = format!("({}:{}, {}{turn})", failure.file, failure.line, failure.check);
    line!(
        out,
        "  {}: {} {}",
        printable(&failure.score),
        printable(&failure.message),
        style(printable(&place)).dim()
    );
    for (label, text) in miss.iter().flat_map(|miss| {
        [
            ("expected", &miss.expected),
            ("actual", &miss.actual),
            ("note", &miss.note),
        ]
    }) {
        content
            .filter(text)
            .filter(|text| !text.is_empty())
            .into_iter()
            .for_each(|text| quote(out, label, &text));
    }
}

pub fn fault_detail(out: &mut String, detail: &str, content: Content) {
    content
        .filter(detail)
        .filter(|detail| !detail.is_empty())
        .into_iter()
        .for_each(|detail| quote(out, "detail", &detail));
}

pub fn figures(out: &mut String, run: &Results, findings: &Findings) {
    let summary = &run.summary;
    let unless_zero = |count: usize, text: String| (count > 0).then_some(text);
    let [low, high] = summary.pass_rate_interval.map(percent);
    let passed = format!(
        "{} of {} ({})",
        grouped(summary.passed as u64),
        counted(run.expected_case_samples, "sample"),
        percent(summary.pass_rate)
    );
    let parts = [
        Some(passed),
        (summary.errors + summary.missing == 0 && !run.cases.is_empty())
            .then(|| format!("95% interval {low} to {high}")),
        unless_zero(summary.failed, format!("{} failed", grouped(summary.failed as u64))),
        unless_zero(summary.errors, counted(summary.errors, "error")),
        unless_zero(summary.missing, format!("{} not run", grouped(summary.missing as u64))),
    ];
    fact(out, "Passed", &joined(parts));
    fact(out, "Repeats", &repeats(run).unwrap_or_default());
    fact(out, "Flaky", &printable(&some_of(&summary.flaky)));
    let scores: Vec<String> = summary
        .scores
        .iter()
        .map(|(name, mean)| format!("{name} {}", percent(*mean)))
        .collect();
    for (at, scores) in scores.chunks(SCORES_PER_LINE).enumerate() {
        fact(
            out,
            if at == 0 { "Scores" } else { "" },
            &printable(&scores.join(" · ")),
        );
    }

    let usage = summary.usage;
    let tokens = usage
        .total_tokens
        .map(grouped)
        .or_else(|| (summary.passed + summary.failed > 0).then(|| "not reported".into()));
    let split = usage
        .input_tokens
        .zip(usage.output_tokens)
        .map(|(input, output)| format!("{} in, {} out", grouped(input), grouped(output)));
    let calls = usage.model_calls.map(|calls| counted(calls as usize, "model call"));
    fact(
        out,
        "Tokens",
        &joined([
            tokens,
            split,
            calls,
            summary.cost.map(|cost| format!("cost {}", money(cost))),
        ]),
    );
    let time = |label: &str, ms: Option<u64>| ms.map(|ms| format!("{label} {}", duration(Duration::from_millis(ms))));
    fact(
        out,
        "Time",
        &joined([
            time("p50", summary.duration_p50_ms),
            time("p95", summary.duration_p95_ms),
        ]),
    );

    let timings = findings.timings();
    let width = timings
        .iter()
        .take(SLOWEST)
        .map(|timing| timing.name.len())
        .max()
        .unwrap_or_default();
    for (at, timing) in timings.iter().take(SLOWEST).enumerate() {
        let times = format!(
            "p50 {:>7} · p95 {:>7} · {}",
            duration(timing.p50),
            duration(timing.p95),
            counted(timing.calls, "call")
        );
        fact(
            out,
            if at == 0 { "Slowest" } else { "" },
            &format!("{:<5} {:<width$}  {times}", timing.kind, timing.name),
        );
    }
    let mut causes: Vec<(&String, &usize)> = findings.root_causes.iter().collect();
    causes.sort_by_key(|(_, samples)| std::cmp::Reverse(**samples));
    fact(
        out,
        "Root causes",
        &joined(
            causes
                .into_iter()
                .take(LISTED)
                .map(|(name, samples)| Some(format!("{name}: {}", counted(*samples, "sample")))),
        ),
    );
}

/// How often any, and all, of a case's samples pass. `None` for a run without repeats.
pub fn repeats(run: &Results) -> Option<String> {
    let k = run.repeat;
    let (any, all) = run
        .summary
        .pass_at_k
        .get(&k)
        .zip(run.summary.pass_hat_k.get(&k))
        .filter(|_| k > 1)?;
    Some(format!("pass@{k} {} · pass^{k} {}", percent(*any), percent(*all)))
}

/// The last line of every run.
pub fn verdict(run: &Results) -> String {
    let word = match run.verdict {
        Verdict::Pass => style("PASS").green(),
        Verdict::Fail => style("FAIL").red(),
        Verdict::Incomplete => style("INCOMPLETE").yellow(),
        Verdict::Shard => style("SHARD").cyan(),
    };
    format!("{} {}: {}", word.bold(), run.run_id, printable(&why(run)))
}

pub fn why(run: &Results) -> String {
    match (run.verdict, run.selection.shard, &run.comparison) {
        (Verdict::Shard, Some(shard), _) => format!("shard {shard} finished, and `merge` will apply the gate"),
        (Verdict::Pass, _, Some(comparison)) => {
            let left_out = (!comparison.ungraded.is_empty())
                .then(|| format!("; only errors, and so not compared: {}", some_of(&comparison.ungraded)));
            format!(
                "the gate is met, with no regression against {}{}",
                comparison.baseline.run_id,
                left_out.unwrap_or_default()
            )
        }
        (Verdict::Pass, ..) => "the gate is met".into(),
        _ => run.reasons.join("; "),
    }
}
