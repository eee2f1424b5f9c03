"""What a user of the manual's OpenAI Agents adapter already has."""

from agents import Agent, function_tool, set_tracing_disabled

# Otherwise the SDK uploads its traces.
set_tracing_disabled(True)


def get_order(id: int) -> str:
    """Looks up an order."""
    return f"Order {id} has shipped."


agent = Agent(name="support", model="scripted", tools=[function_tool(get_order)])
