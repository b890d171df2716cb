"""The workflow under Snakemake by itself: alone, included in a user's Snakefile, and as a module."""

import json
import os
import signal
import subprocess
import sys
import time

import jsonschema
import pandas as pd
import pytest
import yaml

from helpers import ROOT, run_jobs, table, volgrid, write_prices, write_study
from volgrid.cli.schema import study_schema
from volgrid.io.yaml_text import read_yaml

SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "2"]
INCLUDING = """
from volgrid.resources import bundled

rule all:
    input: "joined.csv"

include: bundled("Snakefile")

rule join:
    input: "results/s/tables/mine.csv", "results/s/tables/losses.csv", "results/s/forecasts/a/parkinson/h1/har.parquet"
    output: "joined.csv"
    shell: "cat {input[0]} {input[1]} > {output}; cp {input[2]} cell.parquet"
"""
MODULE = """
from volgrid.resources import bundled

module volgrid:
    snakefile: str(bundled("Snakefile"))
    config: {"study": "study.yaml"}

use rule * from volgrid as volgrid_*
"""
MODELS = """
import pathlib, time
from volgrid.models.baselines import Ewma

class Broken(Ewma):
    def fit(self, history, previous):
        raise ArithmeticError("the matrix is singular")

class Waiting(Ewma):
    def fit(self, history, previous):
        pathlib.Path("waiting").touch()
        while not pathlib.Path("open").exists():
            time.sleep(0.05)
        return super().fit(history, previous)
"""


@pytest.fixture
def folder(tmp_path):
    write_prices(tmp_path / "a.csv")
    (tmp_path / "models.py").write_text(MODELS)
    return tmp_path


def snakemake(folder, *arguments, ok=True):
    done = subprocess.run([*SNAKEMAKE, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert (done.returncode == 0) == ok, done.stderr
    return done.stdout + done.stderr


def test_an_included_workflow_feeds_a_users_rule_and_is_never_stale(folder):
    run_jobs(write_study(folder))
    (folder / "results/s/tables/mine.csv").write_text("own\n")
    (folder / "Snakefile").write_text(INCLUDING)
    before = pd.read_parquet(folder / "results/s/forecasts/a/parkinson/h1/har.parquet")
    (folder / "loss.py").write_text("def gap(realized, forecast):\n    return (realized - forecast) ** 2")
    write_study(folder, models=[{"name": "har", "lags": [2]}], loss="loss.py:gap")
    config = ["--config", "study=study.yaml", "results=elsewhere"]
    snakemake(folder, *config)
    joined = (folder / "joined.csv").read_text()
    assert joined.startswith("own\nasset,") and "gap" in joined
    assert (pd.read_parquet(folder / "cell.parquet")["forecast"] != before["forecast"]).all()
    assert "Nothing to be done" in snakemake(folder, *config)

    (folder / "loss.py").write_text("def gap(realized, forecast):\n    return (realized - forecast) ** 4")
    assert "fit_builtin" not in snakemake(folder, *config)
    assert (folder / "joined.csv").read_text() != joined


def test_as_a_module_a_failing_model_fails_the_run_after_all_else_is_published(folder):
    run_jobs(write_study(folder))
    (folder / "Snakefile").write_text(MODULE)
    (folder / "results/s/OUT_OF_DATE.txt").touch()
    write_study(folder, models=["har", {"name": "broken", "kind": "models.py:Broken"}])
    assert "Warning: the results lack" in snakemake(folder, "results/s/tables/losses.csv")
    assert "Error: part of the study failed" in snakemake(folder, ok=False)
    assert table(folder, "failures")["model"].tolist() == ["broken"]
    assert (folder / "results/s/report.html").exists() and not (folder / "results/s/OUT_OF_DATE.txt").exists()


def test_an_included_workflow_resumes_after_kill_9(folder):
    run_jobs(write_study(folder))
    (folder / "Snakefile").write_text(INCLUDING)
    write_study(folder, models=["har", {"name": "slow", "kind": "models.py:Waiting"}])
    arguments = ["run_study", "--until", "write_tables", "--config", "study=study.yaml"]
    first = subprocess.Popen([*SNAKEMAKE, *arguments], cwd=folder, start_new_session=True, stderr=subprocess.DEVNULL)
    while not (folder / "waiting").exists():
        assert first.poll() is None
        time.sleep(0.05)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    (folder / "open").touch()
    # Snakemake may not yet have noted that a job was over.
    next(folder.glob("results/s/store/forecasts/builtin/har/*/*/.snakemake_timestamp")).unlink()
    snakemake(folder, "--unlock", *arguments[3:])
    snakemake(folder, *arguments)
    assert "slow" in set(table(folder, "losses")["model"])


def test_a_mistaken_target_is_named_without_advice_to_resume(folder):
    run_jobs(write_study(folder))
    causes = {"results/s/tables/loses.csv": "did you mean tables/losses.csv", "other.csv": "No rule to produce"}
    for target, cause in causes.items():
        output = volgrid(folder, "run", "study.yaml", "--", target, ok=False)
        assert cause in output and "resumes" not in output


def test_bad_prices_get_a_plain_error(folder):
    (folder / "a.csv").write_text("date,close\n2020-01-02,1\n2020-01-03,about 2\n")
    output = snakemake(folder, "-s", ROOT / "Snakefile", "--configfile", write_study(folder), ok=False)
    assert "Error: " in output and "about 2" in output and "Traceback" not in output


@pytest.mark.parametrize("name", ["classical", "networks", "foundation"])
def test_the_conda_environments_have_the_same_pins_as_pip(name):
    pins = {
        line for file in ("requirements", "foundation") for line in (ROOT / f"envs/{file}.txt").read_text().split("\n")
    }
    assert set(yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())["dependencies"][-1]["pip"]) <= pins


def test_the_schema_takes_every_bundled_study_and_finds_mistakes():
    validator = jsonschema.Draft7Validator(json.loads(study_schema()))
    for file in [*ROOT.glob("config/*.yaml"), *ROOT.glob("benchmarks/*.yaml")]:
        validator.validate(read_yaml(file.read_bytes()))
    mistakes = [
        {"horizon": [1]},
        {"target": "last"},
        {"models": ["garhc"]},
        {"estimators": "parkinsn"},
        {"assets": [{"name": "a", "strat": "2020-01-01"}]},
        {"models": [{"name": "lstm", "unit": 8}]},
        {"risk": {"level": [0.01]}},
    ]
    assert not [keys for keys in mistakes if validator.is_valid({"name": "s", "assets": ["a"]} | keys)]
    assert validator.is_valid({"name": "s", "assets": "a", "models": [{"name": "lstm", "kind": "a.py:B", "depth": 2}]})
