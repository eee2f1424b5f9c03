//! The one shape that every layout of eval file is read into.

use serde_json::Value;

use super::keys::{field, list, optional, required, text};
use crate::agent::Setup;
use crate::conversation::{Attachment, Input};
use crate::score::Check;
use crate::setting::{Location, Text};
use crate::suite::case::{SimulatedUser, checked_id};
use crate::suite::file::{Node, Problem, Source};

pub struct EvalCase {
    pub id: String,
    pub line: u32,
    pub setup: Setup,
    pub turns: Vec<EvalTurn>,
    pub simulated_user: Option<SimulatedUser>,
    pub rubrics: Vec<AdkRubric>,
}

impl EvalCase {
    pub fn new(id: &str, node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            id: checked_id(&id.replace('/', "-")).map_err(|message| node.problem(message))?,
            line: node.line(),
            setup: Setup::default(),
            turns: Vec::new(),
            simulated_user: None,
            rubrics: Vec::new(),
        })
    }
}

pub struct EvalTurn {
    pub line: u32,
    pub input: Input,
    pub follow_up: Option<String>,
    pub attachments: Vec<Attachment>,
    /// `None` where the format cannot say which calls are expected.
    pub trajectory: Option<Trajectory>,
    pub reference: Option<Reference>,
    pub rubrics: Vec<AdkRubric>,
    /// From the `deterministic_checks` extension.
    pub checks: Vec<Check>,
}

impl EvalTurn {
    pub fn new(input: Input, node: &Node) -> Self {
        Self {
            line: node.line(),
            input,
            follow_up: None,
            attachments: Vec::new(),
            trajectory: None,
            reference: None,
            rubrics: Vec::new(),
            checks: Vec::new(),
        }
    }
}

pub struct Trajectory {
    pub calls: Vec<RecordedCall>,
    pub line: u32,
}

pub struct RecordedCall {
    pub name: Text,
    pub args: Value,
}

/// The answer that the file recorded.
pub struct Reference {
    pub text: Text,
    pub line: u32,
}

impl Reference {
    /// A blank answer is no reference.
    pub fn new(text: String, node: &Node) -> Option<Self> {
        Some(Self {
            text: text.try_into().ok()?,
            line: node.line(),
        })
    }
}

#[derive(Clone)]
pub struct AdkRubric {
    pub text: Text,
    pub kind: Option<String>,
    pub location: Location,
}

pub fn read_rubrics(source: &Source, holder: &Node) -> Result<Vec<AdkRubric>, Problem> {
    let mut rubrics = Vec::new();
    for rubric in list(holder, "rubrics") {
        rubrics.push(AdkRubric {
            text: required(required(rubric, "rubric_content")?, "text_property")?.parse()?,
            kind: optional(rubric, "type")?,
            location: source.at(rubric.line()),
        });
    }
    Ok(rubrics)
}

pub fn read_simulated_user(node: &Node) -> Result<SimulatedUser, Problem> {
    Ok(SimulatedUser {
        goal: required(node, "conversation_plan")?.parse()?,
        persona: field(node, "user_persona").and_then(|persona| describe(persona).try_into().ok()),
        opening: Some(required(node, "starting_prompt")?.parse()?),
        max_turns: "20".parse().ok(),
    })
}

fn describe(persona: &Node) -> String {
    if let Some(name) = persona.text() {
        let description = match name {
            "NOVICE" => "A novice: vague at first, unsure of the terms, and gives details only when asked.",
            "EXPERT" => "An expert: precise and brief, gives details up front, and corrects the agent's mistakes.",
            "EVALUATOR" => "A tester: follows the plan to the letter, and does not help the agent out of its mistakes.",
            other => other,
        };
        return description.into();
    }
    let mut sentences = Vec::from_iter(text(persona, "description"));
    for behavior in list(persona, "behaviors") {
        sentences.extend(list(behavior, "behavior_instructions").iter().filter_map(Node::text));
    }
    sentences.join(" ")
}
