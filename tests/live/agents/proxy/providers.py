"""A scripted model behind the APIs of OpenAI, Anthropic and Google, streamed and not. It prints its URL.

It calls a tool for each number in the user's message, all at once, and then quotes the results. Each reply costs
100 + 10 tokens, of which 40 were cached. Every other request that says "busy" is refused. GET gives the count of requests.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

Json = dict[str, Any]
requests: list[bytes] = []


@dataclass
class Call:
    id: str
    name: str
    args: Json


def decide(message: str, results: list[Any]) -> tuple[str, list[Call]]:
    if results:
        return "I found: " + "; ".join(map(str, results)), []
    name = "get_invoice" if "invoice" in message else "get_order"
    return "", [Call(f"call_{uuid4().hex}", name, {"id": int(number)}) for number in re.findall(r"\d+", message)]


def pieces(text: str) -> list[str]:
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def chat(request: Json) -> Json:
    messages = request["messages"]
    message = next(message["content"] for message in messages if message["role"] == "user")
    text, calls = decide(message, [message["content"] for message in messages if message["role"] == "tool"])
    if "response_format" in request:
        text, calls = json.dumps({"reason": "It answers the question.", "pass": True}), []
    reply = {"role": "assistant", "content": text or None}
    if calls:
        reply["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.args)}}
            for call in calls
        ]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": reply, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {**usage, "prompt_tokens_details": {"cached_tokens": 40}},
    }


def chat_events(whole: Json) -> Iterator[Any]:
    head = {**whole, "object": "chat.completion.chunk", "usage": None}
    choice = whole["choices"][0]
    deltas: list[Json] = [{"role": "assistant"}]
    deltas += [{"content": piece} for piece in pieces(choice["message"]["content"] or "")]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        function = call["function"]
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**function, "arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in pieces(function["arguments"])
        ]
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**head, "choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def responses(request: Json) -> Json:
    items = request["input"]
    results = [item["output"] for item in items if item.get("type") == "function_call_output"]
    text, calls = decide(items[0]["content"], results)
    output: list[Json] = [
        {"type": "function_call", "id": "fc", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.args)}
        for call in calls
    ]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "id": "msg", "role": "assistant", "content": content})
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return {
        "id": f"resp_{uuid4().hex}",
        "object": "response",
        "status": "completed",
        "output": output,
        "usage": {**usage, "input_tokens_details": {"cached_tokens": 40}},
    }


def responses_events(whole: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": whole}


def anthropic(request: Json) -> Json:
    first, *later = request["messages"]
    blocks = [block for message in later for block in message["content"]]
    text, calls = decide(first["content"], [block["content"] for block in blocks if block["type"] == "tool_result"])
    content = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.args} for call in calls]
    usage = {"input_tokens": 35, "cache_creation_input_tokens": 25, "cache_read_input_tokens": 40, "output_tokens": 10}
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content or [{"type": "text", "text": text}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": usage,
    }


def anthropic_events(whole: Json) -> Iterator[Json]:
    usage = {**whole["usage"], "output_tokens": 1}
    yield {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None, "usage": usage}}
    yield {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            start = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(json.dumps(block["input"]))]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def gemini(request: Json) -> Json:
    parts = [part for content in request["contents"] for part in content["parts"]]
    results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    text, calls = decide(parts[0]["text"], results)
    reply = [{"functionCall": {"name": call.name, "args": call.args}} for call in calls] or [{"text": text}]
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 4, "thoughtsTokenCount": 6}
    return {
        "candidates": [{"content": {"role": "model", "parts": reply}, "finishReason": "STOP"}],
        "usageMetadata": {**usage, "totalTokenCount": 110},
    }


def gemini_events(whole: Json) -> Iterator[Json]:
    content = whole["candidates"][0]["content"]
    *early, last = [[{"text": piece}] for piece in pieces(content["parts"][0].get("text", ""))] or [content["parts"]]
    for parts in early:
        yield {"candidates": [{"content": {**content, "parts": parts}}], "usageMetadata": {"promptTokenCount": 100}}
    yield {**whole, "candidates": [{"content": {**content, "parts": last}, "finishReason": "STOP"}]}


APIS = {
    "/v1/chat/completions": (chat, chat_events),
    "/v1/responses": (responses, responses_events),
    "/v1/messages": (anthropic, anthropic_events),
    "/v1/models/scripted:generateContent": (gemini, gemini_events),
    "/v1/models/scripted:streamGenerateContent?alt=sse": (gemini, gemini_events),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_whole(200, len(requests))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        requests.append(body)
        if b"busy" in body and requests.count(body) % 2 == 1:
            return self.send_whole(429, {"error": {"code": 429, "message": "Slow down."}})
        request = json.loads(body)
        reply_to, events_of = APIS[self.path]
        if request.get("stream") or "stream" in self.path:
            return self.send_events(events_of(reply_to(request)))
        self.send_whole(200, reply_to(request))

    def send_whole(self, status: int, reply: Any) -> None:
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.send_header("retry-after-ms", "10")
        self.end_headers()
        self.wfile.write(body)

    def send_events(self, events: Iterator[Any]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            chunk = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: Any) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
