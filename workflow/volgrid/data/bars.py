"""The rows of one asset as arrays, while they are being cleaned."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, Ints, previous
from volgrid.core.times import HOUR, Times, instants, step
from volgrid.data.estimators import MEASURE_PREFIX
from volgrid.io.names import PRICES
from volgrid.io.offers import written


@dataclass(frozen=True)
class Bars:
    """`clock` has the times as the file shows them, which is how settings name rows. `columns` may be changed."""

    time: pd.DatetimeIndex
    clock: Times
    columns: dict[str, Floats]
    step: pd.Timedelta
    has_offsets: bool

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        time = pd.DatetimeIndex(table["time"])
        clock = time.tz_localize(None).to_numpy(dtype="datetime64[us]")
        if "utc_offset" in table:
            clock = clock + table["utc_offset"].to_numpy(dtype="timedelta64[us]")
        numbers = [name for name in table.columns if name not in ("time", "utc_offset")]
        columns = {name: table[name].to_numpy(dtype=float, copy=True) for name in numbers}
        return cls(time, clock, columns, step(table["time"]), "utc_offset" in table)

    def __len__(self) -> int:
        return len(self.clock)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Floats:
        """A column, which is all NaN if the file lacks it."""
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    @property
    def intraday(self) -> bool:
        return bool(self.step <= 12 * HOUR)

    @property
    def prices(self) -> list[str]:
        return [name for name in (*PRICES, "previous_close") if name in self]

    @property
    def own_measures(self) -> list[str]:
        """The columns of the realized measures that estimators forecast."""
        return [name for name in self.columns if name == "realized" or name.startswith(MEASURE_PREFIX)]

    def stacked(self, names: list[str]) -> Floats:
        """A row for each of these columns."""
        return np.reshape([self[name] for name in names], (len(names), len(self)))

    @property
    def widths(self) -> Floats:
        """The log range of each row."""
        return np.log(self["high"] / self["low"])

    @property
    def overnight(self) -> Floats:
        """The log return from the previous close to each open."""
        return np.log(self["open"] / previous(self["close"]))

    def only(self, kept: Flags) -> Self:
        if kept.all():
            return self
        columns = {name: values[kept] for name, values in self.columns.items()}
        return replace(self, time=self.time[kept], clock=self.clock[kept], columns=columns)

    def discard(self, rows: Flags, *names: str) -> None:
        for name in names:
            self[name][rows] = np.nan

    def named_in(self, moments: tuple[datetime, ...]) -> Flags:
        return np.isin(self.clock, np.array(moments, dtype="datetime64[us]"))

    def moment(self, row: int) -> pd.Timestamp:
        return pd.Timestamp(self.clock[row])

    def date(self, row: int) -> str:
        return written(self.moment(row))

    def moments(self, rows: Flags | Ints) -> list[pd.Timestamp]:
        return list(pd.DatetimeIndex(self.clock[rows]))

    def frame(self) -> pd.DataFrame:
        table = pd.DataFrame({"time": self.time, **self.columns})
        if self.has_offsets:
            table["utc_offset"] = self.clock - instants(table["time"])
        return table
