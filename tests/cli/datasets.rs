//! Datasets as people keep them: nested, wrapped, with numbers as typed, or in the layout of agents-cli.

use serde_json::{Value, json};

use crate::judge::{judge_setting, lenient};
use crate::support::{Mock, Project, Reply};

fn scenario(dataset: &str, user: &str, expect: Value) -> String {
    json!({"id": "q", "dataset": dataset, "turns": {"user": user, "expect": expect}}).to_string()
}

#[test]
fn a_placeholder_reaches_into_nested_fields_of_any_file() {
    let row = json!({"input": [{"content": "first"}, {"content": "last"}], "Out": {"The Answer": "LAST"}, "a.b": "!"});
    let table = format!(
        "input,out,a.b\n\"{}\",{{'the_answer': 'LAST'}},!\n",
        row["input"].to_string().replace('"', "\"\"")
    );
    for (name, content) in [
        ("d.jsonl", row.to_string()),
        ("d.json", json!([row]).to_string()),
        (
            "d.json",
            json!({"version": 2, "tags": [{"name": "x"}], "examples": [row]}).to_string(),
        ),
        ("d.yaml", json!({"data": {"rows": [row]}}).to_string()),
        ("d.json", row.to_string()),
        ("d.csv", table),
    ] {
        let mock = Mock::echo();
        let user = "{{ input.0.content }} {{ input[1].content }} {{ input.-2.content }}{{ a.b }}";
        let project = Project::with(
            &mock.agent(),
            &scenario(name, user, json!({"contains": "{{ out.the_answer }}"})),
        );
        project.write(name, content).run("").exits(0);
        assert_eq!(
            (mock.requests()[0].message(), mock.count()),
            ("first last first!".into(), 1)
        );
    }
}

#[test]
fn a_missing_field_or_a_choice_of_lists_is_named() {
    let project = Project::with(
        "agent: demo",
        &scenario("d.json", "{{ q.text }}", json!({"contains": "x"})),
    );
    let run = |content: &str| project.write("d.json", content).run("").exits(2);
    run("[{q: {text: a}},\n {q: {txt: a}}]").says("d.json:2: this row has nothing at `q.text`");
    run("train: [{q: {text: a}}]\ntest: [{q: {text: b}}]").says("d.json:2: this list and the one on line 1");
    run("// Saved by hand.\n{\n\"q\": 1}").says("a comment begins with #, not //");
    run("rows:\n- {question: a}").says("d.json:2: there is no column `q.text`");
}

#[test]
fn a_number_is_read_as_it_was_typed_or_named_as_ambiguous() {
    let mock = Mock::start(|request| Reply::answer(&format!(r#"{{"n": {}}}"#, request.message())));
    let project = Project::with(
        &mock.agent(),
        &scenario("d.csv", "{{ sent }}", json!({"json": {"n": "{{ n }}"}})),
    );
    for table in [
        "sent,n\n1042,\"1,042\"\n",
        "sent,n\n1042.5,\"$1,042.50\"\n-1042000,\"-1,042,000\"\n104200,\"1,04,200\"\n1042,1 042\n1042,１０４２\n-1042,−1’042\n1.042,1.042\n",
        "sent;n\n1042;1,042\n2.5;2.5\n",
        "sent;n\n1.042;1,042\n1042;1.042\n1042.5;1.042,50 €\n0.5;0,500\n",
        "sent,n\n1.042,\"1,042\"\n2.5,\"2,5\"\n",
    ] {
        let outcome = project.write("d.csv", table).run("");
        assert_eq!(outcome.code, Some(0), "{table}\n{}", outcome.text());
    }
    project.write("d.csv", "sent,n\n1.042,\"1,042\"\n").run("").exits(1);
    project
        .write("d.csv", "sent;n\n7;7\n1042;1,042\n")
        .run("")
        .exits(2)
        .says("d.csv:3: the comma in the column `n` could mark thousands or decimals");
    project
        .write(
            "s.yaml",
            scenario("d.csv", "{{ sent }}", json!({"max_tokens": "{{ n }}"})),
        )
        .write("d.csv", "sent,n\n1,\"1,042\"\n")
        .run("validate")
        .exits(0);
}

#[test]
fn an_agents_cli_dataset_is_held_to_its_references_and_rubrics() {
    let says = |text: &str| json!({"role": "user", "parts": [{"text": text}]});
    let rubrics = json!({"tone": {"rubrics": [{"rubric_id": "r", "content": {"property": {"description": "good"}}}]}});
    let cases = json!({"eval_cases": [
        {"eval_case_id": "hours", "prompt": says("At nine"), "reference": {"response": says("At nine")}},
        {"prompt": says("At ten"), "reference": {"response": says("Never on a Sunday")}},
        {"eval_case_id": "tone", "agent_data": {"turns": [{"events": [{"author": "user", "content": says("Hi")}]}]}, "rubric_groups": rubrics},
    ]});
    let judge = lenient();
    let project = Project::with(
        &format!("{}\n{}", Mock::echo().agent(), judge_setting(&judge)),
        &cases.to_string(),
    );
    project.run("").exits(1);
    let statuses = ["hours", "s-2", "tone"].map(|id| project.row(id)["status"].clone());
    assert_eq!(
        (json!(statuses), judge.count()),
        (json!(["passed", "failed", "passed"]), 1)
    );

    let unanswerable = json!({"eval_cases": [{"eval_case_id": "a", "agent_data": {"turns": []}}]});
    project
        .write("s.yaml", unanswerable.to_string())
        .run("")
        .exits(2)
        .says("an agents-cli case has a `prompt`");
}
