//! `count`, `min_count` and `max_count`, which entries of `tools` and `spans` share.

use std::fmt;

use serde::Serialize;

/// How often something must occur, as it was written. With no count at all, once or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Times {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_count: Option<usize>,
}

impl Times {
    pub fn checked(self) -> Result<Self, &'static str> {
        if self.count.is_some() && (self.min_count.is_some() || self.max_count.is_some()) {
            return Err("give either `count`, or `min_count` and `max_count`");
        }
        if self.most().is_some_and(|most| most < self.fewest()) {
            return Err("`min_count` is above `max_count`");
        }
        Ok(self)
    }

    pub fn is_given(self) -> bool {
        self != Self::default()
    }

    pub fn fewest(self) -> usize {
        let unless_given = if self.max_count.is_some() { 0 } else { 1 };
        self.count.or(self.min_count).unwrap_or(unless_given)
    }

    pub fn most(self) -> Option<usize> {
        self.count.or(self.max_count)
    }

    pub fn allows_any_number(self) -> bool {
        self.fewest() == 0 && self.most().is_none()
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.fewest(), self.most()) {
            (fewest, None) => write!(f, "at least {}", times(fewest)),
            (fewest, Some(most)) if fewest == most => f.write_str(&times(most)),
            (0, Some(most)) => write!(f, "at most {}", times(most)),
            (fewest, Some(most)) => write!(f, "{fewest} to {most} times"),
        }
    }
}

pub fn times(count: usize) -> String {
    match count {
        1 => "once".into(),
        _ => format!("{count} times"),
    }
}
