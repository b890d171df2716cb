"""What the Snakefile knows of its study."""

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
from volgrid.pipeline.locking import end_with_run
from volgrid.pipeline.plan import PLAN_FILE, STAGES, STORED_STUDY, Job, Plan

if TYPE_CHECKING:
    from volgrid.pipeline.session import Session

# The key of Snakemake's config by which `volgrid run` names the results folder that it has locked and planned.
PLANNED_ROOT = "_volgrid_results"


class WorkflowStudy:
    """The study that Snakemake's config names. Making one reads no prices, and writes nothing."""

    stages = STAGES

    def __init__(self, config: Mapping[str, Any], config_files: Sequence[Path]) -> None:
        self._session = None if PLANNED_ROOT in config else _session_of(config, config_files)
        self.root = self._session.root if self._session else Path(config[PLANNED_ROOT])
        self.store, self.logs = self.root / "store", self.root / "logs"
        self.file, self.plan_file = self.root / STORED_STUDY, self.root / PLAN_FILE
        self.result_pattern = publishing.result_pattern(self.root)
        if not self._session:
            end_with_run(self.root)

    @cached_property
    def plan(self) -> Plan:
        """The jobs for the study as it is now. Unless `volgrid run` has done so, this locks the folder and plans them.

        Only the rules that stay on the submitting machine ask for it.
        """
        if not self._session:
            return Plan.read(self.plan_file)
        with _as_exit():
            return self._session.prepare(available_cores())[1]

    def job(self, key: str) -> Job:
        """A job on a cluster finds the plan in the store."""
        return _read_plan(self.plan_file, self.plan_file.stat().st_mtime_ns).jobs[key]


@lru_cache(maxsize=8)
def _read_plan(file: Path, modified: int) -> Plan:
    return Plan.read(file)


def _session_of(config: Mapping[str, Any], config_files: Sequence[Path]) -> "Session":
    """The key `study` names the study's file. Without it the config is the study, and its last file says where."""
    from volgrid.pipeline.session import Request, Session  # Under `volgrid run`, Snakemake is spared this second.
    from volgrid.study.definition import find_study

    overrides = {key: value for key, value in config.items() if key not in ("data_dir", "overwrite")}
    with _as_exit():
        if "study" in config:
            file, overrides = find_study(str(config["study"])), {}
        elif config_files:
            file = Path(config_files[-1])
        else:
            print("No study was given, so this is the demo. Name one with --config study=FILE.", file=sys.stderr)
            file = find_study("demo")
        data_dir = Path(config["data_dir"]) if config.get("data_dir") else None
        return Session(Request(file, data_dir, bool(config.get("overwrite")), overrides))


@contextmanager
def _as_exit() -> Iterator[None]:
    """Snakemake would show a traceback."""
    try:
        yield
    except (VolgridError, OSError) as error:
        raise SystemExit(printable(f"Error: {error}")) from None
