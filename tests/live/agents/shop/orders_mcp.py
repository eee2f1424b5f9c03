"""The shop's orders as a real MCP server, over stdio."""

from mcp.server.mcpserver import MCPServer
from shop import get_order

server = MCPServer("orders", log_level="CRITICAL")
server.add_tool(get_order)
server.run()
