"""The shop on ADK, over the Gemini API. `adk api_server` serves the same agent from the folder adk."""

from typing import Any
from uuid import uuid4

import shop
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models import Gemini
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, FunctionTool
from google.genai import types

CONFIRMATION = "adk_request_confirmation"

model = Gemini(model="gemini-scripted")
stock = LlmAgent(name="warehouse", description="Counts stock.", model=model, tools=[shop.check_stock])
support = LlmAgent(
    name="support",
    model=model,
    tools=[shop.get_order, AgentTool(stock), FunctionTool(shop.refund_order, require_confirmation=True)],
    sub_agents=[LlmAgent(name="billing", description="Sends invoices.", model=model, tools=[shop.get_invoice])],
    on_tool_error_callback=lambda error, **_: {"error": str(error)},
)


class NestedEvents(BasePlugin):
    async def on_event_callback(self, *, event: Event, **_: Any) -> None:
        if event.author == "warehouse":
            shop.report_nested(read([event]))


runner = InMemoryRunner(app=App(name="shop", root_agent=support, plugins=[NestedEvents("nested")]))


def confirmations(events: list[Event]) -> list[types.FunctionCall]:
    return [call for event in events for call in event.get_function_calls() if call.name == CONFIRMATION]


def read(events: list[Event]) -> shop.Run:
    replies = [event for event in events if event.usage_metadata]
    return shop.Run(
        native={"events": [event.model_dump(mode="json", by_alias=True, exclude_none=True) for event in events]},
        answer=events[-1].content.parts[0].text or "May I?",
        answered_by=events[-1].author,
        asked=[
            [{"id": call.id, "name": call.name, "args": call.args} for call in reply.get_function_calls()]
            for reply in replies
        ],
        tokens=sum(reply.usage_metadata.total_token_count for reply in replies),
        results={result.id: result.response for event in events for result in event.get_function_responses()},
        awaiting_approval=[call.args["originalFunctionCall"]["id"] for call in confirmations(events)],
    )


class Chat:
    def __init__(self) -> None:
        self.id = str(uuid4())
        self.events: list[Event] = []

    async def say(self, message: str) -> shop.Run:
        if not self.events:
            await runner.session_service.create_session(app_name="shop", user_id=self.id, session_id=self.id)
        return await self.run([types.Part(text=message)])

    async def decide(self, approved: bool) -> shop.Run:
        decisions = [
            types.FunctionResponse(id=call.id, name=CONFIRMATION, response={"confirmed": approved})
            for call in confirmations(self.events)
        ]
        return await self.run([types.Part(function_response=decision) for decision in decisions])

    async def run(self, parts: list[types.Part]) -> shop.Run:
        message = types.Content(role="user", parts=parts)
        self.events = [
            event async for event in runner.run_async(user_id=self.id, session_id=self.id, new_message=message)
        ]
        return read(self.events)
