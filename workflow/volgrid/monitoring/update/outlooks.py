"""An update's forecasts: each walk goes on to the new bars, and only the outlook is made of it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from volgrid.core.errors import TOO_SHORT
from volgrid.core.processes import in_parallel
from volgrid.pipeline import forecast_jobs
from volgrid.pipeline.digests import model_source_digest
from volgrid.pipeline.forecast_files import ForecastFolders
from volgrid.pipeline.launching import run_snakemake
from volgrid.pipeline.plan import Job, Plan
from volgrid.pipeline.shards import UPDATE_SECONDS, update_batches
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.pipeline.walk_cache import WalkCache
from volgrid.portfolio.holdings.construction import Portfolio
from volgrid.portfolio.tables.constituents import KeptByCell
from volgrid.results.scores import Scores, kept_of, score
from volgrid.run.study_run import Run
from volgrid.run.walker import WalkOrFailure
from volgrid.run.walks import Task

# A user's code or a network's library may crash its process, so Snakemake runs these rules in an update too.
ISOLATED_RULES = ("fit_network", "fit_foundation", "fit_plugin")
LOG = "logs/update.log"


def outlook_scores(stored: StoredStudy, plan: Plan, cores: int, earlier: Mapping[str, Portfolio]) -> dict[str, Scores]:
    """By asset and portfolio. `earlier` has the last holdings of each portfolio that has traded since."""
    (stored.root / LOG).parent.mkdir(exist_ok=True)
    (stored.root / LOG).write_text("")
    forecasts, found = _forecast_apart(stored, plan, cores), dict[str, Scores]()
    batches = update_batches(stored.study, stored.data.assets, cores)
    for scores in in_parallel("Forecasting", partial(_of_assets, stored, forecasts), batches, cores):
        found |= scores
    books = [
        (replace(book, earlier=earlier.get(name)), kept_of(found[asset] for asset in book.needed if asset in found))
        for name, book in stored.data.portfolios.items()
    ]
    of_books = in_parallel("Portfolios", partial(_of_book, stored, forecasts), books, min(cores, len(batches)))
    found |= zip(stored.data.portfolios, of_books, strict=True)
    return {
        name: _without_waiting(stored, name, found[name]) for name in [*stored.data.assets, *stored.data.portfolios]
    }


def _forecast_apart(stored: StoredStudy, plan: Plan, cores: int) -> list[str]:
    """Run the jobs of the models that cannot go on one asset at a time in this process. Returns their outputs."""
    names = {stored.study.walk_names[leaf]: leaf for leaf in stored.study.leaves}
    forecasting = plan.of_rules("train_panel", "fit_builtin", *ISOLATED_RULES, "lend_history")
    needed = [job for job in forecasting if _model_of(job)[0] in names]
    isolated_models = {_model_of(job)[0] for job in needed if job.rule in ISOLATED_RULES}
    isolated = [job for job in needed if _model_of(job)[0] in isolated_models]
    panels = [job for job in needed if job not in isolated and names[_model_of(job)[0]].is_panel]
    targets = [job.output for job in isolated if not Path(job.output).exists()]
    if targets and (error := run_snakemake(plan, cores, targets).error):
        raise error
    for rule in ("train_panel", "fit_builtin", "lend_history"):
        missing = [job for job in panels if job.rule == rule and not Path(job.output).exists()]
        is_long = sum(job.needs.seconds - 1 for job in missing) > UPDATE_SECONDS
        in_parallel("Forecasting", partial(_run_panel_job, stored), missing, cores if is_long else 1)
    return [job.output for job in isolated + panels if job.rule != "train_panel"]


def _model_of(job: Job) -> tuple[str, str]:
    """The model and estimator of a forecasting job."""
    model, estimator, _ = Path(job.output).parts[-3:]
    return model, estimator


def _run_panel_job(stored: StoredStudy, job: Job) -> None:
    """Without Snakemake, whose processes would take longer to start than one new day takes to forecast."""
    saved = WalkCache(stored, *_model_of(job), job.params["source"])
    with _logged(stored):
        if job.rule == "train_panel":
            forecast_jobs.train_panel(saved, job.output)
        elif job.rule == "fit_builtin":
            forecast_jobs.forecast_shard(saved, job.params["assets"], job.inputs["training"], job.output)
        else:
            forecast_jobs.lend_history(saved, job.inputs["training"][0], job.inputs["forecasts"], job.output)


def _continuing_run(stored: StoredStudy, forecasts: list[str]) -> Run:
    """Its walks come from these outputs, or else go on from their saved states when they are needed."""
    folders = ForecastFolders(stored.study, forecasts)

    @cache
    def saved(model: str, estimator: str) -> WalkCache:
        return WalkCache(stored, model, estimator, model_source_digest(stored.leaf(model)))

    def walk(task: Task) -> WalkOrFailure:
        if task in folders:
            return folders.walk(task)
        return saved(stored.study.walk_names[task.leaf], task.estimator).walk(task)

    return Run(stored.study, stored.data, stored=walk)


def _of_assets(stored: StoredStudy, forecasts: list[str], assets: list[str]) -> dict[str, Scores]:
    run = _continuing_run(stored, forecasts)
    with _logged(stored):
        return {name: score(run, name, backtest=False) for name in assets}


def _of_book(stored: StoredStudy, forecasts: list[str], item: tuple[Portfolio, KeptByCell]) -> Scores:
    book, known = item
    run = replace(_continuing_run(stored, forecasts), data=replace(stored.data, portfolios={book.name: book}))
    with _logged(stored):
        return score(run, book.name, backtest=False, known=known)


@contextmanager
def _logged(stored: StoredStudy) -> Iterator[None]:
    """Keep the models' tracebacks and warnings off the screen."""
    with (stored.root / LOG).open("a") as log, redirect_stderr(log):
        yield


def _without_waiting(stored: StoredStudy, name: str, scores: Scores) -> Scores:
    """A young asset that some model serves has not failed, although the others must wait for its history."""
    facts, failures = stored.data.assets.get(name), pd.DataFrame(scores.tables["failures"])
    if not facts or facts.periods > stored.study.settings.min_train or "outlook" not in scores.tables:
        return scores
    failures = failures.loc[[reason.kind != TOO_SHORT for reason in failures["reason"]]]
    return Scores(scores.tables | {"failures": failures.to_dict("list")})
