"""Run Snakemake on a plan in this process, and show progress in place of its log."""

import io
import logging
import time
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from volgrid.errors import VolgridError
from volgrid.pipeline.plan import Plan
from volgrid.resources import bundled

# Rough relative durations, for the estimate of the time left.
COSTS = {"fit_network": 18.0, "join_cell": 0.25, "score_asset": 8.0, "draw_figures": 8.0, "all": 0.0}
USUAL_COST = 2.5
LINE_EVERY_SECONDS = 20


class Monitor(logging.Filter):
    """Follows Snakemake's log events."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        super().__init__()
        self.plan, self.progress = plan, progress
        self.task = progress.add_task("Planning", total=None)
        self.rules: dict[int, str] = {}
        self.failures: dict[str, str] = {}
        self.executed = False
        self.total = self.done = 0
        self.total_cost = self.done_cost = 0.0
        self.started = self.printed = time.monotonic()

    def filter(self, record: logging.LogRecord) -> bool:
        event: dict[str, Any] = record.__dict__
        match event.get("event"):
            case "workflow_started":
                self.executed = True
            case "run_info" if not self.total:
                counts = {rule: n for rule, n in event.get("stats", {}).items() if rule not in ("total", "all")}
                self.total = sum(counts.values())
                self.total_cost = sum(n * COSTS.get(rule, USUAL_COST) for rule, n in counts.items())
                self._show()
            case "job_info":
                self.rules[event["jobid"]] = event["rule_name"]
            case "job_finished" if self.rules.get(event["job_id"]) != "all":
                self.done += 1
                self.done_cost += COSTS.get(self.rules.get(event["job_id"], ""), USUAL_COST)
                self._show()
            case "job_error":
                self._record_failure(event)
            case "group_error":
                for job in event["job_error_info"]:
                    self._record_failure(job)
        return True

    def _show(self) -> None:
        now, text = time.monotonic(), f"{self.done} of {self.total} jobs done"
        if self.done_cost and self.done < self.total:
            left = (now - self.started) * (self.total_cost / self.done_cost - 1)
            text += f", about {left / 60:.0f} min left" if left > 90 else f", about {left:.0f} s left"
        self.progress.update(self.task, description=text, total=self.total_cost, completed=self.done_cost)
        if not self.progress.console.is_terminal and now - self.printed > LINE_EVERY_SECONDS:
            self.progress.console.print(text)
            self.printed = now

    def _record_failure(self, job: dict[str, Any]) -> None:
        for log in map(Path, job["log"]):
            fit = self.plan.fits.get(f"{log.parent.name}/{log.stem}")
            self.failures[str(log)] = fit["label"] if fit else job["rule_name"]


def last_words(log: Path, lines: int = 1) -> str:
    text = log.read_text(errors="replace").strip() if log.exists() else ""
    return "\n".join(text.splitlines()[-lines:]).removeprefix("volgrid.errors.VolgridError: ")


def run_plan(plan: Plan, cores: int | None, snakemake_args: Sequence[str], console: Console) -> int | None:
    """The number of jobs that ran, or None if the arguments only ask a question. Raises with each failure's cause."""
    from snakemake.cli import args_to_api, parse_args
    from snakemake.logging import logger
    from snakemake.utils import available_cpu_count

    own = ["--snakefile", bundled("Snakefile"), "--workflow-profile", bundled("profiles/default")]
    with redirect_stderr(io.StringIO()) as complaint:
        try:
            parser, args = parse_args([*snakemake_args, *map(str, own), "--nocolor"])
        except SystemExit:
            raise VolgridError(complaint.getvalue().strip().rpartition("\n")[2] or "no study was run") from None
    if args.configfile or args.directory or args.config:
        raise VolgridError(
            "--config, --configfile and --directory cannot be passed on; change the study file or folder"
        )
    args.config = [f"plan={plan.file}"]
    args.cores = cores or args.cores or available_cpu_count()
    log = plan.root / "logs" / "snakemake.log"
    log.parent.mkdir(exist_ok=True)
    columns = TextColumn("{task.description}"), BarColumn()
    progress = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_terminal,
    )
    monitor = Monitor(plan, progress)
    logger.addFilter(monitor)
    with progress, log.open("w") as stream, redirect_stderr(stream):
        succeeded = args_to_api(args, parser)
    if succeeded:
        return monitor.done if monitor.executed and not args.dryrun else None
    causes = [
        f"{label} failed: {last_words(Path(file)) or 'it was stopped, or ran out of memory or disk'}\n  log: {file}"
        for file, label in monitor.failures.items()
    ]
    shown = causes[:10] + [f"... and {len(causes) - 10} more"] * (len(causes) > 10)
    details = "\n".join(shown) or f"{last_words(log, 6)}\n  log: {log}"
    raise VolgridError(f"the study is not complete. Finished jobs are kept; the same command resumes it.\n{details}")
