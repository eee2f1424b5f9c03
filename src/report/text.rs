//! Small pieces of terminal text.

use std::borrow::Cow;
use std::time::Duration;

use console::style;

use crate::results::Status;

/// Appends a line to a `String`, which cannot fail.
macro_rules! line {
    ($out:expr) => { $out.push('\n') };
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write as _;
        let _ = writeln!($out, $($format)*);
    }};
}
pub(crate) use line;

/// `text` on one line, with nothing in it that a terminal or a CI runner would obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_control = |c: char| {
        c.is_control() && c != '\t'
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
    };
    // GitHub and Azure act on `##[error]` and `##vso[...]` anywhere in a line.
    if !text.contains(is_control) && !text.contains("##") {
        return text.into();
    }
    let escaped: String = text
        .chars()
        .map(|c| {
            if is_control(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect();
    escaped.replace("##[", "#\\#[").replace("##vso[", "#\\#vso[").into()
}

/// Text of any length behind a label. Each line begins with a rule, so that none can pass for a line of ours.
pub fn quote(out: &mut String, label: &str, text: &str) {
    const WIDTH: usize = 12;
    for (at, text) in text.trim_end().split('\n').enumerate() {
        line!(
            out,
            "{} {}",
            style(format!("{:>WIDTH$} │", if at == 0 { label } else { "" })).dim(),
            printable(text.trim_end_matches('\r'))
        );
    }
}

/// A line of a summary. It is left out when there is nothing to say.
pub fn fact(out: &mut String, label: &str, value: &str) {
    if !value.is_empty() {
        line!(out, "{} {value}", style(format!("{label:<11}")).bold());
    }
}

pub fn mark(status: Status) -> console::StyledObject<&'static str> {
    match status {
        Status::Passed => style("✓").green(),
        Status::Failed => style("✗").red().bold(),
        Status::Error => style("!").yellow().bold(),
    }
}

/// About three significant digits.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs_f64() * 1e3 {
        0.0 => "0 ms".into(),
        ms if ms < 0.9995 => format!("{:.0} µs", ms * 1e3),
        ms if ms < 9.95 && !duration.subsec_nanos().is_multiple_of(1_000_000) => format!("{ms:.1} ms"),
        ms if ms < 999.5 => format!("{ms:.0} ms"),
        ms if ms < 99_950.0 => format!("{:.1} s", ms / 1e3),
        ms => format!("{:.1} min", ms / 60e3),
    }
}

/// `12,345`
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// An amount of money, with enough digits to see a change in a small one.
pub fn money(amount: f64) -> String {
    let decimals = if amount > 0.0 {
        (2.0 - amount.log10().floor()).clamp(2.0, 8.0)
    } else {
        2.0
    };
    format!("{amount:.*}", decimals as usize)
}

/// The parts that there are, with a dot between each two.
pub fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
