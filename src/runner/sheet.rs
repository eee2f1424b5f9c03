//! Gathers a sample's grades into its scores, failures and status.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::Job;
use crate::conversation::{Conversation, Fault, Turn};
use crate::privacy;
use crate::results::{Failure, Row, SampleError, Scores, Status, TurnTrace};
use crate::score::{Check, Grade, Miss, Test, Threshold, judge};
use crate::setting::{Location, is_name};
use crate::store::Record;

const FAULT_DETAIL_CHARS: usize = 4000;

/// A check that counts toward a threshold. Its grade is `None` if it was never decided.
struct Held<'a> {
    threshold: &'a Arc<Threshold>,
    check: &'a Check,
    turn: Option<u32>,
    grade: Option<Grade>,
}

#[derive(Default)]
pub struct Sheet<'a> {
    scores: Scores,
    failures: Vec<Failure>,
    misses: Vec<Miss>,
    held: Vec<Held<'a>>,
    pub verdicts: Vec<judge::Judgement>,
    fault: Option<Fault>,
    pub judge_fault: Option<Fault>,
}

impl<'a> Sheet<'a> {
    pub fn enter(&mut self, check: &'a Check, turn: Option<u32>, outcome: Option<Result<Grade, Fault>>) {
        let located = |fault: Fault| Fault {
            message: format!("{fault} ({}, `{}`)", check.location, check.key),
            ..fault
        };
        let grade = outcome.and_then(|outcome| {
            outcome
                .map_err(|fault| self.fault.get_or_insert_with(|| located(fault)))
                .ok()
        });
        match (&check.threshold, grade) {
            (Some(threshold), grade) => self.held.push(Held {
                threshold,
                check,
                turn,
                grade,
            }),
            (None, Some(grade)) => self.mark(&check.score(), check.key, &check.location, turn, grade),
            (None, None) => {}
        }
    }

    pub fn mark(&mut self, score: &str, key: &'static str, location: &Location, turn: Option<u32>, grade: Grade) {
        let lowest = self.scores.entry(score, grade.value);
        *lowest = lowest.min(grade.value);
        if let Some(miss) = grade.miss {
            self.failures.push(Failure {
                score: score.to_owned().into(),
                check: key.into(),
                turn,
                file: location.file.clone(),
                line: location.line,
                message: miss.message.clone(),
            });
            self.misses.push(miss);
        }
    }

    /// A threshold fails only if its mean is too low even with every undecided check counted as a pass.
    fn apply_thresholds(&mut self) {
        let mut held = std::mem::take(&mut self.held);
        held.sort_by_key(|entry| &entry.threshold.name);
        for group in held.chunk_by_mut(|a, b| Arc::ptr_eq(a.threshold, b.threshold)) {
            // A turn's rules make one score, while each rubric counts by itself.
            let units = || group.chunk_by(|a, b| a.turn == b.turn && !matches!(a.check.test, Test::Judge(_)));
            let values: Vec<Option<f64>> = units()
                .map(|unit| {
                    unit.iter()
                        .filter_map(|entry| Some(entry.grade.as_ref()?.value))
                        .reduce(f64::min)
                })
                .collect();
            let decided = values.iter().flatten().count();
            let mean = values.iter().flatten().sum::<f64>() / decided as f64;
            let best_mean = values.iter().map(|value| value.unwrap_or(1.0)).sum::<f64>() / values.len() as f64;
            for Held {
                threshold,
                check,
                turn,
                grade,
            } in group
            {
                let Some(Grade { value, miss, .. }) = grade.take() else {
                    continue;
                };
                let blame = format!("the mean {} is {mean:.3}, below {}", threshold.name, threshold.min);
                let miss = miss
                    .or((value < threshold.min).then(Miss::default))
                    .filter(|_| best_mean < threshold.min);
                let miss = miss.map(|miss| Miss {
                    message: if miss.message.is_empty() {
                        blame
                    } else {
                        format!("{}; {blame}", miss.message)
                    },
                    ..miss
                });
                self.mark(
                    &check.score(),
                    check.key,
                    &check.location,
                    *turn,
                    Grade {
                        value: mean,
                        miss,
                        ..Grade::PASS
                    },
                );
            }
        }
    }

    pub fn into_record(mut self, job: Job, mut conversation: Conversation, attempts: u32) -> Record {
        self.apply_thresholds();
        for fault in conversation.fault.iter_mut().chain(&mut self.fault) {
            (fault.message, fault.detail) = (
                privacy::mask(&fault.message).into(),
                privacy::excerpt(&fault.detail, FAULT_DETAIL_CHARS),
            );
        }
        let error = conversation.fault.as_ref().or(self.fault.as_ref()).map(|fault| {
            Box::new(SampleError {
                kind: fault.kind,
                message: fault.message.clone(),
            })
        });
        let status = match (self.failures.is_empty(), &error) {
            (false, _) => Status::Failed,
            (true, Some(_)) => Status::Error,
            (true, None) => Status::Passed,
        };
        let traced = |turn: &Turn| {
            Some(TurnTrace {
                traceparent: turn.traceparent?,
                started_at: turn.started_at,
                duration_us: turn.duration_us,
            })
        };
        let row = Row {
            id: job.case.id.clone(),
            sample: job.sample,
            digest: job.case.digest,
            status,
            scores: if status == Status::Error {
                Scores::default()
            } else {
                self.scores
            },
            failures: self.failures,
            error,
            usage: conversation
                .all_turns()
                .map(|turn| turn.usage)
                .reduce(|a, b| a + b)
                .unwrap_or_default(),
            started_at: conversation
                .all_turns()
                .next()
                .map_or_else(Timestamp::now, |turn| turn.started_at),
            duration_ms: (conversation.all_turns().map(|turn| turn.duration_us).sum::<u64>() + 500) / 1000,
            attempts,
            conversation_id: conversation
                .id
                .clone()
                .filter(|id| is_name(id) && privacy::scrub(id) == *id),
            turns: conversation.all_turns().filter_map(traced).collect(),
        };
        Record {
            row,
            inputs: job.case.input_digest,
            conversation,
            misses: self.misses,
            verdicts: self.verdicts,
            grading_fault: self.fault,
            scrubbed: false,
        }
    }
}
