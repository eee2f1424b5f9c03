//! Applies a case's checks to a conversation, whether it has just been held or comes from a journal.

use std::time::Duration;

use anyhow::Result;

use super::Job;
use super::sheet::Sheet;
use crate::agent::Model;
use crate::conversation::{Conversation, Fault, Turn};
use crate::score::{Check, Grade, Test, TurnView, confirmation, judge};
use crate::setting::Location;
use crate::store::Record;
use crate::suite::{Case, Dialogue, Suite};

pub struct Grader {
    judge: Option<Model>,
    script_timeout: Duration,
    /// Bounds the scripts that run at once.
    script_slots: tokio::sync::Semaphore,
}

impl Grader {
    pub fn new(suite: &Suite) -> Result<Self> {
        let judge = suite
            .judge
            .as_ref()
            .map(|settings| Model::new("the judge", settings, suite.timeout, suite.concurrency))
            .transpose()?;
        Ok(Self {
            judge,
            script_timeout: suite.timeout,
            script_slots: tokio::sync::Semaphore::new(suite.concurrency.min(32)),
        })
    }

    pub fn outage(&self) -> Option<Fault> {
        self.judge.as_ref()?.outage()
    }

    /// The judge is not asked for a verdict that is among the `known` ones.
    pub async fn grade(
        &self,
        job: Job<'_>,
        conversation: Conversation,
        known: &[judge::Judgement],
        attempts: u32,
    ) -> Record {
        let (case, turns) = (job.case, &conversation.turns);
        let mut sheet = Sheet::default();
        let planned = match &case.dialogue {
            Dialogue::Scripted(steps) => steps.len(),
            Dialogue::Simulated(user) => conversation.fault.as_ref().map_or(turns.len(), |_| user.turn_limit()),
        };
        for at in 0..planned {
            let broken = conversation.broken_turn.as_deref().filter(|_| at == turns.len());
            let own = case
                .steps()
                .get(at)
                .map(|step| step.checks.as_slice())
                .unwrap_or_default();
            for check in own.iter().chain(case.every_turn.iter()) {
                let seen = |turn| TurnView {
                    turn,
                    earlier: &turns[..at],
                    setup: &case.setup,
                };
                let outcome = match turns.get(at) {
                    Some(turn) => Some(self.apply(check, case, &seen(turn), known, &mut sheet).await),
                    None => broken.and_then(|turn| final_miss(check, &seen(turn))),
                };
                sheet.enter(check, Some(at as u32 + 1), outcome);
            }
        }
        if !case.whole.is_empty() {
            let is_complete = conversation.fault.is_none();
            let whole = Turn::joined(&conversation.all_turns().collect::<Vec<_>>());
            for check in &case.whole {
                let seen = whole.as_ref().map(|turn| TurnView {
                    turn,
                    earlier: &[],
                    setup: &case.setup,
                });
                let outcome = match seen {
                    Some(seen) if is_complete => Some(self.apply(check, case, &seen, known, &mut sheet).await),
                    unfinished => unfinished.and_then(|seen| final_miss(check, &seen)),
                };
                sheet.enter(check, None, outcome);
            }
        }
        if let Some(step) = case.steps().get(turns.len()).filter(|_| conversation.fault.is_none()) {
            let grade = Grade::fail(
                "no call was waiting for approval",
                "a call that waits for approval",
                "none",
            );
            sheet.mark(
                confirmation::SCORE,
                "approve",
                &Location {
                    line: step.line,
                    ..case.scenario.location.clone()
                },
                Some(turns.len() as u32 + 1),
                grade,
            );
        }
        sheet.into_record(job, conversation, attempts)
    }

    async fn apply(
        &self,
        check: &Check,
        case: &Case,
        seen: &TurnView<'_>,
        known: &[judge::Judgement],
        sheet: &mut Sheet<'_>,
    ) -> Result<Grade, Fault> {
        match &check.test {
            Test::Rule(rule) => rule.check(seen),
            Test::Script(script) => {
                let _slot = self.script_slots.acquire().await;
                Box::pin(script.grade(&case.id, seen, self.script_timeout)).await
            }
            Test::Judge(rubric) => {
                // After one failed request, more would only spend their retries too.
                if let Some(fault) = sheet.judge_fault.clone() {
                    return Err(fault);
                }
                let model = self
                    .judge
                    .as_ref()
                    .ok_or_else(|| Fault::ungradable("the suite has no `judge`"))?;
                let verdict = Box::pin(judge::verdict(model, rubric, seen, known))
                    .await
                    .inspect_err(|fault| sheet.judge_fault = Some(fault.clone()))?;
                let grade = verdict.grade(rubric, seen);
                sheet.verdicts.push(verdict);
                Ok(grade)
            }
        }
    }
}

/// An unfinished turn proves only a miss that the rest of it could not have undone.
fn final_miss(check: &Check, seen: &TurnView) -> Option<Result<Grade, Fault>> {
    let Test::Rule(rule) = &check.test else { return None };
    rule.check(seen).ok().filter(|grade| grade.is_final).map(Ok)
}
