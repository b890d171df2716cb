"""Holds every model's loss at every target of a study, for the rankings that span assets.

A large study's losses need not fit in memory, so they are written to a temporary file. `results/scores.py` adds one
asset after another, and a ranking reads back one slice (all models on one asset, estimator and horizon) at a time.
A target is the realized variance against which one forecast is scored.
"""

import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from volgrid.core.arrays import Floats
from volgrid.core.times import Times
from volgrid.evaluation.columns import Columns, with_labels
from volgrid.evaluation.scoring import MAIN_VARIANT
from volgrid.evaluation.slices import MODEL_PREFIX

# The tables that have a row for each target and a column of losses for each model.
LOSS_TABLES = ("scored_losses", "other_losses", "variant_losses")
# Up to this size the temporary file stays in memory, so that a small study writes nothing to disk.
MAX_MEMORY_BYTES = 32 * 2**20


class SliceKey(NamedTuple):
    """Identifies one slice's losses. A field has its default if the table of those losses lacks that column."""

    asset: str
    estimator: str
    horizon: int
    # None stands for the loss that ranks the study's models.
    loss: str | None = None
    variant: str = MAIN_VARIANT


@dataclass(frozen=True)
class StoredLossMatrix:
    """Losses of the shape (targets, models), which are read from the file each time that NumPy converts them."""

    file: IO[bytes]
    # The position in bytes at which each model's column starts.
    offsets: Sequence[int]
    target_count: int

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        columns = []
        for offset in self.offsets:
            self.file.seek(offset)
            columns.append(np.frombuffer(self.file.read(self.target_count * np.dtype(float).itemsize)))
        return np.array(columns).T


class TargetLosses:
    """Stores the `LOSS_TABLES` of one asset after another, and returns any slice of them."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MAX_MEMORY_BYTES)  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, self._file.close)
        # Each slice's target times, and the offset of each model's column in the file.
        self._slices: dict[SliceKey, tuple[Times, dict[str, int]]] = {}
        # Most slices have the same target times, so each distinct array is kept once, under its bytes.
        self._distinct_times: dict[bytes, Times] = {}

    def add(self, tables: Mapping[str, Columns]) -> None:
        """Store the `LOSS_TABLES` among one asset's tables. The rows of each slice must be adjacent."""
        for table in (tables[name] for name in LOSS_TABLES if name in tables):
            # A column that the table already has takes precedence over the default.
            with_defaults = with_labels(table, **SliceKey._field_defaults)
            start = 0
            for key, rows in groupby(zip(*(with_defaults[name] for name in SliceKey._fields), strict=True)):
                stop = start + len(list(rows))
                self._add_slice(SliceKey(*key), {name: values[start:stop] for name, values in table.items()})
                start = stop

    def _add_slice(self, key: SliceKey, table: Columns) -> None:
        offsets = {}
        for name, values in table.items():
            if name.startswith(MODEL_PREFIX):
                offsets[name.removeprefix(MODEL_PREFIX)] = self._file.seek(0, os.SEEK_END)
                self._file.write(np.asarray(values, dtype=float).tobytes())
        times = np.array(table["target_time"])
        self._slices[key] = self._distinct_times.setdefault(times.tobytes(), times), offsets

    def get(self, key: SliceKey, models: Sequence[str]) -> tuple[Times, StoredLossMatrix]:
        """Return a slice's target times, and the losses of these models, which are read only when they are needed."""
        times, offsets = self._slices[key]
        return times, StoredLossMatrix(self._file, [offsets[model] for model in models], len(times))

    @property
    def last_target_time(self) -> pd.Timestamp:
        """Return the last target that was scored under the study's main settings, and not under a variant."""
        return pd.Timestamp(max(times[-1] for key, (times, _) in self._slices.items() if key.variant == MAIN_VARIANT))
