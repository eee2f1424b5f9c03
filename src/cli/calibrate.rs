use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Context as _, Result};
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
    let (cases, suite) = (calibration::load(&args.file)?, Suite::load_without_cases(&args.suite)?);
    let settings = suite
        .judge
        .as_ref()
        .with_context(|| format!("{} has no `judge`; name a suite that has one with --suite", suite.file))?;
    let model = Model::new("the judge", settings, suite.timeout, suite.concurrency)?;
    let judge_all = async {
        let (mut verdicts, mut asked) = (
            Vec::new(),
            pin!(
                stream::iter(&cases)
                    .map(|(case, rubric)| ask(&model, case, rubric))
                    .buffered(suite.concurrency * 4)
            ),
        );
        while let Some(verdict) = asked.next().await {
            verdicts.push(verdict);
            if let Some(fault) = model.outage() {
                verdicts.resize(cases.len(), Err(fault));
                break;
            }
        }
        verdicts
    };
    let verdicts = match block_on(async |signals| signals.guard(judge_all).await)? {
        Ok(verdicts) => verdicts,
        Err(Interrupted(signal)) => return Ok(Exit::Signal(signal)),
    };

    let found = measure(cases.iter().map(|(case, _)| case).zip(&verdicts));
    if let Some(fault) = verdicts.iter().find_map(|verdict| verdict.as_ref().err()) {
        note(&format!(
            "{} got no verdict; {}",
            counted(found.errors.len(), "case"),
            printable(&fault.message)
        ));
    }
    print(if args.json {
        serde_json::to_string(&found)? + "\n"
    } else {
        describe(&found, &settings.model)
    })?;
    Ok(if found.errors.is_empty() {
        Exit::Success
    } else {
        Exit::Incomplete
    })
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

fn measure<'a>(outcomes: impl Iterator<Item = (&'a Labelled, &'a Result<bool, Fault>)>) -> Calibration<'a> {
    let (mut found, mut table) = (Calibration::default(), [[0; 2]; 2]);
    for (case, verdict) in outcomes {
        found.cases += 1;
        verdict
            .iter()
            .for_each(|pass| table[usize::from(case.expected_pass)][usize::from(*pass)] += 1);
        match (case.expected_pass, verdict) {
            (false, Ok(true)) => found.false_passes.push(&case.id),
            (true, Ok(false)) => found.false_fails.push(&case.id),
            (_, Err(_)) => found.errors.push(&case.id),
            _ => {}
        }
    }
    let judged = found.cases - found.errors.len();
    let share = |count: usize| (judged > 0).then(|| count as f64 / judged as f64);
    let agreement = share(table[0][0] + table[1][1]);
    let majority_agreement = table.iter().map(|label| label[0] + label[1]).max().and_then(share);
    Calibration {
        judged,
        agreement,
        agreement_interval: agreement.map(|share| wilson(share, judged)),
        kappa: kappa(table),
        majority_agreement,
        ..found
    }
}

fn describe(found: &Calibration, model: &str) -> String {
    let mut out = String::new();
    let listed = |ids: &[&str]| {
        if ids.is_empty() {
            "0".into()
        } else {
            format!("{}: {}", ids.len(), printable(&some_of(ids)))
        }
    };
    fact(
        &mut out,
        "Judge",
        &format!(
            "{}, on {} of {}",
            printable(model),
            found.judged,
            counted(found.cases, "case")
        ),
    );
    if let (Some(agreement), Some([low, high]), Some(majority)) =
        (found.agreement, found.agreement_interval, found.majority_agreement)
    {
        fact(
            &mut out,
            "Agreement",
            &format!(
                "{} · 95% interval {} to {}",
                percent(agreement),
                percent(low),
                percent(high)
            ),
        );
        fact(
            &mut out,
            "Majority",
            &format!("{} by always giving the more common label", percent(majority)),
        );
        fact(
            &mut out,
            "Kappa",
            &found
                .kappa
                .map_or("undefined, since every label and verdict is the same".into(), |kappa| {
                    format!("{kappa:.2}")
                }),
        );
        fact(&mut out, "False pass", &listed(&found.false_passes));
        fact(&mut out, "False fail", &listed(&found.false_fails));
    }
    out
}
