"""What a step knows of its job: the action's inputs, the event, and where files go between steps."""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote


class UsageError(Exception):
    """The workflow asks for something that cannot be done."""


@dataclass(frozen=True)
class Base:
    """What a pull request, or an entry of the merge queue, is to be merged into."""

    branch: str
    commit: str


class Job:
    def __init__(self) -> None:
        self.inputs: dict[str, str] = json.loads(os.environ["INPUTS"])
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
        self.pull_request: int | None = None
        self.base: Base | None = None
        if pull := event.get("pull_request"):
            self.pull_request = pull["number"]
            self.base = Base(pull["base"]["ref"], pull["base"]["sha"])
        elif group := event.get("merge_group"):
            self.base = Base(group["base_ref"].removeprefix("refs/heads/"), group["base_sha"])

        self.working_directory = Path(self.inputs["working-directory"])
        self.name = unique_name(self.inputs["name"], (self.working_directory / self.inputs["suite"]).as_posix())
        temporary = Path(os.environ["RUNNER_TEMP"]) / "agentops-eval"
        self.tool_folder = temporary / "tool"
        self.folder = temporary / self.name
        self.baseline_file = self.folder / "baseline.json"
        self.comment_file = self.folder / "comment.md"

    def switch(self, name: str) -> bool:
        value = self.inputs[name]
        if value not in ("true", "false"):
            raise UsageError(f"The input `{name}` must be true or false.")
        return value == "true"

    def baseline_key(self, branch: str, *more: str) -> str:
        """Each part ends with a colon, so that the key of `main` is no prefix of the key of `main-2`."""
        return "".join(f"{quote(part)}:" for part in ["agentops-eval-baseline", self.name, branch, *more])


def unique_name(*parts: str) -> str:
    """A readable name that is safe in a path, a cache key, an artifact's name and an HTML comment."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", " ".join(parts)).strip("-")[:60]
    return f"{readable}-{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]}"


def append_line(variable: str, line: str) -> None:
    """Writes to one of the files through which a step talks to the runner."""
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(f"{line}\n")


def set_output(name: str, value: object) -> None:
    append_line("GITHUB_OUTPUT", f"{name}={value}")
