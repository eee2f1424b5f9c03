//! JUnit XML: a test for each sample, and one for the verdict, so that a red run never looks green.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};

use super::problems::{self, Explainer};
use super::text::printable;
use crate::results::{Results, Row, Status, Verdict, counted};

pub fn render(run: &Results, explainer: &mut Explainer) -> Result<String> {
    let mut suite = TestSuite::new(one_line(&run.plan.evalset.id));
    suite.add_properties(properties(run));
    suite.add_test_cases(gate(run));
    for row in &run.cases {
        suite.add_test_case(sample(run, row, explainer)?);
    }

    let time = suite
        .test_cases
        .iter()
        .filter_map(|test| test.time)
        .fold(Duration::ZERO, Duration::saturating_add);
    suite.set_time(time);
    let started_at = run.started_at.strftime("%FT%T").to_string();
    suite.extra.insert("timestamp".into(), started_at.into());
    let mut report = Report::new("agentops-eval");
    Ok(report.set_time(time).add_test_suite(suite).to_string()?)
}

fn properties(run: &Results) -> Vec<Property> {
    let mut properties = vec![
        Property::new("run_id", run.run_id.to_string()),
        Property::new("execution_id", run.execution_id.to_string()),
    ];
    if let Some(model) = &run.plan.model.name {
        properties.push(Property::new("model", one_line(model)));
    }
    if let Some(revision) = &run.plan.source.revision {
        properties.push(Property::new("revision", one_line(revision)));
    }
    for (name, tag) in &run.summary.tags {
        properties.push(Property::new(
            one_line(&format!("pass_rate.{name}")),
            tag.pass_rate.to_string(),
        ));
    }
    properties
}

fn gate(run: &Results) -> Vec<TestCase> {
    let word = problems::verdict_word(run);
    let mut status = match run.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Incomplete => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Shard => TestCaseStatus::skipped(),
    };
    let why = one_line(&problems::reasons(run).join("; "));
    status
        .set_type(word.to_lowercase())
        .set_message(&why)
        .set_description(format!("{word}: {why}"));
    let mut tests = vec![test(run, "gate", "verdict", status)];
    if run.summary.missing > 0 {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status
            .set_type("missing")
            .set_message(format!("{} not run", counted(run.summary.missing, "sample")));
        tests.push(test(run, "gate", "every sample was run", status));
    }
    tests
}

fn sample(run: &Results, row: &Row, explainer: &mut Explainer) -> Result<TestCase> {
    let known_failure = run.plan.gate.known_failure(&row.id);
    let mut status = match row.status {
        Status::Passed => TestCaseStatus::success(),
        _ if known_failure.is_some() => TestCaseStatus::skipped(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    if let Some(reason) = known_failure {
        status.set_message(one_line(&format!("known failure: {reason}")));
    } else if let Some(failure) = row.failures.first() {
        status
            .set_type(one_line(&failure.score))
            .set_message(one_line(&failure.message));
    } else if let Some(error) = &row.error {
        let kind = serde_json::to_value(error.kind)?;
        status
            .set_type(kind.as_str().unwrap_or_default())
            .set_message(one_line(&error.message));
    }
    if row.status != Status::Passed {
        status.set_description(legal(&explainer.sample(row)?));
    }

    let name = if run.plan.repeat_of(&row.id) > 1 {
        format!("{} (sample {})", row.id, row.sample)
    } else {
        row.id.clone()
    };
    let mut test = test(run, row.scenario(), &name, status);
    test.set_time(Duration::from_millis(row.duration_ms));
    if let Some(replay) = row.replay {
        let mark = serde_json::to_value(replay)?;
        test.add_property(("replay", mark.as_str().unwrap_or_default()));
    }
    if !row.warnings.is_empty() {
        test.set_system_out(legal(&format!("Warnings:\n{}", explainer.warnings(row)?)));
    }
    if let Some(failure) = row.failures.first() {
        test.extra.insert("file".into(), one_line(&failure.file).into());
        test.extra.insert("line".into(), failure.line.to_string().into());
    }
    Ok(test)
}

fn test(run: &Results, class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut test = TestCase::new(one_line(name), status);
    test.set_classname(one_line(&format!("{}.{class}", run.plan.evalset.id)));
    test
}

fn one_line(text: &str) -> String {
    legal(&printable(text))
}

/// XML also forbids these two, which are not control characters and which quick-junit lets through.
fn legal(text: &str) -> String {
    text.replace('\u{FFFE}', r"\u{fffe}").replace('\u{FFFF}', r"\u{ffff}")
}
