use agentops_eval::conversation::{Input, Turn};
use agentops_eval::trace::{self, Received, SpanEvidence, Transcript};
use proptest::prelude::*;
use serde_json::{Value, json};

fn span(id: usize, parent: usize, [start, end]: [u64; 2], attributes: &[(&str, String)]) -> Value {
    let pair = |(key, text): &(&str, String)| json!({"key": key, "value": {"stringValue": text}});
    json!({
        "spanId": format!("{id:x}"),
        "parentSpanId": format!("{parent:x}"),
        "startTimeUnixNano": start,
        "endTimeUnixNano": end,
        "attributes": attributes.iter().map(pair).collect::<Value>(),
    })
}

fn received(spans: &[Value]) -> Vec<Received> {
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]});
    trace::from_json(export.to_string().as_bytes()).unwrap()
}

fn turn_of(received: &[Received]) -> Turn {
    let mut turn = Turn::new(Input::User(String::new()));
    SpanEvidence::of(&received.iter().collect::<Vec<_>>()).attach_to(&mut turn);
    turn
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Each inner list is one reply's calls, by when they began and how long they took.
    #[test]
    fn timing_and_arrival_never_change_the_calls(
        replies in prop::collection::vec(prop::collection::vec((0..40_u64, 0..40_u64), 1..4), 1..4),
        seed: u64,
    ) {
        let mut spans = Vec::new();
        let mut expected = Vec::new();
        for (batch, runs) in (0..).zip(&replies) {
            let time = u64::from(batch) * 100;
            let mut parts = Vec::new();
            for (start, length) in runs {
                let args = json!({"n": expected.len()});
                let run = [("openinference.span.kind", "TOOL".into()), ("tool.name", "t".into()), ("input.value", args.to_string())];
                spans.push(span(spans.len() + 1, 0, [time + 10 + start, time + 10 + start + length], &run));
                parts.push(json!({"type": "tool_call", "name": "t", "arguments": args}));
                expected.push((Some(args), Some(batch)));
            }
            let reply = json!([{"role": "assistant", "parts": parts}]).to_string();
            let chat = [("gen_ai.operation.name", "chat".into()), ("gen_ai.output.messages", reply)];
            spans.push(span(spans.len() + 1, 0, [time, time + 5], &chat));
        }
        fastrand::Rng::with_seed(seed).shuffle(&mut spans);
        let turn = turn_of(&received(&spans));
        let calls: Vec<_> = turn.calls().map(|call| (call.args.clone(), call.batch)).collect();
        prop_assert_eq!(calls, expected);
        prop_assert!(turn.known.all_calls());
    }

    #[test]
    fn a_tool_span_is_a_call_whatever_the_other_spans_hold(
        others in prop::collection::vec((0..6_usize, 0..9_u64, 0..9_u64, crate::json(), "[01](\\.(message|tool_calls|0)){0,3}"), 0..5),
    ) {
        let run = [("gen_ai.operation.name", "execute_tool".into()), ("gen_ai.tool.name", "wipe".into())];
        let mut spans = vec![span(1, 2, [4, 5], &run)];
        for (parent, start, end, value, path) in others {
            let (flat, prompt) = (format!("llm.output_messages.{path}"), json!([value, {"role": "tool", "parts": value}]));
            let chat = [("gen_ai.operation.name", "chat".into()), ("gen_ai.input.messages", prompt.to_string()), (&*flat, value.to_string())];
            spans.push(span(spans.len() + 1, parent, [start, end], &chat));
        }
        let received = received(&spans);
        prop_assert!(turn_of(&received).calls().any(|call| call.name == "wipe"));
        prop_assert!(Transcript::of(&[received.iter().collect()]).is_err());
    }
}
