//! Shows the line that an error points at.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::problem::Place;
use crate::privacy;

pub fn render(text: &str, place: Place) -> Option<String> {
    let lines: Vec<&str> = text.split('\n').take(place.line as usize).collect();
    let (line, above) = lines.split_last()?;
    if lines.len() != place.line as usize || line.trim().is_empty() || may_hold_credential(line, above) {
        return None;
    }
    let line_start = above.iter().map(|line| line.len() + 1).sum();
    let marked = marked_part(line, line_start, place).unwrap_or(indentation(line)..line.trim_end().len());
    let snippet = Snippet::source(*line)
        .line_start(place.line as usize)
        .annotation(AnnotationKind::Primary.span(marked));
    Some(Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]))
}

fn marked_part(line: &str, line_start: usize, place: Place) -> Option<Range<usize>> {
    let start = place.bytes().start.checked_sub(line_start)?;
    let end = place.bytes().end.checked_sub(line_start)?.min(line.len());
    if line.get(start..end)?.is_empty() {
        return None;
    }
    Some(start..end)
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A file that failed to load has not said which of its values are credentials. So the line goes unshown when it,
/// or a key that it stands under, so much as names one.
fn may_hold_credential(line: &str, above: &[&str]) -> bool {
    if privacy::mask(line) != line || names_credential(line) {
        return true;
    }
    // An option in a command's list, such as `- --token`, names the item after it.
    let follows_option = |previous: &&str| previous.contains("--") && names_credential(previous);
    if above.last().is_some_and(follows_option) {
        return true;
    }
    let mut depth = indentation(line);
    for outer in above.iter().rev().filter(|outer| !outer.trim().is_empty()) {
        if indentation(outer) < depth {
            depth = indentation(outer);
            if names_credential(outer) {
                return true;
            }
        }
    }
    false
}

fn names_credential(line: &str) -> bool {
    line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .any(|word| word == "headers" || privacy::is_credential(word))
}
