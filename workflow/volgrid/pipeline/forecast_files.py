"""The output of a forecasting job: one model's paths for a shard of assets, as Parquet.

Each walk is a row group, with a row for each origin. The file's metadata lists the walks, and why any failed.
"""

import json
import pickle
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.engine.user_code import FileDigests, are_unchanged
from volgrid.engine.walk import Walk
from volgrid.errors import ERROR, OUT_OF_MEMORY, Notice
from volgrid.files import atomic
from volgrid.pipeline import store
from volgrid.pipeline.manifest import Manifest
from volgrid.pipeline.walk_cache import WalkCache
from volgrid.run.core import Run
from volgrid.run.loading import Dataset
from volgrid.run.walks import Task, Walked

INDEX = "volgrid"
# A failure of these kinds may not happen again.
WORTH_RETRYING = (ERROR, OUT_OF_MEMORY)


def _name(task: Task) -> str:
    return f"{task.asset} {task.protocol.min_train} {task.protocol.window}"


def write_forecasts(
    path: Path, data: Dataset, steps: int, walks: Iterable[tuple[Task, Walked]], user_modules: FileDigests
) -> None:
    """The columns `h1` and on are the path's steps. `rest` holds the rest of a walk, pickled, in its first row.

    `user_modules` is read last, since it fills as the walks are made.
    """
    types = {"asset": pa.string(), "origin": pa.timestamp("us"), "rest": pa.binary()}
    schema = pa.schema([*types.items(), *(pa.field(f"h{h + 1}", pa.float64(), nullable=False) for h in range(steps))])
    options = {"use_dictionary": ["asset"], "compression": "none", "write_statistics": False}
    groups: dict[str, int] = {}
    failed: dict[str, list[str]] = {}
    with atomic(path, sync=False) as file, pq.ParquetWriter(file, schema, write_page_checksum=True, **options) as out:
        for task, walk in walks:
            if isinstance(walk, Notice):
                failed[_name(task)] = [walk.kind, walk.text, walk.advice]
                continue
            origins = data.series(task.asset, task.estimator)["time"].to_numpy()[-len(walk.paths) :]
            rest = [pickle.dumps(replace(walk, paths=np.empty(0))), *[None] * (len(origins) - 1)]
            columns = [pa.repeat(task.asset, len(origins)), origins, rest, *np.ascontiguousarray(walk.paths.T)]
            groups[_name(task)] = len(groups)
            out.write_table(pa.table(columns, schema=schema), row_group_size=len(origins))
        out.add_key_value_metadata({INDEX: json.dumps({"groups": groups, "failed": failed, "modules": user_modules})})


class ForecastFile:
    def __init__(self, path: Path) -> None:
        self.path, self.metadata = path, pq.read_metadata(path)
        index = json.loads(self.metadata.metadata[INDEX.encode()])
        self.groups: dict[str, int] = index["groups"]
        self.user_modules: FileDigests = index["modules"]
        self.failed = {name: Notice(*parts) for name, parts in index["failed"].items()}

    def walk(self, task: Task) -> Walked:
        if _name(task) in self.failed:
            return self.failed[_name(task)]
        try:
            with pq.ParquetFile(self.path, metadata=self.metadata, page_checksum_verification=True) as file:
                rows = file.read_row_group(self.groups[_name(task)], file.schema_arrow.names[2:], use_threads=False)
        except (OSError, pa.ArrowException) as error:
            self.path.unlink(missing_ok=True)
            raise OSError(f"{self.path} was damaged; run the study again") from error
        rest, *steps = rows.columns
        walk: Walk = pickle.loads(rest[0].as_py())
        return replace(walk, paths=np.column_stack([step.to_numpy() for step in steps]))


def is_settled(path: Path) -> bool:
    """Whether the file is whole, and holds no failure that the next run should try again."""
    try:
        return not any(notice.kind in WORTH_RETRYING for notice in ForecastFile(path).failed.values())
    except store.DAMAGE:
        return False


def has_current_code(path: Path, study_folder: Path) -> bool:
    """Whether the user's modules that a whole file's walks ran are still as they were."""
    return are_unchanged(ForecastFile(path).user_modules, study_folder)


def stored_run(manifest: Manifest) -> Run:
    """The study, with its walks read from the outputs of its forecasting jobs. An update goes on without some."""
    jobs = {task: job for job in manifest.jobs.values() if job.walks for task in job.walks.tasks}

    @cache
    def walks_of(key: str) -> Callable[[Task], Walked]:
        job = manifest.jobs[key]
        if job.output.exists() or job.walks is None:
            return ForecastFile(job.output).walk
        saved = WalkCache(manifest, job.walks)
        return lambda task: saved.make_walks(task)[task]

    return Run(manifest.study, manifest.data, stored=lambda task: walks_of(jobs[task].key)(task))
