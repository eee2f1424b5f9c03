//! The model proxy and replay. Every upstream here is a mock on loopback.

mod comparing;
mod forwarding;
mod replay;
mod seeing;
mod tapes;

use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply, Request};

const KEY: &str = "key-of-the-agent-4711";

/// A model that looks up the order which the message names, and then says what the tool returned.
fn shop_reply(request: &Request) -> Reply {
    if request.path.ends_with("/embeddings") {
        return Reply::json(json!({"data": []}));
    }
    if !request.follows_tool() {
        return Reply::calls(&[("get_order", json!({"id": request.message()}))]);
    }
    let body = request.json();
    let result = &body["messages"].as_array().unwrap().last().unwrap()["content"];
    Reply::answer(&format!("It is {}", result.as_str().unwrap()))
}

/// The settings of a suite whose agent is shop.py. `more` goes into `model_proxy`.
fn shop_settings(model: &Mock, more: &str) -> String {
    let agent =
        "{type: command, command: [python3, shop.py, --reuse], reuse: true, env: {OPENAI_API_KEY: '${SHOP_KEY}'}}";
    format!(
        "agent: {agent}\nconcurrency: 2\nmodel_proxy: {{upstream: '{}', {more}}}",
        model.url
    )
}

/// shop.py with the cases a, b and c.
fn shop(model: &Mock) -> Project {
    let case =
        |id: &str| json!({"id": id, "turns": {"user": id, "expect": {"tools": "get_order", "contains": "open"}}});
    let project = Project::with(
        &shop_settings(model, ""),
        &json!([case("a"), case("b"), case("c")]).to_string(),
    );
    project
        .write("evals/shop.py", include_str!("shop.py"))
        .write("shop.json", "{}");
    project.env("SHOP_KEY", KEY)
}

/// sender.py, with a turn for each list of requests. The last turn has the checks.
fn sender(upstream: &Mock, turns: &[Value], expect: Value) -> Project {
    let mut steps: Vec<Value> = (0..turns.len())
        .map(|at| json!({"user": format!("turn {at}")}))
        .collect();
    steps.last_mut().unwrap()["expect"] = expect;
    let settings = format!(
        "agent: {{type: command, command: [python3, sender.py]}}\nmodel_proxy: {{upstream: '{}'}}",
        upstream.url
    );
    let project = Project::with(&settings, &json!({"id": "a", "turns": steps}).to_string());
    project.write("evals/sender.py", include_str!("sender.py"));
    send(&project, turns);
    project
}

fn send(project: &Project, turns: &[Value]) {
    let by_message = turns
        .iter()
        .enumerate()
        .map(|(at, requests)| (format!("turn {at}"), requests.clone()));
    project.write("requests.json", Value::from_iter(by_message).to_string());
}

/// A Chat Completions request that offers a tool.
fn chat(messages: Value) -> Value {
    json!({"path": "/chat/completions", "body": {"messages": messages, "tools": [{"type": "function"}]}})
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}
