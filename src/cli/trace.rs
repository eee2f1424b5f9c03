use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use console::style;

use super::{Exit, print};
use crate::conversation::Span;
use crate::report::text::line;
use crate::report::waterfall;
use crate::results::counted;
use crate::suite::Source;
use crate::trace::{Tree, otlp};

/// Draw the waterfall and root cause of a saved trace
#[derive(clap::Args)]
#[command(after_help = "Example:\n  curl -s \"$TEMPO/api/traces/$ID\" > trace.json && agentops-eval trace trace.json")]
pub struct Args {
    /// An OTLP/JSON export, or a trace from Tempo's API
    file: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    let source = Source::new(&args.file);
    let received =
        otlp::from_json(source.text()?.as_bytes()).with_context(|| format!("{} is not a trace", source.name))?;
    ensure!(!received.is_empty(), "{} holds no span", source.name);
    let mut traces: BTreeMap<u128, Vec<Span>> = BTreeMap::new();
    received
        .into_iter()
        .for_each(|received| traces.entry(received.trace_id).or_default().push(received.span));

    let mut trees: Vec<(&u128, Tree)> = traces.iter().map(|(id, spans)| (id, Tree::new(spans))).collect();
    trees.sort_by_cached_key(|(_, tree)| tree.extent());
    let mut out = String::new();
    for (id, tree) in trees {
        line!(
            out,
            "{} · {}",
            style(format!("Trace {id:032x}")).bold(),
            counted(tree.nodes.len(), "span")
        );
        waterfall::render(&mut out, &tree);
        line!(out);
    }
    print(out.trim_end().to_owned() + "\n")
}
