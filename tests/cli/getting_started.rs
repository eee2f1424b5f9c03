//! `init`, `record`, help, and the schemas for editors.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::protocols::AWKWARD;
use crate::support::project::checkout;
use crate::support::{Mock, Project, Reply};

#[test]
fn init_overwrites_nothing() {
    let project = Project::new();
    project.run("").exits(2).says("agentops-eval init");
    project
        .write("scenarios/safety.yaml", "mine")
        .run("init")
        .exits(2)
        .says("scenarios/safety.yaml");
    let above = Project::demo();
    crate::support::Outcome::from(above.command("").current_dir(above.path("scenarios")).output().unwrap())
        .exits(2)
        .says("which has one");
    assert!(project.read("scenarios/safety.yaml") == "mine" && !project.path("evals").exists());
}

#[test]
fn init_writes_a_valid_suite_for_each_type_of_agent() {
    for agent in ["adk", "a2a", "http", "openai --model 'a: b'"]
        .map(|kind| format!("{kind} --url http://127.0.0.1:1"))
        .into_iter()
        .chain(["command".into()])
    {
        let project = Project::new();
        project.run(&format!("init --agent {agent}")).exits(0);
        project.run("validate").exits(0);
    }
    let project = Project::new();
    project
        .run(&format!("init --agent openai --model m --url {}", Mock::echo().url))
        .exits(0);
    project.run("--run-id baseline").exits(0);
}

#[test]
fn a_recorded_scenario_passes() {
    let project = Project::demo();
    let recorded = project
        .run("record 'Restart the search service.' /reject 'The invoice, please.'")
        .exits(0)
        .stdout;
    assert_snapshot!(recorded);
    project
        .write("scenarios/new.yaml", recorded)
        .run("--scenario restart-the-search-service-reject")
        .exits(0);
    project.run("record Hello /approve").exits(2).says("no call is waiting");
}

#[test]
fn recording_survives_awkward_answers_and_arguments() {
    let args = json!({"$regex": "007", "n": 1.10, "no": "no", "nothing": null, "text": "1e3", "deep": [{"a": AWKWARD}], "password": "hunter2"});
    let mock = Mock::start(move |request| {
        if request.follows_tool() {
            Reply::answer(&request.message())
        } else {
            Reply::calls(&[("t", args.clone())])
        }
    });
    let project = Project::with(&mock.agent(), "");
    let recorded = project
        .command("record -- ✅ null '- a: b' '\u{1b}[2J x'")
        .arg(AWKWARD)
        .output()
        .unwrap();
    let recorded = crate::support::Outcome::from(recorded)
        .exits(0)
        .never_says("hunter2")
        .never_says("\u{1b}");
    project.write("s.yaml", recorded.stdout).run("").exits(0);
}

#[test]
fn help_and_completions() {
    let project = Project::new();
    assert_snapshot!(project.run("--help").exits(0).stdout);
    for shell in ["bash", "zsh", "fish", "powershell"] {
        project.run(&format!("completions {shell}")).exits(0).says("fail-fast");
    }
}

#[test]
fn colour_is_used_only_where_it_is_wanted() {
    let project = Project::demo();
    project.run("").never_says("\u{1b}");
    project.env("CLICOLOR_FORCE", "1").run("").says("\u{1b}[");
}

pub fn fits_schema(kind: &str, yaml: &str) -> bool {
    let schema: Value =
        serde_json::from_str(&std::fs::read_to_string(checkout().join(format!("evals/schemas/{kind}.json"))).unwrap())
            .unwrap();
    jsonschema::is_valid(&schema, &serde_saphyr::from_str(yaml).unwrap())
}

#[test]
fn the_shipped_schemas_are_current_and_catch_typos() {
    let project = Project::demo();
    for (kind, folder) in [
        ("suite", "evals"),
        ("scenario", "scenarios"),
        ("scenario", "evals/world"),
    ] {
        let shipped = std::fs::read_to_string(checkout().join(format!("evals/schemas/{kind}.json"))).unwrap();
        assert!(
            project.run(&format!("schema {kind}")).stdout == shipped,
            "write evals/schemas/{kind}.json again with `cargo eval schema {kind}`"
        );
        for file in project
            .files(folder)
            .iter()
            .filter(|file| file.extension().unwrap() == "yaml" && file.parent().unwrap().ends_with(folder))
        {
            assert!(fits_schema(kind, &std::fs::read_to_string(file).unwrap()), "{file:?}");
        }
    }
    assert!(!fits_schema(
        "scenario",
        "{id: a, turns: [{user: b, expect: {contain: c}}]}"
    ));
    assert!(
        !fits_schema("suite", "{agent: {type: adk, system: x}, scenarios: a}")
            && !fits_schema("suite", "{agent: {type: x}, scenarios: a}")
    );
}
