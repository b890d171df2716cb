"""Forecasts made elsewhere, read from a file."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError, about
from volgrid.core.files import file_digest
from volgrid.core.times import is_intraday, show_time
from volgrid.io.records import read_records
from volgrid.io.source import Reading
from volgrid.models.base import ExternalForecasts, History


class Imported(ExternalForecasts):
    """Forecasts of the study's target from a file with the columns origin, horizon and forecast."""

    date_format: str | None = Field(None, description="The `strptime` format of the origins, if it is ambiguous.")
    decimal: Literal[".", ","] | None = Field(None, description="The file's decimal mark.")
    encoding: str = Field("utf-8", description="The file's text encoding.")
    sheet: str | int | None = Field(None, description="The workbook's sheet.")

    def read(self, history: History, first_origin: int, labels: Mapping[str, str], required: Sequence[str]) -> Floats:
        file = Path(self.path)
        with about(file.name):
            settings = tuple(self.model_dump(include={"date_format", "decimal", "encoding", "sheet"}).items())
            table = _read(file, settings, file_digest(file) if file.is_file() else "")
            for column, value in labels.items():
                if column in table:
                    table = table[table[column] == value]
                elif column in required:
                    raise VolgridError(f"the study has several {column}s, so the file needs a column `{column}`")
            return align(table, history.frame, first_origin, history.max_horizon)


@lru_cache(maxsize=2)
def _read(file: Path, settings: tuple[tuple[str, object], ...], content: str) -> pd.DataFrame:
    records = read_records(
        file, ["origin", "horizon", "forecast"], ["asset", "estimator"], Reading.parse(dict(settings))
    )
    labels = {name: records.labels(name) for name in ("asset", "estimator") if name in records}
    table = pd.DataFrame(records.times("origin") | records.numbers("horizon", "forecast") | labels)
    table = table.dropna(subset="forecast")
    if table["origin"].isna().any():
        raise VolgridError(f"line {table['origin'].isna().idxmax()} has no origin")
    bad = (table["forecast"] <= 0) | (table["horizon"] < 1) | (table["horizon"] % 1 != 0)
    if bad.any():
        raise VolgridError(f"line {bad.idxmax()} needs a positive forecast and a whole horizon of 1 or more")
    return table


def align(table: pd.DataFrame, series: pd.DataFrame, first_origin: int, max_horizon: int) -> Floats:
    """One series' rows of a forecast table as an array of origins by horizons, with NaN where it has none."""
    origins = table["origin"] if is_intraday(series["time"]) else table["origin"].dt.normalize()
    repeated = table.assign(origin=origins).duplicated(["origin", "horizon"])
    if repeated.any():
        raise VolgridError(f"line {repeated.idxmax()} repeats the origin {show_time(origins[repeated].iloc[0])}")
    rows = pd.Index(series["time"].iloc[first_origin:]).get_indexer(origins)
    # Hours that are labelled by their start, or on another clock, would be scored with hindsight.
    strays = (rows < 0) & origins.between(series["time"].iloc[first_origin], series["time"].iloc[-1])
    if is_intraday(series["time"]) and strays.any():
        raise VolgridError(f"line {strays.idxmax()} has an origin that is no period's end in UTC; label the origins so")
    used = (rows >= 0) & (table["horizon"] <= max_horizon)
    paths = np.full((len(series) - first_origin, max_horizon), np.nan)
    paths[rows[used], table["horizon"][used].astype(int) - 1] = table["forecast"][used]
    return paths
