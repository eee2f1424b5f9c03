"""What a user of the manual's LangGraph adapter already has."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def get_order(id: int) -> str:
    """Looks up an order."""
    return f"Order {id} has shipped."


graph = create_agent(ChatOpenAI(model="scripted", use_responses_api=False), [get_order])
