//! A running program, and the lines that go to it and come back.

use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};

use super::line::is_reply;
use crate::agent::process::Process;
use crate::agent::reply::{MAX_REPLY_BYTES, too_long};
use crate::conversation::{Fault, FaultKind};
use crate::setting::Period;

pub struct Child {
    process: Process,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl Child {
    pub fn of(mut process: Process) -> Result<Self, Fault> {
        let (stdin, stdout) = process.pipes()?;
        Ok(Self {
            process,
            stdin,
            stdout: BufReader::new(stdout),
        })
    }

    /// Passes over other lines, since libraries print banners when they are imported.
    pub async fn wait_until_ready(&mut self, limit: Period) -> Result<(), Fault> {
        let waiting = async {
            while let Some(line) = self.exchange(b"").await? {
                if serde_json::from_slice::<Value>(&line).is_ok_and(|line| line["ready"] == true) {
                    return Ok(());
                }
            }
            let what = "the agent's program ended before it printed {\"ready\": true}";
            Err(self.process.post_mortem(FaultKind::Misconfigured, what).await)
        };
        let outcome = timeout(limit.0, waiting).await;
        outcome.unwrap_or_else(|_| {
            let message = format!(
                "the agent's program did not print {{\"ready\": true}} within {limit}; \
                 with `reuse` it must print and flush that line once it has started"
            );
            Err(Fault::new(FaultKind::Misconfigured, message).with_detail(self.process.tail()))
        })
    }

    pub async fn ask(&mut self, request: &[u8]) -> Result<Vec<u8>, Fault> {
        match self.exchange(request).await? {
            Some(reply) => Ok(reply),
            None => {
                let what = "the agent's program ended without a reply";
                Err(self.process.post_mortem(FaultKind::Agent, what).await)
            }
        }
    }

    /// The next line that is not blank, or `None` if the program has ended.
    async fn exchange(&mut self, request: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
        let mut reply = Vec::new();
        let mut output = (&mut self.stdout).take(MAX_REPLY_BYTES as u64);
        let write = async {
            // A program that has exited refuses the write; the read below reports that.
            let _ = self.stdin.write_all(request).await;
            std::future::pending::<()>().await;
        };
        // A child of the program may hold its output open after the program itself has gone.
        let exit = async {
            self.process.exit().await;
            sleep(Duration::from_millis(200)).await;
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
        let is_whole = reply.ends_with(b"\n") || serde_json::from_slice::<Value>(&reply).is_ok();
        Ok(is_whole.then_some(reply))
    }

    /// Waits until the program is reading again, by sending the space that the next request may begin with. Whatever
    /// it had to print is out by then, and so cannot be taken for the reply to that request.
    pub async fn wait_until_listening(&mut self) {
        // A program that is already waiting takes the byte far sooner than a timer could fire.
        const EAGERNESS: Duration = Duration::from_micros(300);
        let began = Instant::now();
        let _ = self.stdin.write_all(b" ").await;
        while bytes_in_pipe(&self.stdin) > 0 && !self.process.has_exited() {
            if began.elapsed() < EAGERNESS {
                std::thread::yield_now();
                tokio::task::yield_now().await;
            } else {
                sleep(Duration::from_millis(1)).await;
            }
        }
    }

    /// Whether it has printed anything but blank lines since its last reply.
    pub async fn has_said_more(&mut self) -> bool {
        if self.stdout.buffer().is_empty() && bytes_in_pipe(self.stdout.get_ref()) == 0 {
            return false;
        }
        let Ok(waiting) = self.stdout.fill_buf().await else {
            return true;
        };
        if !waiting.trim_ascii().is_empty() {
            return true;
        }
        let blanks = waiting.len();
        self.stdout.consume(blanks);
        bytes_in_pipe(self.stdout.get_ref()) > 0
    }

    pub fn has_exited(&mut self) -> bool {
        self.process.has_exited()
    }

    /// The end of its input is the program's cue to flush and exit. What is left of it after a second is killed.
    pub async fn finish(mut self) -> Result<(), Fault> {
        drop(self.stdin);
        let mut rest = Vec::new();
        let mut output = self.stdout.take(MAX_REPLY_BYTES as u64);
        let ending = async { tokio::join!(output.read_to_end(&mut rest), self.process.exit()) };
        let _ = timeout(Duration::from_secs(1), ending).await;
        // With a reply to spare, some turn was graded on a line that was not its own, or not its last.
        match rest.split(|byte| *byte == b'\n').find(|line| is_reply(line)) {
            Some(spare) => Err(Fault::unreadable("the program printed more than one reply for a turn")
                .with_detail(String::from_utf8_lossy(spare))),
            None => Ok(()),
        }
    }
}

/// How many bytes have been written and not yet read. Only Linux tells the writing end.
#[cfg(unix)]
fn bytes_in_pipe(pipe: &impl std::os::fd::AsRawFd) -> libc::c_int {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the descriptor is open, and FIONREAD writes one `c_int`.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut bytes) };
    bytes
}

#[cfg(not(unix))]
fn bytes_in_pipe<T>(_: &T) -> i32 {
    0
}
