//! `$lt`, `$lte`, `$gt` and `$gte`.

use serde::{Serialize, Serializer};
use serde_json::{Number, Value};

/// Limits on a number, all of which must hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    pub above: Option<f64>,
    pub at_least: Option<f64>,
    pub below: Option<f64>,
    pub at_most: Option<f64>,
}

/// As it is written, so 5 and not 5.0.
impl Serialize for Bounds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let limits = [
            ("$gt", self.above),
            ("$gte", self.at_least),
            ("$lt", self.below),
            ("$lte", self.at_most),
        ];
        serializer.collect_map(limits.into_iter().filter_map(|(operator, limit)| {
            let number: Number = limit?.to_string().parse().ok()?;
            Some((operator, number))
        }))
    }
}

impl Bounds {
    /// A number sent as text counts, since most tools take `"500"` for 500 and a forbidden amount must not slip by.
    pub fn accepts(&self, actual: &Value) -> bool {
        let number = match actual {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        number.is_some_and(|number| self.holds(number))
    }

    fn holds(&self, number: f64) -> bool {
        self.above.is_none_or(|limit| number > limit)
            && self.at_least.is_none_or(|limit| number >= limit)
            && self.below.is_none_or(|limit| number < limit)
            && self.at_most.is_none_or(|limit| number <= limit)
    }

    pub fn can_hold(&self) -> bool {
        let lower_limits = [self.above.map(f64::next_up), self.at_least];
        self.holds(lower_limits.into_iter().flatten().fold(f64::MIN, f64::max))
    }
}
