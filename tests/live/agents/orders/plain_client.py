"""The Python MCP client as an agent, in the mode that its argument names. It answers with what the server said."""

import asyncio
import json
import os
import sys

from mcp import Client


async def main() -> None:
    sys.stdin.readline()
    async with Client(os.environ["MCP_SHOP_URL"], mode=sys.argv[1]) as shop:
        said = [f"speaks {shop.protocol_version}", shop.instructions or ""]
        said += [f"has {tool.name}" for tool in (await shop.list_tools()).tools]
        if shop.server_capabilities.resources:
            said += [content.text for content in (await shop.read_resource("shop://policy")).contents]
        for _ in range(2):
            result = await shop.call_tool("get_order", {"id": 1042})
            said.append(f"failed with {result.content[0].text}" if result.is_error else str(result.structured_content))
    print(json.dumps({"answer": "; ".join(said)}), flush=True)


asyncio.run(main())
