"""volgrid run"""

from collections.abc import Iterable, Sequence

from volgrid.cli.terminal import console, print_table, status
from volgrid.errors import VolgridError
from volgrid.evaluation.verdict import verdicts
from volgrid.pipeline import workers
from volgrid.pipeline.digests import runs_user_code
from volgrid.pipeline.forecast_files import is_settled
from volgrid.pipeline.jobs import stored_findings, summary
from volgrid.pipeline.launching import run_snakemake
from volgrid.pipeline.publishing import out_of_date
from volgrid.pipeline.session import Request, Session, known_failures
from volgrid.pipeline.workers import available_cores
from volgrid.report.answer import answer
from volgrid.report.findings import Findings, assets_by_warning
from volgrid.run.scores import failure_lines
from volgrid.wording import first_lines, listing

TWO_TARGETS = (
    "The table is about the one period at the end of each horizon. The advice below is about the mean over the whole "
    "horizon, so it can name another model."
)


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
    status.print(f"Study {name}. Assets: {assets}. Cells: {manifest.cells}. Forecasting jobs to run: {left}.")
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
        _summarise(findings)
    warnings = assets_by_warning(tables["warnings"]) if tables else {}
    for line in first_lines([f"{listing(names)}: {text}" for text, names in warnings.items()], "in outlook.csv"):
        console.print(f"Warning: {line}", soft_wrap=False)
    has_report = (manifest.stage("report").output / "report.html").exists()
    console.print(f"Results are in {session.root}/{': open report.html, or see outlook.csv and tables/' * has_report}.")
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


def _summarise(findings: Findings) -> None:
    rows = []
    for keys, verdict in verdicts(findings.tables["rankings"]).items():
        lists = (listing(names, 1) or "none" for names in (verdict.rivals, verdict.found("better")))
        rows.append((*keys, verdict.leader, f"{verdict.ratios[verdict.leader]:.3f}", *lists))
    console.print()
    ratio = f"{findings.loss_label} ratio"
    print_table(["Estimator", "Horizon", "Best model", ratio, "Its rivals", f"Beat {findings.benchmark}"], rows)
    if findings.scoring.target == "point" and findings.horizons[-1] > 1:
        console.print(f"\n{TWO_TARGETS}", soft_wrap=False)
    for paragraph in answer(findings):
        console.print(f"\n{paragraph}", soft_wrap=False)
    console.print()
