"""Which fits a change invalidates. test_reruns.py shows that runs follow these keys."""

import json
import os
import shutil
import subprocess
import sys
from itertools import chain, product
from unittest import mock

import pytest

from helpers import ROOT, do_jobs, plan_of, session_of, write_prices, write_study
from volgrid.core.errors import VolgridError
from volgrid.pipeline import digests
from volgrid.pipeline.plan import STAGES
from volgrid.pipeline.walk_cache import WalkCache, walks_folder
from volgrid.run.walk_tasks import WalkTask

BASE = {"assets": ["a", "b"], "estimators": ["close", "parkinson"], "models": ["garch", "blend"]}
ALL = set(product(BASE["assets"], BASE["estimators"], ["log_har", *BASE["models"]]))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_prices(tmp_path / "a.csv")
    write_prices(tmp_path / "b.csv", seed=1)
    return tmp_path


def walk_keys(study_file):
    """Return, by asset, estimator and model, all that decides whether a saved walk is reused. Nothing is fitted."""
    keys = {}

    def record_key(cache, task, data_digest, write):
        folder = walks_folder(cache.stored, cache._settings_digest, task.window_spec)
        keys[task] = f"{folder} {data_digest} {cache._code_and_libraries_digest}"
        raise VolgridError("not fitted")

    with session_of(study_file) as session, mock.patch.object(WalkCache, "_find_or_write", record_key):
        stored, plan = session.prepare(1)
        do_jobs(plan, until="fit_")
        shutil.rmtree("results/s/store/forecasts")
    window_spec = stored.study.settings.window_spec
    return {
        (asset, estimator, model): [keys[WalkTask(asset, estimator, leaf, window_spec)] for leaf in spec.leaves]
        for asset in stored.data.assets
        for estimator in stored.study.estimators
        for model, spec in stored.study.models.items()
    }


def stage_keys(study_file):
    plan = plan_of(study_file)
    return {stage: plan.stage_key(stage) for stage in STAGES}


def fits(folder, **changes):
    return walk_keys(write_study(folder, **BASE | changes))


def refitted(before, after):
    return {walk for walk, keys in after.items() if keys not in before.values()}


def having(name):
    """Return the walks of the asset, estimator or model with this name."""
    return {walk for walk in ALL if name in walk}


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
def test_a_changed_setting_refits_only_what_depends_on_it(folder, changes, expected):
    assert refitted(fits(folder), fits(folder, **changes)) == expected


def test_a_changed_price_refits_what_uses_it_even_with_an_old_file_time(folder):
    before = fits(folder)
    bars = write_prices(folder / "a.csv")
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
    before = fits(folder)
    version = digests.library_version
    monkeypatch.setattr(digests, "library_version", lambda name: "99" if name == "arch" else version(name))
    after = fits(folder)
    assert refitted(before, after) == having("garch")


def test_a_plugin_that_imports_its_base_class_from_volgrid_follows_the_base_classes_libraries(folder, monkeypatch):
    (folder / "mine.py").write_text("import volgrid\n\n\nclass Mine(volgrid.Learner):\n    pass\n")
    models = [{"name": "mine", "kind": "mine.py:Mine"}]
    before = fits(folder, models=models)
    version = digests.library_version
    monkeypatch.setattr(digests, "library_version", lambda name: "99" if name == "keras" else version(name))
    assert {model for _, _, model in refitted(before, fits(folder, models=models))} == {"mine"}


def test_every_module_that_the_digests_name_exists():
    """A module that was renamed would silently drop out of the keys."""
    modules = {digests.SERIES_HARNESS, digests.PANEL_HARNESS, *digests.WALK_PACKAGES, *digests.WALK_RUNNERS}
    modules |= set(digests.EXPORTED_MODEL_MODULES)
    modules |= {*digests.RULE_RUNNERS, *digests.SCORING_MODULES, *chain(*digests.RULE_MODULES.values())}
    assert set(digests.code_dependencies(*modules, follow=()).files) == modules
    assert all(folder.is_dir() for folder in digests.RULE_FOLDERS.values())


def test_an_edited_source_file_reruns_only_what_imports_it(folder):
    """A copy of the tree stands for a reinstall; then one file at a time is edited."""
    before = fits(folder)
    copy = folder / "copy"
    for part in ("workflow", "scripts", "data/published", "config"):
        shutil.copytree(ROOT / part, copy / part, copy_function=shutil.copy)
    code = (
        "import json, pathlib; from test_keys import walk_keys, stage_keys;"
        "study = pathlib.Path('study.yaml').resolve();"
        "print(json.dumps([list(walk_keys(study).items()), stage_keys(study)]))"
    )

    def after_editing(*files):
        for file in files:
            with (copy / "workflow/volgrid" / file).open("a") as source:
                source.write("\nEDITED = True\n")
        paths = copy / "workflow", ROOT / "tests", ROOT / "tests/pipeline", ROOT / "benchmarks"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        entries, stages = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))
        return {tuple(walk): keys for walk, keys in entries}, stages

    stages = stage_keys(folder / "study.yaml")
    after, new_stages = after_editing("report/templates/report.html")
    assert after == before
    assert {stage for stage in stages if stages[stage] != new_stages[stage]} == {"report"}
    assert (
        after_editing("models/registry.py", "models/arima.py", "evaluation/mcs.py", "io/column_names.py")[0] == before
    )
    assert refitted(before, after_editing("models/regression.py")[0]) == having("log_har")
    assert refitted(before, after_editing("engine/harness.py")[0]) == ALL
