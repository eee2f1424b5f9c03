"""An agent with one tool, which reports only its answer. shop.json holds what a pull request might change."""

import json
import os
import sys
import time
import urllib.error
import urllib.request
from datetime import datetime

with open("../shop.json") as file:
    shop = json.load(file)
tools = [{"type": "function", "function": {"name": "get_order", "parameters": shop.get("parameters", {})}}]


def post(path, body):
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def answer(messages):
    while True:
        message = post("/chat/completions", {"messages": messages, "model": "m", "tools": tools})["choices"][0][
            "message"
        ]
        messages.append(message)
        if not message.get("tool_calls"):
            return shop.get("answer", "{}").format(message["content"])
        for call in message["tool_calls"]:
            order = json.loads(call["function"]["arguments"])["id"]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": shop.get(order, "open")})


if shop.get("index"):
    post("/embeddings", {"input": shop["index"]})
if "--reuse" in sys.argv:
    print(json.dumps({"ready": True}), flush=True)
sessions = {}
for line in map(json.loads, sys.stdin):
    time.sleep(shop.get("pause", 0))
    prompt = shop.get("prompt", "Be brief.").format(now=datetime.now().astimezone().isoformat())
    messages = sessions.setdefault(line["session_id"], [{"role": "system", "content": prompt}])
    messages.append({"role": "user", "content": line["message"]})
    try:
        print(json.dumps({"answer": answer(messages)}), flush=True)
    except urllib.error.HTTPError:
        print(json.dumps({"answer": "Sorry, try again later."}), flush=True)
