//! The first thing on the page: the verdict and why, what was run, and the main figures.

use serde::Serialize;

use crate::privacy;
use crate::report::text::{DOT, grouped, joined, milliseconds, model_calls, money, printable, retries, tokens};
use crate::report::{problems, terminal};
use crate::results::{
    Auto, FLAKY_BASELINE_REPEAT, ReplaySummary, Results, STEADY_BASELINE_REPEAT, SourceState, Verdict, counted, percent,
};

const REVISION_CHARS: usize = 10;

#[derive(Serialize)]
pub struct Banner<'a> {
    verdict: Verdict,
    word: &'static str,
    reasons: Vec<String>,
    resume: Option<&'a str>,
    about: Vec<Fact>,
    tiles: Vec<Tile>,
}

#[derive(Serialize)]
struct Fact {
    name: String,
    value: String,
}

#[derive(Serialize)]
struct Tile {
    label: &'static str,
    value: String,
    note: String,
}

impl<'a> Banner<'a> {
    pub fn of(run: &Results, resume: &'a str) -> Self {
        let reasons = problems::reasons(run);
        Self {
            verdict: run.verdict,
            word: verdict_word(run),
            reasons: reasons.iter().map(|reason| printable(reason).into()).collect(),
            resume: problems::needs_resuming(run).then_some(resume),
            about: about(run),
            tiles: tiles(run),
        }
    }
}

pub fn verdict_word(run: &Results) -> &'static str {
    match run.verdict {
        Verdict::Incomplete => "No verdict",
        _ => problems::verdict_word(run),
    }
}

fn about(run: &Results) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut add = |name: &str, value: &str| {
        if !value.is_empty() {
            facts.push(Fact {
                name: printable(name).into(),
                value: printable(&privacy::mask(value)).into(),
            });
        }
    };
    let selected = [&run.plan.selection.scenarios[..], &run.plan.selection.tags].concat();
    add("suite", &run.plan.evalset.id);
    add(
        "agent",
        &joined([Some(run.plan.transport.clone()), run.plan.model.name.clone()]),
    );
    add("source", &source(&run.plan.source));
    add("only", &selected.join(DOT));
    add("repeat", &baseline_repeat(run).unwrap_or_default());
    add("started", &run.started_at.strftime("%F %R UTC").to_string());
    for (name, value) in &run.plan.labels {
        add(name, value);
    }
    facts
}

/// Where `auto` stopped without a baseline, and why. With one, the comparison says that.
fn baseline_repeat(run: &Results) -> Option<String> {
    if run.plan.auto != Some(Auto::Baseline) || !run.is_finished() {
        return None;
    }
    let why = match run.plan.repeat {
        STEADY_BASELINE_REPEAT if run.summary.flaky.is_empty() => "no case varied",
        ..FLAKY_BASELINE_REPEAT => "the cap on samples allows no more",
        _ => "that is enough for a baseline",
    };
    Some(format!("auto, which stopped at {} because {why}", run.plan.repeat))
}

fn source(source: &SourceState) -> String {
    let mut parts = Vec::from_iter(source.branch.clone());
    if let Some(revision) = &source.revision {
        parts.push(revision.chars().take(REVISION_CHARS).collect());
    }
    if source.dirty == Some(true) {
        parts.push("uncommitted changes".into());
    }
    parts.join(DOT)
}

fn tile(label: &'static str, value: String, note: String) -> Tile {
    Tile { label, value, note }
}

fn tiles(run: &Results) -> Vec<Tile> {
    let summary = &run.summary;
    let mut tiles = if summary.missing > 0 {
        progress(run)
    } else {
        pass_rate(run)
    };
    if let Some(repeats) = terminal::repeats(run) {
        tiles.push(tile("Flaky cases", count(summary.flaky.len()), repeats));
    }
    if let Some(spent) = summary.usage.total_tokens {
        let calls = summary.usage.model_calls.map(model_calls);
        tiles.push(tile("Tokens", grouped(spent), calls.unwrap_or_default()));
    }
    if let Some(replay) = &summary.replay {
        tiles.push(replayed(replay, run.cases.len()));
    }
    if let Some(cost) = summary.cost {
        tiles.push(tile("Cost", money(cost), "at the suite's prices".into()));
    }
    if let (Some(p50), Some(p95)) = (summary.duration_p50_ms, summary.duration_p95_ms) {
        tiles.push(tile(
            "Median time",
            milliseconds(p50),
            format!("p95 {}", milliseconds(p95)),
        ));
    }
    tiles
}

fn pass_rate(run: &Results) -> Vec<Tile> {
    let minimum = format!("the gate asks for {}", percent(run.plan.gate.min_pass_rate));
    let label = if run.plan.is_uneven() {
        "Pass rate by case"
    } else {
        "Pass rate"
    };
    let passed = out_of(run.summary.passed, run.summary.gated_samples());
    vec![
        tile(label, percent(run.summary.pass_rate), minimum),
        tile("Samples passed", passed, setbacks(run)),
    ]
}

/// A pass rate over samples that never ran would read as a collapse, so a run that stopped early shows none.
fn progress(run: &Results) -> Vec<Tile> {
    let expected = run.summary.gated_samples();
    let taken = expected - run.summary.missing;
    let left = format!("{} not run", counted(run.summary.missing, "sample"));
    vec![
        tile("Samples run", out_of(taken, expected), left),
        tile("Passed so far", out_of(run.summary.passed, taken), setbacks(run)),
    ]
}

fn replayed(replay: &ReplaySummary, samples: usize) -> Tile {
    let mut parts = Vec::new();
    if replay.partly > 0 {
        parts.push(format!("and part of {}", count(replay.partly)));
    }
    if let Some(saved) = replay.saved.total_tokens {
        parts.push(format!("saved {}", tokens(saved)));
    }
    tile("Replayed", out_of(replay.whole, samples), parts.join(DOT))
}

fn setbacks(run: &Results) -> String {
    let mut parts = Vec::new();
    if run.summary.failed > 0 {
        parts.push(format!("{} failed", count(run.summary.failed)));
    }
    if run.summary.errors > 0 {
        parts.push(format!("{} not graded", count(run.summary.errors)));
    }
    if run.summary.retries > 0 {
        parts.push(retries(run.summary.retries));
    }
    parts.join(DOT)
}

fn out_of(part: usize, whole: usize) -> String {
    format!("{} of {}", count(part), count(whole))
}

fn count(number: usize) -> String {
    grouped(number as u64)
}
