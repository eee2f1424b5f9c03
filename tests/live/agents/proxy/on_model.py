"""Asks a real model through the SDK that the message names, and notes its answer and the SDK's count of tokens."""

import json
import sys
from pathlib import Path

from anthropic import Anthropic
from openai import OpenAI

ASK = {"model": "smollm2", "max_tokens": 300, "messages": [{"role": "user", "content": "Name a town in France."}]}
STOP = [".", ",", "\n"]


def ask(way: str) -> tuple[str, int]:
    if way == "openai":
        completion = OpenAI().chat.completions.create(**ASK, stop=STOP)
    elif way == "openai-stream":
        with OpenAI().chat.completions.stream(**ASK, stop=STOP, stream_options={"include_usage": True}) as stream:
            completion = stream.get_final_completion()
    else:
        with Anthropic().messages.stream(**ASK, stop_sequences=STOP) as events:
            message = events.get_final_message()
        return "".join(
            block.text for block in message.content
        ), message.usage.input_tokens + message.usage.output_tokens
    return completion.choices[0].message.content, completion.usage.total_tokens


print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin:
    way = json.loads(line)["message"]
    text, tokens = ask(way)
    Path(f"{way}.json").write_text(json.dumps({"text": text, "tokens": tokens}))
    print(json.dumps({"answer": f"It said: {text}"}), flush=True)
