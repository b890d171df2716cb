"""Make an update's forecasts: continue each saved walk to the new prices, and compute only the outlook.

Built-in models run directly, since starting a Snakemake job would take longer than forecasting one new day. Networks
and users' plug-ins still run as Snakemake's jobs, because they may crash their process.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from volgrid.core.errors import TOO_SHORT
from volgrid.core.processes import parallel_map
from volgrid.pipeline import forecast_jobs
from volgrid.pipeline.digests import model_source_digest
from volgrid.pipeline.forecast_files import ForecastFolders
from volgrid.pipeline.launching import run_snakemake
from volgrid.pipeline.plan import Job, JobPlan
from volgrid.pipeline.shards import FIT_JOBS, MIN_PARALLEL_UPDATE_SECONDS, update_batches
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.pipeline.walk_cache import WalkCache
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.portfolio.tables.constituents import ForecastSummaries
from volgrid.results.scores import Scores, merge_constituents, score
from volgrid.run.study_run import Run
from volgrid.run.walk_tasks import WalkTask
from volgrid.run.walker import WalkOrFailure

# The rules that Snakemake runs even in an update.
ISOLATED_RULES = ("fit_network", "fit_foundation", "fit_plugin")
# The rules of a built-in model that learns from all assets at once, in the order in which they run.
PANEL_RULES = ("train_panel", "fit_builtin", "build_proxy_history")
# A job's estimated time includes this much for starting a process, which a direct call saves.
JOB_START_SECONDS = FIT_JOBS["builtin"].start_seconds
LOG = "logs/update.log"


def forecast_outlooks(
    stored: StoredStudy, plan: JobPlan, cores: int, before_trades: Mapping[str, Portfolio]
) -> dict[str, Scores]:
    """Give the outlook's tables by asset and portfolio.

    `before_trades` has each portfolio that has traded, as it was last issued. Today's VaR of those holdings splits
    the change in VaR into that from markets and that from trades.
    """
    (stored.root / LOG).parent.mkdir(exist_ok=True)
    (stored.root / LOG).write_text("")
    job_outputs = _run_forecast_jobs(stored, plan, cores)
    batches = update_batches(stored.study, stored.data.assets, cores)
    scores: dict[str, Scores] = {}
    for batch_scores in parallel_map("Forecasting", partial(_asset_outlooks, stored, job_outputs), batches, cores):
        scores |= batch_scores
    portfolio_inputs = [
        (
            replace(portfolio, last_issued=before_trades.get(name)),
            merge_constituents(scores[asset] for asset in portfolio.needed_assets if asset in scores),
        )
        for name, portfolio in stored.data.portfolios.items()
    ]
    portfolio_scores = parallel_map(
        "Portfolios", partial(_portfolio_outlook, stored, job_outputs), portfolio_inputs, min(cores, len(batches))
    )
    scores |= zip(stored.data.portfolios, portfolio_scores, strict=True)
    names = [*stored.data.assets, *stored.data.portfolios]
    return {name: _without_short_history_failures(stored, name, scores[name]) for name in names}


def _run_forecast_jobs(stored: StoredStudy, plan: JobPlan, cores: int) -> list[str]:
    """Run the jobs of the isolated models and of the panel models, and return their folders of forecasts."""
    specs = {stored.study.walk_names[leaf]: leaf for leaf in stored.study.leaves}
    jobs = [job for job in plan.jobs_of(*PANEL_RULES, *ISOLATED_RULES) if _model_of(job) in specs]
    isolated_models = {_model_of(job) for job in jobs if job.rule in ISOLATED_RULES}
    isolated_jobs = [job for job in jobs if _model_of(job) in isolated_models]
    panel_jobs = [job for job in jobs if job not in isolated_jobs and specs[_model_of(job)].is_panel]
    targets = [job.output for job in isolated_jobs if not Path(job.output).exists()]
    if targets and (error := run_snakemake(plan, cores, targets).error):
        raise error
    for rule in PANEL_RULES:
        pending = [job for job in panel_jobs if job.rule == rule and not Path(job.output).exists()]
        is_long = sum(job.needs.seconds - JOB_START_SECONDS for job in pending) > MIN_PARALLEL_UPDATE_SECONDS
        parallel_map("Forecasting", partial(_run_panel_job, stored), pending, cores if is_long else 1)
    return [job.output for job in isolated_jobs + panel_jobs if job.rule != "train_panel"]


def _model_of(job: Job) -> str:
    """Read the model's name from a forecasting job's output, which ends in `<model>/<estimator>/<key>`."""
    return Path(job.output).parts[-3]


def _run_panel_job(stored: StoredStudy, job: Job) -> None:
    """Do what the job's script would do, without Snakemake."""
    walk_cache = WalkCache(stored, _model_of(job), Path(job.output).parent.name, job.params["source"])
    with _stderr_to_log(stored):
        if job.rule == "train_panel":
            forecast_jobs.train_panel(walk_cache, job.output)
        elif job.rule == "fit_builtin":
            forecast_jobs.forecast_shard(walk_cache, job.params["assets"], job.inputs["training"], job.output)
        else:
            forecast_jobs.build_proxy_history(
                walk_cache, job.inputs["training"][0], job.inputs["forecasts"], job.output
            )


def _continuing_run(stored: StoredStudy, job_outputs: list[str]) -> Run:
    """Make a run that reads a walk from these jobs' outputs if it is there, and else continues the saved walk."""
    folders = ForecastFolders(stored.study, job_outputs)

    @cache
    def walk_cache(model: str, estimator: str) -> WalkCache:
        return WalkCache(stored, model, estimator, model_source_digest(stored.leaf(model)))

    def walk(task: WalkTask) -> WalkOrFailure:
        if task in folders:
            return folders.walk(task)
        return walk_cache(stored.study.walk_names[task.leaf], task.estimator).walk(task)

    return Run(stored.study, stored.data, find_stored_walk=walk)


def _asset_outlooks(stored: StoredStudy, job_outputs: list[str], assets: list[str]) -> dict[str, Scores]:
    run = _continuing_run(stored, job_outputs)
    with _stderr_to_log(stored):
        return {name: score(run, name, backtest=False) for name in assets}


def _portfolio_outlook(
    stored: StoredStudy, job_outputs: list[str], inputs: tuple[Portfolio, ForecastSummaries]
) -> Scores:
    portfolio, asset_forecasts = inputs
    data = replace(stored.data, portfolios={portfolio.name: portfolio})
    run = replace(_continuing_run(stored, job_outputs), data=data)
    with _stderr_to_log(stored):
        return score(run, portfolio.name, backtest=False, constituents=asset_forecasts)


@contextmanager
def _stderr_to_log(stored: StoredStudy) -> Iterator[None]:
    """Keep the models' tracebacks and warnings off the screen."""
    with (stored.root / LOG).open("a") as log, redirect_stderr(log):
        yield


def _without_short_history_failures(stored: StoredStudy, name: str, scores: Scores) -> Scores:
    """If some model forecasts a young asset, do not count it as a failure that other models need more history."""
    facts = stored.data.assets.get(name)
    if not facts or facts.periods > stored.study.settings.min_train or "outlook" not in scores.tables:
        return scores
    failures = pd.DataFrame(scores.tables["failures"])
    failures = failures.loc[[reason.kind != TOO_SHORT for reason in failures["reason"]]]
    return Scores(scores.tables | {"failures": failures.to_dict("list")})
