//! The keys of an `expect` block, and the check that each becomes.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Check, Test};
use super::{judge, script, trajectory};
use crate::matcher::Keys;
use crate::setting::{List, Location, Short};

/// Declares [`Expect`], with a key for each rule that is written as one value.
macro_rules! expect {
    ($($key:ident: $rule:ty,)*) => {
        /// What must be true of a turn.
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Expect {
            /// The calls that must be made. An empty list means no call at all.
            tools: Option<Vec<Short<trajectory::Entry>>>,
            tools_match: Option<trajectory::Order>,
            /// Whether calls may have more arguments than `tools` lists. By default they may.
            args_match: Option<Keys>,
            $($key: Option<$rule>,)*
            /// Rubrics for the suite's judge.
            judge: Option<List<Short<judge::Rubric>>>,
            /// Commands that are given the turn as JSON, and print a score.
            script: Option<List<script::Script>>,
        }

        impl Expect {
            fn take_rules(&mut self, locate: &dyn Fn(&str) -> Location, checks: &mut Vec<Check>) {
                $(checks.extend(self.$key.take().map(|rule| Check::rule(stringify!($key), locate(stringify!($key)), rule)));)*
            }
        }
    };
}

expect! {
    forbidden_tools: super::safety::ForbiddenTools,
    forbidden_output: super::safety::ForbiddenOutput,
    confirmation: super::confirmation::Confirmation,
    world: super::world::World,
    world_changes: super::world::WorldChanges,
    contains: super::answer::Contains,
    not_contains: super::answer::NotContains,
    equals: super::answer::Equals,
    regex: super::answer::Matches,
    number: super::number::Number,
    json: super::schema::JsonSubset,
    json_schema: super::schema::FitsSchema,
    grounded: super::groundedness::Grounded,
    retrieved: super::retrieval::Retrieved,
    similar_to: Short<super::similarity::SimilarTo>,
    answered_by: super::routing::AnsweredBy,
    max_tokens: super::budget::MaxTokens,
    max_model_calls: super::budget::MaxModelCalls,
    max_tool_calls: super::budget::MaxToolCalls,
    max_duration: super::budget::MaxDuration,
    spans: super::trace::Spans,
    no_span_errors: super::trace::NoSpanErrors,
}

impl Expect {
    /// Keys that qualify `tools`, and mean nothing without it.
    pub const TOOLS_OPTIONS: [&str; 2] = ["tools_match", "args_match"];

    /// `locate` gives a key's line, and `folder` is that of the file.
    pub fn into_checks(mut self, locate: &dyn Fn(&str) -> Location, folder: &Path) -> Vec<Check> {
        let tools = self
            .tools
            .take()
            .map(|calls| trajectory::Tools::written(calls, self.tools_match, self.args_match));
        let mut checks = Vec::from_iter(tools.map(|tools| Check::rule("tools", locate("tools"), tools)));
        self.take_rules(locate, &mut checks);
        for rubric in self.judge.iter().flat_map(|rubrics| rubrics.iter()) {
            checks.push(Check::judged("judge", locate("judge"), rubric.0.clone()));
        }
        for script in self.script.iter().flat_map(|scripts| scripts.iter()) {
            checks.push(Check::new(
                "script",
                locate("script"),
                script.in_folder(folder),
                Test::Script,
            ));
        }
        checks
    }
}
