"""The output of a forecasting job: one model's paths for a shard of assets, as Parquet.

Each walk is a row group, with a row for each origin. The file's metadata lists the walks, and why any failed.
"""

import json
import pickle
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.engine.walk import Walk
from volgrid.errors import ERROR, OUT_OF_MEMORY, Notice
from volgrid.files import atomic
from volgrid.pipeline import store
from volgrid.pipeline.manifest import Manifest
from volgrid.run.core import Run
from volgrid.run.loading import Dataset
from volgrid.run.walks import Task, Walked

INDEX = "volgrid"
# A failure of these kinds may not happen again.
WORTH_RETRYING = (ERROR, OUT_OF_MEMORY)


def _name(task: Task) -> str:
    return f"{task.asset} {task.protocol.min_train} {task.protocol.window}"


def write_forecasts(path: Path, data: Dataset, steps: int, walks: Iterable[tuple[Task, Walked]]) -> None:
    """`fits` holds a walk's pickled records, in its first row."""
    types = {"asset": pa.string(), "origin": pa.timestamp("us"), "path": pa.list_(pa.float64(), steps)}
    schema = pa.schema(types | {"floored": pa.list_(pa.bool_(), steps), "fits": pa.binary()})
    options = {"use_dictionary": ["asset"], "compression": "none", "write_statistics": False}
    groups: dict[str, int] = {}
    failed: dict[str, list[str]] = {}
    with atomic(path, sync=False) as file, pq.ParquetWriter(file, schema, write_page_checksum=True, **options) as out:
        for task, walk in walks:
            if isinstance(walk, Notice):
                failed[_name(task)] = [walk.kind, walk.text, walk.advice]
                continue
            origins = data.series(task.asset, task.estimator)["time"].to_numpy()[-len(walk.paths) :]
            lists = [pa.FixedSizeListArray.from_arrays(own.ravel(), steps) for own in (walk.paths, walk.floored)]
            fits = [pickle.dumps(replace(walk, paths=np.empty(0), floored=np.empty(0, dtype=bool)))]
            columns = [pa.repeat(task.asset, len(origins)), origins, *lists, fits + [None] * (len(origins) - 1)]
            groups[_name(task)] = len(groups)
            out.write_table(pa.table(columns, schema=schema), row_group_size=len(origins))
        out.add_key_value_metadata({INDEX: json.dumps({"groups": groups, "failed": failed})})


class ForecastFile:
    def __init__(self, path: Path) -> None:
        self.path, self.metadata = path, pq.read_metadata(path)
        index = json.loads(self.metadata.metadata[INDEX.encode()])
        self.groups: dict[str, int] = index["groups"]
        self.failed = {name: Notice(*parts) for name, parts in index["failed"].items()}

    def walk(self, task: Task) -> Walked:
        if _name(task) in self.failed:
            return self.failed[_name(task)]
        try:
            with pq.ParquetFile(self.path, metadata=self.metadata, page_checksum_verification=True) as file:
                rows = file.read_row_group(self.groups[_name(task)], ["path", "floored", "fits"], use_threads=False)
        except (OSError, pa.ArrowException) as error:
            self.path.unlink(missing_ok=True)
            raise OSError(f"{self.path} was damaged; run the study again") from error
        paths, floored = (
            rows[name].combine_chunks().flatten().to_numpy(zero_copy_only=False).reshape(len(rows), -1)
            for name in ("path", "floored")
        )
        walk: Walk = pickle.loads(rows["fits"][0].as_py())
        return replace(walk, paths=paths, floored=floored)


def is_settled(path: Path) -> bool:
    """Whether the file is whole, and holds no failure that the next run should try again."""
    try:
        return not any(notice.kind in WORTH_RETRYING for notice in ForecastFile(path).failed.values())
    except store.DAMAGE:
        return False


def stored_run(manifest: Manifest) -> Run:
    """The study, with its walks read from the outputs of its forecasting jobs."""
    paths = {task: job.output for job in manifest.jobs.values() if job.walks for task in job.walks.tasks}
    opened = cache(ForecastFile)
    return Run(manifest.study, manifest.data, stored=lambda task: opened(paths[task]).walk(task))
