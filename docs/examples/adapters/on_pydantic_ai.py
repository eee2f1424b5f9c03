import json
import sys

from my_pydantic_agent import agent
from pydantic_ai import ModelMessage

print(json.dumps({"ready": True}), flush=True)
session_id = ""
history: list[ModelMessage] = []
for line in sys.stdin:
    turn = json.loads(line)
    if turn["session_id"] != session_id:
        session_id, history = turn["session_id"], []
    run = agent.run_sync(turn["message"], message_history=history)
    history = run.all_messages()
    parts = [part for message in run.new_messages() for part in message.parts]
    results = {part.tool_call_id: part.content for part in parts if part.part_kind == "tool-return"}
    calls = [
        [
            {"name": call.tool_name, "args": call.args_as_dict(), "result": results.get(call.tool_call_id)}
            for call in message.tool_calls
        ]
        for message in run.new_messages()
        if message.kind == "response"
    ]
    usage = run.usage
    tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "model_calls": usage.requests}
    reply = {"session_id": session_id, "answer": str(run.output), "tool_calls": calls, "usage": tokens}
    print(json.dumps(reply, default=str), flush=True)
