"""volgrid run"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from volgrid.cli.terminal import (
    SCREEN_ROWS,
    SCREEN_WARNINGS,
    console,
    first_rows,
    print_rows,
    print_table,
    print_warnings,
    status,
    symbols_of,
)
from volgrid.errors import VolgridError
from volgrid.evaluation.ranking import SLICE
from volgrid.pipeline import workers
from volgrid.pipeline.digests import runs_user_code
from volgrid.pipeline.forecast_files import is_settled
from volgrid.pipeline.jobs import stored_findings, summary
from volgrid.pipeline.launching import run_snakemake
from volgrid.pipeline.publishing import out_of_date
from volgrid.pipeline.session import Request, Session, known_failures
from volgrid.pipeline.workers import available_cores
from volgrid.report.answer import advices, compared, recommendation, target_words
from volgrid.report.causes import outlook_causes
from volgrid.report.findings import Findings
from volgrid.report.risk_verdict import recommended_backtests
from volgrid.run.scores import failure_lines
from volgrid.wording import counted, listing

# The rankings that fit on a screen.
SCREEN_RANKINGS = 12


def start_session(request: Request, cores: int) -> Session:
    session = Session.of(request)
    # A plug-in has been run by now, and may have started a library that cannot be forked.
    if not any(map(runs_user_code, session.study.leaves)):
        workers.fork(cores)
    return session


def run_study(request: Request, cores: int | None, refresh: bool, snakemake_args: Sequence[str]) -> None:
    """The manifest is made before Snakemake starts, so that bad data are named at once and a query sees the grid."""
    session = start_session(request, cores or available_cores())
    manifest = session.write_manifest(cores or available_cores(), refresh)
    manifest.data.refuse_unread()
    name, assets = manifest.study.settings.name, len(manifest.data.assets)
    left = sum(not job.output.exists() for job in manifest.of_kind("forecasts"))
    status.print(f"Study {name}: {counted(assets, 'asset')}, {counted(left, 'forecasting job')} to run.")
    for line in failure_lines(known_failures(manifest)):
        status.print(f"Not compared: {line}")
    jobs = run_snakemake(session, cores, snakemake_args)
    if jobs is None:
        return
    if not jobs:
        session.finish()
    status.print(f"{jobs} jobs done." if jobs else "Nothing to do: everything is up to date.")
    tables = summary(manifest)
    if findings := stored_findings(manifest, tables):
        _print_ranking(findings)
    if tables and len(rows := first_rows(tables["outlook"].query("recommended"))):
        _print_outlook(rows, findings, tables["warnings"])
    has_report = (manifest.stage("report").output / "report.html").exists()
    console.print(f"Report: {session.root}/report.html" if has_report else f"Results are in {session.root}/.")
    if stale := out_of_date(manifest):
        console.print(f"Still from an earlier run, and out of date: {', '.join(stale)}.")
    if len(tables.get("failures", ())):
        raised = not all(is_settled(job.output) for job in manifest.of_kind("forecasts"))
        logs = f"\nA model's traceback is in {session.root}/logs/forecasts/." * raised
        lines = "\n".join(failure_lines(tables["failures"]))
        raise VolgridError(f"part of the study failed, and is listed in tables/failures.csv:\n{lines}{logs}")
    # A scheduler must learn that a download failed, although the old prices gave a result.
    if manifest.data.stale:
        raise VolgridError(not_downloaded(manifest.data.stale))


def not_downloaded(assets: Iterable[str]) -> str:
    return f"{listing(assets)} could not be downloaded, so the earlier prices were used"


def _print_ranking(findings: Findings) -> None:
    """The recommended model for each estimator and horizon, and one line of advice."""
    scored, benchmark = compared(advices(findings)), findings.benchmark_label
    if not scored:
        return
    console.print(
        f"\nError ratio: the {findings.loss_label} error in forecasting {target_words(findings)}, divided by that of "
        f"the benchmark, {benchmark}. Under 1 is better.\n",
        soft_wrap=False,
    )
    rows = [
        (
            findings.label(advice.estimator),
            advice.span,
            findings.label(advice.model),
            "" if advice.ratio is None else f"{advice.ratio:.3f}",
            advice.versus_benchmark,
        )
        for advice in scored[:SCREEN_RANKINGS]
    ]
    print_table(["Estimator", "Horizon", "Recommended", "Error ratio", f"Against {benchmark}"], rows)
    if len(scored) > len(rows):
        console.print(f"The report has {len(scored) - len(rows)} more rankings.")
    estimator = scored[0].estimator
    advice = recommendation(findings, compared(scored, estimator))
    several = len({own.estimator for own in scored}) > 1
    console.print(f"\n{f'For {findings.label(estimator)}, u{advice[1:]}' if several else advice}\n", soft_wrap=False)


def _print_outlook(rows: pd.DataFrame, findings: Findings | None, warnings: pd.DataFrame) -> None:
    """The next forecasts with their backtests, and the warnings. A long list of assets cannot hide a portfolio."""
    causes, is_portfolio = outlook_causes(warnings, rows), rows["asset"].isin(findings.portfolios if findings else [])
    if findings:
        results = recommended_backtests(findings)[[*SLICE, "level", "var_result"]]
        backtests = rows.merge(results, how="left")["var_result"].fillna("").str.partition(" (")[0].to_numpy()
        labels = (
            rows["asset"].map(findings.asset_label).where(rows["asset"].isin(list(findings.assets)), rows["symbol"])
        )
        rows = rows.assign(backtest=backtests, symbol=labels, model=rows["model"].map(findings.label))
    print_rows(rows.assign(percentile=rows["percentile"].mask(is_portfolio, np.inf)), SCREEN_ROWS)
    print_warnings(causes, symbols_of(rows), SCREEN_WARNINGS)
