"""Run a command and measure it."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

VOLGRID = [sys.executable, "-m", "volgrid"]


@dataclass(frozen=True)
class Usage:
    """CPU time is that of the command and all its children; memory is the peak of the largest of them."""

    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(command: Sequence[object], log: Path, **environment: str) -> Usage:
    started = time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as stream:
        process = subprocess.Popen(
            list(map(str, command)), cwd=log.parent, env=os.environ | environment, stdout=stream, stderr=stream
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"a command failed; see {log}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(time.monotonic() - started, usage.ru_utime + usage.ru_stime, megabytes)
