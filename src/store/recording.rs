//! A run's journal, opened to read. It holds an index, and no conversation, in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context as _, Result};
use serde::Deserialize;

use super::journal::{self, SAMPLES, for_each_line};
use super::record::Record;
use crate::results::Results;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: usize,
    offset: u64,
    length: usize,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct SampleName {
    id: String,
    sample: u32,
}

#[derive(Default)]
pub struct Recording {
    files: Vec<File>,
    places: HashMap<SampleName, Place>,
}

impl Recording {
    /// `None` when the run's journal is not in this folder.
    pub fn of(run: &Results) -> Result<Option<Self>> {
        let mut recording = Self::default();
        for execution in run.plan.merged_from.iter().chain([&run.execution_id]) {
            let path = journal::path(*execution, SAMPLES);
            if path.exists() {
                recording.index(&path)?;
            }
        }
        Ok(if recording.places.is_empty() {
            None
        } else {
            Some(recording)
        })
    }

    fn index(&mut self, path: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Line {
            row: SampleName,
        }

        let file = self.files.len();
        for_each_line(path, |line, offset| {
            let Line { row } = serde_json::from_slice(line)?;
            self.places.insert(
                row,
                Place {
                    file,
                    offset,
                    length: line.len(),
                },
            );
            Ok(())
        })?;
        self.files.push(File::open(path)?);
        Ok(())
    }

    pub fn get(&mut self, case: &str, sample: u32) -> Result<Option<Record>> {
        match self.places.get(&SampleName {
            id: case.into(),
            sample,
        }) {
            Some(&place) => self.read(place).map(Some),
            None => Ok(None),
        }
    }

    /// Visits each sample's latest record, in the order they were written.
    pub fn for_each(&mut self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let mut places: Vec<Place> = self.places.values().copied().collect();
        places.sort_unstable();
        for place in places {
            visit(self.read(place)?)?;
        }
        Ok(())
    }

    fn read(&mut self, place: Place) -> Result<Record> {
        let file = &mut self.files[place.file];
        let mut line = vec![0; place.length];
        file.seek(SeekFrom::Start(place.offset))?;
        file.read_exact(&mut line)?;
        // A record nests an agent's JSON a few levels deeper than the agent itself could.
        let mut reader = serde_json::Deserializer::from_slice(&line);
        reader.disable_recursion_limit();
        Record::deserialize(&mut reader).context("the journal is damaged")
    }
}
