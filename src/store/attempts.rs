//! Each run name has a file that lists its attempts, one execution id a line, with a `+` behind one that finished.
//! The file is also the name's lock.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use uuid::Uuid;

use super::files::{DiskError, private_file, private_folder, stems};
use super::{ARCHIVE, JOURNALS, Journal, archive_path, default_output};
use crate::results::{Results, RunId, Shard};

const SUFFIX: &str = ".attempts";
const UNNAMED_RUNS_KEPT: usize = 20;

fn list_name(run_id: &str, shard: Option<Shard>) -> String {
    shard.map_or(run_id.into(), |shard| {
        format!("{run_id}~{}-of-{}", shard.index, shard.count)
    })
}

fn list_path(name: &str) -> PathBuf {
    Path::new(JOURNALS).join(format!("{name}{SUFFIX}"))
}

#[derive(Clone, Copy)]
struct Attempt {
    id: Uuid,
    finished: bool,
}

fn read(path: &Path) -> Vec<Attempt> {
    let attempt = |line: &str| {
        Some(Attempt {
            id: line.trim_end_matches('+').parse().ok()?,
            finished: line.ends_with('+'),
        })
    };
    fs::read_to_string(path)
        .unwrap_or_default()
        .lines()
        .filter_map(attempt)
        .collect()
}

/// The latest attempt under a name, by itself or as a shard.
pub fn latest(run_id: &RunId) -> Option<Uuid> {
    let names = stems(JOURNALS, SUFFIX)
        .into_iter()
        .filter(|name| name.split('~').next() == Some(run_id));
    names.filter_map(|name| Some(read(&list_path(&name)).pop()?.id)).max()
}

/// The sole right to run under one name and shard. It ends with the process, however that ends.
pub struct Claim {
    list: File,
    path: PathBuf,
    shard: Option<Shard>,
    attempts: Vec<Attempt>,
}

impl Claim {
    pub fn take(run_id: &RunId, shard: Option<Shard>) -> Result<Self> {
        private_folder("")?;
        let path = list_path(&list_name(run_id, shard));
        let list = private_file(&path)?;
        match list.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "`{run_id}`{} is already running in this folder",
                shard.map(|shard| format!(" shard {shard}")).unwrap_or_default()
            ),
            // A file system without locks can still hold a run.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self {
                attempts: read(&path),
                list,
                path,
                shard,
            }),
        }
    }

    /// The latest attempt that got as far as a journal, unless it finished and another has been made since.
    pub fn resumable(&self) -> Option<Uuid> {
        let (later, attempt) = self
            .attempts
            .iter()
            .rev()
            .enumerate()
            .find(|(_, attempt)| Journal::exists(attempt.id))?;
        (later == 0 || !attempt.finished).then_some(attempt.id)
    }

    /// From here on, an earlier run of this name is no longer its latest.
    pub fn record(&mut self, id: Uuid) -> Result<()> {
        self.append(Attempt { id, finished: false })
    }

    /// An attempt that cannot begin is still the latest, so that no command takes an older run for it.
    pub fn unless_failed<T>(&mut self, step: Result<T>) -> Result<T> {
        step.or_else(|error| self.record(Uuid::now_v7()).and(Err(error)))
    }

    fn append(&mut self, attempt: Attempt) -> Result<()> {
        self.attempts.push(attempt);
        let line = format!("\n{}{}", attempt.id, if attempt.finished { "+" } else { "" });
        self.list
            .write_all(line.as_bytes())
            .with_context(|| DiskError(self.path.clone()))
    }

    /// Removes the journals of the attempts that `run` replaces. A merged run takes its shards' journals over.
    pub(super) fn replace_earlier(&mut self, run: &Results) -> Result<()> {
        let kept: Vec<Uuid> = run.merged_from.iter().copied().chain([run.execution_id]).collect();
        let merged = run
            .selection
            .shard
            .map(|_| read(&list_path(&run.run_id)))
            .unwrap_or_default();
        let is_replaced = |id: &Uuid| !kept.contains(id) && merged.iter().all(|attempt| attempt.id != *id);
        self.attempts
            .drain(..)
            .map(|attempt| attempt.id)
            .filter(is_replaced)
            .for_each(Journal::remove);
        self.list.set_len(0).with_context(|| DiskError(self.path.clone()))?;
        kept.into_iter()
            .try_for_each(|id| self.append(Attempt { id, finished: true }))?;
        self.prune_unnamed()
    }

    /// A shard is counted only among the runs of that same shard, so that it never removes its siblings.
    pub(super) fn prune_unnamed(&self) -> Result<()> {
        let shard = self.shard;
        let archived = shard.map_or_else(|| stems(ARCHIVE, ".json"), |_| Vec::new());
        let names = archived
            .into_iter()
            .chain(stems(JOURNALS, &(list_name("", shard) + SUFFIX)));
        let ids: BTreeSet<Uuid> = names.filter_map(|name| name.parse().ok()).collect();
        if ids.len() <= UNNAMED_RUNS_KEPT {
            return Ok(());
        }
        for id in ids
            .into_iter()
            .rev()
            .filter(|id| is_unnamed(*id, shard))
            .skip(UNNAMED_RUNS_KEPT)
        {
            if let Ok(claim) = Self::take(&id.into(), shard) {
                claim.attempts.iter().for_each(|attempt| Journal::remove(attempt.id));
                let _ = (fs::remove_file(kept_at(id, shard)), fs::remove_file(&claim.path));
            }
        }
        Ok(())
    }
}

fn kept_at(id: Uuid, shard: Option<Shard>) -> PathBuf {
    if shard.is_some() {
        default_output(&id.into(), shard)
    } else {
        archive_path(&id.into())
    }
}

/// A user may name a run with a UUID too. Only ours is also the run's execution id.
fn is_unnamed(id: Uuid, shard: Option<Shard>) -> bool {
    let mut head = String::new();
    match File::open(kept_at(id, shard)).and_then(|file| file.take(200).read_to_string(&mut head)) {
        Ok(_) => head.contains(&format!("\"execution_id\": \"{id}\"")),
        Err(_) => read(&list_path(&list_name(&id.to_string(), shard)))
            .iter()
            .any(|attempt| attempt.id == id),
    }
}
