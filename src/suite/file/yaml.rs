//! YAML text to [`Node`]s.

use std::fmt;
use std::ops::Range;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Location, MessageFormatter, Spanned, UserMessageFormatter};

use super::node::{Data, Node};
use super::problem::{Place, Problem, may_quote};

const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 2_000_000;
/// Counted as aliases are expanded.
const MAX_ALIASED_VALUES: usize = 500_000;
const MAX_TEXT_MIB: usize = 64;

pub fn parse(source: &str) -> Result<Node, Problem> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_VALUES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_documents: MAX_VALUES,
            max_aliases: MAX_ALIASED_VALUES,
            max_merge_keys: MAX_ALIASED_VALUES,
            max_total_scalar_bytes: MAX_TEXT_MIB << 20,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Spanned<Raw>> =
        serde_saphyr::from_multiple_with_options(source, options).map_err(|error| explain(&error, source))?;
    let mut nodes: Vec<Node> = documents.into_iter().map(|document| node(document, source)).collect();
    match nodes.len() {
        0 | 1 => nodes.pop().ok_or_else(|| Problem::new("the file is empty")),
        _ => Ok(Node {
            place: Place::whole_line(1),
            data: Data::List(nodes.iter().flat_map(Node::items).cloned().collect()),
        }),
    }
}

fn explain(error: &serde_saphyr::Error, source: &str) -> Problem {
    let place = error.location().map_or(Place::whole_line(1), place_of);
    let theirs = UserMessageFormatter.format_message(error.original_error());
    let breach = error.budget_breach();
    let message = if matches!(breach, Some(BudgetBreach::Depth { .. })) || theirs.contains("recursion limit") {
        format!("values are nested deeper than the limit of {MAX_DEPTH}")
    } else if breach.is_some() || theirs.contains("replay") || theirs.contains("too large") {
        format!(
            "the file is past a limit: {MAX_VALUES} values, {MAX_ALIASED_VALUES} through aliases, or {MAX_TEXT_MIB} MiB of text"
        )
    } else if let Some(slip) = common_slip(source, place.line as usize) {
        slip.into()
    } else {
        format!("not valid YAML or JSON: {theirs}")
    };
    let mut problem = Problem::new(message);
    if !may_quote()
        && let Some((_, from_quote)) = theirs.split_once('`')
        && let Some((quoted, _)) = from_quote.rsplit_once('`')
    {
        problem.withhold(quoted);
    }
    problem.at(place)
}

/// Mistakes that the parser's own message would not lead anyone to.
fn common_slip(source: &str, line_number: usize) -> Option<&'static str> {
    let line_at = |number: usize| source.lines().nth(number.saturating_sub(1)).unwrap_or_default();
    let line = line_at(line_number);
    let previous = line_at(line_number.saturating_sub(1));
    if [": {{", "[{{", "- {{", ", {{"].iter().any(|start| line.contains(start)) {
        Some("a value that begins with {{ needs quotes around it")
    } else if source.trim_start().starts_with("```") {
        Some("the file begins with a Markdown code fence")
    } else if is_json_with_comments(source) {
        Some("a comment begins with #, not //")
    } else if line.contains(":\u{A0}") || previous.contains(":\u{A0}") {
        Some("a colon is followed by a no-break space, where YAML needs a plain one")
    } else if line.trim_start_matches(' ').starts_with('\t') {
        Some("YAML is indented with spaces, not tabs")
    } else {
        None
    }
}

fn is_json_with_comments(source: &str) -> bool {
    source.trim_start().starts_with(['{', '[', '/']) && source.lines().any(|line| line.trim_start().starts_with("//"))
}

fn bytes_of(location: Location) -> Range<usize> {
    let span = location.span();
    let start = span.byte_offset().unwrap_or_default();
    start as usize..(start + span.byte_len().unwrap_or_default()) as usize
}

fn place_of(location: Location) -> Place {
    Place::new(location.line().max(1) as u32, bytes_of(location))
}

enum Raw {
    Scalar(Value),
    /// `.inf`, `1e999` and the like, which JSON cannot hold.
    NonFinite,
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

fn node(raw: Spanned<Raw>, source: &str) -> Node {
    let written = source.get(bytes_of(raw.defined)).unwrap_or_default();
    let data = match raw.value {
        Raw::Scalar(Value::String(text)) => Data::Scalar {
            quoted: written != text,
            text,
            typed: None,
        },
        Raw::Scalar(Value::Null) if !written.eq_ignore_ascii_case("null") => Data::Scalar {
            text: String::new(),
            typed: Some(Value::Null),
            quoted: false,
        },
        Raw::Scalar(typed) => Data::Scalar {
            text: written.into(),
            typed: Some(typed),
            quoted: false,
        },
        Raw::NonFinite => Data::Scalar {
            text: written.into(),
            typed: None,
            quoted: false,
        },
        Raw::List(items) => Data::List(items.into_iter().map(|item| node(item, source)).collect()),
        Raw::Map(entries) => Data::Map(
            entries
                .into_iter()
                .map(|(key, value)| entry(key, value, source))
                .collect(),
        ),
    };
    let place = match data {
        Data::Scalar { .. } => place_of(raw.referenced),
        // The parser gives only the opening of a list or map.
        _ => Place::whole_line(raw.referenced.line() as u32),
    };
    Node { place, data }
}

/// An entry's place is its key, together with a scalar on the same line.
fn entry(key: Spanned<String>, value: Spanned<Raw>, source: &str) -> (String, Node) {
    let mut value = node(value, source);
    let line = key.defined.line() as u32;
    let mut bytes = bytes_of(key.defined);
    if value.line() == line {
        bytes.end = bytes.end.max(value.place.bytes().end);
    }
    value.place = Place::new(line, bytes);
    (key.value, value)
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Raw, E> {
            Ok(Raw::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str, visit_string: String);

    fn visit_f64<E>(self, value: f64) -> Result<Raw, E> {
        Ok(if value.is_finite() {
            Raw::Scalar(value.into())
        } else {
            Raw::NonFinite
        })
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}
