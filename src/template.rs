//! `{{ name }}` placeholders. A filled-in value is never searched for further placeholders.

use std::borrow::Cow;

/// The first placeholder in `text`: what comes before it, its name, and what follows.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    let openings = text
        .match_indices('{')
        .filter(|(at, _)| text[at + 1..].starts_with('{'));
    openings.into_iter().find_map(|(at, _)| {
        let inside = &text[at + 2..];
        let end = inside.find(['{', '}', '"', '\n'])?;
        let name = inside[..end].trim();
        let after = inside[end..].strip_prefix("}}").filter(|_| !name.is_empty())?;
        Some((&text[..at], name, after))
    })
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
    let Ok(filled) = fill::<std::convert::Infallible>(text, |name| {
        let known = values.iter().find(|(known, _)| *known == name);
        Ok(known.map_or_else(|| format!("{{{{{name}}}}}").into(), |(_, value)| value.into()))
    });
    filled
}
