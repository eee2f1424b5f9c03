//! Numbers as people and spreadsheets write them: `1,042`, `1 042,50`, `$32.50`.

use serde_json::Value;

use crate::matcher::normalize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// `1,042` in a column that does not show what its commas mean.
#[derive(Debug, PartialEq)]
pub struct Ambiguous;

/// `column_mark` is asked only when the text alone could be two numbers.
pub fn read(text: &str, column_mark: impl FnOnce() -> Option<DecimalMark>) -> Result<Option<Value>, Ambiguous> {
    let with_point = read_with(text, DecimalMark::Point);
    let with_comma = read_with(text, DecimalMark::Comma);
    if with_point.is_none() || with_comma.is_none() || with_point == with_comma {
        return Ok(with_point.or(with_comma));
    }
    match column_mark() {
        Some(DecimalMark::Comma) => Ok(with_comma),
        None if text.contains(',') => Err(Ambiguous),
        _ => Ok(with_point),
    }
}

/// The mark that `text` proves its column to use, as `32,5` and `1,042.50` do.
pub fn mark_shown_by(text: &str) -> Option<DecimalMark> {
    if !text.contains(['.', ',']) {
        return None;
    }
    match (read_with(text, DecimalMark::Point), read_with(text, DecimalMark::Comma)) {
        (Some(_), None) => Some(DecimalMark::Point),
        (None, Some(_)) => Some(DecimalMark::Comma),
        _ => None,
    }
}

fn read_with(text: &str, mark: DecimalMark) -> Option<Value> {
    let (decimal_mark, group_mark) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let is_decoration = |c: char| c.is_whitespace() || "$€£¥₹".contains(c);
    let text = normalize(text);
    let text = text.trim_matches(is_decoration);
    let (sign, digits) = match text.strip_prefix('-') {
        Some(rest) => ("-", rest.trim_matches(is_decoration)),
        None => ("", text),
    };
    let (whole, fraction) = match digits.split_once(decimal_mark) {
        Some((whole, fraction)) => (whole, format!(".{fraction}")),
        None => (digits, String::new()),
    };
    let groups: Vec<&str> = whole.split([group_mark, ' ', '\'']).collect();
    // India groups by two, up to the last three digits.
    if let [first, middle @ .., last] = groups.as_slice()
        && !((1..=3).contains(&first.len())
            && middle.iter().all(|group| matches!(group.len(), 2 | 3))
            && last.len() == 3)
    {
        return None;
    }
    let number = serde_json::from_str(&format!("{sign}{}{fraction}", groups.concat())).ok()?;
    Some(Value::Number(number))
}
