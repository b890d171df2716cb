"""A run whose walks are in memory, on one core or several."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config

from volgrid.core.errors import VolgridError
from volgrid.core.progress import progress
from volgrid.results.scores import Scores, score
from volgrid.run.study_run import Run
from volgrid.run.walker import make_walks
from volgrid.run.walks import tasks_of

# The assets whose walks are held at a time.
BATCH = 32
T = TypeVar("T")


def for_each_asset(run: Run, work: Callable[[Run, str], T], cores: int, keep_walks: bool) -> dict[str, T]:
    """Make every asset's walks, and do the `work` on them. With `keep_walks` they stay in the run, as for a book."""
    if isinstance(cores, bool) or not isinstance(cores, int) or cores < 1:
        raise VolgridError(f"cores must be a whole number of 1 or more (got {cores!r})")
    study, data, names, done = run.study, run.data, list(run.data.assets), {}
    tasks = {name: tasks_of(study, data, name) for name in names}
    steps = len({task.shared for own in tasks.values() for task in own}) + len(names)
    with parallel_config("loky", inner_max_num_threads=1), progress("Forecasting", total=steps) as bar:
        parallel = Parallel(cores, return_as="generator", max_nbytes=None)
        for batch in (names[first : first + BATCH] for first in range(0, len(names), BATCH)):
            wanted = dict.fromkeys(task.shared for name in batch for task in tasks[name] if task not in run.walks)
            needed = {task: data.only(task.asset) if task.asset else data for task in wanted}
            for walks in parallel(delayed(make_walks)(study, own, task) for task, own in needed.items()):
                run.walks.update(walks)
                bar.update()
            take = run.walks.__getitem__ if keep_walks else run.walks.pop
            alone = {name: Run(study, data.only(name), {task: take(task) for task in tasks[name]}) for name in batch}
            for name, result in zip(batch, parallel(delayed(work)(alone[name], name) for name in batch), strict=True):
                done[name] = result
                bar.update()
    return done


def all_scores(run: Run, cores: int, backtest: bool) -> dict[str, Scores]:
    scores = for_each_asset(run, partial(score, backtest=backtest), cores, keep_walks=bool(run.data.portfolios))
    return scores | {name: score(run, name, backtest) for name in progress("Portfolios", run.data.portfolios)}
