//! Porter's stemmer (1980) with NLTK's extensions, which no crate has and ADK's scores depend on.

type Rules = &'static [(&'static str, &'static str)];

const IRREGULAR: Rules = &[
    ("skies", "sky"),
    ("dying", "die"),
    ("lying", "lie"),
    ("tying", "tie"),
    ("news", "news"),
    ("innings", "inning"),
    ("inning", "inning"),
    ("outings", "outing"),
    ("outing", "outing"),
    ("cannings", "canning"),
    ("canning", "canning"),
    ("howe", "howe"),
    ("proceed", "proceed"),
    ("exceed", "exceed"),
    ("succeed", "succeed"),
];

const PLURALS: Rules = &[("sses", "ss"), ("ies", "i"), ("ss", "ss"), ("s", "")];

const DOUBLE_SUFFIXES: Rules = &[
    ("ational", "ate"),
    ("tional", "tion"),
    ("enci", "ence"),
    ("anci", "ance"),
    ("izer", "ize"),
    ("bli", "ble"),
    ("entli", "ent"),
    ("eli", "e"),
    ("ousli", "ous"),
    ("ization", "ize"),
    ("ation", "ate"),
    ("ator", "ate"),
    ("alism", "al"),
    ("iveness", "ive"),
    ("fulness", "ful"),
    ("ousness", "ous"),
    ("aliti", "al"),
    ("iviti", "ive"),
    ("biliti", "ble"),
    ("fulli", "ful"),
];

const SUFFIXES: Rules = &[
    ("icate", "ic"),
    ("ative", ""),
    ("alize", "al"),
    ("iciti", "ic"),
    ("ical", "ic"),
    ("ful", ""),
    ("ness", ""),
];

const ENDINGS: Rules = &[
    ("al", ""),
    ("ance", ""),
    ("ence", ""),
    ("er", ""),
    ("ic", ""),
    ("able", ""),
    ("ible", ""),
    ("ant", ""),
    ("ement", ""),
    ("ment", ""),
    ("ent", ""),
    ("ou", ""),
    ("ism", ""),
    ("ate", ""),
    ("iti", ""),
    ("ous", ""),
    ("ive", ""),
    ("ize", ""),
];

/// Stems a lower-case ASCII word of four letters or more.
pub fn stem(mut word: String) -> String {
    if let Some((_, stem)) = IRREGULAR.iter().find(|(form, _)| *form == word) {
        return (*stem).into();
    }
    let word_ref = &mut word;
    let measures = |least: usize| move |stem: &str| measure(stem) >= least;

    if !replace(word_ref, &[("ies", "ie")], |stem| stem.len() == 1) {
        replace(word_ref, PLURALS, |_| true);
    }
    strip_tense(word_ref);
    replace(word_ref, &[("y", "i")], |stem| {
        stem.len() > 1 && consonants(stem).last() == Some(true)
    });
    replace(word_ref, &[("alli", "al")], measures(1));
    if !replace(word_ref, DOUBLE_SUFFIXES, measures(1)) {
        replace(word_ref, &[("ogi", "og")], |stem| {
            stem.ends_with('l') && measure(stem) > 0
        });
    }
    replace(word_ref, SUFFIXES, measures(1));
    if !replace(word_ref, ENDINGS, measures(2)) {
        replace(word_ref, &[("ion", "")], |stem| {
            measure(stem) > 1 && stem.ends_with(['s', 't'])
        });
    }
    replace(word_ref, &[("e", "")], |stem| {
        measure(stem) > 1 || measure(stem) == 1 && !ends_short(stem)
    });
    replace(word_ref, &[("l", "")], |stem| stem.ends_with('l') && measure(stem) > 1);
    word
}

fn strip_tense(word: &mut String) {
    if word.ends_with("ied") {
        let kept = if word.len() == 4 { "ie" } else { "i" };
        word.replace_range(word.len() - "ied".len().., kept);
    } else if word.ends_with("eed") {
        replace(word, &[("eed", "ee")], |stem| measure(stem) > 0);
    } else if replace(word, &[("ed", ""), ("ing", "")], |stem| {
        consonants(stem).any(|consonant| !consonant)
    }) {
        let is_doubled = matches!(word.as_bytes(), [.., a, b] if a == b) && consonants(word).last() == Some(true);
        if is_doubled && !word.ends_with(['l', 's', 'z']) {
            word.pop();
        } else if ["at", "bl", "iz"].iter().any(|end| word.ends_with(end))
            || !is_doubled && measure(word) == 1 && ends_short(word)
        {
            word.push('e');
        }
    }
}

/// Applies the first rule whose suffix fits, provided that what precedes the suffix is `allowed`.
fn replace(word: &mut String, rules: Rules, allowed: impl Fn(&str) -> bool) -> bool {
    for (suffix, replacement) in rules {
        if let Some(stem) = word.strip_suffix(suffix) {
            if !allowed(stem) {
                return false;
            }
            word.replace_range(stem.len().., replacement);
            return true;
        }
    }
    false
}

/// Whether each letter is a consonant. After a consonant, `y` is a vowel.
fn consonants(word: &str) -> impl Iterator<Item = bool> {
    word.bytes().scan(false, |previous, letter| {
        *previous = if letter == b'y' {
            !*previous
        } else {
            !b"aeiou".contains(&letter)
        };
        Some(*previous)
    })
}

/// The number of times a consonant follows a vowel.
fn measure(stem: &str) -> usize {
    consonants(stem)
        .zip(consonants(stem).skip(1))
        .filter(|&pair| pair == (false, true))
        .count()
}

fn ends_short(stem: &str) -> bool {
    match consonants(stem).collect::<Vec<_>>()[..] {
        [false, true] => true,
        [.., true, false, true] => !stem.ends_with(['w', 'x', 'y']),
        _ => false,
    }
}
