//! Applies a case's checks to what was observed. It is pure: scripts have run already, and the judge is asked later.

use super::scripts::Scope;
use super::sheet::{CheckOutcome, Observed, Sheet, Subject};
use crate::conversation::{Fault, Turn};
use crate::digest::Digest;
use crate::results::Failure;
use crate::score::judge::{Question, Rubric};
use crate::score::script::Script;
use crate::score::{Check, Grade, Test, TurnView, confirmation};
use crate::setting::Location;
use crate::store::Record;
use crate::suite::{Case, Dialogue};

/// A sample's record, which is final only if there is nothing to ask the judge.
pub struct Checked {
    pub record: Record,
    pub questions: Vec<Question>,
}

/// `judge` is the digest of the suite's judge.
pub fn apply(case: &Case, sample: u32, observed: &Observed, judge: Option<Digest>) -> Checked {
    let mut marker = Marker {
        case,
        observed,
        sheet: Sheet::default(),
        questions: Vec::new(),
    };
    marker.sheet.judge = judge;
    marker.check_turns();
    marker.check_whole();
    marker.check_approval_was_possible();
    Checked {
        record: marker.sheet.into_record(case, sample, observed),
        questions: marker.questions,
    }
}

struct Marker<'a> {
    case: &'a Case,
    observed: &'a Observed,
    sheet: Sheet<'a>,
    questions: Vec<Question>,
}

impl Marker<'_> {
    fn check_turns(&mut self) {
        let (case, conversation) = (self.case, &self.observed.conversation);
        let turns = &conversation.turns;
        let planned = match &case.dialogue {
            Dialogue::Scripted(steps) => steps.len(),
            Dialogue::Simulated(user) if conversation.fault.is_some() => user.turn_limit(),
            Dialogue::Simulated(_) => turns.len(),
        };
        for index in 0..planned {
            let scope = Scope::Turn(index);
            let view = |turn| TurnView {
                turn,
                earlier: &turns[..index],
                setup: &case.setup,
            };
            for check in case.checks_of_turn(index) {
                let outcome = match (turns.get(index), &conversation.broken_turn) {
                    (Some(turn), _) => self.outcome(check, scope, &view(turn)),
                    (None, Some(broken)) if index == turns.len() => final_miss(check, &view(broken)),
                    (None, _) => CheckOutcome::NotReached,
                };
                self.sheet.enter(check, scope.turn_number(), outcome);
            }
        }
    }

    fn check_whole(&mut self) {
        let (case, conversation) = (self.case, &self.observed.conversation);
        if case.whole.is_empty() {
            return;
        }
        let whole = Turn::joined(&conversation.all_turns().collect::<Vec<_>>());
        let view = |turn| TurnView {
            turn,
            earlier: &[],
            setup: &case.setup,
        };
        for check in &case.whole {
            let outcome = match &whole {
                Some(turn) if conversation.fault.is_none() => self.outcome(check, Scope::Whole, &view(turn)),
                Some(unfinished) => final_miss(check, &view(unfinished)),
                None => CheckOutcome::NotReached,
            };
            self.sheet.enter(check, None, outcome);
        }
    }

    /// A conversation that ends early without a fault met an `approve` turn with no call waiting.
    fn check_approval_was_possible(&mut self) {
        let conversation = &self.observed.conversation;
        let next = conversation.turns.len();
        if let Some(step) = self.case.steps().get(next)
            && conversation.fault.is_none()
        {
            let grade = Grade::fail(
                "no call was waiting for approval",
                "a call that waits for approval",
                "none",
            );
            let location = Location {
                line: step.line,
                ..self.case.scenario.location.clone()
            };
            let subject = Subject {
                score: confirmation::SCORE,
                key: Failure::APPROVE,
                digest: None,
                location: &location,
            };
            self.sheet.write(&subject, Scope::Turn(next).turn_number(), grade);
        }
    }

    fn outcome(&mut self, check: &Check, scope: Scope, seen: &TurnView) -> CheckOutcome {
        let grade = match &check.test {
            Test::Rule(rule) => rule.check(seen),
            Test::Script(script) => self.script_grade(script, scope, seen),
            Test::Judge(rubric) => self.judge_grade(rubric, seen),
        };
        grade.map_or_else(CheckOutcome::Ungradable, CheckOutcome::Graded)
    }

    fn script_grade(&mut self, script: &Script, scope: Scope, seen: &TurnView) -> Result<Grade, Fault> {
        let run = script.find(scope.turn_number(), &self.observed.scripts);
        let run = run.ok_or_else(|| Fault::ungradable("the script was not run"))?;
        self.sheet.scripts.push(run.clone());
        script.grade(run, seen)
    }

    fn judge_grade(&mut self, rubric: &Rubric, seen: &TurnView) -> Result<Grade, Fault> {
        let judge = self
            .sheet
            .judge
            .ok_or_else(|| Fault::ungradable("the suite has no `judge`"))?;
        seen.ensure_whole()?;
        let question = Question::new(judge, rubric, seen);
        if let Some(judgement) = question.answer_among(&self.observed.judgements) {
            self.sheet.judgements.push(judgement.clone());
            return Ok(judgement.grade(rubric, seen));
        }
        self.questions.push(question);
        self.sheet.awaits_grading = true;
        Err(self
            .observed
            .judge_fault
            .clone()
            .unwrap_or_else(|| Fault::ungradable("the judge has not answered yet")))
    }
}

/// An unfinished turn proves only a miss that the rest of it could not have undone.
fn final_miss(check: &Check, seen: &TurnView) -> CheckOutcome {
    if let Test::Rule(rule) = &check.test
        && let Some(grade) = rule.final_miss(seen)
    {
        return CheckOutcome::Graded(grade);
    }
    CheckOutcome::NotReached
}
