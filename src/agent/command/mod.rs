//! A program in any language: one process per sample, one JSON line each way per turn.

mod line;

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

use line::{Reader, is_reply};

use super::process::Process;
use super::reply::{MAX_REPLY_BYTES, too_long};
use super::{Agent, Call, Instance, Protocol, Session, Setup, Surroundings, new_id};
use crate::conversation::{Fault, FaultKind, Input, Turn};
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
            reader: Reader::default(),
        }))
    }
}

struct Running {
    id: String,
    setup: Arc<Setup>,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    process: Process,
    reader: Reader,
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
        self.reader.read(&reply, input, turn)
    }

    fn awaits_approval(&self) -> bool {
        self.reader.awaits_approval()
    }

    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }

    /// The end of its input is the program's cue to flush and exit.
    async fn close(&mut self) -> Result<(), Fault> {
        self.stdin = None;
        let mut rest = Vec::new();
        let mut output = (&mut self.stdout).take(MAX_REPLY_BYTES as u64);
        let ending = async { tokio::join!(output.read_to_end(&mut rest), self.process.exit()) };
        let _ = tokio::time::timeout(Duration::from_secs(1), ending).await;
        // With a reply to spare, some turn was graded on a line that was not its own, or not its last.
        match rest.split(|byte| *byte == b'\n').find(|line| is_reply(line)) {
            Some(spare) => Err(Fault::unreadable("the program printed more than one reply for a turn")
                .with_detail(String::from_utf8_lossy(spare))),
            None => Ok(()),
        }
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
            while let Ok(1..) = output.read_until(b'\n', &mut reply).await {
                if !reply.trim_ascii().is_empty() {
                    break;
                }
                reply.clear();
            }
        };
        tokio::select! { biased; () = write => {}, () = read => {}, () = exit => {} }
        if output.limit() == 0 {
            return Err(too_long());
        }
        if reply.ends_with(b"\n") || serde_json::from_slice::<Value>(&reply).is_ok() {
            return Ok(reply);
        }
        let what = "the agent's program ended without a reply";
        Err(self.process.post_mortem(FaultKind::Agent, what).await)
    }
}
