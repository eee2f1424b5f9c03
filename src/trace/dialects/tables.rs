//! What each instrumentation's names mean. To support another, add a table.

use Mark::{HidesCalls, NoResult, OffersTools, OpenedToAsk, Paused, Redacted, Rejected, SpansEveryCall, Waits};
use Messages::{Events, Flat, Json, TextAndCalls};
use Sign::{Has, Is, Mentions, Name, NameStarts};
use SpanKind::{Agent, Guardrail, Handoff, Model, Other, Tool};

use crate::conversation::SpanKind;
use crate::trace::raw::{SCOPE, STATUS_MESSAGE};

/// Names of attributes. `event:name` is an event's attribute, and `name#/pointer` a part of one that holds JSON.
pub type Keys = &'static [&'static str];

pub enum Sign {
    Has(&'static str),
    /// An attribute has this value.
    Is(&'static str, &'static str),
    /// An attribute's value contains this.
    Mentions(&'static str, &'static str),
    Name(&'static str),
    NameStarts(&'static str),
}

/// What a span shows besides its kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    /// The agent stopped to ask for approval.
    Paused,
    /// This tool span only asked for approval.
    Waits,
    /// This tool span's call was refused.
    Rejected,
    /// Its framework opens a tool span even for a call that waits or is refused.
    OpenedToAsk,
    /// Its framework opens a tool span for every call that this model span asked for.
    SpansEveryCall,
    /// The model was offered tools.
    OffersTools,
    /// The reply holds calls that its messages leave out.
    HidesCalls,
    /// Its arguments and result are placeholders.
    Redacted,
    /// What stands as its result is not what the model was given.
    NoResult,
}

/// Where a model span keeps messages.
pub enum Messages {
    /// As JSON, in one attribute.
    Json(&'static str),
    /// In an attribute for each field, such as `PREFIX0.role`.
    Flat(&'static str),
    /// One message, with its text and its calls in an attribute each.
    TextAndCalls(&'static str, &'static str),
    /// In events named `gen_ai.ROLE.message`.
    Events,
}

pub struct Dialect {
    /// The table is for spans with all of these signs.
    pub only_if: &'static [Sign],
    /// The first sign that fits decides, in the order of [`DIALECTS`].
    pub kinds: &'static [(Sign, SpanKind)],
    pub marks: &'static [(Sign, Mark)],
    pub agent: Keys,
    pub model: Keys,
    pub tool: Keys,
    pub server: Keys,
    pub call_id: Keys,
    pub args: Keys,
    pub result: Keys,
    pub input_tokens: Keys,
    pub output_tokens: Keys,
    pub finish_reason: Keys,
    pub conversation: Keys,
    pub prompt: &'static [Messages],
    pub reply: &'static [Messages],
}

const NONE: Dialect = Dialect {
    only_if: &[],
    kinds: &[],
    marks: &[],
    agent: &[],
    model: &[],
    tool: &[],
    server: &[],
    call_id: &[],
    args: &[],
    result: &[],
    input_tokens: &[],
    output_tokens: &[],
    finish_reason: &[],
    conversation: &[],
    prompt: &[],
    reply: &[],
};

/// A table that refines another comes before it.
pub const DIALECTS: &[Dialect] = &[
    ADK,
    PYDANTIC_AI,
    AI_SDK,
    TRACELOOP_LANGCHAIN,
    TRACELOOP_KEYWORD_ARGUMENTS,
    TRACELOOP,
    SEMANTIC_KERNEL,
    GEN_AI,
    GEN_AI_EVENTS,
    OPENAI_AGENTS,
    LANGCHAIN_TOOL_MESSAGE,
    OPEN_INFERENCE,
    LANGGRAPH,
];

/// What stands in place of content that was not recorded.
pub const PLACEHOLDERS: &[&str] = &["__REDACTED__", "[REDACTED]", "<not specified>"];

/// How the result begins that a framework gives the model for a call that was refused.
pub const REJECTIONS: &[&str] = &[
    r#"{"error":"This tool call is rejected."#, // ADK
    "Tool execution was not approved.",         // OpenAI Agents
    "The tool call was denied.",                // Pydantic AI
    "User rejected the tool call",              // LangGraph
    "Tool call execution denied.",              // AI SDK
    r#"{"denied":true"#,                        // AI SDK
    r#"{"type":"execution-denied""#,            // AI SDK
];

/// How the names begin of tools that never run, through which a model gives a structured answer.
pub const ANSWER_TOOLS: &[&str] = &[
    "final_result",       // Pydantic AI
    "set_model_response", // ADK
];

/// The finish reasons of a reply that is not whole.
pub const CUT_REASONS: &[&str] = &["length", "max_tokens", "content_filter", "content-filter", "safety"];

/// The finish reasons of a reply that asks for calls.
pub const CALL_REASONS: &[&str] = &["tool_call", "tool_calls", "tool-calls", "tool_use", "function_call"];

const GEN_AI: Dialect = Dialect {
    kinds: &[
        (Is("gen_ai.operation.name", "invoke_agent"), Agent),
        (Is("gen_ai.operation.name", "chat"), Model),
        (Is("gen_ai.operation.name", "generate_content"), Model),
        (Is("gen_ai.operation.name", "text_completion"), Model),
        (Is("gen_ai.operation.name", "execute_tool"), Tool),
        (Is("mcp.method.name", "tools/call"), Tool),
    ],
    marks: &[(Has("gen_ai.tool.definitions"), OffersTools)],
    agent: &["gen_ai.agent.name"],
    model: &["gen_ai.request.model", "gen_ai.response.model"],
    tool: &["gen_ai.tool.name"],
    server: &["mcp.server.name", "server.address"],
    call_id: &["gen_ai.tool.call.id"],
    args: &["gen_ai.tool.call.arguments"],
    result: &["gen_ai.tool.call.result"],
    input_tokens: &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
    output_tokens: &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
    finish_reason: &["gen_ai.response.finish_reasons#/0"],
    conversation: &["gen_ai.conversation.id"],
    prompt: &[Json("gen_ai.input.messages")],
    reply: &[Json("gen_ai.output.messages")],
    ..NONE
};

/// The GenAI conventions with content in span events, as Strands has it.
const GEN_AI_EVENTS: Dialect = Dialect {
    args: &["gen_ai.tool.message:content"],
    result: &["gen_ai.choice:message"],
    finish_reason: &["gen_ai.choice:finish_reason"],
    prompt: &[
        Json("gen_ai.client.inference.operation.details:gen_ai.input.messages"),
        Events,
    ],
    reply: &[
        Json("gen_ai.client.inference.operation.details:gen_ai.output.messages"),
        Json("gen_ai.choice:message"),
    ],
    ..NONE
};

/// What both of ADK's schemas add to the GenAI conventions.
const ADK: Dialect = Dialect {
    kinds: &[
        (Name("execute_tool (merged)"), Other),
        (Is("gen_ai.tool.name", "transfer_to_agent"), Handoff),
        (Name("call_llm"), Model),
    ],
    marks: &[
        (Has("gcp.vertex.agent.event_id"), OpenedToAsk),
        (Has("gcp.vertex.agent.invocation_id"), SpansEveryCall),
        (
            Mentions("gcp.vertex.agent.tool_response", "This tool call requires confirmation"),
            Waits,
        ),
        (
            Mentions("gen_ai.tool.call.result", "This tool call requires confirmation"),
            Waits,
        ),
        (Is("gcp.vertex.agent.tool_response", "{}"), Redacted),
    ],
    server: &["gcp.mcp.server.destination.id"],
    args: &["gcp.vertex.agent.tool_call_args"],
    result: &["gcp.vertex.agent.tool_response"],
    prompt: &[Json("gcp.vertex.agent.llm_request#/contents")],
    reply: &[Json("gcp.vertex.agent.llm_response#/content")],
    ..NONE
};

const PYDANTIC_AI: Dialect = Dialect {
    marks: &[
        (Has("pydantic_ai.tool.deferral.name"), Waits),
        (Mentions("final_result", r#""approvals":[{"#), Paused),
    ],
    ..NONE
};

/// Version 7 follows the GenAI conventions. The other names are those of earlier versions.
const AI_SDK: Dialect = Dialect {
    kinds: &[
        (Is("ai.operationId", "ai.toolCall"), Tool),
        (Mentions("ai.operationId", ".doGenerate"), Model),
        (Mentions("ai.operationId", ".doStream"), Model),
        (Is("ai.operationId", "ai.generateText"), Agent),
        (Is("ai.operationId", "ai.streamText"), Agent),
    ],
    marks: &[
        (
            Mentions("gen_ai.output.messages", r#""type":"tool_approval_request""#),
            Paused,
        ),
        (Has("ai.prompt.tools"), OffersTools),
    ],
    agent: &["ai.telemetry.functionId"],
    model: &["ai.model.id"],
    tool: &["ai.toolCall.name"],
    call_id: &["ai.toolCall.id"],
    args: &["ai.toolCall.args"],
    result: &["ai.toolCall.result"],
    input_tokens: &["ai.usage.inputTokens", "ai.usage.promptTokens"],
    output_tokens: &["ai.usage.outputTokens", "ai.usage.completionTokens"],
    finish_reason: &["ai.response.finishReason"],
    prompt: &[Json("ai.prompt.messages")],
    reply: &[
        TextAndCalls("ai.response.text", "ai.response.toolCalls"),
        TextAndCalls("ai.response.object", "ai.response.toolCalls"),
    ],
    ..NONE
};

/// OpenLLMetry.
const TRACELOOP: Dialect = Dialect {
    kinds: &[
        (Is("traceloop.span.kind", "agent"), Agent),
        (Is("traceloop.span.kind", "tool"), Tool),
        (Is("llm.request.type", "chat"), Model),
        (Is("llm.request.type", "completion"), Model),
    ],
    marks: &[(Has("llm.request.functions.0.name"), OffersTools)],
    agent: &["gen_ai.agent.name", "traceloop.entity.name"],
    tool: &["gen_ai.tool.name", "traceloop.entity.name"],
    args: &["gen_ai.tool.call.arguments", "traceloop.entity.input#/inputs"],
    result: &["traceloop.entity.output"],
    finish_reason: &["gen_ai.completion.0.finish_reason"],
    prompt: &[Flat("gen_ai.prompt.")],
    reply: &[Flat("gen_ai.completion.")],
    ..NONE
};

/// Its `@tool` records positional arguments without their names, so only a call with none of them can be read.
const TRACELOOP_KEYWORD_ARGUMENTS: Dialect = Dialect {
    only_if: &[Mentions("traceloop.entity.input", r#"{"args": [], "kwargs":"#)],
    args: &["traceloop.entity.input#/kwargs"],
    ..NONE
};

/// Its LangChain handler wraps arguments and results.
const TRACELOOP_LANGCHAIN: Dialect = Dialect {
    only_if: &[Mentions("gen_ai.tool.call.arguments", r#""input_str":"#)],
    args: &["gen_ai.tool.call.arguments#/inputs"],
    result: &[
        "gen_ai.tool.call.result#/output/kwargs/content",
        "gen_ai.tool.call.result#/output",
    ],
    ..NONE
};

const SEMANTIC_KERNEL: Dialect = Dialect {
    kinds: &[
        (Is("gen_ai.operation.name", "chat.completions"), Model),
        (Is("gen_ai.operation.name", "text_completions"), Model),
    ],
    ..NONE
};

const OPEN_INFERENCE: Dialect = Dialect {
    kinds: &[
        (NameStarts("handoff to "), Handoff),
        (Is("openinference.span.kind", "AGENT"), Agent),
        (Is("openinference.span.kind", "LLM"), Model),
        (Is("openinference.span.kind", "TOOL"), Tool),
        (Is("openinference.span.kind", "GUARDRAIL"), Guardrail),
    ],
    marks: &[
        (Has("llm.tools.0.tool.json_schema"), OffersTools),
        (Mentions("output.value", r#""type":"mcp_call""#), HidesCalls),
        (Mentions("output.value", r#""type":"mcp_approval_request""#), HidesCalls),
    ],
    agent: &["agent.name", "graph.node.id"],
    model: &["llm.model_name"],
    tool: &["tool.name"],
    call_id: &["tool_call.id", "tool.id"],
    args: &["input.value"],
    result: &["output.value"],
    input_tokens: &["llm.token_count.prompt"],
    output_tokens: &["llm.token_count.completion"],
    finish_reason: &["llm.finish_reason"],
    conversation: &["session.id"],
    prompt: &[Flat("llm.input_messages.")],
    reply: &[Flat("llm.output_messages.")],
    ..NONE
};

const OPENAI_AGENTS: Dialect = Dialect {
    only_if: &[Is(SCOPE, "openinference.instrumentation.openai_agents")],
    marks: &[
        (Has("tool.name"), OpenedToAsk),
        (Mentions(STATUS_MESSAGE, "was manually rejected by user"), Rejected),
    ],
    ..NONE
};

/// What OpenInference's LangChain instrumentation passes on from LangGraph.
const LANGGRAPH: Dialect = Dialect {
    marks: &[
        (Mentions("exception:exception.type", "GraphInterrupt"), Paused),
        (Mentions("output.value", r#""resume": null, "goto":"#), NoResult),
    ],
    agent: &["metadata#/lc_agent_name"],
    call_id: &["metadata#/lc_tool_call_id"],
    ..NONE
};

const LANGCHAIN_TOOL_MESSAGE: Dialect = Dialect {
    only_if: &[Has("tool.name"), Has("output.value#/data/tool_call_id")],
    result: &["output.value#/data/content"],
    ..NONE
};
