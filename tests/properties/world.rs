use agentops_eval::conversation::world::{Observation, Snapshot, diff};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{json, seeded};

/// Lists whose items recur, under keys that a pointer must escape.
fn tables() -> impl Strategy<Value = Value> {
    let row = prop_oneof![
        (0..4).prop_map(Value::from),
        prop::collection::vec(0..3, 0..3).prop_map(Value::from)
    ];
    ("[a~/01]{0,2}", prop::collection::vec(row, 0..8)).prop_map(|(key, rows)| json!({"~/": rows, key: 1}))
}

fn state() -> impl Strategy<Value = Value> {
    prop_oneof![json(), tables(), tables()]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_journal_gives_back_each_state(first in state(), second in state(), third in state()) {
        let stored = |observation| serde_json::from_str::<Observation>(&json!(observation).to_string()).unwrap();
        let earlier = stored(Observation { changes: diff(&first, &second), start: Snapshot::packed(first.to_string().as_bytes()) });
        let later = stored(Observation { changes: diff(&second, &third), start: None });
        prop_assert_eq!(later.changes.is_empty(), second == third);
        let states = later.states(&[&earlier]).unwrap();
        prop_assert_eq!((states.before, states.after), (second, third));
    }

    #[test]
    fn one_row_added_or_deleted_is_one_change(rows in 1..50usize, at in any::<prop::sample::Index>()) {
        let all: Vec<Value> = (0..rows).map(|id| json!({"id": id})).collect();
        let mut fewer = all.clone();
        fewer.remove(at.index(rows));
        for changes in [diff(&json!(all), &json!(fewer)), diff(&json!(fewer), &json!(all))] {
            let paths: Vec<String> = changes.into_iter().map(|change| change.path).collect();
            prop_assert_eq!(paths, [format!("/{}", at.index(rows))]);
        }
    }
}
