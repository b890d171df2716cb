"""The model `imported`: forecasts that were made elsewhere, such as in R, and are read from a file.

The file has one row for each origin and horizon, with a forecast in squared log returns per period. This module reads
it and lays one series' rows out as an array. `engine.imported_walk` calls it in place of fitting and forecasting.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.files import file_digest
from volgrid.core.times import is_intraday, show_time
from volgrid.io.records import read_records
from volgrid.io.source import Reading
from volgrid.models.base import History, Model
from volgrid.models.input_names import core_columns


class SeriesLabels(NamedTuple):
    """What selects one series' rows from a file of forecasts.

    `values` has the series' "asset" and "estimator". `required` lists the columns, of these two, that the file must
    have, because the study has several assets or several estimators.
    """

    values: dict[str, str]
    required: list[str]


class Imported(Model):
    """Forecasts of the study's target from a file with the columns origin, horizon and forecast."""

    has_own_fits = False
    has_path = True

    path: str = Field(description="A CSV, xlsx or parquet file, relative to the study file.")
    date_format: str | None = Field(
        default=None, description="The `strptime` format of the origins, if it is ambiguous."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The file's decimal mark.")
    encoding: str = Field(default="utf-8", description="The file's text encoding.")
    sheet: str | int | None = Field(default=None, description="The workbook's sheet.")

    def min_window(self, max_horizon: int) -> int:
        return 1

    def columns(self, available: Sequence[str]) -> list[str]:
        return core_columns(available)

    def read(self, history: History, first_origin: int, labels: SeriesLabels) -> Floats:
        """Return one series' forecasts from row `first_origin` on, as (origins, max_horizon) with NaN in the gaps."""
        file = Path(self.path)
        with prefix_errors(file.name):
            reading = tuple(self.model_dump(include={"date_format", "decimal", "encoding", "sheet"}).items())
            table = _read_table(file, reading, file_digest(file) if file.is_file() else "")
            for column, value in labels.values.items():
                if column in table:
                    table = table[table[column] == value]
                elif column in labels.required:
                    raise VolgridError(f"the study has several {column}s, so the file needs a column `{column}`")
            return _as_array(table, history.frame["time"], first_origin, history.max_horizon)


@lru_cache(maxsize=2)
def _read_table(file: Path, reading: tuple[tuple[str, object], ...], content_digest: str) -> pd.DataFrame:
    """Read and check the rows that have a forecast. The table's index holds their line numbers.

    Every asset asks for the same file, so it is cached. `content_digest` only keeps the cache from hiding an edit.
    """
    records = read_records(
        file, ["origin", "horizon", "forecast"], ["asset", "estimator"], Reading.parse(dict(reading))
    )
    labels = {name: records.labels(name) for name in ("asset", "estimator") if name in records}
    table = pd.DataFrame(records.times("origin") | records.numbers("horizon", "forecast") | labels)
    table = table.dropna(subset="forecast")
    if table["origin"].isna().any():
        raise VolgridError(f"line {table['origin'].isna().idxmax()} has no origin")
    is_invalid = (table["forecast"] <= 0) | (table["horizon"] < 1) | (table["horizon"] % 1 != 0)
    if is_invalid.any():
        raise VolgridError(f"line {is_invalid.idxmax()} needs a positive forecast and a whole horizon of 1 or more")
    return table


def _as_array(table: pd.DataFrame, times: pd.Series, first_origin: int, max_horizon: int) -> Floats:
    """Lay one series' rows out by origin and horizon. Rows at other origins or longer horizons are left out."""
    origins = table["origin"] if is_intraday(times) else table["origin"].dt.normalize()
    repeated = table.assign(origin=origins).duplicated(["origin", "horizon"])
    if repeated.any():
        raise VolgridError(f"line {repeated.idxmax()} repeats the origin {show_time(origins[repeated].iloc[0])}")
    rows = pd.Index(times.iloc[first_origin:]).get_indexer(origins)
    # Hours that are labelled by their start, or in another time zone, would give the forecasts a look-ahead.
    unmatched = (rows < 0) & origins.between(times.iloc[first_origin], times.iloc[-1])
    if is_intraday(times) and unmatched.any():
        raise VolgridError(
            f"line {unmatched.idxmax()} has an origin that is no period's end in UTC; label the origins so"
        )
    used = (rows >= 0) & (table["horizon"] <= max_horizon)
    paths = np.full((len(times) - first_origin, max_horizon), np.nan)
    paths[rows[used], table["horizon"][used].astype(int) - 1] = table["forecast"][used]
    return paths
