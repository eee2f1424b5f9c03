"""An OpenAI Agents program whose tools are all behind MCP_SHOP_URL. It reports nothing but its answer."""

import asyncio
import json
import os
import sys

from agents import Agent, Runner, set_default_openai_api, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp

set_tracing_disabled(True)
set_default_openai_api("chat_completions")


async def main() -> None:
    address = {"url": os.environ["MCP_SHOP_URL"], "timeout": 120}
    async with MCPServerStreamableHttp(address, cache_tools_list=True, client_session_timeout_seconds=120) as shop:
        agent = Agent(name="support", model="scripted", mcp_servers=[shop])
        print(json.dumps({"ready": True}), flush=True)
        for line in sys.stdin:
            run = await Runner.run(agent, json.loads(line)["message"])
            print(json.dumps({"answer": run.final_output}), flush=True)


asyncio.run(main())
