//! `script`: a user's command reads the turn as JSON and prints a score.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::evidence::TurnView;
use super::grade::Grade;
use super::rule::SCORES;
use crate::agent::Call;
use crate::agent::process::{Process, WorkerFacts, program_file};
use crate::conversation::{Fault, Input, ToolCall, Turn, Usage};
use crate::digest::Digest;
use crate::privacy;
use crate::setting::{Argv, Rate, is_name};

const MAX_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub name: ScoreName,
    command: Argv,
    /// The lowest score that passes. The default is 1.
    min: Option<Rate>,
    #[serde(skip)]
    folder: PathBuf,
    /// Covers the script's name, its command, and the file that holds its code.
    #[serde(skip)]
    pub source: Digest,
}

/// What a script made of one turn, or of the whole conversation. It is kept in the journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptRun {
    source: Digest,
    turn: Option<u32>,
    outcome: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Printed {
        score: f64,
        reason: String,
    },
    /// It printed `"pass": false`, which no score makes up for.
    Refused {
        reason: String,
    },
    Fault(Fault),
}

/// The score's name in the results.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ScoreName(String);

impl TryFrom<String> for ScoreName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if SCORES.contains(&name.as_str()) {
            return Err(format!("`{name}` is a built-in score; choose another name"));
        }
        if !is_name(&name) {
            return Err("a score's name is up to 64 letters, digits, `_`, `-` or `.`".into());
        }
        Ok(Self(name))
    }
}

impl std::fmt::Display for ScoreName {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Script {
    pub fn in_folder(&self, folder: &Path) -> Self {
        let code = program_file(&self.command, folder).map(|file| Digest::of_file(&file));
        Self {
            folder: folder.into(),
            source: Digest::of(&(&self.name, &self.command, code)),
            ..self.clone()
        }
    }

    pub fn made(&self, run: &ScriptRun) -> bool {
        run.source == self.source
    }

    /// Whether its command or its code names the worker's scratch folder.
    pub fn names_scratch(&self) -> bool {
        let code = program_file(&self.command, &self.folder).and_then(|file| std::fs::read(file).ok());
        let code = code.unwrap_or_default();
        let names_it = |text: &str| text.contains("SCRATCH_DIR");
        self.command.args.iter().any(|argument| names_it(argument)) || names_it(&String::from_utf8_lossy(&code))
    }

    /// What this very script printed for `turn`.
    pub fn find<'a>(&self, turn: Option<u32>, runs: &'a [ScriptRun]) -> Option<&'a ScriptRun> {
        runs.iter().find(|run| self.made(run) && run.turn == turn)
    }

    pub async fn run(
        &self,
        case_id: &str,
        turn: Option<u32>,
        seen: &TurnView<'_>,
        timeout: Duration,
        facts: &WorkerFacts,
    ) -> ScriptRun {
        let mut input = describe(seen.turn);
        input["case"] = case_id.into();
        input["state"] = json!(seen.setup.state);
        input["history"] = json!(seen.setup.history);
        input["earlier_turns"] = seen.earlier.iter().map(describe).collect();
        let output = Call::new(None)
            .within(timeout, self.execute(format!("{input}\n"), facts))
            .await;
        let outcome = match output.and_then(|output| read_score(&output)) {
            Ok(outcome) => outcome,
            Err(fault) => Outcome::Fault(privacy::mask_fault(fault.of(&format!("script {}", self.name)))),
        };
        ScriptRun {
            source: self.source,
            turn,
            outcome,
        }
    }

    pub fn grade(&self, run: &ScriptRun, seen: &TurnView) -> Result<Grade, Fault> {
        seen.ensure_whole()?;
        let answer = seen.turn.answer();
        let (value, reason) = match &run.outcome {
            Outcome::Printed { score, reason } => (*score, reason),
            Outcome::Refused { reason } => {
                return Ok(Grade::fail("the script said `pass: false`", "a pass", answer).with_note(reason));
            }
            Outcome::Fault(fault) => return Err(fault.clone()),
        };
        let min = self.min.unwrap_or(Rate::ALL).get();
        if value >= min {
            return Ok(Grade::PASS.with_value(value));
        }
        let message = format!("the script gave {value}, below {min}");
        let grade = Grade::fail(message, &format!("at least {min}"), answer);
        Ok(grade.with_value(value).with_note(reason))
    }

    async fn execute(&self, input: String, facts: &WorkerFacts) -> Result<String, Fault> {
        let mut process = Process::script(&self.command, &self.folder, facts)?;
        process.feed(input);
        let mut output = Vec::new();
        // What could not be read will not parse.
        let _ = process.stdout()?.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await;
        process.succeed().await?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}

/// What is not visible is `null` or absent, so that a script cannot take it for "none".
fn describe(turn: &Turn) -> Value {
    let usage = if turn.known.usage { turn.usage } else { Usage::default() };
    let mut described = json!({
        "message": null,
        "approve": null,
        "answer": turn.answer(),
        "answered_by": turn.answered_by(),
        "tool_calls": null,
        "usage": usage,
        "duration_ms": turn.unreplayed_us() / 1000,
    });
    match &turn.input {
        Input::User(text) => described["message"] = text.as_str().into(),
        Input::Approve(approved) => described["approve"] = (*approved).into(),
    }
    let key = if turn.known.all_calls() {
        "tool_calls"
    } else {
        "some_tool_calls"
    };
    described[key] = turn.calls().map(describe_call).collect();
    described
}

fn describe_call(call: &ToolCall) -> Value {
    json!({"name": call.name, "args": call.args, "result": call.result, "status": call.status, "batch": call.batch})
}

/// A number from 0 to 1, `true` or `false`; or an object with that as `score`, or with `pass`, and a `reason`.
fn read_score(output: &str) -> Result<Outcome, Fault> {
    let unreadable = || {
        Fault::unreadable("it should print a number from 0 to 1, or {\"score\": …, \"reason\": …}").with_detail(output)
    };
    let printed: Value = serde_json::from_str(output).map_err(|_| unreadable())?;
    let reason = printed["reason"].as_str().unwrap_or_default().into();
    match printed.get("pass") {
        None | Some(Value::Bool(true)) => {}
        Some(Value::Bool(false)) => return Ok(Outcome::Refused { reason }),
        Some(_) => return Err(unreadable()),
    }
    let score = match printed.get("score").or(printed.get("pass")).unwrap_or(&printed) {
        Value::Bool(passed) => f64::from(*passed),
        other => other.as_f64().and_then(Rate::new).ok_or_else(unreadable)?.get(),
    };
    Ok(Outcome::Printed { score, reason })
}
