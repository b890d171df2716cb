"""The command `volgrid run`: plan a study, start Snakemake, and print the recommended models and their forecasts.

It exits with an error if any part of the study failed, although the rest is published.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.cli.outlook_display import MAX_SCREEN_ASSETS, headline_rows, print_forecasts, print_warnings
from volgrid.cli.terminal import console, print_table, status
from volgrid.core.errors import VolgridError
from volgrid.core.processes import available_cores
from volgrid.core.wording import format_count, join_names
from volgrid.evaluation.ranking import SLICE
from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.launching import run_snakemake
from volgrid.pipeline.outputs import FitReport
from volgrid.pipeline.plan import JobPlan
from volgrid.pipeline.publishing import end_run, out_of_date
from volgrid.pipeline.session import RunRequest, Session, known_failures
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.pipeline.table_files import stored_findings, stored_tables
from volgrid.report.causes import outlook_causes
from volgrid.report.findings import Findings
from volgrid.report.recommendations import (
    at_scored_horizons,
    describe_target,
    recommend_models,
    recommendation_sentence,
)
from volgrid.report.risk_verdict import recommended_backtests
from volgrid.results.scores import failure_lines

# So many rankings, each of one estimator and horizon, fit on a screen.
MAX_SCREEN_RANKINGS = 12


def run_study(request: RunRequest, cores: int | None, refresh: bool, snakemake_args: Sequence[str]) -> None:
    """Run the command. The prices are checked before Snakemake starts, so that bad data are reported at once."""
    stored, plan = Session(request).prepare(cores or available_cores(), refresh)
    pending_fits = sum(job.rule.startswith("fit_") and not Path(job.output).exists() for job in plan.jobs.values())
    assets = format_count(len(stored.data.assets), "asset")
    status.print(f"Study {plan.study_name}: {assets}, {format_count(pending_fits, 'forecasting job')} to run.")
    for line in failure_lines(known_failures(stored)):
        status.print(f"Not compared: {line}")
    outcome = run_snakemake(plan, cores, snakemake_args)
    if outcome.executed:
        end_run(plan)
    if outcome.error:
        raise outcome.error
    if outcome.executed:
        status.print(
            f"{outcome.jobs_done} jobs done." if outcome.jobs_done else "Nothing to do: everything is up to date."
        )
        _report_results(stored, plan)


def _report_results(stored: StoredStudy, plan: JobPlan) -> None:
    """Print the rankings and the outlook, and raise VolgridError if any part of the study failed."""
    folders = [folder for folder in plan.outputs("rank_models", "tabulate_regimes") if folder.exists()]
    tables = stored_tables(folders)
    if findings := stored_findings(stored, folders, ScoreFolders(stored, [])):
        _print_ranking(findings)
    if tables and len(rows := headline_rows(tables["outlook"].query("recommended"))):
        _print_outlook(rows, findings, tables["warnings"])
    has_report = (plan.outputs("write_report")[0] / "report.html").exists()
    console.print(f"Report: {plan.root}/report.html" if has_report else f"Results are in {plan.root}/.")
    if stale := out_of_date(plan):
        console.print(f"Still from an earlier run, and out of date: {', '.join(stale)}.")
    if len(tables.get("failures", ())):
        has_traceback = any(FitReport.read(Path(job.output)).is_worth_retrying for job in plan.jobs.values())
        logs = f"\nA model's traceback is in {plan.root}/logs/forecasts/." if has_traceback else ""
        lines = "\n".join(failure_lines(tables["failures"]))
        raise VolgridError(f"part of the study failed, and is listed in tables/failures.csv:\n{lines}{logs}")
    # A scheduler must learn that a download failed, although the old prices gave a result.
    if stored.data.failed_downloads:
        raise VolgridError(failed_download_message(stored.data.failed_downloads))


def failed_download_message(assets: Iterable[str]) -> str:
    return f"{join_names(assets)} could not be downloaded, so the earlier prices were used"


def _print_ranking(findings: Findings) -> None:
    """Print the recommended model for each estimator and horizon, and one sentence of advice."""
    scored, benchmark = at_scored_horizons(recommend_models(findings)), findings.benchmark_label
    if not scored:
        return
    console.print(
        f"\nError ratio: the {findings.loss_label} error in forecasting {describe_target(findings)}, divided by that "
        f"of the benchmark, {benchmark}. Under 1 is better.\n",
        soft_wrap=False,
    )
    rows = [
        (
            findings.label(advice.estimator),
            advice.horizon_label,
            findings.label(advice.model),
            "" if advice.ratio is None else f"{advice.ratio:.3f}",
            advice.versus_benchmark,
        )
        for advice in scored[:MAX_SCREEN_RANKINGS]
    ]
    print_table(["Estimator", "Horizon", "Recommended", "Error ratio", f"Against {benchmark}"], rows)
    if len(scored) > len(rows):
        console.print(f"The report has {len(scored) - len(rows)} more rankings.")
    estimator = scored[0].estimator
    sentence = recommendation_sentence(findings, at_scored_horizons(scored, estimator))
    if len({advice.estimator for advice in scored}) > 1:
        sentence = f"For {findings.label(estimator)}, {sentence[0].lower()}{sentence[1:]}"
    console.print(f"\n{sentence}\n", soft_wrap=False)


def _print_outlook(rows: pd.DataFrame, findings: Findings | None, warnings: pd.DataFrame) -> None:
    """Print the next forecasts with the results of their VaR backtests, and the warnings."""
    causes = outlook_causes(warnings, rows)
    is_portfolio = rows["asset"].isin(findings.portfolios if findings else [])
    if findings:
        results = recommended_backtests(findings)[[*SLICE, "level", "var_outcome"]]
        backtests = rows.merge(results, how="left")["var_outcome"].fillna("").to_numpy()
        labels = (
            rows["asset"].map(findings.asset_label).where(rows["asset"].isin(list(findings.assets)), rows["symbol"])
        )
        rows = rows.assign(backtest=backtests, symbol=labels, model=rows["model"].map(findings.label))
    # The highest percentiles are shown first, so a long list of assets cannot hide a portfolio.
    print_forecasts(rows.assign(percentile=rows["percentile"].mask(is_portfolio, np.inf)), MAX_SCREEN_ASSETS)
    print_warnings(causes, rows, fit_screen=True)
