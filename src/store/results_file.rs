//! Reading and writing one results file.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;

use super::files::{real_path, write_output};
use super::json::write_json;
use super::paths::ARCHIVE;
use crate::results::{Execution, Plan, Results, SCHEMA_VERSION};

pub fn read_results(path: &Path) -> Result<Results> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
    }

    let name = path.display();
    let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let parsed = serde_json::from_str::<Results>(&text);
    let version = match &parsed {
        Ok(results) => results.schema_version,
        Err(_) => serde_json::from_str(&text).map_or(0, |file: Versioned| file.schema_version),
    };
    if version > SCHEMA_VERSION {
        bail!(
            "{name} is in format {version}, from a later release of agentops-eval; this one reads up to {SCHEMA_VERSION}"
        );
    }

    let mut results = parsed.with_context(|| format!("{name} is not a results file"))?;
    if !results.plan.takes_rounds() {
        let numbers = results.cases.iter().map(|row| row.sample);
        results.plan.repeat = numbers.fold(results.plan.repeat, u32::max);
    }
    results.summarize();
    let doubled = results.cases.array_windows().any(|[a, b]| a.key() == b.key());
    ensure!(
        !doubled && results.cases.len() <= results.plan.expected_case_samples,
        "{name} has a sample twice, or more samples than it expects"
    );
    Ok(results)
}

pub fn write_results(path: &Path, results: &Results) -> Result<()> {
    write_output(path, |out| write_json(out, results))
}

/// Makes sure that no earlier verdict is left where this execution's will go.
pub fn withdraw_verdict(output: &Path, execution: &Execution) -> Result<()> {
    ensure_outside_archive(output)?;
    // A device or pipe holds no verdict.
    if output.exists() && !output.is_file() {
        return Ok(());
    }
    let not_ended = Results::not_ended(execution.clone(), Plan::default());
    let Err(error) = write_results(output, &not_ended) else {
        return Ok(());
    };
    // A full disk, or a folder that is not ours, stops the run. The file itself may still be ours to overwrite.
    if let Ok(file) = File::create(output) {
        let _ = write_json(&mut BufWriter::new(file), &not_ended);
    } else if output.exists() && fs::remove_file(output).is_err() {
        return Err(error.context(format!("{} still holds an earlier run's verdict", output.display())));
    }
    Err(error)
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
