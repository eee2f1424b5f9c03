//! YAML text to [`Node`]s.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::{Data, Node, Problem};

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
            line: 1,
            data: Data::List(nodes.iter().flat_map(Node::items).cloned().collect()),
        }),
    }
}

fn explain(error: &serde_saphyr::Error, source: &str) -> Problem {
    let line = error.location().map_or(1, |location| location.line().max(1));
    let text = source.lines().nth(line as usize - 1).unwrap_or_default();
    let theirs = UserMessageFormatter.format_message(error.original_error());
    let too_deep = || format!("values are nested deeper than the limit of {MAX_DEPTH}");
    let too_large = || {
        format!(
            "the file is past a limit: {MAX_VALUES} values, {MAX_ALIASED_VALUES} through aliases, or {MAX_TEXT_MIB} MiB of text"
        )
    };
    let message = match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => too_deep(),
        Some(_) => too_large(),
        None if theirs.contains("recursion limit") => too_deep(),
        None if theirs.contains("replay") || theirs.contains("too large") => too_large(),
        None if [": {{", "[{{", "- {{", ", {{"].iter().any(|start| text.contains(start)) => {
            "a value that begins with {{ needs quotes around it".into()
        }
        None if source.trim_start().starts_with("```") => "the file begins with a Markdown code fence".into(),
        None if source
            .lines()
            .take(line as usize)
            .skip((line as usize).saturating_sub(2))
            .any(|text| text.contains(":\u{A0}")) =>
        {
            "a colon is followed by a no-break space, where YAML needs a plain one".into()
        }
        None if text.trim_start_matches(' ').starts_with('\t') => "YAML is indented with spaces, not tabs".into(),
        None => format!("not valid YAML or JSON: {theirs}"),
    };
    Problem::new(message).on(line as u32)
}

enum Raw {
    Scalar(Value),
    /// `.inf`, `1e999` and the like, which JSON cannot hold.
    NonFinite,
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

fn node(raw: Spanned<Raw>, source: &str) -> Node {
    let span = raw.defined.span();
    let range = span
        .byte_offset()
        .zip(span.byte_len())
        .map(|(start, length)| start as usize..(start + length) as usize);
    let written = range.and_then(|range| source.get(range)).unwrap_or_default();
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
                .map(|(key, value)| {
                    (
                        key.value,
                        Node {
                            line: key.defined.line() as u32,
                            ..node(value, source)
                        },
                    )
                })
                .collect(),
        ),
    };
    Node {
        line: raw.referenced.line() as u32,
        data,
    }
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
