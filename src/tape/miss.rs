//! Says why a tape has no answer to a request.

use std::sync::LazyLock;

use serde_json::Value;

use super::ignore::{Compared, Ignore, order_matters_under};
use crate::conversation::{Fault, FaultKind};
use crate::matcher::as_text;
use crate::privacy;
use crate::setting::is_name;

/// What commonly differs from run to run, with the pattern that ignores it.
const CHANGEABLE: [(&str, &str); 7] = [
    ("a date", r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|[+-]\d\d:?\d\d)?"),
    ("a date", r"\d{4}-\d\d-\d\d"),
    ("a time", r"\d\d?:\d\d:\d\d(\.\d+)?"),
    ("an id", r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    ("a time", r"\b1\d{9}(\d{3}|\.\d+)?\b"),
    ("an id", r"[0-9a-f]{12,}"),
    ("a date", r"([A-Z][a-z]+day, )?[A-Z][a-z]{2,8} \d\d?, \d{4}"),
];
/// Below these, the keys come from a tool or the user, and so are conversation text.
const FREE_FORM: [&str; 4] = ["args", "response", "input", "metadata"];
/// How many characters are shown before and from the first that differs.
const BEFORE: usize = 40;
const AFTER: usize = 120;

pub fn not_recorded(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::NotRecorded, message)
}

/// Holds `sent` against the nearest of the `unused` requests of the tape.
pub fn explain(sent: &Compared, unused: impl Iterator<Item = Compared>) -> Fault {
    let nearest = unused.min_by_key(|recorded| differences(recorded, sent).len());
    let Some(recorded) = nearest else {
        return not_recorded("the tape has no further request");
    };
    let Some(first) = differences(&recorded, sent).into_iter().next() else {
        return not_recorded("the tape has no whole reply to this request");
    };
    let mut message = format!("the request differs from the tape at {}", first.field());
    if let Some(advice) = what_to_ignore(&recorded, sent) {
        message += &advice;
    }
    not_recorded(message).with_detail(first.both_values())
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

struct Difference<'a> {
    path: Vec<Step<'a>>,
    recorded: Option<&'a Value>,
    sent: Option<&'a Value>,
}

fn differences<'a>(recorded: &'a Compared, sent: &'a Compared) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(Some(&recorded.0), Some(&sent.0), &mut Vec::new(), &mut found);
    found
}

fn compare<'a>(
    recorded: Option<&'a Value>,
    sent: Option<&'a Value>,
    path: &mut Vec<Step<'a>>,
    found: &mut Vec<Difference<'a>>,
) {
    let mut steps = Vec::new();
    let differs = match (recorded, sent) {
        (Some(Value::Array(before)), Some(Value::Array(now))) => {
            steps.extend((0..before.len().max(now.len())).map(Step::Index));
            false
        }
        (Some(Value::Object(before)), Some(Value::Object(now))) => {
            let dropped = before.keys().filter(|key| !now.contains_key(*key));
            steps.extend(now.keys().chain(dropped).map(|key| Step::Key(key)));
            let is_ordered = matches!(path.last(), Some(Step::Key(key)) if order_matters_under(key));
            let is_shuffled = steps.len() == before.len() && steps.len() == now.len() && before.keys().ne(now.keys());
            is_ordered && is_shuffled
        }
        _ => recorded != sent,
    };
    if differs {
        let path = path.clone();
        found.push(Difference { path, recorded, sent });
    }
    for step in steps {
        path.push(step);
        compare(step.within(recorded), step.within(sent), path, found);
        path.pop();
    }
}

impl Step<'_> {
    fn within(self, value: Option<&Value>) -> Option<&Value> {
        match self {
            Self::Key(key) => value?.get(key),
            Self::Index(index) => value?.get(index),
        }
    }
}

impl Difference<'_> {
    /// Such as `messages[0].content`. It holds no conversation text.
    fn field(&self) -> String {
        let steps = match &*self.path {
            [Step::Key("target")] => return "its URL".into(),
            [Step::Key("headers"), Step::Key(name)] => return format!("the header {name}"),
            [_, steps @ ..] => steps,
            [] => &[],
        };
        let mut field = String::new();
        for (depth, step) in steps.iter().enumerate() {
            match *step {
                Step::Index(index) => field += &format!("[{index}]"),
                Step::Key(key) if !is_name(key) => break,
                Step::Key(key) => {
                    field += if depth == 0 { "" } else { "." };
                    field += key;
                    // The Responses API calls its history `input`.
                    if FREE_FORM.contains(&key) && (depth > 0 || key != "input") {
                        break;
                    }
                }
            }
        }
        if field.is_empty() { "its body".into() } else { field }
    }

    fn both_values(&self) -> String {
        // Cutting first could leave half a key unrecognised.
        let shown =
            |value: Option<&Value>| value.map_or("(nothing)".into(), |it| privacy::mask(&as_text(it)).into_owned());
        let recorded = shown(self.recorded);
        let sent = shown(self.sent);
        let shared = recorded.chars().zip(sent.chars()).take_while(|(a, b)| a == b).count();
        let start = shared.saturating_sub(BEFORE);
        format!("tape: {}\nnow:  {}", excerpt(&recorded, start), excerpt(&sent, start))
    }
}

/// One line of `text`, from the character at `start`.
fn excerpt(text: &str, start: usize) -> String {
    let mut rest = text.chars().skip(start);
    let part: String = rest.by_ref().take(BEFORE + AFTER).collect();
    let opening = if start > 0 { "…" } else { "" };
    let ending = if rest.next().is_some() { "…" } else { "" };
    format!("{opening}{}{ending}", part.replace('\n', "\\n"))
}

/// The patterns that would make the two requests the same, if there are any.
fn what_to_ignore(recorded: &Compared, sent: &Compared) -> Option<String> {
    static PATTERNS: LazyLock<Vec<Ignore>> = LazyLock::new(|| {
        let compiled = CHANGEABLE
            .iter()
            .map(|(_, pattern)| Ignore::try_from(pattern.to_string()));
        compiled.flatten().collect()
    });
    let are_same_without = |kinds: &[usize]| {
        let ignore: Vec<Ignore> = kinds.iter().map(|&kind| PATTERNS[kind].clone()).collect();
        recorded.clone().without(&ignore).digest() == sent.clone().without(&ignore).digest()
    };
    let mut needed: Vec<usize> = (0..PATTERNS.len()).collect();
    if !are_same_without(&needed) {
        return None;
    }
    for at in (0..needed.len()).rev() {
        let kind = needed.remove(at);
        if !are_same_without(&needed) {
            needed.insert(at, kind);
        }
    }
    let needed: Vec<(&str, &str)> = needed.into_iter().map(|kind| CHANGEABLE[kind]).collect();
    let mut what: Vec<&str> = needed.iter().map(|(what, _)| *what).collect();
    what.sort_unstable();
    what.dedup();
    let patterns: Vec<String> = needed.iter().map(|(_, pattern)| format!("'{pattern}'")).collect();
    Some(format!(
        ", only in {}; to replay it, add to `model_proxy` ignore: [{}]",
        what.join(" and "),
        patterns.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_changing_text_gets_its_own_pattern() {
        let pairs = [
            ("2027-01-02T10:00:01.5+01:00", "2027-01-03T09:10:00.25+01:00"),
            ("2027-01-02", "2027-01-03"),
            ("9:00:01", "10:10:00"),
            (
                "0f8fad5b-d9cb-469f-a165-70867728950e",
                "7c9e6679-7425-40de-944b-e07fc1f90ae7",
            ),
            ("1798900000", "1798900001"),
            ("req_0f8fad5bd9cb", "req_7c9e66797425"),
            ("Saturday, January 2, 2027", "Sunday, January 3, 2027"),
        ];
        let advice = |before: &str, now: &str| what_to_ignore(&Compared(before.into()), &Compared(now.into()));
        for ((before, now), (_, pattern)) in pairs.into_iter().zip(CHANGEABLE) {
            assert!(
                advice(before, now).unwrap().ends_with(&format!("['{pattern}']")),
                "{before}"
            );
        }
        assert_eq!(advice("at most 5 words", "at most 50 words"), None);
    }
}
