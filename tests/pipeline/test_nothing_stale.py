"""An edit reruns what depends on it, the provenance describes the last run, and a broken cache stops nothing."""

import json
import os
import subprocess
import sys
import types
from pathlib import Path

import pandas as pd
import pytest
import yaml
from simulation import garch_bars

import volgrid as package
from helpers import ROOT, run_jobs, volgrid, write_panel, write_prices, write_study
from volgrid.models import foundation
from volgrid.models.baselines import Ewma
from volgrid.models.pooled.vintages import SHIPPED_WEIGHTS
from volgrid.pipeline.snakefile import WorkflowStudy

BY_NAME = """
import importlib
from volgrid.models.har import Har

class Mine(Har):
    def forecast(self, fit, history, origins):
        return super().forecast(fit, history, origins) * importlib.import_module("factor").FACTOR
"""
REGRESSOR = """
from sklearn.linear_model import Ridge
from factor import FACTOR

class Mine(Ridge):
    def predict(self, X):
        return super().predict(X) * FACTOR
"""


@pytest.mark.parametrize(
    ("kind", "source"), [("mine.py:Mine", BY_NAME), ("mine:Mine", REGRESSOR)], ids=["by name", "regressor"]
)
def test_an_edit_to_any_module_that_a_fit_loaded_refits_it(tmp_path, kind, source):
    write_prices(tmp_path / "a.csv")
    (tmp_path / "mine.py").write_text(source)
    study = write_study(tmp_path, models=[{"name": "mine", "kind": kind}])
    forecasts = []
    for factor in ("1.0", "1.25"):
        (tmp_path / "factor.py").write_text(f"FACTOR = {factor}")
        volgrid(tmp_path, "run", study, "--", "--until", "fit_plugin", env=os.environ | {"PYTHONPATH": str(tmp_path)})
        [file] = tmp_path.glob("results/s/store/forecasts/plugin/mine/*/*/a.parquet")
        forecasts.append(pd.read_parquet(file)["h1"])
    assert (forecasts[0] != forecasts[1]).all()


def test_a_users_config_may_have_its_own_key_results(tmp_path):
    assert WorkflowStudy({"results": "out", "study": write_study(tmp_path)}, []).root == Path("results/s")


def test_the_provenance_describes_the_last_run(tmp_path):
    prices = write_prices(tmp_path / "a.csv")
    root = tmp_path / "results/s"
    (tmp_path / "mine.npz").write_bytes(Path(SHIPPED_WEIGHTS).read_bytes())
    models = [{"name": "pooled", "path": "mine.npz"}]
    run_jobs(write_study(tmp_path, models=models))
    before = json.loads((root / "provenance.json").read_text())
    prices.to_csv(tmp_path / "a.csv", index=False, sep=";")
    assert run_jobs(write_study(tmp_path, models=models, labels={"a": "Asset"})) == []
    after = json.loads((root / "provenance.json").read_text())
    assert yaml.safe_load((root / "study.yaml").read_text())["labels"] == {"a": "Asset"}
    assert after["data"]["a"]["files"] != before["data"]["a"]["files"] and list(after["weights"]) == ["mine.npz"]


def test_a_foundation_models_key_has_the_commit_that_its_branch_names(monkeypatch):
    def versions(commit):
        hub = types.SimpleNamespace(hf_hub_download=lambda *_, **__: f"hub/snapshots/{commit}/config.json")
        monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
        foundation._resolve_commit.cache_clear()
        return foundation.Foundation().dependency_versions()

    assert versions("aaa") != versions("bbb")
    foundation._resolve_commit.cache_clear()


def test_a_damaged_cache_of_compiled_code_is_rebuilt(tmp_path):
    code = (
        "import numpy; from volgrid.core.winsorising import winsorised_mean; print(winsorised_mean(numpy.arange(5.0)))"
    )

    def mean():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return float(subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT))

    assert mean() == 2
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(b"")
    assert mean() == 2 and all(file.stat().st_size for file in tmp_path.rglob("*.nbi"))


def test_a_run_needs_no_home_folder(tmp_path):
    write_prices(tmp_path / "a.csv")
    # No folder can be made below a file, even by root.
    home = {"HOME": str(tmp_path / "a.csv"), "XDG_CACHE_HOME": str(tmp_path / "a.csv")}
    volgrid(tmp_path, "run", write_study(tmp_path), "--", "--until", "fit_builtin", env=os.environ | home)
    assert len(list(tmp_path.glob("results/s/store/forecasts/builtin/*/*/*/a.parquet"))) == 2


def test_saved_results_keep_numeric_names_and_go_to_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    results = package.backtest(garch_bars(400), models=["har"], min_train=200)
    results.tables["leaderboard"]["deciding_asset"] = ["000001", ""]
    assert results.save("~/out") == tmp_path / "out"
    assert "without 000001," in package.load("~/out").verdict


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (package.forecast, {"model": "har", "models": ["garch"]}),
        (package.forecast, {"estimator": "close", "estimators": ["parkinson"]}),
        (package.covariance, {"estimators": ["parkinson"]}),
        (package.covariance, {"horizons": [5]}),
    ],
)
def test_no_argument_is_silently_dropped(function, arguments):
    with pytest.raises(package.VolgridError, match=f"`{list(arguments)[-1]}`"):
        function(garch_bars(300), **arguments)


def test_a_symbol_cannot_command_the_terminal(tmp_path):
    prices = write_panel(tmp_path / "p.csv", ["A\x1b[2J", "B\x1b]0;x\x07"], 300)
    pd.concat([prices, prices.head(5).assign(symbol="C\x1b[31m")]).to_csv(tmp_path / "p.csv", index=False)
    output = volgrid(tmp_path, "forecast", "p.csv", "--model", "har", ok=False)
    assert "\x1b" not in output and "A\\x1b[2J" in output


def test_extreme_forecasts_are_counted_where_the_result_is_shown():
    class Wild(Ewma):
        def forecast(self, fit, history, origins):
            return super().forecast(fit, history, origins) * (1 + 1000 * (origins % 100 == 50))[:, None]

    results = package.backtest(garch_bars(700), models=[Wild()], min_train=200, horizons=[1], test_start="2002-01-01")
    assert results.tables["losses"].set_index("model")["extreme"].to_dict() == {"wild": 4, "log_har": 0}
    assert "4 by wild" in results.verdict
