use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Exit, command_line, print};
use crate::privacy::Content;
use crate::report::github::Actions;
use crate::report::html::{Page, Side};
use crate::report::problems::Explainer;
use crate::report::progress::warn;
use crate::report::text::printable;
use crate::report::{junit, markdown};
use crate::results::compare::Comparison;
use crate::results::{Results, Verdict};
use crate::run::{State, Stop};
use crate::store;

const EXAMPLES: &str = "\
Examples:
  agentops-eval report candidate --baseline baseline --format html
  agentops-eval report candidate --format markdown > comment.md
  agentops-eval report results/results.json --format junit --output junit.xml";

/// Write a run as HTML, Markdown or JUnit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run id or a results file [default: the latest run]
    run: Option<String>,
    /// Compare with this run [default: the baseline that the run was given]
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// What to write
    #[arg(long, default_value = "html")]
    format: Format,
    /// Write it here [default: beside the journal for HTML, otherwise stdout]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One page with every conversation, for a browser
    Html,
    /// A summary that fits a pull request comment
    Markdown,
    /// XML for a CI system's test view
    Junit,
}

pub fn run(args: Args) -> Result<Exit> {
    let content = Content::for_export()?;
    if let Some(output) = &args.output {
        store::ensure_outside_archive(output)?;
    }
    let mut run = store::open_latest(&store::given_or_latest(args.run.as_deref())?)?;
    let baseline = args.baseline.as_deref().map(store::open_finished).transpose()?;
    if let Some(baseline) = &baseline {
        run = compare(run, baseline)?;
    }

    let text = match args.format {
        Format::Html => return html(&args, &run, baseline.or_else(|| own_baseline(&run)).as_ref()),
        Format::Markdown => markdown::render(&run, &mut Explainer::new(&run, content)?, markdown::COMMENT_BYTES)?,
        Format::Junit => junit::render(&run, &mut Explainer::new(&run, content)?)?,
    };
    let Some(output) = &args.output else {
        return print(text);
    };
    save(output, &text)?;
    Ok(Exit::Success)
}

/// Gives `run` the verdict of its gate and of this comparison, in place of any earlier one.
fn compare(mut run: Results, baseline: &Results) -> Result<Results> {
    let Err(error) = Comparison::of(baseline, &run) else {
        let completed_at = run.completed_at;
        let compared = State::from(run).into_results(&Stop::Done, Some(baseline));
        return Ok(Results {
            completed_at,
            ..compared
        });
    };
    // A green report would claim that there was no regression.
    if run.verdict == Verdict::Pass {
        return Err(error);
    }
    let why = if run.is_finished() {
        error.to_string()
    } else {
        format!("not compared with {}", baseline.run_id)
    };
    run.reasons.retain(|reason| *reason != why);
    run.reasons.push(why);
    run.comparison = None;
    Ok(run)
}

/// The baseline that `run` was compared with, if that very run is still kept.
fn own_baseline(run: &Results) -> Option<Results> {
    let name = &run.comparison.as_ref()?.baseline;
    let kept = store::read_results(&store::archive_path(&name.run_id)).ok()?;
    (kept.execution_id == name.execution_id).then_some(kept)
}

fn html(args: &Args, run: &Results, baseline: Option<&Results>) -> Result<Exit> {
    let page = page(args, run, baseline)?;
    let path = match &args.output {
        Some(output) => {
            ensure_outside_results(output, run)?;
            store::write_output(output, |out| page.write(out))?;
            output.clone()
        }
        None => store::write_private(run, "report.html", |out| page.write(out))?,
    };
    if path == Path::new("/dev/stdout") {
        return Ok(Exit::Success);
    }
    print(format!("{}\n", printable(&path.to_string_lossy())))
}

fn page<'a>(args: &Args, run: &'a Results, baseline: Option<&'a Results>) -> Result<Page<'a>> {
    let side = |run: &'a Results, name: &str| Side::new(run, command_line(["show", name]));
    let mut plan = run.plan.clone();
    let mut baseline_side = None;
    if let Some(baseline) = baseline {
        let name = args.baseline.as_deref().unwrap_or(baseline.run_id.short());
        baseline_side = Some(side(baseline, name)?);
        plan.baseline.get_or_insert(name.into());
    }
    let resume = command_line(plan.resume_arguments(&run.run_id).iter().map(String::as_str));
    let name = args.run.as_deref().unwrap_or(run.run_id.short());
    Ok(Page::new(side(run, name)?, baseline_side, resume))
}

/// People commit and upload that folder, trusting that it holds no conversation.
fn ensure_outside_results(output: &Path, run: &Results) -> Result<()> {
    let results = store::default_output(&run.run_id, None).with_file_name("");
    let output = std::path::absolute(output)?;
    let folder = store::real_path(output.parent().unwrap_or(&output))?;
    ensure!(
        !folder.starts_with(store::real_path(&results)?),
        "the HTML report holds conversations, which are kept out of {}; choose another --output",
        results.display()
    );
    Ok(())
}

fn save(path: &Path, text: &str) -> Result<()> {
    store::write_output(path, |out| out.write_all(text.as_bytes()))
}

/// The reports that `run`, `rescore` and `merge` write by themselves.
pub struct AfterRun {
    junit: Option<PathBuf>,
    actions: Option<Actions>,
    content: Content,
}

impl AfterRun {
    /// Reads the settings before any agent is called.
    pub fn new(junit: Option<PathBuf>) -> Result<Self> {
        if let Some(path) = &junit {
            store::ensure_outside_archive(path)?;
        }
        Ok(Self {
            junit,
            actions: Actions::from_env(),
            content: Content::for_export()?,
        })
    }

    pub fn write(&self, run: &Results) -> Result<()> {
        if self.junit.is_none() && self.actions.is_none() {
            return Ok(());
        }
        let mut explainer = Explainer::new(run, self.content)?;
        if let Some(path) = &self.junit {
            save(path, &junit::render(run, &mut explainer)?)?;
        }
        if let Some(actions) = &self.actions {
            // Nobody asked for these two by name, so trouble with them leaves the verdict alone.
            if let Err(error) = actions.annotations(run, &mut explainer).and_then(print) {
                warn(&format!("{error:#}"));
            }
            if let Err(error) = actions.summarize(run, &mut explainer) {
                warn(&format!("{error:#}"));
            }
        }
        Ok(())
    }
}
