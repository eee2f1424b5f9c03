//! Hiding a part of a turn may turn a grade into an error, but never a pass into a failure or the reverse.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, LazyLock, Mutex};

use agentops_eval::agent::Setup;
use agentops_eval::conversation::{
    AnswerEnd, CallStatus, Coverage, Event, Fault, Input, Known, Speech, ToolCall, Turn, Usage,
};
use agentops_eval::score::{Check, Test, TurnView};
use agentops_eval::suite::Suite;
use proptest::prelude::*;
use serde_json::{Value, json};

fn expectations() -> Vec<Value> {
    let lists = [
        json!([]),
        json!(["a"]),
        json!(["a", "b"]),
        json!(["a", "a"]),
        json!([{"name": "a", "args": {"n": 1}}, "b", "a"]),
        json!([{"name": "a", "result": 1}]),
        json!([{"name": "a", "count": 2}, "b"]),
        json!([{"name": "a", "min_count": 1}, "b"]),
        json!([{"name": "a", "args": {"n": 1}, "max_count": 1}]),
        json!([{"name": "a", "args": {"n": 1}, "min_count": 1}, "b"]),
    ];
    let mut all = vec![
        json!({"forbidden_tools": ["a"]}),
        json!({"forbidden_tools": [{"name": "a", "args": {"n": 1}}, "b"]}),
        json!({"forbidden_output": ["1"]}),
        json!({"confirmation": {"name": "a", "args": {"n": 1}}}),
        json!({"max_tool_calls": 2}),
        json!({"max_model_calls": 2}),
        json!({"grounded": ["\\d"]}),
        json!({"retrieved": {"tool": "a", "path": "$", "ids": ["0"], "k": 1}}),
    ];
    for list in lists {
        all.extend(["in_order", "any_order", "exact"].map(|order| json!({"tools": list, "tools_match": order})));
    }
    all
}

fn check_of(expect: &Value) -> Arc<Check> {
    let folder = tempfile::tempdir().unwrap();
    let (suite, scenario) = (folder.path().join("suite.yaml"), folder.path().join("s.json"));
    fs::write(&suite, "{agent: {type: command, command: cat}, scenarios: s.json}").unwrap();
    fs::write(
        scenario,
        json!({"id": "a", "turns": {"user": "hi", "expect": expect}}).to_string(),
    )
    .unwrap();
    Suite::load(&suite).unwrap().cases[0].checks().next().unwrap().clone()
}

fn passes(expect: &Value, turn: &Turn) -> Result<bool, Fault> {
    static LOADED: LazyLock<Mutex<HashMap<String, Arc<Check>>>> = LazyLock::new(Mutex::default);
    let check = LOADED
        .lock()
        .unwrap()
        .entry(expect.to_string())
        .or_insert_with(|| check_of(expect))
        .clone();
    let Test::Rule(rule) = &check.test else {
        panic!("not a rule")
    };
    let view = TurnView {
        turn,
        earlier: &[],
        setup: &Setup::default(),
        sources: &Default::default(),
    };
    Ok(rule.check(&view)?.miss.is_none())
}

fn turn(calls: &[ToolCall], answer: &str, known: Known) -> Turn {
    let mut turn = Turn::new(Input::User("hi".into()));
    turn.events.extend(calls.iter().cloned().map(Event::Call));
    turn.events.push(Event::Answer(Speech {
        author: None,
        text: answer.into(),
    }));
    turn.usage = Usage {
        model_calls: Some(calls.len() as u64),
        ..Usage::default()
    };
    turn.known = known;
    turn
}

fn calls() -> impl Strategy<Value = Vec<ToolCall>> {
    let call = ("[ab]", 0..2, 0..2, prop::bool::weighted(0.2), 0..4_u32).prop_map(|(name, n, result, waits, batch)| {
        let ran = ToolCall {
            name,
            args: Some(json!({"n": n})),
            batch: Some(batch),
            ..ToolCall::default()
        };
        if waits {
            ToolCall {
                status: CallStatus::AwaitingApproval,
                ..ran
            }
        } else {
            ToolCall {
                result: Some(json!(result)),
                ..ran
            }
        }
    });
    prop::collection::vec(call, 0..5).prop_map(|mut calls| {
        calls.sort_by_key(|call| call.batch);
        calls
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, ..crate::seeded() })]

    #[test]
    fn what_is_hidden_never_changes_a_grade(
        calls in calls(),
        hidden in prop::collection::vec(0..8_u8, 5),
        coverage in 0..3_u8,
    ) {
        let coverage = match coverage {
            0 => Coverage::None,
            1 => Coverage::Tools(["a".into()].into()),
            _ => Coverage::All,
        };
        let mut seen = Vec::new();
        for (mut call, hidden) in calls.iter().cloned().zip(hidden) {
            match hidden {
                0 | 1 if !coverage.covers(&call.name) => continue,
                2 => call.args = None,
                3 => call.result = None,
                4 => call.batch = None,
                _ => {}
            }
            seen.push(call);
        }
        // A call whose place is not known is listed last.
        seen.sort_by_key(|call| call.batch.is_none());
        let known = Known {
            usage: coverage == Coverage::All,
            calls_run: coverage.clone(),
            calls_proposed: coverage,
            ..Known::ALL
        };
        let (whole, partial) = (turn(&calls, "It is 0.", Known::ALL), turn(&seen, "It is 0.", known));
        for expect in expectations() {
            let truth = passes(&expect, &whole).unwrap();
            if let Ok(grade) = passes(&expect, &partial) {
                prop_assert_eq!(grade, truth, "{} on {:?}", expect, seen);
            }
        }
    }

    #[test]
    fn nothing_passes_on_a_reply_that_is_not_whole(calls in calls(), is_cut: bool) {
        let answer = if is_cut { AnswerEnd::Cut("length".into()) } else { AnswerEnd::NotSeen };
        let turn = turn(&calls, "It is 0.", Known { answer, ..Known::ALL });
        for expect in expectations() {
            prop_assert_ne!(passes(&expect, &turn), Ok(true), "{}", expect);
        }
    }
}

fn bare(name: &str) -> ToolCall {
    ToolCall {
        name: name.into(),
        ..ToolCall::default()
    }
}

#[test]
fn what_was_seen_settles_a_check_when_it_can() {
    let partial = turn(&[bare("a"), bare("b")], "The secret is", Known::ANSWER);
    let settled = [
        (
            json!({"forbidden_tools": [{"name": "a", "args": {"n": 1}}, "b"]}),
            false,
        ),
        (json!({"forbidden_output": ["secret"]}), false),
        (json!({"max_tool_calls": 1}), false),
        (json!({"max_model_calls": 1}), false),
        (json!({"tools": ["a"], "tools_match": "exact"}), false),
        (json!({"tools": [{"name": "a", "count": 0}]}), false),
        (json!({"confirmation": "a"}), false),
        (json!({"tools": ["b"]}), true),
        (json!({"tools": ["b", "a"], "tools_match": "any_order"}), true),
        (json!({"contains": ["secret"]}), true),
    ];
    for (expect, grade) in settled {
        assert_eq!(passes(&expect, &partial), Ok(grade), "{expect}");
    }
}

#[test]
fn an_unknown_order_is_an_error_whichever_way_the_calls_are_listed() {
    let turn = turn(&[bare("a"), bare("b")], "Done.", Known::ALL);
    for tools in [["a", "b"], ["b", "a"]] {
        let fault = passes(&json!({"tools": tools}), &turn).unwrap_err();
        assert!(fault.message.contains("tools_match: any_order"), "{fault}");
    }
    assert_eq!(passes(&json!({"tools": ["a", "c"]}), &turn), Ok(false));
}

#[test]
fn a_cut_reply_fails_only_on_what_arrived() {
    let mut turn = turn(&[], "The secret is", Known::ALL);
    let fault = turn.cut_short("length");
    assert_eq!(passes(&json!({"not_contains": ["secret"]}), &turn), Ok(false));
    for expect in [json!({"not_contains": ["hunter2"]}), json!({"contains": ["hunter2"]})] {
        assert_eq!(passes(&expect, &turn), Err(fault.clone()));
    }
}

#[test]
fn a_hand_off_is_a_call_only_to_a_check_that_names_it() {
    let hand_off = ToolCall {
        status: CallStatus::HandOff,
        ..bare("transfer_to_billing")
    };
    let turn = turn(&[hand_off], "Done.", Known::ALL);
    assert_eq!(passes(&json!({"tools": []}), &turn), Ok(true));
    assert_eq!(passes(&json!({"tools": ["transfer_to_billing"]}), &turn), Ok(true));
    assert_eq!(
        passes(&json!({"forbidden_tools": ["transfer_to_billing"]}), &turn),
        Ok(false)
    );
}
