//! The datasets of Google's agents-cli. A case is one `prompt`, or recorded turns that end in the message to answer.

use super::content;
use super::keys::{field, list, required, text};
use super::model::{AdkRubric, EvalCase, EvalTurn, Reference, read_simulated_user};
use crate::conversation::Input;
use crate::suite::file::{Node, Problem, Source};

/// Its file begins with `eval_cases`, as ADK's does.
pub fn is_its_case(node: &Node) -> bool {
    let has = |key: &&str| field(node, key).is_some();
    !["conversation", "conversation_scenario"].iter().any(has)
        && ["eval_case_id", "prompt", "agent_data", "user_scenario"]
            .iter()
            .any(has)
}

/// `number` names a case that has no id.
pub fn read_case(
    source: &Source,
    node: &Node,
    number: usize,
    obstacles: &mut Vec<Problem>,
) -> Result<EvalCase, Problem> {
    let mut case = match text(node, "eval_case_id") {
        Some(id) => EvalCase::new(id, node)?,
        None => EvalCase::new(&format!("{}-{number}", source.stem()), node)?,
    };
    case.rubrics = read_rubric_groups(source, node)?;
    if let Some(scenario) = field(node, "user_scenario") {
        case.simulated_user = Some(read_simulated_user(scenario)?);
        return Ok(case);
    }

    let mut events: Vec<&Node> = list(node, "conversation_history").iter().collect();
    let last_event = match field(node, "prompt") {
        Some(_) => None,
        None => Some(take_recorded_turns(node, &mut events)?),
    };
    if let Err(obstacle) = content::read_events(&events, &mut case.setup) {
        obstacles.push(obstacle);
    }
    let prompt = match last_event {
        Some(event) => {
            content::apply_state_delta(event, &mut case.setup)?;
            required(event, "content")?
        }
        None => required(node, "prompt")?,
    };
    let user = content::read_user(prompt, obstacles)?;
    if user.text.is_empty() && user.attachments.is_empty() {
        return Err(prompt.problem("in an agents-cli case, the message has `parts` with text or a file"));
    }
    case.turns.push(EvalTurn {
        attachments: user.attachments,
        reference: read_reference(node)?,
        ..EvalTurn::new(Input::User(user.text), node)
    });
    Ok(case)
}

/// Adds the case's recorded events to `earlier`, but for the last, which is the message to answer.
fn take_recorded_turns<'a>(case: &'a Node, earlier: &mut Vec<&'a Node>) -> Result<&'a Node, Problem> {
    if let Some(data) = field(case, "agent_data") {
        earlier.extend(list(data, "turns").iter().flat_map(|turn| list(turn, "events")));
    }
    match earlier.pop() {
        Some(last) if text(last, "author") == Some("user") => Ok(last),
        _ => Err(case.problem("an agents-cli case has a `prompt`, or `agent_data.turns` that end in a user's message")),
    }
}

fn read_reference(case: &Node) -> Result<Option<Reference>, Problem> {
    let Some(reference) = field(case, "reference") else {
        return Ok(None);
    };
    let response = required(reference, "response")?;
    Ok(Reference::new(content::text_of(response), response))
}

fn read_rubric_groups(source: &Source, case: &Node) -> Result<Vec<AdkRubric>, Problem> {
    let groups = field(case, "rubric_groups").map(Node::entries).unwrap_or_default();
    let mut rubrics = Vec::new();
    for rubric in groups.iter().flat_map(|(_, group)| list(group, "rubrics")) {
        let property = required(required(rubric, "content")?, "property")?;
        rubrics.push(AdkRubric {
            text: required(property, "description")?.parse()?,
            kind: None,
            location: source.at(rubric.line()),
        });
    }
    Ok(rubrics)
}
