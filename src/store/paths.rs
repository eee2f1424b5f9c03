//! Where things are kept, relative to the working directory.

use std::path::{Path, PathBuf};

use crate::results::{RunId, Shard};

pub const RESULTS: &str = "results";
pub const ARCHIVE: &str = "results/runs";
pub const JOURNALS: &str = ".eval";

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
