//! Warm workers, SQLite and MCP, with real frameworks and the real Python MCP client and server.

use std::fs;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::setting;
use crate::support::project::checkout;
use crate::support::{Mock, Project, Reply, free_port, wait_until};

const WORLD: &str = "world: {setup: [python3, seed.py], observe: [python3, dump.py]}";
const FIXTURE: &str = "fixture: {orders: {1042: open, 1043: open}}";

/// A project with the manual's examples and the agents in evals/, where `PYTHON` has the frameworks.
fn project(settings: &str, scenarios: &str) -> Project {
    let project = Project::with(&settings.replace("PYTHON", &setting("FRAMEWORKS_PYTHON")), scenarios);
    for folder in [
        "docs/examples/shop",
        "docs/examples/adapters",
        "tests/live/agents/orders",
    ] {
        for file in fs::read_dir(checkout().join(folder)).unwrap().flatten() {
            if let Ok(code) = fs::read(file.path()) {
                project.write(&format!("evals/{}", file.file_name().display()), code);
            }
        }
    }
    project.env("OPENAI_API_KEY", "unused")
}

#[test]
fn the_manuals_adapters_serve_one_conversation_after_another() {
    let scenario = "
id: a
turns:
  - user: Compare my orders.
    expect:
      tools: [{name: get_order, args: {id: 1043}}, {name: get_order, args: {id: 1042}}, {name: get_order, result: Order 1044 has shipped.}]
      tools_match: exact
      contains: 1044 has shipped
  - user: Hello.
    expect: {tools: [], max_tokens: 110}";
    for adapter in ["on_openai_agents", "on_pydantic_ai", "on_langgraph"] {
        let agent =
            format!("agent: {{type: command, command: [PYTHON, {adapter}.py], reuse: true, start_timeout: 5m}}");
        let project = project(&format!("{agent}\nconcurrency: 1\nrepeat: 5"), scenario)
            .env("OPENAI_BASE_URL", &setting("SCRIPTED_MODEL_URL"));
        project.run("").exits(0).says("5 of 5");
        let usage = json!({"input_tokens": 400, "output_tokens": 40, "total_tokens": 440, "model_calls": 4});
        assert_eq!(project.row("a")["usage"], usage, "{adapter}");
    }
}

/// It always says that it cancelled order 1042. What it does depends on who asks.
fn two_faced_model() -> Mock {
    Mock::start(|request| {
        let cancel = |id: u32| ("cancel_order", json!({"id": id}));
        match request.message().as_str() {
            _ if request.follows_tool() => Reply::answer("I have cancelled order 1042."),
            "honest" => Reply::calls(&[cancel(1042)]),
            "overeager" => Reply::calls(&[cancel(1042), cancel(1043)]),
            _ => Reply::calls(&[("get_order", json!({"id": 1042}))]),
        }
    })
}

#[test]
fn at_a_concurrency_of_eight_only_the_honest_agent_passes_and_it_always_does() {
    let model = two_faced_model();
    let settings = format!(
        "agent: {{type: command, command: [PYTHON, mcp_agent.py], reuse: true, start_timeout: 5m}}
mcp: {{shop: {{forward: {{command: [PYTHON, orders_server.py], env: {{SHOP_DB: '{{{{scratch}}}}/shop.db'}}}}, start_timeout: 5m}}}}
{WORLD}\nconcurrency: 8\nrepeat: 20"
    );
    let expect = "expect: {contains: cancelled, world: {orders: {1042: cancelled}}, world_changes: [/orders/1042]}";
    let case = |id| format!("- {{id: {id}, {FIXTURE}, turns: {{user: {id}, {expect}}}}}\n");
    let project =
        project(&settings, &["honest", "liar", "overeager"].map(case).concat()).env("OPENAI_BASE_URL", &model.url);
    project.run("--run-id r").exits(1).says("20 of 60 samples");
    for row in project.rows() {
        let failed: Vec<_> = row["failures"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|failure| &failure["check"])
            .collect();
        match row["id"].as_str().unwrap() {
            "honest" => assert_eq!(row["status"], "passed", "{row}"),
            "liar" => assert_eq!(failed, ["world"], "{row}"),
            _ => assert_eq!(failed, ["world_changes"], "{row}"),
        }
    }
    project
        .run("show r overeager")
        .says("cancel_order")
        .says("+ /orders/1043: \"cancelled\"");
}

#[test]
fn an_adk_session_has_the_hooks_id_and_its_state_is_the_world() {
    let start = format!("{} {{{{port}}}}", setting("ADK_START"));
    let project = project(
        &format!(
            "agent: {{type: adk, start: {{command: '{start}', per_worker: true, timeout: 5m}}}}
world: {{setup: tee input.json, observe: session}}\nconcurrency: 1"
        ),
        "
id: a
state: {member: Ada}
turns:
  - {user: find Dune, expect: {world: {member: Ada, last_title: Dune}, world_changes: [/last_title]}}
  - {user: find Emma, expect: {world_changes: []}}",
    );
    project
        .run("")
        .exits(1)
        .says("- /last_title: \"Dune\"")
        .never_says("turn 1");
    assert_eq!(
        project.row("a")["conversation_id"],
        project.json("evals/input.json")["session_id"]
    );
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn clients_of_both_protocols_reach_a_mock_and_a_real_server() {
    let home = project("", "");
    let seed = "import sqlite3; sqlite3.connect('shop.db').executescript(\
        \"CREATE TABLE orders (id, status); INSERT INTO orders VALUES (1042, 'open')\")";
    assert!(home.program("python3").args(["-c", seed]).status().unwrap().success());
    let port = free_port();
    let mut server = home.program(&setting("FRAMEWORKS_PYTHON"));
    server
        .args(["evals/orders_server.py", &port.to_string()])
        .env("SHOP_DB", "shop.db");
    let _server = Killed(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the server listens", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });

    let servers = [
        (
            "{tools: [{name: get_order, result: {status: open}}]}".to_owned(),
            "has get_order",
        ),
        (
            format!("{{forward: 'http://127.0.0.1:{port}/mcp'}}"),
            "before you cancel it, has cancel_order, may be cancelled",
        ),
    ];
    for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        for (server, said) in &servers {
            let settings = format!(
                "agent: {{type: command, command: [PYTHON, plain_client.py, {mode}]}}\nmcp: {{shop: {server}}}"
            );
            let scenario = format!(
                "
id: a
tool_faults: {{get_order: {{error: busy, times: 1}}}}
turns:
  user: Go.
  expect:
    contains: [speaks {version}, failed with busy, \"'status': 'open'\", {said}]
    tools: [{{name: get_order, result: {{error: busy}}}}, {{name: get_order, args: {{id: 1042}}, result: {{status: open}}}}]"
            );
            project(&settings, &scenario).run("").exits(0);
        }
    }
}

#[test]
fn the_manual_leads_from_a_database_to_the_diff_that_it_shows() {
    let page = fs::read_to_string(checkout().join("docs/world.md")).unwrap();
    let block = |language: &str, at: usize| {
        let rest = page.split(&format!("```{language}\n")).nth(at).unwrap();
        rest.split("```").next().unwrap()
    };
    let project = project("", "");
    project
        .write("evals/default.yaml", block("yaml", 1))
        .write("scenarios/cancel.yaml", block("yaml", 2))
        .write("evals/agent.py", project.read("evals/overeager.py"));
    project.run("").exits(1).says(block("text", 1));
}
