"""Check that a killed study resumes without harm: python benchmarks/kills.py

This stops a small study at ten random moments, in three ways, and runs it again each time. Its tables must equal those
of an undisturbed run, and no fit that was saved before the kill may be made again. The runs are in results/kills/.
"""

import os
import random
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from measure import VOLGRID, measure
from simulation import garch_bars

FOLDER = Path("results/kills")
STUDY = "name: kills\nassets: [{name: a, path: ../a.csv}]\nhorizons: [1, 5]\nmodels: [har, ewma, blend]\n"
DAYS = 1200
RUN_STUDY = (*VOLGRID, "run", "study.yaml", "--", "--until", "write_tables")
# Each way to stop a run: its name, the function that sends the signal, and the signal. They are used in turn.
WAYS_TO_STOP = [
    ("kill -9 of every process", os.killpg, signal.SIGKILL),
    ("kill -9 of the scheduler", os.kill, signal.SIGKILL),
    ("Ctrl-C", os.killpg, signal.SIGINT),
]
# A run is stopped between these shares of an undisturbed run's time.
STOP_RANGE = (0.1, 0.95)
# A run may finish before it is stopped, so there are more trials than kills.
MAX_TRIALS = 40


def new_study_folder(name: str) -> Path:
    (FOLDER / name).mkdir()
    (FOLDER / name / "study.yaml").write_text(STUDY)
    return FOLDER / name


def result_tables(folder: Path) -> dict[str, str]:
    """Return the text of each table, without the timings, which differ between runs."""
    return {
        path.name: pd.read_csv(path).drop(columns="cpu_seconds", errors="ignore").to_csv()
        for path in folder.glob("results/kills/tables/*.csv")
    }


def saved_fits(folder: Path) -> set[tuple[Path, int]]:
    """Return each finished file of fits, with the time at which it was written."""
    return {(path, path.stat().st_mtime_ns) for path in folder.glob("results/kills/store/walks/*/[!.]*/state")}


def main(wanted_kills: int = 10, command: Sequence[str] = RUN_STUDY) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    garch_bars(DAYS).to_csv(FOLDER / "a.csv", index=False)
    undisturbed = new_study_folder("undisturbed")
    run_seconds = measure(command, undisturbed / "run.log").wall_seconds
    kills = 0
    for trial in range(MAX_TRIALS):
        folder = new_study_folder(f"trial_{trial}")
        way, send_signal, signal_number = WAYS_TO_STOP[kills % len(WAYS_TO_STOP)]
        delay = random.uniform(*STOP_RANGE) * run_seconds
        process = subprocess.Popen(
            command, cwd=folder, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        time.sleep(delay)
        fits_before = saved_fits(folder)
        send_signal(process.pid, signal_number)
        if process.wait() == 0:
            # The run had already finished, so later trials stop sooner.
            run_seconds = delay
            continue
        measure(command, folder / "run.log")
        has_same_tables = result_tables(folder) == result_tables(undisturbed)
        has_kept_fits = fits_before <= saved_fits(folder)
        print(
            f"{way} at {delay:.1f} of {run_seconds:.1f} s (exit {process.returncode}): "
            f"same tables {has_same_tables}, {len(fits_before)} fits kept {has_kept_fits}"
        )
        if not (has_same_tables and has_kept_fits):
            raise SystemExit(f"see {folder}")
        kills += 1
        if kills == wanted_kills:
            return
    raise SystemExit("the runs ended before they could be killed")


if __name__ == "__main__":
    main()
