//! `{{ name }}` placeholders. A filled-in value is never searched for further placeholders.

use std::borrow::Cow;

/// The first placeholder in `text`: what comes before it, its name, and what follows.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    for (at, _) in text.match_indices('{') {
        if let Some(inside) = text[at..].strip_prefix("{{")
            && let Some(end) = inside.find(['{', '}', '"', '\n'])
            && let Some(after) = inside[end..].strip_prefix("}}")
            && !inside[..end].trim().is_empty()
        {
            return Some((&text[..at], inside[..end].trim(), after));
        }
    }
    None
}

pub fn names(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (_, name, after) = split(text)?;
        text = after;
        Some(name)
    })
}

/// The name, if `text` is one placeholder and nothing else. Such a value keeps its type when filled.
pub fn sole_name(text: &str) -> Option<&str> {
    match split(text)? {
        ("", name, "") => Some(name),
        _ => None,
    }
}

pub fn fill<'v, E>(mut text: &str, mut value_of: impl FnMut(&str) -> Result<Cow<'v, str>, E>) -> Result<String, E> {
    let mut filled = String::with_capacity(text.len());
    while let Some((before, name, after)) = split(text) {
        filled.push_str(before);
        filled.push_str(&value_of(name)?);
        text = after;
    }
    Ok(filled + text)
}

/// Fills the placeholders named in `values`, and leaves the others as they are.
pub fn fill_known(text: &str, values: &[(&str, String)]) -> String {
    let Ok(filled) =
        fill::<std::convert::Infallible>(text, |name| match values.iter().find(|(known, _)| *known == name) {
            Some((_, value)) => Ok(value.into()),
            None => Ok(["{{", name, "}}"].concat().into()),
        });
    filled
}
