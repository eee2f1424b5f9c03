//! `--resume`: which earlier samples still speak for the agent, and which must be taken again.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::destination::Destination;
use super::event::{Afresh, Event, Observer};
use super::grade::Ungraded;
use super::schedule::{Job, Purpose};
use super::scripts;
use super::spec::{Spec, case_ids};
use super::state::State;
use crate::results::{Plan, Results, Status};
use crate::store::{self, Journal, Record, Recording};
use crate::suite::Suite;

/// The executions to take samples from, latest first. The latest is the one that goes on.
pub fn find(spec: &Spec, destination: &Destination, observer: &mut dyn Observer) -> Result<Vec<Results>> {
    if !spec.options.resume {
        return Ok(Vec::new());
    }
    let run_id = &destination.execution.run_id;
    let mut resumable = destination.name.resumable().into_iter();
    let Some(latest) = resumable.next() else {
        observer.notice(Event::StartedAfresh {
            run_id,
            why: Afresh::NoJournal,
        });
        return Ok(Vec::new());
    };

    let description = Journal::read_description(latest.id)?;
    if let Some(what) = spec.plan.mismatch(&description.plan) {
        bail!(
            "`{run_id}` cannot be resumed: the {what} differ from those it began with. Resume it with the same suite and flags, or run it again without --resume"
        );
    }
    if let Some(file) = changed_source(&description.plan, &spec.suite) {
        if !latest.finished {
            bail!(
                "`{run_id}` cannot be resumed: {file} has changed, so its samples are of another agent. Run it again without --resume"
            );
        }
        observer.notice(Event::StartedAfresh {
            run_id,
            why: Afresh::SourceChanged(file),
        });
        return Ok(Vec::new());
    }

    // Someone who forgets --resume, and stops the new execution, has not given up the one that was interrupted.
    let mut executions = vec![description];
    for earlier in resumable {
        if let Ok(earlier) = Journal::read_description(earlier.id)
            && (earlier.completed_at.is_none() || earlier.summary.missing > 0)
            && spec.plan.mismatch(&earlier.plan).is_none()
            && changed_source(&earlier.plan, &spec.suite).is_none()
        {
            executions.push(earlier);
        }
    }
    Ok(executions)
}

/// The suite's own files are left out, since the plan's digests tell whether a change to them matters.
fn changed_source(then: &Plan, suite: &Suite) -> Option<String> {
    store::changed_since(&then.source, &suite.files)
}

/// The state to begin with: a new execution's, or that of the latest of `earlier` without its rows.
pub fn state(spec: &Spec, destination: &Destination, earlier: &[Results]) -> Result<State> {
    let mut plan = spec.plan.clone();
    let Some(latest) = earlier.first() else {
        return Ok(State::new(destination.execution.clone(), plan));
    };
    plan.merged_from = latest.plan.merged_from.clone();
    plan.labels = latest.plan.labels.clone().into_iter().chain(plan.labels).collect();
    // Its samples were chosen for a baseline or for a comparison, whichever it is now resumed for.
    if plan.auto.is_some() && latest.plan.auto.is_some() {
        plan.auto = latest.plan.auto;
        plan.repeat = latest.plan.repeat;
        plan.count_samples(&case_ids(&spec.suite))?;
    }
    Ok(State::new(latest.execution(), plan))
}

/// Puts the graded samples of `earlier` into `state`, and returns those that only wait for their grade.
pub fn restore(
    suite: &Suite,
    earlier: &[Results],
    journal: &Journal,
    state: &mut State,
    observer: &mut dyn Observer,
) -> Result<impl Iterator<Item = Result<Ungraded>> + use<>> {
    let Some((latest, before)) = earlier.split_first() else {
        return Ok(waiting(None, Vec::new()));
    };
    let recovered = recover(suite, latest, before, journal)?;
    if recovered > 0 {
        observer.notice(Event::Recovered { samples: recovered });
    }

    let mut recording = Recording::of(latest)?;
    let mut ungraded = Vec::new();
    if let Some(recording) = &mut recording {
        recording.for_each(|record| {
            let purpose = state.purpose_of(&record.row);
            match (worth(&record, suite), suite.position_of(&record.row.id)) {
                (Worth::Conversation, Some(case)) => {
                    ungraded.push((
                        record.row.id,
                        Job {
                            case,
                            sample: record.row.sample,
                            purpose,
                        },
                    ));
                }
                (Worth::Grade, Some(_)) => {
                    if purpose == Purpose::Regular {
                        observer.notice(Event::Recorded(&record, &state.plan));
                    }
                    state.add(record.row);
                }
                (Worth::Nothing, _) | (_, None) => {}
            }
            Ok(())
        })?;
    }
    Ok(waiting(recording, ungraded))
}

/// What a resumed run can use of a record.
#[derive(PartialEq)]
enum Worth {
    Grade,
    Conversation,
    Nothing,
}

fn worth(record: &Record, suite: &Suite) -> Worth {
    let can_be_graded = record.conversation.fault.is_none() && !record.scrubbed;
    // No digest of the plan covers a script's code, and git sees only the files that it tracks.
    if !record.scripts.is_empty()
        && let Some(case) = suite.case(&record.row.id)
        && scripts::have_changed(case, &record.scripts)
    {
        if can_be_graded && !scripts::need_what_is_gone(suite, case, record) {
            Worth::Conversation
        } else {
            Worth::Nothing
        }
    } else if record.awaits_grading && can_be_graded {
        Worth::Conversation
    } else if record.row.status == Status::Error {
        Worth::Nothing
    } else {
        Worth::Grade
    }
}

/// Copies into the latest journal the useful samples that only those `before` it have, and says how many.
fn recover(suite: &Suite, latest: &Results, before: &[Results], journal: &Journal) -> Result<usize> {
    if before.is_empty() {
        return Ok(0);
    }
    let mut kept = HashSet::new();
    let mut recovered = 0;
    for execution in [latest].into_iter().chain(before) {
        let Some(mut recording) = Recording::of(execution)? else {
            continue;
        };
        recording.for_each(|record| {
            let is_new =
                worth(&record, suite) != Worth::Nothing && kept.insert((record.row.id.clone(), record.row.sample));
            if is_new && execution.execution_id != latest.execution_id {
                journal.append(&record)?;
                recovered += 1;
            }
            Ok(())
        })?;
    }
    Ok(recovered)
}

/// Reads each conversation only when it is wanted.
fn waiting(mut recording: Option<Recording>, jobs: Vec<(String, Job)>) -> impl Iterator<Item = Result<Ungraded>> {
    jobs.into_iter().filter_map(move |(case, job)| {
        let record = recording.as_mut()?.get(&case, job.sample).transpose()?;
        Some(record.map(|record| Ungraded { job, record }))
    })
}
