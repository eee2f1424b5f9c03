//! A user's file as a tree that remembers lines, and the text of each value as it was typed.

mod de;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Error, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use de::Problem;

use crate::setting::Location;

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Node {
    /// For the value of a key, the key's line.
    pub line: u32,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// `typed` is the null, boolean or number that the text stands for, if any.
    Scalar {
        text: String,
        typed: Option<Value>,
        quoted: bool,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn from_json(value: Value, line: u32) -> Self {
        let data = match value {
            Value::String(text) => Data::Scalar {
                text,
                typed: None,
                quoted: true,
            },
            Value::Array(items) => Data::List(items.into_iter().map(|item| Self::from_json(item, line)).collect()),
            Value::Object(map) => Data::Map(
                map.into_iter()
                    .map(|(key, item)| (key, Self::from_json(item, line)))
                    .collect(),
            ),
            typed => Data::Scalar {
                text: typed.to_string(),
                typed: Some(typed),
                quoted: false,
            },
        };
        Self { line, data }
    }

    pub fn is_null(&self) -> bool {
        matches!(
            self.data,
            Data::Scalar {
                typed: Some(Value::Null),
                ..
            }
        )
    }

    pub fn text(&self) -> Option<&str> {
        match &self.data {
            Data::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Data::Map(entries) = &self.data {
            entries
        } else {
            &[]
        }
    }

    /// A list's items. Any other value is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.data {
            Data::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The value of `key`, unless it is missing or null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .find(|(name, value)| name == key && !value.is_null())
            .map(|(_, value)| value)
    }

    /// This map with only the keys that `keep` accepts.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self {
            line: self.line,
            data: Data::Map(self.entries().iter().filter(|(key, _)| keep(key)).cloned().collect()),
        }
    }

    pub fn for_each_scalar<'a>(&'a self, visit: &mut impl FnMut(&'a Self, &'a str)) {
        match &self.data {
            Data::Scalar { text, .. } => visit(self, text),
            Data::List(items) => items.iter().for_each(|item| item.for_each_scalar(visit)),
            Data::Map(entries) => entries.iter().for_each(|(_, value)| value.for_each_scalar(visit)),
        }
    }

    /// A copy in which `replace` has had its say on each scalar. It is also told the keys above the scalar.
    pub fn map_scalars<'a>(
        &'a self,
        keys: &mut Vec<&'a str>,
        replace: &mut impl FnMut(&Self, &str, &[&str]) -> Result<Option<Data>, Problem>,
    ) -> Result<Self, Problem> {
        let data = match &self.data {
            Data::Scalar { text, .. } => replace(self, text, keys)?.unwrap_or_else(|| self.data.clone()),
            Data::List(items) => Data::List(
                items
                    .iter()
                    .map(|item| item.map_scalars(keys, replace))
                    .collect::<Result<_, _>>()?,
            ),
            Data::Map(entries) => {
                let mut mapped = Vec::with_capacity(entries.len());
                for (key, value) in entries {
                    keys.push(key);
                    mapped.push((key.clone(), value.map_scalars(keys, replace)?));
                    keys.pop();
                }
                Data::Map(mapped)
            }
        };
        Ok(Self { line: self.line, data })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        T::deserialize(self).map_err(|problem| problem.on(self.line))
    }

    pub fn problem(&self, message: impl ToString) -> Problem {
        Problem::new(message).on(self.line)
    }
}

/// A file that is being read.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    /// The path as messages and results show it.
    pub name: Arc<str>,
}

impl Source {
    pub fn new(path: &Path) -> Self {
        let within_cwd = path
            .is_absolute()
            .then(std::env::current_dir)
            .and_then(|cwd| path.strip_prefix(cwd.ok()?).ok());
        let mut tidy = PathBuf::new();
        for part in within_cwd
            .unwrap_or(path)
            .components()
            .filter(|part| *part != Component::CurDir)
        {
            match (part, tidy.file_name()) {
                (Component::ParentDir, Some(_)) => drop(tidy.pop()),
                _ => tidy.push(part),
            }
        }
        Self {
            path: path.into(),
            name: tidy.to_string_lossy().into(),
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The file's name up to its first dot.
    pub fn stem(&self) -> String {
        self.path.file_prefix().unwrap_or_default().to_string_lossy().into()
    }

    pub fn at(&self, line: u32) -> Location {
        Location {
            file: self.name.clone(),
            line,
        }
    }

    pub fn error(&self, problem: Problem) -> Error {
        anyhow!("{}: {problem}", self.at(problem.line.unwrap_or(1)))
    }

    /// UTF-8, or UTF-16 with a byte order mark.
    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        let read = File::open(&self.path).and_then(|file| {
            let size = file.metadata()?.len();
            if size > MAX_FILE_BYTES {
                Ok(size)
            } else {
                file.take(MAX_FILE_BYTES + 1)
                    .read_to_end(&mut bytes)
                    .map(|size| size as u64)
            }
        });
        let size = read.with_context(|| format!("cannot read {}", self.name))?;
        ensure!(
            size <= MAX_FILE_BYTES,
            "{} is larger than the limit of {} MiB",
            self.name,
            MAX_FILE_BYTES >> 20
        );
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if let Some(at) = text.find(if malformed { '\u{FFFD}' } else { '\0' }) {
            let problem = if malformed {
                "this is not UTF-8 text"
            } else {
                "this line holds a NUL character"
            };
            bail!(
                "{}: {problem}; save the file as UTF-8 text",
                self.at(text[..at].matches('\n').count() as u32 + 1)
            );
        }
        Ok(text.into_owned())
    }

    /// The file as YAML, of which JSON is a part. Several documents make a list.
    pub fn tree(&self) -> Result<Node> {
        yaml::parse(&self.text()?).map_err(|problem| self.error(problem))
    }
}
