//! A program in any language: one process per sample, one JSON line each way per turn.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use super::process::Process;
use super::reply::{MAX_REPLY_BYTES, parse, too_long};
use super::{Agent, Call, Instance, Protocol, Session, Setup, Surroundings, new_id};
use crate::conversation::{CallStatus, Event, Fault, FaultKind, Input, Known, Speech, ToolCall, Turn, Usage};
use crate::setting::Argv;

/// A program that reads one JSON line per turn and prints one.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    command: Argv,
}

impl Protocol for Settings {
    fn name(&self) -> &'static str {
        "command"
    }

    fn command(&self) -> Option<&Argv> {
        Some(&self.command)
    }

    fn connect(&self, instance: &Instance) -> Result<Rc<dyn Agent>> {
        instance.without_endpoint()?;
        Ok(Rc::new(Program {
            argv: self.command.clone(),
            env: instance.connection.env.clone(),
            surroundings: instance.surroundings.clone(),
        }))
    }
}

struct Program {
    argv: Argv,
    env: BTreeMap<String, String>,
    surroundings: Surroundings,
}

#[async_trait(?Send)]
impl Agent for Program {
    async fn open(self: Rc<Self>, setup: &Arc<Setup>, _: &Call) -> Result<Box<dyn Session>, Fault> {
        let mut process = Process::agent(&self.argv, None, &self.env, &self.surroundings)?;
        let (stdin, stdout) = process.pipes()?;
        Ok(Box::new(Running {
            id: new_id(),
            setup: setup.clone(),
            stdin: Some(stdin),
            stdout: BufReader::new(stdout),
            process,
            awaits_approval: false,
        }))
    }
}

struct Running {
    id: String,
    setup: Arc<Setup>,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    process: Process,
    awaits_approval: bool,
}

#[derive(Deserialize)]
struct Line {
    answer: Option<String>,
    tool_calls: Option<Vec<ReportedCall>>,
    usage: Option<Usage>,
    answered_by: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportedCall {
    id: Option<String>,
    name: String,
    #[serde(alias = "arguments")]
    args: Option<Value>,
    result: Option<Value>,
    #[serde(default)]
    awaiting_approval: bool,
}

#[async_trait(?Send)]
impl Session for Running {
    async fn send(&mut self, input: &Input, turn: &mut Turn, call: &Call) -> Result<(), Fault> {
        let mut request = json!({"session_id": self.id, "state": self.setup.state, "traceparent": call.traceparent()});
        match input {
            Input::User(text) => request["message"] = text.as_str().into(),
            Input::Approve(approved) => request["approve"] = (*approved).into(),
        }
        call.pace().await;
        let reply = self.exchange(format!("{request}\n").as_bytes()).await?;
        let line: Line = parse(&reply, "one JSON line with an `answer`")?;

        turn.known = if line.tool_calls.is_some() {
            Known::ALL
        } else {
            Known::ANSWER
        };
        turn.known.usage = true;
        turn.usage.count(line.usage.unwrap_or_default().with_total());
        for ReportedCall {
            id,
            name,
            args,
            result,
            awaiting_approval,
        } in line.tool_calls.into_iter().flatten()
        {
            let status = if awaiting_approval {
                CallStatus::AwaitingApproval
            } else {
                CallStatus::Made
            };
            let (id, args) = (id.unwrap_or_else(new_id), Some(args.unwrap_or_else(|| json!({}))));
            turn.events.push(Event::Call(ToolCall {
                id,
                name,
                args,
                result,
                status,
                batch: Some(turn.next_batch()),
            }));
        }
        self.awaits_approval = turn.awaiting_approval().next().is_some();
        match (line.error, line.answer) {
            (Some(error), said) => {
                turn.events
                    .extend(said.map(|text| Event::Remark(Speech { author: None, text })));
                return Err(Fault::reported("", &error));
            }
            (None, Some(text)) => turn.events.push(Event::Answer(Speech {
                author: line.answered_by,
                text,
            })),
            (None, None) if self.awaits_approval => {}
            (None, None) => {
                return Err(Fault::unreadable("the reply has no `answer`").with_detail(String::from_utf8_lossy(&reply)));
            }
        }
        Ok(())
    }

    fn awaits_approval(&self) -> bool {
        self.awaits_approval
    }

    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }

    /// The end of its input is the program's cue to flush and exit.
    async fn close(&mut self) -> Result<(), Fault> {
        self.stdin = None;
        let _ = tokio::time::timeout(Duration::from_secs(1), self.process.exit()).await;
        Ok(())
    }
}

impl Running {
    async fn exchange(&mut self, request: &[u8]) -> Result<Vec<u8>, Fault> {
        let mut reply = Vec::new();
        let mut output = (&mut self.stdout).take(MAX_REPLY_BYTES as u64);
        let write = async {
            // A program that has exited refuses the write; the read below reports that.
            if let Some(stdin) = &mut self.stdin {
                let _ = stdin.write_all(request).await;
            }
            std::future::pending::<()>().await;
        };
        // A child of the program may hold its output open after the program itself has gone.
        let exit = async {
            self.process.exit().await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        };
        let read = async {
            while output
                .read_until(b'\n', &mut reply)
                .await
                .is_ok_and(|length| length > 0)
                && reply.trim_ascii().is_empty()
            {
                reply.clear();
            }
        };
        tokio::select! { biased; () = write => {}, () = read => {}, () = exit => {} }
        match output.limit() {
            0 => Err(too_long()),
            _ if reply.ends_with(b"\n") || serde_json::from_slice::<Value>(&reply).is_ok() => Ok(reply),
            _ => Err(self
                .process
                .post_mortem(FaultKind::Agent, "the agent's program ended without a reply")
                .await),
        }
    }
}
