//! GitHub Actions: the job summary, and annotations on the lines of the checks that failed.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use super::markdown;
use super::problems::{self, Explainer, FailedCheck};
use super::text::{line, printable};
use crate::environment::variable;
use crate::results::{Results, Verdict, counted};

/// GitHub drops a step's whole summary when it is any larger.
const SUMMARY_BYTES: u64 = 1 << 20;
/// GitHub shows this many of a step's errors, and as many warnings.
const ANNOTATIONS: usize = 10;

pub struct Actions {
    summary: Option<PathBuf>,
    workspace: PathBuf,
}

impl Actions {
    /// `None` anywhere but in a workflow.
    pub fn from_env() -> Option<Self> {
        if variable("GITHUB_ACTIONS")? != "true" {
            return None;
        }
        Some(Self {
            summary: variable("GITHUB_STEP_SUMMARY").map(PathBuf::from),
            workspace: variable("GITHUB_WORKSPACE").unwrap_or_else(|| ".".into()).into(),
        })
    }

    /// Appends the run's Markdown, in the room that the step's earlier commands have left.
    pub fn summarize(&self, run: &Results, explainer: &mut Explainer) -> Result<()> {
        let Some(path) = &self.summary else { return Ok(()) };
        append_summary(path, run, explainer)
            .with_context(|| format!("cannot add to the job summary {}", path.display()))
    }

    /// Workflow commands, for stdout. Failures that the gate allows are warnings.
    pub fn annotations(&self, run: &Results, explainer: &mut Explainer) -> Result<String> {
        let mut out = String::new();
        let mut level = "warning";
        let mut room = ANNOTATIONS;
        if matches!(run.verdict, Verdict::Fail | Verdict::Incomplete) {
            let title = property(&format!("{} {}", problems::verdict_word(run), run.run_id.short()));
            let reasons = data(&printable(&problems::reasons(run).join("; ")));
            line!(out, "::error title={title}::{reasons}");
            level = "error";
            room -= 1;
        }
        let failed = problems::failed_checks(run).into_iter().map(|check| (level, check));
        let warned = problems::warnings(run).into_iter().map(|check| ("warning", check));
        for (level, check) in failed.chain(warned).take(room) {
            let message = data(explainer.check(check.rows[0], check.failure)?.trim());
            line!(out, "::{level} {}::{message}", self.properties(&check));
        }
        Ok(out)
    }

    fn properties(&self, FailedCheck { failure, rows }: &FailedCheck) -> String {
        let mut who = rows[0].id.clone();
        if rows.len() > 1 {
            who += &format!(" and {}", counted(rows.len() - 1, "more sample"));
        }
        let title = property(&format!("{who} failed {}", failure.check));
        match self.path_of(&failure.file) {
            Some(path) => format!("file={},line={},title={title}", property(&path), failure.line),
            None => format!("title={title}"),
        }
    }

    /// A file as the repository knows it, wherever in the workspace we run. `None` if it is not in there.
    fn path_of(&self, file: &str) -> Option<String> {
        let file = fs::canonicalize(file).ok()?;
        let workspace = fs::canonicalize(&self.workspace).ok()?;
        let inside = file.strip_prefix(workspace).ok()?;
        let parts: Vec<_> = inside.iter().map(|part| part.to_string_lossy()).collect();
        Some(parts.join("/"))
    }
}

fn append_summary(path: &Path, run: &Results, explainer: &mut Explainer) -> Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let room = SUMMARY_BYTES.saturating_sub(file.metadata()?.len() + 1) as usize;
    let text = markdown::render(run, explainer, room.min(markdown::COMMENT_BYTES))?;
    ensure!(!text.is_empty(), "it is full");
    Ok(file.write_all(format!("\n{text}").as_bytes())?)
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&printable(text)).replace(':', "%3A").replace(',', "%2C")
}
