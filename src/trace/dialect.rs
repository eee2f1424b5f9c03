//! What each instrumentation's names mean. To support another, add a table.

use Sign::{Attribute, Name, NameStart};
use SpanKind::{Agent, Guardrail, Handoff, Model, Other, Tool};
use serde_json::{Map, Value, json};

use crate::conversation::{Span, SpanKind, ToolCall};
use crate::matcher::as_text;

enum Sign {
    Attribute(&'static str, &'static str),
    /// An attribute's value contains this.
    Mentions(&'static str, &'static str),
    Name(&'static str),
    NameStart(&'static str),
}

type Keys = &'static [&'static str];

struct Dialect {
    /// The first sign that fits decides, in the order of [`DIALECTS`].
    kinds: &'static [(Sign, SpanKind)],
    agent: Keys,
    model: Keys,
    tool: Keys,
    server: Keys,
    call_id: Keys,
    args: Keys,
    result: Keys,
    input_tokens: Keys,
    output_tokens: Keys,
    conversation: Keys,
}

const NONE: Dialect = Dialect {
    kinds: &[],
    agent: &[],
    model: &[],
    tool: &[],
    server: &[],
    call_id: &[],
    args: &[],
    result: &[],
    input_tokens: &[],
    output_tokens: &[],
    conversation: &[],
};

/// What both of ADK's schemas add to the GenAI conventions.
const ADK: Dialect = Dialect {
    kinds: &[
        (Name("execute_tool (merged)"), Other),
        (
            Sign::Mentions("gcp.vertex.agent.tool_response", "This tool call requires confirmation"),
            Other,
        ),
        (
            Sign::Mentions("gen_ai.tool.call.result", "This tool call requires confirmation"),
            Other,
        ),
        (Attribute("gen_ai.tool.name", "transfer_to_agent"), Handoff),
        (Name("call_llm"), Model),
    ],
    server: &["gcp.mcp.server.destination.id"],
    args: &["gcp.vertex.agent.tool_call_args"],
    result: &["gcp.vertex.agent.tool_response"],
    ..NONE
};

const GEN_AI: Dialect = Dialect {
    kinds: &[
        (Attribute("gen_ai.operation.name", "invoke_agent"), Agent),
        (Attribute("gen_ai.operation.name", "chat"), Model),
        (Attribute("gen_ai.operation.name", "generate_content"), Model),
        (Attribute("gen_ai.operation.name", "text_completion"), Model),
        (Attribute("gen_ai.operation.name", "execute_tool"), Tool),
        (Attribute("mcp.method.name", "tools/call"), Tool),
    ],
    agent: &["gen_ai.agent.name"],
    model: &["gen_ai.request.model", "gen_ai.response.model"],
    tool: &["gen_ai.tool.name"],
    server: &["mcp.server.name", "server.address"],
    call_id: &["gen_ai.tool.call.id"],
    args: &["gen_ai.tool.call.arguments"],
    result: &["gen_ai.tool.call.result"],
    input_tokens: &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
    output_tokens: &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
    conversation: &["gen_ai.conversation.id"],
};

const OPEN_INFERENCE: Dialect = Dialect {
    kinds: &[
        (NameStart("handoff to "), Handoff),
        (Attribute("openinference.span.kind", "AGENT"), Agent),
        (Attribute("openinference.span.kind", "LLM"), Model),
        (Attribute("openinference.span.kind", "TOOL"), Tool),
        (Attribute("openinference.span.kind", "GUARDRAIL"), Guardrail),
    ],
    agent: &["agent.name", "graph.node.id"],
    model: &["llm.model_name"],
    tool: &["tool.name"],
    call_id: &["tool_call.id", "tool.id"],
    args: &["input.value"],
    result: &["output.value"],
    input_tokens: &["llm.token_count.prompt"],
    output_tokens: &["llm.token_count.completion"],
    conversation: &["session.id"],
    ..NONE
};

const DIALECTS: [Dialect; 3] = [ADK, GEN_AI, OPEN_INFERENCE];

fn lookup(attributes: &Map<String, Value>, keys: fn(&Dialect) -> Keys) -> Option<&Value> {
    DIALECTS.iter().flat_map(keys).find_map(|key| attributes.get(*key))
}

pub fn conversation_id(span: &Span) -> Option<String> {
    lookup(&span.attributes, |dialect| dialect.conversation).map(|id| as_text(id).into_owned())
}

/// Fills in what the span's name and attributes say about it.
pub fn interpret(mut span: Span) -> Span {
    let attribute = |key: &str| span.attributes.get(key).and_then(Value::as_str);
    let fits = |sign: &Sign| match sign {
        Attribute(key, value) => attribute(key).is_some_and(|actual| actual.eq_ignore_ascii_case(value)),
        Sign::Mentions(key, part) => attribute(key).is_some_and(|actual| actual.contains(part)),
        Name(name) => span.name == *name,
        NameStart(start) => span.name.starts_with(start),
    };
    span.kind = DIALECTS
        .iter()
        .flat_map(|dialect| dialect.kinds)
        .find(|(sign, _)| fits(sign))
        .map_or(Other, |(_, kind)| *kind);

    let text = |keys| lookup(&span.attributes, keys).map(|value| as_text(value).into_owned());
    let count = |keys| text(keys)?.parse().ok();
    let json = |keys| text(keys).map(|text| ToolCall::parse_args(&text));
    (span.input_tokens, span.output_tokens) = (
        count(|dialect| dialect.input_tokens),
        count(|dialect| dialect.output_tokens),
    );
    match span.kind {
        Agent => span.subject = text(|dialect| dialect.agent),
        Model => span.subject = text(|dialect| dialect.model),
        Tool | Handoff => {
            (span.subject, span.server) = (text(|dialect| dialect.tool), text(|dialect| dialect.server));
            (span.call_id, span.result) = (
                text(|dialect| dialect.call_id),
                json(|dialect| dialect.result).map(Box::new),
            );
            span.args = json(|dialect| dialect.args).and_then(named).map(Box::new);
        }
        Guardrail | Other => {}
    }
    span
}

/// LangChain's instrumentation gives a tool's only argument without its name, and at times a Python dict as text.
fn named(args: Value) -> Option<Value> {
    match args {
        Value::Object(_) => Some(args),
        Value::String(text) if text.starts_with('{') => None,
        only => Some(json!({ToolCall::UNNAMED_ARGUMENT: only})),
    }
}
