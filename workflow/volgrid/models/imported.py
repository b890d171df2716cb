"""Forecasts made elsewhere, read from a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.arrays import Floats
from volgrid.data.series import CORE_COLUMNS
from volgrid.errors import VolgridError, about
from volgrid.io.reader import read_columns
from volgrid.models.base import Model
from volgrid.times import is_intraday, show_time

PLAUSIBLE_RATIO = 30


class Imported(Model):
    """Forecasts of the study's target from a file with the columns origin, horizon and forecast."""

    path: str = Field(description="A CSV, xlsx or parquet file, relative to the study file.")
    date_format: str | None = Field(None, description="The `strptime` format of the origins, if it is ambiguous.")

    def min_window(self, max_horizon: int) -> int:
        return 1

    def columns(self, available: Sequence[str]) -> list[str]:
        return list(CORE_COLUMNS)

    def read(self) -> pd.DataFrame:
        with about(self.path):
            table = read_columns(
                Path(self.path), "origin", ["horizon", "forecast"], ["asset", "estimator"], self.date_format
            )
            table = table.dropna(subset="forecast")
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
    if used.any():
        ratio = table["forecast"][used].median() / series["typical"].iloc[first_origin + rows[used]].median()
        if not 1 / PLAUSIBLE_RATIO < ratio < PLAUSIBLE_RATIO:
            raise VolgridError(
                f"the forecasts are {ratio:.3g} times the typical variance; give squared log returns per period, "
                "not percentages, volatilities or annual figures"
            )
    return paths
