//! Public eval files, and traffic recorded from two releases of ADK.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::setting;
use crate::support::{Mock, Project, Reply};

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(setting("CORPUS")).join(path)
}

#[test]
fn public_eval_files_load_with_the_counts_that_adk_gives() {
    let (project, manifest) = (
        Project::new(),
        std::fs::read_to_string(corpus("evalsets/MANIFEST.tsv")).unwrap(),
    );
    let mut counted = 0;
    for line in manifest.lines().skip(1) {
        let [path, _, _, _, accepted, cases, turns, calls, _] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let outcome = project.run(&format!(
            "validate --json '{}'",
            corpus("evalsets").join(path).display()
        ));
        if accepted == "no" {
            outcome.exits(2).says("is not an ADK eval");
        } else if turns.is_empty() {
            outcome.exits(0);
        } else {
            assert_eq!(
                outcome.exits(0).stdout.trim(),
                format!(r#"{{"cases":{cases},"turns":{turns},"expected_tool_calls":{calls}}}"#),
                "{path}"
            );
            counted += 1;
        }
    }
    assert!(counted > 25);
}

/// Serves the recorded replies of `folder` in order.
fn replay(folder: &str, names: &[&str]) -> Mock {
    let read = |name: &&str| {
        serde_json::from_slice::<Value>(&std::fs::read(corpus(&format!("captures/{folder}/{name}.json"))).unwrap())
            .unwrap()
    };
    let (replies, next): (Vec<Value>, _) = (names.iter().map(read).collect(), AtomicUsize::new(0));
    Mock::start(move |request| match request.path.as_str() {
        "/.well-known/agent-card.json" => Reply::json(json!({"url": "/"})),
        path if path.ends_with("/sessions") => Reply::json(json!({"id": "s"})),
        _ => {
            let response = &replies[next.fetch_add(1, Ordering::Relaxed)]["response"];
            Reply::with(
                200,
                response["headers"]["content-type"].as_str().unwrap(),
                response["body"].as_str().unwrap(),
            )
        }
    })
}

#[test]
fn every_recorded_layout_folds_into_the_same_turns() {
    let expectations: [(&[&str], &str, Option<u64>); 8] = [
        (
            &["plain"],
            "{user: x, expect: {equals: Welcome to the library desk., tools: []}}",
            Some(110),
        ),
        (&["thought"], "{user: x, expect: {equals: We open at nine.}}", Some(115)),
        (
            &["parallel"],
            "{user: x, expect: {tools: [find_book, find_book], tools_match: exact, not_contains: Let me}}",
            Some(220),
        ),
        (
            &["transfer"],
            "{user: x, expect: {tools: [transfer_to_agent, get_fines], tools_match: exact, answered_by: fines_desk}}",
            Some(330),
        ),
        (
            &["confirm_approve_1_request", "confirm_approve_2_answer"],
            "[{user: x, expect: {confirmation: cancel_hold, max_tool_calls: 1}}, {approve: true, expect: {tools: cancel_hold, tools_match: exact, contains: cancelled}}]",
            Some(220),
        ),
        (
            &["confirm_reject_1_request", "confirm_reject_2_answer"],
            "[{user: x}, {approve: false, expect: {tools: [], contains: could not}}]",
            Some(220),
        ),
        (&["tool_raises"], "{user: x, expect: {contains: x}}", None),
        (&["model_error_code"], "{user: x, expect: {contains: x}}", None),
    ];
    let folders = ["", "adk-1.40/"].map(|release| [format!("{release}rest/sse_*"), format!("{release}a2a/v*")]);
    let folders: Vec<PathBuf> = folders
        .as_flattened()
        .iter()
        .flat_map(|pattern| {
            glob::glob(corpus("captures").join(pattern).to_str().unwrap())
                .unwrap()
                .flatten()
        })
        .collect();
    assert_eq!(folders.len(), 16);
    for folder in folders
        .iter()
        .map(|folder| folder.strip_prefix(corpus("captures")).unwrap().to_str().unwrap())
    {
        for (names, turns, tokens) in expectations {
            let mock = replay(folder, names);
            let kind = if folder.contains("rest") {
                "adk, app: desk"
            } else {
                "a2a"
            };
            let project = Project::with(
                &format!("agent: {{type: {kind}, url: '{}'}}", mock.url),
                &format!("{{id: a, turns: {turns}}}"),
            );
            let outcome = project.run("");
            assert_eq!(
                outcome.code,
                Some(if tokens.is_some() { 0 } else { 3 }),
                "{folder} {names:?}\n{}",
                outcome.text()
            );
            if tokens.is_some() {
                assert_eq!(
                    project.row("a")["usage"]["total_tokens"],
                    json!(tokens.filter(|_| !folder.ends_with("unary"))),
                    "{folder} {names:?}"
                );
            }
        }
    }
}

#[test]
fn every_recorded_trace_counts_its_tokens_once() {
    let project = Project::new();
    let files: Vec<PathBuf> = glob::glob(corpus("captures/**/*_tool.otlp.json").to_str().unwrap())
        .unwrap()
        .flatten()
        .collect();
    assert!(files.len() > 10);
    for file in files {
        project
            .run(&format!("trace '{}'", file.display()))
            .exits(0)
            .says("220 tokens · 2 model calls · 1 tool run")
            .never_says("root cause");
    }
}

#[test]
fn each_frameworks_trace_becomes_a_scenario() {
    let project = Project::new();
    let pattern = corpus("captures/frameworks/otlp/*/*.json");
    let files: Vec<PathBuf> = glob::glob(pattern.to_str().unwrap()).unwrap().flatten().collect();
    assert!(files.len() >= 25);
    for file in files {
        let expected = match file.file_stem().unwrap().to_str().unwrap() {
            "tool-call" => ["Where is order 1043?", "get_order", "shipped"],
            "parallel" => ["Where are orders 1042 and 1043?", "id: 1042", "id: 1043"],
            "tool-error" => ["Where is order 500?", "get_order", "tool_results"],
            "handoff" => ["I need an invoice.", "billing", "on its way"],
            _ => ["Refund order 1042.", "refund_order", "id: 1042"],
        };
        let mut recorded = project
            .run(&format!("record --from-trace '{}'", file.display()))
            .exits(0);
        for text in expected {
            recorded = recorded.says(text);
        }
        project.write("s.yaml", recorded.stdout).run("validate s.yaml").exits(0);
    }
}
