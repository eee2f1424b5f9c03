//! One expectation, and the three ways to decide it.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;

use super::rule::Rule;
use super::{judge, script};
use crate::digest::{self, Digest};
use crate::setting::Location;

pub enum Test {
    Rule(Box<dyn Rule>),
    Judge(judge::Rubric),
    Script(script::Script),
}

/// One expectation of a turn.
pub struct Check {
    /// The key that asked for it.
    pub key: &'static str,
    pub location: Location,
    pub test: Test,
    pub threshold: Option<Arc<Threshold>>,
    pub digest: Digest,
}

/// Checks that share a threshold pass or fail together, on their mean.
#[derive(Debug)]
pub struct Threshold {
    pub name: String,
    pub min: f64,
    pub location: Location,
}

impl Check {
    pub(super) fn new<T: Serialize>(
        key: &'static str,
        location: Location,
        written: T,
        test: impl FnOnce(T) -> Test,
    ) -> Self {
        Self {
            key,
            location,
            threshold: None,
            digest: Digest::of(&(key, digest::sorted(&written))),
            test: test(written),
        }
    }

    pub fn rule(key: &'static str, location: Location, rule: impl Rule + Serialize + 'static) -> Self {
        Self::new(key, location, rule, |rule| Test::Rule(Box::new(rule)))
    }

    pub fn judged(key: &'static str, location: Location, rubric: judge::Rubric) -> Self {
        Self::new(key, location, rubric, Test::Judge)
    }

    pub fn held_to(self, threshold: Arc<Threshold>) -> Self {
        Self {
            digest: Digest::of(&(self.digest, &threshold.name, threshold.min)),
            threshold: Some(threshold),
            ..self
        }
    }

    pub fn reads_world(&self) -> bool {
        matches!(&self.test, Test::Rule(rule) if rule.reads_world())
    }

    pub fn score(&self) -> Cow<'static, str> {
        match &self.test {
            Test::Rule(rule) => rule.score().into(),
            Test::Judge(_) => judge::SCORE.into(),
            Test::Script(script) => script.name.to_string().into(),
        }
    }
}
