"""The parquet files in which the workflow keeps forecasts, and an index of the files in some jobs' outputs.

A file holds one walk (one model's walk-forward run on one series). It has a row for each origin, and the columns
`origin`, `h1`, `h2`, ... and `floored`. The walk's diagnostics are JSON in the file's metadata. An asset with a short
history may have a second file, with the columns `return`, `h1`, `h2`, ... That is its proxy history: the rescaled
returns and forecasts of similar older assets. The forecasting jobs write these files, and later jobs read them through
`ForecastFolders`.
"""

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
from volgrid.run.walk_tasks import WalkTask
from volgrid.run.walker import WalkOrFailure
from volgrid.study.definition import Study

METADATA_KEY = b"volgrid"
# The file of a proxy history has its walk's name with this ending. No asset's name can hold an "@".
PROXY_SUFFIX = "@proxy"


def window_spec_name(window_spec: WindowSpec) -> str:
    return f"{window_spec.min_train}-{window_spec.window or 'expanding'}"


def walk_file_stem(study: Study, task: WalkTask) -> str:
    """Name a walk's file after its asset, and after its window spec if that differs from the study's main spec."""
    if task.window_spec == study.settings.window_spec:
        return task.asset
    return f"{task.asset}@{window_spec_name(task.window_spec)}"


def write_walk(path: Path, walk: Walk, times: Times) -> None:
    """Write a walk, without its proxy history. `times` covers the whole series, and ends with the origins."""
    # For each origin, the column `floored` lists the steps, counted from 1, that were raised or replaced.
    rows, columns = np.divmod(np.flatnonzero(walk.floored), walk.floored.shape[1])
    offsets = rows.searchsorted(np.arange(len(walk.paths) + 1)).astype(np.int32)
    floored_steps = pa.ListArray.from_arrays(offsets, (columns + 1).astype(np.int16))
    fields = {name: value for name, value in vars(walk).items() if name not in ("paths", "floored", "proxy_history")}
    metadata = json.dumps(fields, default=lambda value: vars(value) if isinstance(value, Refit) else value.tolist())
    _write_paths(path, {"origin": times[-len(walk.paths) :]}, walk.paths, {"floored": floored_steps}, metadata)


def read_walk(path: Path) -> Walk:
    paths, floored_steps, metadata = _read_paths(path, "floored")
    floored = np.zeros(paths.shape, dtype=bool)
    rows = np.repeat(np.arange(len(paths)), np.diff(floored_steps.offsets.to_numpy()))
    floored[rows, floored_steps.values.to_numpy() - 1] = True
    fields = json.loads(metadata)
    fields |= {"records": [Refit(**record) for record in fields["records"]], "inputs": tuple(fields["inputs"])}
    return Walk(paths, floored, **fields)


def write_proxy_history(path: Path, history: ProxyHistory) -> None:
    _write_paths(path, {"return": history.returns}, history.paths, {})


def _write_paths(
    path: Path, columns_before: dict[str, object], paths: Floats, columns_after: dict[str, object], metadata: str = ""
) -> None:
    """Write an array of shape (origins, steps) as one column for each step, between some other columns."""
    steps = {f"h{step}": column for step, column in enumerate(np.ascontiguousarray(paths.T), 1)}
    table = pa.table(columns_before | steps | columns_after)
    schema = pa.schema([field.with_nullable(False) for field in table.schema], {METADATA_KEY: metadata})
    pq.write_table(
        pa.table(table.columns, schema=schema),
        path,
        # Forecasts seldom repeat, so a dictionary would not help. Splitting their bytes compresses them better.
        use_dictionary=False,
        use_byte_stream_split=list(steps),
        write_statistics=False,
        write_page_checksum=True,
    )


def _read_paths(path: Path, other_column: str) -> tuple[Floats, pa.Array, bytes]:
    """Return a file's forecasts as (origins, steps), one of its other columns, and its metadata."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
            table = file.read(use_threads=False)
            metadata = file.metadata.metadata[METADATA_KEY]
    except (OSError, pa.ArrowException) as error:
        raise OSError(f"{path} was damaged; run the study again") from error
    steps = [table[name].to_numpy() for name in table.column_names if name.startswith("h")]
    return np.column_stack(steps), table[other_column].combine_chunks(), metadata


class ForecastFolders:
    """Finds the walk of any task in some outputs of the forecasting rules.

    The path of each output folder ends in `<model>/<estimator>/<shard and key>`.
    """

    def __init__(self, study: Study, folders: Iterable[str | Path]) -> None:
        self._study = study
        # By model, estimator and file stem: the file, or the reason that there is none.
        self._files: dict[tuple[str, str, str], Path | Notice] = {}
        self._digests_by_asset: dict[str, list[str]] = {}
        for folder in map(Path, folders):
            model, estimator, _ = folder.parts[-3:]
            # A name that starts with a dot is the job's report, and not a walk.
            digests = {name.removesuffix(".parquet"): digest for name, digest in store.listed_digests(folder).items()}
            files: dict[str, Path | Notice] = {
                stem: folder / f"{stem}.parquet" for stem in digests if not stem.startswith(".")
            }
            for stem, file in (files | FitReport.read(folder).failed).items():
                self._files[model, estimator, stem] = file
                entry = f"{model} {estimator} {stem} {digests.get(stem, repr(file))}"
                self._digests_by_asset.setdefault(stem.partition("@")[0], []).append(entry)

    def __contains__(self, task: WalkTask) -> bool:
        """Return whether the folders have the task's walk, or the reason that it failed."""
        return self._key(task) in self._files

    def has_file(self, task: WalkTask) -> bool:
        return isinstance(self._files.get(self._key(task)), Path)

    def digests_of(self, asset: str) -> list[str]:
        """Return a list that changes whenever any of an asset's walks or failures does."""
        return sorted(self._digests_by_asset.get(asset, ()))

    def walk(self, task: WalkTask) -> WalkOrFailure:
        """Read a task's walk together with any proxy history, or return the reason that it failed."""
        file = self._files[self._key(task)]
        if isinstance(file, Notice):
            return file
        walk = read_walk(file)
        proxy_file = self._files.get(self._key(task, PROXY_SUFFIX))
        if not isinstance(proxy_file, Path):
            return walk
        paths, returns, _ = _read_paths(proxy_file, "return")
        return replace(walk, proxy_history=ProxyHistory(paths, returns.to_numpy()))

    def build_run(self, stored: StoredStudy) -> Run:
        """Return a `Run`, the source of forecasts for scoring, that reads its walks from these folders."""
        return Run(stored.study, stored.data, find_stored_walk=self.walk)

    def _key(self, task: WalkTask, suffix: str = "") -> tuple[str, str, str]:
        return self._study.walk_names[task.leaf], task.estimator, walk_file_stem(self._study, task) + suffix
