"""The HAR family: one direct regression for each step ahead."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from volgrid.arrays import Floats, Ints, trailing_mean
from volgrid.models.base import Classical, Fit, History, Schedule
from volgrid.models.regression import log_corrections, solve_windows


class Har(Classical):
    """OLS of the variance on its recent means (Corsi 2009)."""

    refit_seconds = 2e-5
    measures: ClassVar[tuple[str, ...]] = ()

    refit_every: int = Field(1, ge=1, description="Periods between refits.")
    lags: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = Field(
        (1, 5, 22), description="Lengths of the means, in periods."
    )

    @field_validator("lags")
    @classmethod
    def _sorted(cls, lags: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(lags)))

    @property
    def warmup(self) -> int:
        return self.lags[-1] - 1

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.measures]

    def regressors(self, history: History) -> dict[str, Floats]:
        return {f"mean_{lag}": trailing_mean(history.variance, lag) for lag in self.lags}

    def response(self, history: History) -> Floats:
        return history.variance

    def weights(self, history: History) -> Floats:
        return np.ones(len(history))

    def corrections(self, history: History, x: Floats, coefficients: Floats, starts: Ints, ends: Ints) -> Floats:
        return np.ones(coefficients.shape[:2])

    def to_variance(self, fitted: Floats) -> Floats:
        return fitted

    def _design(self, history: History) -> Floats:
        x = np.column_stack([np.ones(len(history)), *self.regressors(history).values()])
        x[: self.warmup] = 0
        return x

    def _solve(self, history: History, starts: Ints, ends: Ints) -> tuple[Floats, Floats]:
        x, starts = self._design(history), starts + self.warmup
        weights = np.nan_to_num(self.weights(history))
        coefficients = solve_windows(x, self.response(history), weights, starts, ends, history.max_horizon)
        return coefficients, self.corrections(history, x, coefficients, starts, ends)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        (coefficients,), (corrections,) = self._solve(history, np.array([0]), np.array([len(history) - 1]))
        names = ["constant", *self.regressors(history)]
        return Fit((coefficients, corrections), dict(zip(names, coefficients[0], strict=True)))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        coefficients, corrections = fit.state
        return self.to_variance(self._design(history)[origins] @ coefficients.T) * corrections

    def forecast_all(self, history: History, schedule: Schedule) -> Floats:
        coefficients, corrections = self._solve(history, schedule.starts, schedule.ends)
        refit = schedule.refit_of_origin
        fitted = np.einsum("ok,ohk->oh", self._design(history)[schedule.origins], coefficients[refit])
        return self.to_variance(fitted) * corrections[refit]


class WeightedHar(Har):
    """HAR by least squares weighted by 1 / recent variance, so that turbulent periods count less."""

    def weights(self, history: History) -> Floats:
        # A shorter mean would give a few stale periods most of the weight.
        return 1 / np.maximum(trailing_mean(history.variance, self.lags[-1]), history.floor)


def _measure(history: History, name: str, stand_in: Floats) -> Floats:
    values = history.column(name)
    return np.where(np.isnan(values), stand_in, values)


class HarQ(Har):
    """HAR that trusts a noisy last period less, by its quarticity (Bollerslev, Patton and Quaedvlieg 2016)."""

    measures = ("quarticity",)

    def regressors(self, history: History) -> dict[str, Floats]:
        noise = np.sqrt(_measure(history, "quarticity", history.variance**2))
        return {**super().regressors(history), "quarticity": noise * history.variance}


class SemivarianceHar(Har):
    """HAR with the shortest mean split into upside and downside (Patton and Sheppard 2015)."""

    measures = ("upside", "downside")

    def regressors(self, history: History) -> dict[str, Floats]:
        means = super().regressors(history)
        del means[f"mean_{self.lags[0]}"]
        sides = {side: _measure(history, side, history.variance / 2) for side in self.measures}
        return {side: trailing_mean(values, self.lags[0]) for side, values in sides.items()} | means


class LogHar(Har):
    """The benchmark: OLS of log variance on the logs of its recent means, corrected to a mean."""

    refit_seconds = 1e-4

    correction: bool = Field(True, description="Correct exp(log forecast) to a mean. False gives plain exp.")

    def regressors(self, history: History) -> dict[str, Floats]:
        return {name: history.log(mean) for name, mean in super().regressors(history).items()}

    def response(self, history: History) -> Floats:
        return history.log_variance

    def corrections(self, history: History, x: Floats, coefficients: Floats, starts: Ints, ends: Ints) -> Floats:
        if not self.correction:
            return super().corrections(history, x, coefficients, starts, ends)
        return log_corrections(x, history.variance, coefficients, starts, ends)

    def to_variance(self, fitted: Floats) -> Floats:
        return np.exp(fitted)


class LeverageHar(LogHar):
    """Log HAR with the negative part of each recent mean return (Corsi and Reno 2012)."""

    def regressors(self, history: History) -> dict[str, Floats]:
        falls = {f"fall_{lag}": np.minimum(trailing_mean(history.returns, lag), 0) for lag in self.lags}
        return super().regressors(history) | falls
