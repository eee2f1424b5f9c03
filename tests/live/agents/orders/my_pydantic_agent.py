"""What a user of the manual's Pydantic AI adapter already has."""

from pydantic_ai import Agent


def get_order(id: int) -> str:
    """Looks up an order."""
    return f"Order {id} has shipped."


agent = Agent("openai-chat:scripted", tools=[get_order])
