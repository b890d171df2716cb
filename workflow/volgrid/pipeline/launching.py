"""Run Snakemake in this process, and show progress in place of its log."""

import io
import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from volgrid.errors import VolgridError
from volgrid.pipeline.manifest import Job, Manifest
from volgrid.pipeline.session import ROOT_KEY, Session
from volgrid.pipeline.workers import available_cores
from volgrid.progress import progress
from volgrid.resources import bundled
from volgrid.wording import first_lines


class Monitor(logging.Filter):
    """Follows Snakemake's log events. `failures` has the cause and the log of each job that failed."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        self.manifest, self.executed, self.done = manifest, False, 0
        self.running: dict[int, Job | None] = {}
        self.failures: dict[int, str] = {}
        self.bar = progress(
            "Running", total=sum(j.needs.seconds for j in manifest.jobs.values() if not j.output.exists())
        )

    def filter(self, record: logging.LogRecord) -> bool:
        event: dict[str, Any] = record.__dict__
        match event.get("event"):
            case "workflow_started":
                self.executed = True
            case "job_info" if event["rule_name"] != "all":
                self.running[event["jobid"]] = self.manifest.jobs.get(dict(event["wildcards"]).get("key", ""))
            case "job_finished" if event["job_id"] in self.running:
                self.done += 1
                self.failures.pop(event["job_id"], None)
                job = self.running[event["job_id"]]
                self.bar.update(min(job.needs.seconds if job else 0, self.bar.total - self.bar.n))
            case "job_error":
                for log in map(Path, event["log"]):
                    cause = _last_words(log, 1) or "it was stopped, or ran out of memory or disk"
                    self.failures[event["jobid"]] = f"{event['rule_name']} failed: {cause}\n  log: {log}"
        return True


def _last_words(log: Path, lines: int) -> str:
    text = log.read_text(errors="replace").strip() if log.exists() else ""
    return "\n".join(text.splitlines()[-lines:])


def _use_writable_cache(root: Path) -> None:
    """Snakemake cannot start without a cache folder, which it makes under the home folder. That may be read-only."""
    folder = user_cache_path("snakemake")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryDirectory(dir=folder).cleanup()
    except OSError:
        os.environ["XDG_CACHE_HOME"] = str((root / ".cache").absolute())


def run_snakemake(session: Session, cores: int | None, snakemake_args: Sequence[str]) -> int | None:
    """The number of jobs that ran, or None if the arguments only ask a question. Raises with each failure's cause."""
    _use_writable_cache(session.root)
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
    Session.of_command, args.config = session, [f"{ROOT_KEY}={session.root}"]
    args.cores = cores or args.cores or available_cores()
    log = session.root / "logs" / "snakemake.log"
    log.parent.mkdir(exist_ok=True)
    monitor = Monitor(session.manifest)
    logger.addFilter(monitor)
    with monitor.bar, log.open("w") as stream, redirect_stderr(stream):
        succeeded = args_to_api(args, parser)
    if succeeded:
        return monitor.done if monitor.executed and not args.dryrun else None
    causes = first_lines(list(monitor.failures.values()), "jobs", most=10)
    details = "\n".join(causes) or f"{_last_words(log, 6)}\n  log: {log}"
    raise VolgridError(f"the study is not complete. Finished jobs are kept; the same command resumes it.\n{details}")
