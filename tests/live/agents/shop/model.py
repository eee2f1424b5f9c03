"""A scripted model behind three real APIs: Chat Completions, Responses and Gemini. Each reply costs 100 + 10 tokens.

python model.py PORT
"""

import json
import sys
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

Json = dict[str, Any]
Call = tuple[str, Json]


@dataclass
class Prompt:
    """The tools on offer, the user's last message, and what has happened since."""

    request: Json
    tools: list[str]
    message: str = ""
    called: list[str] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    def hear(self, message: str) -> None:
        self.message = message
        self.called.clear()
        self.results.clear()


def plan(prompt: Prompt) -> list[list[Call]]:
    """The calls to ask for, reply by reply. The tools on offer tell which agent is asking."""
    if "check_stock" in prompt.tools:
        return [[("check_stock", {"item": "lamp"})]]
    if "get_invoice" in prompt.tools:
        return [[("get_invoice", {"id": 1042})]]
    hand_off: Call = ("transfer_to_billing", {})
    if "transfer_to_agent" in prompt.tools:
        hand_off = ("transfer_to_agent", {"agent_name": "billing"})
    plans: dict[str, list[list[Call]]] = {
        "Where is order 1042?": [[("get_order", {"id": 1042})]],
        "Where is order 500?": [[("get_order", {"id": 500})]],
        "Compare my orders.": [
            [("get_order", {"id": 1042}), ("get_order", {"id": 1043})],
            [("get_order", {"id": 1044})],
        ],
        "I need an invoice.": [[hand_off]],
        "Is the lamp in stock?": [[("warehouse", {"request": "Count the lamps."})]],
        "Refund order 1042.": [[("refund_order", {"id": 1042})]],
    }
    return plans.get(prompt.message, [])


def reply_to(prompt: Prompt) -> tuple[str, list[Call]]:
    """The next calls or, after the last of them, an answer that quotes the last result."""
    if prompt.message == "Repeat the request.":
        return json.dumps(prompt.request), []
    made = sum(name in prompt.tools for name in prompt.called)
    for calls in plan(prompt):
        if made == 0:
            return "", calls
        made -= len(calls)
    if not prompt.results:
        return "Welcome to the shop.", []
    return f"I found this: {prompt.results[-1]}", []


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex[:12]}"


def text_of(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def chat_completions(request: Json) -> Json | list[Json | str]:
    prompt = Prompt(request, [tool["function"]["name"] for tool in request.get("tools", [])])
    for message in request["messages"]:
        if message["role"] == "user":
            prompt.hear(text_of(message["content"]))
        elif message["role"] == "tool":
            prompt.results.append(text_of(message["content"]))
        prompt.called += [call["function"]["name"] for call in message.get("tool_calls") or []]

    text, calls = reply_to(prompt)
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {
                "index": at,
                "id": new_id("call"),
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            for at, (name, args) in enumerate(calls)
        ]
    finish = "tool_calls" if calls else "stop"
    head = {"id": new_id("chatcmpl"), "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    chunk = {**head, "object": "chat.completion.chunk"}
    return [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {**chunk, "choices": [], "usage": usage},
        "[DONE]",
    ]


def responses(request: Json) -> Json:
    prompt = Prompt(request, [tool["name"] for tool in request.get("tools", [])])
    for item in request["input"]:
        if item.get("role") == "user":
            prompt.hear(text_of(item["content"]))
        elif item.get("type") == "function_call":
            prompt.called.append(item["name"])
        elif item.get("type") == "function_call_output":
            prompt.results.append(text_of(item["output"]))

    text, calls = reply_to(prompt)
    output = [
        {
            "type": "function_call",
            "id": new_id("fc"),
            "call_id": new_id("call"),
            "name": name,
            "arguments": json.dumps(args),
        }
        for name, args in calls
    ]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "id": new_id("msg"), "role": "assistant", "content": content})
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": request["model"],
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 100,
            "output_tokens": 10,
            "total_tokens": 110,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def gemini(request: Json) -> Json:
    tools = [tool["name"] for group in request.get("tools", []) for tool in group["functionDeclarations"]]
    prompt = Prompt(request, tools)
    for content in request["contents"]:
        for part in content["parts"]:
            if "functionCall" in part:
                prompt.called.append(part["functionCall"]["name"])
            elif "functionResponse" in part:
                prompt.results.append(part["functionResponse"]["response"])
            elif content["role"] == "user" and "text" in part:
                prompt.hear(part["text"])

    text, calls = reply_to(prompt)
    parts = [{"functionCall": {"name": name, "args": args}} for name, args in calls] or [{"text": text}]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send("text/plain", "ready")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.endswith("/chat/completions"):
            reply = chat_completions(request)
        elif self.path.endswith("/responses"):
            reply = responses(request)
        elif ":streamGenerateContent" in self.path:
            reply = [gemini(request)]
        else:
            reply = gemini(request)

        if isinstance(reply, list):
            frames = [frame if isinstance(frame, str) else json.dumps(frame) for frame in reply]
            self.send("text/event-stream", "".join(f"data: {frame}\n\n" for frame in frames))
        else:
            self.send("application/json", json.dumps(reply))

    def send(self, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
