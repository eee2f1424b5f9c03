//! How `history` and `attach` are loaded. What each protocol sends is tested with that protocol.

use agentops_eval::conversation::{AttachmentContent, Input};
use agentops_eval::suite::Suite;
use serde_json::{Value, json};

use crate::support::Project;

const AGENT: &str = "agent: {type: openai, url: 'http://127.0.0.1:1', model: m}";
const TURNS: &str = "turns: {user: And today?, expect: {contains: x}}";

fn load(project: &Project) -> Suite {
    Suite::load(&project.path("evals/default.yaml")).unwrap()
}

fn chat() -> Value {
    json!([
        {"role": "user", "content": [{"type": "text", "text": "When do you open?"}]},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "c", "type": "function", "function": {"name": "hours", "arguments": "{\"day\": 1}"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "{\"from\": 9}"},
        {"role": "assistant", "content": "At nine.", "weight": 0},
    ])
}

#[test]
fn history_is_the_same_inline_from_a_file_a_cell_or_an_eval_file() {
    let project = Project::with(AGENT, &format!("id: a\nhistory: {}\n{TURNS}", chat()));
    let inline = load(&project).cases.remove(0);
    let call = json!({"id": "c", "name": "hours", "args": {"day": 1}, "result": {"from": 9}});
    assert_eq!(
        json!(inline.setup.history),
        json!([
            {"role": "user", "content": "When do you open?"},
            {"role": "assistant", "content": "", "calls": [call]},
            {"role": "assistant", "content": "At nine."},
        ])
    );

    let mut with_question = chat();
    let rest = [
        json!({"role": "human", "content": "And today?"}),
        json!({"role": "ai", "content": "x"}),
    ];
    with_question.as_array_mut().unwrap().extend(rest);
    let lines: Vec<String> = chat().as_array().unwrap().iter().map(Value::to_string).collect();
    project
        .write("chat.json", json!({"messages": chat()}).to_string())
        .write("chat.jsonl", lines.join("\n"))
        .write(
            "d.csv",
            format!("chat\n\"{}\"\n", chat().to_string().replace('"', "\"\"")),
        )
        .write("d.jsonl", json!({"messages": with_question}).to_string());
    for keys in [
        format!("history: chat.json\n{TURNS}"),
        format!("history: chat.jsonl\n{TURNS}"),
        format!("history: '{{{{ chat }}}}'\ndataset: d.csv\n{TURNS}"),
        "history: '{{ messages }}'\ndataset: d.jsonl\nturns: {expect: {contains: '{{ messages.-1.content }}'}}".into(),
    ] {
        project.write("s.yaml", format!("id: a\n{keys}"));
        assert_eq!(load(&project).cases[0].digest, inline.digest, "{keys}");
    }

    let event = |role: &str, part: Value| json!({"content": {"role": role, "parts": [part]}});
    let events = json!([
        {"author": "user", "actions": {"stateDelta": {"member": "Ada"}}},
        event("user", json!({"text": "When do you open?"})),
        event("model", json!({"functionCall": {"id": "c", "name": "hours", "args": {"day": 1}}})),
        event("user", json!({"functionResponse": {"id": "c", "name": "hours", "response": {"from": 9}}})),
        event("model", json!({"text": "At nine."})),
    ]);
    let question = json!({"parts": [{"text": "And today?"}]});
    let mut recorded = events.clone();
    recorded
        .as_array_mut()
        .unwrap()
        .push(json!({"author": "user", "content": question}));
    for case in [
        json!({"eval_id": "a", "session_input": {"events": events}, "conversation": [{"user_content": question}]}),
        json!({"agent_data": {"turns": [{"events": recorded}]}, "reference": {"response": question}}),
    ] {
        let case = load(project.write("s.yaml", json!({"eval_cases": [case]}).to_string()))
            .cases
            .remove(0);
        assert_eq!(case.setup.history, inline.setup.history);
        assert_eq!(json!(case.setup.state), json!({"member": "Ada"}));
        assert_eq!(case.steps()[0].input, Input::User("And today?".into()));
    }
}

#[test]
fn an_attachments_bytes_count_in_the_digest_and_are_never_stored() {
    let project = Project::with(
        AGENT,
        "{id: a, turns: {user: hi, attach: pics/cat.PNG, expect: {contains: x}}}",
    );
    let case_with = |bytes: [u8; 3]| load(project.write("pics/cat.PNG", bytes)).cases.remove(0);
    let case = case_with([0xFB, 0xFF, 1]);
    assert_ne!(case.input_digest, case_with([0xFB, 0xFF, 2]).input_digest);
    let attachment = &case.steps()[0].attachments[0];
    assert_eq!(attachment.content, AttachmentContent::Bytes(vec![0xFB, 0xFF, 1].into()));
    let stored = json!(attachment);
    assert_eq!(
        stored,
        json!({"name": "cat.PNG", "media_type": "image/png", "digest": stored["digest"]})
    );

    for data in ["-_8B", "+/8B"] {
        let file = json!({"inlineData": {"mimeType": "image/png", "data": data, "displayName": "cat.PNG"}});
        let turn = json!({"user_content": {"parts": [{"text": "hi"}, file]}});
        project.write(
            "s.yaml",
            json!({"eval_cases": [{"eval_id": "a", "conversation": [turn]}]}).to_string(),
        );
        assert_eq!(load(&project).cases[0].input_digest, case.input_digest);
    }
}

#[test]
fn what_cannot_be_sent_is_refused_before_the_run() {
    let project = Project::with("agent: {type: http, url: 'http://127.0.0.1:1', answer: $.a}", "");
    std::fs::File::create(project.path("big.pdf"))
        .unwrap()
        .set_len(33 << 20)
        .unwrap();
    project
        .write("cat.png", "x")
        .write("chat.yaml", "- {role: user, content: hi}\n- {role: bot, content: hi}");
    let with_history = |history: &str| format!("id: a\nhistory: {history}\n{TURNS}");
    let with_turns = |turns: &str| format!("id: a\nexpect: {{contains: x}}\nturns: {turns}");
    let mistakes = [
        with_history("[{role: user, content: hi}]"),
        with_history("nope.json"),
        with_history("chat.yaml"),
        with_history("[{role: user, text: hi}]"),
        with_history("[{role: user, content: [{type: image_url}]}]"),
        with_history("[{role: tool, content: ok}]"),
        with_history("[{role: assistant, tool_calls: [{name: t}]}]"),
        with_turns("{}\nhistory: [{role: assistant, content: hi}]"),
        with_turns("{user: hi, attach: cat.png}"),
        with_turns("{user: hi, attach: dog.png}"),
        with_turns("{user: hi, attach: big.pdf}"),
        with_turns("[{user: hi}, {approve: true, attach: cat.png}]"),
    ];
    let refusal = |mistake: String| {
        let outcome = project.write("s.yaml", mistake).run("").exits(2);
        outcome.stderr.lines().next().unwrap().to_owned()
    };
    insta::assert_snapshot!(mistakes.map(refusal).join("\n"));
}
