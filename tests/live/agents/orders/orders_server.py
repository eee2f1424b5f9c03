"""A real MCP server over the manual's SQLite shop. With a port it speaks HTTP, and otherwise on its pipes."""

import os
import sqlite3
import sys
from contextlib import closing

from mcp.server.mcpserver import MCPServer

server = MCPServer("orders", instructions="Look an order up before you cancel it.", log_level="CRITICAL")


def status_after(statement: str, id: int) -> str:
    with closing(sqlite3.connect(os.environ["SHOP_DB"])) as db, db:
        return db.execute(statement, [id]).fetchone()[0]


@server.tool()
def get_order(id: int) -> dict[str, str]:
    """Looks up an order."""
    return {"status": status_after("SELECT status FROM orders WHERE id = ?", id)}


@server.tool()
def cancel_order(id: int) -> str:
    """Cancels an order."""
    return status_after("UPDATE orders SET status = 'cancelled' WHERE id = ? RETURNING status", id)


@server.resource("shop://policy")
def policy() -> str:
    return "Open orders may be cancelled."


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
