// The shop on the AI SDK, over Chat Completions: node on_ai_sdk.mjs PORT|stdio [framework]
// It serves what serve.py does, and the UI message stream at /api/chat.

import { AsyncLocalStorage } from "node:async_hooks";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { context, propagation, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { ToolLoopAgent, pipeAgentUIStreamToResponse, registerTelemetry, tool } from "ai";
import { z } from "zod";

const [port, instrumented] = process.argv.slice(2);
if (instrumented) {
  new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] }).register();
  registerTelemetry(new OpenTelemetry());
}

const model = openai.chat("scripted");
const order = z.object({ id: z.number() });
const nestedRuns = new AsyncLocalStorage();

const stock = new ToolLoopAgent({
  model,
  telemetry: { functionId: "warehouse" },
  tools: {
    check_stock: tool({ inputSchema: z.object({ item: z.string() }), execute: ({ item }) => ({ item, shelf: "S-33" }) }),
  },
});

const support = new ToolLoopAgent({
  model,
  telemetry: { functionId: "support" },
  toolApproval: { refund_order: "user-approval" },
  tools: {
    get_order: tool({
      inputSchema: order,
      async execute({ id }) {
        await setTimeout(Math.random() * 4);
        if (id === 500) throw new Error("the order system is down");
        return { id, status: "open" };
      },
    }),
    refund_order: tool({ inputSchema: order, execute: ({ id }) => ({ id, receipt: "R-77" }) }),
    warehouse: tool({
      inputSchema: z.object({ request: z.string() }),
      async execute({ request }) {
        const run = await stock.generate({ prompt: request });
        nestedRuns.getStore()?.push(run);
        return run.text;
      },
    }),
  },
});

const sessions = new Map();

function sessionOf(id) {
  if (!sessions.has(id)) sessions.set(id, { messages: [], waiting: [] });
  return sessions.get(id);
}

// The agent's run, and then those nested in it. A boolean answers the requests for approval.
async function send(session, message) {
  if (typeof message === "boolean") {
    const content = session.waiting.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: message }));
    session.messages.push({ role: "tool", content });
  } else {
    session.messages.push({ role: "user", content: message });
  }
  const nested = [];
  const run = await nestedRuns.run(nested, () => support.generate({ messages: session.messages }));
  session.messages.push(...run.responseMessages);
  session.waiting = run.content.filter((part) => part.type === "tool-approval-request");
  return [run, ...nested];
}

async function command(line) {
  const session = sessionOf(line.session_id);
  const approved = line.approve ? session.waiting.map((request) => request.toolCall) : [];
  const runs = await send(session, line.approve ?? line.message);
  const steps = runs.flatMap((run) => run.steps);
  const parts = runs.flatMap((run) => run.responseMessages).flatMap((message) => message.content);
  const reported = ({ toolCallId, toolName, input }) => ({
    id: toolCallId,
    name: toolName,
    args: input,
    result: parts.find((part) => part.type === "tool-result" && part.toolCallId === toolCallId)?.output.value,
    awaiting_approval: session.waiting.some((request) => request.toolCall.toolCallId === toolCallId),
  });
  return {
    answer: runs[0].text || "May I?",
    answered_by: "support",
    tool_calls: [...approved.map(reported), ...steps.map((step) => step.toolCalls.map(reported)).filter((calls) => calls.length)],
    usage: { total_tokens: steps.reduce((sum, step) => sum + step.usage.totalTokens, 0) },
  };
}

async function chat(body) {
  const session = sessionOf(body.session_id);
  const runs = await send(session, session.waiting.length ? body.message === "Yes." : body.message);
  const native = (run) => ({
    steps: run.steps.map(({ toolCalls, usage }) => ({ toolCalls, usage })),
    messages: run.responseMessages,
  });
  return { answer: runs[0].text || "May I?", agent: "support", runs: runs.map(native) };
}

async function serve(request, response) {
  if (request.method === "GET") return response.end("ready");
  const body = await json(request);
  if (request.url === "/api/chat") {
    return pipeAgentUIStreamToResponse({ response, agent: support, uiMessages: body.messages });
  }
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify(await chat(body)));
}

// Joins the caller's trace, as a web framework's instrumentation does.
function traced(request, response) {
  const caller = propagation.extract(context.active(), request.headers);
  trace.getTracer("shop").startActiveSpan(`POST ${request.url}`, {}, caller, (span) => {
    response.on("close", () => span.end());
    serve(request, response);
  });
}

if (port === "stdio") {
  console.log(JSON.stringify({ ready: true }));
  for await (const line of createInterface(process.stdin)) {
    console.log(JSON.stringify(await command(JSON.parse(line))));
  }
} else {
  createServer(traced).listen(port, "127.0.0.1");
}
