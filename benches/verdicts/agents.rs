//! The agents of the benchmark, as each case's chance to pass.

use std::collections::BTreeMap;

use fastrand::Rng;
use statrs::distribution::{Beta, ContinuousCDF};
use statrs::function::beta::ln_beta;

use crate::simulation;

const QUANTILES: usize = 1000;

pub struct Agent {
    pub name: String,
    kind: Kind,
}

enum Kind {
    /// For each task, evenly spaced quantiles of what its chance could be, given its trials.
    Real(Vec<Vec<f64>>),
    MostlySteady,
    Deterministic,
    Uniform(f64),
    /// One case in ten passes very seldom, and the others never vary. It looks deterministic, and is not.
    RarePasses,
}

/// How often a task passed and failed.
#[derive(Clone, Copy)]
struct Trials {
    passed: f64,
    failed: f64,
}

impl Agent {
    /// From lines of benchmark, agent, task and a digit for each trial, under a header.
    pub fn real(table: &str) -> Vec<Self> {
        let mut agents: BTreeMap<&str, BTreeMap<&str, Trials>> = BTreeMap::new();
        for line in table.lines().skip(1) {
            let [_, agent, task, digits] = line.split('\t').collect::<Vec<_>>()[..] else {
                panic!("not four columns: {line}");
            };
            let trials = Trials {
                passed: digits.matches('1').count() as f64,
                failed: digits.matches('0').count() as f64,
            };
            agents.entry(agent).or_default().insert(task, trials);
        }
        let fitted = |(name, tasks): (&str, BTreeMap<&str, Trials>)| Self {
            name: name.into(),
            kind: Kind::Real(posteriors(&tasks.into_values().collect::<Vec<_>>())),
        };
        agents.into_iter().map(fitted).collect()
    }

    pub fn made_up() -> Vec<Self> {
        let kinds = [
            ("mostly steady", Kind::MostlySteady),
            ("deterministic", Kind::Deterministic),
            ("rare passes", Kind::RarePasses),
            ("all 0.1", Kind::Uniform(0.1)),
            ("all 0.5", Kind::Uniform(0.5)),
            ("all 0.95", Kind::Uniform(0.95)),
            ("all 0.99", Kind::Uniform(0.99)),
        ];
        kinds
            .map(|(name, kind)| Self {
                name: name.into(),
                kind,
            })
            .into()
    }

    pub fn named<'a>(agents: &'a [Self], name: &str) -> &'a Self {
        agents.iter().find(|agent| agent.name == name).expect(name)
    }

    /// How many tasks a real agent was tried on.
    pub fn tasks(&self) -> Option<usize> {
        match &self.kind {
            Kind::Real(tasks) => Some(tasks.len()),
            _ => None,
        }
    }

    pub fn chances(&self, cases: usize, random: &mut Rng) -> Vec<f64> {
        self.chances_from(random.usize(..cases * 100), cases, random)
    }

    /// A real agent's cases cycle through its tasks, from the `first`.
    pub fn chances_from(&self, first: usize, cases: usize, random: &mut Rng) -> Vec<f64> {
        match &self.kind {
            Kind::Real(tasks) => {
                let tasks = tasks.iter().cycle().skip(first % tasks.len()).take(cases);
                tasks.map(|quantiles| quantiles[random.usize(..QUANTILES)]).collect()
            }
            Kind::MostlySteady => simulation::mostly_steady(cases, random),
            Kind::Deterministic => simulation::deterministic(cases),
            Kind::Uniform(chance) => vec![*chance; cases],
            Kind::RarePasses => {
                // About the chance at which one lucky pass, and no other, is likeliest.
                let rare = 1.0 / (cases as f64 * 1.2 + 20.0);
                (0..cases).map(|case| if case % 10 == 0 { rare } else { 1.0 }).collect()
            }
        }
    }
}

/// Fits a beta distribution to the tasks by maximum likelihood, and updates it with each task's own trials.
fn posteriors(tasks: &[Trials]) -> Vec<Vec<f64>> {
    let likelihood = |(a, b): &(f64, f64)| -> f64 {
        let of_task = |task: &Trials| ln_beta(a + task.passed, b + task.failed) - ln_beta(*a, *b);
        tasks.iter().map(of_task).sum()
    };
    let grid = || (0..120).map(|step| 0.02 * 1.05_f64.powi(step));
    let shapes = grid().flat_map(|a| grid().map(move |b| (a, b)));
    let scored = shapes.map(|shape| (likelihood(&shape), shape));
    let (_, (a, b)) = scored.max_by(|x, y| x.0.total_cmp(&y.0)).unwrap();

    let quantiles = |task: &Trials| {
        let posterior = Beta::new(a + task.passed, b + task.failed).unwrap();
        let quantile = |at: usize| posterior.inverse_cdf((at as f64 + 0.5) / QUANTILES as f64);
        (0..QUANTILES).map(quantile).collect()
    };
    tasks.iter().map(quantiles).collect()
}
