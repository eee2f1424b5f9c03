"""Stands in for a model, so that the tutorial needs no key. It follows a few rules, and heeds its prompt."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Message = dict[str, Any]


def call(name: str, order: int) -> Message:
    function = {"name": name, "arguments": json.dumps({"order": order})}
    return {"role": "assistant", "tool_calls": [{"id": f"{name}-{order}", "type": "function", "function": function}]}


def say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def reply_to(messages: list[Message]) -> Message:
    prompt, last = messages[0]["content"], messages[-1]
    question = [message["content"] for message in messages if message["role"] == "user"][-1]
    number = re.search(r"\d+", question)
    if not number:
        return say("Which order do you mean?")
    order = int(number[0])
    if last["role"] == "user":
        return call("get_order", order)
    status = last["content"]
    may_cancel = status == "open" or (status == "shipped" and "Never cancel a shipped order" not in prompt)
    if may_cancel and "cancel" in question.lower():
        return call("cancel_order", order)
    return say(f"Order {order} is {status}.")


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        message = reply_to(json.loads(request)["messages"])
        choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": len(request) // 4, "completion_tokens": len(json.dumps(message)) // 4}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice], "usage": usage}).encode())

    def log_message(self, *_: object) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Model)
print(f"The stand-in model is at http://127.0.0.1:{server.server_port}/v1", flush=True)
server.serve_forever()
