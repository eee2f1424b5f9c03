use insta::assert_snapshot;

use crate::support::Project;

#[test]
fn the_demo_passes_and_its_regressed_variant_does_not() {
    let project = Project::demo();
    assert_snapshot!("baseline", project.run("--run-id baseline").snapshot());
    assert_snapshot!(
        "candidate",
        project
            .run("--suite evals/regressed.yaml --run-id candidate --baseline baseline")
            .snapshot()
    );
}

#[test]
fn show_puts_a_session_on_one_timeline() {
    let project = Project::demo();
    project.run("--run-id good").exits(0);
    project.run("--suite evals/regressed.yaml --run-id bad").exits(1);
    let shown = ["good billing-hand-off", "good archive-offline", "bad restart-approved"]
        .map(|which| project.run(&format!("show {which}")).snapshot());
    assert_snapshot!(shown.join("\n"));
}
