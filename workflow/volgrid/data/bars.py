"""`Bars`, the working copy of one asset's rows while `cleaning.py` checks and repairs them.

It holds NumPy arrays rather than a frame, since the checks make many small operations on columns.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, Ints, previous
from volgrid.core.times import MAX_INTRADAY_SPACING, Times, modal_spacing, to_utc_array
from volgrid.data.estimators import MEASURE_PREFIX
from volgrid.io.column_names import PRICE_ROLES
from volgrid.io.setting_offers import format_moment


@dataclass(frozen=True)
class Bars:
    """One asset's rows, in order of time. `bars["close"]` gives a column.

    Attributes
    ----------
    time
        The rows' times as the reader gave them, with a time zone if they have one.
    local_time
        The same times as the file shows them, without a zone. Settings and messages name rows by these.
    columns
        The numeric columns, under standard names such as "close" or "volume". The cleaning steps change them in place.
    spacing
        The most common time from one row to the next.
    has_offsets
        Whether the file wrote an offset from UTC with each time.
    """

    time: pd.DatetimeIndex
    local_time: Times
    columns: dict[str, Floats]
    spacing: pd.Timedelta
    has_offsets: bool

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """Copy a table that has the column `time`, perhaps `utc_offset`, and otherwise only numbers."""
        time = pd.DatetimeIndex(table["time"])
        local_time = time.tz_localize(None).to_numpy(dtype="datetime64[us]")
        if "utc_offset" in table:
            local_time = local_time + table["utc_offset"].to_numpy(dtype="timedelta64[us]")
        numeric = [name for name in table.columns if name not in ("time", "utc_offset")]
        columns = {name: table[name].to_numpy(dtype=float, copy=True) for name in numeric}
        return cls(time, local_time, columns, modal_spacing(table["time"]), "utc_offset" in table)

    def __len__(self) -> int:
        return len(self.local_time)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Floats:
        """Return a column. A column that the file lacks is all NaN, so a check that needs it finds nothing."""
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    @property
    def intraday(self) -> bool:
        return bool(self.spacing <= MAX_INTRADAY_SPACING)

    @property
    def price_columns(self) -> list[str]:
        """The names of the columns that an adjustment, such as for a split, must rescale."""
        return [name for name in (*PRICE_ROLES, "previous_close") if name in self]

    @property
    def measure_columns(self) -> list[str]:
        """The names of the columns that hold realized measures to be forecast."""
        return [name for name in self.columns if name == "realized" or name.startswith(MEASURE_PREFIX)]

    def stacked(self, names: list[str]) -> Floats:
        """Return these columns as one array of shape (len(names), rows)."""
        return np.reshape([self[name] for name in names], (len(names), len(self)))

    @property
    def log_ranges(self) -> Floats:
        """ln(high / low) for each row."""
        return np.log(self["high"] / self["low"])

    @property
    def overnight_returns(self) -> Floats:
        """The log return from the previous close to each open."""
        return np.log(self["open"] / previous(self["close"]))

    def select(self, rows: Flags) -> Self:
        """Return the flagged rows. If all are flagged, the result is this object and not a copy."""
        if rows.all():
            return self
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, time=self.time[rows], local_time=self.local_time[rows], columns=columns)

    def discard(self, rows: Flags, *names: str) -> None:
        """Set these columns to NaN in the flagged rows."""
        for name in names:
            self[name][rows] = np.nan

    def listed_in(self, times: tuple[datetime, ...]) -> Flags:
        """Flag the rows that a setting such as `drop_rows` lists."""
        return np.isin(self.local_time, np.array(times, dtype="datetime64[us]"))

    def timestamp(self, row: int) -> pd.Timestamp:
        return pd.Timestamp(self.local_time[row])

    def timestamps(self, rows: Flags | Ints) -> list[pd.Timestamp]:
        return list(pd.DatetimeIndex(self.local_time[rows]))

    def date_text(self, row: int) -> str:
        """Return a row's local date or time as a message shows it."""
        return format_moment(self.timestamp(row))

    def to_table(self) -> pd.DataFrame:
        table = pd.DataFrame({"time": self.time, **self.columns})
        if self.has_offsets:
            table["utc_offset"] = self.local_time - to_utc_array(table["time"])
        return table
