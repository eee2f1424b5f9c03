use insta::assert_snapshot;

use super::{fixtures, markdown_of, steady};

#[test]
fn a_regression_reads_from_the_verdict_down() {
    let project = fixtures::demo();
    project
        .run("report candidate --baseline baseline --format markdown --output comment.md")
        .exits(0);
    assert_snapshot!(steady(&project.read("comment.md")));
}

#[test]
fn hostile_text_stays_text() {
    let project = fixtures::hostile();
    project.run("--run-id r").exits(1);
    assert_snapshot!(steady(&markdown_of(&project, "r")));
}

#[test]
fn it_fits_a_comment_however_much_failed() {
    let project = fixtures::failing(40, "語\n".repeat(3000));
    project.run("--run-id r").exits(1);
    assert!(
        markdown_of(&project, "r")
            .trim_end()
            .ends_with("And 20 more failed cases.")
    );

    let report = markdown_of(&project.env("EVAL_CAPTURE_CONTENT", "true"), "r");
    assert!((40_000..=60_000).contains(&report.len()), "{}", report.len());
    assert!(report.contains("```\n\n_The rest is left out for length."));
}
