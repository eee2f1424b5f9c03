//! Regular expressions from users' files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::normalize;

/// A regular expression.
//
// Only the source is kept: a compiled pattern takes tens of kilobytes, and a dataset can make one per row.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Pattern(String);

const CACHED_PATTERNS: usize = 256;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Arc<Regex>>> = RefCell::default();
}

impl Pattern {
    /// The compiled form, to be matched against [`normalize`]d text.
    pub fn regex(&self) -> Result<Arc<Regex>, regex::Error> {
        COMPILED.with_borrow_mut(|cache| {
            if let Some(regex) = cache.get(&self.0) {
                return Ok(regex.clone());
            }
            if cache.len() == CACHED_PATTERNS {
                cache.clear();
            }
            let regex = Arc::new(RegexBuilder::new(&self.0).size_limit(64 << 20).build()?);
            cache.insert(self.0.clone(), regex.clone());
            Ok(regex)
        })
    }

    /// A pattern that matches `text` and nothing else.
    pub fn literal(text: &str) -> String {
        regex::escape(&normalize(text))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        // Normalising turns `（` into `(`, which must stay a literal.
        let composed = unicode_normalization::UnicodeNormalization::nfc(source.as_str());
        let plain = |c: char| {
            if c.is_ascii() {
                c.to_string()
            } else {
                Self::literal(&c.to_string())
            }
        };
        let pattern = Self(if source.is_ascii() {
            source.clone()
        } else {
            composed.map(plain).collect()
        });
        if pattern.0.is_empty() {
            return Err("the pattern is empty".into());
        }
        let problem = match regex_syntax::parse(&pattern.0) {
            Err(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
            Err(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
            Err(error) => error.to_string(),
            // Only a counted repetition can make a short pattern too large to compile.
            Ok(_) if source.len() < 500 && !source.contains('{') => {
                return Ok(pattern);
            }
            Ok(_) => match pattern.regex() {
                Ok(_) => return Ok(pattern),
                Err(error) => error.to_string(),
            },
        };
        Err(format!("`{source}` is not a valid pattern: {problem}"))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
