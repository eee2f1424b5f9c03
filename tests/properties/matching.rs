use agentops_eval::agent::Setup;
use agentops_eval::conversation::{Event, Input, Known, ToolCall, Turn};
use agentops_eval::matcher::{Keys, Matcher, Pattern, fold, normalize};
use agentops_eval::score::similarity::{rouge_1, tokens};
use agentops_eval::score::trajectory::{ExpectedCall, Order, Tools};
use agentops_eval::score::{Rule, TurnView};
use agentops_eval::setting::Text;
use proptest::prelude::*;
use serde_json::{Value, json};

/// A tool's name, and perhaps an argument.
type Want = (u8, Option<u8>);
/// A tool's name, its argument, and its batch.
type Made = (u8, u8, u32);

fn passes(wants: &[Want], calls: &[Made], order: Order) -> bool {
    let name = |tool: u8| Text::try_from(format!("t{tool}")).unwrap();
    let expected = |&(tool, arg): &Want| ExpectedCall {
        name: name(tool),
        args: arg.map(|arg| Matcher::literal(json!({"a": arg}))),
        args_match: None,
    };
    let mut turn = Turn::new(Input::User(String::new()));
    turn.known = Known::ALL;
    turn.events.extend(calls.iter().map(|&(tool, arg, batch)| {
        Event::Call(ToolCall {
            name: name(tool).to_string(),
            args: Some(json!({"a": arg})),
            batch: Some(batch),
            ..ToolCall::default()
        })
    }));
    let rule = Tools {
        calls: wants.iter().map(expected).map(Into::into).collect(),
        order,
        as_adk: false,
    };
    rule.check(&TurnView {
        turn: &turn,
        earlier: &[],
        setup: &Setup::default(),
        sources: &Default::default(),
    })
    .unwrap()
    .miss
    .is_none()
}

/// Tries every way to give each expectation a call of its own.
fn can_assign(wants: &[Want], calls: &[Made], order: Order, from_batch: u32) -> bool {
    let Some((&(tool, arg), rest)) = wants.split_first() else {
        return order != Order::Exact || calls.is_empty();
    };
    calls.iter().enumerate().any(|(at, &(made, made_arg, batch))| {
        let fits =
            made == tool && arg.is_none_or(|arg| arg == made_arg) && (order == Order::AnyOrder || batch >= from_batch);
        fits && can_assign(rest, &[&calls[..at], &calls[at + 1..]].concat(), order, batch)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]

    #[test]
    fn trajectories_agree_with_trying_every_assignment(
        wants in prop::collection::vec((0..2_u8, prop::option::of(0..2_u8)), 0..5),
        mut calls in prop::collection::vec((0..2_u8, 0..2_u8, 0..3_u32), 0..6),
    ) {
        calls.sort_by_key(|call| call.2);
        for order in [Order::InOrder, Order::AnyOrder, Order::Exact] {
            prop_assert_eq!(passes(&wants, &calls, order), can_assign(&wants, &calls, order, 0), "{:?}", order);
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_exact_match_is_equality(a in crate::json(), b in crate::json()) {
        prop_assert!(Matcher::literal(a.clone()).matches(&a, Keys::Exact));
        prop_assert_eq!(Matcher::literal(a.clone()).matches(&b, Keys::Exact), a == b);
    }

    #[test]
    fn a_subset_ignores_more_keys(value in crate::json(), more in crate::json()) {
        let (matcher, wider): (_, Value) = (Matcher::literal(json!({"k": value})), json!({"k": value, "more": more}));
        prop_assert!(matcher.matches(&wider, Keys::Subset) && !matcher.matches(&wider, Keys::Exact));
    }

    #[test]
    fn a_cell_in_a_pattern_matches_itself(cell in "\\PC{1,12}") {
        let pattern = Pattern::try_from(format!("^{}$", Pattern::literal(&cell))).unwrap();
        prop_assert!(pattern.is_match(&normalize(&cell)).unwrap());
        prop_assert_eq!(fold(&normalize(&cell)), fold(&cell));
    }

    /// A heavy pattern is compiled for each text at first, and later once for all.
    #[test]
    fn a_pattern_finds_what_the_regex_crate_does(
        parts in prop::collection::vec(prop::sample::select(vec![
            r"\w{1,3}", r"\W", r"\pL+?", r"(?:\d+)?", r"[^a\p{Han}]", r"\b", "(?i)É", "|", ".", r"(\p{Greek}|b)*",
        ]), 1..5),
        texts in prop::collection::vec("[ab1 é日σ٣.]{0,8}", 3),
    ) {
        let source = parts.concat();
        let (ours, theirs) = (Pattern::try_from(source.clone()).unwrap(), regex::Regex::new(&source).unwrap());
        for text in texts {
            let expected: Vec<&str> = theirs.find_iter(&text).map(|found| found.as_str()).collect();
            prop_assert_eq!(ours.values_in(&text).unwrap(), expected);
        }
    }

    #[test]
    fn letter_case_changes_no_fold(text in "[a-zßẞσςéǆﬁİ ]{0,9}") {
        prop_assert_eq!(fold(&text.to_uppercase()), fold(&text));
        prop_assert_eq!(fold(&text.to_lowercase()), fold(&text));
    }

    #[test]
    fn similarity_is_a_symmetric_share(a in "[a-c é日ก\u{E49}.]{0,20}|\\PC{0,20}", b in "[a-c é日]{0,20}") {
        prop_assert!((0.0..=1.0).contains(&rouge_1(&a, &b)) && (rouge_1(&a, &b) - rouge_1(&b, &a)).abs() < 1e-12);
        prop_assert_eq!(rouge_1(&a, &a), if tokens(&a).is_empty() { 0.0 } else { 1.0 });
    }
}
