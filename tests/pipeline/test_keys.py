"""Which fits a change invalidates. test_reruns.py shows that runs follow these keys."""

import json
import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest

from helpers import ROOT, do_jobs, plan_of, session_of, write_prices, write_study
from volgrid.core.errors import VolgridError
from volgrid.pipeline import digests
from volgrid.pipeline.plan import STAGES
from volgrid.pipeline.walk_cache import WalkCache, walk_folder
from volgrid.run.walks import Task

BASE = {"assets": ["a", "b"], "estimators": ["close", "parkinson"], "models": ["garch", "blend"]}
ALL = {(a, e, m) for a in BASE["assets"] for e in BASE["estimators"] for m in ["log_har", *BASE["models"]]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_prices(tmp_path / "a.csv")
    write_prices(tmp_path / "b.csv", seed=1)
    return tmp_path


def files(study_file):
    """What decides whether a saved walk serves each asset, estimator and model. Nothing is fitted."""
    places = {}

    def note_place(cache, task, data, write):
        places[task] = f"{walk_folder(cache.stored, cache._recipe, task.window_spec)} {data} {cache._code}"
        raise VolgridError("not fitted")

    with session_of(study_file) as opened, mock.patch.object(WalkCache, "_saved", note_place):
        stored, plan = opened.prepare(1)
        do_jobs(plan, until="fit_")
        shutil.rmtree("results/s/store/forecasts")
    return {
        (a, e, m): [places[Task(a, e, leaf, stored.study.settings.window_spec)] for leaf in spec.leaves]
        for a in stored.data.assets
        for e in stored.study.estimators
        for m, spec in stored.study.models.items()
    }


def stage_keys(study_file):
    plan = plan_of(study_file)
    return {stage: plan.stage_key(stage) for stage in STAGES}


def fits(folder, **changes):
    return files(write_study(folder, **BASE | changes))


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
    before, version = fits(folder), digests.library_version
    monkeypatch.setattr(digests, "library_version", lambda name: "99" if name == "arch" else version(name))
    after = fits(folder)
    assert refitted(before, after) == having("garch")


def test_source_files(folder):
    """A copy of the tree stands for a reinstall; then one file at a time is edited."""
    before, copy = fits(folder), folder / "copy"
    for part in ("workflow", "scripts", "data/published", "config"):
        shutil.copytree(ROOT / part, copy / part, copy_function=shutil.copy)
    code = (
        "import json, pathlib; from test_keys import files, stage_keys;"
        "study = pathlib.Path('study.yaml').resolve();"
        "print(json.dumps([list(files(study).items()), stage_keys(study)]))"
    )

    def after_editing(*files):
        for file in files:
            with (copy / "workflow/volgrid" / file).open("a") as source:
                source.write("\nEDITED = True\n")
        paths = copy / "workflow", ROOT / "tests", ROOT / "tests/pipeline", ROOT / "benchmarks"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        entries, stages = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))
        return {tuple(cell): keys for cell, keys in entries}, stages

    stages = stage_keys(folder / "study.yaml")
    after, new_stages = after_editing("report/templates/report.html")
    assert after == before
    assert {stage for stage in stages if stages[stage] != new_stages[stage]} == {"report"}
    assert after_editing("models/registry.py", "models/arima.py", "evaluation/mcs.py", "io/names.py")[0] == before
    assert refitted(before, after_editing("models/regression.py")[0]) == having("log_har")
    assert refitted(before, after_editing("engine/harness.py")[0]) == ALL
