"""The shop on LangGraph, over Chat Completions. Like most LangGraph apps, it returns the whole thread."""

from typing import Any
from uuid import uuid4

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from openinference.instrumentation.langchain import LangChainInstrumentor

model = ChatOpenAI(model="scripted", use_responses_api=False)
stock = create_agent(model, [shop.check_stock], name="warehouse")


@tool
async def warehouse(request: str) -> str:
    """Asks the warehouse."""
    return shop.report_nested(read(await stock.ainvoke({"messages": [request]})))


@tool
def transfer_to_billing(runtime: ToolRuntime) -> Command:
    """Hands the customer over to billing."""
    done = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
    return Command(goto="billing", graph=Command.PARENT, update={"messages": [runtime.state["messages"][-1], done]})


support = create_agent(
    model,
    [shop.get_order, shop.refund_order, warehouse, transfer_to_billing],
    middleware=[HumanInTheLoopMiddleware({"refund_order": True}), ToolRetryMiddleware(max_retries=0)],
    name="support",
)
builder = StateGraph(MessagesState)
builder.add_node("support", support).add_edge(START, "support")
builder.add_node("billing", create_agent(model, [shop.get_invoice], name="billing"))
graph = builder.compile(checkpointer=InMemorySaver())


def read(state: shop.Json, earlier_messages: int = 0) -> shop.Run:
    messages = state["messages"][earlier_messages:]
    replies = [message for message in messages if message.type == "ai"]
    return shop.Run(
        native={"messages": [message.model_dump(mode="json") for message in state["messages"]]},
        answer=replies[-1].text or "May I?",
        answered_by=replies[-1].name,
        asked=[[{key: call[key] for key in ("id", "name", "args")} for call in reply.tool_calls] for reply in replies],
        tokens=sum(reply.usage_metadata["total_tokens"] for reply in replies),
        results={message.tool_call_id: message.content for message in messages if message.type == "tool"},
        awaiting_approval=[call["id"] for call in replies[-1].tool_calls],
    )


class Chat:
    def __init__(self) -> None:
        self.config = {"configurable": {"thread_id": str(uuid4())}}
        self.messages_seen = 0

    async def say(self, message: str) -> shop.Run:
        return await self.run({"messages": [message]})

    async def decide(self, approved: bool) -> shop.Run:
        return await self.run(Command(resume={"decisions": [{"type": "approve" if approved else "reject"}]}))

    async def run(self, step: Any) -> shop.Run:
        state = await graph.ainvoke(step, self.config)
        if "__interrupt__" in state:
            # The paused agent's messages have not reached the outer graph yet.
            state = (await graph.aget_state(self.config, subgraphs=True)).tasks[0].state.values
        run = read(state, self.messages_seen)
        self.messages_seen = len(state["messages"])
        return run


def instrument() -> None:
    LangChainInstrumentor().instrument()
