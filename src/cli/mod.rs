//! The command line: one file per command, flags in and exit code out.

mod calibrate;
mod compare;
mod conclude;
mod exit;
mod export;
mod init;
mod merge;
mod record;
mod report;
mod rescore;
mod run;
mod runs;
mod show;
mod trace;
mod usage;
mod validate;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use console::style;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use exit::Exit;

use crate::report::progress::note;
use crate::report::text::printable;
use crate::store::DiskError;
use crate::{environment, privacy, suite};

const DEFAULT_SUITE: &str = "evals/default.yaml";

const USAGE: &str = "agentops-eval [OPTIONS]\n       agentops-eval <COMMAND>";

const AFTER_HELP: &str = "\
Examples:
  agentops-eval init                                     write a starter suite
  agentops-eval --run-id baseline                        run evals/default.yaml
  agentops-eval --run-id candidate --baseline baseline   run it again, and fail on a regression
  agentops-eval show candidate                           see what went wrong

Exit codes:
  0  the gate is met          2  bad usage or input
  1  the gate is missed       3  samples could not be graded, or a comparison is inconclusive";

/// Runs scenarios against an LLM agent, and tells you whether you can ship.
#[derive(Parser)]
#[command(name = "agentops-eval", version, override_usage = USAGE, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
    /// Log each turn, retry and sample to stderr
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Log in this form; implies -v
    #[arg(long, global = true, value_name = "FORM")]
    log_format: Option<LogFormat>,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Validate(validate::Args),
    Compare(compare::Args),
    Runs(runs::Args),
    Show(show::Args),
    Report(report::Args),
    Rescore(rescore::Args),
    Merge(merge::Args),
    Export(export::Args),
    Trace(trace::Args),
    Calibrate(calibrate::Args),
    Record(record::Args),
    Init(init::Args),
    /// Print the JSON Schema of suite or scenario files, for an editor
    Schema {
        file: FileType,
    },
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  agentops-eval completions bash > ~/.local/share/bash-completion/completions/agentops-eval"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileType {
    Suite,
    Scenario,
}

pub fn main() -> ExitCode {
    #[cfg(unix)]
    crate::agent::reaper::serve_if_asked();
    // SAFETY: the program has no other thread yet.
    unsafe { environment::set_aside_agent_telemetry() };
    let cli: Cli = usage::parse();
    match cli.log_format {
        Some(format) => start_logging(format),
        None if cli.verbose => start_logging(LogFormat::Text),
        None => {}
    }
    let command = cli.command.unwrap_or(Command::Run(cli.run.into()));
    dispatch(command).unwrap_or_else(|error| fail(&error)).into()
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(*args),
        Command::Validate(args) => validate::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Runs(args) => runs::run(args),
        Command::Show(args) => show::run(args),
        Command::Report(args) => report::run(args),
        Command::Rescore(args) => rescore::run(args),
        Command::Merge(args) => merge::run(args),
        Command::Export(args) => export::run(args),
        Command::Trace(args) => trace::run(args),
        Command::Calibrate(args) => calibrate::run(args),
        Command::Record(args) => record::run(args),
        Command::Init(args) => init::run(args),
        Command::Schema { file: FileType::Suite } => print(format!("{:#}\n", suite::schema::suite())),
        Command::Schema {
            file: FileType::Scenario,
        } => print(format!("{:#}\n", suite::schema::scenario())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "agentops-eval", &mut script);
            print(script)
        }
    }
}

fn fail(error: &anyhow::Error) -> Exit {
    let message = format!("{error:#}");
    let lines: Vec<String> = privacy::mask(&message)
        .lines()
        .map(|line| printable(line).into())
        .collect();
    note(&format!(
        "{} {}",
        style("error:").for_stderr().red().bold(),
        lines.join("\n     · ")
    ));
    if let Some(excerpt) = error.downcast_ref().and_then(crate::suite::FileError::excerpt) {
        for line in excerpt.lines() {
            note(&printable(line));
        }
    }
    error.into()
}

/// Writes to stdout. A reader that has gone away, as `head` does, is no error.
fn print(text: impl AsRef<[u8]>) -> Result<Exit> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context(DiskError("to stdout".into())),
        _ => Ok(Exit::Success),
    }
}

fn typed_words() -> Vec<String> {
    let words = std::env::args_os().skip(1);
    words.map(|word| word.to_string_lossy().into()).collect()
}

/// A command for the user to run next, quoted for a shell.
fn command_line<'a>(arguments: impl IntoIterator<Item = &'a str>) -> String {
    let program = std::env::args_os().next().unwrap_or_default();
    let through_cargo = environment::variable("CARGO").is_some() && std::path::Path::new(&program).ends_with("eval");
    let mut line = String::from(if through_cargo { "cargo eval" } else { "agentops-eval" });
    for word in arguments {
        line.push(' ');
        line += &shlex::try_quote(word).unwrap_or_default();
    }
    printable(&line).into()
}

fn start_logging(format: LogFormat) {
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    let layer = match format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    // The HTTP crates log headers and bodies, so only our own events get through.
    tracing_subscriber::registry()
        .with(layer)
        .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::INFO))
        .init();
}
