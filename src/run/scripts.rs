//! Runs a case's `script` checks. What they print is recorded, since the world that they looked at does not last.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::process::WorkerFacts;
use crate::conversation::Turn;
use crate::score::script::{Script, ScriptRun};
use crate::score::{Check, Test, TurnView};
use crate::store::Record;
use crate::suite::{Case, Suite};

/// What a check looks at.
#[derive(Clone, Copy)]
pub enum Scope {
    /// The turn at this index.
    Turn(usize),
    Whole,
}

impl Scope {
    /// As results give it: from 1, and `None` for the whole conversation.
    pub fn turn_number(self) -> Option<u32> {
        match self {
            Self::Turn(index) => Some(index as u32 + 1),
            Self::Whole => None,
        }
    }
}

fn among<'a>(checks: impl IntoIterator<Item = &'a Arc<Check>>) -> impl Iterator<Item = &'a Script> {
    let tests = checks.into_iter().flat_map(|check| check.tests());
    tests.filter_map(|test| match test {
        Test::Script(script) => Some(script),
        _ => None,
    })
}

pub fn any_among<'a>(checks: impl IntoIterator<Item = &'a Arc<Check>>) -> bool {
    among(checks).next().is_some()
}

pub fn has_any(case: &Case) -> bool {
    any_among(case.checks())
}

/// Whether one of `runs` is of a script that `case` no longer has, or whose code has changed since.
pub fn have_changed(case: &Case, runs: &[ScriptRun]) -> bool {
    runs.iter()
        .any(|run| !among(case.checks()).any(|script| script.made(run)))
}

/// Whether grading `record` would run a script that looks at what its worker has since cleared away.
pub fn need_what_is_gone(suite: &Suite, case: &Case, record: &Record) -> bool {
    let is_too_late = |script: &Script, scope: Scope| {
        script.find(scope.turn_number(), &record.scripts).is_none()
            && (suite.world.has_hooks() || script.names_scratch())
    };
    let conversation = &record.conversation;
    let mut turns = 0..conversation.turns.len();
    turns.any(|index| among(case.checks_of_turn(index)).any(|script| is_too_late(script, Scope::Turn(index))))
        || conversation.came_to_its_end() && among(&case.whole).any(|script| is_too_late(script, Scope::Whole))
}

/// Runs the scripts for `scope` that are not among `runs` yet, one after another.
pub async fn run(
    case: &Case,
    turns: &[Turn],
    scope: Scope,
    timeout: Duration,
    facts: &WorkerFacts,
    runs: &mut Vec<ScriptRun>,
) {
    let whole;
    let (scripts, turn, earlier): (Vec<&Script>, _, _) = match scope {
        Scope::Turn(index) => (
            among(case.checks_of_turn(index)).collect(),
            turns.get(index),
            &turns[..index],
        ),
        Scope::Whole => {
            whole = Turn::joined(&turns.iter().collect::<Vec<_>>());
            (among(&case.whole).collect(), whole.as_ref(), &turns[..0])
        }
    };
    let Some(turn) = turn else { return };
    let seen = TurnView {
        turn,
        earlier,
        setup: &case.setup,
        sources: &Default::default(),
    };
    for script in scripts {
        if script.find(scope.turn_number(), runs).is_none() {
            runs.push(script.run(&case.id, scope.turn_number(), &seen, timeout, facts).await);
        }
    }
}
