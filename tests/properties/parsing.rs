use agentops_eval::agent::a2a::task::Task;
use agentops_eval::agent::adk::events::Folder;
use agentops_eval::agent::nested::AgentTools;
use agentops_eval::agent::reply::event_data;
use agentops_eval::conversation::{Event, Input, Span, SpanKind, Turn, Usage};
use agentops_eval::template;
use agentops_eval::trace::Tree;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use proptest::prelude::*;

const ADK: &str = include_str!("../fixtures/adk/parallel.sse");
const A2A: &str = include_str!("../fixtures/a2a/parallel.sse");

fn fold<'a>(is_a2a: bool, chunks: impl Iterator<Item = &'a [u8]>) -> (Vec<Event>, Usage) {
    let frames = event_data(stream::iter(chunks.map(|chunk| Ok(Bytes::copy_from_slice(chunk)))))
        .collect::<Vec<_>>()
        .now_or_never()
        .unwrap();
    let (mut turn, mut task, mut folder) = (
        Turn::new(Input::User(String::new())),
        Task::default(),
        Folder::default(),
    );
    for frame in frames.into_iter().map(Result::unwrap) {
        if is_a2a {
            task.frame(&frame, &mut turn)
        } else {
            folder.frame(&frame, &mut turn)
        }
        .unwrap();
    }
    if is_a2a {
        task.finish(&AgentTools::default(), &mut turn)
    } else {
        folder.finish(&mut turn)
    }
    .unwrap();
    (turn.events, turn.usage)
}

#[test]
fn a_stream_gives_the_same_turn_however_it_is_cut_and_spelt() {
    for (is_a2a, recorded) in [(false, ADK), (true, A2A)] {
        let plain = recorded.replace("\r\n", "\n").replace("Dune", "Düne 日本");
        let expected = fold(is_a2a, [plain.as_bytes()].into_iter());
        assert_eq!(expected.1.total_tokens, Some(220));
        let decorated = format!(
            "\u{FEFF}{}",
            plain
                .replace("data: {", "event: message\n: ping\ndata:{\ndata: ")
                .replace("\n\n", "\n\n: ping\n\n")
        );
        for text in ["\n", "\r\n", "\r"].map(|line_end| decorated.replace('\n', line_end)) {
            let bytes = text.as_bytes();
            for size in 1..=24 {
                assert_eq!(fold(is_a2a, bytes.chunks(size)), expected);
            }
        }
    }
}

fn spans() -> impl Strategy<Value = Vec<Span>> {
    let kind = prop::sample::select(vec![
        SpanKind::Agent,
        SpanKind::Model,
        SpanKind::Tool,
        SpanKind::Handoff,
        SpanKind::Other,
    ]);
    let span = (
        0..12_u64,
        prop::option::of(0..14_u64),
        kind,
        0..50_u64,
        0..50_u64,
        any::<bool>(),
    );
    let span = span.prop_map(|(id, parent, kind, start_ns, end_ns, failed)| Span {
        id,
        parent,
        kind,
        start_ns,
        end_ns,
        error: failed.then(String::new),
        input_tokens: Some(u64::MAX),
        ..Span::default()
    });
    prop::collection::vec(span, 0..16)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_heap_of_spans_makes_a_sound_tree(spans in spans()) {
        let tree = Tree::new(&spans);
        let ids: std::collections::HashSet<u64> = spans.iter().map(|span| span.id).collect();
        prop_assert_eq!(tree.nodes.len(), ids.len());
        prop_assert!(tree.nodes.iter().enumerate().all(|(at, node)| node.parent.is_none_or(|parent| parent < at)));
        prop_assert_eq!(tree.root_causes().is_empty(), tree.spans().all(|span| span.error.is_none()));
        let (split, (start, end)) = (tree.time_split(), tree.extent());
        prop_assert_eq!((split.model + split.tool + split.other).as_nanos(), u128::from(end - start));
        prop_assert_eq!(tree.usage().model_calls.unwrap_or_default() as usize, tree.runs_of(&[SpanKind::Model]).len());
        prop_assert_eq!(tree.handoffs().len(), tree.runs_of(&[SpanKind::Handoff]).len());
    }

    #[test]
    fn a_filled_value_is_never_filled_again(before in "[^{]{0,6}", value in "[{} x]{0,9}", after in "[^{]{0,6}") {
        let filled = template::fill::<()>(&format!("{before}{{{{ x }}}}{after}"), |_| Ok(value.as_str().into()));
        prop_assert_eq!(filled, Ok(format!("{before}{value}{after}")));
    }

    #[test]
    fn any_json_is_a_fault_or_a_turn(a in crate::json(), b in crate::json()) {
        let (mut turn, mut task) = (Turn::new(Input::User(String::new())), Task::default());
        let frame = serde_json::json!({"result": {"id": a, "status": {"state": "completed", "message": b}, "history": [a, {"role": "agent", "parts": b}], "artifacts": b}});
        prop_assert!(task.frame(frame.to_string().as_bytes(), &mut turn).is_ok() && task.finish(&AgentTools::default(), &mut turn).is_ok());
        prop_assert!(!turn.known.all_calls() && Folder::default().frame(a.to_string().as_bytes(), &mut turn).is_err());
    }
}
