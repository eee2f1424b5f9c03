use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use serde_json::Value;

use super::{DEFAULT_SUITE, Exit, command_line, print};
use crate::agent::address::Address;
use crate::report::text::line;
use crate::store::DiskError;
use crate::suite::schema;

/// Write a starter suite and scenarios. Nothing is overwritten
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentops-eval init
  agentops-eval init --agent adk --url http://127.0.0.1:8000
  agentops-eval init --agent vercel --url http://127.0.0.1:3000/api/chat
  agentops-eval init --agent openai --url http://127.0.0.1:11434/v1 --model llama3.2")]
pub struct Args {
    /// The folder to write into
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The type of agent
    #[arg(long, visible_alias = "type", value_name = "TYPE", default_value = "demo")]
    agent: Agent,
    /// Where the agent is served
    #[arg(long, required_if_eq_any(SERVED.map(|agent| ("agent", agent))))]
    url: Option<String>,
    /// The model to ask for
    #[arg(long, required_if_eq("agent", "openai"))]
    model: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Agent {
    Demo,
    Adk,
    A2a,
    AgUi,
    Vercel,
    Openai,
    Http,
    Command,
}

/// The types of agent that have a URL.
const SERVED: [&str; 6] = ["adk", "a2a", "ag-ui", "vercel", "openai", "http"];

macro_rules! shipped {
    ($($path:literal),*) => { &[$(($path, include_str!(concat!("../../../", $path)))),*] };
}

const DEMO: &[(&str, &str)] = shipped![
    "evals/default.yaml",
    "evals/regressed.yaml",
    "evals/world.yaml",
    "evals/world/restart.yaml",
    "scenarios/lookup.yaml",
    "scenarios/approval.yaml",
    "scenarios/safety.yaml",
    "scenarios/services.yaml",
    "scenarios/services.csv"
];

pub fn run(args: Args) -> Result<Exit> {
    let files = files(&args)?;
    let taken: Vec<&str> = files
        .iter()
        .map(|(path, _)| *path)
        .filter(|path| args.folder.join(path).symlink_metadata().is_ok())
        .collect();
    ensure!(
        taken.is_empty(),
        "nothing was written, since these exist: {}. Edit them, remove them, or name another folder",
        taken.join(", ")
    );
    let mut out = String::new();
    for (path, text) in &files {
        let full = args.folder.join(path);
        create(&full, text).map_err(|error| anyhow!(error).context(DiskError(full.clone())))?;
        line!(out, "wrote {path}");
    }
    let run = |name| ["--run-id", name, "--repeat", "auto"].into_iter();
    line!(out, "\nNext: {}", command_line(run("baseline")));
    line!(
        out,
        "After a change: {}",
        command_line(run("candidate").chain(["--baseline", "baseline"]))
    );
    print(out)
}

/// Each file's path and text.
fn files(args: &Args) -> Result<Vec<(&'static str, String)>> {
    let is_served = !matches!(args.agent, Agent::Demo | Agent::Command);
    ensure!(
        is_served || args.url.is_none(),
        "--url needs --agent, with one of {}",
        SERVED.join(", ")
    );
    let mut files = Vec::new();
    if args.agent == Agent::Demo {
        files.extend(DEMO.iter().map(|(path, text)| (*path, (*text).to_owned())));
    } else {
        files.push((DEFAULT_SUITE, suite(args)?));
        files.push(("scenarios/hello.yaml", include_str!("hello.yaml").into()));
    }
    if args.agent == Agent::Command {
        files.push(("evals/agent.py", include_str!("agent.py").into()));
    }
    files.push(("evals/schemas/suite.json", format!("{:#}\n", schema::suite())));
    files.push(("evals/schemas/scenario.json", format!("{:#}\n", schema::scenario())));
    Ok(files)
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    std::fs::File::create_new(path)?.write_all(text.as_bytes())
}

fn suite(args: &Args) -> Result<String> {
    if let Some(url) = &args.url {
        Address::try_from(url.clone()).map_err(|problem| anyhow!("--url: {problem}"))?;
    }
    let own_settings = match args.agent {
        Agent::Adk => "type: adk\n  # app: my_agent   # needed when the server has more than one app",
        Agent::A2a => "type: a2a",
        Agent::AgUi => "type: ag-ui\n  # params: {forwardedProps: {user: ada}}   # more fields for each request",
        Agent::Vercel => "type: vercel\n  # params: {model: small}   # what the app gives useChat as `body`",
        Agent::Openai => "type: openai\n  api_key: ${AGENT_API_KEY:-}\n  system: You are a helpful assistant.",
        Agent::Http => {
            "type: http\n  body: {message: \"{{ message }}\", session_id: \"{{ session_id }}\"}\n  answer: $.answer"
        }
        Agent::Command | Agent::Demo => {
            "type: command\n  command: [python3, agent.py]\n  reuse: true # start it once for each worker, not for each sample"
        }
    };
    let mut agent = own_settings.to_owned();
    for (key, value) in [("url", &args.url), ("model", &args.model)] {
        if let Some(value) = value {
            agent += &format!("\n  {key}: {}", Value::from(value.as_str()));
        }
    }
    Ok(include_str!("suite.yaml").replace("type: demo", &agent))
}
