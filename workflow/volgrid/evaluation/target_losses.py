"""Every slice's loss at each target. They wait in a temporary file, so that a large study's need not fit in memory."""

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
from volgrid.evaluation.columns import Columns, length
from volgrid.evaluation.scoring import MAIN_VARIANT

LONG_TABLES = ("scored_losses", "other_losses", "variant_losses")
# Up to this size the losses stay in memory.
MEMORY_BYTES = 32 * 2**20


class SliceName(NamedTuple):
    """A `loss` of None is the one that ranks."""

    asset: str
    estimator: str
    horizon: int
    loss: str | None = None
    variant: str = MAIN_VARIANT


@dataclass(frozen=True)
class StoredValues:
    """An array of shape (targets, models) that is read when NumPy needs it. Each model's column has its offset."""

    file: IO[bytes]
    offsets: Sequence[int]
    targets: int

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        columns = []
        for offset in self.offsets:
            self.file.seek(offset)
            columns.append(np.frombuffer(self.file.read(self.targets * np.dtype(float).itemsize)))
        return np.array(columns).T


class TargetLosses:
    """Takes the long tables of one asset after another, and gives back any slice of them."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, self._file.close)
        self._slices: dict[SliceName, tuple[Times, dict[str, int]]] = {}
        # Most assets share their target times.
        self._calendars: dict[bytes, Times] = {}

    def add(self, tables: Mapping[str, Columns]) -> None:
        for table in (tables[name] for name in LONG_TABLES if name in tables):
            defaults = {name: [value] * length(table) for name, value in SliceName._field_defaults.items()}
            labels, start = [(defaults | table)[name] for name in SliceName._fields], 0
            for name, rows in groupby(zip(*labels, strict=True)):
                stop = start + len(list(rows))
                self._add_slice(SliceName(*name), {column: values[start:stop] for column, values in table.items()})
                start = stop

    def _add_slice(self, name: SliceName, table: Columns) -> None:
        times, offsets = np.array(table["target_time"]), {}
        for column, values in table.items():
            if column.startswith(":"):
                offsets[column[1:]] = self._file.seek(0, os.SEEK_END)
                self._file.write(np.asarray(values, dtype=float).tobytes())
        self._slices[name] = self._calendars.setdefault(times.tobytes(), times), offsets

    def take(self, name: SliceName, models: Sequence[str]) -> tuple[Times, StoredValues]:
        times, offsets = self._slices[name]
        return times, StoredValues(self._file, [offsets[model] for model in models], len(times))

    @property
    def through(self) -> pd.Timestamp:
        """The last target that was scored under the study's own settings."""
        return pd.Timestamp(max(times[-1] for name, (times, _) in self._slices.items() if name.variant == MAIN_VARIANT))
