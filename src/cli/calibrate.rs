use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Result, bail};
use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::{DEFAULT_SUITE, Exit, print};
use crate::agent::{Model, Setup};
use crate::conversation::{Event, Fault, Input, Known, Speech, Turn};
use crate::report::progress::note;
use crate::report::text::{fact, printable};
use crate::results::stats::{kappa, wilson};
use crate::results::{counted, percent, some_of};
use crate::run::signals::{Interrupted, block_on};
use crate::score::TurnView;
use crate::score::judge::{self, Rubric};
use crate::suite::Suite;
use crate::suite::calibration::{self, Labelled};

/// Measure the suite's judge against labelled answers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentops-eval calibrate evals/judge-calibration.json --suite evals/judged.yaml")]
pub struct Args {
    /// Labelled cases: id, question, reference_answer or rubric, answer, and expected_pass
    file: PathBuf,
    /// The suite that names the judge
    #[arg(long, value_name = "FILE", default_value = DEFAULT_SUITE)]
    suite: PathBuf,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

/// The figures cover the cases that got a verdict.
#[derive(Default, Serialize)]
struct Calibration<'a> {
    cases: usize,
    judged: usize,
    agreement: Option<f64>,
    agreement_interval: Option<[f64; 2]>,
    kappa: Option<f64>,
    /// What always giving the more common label would score.
    majority_agreement: Option<f64>,
    false_passes: Vec<&'a str>,
    false_fails: Vec<&'a str>,
    errors: Vec<&'a str>,
}

pub fn run(args: Args) -> Result<Exit> {
    let cases = calibration::load(&args.file)?;
    let suite = Suite::load_without_cases(&args.suite)?;
    let Some(settings) = &suite.judge else {
        bail!("{} has no `judge`; name a suite that has one with --suite", suite.file);
    };
    let judge = Model::new("the judge", settings, suite.timeout, suite.concurrency)?;
    let asking = ask_all(&judge, &cases, suite.concurrency * 4);
    let answers = match block_on(async |signals| signals.guard(asking).await)? {
        Ok(answers) => answers,
        Err(Interrupted(signal)) => return Ok(Exit::Signal(signal)),
    };

    let found = measure(&cases, &answers);
    if let Some(fault) = answers.iter().find_map(|answer| answer.as_ref().err()) {
        note(&format!(
            "{} got no verdict; {}",
            counted(found.errors.len(), "case"),
            printable(&fault.message)
        ));
    }
    if args.json {
        print(serde_json::to_string(&found)? + "\n")?;
    } else {
        print(describe(&found, &settings.model))?;
    }
    Ok(if found.errors.is_empty() {
        Exit::Success
    } else {
        Exit::Incomplete
    })
}

/// Whether the judge passes each case. Once the judge is down, the rest get that fault without being asked.
async fn ask_all(judge: &Model, cases: &[(Labelled, Rubric)], at_once: usize) -> Vec<Result<bool, Fault>> {
    let questions = stream::iter(cases).map(|(case, rubric)| ask(judge, case, rubric));
    let mut asked = pin!(questions.buffered(at_once));
    let mut answers = Vec::new();
    while let Some(answer) = asked.next().await {
        answers.push(answer);
        if let Some(fault) = judge.outage() {
            answers.resize(cases.len(), Err(fault));
            break;
        }
    }
    answers
}

async fn ask(model: &Model, case: &Labelled, rubric: &Rubric) -> Result<bool, Fault> {
    let mut turn = Turn::new(Input::User(case.question.clone()));
    turn.known = Known::ALL;
    turn.events.push(Event::Answer(Speech {
        author: None,
        text: case.answer.clone(),
    }));
    let seen = TurnView {
        turn: &turn,
        earlier: &[],
        setup: &Setup::default(),
        sources: &Default::default(),
    };
    Ok(judge::Question::new(model.digest, rubric, &seen).ask(model).await?.pass)
}

fn measure<'a>(cases: &'a [(Labelled, Rubric)], answers: &[Result<bool, Fault>]) -> Calibration<'a> {
    let mut found = Calibration {
        cases: cases.len(),
        ..Calibration::default()
    };
    let mut true_passes = 0;
    let mut true_fails = 0;
    for ((case, _), answer) in cases.iter().zip(answers) {
        match answer {
            Ok(true) if case.expected_pass => true_passes += 1,
            Ok(true) => found.false_passes.push(&case.id),
            Ok(false) if case.expected_pass => found.false_fails.push(&case.id),
            Ok(false) => true_fails += 1,
            Err(_) => found.errors.push(&case.id),
        }
    }
    found.judged = found.cases - found.errors.len();
    if found.judged == 0 {
        return found;
    }

    let share = |count: usize| count as f64 / found.judged as f64;
    let agreement = share(true_passes + true_fails);
    let labelled_pass = true_passes + found.false_fails.len();
    let labelled_fail = true_fails + found.false_passes.len();
    Calibration {
        agreement: Some(agreement),
        agreement_interval: Some(wilson(agreement, found.judged)),
        kappa: kappa([
            [true_fails, found.false_passes.len()],
            [found.false_fails.len(), true_passes],
        ]),
        majority_agreement: Some(share(labelled_pass.max(labelled_fail))),
        ..found
    }
}

fn describe(found: &Calibration, model: &str) -> String {
    let mut out = String::new();
    let judge = format!(
        "{}, on {} of {}",
        printable(model),
        found.judged,
        counted(found.cases, "case")
    );
    fact(&mut out, "Judge", &judge);
    let (Some(agreement), Some([low, high]), Some(majority)) =
        (found.agreement, found.agreement_interval, found.majority_agreement)
    else {
        return out;
    };

    let agreement = format!(
        "{} · 95% interval {} to {}",
        percent(agreement),
        percent(low),
        percent(high)
    );
    let majority = format!("{} by always giving the more common label", percent(majority));
    let kappa = match found.kappa {
        Some(kappa) => format!("{kappa:.2}"),
        None => "undefined, since every label and verdict is the same".into(),
    };
    fact(&mut out, "Agreement", &agreement);
    fact(&mut out, "Majority", &majority);
    fact(&mut out, "Kappa", &kappa);
    fact(&mut out, "False pass", &listed(&found.false_passes));
    fact(&mut out, "False fail", &listed(&found.false_fails));
    out
}

fn listed(ids: &[&str]) -> String {
    if ids.is_empty() {
        return "0".into();
    }
    format!("{}: {}", ids.len(), printable(&some_of(ids)))
}
