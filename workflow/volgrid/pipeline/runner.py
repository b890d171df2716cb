"""Run Snakemake on a plan in this process, and show progress in place of its log."""

import io
import logging
import time
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from volgrid.errors import VolgridError
from volgrid.pipeline.job import available_cores
from volgrid.pipeline.plan import STAGES, Plan
from volgrid.pipeline.preparation import Tell
from volgrid.resources import bundled

# Rough seconds of the jobs that the plan does not size, for the estimate of the time left.
STAGE_SECONDS, START_SECONDS = 5.0, 2.0


class Monitor(logging.Filter):
    """Follows Snakemake's log events."""

    def __init__(self, plan: Plan, tell: Tell) -> None:
        super().__init__()
        self.plan, self.tell = plan, tell
        self.seconds: dict[int, float] = {}
        self.failures: dict[str, str] = {}
        self.executed = False
        self.total = self.done = 0
        self.done_seconds, self.started = 0.0, time.monotonic()
        batches = [*plan.fit_batches.values(), *plan.score_batches.values()]
        self.total_seconds = sum(batch.seconds + START_SECONDS for batch in batches if batch.seconds)
        self.total_seconds += STAGE_SECONDS * sum(not plan.stage_marker(stage).exists() for stage in STAGES)

    def filter(self, record: logging.LogRecord) -> bool:
        event: dict[str, Any] = record.__dict__
        match event.get("event"):
            case "workflow_started":
                self.executed = True
            case "run_info" if not self.total:
                self.total = sum(n for rule, n in event.get("stats", {}).items() if rule not in ("total", "all"))
                self._show()
            case "job_info" if event["rule_name"] != "all":
                batches = self.plan.score_batches if event["rule_name"] == "score_asset" else self.plan.fit_batches
                batch = batches.get(dict(event["wildcards"]).get("batch", ""))
                self.seconds[event["jobid"]] = batch.seconds + START_SECONDS if batch else STAGE_SECONDS
            case "job_finished" if event["job_id"] in self.seconds:
                self.done += 1
                self.done_seconds += self.seconds[event["job_id"]]
                self._show()
            case "job_error":
                self.failures |= dict.fromkeys(event["log"], event["rule_name"])
        return True

    def _show(self) -> None:
        text = f"{self.done} of {self.total} jobs done"
        if self.done_seconds and self.done < self.total:
            left = max((time.monotonic() - self.started) * (self.total_seconds / self.done_seconds - 1), 1)
            text += f", about {left / 60:.0f} min left" if left > 90 else f", about {left:.0f} s left"
        self.tell(text)


def last_words(log: Path, lines: int = 1) -> str:
    text = log.read_text(errors="replace").strip() if log.exists() else ""
    return "\n".join(text.splitlines()[-lines:]).removeprefix("volgrid.errors.VolgridError: ")


def run_plan(plan: Plan, cores: int | None, snakemake_args: Sequence[str], tell: Tell) -> int | None:
    """The number of jobs that ran, or None if the arguments only ask a question. Raises with each failure's cause."""
    from snakemake.cli import args_to_api, parse_args
    from snakemake.logging import logger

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
    args.cores = cores or args.cores or available_cores()
    log = plan.root / "logs" / "snakemake.log"
    log.parent.mkdir(exist_ok=True)
    monitor = Monitor(plan, tell)
    logger.addFilter(monitor)
    with log.open("w") as stream, redirect_stderr(stream):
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
