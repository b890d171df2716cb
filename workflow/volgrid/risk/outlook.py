"""The outlook of one model for one asset: its volatility, interval, VaR and ES from the last period.

These are the figures that `volgrid forecast` prints and that `outlook.csv` holds. They come from the same functions as
the past figures that are backtested, applied to the last row of a `ForecastHistory`. An origin is the last period that
a forecast uses, and a path is its variance forecast for each later period. This module also words the notices that
explain a blank figure, or an effect of drift or autocorrelation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats, running_mean
from volgrid.core.errors import Notice
from volgrid.core.wording import format_count, format_level
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import variance_intervals
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import RENEWAL_PERIODS, tail_forecasts

MISSING_PATHS = Notice("no_path", "The imported file does not hold every path that this needs.")
AUTOCORRELATED = "Its returns are autocorrelated"
# An effect is mentioned if it changes the volatility, or moves the return, by more than this share of the volatility.
NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class RiskForecast:
    """The outlook for one horizon and level. The fields' names become the columns of `outlook.csv`."""

    horizon: int
    # The annualised volatility over the horizon, and the bounds of its interval.
    volatility: float
    low: float
    high: float
    # VaR and ES at the tail probability `level`, as positive log-return losses over the horizon.
    level: float
    var: float
    es: float
    # The volatility is sqrt(factor * the model's mean variance forecast * periods a year).
    factor: float
    # The effect of autocorrelation on the variance, which `factor` includes.
    variance_ratio: float
    # The expected log return per period.
    drift: float
    notices: list[Notice]


def last_close_to_close_scale(history: ForecastHistory) -> float:
    """Return the multiplier that turns the latest forecast into a variance of close-to-close returns."""
    scale = history.scale(np.array([len(history) - 1])).close_to_close_scale[0]
    return float(np.nan_to_num(scale, nan=history.fallback_scale))


def term_structure(history: ForecastHistory, periods_per_year: float) -> Floats:
    """Return the latest forecast's annualised close-to-close volatility, for every horizon from 1 to the longest."""
    last_origin = np.array([len(history) - 1])
    mean_variances = running_mean(history.paths[-1])
    ratios = np.concatenate([history.variance_ratio(last_origin, h + 1) for h in range(len(mean_variances))])
    return np.sqrt(mean_variances * last_close_to_close_scale(history) * ratios * periods_per_year)


def risk_forecasts(history: ForecastHistory, horizons: Sequence[int], periods_per_year: float) -> list[RiskForecast]:
    """Return the outlook for each horizon and each of the levels in `history.risk`."""
    risk_settings = history.risk
    last_origin = np.array([len(history) - 1])
    drift = float(history.drift(last_origin)[0])
    forecasts = []
    for horizon in horizons:
        path = history.paths[-1, :horizon]
        ratio = float(history.variance_ratio(last_origin, horizon)[0])
        factor = last_close_to_close_scale(history) * ratio
        volatility = np.sqrt(path.mean() * factor * periods_per_year)
        low, high = np.full(2, np.nan)
        var_and_es = np.full((len(risk_settings.levels), 2), np.nan)
        has_paths = history.covers(horizon) and np.isfinite(path).all()
        if has_paths:
            interval = variance_intervals(history, last_origin, horizon)
            low, high = np.sqrt(np.array([interval.low[0], interval.high[0]]) * ratio * periods_per_year)
            tail = tail_forecasts(history, last_origin, horizon)
            var_and_es = np.column_stack([tail.var[0], tail.es[0]])
        effects = dependence_notices(horizon, volatility / np.sqrt(periods_per_year), ratio, drift)
        for level, (var, es) in zip(risk_settings.levels, var_and_es, strict=True):
            blanks = (
                blank_figure_notices(risk_settings, level, horizon, len(history) - 1, var, low)
                if has_paths
                else [MISSING_PATHS]
            )
            # A measure without prices never has an interval or a VaR, so their absence needs no notice.
            notices = [] if history.returns is None else [*effects, *blanks]
            forecasts.append(
                RiskForecast(horizon, volatility, low, high, level, var, es, factor, ratio, drift, notices)
            )
    return forecasts


def dependence_notices(
    horizon: int, volatility: float, variance_ratio: float, drift: float, cause: str = AUTOCORRELATED
) -> list[Notice]:
    """Return notices of any notable effect of autocorrelation or drift. `volatility` and `drift` are per period."""
    notices = []
    periods = format_count(horizon, "period")
    change = np.sqrt(variance_ratio) - 1
    if abs(change) > NOTABLE_SHARE:
        text = f"{cause}, which changes the volatility over {periods} by {change:+.0%}."
        notices.append(Notice("autocorrelation", text))
    if horizon > 1 and abs(drift) * np.sqrt(horizon) > NOTABLE_SHARE * volatility:
        notices.append(Notice("drift", f"VaR and ES include a steady drift of {horizon * drift:+.2%} over {periods}."))
    return notices


def blank_figure_notices(
    risk_settings: RiskSettings, level: float, horizon: int, earlier_forecasts: int, var: float, low: float
) -> list[Notice]:
    """Return a notice if `var` is NaN, and another if `low`, the lower bound of the interval, is NaN."""
    no_var = Notice("no_var", why_no_var(risk_settings, level, earlier_forecasts))
    no_interval = Notice(
        "no_interval", f"An interval over {format_count(horizon, 'period')} needs more earlier forecasts."
    )
    return [notice for notice, value in ((no_var, var), (no_interval, low)) if np.isnan(value)]


def why_no_var(risk_settings: RiskSettings, level: float, earlier_forecasts: int) -> str:
    """Explain why there is no VaR or ES at this level."""
    needed = risk_settings.forecasts_needed(level)
    if min(earlier_forecasts, risk_settings.window) >= needed:
        return "Too few earlier forecasts are usable for VaR or ES, as when the price has not moved."
    available = (
        f"`risk.window` is {risk_settings.window:,}"
        if needed > risk_settings.window
        else f"there are {earlier_forecasts:,}"
    )
    return f"VaR and ES at {format_level(level)} need {needed:,} earlier forecasts, and {available}."


def origins_needed(risk_settings: RiskSettings, horizon: int, origin_count: int) -> int:
    """Return how many of a history's last origins give the same outlook, up to this horizon, as all `origin_count` do.

    A caller that wants only the outlook can skip the earlier forecasts. They are skipped in whole multiples of
    `RENEWAL_PERIODS`, so that the simulation of multi-period returns is redone on the same dates.
    """
    skippable = max(origin_count - risk_settings.window - max(horizon, RENEWAL_PERIODS) - 1, 0)
    return origin_count - skippable // RENEWAL_PERIODS * RENEWAL_PERIODS
