"""Run a command and measure it."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

VOLGRID = [sys.executable, "-m", "volgrid"]
# As in an installed package, which is compiled once.
BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


@dataclass(frozen=True)
class Usage:
    """CPU time is that of the command and all its children; memory is the peak of the largest of them."""

    wall_seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.peak_mb:.0f} MB"


def measure(command: Sequence[object], log: Path, may_fail: bool = False, **environment: str) -> Usage:
    started = time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as stream:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=log.parent,
            env=os.environ | BYTECODE | environment,
            stdout=stream,
            stderr=stream,
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status and not may_fail:
        raise SystemExit(f"a command failed; see {log}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(time.monotonic() - started, usage.ru_utime + usage.ru_stime, megabytes)


def release(commit: str) -> dict[str, str]:
    """The environment in which the commands run an earlier commit, with this one's libraries."""
    tree = Path("results/releases", commit).resolve()
    if not tree.exists():
        tree.mkdir(parents=True)
        archive = subprocess.run(["git", "-C", Path(__file__).parents[1], "archive", commit], capture_output=True)
        subprocess.run(["tar", "-x", "-C", tree], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(tree / "workflow")}
