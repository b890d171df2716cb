"""volgrid run"""

from collections.abc import Sequence
from pathlib import Path

from volgrid.commands.shared import console, print_table, status
from volgrid.pipeline.figures import load_findings
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.runner import run_plan
from volgrid.pipeline.session import start_run
from volgrid.report.verdict import answer, listing, rivals
from volgrid.study import find_study, load_study


def run(name: str, cores: int | None, data_dir: Path | None, refresh: bool, snakemake_args: Sequence[str]) -> None:
    plan = start_run(load_study(find_study(name), data_dir), refresh)
    status.print(f"Study {plan.name}: {len(list(plan.cells()))} cells from {len(plan.fits)} fits.")
    jobs = run_plan(plan, cores, snakemake_args, status)
    if jobs is None:
        return
    status.print(f"{jobs} jobs done." if jobs else "Nothing to do: everything is up to date.")
    if plan.receipt("tables").exists():
        _summarise(plan)
    report = ": open report.html, or see tables/ and figures/" if plan.receipt("report").exists() else ""
    console.print(f"Results are in {plan.root}/{report}.")


def _summarise(plan: Plan) -> None:
    findings = load_findings(plan)
    rows = [
        (*keys, board["model"].iloc[0], f"{board['qlike_ratio'].iloc[0]:.3f}", listing(rivals(board)) or "none")
        for keys, board in findings.tables["rankings"].groupby(["estimator", "horizon"], sort=False)
    ]
    console.print()
    print_table(["Estimator", "Horizon", "Best model", f"QLIKE / {findings.benchmark}", "Not shown to be worse"], rows)
    for paragraph in answer(findings):
        console.print(f"\n{paragraph}", soft_wrap=False)
    console.print()
