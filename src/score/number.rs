//! `number`: the answer states a number near the expected one.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::{SCORE, wrong_answer};
use super::evidence::Evidence;
use super::grade::Grade;
use super::rule::Rule;
use crate::conversation::Fault;
use crate::matcher::normalize;
use crate::setting::from_percent;

const LISTED_NUMBERS: usize = 10;

/// The answer states a number near this one.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Number {
    near: f64,
    /// How far off it may be: a distance such as `0.05`, or a share of `near` such as `2%`. The default is 0.
    #[serde(default)]
    #[schemars(with = "serde_json::Value", extend("type" = ["number", "string"]))]
    within: Tolerance,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
enum Tolerance {
    Distance(f64),
    Share(f64),
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::Distance(0.0)
    }
}

impl TryFrom<String> for Tolerance {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let tolerance = match text.strip_suffix('%') {
            Some(percent) => from_percent(percent).map(Self::Share),
            None => text.trim().parse().ok().map(Self::Distance),
        };
        match tolerance {
            Some(tolerance @ (Self::Distance(size) | Self::Share(size))) if size.is_finite() && size >= 0.0 => {
                Ok(tolerance)
            }
            _ => Err(format!(
                "`{text}` is neither a distance such as 0.05 nor a share such as 2%"
            )),
        }
    }
}

impl Number {
    fn distance(&self) -> f64 {
        match self.within {
            Tolerance::Distance(distance) => distance,
            Tolerance::Share(share) => share * self.near.abs(),
        }
    }

    fn accepts(&self, stated: f64) -> bool {
        // In binary, 32.55 is a little more than 0.05 from 32.5.
        let rounding = if self.distance() == 0.0 {
            0.0
        } else {
            2.0 * f64::EPSILON * (self.near.abs() + self.distance())
        };
        self.near.is_finite() && (stated - self.near).abs() <= self.distance() + rounding
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.within {
            Tolerance::Distance(0.0) => write!(f, "the number {}", self.near),
            Tolerance::Distance(distance) => write!(f, "a number within {distance} of {}", self.near),
            Tolerance::Share(share) => write!(f, "a number within {}% of {}", (share * 100.0) as f32, self.near),
        }
    }
}

impl Rule for Number {
    fn score(&self) -> &'static str {
        SCORE
    }

    fn grade(&self, seen: &mut Evidence) -> Result<Grade, Fault> {
        let stated = numbers_in(&normalize(seen.answer()));
        if stated.iter().any(|&number| self.accepts(number)) {
            return Ok(Grade::PASS);
        }
        if stated.is_empty() {
            let message = "the answer states no number";
            return Ok(wrong_answer(message.into(), &self.to_string(), seen.answer()));
        }
        let listed: Vec<String> = stated.iter().take(LISTED_NUMBERS).map(f64::to_string).collect();
        let grade = Grade::fail(
            "the answer does not state the expected number",
            &self.to_string(),
            seen.answer(),
        );
        Ok(grade.with_note(&format!("it states {}", listed.join(", "))))
    }
}

/// The numbers that stand by themselves, and so not those in `INC-101`, `v2`, `12:30` or `2024-01-05`.
fn numbers_in(text: &str) -> Vec<f64> {
    static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let word = r"[A-Za-z][A-Za-z0-9_]*(?:[-./][0-9]+)*";
        let number = r"(?<minus>-[$£€¥₹]?)?(?<digits>\.?[0-9]+(?:[-.:/,][0-9]+)*(?:[eE][-+]?[0-9]+)?)";
        Regex::new(&format!("{word}|{number}")).ok()
    });
    let tokens = TOKEN.iter().flat_map(|token| token.captures_iter(text));
    let numbers = tokens.filter_map(|token| {
        let size = read_digits(token.name("digits")?.as_str())?;
        Some(if token.name("minus").is_some() { -size } else { size })
    });
    numbers.collect()
}

/// Reads `1,042.5`, `1.042,5` and `32,5`. Where both would do, a comma groups digits and a point begins decimals.
fn read_digits(digits: &str) -> Option<f64> {
    read_with(digits, ',', '.').or_else(|| read_with(digits, '.', ','))
}

fn read_with(digits: &str, group_mark: char, decimal_mark: char) -> Option<f64> {
    let (whole, decimals) = digits.split_once(decimal_mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split(group_mark).collect();
    let is_well_grouped = match groups.as_slice() {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len()) && middle.iter().all(|group| matches!(group.len(), 2 | 3)) && last.len() == 3
        }
        _ => true,
    };
    // A leading zero makes a code, such as `007`.
    if !is_well_grouped || whole.len() > 1 && whole.starts_with('0') {
        return None;
    }
    if decimals.is_empty() {
        groups.concat().parse().ok()
    } else {
        format!("{}.{decimals}", groups.concat()).parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::numbers_in;

    #[test]
    fn only_whole_tokens_are_numbers() {
        let cases: &[(&str, &[f64])] = &[
            ("It costs $1,042.50, or 32.5%.", &[1042.5, 32.5]),
            (
                "1.042,5 or 32,5 or 0,125 or 1,00,000 or 1.000.000",
                &[1042.5, 32.5, 0.125, 1e5, 1e6],
            ),
            ("-3, -4, -$5, (6) and - 7", &[-3.0, -4.0, -5.0, 6.0, 7.0]),
            (".5 of 2e3 is 12kg, 1.5e-2 and **8**", &[0.5, 2000.0, 12.0, 0.015, 8.0]),
            ("答案是42。Total:42", &[42.0, 42.0]),
            (
                "INC-101 v2 A32 v1.2.3 12:30 2024-01-05 1/2 10-20 007 1,2,3 10.0.0.1",
                &[],
            ),
        ];
        for (text, numbers) in cases {
            assert_eq!(numbers_in(text), *numbers, "{text}");
        }
    }
}
