//! Counts, shares and lists, as every message words them.

/// `3 samples`, `1 sample`.
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", indicatif::HumanCount(count as u64))
}

/// A share as a percentage, which only an exact 0 or 1 turns into `0%` or `100%`.
pub fn percent(share: f64) -> String {
    let mut tenths = (share * 1000.0).round();
    if share > 0.0 && share < 1.0 {
        tenths = tenths.clamp(1.0, 999.0);
    }
    format!("{}%", tenths / 10.0)
}

/// The first few of `ids`, and how many more there are.
pub fn some_of(ids: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 5;
    let mut ids = ids.into_iter();
    let shown: Vec<String> = ids.by_ref().take(SHOWN).map(|id| id.as_ref().to_owned()).collect();
    match ids.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
