//! The shipped dashboard's queries, and what each should answer for two results files.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

use crate::support::project::checkout;

pub type Labels = BTreeMap<String, String>;
/// In millionths, so that the order of a sum does not matter.
pub type Answer = BTreeMap<Labels, i64>;
/// By panel title and query letter.
pub type ByQuery<T> = BTreeMap<String, T>;

const CASE: &str = "agentops_eval_case_id";

pub fn json() -> Value {
    let path = checkout().join("grafana/dashboards/agentops-evaluation-comparison.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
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

/// Worked out from the results' summaries alone.
pub fn expected(baseline: &Value, candidate: &Value) -> ByQuery<Answer> {
    let both = |figure: &dyn Fn(&Value) -> Series| [figure(&baseline["summary"]), figure(&candidate["summary"])];
    let with_change = |[before, after]: [Series; 2], change: fn(f64, f64) -> f64| {
        let changes = after
            .iter()
            .filter_map(|(key, after)| Some((key.clone(), change(*before.get(key)?, *after))));
        let changes: Series = changes.collect();
        vec![before, after, changes]
    };
    let difference = |before, after| after - before;
    let cost = |key: &str| {
        with_change(both(&|summary| single(summary["usage"][key].as_f64())), |a, b| {
            b / a - 1.0
        })
    };
    let verdict = |run: &Value| vec![single(Some(f64::from(run["verdict"] == "pass")))];

    let score = |(name, mean): (&String, &Value)| (labelled("agentops_eval_score_name", name), mean.as_f64().unwrap());
    let mut scores = with_change(
        both(&|summary| summary["scores"].as_object().unwrap().iter().map(score).collect()),
        difference,
    );
    let share = |case: &Value| {
        (
            labelled(CASE, &text(&case["id"])),
            case["passed"].as_f64().unwrap() / case["samples"].as_f64().unwrap(),
        )
    };
    let mut cases = with_change(
        both(&|summary| items(&summary["case_consistency"]).map(share).collect()),
        difference,
    );
    let changes = cases[2].clone();
    cases
        .iter_mut()
        .for_each(|column| column.retain(|case, _| changes.get(case).is_some_and(|change| *change != 0.0)));

    let panels = [
        ("Baseline verdict", verdict(baseline)),
        ("Candidate verdict", verdict(candidate)),
        ("Score change", scores.split_off(2)),
        ("Score comparison", scores),
        (
            "Case pass rate",
            with_change(both(&|summary| single(summary["pass_rate"].as_f64())), difference),
        ),
        ("Cost in tokens", cost("total_tokens")),
        ("Cost in model calls", cost("model_calls")),
        ("Cases that moved", cases),
        (
            "Runs and their traces",
            vec![[described("Baseline", baseline), described("Candidate", candidate)].into()],
        ),
    ];
    let rounded = |series: Series| {
        series
            .into_iter()
            .map(|(labels, value)| (labels, millionths(value)))
            .collect()
    };
    let queries = panels.into_iter().flat_map(|(title, queries)| {
        queries
            .into_iter()
            .zip('A'..)
            .map(move |(series, letter)| (format!("{title} {letter}"), rounded(series)))
    });
    queries.collect()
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
