//! One shop agent on five real frameworks, reached by every route that the harness has.
//!
//! `MATRIX_REPEAT=1` and `MATRIX_ROUTE=spans` (part of a route's name) make a run quick.

mod history;
mod matrix;

use serde_json::{Value, json};

use crate::setting;
use crate::support::Project;
use matrix::{Approval, Framework, Route};

#[test]
fn openai_agents() {
    let server = Server("OPENAI_AGENTS");
    let framework = Framework {
        name: "OpenAI Agents",
        lacks: &[],
    };
    framework.check(&[
        server.command(),
        server.http(
            "$..responses[*].output[?@.type == 'function_call']",
            "$..usage.total_tokens",
        ),
        server.spans(),
        server.client_spans(),
        server.model_proxy(),
    ]);
}

#[test]
fn pydantic_ai() {
    let server = Server("PYDANTIC_AI");
    let framework = Framework {
        name: "Pydantic AI",
        lacks: &["Hand-off"],
    };
    let mut http = server.http("$..messages[*].parts[?@.part_kind == 'tool-call']", "");
    http.suite["agent"]["usage"] =
        json!({"input_tokens": "$..usage.input_tokens", "output_tokens": "$..usage.output_tokens"});
    framework.check(&[
        server.ag_ui(),
        server.stream_and_spans("`ag-ui` and spans", "ag-ui", "/ag-ui"),
        server.vercel(),
        server.command(),
        http,
        server.spans(),
        server.client_spans(),
        server.model_proxy(),
    ]);
}

#[test]
fn langgraph() {
    let server = Server("LANGGRAPH");
    let framework = Framework {
        name: "LangGraph",
        lacks: &[],
    };
    framework.check(&[
        server.command(),
        server.http("$..messages[*].tool_calls[*]", "$..usage_metadata.total_tokens"),
        server.spans(),
        server.client_spans(),
        server.model_proxy(),
    ]);
}

#[test]
fn ai_sdk() {
    let server = Server("AI_SDK");
    let framework = Framework {
        name: "AI SDK",
        lacks: &["Hand-off"],
    };
    framework.check(&[
        server.vercel(),
        server.stream_and_spans("`vercel` and spans", "vercel", "/api/chat"),
        server.command(),
        server.http("$..steps[*].toolCalls", "$..usage.totalTokens"),
        server.spans(),
        server.model_proxy(),
    ]);
}

#[test]
fn adk() {
    let server = Server("ADK");
    let api_server = Server("ADK_API");
    let framework = Framework {
        name: "ADK",
        lacks: &[],
    };
    let mut spans_with_content = server.spans();
    spans_with_content.name = "spans with content";
    spans_with_content.suite["agent"]["env"] =
        json!({"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"});
    framework.check(&[
        protocol("`adk`", json!({"agent": {"type": "adk", "url": api_server.url("")}})),
        protocol(
            "`adk` and spans",
            json!({"agent": {"type": "adk", "start": api_server.start("")}, "traces": traces()}),
        ),
        protocol(
            "`a2a`",
            json!({"agent": {"type": "a2a", "url": api_server.url("/a2a/support")}}),
        ),
        server.command(),
        server.http(
            "$..events[?@.usageMetadata].content.parts[*].functionCall",
            "$..usageMetadata.totalTokenCount",
        ),
        server.spans(),
        spans_with_content,
        server.model_proxy(),
    ]);
}

#[test]
fn an_adk_eval_file_counts_no_call_of_a_nested_agent() {
    let asks = json!({"name": "warehouse", "args": {"request": "Count the lamps."}});
    let turn = json!({"user_content": {"parts": [{"text": "Is the lamp in stock?"}]}, "intermediate_data": {"tool_uses": [asks]}});
    let evalset = json!({"eval_set_id": "shop", "eval_cases": [{"eval_id": "stock", "conversation": [turn]}]});
    let agent = json!({"type": "adk", "start": Server("ADK_API").start("")});
    let mut project = Project::with(&format!("agent: {agent}\ntraces: {}", traces()), &evalset.to_string());
    for name in ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY", "PYTHONPATH"] {
        project = project.env(name, &setting(name));
    }
    project.write("test_config.json", r#"{"criteria": {"tool_trajectory_avg_score": 1}}"#);
    project.run("").exits(0);
    assert!(project.text_under(".eval").contains(r#""nested":true"#));
}

/// A route that can carry an approval.
fn protocol(name: &'static str, suite: Value) -> Route {
    Route {
        name,
        suite,
        approval: Approval::Sent,
    }
}

/// A route on which the user answers a request for approval in words.
fn chat(name: &'static str, suite: Value) -> Route {
    Route {
        name,
        suite,
        approval: Approval::Typed,
    }
}

/// Patient, for a busy machine.
fn traces() -> Value {
    json!({"wait": "30s"})
}

/// A server's name in services/frameworks.sh.
struct Server(&'static str);

impl Server {
    /// On the server that is already running.
    fn url(&self, path: &str) -> String {
        setting(&format!("{}_URL", self.0)) + path
    }

    /// An agent's `start`, for a server of the route's own.
    fn start(&self, instrumented: &str) -> Value {
        let command = setting(&format!("{}_START", self.0));
        json!({"command": format!("{command} {{{{port}}}} {instrumented}"), "ready": "/health", "timeout": "5m"})
    }

    fn ag_ui(&self) -> Route {
        protocol(
            "`ag-ui` stream",
            json!({"agent": {"type": "ag-ui", "url": self.url("/ag-ui")}}),
        )
    }

    fn vercel(&self) -> Route {
        protocol(
            "`vercel` stream",
            json!({"agent": {"type": "vercel", "url": self.url("/api/chat")}}),
        )
    }

    /// A stream's route, with the spans that show what a nested agent did.
    fn stream_and_spans(&self, name: &'static str, kind: &str, path: &str) -> Route {
        let url = format!("http://127.0.0.1:{{{{port}}}}{path}");
        let agent = json!({"type": kind, "start": self.start("framework"), "url": url});
        protocol(name, json!({"agent": agent, "traces": traces()}))
    }

    /// Two workers, since each takes seconds to import its framework.
    fn command(&self) -> Route {
        let command = setting(&format!("{}_START", self.0)) + " stdio";
        let agent = json!({"type": "command", "command": command, "reuse": true, "start_timeout": "5m"});
        protocol("`command`", json!({"agent": agent, "concurrency": 2}))
    }

    /// The reply holds the framework's own JSON, which these paths pick apart.
    fn http(&self, tool_calls: &str, total_tokens: &str) -> Route {
        let agent = json!({
            "type": "http",
            "url": self.url("/chat"),
            "answer": "$.answer",
            "answered_by": "$.agent",
            "tool_calls": tool_calls,
            "usage": {"total_tokens": total_tokens},
        });
        chat("`http`", json!({"agent": agent}))
    }

    /// An agent of which only the answer is read.
    fn answer_only(&self, instrumented: &str) -> Value {
        let url = "http://127.0.0.1:{{port}}/chat";
        json!({"type": "http", "start": self.start(instrumented), "url": url, "answer": "$.answer"})
    }

    fn model_proxy(&self) -> Route {
        let proxy = json!({"upstream": setting("OPENAI_BASE_URL")});
        let suite = json!({"agent": self.answer_only(""), "model_proxy": proxy, "concurrency": 1});
        chat("`model_proxy`", suite)
    }

    fn spans(&self) -> Route {
        chat(
            "spans",
            json!({"agent": self.answer_only("framework"), "traces": traces()}),
        )
    }

    fn client_spans(&self) -> Route {
        chat(
            "model client's spans",
            json!({"agent": self.answer_only("client"), "traces": traces()}),
        )
    }
}
