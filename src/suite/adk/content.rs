//! Gemini's `Content`: a role and its parts, which are text, files, calls or their results.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};
use serde_json::{Map, Value};

use super::keys::{field, list, optional, required, text};
use super::model::RecordedCall;
use crate::agent::Setup;
use crate::agent::adk::events::{CONFIRMATION_CALL, CREDENTIAL_CALL};
use crate::conversation::{Attachment, Message, Role};
use crate::suite::file::{Node, Problem};
use crate::suite::history::History;

pub fn text_of(content: &Node) -> String {
    let spoken: Vec<&str> = list(content, "parts")
        .iter()
        .filter(|part| text(part, "thought") != Some("true"))
        .filter_map(|part| text(part, "text"))
        .collect();
    spoken.join("\n")
}

/// What a user's message holds.
#[derive(Default)]
pub struct UserContent {
    pub text: String,
    pub attachments: Vec<Attachment>,
    pub approval: Option<bool>,
}

/// Parts that cannot be sent are added to `obstacles`.
pub fn read_user(content: &Node, obstacles: &mut Vec<Problem>) -> Result<UserContent, Problem> {
    let mut user = UserContent {
        text: text_of(content),
        ..UserContent::default()
    };
    for part in list(content, "parts") {
        if let Some(blob) = field(part, "inline_data") {
            user.attachments.push(inline_file(blob)?);
        } else if let Some(file) = field(part, "file_data") {
            user.attachments.push(linked_file(file)?);
        } else if let Some(response) = field(part, "function_response")
            && text(response, "name") == Some(CONFIRMATION_CALL)
        {
            user.approval = Some(is_confirmed(&required(response, "response")?.parse()?));
        } else if part.entries().iter().all(|(_, value)| value.is_null()) {
            obstacles.push(part.problem("this part is empty; it needs `text` or a file"));
        } else if field(part, "text").is_none() {
            obstacles.push(part.problem("only text, files and approvals can be sent to an agent, not tool results"));
        }
    }
    Ok(user)
}

fn inline_file(blob: &Node) -> Result<Attachment, Problem> {
    let data = required(blob, "data")?;
    // ADK writes the URL-safe alphabet, and people paste the standard one.
    let standard = data
        .parse::<String>()?
        .replace('-', "+")
        .replace('_', "/")
        .replace(['=', '\n'], "");
    let bytes = BASE64_STANDARD_NO_PAD
        .decode(standard)
        .map_err(|_| data.problem("`data` is not base64"))?;
    let media_type: String = required(blob, "mime_type")?.parse()?;
    Ok(Attachment::of_bytes(
        text(blob, "display_name").unwrap_or("file"),
        &media_type,
        bytes,
    ))
}

fn linked_file(file: &Node) -> Result<Attachment, Problem> {
    Ok(Attachment::of_link(
        text(file, "display_name").unwrap_or("file"),
        text(file, "mime_type").unwrap_or("application/octet-stream"),
        required(file, "file_uri")?.parse()?,
    ))
}

/// ADK's web UI wraps the answer in a JSON string.
fn is_confirmed(response: &Value) -> bool {
    let inner = response["response"]
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.as_ref().unwrap_or(response)["confirmed"] == true
}

/// Whether ADK makes this call on its own behalf.
fn is_adks_own(name: &str) -> bool {
    [CONFIRMATION_CALL, CREDENTIAL_CALL].contains(&name)
}

/// `None` for a call of ADK's own.
pub fn read_call(node: &Node, name_key: &str, args_key: &str) -> Result<Option<RecordedCall>, Problem> {
    let call = RecordedCall {
        name: required(node, name_key)?.parse()?,
        args: optional::<Map<String, Value>>(node, args_key)?
            .unwrap_or_default()
            .into(),
    };
    Ok(Some(call).filter(|call| !is_adks_own(&call.name)))
}

/// Takes a session's earlier events into `setup`: what they say as history, and what they change as state.
pub fn read_events(events: &[&Node], setup: &mut Setup) -> Result<(), Problem> {
    let Some(last) = events.last() else { return Ok(()) };
    let mut history = History::default();
    for event in events {
        apply_state_delta(event, setup)?;
        if let Some(content) = field(event, "content")
            && text(event, "partial") != Some("true")
        {
            add_content(content, text(event, "author"), &mut history)?;
        }
    }
    setup.history = history.finish(last)?;
    Ok(())
}

pub fn apply_state_delta(event: &Node, setup: &mut Setup) -> Result<(), Problem> {
    let holder = field(event, "actions").unwrap_or(event);
    let delta: Option<Map<String, Value>> = optional(holder, "state_delta")?;
    setup.state.extend(delta.unwrap_or_default());
    Ok(())
}

fn add_content(content: &Node, author: Option<&str>, history: &mut History) -> Result<(), Problem> {
    let mut calls = Vec::new();
    for part in list(content, "parts") {
        if let Some(node) = field(part, "function_call") {
            if let Some(call) = read_call(node, "name", "args")? {
                calls.push((node, call));
            }
        } else if let Some(response) = field(part, "function_response") {
            if !text(response, "name").is_some_and(is_adks_own) {
                let result = optional(response, "response")?.unwrap_or_default();
                history.answer(response, text(response, "id"), result)?;
            }
        } else if field(part, "inline_data").is_some() || field(part, "file_data").is_some() {
            return Err(part.problem("an earlier event can hold text and tool calls, but no file"));
        }
    }
    let said = text_of(content);
    if said.is_empty() && calls.is_empty() {
        return Ok(());
    }
    let message = match author.or(text(content, "role")) {
        Some("user") | None => Message::new(Role::User, said),
        Some(_) => Message {
            author: author.map(str::to_owned),
            ..Message::new(Role::Assistant, said)
        },
    };
    history.say(content, message)?;
    for (node, call) in calls {
        history.call(node, optional(node, "id")?, call.name.to_string(), call.args)?;
    }
    Ok(())
}
