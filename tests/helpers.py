import subprocess
import sys
from contextlib import chdir
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import yaml

from volgrid.api.folder import read_table as read_result
from volgrid.data.asset import Asset
from volgrid.data.cleaning import clean
from volgrid.data.estimators import Estimator
from volgrid.data.periods import load_periods, to_periods
from volgrid.data.series import variance_series
from volgrid.data.simulation import garch_bars
from volgrid.engine.harness import walk_forward
from volgrid.engine.walk import Protocol
from volgrid.io.data_check import DataCheck
from volgrid.io.old_reader import read_table
from volgrid.pipeline import session, tidying
from volgrid.pipeline.fitting import run_batches
from volgrid.pipeline.scoring import score_batch
from volgrid.pipeline.tables import write_tables
from volgrid.pipeline.updating import update
from volgrid.qlike import qlike
from volgrid.study.asset_entries import locate_asset

ROOT = Path(__file__).parents[1]
OHLC = ["time", "open", "high", "low", "close"]
VOLGRID = [sys.executable, "-m", "volgrid"]
TABLES_ONLY = ["--", "--until", "write_tables"]


def asset(**settings):
    return Asset.parse({"name": "test", **settings})


def read(path, **settings):
    """The cleaned bars of a file, and its audit."""
    source, audit = asset(path=[str(p) for p in np.atleast_1d(path)], **settings), DataCheck()
    return clean(read_table(source, audit), source, audit), audit


def periods_of(bars, audit=None, **settings):
    source, audit = asset(**settings), audit or DataCheck()
    return to_periods(clean(bars, source, audit), source, audit)


@cache
def sp500():
    return load_periods(locate_asset(asset(sample="sp500"), Path()))[0]


def series_of(periods, kind):
    return variance_series(periods, Estimator(kind=kind))


def walk(model, periods, kind, **protocol):
    return walk_forward(model, series_of(periods, kind), Estimator(kind=kind), Protocol(**protocol))


def mean_qlike(result, series, horizon=1):
    tail = series.tail(len(result.paths) - horizon)
    forecasts = result.paths[:-horizon, horizon - 1]
    return qlike(tail["variance"].to_numpy(), forecasts, 0.1 * tail["typical"].to_numpy()).mean()


def write_prices(path, n=500, seed=0):
    bars = garch_bars(n, seed)[OHLC]
    bars.to_csv(path, index=False)
    return bars


def write_study(folder, **changes):
    study = {
        "name": "s",
        "assets": ["a"],
        "estimators": ["parkinson"],
        "horizons": [1],
        "models": ["har"],
        "min_train": 200,
        "max_horizon": 5,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study | changes))
    return folder / "study.yaml"


def volgrid(folder, *arguments, ok=True, env=None):
    done = subprocess.run([*VOLGRID, *map(str, arguments)], cwd=folder, env=env, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == ok, output
    assert "Traceback" not in output
    return output


def write_panel(path, symbols, n=500):
    """A long file of simulated assets, each with its own seed."""
    panel = pd.concat([garch_bars(n, seed)[OHLC].assign(symbol=symbol) for seed, symbol in enumerate(symbols)])
    panel.to_csv(path, index=False)
    return panel.reset_index(drop=True)


def plan_of(study_file, **options):
    """The plan of a study file, made in its folder without taking the lock."""
    with chdir(study_file.parent), mock.patch.object(session, "hold_lock"):
        return session.start_run(session.Request(study_file, **options))


def run_jobs(study_file, **options):
    """Do a run's jobs as far as the tables, without Snakemake. Returns the plan."""
    plan = plan_of(study_file, **options)
    with chdir(study_file.parent):
        tidying.begin(plan)
        run_batches(plan, list(plan.fit_batches), cores=1)
        for batch in (name for name, batch in plan.score_batches.items() if batch.seconds):
            score_batch(plan, batch)
        write_tables(plan)
        plan.stage_marker("tables").parent.mkdir(parents=True, exist_ok=True)
        plan.stage_marker("tables").touch()
        tidying.finish(plan)
    return plan


def run_update(study_file):
    plan = plan_of(study_file)
    with chdir(study_file.parent):
        return update(plan, 1, lambda text: None)


def unfitted(plan):
    """The asset and kind of each walk that a plan still has to make."""
    batches = [batch for batch in plan.fit_batches.values() if batch.seconds]
    return sorted((task.asset, Path(task.leaf.kind).name) for batch in batches for task in batch.tasks)


def table(folder, name):
    return read_result(folder / "results/s/tables" / f"{name}.csv")
