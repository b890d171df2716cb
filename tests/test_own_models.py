"""Plug-ins, imported forecasts and the audit."""

import re

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, TABLES_ONLY, table, volgrid, write_prices, write_study
from volgrid.errors import VolgridError
from volgrid.pipeline.planning import make_plan
from volgrid.pipeline.sources import _imports, source_digest
from volgrid.study import load_study

DOCUMENTED = re.search(r"```python\n(.*?)```", (ROOT / "docs/own-models.md").read_text(), re.S)[1]
PEEKERS = """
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
    volgrid(folder, "run", write_study(folder, models=[MINE, FROM_R]), *TABLES_ONLY)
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
        assert rows.loc[rows[column].isna(), "note"].notna().all(), name
        assert rows.loc[["mine"], column].notna().any(), name


def test_editing_a_plugin_or_what_it_imports_refits_it_alone(folder):
    (folder / "my_models.py").write_text("import my_helper\n" + DOCUMENTED)
    (folder / "my_helper.py").write_text("")
    seen = []
    for file in ("a.csv", "my_models.py", "my_helper.py"):
        (folder / file).write_text((folder / file).read_text() + "\n")
        source_digest.cache_clear()
        _imports.cache_clear()
        seen.append(make_plan(load_study(write_study(folder, models=[MINE]))).entries["a"]["parkinson"])
    assert [len({entry[model][0] for entry in seen}) for model in ("log_har", "mine")] == [1, 3]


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
def test_bad_imports_are_refused(folder, edit, changes, message):
    edit(pd.read_csv("r.csv", sep=";", decimal=",", dtype={"Origin": str})).to_csv("r.csv", index=False)
    with pytest.raises(VolgridError, match=message):
        make_plan(load_study(write_study(folder, models=[FROM_R], **changes)))


def test_the_audit_names_those_that_peek_and_passes_the_honest(folder):
    (folder / "peek.py").write_text(PEEKERS)
    models = [MINE, FROM_R, {"name": "next", "kind": "peek.py:Tomorrow"}, {"name": "mean", "kind": "peek.py:WholeMean"}]
    output = volgrid(folder, "audit", write_study(folder, models=models), ok=False)
    for line in ("mine: no look-ahead", "from_r: not tested", "next: peeks", "mean: peeks", "failed for next, mean"):
        assert line in output
    volgrid(folder, "audit", write_study(folder, models=[MINE]))
