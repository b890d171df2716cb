"""Forecasts as parquet. A file holds one walk: a row for each origin, and a column for each step ahead."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.core.arrays import Floats
from volgrid.core.errors import Notice
from volgrid.core.times import Times
from volgrid.engine.walk import ProxyHistory, Refit, Walk, WindowSpec
from volgrid.pipeline import store
from volgrid.pipeline.outputs import FitReport
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.run.study_run import Run
from volgrid.run.walker import WalkOrFailure
from volgrid.run.walks import Task
from volgrid.study.definition import Study

# The file's metadata has the record of the refits under this key, as JSON.
METADATA_KEY = b"volgrid"
BORROWED = "@borrowed"


def window_spec_name(window_spec: WindowSpec) -> str:
    return f"{window_spec.min_train}-{window_spec.window or 'expanding'}"


def walk_name(study: Study, task: Task) -> str:
    """The stem of a walk's file: its asset, and its `min_train` and window if they are not the study's own."""
    return (
        task.asset
        if task.window_spec == study.settings.window_spec
        else f"{task.asset}@{window_spec_name(task.window_spec)}"
    )


def _write(path: Path, first: dict[str, object], paths: Floats, last: dict[str, object], metadata: str = "") -> None:
    steps = {f"h{step}": column for step, column in enumerate(np.ascontiguousarray(paths.T), 1)}
    table = pa.table(first | steps | last)
    schema = pa.schema([field.with_nullable(False) for field in table.schema], {METADATA_KEY: metadata})
    options = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table(table.columns, schema=schema), path, use_byte_stream_split=list(steps), **options)


def _read(path: Path, other_column: str) -> tuple[Floats, pa.Array, bytes]:
    """The paths, one other column and the metadata."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
            table, metadata = file.read(use_threads=False), file.metadata.metadata[METADATA_KEY]
    except (OSError, pa.ArrowException) as error:
        raise OSError(f"{path} was damaged; run the study again") from error
    steps = [
        column.to_numpy() for name, column in zip(table.column_names, table.columns, strict=True) if name[0] == "h"
    ]
    return np.column_stack(steps), table[other_column].combine_chunks(), metadata


def write_walk(path: Path, walk: Walk, times: Times) -> None:
    """`times` are those of the whole series. The column `floored` lists the steps that were raised or replaced."""
    rows, steps = np.divmod(np.flatnonzero(walk.floored), walk.floored.shape[1])
    offsets = rows.searchsorted(np.arange(len(walk.paths) + 1)).astype(np.int32)
    floored = pa.ListArray.from_arrays(offsets, (steps + 1).astype(np.int16))
    rest = {name: value for name, value in vars(walk).items() if name not in ("paths", "floored", "proxy_history")}
    metadata = json.dumps(rest, default=lambda value: vars(value) if isinstance(value, Refit) else value.tolist())
    _write(path, {"origin": times[-len(walk.paths) :]}, walk.paths, {"floored": floored}, metadata)


def read_walk(path: Path) -> Walk:
    paths, floored_steps, metadata = _read(path, "floored")
    floored = np.zeros(paths.shape, dtype=bool)
    rows = np.repeat(np.arange(len(paths)), np.diff(floored_steps.offsets.to_numpy()))
    floored[rows, floored_steps.values.to_numpy() - 1] = True
    rest = json.loads(metadata)
    rest |= {"records": [Refit(**record) for record in rest["records"]], "inputs": tuple(rest["inputs"])}
    return Walk(paths, floored, **rest)


def write_borrowed(path: Path, borrowed: ProxyHistory) -> None:
    _write(path, {"return": borrowed.returns}, borrowed.paths, {})


class ForecastFolders:
    """Finds any walk among some outputs of the forecasting rules, whose paths end in model, estimator and shard."""

    def __init__(self, study: Study, folders: Iterable[str | Path]) -> None:
        self.study = study
        self._walks: dict[tuple[str, str, str], Path | Notice] = {}
        self._digests: dict[str, list[str]] = {}
        for folder in map(Path, folders):
            model, estimator, _ = folder.parts[-3:]
            digests = {name.removesuffix(".parquet"): content for name, content in store.contents(folder).items()}
            found: dict[str, Path | Notice] = {name: folder / f"{name}.parquet" for name in digests if name[0] != "."}
            for name, walk in (found | FitReport.read(folder).failed).items():
                self._walks[model, estimator, name] = walk
                content = digests.get(name, repr(walk))
                self._digests.setdefault(name.partition("@")[0], []).append(f"{model} {estimator} {name} {content}")

    def digests_of(self, asset: str) -> list[str]:
        """Of all the asset's walks and failures."""
        return sorted(self._digests.get(asset, ()))

    def __contains__(self, task: Task) -> bool:
        return self._key(task) in self._walks

    def has_file(self, task: Task) -> bool:
        return isinstance(self._walks.get(self._key(task)), Path)

    def walk(self, task: Task) -> WalkOrFailure:
        found = self._walks[self._key(task)]
        if isinstance(found, Notice):
            return found
        walk, record = read_walk(found), self._walks.get(self._key(task, BORROWED))
        if not isinstance(record, Path):
            return walk
        paths, returns, _ = _read(record, "return")
        return replace(walk, proxy_history=ProxyHistory(paths, returns.to_numpy()))

    def _key(self, task: Task, suffix: str = "") -> tuple[str, str, str]:
        return self.study.walk_names[task.leaf], task.estimator, walk_name(self.study, task) + suffix

    def run(self, stored: StoredStudy) -> Run:
        return Run(stored.study, stored.data, stored=self.walk)
