//! A scenario's history and files reach the model through each real server.

use serde_json::json;

use super::Server;
use crate::support::Project;

const PNG: &str = "iVBORw0KGgo";
const PDF: &str = "JVBERi0xLjc";

#[derive(PartialEq)]
enum Sent {
    Files,
    HistoryAndFiles,
}

/// Asked to, the scripted model answers with the request that it got.
fn model_gets(kind: &str, url: &str, sent: Sent) {
    let call = json!({"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": "{\"id\": 7}"}});
    let mut scenario = json!({"id": "a"});
    let mut parts = vec![PNG, PDF];
    if sent == Sent::HistoryAndFiles {
        scenario["history"] = json!([
            {"role": "user", "content": "Where is my lamp?"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "in Oslo"},
            {"role": "assistant", "content": "It went astray."},
        ]);
        parts.extend(["Where is my lamp?", "in Oslo", "It went astray."]);
    }
    // A second turn sends back what the server streamed, a call included.
    // ADK puts "For context" before what it takes for another agent's words.
    scenario["turns"] = json!([
        {"user": "Where is order 1042?", "attach": ["box.png", "bill.pdf"]},
        {"user": "Repeat the request.", "expect": {"contains": parts, "regex": "I found this", "not_contains": "For context"}},
    ]);
    let project = Project::with(&format!("agent: {{type: {kind}, url: '{url}'}}"), &scenario.to_string());
    project
        .write("box.png", b"\x89PNG\r\n\x1a\n")
        .write("bill.pdf", "%PDF-1.7");
    project.run("").exits(0);
}

#[test]
fn through_pydantic_ai() {
    model_gets("ag-ui", &Server("PYDANTIC_AI").url("/ag-ui"), Sent::HistoryAndFiles);
    model_gets("vercel", &Server("PYDANTIC_AI").url("/api/chat"), Sent::HistoryAndFiles);
}

#[test]
fn through_the_ai_sdk() {
    model_gets("vercel", &Server("AI_SDK").url("/api/chat"), Sent::HistoryAndFiles);
}

#[test]
fn through_adk() {
    let server = Server("ADK_API");
    model_gets("adk", &server.url(""), Sent::HistoryAndFiles);
    model_gets("a2a, version: 0.3", &server.url("/a2a/support"), Sent::Files);
    model_gets("a2a, version: 1.0", &server.url("/a2a/support"), Sent::Files);
}
