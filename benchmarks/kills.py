"""Kill a study at ten random moments, resume it each time, and compare its tables with an undisturbed run's."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
from measure import VOLGRID, measure
from simulation import garch_bars

FOLDER = Path("results/kills").resolve()
STUDY = "name: kills\nassets: [{name: a, path: ../a.csv}]\nhorizons: [1, 5]\nmodels: [har, ewma, blend]\n"
COMMAND = [*VOLGRID, "run", "study.yaml", "--", "--until", "write_tables"]
WAYS = {
    "kill -9 of every process": (os.killpg, signal.SIGKILL),
    "kill -9 of the scheduler": (os.kill, signal.SIGKILL),
    "Ctrl-C": (os.killpg, signal.SIGINT),
}


def new_folder(name: str) -> Path:
    (FOLDER / name).mkdir()
    (FOLDER / name / "study.yaml").write_text(STUDY)
    return FOLDER / name


def tables(folder: Path) -> dict[str, str]:
    found = {path.name: pd.read_csv(path) for path in folder.glob("results/kills/tables/*.csv")}
    return {name: table.drop(columns="cpu_seconds", errors="ignore").to_csv() for name, table in found.items()}


def fits(folder: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in folder.glob("results/kills/store/walks/*/[!.]*/state")}


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    garch_bars(1200).to_csv(FOLDER / "a.csv", index=False)
    undisturbed = new_folder("undisturbed")
    seconds = measure(COMMAND, undisturbed / "run.log").wall_seconds
    kills = 0
    for trial in range(40):
        folder, way, moment = new_folder(f"trial_{trial}"), list(WAYS)[kills % 3], random.uniform(0.1, 0.95) * seconds
        run = subprocess.Popen(
            COMMAND, cwd=folder, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        time.sleep(moment)
        finished = fits(folder)
        send, number = WAYS[way]
        send(run.pid, number)
        if run.wait() == 0:  # It had finished, so this was no kill.
            seconds = min(seconds, moment)
            continue
        measure(COMMAND, folder / "run.log")
        same, kept = tables(folder) == tables(undisturbed), finished <= fits(folder)
        print(
            f"{way} at {moment:.1f} of {seconds:.1f} s (exit {run.returncode}): "
            f"same tables {same}, {len(finished)} fits kept {kept}"
        )
        if not (same and kept):
            raise SystemExit(f"see {folder}")
        if (kills := kills + 1) == 10:
            return
    raise SystemExit("the runs ended before they could be killed")


if __name__ == "__main__":
    main()
