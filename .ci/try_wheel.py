"""Installs a wheel in a new environment, and runs the main job with nothing else on PATH: try_wheel.py WHEEL."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

MOST_MEGABYTES = 15
# Each command, with its exit code.
MAIN_JOB = {
    "init": 0,
    "--run-id baseline": 0,
    "--suite evals/regressed.yaml --run-id candidate --baseline baseline": 1,
    "report candidate": 0,
}


def main(wheel: Path, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    scripts = str(folder / "venv" / ("Scripts" if os.name == "nt" else "bin"))
    subprocess.run([shutil.which("python", path=scripts), "-m", "pip", "install", "--no-index", wheel], check=True)
    if shutil.which("eval", path=scripts):
        sys.exit("the wheel must install only agentops-eval")

    program = shutil.which("agentops-eval", path=scripts)
    project = folder / "project"
    project.mkdir()
    for arguments, expected in MAIN_JOB.items():
        code = subprocess.call(
            [program, *arguments.split()], cwd=project, env=os.environ | {"PATH": scripts, "GITHUB_ACTIONS": ""}
        )
        if code != expected:
            sys.exit(f"`agentops-eval {arguments}` exited with {code}, not {expected}")

    megabytes = wheel.stat().st_size / 1e6
    print(f"{wheel.name} works, and takes {megabytes:.1f} MB")
    if megabytes >= MOST_MEGABYTES:
        sys.exit(f"the wheel must stay under {MOST_MEGABYTES} MB")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(sys.argv[1]), Path(scratch))
