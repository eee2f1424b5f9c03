"""The shop's tools, and what each framework's agent hands to serve.py."""

import asyncio
import random
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


async def get_order(id: int) -> Json:
    """Looks up an order."""
    # Parallel calls then end in either order.
    await asyncio.sleep(random.uniform(0, 0.004))
    if id == 500:
        raise RuntimeError("the order system is down")
    return {"id": id, "status": "open"}


async def refund_order(id: int) -> Json:
    """Refunds an order."""
    return {"id": id, "receipt": "R-77"}


async def get_invoice(id: int) -> Json:
    """Looks up an order's invoice."""
    return {"id": id, "invoice": "I-55"}


async def check_stock(item: str) -> Json:
    """Counts an item in the warehouse."""
    return {"item": item, "shelf": "S-33"}


@dataclass
class Run:
    """What a framework says of one run of an agent."""

    # In the framework's own JSON, as a web app would return it.
    native: Json
    answer: str
    answered_by: str
    # For each reply of the model, the calls that it asked for: `id`, `name` and `args`.
    asked: list[list[Json]]
    tokens: int
    results: dict[str, Any] = field(default_factory=dict)
    awaiting_approval: list[str] = field(default_factory=list)


# No framework's result holds what a nested agent did, so the tool that runs one adds it here.
nested_runs: ContextVar[list[Run]] = ContextVar("nested_runs")


def report_nested(run: Run) -> str:
    nested_runs.get([]).append(run)
    return run.answer
