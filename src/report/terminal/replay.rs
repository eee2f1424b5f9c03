//! What a replay saved, and why the other samples had to go live.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use console::style;

use crate::privacy::Content;
use crate::report::failure::fault_detail;
use crate::report::findings::Findings;
use crate::report::problems::SharedError;
use crate::report::text::{DOT, joined, line, model_calls, money, printable, tokens};
use crate::results::{Results, Row, counted};

const LISTED_MISSES: usize = 5;

/// `45 of 50 samples, and part of 5 · saved 10,450 tokens · 95 model calls`
pub fn replayed(run: &Results) -> Option<String> {
    let replay = run.summary.replay.as_ref()?;
    let mut text = format!("{} of {}", replay.whole, counted(run.cases.len(), "sample"));
    if replay.partly > 0 {
        text += &format!(", and part of {}", replay.partly);
    }
    let saved = joined([
        replay.saved.total_tokens.map(tokens),
        replay.saved.model_calls.map(model_calls),
        replay.saved_cost.map(|cost| format!("cost {}", money(cost))),
    ]);
    if !saved.is_empty() {
        text += &format!("{DOT}saved {saved}");
    }
    Some(text)
}

/// The commonest first. A miss that was an error has been listed with those.
pub fn misses(out: &mut String, run: &Results, findings: &Findings, content: Content) {
    let mut rows_by_message: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in &run.cases {
        if let Some(miss) = &row.replay_miss
            && row
                .error
                .as_ref()
                .is_none_or(|error| !error.message.starts_with(&**miss))
        {
            rows_by_message.entry(miss).or_default().push(row);
        }
    }
    let mut misses: Vec<_> = rows_by_message.into_iter().collect();
    misses.sort_by_key(|(_, rows)| Reverse(rows.len()));
    for (message, rows) in misses.into_iter().take(LISTED_MISSES) {
        let samples = counted(rows.len(), "sample");
        let cases = SharedError { message, rows }.some_cases();
        let reach = style(format!("({samples}: {})", printable(&cases))).dim();
        line!(out, "{} run live: {} {reach}", style("~").cyan(), printable(message));
        if let Some(detail) = findings.details_of(message).next() {
            fault_detail(out, detail, content);
        }
        line!(out);
    }
}
