"""Shared by the tests of cleaning."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
import yaml
from simulation import garch_bars

from helpers import OHLC, asset
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import Estimator
from volgrid.data.periods import examine
from volgrid.data.rules import data_warnings
from volgrid.io.data_check import DataCheck

PRICES = OHLC[1:]
LAYOUTS = {
    "close": ["time", "close"],
    "close_volume": ["time", "close", "volume"],
    "ohlc": OHLC,
    "ohlcv": [*OHLC, "volume"],
    "yahoo": [*OHLC, "adj_close", "volume"],
}


def market(layout="ohlcv", n=200):
    """Clean weekday bars. The adjusted close reflects a dividend of 0.5% every 60 days."""
    bars = garch_bars(n)
    bars["volume"] = np.random.default_rng(0).integers(800_000, 1_200_000, n).astype(float)
    bars["adj_close"] = bars["close"] * 0.995 ** (np.arange(n)[::-1] // 60)
    return bars[LAYOUTS[layout]]


def passed(table, **settings):
    return examine(table, asset(**settings), DataCheck()).checked()


def warnings_of(table, kind="close", **settings):
    check = DataCheck()
    source = asset(**settings)
    return list(map(str, data_warnings(check, examine(table, source, check).checked(), Estimator(kind=kind), source)))


@dataclass
class Stop:
    message: str

    def offers(self, key):
        """The values that the message advises for a setting, read as a study would read them."""
        return [yaml.safe_load(text)[key] for text in re.findall(f"`({key}: [^`]+)`", self.message)]


def stop(table, **settings):
    with pytest.raises(VolgridError) as raised:
        passed(table, **settings)
    return Stop(str(raised.value))
