"""Helpers for all tests: simulated prices and studies, and ways to run a study with and without Snakemake."""

import re
import runpy
import subprocess
import sys
from contextlib import chdir, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import yaml
from simulation import garch_bars

from volgrid.api.arguments import prepare
from volgrid.core.qlike import qlike
from volgrid.data.asset import Asset
from volgrid.data.cleaning import clean
from volgrid.data.estimators import Estimator
from volgrid.data.periods import check_asset, to_periods
from volgrid.data.series import variance_series
from volgrid.data.sessions import AsOf
from volgrid.engine.harness import walk_forward
from volgrid.engine.walk import WindowSpec
from volgrid.io.data_check import DataCheck
from volgrid.monitoring.update.updating import update
from volgrid.pipeline import job_log, locking
from volgrid.pipeline.outputs import FINISHED_MARKER
from volgrid.pipeline.plan import STORED_STUDY
from volgrid.pipeline.publishing import begin_run, end_run
from volgrid.pipeline.session import RunRequest, Session
from volgrid.pipeline.shards import FIT_JOBS
from volgrid.results.result_files import read_table as read_result
from volgrid.run.source_files import SourceFiles
from volgrid.run.walker import Walker
from volgrid.study.asset_entries import locate_asset

ROOT = Path(__file__).parents[1]
OHLC = ["time", "open", "high", "low", "close"]
VOLGRID = [sys.executable, "-m", "volgrid"]
TABLES_ONLY = ["--", "--until", "write_tables"]
# Any other job's script is named after its rule.
SCRIPTS = {f"fit_{runtime}": "fit_model" for runtime in FIT_JOBS}


def asset(**settings):
    return Asset.parse({"name": "test", **settings})


def table_of(source):
    """Return a file's one series, and what reading it found."""
    return SourceFiles().table(source)


def load_periods(source):
    """Return an asset's checked periods, and its data check."""
    table, check = table_of(source)
    return check_asset(table, source, check).periods_or_raise(), check


def read(path, **settings):
    """Return the cleaned bars of one or more files, and their data check."""
    source = asset(path=[str(file) for file in np.atleast_1d(path)], **settings)
    table, check = table_of(source)
    return clean(table, source, check), check


def periods_in(prices, **settings):
    """Return each asset's periods as a study would read them. Raise if any asset is refused."""
    data = prepare(prices, settings).data
    return {name: data.periods(name) for name in [*data.assets, *data.refused]}


def periods_of(bars, audit=None, **settings):
    """Return the periods of some bars. `audit` is a DataCheck that collects what is found, but nothing is refused."""
    source = asset(**settings)
    audit = audit or DataCheck()
    return to_periods(clean(bars, source, audit), source, audit)


@cache
def sp500():
    return load_periods(locate_asset(asset(sample="sp500"), Path()))[0]


def series_of(periods, kind):
    return variance_series(periods, Estimator(kind=kind))


def walk(model, periods, kind, **window_spec):
    """Return a model's walk on these periods, under the estimator of this kind."""
    return walk_forward(model, series_of(periods, kind), Estimator(kind=kind), WindowSpec(**window_spec))


def mean_qlike(result, series, horizon=1):
    """Return the mean QLIKE of a walk's forecasts of the single period `horizon` steps ahead."""
    tail = series.tail(len(result.paths) - horizon)
    forecasts = result.paths[:-horizon, horizon - 1]
    return qlike(tail["variance"].to_numpy(), forecasts, 0.1 * tail["typical"].to_numpy()).mean()


def write_prices(path, n=500, seed=0):
    """Write `n` simulated daily bars as CSV, and return them."""
    bars = garch_bars(n, seed)[OHLC]
    bars.to_csv(path, index=False)
    return bars


def write_study(folder, **changes):
    """Write a small study called `s`, which reads a.csv, and return its path."""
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
    """Run the command in a folder, check that it succeeds or fails as `ok` says, and return its output."""
    done = subprocess.run([*VOLGRID, *map(str, arguments)], cwd=folder, env=env, capture_output=True, text=True)
    # Progress lines appear only on a slow machine, so no test may depend on them.
    output = done.stdout + re.sub(r"(?m)^.*\| [\d:]+ so far\n", "", done.stderr)
    assert (done.returncode == 0) == ok, output
    assert "Traceback" not in output
    return output


def write_panel(path, symbols, n=500):
    """Write a long file of simulated assets, each with its own seed, and return its rows."""
    panel = pd.concat([garch_bars(n, seed)[OHLC].assign(symbol=symbol) for seed, symbol in enumerate(symbols)])
    panel.to_csv(path, index=False)
    return panel.reset_index(drop=True)


@contextmanager
def session_of(study_file, **options):
    """Open a study with its folder as the working directory, and without taking the lock."""
    with chdir(study_file.parent), mock.patch.object(locking, "hold_lock"):
        yield Session(RunRequest(study_file, **options))


def plan_of(study_file, **options):
    with session_of(study_file, **options) as session:
        return session.prepare(1)[1]


def run_script(job):
    """Run a job's script in this process, with what Snakemake would give it."""
    *_, model, estimator, name = Path(job.output).parts
    output_names = ["training", "forecasts", "proxy_history", "tables", "figures", "paper", "page"]
    snakemake = SimpleNamespace(
        input=SimpleNamespace(study=Path(*Path(job.output).parts[:2], STORED_STUDY), **job.inputs),
        output=SimpleNamespace(**dict.fromkeys(output_names, job.output)),
        params=SimpleNamespace(**job.params),
        wildcards=SimpleNamespace(model=model, estimator=estimator, portfolio=name.rpartition(".")[0]),
        resources=SimpleNamespace(gpu=0, attempts_left=1),
        log=[""],
    )
    script = SCRIPTS.get(job.rule, job.rule)
    with mock.patch.object(job_log, "logged", nullcontext):
        runpy.run_path(str(ROOT / "scripts" / f"{script}.py"), {"snakemake": snakemake})
    Path(job.output, FINISHED_MARKER).touch()


def do_jobs(plan, until="tabulate_regimes"):
    """Run the jobs whose outputs are missing, up to the last one whose rule starts with `until`. Return them."""
    jobs = list(plan.jobs.values())
    last = max(position for position, job in enumerate(jobs) if job.rule.startswith(until))
    missing = [job for job in jobs[: last + 1] if not Path(job.output).exists()]
    for job in missing:
        run_script(job)
    return missing


def run_jobs(study_file, refresh=False, **options):
    """Run a study as far as the tables, without Snakemake. Return the asset and kind of each walk that was made."""
    walks = []
    running_model = Walker._running_model

    def record_walk(walker):
        walks.append((walker.task.asset, Path(walker.task.leaf.kind).name))
        return running_model(walker)

    with session_of(study_file, **options) as session, mock.patch.object(Walker, "_running_model", record_walk):
        _, plan = session.prepare(1, refresh)
        begin_run(plan)
        do_jobs(plan)
        end_run(plan)
    return sorted(walks)


def run_update(study_file, day=None):
    with session_of(study_file, as_of=AsOf(is_update=True, day=day)) as session:
        return update(session, 1)


def table(folder, name):
    """Read a published table of the study `s`."""
    return read_result(folder / "results/s/tables" / f"{name}.csv")
