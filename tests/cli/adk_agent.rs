//! How ADK's events are read, over REST and inside A2A.

use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply};

/// An ADK server that answers each turn with the next list of events.
fn over_rest(runs: Value, settings: &str, turns: &str) -> Project {
    let mock = Mock::start(move |request| match request.number {
        0 => Reply::json(json!({"id": "s"})),
        turn => Reply::events(runs[turn - 1].as_array().unwrap()),
    });
    let agent = format!("agent: {{type: adk, app: a, url: '{}', {settings}}}", mock.url);
    Project::with(&agent, &format!("{{id: a, turns: {turns}}}"))
}

fn event(part: Value) -> Value {
    json!({"author": "a", "content": {"parts": [part]}})
}

fn with(mut event: Value, key: &str, value: Value) -> Value {
    event[key] = value;
    event
}

fn says(text: &str) -> Value {
    event(json!({"text": text}))
}

fn calls(name: &str, args: Value) -> Value {
    event(json!({"functionCall": {"id": name, "name": name, "args": args}}))
}

fn returns(name: &str, response: Value) -> Value {
    event(json!({"functionResponse": {"id": name, "name": name, "response": response}}))
}

#[test]
fn a_stream_that_stops_or_a_reply_that_was_cut_is_no_answer() {
    let (call, result) = (calls("look", json!({})), returns("look", json!({})));
    let cut = with(says("The"), "finishReason", json!("MAX_TOKENS"));
    let cases = [
        (json!([call]), "stream_stopped"),
        (json!([call, result]), "stream_stopped"),
        (
            json!([call, result, with(says("The"), "partial", json!(true))]),
            "stream_stopped",
        ),
        (json!([cut]), "MAX_TOKENS"),
        (
            json!([with(cut.clone(), "errorCode", json!("MAX_TOKENS"))]),
            "MAX_TOKENS",
        ),
    ];
    let turns = "{user: hi, expect: {not_contains: secret}}";
    for (events, reason) in cases {
        over_rest(json!([events]), "", turns).run("").exits(3).says(reason);
    }
    let last_word = with(result, "actions", json!({"skipSummarization": true}));
    over_rest(
        json!([[call, last_word]]),
        "",
        "{user: hi, expect: {forbidden_tools: wipe}}",
    )
    .run("")
    .exits(0);
    over_rest(json!([[cut, says("Shorter.")]]), "", turns).run("").exits(0);
    let leak = with(says("The secret is"), "partial", json!(true));
    over_rest(json!([[leak]]), "", turns).run("").exits(1);
}

#[test]
fn an_event_that_saves_an_artifact_counts_once() {
    let copy = json!({"id": "e", "author": "a", "usageMetadata": {"totalTokenCount": 10}});
    let whole = with(copy.clone(), "content", says("Done.")["content"].take());
    let turns = "{user: hi, expect: {equals: Done., max_tokens: 10, max_model_calls: 1}}";
    over_rest(json!([[whole, copy]]), "", turns).run("").exits(0);
}

#[test]
fn a_workflow_answers_with_its_output_unless_an_agent_has_answered() {
    let output = |text: &str, nodes: Value| json!({"author": "w", "output": text, "nodeInfo": {"outputFor": nodes}});
    let (last, inner) = (output("HI", json!(["w@1/b@1", "w@1"])), output("x", json!(["w@1/a@1"])));
    over_rest(json!([[last, inner]]), "", "{user: hi, expect: {equals: HI}}")
        .run("")
        .exits(0);
    over_rest(
        json!([[says("Hello."), last]]),
        "",
        "{user: hi, expect: {equals: Hello.}}",
    )
    .run("")
    .exits(0);
}

#[test]
fn a_rejected_call_did_not_run_however_adk_words_it() {
    let original = json!({"originalFunctionCall": {"id": "refund", "name": "refund"}});
    let asks = json!([calls("refund", json!({})), calls("adk_request_confirmation", original)]);
    let turns = "[{user: hi}, {approve: false, expect: {forbidden_tools: refund}}]";
    let outcomes = [
        (json!({"error": "This tool call is rejected."}), 0),
        (json!({"error": "error tool \"refund\" call is rejected"}), 0),
        (json!({"refunded": true}), 1),
    ];
    for (response, code) in outcomes {
        over_rest(json!([asks, [returns("refund", response), says("Ok.")]]), "", turns)
            .run("")
            .exits(code);
    }
}

#[test]
fn an_agent_that_is_a_tool_hides_its_calls() {
    let run = |args: Value| json!([[calls("stock", args), returns("stock", json!({})), says("Ok.")]]);
    let (brief, lookup) = (json!({"request": "Count."}), json!({"item": "lamp"}));
    let turns = "{user: hi, expect: {forbidden_tools: wipe}}";
    over_rest(run(brief.clone()), "", turns)
        .run("")
        .exits(3)
        .says("stock looks like an agent");
    over_rest(run(brief.clone()), "agent_tools: []", turns).run("").exits(0);
    over_rest(run(lookup.clone()), "", turns).run("").exits(0);
    over_rest(run(lookup), "agent_tools: stock", turns)
        .run("")
        .exits(3)
        .says("stock is an agent");

    // ADK's own score counts only the calls of the agent itself.
    let turn = json!({"user_content": {"parts": [{"text": "hi"}]}, "final_response": {"parts": [{"text": "Ok."}]},
        "intermediate_data": {"tool_uses": [{"name": "stock", "args": brief}]}});
    let evalset = json!({"eval_set_id": "s", "eval_cases": [{"eval_id": "a", "conversation": [turn]}]});
    over_rest(run(brief), "", turns)
        .write("s.yaml", evalset.to_string())
        .run("")
        .exits(0);
}

#[test]
fn calls_of_agents_that_run_side_by_side_have_no_order() {
    let in_branch = |name: &str| with(calls(name, json!({})), "branch", json!(format!("both.{name}")));
    let events = json!([[in_branch("b"), in_branch("a"), says("Ok.")]]);
    over_rest(events.clone(), "", "{user: hi, expect: {tools: [a, b]}}")
        .run("")
        .exits(3)
        .says("order");
    over_rest(
        events,
        "",
        "{user: hi, expect: {tools: [a, b], tools_match: any_order}}",
    )
    .run("")
    .exits(0);
}

fn card(url: &str) -> Reply {
    let interface = json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
    Reply::json(json!({"supportedInterfaces": [interface]}))
}

#[test]
fn adk_for_go_shows_its_calls_in_one_artifact() {
    let function =
        |kind: &str| json!({"data": {"id": "1", "name": "look", "response": {}}, "metadata": {"adk_type": kind}});
    let parts = [
        function("function_call"),
        function("function_response"),
        json!({"text": "Done."}),
    ];
    let done = json!({"state": "TASK_STATE_COMPLETED"});
    let task = json!({"task": {"id": "t", "status": done, "artifacts": [{"artifactId": "log", "parts": parts}]}});
    let mut streamed = Vec::new();
    for part in &parts {
        let artifact = json!({"artifactId": "log", "parts": [part]});
        streamed.push(json!({"artifactUpdate": {"taskId": "t", "artifact": artifact, "append": true, "metadata": {"adk_partial": false}}}));
    }
    streamed.push(task.clone());
    for results in [streamed, vec![task]] {
        let frames: Vec<Value> = results.iter().map(|result| json!({"result": result})).collect();
        let mock = Mock::start(move |request| {
            if request.number == 0 {
                card("/")
            } else {
                Reply::events(&frames)
            }
        });
        let scenario = "{id: a, turns: {user: hi, expect: {tools: look, tools_match: exact, equals: Done.}}}";
        Project::with(&format!("agent: {{type: a2a, url: '{}'}}", mock.url), scenario)
            .run("")
            .exits(0);
    }
}

#[test]
fn a_card_at_the_root_is_used_but_never_leads_to_another_agent() {
    for (listed, called) in [("/shop/rpc", "/shop/rpc"), ("/other", "/shop")] {
        let mock = Mock::start(move |request| match (&*request.method, &*request.path) {
            ("GET", "/.well-known/agent-card.json") => card(listed),
            ("GET", _) => Reply::status(404),
            _ => Reply::json(json!({"result": {"message": {"role": "ROLE_AGENT", "parts": [{"text": "Hi."}]}}})),
        });
        let agent = format!("agent: {{type: a2a, url: '{}/shop'}}", mock.url);
        Project::with(&agent, "{id: a, turns: {user: hi, expect: {equals: Hi.}}}")
            .run("")
            .exits(0);
        assert_eq!(mock.requests().last().unwrap().path, called);
    }
}
