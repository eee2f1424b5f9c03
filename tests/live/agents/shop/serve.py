"""Serves one framework's shop agent: python serve.py MODULE PORT|stdio [framework|client]

The last argument says what makes spans: the framework, or only its model client. MODULE has a class `Chat`, and may
have `instrument`, `lifespan` and further `routes`.

With `stdio` it is a `command` agent that can be reused. With a port, POST /chat gives the answer and the framework's
own JSON, and "Yes." or "No." answers a request for approval.
"""

import asyncio
import importlib
import json
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import uvicorn
from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from shop import Json, Run, nested_runs
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

framework = importlib.import_module(sys.argv[1])
lifespan = getattr(framework, "lifespan", lambda _: nullcontext())


@dataclass
class Session:
    chat: Any = field(default_factory=framework.Chat)
    waiting: list[Json] = field(default_factory=list)

    async def send(self, message: str | bool) -> list[Run]:
        """The agent's run, and then those nested in it."""
        nested_runs.set([])
        run = await (self.chat.decide(message) if isinstance(message, bool) else self.chat.say(message))
        self.waiting = [call for calls in run.asked for call in calls if call["id"] in run.awaiting_approval]
        return [run, *nested_runs.get()]


sessions: defaultdict[str, Session] = defaultdict(Session)


def reported(call: Json, run: Run) -> Json:
    if call["id"] in run.awaiting_approval:
        return {**call, "awaiting_approval": True}
    return {**call, "result": run.results.get(call["id"])}


async def reply_to(line: Json) -> Json:
    session = sessions[line["session_id"]]
    approved = session.waiting if line.get("approve") else []
    runs = await session.send(line.get("approve", line.get("message")))
    tool_calls = [reported(call, runs[0]) for call in approved]
    tool_calls += [[reported(call, run) for call in calls] for run in runs for calls in run.asked if calls]
    return {
        "answer": runs[0].answer,
        "answered_by": runs[0].answered_by,
        "tool_calls": tool_calls,
        "usage": {"total_tokens": sum(run.tokens for run in runs)},
    }


async def serve_lines() -> None:
    async with lifespan(None):
        print(json.dumps({"ready": True}), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await reply_to(json.loads(line)), default=str), flush=True)


async def chat(request: Request) -> Response:
    body = await request.json()
    session = sessions[body["session_id"]]
    runs = await session.send(body["message"] == "Yes." if session.waiting else body["message"])
    return JSONResponse({"answer": runs[0].answer, "agent": runs[0].answered_by, "runs": [run.native for run in runs]})


def traced(app: Starlette) -> Callable[..., Awaitable[None]]:
    """Joins the caller's trace, as a web framework's instrumentation does."""

    async def serve(scope: Json, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        caller = propagate.extract(Request(scope).headers)
        with trace.get_tracer("shop").start_as_current_span(f"POST {scope['path']}", caller):
            await app(scope, receive, send)

    return serve


def instrument(what: str) -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    if what == "client":
        from openinference.instrumentation.openai import OpenAIInstrumentor

        OpenAIInstrumentor().instrument()
    elif hasattr(framework, "instrument"):
        framework.instrument()


def serve_http(port: int) -> None:
    routes = [
        Route("/health", lambda _: Response("ready")),
        Route("/chat", chat, methods=["POST"]),
        *getattr(framework, "routes", []),
    ]
    uvicorn.run(traced(Starlette(routes=routes, lifespan=lifespan)), host="127.0.0.1", port=port, log_level="warning")


if len(sys.argv) > 3:
    instrument(sys.argv[3])
if sys.argv[2] == "stdio":
    asyncio.run(serve_lines())
else:
    serve_http(int(sys.argv[2]))
