//! Our statistics and stemmer beside SciPy's and NLTK's.

use agentops_eval::results::stats::{Counts, ExactTest, Passes, wilson};
use agentops_eval::score::similarity::tokens;
use serde_json::{Value, json};

use crate::setting;
use crate::support::{Outcome, Project};

/// Evaluates a Python `expression` of `x` for each input.
fn python(imports: &str, expression: &str, inputs: Value) -> Vec<Value> {
    let project = Project::new();
    project.write("inputs.json", inputs.to_string());
    let script =
        format!("import json; {imports}; print(json.dumps([{expression} for x in json.load(open('inputs.json'))]))");
    let outcome: Outcome = project
        .program(&setting("REFERENCE_PYTHON"))
        .args(["-c", &script])
        .output()
        .unwrap()
        .into();
    serde_json::from_str(&outcome.exits(0).stdout).unwrap()
}

fn assert_close(ours: f64, theirs: &Value) {
    let theirs = theirs.as_f64().unwrap();
    assert!(
        (ours - theirs).abs() <= 1e-9 * theirs.abs() + 1e-15,
        "{ours} is not {theirs}"
    );
}

#[test]
fn wilson_intervals_equal_scipys() {
    let inputs: Vec<(usize, usize)> = [1, 2, 7, 50, 1000]
        .into_iter()
        .flat_map(|n| [0, 1, n / 2, n].map(|k| (k, n)))
        .collect();
    let theirs = python(
        "from scipy.stats import binomtest",
        "list(binomtest(*x).proportion_ci(method='wilson'))",
        json!(inputs),
    );
    for ((k, n), theirs) in inputs.into_iter().zip(theirs) {
        let [low, high] = wilson(k as f64 / n as f64, n);
        assert_close(low, &theirs[0]);
        assert_close(high, &theirs[1]);
    }
}

#[test]
fn one_repeat_is_mcnemars_test_and_one_case_is_fishers() {
    let passes = |passed, samples| Passes { passed, samples };
    let flips = [(0, 5), (1, 6), (3, 3), (9, 2), (40, 60), (4900, 5100)];
    for ((up, down), theirs) in flips.into_iter().zip(python(
        "from scipy.stats import binom",
        "binom.cdf(x[0], sum(x), 0.5)",
        json!(flips),
    )) {
        let once = |before, after| Counts {
            baseline: passes(before, 1),
            candidate: passes(after, 1),
        };
        let cases = [vec![once(0, 1); up], vec![once(1, 0); down], vec![once(1, 1); 10]];
        assert_close(ExactTest::of(&cases.concat(), |_| 1).p_worse, &theirs);
    }
    let tables = [
        [[3, 7], [9, 1]],
        [[0, 20], [3, 0]],
        [[5, 5], [5, 5]],
        [[180, 120], [140, 60]],
    ];
    for ([after, before], theirs) in tables.into_iter().zip(python(
        "from scipy.stats import fisher_exact",
        "fisher_exact(x, alternative='less').pvalue",
        json!(tables),
    )) {
        let counts = Counts {
            baseline: passes(before[0], before[0] + before[1]),
            candidate: passes(after[0], after[0] + after[1]),
        };
        assert_close(ExactTest::of(&[counts], |_| 1).p_worse, &theirs);
        assert_close(counts.p_worse(), &theirs);
    }
}

#[test]
fn stems_equal_nltks() {
    let roots = "ab agree analog bl conform cry die e feed fil fizz geo happ hop hiss i ow radic rel sky sized snow sy t tann toy trouble vietnam yy 42";
    let suffixes = " s sses ies ied eed ed ing y ly ational tional enci izer bli alli entli eli ousli ization ation ator alism iveness fulness aliti \
        biliti fulli logi icate ative alize iciti ical ful ness al ance er ic able ant ement ment ent sion tion ion ou ism ate iti ous ive ize e ll";
    let words = roots.split(' ').flat_map(|root| {
        suffixes
            .split(' ')
            .flat_map(move |first| suffixes.split(' ').map(move |second| format!("{root}{first}{second}")))
    });
    let words: Vec<String> = words.filter(|word| word.len() > 3).collect();
    let theirs = python(
        "from nltk.stem.porter import PorterStemmer; s = PorterStemmer()",
        "s.stem(x)",
        json!(words),
    );
    let different: Vec<_> = words
        .iter()
        .zip(&theirs)
        .filter(|(word, theirs)| tokens(word)[0] != theirs.as_str().unwrap())
        .take(20)
        .collect();
    assert!(words.len() > 50_000 && different.is_empty(), "{different:?}");
}
