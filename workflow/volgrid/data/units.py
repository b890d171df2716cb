"""Bring returns and realized measures to log units, and refuse units that cannot be right."""

from typing import get_args

import numpy as np
import pandas as pd

from volgrid.arrays import Flags, Floats
from volgrid.data.asset import Asset, Units
from volgrid.data.bars import Bars
from volgrid.data.calendar import periods_per_year
from volgrid.data.usual import log_returns, previous, times_usual
from volgrid.errors import VolgridError
from volgrid.io.check import DataCheck
from volgrid.io.names import MEASURES

# Annual volatilities that are believed of a file without prices: unasked, and once its units are stated.
UNSTATED_RETURNS, UNSTATED_MEASURE, STATED_MEASURE = 1.0, (0.01, 0.7), (0.003, 4.0)
LARGEST_LOG_RETURN = 0.3
MEDIAN_SQUARED_NORMAL = 0.455
# How many times the usual measure, and the largest of the last five, a measure must be to be doubted.
MEASURE_SPIKE, MEASURE_STEP = 40, 12
# Flash crashes make real spikes. One that nothing disproves passes, unless it is this large or this recent.
INCREDIBLE_SPIKE, RECENT_ROWS = 2000, 10


def _median(values: Floats) -> float:
    positive = values[values > 0]
    return float(np.median(positive)) if len(positive) else np.nan


def _annual(variance: float, bars: Bars, asset: Asset) -> float:
    return float(np.sqrt(variance * (asset.periods_per_year or periods_per_year(pd.Series(bars.time)))))


def convert_returns(bars: Bars, asset: Asset) -> None:
    """A file of returns without prices gets a close that starts near 1."""
    returns = bars["return"] / (100 if asset.return_units == "percent_log" else 1)
    variance = _median(returns**2) / MEDIAN_SQUARED_NORMAL
    annual = _annual(variance, bars, asset)
    if "close" in bars:
        ratio = np.sqrt(
            _median(returns**2) / _median(log_returns(np.where(bars["close"] > 0, bars["close"], np.nan)) ** 2)
        )
        if ratio > 10 or ratio < 0.1:
            units = "log" if asset.return_units == "percent_log" else "percent_log"
            raise VolgridError(f"the returns are {ratio:.3g} times those of the close; set `return_units: {units}`")
    elif asset.return_units != "percent_log" and np.sqrt(variance) > LARGEST_LOG_RETURN:
        raise VolgridError("the returns are too large to be log returns; set `return_units: percent_log`")
    elif not asset.return_units and annual > UNSTATED_RETURNS:
        raise VolgridError(
            f"as log returns, these mean a volatility of {annual:.0%} a year. If they are in percent, set "
            "`return_units: percent_log`; if not, `return_units: log`"
        )
    bars.columns["return"] = returns
    if "close" not in bars:
        # The limit keeps a wild cell from overflowing the close before it is reported.
        bars.columns["close"] = np.exp(np.nancumsum(np.clip(returns, -5, 5))) + 0 * returns


def _as_variance(values: Floats, units: str) -> Floats:
    values = values / (1 if not units.startswith("percent") else 100 if units.endswith("volatility") else 100**2)
    return values**2 if units.endswith("volatility") else values


def convert_measures(bars: Bars, asset: Asset, check: DataCheck) -> None:
    units = asset.realized_units or "variance"
    if "realized" in bars:
        check.note("missing_measure", bars.time[np.isnan(bars["realized"])])
        _check_measure_units(bars, asset, units)
    for name in MEASURES:
        if name == "quarticity" and name in bars:
            bars.columns[name] = bars[name] / (100**4 if units.startswith("percent") else 1)
        elif name in bars:
            bars.columns[name] = _as_variance(bars[name], units)
    if "realized" in bars and "downside" in bars and "upside" not in bars:
        bars.columns["upside"] = np.maximum(bars["realized"] - bars["downside"], 0)


def _check_measure_units(bars: Bars, asset: Asset, units: str) -> None:
    readings = {name: _median(_as_variance(bars["realized"], name)) for name in get_args(Units)}
    squared = _median(log_returns(bars["close"])[np.isfinite(bars["realized"])] ** 2) / MEDIAN_SQUARED_NORMAL
    if np.isfinite(squared):
        sizes = {name: variance / squared for name, variance in readings.items()}
        believed = possible = (0.05, 10.0)
        what, shown = "is {} times the squared return", "{:.3g}"
    else:
        sizes = {name: _annual(variance, bars, asset) for name, variance in readings.items()}
        believed, possible = STATED_MEASURE if asset.realized_units else UNSTATED_MEASURE, STATED_MEASURE
        what, shown = "means a volatility of {} a year", "{:.1%}"
    if sizes[units] < believed[0] or sizes[units] > believed[1]:
        choices = [
            f"`realized_units: {name}` ({shown.format(size)})"
            for name, size in sizes.items()
            if possible[0] <= size <= possible[1]
        ]
        advice = f"State its units: {' or '.join(choices)}" if choices else "No `realized_units` fits it"
        raise VolgridError(
            f"read as {units}, the realized measure {what.format(shown.format(sizes[units]))}. {advice}. "
            "It must be per period, not annualised"
        )


def measure_spikes(bars: Bars) -> Flags:
    """The rows whose measure leaps, while neither the prices nor the bipower variation show anything."""
    measure = bars["realized"]
    if "realized" not in bars:
        return np.zeros(len(bars), dtype=bool)
    recent = previous(pd.Series(measure).rolling(5, min_periods=1).max().to_numpy())
    spike = times_usual(measure, measure > MEASURE_STEP * recent)
    witness = np.fmax(np.log(bars["high"] / bars["low"]) ** 2, bars["bipower"])
    shown = np.fmax(witness, log_returns(bars["close"]) ** 2) > measure / 10
    matters = (spike > INCREDIBLE_SPIKE) | (np.arange(len(bars)) >= len(bars) - RECENT_ROWS)
    return (spike > MEASURE_SPIKE) & ~shown & (matters | (witness < measure / MEASURE_SPIKE))
