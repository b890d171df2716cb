"""Which fits a change invalidates. test_reruns.py shows that runs follow these keys."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from helpers import ROOT, write_prices, write_study
from volgrid.api.walks import Task
from volgrid.pipeline import sources
from volgrid.pipeline.planning import make_plan
from volgrid.study import load_study

BASE = {"assets": ["a", "b"], "estimators": ["close", "parkinson"], "models": ["garch", "blend"]}
ALL = {(a, e, m) for a in BASE["assets"] for e in BASE["estimators"] for m in ["log_har", *BASE["models"]]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_prices(tmp_path / "a.csv")
    write_prices(tmp_path / "b.csv", seed=1)
    return tmp_path


def files(plan):
    """The stored walks of each asset, estimator and model."""
    protocol = plan.study.settings.protocol
    return {
        (a, e, m): [str(plan.walks[Task(a, e, leaf, protocol)].file).rpartition("-")[0] for leaf in entrant.leaves]
        for a in plan.assets
        for e in plan.study.estimators
        for m, entrant in plan.study.models.items()
    }


def fits(folder, **changes):
    return files(make_plan(load_study(write_study(folder, **BASE | changes))))


def refitted(before, after):
    return {cell for cell, keys in after.items() if keys not in before.values()}


def having(word):
    return {cell for cell in ALL if word in cell}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"horizons": [1, 2, 5]}, set()),
        ({"test_start": "2002-01-01", "target": "mean", "dm_test": "classic"}, set()),
        ({"assets": ["b", {"name": "renamed", "path": "a.csv"}], "models": [{"name": "g", "kind": "garch"}]}, set()),
        ({"models": [{"name": "garch", "refit_every": 22}, "blend"]}, set()),
        ({"models": [{"name": "garch", "refit_every": 5}, "blend"]}, having("garch")),
        ({"assets": ["a", {"name": "b", "end": "2002-10-01"}]}, having("b")),
        ({"assets": [{"name": "a", "predictors": [{"name": "b"}]}, "b"]}, having("a") & having("blend")),
        ({"window": 200}, ALL),
    ],
)
def test_settings(folder, changes, expected):
    assert refitted(fits(folder), fits(folder, **changes)) == expected


def test_a_changed_price_refits_what_uses_it_even_with_an_old_file_time(folder):
    before, bars = fits(folder), write_prices(folder / "a.csv")
    bars.loc[300, "high"] *= 1.01
    bars.to_csv(folder / "a.csv", index=False)
    os.utime(folder / "a.csv", (0, 0))
    assert refitted(before, fits(folder)) == having("a") & (having("parkinson") | having("blend"))


def test_the_same_prices_in_another_form_refit_nothing(folder):
    before = fits(folder)
    write_prices(folder / "a.csv").iloc[::-1].to_csv(folder / "a.csv", index=False, sep=";", decimal=",")
    assert fits(folder) == before


def test_another_seed_adds_one_fit(folder):
    one, two = (
        fits(folder, models=[{"name": "lstm", "seeds": n, "lookback": 9}])["a", "close", "lstm"] for n in (1, 2)
    )
    assert (two[:1], len(set(two))) == (one, 2)


def test_a_new_library_version_refits_its_users(folder, monkeypatch):
    before, version = fits(folder), sources.library_version
    monkeypatch.setattr(sources, "library_version", lambda name: "99" if name == "arch" else version(name))
    sources.source_digest.cache_clear()
    after = fits(folder)
    sources.source_digest.cache_clear()
    assert refitted(before, after) == having("garch")


def test_source_files(folder):
    """A copy of the tree stands for a reinstall; then one file at a time is edited."""
    before, copy = fits(folder), folder / "copy"
    for part in ("workflow", "data/published", "config"):
        shutil.copytree(ROOT / part, copy / part, copy_function=shutil.copy)
    code = (
        "import json, pathlib; from volgrid.study import load_study; from volgrid.pipeline.planning import make_plan;"
        "from test_keys import files; plan = make_plan(load_study(pathlib.Path('study.yaml')));"
        "print(json.dumps([list(files(plan).items()), plan.stage_keys]))"
    )

    def after_editing(*files):
        for file in files:
            with (copy / "workflow/volgrid" / file).open("a") as source:
                source.write("\nEDITED = True\n")
        environment = os.environ | {"PYTHONPATH": f"{copy / 'workflow'}:{ROOT / 'tests'}"}
        entries, stages = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))
        return {tuple(cell): keys for cell, keys in entries}, stages

    stages = make_plan(load_study(folder / "study.yaml")).stage_keys
    after, new_stages = after_editing("report/templates/report.html")
    assert after == before
    assert {stage for stage in stages if stages[stage] != new_stages[stage]} == {"report"}
    assert after_editing("models/registry.py", "models/arima.py", "evaluation/mcs.py")[0] == before
    assert refitted(before, after_editing("models/regression.py")[0]) == having("log_har")
    assert refitted(before, after_editing("engine/harness.py")[0]) == ALL
