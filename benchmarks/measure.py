"""Run a command, and measure its wall time, CPU time and peak memory. The benchmarks that start processes call this.

A process counts its parent's peak memory as its own. `measure` therefore starts this file as a small process in
between, which runs the command and prints its exit status and resource usage.
"""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

BENCHMARKS = Path(__file__).resolve().parent
VOLGRID = [sys.executable, "-m", "volgrid"]
# Python may cache its bytecode, so that volgrid is compiled only once, as an installed package is.
CACHED_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"],
    "1",
)
# macOS reports peak memory in bytes, and Linux in kilobytes.
MEMORY_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class ResourceUsage(NamedTuple):
    """What a command used. CPU time is summed over it and its children, and memory is the peak of the largest one."""

    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(command: Sequence[object], log: Path, *, may_fail: bool = False, one_thread: bool = False) -> ResourceUsage:
    """Run a command in the folder of `log`, which gets its output. Exit if it fails, unless it `may_fail`."""
    started = time.monotonic()
    report = subprocess.check_output(
        [sys.executable, __file__, str(log.resolve()), *map(str, command)],
        cwd=log.parent,
        env={**os.environ, **CACHED_BYTECODE, **(ONE_THREAD if one_thread else {})},
    )
    status, cpu_seconds, peak_memory = map(float, report.split())
    if status and not may_fail:
        raise SystemExit(f"a command failed; see {log}")
    return ResourceUsage(time.monotonic() - started, cpu_seconds, peak_memory / MEMORY_UNITS_PER_MB)


if __name__ == "__main__":
    with open(sys.argv[1], "w") as stream:
        # The variable keeps the process object alive, which would otherwise reap a quick command before `wait4` does.
        process = subprocess.Popen(sys.argv[2:], stdout=stream, stderr=stream)
        _, status, usage = os.wait4(process.pid, 0)
    print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
