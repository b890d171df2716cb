"""Runs a study in memory, on one core or several, for the Python functions such as `volgrid.backtest`.

It takes the place of the Snakemake workflow and its store of files. A walk is one model's walk-forward run on one
series, and a task names a walk.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config

from volgrid.core.errors import VolgridError
from volgrid.core.progress import progress
from volgrid.results.scores import Scores, score
from volgrid.run.study_run import Run
from volgrid.run.walk_tasks import tasks_for_asset
from volgrid.run.walker import make_walks

# The walks of this many assets are computed together. More keep many cores busier, but take more memory.
ASSETS_PER_BATCH = 32
Result = TypeVar("Result")


def for_each_asset(run: Run, work: Callable[[Run, str], Result], cores: int, keep_walks: bool) -> dict[str, Result]:
    """Compute every asset's walks, call `work` on each asset, and return the results by asset.

    `work` receives a `Run` that holds only that asset, and the asset's name. The asset's walks are then freed, unless
    `keep_walks` leaves them in `run.walks` for the portfolios.
    """
    if isinstance(cores, bool) or not isinstance(cores, int) or cores < 1:
        raise VolgridError(f"cores must be a whole number of 1 or more (got {cores!r})")
    study, data = run.study, run.data
    assets = list(data.assets)
    tasks = {asset: tasks_for_asset(study, data, asset) for asset in assets}
    # A model that learns from all assets at once has one shared task, which has no asset and computes all its walks.
    step_count = len({task.shared for asset in assets for task in tasks[asset]}) + len(assets)
    take_walk = run.walks.__getitem__ if keep_walks else run.walks.pop
    results = {}
    with parallel_config("loky", inner_max_num_threads=1), progress("Forecasting", total=step_count) as bar:
        parallel = Parallel(cores, return_as="generator", max_nbytes=None)
        for first in range(0, len(assets), ASSETS_PER_BATCH):
            batch = assets[first : first + ASSETS_PER_BATCH]
            pending = dict.fromkeys(task.shared for asset in batch for task in tasks[asset] if task not in run.walks)
            # Each process is sent only the data that its task reads.
            task_data = {task: data.only(task.asset) if task.asset else data for task in pending}
            for walks in parallel(delayed(make_walks)(study, task_data[task], task) for task in pending):
                run.walks.update(walks)
                bar.update()
            asset_runs = {
                asset: Run(study, data.only(asset), {task: take_walk(task) for task in tasks[asset]}) for asset in batch
            }
            batch_results = parallel(delayed(work)(asset_runs[asset], asset) for asset in batch)
            for asset, result in zip(batch, batch_results, strict=True):
                results[asset] = result
                bar.update()
    return results


def all_scores(run: Run, cores: int, backtest: bool) -> dict[str, Scores]:
    """Score every asset and then every portfolio. Without `backtest`, only their latest forecasts are computed."""
    scores = for_each_asset(run, partial(score, backtest=backtest), cores, keep_walks=bool(run.data.portfolios))
    return scores | {name: score(run, name, backtest) for name in progress("Portfolios", run.data.portfolios)}
