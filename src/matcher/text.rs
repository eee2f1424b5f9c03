//! Makes text that looks the same compare the same.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::setting::is_invisible;

/// What a keyboard has for a curly quote or a special hyphen. The em dash is no hyphen, and stays as it is.
pub fn plain_form(c: char) -> char {
    match c {
        '‘' | '’' | '‚' | '‛' | 'ʼ' => '\'',
        '“' | '”' | '„' | '‟' => '"',
        '\u{2010}'..='\u{2013}' | '\u{2212}' => '-',
        other => other,
    }
}

/// `text` with plain quotes, hyphens and line ends, without invisible characters, and without the newline that ends
/// a YAML block scalar.
pub fn plain(text: &str) -> Cow<'_, str> {
    let text = text.trim_end_matches(['\n', '\r']);
    if text.is_ascii() && !text.contains('\r') {
        return text.into();
    }
    let visible: String = text.chars().filter(|c| !is_invisible(*c)).map(plain_form).collect();
    visible.trim_end_matches(['\n', '\r']).replace("\r\n", "\n").into()
}

/// [`plain`] text in Unicode form NFKC.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let text = plain(text);
    if text.is_ascii() {
        return text;
    }
    // NFKC has special hyphens among its own results.
    text.nfkc().map(plain_form).collect()
}

/// [`normalize`]d text without letter case.
pub fn fold(text: &str) -> String {
    let text = normalize(text);
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // The way through upper case makes `ẞ`, `ß` and `ss` one, and likewise `ς` and `σ`.
    let uppercase = text.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    uppercase.flat_map(char::to_lowercase).nfkc().map(plain_form).collect()
}

/// The inside of a text that is one Markdown code block, as models like to wrap JSON. Other text is unchanged.
pub fn without_code_fence(text: &str) -> &str {
    if let Some(opened) = text.trim().strip_prefix("```")
        && let Some(block) = opened.strip_suffix("```")
        && let Some((_language, inside)) = block.split_once('\n')
    {
        return inside;
    }
    text
}
