use agentops_eval::conversation::{
    AnswerEnd, CallStatus, Coverage, Event, Input, Known, Origin, Source, ToolCall, Turn, Usage,
};
use proptest::prelude::*;
use serde_json::{Value, json};

fn call(id: &str, name: &str, args: Option<Value>, batch: Option<u32>) -> ToolCall {
    ToolCall {
        id: id.into(),
        name: name.into(),
        args,
        batch,
        ..ToolCall::default()
    }
}

fn turn_with(calls: Vec<ToolCall>) -> Turn {
    let mut turn = Turn::new(Input::User("hi".into()));
    turn.events = calls.into_iter().map(Event::Call).collect();
    turn
}

fn source(origin: Origin, calls: Vec<ToolCall>) -> Source {
    Source {
        origin,
        events: calls.into_iter().map(Event::Call).collect(),
        ..Source::default()
    }
}

fn order(turn: &Turn) -> Vec<(&str, Option<u32>)> {
    turn.calls().map(|call| (call.name.as_str(), call.batch)).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Each true call is seen by the protocol, the source or both. The source may have other ids, or no arguments.
    #[test]
    fn the_union_has_each_call_once(seen_by in prop::collection::vec((0..3_u8, 1..4_u8), 0..8), source_lacks in 0..3_u8) {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for (at, &(tool, sources)) in seen_by.iter().enumerate() {
            let mut seen = call(&format!("id{at}"), &format!("t{tool}"), Some(json!({"n": at})), None);
            if sources != 2 {
                ours.push(seen.clone());
            }
            match source_lacks {
                1 => seen.id = format!("other{at}"),
                2 if sources == 3 => seen.args = None,
                _ => {}
            }
            if sources != 1 {
                theirs.push(seen);
            }
        }
        let mut turn = turn_with(ours);
        turn.merge(source(Origin::Spans, theirs.clone()));
        turn.merge(source(Origin::ModelProxy, theirs));
        let mut numbers: Vec<u64> = turn.calls().map(|call| call.args.as_ref().unwrap()["n"].as_u64().unwrap()).collect();
        numbers.sort_unstable();
        prop_assert_eq!(numbers, (0..seen_by.len() as u64).collect::<Vec<_>>());
    }
}

#[test]
fn an_added_call_has_an_order_only_if_its_source_orders_every_call() {
    let ours = vec![call("1", "a", None, Some(0)), call("3", "c", None, Some(1))];
    let mut turn = turn_with(ours.clone());
    turn.merge(source(Origin::Spans, vec![call("2", "b", None, Some(0))]));
    assert_eq!(order(&turn), [("a", Some(0)), ("c", Some(1)), ("b", None)]);

    let mut turn = turn_with(ours);
    let all = [("1", "a", 5), ("2", "b", 6), ("3", "c", 7)].map(|(id, name, batch)| call(id, name, None, Some(batch)));
    turn.merge(source(Origin::Spans, all.into()));
    assert_eq!(order(&turn), [("a", Some(5)), ("b", Some(6)), ("c", Some(7))]);
}

#[test]
fn only_the_server_of_a_tool_overrules_the_protocol_on_whether_it_ran() {
    for (origin, status) in [
        (Origin::Spans, CallStatus::AwaitingApproval),
        (Origin::Mcp, CallStatus::Made),
    ] {
        let ran = call("1", "refund", Some(json!({})), None);
        let mut turn = turn_with(vec![ToolCall {
            status: CallStatus::AwaitingApproval,
            ..ran.clone()
        }]);
        turn.merge(source(origin, vec![ran]));
        assert_eq!(turn.calls().map(|call| call.status).collect::<Vec<_>>(), [status]);
    }
}

#[test]
fn a_source_makes_known_only_what_it_shows() {
    let mut turn = turn_with(Vec::new());
    turn.known = Known::ANSWER;
    turn.usage = Usage::of_one_call(Some(5), Some(5), None);
    turn.merge(Source::default());
    assert_eq!(turn.known, Known::ANSWER);

    turn.merge(Source {
        usage: Usage {
            model_calls: Some(3),
            ..Usage::default()
        },
        known: Known {
            calls_run: Coverage::Tools(["refund".into()].into()),
            usage: true,
            answer: AnswerEnd::Cut("length".into()),
            ..Known::default()
        },
        ..Source::default()
    });
    assert!(turn.known.calls_run.covers("refund") && !turn.known.calls_run.covers("wipe"));
    assert!(!turn.known.calls_of("refund"));
    assert_eq!((turn.usage.model_calls, turn.usage.total_tokens), (Some(3), None));
    assert_eq!(turn.known.answer, AnswerEnd::Cut("length".into()));
}

#[test]
fn a_format_1_turn_keeps_what_it_hid() {
    let mut stored = json!({
        "input": {"user": "hi"}, "usage": {}, "started_at": "2027-01-02T10:58:15Z", "duration_us": 1,
        "events": [{"call": {"id": "1", "name": "a", "args": null, "result": null, "status": "made", "batch": 2}}],
    });
    let turn: Turn = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(turn.known, Known::ALL);
    assert_eq!(turn.events, [Event::Call(call("1", "a", None, Some(2)))]);

    stored["calls_hidden"] = true.into();
    let turn: Turn = serde_json::from_value(stored).unwrap();
    assert_eq!(
        (turn.known.calls_run, turn.known.answer),
        (Coverage::None, AnswerEnd::Whole)
    );
}

#[test]
fn a_stored_turn_knows_no_more_and_no_less_than_before() {
    let turn = turn_with(vec![ToolCall {
        result: Some(Value::Null),
        ..call("1", "a", None, None)
    }]);
    let read: Turn = serde_json::from_value(json!(turn)).unwrap();
    assert_eq!((read.events, read.known), (turn.events, Known::default()));
}
