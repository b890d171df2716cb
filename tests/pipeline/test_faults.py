"""Real runs of `volgrid run` in which a model fails, a job is killed, or a second run starts."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil
import pytest

from helpers import (
    TABLES_ONLY,
    VOLGRID,
    plan_of,
    run_script,
    session_of,
    table,
    volgrid,
    write_panel,
    write_prices,
    write_study,
)
from volgrid.core.errors import OUT_OF_MEMORY
from volgrid.core.files import atomic_path
from volgrid.pipeline.forecast_jobs import train_panel
from volgrid.pipeline.launching import _failure_cause
from volgrid.pipeline.outputs import FitReport
from volgrid.pipeline.walk_cache import WalkCache

PLUGIN = """
import os, pathlib, time
import numpy as np
from volgrid.models.base import Fit, Model

class Gate(Model):
    fail: str = ""

    def fit(self, history, previous):
        if self.fail == "crash":
            os.abort()
        if self.fail in ("killed", "memory") and not pathlib.Path("tried").exists():
            pathlib.Path("tried").touch()
            if self.fail == "memory":
                raise MemoryError
            os.kill(os.getpid(), 9)
        if self.fail == "raise":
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


def is_running(session):
    """Return whether any process that a command started in this session is still at work."""
    for process in psutil.process_iter(["status"]):
        with suppress(ProcessLookupError):
            if os.getsid(process.pid) == session and process.info["status"] != psutil.STATUS_ZOMBIE:
                return True
    return False


def test_interrupts_kills_and_a_second_run(folder):
    for stop, signal_number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)):
        (folder / "waiting").unlink(missing_ok=True)
        command = [*VOLGRID, "run", "study.yaml", "--cores", "2", *TABLES_ONLY]
        first = subprocess.Popen(command, cwd=folder, start_new_session=True, stderr=subprocess.PIPE, text=True)
        try:
            wait_for(lambda: (folder / "waiting").exists() and list(folder.glob("results/s/store/walks/*/[!.]*")))
            assert "another run is using results/s" in volgrid(folder, "run", "study.yaml", ok=False)
            stop(first.pid, signal_number)
            assert "Traceback" not in first.communicate(timeout=60)[1]
            assert first.returncode != 0
            wait_for(lambda first=first: not is_running(first.pid))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(first.pid, signal.SIGKILL)
    [saved_walk] = folder.glob("results/s/store/walks/*/[!.]*")
    written = saved_walk.stat().st_mtime_ns
    (folder / "open").touch()
    volgrid(folder, "run", "study.yaml", *TABLES_ONLY)
    assert (list(table(folder, "losses")["model"]), saved_walk.stat().st_mtime_ns) == (["log_har", "gate"], written)


def test_a_model_that_fails_or_crashes_costs_only_itself_and_is_tried_again(folder):
    (folder / "open").touch()
    models = [GATE | {"name": "raises", "fail": "raise"}, GATE | {"name": "crashes", "fail": "crash"}, GATE]
    output = volgrid(folder, "run", write_study(folder, models=models), *TABLES_ONLY, ok=False)
    assert "a (raises; parkinson): ArithmeticError: the matrix is singular" in output
    assert "Traceback" in next(folder.glob("results/s/logs/forecasts/plugin/raises/*/*.log")).read_text()
    failures = table(folder, "failures")
    assert list(failures) == ["asset", "estimator", "model", "reason"]
    assert (failures["model"].tolist(), "SIGABRT" in failures["reason"][1]) == (["raises", "crashes"], True)
    board = table(folder, "leaderboard")
    assert (set(board["model"]), board["left_out_models"][0]) == ({"log_har", "gate"}, "raises crashes")
    fits = plan_of(folder / "study.yaml").outputs("fit_builtin", "fit_plugin")
    missing = [output.parts[-3] for output in fits if not (folder / output).exists()]
    assert missing == ["raises", "crashes"]


@pytest.mark.parametrize("fail", ["killed", "memory"])
def test_a_job_that_is_killed_is_tried_again_with_more_memory(folder, fail):
    (folder / "open").touch()
    volgrid(folder, "run", write_study(folder, models=[GATE | {"fail": fail}]), "--", "--until", "fit_plugin")
    log = (folder / "results/s/logs/snakemake.log").read_text()
    first, second = map(int, re.findall(r"rule fit_plugin:\n(?:    .*\n)*?    resources:.*?mem_mb=(\d+)", log))
    assert (second, len(list(folder.glob("results/s/store/forecasts/plugin/gate/*/*/a.parquet")))) == (2 * first, 1)


def test_a_training_job_that_lacks_memory_is_tried_again_and_then_reported(folder):
    with (
        session_of(write_study(folder, models=["pooled"])) as session,
        mock.patch("volgrid.run.walker.train", side_effect=MemoryError),
    ):
        stored, plan = session.prepare(1)
        [job] = plan.jobs_of("train_panel")
        with pytest.raises(MemoryError):
            run_script(job)
        *_, model, estimator, _ = Path(job.output).parts
        train_panel(WalkCache(stored, model, estimator, job.params["source"]), job.output, is_last_attempt=True)
        assert {notice.kind for notice in FitReport.read(Path(job.output)).failed.values()} == {OUT_OF_MEMORY}


@pytest.mark.parametrize(("error", "prefix"), [("OSError", ""), ("ValueError", "ValueError: ")])
def test_a_failed_jobs_cause_of_several_lines_is_read_whole(tmp_path, error, prefix):
    log = Path("results/s/logs/job.log")
    (tmp_path / log.parent).mkdir(parents=True)
    script = f"""
from volgrid.pipeline.job_log import logged
with logged("{log}"):
    print("earlier output")
    raise {error}("the first line (in full)\\nthe second line")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 1
    assert _failure_cause(tmp_path / log) == f"{prefix}the first line (in full)\nthe second line"


def test_bad_and_too_short_assets_are_named_at_the_start_and_the_rest_are_published(tmp_path):
    panel = write_panel(tmp_path / "p.csv", ["^GSPC", "NA", "TYPO", "YOUNG"]).astype({"close": object})
    panel.loc[1100, "close"] = "about 90"
    panel.drop(panel.index[1500:1900]).to_csv(tmp_path / "p.csv", index=False)
    study = write_study(tmp_path, assets=[{"path": "p.csv", "symbols": "all"}, "absent"])
    output = volgrid(tmp_path, "run", study, *TABLES_ONLY, ok=False)
    assert all(f"Not compared: {name} " in output.partition("jobs done")[0] for name in ("TYPO", "YOUNG", "absent"))
    assert set(table(tmp_path, "failures")["asset"]) == {"TYPO", "YOUNG", "absent"}
    assert table(tmp_path, "assets")["symbol"].tolist() == ["^GSPC", "NA", "YOUNG"]
    assert set(table(tmp_path, "losses")["asset"]) == {"GSPC", "NA"}
    assert table(tmp_path, "leaderboard")["low"].notna().all()


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "result").write_text("whole")
    with pytest.raises(OSError, match="full"), atomic_path(tmp_path / "result") as temporary:
        temporary.write_text("ha")
        raise OSError(errno.ENOSPC, "full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result": "whole"}
