"""An agent that sends the requests which requests.json lists for each message, and writes what came back to got.json."""

import http.client
import json
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

got = []
for line in map(json.loads, sys.stdin):
    for request in json.loads(Path("../requests.json").read_text())[line["message"]]:
        base = urlsplit(os.environ[request.get("by", "OPENAI_BASE_URL")])
        connection = http.client.HTTPConnection(base.netloc)
        path = request.get("whole_path") or base.path + request["path"]
        body = request.get("text") or json.dumps(request.get("body", {}))
        connection.request("POST", path, body, request.get("headers", {}))
        reply = connection.getresponse()
        try:
            data = reply.read(request.get("read"))
        except http.client.IncompleteRead:
            data = b"(cut)"
        connection.close()
        got.append({"status": reply.status, "headers": dict(reply.getheaders()), "body": data.decode("latin-1")})
    Path("../got.json").write_text(json.dumps(got))
    print(json.dumps({"answer": "It is open"}), flush=True)
