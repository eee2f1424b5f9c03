//! `max_tokens`, `max_model_calls`, `max_tool_calls` and `max_duration`: what one turn may spend.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grade, Rule, TurnView};
use crate::conversation::Fault;
use crate::setting::Period;

/// The most tokens that the turn may use, input and output together.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MaxTokens(u64);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MaxModelCalls(u64);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MaxToolCalls(u64);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MaxDuration(Period);

fn within(limit: u64, spent: Option<u64>, unit: &str) -> Result<Grade, Fault> {
    match spent.ok_or_else(|| Fault::ungradable(format!("the agent did not report its {unit}")))? {
        spent if spent <= limit => Ok(Grade::PASS),
        spent => Ok(Grade::fail(
            format!("the turn took {spent} {unit}, over the limit of {limit}"),
            &format!("at most {limit} {unit}"),
            &format!("{spent} {unit}"),
        )),
    }
}

/// A count only grows, so a turn that is cut short over its limit has failed.
macro_rules! count_limit {
    ($rule:ty, $unit:literal, |$seen:ident| $spent:expr) => {
        impl Rule for $rule {
            fn score(&self) -> &'static str {
                "budget"
            }

            fn check(&self, $seen: &TurnView) -> Result<Grade, Fault> {
                within(self.0, $spent, $unit).map(|grade| grade.final_if(true))
            }
        }
    };
}

count_limit!(MaxTokens, "tokens", |seen| seen.turn.usage.total_tokens);
count_limit!(MaxModelCalls, "model calls", |seen| seen.turn.usage.model_calls);
count_limit!(MaxToolCalls, "tool calls", |seen| Some(seen.calls()?.count() as u64));

/// Never final: a turn that hangs in an outage is no regression.
impl Rule for MaxDuration {
    fn score(&self) -> &'static str {
        "budget"
    }

    fn check(&self, seen: &TurnView) -> Result<Grade, Fault> {
        within(
            self.0.0.as_millis() as u64,
            Some(seen.turn.duration_us.div_ceil(1000)),
            "ms",
        )
    }
}
