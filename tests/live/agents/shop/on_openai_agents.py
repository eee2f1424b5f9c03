"""The shop on the OpenAI Agents SDK, over the Responses API, with its orders on an MCP server."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import agents
import shop
from agents import Agent, Runner, RunResult, function_tool
from agents.mcp import MCPServerStdio
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

# Otherwise the SDK uploads its traces.
agents.set_trace_processors([])

orders = MCPServerStdio(
    {"command": sys.executable, "args": ["-B", str(Path(__file__).with_name("orders_mcp.py"))]},
    cache_tools_list=True,
    client_session_timeout_seconds=120,
)
stock = Agent(name="warehouse", model="scripted", tools=[function_tool(shop.check_stock)])
billing = Agent(name="billing", model="scripted", tools=[function_tool(shop.get_invoice)])


@function_tool
async def warehouse(request: str) -> str:
    """Asks the warehouse."""
    return shop.report_nested(read(await Runner.run(stock, request)))


support = Agent(
    name="support",
    model="scripted",
    mcp_servers=[orders],
    tools=[warehouse, function_tool(shop.refund_order, needs_approval=True)],
    handoffs=[billing],
)


def read(result: RunResult, earlier_replies: int = 0) -> shop.Run:
    replies = result.raw_responses[earlier_replies:]
    native = [
        {
            "id": reply.response_id,
            "output": [item.model_dump(mode="json") for item in reply.output],
            "usage": {"total_tokens": reply.usage.total_tokens},
        }
        for reply in replies
    ]
    items = result.to_input_list()
    hand_offs = [item.raw_item.call_id for item in result.new_items if item.type == "handoff_call_item"]
    return shop.Run(
        native={"responses": native},
        answer=result.final_output or "May I?",
        answered_by=result.last_agent.name,
        asked=[
            [
                {"id": item.call_id, "name": item.name, "args": json.loads(item.arguments)}
                for item in reply.output
                if item.type == "function_call" and item.call_id not in hand_offs
            ]
            for reply in replies
        ],
        tokens=sum(reply.usage.total_tokens for reply in replies),
        results={item["call_id"]: item["output"] for item in items if item.get("type") == "function_call_output"},
        awaiting_approval=[item.raw_item.call_id for item in result.interruptions],
    )


class Chat:
    last: RunResult | None = None

    async def say(self, message: str) -> shop.Run:
        history = self.last.to_input_list() if self.last else []
        self.last = await Runner.run(support, [*history, {"role": "user", "content": message}])
        return read(self.last)

    async def decide(self, approved: bool) -> shop.Run:
        state = self.last.to_state()
        for call in self.last.interruptions:
            if approved:
                state.approve(call)
            else:
                state.reject(call)
        earlier_replies = len(self.last.raw_responses)
        # A resumed run makes no OpenInference spans unless it has a trace of its own.
        with agents.trace("resumed"):
            self.last = await Runner.run(support, state)
        return read(self.last, earlier_replies)


def instrument() -> None:
    OpenAIAgentsInstrumentor().instrument()


@asynccontextmanager
async def lifespan(_: Any) -> AsyncIterator[None]:
    async with orders:
        yield
