//! What an agent is given beside the user's text: earlier messages, and files.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::Digest;

/// A message from before the first turn.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: Role,
    /// May be empty when there are `calls`.
    pub content: String,
    /// The agent that spoke, where an ADK eval file names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// What the assistant called after saying `content`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<PastCall>,
}

impl Message {
    pub fn new(role: Role, content: String) -> Self {
        Self {
            role,
            content,
            author: None,
            calls: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

/// A call in the history, which always has its result.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PastCall {
    pub id: String,
    pub name: String,
    pub args: Value,
    pub result: Value,
}

/// An image or document that is sent with a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    pub media_type: String,
    /// Stands for the content in the journal and in the case's digest.
    digest: Digest,
    /// Empty once read back from the journal.
    #[serde(skip)]
    pub content: AttachmentContent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AttachmentContent {
    Bytes(Bytes),
    /// A URL for the agent to fetch, as an ADK eval file can give.
    Link(String),
}

impl Default for AttachmentContent {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

impl Attachment {
    pub fn of_bytes(name: &str, media_type: &str, bytes: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            media_type: media_type.into(),
            digest: Digest::of_bytes(&bytes),
            content: AttachmentContent::Bytes(bytes.into()),
        }
    }

    pub fn of_link(name: &str, media_type: &str, url: String) -> Self {
        Self {
            name: name.into(),
            media_type: media_type.into(),
            digest: Digest::of(&url),
            content: AttachmentContent::Link(url),
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self.content, AttachmentContent::Link(_))
    }
}
