//! How a replayed sample is exported.

use super::collector::{Collector, attributes};
use super::run_with;
use crate::support::{Mock, Project};

#[test]
fn its_spans_are_marked_and_its_tokens_are_saved_and_not_spent() {
    let collector = Collector::http();
    let project = Project::with(
        &Mock::echo().agent(),
        "{id: a, turns: {user: hi, expect: {contains: hi}}}",
    );
    project.run("--run-id main").exits(0);
    run_with(&project, "--replay main", &collector.variables()).exits(0);

    let spans = collector.spans();
    let of = |name: &str| attributes(&spans.iter().find(|span| span.name == name).unwrap().attributes);
    let case = of("agentops.eval.case");
    let values =
        ["replay", "tokens", "saved_tokens"].map(|key| case[&format!("agentops.eval.{key}")].trim_matches('"'));
    assert_eq!(values, ["whole", "0", "15"]);
    assert!(of("agentops.eval.score").contains_key("agentops.eval.replay"));
}
