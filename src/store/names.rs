//! The names of the runs in this folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context as _, Result, bail};

use super::executions;
use super::files::stems;
use super::paths::{ARCHIVE, archive_path};
use crate::results::RunId;

/// The most recently run first. A run that was only copied in counts from when its file was written.
pub fn run_names() -> Vec<RunId> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let mut times: BTreeMap<RunId, Option<SystemTime>> = BTreeMap::new();
    for (run_id, list) in executions::lists() {
        let time = times.entry(run_id).or_default();
        *time = modified(&list).max(*time);
    }
    for run_id in stems(ARCHIVE, ".json").iter().filter_map(|name| name.parse().ok()) {
        let time = modified(&archive_path(&run_id));
        times.entry(run_id).or_insert(time);
    }
    let mut names: Vec<(Option<SystemTime>, RunId)> = times.into_iter().map(|(name, time)| (time, name)).collect();
    names.sort_unstable();
    names.into_iter().rev().map(|(_, name)| name).collect()
}

/// `run` if it is given, and otherwise the name of the latest run.
pub fn given_or_latest(run: Option<&str>) -> Result<String> {
    if let Some(run) = run {
        return Ok(run.into());
    }
    let names = run_names();
    let latest = names
        .first()
        .context("there is no run in this folder yet; make one, or give the path of a results file")?;
    Ok(latest.short().into())
}

/// The whole name of the unnamed run whose [short id](RunId::short) this is. Any other name is returned as it is.
pub fn expand(name: RunId) -> Result<RunId> {
    if !name.could_be_short_id() {
        return Ok(name);
    }
    let mut matching = run_names();
    matching.retain(|known| known.short() == &*name);
    match matching.as_slice() {
        [only] => Ok(only.clone()),
        [first, second, ..] if !matching.contains(&name) => bail!("`{name}` is short for both {first} and {second}"),
        _ => Ok(name),
    }
}
