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
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"],
    "1",
)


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
    # A process counts its parent's peak memory as its own, so a small one stands between them.
    arguments = [sys.executable, __file__, log.resolve(), *map(str, command)]
    report = subprocess.check_output(arguments, cwd=log.parent, env=os.environ | BYTECODE | environment)
    status, cpu_seconds, peak = map(float, report.split())
    if status and not may_fail:
        raise SystemExit(f"a command failed; see {log}")
    return Usage(time.monotonic() - started, cpu_seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


if __name__ == "__main__":
    with open(sys.argv[1], "w") as stream:
        _, status, usage = os.wait4(subprocess.Popen(sys.argv[2:], stdout=stream, stderr=stream).pid, 0)
    print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
