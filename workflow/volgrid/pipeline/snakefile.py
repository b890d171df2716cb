"""The study as the Snakefile sees it. The rules get their paths and their jobs from one `WorkflowStudy`.

Snakemake starts in one of two ways. Under `volgrid run`, the study is already locked and planned, and the config names
only its results folder. Under plain `snakemake`, the config names the study, which is planned here when a rule first
needs the plan. Only that second way imports the numerical libraries.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from volgrid.core.errors import VolgridError
from volgrid.core.processes import available_cores
from volgrid.core.wording import printable
from volgrid.pipeline import publishing
from volgrid.pipeline.locking import exit_when_run_ends
from volgrid.pipeline.plan import PLAN_FILE, STORED_STUDY, Job, JobPlan

if TYPE_CHECKING:
    from volgrid.pipeline.session import Session

# The key of Snakemake's config by which `volgrid run` names the results folder that it has locked and planned.
PLANNED_ROOT_KEY = "_volgrid_results"
# A user's Snakefile may import the workflow as several modules, each with its own plan. This many stay in memory.
CACHED_PLANS = 8


class WorkflowStudy:
    """The study that Snakemake's config names. Making one reads no prices, and writes nothing.

    Attributes
    ----------
    root, store, logs
        The results folder, and the folders of the jobs' outputs and logs inside it.
    file, plan_file
        The pickled study that the jobs read, and the plan.
    result_pattern
        A regular expression of the results that can be asked for by name.
    """

    def __init__(self, config: Mapping[str, Any], config_files: Sequence[Path]) -> None:
        self._session = None if PLANNED_ROOT_KEY in config else _open_session(config, config_files)
        self.root = self._session.root if self._session else Path(config[PLANNED_ROOT_KEY])
        self.store = self.root / "store"
        self.logs = self.root / "logs"
        self.file = self.root / STORED_STUDY
        self.plan_file = self.root / PLAN_FILE
        self.result_pattern = publishing.result_pattern(self.root)
        if not self._session:
            exit_when_run_ends(self.root)

    @cached_property
    def plan(self) -> JobPlan:
        """The jobs for the study as it is now. Unless `volgrid run` has done so, this locks the folder and plans them.

        Only the rules that run on the submitting machine may use this property, since a cluster's node holds no lock.
        """
        if not self._session:
            return JobPlan.read(self.plan_file)
        with _exit_on_user_error():
            return self._session.prepare(available_cores())[1]

    def job(self, key: str) -> Job:
        """Return a job of the saved plan. This needs no lock, so it also works on a cluster's nodes."""
        return _read_plan(self.plan_file, self.plan_file.stat().st_mtime_ns).jobs[key]


@lru_cache(maxsize=CACHED_PLANS)
def _read_plan(file: Path, modified_ns: int) -> JobPlan:
    """Read a plan. `modified_ns` is only part of the cache's key, so that a rewritten file is read again."""
    return JobPlan.read(file)


def _open_session(config: Mapping[str, Any], config_files: Sequence[Path]) -> "Session":
    """Load the study that the config names under `study`.

    Without that key, the config is itself the study: the last `--configfile`, with any `--config` values on top.
    """
    from volgrid.pipeline.session import RunRequest, Session  # These imports take a second, which `volgrid run` saves.
    from volgrid.study.definition import find_study

    study_keys = {key: value for key, value in config.items() if key not in ("data_dir", "overwrite")}
    with _exit_on_user_error():
        if "study" in config:
            file = find_study(str(config["study"]))
        elif config_files:
            file = Path(config_files[-1])
        else:
            print("No study was given, so this is the demo. Name one with --config study=FILE.", file=sys.stderr)
            file = find_study("demo")
        return Session(
            RunRequest(
                file,
                data_dir=Path(config["data_dir"]) if config.get("data_dir") else None,
                overwrite=bool(config.get("overwrite")),
                overrides={} if "study" in config else study_keys,
            )
        )


@contextmanager
def _exit_on_user_error() -> Iterator[None]:
    """Exit with a plain message at a fault in the study or its files, where Snakemake would show a traceback."""
    try:
        yield
    except (VolgridError, OSError) as error:
        raise SystemExit(printable(f"Error: {error}")) from None
