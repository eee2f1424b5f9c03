"""The shop on Pydantic AI, over Chat Completions. It also speaks AG-UI and the AI SDK's stream."""

import json

import shop
from pydantic_ai import Agent, AgentRunResult, DeferredToolRequests, DeferredToolResults, Tool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

stock = Agent("openai-chat:scripted", name="warehouse", tools=[shop.check_stock])
support = Agent(
    "openai-chat:scripted",
    name="support",
    output_type=[str, DeferredToolRequests],
    tools=[Tool(shop.refund_order, requires_approval=True)],
)


@support.tool_plain
async def get_order(id: int) -> shop.Json:
    """Looks up an order."""
    try:
        return await shop.get_order(id)
    except RuntimeError as error:
        raise ToolFailed(str(error)) from error


@support.tool_plain
async def warehouse(request: str) -> str:
    """Asks the warehouse."""
    return shop.report_nested(read(await stock.run(request), "warehouse"))


def read(result: AgentRunResult, name: str) -> shop.Run:
    messages = result.new_messages()
    replies = [message for message in messages if message.kind == "response"]
    parts = [part for message in messages for part in message.parts]
    waiting = result.output.approvals if isinstance(result.output, DeferredToolRequests) else []
    return shop.Run(
        native={"messages": json.loads(result.all_messages_json())},
        answer="May I?" if waiting else result.output,
        answered_by=name,
        asked=[
            [
                {"id": call.tool_call_id, "name": call.tool_name, "args": call.args_as_dict()}
                for call in reply.tool_calls
            ]
            for reply in replies
        ],
        tokens=sum(reply.usage.total_tokens for reply in replies),
        results={part.tool_call_id: part.content for part in parts if part.part_kind == "tool-return"},
        awaiting_approval=[call.tool_call_id for call in waiting],
    )


class Chat:
    last: AgentRunResult | None = None

    async def say(self, message: str) -> shop.Run:
        self.last = await support.run(message, message_history=self.last.all_messages() if self.last else None)
        return read(self.last, "support")

    async def decide(self, approved: bool) -> shop.Run:
        decisions = DeferredToolResults(approvals={call.tool_call_id: approved for call in self.last.output.approvals})
        self.last = await support.run(message_history=self.last.all_messages(), deferred_tool_results=decisions)
        return read(self.last, "support")


def instrument() -> None:
    Agent.instrument_all()


async def ag_ui(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=support)


async def vercel(request: Request) -> Response:
    return await VercelAIAdapter.dispatch_request(request, agent=support, sdk_version=7)


routes = [Route("/ag-ui", ag_ui, methods=["POST"]), Route("/api/chat", vercel, methods=["POST"])]
