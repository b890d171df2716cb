"""Simulated price tables, and shortcuts for running the data check on them."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
import yaml
from simulation import garch_bars

from helpers import OHLC, asset
from volgrid.core.errors import Notice, VolgridError
from volgrid.data.estimators import Estimator
from volgrid.data.periods import check_asset
from volgrid.data.rules import data_warnings
from volgrid.io.data_check import DataCheck

PRICES = OHLC[1:]
# The sets of columns that price files commonly have. Each gives the checks different evidence.
LAYOUTS = {
    "close": ["time", "close"],
    "close_volume": ["time", "close", "volume"],
    "ohlc": OHLC,
    "ohlcv": [*OHLC, "volume"],
    "yahoo": [*OHLC, "adj_close", "volume"],
}


def market(layout="ohlcv", n=200):
    """Return clean weekday bars from 2001-01-01. The adjusted close reflects a dividend of 0.5% every 60 days."""
    bars = garch_bars(n)
    bars["volume"] = np.random.default_rng(0).integers(800_000, 1_200_000, n).astype(float)
    bars["adj_close"] = bars["close"] * 0.995 ** (np.arange(n)[::-1] // 60)
    return bars[LAYOUTS[layout]]


def checked_periods(table, **settings):
    """Return the periods of a table that must pass the data check, with these asset settings."""
    return check_asset(table, asset(**settings), DataCheck()).periods_or_raise()


def warnings_of(table, estimator="close", **settings):
    """Return the notices that would go with a forecast from the table's last period."""
    check, source = DataCheck(), asset(**settings)
    return data_warnings(check, check_asset(table, source, check).periods_or_raise(), Estimator(kind=estimator), source)


def kinds_and_dates(notices):
    """Return each notice's kind and its dates as text, for comparing with a literal."""
    return [(notice.kind, [f"{date:%F}" for date in notice.dates]) for notice in notices]


@dataclass
class Stop:
    """The notices with which the data check refused an asset."""

    notices: tuple[Notice, ...]

    @property
    def kinds(self):
        return [notice.kind for notice in self.notices]

    @property
    def message(self):
        return str(VolgridError(*self.notices))

    def offers(self, key):
        """Return the values that the message advises for a setting, read as a study would read them."""
        return [yaml.safe_load(text)[key] for text in re.findall(f"`({key}: [^`]+)`", self.message)]


def stop_from(function, *arguments, **settings):
    """Call a function that must raise a VolgridError, and return the stop."""
    with pytest.raises(VolgridError) as raised:
        function(*arguments, **settings)
    return Stop(raised.value.notices)


def stop_of(table, **settings):
    """Return the stop of a table that must fail the data check."""
    return stop_from(checked_periods, table, **settings)
