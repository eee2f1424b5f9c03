import json
import sys

from agent import Message, answer

print(json.dumps({"ready": True}), flush=True)
session_id = ""
messages: list[Message] = []
for line in sys.stdin:
    turn = json.loads(line)
    if turn["session_id"] != session_id:  # a new conversation
        session_id, messages = turn["session_id"], []
    messages.append({"role": "user", "content": turn["message"]})
    print(json.dumps({"session_id": session_id, "answer": answer(messages)}), flush=True)
