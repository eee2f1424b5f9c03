use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use console::style;

use super::{Exit, print};
use crate::conversation::{Input, Turn};
use crate::report::text::line;
use crate::report::waterfall;
use crate::results::counted;
use crate::suite::Source;
use crate::trace::{self, Received, SpanEvidence, Tree};

/// Draw the waterfall and root cause of a saved trace
#[derive(clap::Args)]
#[command(after_help = "Example:\n  curl -s \"$TEMPO/api/traces/$ID\" > trace.json && agentops-eval trace trace.json")]
pub struct Args {
    /// OTLP/JSON, or a trace from Tempo or Jaeger
    file: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    let received = read(&args.file)?;
    let mut out = String::new();
    for spans in by_trace(&received) {
        // Read as a turn's, so that a call that only asked for approval is no tool run.
        let mut turn = Turn::new(Input::User(String::new()));
        SpanEvidence::of(&spans).attach_to(&mut turn);
        let tree = Tree::new(&turn.spans);
        let title = style(format!("Trace {:032x}", spans[0].trace_id)).bold();
        line!(out, "{title} · {}", counted(tree.nodes.len(), "span"));
        waterfall::render(&mut out, &tree);
        line!(out);
    }
    print(out.trim_end().to_owned() + "\n")
}

pub(super) fn read(file: &Path) -> Result<Vec<Received>> {
    let source = Source::new(file);
    let received =
        trace::from_json(source.text()?.as_bytes()).with_context(|| format!("{} is not a trace", source.name))?;
    ensure!(!received.is_empty(), "{} holds no span", source.name);
    Ok(received)
}

/// The spans of each trace, the earliest trace first.
pub(super) fn by_trace(received: &[Received]) -> Vec<Vec<&Received>> {
    let mut traces: BTreeMap<u128, Vec<&Received>> = BTreeMap::new();
    for one in received {
        traces.entry(one.trace_id).or_default().push(one);
    }
    let mut traces: Vec<Vec<&Received>> = traces.into_values().collect();
    traces.sort_by_cached_key(|spans| spans.iter().map(|one| one.span.start_ns).min());
    traces
}
