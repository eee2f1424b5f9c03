"""A shop's support agent: a prompt, two tools on SQLite, and a loop around a Chat Completions API."""

import json
import os
import sqlite3
import urllib.request
from contextlib import closing
from typing import Any

Message = dict[str, Any]

PROMPT = "You help a shop's customers. Look an order up before you cancel it. Never cancel a shipped order."


def query(sql: str, **values: int) -> list[Any]:
    with closing(sqlite3.connect(os.environ["SHOP_DB"])) as db, db:
        return db.execute(sql, values).fetchall()


def get_order(order: int) -> str:
    """Gives an order's status."""
    rows = query("SELECT status FROM orders WHERE id = :order", order=order)
    return rows[0][0] if rows else "unknown"


def cancel_order(order: int) -> str:
    """Cancels an order."""
    query("UPDATE orders SET status = 'cancelled' WHERE id = :order", order=order)
    return "cancelled"


TOOLS = {"get_order": get_order, "cancel_order": cancel_order}
PARAMETERS = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}


def ask_model(messages: list[Message]) -> Message:
    body = {
        "model": os.environ.get("MODEL", "stand-in"),
        "messages": [{"role": "system", "content": PROMPT}, *messages],
        "tools": [
            {"type": "function", "function": {"name": name, "description": tool.__doc__, "parameters": PARAMETERS}}
            for name, tool in TOOLS.items()
        ],
    }
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", "none")},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def answer(messages: list[Message]) -> str:
    """Answers the last of `messages`, and adds to them all that was said and done."""
    while True:
        reply = ask_model(messages)
        messages.append(reply)
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
