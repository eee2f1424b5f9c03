//! What a file holds stays out of CI logs, and credentials stay out of errors and digests.

use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply};

#[test]
fn in_ci_an_error_quotes_nothing_from_a_file() {
    let with_cell = |expect: &str| format!("{{id: a, dataset: d.csv, turns: {{user: hi, expect: {expect}}}}}");
    let mistakes = [
        "id: a\nturns:\n  - {user: Hello, I am CANARY, expect: {contains: x}}".to_owned(),
        "id: a\nturns:\n  - {user: Hello, CANARY, expect: {contains: x}}".to_owned(),
        "id: a\nturns:\n  - {user: a, CANARY, CANARY}".to_owned(),
        "id: a\nturns:\n  - user: CANARY says: hi".to_owned(),
        "id: a\nturns:\n  - user: *CANARY".to_owned(),
        "id: a\nturns:\n  - user: CANARY".to_owned(),
        "{id: a, turns: {user: hi, expect: {regex: 'CANARY `('}}}".to_owned(),
        "{id: a, turns: {user: hi, expect: {json: {a: costs, $5 CANARY}}}}".to_owned(),
        "{id: a, turns: {user: hi, expect: {json_schema: {type: CANARY}}}}".to_owned(),
        "{id: a, history: I am CANARY, turns: {user: hi, expect: {contains: x}}}".to_owned(),
        with_cell("{contains: '{{ answer }}'}"),
        with_cell("{max_duration: '{{ cell }}'}"),
        with_cell("{tools: t, tools_match: '{{ cell }}'}"),
        with_cell("{forbidden_tools: '{{ cell }}*'}"),
    ];
    let table = "cell,CANARY\nCANARY,x\n";
    let (in_ci, at_home) = (
        Project::with("agent: demo", "").env("CI", "true"),
        Project::with("agent: demo", ""),
    );
    let mut log = String::new();
    for mistake in &mistakes {
        at_home.write("d.csv", table).write("s.yaml", mistake).run("").exits(2);
        let outcome = in_ci.write("d.csv", table).write("s.yaml", mistake).run("").exits(2);
        log += &outcome.never_says("CANARY").never_says("canary").stderr;
        assert!(!in_ci.text_under("results").contains("CANARY"));
    }
    insta::assert_snapshot!(log);
    at_home
        .write("s.yaml", &mistakes[0])
        .run("")
        .says("3 |   - {user: Hello, I am CANARY");
    assert!(!at_home.text_under("results").contains("CANARY"));
}

#[test]
fn no_error_shows_a_line_that_may_hold_a_credential() {
    for agent in [
        "agent: {type: opnai, api_key: CANARY}",
        "agent:\n  type: demo\n  api_key: CANARY: x",
        "agent:\n  type: demo\n  api_key:\n    - CANARY\n   - CANARY",
        "agent:\n  type: demo\n  headers:\n    X-Shop: CANARY: x",
        "agent:\n  type: demo\n  env:\n    SHOP_KEY: \"CANARY\"x",
        "agent: {type: adk, url: 'http://ada:CANARY@127.0.0.1:1', ap: x}",
        "agent:\n  type: command\n  command:\n    - --token\n    - \"CANARY\"x",
    ] {
        Project::with(agent, "")
            .run("")
            .exits(2)
            .says("evals/default.yaml:")
            .never_says("CANARY");
    }
}

#[test]
fn labels_and_session_ids_are_masked() {
    let key = format!("sk-{}", "CANARY".repeat(4));
    let mock = Mock::start(move |_| Reply::json(json!({"answer": "hi", "session": key})));
    let agent = format!(
        "agent: {{type: http, url: '{}', answer: $.answer, session_id: $.session}}",
        mock.url
    );
    let project = Project::with(&agent, "{id: a, turns: {user: hi, expect: {contains: hi}}}");
    project
        .run("--label api_key=CANARY1234 --label prompt_key=v2")
        .exits(0)
        .never_says("CANARY");
    assert!(!project.text_under("results").contains("CANARY"));
    assert_eq!(
        project.results()["labels"],
        json!({"api_key": "[masked]", "prompt_key": "v2"})
    );
}

fn agent_digest(settings: &str, name: &str, value: &str) -> Value {
    let scenario = "{id: a, turns: {user: hi, expect: {contains: hi}}}";
    let script = r#"read line; echo '{"answer": "hi"}'"#;
    let agent = format!("agent: {{type: command, {}}}", settings.replace("NAME", name));
    let project = Project::with(&agent, scenario).env(name, value);
    project.write("evals/a.sh", script).run("").exits(0);
    project.results()["agent_digest"].clone()
}

#[test]
fn a_setting_named_key_changes_the_agent_and_a_rotated_credential_does_not() {
    let in_env = "command: [sh, a.sh], env: {NAME: '${NAME}'}";
    let in_command = "command: [sh, a.sh, '${NAME}']";
    for settings in [in_env, in_command] {
        let differs = |name, a, b| agent_digest(settings, name, a) != agent_digest(settings, name, b);
        assert!(differs("PROMPT_KEY", "v1", "v2"));
        assert!(differs("PROMPT_KEY", "3f9a0c7d1e5b2a48", "8b1e4f6a9c0d3e27"));
        assert!(differs("MODEL_KEY", "gpt-4o-2024-08-06", "gpt-4o-mini"));
        assert!(differs(
            "DATABASE_URL",
            "postgres://ada:first-one@a/x",
            "postgres://ada:first-one@b/x"
        ));
        assert!(!differs("MODEL_KEY", "3f9a0c7d1e5b2a48", "8b1e4f6a9c0d3e27"));
        assert!(!differs("SHOP_KEY", "sk-first-one", "sk-second-one"));
        assert!(!differs("SHOP_API_KEY", "first-one", "second-one"));
        assert!(!differs("DB_PASSWORD", "first-one", "second-one"));
        assert!(!differs(
            "DATABASE_URL",
            "postgres://ada:first-one@a/x",
            "postgres://ada:second-one@a/x"
        ));
    }
}

#[test]
fn validate_needs_no_credential() {
    let settings = "agent: {type: openai, url: 'http://127.0.0.1:1', model: '${MODEL}', api_key: '${SHOP}', headers: {X-Id: '${MY_TOKEN}'}}";
    let project = Project::with(settings, "{id: a, turns: {user: hi, expect: {contains: hi}}}");
    project.run("validate").exits(2).says("MODEL is not set");
    let project = project.env("MODEL", "m");
    project
        .run("validate")
        .exits(0)
        .says("note: evals/default.yaml:1: the environment variable SHOP is not set")
        .says("MY_TOKEN");
    project.run("").exits(2).says("SHOP is not set");
}
