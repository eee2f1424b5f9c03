//! Tells by its content what a file is.

use super::file::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Suite,
    Scenarios,
    Evalset(Layout),
    AdkConfig,
    AgentsCliConfig,
    AdkSession,
    Calibration,
    /// Chat messages, for a scenario's `history`.
    Messages,
    /// Says what the file seems to be, and is not.
    LookAlike(&'static str),
}

/// How an ADK eval file is laid out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// `eval_cases`, as ADK or Google's agents-cli writes them.
    EvalSet,
    /// A list of turns, which together are one case.
    LegacyTurns,
    /// A list of `{name, data}`.
    LegacyCases,
}

impl FileKind {
    /// What fits no other kind is taken for scenarios, so that it is refused and never passed over.
    pub fn of(tree: &Node) -> Self {
        let first = tree.items().first().unwrap_or(tree);
        if has_any(first, &["turns", "simulated_user"]) {
            Self::Scenarios
        } else if tree.is_list() {
            Self::of_list(first)
        } else {
            Self::of_map(tree)
        }
    }

    fn of_map(tree: &Node) -> Self {
        let has = |keys: &[&str]| has_any(tree, keys);
        if has(&["eval_cases", "eval_set_id", "evalCases", "evalSetId"]) {
            Self::Evalset(Layout::EvalSet)
        } else if has(&["agent", "scenarios"]) {
            Self::Suite
        } else if has(&["criteria"]) && !has(&["id"]) {
            Self::AdkConfig
        } else if has(&["metrics_to_run"]) {
            Self::AgentsCliConfig
        } else if has(&["state"]) && has(&["app_name", "appName"]) {
            Self::AdkSession
        } else if tree.list("cases").iter().any(|case| has_any(case, &["expected_pass"])) {
            Self::Calibration
        } else if has(&["providers", "prompts"]) {
            Self::LookAlike("this is a promptfoo config, not a suite or scenario; see docs/migrating.md")
        } else if tree.entries().len() == 1 && has(&["messages"]) {
            Self::Messages
        } else {
            Self::Scenarios
        }
    }

    fn of_list(first: &Node) -> Self {
        let has = |keys: &[&str]| has_any(first, keys);
        if has(&["query"]) {
            Self::Evalset(Layout::LegacyTurns)
        } else if has(&["name"]) && has(&["data"]) {
            Self::Evalset(Layout::LegacyCases)
        } else if has(&["role"]) && has(&["content"]) {
            Self::Messages
        } else if has(&["session_input", "conversation", "eval_id", "input", "prompt"]) {
            Self::LookAlike(
                "this list is not an ADK evalset (no `eval_cases`, `query` or `data`), nor a list of scenarios (no `turns`)",
            )
        } else {
            Self::Scenarios
        }
    }
}

fn has_any(node: &Node, keys: &[&str]) -> bool {
    node.entries().iter().any(|(name, _)| keys.contains(&name.as_str()))
}
