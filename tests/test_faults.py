"""Real runs that fail, are killed or collide."""

import errno
import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from helpers import TABLES_ONLY, VOLGRID, table, volgrid, write_prices, write_study
from volgrid.files import atomic

PLUGIN = """
import pathlib, time
import numpy as np
from volgrid.models.base import Fit, Model

class Gate(Model):
    fail: bool = False

    def fit(self, history, previous):
        if self.fail:
            raise ArithmeticError("the matrix is singular")
        pathlib.Path("waiting").touch()
        while not pathlib.Path("open").exists():
            time.sleep(0.05)
        return Fit(history.variance.mean())

    def forecast(self, fit, history, origins):
        return np.full((len(origins), history.max_horizon), fit.state)
"""
GATE = {"name": "gate", "kind": "gate.py:Gate"}


@pytest.fixture
def folder(tmp_path):
    write_prices(tmp_path / "a.csv")
    (tmp_path / "gate.py").write_text(PLUGIN)
    write_study(tmp_path, models=[GATE])
    return tmp_path


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_interrupts_kills_a_second_run_and_a_failing_model(folder):
    cell = folder / "results/s/forecasts/a/parkinson/h1/log_har.parquet"
    for stop, signal_number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)):
        (folder / "waiting").unlink(missing_ok=True)
        command = [*VOLGRID, "run", "study.yaml", "--cores", "2", *TABLES_ONLY]
        first = subprocess.Popen(command, cwd=folder, start_new_session=True, stderr=subprocess.PIPE, text=True)
        try:
            wait_for(lambda: (folder / "waiting").exists() and cell.exists())
            assert "another run is using results/s" in volgrid(folder, "run", "study.yaml", ok=False)
            stop(first.pid, signal_number)
            assert "Traceback" not in first.communicate(timeout=60)[1]
            assert first.returncode != 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(first.pid, signal.SIGKILL)
    (fit,) = folder.glob("results/s/store/fits/*/*.npz")
    written = fit.stat().st_mtime_ns
    (folder / "open").touch()
    volgrid(folder, "run", "study.yaml", *TABLES_ONLY)
    assert (list(table(folder, "losses")["model"]), fit.stat().st_mtime_ns) == (["log_har", "gate"], written)

    output = volgrid(folder, "run", write_study(folder, models=[GATE | {"fail": True}, "no_change"]), ok=False)
    assert "model gate on a, parkinson failed: ArithmeticError: the matrix is singular" in output
    assert "Traceback" in (folder / output.split("log: ")[1].split()[0]).read_text()
    assert {path.stem for path in cell.parent.iterdir()} == {"log_har", "no_change"}
    assert not list(folder.glob("results/s/tables/*"))


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "result").write_text("whole")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "result") as temporary:
        temporary.write_text("ha")
        raise OSError(errno.ENOSPC, "full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result": "whole"}


def test_a_job_ends_when_its_scheduler_dies(tmp_path):
    job = "from volgrid.pipeline.job import start_job; import time; start_job(); print(flush=True); time.sleep(100)"
    scheduler = subprocess.Popen(["sh", "-c", '"$0" -c "$1"; true', VOLGRID[0], job], stdout=subprocess.PIPE)
    scheduler.stdout.readline()
    scheduler.kill()
    assert scheduler.communicate(timeout=30)[0] == b""
