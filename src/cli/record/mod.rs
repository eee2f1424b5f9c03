mod from_trace;
mod scenario;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{DEFAULT_SUITE, Exit, print};
use crate::conversation::{Fault, Input};
use crate::privacy::{self, Content};
use crate::report::progress::note;
use crate::report::terminal::fault_detail;
use crate::report::text::printable;
use crate::run::{self, Stop};
use crate::setting::Location;
use crate::suite::{Case, Dialogue, Scenario, Step, Suite};

/// Talk to the suite's agent, or read a trace, and print a scenario that expects what the agent did
#[derive(clap::Args)]
#[command(after_help = "Examples:
  agentops-eval record --id restart 'Restart the search service.' /approve > scenarios/restart.yaml
  agentops-eval record --from-trace trace.json > scenarios/incident.yaml")]
pub struct Args {
    /// One message a turn; /approve or /reject answers a call that waits for approval
    #[arg(value_name = "MESSAGE", required_unless_present = "from_trace")]
    messages: Vec<String>,
    /// Take the conversation from a saved trace (OTLP/JSON, Tempo or Jaeger), and call no agent
    #[arg(long, value_name = "FILE", conflicts_with_all = ["messages", "suite"])]
    from_trace: Option<PathBuf>,
    /// The scenario's id [default: made from the first message]
    #[arg(long)]
    id: Option<String>,
    /// The suite that names the agent
    #[arg(long, value_name = "FILE", default_value = DEFAULT_SUITE)]
    suite: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    match &args.from_trace {
        Some(file) => print(from_trace::scenario(file, args.id)?),
        None => from_agent(&args.suite, &args.messages, args.id),
    }
}

fn from_agent(suite: &Path, messages: &[String], id: Option<String>) -> Result<Exit> {
    let inputs: Vec<Input> = messages.iter().map(|message| input_of(message)).collect();
    let id = id.unwrap_or_else(|| scenario::id_from(&inputs));
    let mut suite = Suite::load_without_cases(suite)?;
    suite.cases = vec![case_of(&id, inputs, &suite)];
    let conversation = match run::converse(suite)? {
        (_, Stop::Signal(number)) => return Ok(Exit::Signal(number)),
        (Some(conversation), _) => conversation,
        (None, Stop::Outage(fault)) => return report_fault(&fault),
        (None, _) => bail!("the conversation was stopped"),
    };
    if let Some(fault) = &conversation.fault {
        return report_fault(fault);
    }
    ensure!(
        conversation.turns.len() == messages.len(),
        "message {} has nothing to answer: no call is waiting for approval",
        conversation.turns.len() + 1
    );
    let turns: Vec<Value> = scenario::written_turns(&conversation.turns)?;
    print(serde_saphyr::to_string(&json!({"id": id, "turns": turns}))?)
}

fn input_of(message: &str) -> Input {
    match message {
        "/approve" => Input::Approve(true),
        "/reject" => Input::Approve(false),
        _ => Input::User(message.into()),
    }
}

/// A case that only talks.
fn case_of(id: &str, inputs: Vec<Input>, suite: &Suite) -> Case {
    let step = |input| Step {
        input,
        follow_up: None,
        attachments: Vec::new(),
        checks: Vec::new(),
        line: 1,
    };
    let location = Location {
        file: suite.file.clone(),
        line: 1,
    };
    let scenario = Arc::new(Scenario::new(id.into(), location));
    let dialogue = Dialogue::Scripted(inputs.into_iter().map(step).collect());
    Case::new(
        id.into(),
        scenario,
        Arc::default(),
        dialogue,
        Arc::default(),
        Vec::new(),
    )
}

fn report_fault(fault: &Fault) -> Result<Exit> {
    let mut out = format!("error: {}\n", printable(&privacy::mask(&fault.message)));
    fault_detail(&mut out, &fault.detail, Content::for_run_output()?);
    note(out.trim_end());
    Ok(Exit::Incomplete)
}
