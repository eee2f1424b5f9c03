//! The files that a turn sends with its message.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use super::file::{Node, Problem, Source};
use crate::conversation::Attachment;

const MAX_ATTACHMENT_MIB: u64 = 32;

const MEDIA_TYPES: &[(&str, &str)] = &[
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("heic", "image/heic"),
    ("svg", "image/svg+xml"),
    ("pdf", "application/pdf"),
    ("txt", "text/plain"),
    ("log", "text/plain"),
    ("md", "text/markdown"),
    ("csv", "text/csv"),
    ("html", "text/html"),
    ("xml", "application/xml"),
    ("json", "application/json"),
    (
        "docx",
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ),
    (
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ),
    (
        "pptx",
        "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ),
    ("wav", "audio/wav"),
    ("mp3", "audio/mpeg"),
    ("mp4", "video/mp4"),
];

/// Holds each file once, however many cases send it.
#[derive(Default)]
pub struct Attachments(RefCell<HashMap<PathBuf, Attachment>>);

impl Attachments {
    /// `paths` are relative to `scenario`. An empty cell attaches nothing.
    pub fn read(&self, paths: &Node, scenario: &Source) -> Result<Vec<Attachment>, Problem> {
        let mut attachments = Vec::new();
        for node in paths.items() {
            let path: String = node.parse()?;
            if path.trim().is_empty() {
                continue;
            }
            let source = scenario.beside(path.trim());
            if !source.path.is_file() {
                return Err(node.problem(format!(
                    "there is no file `{path}`; paths are relative to the scenario's folder"
                )));
            }
            attachments.push(self.load(&source).map_err(|error| node.problem(format!("{error:#}")))?);
        }
        Ok(attachments)
    }

    pub fn into_paths(self) -> impl Iterator<Item = PathBuf> {
        self.0.into_inner().into_keys()
    }

    fn load(&self, source: &Source) -> anyhow::Result<Attachment> {
        if let Some(known) = self.0.borrow().get(&source.path) {
            return Ok(known.clone());
        }
        let extension = source.extension();
        let media_type = MEDIA_TYPES
            .iter()
            .find(|(known, _)| *known == extension)
            .map_or("application/octet-stream", |(_, media_type)| media_type);
        let name = source.path.file_name().unwrap_or_default().to_string_lossy();
        let attachment = Attachment::of_bytes(&name, media_type, source.bytes(MAX_ATTACHMENT_MIB)?);
        self.0.borrow_mut().insert(source.path.clone(), attachment.clone());
        Ok(attachment)
    }
}
