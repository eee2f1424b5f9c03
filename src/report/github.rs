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
        (variable("GITHUB_ACTIONS")? == "true").then(|| Self {
            summary: variable("GITHUB_STEP_SUMMARY").map(PathBuf::from),
            workspace: variable("GITHUB_WORKSPACE").unwrap_or_else(|| ".".into()).into(),
        })
    }

    /// Appends the run's Markdown, in the room that the step's earlier commands have left.
    pub fn summarize(&self, run: &Results, explainer: &mut Explainer) -> Result<()> {
        let Some(path) = &self.summary else { return Ok(()) };
        let mut append = || {
            let mut file = OpenOptions::new().create(true).append(true).open(path)?;
            let room = SUMMARY_BYTES.saturating_sub(file.metadata()?.len() + 1) as usize;
            let text = markdown::render(run, explainer, room.min(markdown::COMMENT_BYTES))?;
            ensure!(!text.is_empty(), "it is full");
            Ok(file.write_all(format!("\n{text}").as_bytes())?)
        };
        append().with_context(|| format!("cannot add to the job summary {}", path.display()))
    }

    /// Workflow commands, for stdout. Failures that the gate allows are warnings.
    pub fn annotations(&self, run: &Results, explainer: &mut Explainer) -> Result<String> {
        let is_red = matches!(run.verdict, Verdict::Fail | Verdict::Incomplete);
        let mut out = String::new();
        if is_red {
            let (word, reasons) = problems::verdict(run);
            let title = property(&format!("{word} {}", run.run_id));
            line!(out, "::error title={title}::{}", data(&printable(&reasons.join("; "))));
        }
        let level = if is_red { "error" } else { "warning" };
        for FailedCheck { failure, rows } in problems::failed_checks(run)
            .iter()
            .take(ANNOTATIONS - usize::from(is_red))
        {
            let others = if rows.len() > 1 {
                format!(" and {}", counted(rows.len() - 1, "more sample"))
            } else {
                String::new()
            };
            let title = property(&format!("{}{others} failed {}", rows[0].id, failure.check));
            let place = self
                .path_of(&failure.file)
                .map(|path| format!("file={},line={},", property(&path), failure.line));
            let message = data(explainer.check(rows[0], failure)?.trim());
            line!(out, "::{level} {}title={title}::{message}", place.unwrap_or_default());
        }
        Ok(out)
    }

    /// A file as the repository knows it, wherever in the workspace we run. `None` if it is not in there.
    fn path_of(&self, file: &str) -> Option<String> {
        let (file, workspace) = (
            fs::canonicalize(Path::new(file)).ok()?,
            fs::canonicalize(&self.workspace).ok()?,
        );
        let parts: Vec<_> = file
            .strip_prefix(workspace)
            .ok()?
            .iter()
            .map(|part| part.to_string_lossy())
            .collect();
        Some(parts.join("/"))
    }
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&printable(text)).replace(':', "%3A").replace(',', "%2C")
}
