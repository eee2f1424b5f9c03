//! Runs to report on. The live tests use them too.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Mock, Project, Reply};

pub const REGRESSED: &str = "--suite evals/regressed.yaml --run-id candidate";

/// Something for each format to trip over.
pub const HOSTILE: &str = "</script><script>document.title='owned'</script><img src=x onerror=alert(1)><!--\n\
    \u{1b}[31mred\u{1b}]0;title\u{7} \u{0}\u{b}\u{ffff}\u{202e} ]]> &amp; {{data}} 100%0A\n\
    ```\n# Heading\n[link](http://127.0.0.1/) @octocat | cell\r\
    ::error::forged\n::error::forged\n##[error]forged";

pub const HOSTILE_ID: &str = "<img src=x>|*a*`@octocat,#1::%";

/// The demo's `baseline`, and its regressed `candidate` run without one.
pub fn demo() -> Project {
    let project = Project::demo();
    project.run("--run-id baseline").exits(0);
    project.run(REGRESSED).exits(1);
    project
}

/// The cases `good`, `wrong` (line 2), `flaky` (line 3, wrong every other time) and `refused`, twice each.
pub fn mixed(gate: &str) -> Project {
    let is_lucky = AtomicBool::new(true);
    let mock = Mock::start(move |request| match request.message().as_str() {
        "refused" => Reply::with(400, "text/plain", "private refusal"),
        "good" => Reply::answer("yes"),
        "flaky" if is_lucky.fetch_not(Ordering::Relaxed) => Reply::answer("yes, this once"),
        _ => Reply::answer("private answer for ada@example.com, key sk-a1B2c3D4e5F6g7H8i9J0"),
    });
    let scenario = |id| format!("- {{id: {id}, turns: [{{user: {id}, expect: {{contains: 'yes'}}}}]}}\n");
    let project = Project::with("", &["good", "wrong", "flaky", "refused"].map(scenario).concat());
    project.suite(&format!(
        "name: mixed\n{}\nrepeat: 2\nconcurrency: 1\n{gate}",
        mock.agent()
    ));
    project
}

/// A failed case named [`HOSTILE_ID`] that answers [`HOSTILE`], and an error that says the same.
pub fn hostile() -> Project {
    let mock = Mock::start(|request| match request.message().as_str() {
        "refused" => Reply::with(400, "text/plain", HOSTILE),
        _ => Reply::answer(HOSTILE),
    });
    let scenarios = "- {id: says, dataset: rows.jsonl, turns: [{user: '{{ id }}', expect: {equals: fine}}]}\n\
        - {id: refuses, turns: [{user: refused, expect: {equals: fine}}]}";
    let project = Project::with(&format!("{}\ngate: {{max_error_rate: 0.5}}", mock.agent()), scenarios);
    project.write("rows.jsonl", json!({"id": HOSTILE_ID}).to_string());
    project.env("EVAL_CAPTURE_CONTENT", "true")
}

/// `cases` cases, named `row/1` and so on, that all fail with `answer`.
pub fn failing(cases: usize, answer: String) -> Project {
    let mock = Mock::start(move |_| Reply::answer(&answer));
    let scenario = "{id: row, dataset: rows.csv, turns: [{user: 'question {{ n }}.', expect: {equals: fine}}]}";
    let project = Project::with(&mock.agent(), scenario);
    project.write(
        "rows.csv",
        (1..=cases).fold("n\n".to_owned(), |rows, n| format!("{rows}{n}\n")),
    );
    project
}
