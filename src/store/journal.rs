//! The journal: the one record of what happened in a run.
//!
//! `run.json` is a results file that describes the run, and `samples.jsonl` has a line for each sample as it ends.
//! A later line for the same sample replaces an earlier one.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::files::{self, DiskError, write_json};
use super::{JOURNALS, read_results};
use crate::conversation::{Conversation, Fault};
use crate::digest::Digest;
use crate::privacy;
use crate::results::{Failure, Results, Row, Verdict};
use crate::score::{Miss, judge};

const RUN: &str = "run.json";
const SAMPLES: &str = "samples.jsonl";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub row: Row,
    /// Covers what the agent was given.
    pub inputs: Digest,
    pub conversation: Conversation,
    /// Expected beside actual, for each of the row's failures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub misses: Vec<Miss>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<judge::Judgement>,
    /// Why a check could not be decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grading_fault: Option<Fault>,
    /// A credential was removed, so the conversation is no longer quite the one that was graded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scrubbed: bool,
}

impl Record {
    pub fn fault(&self) -> Option<&Fault> {
        self.conversation.fault.as_ref().or(self.grading_fault.as_ref())
    }

    pub fn failures(&self) -> impl Iterator<Item = (&Failure, &Miss)> {
        self.row.failures.iter().zip(&self.misses)
    }
}

fn path(execution: Uuid, file: &str) -> PathBuf {
    Path::new(JOURNALS).join(execution.to_string()).join(file)
}

pub struct Journal {
    file: File,
    path: PathBuf,
    line: Vec<u8>,
}

impl Journal {
    /// Begins the journal of `run`, which has no rows yet; or continues it, after its last whole line.
    pub fn open(run: &Results) -> Result<Self> {
        let path = files::private_folder(&run.execution_id.to_string())?.join(SAMPLES);
        let file = files::private_file(&path)?;
        let whole_length = for_each_line(&path, |_, _| Ok(()))?;
        file.set_len(whole_length).with_context(|| DiskError(path.clone()))?;
        describe(run)?;
        Ok(Self {
            file,
            path,
            line: Vec::new(),
        })
    }

    /// Hands the record to the system in one write, so that it outlives this process.
    pub fn append(&mut self, record: &Record) -> Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, record)?;
        if privacy::holds_secret(&self.line) {
            let mut scrubbed = serde_json::to_value(record)?;
            // The row holds only the user's own names, and must stay equal to the one in the results.
            for (_, part) in scrubbed
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(name, _)| *name != "row")
            {
                privacy::scrub_json(part);
            }
            scrubbed["scrubbed"] = true.into();
            self.line = serde_json::to_vec(&scrubbed)?;
        }
        self.line.push(b'\n');
        self.file
            .write_all(&self.line)
            .with_context(|| DiskError(self.path.clone()))
    }

    pub(super) fn exists(execution: Uuid) -> bool {
        path(execution, RUN).exists()
    }

    pub(super) fn remove(execution: Uuid) {
        // What cannot be removed only takes up room.
        let _ = fs::remove_dir_all(path(execution, ""));
    }

    /// Keeps how an unfinished run ended, since it gets no place in the archive.
    pub(super) fn note_ending(run: &Results) -> Result<()> {
        describe(run)
    }

    /// The run as it was described when it began or ended.
    pub fn read_description(execution: Uuid) -> Result<Results> {
        read_results(&path(execution, RUN))
    }

    /// An unfinished run, as far as it got.
    pub(super) fn read_run(execution: Uuid) -> Result<Option<Results>> {
        let Some(mut run) = Self::exists(execution)
            .then(|| Self::read_description(execution))
            .transpose()?
        else {
            return Ok(None);
        };
        if run.cases.is_empty()
            && let Some(mut recording) = Recording::of(&run)?
        {
            recording.for_each(|record| {
                run.add(record.row);
                Ok(())
            })?;
            run.summarize();
            run.verdict = Verdict::Incomplete;
        }
        Ok(Some(run))
    }
}

fn describe(run: &Results) -> Result<()> {
    files::replace_private(&run.execution_id.to_string(), RUN, |out| write_json(out, run)).map(drop)
}

/// Calls `visit` with each whole line and its offset, and returns where they end. A torn last line was never a finished sample.
fn for_each_line(path: &Path, mut visit: impl FnMut(&[u8], u64) -> Result<()>) -> Result<u64> {
    let mut reader = BufReader::with_capacity(
        1 << 16,
        File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
    );
    let (mut line, mut offset) = (Vec::new(), 0);
    for number in 1.. {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 || !line.ends_with(b"\n") {
            break;
        }
        visit(&line, offset).with_context(|| format!("{}:{number}: the journal is damaged", path.display()))?;
        offset += line.len() as u64;
    }
    Ok(offset)
}

fn parse<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
    // A record nests an agent's JSON a few levels deeper than the agent itself could.
    let mut reader = serde_json::Deserializer::from_slice(line);
    reader.disable_recursion_limit();
    Ok(T::deserialize(&mut reader)?)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: usize,
    offset: u64,
    length: usize,
}

/// A run's journal, opened to read. It holds an index, and no conversation, in memory.
pub struct Recording {
    files: Vec<File>,
    places: HashMap<(String, u32), Place>,
}

impl Recording {
    /// `None` when the run's journal is not in this folder.
    pub fn of(run: &Results) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Line {
            row: Key,
        }
        #[derive(Deserialize)]
        struct Key {
            id: String,
            sample: u32,
        }

        let mut recording = Self {
            files: Vec::new(),
            places: HashMap::new(),
        };
        for path in run
            .merged_from
            .iter()
            .chain([&run.execution_id])
            .map(|execution| path(*execution, SAMPLES))
            .filter(|path| path.exists())
        {
            for_each_line(&path, |line, offset| {
                let Line { row } = serde_json::from_slice(line)?;
                recording.places.insert(
                    (row.id, row.sample),
                    Place {
                        file: recording.files.len(),
                        offset,
                        length: line.len(),
                    },
                );
                Ok(())
            })?;
            recording.files.push(File::open(&path)?);
        }
        Ok((!recording.places.is_empty()).then_some(recording))
    }

    pub fn get(&mut self, case: &str, sample: u32) -> Result<Option<Record>> {
        self.places
            .get(&(case.to_owned(), sample))
            .copied()
            .map(|place| self.read(place))
            .transpose()
    }

    /// Visits each sample's latest record, in the order they were written.
    pub fn for_each(&mut self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let mut places: Vec<Place> = self.places.values().copied().collect();
        places.sort_unstable();
        places.into_iter().try_for_each(|place| visit(self.read(place)?))
    }

    fn read(&mut self, place: Place) -> Result<Record> {
        let (file, mut line) = (&mut self.files[place.file], vec![0; place.length]);
        file.seek(SeekFrom::Start(place.offset))?;
        file.read_exact(&mut line)?;
        parse(&line).context("the journal is damaged")
    }
}
