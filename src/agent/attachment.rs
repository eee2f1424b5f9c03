//! The files of a user's message, in the forms that several protocols share.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::conversation::{Attachment, AttachmentContent, Turn};

/// The files to send now. They go with a turn's first message, and not with one that follows it up.
pub fn to_send(turn: &Turn) -> &[Attachment] {
    if turn.events.is_empty() { &turn.attachments } else { &[] }
}

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// A `data:` URL, or the link.
pub fn url(file: &Attachment) -> String {
    match &file.content {
        AttachmentContent::Bytes(bytes) => format!("data:{};base64,{}", file.media_type, base64(bytes)),
        AttachmentContent::Link(url) => url.clone(),
    }
}

/// For the agents whose requests have a form of our own.
pub fn plain(file: &Attachment) -> Value {
    let mut plain = json!({"name": file.name, "media_type": file.media_type});
    match &file.content {
        AttachmentContent::Bytes(bytes) => plain["data"] = base64(bytes).into(),
        AttachmentContent::Link(url) => plain["url"] = url.as_str().into(),
    }
    plain
}
