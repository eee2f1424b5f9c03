"""An agent on a provider's own SDK, which knows nothing of the proxy and reports only its answer.

python on_sdks.py chat|responses|anthropic|gemini. A message that says "stream" is answered over a stream.
"""

import json
import sys
from typing import Any

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}


def get_order(id: int) -> str:
    """Looks up an order."""
    return f"order {id} is open"


def on_chat(message: str) -> str:
    from openai import OpenAI

    chat = OpenAI().chat.completions
    messages: list[Any] = [{"role": "user", "content": message}]
    tools = [{"type": "function", "function": {"name": "get_order", "parameters": SCHEMA}}]
    while True:
        if "stream" in message:
            with chat.stream(model="scripted", messages=messages, tools=tools) as stream:
                reply = stream.get_final_completion().choices[0].message
        else:
            reply = chat.create(model="scripted", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = get_order(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def on_responses(message: str) -> str:
    from openai import OpenAI

    responses = OpenAI().responses
    items: list[Any] = [{"role": "user", "content": message}]
    tools = [{"type": "function", "name": "get_order", "parameters": SCHEMA}]
    while True:
        if "stream" in message:
            with responses.stream(model="scripted", input=items, tools=tools) as stream:
                reply = stream.get_final_response()
        else:
            reply = responses.create(model="scripted", input=items, tools=tools)
        if reply.output_text:
            return reply.output_text
        items += reply.output
        for call in reply.output:
            result = get_order(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def on_anthropic(message: str) -> str:
    from anthropic import Anthropic

    client = Anthropic()
    messages: list[Any] = [{"role": "user", "content": message}]
    settings = {"model": "scripted", "max_tokens": 100, "tools": [{"name": "get_order", "input_schema": SCHEMA}]}
    while True:
        if "stream" in message:
            with client.messages.stream(messages=messages, **settings) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(messages=messages, **settings)
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": get_order(**call.input)}
            for call in reply.content
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def on_gemini(message: str) -> str:
    from google import genai

    with genai.Client(http_options={"retry_options": {"initial_delay": 0.01, "jitter": 0.01}}) as client:
        # This SDK runs the tool itself.
        chat = client.chats.create(model="scripted", config={"tools": [get_order]})
        if "stream" in message:
            return "".join(chunk.text or "" for chunk in chat.send_message_stream(message))
        return chat.send_message(message).text


answer = {"chat": on_chat, "responses": on_responses, "anthropic": on_anthropic, "gemini": on_gemini}[sys.argv[1]]
print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin:
    print(json.dumps({"answer": answer(json.loads(line)["message"])}), flush=True)
