"""The steps of action.yml: steps.py plan|install|gate|comment. Each returns its exit code."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import comment
from job import Job, UsageError, append_line, set_output

SOURCE = Path(__file__).resolve().parent.parent
SOURCE_FILES = ["Cargo.toml", "Cargo.lock", "pyproject.toml", "src/**/*", "evals/**/*", "scenarios/**/*"]
BAD_INPUT = 2
NO_BASELINE = (
    "There is no baseline to compare with. Run this workflow on the base branch, "
    "or set `require-baseline: false` to apply the gate alone."
)
NOT_COMPARED = "There is no baseline, so this run was held to the gate alone. A regression within the gate would pass."
NOT_RUN = "The evals did not run. The job's log says why."


def plan(job: Job) -> int:
    """Names the caches."""
    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.mkdir(parents=True)
    for name in ["require-baseline", "comment", "upload-report", "install-only"]:
        job.switch(name)
    platform = f"{os.environ['RUNNER_OS']}-{os.environ['RUNNER_ARCH']}-{os.environ.get('ImageOS', '')}"
    set_output("tool-key", f"agentops-eval-tool-{platform}-{package_digest(job.inputs['package'])}")
    set_output("tool-folder", job.tool_folder)
    set_output("baseline-file", job.baseline_file)
    if job.base and not job.inputs["baseline"]:
        set_output("base-commit-key", job.baseline_key(job.base.branch, job.base.commit))
        set_output("base-branch-key", job.baseline_key(job.base.branch))
    append_line("GITHUB_PATH", str(job.tool_folder / "bin"))
    return 0


def package_digest(package: str) -> str:
    """Changes when what would be installed does."""
    digest = hashlib.sha256(package.encode())
    if package:
        paths = [Path(package)]
    else:
        paths = sorted(path for pattern in SOURCE_FILES for path in SOURCE.glob(pattern))
    for path in paths:
        if os.path.isfile(path):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


def install(job: Job) -> int:
    package = job.inputs["package"] or str(SOURCE)
    pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
    return subprocess.call([*pip, "--upgrade", "--target", str(job.tool_folder), package])


def agentops_eval(job: Job, *arguments: str | Path) -> int:
    return subprocess.call([job.tool_folder / "bin" / "agentops-eval", *arguments], cwd=job.working_directory)


def gate(job: Job) -> int:
    """A pull request is the candidate. Any other run becomes its branch's baseline, if it passes."""
    if job.switch("install-only"):
        return 0
    run_id = "candidate" if job.base else "baseline"
    against = baseline_flags(job)
    flags = ["--suite", job.inputs["suite"], "--run-id", run_id, *against, *shlex.split(job.inputs["args"])]
    if job.inputs["repeat"]:
        flags += ["--repeat", job.inputs["repeat"]]
    code = agentops_eval(job, "run", *flags)
    set_output("exit-code", code)
    if code == BAD_INPUT:
        return code

    if code == 0 and not job.base:
        keep_as_baseline(job, run_id)
    if job.pull_request:
        agentops_eval(job, "report", run_id, "--format", "markdown", "--output", job.comment_file)
        if not against:
            with job.comment_file.open("a", encoding="utf-8") as file:
                file.write(f"\n**{NOT_COMPARED}**\n")
    report = job.folder / "report.html"
    if job.switch("upload-report") and agentops_eval(job, "report", run_id, *against, "--output", report) == 0:
        set_output("report-file", report)
        set_output("report-name", f"agentops-eval-{job.name}")
    return code


def baseline_flags(job: Job) -> list[str]:
    if not job.base:
        return []
    if job.inputs["baseline"]:
        return ["--baseline", job.inputs["baseline"]]
    if job.baseline_file.exists():
        return ["--baseline", str(job.baseline_file)]
    if job.switch("require-baseline"):
        raise UsageError(NO_BASELINE)
    print(f"::warning::{NOT_COMPARED}", flush=True)
    return []


def keep_as_baseline(job: Job, run_id: str) -> None:
    shutil.copyfile(job.working_directory / "results" / "runs" / f"{run_id}.json", job.baseline_file)
    # A cache cannot be replaced, so each attempt has a key of its own. The newest that matches is restored.
    parts = [os.environ[f"GITHUB_{name}"] for name in ["REF_NAME", "SHA", "RUN_ID", "RUN_ATTEMPT"]]
    set_output("new-baseline-key", job.baseline_key(*parts))


def no_verdict(why: str) -> str:
    return f"## ⚠️ No verdict\n\n{why}\n"


def keep_comment(job: Job) -> int:
    """Also when nothing ran, so that an earlier pass does not stand. Trouble here leaves the verdict alone."""
    if not job.pull_request or job.inputs["install-only"] == "true":
        return 0
    text = job.comment_file.read_text(encoding="utf-8") if job.comment_file.exists() else no_verdict(NOT_RUN)
    if report_url := os.environ["REPORT_URL"]:
        text += f"\n[Download the HTML report]({report_url})\n"
    try:
        comment.keep(job.pull_request, job.name, text)
    except OSError as error:
        print(f"::warning::Cannot comment ({error}). That needs `pull-requests: write`, which a fork does not get.")
    return 0


def main(step: str) -> int:
    job = Job()
    try:
        return {"plan": plan, "install": install, "gate": gate, "comment": keep_comment}[step](job)
    except UsageError as error:
        print(f"::error::{error}")
        job.comment_file.write_text(no_verdict(str(error)), encoding="utf-8")
        set_output("exit-code", BAD_INPUT)
        return BAD_INPUT


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
