//! The shipped dashboard's queries, and what each should answer for two results files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;
use serde_json::Value;

use crate::support::project::checkout;

pub type Labels = BTreeMap<String, String>;
/// In millionths, so that the order of a sum does not matter.
pub type Answer = BTreeMap<Labels, i64>;
/// By panel title and query letter.
pub type ByQuery<T> = BTreeMap<String, T>;

const CASE: &str = "agentops_eval_case_id";

pub fn path() -> PathBuf {
    checkout().join("grafana/dashboards/agentops-evaluation-comparison.json")
}

pub fn json() -> Value {
    serde_json::from_slice(&std::fs::read(path()).unwrap()).unwrap()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

/// The dashboard with a value for each variable.
#[derive(Default)]
pub struct View(Labels);

impl View {
    /// Chooses the two runs, and leaves each other variable at its first option, as Grafana does.
    /// `label_values` is given a selector and a label.
    pub fn of(baseline: &str, candidate: &str, mut label_values: impl FnMut(&str, &str) -> Vec<String>) -> Self {
        let (mut view, call) = (Self::default(), Regex::new(r"^label_values\((.+), (\w+)\)$").unwrap());
        for variable in items(&json()["templating"]["list"]) {
            let query = view.fill(&text(&variable["query"]["query"]));
            let parts = call.captures(&query).unwrap();
            let mut options = label_values(&parts[1], &parts[2]);
            options.sort();
            if variable["sort"] == 2 {
                options.reverse();
            }
            let wanted = match variable["label"].as_str().unwrap() {
                "Reviewed baseline run" => Some(baseline),
                "Candidate run" => Some(candidate),
                _ => None,
            };
            let chosen = options
                .iter()
                .find(|option| wanted.is_none_or(|wanted| wanted == *option));
            view.0.insert(
                text(&variable["name"]),
                chosen.unwrap_or_else(|| panic!("{query}: {options:?}")).clone(),
            );
        }
        view
    }

    pub fn queries(&self) -> ByQuery<String> {
        let mut queries = ByQuery::new();
        for panel in items(&json()["panels"]) {
            for target in items(&panel["targets"]) {
                assert_eq!(target["instant"], true);
                let name = format!("{} {}", text(&panel["title"]), text(&target["refId"]));
                assert!(queries.insert(name, self.fill(&text(&target["expr"]))).is_none());
            }
        }
        queries
    }

    fn fill(&self, query: &str) -> String {
        let query = query.replace("$__range", &range());
        self.0.iter().fold(query, |query, (name, value)| {
            query.replace(&format!("${{{name}}}"), value)
        })
    }
}

/// The time range that the dashboard opens with.
pub fn range() -> String {
    text(&json()["time"]["from"]).strip_prefix("now-").unwrap().into()
}

pub fn millionths(value: f64) -> i64 {
    (value * 1e6).round() as i64
}

type Series = BTreeMap<Labels, f64>;

fn labelled(label: &str, value: &str) -> Labels {
    Labels::from([(label.into(), value.into())])
}

fn single(value: Option<f64>) -> Series {
    value.map(|value| (Labels::new(), value)).into_iter().collect()
}

/// The baseline's figures, the candidate's, and the change of those that both have.
fn with_change(before: Series, after: Series, change: fn(f64, f64) -> f64) -> Vec<Series> {
    let mut changes = Series::new();
    for (key, after) in &after {
        if let Some(before) = before.get(key) {
            changes.insert(key.clone(), change(*before, *after));
        }
    }
    vec![before, after, changes]
}

fn scores(run: &Value) -> Series {
    let means = run["summary"]["scores"].as_object().unwrap();
    let score = |(name, mean): (&String, &Value)| (labelled("agentops_eval_score_name", name), mean.as_f64().unwrap());
    means.iter().map(score).collect()
}

fn case_shares(run: &Value) -> Series {
    let mut shares = Series::new();
    for case in items(&run["summary"]["case_consistency"]) {
        let share = case["passed"].as_f64().unwrap() / case["samples"].as_f64().unwrap();
        shares.insert(labelled(CASE, &text(&case["id"])), share);
    }
    shares
}

/// The mean over the cases in the gate of the mean over their graded samples.
fn per_sample(run: &Value, key: &str) -> Option<f64> {
    let mut by_case: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for row in items(&run["cases"]).filter(|row| row["status"] != "error") {
        if !items(&run["summary"]["case_consistency"]).any(|case| case["id"] == row["id"]) {
            continue;
        }
        by_case
            .entry(text(&row["id"]))
            .or_default()
            .push(row["usage"][key].as_f64()?);
    }
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    (!by_case.is_empty()).then(|| mean(by_case.into_values().map(mean).collect()))
}

fn comparison_verdict(baseline: &Value, candidate: &Value) -> Series {
    let comparison = &candidate["comparison"];
    if comparison["baseline"]["execution_id"] != baseline["execution_id"] {
        return Series::new();
    }
    [(
        labelled("agentops_eval_comparison_verdict", &text(&comparison["verdict"])),
        1.0,
    )]
    .into()
}

/// The pass rate, tokens and end of each whole run of the candidate's suite.
fn trend(candidate: &Value, exported: &[&Value]) -> Vec<Series> {
    let mut columns = vec![Series::new(); 3];
    for run in exported {
        let is_whole = run["summary"]["missing"] == 0 && items(&run["selection"]["tags"]).count() == 0;
        if !is_whole || run["evalset"]["id"] != candidate["evalset"]["id"] {
            continue;
        }
        let mut labels = labelled("eval_run_id", &text(&run["run_id"]));
        labels.insert("agentops_eval_execution_id".into(), text(&run["execution_id"]));
        let ended: jiff::Timestamp = text(&run["completed_at"]).parse().unwrap();
        let seconds = ended.as_millisecond() as f64 / 1000.0;
        let figures = [
            run["summary"]["pass_rate"].as_f64(),
            per_sample(run, "total_tokens"),
            Some(seconds * 1000.0),
        ];
        for (column, figure) in columns.iter_mut().zip(figures) {
            column.extend(figure.map(|figure| (labels.clone(), figure)));
        }
    }
    columns
}

/// Worked out from the results files alone. The first of `exported` is the baseline, and the last the candidate.
pub fn expected(exported: &[&Value]) -> ByQuery<Answer> {
    let (baseline, candidate) = (exported[0], exported[exported.len() - 1]);
    let difference = |figure: &dyn Fn(&Value) -> Series| with_change(figure(baseline), figure(candidate), |a, b| b - a);
    let cost = |key: &str| {
        let [before, after] = [baseline, candidate].map(|run| single(per_sample(run, key)));
        let mut figures = with_change(before, after, |a, b| b / a - 1.0);
        figures.extend([baseline, candidate].map(|run| single(run["summary"]["usage"][key].as_f64())));
        figures
    };
    let verdict = |run: &Value| vec![single(Some(f64::from(run["verdict"] == "pass")))];
    let mut scores = difference(&scores);
    let mut cases = difference(&case_shares);
    let changes = cases[2].clone();
    for column in &mut cases {
        column.retain(|case, _| changes.get(case).is_some_and(|change| *change != 0.0));
    }
    let described = [described("Baseline", baseline), described("Candidate", candidate)];

    let panels = [
        ("Baseline verdict", verdict(baseline)),
        ("Candidate verdict", verdict(candidate)),
        ("Is the difference real?", vec![comparison_verdict(baseline, candidate)]),
        ("Score change", scores.split_off(2)),
        ("Score comparison", scores),
        (
            "Case pass rate",
            difference(&|run| single(run["summary"]["pass_rate"].as_f64())),
        ),
        ("Cost in tokens", cost("total_tokens")),
        ("Cost in model calls", cost("model_calls")),
        ("Cases that moved", cases),
        ("The suite over time", trend(candidate, exported)),
        ("Runs and their traces", vec![described.into()]),
    ];
    let mut answers = ByQuery::new();
    for (title, queries) in panels {
        for (series, letter) in queries.into_iter().zip('A'..) {
            let rounded = series.into_iter().map(|(labels, value)| (labels, millionths(value)));
            answers.insert(format!("{title} {letter}"), rounded.collect());
        }
    }
    answers
}

pub fn trace_id(run: &Value) -> String {
    text(&run["execution_id"]).replace('-', "")
}

fn described(side: &str, run: &Value) -> (Labels, f64) {
    let facts = [
        ("side", &side.into()),
        ("trace_id", &trace_id(run).into()),
        ("eval_run_id", &run["run_id"]),
        ("agentops_eval_execution_id", &run["execution_id"]),
        ("agentops_eval_evalset", &run["evalset"]["id"]),
        ("gen_ai_request_model", &run["model"]["name"]),
        ("agentops_source_revision", &run["source"]["revision"]),
    ];
    let labels = facts
        .into_iter()
        .filter_map(|(label, value)| Some((label.into(), value.as_str()?.into())));
    (labels.collect(), f64::from(run["verdict"] == "pass"))
}
