//! Regular expressions from users' files.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::compile::{self, TooLarge};

/// A regular expression.
//
// Only the source is kept: a compiled pattern can take megabytes, and a dataset can make one per row.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Pattern(String);

impl Pattern {
    /// `text` must be [normalized](super::normalize).
    pub fn is_match(&self, text: &str) -> Result<bool, TooLarge> {
        Ok(compile::for_text(&self.0, text)?.is_match(text))
    }

    /// Each match in normalized `text`, or only its group named `value`, where it has one.
    pub fn values_in<'t>(&self, text: &'t str) -> Result<Vec<&'t str>, TooLarge> {
        let regex = compile::for_text(&self.0, text)?;
        let spans = regex
            .captures_iter(text)
            .filter_map(|found| found.get_group_by_name("value").or(found.get_group(0)));
        Ok(spans.filter_map(|span| text.get(span.range())).collect())
    }

    /// A pattern that matches `text` and nothing else.
    pub fn literal(text: &str) -> String {
        regex_syntax::escape(&text.nfkc().collect::<String>().replace("\r\n", "\n"))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        if written.trim_end_matches('\n').is_empty() {
            return Err("the pattern is empty".into());
        }
        let mut source = String::with_capacity(written.len());
        for c in written.nfc() {
            if c.is_ascii() {
                source.push(c);
            } else {
                // Normalising turns `（` into `(`, which must stay a literal.
                source.push_str(&Self::literal(&c.to_string()));
            }
        }
        match compile::check(&source) {
            Ok(()) => Ok(Self(source)),
            Err(problem) => Err(format!("`{written}` is not a valid pattern: {problem}")),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
