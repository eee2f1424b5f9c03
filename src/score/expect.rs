//! The keys of an `expect` block, and the check that each becomes.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Check, Test};
use super::{judge, script, trajectory};
use crate::matcher::Keys;
use crate::setting::{List, Location, Short};

/// Finds the line of a key, given the keys that lead to it.
type Locate<'a> = &'a dyn Fn(&[&str]) -> Location;

/// Declares [`Expect`], with a key for each rule that is written as one value.
macro_rules! expect {
    ($($key:ident: $rule:ty,)*) => {
        /// What must be true of a turn.
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Expect {
            /// The calls that must be made. An empty list means no call at all.
            tools: Option<Vec<Short<super::tool_entry::Entry>>>,
            tools_match: Option<trajectory::Order>,
            /// Whether calls may have more arguments than `tools` lists. By default they may.
            args_match: Option<Keys>,
            $($key: Option<$rule>,)*
            /// Rubrics for the suite's judge.
            judge: Option<List<Short<judge::Rubric>>>,
            /// Commands that are given the turn as JSON, and print a score.
            script: Option<List<script::Script>>,
            /// Blocks of checks, of which one must hold.
            any_of: Option<Vec<Expect>>,
            /// Checks that are reported, and never fail a sample.
            warn: Option<Box<Expect>>,
        }

        impl Expect {
            fn take_rules(&mut self, locate: Locate, checks: &mut Vec<Check>) {
                $(if let Some(rule) = self.$key.take() {
                    checks.push(Check::rule(stringify!($key), locate(&[stringify!($key)]), rule));
                })*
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

    /// `folder` is that of the file.
    pub fn into_checks(mut self, locate: Locate, folder: &Path) -> Vec<Check> {
        let mut checks = Vec::new();
        if let Some(entries) = self.tools.take() {
            let tools = trajectory::Tools::written(entries, self.tools_match, self.args_match);
            checks.push(Check::rule("tools", locate(&["tools"]), tools));
        }
        self.take_rules(locate, &mut checks);
        for Short(rubric) in self.judge.as_deref().unwrap_or_default() {
            checks.push(Check::judged("judge", locate(&["judge"]), rubric.clone()));
        }
        for script in self.script.as_deref().unwrap_or_default() {
            checks.push(Check::new(
                "script",
                locate(&["script"]),
                script.in_folder(folder),
                Test::Script,
            ));
        }
        if let Some(blocks) = self.any_of {
            let location = locate(&["any_of"]);
            let checks_of = |block: Self| block.into_checks(&|_| location.clone(), folder);
            let blocks = blocks.into_iter().map(checks_of).collect();
            checks.push(Check::any_of(location, blocks));
        }
        if let Some(block) = self.warn {
            let warnings = block.into_checks(&|keys| locate(&[&["warn"], keys].concat()), folder);
            checks.extend(warnings.into_iter().map(Check::into_warning));
        }
        checks
    }
}
