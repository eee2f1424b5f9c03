//! Files as people really save them, and cells that stay text.

use serde_json::{Value, json};

use crate::support::{Mock, Project, Reply};

fn scenario(dataset: &str) -> String {
    format!(
        "id: q\ndataset: {dataset}\nturns:\n  - user: '{{{{ user_says }}}}'\n    expect: {{contains: '{{{{ answer }}}}'}}\n"
    )
}

fn identities(project: &Project) -> Vec<(Value, Value)> {
    project.run("").exits(0);
    project
        .rows()
        .iter()
        .map(|row| (row["id"].clone(), row["digest"].clone()))
        .collect()
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{FEFF}"
        .encode_utf16()
        .chain(text.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn every_way_to_save_a_dataset_gives_the_same_cases() {
    let clean = "user_says,answer\n\"café, 007\",007\n\"two\nlines\",lines\n";
    let project = Project::with(&Mock::echo().agent(), &scenario("d.csv"));
    let expected = identities(project.write("d.csv", clean));
    assert_eq!((expected.len(), &expected[1].0), (2, &json!("q/2")));
    let variants: [(&str, Vec<u8>); 9] = [
        ("d.csv", format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into()),
        ("d.csv", clean.replace('\n', "\r").trim_end().into()),
        ("d.csv", "sep=;\n User Says ;ANSWER;notes;\ncafé, 007; 007;;\n;;;\n\n\"two\nlines\";lines\n".into()),
        ("d.csv", format!("Questions, as of March\n\n{clean},\n").into()),
        ("d.csv", "answer|user-says\n007|café, 007\nlines|\"two\nlines\"".into()),
        ("d.TSV", "user_says\tanswer\ncafé, 007\t007\n\"two\nlines\"\tlines\n".into()),
        ("d.txt", utf16("user_says\tanswer\r\ncafé, 007\t007\r\n\"two\nlines\"\tlines\r\n")),
        ("d.jsonl", "\u{FEFF}{\"User Says\": \"café, 007\", \"answer\": \"007\"}\r\n\r\n{\"answer\": \"lines\", \"user_says\": \"two\\nlines\"}".into()),
        ("d.json", "[\n\t{\"user_says\": \"caf\\u00e9, 007\", \"answer\": \"007\"},\n\t{\"user_says\": \"two\\nlines\", \"answer\": \"lines\"}\n]".into()),
    ];
    for (name, content) in variants {
        assert_eq!(
            identities(project.write(name, &content).write("s.yaml", scenario(name))),
            expected,
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
}

#[test]
fn a_files_layout_changes_no_digest_and_its_meaning_does() {
    let plain =
        "id: a\nstate: {x: 1, y: 2}\nturns:\n  - user: hi 😀\n    expect:\n      contains: [hi]\n      tools: []\n";
    let project = Project::with(&Mock::echo().agent_with_tools(), plain);
    let expected = identities(&project);
    insta::assert_snapshot!(expected[0].1.as_str().unwrap(), @"a1c92842061e47ad");
    let same: [Vec<u8>; 4] = [
        format!("\u{FEFF}# note\r\n---\r\n{}", plain.replace('\n', "\r\n")).into(),
        utf16(plain),
        "{\n\t\"turns\": {\"expect\": {\"tools\": [], \"contains\": \"hi\"}, \"user\": \"hi \\ud83d\\ude00\"},\n\t\"state\": {\"y\": 2, \"x\": 1}, \"id\": \"a\", \"tags\": \"t\"}".into(),
        "- id: a\n  description: &word hi\n  state: {<<: {x: 1}, y: 2}\n  turns: [{user: hi 😀, expect: {contains: *word, tools: []}}]".into(),
    ];
    same.iter()
        .for_each(|content| assert_eq!(identities(project.write("s.yaml", content)), expected));
    for (from, to) in [("x: 1", "x: 3"), ("hi 😀", "hi"), ("[hi]", "[h]")] {
        assert_ne!(identities(project.write("s.yaml", plain.replace(from, to))), expected);
    }
}

#[test]
fn cells_are_filled_once_and_stay_text() {
    let cell = "\"}] {{ other }} ${HOME} a.(b\n- x: y";
    let mock = Mock::echo();
    let scenario = "{id: q, dataset: d.jsonl, turns: {user: '<{{ cell }}>', expect: {regex: '^<{{ cell }}>$', contains: '{{ words }}'}}}";
    let project = Project::with(&mock.agent(), scenario);
    project
        .write(
            "d.jsonl",
            json!({"id": "x", "cell": cell, "other": "no", "words": ["HOME", "x: y"]}).to_string(),
        )
        .run("--scenario q/x")
        .exits(0);
    assert_eq!(mock.requests()[0].message(), format!("<{cell}>"));
}

#[test]
fn a_spreadsheet_cell_matches_a_number_or_its_text() {
    let scenario =
        "{id: q, dataset: d.csv, turns: {user: '{{ sent }}', expect: {tools: {name: t, args: {n: '{{ n }}'}}}}}";
    let mock = Mock::start(|request| {
        if request.follows_tool() {
            Reply::answer("ok")
        } else {
            Reply::calls(&[(
                "t",
                json!({"n": serde_json::from_str::<Value>(&request.message()).unwrap()}),
            )])
        }
    });
    let project = Project::with(&mock.agent_with_tools(), scenario);
    project
        .write("d.csv", "sent,n\n7,7\n\"\"\"7\"\"\",7\n7,007\n8,7\n")
        .run("")
        .exits(1);
    assert_eq!(
        project
            .rows()
            .iter()
            .map(|row| row["status"].clone())
            .collect::<Value>(),
        json!(["passed", "passed", "failed", "failed"])
    );
}

#[test]
fn variables_fill_suites_only() {
    let mock = Mock::echo();
    let agent = "agent:\n  type: OpenAI\n  url: ${URL}\n  model: ${MODEL:-m}\n  system: \"$${kept} ${ODD}\"\n  params:\n    seed: ${N}\nrepeat: ${N}";
    let project = Project::with(
        agent,
        "{id: a, turns: {user: '${URL} {{ x }}', expect: {contains: URL}}}",
    )
    .env("URL", &mock.url)
    .env("N", "2")
    .env("ODD", "\"\n${N}: [");
    project.run("").exits(0).says("2 of 2");
    let messages =
        json!([{"role": "system", "content": "${kept} \"\n${N}: ["}, {"role": "user", "content": "${URL} {{ x }}"}]);
    assert_eq!(
        mock.requests()[0].json(),
        json!({"model": "m", "seed": 2, "messages": messages})
    );
}

#[test]
fn folders_and_globs_find_each_file_once() {
    let project = Project::new();
    let one = |id: &str| format!("{{id: {id}, turns: {{user: hi, expect: {{contains: look}}}}}}");
    project.write(
        "evals/default.yaml",
        "agent: demo\nscenarios: ['../[x]', '../more/*.yml', '../[x]/a.yaml']",
    );
    project
        .write("[x]/a.yaml", one("a"))
        .write("[x]/deep/b.JSON", one("b"))
        .write("[x]/.hidden.yaml", "junk")
        .write("[x]/notes.md", "junk")
        .write("more/c.yml", one("c") + "\n---\n" + &one("d"));
    project
        .write(
            "[x]/e.yaml",
            "{id: e, dataset: rows.json, turns: {user: '{{ query }}', expect: {contains: look}}}",
        )
        .write("[x]/rows.json", r#"[{"query": "hi"}]"#);
    assert_eq!(
        project.run("validate --json").exits(0).stdout,
        "{\"cases\":5,\"turns\":5,\"expected_tool_calls\":0}\n"
    );
    for wrapper in ["scenarios", "cases"] {
        project
            .write("[x]/f.yaml", format!("{wrapper}: [{}]", one("f")))
            .run("validate")
            .exits(2)
            .says("f.yaml:1: unknown key");
    }
}
