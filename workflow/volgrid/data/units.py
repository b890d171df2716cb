"""Convert a file's returns and realized measures to volgrid's units, and refuse values that cannot be what they claim.

Inside volgrid, returns are log returns and measures are variances of log returns, both per period. Wrong units change a
forecast a hundredfold or more, so they are checked against the prices or, without prices, against a plausible annual
volatility. `cleaning` calls these functions, which change `bars` in place or raise an error with the setting to give.
"""

import re
from typing import get_args

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, previous
from volgrid.core.errors import VolgridError
from volgrid.core.robust_scale import log_returns, ratio_to_recent_median
from volgrid.data.asset import Asset, Units
from volgrid.data.bars import Bars
from volgrid.data.calendar import periods_per_year
from volgrid.data.estimators import MEASURE_PREFIX
from volgrid.io.column_names import MEASURE_ROLES, PERCENT_PATTERN
from volgrid.io.data_check import DataCheck

# The median of a squared standard normal. Dividing a median squared return by it gives a robust variance.
MEDIAN_SQUARED_NORMAL = 0.455

# --- Telling prices from other values ---

# Returns change sign on about every other row, while a price or a yield that turns negative stays so. Values that
# change sign on over this share of rows are returns.
MIN_SIGN_CHANGE_SHARE = 0.2
# As a fraction, the median absolute return is below this. Larger values are in percent, or are prices.
MAX_MEDIAN_RETURN = 0.05
# The median absolute change of a log value from row to row is at least `MIN_MEASURE_CHANGE` for a realized measure, and
# at most `MAX_PRICE_CHANGE` for nearly any price.
MIN_MEASURE_CHANGE = 0.05
MAX_PRICE_CHANGE = 0.1
# Mean reversion is judged over this many rows, in which a random walk moves sqrt(20) = 4.5 times as far as in one.
REVERSION_ROWS = 20
# A measure reverts to its mean, and so moves less than this many times as far.
MAX_MEASURE_CHANGE_RATIO = 2.5
# Gross returns have a median within this distance of 1.
MAX_MEDIAN_NET_RETURN = 0.005
# Gross returns also cross their median on half of the rows, give or take this share.
CROSSING_SHARE_TOLERANCE = 0.07
# That share is too noisy to judge with fewer rows than this.
MIN_CROSSING_ROWS = 100

# --- Checking the units of returns ---

# Beside closes, returns must be within this factor of the closes' own. It is halfway, in logs, to a hundredfold error.
MAX_RETURN_RATIO = 10
# Without closes, returns with a larger standard deviation per period than this must be in percent.
MAX_RETURN_DEVIATION = 0.3
# A header such as `log_return` is believed up to this annual volatility. Above it, the user must state the units.
MAX_UNSTATED_VOLATILITY = 1.0
# Log returns are capped at this size in the close that is built from them, so that a wild cell cannot overflow it.
MAX_LOG_RETURN_IN_CLOSE = 5

# --- Checking the units of measures ---

# Beside prices, a measure must be within these multiples of the returns' variance. It can be far lower, since it often
# leaves out the overnight move.
MEASURE_RATIO_RANGE = (0.05, 10.0)
# Without prices, a measure must imply an annual volatility in this range.
UNSTATED_VOLATILITY_RANGE = (0.01, 0.7)
# The range is wider once the user has set `realized_units`.
STATED_VOLATILITY_RANGE = (0.003, 4.0)

# --- Finding typos in measures ---

# A spike is over this many times the median of the 20 rows before.
SPIKE_OVER_MEDIAN = 40
# A spike is also over this many times the largest of the last few rows, which a crisis that builds up is not.
SPIKE_OVER_RECENT_MAX = 12
RECENT_MAX_ROWS = 5
# A spike is real if the squared range, the squared return or the bipower variation exceeds it divided by this.
CONFIRMATION_FACTOR = 10
# Flash crashes make real spikes, so a spike that nothing contradicts passes, unless it is this many times the median.
IMPLAUSIBLE_SPIKE_OVER_MEDIAN = 2000
# An unconfirmed spike does not pass in this many last rows either, where it would drive the next forecast.
LAST_ROWS = 10


def reinterpret_closes(bars: Bars, asset: Asset) -> None:
    """Decide what a lone column of values, which the reader takes for closes, really holds.

    It becomes `return` or `realized` if the user has set `return_units` or `realized_units` and the values behave
    accordingly. Values that behave like returns or variances without such a setting raise an error. Naming the column
    as the close overrules the tests for gross returns and for variances.
    """
    if "close" not in bars or bars.columns.keys() & {"high", "low", "return", "realized"}:
        return
    values = bars["close"][np.isfinite(bars["close"])]
    is_negative = values < 0
    # One dip below zero makes two changes of sign, which must not count in a short file.
    alternates_sign = (is_negative[1:] != is_negative[:-1]).sum() > max(MIN_SIGN_CHANGE_SHARE * len(values), 2)
    if asset.return_units and (is_negative.any() or _positive_median(values) < MAX_MEDIAN_RETURN):
        bars.columns["return"] = bars.columns.pop("close")
    elif alternates_sign:
        prefix = "percent_" if _positive_median(np.abs(values)) > MAX_MEDIAN_RETURN else ""
        raise VolgridError(
            f"{is_negative.mean():.0%} of the closes are negative, so these look like returns, not prices. State "
            f"their units: `return_units: {prefix}simple` for changes in price, or `return_units: {prefix}log`"
            + ("" if prefix else ". If they are in percent, write `percent_` before that")
        )
    elif asset.realized_units and not _move_like_prices(values):
        bars.columns["realized"] = bars.columns.pop("close")
    elif asset.realized_units and not (asset.has_measure_files or bars.measure_columns):
        raise VolgridError(
            "`realized_units` is set, but the values move like prices; remove it, or name the measure's column "
            "with `columns: {realized: NAME}`"
        )
    elif "close" not in asset.columns and not bars.intraday and _move_like_gross_returns(values):
        raise VolgridError(
            "these look like gross returns, not prices: they scatter about 1, and none depends on the one before. "
            "Subtract 1 from each. If they are prices, name their column with `columns: {close: NAME}`"
        )
    elif "close" not in asset.columns and not is_negative.any() and _move_like_variances(values):
        volatilities = _annual_volatility_by_units(values, bars, asset)
        raise VolgridError(
            f"these look like variances, not prices: they change by about {_median_log_change(values, 1):.0%} a row, "
            f"and come back. {_units_advice(volatilities, STATED_VOLATILITY_RANGE, '{:.1%} a year')}. If they are "
            "prices, name their column with `columns: {close: NAME}`"
        )


def _move_like_prices(values: Floats) -> bool:
    return len(values) > REVERSION_ROWS and _median_log_change(values, 1) < MIN_MEASURE_CHANGE


def _move_like_gross_returns(values: Floats) -> bool:
    """Return whether values scatter about 1 independently. A pegged price is near 1 too, but crosses it rarely."""
    if len(values) < MIN_CROSSING_ROWS or not abs(_positive_median(values) - 1) < MAX_MEDIAN_NET_RETURN:
        return False
    sides = np.sign(values - np.median(values))
    crossing_share = np.mean(sides[1:] * sides[:-1] < 0)
    return bool(abs(crossing_share - 0.5) < CROSSING_SHARE_TOLERANCE)


def _move_like_variances(values: Floats) -> bool:
    """Return whether values leap from row to row, and yet revert to their mean."""
    change = _median_log_change(values, 1)
    return (
        len(values) > 2 * REVERSION_ROWS
        and change > MAX_PRICE_CHANGE
        and _median_log_change(values, REVERSION_ROWS) < MAX_MEASURE_CHANGE_RATIO * change
    )


def _median_log_change(values: Floats, lag: int) -> float:
    """Return the median of |log(value[t] / value[t - lag])| over the positive values, or NaN if they are too few."""
    logs = np.log(values[values > 0])
    return float(np.median(np.abs(logs[lag:] - logs[:-lag]))) if len(logs) > lag else np.nan


def convert_returns(bars: Bars, asset: Asset) -> None:
    """Convert the column `return` to log returns. A file without prices also gets a close that starts near 1."""
    header_units = _units_in_header(str(asset.columns.get("return", "")))
    units = asset.return_units or header_units or "log"
    is_percent = units.startswith("percent_")
    kind = units.removeprefix("percent_")
    returns = bars["return"] / (100 if is_percent else 1)
    median_square = _positive_median(returns**2)
    variance = median_square / MEDIAN_SQUARED_NORMAL
    volatility = _annual_volatility(variance, bars, asset)

    if "close" in bars:
        close_returns = log_returns(np.where(bars["close"] > 0, bars["close"], np.nan))
        ratio = np.sqrt(median_square / _positive_median(close_returns**2))
        if ratio > MAX_RETURN_RATIO or ratio < 1 / MAX_RETURN_RATIO:
            offer = kind if is_percent else f"percent_{kind}"
            raise VolgridError(f"the returns are {ratio:.3g} times those of the close; set `return_units: {offer}`")
    elif not is_percent and np.sqrt(variance) > MAX_RETURN_DEVIATION:
        raise VolgridError(f"the returns are too large to be {kind} returns; set `return_units: percent_{kind}`")
    elif not asset.return_units and not is_percent and (volatility > MAX_UNSTATED_VOLATILITY or not header_units):
        raise VolgridError(
            f"the returns need their units: as fractions they mean a volatility of {volatility:.1%} a year, and in "
            f"percent {volatility / 100:.2%}. For log returns, set `return_units: percent_log` or `return_units: log`. "
            "For changes in price, set `return_units: percent_simple` or `return_units: simple`"
        )

    if kind == "simple":
        if (returns <= -1).any():
            raise VolgridError(
                "a simple return of -100% or less has no logarithm; correct it, or leave it out with "
                f"{asset.offer_rows('drop_rows', bars.timestamps(returns <= -1))}"
            )
        returns = np.log1p(returns)
    bars.columns["return"] = returns
    if "close" not in bars:
        log_close = np.nancumsum(np.clip(returns, -MAX_LOG_RETURN_IN_CLOSE, MAX_LOG_RETURN_IN_CLOSE))
        bars.columns["close"] = np.where(np.isfinite(returns), np.exp(log_close), np.nan)


def _units_in_header(header: str) -> str | None:
    """Return the `return_units` that a header states, as `log_return` and `Return (%)` do, or None."""
    is_log = re.search(r"(?i)log|(?<![a-z])ln(?![a-z])", header)
    # In spite of its name, pandas' pct_change gives fractions.
    if re.search(PERCENT_PATTERN, header) and "pct_change" not in header.lower():
        return "percent_log" if is_log else "percent_simple"
    if is_log:
        return "log"
    return "simple" if re.search("(?i)simple", header) else None


def convert_measures(bars: Bars, asset: Asset, check: DataCheck) -> None:
    """Check the units of the file's realized measures, and convert them all to variances of log returns."""
    units = asset.realized_units or "variance"
    if bars.measure_columns:
        check.note("missing_measure", bars.time[np.isnan(bars.stacked(bars.measure_columns)).any(axis=0)])
    for name in bars.measure_columns:
        _check_measure_units(bars, name, asset, units)
    for name in bars.columns.keys() & {*MEASURE_ROLES, *bars.measure_columns}:
        if name == "quarticity":  # It is a sum of fourth powers, and has no form as a volatility.
            bars.columns[name] = bars[name] / (100**4 if units.startswith("percent") else 1)
        else:
            bars.columns[name] = _to_variance(bars[name], units)
    if "realized" in bars and "downside" in bars and "upside" not in bars:
        bars.columns["upside"] = np.maximum(bars["realized"] - bars["downside"], 0)


def _check_measure_units(bars: Bars, measure: str, asset: Asset, units: str) -> None:
    """Raise if a measure is implausibly large or small in these units, and offer the units in which it is plausible."""
    values = bars[measure]
    return_variance = _positive_median(log_returns(bars["close"])[np.isfinite(values)] ** 2) / MEDIAN_SQUARED_NORMAL
    # In each of the units, the measure's size is its ratio to the returns' variance, or else its annual volatility.
    if np.isfinite(return_variance):
        sizes = {name: _positive_median(_to_variance(values, name)) / return_variance for name in get_args(Units)}
        lowest, highest = MEASURE_RATIO_RANGE
        meaning = f"is {sizes[units]:.3g} times the squared return"
        advice = _units_advice(sizes, MEASURE_RATIO_RANGE, "{:.3g}")
    else:
        sizes = _annual_volatility_by_units(values, bars, asset)
        lowest, highest = STATED_VOLATILITY_RANGE if asset.realized_units else UNSTATED_VOLATILITY_RANGE
        meaning = f"means a volatility of {sizes[units]:.1%} a year"
        advice = _units_advice(sizes, STATED_VOLATILITY_RANGE, "{:.1%}")
    if sizes[units] < lowest or sizes[units] > highest:
        name = "the realized measure" if measure == "realized" else measure.removeprefix(MEASURE_PREFIX)
        raise VolgridError(f"read as {units}, {name} {meaning}. {advice}")


def _units_advice(size_by_units: dict[str, float], plausible: tuple[float, float], size_format: str) -> str:
    """Return sentences that offer each `realized_units` in which the measure's size lies in the `plausible` range."""
    offers = [
        f"`realized_units: {units}` ({size_format.format(size)})"
        for units, size in size_by_units.items()
        if plausible[0] <= size <= plausible[1]
    ]
    advice = f"State the units: {' or '.join(offers)}" if offers else "No `realized_units` fits"
    return f"{advice}. The values must be per period, so convert annualised ones first"


def _to_variance(values: Floats, units: str) -> Floats:
    """Convert a measure in one of the `realized_units` to a variance of log returns."""
    scale = 100 if units.startswith("percent") else 1
    return (values / scale) ** 2 if units.endswith("volatility") else values / scale**2


def _annual_volatility_by_units(values: Floats, bars: Bars, asset: Asset) -> dict[str, float]:
    """Return the annual volatility that a measure's median would mean in each of the `realized_units`."""
    return {
        units: _annual_volatility(_positive_median(_to_variance(values, units)), bars, asset)
        for units in get_args(Units)
    }


def _annual_volatility(variance: float, bars: Bars, asset: Asset) -> float:
    return float(np.sqrt(variance * (asset.periods_per_year or periods_per_year(pd.Series(bars.time)))))


def _positive_median(values: Floats) -> float:
    """Return the median of the positive values, or NaN if there are none."""
    positive = values[values > 0]
    return float(np.median(positive)) if len(positive) else np.nan


def measure_spikes(bars: Bars) -> Flags:
    """Return the rows in which a realized measure spikes like a typo, with nothing else in the row to confirm it."""
    is_suspect = np.zeros(len(bars), dtype=bool)
    for name in bars.measure_columns:
        measure = bars[name]
        recent_max = previous(pd.Series(measure).rolling(RECENT_MAX_ROWS, min_periods=1).max().to_numpy())
        over_median = ratio_to_recent_median(measure, measure > SPIKE_OVER_RECENT_MAX * recent_max)
        # A calm range or bipower variation contradicts a spike. A small return does not: the price may have come back.
        intraday_variance = np.fmax(bars.log_ranges**2, bars["bipower"])
        is_confirmed = np.fmax(intraday_variance, log_returns(bars["close"]) ** 2) > measure / CONFIRMATION_FACTOR
        is_contradicted = intraday_variance < measure / SPIKE_OVER_MEDIAN
        needs_proof = (over_median > IMPLAUSIBLE_SPIKE_OVER_MEDIAN) | (np.arange(len(bars)) >= len(bars) - LAST_ROWS)
        is_suspect |= (over_median > SPIKE_OVER_MEDIAN) & ~is_confirmed & (needs_proof | is_contradicted)
    return is_suspect
