//! Child processes that leave nothing behind.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Surroundings;
use crate::conversation::{Fault, FaultKind};
use crate::setting::{Argv, Period};
use crate::{environment, template};

/// How long an agent may take to become ready, unless the suite says.
pub const START_TIMEOUT: Period = Period(Duration::from_secs(60));
const TAIL_BYTES: usize = 8 << 10;
const TAIL_LINES: usize = 12;

/// A child and all that it starts. Dropping it kills the whole group.
pub struct Process {
    child: Box<dyn ChildWrapper>,
    tail: Arc<Mutex<VecDeque<u8>>>,
    /// The tasks that move its input and its logs.
    pumps: Vec<JoinHandle<()>>,
    #[cfg(unix)]
    _watch: Option<super::reaper::Watch>,
}

impl Process {
    /// Runs `argv` in `folder`, with the harness's whole environment.
    pub fn script(argv: &Argv, folder: &Path, facts: &WorkerFacts) -> Result<Self, Fault> {
        let mut command = command(&argv.program, folder);
        command
            .args(&argv.args)
            .envs(environment::agent_telemetry())
            .envs(facts.variables());
        Self::spawn(command, &argv.program)
    }

    /// Runs an agent in its worker's surroundings, without the harness's own settings and keys.
    pub fn agent(
        argv: &Argv,
        port: Option<u16>,
        env: &BTreeMap<String, String>,
        surroundings: &Surroundings,
    ) -> Result<Self, Fault> {
        let facts = WorkerFacts::of(surroundings, port)?;
        let mut placeholders = facts.placeholders();
        for (name, value) in &surroundings.placeholders {
            placeholders.push((name, value.clone()));
        }
        let fill = |text: &String| template::fill_known(text, &placeholders);

        let mut command = command(&argv.program, &surroundings.folder);
        command.args(argv.args.iter().map(fill)).envs(facts.variables());
        withhold(&mut command, &surroundings.withheld);
        route_telemetry(&mut command, surroundings.trace_receiver.as_deref(), env);
        command.envs(env.iter().map(|(name, value)| (name, fill(value))));
        command.envs(surroundings.variables.iter().cloned());
        Self::spawn(command, &argv.program)
    }

    fn spawn(command: Command, program: &str) -> Result<Self, Fault> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command
            .wrap(process_wrap::tokio::KillOnDrop)
            .wrap(process_wrap::tokio::JobObject);
        #[cfg(target_os = "linux")]
        command.wrap(process_wrap::tokio::PropagateThreadDeath::default());
        let child = command
            .spawn()
            .map_err(|error| cannot(&format!("start `{program}`"), &error))?;
        let mut process = Self {
            #[cfg(unix)]
            _watch: child.id().map(super::reaper::Watch::of_group),
            child,
            tail: Arc::default(),
            pumps: Vec::new(),
        };
        let stderr = process.child.stderr().take();
        process.keep_tail_of(stderr);
        Ok(process)
    }

    pub fn pipes(&mut self) -> Result<(ChildStdin, ChildStdout), Fault> {
        let pipes = self.child.stdin().take().zip(self.child.stdout().take());
        pipes.ok_or_else(|| Fault::new(FaultKind::Misconfigured, "the process has no pipes"))
    }

    pub fn stdout(&mut self) -> Result<ChildStdout, Fault> {
        let stdout = self.child.stdout().take();
        stdout.ok_or_else(|| Fault::new(FaultKind::Misconfigured, "the process has no pipes"))
    }

    /// Gives the process all of its input. It need not read it.
    pub fn feed(&mut self, input: String) {
        if let Some(mut stdin) = self.child.stdin().take() {
            self.pumps.push(tokio::spawn(async move {
                let _ = stdin.write_all(input.as_bytes()).await;
            }));
        }
    }

    /// Waits for a script or a hook to exit with status 0.
    pub async fn succeed(&mut self) -> Result<(), Fault> {
        match self.exit().await {
            Some(status) if status.success() => Ok(()),
            _ => Err(self.post_mortem(FaultKind::Ungradable, "it failed").await),
        }
    }

    /// For a server, whose standard output is a log too.
    pub fn log_stdout(&mut self) {
        let stdout = self.child.stdout().take();
        self.keep_tail_of(stdout);
    }

    fn keep_tail_of(&mut self, output: Option<impl AsyncRead + Unpin + Send + 'static>) {
        let (Some(mut output), tail) = (output, self.tail.clone()) else {
            return;
        };
        self.pumps.push(tokio::spawn(async move {
            let mut chunk = vec![0; TAIL_BYTES];
            while let Ok(length @ 1..) = output.read(&mut chunk).await {
                let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
                tail.extend(&chunk[..length]);
                let excess = tail.len().saturating_sub(TAIL_BYTES);
                tail.drain(..excess);
            }
        }));
    }

    /// The last lines that the process logged.
    pub fn tail(&self) -> String {
        let bytes: Vec<u8> = self
            .tail
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .copied()
            .collect();
        let text = String::from_utf8_lossy(&bytes);
        // A first line cut by the size limit could hold the end of a key.
        let lines: Vec<&str> = text.lines().skip(usize::from(bytes.len() == TAIL_BYTES)).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.inner_mut().try_wait().is_ok_and(|status| status.is_some())
    }

    /// Waits for the process itself to exit, but not for its children.
    pub async fn exit(&mut self) -> Option<ExitStatus> {
        self.child.inner_mut().wait().await.ok()
    }

    /// Asks the group to end, and kills what is left after a moment.
    #[cfg_attr(not(unix), allow(unused_mut))]
    pub async fn terminate(mut self) {
        #[cfg(unix)]
        if self.child.signal(libc::SIGTERM).is_ok() {
            let _ = timeout(Duration::from_secs(2), self.exit()).await;
        }
    }

    /// Says how a process ended that should not have, with its last output.
    pub async fn post_mortem(&mut self, kind: FaultKind, what: &str) -> Fault {
        const GRACE: Duration = Duration::from_millis(500);
        let status = timeout(GRACE, self.exit()).await.ok().flatten();
        let _ = self.child.start_kill();
        let _ = timeout(GRACE, futures_util::future::join_all(self.pumps.drain(..))).await;
        let status = status.map_or_else(|| "it closed its output".into(), |status| status.to_string());
        Fault::new(kind, format!("{what} ({status})")).with_detail(self.tail())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Fails only when the group is gone already.
        let _ = self.child.start_kill();
        for pump in &self.pumps {
            pump.abort();
        }
    }
}

/// What every child of a worker is told, each as a placeholder and as a variable.
#[derive(Default)]
pub struct WorkerFacts(Vec<Fact>);

struct Fact {
    placeholder: &'static str,
    variable: &'static str,
    value: String,
}

impl WorkerFacts {
    pub fn of(surroundings: &Surroundings, port: Option<u16>) -> Result<Self, Fault> {
        let fact = |placeholder, variable, value| Fact {
            placeholder,
            variable,
            value,
        };
        let mut facts = vec![
            fact(
                "scratch",
                "SCRATCH_DIR",
                surroundings.scratch.path()?.display().to_string(),
            ),
            fact("worker", "WORKER_NUMBER", surroundings.worker.to_string()),
        ];
        if let Some(port) = port {
            facts.push(fact("port", "PORT", port.to_string()));
        }
        Ok(Self(facts))
    }

    pub fn fill_in(&self, argv: &Argv) -> Argv {
        let placeholders = self.placeholders();
        let fill = |text: &String| template::fill_known(text, &placeholders);
        Argv {
            program: argv.program.clone(),
            args: argv.args.iter().map(fill).collect(),
        }
    }

    fn placeholders(&self) -> Vec<(&str, String)> {
        self.0
            .iter()
            .map(|fact| (fact.placeholder, fact.value.clone()))
            .collect()
    }

    fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|fact| (fact.variable, fact.value.as_str()))
    }
}

/// Removes the harness's own settings, and every variable that holds one of `keys`.
fn withhold(command: &mut Command, keys: &[String]) {
    for (name, value) in std::env::vars_os() {
        let value = value.to_string_lossy();
        let is_key = |key: &String| value.trim().len() >= 8 && (key.ends_with(value.trim()) || value.contains(key));
        if name.to_string_lossy().starts_with("EVAL_") || keys.iter().any(is_key) {
            command.env_remove(name);
        }
    }
}

/// The agent's spans go to the `receiver`, or where the suite's `env` says, or nowhere.
fn route_telemetry(command: &mut Command, receiver: Option<&str>, env: &BTreeMap<String, String>) {
    if let Some(receiver) = receiver {
        command
            .envs(environment::agent_telemetry().filter(|(name, _)| !routes_telemetry(name)))
            .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{receiver}/v1/traces"))
            .env("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf")
            .env("OTEL_TRACES_EXPORTER", "otlp")
            .env("OTEL_METRICS_EXPORTER", "none")
            .env("OTEL_LOGS_EXPORTER", "none")
            .env("OTEL_BSP_SCHEDULE_DELAY", "50")
            // OpenInference makes an attribute of each field of each message, and soon passes the default of 128.
            .env("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "10000");
    } else if env.keys().any(|name| name.starts_with("OTEL_")) {
        command.envs(environment::agent_telemetry());
    } else {
        command
            .env("OTEL_SDK_DISABLED", "true")
            .envs(["TRACES", "METRICS", "LOGS"].map(|signal| (format!("OTEL_{signal}_EXPORTER"), "none")));
    }
}

/// The file that holds a command's code: `check.py` in `python3 check.py orders.db` and in `./check.py orders.db`.
pub fn program_file(argv: &Argv, folder: &Path) -> Option<PathBuf> {
    let program = folder.join(&argv.program);
    // A program in `bin` is taken for an interpreter, such as `.venv/bin/python`.
    let is_installed = program
        .parent()
        .is_some_and(|parent| parent.ends_with("bin") || parent.ends_with("Scripts"));
    if program.is_file() && !is_installed {
        return Some(program);
    }
    let mut arguments = argv.args.iter().map(|argument| folder.join(argument));
    arguments.find(|path| path.is_file())
}

fn command(program: &str, folder: &Path) -> Command {
    let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_else(|_| folder.into());
    let mut command = Command::new(if program.contains('/') {
        folder.join(program)
    } else {
        program.into()
    });
    command
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Whether a variable could send the agent's spans elsewhere, or drop them.
fn routes_telemetry(name: &std::ffi::OsStr) -> bool {
    ["EXPORTER", "SAMPLER", "SDK_DISABLED"]
        .iter()
        .any(|word| name.to_string_lossy().contains(word))
}

fn cannot(action: &str, error: &std::io::Error) -> Fault {
    Fault::new(FaultKind::Misconfigured, format!("cannot {action}: {error}"))
}
