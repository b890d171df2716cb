"""GARCH-MIDAS: the variance is a slow part, tau, times a GARCH of the returns over its root.

log tau = the sum over drivers of theta times a weighted mean of the driver's lags. Lag k has the weight
(1 - k / (lags + 1))^(w - 1). The GARCH's intercept is free, and stands for the constant in tau.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Coefficient, Fit, History, RefitEvery, RefitGrowth, steady
from volgrid.models.garch.returns_model import (
    LARGEST_SLOPE,
    Equation,
    Estimate,
    Filtered,
    Parameters,
    ReturnsModel,
    Sample,
)
from volgrid.models.garch.textbook import Garch, GjrGarch, garch_recursion, persistence
from volgrid.models.information import LARGEST_SCORE, LEAST_KNOWN, ExogenousModel, predictor_names
from volgrid.models.smoothing import recurse, revert
from volgrid.works import Work

MIDAS = Work(
    "Engle, R. F. and Ghysels, E. and Sohn, B.",
    2013,
    "Stock market volatility and macroeconomic fundamentals",
    "Review of Economics and Statistics",
    95,
    "776-797",
)

# The driver in the absence of predictors: the log of the mean squared return over each span.
OWN_DRIVER = "squared_returns"
TOO_LATE = f"A predictor was left out of the fits that had fewer than {LEAST_KNOWN} periods with all its lags."
SPANS = {"day": ("days", 1, "D"), "week": ("weeks", 1, "W"), "month": ("months", 1, "M"), "quarter": ("months", 3, "Q")}
LARGEST_LOG_W = float(np.log(300))


@dataclass(frozen=True)
class State:
    """`scales` has each driver's mean and standard deviation."""

    estimate: Estimate
    scales: dict[str, tuple[float, float]]


class GarchMidas(ReturnsModel, ExogenousModel):
    """GARCH around a level that follows `predictors`, or else past returns."""

    cited_works = (MIDAS,)
    fresh_every = 8

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.015
    span: Literal["day", "week", "month", "quarter"] = Field(
        "month", description="The time between a predictor's lags."
    )
    lags: int = Field(12, ge=1, le=520, description="The number of a predictor's lags.")
    asymmetric: bool = Field(True, description="Let a fall raise the variance more than a rise, as in `gjr_garch`.")

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.chosen(available)]

    def equation(self, predictors: Collection[str]) -> Equation:
        short = GjrGarch if self.asymmetric else Garch
        bounds = dict(short.bounds)
        for name in predictors:
            bounds |= {name: (-LARGEST_SLOPE, LARGEST_SLOPE), f"log_w_{name}": (0.0, LARGEST_LOG_W)}
        guesses = [(*guess, *[0.2, 1.0] * len(predictors)) for guess in (short.guesses[0], short.guesses[-1])]
        return Equation(bounds, short.sums, guesses)

    def _slow_part(self, p: Parameters, sample: Sample) -> tuple[Floats, Floats]:
        """log tau for every period and the one after the last, and its slope in each driver's two parameters."""
        logs, slopes = np.zeros(len(sample.returns)), list[Floats]()
        fading = np.log(1 - np.arange(1, self.lags + 1) / (self.lags + 1))
        for name, lags in sample.predictors.items():
            w = np.exp(p[f"log_w_{name}"])
            weights = np.exp((w - 1) * (fading - fading[0]))
            weights /= weights.sum()
            mean, by_w = np.array([weights, w * weights * (fading - weights @ fading)]) @ lags
            logs, slopes = logs + p[name] * mean, [*slopes, mean, p[name] * by_w]
        return np.append(logs[0], logs), np.pad(slopes, ((0, 0), (1, 0)), "edge")

    def recursion(self, p: Parameters, sample: Sample) -> Filtered:
        logs, by_slow = self._slow_part(p, sample)
        scales = np.exp(-logs[:-1] / 2)
        errors, gamma = (sample.returns - p["mu"]) * scales, p.get("gamma", 0.0)
        equation = p["omega"], p["alpha"], gamma, p["beta"]
        short, slopes = garch_recursion(errors, np.ones(len(logs)), sample.presample, *equation, "gamma" in p)
        response = (p["alpha"] + gamma * (errors < 0)) * errors
        news = np.pad(np.vstack([-2 * response * scales, -response * errors * by_slow[:, :-1]]), ((0, 0), (1, 0)))
        moves = recurse(news, p["beta"]) / short
        return Filtered(short * np.exp(logs), np.vstack([moves[0], slopes[1:], moves[1:] + by_slow]))

    def _lagged_rows(self, history: History, count: int) -> Ints:
        """Shape (count, periods): the last row at or before 0, 1, 2, ... spans ago, or -1."""
        (unit, size, _), times = SPANS[self.span], pd.DatetimeIndex(history.columns["time"])
        return np.array(
            [times.searchsorted(times - pd.DateOffset(**{unit: size * k}), "right") - 1 for k in range(count)]
        )

    def _lags(self, history: History, names: Collection[str]) -> dict[str, Floats]:
        """Each driver's lags as each row knew them, shape (lags, periods), with NaN where it is unknown."""
        rows = self._lagged_rows(history, max(self.lags, 2))
        drivers = {name: history.column(name) for name in names if name != OWN_DRIVER}
        if OWN_DRIVER in names:
            sums, count = np.append(np.cumsum(history.returns**2), 0), np.arange(len(history)) - rows[1]
            least = 0.01 * sums[:-1] / np.arange(1, len(history) + 1) + 1e-300
            drivers[OWN_DRIVER] = np.where(
                rows[1] < 0, np.nan, np.log(np.maximum((sums[:-1] - sums[rows[1]]) / count, least))
            )
        return {name: np.append(values, np.nan)[rows[: self.lags]] for name, values in drivers.items()}

    def _window(self, history: History) -> tuple[dict[str, tuple[float, float]], int, dict[str, Floats]]:
        """The drivers that it can use with their scales, the first row that has their lags, and the lags' scores."""
        lags = self._lags(history, [*predictor_names(history.columns), OWN_DRIVER])
        own = {OWN_DRIVER: lags.pop(OWN_DRIVER)}
        firsts = {name: int(np.isnan(values[-1]).sum()) for name, values in lags.items()}
        lags = {name: values for name, values in lags.items() if firsts[name] <= len(history) - LEAST_KNOWN}
        first = max((firsts[name] for name in lags), default=0)
        known = {name: values[0][~np.isnan(values[0])] for name, values in (lags or own).items()}
        scales = {
            name: (v.mean(), v.std() if np.ptp(v) else 1.0) if len(v) else (0.0, 1.0) for name, v in known.items()
        }
        return scales, first, _scores(lags or own, scales, first)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        scales, first, scores = self._window(history)
        estimate = self.search(window := history[first:], previous, scores)
        p = _published(self.raw(estimate.standard, estimate.sd), scales)
        slow, whole = self.parts(estimate.standard, estimate.sample(window, scores))
        spans = pd.DatetimeIndex(window.columns["time"]).to_period(SPANS[self.span][2])
        p |= {"persistence": persistence(p), "variance_ratio": variance_ratio(slow[:-1], whole[:-1], spans)}
        left_out = set(predictor_names(history.columns)) - scales.keys()
        return Fit(State(estimate, scales), p, estimate.converged, note=TOO_LATE if left_out else "")

    def parts(self, p: Parameters, sample: Sample) -> tuple[Floats, Floats]:
        """Tau and the whole variance, for every period and the one after the last."""
        return np.exp(self._slow_part(p, sample)[0]), self.recursion(p, sample).variances

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Tau keeps its next value. The filter starts with the history, also where the likelihood began later."""
        estimate: Estimate = fit.state.estimate
        scores = _scores(self._lags(history, fit.state.scales), fit.state.scales, 0)
        slow, whole = (part[origins + 1] for part in self.parts(estimate.standard, estimate.sample(history, scores)))
        short = revert(whole / slow, estimate.standard["omega"], fit.parameters["persistence"], history.max_horizon)
        return estimate.ratio * estimate.sd**2 * slow[:, None] * short

    def coefficients(self, history: History, robust: bool = True, predictors: object = None) -> list[Coefficient]:
        scales, first, scores = self._window(history)
        units = {name: spread for name, (_, spread) in scales.items()}
        return [own.per(units.get(own.parameter, 1)) for own in super().coefficients(history[first:], robust, scores)]


def _scores(lags: dict[str, Floats], scales: dict[str, tuple[float, float]], first: int) -> dict[str, Floats]:
    """A lag that is not known stands at the mean."""
    scores = {name: np.nan_to_num((lags[name][:, first:] - mean) / sd) for name, (mean, sd) in scales.items()}
    return {name: steady(np.clip(own, -LARGEST_SCORE, LARGEST_SCORE), 2.0**-20) for name, own in scores.items()}


def _published(raw: dict[str, float], scales: dict[str, tuple[float, float]]) -> dict[str, float]:
    return raw | {name: raw[name] / spread for name, (_, spread) in scales.items()}


def variance_ratio(slow: Floats, whole: Floats, spans: Sequence[object]) -> float:
    """The percentage of the variation in log variance from span to span that tau explains."""
    variances = np.log(pd.DataFrame({"slow": slow, "whole": whole}).groupby(pd.Index(spans)).mean()).var()
    return float(100 * variances["slow"] / variances["whole"])
