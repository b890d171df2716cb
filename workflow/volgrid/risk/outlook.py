"""What a model says from the last period: volatility, its interval, VaR and ES, all from one track record."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Floats, running_mean
from volgrid.core.errors import Notice
from volgrid.core.wording import counted, level_name
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import intervals
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import RENEW_EVERY, tails

UNCOVERED = Notice("no_path", "The imported file does not hold every path that this needs.")
# An effect is mentioned if it changes the volatility, or moves the return, by this share of the volatility.
NOTABLE = 0.05
AUTOCORRELATED = "Its returns are autocorrelated"


@dataclass(frozen=True)
class RiskForecast:
    """One horizon and level. Volatilities are annualised, and VaR and ES are log-return losses over the horizon.

    `volatility` is the root of `factor` x the path's mean x periods a year. The factor includes the
    `variance_ratio`, which is the effect of autocorrelation. `drift` is the expected log return per period.
    `notices` explain any blank.
    """

    horizon: int
    volatility: float
    low: float
    high: float
    level: float
    var: float
    es: float
    factor: float
    variance_ratio: float
    drift: float
    notices: list[Notice]


def last_factor(track: ForecastHistory) -> float:
    return float(np.nan_to_num(track.scale(np.array([len(track) - 1])).factor[0], nan=track.plain_factor))


def term_structure(track: ForecastHistory, periods_per_year: float) -> Floats:
    """The annualised close-to-close volatility up to each step of the last path."""
    last, means = np.array([len(track) - 1]), running_mean(track.paths[-1])
    ratios = np.concatenate([track.variance_ratio(last, step) for step in range(1, len(means) + 1)])
    return np.sqrt(means * last_factor(track) * ratios * periods_per_year)


def risk_forecasts(track: ForecastHistory, horizons: Sequence[int], periods_per_year: float) -> list[RiskForecast]:
    last, found = np.array([len(track) - 1]), []
    drift = float(track.drift(last)[0])
    for horizon in horizons:
        bounds, losses = np.full(2, np.nan), np.full((2, len(track.risk.levels)), np.nan)
        ratio = float(track.variance_ratio(last, horizon)[0])
        factor = last_factor(track) * ratio
        volatility = np.sqrt(track.paths[-1, :horizon].mean() * factor * periods_per_year)
        if covered := track.covers(horizon) and np.isfinite(track.paths[-1, :horizon]).all():
            interval, tail = intervals(track, last, horizon), tails(track, last, horizon)
            bounds = np.sqrt(np.array([interval.low[0], interval.high[0]]) * ratio * periods_per_year)
            losses = np.array([tail.var[0], tail.es[0]])
        effects = dependence_notices(horizon, volatility / np.sqrt(periods_per_year), ratio, drift)
        for level, (var, es) in zip(track.risk.levels, losses.T, strict=True):
            blanks = why_blank(track.risk, level, horizon, len(track) - 1, var, bounds[0]) if covered else [UNCOVERED]
            notices = [] if track.returns is None else [*effects, *blanks]
            figures = volatility, bounds[0], bounds[1], level, var, es
            found.append(RiskForecast(horizon, *figures, factor, ratio, drift, notices))
    return found


def dependence_notices(
    horizon: int, volatility: float, variance_ratio: float, drift: float, cause: str = AUTOCORRELATED
) -> list[Notice]:
    """Say so where autocorrelation or drift has a notable effect. `volatility` and `drift` are per period."""
    notices, periods = [], counted(horizon, "period")
    if abs(change := np.sqrt(variance_ratio) - 1) > NOTABLE:
        text = f"{cause}, which changes the volatility over {periods} by {change:+.0%}."
        notices.append(Notice("autocorrelation", text))
    if horizon > 1 and abs(drift) * np.sqrt(horizon) > NOTABLE * volatility:
        notices.append(Notice("drift", f"VaR and ES include a steady drift of {horizon * drift:+.2%} over {periods}."))
    return notices


def why_blank(risk: RiskSettings, level: float, horizon: int, earlier: int, var: float, low: float) -> list[Notice]:
    """`earlier` counts the forecasts that a VaR and an interval can rest on."""
    no_var = Notice("no_var", why_no_tail(risk, level, earlier))
    no_interval = Notice("no_interval", f"An interval over {counted(horizon, 'period')} needs more earlier forecasts.")
    return [notice for notice, value in ((no_var, var), (no_interval, low)) if np.isnan(value)]


def why_no_tail(risk: RiskSettings, level: float, earlier: int) -> str:
    needed = risk.history_for(level)
    lack = f"`risk.window` is {risk.window:,}" if needed > risk.window else f"there are {earlier:,}"
    if min(earlier, risk.window) >= needed:
        return "Too few earlier forecasts are usable for VaR or ES, as when the price has not moved."
    return f"VaR and ES at {level_name(level)} need {needed:,} earlier forecasts, and {lack}."


def origins_needed(risk: RiskSettings, horizon: int, origins: int) -> int:
    """How many of a track's last origins give the same views up to this horizon as all of them."""
    spare = max(origins - risk.window - max(horizon, RENEW_EVERY) - 1, 0)
    return origins - spare // RENEW_EVERY * RENEW_EVERY
