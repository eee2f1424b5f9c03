import json
import sys

from agents import Runner, TResponseInputItem
from my_openai_agent import agent

print(json.dumps({"ready": True}), flush=True)
session_id = ""
history: list[TResponseInputItem] = []
for line in sys.stdin:
    turn = json.loads(line)
    if turn["session_id"] != session_id:
        session_id, history = turn["session_id"], []
    run = Runner.run_sync(agent, [*history, {"role": "user", "content": turn["message"]}])
    history = run.to_input_list()
    results = {item["call_id"]: item["output"] for item in history if item.get("type") == "function_call_output"}
    calls = [
        [
            {"name": item.name, "args": item.arguments, "result": results.get(item.call_id)}
            for item in response.output
            if item.type == "function_call"
        ]
        for response in run.raw_responses
    ]
    usage = run.context_wrapper.usage
    tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "model_calls": usage.requests}
    reply = {"session_id": session_id, "answer": str(run.final_output), "tool_calls": calls, "usage": tokens}
    print(json.dumps(reply), flush=True)
