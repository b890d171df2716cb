"""volgrid run"""

from collections.abc import Sequence

from volgrid.commands.progress import Progress
from volgrid.commands.shared import console, print_table, status
from volgrid.errors import VolgridError
from volgrid.evaluation.leaderboard import rivals
from volgrid.pipeline import store
from volgrid.pipeline.figures import load_findings
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.runner import run_plan
from volgrid.pipeline.session import Request, known_failures, start_run
from volgrid.pipeline.tidying import finish, out_of_date
from volgrid.report.failures import failure_lines, warning_lines
from volgrid.report.findings import Findings
from volgrid.report.verdict import answer
from volgrid.report.wording import listing


def run(request: Request, cores: int | None, snakemake_args: Sequence[str]) -> None:
    with Progress() as tell:
        plan = start_run(request, tell)
    left = sum(len(batch.tasks) for batch in plan.fit_batches.values() if batch.seconds)
    status.print(f"Study {plan.name}. Assets: {len(plan.assets)}. Cells: {plan.cells}. Fits to make or extend: {left}.")
    for line in failure_lines(known_failures(plan)):
        status.print(f"Left out: {line}")
    with Progress() as tell:
        jobs = run_plan(plan, cores, snakemake_args, tell)
    if jobs is None:
        return
    if not jobs:
        finish(plan)
    status.print(f"{jobs} jobs done." if jobs else "Nothing to do: everything is up to date.")
    tables = store.load(plan.summary) if plan.stage_marker("tables").exists() else {}
    if tables and (findings := load_findings(plan)):
        _summarise(findings)
    for line in warning_lines(tables["outlook"]) if tables else ():
        console.print(f"Warning: {line}", soft_wrap=False)
    _point_to_results(plan)
    if tables and len(tables["failures"]):
        logs = f"\nA model's traceback is in {plan.root}/logs/models/." if plan.has_failed_fits() else ""
        lines = "\n".join(failure_lines(tables["failures"]))
        raise VolgridError(f"part of the study failed, and is listed in tables/failures.csv:\n{lines}{logs}")
    report_stale(plan)


def report_stale(plan: Plan) -> None:
    """A scheduler must learn that a download failed, although the old prices gave a result."""
    if plan.stale:
        raise VolgridError(f"{listing(plan.stale)} could not be downloaded, so the earlier prices were used")


def _point_to_results(plan: Plan) -> None:
    has_report = plan.stage_marker("report").exists() and (plan.root / "report.html").exists()
    console.print(f"Results are in {plan.root}/{': open report.html, or see outlook.csv and tables/' * has_report}.")
    if stale := out_of_date(plan):
        console.print(f"Still from an earlier run, and out of date: {', '.join(stale)}.")


def _summarise(findings: Findings) -> None:
    rows = []
    for keys, board in findings.tables["rankings"].groupby(["estimator", "horizon"], sort=False):
        better = board.loc[board["versus_benchmark"] == "better", "model"]
        lists = (listing(names, 1) or "none" for names in (rivals(board), better))
        rows.append((*keys, board["model"].iloc[0], f"{board['qlike_ratio'].iloc[0]:.3f}", *lists))
    console.print()
    print_table(["Estimator", "Horizon", "Best model", "QLIKE ratio", "Its rivals", f"Beat {findings.benchmark}"], rows)
    for paragraph in answer(findings):
        console.print(f"\n{paragraph}", soft_wrap=False)
    console.print()
