//! The failed cases and the errors of a run.

use console::style;

use crate::privacy::Content;
use crate::report::failure::{self, Explained, fault_detail};
use crate::report::findings::{DETAILED_CASES, Findings};
use crate::report::problems::{self, Case, FailedCheck, SharedError};
use crate::report::text::{DOT, line, mark, printable};
use crate::results::{Results, Status, counted, some_of};

const LISTED_CHECKS: usize = 8;
const LISTED_ERRORS: usize = 8;

pub fn problems(out: &mut String, run: &Results, findings: &Findings, content: Content) {
    let mut failed = problems::cases_by_id(run).filter(Case::fails_in_the_gate);
    for case in failed.by_ref().take(DETAILED_CASES) {
        failed_case(out, &case, findings, content);
    }
    let others: Vec<&str> = failed.map(|case| case.worst.id.as_str()).collect();
    if !others.is_empty() {
        let count = counted(others.len(), "more case");
        line!(
            out,
            "{} {count}: {}\n",
            mark(Status::Failed),
            printable(&some_of(others))
        );
    }
    for error in problems::errors(run).iter().take(LISTED_ERRORS) {
        shared_error(out, error, findings, content);
    }
    let warnings = problems::warnings(run);
    for warning in warnings.iter().take(LISTED_CHECKS) {
        shared_warning(out, warning, content);
    }
    if warnings.len() > LISTED_CHECKS {
        line!(out, "and {}\n", counted(warnings.len() - LISTED_CHECKS, "more warning"));
    }
    known_failures(out, run);
}

fn known_failures(out: &mut String, run: &Results) {
    let mut known: Vec<_> = run.summary.known_failures.iter().collect();
    known.sort_by_key(|known| !known.now_passes);
    for known in known.iter().take(LISTED_CHECKS) {
        let name = style(printable(&known.scenario)).bold();
        let outcome = style(format!("({})", problems::known_outcome(known))).dim();
        line!(out, "{} {name} {outcome}", style("known failure").cyan().bold());
        line!(out, "  {}\n", printable(&known.reason));
    }
    if known.len() > LISTED_CHECKS {
        line!(
            out,
            "and {}\n",
            counted(known.len() - LISTED_CHECKS, "more known failure")
        );
    }
}

fn shared_warning(out: &mut String, FailedCheck { failure, rows }: &FailedCheck, content: Content) {
    let cases = printable(&problems::some_cases(rows)).into_owned();
    let reach = style(format!("({}: {cases})", counted(rows.len(), "sample"))).dim();
    line!(out, "{} {reach}", style("warning").yellow().bold());
    Explained { failure, miss: None }.render(out, content);
    line!(out);
}

fn failed_case(out: &mut String, case: &Case, findings: &Findings, content: Content) {
    let row = case.worst;
    let mut title = format!("{} {}", mark(Status::Failed), style(printable(&row.id)).bold());
    let notes = case.notes();
    if !notes.is_empty() {
        title += &format!(" {}", style(notes.join(DOT)).dim());
    }
    line!(out, "{title}");

    for check in failure::paired(&row.failures, findings.misses_of(&row.id)).take(LISTED_CHECKS) {
        check.render(out, content);
    }
    let unlisted = row.failures.len().saturating_sub(LISTED_CHECKS);
    if unlisted > 0 {
        line!(out, "  and {}", counted(unlisted, "more failed check"));
    }
    line!(out);
}

fn shared_error(out: &mut String, error: &SharedError, findings: &Findings, content: Content) {
    let message = style(printable(error.message)).bold();
    let samples = counted(error.rows.len(), "sample");
    let reach = style(format!("({samples}: {})", printable(&error.some_cases()))).dim();
    line!(out, "{} {message} {reach}", mark(Status::Error));
    for detail in findings.details_of(error.message) {
        fault_detail(out, detail, content);
    }
    line!(out);
}
