//! From what a comparison found to its verdict and reasons.

use super::{Change, Outcome};
use crate::results::stats::ExactTest;
use crate::results::{percent, some_of};

pub fn over_budget(tokens: Option<Change>, limit: Option<f64>) -> bool {
    tokens
        .zip(limit)
        .is_some_and(|(tokens, limit)| tokens.growth() > limit + 1e-9)
}

pub struct Evidence<'a> {
    pub test: ExactTest,
    pub pass_rate: Change,
    pub tokens: Option<Change>,
    pub broken: Vec<String>,
    pub unsettled: Vec<String>,
    pub steady_fixes: Vec<&'a str>,
}

impl Evidence<'_> {
    pub fn weigh(&self, max_token_increase: Option<f64>) -> (Outcome, Vec<String>) {
        let shift = |direction: &str, p: f64| {
            let (from, to) = (percent(self.pass_rate.baseline), percent(self.pass_rate.candidate));
            (p <= ExactTest::LEVEL).then(|| {
                format!(
                    "the pass rate {direction} from {from} to {to}, more than chance explains ({})",
                    p_text(p)
                )
            })
        };
        let costlier = self
            .tokens
            .zip(max_token_increase)
            .filter(|_| over_budget(self.tokens, max_token_increase));
        let regressions = vec![
            (!self.broken.is_empty()).then(|| format!("cases broke: {}", some_of(&self.broken))),
            shift("fell", self.test.p_worse),
            costlier.map(|(tokens, limit)| {
                format!(
                    "tokens rose by {}, over the limit of {}",
                    percent(tokens.growth()),
                    percent(limit)
                )
            }),
        ];
        let doubts = vec![
            (!self.unsettled.is_empty()).then(|| {
                format!(
                    "too few samples to tell a break from bad luck: {}",
                    some_of(&self.unsettled)
                )
            }),
            (max_token_increase.is_some() && self.tokens.is_none())
                .then(|| "the gate limits tokens, but not every sample reported them".into()),
        ];
        let gains = vec![
            shift("rose", self.test.p_better),
            (!self.steady_fixes.is_empty()).then(|| format!("cases were fixed: {}", some_of(&self.steady_fixes))),
        ];
        let findings = [
            (Outcome::Regressed, regressions),
            (Outcome::Inconclusive, doubts),
            (Outcome::Improved, gains),
        ];
        let mut findings = findings
            .into_iter()
            .map(|(outcome, reasons)| (outcome, reasons.into_iter().flatten().collect::<Vec<_>>()));
        findings.find(|(_, reasons)| !reasons.is_empty()).unwrap_or((
            Outcome::NoChange,
            vec![format!("no difference beyond chance ({})", p_text(self.test.p_worse))],
        ))
    }
}

fn p_text(p: f64) -> String {
    if p < 0.001 {
        "p < 0.001".into()
    } else {
        format!("p = {p:.3}")
    }
}
