"""Start Snakemake for a planned study, and show progress in place of its log."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from platformdirs import user_cache_path

from volgrid.core.errors import VolgridError
from volgrid.core.processes import available_cores
from volgrid.core.progress import progress
from volgrid.core.wording import first_lines
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import begin_run
from volgrid.pipeline.snakefile import PLANNED_ROOT
from volgrid.resources import bundled

# After Ctrl-C, Snakemake gets this long to cancel its jobs on a cluster.
CANCEL_SECONDS = 10
# This rule fails if the study lists failures, of which the command says more itself.
CHECKING_RULE = "check_failures"
# This rule fails if it is asked for a result that the study does not make.
TARGET_RULE = "restore_result"
USAGE_ERROR = 2
RESUME = "Finished jobs are kept; the same command resumes it."


@dataclass
class Outcome:
    """Whether Snakemake ran the workflow or only answered a question, and how many of the plan's jobs it finished.

    `error` says why the study is not complete, if it is not.
    """

    executed: bool = False
    jobs_done: int = 0
    error: VolgridError | None = None


@dataclass
class _Monitor:
    """Follows the events of snakemake_logger_plugin_volgrid.

    `failures` has the cause of each job that failed, and `errors` what is wrong with the user's request.
    """

    plan: Plan
    outcome: Outcome = field(default_factory=Outcome)
    failures: dict[int, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    lists_failures: bool = False

    def follow(self, events: Iterator[Mapping[str, Any]]) -> None:
        missing = [job for job in self.plan.jobs.values() if not Path(job.output).exists()]
        seconds = {}  # The estimated work of each job that has started.
        with progress("Running", total=sum(job.needs.seconds for job in missing)) as bar:
            for event in events:
                match event["event"]:
                    case "workflow_started":
                        self.outcome.executed = True
                        begin_run(self.plan)
                    case "job_info":
                        job = self.plan.jobs.get(event["key"])
                        seconds[event["job"]] = job.needs.seconds if job else 0
                    case "job_finished":
                        self.failures.pop(event["job"], None)
                        self.outcome.jobs_done += seconds.get(event["job"], 0) > 0
                        bar.update(min(seconds.get(event["job"], 0), bar.total - bar.n))
                    case "job_error" if event["rule"] == CHECKING_RULE:
                        self.lists_failures = True
                    case "job_error" if event["rule"] == TARGET_RULE:
                        self.errors.append(_last_lines(Path(event["logs"][0]), 1))
                    case "error" if not seconds:
                        self.errors.append(f"Snakemake says: {' '.join(event['message'].split())}")
                    case "job_error":
                        for log in map(Path, event["logs"]):
                            cause = _last_lines(log, 1) or "it was stopped, or ran out of memory or disk"
                            self.failures[event["job"]] = f"{event['rule']} failed: {cause}\n  log: {log}"


def run_snakemake(plan: Plan, cores: int | None, snakemake_args: Sequence[str]) -> Outcome:
    """The caller holds the lock. `snakemake_args` are the user's own, and may name targets."""
    command = [*_snakemake(), *snakemake_args, *_own_arguments(plan, cores, snakemake_args)]
    log, monitor = plan.root / "logs" / "snakemake.log", _Monitor(plan)
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as stream, _started(command, stream, _environment(plan.root)) as (process, events):
        monitor.follow(map(json.loads, events))
        status = process.wait()
    if status == USAGE_ERROR and not monitor.outcome.executed:
        raise VolgridError(_last_lines(log, 1))
    if status and monitor.errors and not monitor.failures:
        monitor.outcome.error = VolgridError(*monitor.errors)
    elif status and (monitor.failures or not monitor.lists_failures):
        causes = first_lines(list(monitor.failures.values()), "jobs", most=10)
        details = "\n".join(causes) or f"{_last_lines(log, 6)}\n  log: {log}"
        monitor.outcome.error = VolgridError(f"the study is not complete. {RESUME}\n{details}")
    return monitor.outcome


def _snakemake() -> list[str]:
    """Its jobs import from the working directory only if this process does."""
    return [sys.executable, *([] if os.getcwd() in sys.path else ["-P"]), "-m", "snakemake"]


def _own_arguments(plan: Plan, cores: int | None, snakemake_args: Sequence[str]) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", "--configfile", "--configfiles", "--directory", "-d", nargs="*")
    parser.add_argument("--cores", "-c", nargs="*")
    given = parser.parse_known_args(snakemake_args)[0]
    if given.config is not None:
        raise VolgridError(
            "--config, --configfile and --directory cannot be passed on; change the study file or folder"
        )
    return [
        *(["--cores", str(cores or available_cores())] if cores or given.cores is None else []),
        *("--snakefile", str(bundled("Snakefile")), "--workflow-profile", str(bundled("profiles/default"))),
        *("--config", f"{PLANNED_ROOT}={plan.root}", "--nocolor"),
    ]


@contextmanager
def _started(
    command: Sequence[str], log: IO[str], environment: Mapping[str, str]
) -> Iterator[tuple[subprocess.Popen[bytes], IO[str]]]:
    """Snakemake's process, and the pipe on which it reports. It ends by itself if this process does."""
    reading, writing = os.pipe()
    arguments = [*command, "--logger", "volgrid", "--logger-volgrid-descriptor", str(writing)]
    process = subprocess.Popen(arguments, stderr=log, env=environment, pass_fds=[writing])
    os.close(writing)
    with open(reading) as events:
        try:
            yield process, events
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):
                process.wait(CANCEL_SECONDS)
            print(f"The study was stopped. {RESUME}", file=sys.stderr)
            raise


def _environment(root: Path) -> dict[str, str]:
    """Snakemake cannot start without a cache folder, which it makes under the home folder. That may be read-only."""
    folder = user_cache_path("snakemake")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryDirectory(dir=folder).cleanup()
    except OSError:
        return os.environ | {"XDG_CACHE_HOME": str((root / ".cache").absolute())}
    return dict(os.environ)


def _last_lines(log: Path, count: int) -> str:
    text = log.read_text(errors="replace").strip() if log.exists() else ""
    return "\n".join(text.splitlines()[-count:])
