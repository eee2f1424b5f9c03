"""Keeps one comment on a pull request up to date, through GitHub's REST API."""

from __future__ import annotations

import itertools
import json
import os
from typing import Any
from urllib.request import Request, urlopen

PAGE_SIZE = 100
TIMEOUT_SECONDS = 30


def call(method: str, path: str, body: dict[str, str] | None = None) -> Any:
    url = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/{path}"
    headers = {
        "Authorization": f"Bearer {os.environ['GITHUB_TOKEN']}",
        "Accept": "application/vnd.github+json",
        "Content-Type": "application/json",
    }
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, data, headers, method=method), timeout=TIMEOUT_SECONDS) as reply:
        return json.load(reply)


def find(pull_request: int, marker: str) -> int | None:
    """Our earlier comment. A person's comment is never taken for it, even if it has the marker."""
    for page in itertools.count(1):
        comments = call("GET", f"issues/{pull_request}/comments?per_page={PAGE_SIZE}&page={page}")
        for comment in comments:
            is_from_bot = (comment["user"] or {}).get("type") == "Bot"
            if is_from_bot and comment["body"].startswith(marker):
                return comment["id"]
        if len(comments) < PAGE_SIZE:
            break
    return None


def keep(pull_request: int, name: str, text: str) -> None:
    marker = f"<!-- agentops-eval {name} -->"
    body = {"body": f"{marker}\n{text}"}
    earlier = find(pull_request, marker)
    if earlier is None:
        call("POST", f"issues/{pull_request}/comments", body)
    else:
        call("PATCH", f"issues/comments/{earlier}", body)
