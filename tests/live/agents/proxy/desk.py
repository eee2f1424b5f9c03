"""A Pydantic AI agent that reports only its answer. CHANGE stands for a pull request: `tool`, `prompt` or `code`."""

import json
import os
import sys

from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelHTTPError

change = os.environ.get("CHANGE")
prompt = "Answer from the tools, in one sentence." if change == "prompt" else "Answer from the tools."
agent = Agent("openai-chat:scripted", instructions=prompt)


@agent.tool_plain
def get_order(id: int) -> str:
    """Looks up an order."""
    return f"order {id} is open"


@agent.tool_plain
def get_invoice(id: int) -> str:
    """Looks up an invoice."""
    return f"invoice {id} is open, and due in May" if change == "tool" else f"invoice {id} is open"


print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin:
    try:
        answer = agent.run_sync(json.loads(line)["message"]).output
    except ModelHTTPError as error:
        print(json.dumps({"error": str(error)}), flush=True)
        continue
    print(json.dumps({"answer": answer[:12] if change == "code" else answer}), flush=True)
