//! Runs on disk: `results/` for what is safe to share, `.eval/` for conversations.

mod attempts;
mod files;
mod journal;
mod source;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;

pub use attempts::Claim;
pub use files::{DiskError, real_path, write_json, write_output};
pub use journal::{Journal, Record, Recording};
pub use source::source_state;

use crate::results::{Results, RunId, SCHEMA_VERSION, Shard, Verdict};
use crate::setting::suggest;

const RESULTS: &str = "results";
const ARCHIVE: &str = "results/runs";
const JOURNALS: &str = ".eval";

pub fn default_output(run_id: &RunId, shard: Option<Shard>) -> PathBuf {
    match shard {
        None => Path::new(RESULTS).join("results.json"),
        Some(Shard { index, count, .. }) => Path::new(RESULTS).join(format!("shards/{run_id}.{index}-of-{count}.json")),
    }
}

/// Where the last finished run of that name is kept.
pub fn archive_path(run_id: &RunId) -> PathBuf {
    Path::new(ARCHIVE).join(format!("{run_id}.json"))
}

/// Refuses an output that would overwrite a finished run with an unfinished one.
pub fn ensure_outside_archive(output: &Path) -> Result<()> {
    let folder = |path: &Path| real_path(path).ok();
    ensure!(
        output.parent().and_then(folder) != folder(Path::new(ARCHIVE)),
        "{ARCHIVE} is where finished runs are kept; choose another --output"
    );
    Ok(())
}

/// Writes a run that has ended, finished or not.
pub fn save(results: &Results, output: &Path, claim: &mut Claim) -> Result<()> {
    if !results.is_finished() {
        Journal::note_ending(results)?;
        write_output(output, |out| write_json(out, results))?;
        return if results.verdict == Verdict::Shard {
            claim.replace_earlier(results)
        } else {
            claim.prune_unnamed()
        };
    }
    let archive = archive_path(&results.run_id);
    files::replace(&archive, |out| write_json(out, results))?;
    write_output(output, |out| io::copy(&mut fs::File::open(&archive)?, out).map(drop))?;
    claim.replace_earlier(results)
}

pub fn read_results(path: &Path) -> Result<Results> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
    }

    let name = path.display();
    let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let parsed = serde_json::from_str::<Results>(&text);
    let version = parsed
        .as_ref()
        .map(|results| results.schema_version)
        .or_else(|_| serde_json::from_str(&text).map(|Versioned { schema_version }| schema_version));
    if let Ok(newer) = version
        && newer > SCHEMA_VERSION
    {
        bail!(
            "{name} is in format {newer}, from a later release of agentops-eval; this one reads up to {SCHEMA_VERSION}"
        );
    }
    let mut results = parsed.with_context(|| format!("{name} is not a results file"))?;
    results.repeat = results
        .cases
        .iter()
        .map(|row| row.sample)
        .fold(results.repeat, u32::max);
    results.summarize();
    let doubled = results.cases.array_windows().any(|[a, b]| a.key() == b.key());
    ensure!(
        !doubled && results.cases.len() <= results.expected_case_samples,
        "{name} has a sample twice, or more samples than it expects"
    );
    Ok(results)
}

/// The latest attempt under a run id, finished or not; or the results file at a path.
pub fn open_latest(run: &str) -> Result<Results> {
    open(run, |id, attempt| {
        Journal::read_run(attempt)?.with_context(|| unfinished(id, attempt))
    })
}

/// Like [`open_latest`], but it refuses a name whose latest attempt did not finish.
pub fn open_finished(run: &str) -> Result<Results> {
    open(run, |id, attempt| bail!(unfinished(id, attempt)))
}

fn open(run: &str, when_unfinished: impl FnOnce(&RunId, uuid::Uuid) -> Result<Results>) -> Result<Results> {
    let Ok(id) = run.parse::<RunId>() else {
        return read_results(Path::new(run));
    };
    let path = archive_path(&id);
    let archived = path.exists().then(|| read_results(&path)).transpose()?;
    // An archive that is newer than every attempt made here was copied in, from CI perhaps.
    match (attempts::latest(&id), archived) {
        (Some(attempt), archived) if archived.as_ref().is_none_or(|finished| finished.execution_id < attempt) => {
            when_unfinished(&id, attempt)
        }
        (_, Some(finished)) => Ok(finished),
        _ if Path::new(run).is_file() => read_results(Path::new(run)),
        _ => bail!(
            "there is no run `{run}` in {ARCHIVE}; {}",
            suggest(run, files::stems(ARCHIVE, ".json").iter().map(String::as_str))
        ),
    }
}

fn unfinished(id: &RunId, attempt: uuid::Uuid) -> String {
    let why =
        Journal::read_description(attempt).map_or("it never started. Run it again".into(), |run| run.why_unfinished());
    let earlier = Some(archive_path(id))
        .filter(|path| path.exists())
        .map(|path| format!(" To use its last finished run, give the path {}.", path.display()));
    format!(
        "the latest attempt at `{id}` did not finish: {why}.{}",
        earlier.unwrap_or_default()
    )
}

/// Refuses a narrowed run the name of a wider one, whose place it would take.
pub fn ensure_not_narrower(run: &Results, has_case: impl Fn(&str) -> bool) -> Result<()> {
    let (selection, path) = (&run.selection, archive_path(&run.run_id));
    if selection.scenarios.is_empty() && selection.tags.is_empty() {
        return Ok(());
    }
    // An unfinished attempt counts too, since its journal would be removed.
    let archived = path.exists().then(|| read_results(&path)).transpose()?;
    for kept in archived.into_iter().chain(open_latest(&run.run_id).ok()) {
        let is_same_selection =
            (&kept.selection.scenarios, &kept.selection.tags) == (&selection.scenarios, &selection.tags);
        let loses_nothing = is_same_selection || kept.cases.iter().all(|row| has_case(&row.id));
        ensure!(
            loses_nothing,
            "`{}` names a run with more cases than this selection; choose another --run-id",
            run.run_id
        );
    }
    Ok(())
}

/// A file of the run's own, beside its journal and as private.
pub fn write_private(
    run: &Results,
    name: &str,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<PathBuf> {
    files::replace_private(&run.execution_id.to_string(), name, |out| write(out))
}
