//! A file on disk, and the errors that point into it.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Error, Result, ensure};

use super::node::Node;
use super::problem::{Place, Problem, may_quote};
use super::{excerpt, yaml};
use crate::setting::Location;

const MAX_FILE_MIB: u64 = 256;

/// A file that is being read.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    /// The path as messages and results show it.
    pub name: Arc<str>,
}

impl Source {
    pub fn new(path: &Path) -> Self {
        let mut shown = path;
        if path.is_absolute()
            && let Ok(here) = std::env::current_dir()
        {
            shown = path.strip_prefix(here).unwrap_or(path);
        }
        let mut tidy = PathBuf::new();
        for part in shown.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if tidy.file_name().is_some() => {
                    tidy.pop();
                }
                _ => tidy.push(part),
            }
        }
        Self {
            path: path.into(),
            name: tidy.to_string_lossy().into(),
        }
    }

    /// The file that this one names as `path`.
    pub fn beside(&self, path: &str) -> Self {
        Self::new(&self.folder().join(path))
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The file's name up to its first dot.
    pub fn stem(&self) -> String {
        self.path.file_prefix().unwrap_or_default().to_string_lossy().into()
    }

    /// In lower case.
    pub fn extension(&self) -> String {
        self.path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase()
    }

    pub fn at(&self, line: u32) -> Location {
        Location {
            file: self.name.clone(),
            line,
        }
    }

    pub fn error(&self, problem: Problem) -> Error {
        Error::new(FileError {
            source: self.clone(),
            place: problem.place.unwrap_or(Place::whole_line(1)),
            message: problem.to_string(),
        })
    }

    pub fn error_on(&self, line: u32, message: impl ToString) -> Error {
        self.error(Problem::new(message).at(Place::whole_line(line)))
    }

    pub fn bytes(&self, limit_mib: u64) -> Result<Vec<u8>> {
        let limit = limit_mib << 20;
        let unreadable = || format!("cannot read {}", self.name);
        let too_large = || format!("{} is larger than the limit of {limit_mib} MiB", self.name);
        let file = File::open(&self.path).with_context(unreadable)?;
        ensure!(file.metadata().with_context(unreadable)?.len() <= limit, too_large());
        // A pipe has no size until it has been read.
        let mut bytes = Vec::new();
        file.take(limit + 1).read_to_end(&mut bytes).with_context(unreadable)?;
        ensure!(bytes.len() as u64 <= limit, too_large());
        Ok(bytes)
    }

    /// The text of a file in UTF-8, or in UTF-16 with a byte order mark, with plain line ends.
    pub fn text(&self) -> Result<String> {
        let bytes = self.bytes(MAX_FILE_MIB)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let line_of = |at: usize| text[..at].matches('\n').count() as u32 + 1;
        if is_malformed {
            let line = text.find('\u{FFFD}').map_or(1, line_of);
            return Err(self.error_on(line, "this is not UTF-8 text; save the file as UTF-8 text"));
        }
        if let Some(at) = text.find('\0') {
            let message = "this line holds a NUL character; save the file as UTF-8 text";
            return Err(self.error_on(line_of(at), message));
        }
        if text.contains('\r') {
            return Ok(text.replace("\r\n", "\n").replace('\r', "\n"));
        }
        Ok(text.into_owned())
    }

    /// The file as YAML, of which JSON is a part. Several documents make a list.
    pub fn tree(&self) -> Result<Node> {
        yaml::parse(&self.text()?).map_err(|problem| self.error(problem))
    }
}

/// An error that points at a place in a file.
#[derive(Debug)]
pub struct FileError {
    source: Source,
    place: Place,
    message: String,
}

impl FileError {
    /// For what is found wrong after the file was read.
    pub fn at(location: &Location, message: impl ToString) -> Error {
        Source::new(Path::new(&*location.file)).error_on(location.line, message)
    }

    /// The line, with a marker under the place. There is none for a CI log, or where it might show a credential.
    pub fn excerpt(&self) -> Option<String> {
        if !may_quote() || !self.source.path.is_file() {
            return None;
        }
        excerpt::render(&self.source.text().ok()?, self.place)
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.source.at(self.place.line), self.message)
    }
}

impl std::error::Error for FileError {}
