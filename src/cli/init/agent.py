import json
import sys

# Import your framework and build the agent here. It happens once for each worker, and is not timed.
print(json.dumps({"ready": True}), flush=True)

session_id = ""
history: list[str] = []
for line in sys.stdin:  # one line a turn; logs go to standard error
    turn = json.loads(line)
    if turn["session_id"] != session_id:  # a new conversation, so forget the last one
        session_id = turn["session_id"]
        history = []
    history.append(turn["message"])
    reply = {
        "session_id": session_id,
        "answer": f"You said: {history[-1]}",
        "tool_calls": [],  # each is {"name": ..., "args": {...}, "result": ...}
    }
    print(json.dumps(reply), flush=True)
