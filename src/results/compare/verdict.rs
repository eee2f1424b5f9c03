//! From what a comparison found to its verdict, and the words for it.

use std::collections::BTreeMap;

use super::analysis::{Analysis, Standing};
use super::aspect::Aspect;
use super::pair::Pair;
use super::suspect::{Finding, Suspect};
use super::{Comparison, Outcome, Remedy, level};
use crate::results::{Plan, counted, percent, some_of};

/// Everything that a verdict rests on.
pub struct Grounds<'g> {
    pub analysis: &'g Analysis<'g>,
    pub comparison: &'g Comparison,
    pub candidate: &'g Plan,
    pub p_better: f64,
}

pub struct Ruling {
    pub verdict: Outcome,
    pub reasons: Vec<String>,
    pub remedy: Option<Remedy>,
}

impl Grounds<'_> {
    pub fn ruling(&self) -> Ruling {
        let ruling = |verdict, reasons| Ruling {
            verdict,
            reasons,
            remedy: None,
        };
        let regressions = self.regressions();
        if !regressions.is_empty() {
            return ruling(Outcome::Regressed, regressions);
        }
        let doubts = self.doubts();
        if !doubts.is_empty() {
            return Ruling {
                remedy: self.remedy(),
                ..ruling(Outcome::Inconclusive, doubts)
            };
        }
        let gains = self.gains();
        if !gains.is_empty() {
            return ruling(Outcome::Improved, gains);
        }
        let reason = format!("no difference beyond chance ({})", p_text(self.comparison.p_value));
        ruling(Outcome::NoChange, vec![reason])
    }

    fn regressions(&self) -> Vec<String> {
        let mut by_harm: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let mut broken: Vec<&Suspect> = self
            .analysis
            .suspects
            .iter()
            .filter(|suspect| suspect.is_broken())
            .collect();
        broken.dedup_by_key(|suspect| suspect.id);
        for suspect in broken {
            by_harm.entry(harm(suspect)).or_default().push(name(suspect));
        }
        let mut reasons: Vec<String> = by_harm
            .into_iter()
            .map(|(harm, cases)| format!("{harm}: {}", some_of(cases)))
            .collect();

        if self.analysis.standing == Standing::Worse {
            reasons.push(self.shift("fell", self.comparison.p_value));
        }
        if let Some(tokens) = self.comparison.tokens
            && let Some(limit) = self.candidate.gate.max_token_increase
            && tokens.growth() > limit + 1e-9
        {
            let growth = percent(tokens.growth());
            reasons.push(format!("tokens rose by {growth}, over the limit of {}", percent(limit)));
        }
        reasons
    }

    fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        if self.comparison.leaves_out_most() {
            let compared = counted(self.comparison.paired_cases, "case");
            doubts.push(format!("most cases could not be compared, which leaves {compared}"));
        }
        let open = self.names(Finding::Open);
        if !open.is_empty() {
            doubts.push(format!(
                "too few samples to tell a break from bad luck: {}",
                some_of(open)
            ));
        }
        let thin = self.names(Finding::ThinBaseline);
        if !thin.is_empty() {
            doubts.push(format!(
                "cases look broken, but may have passed by luck in a baseline with so few samples \
                 (take it with --repeat auto): {}",
                some_of(thin)
            ));
        }
        if self.analysis.standing == Standing::Open {
            doubts.push("too few samples to find or rule out a drop in pass rate".into());
        }
        if self.analysis.standing == Standing::Errors {
            doubts.push("errors left too few samples to find or rule out a drop in pass rate".into());
        }
        if self.candidate.gate.max_token_increase.is_some() && self.comparison.tokens.is_none() {
            doubts.push("the gate limits tokens, but not every sample reported them".into());
        }
        doubts
    }

    fn remedy(&self) -> Option<Remedy> {
        let is_open = self.analysis.standing == Standing::Open || !self.names(Finding::Open).is_empty();
        if self.comparison.leaves_out_most() {
            let is_for_graders = self.comparison.regraded.len() * 2 > self.comparison.not_compared();
            Some(if is_for_graders {
                Remedy::RescoreBaseline
            } else {
                Remedy::NewBaseline
            })
        } else if !self.names(Finding::ThinBaseline).is_empty() {
            Some(Remedy::NewBaseline)
        } else if self.analysis.standing == Standing::Errors {
            Some(Remedy::MoreSamples)
        } else if is_open && self.analysis.room == 0 {
            Some(Remedy::HigherCap)
        } else if is_open {
            Some(Remedy::MoreSamples)
        } else {
            None
        }
    }

    fn gains(&self) -> Vec<String> {
        let mut gains = Vec::new();
        if self.p_better <= self.analysis.share * level::SPREAD {
            gains.push(self.shift("rose", self.p_better));
        }
        let is_fixed_for_good =
            |pair: &&Pair| pair.is_fixed() && pair.counts.baseline.samples > 1 && pair.counts.candidate.samples > 1;
        let pairing = &self.analysis.pairing;
        let fixed: Vec<&str> = pairing
            .compared()
            .filter(is_fixed_for_good)
            .map(|pair| pair.id)
            .collect();
        if !fixed.is_empty() && !pairing.varied() {
            gains.push(format!("cases were fixed: {}", some_of(fixed)));
        }
        gains
    }

    fn shift(&self, direction: &str, p: f64) -> String {
        let p = p_text(p);
        // The later rounds enter no rate, so the rates that are shown may not bear the test out.
        if self.candidate.takes_rounds() {
            return format!("the chance to pass {direction} across the cases, more than luck explains ({p})");
        }
        let from = percent(self.comparison.pass_rate.baseline);
        let to = percent(self.comparison.pass_rate.candidate);
        format!("the pass rate {direction} from {from} to {to}, more than chance explains ({p})")
    }

    fn names(&self, finding: Finding) -> Vec<String> {
        let mut found: Vec<&Suspect> = self.analysis.suspects.iter().collect();
        found.retain(|suspect| suspect.finding == finding);
        found.dedup_by_key(|suspect| suspect.id);
        found.into_iter().map(name).collect()
    }
}

fn harm(suspect: &Suspect) -> &'static str {
    let never = suspect.counts.candidate.passed == 0;
    match suspect.aspect {
        _ if suspect.finding == Finding::BrokenInReplay => "cases broke on the same replies from the model",
        Aspect::Passes if never => "cases broke",
        Aspect::Passes => "cases pass far less often",
        Aspect::PassesAsWritten => "cases that used to pass were edited, and now fail",
        Aspect::IsAnswered => "cases now end in an error, while the others are answered",
        Aspect::PassesCheck(_) | Aspect::Scores(_) => "cases that failed already got worse",
    }
}

fn name(suspect: &Suspect) -> String {
    match suspect.aspect {
        Aspect::PassesCheck(check) => format!("{} (`{}`)", suspect.id, check.key),
        Aspect::Scores(score) => format!("{} (`{score}`)", suspect.id),
        Aspect::Passes | Aspect::PassesAsWritten | Aspect::IsAnswered => suspect.id.into(),
    }
}

/// Why `repeat: auto` took no more samples.
pub fn why_sampling_stopped(analysis: &Analysis, verdict: Outcome) -> &'static str {
    match (verdict, analysis.standing) {
        (Outcome::Regressed, _) => "the regression was clear",
        (Outcome::Inconclusive, _) if analysis.room == 0 => "`max_samples` allows no more",
        (_, Standing::OutOfSamples) => "`max_samples` allows no further round",
        (Outcome::Inconclusive, _) if !analysis.requests().is_empty() => {
            "the run ended, short of what this comparison needs"
        }
        (Outcome::Inconclusive, _) => "no more could be taken that would help",
        _ if analysis.pairing.compared().all(Pair::is_replayed) => "every case was replayed",
        (_, Standing::NothingVaried) => "no case varied",
        (_, Standing::RuledOut) => "a drop that matters would have shown by then",
        _ => "more would tell little against this baseline",
    }
}

fn p_text(p: f64) -> String {
    if p < 0.001 {
        "p < 0.001".into()
    } else {
        format!("p = {p:.3}")
    }
}
