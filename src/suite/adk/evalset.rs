//! Reads ADK's three eval file layouts into one shape.

use serde_json::{Map, Value, json};

use super::{field, list, only_keys, optional, required};
use crate::agent::Setup;
use crate::agent::adk::events::{CONFIRMATION_CALL, CREDENTIAL_CALL};
use crate::conversation::Input;
use crate::score::Check;
use crate::setting::{Location, Text};
use crate::suite::case::{MAX_TURNS, SimulatedUser, checked_id};
use crate::suite::file::{Data, Node, Problem, Source};
use crate::suite::scenario::read_checks;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    EvalSet,
    /// A list of turns, which together are one case.
    LegacyTurns,
    /// A list of `{name, data}`.
    LegacyCases,
}

pub struct Evalset {
    pub cases: Vec<EvalCase>,
    /// What is well-formed but cannot be run here.
    pub obstacles: Vec<Problem>,
}

pub struct EvalCase {
    pub id: String,
    pub line: u32,
    pub setup: Setup,
    pub turns: Vec<EvalTurn>,
    pub simulated_user: Option<SimulatedUser>,
    pub rubrics: Vec<AdkRubric>,
}

pub struct EvalTurn {
    pub line: u32,
    pub input: Input,
    pub follow_up: Option<String>,
    pub calls: Vec<(Text, Value)>,
    pub calls_line: u32,
    pub reference: Option<(Text, u32)>,
    pub rubrics: Vec<AdkRubric>,
    /// From the `deterministic_checks` extension.
    pub checks: Vec<Check>,
}

#[derive(Clone)]
pub struct AdkRubric {
    pub text: Text,
    pub kind: Option<String>,
    pub location: Location,
}

const TURN_KEYS: &[&str] = &[
    "user_content",
    "final_response",
    "intermediate_data",
    "invocation_id",
    "rubrics",
    "app_details",
    "creation_timestamp",
    "duration",
    "model_duration",
    "tool_duration",
    "deterministic_checks",
    "confirmation",
];

pub fn read(source: &Source, tree: &Node, layout: Layout) -> Result<Evalset, Problem> {
    let mut reader = Reader {
        source,
        obstacles: Vec::new(),
    };
    let cases: Vec<EvalCase> = match layout {
        Layout::EvalSet => required(tree, "eval_cases")?
            .items()
            .iter()
            .map(|case| reader.case(case))
            .collect::<Result<_, _>>()?,
        Layout::LegacyTurns => vec![reader.legacy_case(source.stem(), tree, tree.items())?],
        Layout::LegacyCases => tree
            .items()
            .iter()
            .map(|case| reader.legacy_case(required(case, "name")?.parse()?, case, list(case, "data")))
            .collect::<Result<_, _>>()?,
    };
    for case in &cases {
        if case.simulated_user.is_none() && !(1..=MAX_TURNS as usize).contains(&case.turns.len()) {
            reader
                .obstacles
                .push(Problem::new(format!("`{}` must have from 1 to {MAX_TURNS} turns", case.id)).on(case.line));
        }
    }
    Ok(Evalset {
        cases,
        obstacles: reader.obstacles,
    })
}

struct Reader<'a> {
    source: &'a Source,
    obstacles: Vec<Problem>,
}

impl Reader<'_> {
    fn empty_case(&mut self, id: &str, node: &Node, session: Option<&Node>) -> Result<EvalCase, Problem> {
        let mut setup = Setup::default();
        if let Some(session) = session {
            (setup.state, setup.app) = (
                optional(session, "state")?.unwrap_or_default(),
                optional(session, "app_name")?,
            );
            self.obstacles.extend(
                list(session, "events")
                    .first()
                    .map(|event| event.problem("a session that begins with `events` cannot be run here")),
            );
        }
        let id = checked_id(&id.replace('/', "-")).map_err(|message| node.problem(message))?;
        Ok(EvalCase {
            id,
            line: node.line,
            setup,
            turns: Vec::new(),
            simulated_user: None,
            rubrics: read_rubrics(self.source, node)?,
        })
    }

    fn case(&mut self, node: &Node) -> Result<EvalCase, Problem> {
        let mut case = self.empty_case(
            &required(node, "eval_id")?.parse::<String>()?,
            node,
            field(node, "session_input"),
        )?;
        match (field(node, "conversation"), field(node, "conversation_scenario")) {
            (Some(turns), None) => {
                case.turns = turns
                    .items()
                    .iter()
                    .map(|turn| self.turn(turn))
                    .collect::<Result<_, _>>()?
            }
            (None, Some(scenario)) => case.simulated_user = Some(simulated_user(scenario)?),
            _ => return Err(node.problem("an ADK eval case has either `conversation` or `conversation_scenario`")),
        }
        Ok(case)
    }

    fn turn(&mut self, node: &Node) -> Result<EvalTurn, Problem> {
        if field(node, "user_content").is_some_and(|content| field(content, "parts").is_none()) {
            return Err(node.problem("this is not an ADK evalset, but a look-alike of another framework: in ADK's, `user_content` holds `parts`"));
        }
        only_keys(node, TURN_KEYS)?;
        let content = required(node, "user_content")?;
        let (mut approval, text) = (None, text_of(content));
        for part in list(content, "parts")
            .iter()
            .filter(|part| field(part, "text").is_none())
        {
            match field(part, "function_response")
                .filter(|response| field(response, "name").and_then(Node::text) == Some(CONFIRMATION_CALL))
            {
                Some(response) => approval = Some(is_confirmed(&required(response, "response")?.parse()?)),
                None => self
                    .obstacles
                    .push(part.problem("only text and approvals can be sent to an agent, not files or tool results")),
            }
        }
        if let Some(confirmation) = field(node, "confirmation") {
            only_keys(confirmation, &["approve", "rationale"])?;
            approval = Some(required(confirmation, "approve")?.parse()?);
        }
        let (input, follow_up) = match approval {
            Some(approved) => (Input::Approve(approved), Some(text).filter(|text| !text.is_empty())),
            None => (Input::User(text), None),
        };
        let data = field(node, "intermediate_data");
        Ok(EvalTurn {
            line: node.line,
            input,
            follow_up,
            calls: data.map(expected_calls).transpose()?.unwrap_or_default(),
            calls_line: data.unwrap_or(node).line,
            reference: field(node, "final_response")
                .and_then(|response| Some((text_of(response).try_into().ok()?, response.line))),
            rubrics: read_rubrics(self.source, node)?,
            checks: field(node, "deterministic_checks")
                .map(|checks| self.deterministic_checks(checks))
                .transpose()?
                .unwrap_or_default(),
        })
    }

    /// The extension's keys are our own under other names.
    fn deterministic_checks(&self, node: &Node) -> Result<Vec<Check>, Problem> {
        const THEIRS: &[&str] = &[
            "forbidden_tools",
            "forbidden_output",
            "required_output",
            "required_confirmation",
        ];
        const OURS: [&str; 4] = ["forbidden_tools", "forbidden_output", "contains", "confirmation"];
        only_keys(node, THEIRS)?;
        let renamed = THEIRS.iter().zip(OURS).filter_map(|(theirs, ours)| {
            Some((
                ours.to_owned(),
                field(node, theirs).filter(|value| !value.items().is_empty())?.clone(),
            ))
        });
        read_checks(
            &Node {
                line: node.line,
                data: Data::Map(renamed.collect()),
            },
            self.source,
        )
    }

    fn legacy_case(&mut self, id: String, node: &Node, turns: &[Node]) -> Result<EvalCase, Problem> {
        let turn = |turn: &Node| {
            let calls = list(turn, "expected_tool_use")
                .iter()
                .map(|call| expected_call(call, "tool_name", "tool_input"));
            Ok(EvalTurn {
                line: turn.line,
                input: Input::User(required(turn, "query")?.parse()?),
                follow_up: None,
                calls: calls.filter_map(Result::transpose).collect::<Result<_, _>>()?,
                calls_line: field(turn, "expected_tool_use").unwrap_or(turn).line,
                reference: field(turn, "reference")
                    .and_then(|reference| Some((reference.parse().ok()?, reference.line))),
                rubrics: Vec::new(),
                checks: Vec::new(),
            })
        };
        Ok(EvalCase {
            turns: turns.iter().map(turn).collect::<Result<_, Problem>>()?,
            ..self.empty_case(&id, node, field(node, "initial_session"))?
        })
    }
}

fn text_of(content: &Node) -> String {
    let spoken = list(content, "parts")
        .iter()
        .filter(|part| field(part, "thought").and_then(Node::text) != Some("true"));
    spoken
        .filter_map(|part| field(part, "text")?.text())
        .collect::<Vec<_>>()
        .join("\n")
}

/// ADK's web UI wraps the answer in a JSON string.
fn is_confirmed(response: &Value) -> bool {
    let inner = response["response"]
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.as_ref().unwrap_or(response)["confirmed"] == true
}

fn expected_calls(data: &Node) -> Result<Vec<(Text, Value)>, Problem> {
    only_keys(
        data,
        &[
            "tool_uses",
            "tool_responses",
            "intermediate_responses",
            "invocation_events",
        ],
    )?;
    if field(data, "tool_uses").is_some() && field(data, "invocation_events").is_some() {
        return Err(data.problem("`intermediate_data` has either `tool_uses` or `invocation_events`"));
    }
    let parts = list(data, "invocation_events")
        .iter()
        .filter_map(|event| field(event, "content"))
        .flat_map(|content| list(content, "parts"));
    let calls = list(data, "tool_uses")
        .iter()
        .chain(parts.filter_map(|part| field(part, "function_call")));
    calls
        .filter_map(|call| expected_call(call, "name", "args").transpose())
        .collect()
}

/// `None` for the calls that ADK makes on its own behalf.
fn expected_call(node: &Node, name_key: &str, args_key: &str) -> Result<Option<(Text, Value)>, Problem> {
    let name: Text = required(node, name_key)?.parse()?;
    let args: Map<String, Value> = optional(node, args_key)?.unwrap_or_default();
    Ok((![CONFIRMATION_CALL, CREDENTIAL_CALL].contains(&&*name)).then(|| (name, json!(args))))
}

pub fn read_rubrics(source: &Source, holder: &Node) -> Result<Vec<AdkRubric>, Problem> {
    let read = |rubric: &Node| {
        let text = required(required(rubric, "rubric_content")?, "text_property")?.parse()?;
        Ok(AdkRubric {
            text,
            kind: optional(rubric, "type")?,
            location: source.at(rubric.line),
        })
    };
    list(holder, "rubrics").iter().map(read).collect()
}

fn simulated_user(node: &Node) -> Result<SimulatedUser, Problem> {
    let persona = field(node, "user_persona").map(|persona| match persona.text() {
        Some("NOVICE") => {
            "A novice: vague at first, unsure of the terms, and gives details only when asked.".to_owned()
        }
        Some("EXPERT") => {
            "An expert: precise and brief, gives details up front, and corrects the agent's mistakes.".into()
        }
        Some("EVALUATOR") => {
            "A tester: follows the plan to the letter, and does not help the agent out of its mistakes.".into()
        }
        Some(other) => other.into(),
        None => {
            let habits = list(persona, "behaviors")
                .iter()
                .flat_map(|behavior| list(behavior, "behavior_instructions"));
            field(persona, "description")
                .into_iter()
                .chain(habits)
                .filter_map(Node::text)
                .collect::<Vec<_>>()
                .join(" ")
        }
    });
    Ok(SimulatedUser {
        goal: required(node, "conversation_plan")?.parse()?,
        persona: persona.and_then(|persona| persona.try_into().ok()),
        opening: Some(required(node, "starting_prompt")?.parse()?),
        max_turns: "20".parse().ok(),
    })
}
