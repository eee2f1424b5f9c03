//! Bad usage and bad files: exit 2, with file, line and cause, before any agent is called.

use insta::assert_snapshot;

use crate::support::{Mock, Project};

const GOOD: &str = "id: a\ntags: [t]\nturns:\n  - user: hi\n    expect: {contains: hi}\n";

/// A label, and what makes the mistake and gives the arguments to run with.
type Mistake<'a> = (&'a str, &'a dyn Fn(&Project, &Mock) -> &'static str);

/// Runs each labelled mistake over an old pass, and returns all the messages.
fn refusals(mistakes: &[Mistake]) -> String {
    let refusal = |(label, make): &Mistake| {
        let mock = Mock::echo();
        let project = Project::with(&mock.agent(), GOOD);
        project.run("").exits(0);
        let outcome = project.run(make(&project, &mock)).exits(2);
        assert_eq!(
            (project.results()["verdict"].as_str(), mock.count()),
            (Some("incomplete"), 1),
            "{label}"
        );
        format!("# {label}\n{}", outcome.snapshot().trim_start_matches("exit 2\n"))
    };
    mistakes.iter().map(refusal).collect()
}

fn table(inputs: &[&str], place: impl Fn(&Project, &Mock, &str) -> &'static str) -> String {
    inputs
        .iter()
        .map(|input| {
            refusals(&[(&input.replace('\n', "⏎"), &|project, mock| {
                place(project, mock, input)
            })])
        })
        .collect()
}

#[test]
fn flags() {
    let flags = [
        "--scenario b",
        "--tag u",
        "--repeat 0",
        "--concurrency 0",
        "--min-pass-rate 90",
        "--label x",
        "--shard 5/4",
        "--shard 0/4",
        "--resume",
        "--run-id ../x",
        "--run-id 'a\"}'",
        "--run-id .hidden",
        "--run-id a.json",
        "--suite nope.yaml",
        "--suite s.yaml",
        "--baseline nope",
        "--run-id a --baseline a",
        "--scenari a",
    ];
    assert_snapshot!(flags.map(|flags| refusals(&[(flags, &|_, _| flags)])).concat());
}

#[test]
fn suites() {
    let settings = [
        "repeat: 0",
        "repeats: 2",
        "timeout: 30",
        "gate: {required: [b]}",
        "gate:\n  min_pas_rate: 1",
        "gate: {min_pass_rate: 90}",
        "gate: {max_token_increase: 20}",
        "expect: {forbiden_tools: x}",
        "expect: {judge: Be nice.}",
        "name: ${NOT_SET}",
        "name: ${OPEN",
        "traces: true",
        "max_requests_per_second: 0",
        "prices: {input_per_million: 1}",
        "judge: {url: 'http://127.0.0.1:1', modle: m}",
        "name: a\nname: b",
        "gate:\n\tmin_pass_rate: 1",
        "gate: [a",
    ];
    assert_snapshot!(table(&settings, |project, mock, setting| {
        project.suite(&format!("{}\n{setting}", mock.agent()));
        ""
    }));
}

#[test]
fn agents() {
    let agents = [
        "{type: opnai}",
        "{typ: demo}",
        "{type: adk}",
        "{type: adk, ulr: x}",
        "{type: adk, url: 'localhost:1'}",
        "{type: demo, url: 'http://127.0.0.1:1'}",
        "{type: demo, variant: regresed}",
        "{type: openai, url: 'http://127.0.0.1:1'}",
        "{type: openai, url: 'http://127.0.0.1:1', model: m, params: {stream: true}}",
        "{type: openai, url: 'http://127.0.0.1:1', model: m, tools: [{name: t, reslt: 1}]}",
        "{type: adk, url: 'http://127.0.0.1:1', headers: {x: \"a\\nb\"}}",
        "{type: http, url: 'http://127.0.0.1:1', answer: reply}",
        "{type: http, url: 'http://127.0.0.1:1', answer: $.a, body: {q: '{{ mesage }}'}}",
        "{type: command, command: []}",
        "{type: adk, url: 'http://127.0.0.1:{{port}}'}",
        "{type: adk, start: {comand: x}}",
    ];
    assert_snapshot!(table(&agents, |project, _, agent| {
        project.suite(&format!("agent: {agent}"));
        ""
    }));
}

#[test]
fn scenarios() {
    let files = [
        "",
        "[]",
        "id: a\nturns: [{user: hi}]",
        "id: a\nturns: [{user: hi, expect: {}}]",
        "id: a\nturns: [{user: hi, expect: {no_span_errors: false}}]",
        "id: a\nturns: []",
        "id: a\nturn: [{user: hi}]",
        "id: a\nturns:\n  - usr: hi",
        "id: a\nturns:\n  - user: hi\n    expects: {}",
        "turns: [{user: hi}]",
        "id: a/b\nturns: [{user: hi}]",
        "id: a\nturns: [{approve: true}]",
        "id: a\nturns: [{user: hi, approve: true}]",
        "id: a\nturns:\n  - user: {{ x }}",
        "id: a\nturns:\n  - user:\n      note: hi",
        "id: a\nthresholds: {answr: 0.5}\nturns: [{user: hi, expect: {contains: x}}]",
        "id: a\nsimulated_user: Buy.\nexpect: {contains: x}",
        "- {id: a, turns: {user: hi, expect: {contains: x}}}\n- {id: a, turns: {user: ho, expect: {contains: x}}}",
    ];
    assert_snapshot!(table(&files, |project, _, file| {
        project.write("s.yaml", file);
        ""
    }));
}

#[test]
fn expectations() {
    let expectations = [
        "contain: x",
        "contains: []",
        "contains: ''",
        "contains:",
        "tools:",
        "regex: '('",
        "regex: '\\w{1000}{1000}'",
        "tools: [{name: t, arg: {}}]",
        "tools: [{name: t, args: {a: {$regx: x}}}]",
        "tools: [{name: t, args: {a: {$regex: x, b: 1}}}]",
        "tools_match: exact",
        "tools: t\n      tools_match: exactly",
        "max_tokens: -1",
        "max_duration: 5",
        "similar_to: {text: x, minimum: 1}",
        "json_schema: {type: objct}",
        "json_schema: {properties: {a: {requird: [b]}}}",
        "json_schema: {format: datetime}",
        "spans: {knd: tool}",
        "script: {name: answer, command: x}",
    ];
    assert_snapshot!(table(&expectations, |project, _, expectation| {
        project.write(
            "s.yaml",
            format!("id: a\nturns:\n  - user: hi\n    expect:\n      {expectation}\n"),
        );
        ""
    }));
}

#[test]
fn datasets() {
    let datasets = [
        "d.csv=question,answer\n",
        "d.csv=qestion,answer\na,b\n",
        "d.csv=question,answer\na,b\n\nc,\n",
        "d.csv=question,answer\na,b,c\n",
        "d.csv=question,answer\na\n",
        "d.csv=question,answer\na,\"b\nc,d\n",
        "d.csv=id,question,answer\n1,a,b\n1,c,d\n",
        "d.csv=id,question,answer\n,a,b\n",
        "d.csv=question,answer,answer\na,b,c\n",
        "d.jsonl={\"question\": \"a\", \"answer\": \"b\"}\n{\"question\": \"a\"}\n",
        "d.jsonl={\"question\": \"a\", \"answer\": null}\n",
        "d.jsonl={\"question\": \"a\",\n",
        "d.jsonl=[1]\n",
        "d.xlsx=PK",
        "d.tsv=question\tanswer\n\"hi there\ta\nb\tb\n5\" disk\tc\n",
    ];
    assert_snapshot!(table(&datasets, |project, _, dataset| {
        let (name, content) = dataset.split_once('=').unwrap();
        project.write(name, content).write("s.yaml", format!("id: a\ndataset: {name}\nturns:\n  - user: '{{{{ question }}}}'\n    expect: {{contains: '{{{{ answer }}}}'}}"));
        ""
    }));
}

#[test]
fn limits() {
    let file = |project: &Project, content: Vec<u8>| {
        project.write("s.yaml", content);
        ""
    };
    let bomb: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)))
        .collect();
    assert_snapshot!(refusals(&[
        ("nesting", &|project, _| file(
            project,
            format!("id: {}{}", "[".repeat(200), "]".repeat(200)).into()
        )),
        ("aliases", &|project, _| file(
            project,
            format!("a0: &a0 x\n{bomb}").into()
        )),
        ("turns", &|project, _| file(
            project,
            format!("id: a\nturns: [{}]", "{user: a},".repeat(1001)).into()
        )),
        ("encoding", &|project, _| file(
            project,
            b"id: a\nturns: {user: caf\xe9}".to_vec()
        )),
        ("file size", &|project, _| std::fs::File::create(project.path("s.yaml"))
            .unwrap()
            .set_len(1 << 30)
            .map(|()| "")
            .unwrap()),
        ("samples", &|project, _| {
            project.write("d.csv", format!("q\n{}", "a\n".repeat(1001)));
            file(
                project,
                b"{id: a, dataset: d.csv, turns: {user: '{{q}}', expect: {contains: a}}}".to_vec(),
            );
            "--repeat 1000"
        }),
    ]));
}

#[test]
fn a_selection_that_leaves_nothing() {
    let project = Project::demo();
    project
        .run("--scenario small-talk --tag safety")
        .exits(2)
        .says("no case is selected");
}

#[test]
fn too_few_open_files_for_the_concurrency() {
    let project = Project::demo();
    let script = format!(
        "ulimit -n 64; exec {} --concurrency 100",
        crate::support::project::BINARY
    );
    crate::support::Outcome::from(project.program("sh").args(["-c", &script]).output().unwrap())
        .exits(2)
        .says("needs 232 open files, and the limit is 64");
}

#[test]
fn a_typo_in_content_capture() {
    Project::demo()
        .env("EVAL_CAPTURE_CONTENT", "True")
        .run("")
        .exits(2)
        .says("must be `true`, `false` or empty");
}
