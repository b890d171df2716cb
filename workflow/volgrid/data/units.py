"""Bring returns and realized measures to log units, and refuse units that cannot be right."""

import re
from typing import get_args

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import log_returns, previous, times_usual
from volgrid.data.asset import Asset, Units
from volgrid.data.bars import Bars
from volgrid.data.calendar import periods_per_year
from volgrid.data.estimators import MEASURE_PREFIX
from volgrid.io.data_check import DataCheck
from volgrid.io.names import MEASURES, PERCENT

# Annual volatilities that are believed of a file without prices: unasked, and once its units are stated.
UNSTATED_RETURNS, UNSTATED_MEASURE, STATED_MEASURE = 1.0, (0.01, 0.7), (0.003, 4.0)
LARGEST_LOG_RETURN, LARGEST_USUAL_RETURN = 0.3, 0.05
# The median change of a log value from row to row that no measure is below, and that hardly any price is above.
CALM_MEASURE, WILD_PRICE = 0.05, 0.1
LAG, WANDERING = 20, 2.5
# Returns cross their median on half of the rows, give or take this share.
CROSSINGS_SLACK = 0.07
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


def settle_kind(bars: Bars, asset: Asset) -> None:
    """A lone column of values is read as closes. Its units make it returns or a measure, if it behaves like one."""
    if "close" not in bars or bars.columns.keys() & {"high", "low", "return", "realized"}:
        return
    values = bars["close"][np.isfinite(bars["close"])]
    negative = values < 0
    # Returns change sign about every other row. A price or a yield that goes negative stays there.
    changes_sign = (negative[1:] != negative[:-1]).sum() > max(0.2 * len(values), 2)
    if changes_sign or (asset.return_units and (negative.any() or _median(values) < LARGEST_USUAL_RETURN)):
        if not asset.return_units:
            prefix = "percent_" if _median(np.abs(values)) > LARGEST_USUAL_RETURN else ""
            raise VolgridError(
                f"{negative.mean():.0%} of the closes are negative, so these look like returns, not prices. State "
                f"their units: `return_units: {prefix}simple` for changes in price, or `return_units: {prefix}log`"
                + ("" if prefix else ". If they are in percent, write `percent_` before that")
            )
        bars.columns["return"] = bars.columns.pop("close")
    elif asset.realized_units and not ((asset.has_measure_files or bars.own_measures) and _are_calm(values)):
        if _are_calm(values):
            raise VolgridError(
                "`realized_units` is set, but the values move like prices; remove it, or name the measure's column "
                "with `columns: {realized: NAME}`"
            )
        bars.columns["realized"] = bars.columns.pop("close")
    elif "close" not in asset.columns and not bars.intraday and _are_gross_returns(values):
        raise VolgridError(
            "these look like gross returns, not prices: they scatter about 1, and none depends on the one before. "
            "Subtract 1 from each. If they are prices, name their column with `columns: {close: NAME}`"
        )
    elif "close" not in asset.columns and not negative.any() and _are_variances(values):
        sizes = {name: _annual(_median(_as_variance(values, name)), bars, asset) for name in get_args(Units)}
        raise VolgridError(
            f"these look like variances, not prices: they change by about {_median_change(values, 1):.0%} a row, and "
            f"come back. {_units_advice(sizes, STATED_MEASURE, '{:.1%} a year')}. If they are prices, name "
            "their column with `columns: {close: NAME}`"
        )


def _are_calm(values: Floats) -> bool:
    return len(values) > LAG and _median_change(values, 1) < CALM_MEASURE


def _median_change(values: Floats, rows: int) -> float:
    logs = np.log(values[values > 0])
    return float(np.median(np.abs(logs[rows:] - logs[:-rows]))) if len(logs) > rows else np.nan


def _are_gross_returns(values: Floats) -> bool:
    """A pegged price stays near 1 too, but keeps to its side of it for a while."""
    if len(values) < 5 * LAG or not abs(_median(values) - 1) < LARGEST_USUAL_RETURN / 10:
        return False
    sides = np.sign(values - np.median(values))
    return bool(abs(np.mean(sides[1:] * sides[:-1] < 0) - 0.5) < CROSSINGS_SLACK)


def _are_variances(values: Floats) -> bool:
    """A price moves 4.5 times as far in LAG rows as in one. A variance leaps from row to row, and stays about."""
    change = _median_change(values, 1)
    return len(values) > 2 * LAG and change > WILD_PRICE and _median_change(values, LAG) < WANDERING * change


def _units_advice(sizes: dict[str, float], possible: tuple[float, float], shown: str) -> str:
    choices = [
        f"`realized_units: {name}` ({shown.format(size)})"
        for name, size in sizes.items()
        if possible[0] <= size <= possible[1]
    ]
    advice = f"State the units: {' or '.join(choices)}" if choices else "No `realized_units` fits"
    return f"{advice}. The values must be per period, so convert annualised ones first"


def _units_in_header(header: str) -> str | None:
    """The units that a column of returns names, as `log_return` and `Return (%)` do."""
    is_log = re.search(r"(?i)log|(?<![a-z])ln(?![a-z])", header)
    if re.search(PERCENT, header) and "pct_change" not in header.lower():  # pandas' pct_change gives fractions.
        return "percent_log" if is_log else "percent_simple"
    return "log" if is_log else "simple" if re.search("(?i)simple", header) else None


def convert_returns(bars: Bars, asset: Asset) -> None:
    """A file of returns without prices gets a close that starts near 1."""
    named = _units_in_header(str(asset.columns.get("return", "")))
    units = asset.return_units or named or "log"
    is_percent, kind = units.startswith("percent_"), units.removeprefix("percent_")
    returns = bars["return"] / (100 if is_percent else 1)
    variance = _median(returns**2) / MEDIAN_SQUARED_NORMAL
    annual = _annual(variance, bars, asset)
    if "close" in bars:
        ratio = np.sqrt(
            _median(returns**2) / _median(log_returns(np.where(bars["close"] > 0, bars["close"], np.nan)) ** 2)
        )
        if ratio > 10 or ratio < 0.1:
            other = kind if is_percent else f"percent_{kind}"
            raise VolgridError(f"the returns are {ratio:.3g} times those of the close; set `return_units: {other}`")
    elif not is_percent and np.sqrt(variance) > LARGEST_LOG_RETURN:
        raise VolgridError(f"the returns are too large to be {kind} returns; set `return_units: percent_{kind}`")
    elif not asset.return_units and not is_percent and (annual > UNSTATED_RETURNS or not named):
        raise VolgridError(
            f"the returns need their units: as fractions they mean a volatility of {annual:.1%} a year, and in percent "
            f"{annual / 100:.2%}. For log returns, set `return_units: percent_log` or `return_units: log`. For changes "
            "in price, set `return_units: percent_simple` or `return_units: simple`"
        )
    if kind == "simple":
        if (ruined := returns <= -1).any():
            raise VolgridError(
                f"a simple return of -100% or less has no logarithm; correct it, or leave it out with "
                f"{asset.offer_rows('drop_rows', bars.moments(ruined))}"
            )
        returns = np.log1p(returns)
    bars.columns["return"] = returns
    if "close" not in bars:
        # The limit keeps a wild cell from overflowing the close before it is reported.
        bars.columns["close"] = np.exp(np.nancumsum(np.clip(returns, -5, 5))) + 0 * returns


def _as_variance(values: Floats, units: str) -> Floats:
    values = values / (1 if not units.startswith("percent") else 100 if units.endswith("volatility") else 100**2)
    return values**2 if units.endswith("volatility") else values


def convert_measures(bars: Bars, asset: Asset, check: DataCheck) -> None:
    units = asset.realized_units or "variance"
    if bars.own_measures:
        check.note("missing_measure", bars.time[np.isnan(bars.stacked(bars.own_measures)).any(axis=0)])
    for name in bars.own_measures:
        _check_measure_units(bars, name, asset, units)
    for name in {*MEASURES, *bars.own_measures}:
        if name == "quarticity" and name in bars:
            bars.columns[name] = bars[name] / (100**4 if units.startswith("percent") else 1)
        elif name in bars:
            bars.columns[name] = _as_variance(bars[name], units)
    if "realized" in bars and "downside" in bars and "upside" not in bars:
        bars.columns["upside"] = np.maximum(bars["realized"] - bars["downside"], 0)


def _check_measure_units(bars: Bars, measure: str, asset: Asset, units: str) -> None:
    readings = {name: _median(_as_variance(bars[measure], name)) for name in get_args(Units)}
    squared = _median(log_returns(bars["close"])[np.isfinite(bars[measure])] ** 2) / MEDIAN_SQUARED_NORMAL
    if np.isfinite(squared):
        sizes = {name: variance / squared for name, variance in readings.items()}
        believed = possible = (0.05, 10.0)
        what, shown = "is {} times the squared return", "{:.3g}"
    else:
        sizes = {name: _annual(variance, bars, asset) for name, variance in readings.items()}
        believed, possible = STATED_MEASURE if asset.realized_units else UNSTATED_MEASURE, STATED_MEASURE
        what, shown = "means a volatility of {} a year", "{:.1%}"
    if sizes[units] < believed[0] or sizes[units] > believed[1]:
        advice = _units_advice(sizes, possible, shown)
        name = "the realized measure" if measure == "realized" else measure.removeprefix(MEASURE_PREFIX)
        raise VolgridError(f"read as {units}, {name} {what.format(shown.format(sizes[units]))}. {advice}")


def measure_spikes(bars: Bars) -> Flags:
    """The rows whose measure leaps, while neither the prices nor the bipower variation show anything."""
    return np.any([np.zeros(len(bars), dtype=bool), *(_spikes(bars, bars[name]) for name in bars.own_measures)], axis=0)


def _spikes(bars: Bars, measure: Floats) -> Flags:
    recent = previous(pd.Series(measure).rolling(5, min_periods=1).max().to_numpy())
    spike = times_usual(measure, measure > MEASURE_STEP * recent)
    witness = np.fmax(bars.widths**2, bars["bipower"])
    shown = np.fmax(witness, log_returns(bars["close"]) ** 2) > measure / 10
    matters = (spike > INCREDIBLE_SPIKE) | (np.arange(len(bars)) >= len(bars) - RECENT_ROWS)
    return (spike > MEASURE_SPIKE) & ~shown & (matters | (witness < measure / MEASURE_SPIKE))
