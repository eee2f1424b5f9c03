import json
import sys

from langchain_core.messages import AnyMessage
from my_graph import graph

print(json.dumps({"ready": True}), flush=True)
session_id = ""
history: list[AnyMessage] = []
for line in sys.stdin:
    turn = json.loads(line)
    if turn["session_id"] != session_id:
        session_id, history = turn["session_id"], []
    config = {"configurable": {"thread_id": session_id}}
    messages = graph.invoke({"messages": [*history, ("user", turn["message"])]}, config)["messages"]
    new, history = messages[len(history) :], messages
    results = {message.tool_call_id: message.content for message in new if message.type == "tool"}
    responses = [message for message in new if message.type == "ai"]
    calls = [
        [{"name": call["name"], "args": call["args"], "result": results.get(call["id"])} for call in message.tool_calls]
        for message in responses
    ]
    usages = [message.usage_metadata for message in responses]
    tokens = {key: sum(usage[key] for usage in usages) for key in ("input_tokens", "output_tokens")}
    tokens["model_calls"] = len(responses)
    reply = {"session_id": session_id, "answer": messages[-1].text, "tool_calls": calls, "usage": tokens}
    print(json.dumps(reply), flush=True)
