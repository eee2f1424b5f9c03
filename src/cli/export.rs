use anyhow::{Result, ensure};

use super::{Exit, command_line};
use crate::report::progress::{note, warn};
use crate::results::{Results, counted};
use crate::run::signals::{Interrupted, block_on};
use crate::store::{self, Recording};
use crate::telemetry::{Delivery, Outlet, Settings, Signal, trace_id};

/// Send a saved run to an OpenTelemetry Collector
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  EVAL_OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 agentops-eval export baseline")]
pub struct Args {
    /// A run id or a results file [default: the latest run]
    run: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let settings = Settings::from_env()?;
    ensure!(
        !settings.outlets.is_empty(),
        "the export is off; set EVAL_OTEL_EXPORTER_OTLP_ENDPOINT, for example to http://127.0.0.1:4318"
    );
    let name = store::given_or_latest(args.run.as_deref())?;
    let run = store::open_latest(&name)?;
    ensure!(
        run.plan.selection.shard.is_none(),
        "`{name}` is one shard of a run; `merge` exports the whole"
    );
    ensure!(
        run.completed_at.is_some(),
        "`{name}` did not run to its end; finish it with --resume"
    );
    Ok(send(&settings, &run, &name))
}

/// The export at the end of `run`, `rescore` and `merge`.
pub struct AfterRun(Settings);

impl AfterRun {
    /// Reads the settings before any agent is called.
    pub fn from_env() -> Result<Self> {
        Settings::from_env().map(Self)
    }

    /// A failure is told on stderr, and never changes the run's exit code.
    pub fn export(self, run: &Results) {
        if !self.0.outlets.is_empty() && run.completed_at.is_some() {
            send(&self.0, run, run.run_id.short());
        }
    }
}

/// `name` is what the `export` command knows the run by.
fn send(settings: &Settings, run: &Results, name: &str) -> Exit {
    let export = block_on(async |signals| match signals.guard(send_each(settings, run)).await {
        Ok(outcome) => outcome,
        Err(Interrupted(number)) => {
            warn("the export was interrupted");
            Ok(Exit::Signal(number))
        }
    });
    let exit = export.flatten().unwrap_or_else(|error| {
        warn(&format!("cannot export: {error:#}"));
        Exit::Incomplete
    });
    if !matches!(exit, Exit::Success) {
        note(&format!("To try again: {}", command_line(["export", name])));
    }
    exit
}

/// One signal's failure does not keep the other from going out.
async fn send_each(settings: &Settings, run: &Results) -> Result<Exit> {
    let mut recording = if settings.wants_content {
        Recording::of(run)?
    } else {
        None
    };
    if settings.wants_content && recording.is_none() && !run.cases.is_empty() {
        warn(&format!(
            "the journal of `{}` is not in .eval/, so its spans carry no content",
            run.run_id
        ));
    }
    let mut exit = Exit::Success;
    for outlet in &settings.outlets {
        let delivery = outlet.export(run, recording.as_mut()).await;
        if delivery.failure.is_some() {
            exit = Exit::Incomplete;
        }
        tell(run, outlet, delivery);
    }
    Ok(exit)
}

fn tell(run: &Results, outlet: &Outlet, delivery: Delivery) {
    let signal = outlet.signal;
    let place = outlet.place();
    let sent = counted(delivery.accepted, signal.item());
    let failed = format!("the export of {} to {place} failed", signal.name());
    match delivery.failure {
        Some(error) if delivery.accepted == 0 => warn(&format!("{failed}: {error:#}")),
        Some(error) => warn(&format!("{failed} after {sent}: {error:#}")),
        None if signal == Signal::Traces => note(&format!("Exported {sent} to {place}, trace {}", trace_id(run))),
        None => note(&format!("Exported {sent} to {place}")),
    }
}
