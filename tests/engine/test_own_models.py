"""Plug-ins, imported forecasts and the audit."""

import os
import re

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, do_jobs, plan_of, run_jobs, run_update, table, volgrid, write_prices, write_study
from volgrid.core.errors import VolgridError
from volgrid.pipeline.outputs import FitReport
from volgrid.study.definition import load_study

DOCUMENTED = re.search(r"```python\n(.*?)```", (ROOT / "docs/own-models.md").read_text(), re.S)[1]
LOOKING_AHEAD = """
import numpy as np
from volgrid.models.base import Model

class Tomorrow(Model):
    def forecast(self, fit, history, origins):
        return history.variance[np.minimum(origins + 1, len(history) - 1), None] * np.ones(history.max_horizon)

class WholeMean(Model):
    def forecast(self, fit, history, origins):
        return np.full((len(origins), history.max_horizon), history.variance.mean())
"""
MINE = {"name": "mine", "kind": "my_models.py:RecentMedian"}
FROM_R = {"name": "from_r", "kind": "imported", "path": "r.csv"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars = write_prices(tmp_path / "a.csv", 600)
    (tmp_path / "my_models.py").write_text(DOCUMENTED)
    forecasts = pd.DataFrame({"Origin": bars["time"], "Horizon": 1, "Forecast": np.linspace(5e-5, 9e-5, 600)})
    forecasts.iloc[479:599].to_csv(tmp_path / "r.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    return tmp_path


def test_a_plugin_and_imported_forecasts_join_the_tables(folder):
    run_jobs(write_study(folder, models=[MINE, FROM_R], target="point"))
    assert table(folder, "losses")["n"].tolist() == [120] * 3
    cell = pd.read_parquet(folder / "results/s/forecasts/a/parkinson/h1/from_r.parquet")
    np.testing.assert_allclose(cell["forecast"], np.linspace(5e-5, 9e-5, 600)[479:599])
    for name, column in {
        "risk": "violation_rate",
        "regimes": "qlike",
        "latest": "variance",
        "targeting": "sharpe",
    }.items():
        rows = table(folder, name).set_index("model")
        assert rows.loc[["from_r"], column].isna().any(), name
        assert rows.loc[rows[column].isna(), "note"].ne("").all(), name
        assert rows.loc[["mine"], column].notna().any(), name


def test_an_edited_file_of_forecasts_is_read_again_by_a_run_and_by_an_update(folder):
    study = write_study(folder, models=[FROM_R], target="point")
    times = pd.read_csv("a.csv")["time"]

    def write_forecasts(variance):
        pd.DataFrame({"origin": times, "horizon": 1, "forecast": variance}).to_csv("r.csv", index=False)

    for variance in (5e-5, 8e-5):
        write_forecasts(variance)
        assert ("a", "imported") in run_jobs(study)
        assert table(folder, "latest").query("model == 'from_r' and horizon == 1")["variance"].tolist() == [variance]
    assert run_jobs(study) == []

    def volatility():
        return pd.read_csv("results/s/outlook.csv").query("model == 'from_r'")["volatility"].iloc[0]

    before = volatility()
    # The outlook is scaled by the past errors, so only the last forecast is changed.
    write_forecasts(np.append(np.full(len(times) - 1, 8e-5), 4 * 8e-5))
    run_update(study)
    assert volatility() > 1.5 * before


def test_imported_forecasts_are_read_again_when_a_second_estimator_makes_them_ambiguous(folder):
    run_jobs(write_study(folder, models=[FROM_R], target="point"))
    run_jobs(write_study(folder, models=[FROM_R], target="point", estimators=["parkinson", "close"]))
    assert set(table(folder, "failures").query("model == 'from_r'")["estimator"]) == {"parkinson", "close"}


def test_imported_forecasts_need_a_stated_target(folder):
    with pytest.raises(VolgridError, match=r"from_r.*`target: point`.*`target: mean`"):
        load_study(write_study(folder, models=[FROM_R]))


CONSTANTS = """
import numpy as np
from volgrid.models.base import Model
import one, two
from kit.inner import UNIT

def make(value):
    class Flat(Model):
        def forecast(self, fit, history, origins):
            return np.full((len(origins), history.max_horizon), value * UNIT * __import__("kit").SCALE)
    return Flat

Low, High = make(one.VALUE), make(two.VALUE)
"""
FLAT_MODELS = [{"name": name.lower(), "kind": f"flat.py:{name}"} for name in ("Low", "High")]


@pytest.fixture
def flat_study(folder):
    (folder / "kit").mkdir()
    sources = {"flat": CONSTANTS, "one": "VALUE = 1", "two": "VALUE = 2", "kit/inner": "UNIT = 1e-4"}
    for name, text in (sources | {"kit/__init__": "SCALE = 1"}).items():
        (folder / f"{name}.py").write_text(text)
    return write_study(folder, models=FLAT_MODELS)


def levels(study):
    """Run the study, and return the forecasts of its two constant models in units of 1e-4."""
    run_jobs(study)
    latest = table(study.parent, "latest").query("horizon == 1").set_index("model")
    return (1e4 * latest.loc[["low", "high"], "variance"]).round(9).tolist()


def test_the_store_tells_classes_helpers_and_packages_apart(flat_study, folder, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    assert levels(flat_study) == [1, 2]
    assert run_jobs(flat_study) == []
    # The same sizes and times, so that Python's own bytecode would be stale too.
    for name, text in {"one": "VALUE = 2", "two": "VALUE = 1", "kit/__init__": "SCALE = 1"}.items():
        written = (folder / f"{name}.py").stat()
        (folder / f"{name}.py").write_text(text)
        os.utime(folder / f"{name}.py", ns=(written.st_atime_ns, written.st_mtime_ns))
    assert levels(flat_study) == [2, 1]
    (folder / "kit/__init__.py").write_text("SCALE = 3")
    assert run_jobs(flat_study) == [("a", "flat.py:High"), ("a", "flat.py:Low")]
    assert levels(flat_study) == [6, 3]


def test_an_edit_between_planning_and_the_job_is_not_stored_under_the_old_key(flat_study, folder):
    plan = plan_of(flat_study)
    (folder / "one.py").write_text("VALUE = 7")
    do_jobs(plan, until="fit_")
    reports = [FitReport.read(output) for output in plan.outputs("fit_plugin")]
    assert ["changed during" in notice.text for report in reports for notice in report.failed.values()] == [True, True]
    (folder / "one.py").write_text("VALUE = 1")
    assert levels(flat_study) == [1, 2]


def test_a_helper_outside_the_plugins_folder_is_tracked(folder, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    (folder / "my_models.py").write_text(
        f"import sys; sys.path.append({str(library)!r}); import far_away\n" + DOCUMENTED
    )
    walk_folders = set()
    for value in "121":
        (library / "far_away.py").write_text(f"K = {value}")
        walk_folders |= set(plan_of(write_study(folder, models=[MINE])).saved_walks)
    assert len(walk_folders) == 3


def test_an_imported_file_that_changes_after_planning_is_not_stored(folder):
    plan = plan_of(write_study(folder, models=[FROM_R], target="point"))
    (folder / "r.csv").write_text((folder / "r.csv").read_text() + "\n")
    do_jobs(plan, until="fit_")
    assert [FitReport.read(output).is_worth_retrying for output in plan.outputs("fit_builtin")] == [False, True]


def test_a_plugin_that_is_a_network_gets_a_networks_resources(folder):
    (folder / "net.py").write_text(DOCUMENTED + "\ndef unused():\n    import torch\n")
    plan = plan_of(write_study(folder, models=[MINE, {"name": "net", "kind": "net.py:RecentMedian"}]))
    assert [job.rule for job in plan.jobs.values()][:3] == ["fit_builtin", "fit_plugin", "fit_network"]


@pytest.mark.parametrize(
    ("edit", "changes", "message"),
    [
        (lambda rows: rows.drop(index=7), {}, "lacks 1 of the 120 scored forecasts at horizon 1"),
        (lambda rows: rows, {"horizons": [1, 2]}, "at horizon 2"),
        (lambda rows: rows, {"estimators": ["close", "parkinson"]}, "needs a column `estimator`"),
        (lambda rows: pd.concat([rows, rows.head(1)]), {}, "repeats the origin"),
        (lambda rows: rows.assign(Forecast=0.008), {}, "squared log returns"),
        (lambda rows: rows.assign(Forecast=-1.0), {}, "positive forecast"),
    ],
)
def test_a_bad_import_fails_alone(folder, edit, changes, message):
    edit(pd.read_csv("r.csv", sep=";", decimal=",", dtype={"Origin": str})).to_csv("r.csv", index=False)
    run_jobs(write_study(folder, models=[FROM_R], target="point", **changes))
    assert re.search(message, table(folder, "failures").query("model == 'from_r'")["reason"][0])
    assert set(table(folder, "losses")["model"]) == {"log_har"}


def test_the_audit_names_the_models_that_look_ahead_and_passes_the_others(folder):
    (folder / "peek.py").write_text(LOOKING_AHEAD)
    models = [MINE, FROM_R, {"name": "next", "kind": "peek.py:Tomorrow"}, {"name": "mean", "kind": "peek.py:WholeMean"}]
    output = volgrid(folder, "audit", write_study(folder, models=models, target="point"), ok=False)
    for line in ("mine: no look-ahead", "from_r: not tested", "next: peeks", "mean: peeks", "failed for next, mean"):
        assert line in output
    volgrid(folder, "audit", write_study(folder, models=[MINE]))
