//! Tapes on disk: in a run's journal, or copied out to a folder with a file for each sample.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::{self, DiskError, real_path};
use super::json::write_json;
use super::paths::RESULTS;
use super::recording::Recording;
use super::runs::open_latest;
use crate::digest::Digest;
use crate::results::{Results, Row};
use crate::suite::Suite;
use crate::tape::{Exchanges, Party, Tape};

const FORMAT: u64 = 1;
const SUFFIX: &str = ".tape.json";
const LONGEST_NAME: usize = 100;

#[derive(Serialize, Deserialize)]
struct TapeFile {
    tape_format: u64,
    suite: String,
    case: String,
    sample: u32,
    /// Of `tape`, so that damage inside a text is noticed too.
    digest: Digest,
    tape: Value,
}

/// A case's id, and the number of one of its samples.
type Sample = (String, u32);

/// The tapes that `--replay` names. All were read once to check them, and each is read again when it is wanted.
pub struct Shelf {
    name: String,
    suites: BTreeSet<String>,
    source: Source,
    /// Every worker's agent starts alike, so one record of that serves them all.
    pub start_up: Exchanges,
}

enum Source {
    Journal(Mutex<Recording>, HashSet<Sample>),
    Folder(HashMap<Sample, PathBuf>),
}

impl Shelf {
    /// `name` is a folder of tapes, a run id or a results file.
    pub fn open(name: &str) -> Result<Self> {
        let mut shelf = Self {
            name: name.into(),
            suites: BTreeSet::new(),
            source: Source::Folder(HashMap::new()),
            start_up: Exchanges::default(),
        };
        let folder = Path::new(name);
        let paths = tape_files(folder);
        if !paths.is_empty() {
            shelf.source = shelf.read_folder(paths)?;
            return Ok(shelf);
        }
        let run =
            open_latest(name).with_context(|| format!("`{name}` is neither a folder with tapes in it nor a run"))?;
        shelf.source = shelf.read_journal(&run)?;
        Ok(shelf)
    }

    fn read_folder(&mut self, paths: Vec<PathBuf>) -> Result<Source> {
        let mut samples = HashMap::new();
        for path in paths {
            let (file, tape) = read_file(&path)?;
            self.suites.insert(file.suite);
            self.consider_start_up(&tape);
            samples.insert((file.case, file.sample), path);
        }
        Ok(Source::Folder(samples))
    }

    fn read_journal(&mut self, run: &Results) -> Result<Source> {
        let name = self.name.clone();
        let mut recording = Recording::of(run)?.with_context(|| {
            format!(
                "the journal of `{name}` is not in .eval/, and results hold no tapes; copy them out with --save-tapes"
            )
        })?;
        // Samples that were taken to settle a comparison were chosen for what others showed.
        let regular: HashSet<(&str, u32)> = run.cases.iter().map(Row::key).collect();
        let mut samples = HashSet::new();
        recording.for_each(|record| {
            if let Some(tape) = &record.tape
                && regular.contains(&record.row.key())
            {
                self.consider_start_up(tape);
                samples.insert((record.row.id, record.row.sample));
            }
            Ok(())
        })?;
        ensure!(
            !samples.is_empty(),
            "`{name}` has no tapes, since none of its requests to a model were seen; set `model_proxy` and run it again"
        );
        self.suites.insert(run.plan.evalset.id.clone());
        Ok(Source::Journal(Mutex::new(recording), samples))
    }

    fn consider_start_up(&mut self, tape: &Tape) {
        if tape.start_up.len() > self.start_up.len() {
            self.start_up = tape.start_up.clone();
        }
    }

    /// `suite` must still have all of its cases.
    pub fn ensure_made_by(&self, suite: &Suite) -> Result<()> {
        let name = &self.name;
        for other in &self.suites {
            ensure!(
                *other == suite.name,
                "`{name}` has tapes of the suite `{}`, and this is the suite `{}`",
                other.escape_debug(),
                suite.name
            );
        }
        let is_known = |(case, _): &Sample| suite.case(case).is_some();
        let has_a_case_in_common = match &self.source {
            Source::Journal(_, samples) => samples.iter().any(is_known),
            Source::Folder(paths) => paths.keys().any(is_known),
        };
        ensure!(
            has_a_case_in_common,
            "`{name}` has tapes of another suite: none is of a case of {}",
            suite.file
        );
        Ok(())
    }

    pub fn get(&self, case: String, sample: u32) -> Result<Option<Tape>> {
        let key = (case, sample);
        match &self.source {
            Source::Folder(paths) => paths.get(&key).map(|path| Ok(read_file(path)?.1)).transpose(),
            Source::Journal(_, samples) if !samples.contains(&key) => Ok(None),
            Source::Journal(recording, _) => {
                let record = recording
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .get(&key.0, sample)?;
                Ok(record.and_then(|record| record.tape).map(Arc::unwrap_or_clone))
            }
        }
    }
}

fn tape_files(folder: &Path) -> Vec<PathBuf> {
    let stems = files::stems(&folder.to_string_lossy(), SUFFIX);
    stems
        .iter()
        .map(|stem| folder.join(format!("{stem}{SUFFIX}")))
        .collect()
}

fn read_file(path: &Path) -> Result<(TapeFile, Tape)> {
    let name = path.display();
    // The parser's own message can quote the conversation.
    let damaged = |what: &str| format!("{name}: the tape is damaged ({what}); record it again with --save-tapes");
    let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes);
    let value: Value = serde_json::from_slice(json)
        .map_err(|error| anyhow::anyhow!(damaged(&format!("it stops being JSON at line {}", error.line()))))?;
    if let Some(format) = value["tape_format"].as_u64() {
        ensure!(
            format <= FORMAT,
            "{name}: the tape has format {format}, and this release reads up to {FORMAT}; upgrade agentops-eval"
        );
    }
    let file: TapeFile = serde_json::from_value(value)
        .ok()
        .with_context(|| damaged("a field is missing"))?;
    ensure!(
        Digest::of(&file.tape) == file.digest,
        damaged("it does not fit its digest")
    );
    let tape = Tape::deserialize(&file.tape)
        .ok()
        .with_context(|| damaged("it cannot be unpacked"))?;
    Ok((file, tape))
}

/// Makes sure, before anything is paid for, that tapes can and may go into `folder`.
pub fn prepare_tape_folder(folder: &Path) -> Result<()> {
    let results = real_path(Path::new(RESULTS))?;
    let is_in_results = |folder: &Path| real_path(folder).is_ok_and(|folder| folder.starts_with(&results));
    let refusal = "tapes hold conversation text, which stays out of results/; give --save-tapes another folder";
    ensure!(!is_in_results(folder), refusal);
    fs::create_dir_all(folder).with_context(|| DiskError(folder.into()))?;
    // Only now can the links on the way to it be followed.
    ensure!(!is_in_results(folder), refusal);
    Ok(())
}

/// Copies out the tapes of the run's regular samples, and says how many. Other samples' files are left alone.
pub fn save_tapes(run: &Results, folder: &Path) -> Result<usize> {
    let Some(mut recording) = Recording::of(run)? else {
        return Ok(0);
    };
    let mut saved = 0;
    for row in &run.cases {
        let path = folder.join(file_name(row));
        // What an error cut short must not take the place of a whole tape.
        if row.error.is_some() && path.exists() {
            continue;
        }
        if let Some(tape) = recording.get(&row.id, row.sample)?.and_then(|record| record.tape) {
            write_file(&path, run, row, Arc::unwrap_or_clone(tape))?;
            saved += 1;
        }
    }
    if fs::read_dir(folder).is_ok_and(|entries| entries.count() == tape_files(folder).len()) {
        files::note_output(folder);
    }
    Ok(saved)
}

fn write_file(path: &Path, run: &Results, row: &Row, mut tape: Tape) -> Result<()> {
    // A tape that was only replayed is then written as it was read.
    tape.miss = None;
    for party in [Party::Agent, Party::StartUp, Party::SimulatedUser, Party::Judge] {
        for exchange in &mut tape.of(party).0 {
            exchange.replayed = false;
        }
    }
    let tape = serde_json::to_value(tape)?;
    let file = TapeFile {
        tape_format: FORMAT,
        suite: run.plan.evalset.id.clone(),
        case: row.id.clone(),
        sample: row.sample,
        digest: Digest::of(&tape),
        tape,
    };
    files::replace_for_owner(path, |out| write_json(out, &file))
}

/// Such as `refund~row-3.1.tape.json`. An id that a file system might confuse with another also gets its digest.
fn file_name(row: &Row) -> String {
    let safe = |c: char| match c {
        'a'..='z' | '0'..='9' | '-' | '_' => c,
        '/' => '~',
        _ => '_',
    };
    let mut name: String = row.id.to_lowercase().chars().take(LONGEST_NAME).map(safe).collect();
    if name.replace('~', "/") != row.id {
        name += &format!("~{}", Digest::of(&row.id));
    }
    format!("{name}.{}{SUFFIX}", row.sample)
}
