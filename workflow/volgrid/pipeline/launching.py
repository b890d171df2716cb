"""Start Snakemake for a planned study, and show a progress bar in place of its log.

`volgrid run` calls this, and so does `volgrid update` for the models that need a process of their own. Snakemake runs
as a subprocess, and writes its log to results/<name>/logs/snakemake.log. The logger plug-in
`snakemake_logger_plugin_volgrid` reports each job through a pipe, as a line of JSON.
"""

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
from volgrid.core.wording import truncate_lines
from volgrid.pipeline.plan import CAUSE_HEADING, JobPlan
from volgrid.pipeline.publishing import begin_run
from volgrid.pipeline.snakefile import PLANNED_ROOT_KEY
from volgrid.resources import bundled

# After Ctrl-C, Snakemake gets this long to cancel its jobs on a cluster.
CANCEL_SECONDS = 10
# An error message names this many failed jobs or, if none failed, quotes this many lines of Snakemake's log. More would
# scroll the start of the message off the screen.
MAX_FAILED_JOBS_SHOWN = 10
LOG_LINES_SHOWN = 6
# Snakemake's exit status for a mistake in its arguments.
USAGE_ERROR_STATUS = 2
RESUME_ADVICE = "Finished jobs are kept; the same command resumes it."


@dataclass
class SnakemakeOutcome:
    """How a call of Snakemake ended.

    Attributes
    ----------
    executed
        Whether it ran the workflow, and did not only answer a query such as `--dry-run`.
    jobs_done
        How many of the plan's jobs it finished.
    error
        Why the study is not complete, if it is not. A failed asset or model does not count as an error here.
    """

    executed: bool = False
    jobs_done: int = 0
    error: VolgridError | None = None


@dataclass
class _Monitor:
    """Follows the logger plug-in's events, moves the progress bar, and collects what went wrong.

    Attributes
    ----------
    job_failures
        The cause of each failed job, by Snakemake's job id. A retry that succeeds removes it.
    request_errors
        What is wrong with the user's request, such as a target that no rule makes.
    study_lists_failures
        Whether the rule `check_failures` failed. It does so on purpose if tables/failures.csv has any row.
    """

    plan: JobPlan
    outcome: SnakemakeOutcome = field(default_factory=SnakemakeOutcome)
    job_failures: dict[int, str] = field(default_factory=dict)
    request_errors: list[str] = field(default_factory=list)
    study_lists_failures: bool = False

    def follow(self, events: Iterator[Mapping[str, Any]]) -> None:
        pending = [job for job in self.plan.jobs.values() if not Path(job.output).exists()]
        # The estimated seconds of each job that has started, by its id. A job outside the plan has 0.
        started_seconds = {}
        with progress("Running", total=sum(job.needs.seconds for job in pending)) as bar:
            for event in events:
                match event["event"]:
                    case "workflow_started":
                        self.outcome.executed = True
                        begin_run(self.plan)
                    case "job_info":
                        job = self.plan.jobs.get(event["key"])
                        started_seconds[event["job"]] = job.needs.seconds if job else 0
                    case "job_finished":
                        self.job_failures.pop(event["job"], None)
                        if seconds := started_seconds.get(event["job"]):
                            self.outcome.jobs_done += 1
                            bar.update(min(seconds, bar.total - bar.n))
                    case "job_error" if event["rule"] == "check_failures":
                        self.study_lists_failures = True
                    case "job_error" if event["rule"] == "restore_result":
                        # The user asked by name for a result that the study does not make.
                        self.request_errors.append(_failure_cause(Path(event["logs"][0])))
                    case "job_error":
                        for log in map(Path, event["logs"]):
                            cause = _failure_cause(log) or "it was stopped, or ran out of memory or disk"
                            self.job_failures[event["job"]] = f"{event['rule']} failed: {cause}\n  log: {log}"
                    case "error" if not started_seconds:  # An error before any job has started is about the request.
                        self.request_errors.append(f"Snakemake says: {' '.join(event['message'].split())}")


def run_snakemake(plan: JobPlan, cores: int | None, snakemake_args: Sequence[str]) -> SnakemakeOutcome:
    """Run the plan's missing jobs. The caller must hold the lock. `snakemake_args` are further options or targets."""
    log = plan.root / "logs" / "snakemake.log"
    command = _command(plan, cores, snakemake_args)
    monitor = _Monitor(plan)
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as stream, _snakemake_process(command, stream, _environment(plan.root)) as (process, events):
        monitor.follow(map(json.loads, events))
        status = process.wait()
    if status == USAGE_ERROR_STATUS and not monitor.outcome.executed:
        raise VolgridError(_last_lines(log, 1))
    if status and monitor.request_errors and not monitor.job_failures:
        monitor.outcome.error = VolgridError(*monitor.request_errors)
    elif status and (monitor.job_failures or not monitor.study_lists_failures):
        causes = truncate_lines(list(monitor.job_failures.values()), "jobs", most=MAX_FAILED_JOBS_SHOWN)
        details = "\n".join(causes) or f"{_last_lines(log, LOG_LINES_SHOWN)}\n  log: {log}"
        monitor.outcome.error = VolgridError(f"the study is not complete. {RESUME_ADVICE}\n{details}")
    return monitor.outcome


def _command(plan: JobPlan, cores: int | None, snakemake_args: Sequence[str]) -> list[str]:
    """Return Snakemake's command line. Raise if the user's arguments would name another study or folder."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", "--configfile", "--configfiles", "--directory", "-d", nargs="*")
    parser.add_argument("--cores", "-c", nargs="*")
    user_options, _ = parser.parse_known_args(snakemake_args)
    if user_options.config is not None:
        raise VolgridError(
            "--config, --configfile and --directory cannot be passed on; change the study file or folder"
        )
    # Snakemake and its jobs may import from the working directory only if this process can. Python's -P forbids it.
    python = [sys.executable] if os.getcwd() in sys.path else [sys.executable, "-P"]
    core_option = ["--cores", str(cores or available_cores())] if cores or user_options.cores is None else []
    return [
        *(*python, "-m", "snakemake", *snakemake_args, *core_option),
        *("--snakefile", str(bundled("Snakefile"))),
        *("--workflow-profile", str(bundled("profiles/default"))),
        *("--config", f"{PLANNED_ROOT_KEY}={plan.root}"),
        "--nocolor",
    ]


@contextmanager
def _snakemake_process(
    command: Sequence[str], log: IO[str], environment: Mapping[str, str]
) -> Iterator[tuple[subprocess.Popen[bytes], IO[str]]]:
    """Start Snakemake, and yield its process and the pipe of its events. Snakemake exits if this process does."""
    read_end, write_end = os.pipe()
    arguments = [*command, "--logger", "volgrid", "--logger-volgrid-descriptor", str(write_end)]
    process = subprocess.Popen(arguments, stderr=log, env=environment, pass_fds=[write_end])
    os.close(write_end)
    with open(read_end) as events:
        try:
            yield process, events
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):
                process.wait(CANCEL_SECONDS)
            print(f"The study was stopped. {RESUME_ADVICE}", file=sys.stderr)
            raise


def _environment(root: Path) -> dict[str, str]:
    """Return Snakemake's environment. It needs a cache folder, which goes into `root` if the usual is read-only."""
    cache_folder = user_cache_path("snakemake")
    try:
        cache_folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryDirectory(dir=cache_folder).cleanup()
    except OSError:
        return os.environ | {"XDG_CACHE_HOME": str((root / ".cache").absolute())}
    return dict(os.environ)


def _failure_cause(log: Path) -> str:
    """Return the cause that ends a failed job's log, or the log's last line if the job died before it could say why."""
    _, heading, cause = _read_log(log).rpartition(CAUSE_HEADING)
    return cause if heading else _last_lines(log, 1)


def _last_lines(log: Path, count: int) -> str:
    return "\n".join(_read_log(log).splitlines()[-count:])


def _read_log(log: Path) -> str:
    return log.read_text(errors="replace").strip() if log.exists() else ""
