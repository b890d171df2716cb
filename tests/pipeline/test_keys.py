"""Which fits a change invalidates. test_reruns.py shows that runs follow these keys."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from helpers import ROOT, manifest_of, write_prices, write_study
from volgrid.errors import VolgridError
from volgrid.pipeline import digests
from volgrid.pipeline.manifest import STAGES
from volgrid.pipeline.walk_cache import WalkCache
from volgrid.run.walks import Task, make_walks

BASE = {"assets": ["a", "b"], "estimators": ["close", "parkinson"], "models": ["garch", "blend"]}
ALL = {(a, e, m) for a in BASE["assets"] for e in BASE["estimators"] for m in ["log_har", *BASE["models"]]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_prices(tmp_path / "a.csv")
    write_prices(tmp_path / "b.csv", seed=1)
    return tmp_path


def files(manifest):
    """Where the cache keeps the walks of each asset, estimator and model. Nothing is fitted."""
    places = {}

    def note_place(cache, task, series, walk):
        places[task] = str(cache.place(task, series))
        raise VolgridError("not fitted")

    for job in manifest.of_kind("forecasts"):
        for task in job.walks.tasks:
            make_walks(manifest.study, manifest.data, task, partial(note_place, WalkCache(manifest, job.walks)))
    protocol = manifest.study.settings.protocol
    return {
        (a, e, m): [places[Task(a, e, leaf, protocol)] for leaf in entrant.leaves]
        for a in manifest.data.assets
        for e in manifest.study.estimators
        for m, entrant in manifest.study.models.items()
    }


def stage_keys(manifest):
    return {stage: manifest.stage(stage).key for stage in STAGES}


def fits(folder, **changes):
    return files(manifest_of(write_study(folder, **BASE | changes)))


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
    digests.source_digest.cache_clear()
    after = fits(folder)
    digests.source_digest.cache_clear()
    assert refitted(before, after) == having("garch")


def test_source_files(folder):
    """A copy of the tree stands for a reinstall; then one file at a time is edited."""
    before, copy = fits(folder), folder / "copy"
    for part in ("workflow", "data/published", "config"):
        shutil.copytree(ROOT / part, copy / part, copy_function=shutil.copy)
    code = (
        "import json, pathlib; from test_keys import files, manifest_of, stage_keys;"
        "manifest = manifest_of(pathlib.Path('study.yaml').resolve());"
        "print(json.dumps([list(files(manifest).items()), stage_keys(manifest)]))"
    )

    def after_editing(*files):
        for file in files:
            with (copy / "workflow/volgrid" / file).open("a") as source:
                source.write("\nEDITED = True\n")
        paths = copy / "workflow", ROOT / "tests", ROOT / "tests/pipeline", ROOT / "benchmarks"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        entries, stages = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))
        return {tuple(cell): keys for cell, keys in entries}, stages

    stages = stage_keys(manifest_of(folder / "study.yaml"))
    after, new_stages = after_editing("report/templates/report.html")
    assert after == before
    assert {stage for stage in stages if stages[stage] != new_stages[stage]} == {"report"}
    assert after_editing("models/registry.py", "models/arima.py", "evaluation/mcs.py", "io/names.py")[0] == before
    assert refitted(before, after_editing("models/regression.py")[0]) == having("log_har")
    assert refitted(before, after_editing("engine/harness.py")[0]) == ALL
