use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Exit, command_line, print};
use crate::privacy::Content;
use crate::report::github::Actions;
use crate::report::html::Page;
use crate::report::problems::Explainer;
use crate::report::progress::note;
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
    let (content, output) = (Content::for_export()?, args.output.as_deref());
    output.into_iter().try_for_each(store::ensure_outside_archive)?;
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
    match output {
        Some(output) => save(output, &text).map(|()| Exit::Success),
        None => print(text),
    }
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
    store::read_results(&store::archive_path(&name.run_id))
        .ok()
        .filter(|kept| kept.execution_id == name.execution_id)
}

fn html(args: &Args, run: &Results, baseline: Option<&Results>) -> Result<Exit> {
    args.output
        .iter()
        .try_for_each(|output| ensure_outside_results(output, run))?;
    let baseline_name = args.baseline.as_deref().or(baseline.map(|baseline| &*baseline.run_id));
    let show = [Some(args.run.as_deref().unwrap_or(run.run_id.short())), baseline_name]
        .map(|name| command_line(["show"].into_iter().chain(name)));
    let page = Page::new(run, baseline, show)?;
    let path = match &args.output {
        Some(output) => store::write_output(output, |out| page.write(out)).map(|()| output.clone())?,
        None => store::write_private(run, "report.html", |out| page.write(out))?,
    };
    if path == Path::new("/dev/stdout") {
        return Ok(Exit::Success);
    }
    print(format!("{}\n", printable(&path.to_string_lossy())))
}

/// People commit and upload that folder, trusting that it holds no conversation.
fn ensure_outside_results(output: &Path, run: &Results) -> Result<()> {
    let results = store::default_output(&run.run_id, None).with_file_name("");
    let (output, folder) = (std::path::absolute(output)?, store::real_path(&results)?);
    ensure!(
        !store::real_path(output.parent().unwrap_or(&output))?.starts_with(folder),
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
        junit
            .as_deref()
            .into_iter()
            .try_for_each(store::ensure_outside_archive)?;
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
            let annotated = actions.annotations(run, &mut explainer).and_then(print).map(drop);
            for error in [annotated, actions.summarize(run, &mut explainer)]
                .into_iter()
                .filter_map(Result::err)
            {
                note(&format!("warning: {}", printable(&format!("{error:#}"))));
            }
        }
        Ok(())
    }
}
