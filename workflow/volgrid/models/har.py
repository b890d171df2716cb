"""The HAR family: one direct regression for each step ahead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from volgrid.core.arrays import Floats, Ints, trailing_mean
from volgrid.core.errors import VolgridError
from volgrid.models.base import Classical, Coefficient, Corrected, Fit, History, Lags, Model, RefitEvery, Schedule
from volgrid.models.information import LEAST_KNOWN, ExogenousModel, UseEvents, first_rows, note_on, usable
from volgrid.models.regression import log_corrections, solve_windows
from volgrid.models.standard_errors import newey_west
from volgrid.works import Work

CORSI = Work(
    "Corsi, F.",
    2009,
    "A simple approximate long-memory model of realized volatility",
    "Journal of Financial Econometrics",
    7,
    "174-196",
)
CLEMENTS_PREVE = Work(
    "Clements, A. and Preve, D. P. A.",
    2021,
    "A practical guide to harnessing the HAR volatility model",
    "Journal of Banking & Finance",
    133,
    "106285",
)
HARQ = Work(
    "Bollerslev, T. and Patton, A. J. and Quaedvlieg, R.",
    2016,
    "Exploiting the errors: A simple approach for improved volatility forecasting",
    "Journal of Econometrics",
    192,
    "1-18",
)
SEMIVARIANCE = Work(
    "Patton, A. J. and Sheppard, K.",
    2015,
    "Good volatility, bad volatility: Signed jumps and the persistence of volatility",
    "Review of Economics and Statistics",
    97,
    "683-697",
)
JUMPS = Work(
    "Andersen, T. G. and Bollerslev, T. and Diebold, F. X.",
    2007,
    "Roughing it up: Including jump components in the measurement, modeling, and forecasting of return volatility",
    "Review of Economics and Statistics",
    89,
    "701-720",
)
LEVERAGE = Work(
    "Corsi, F. and Renò, R.",
    2012,
    "Discrete-time volatility forecasting with persistent leverage effect "
    "and the link with continuous-time volatility modeling",
    "Journal of Business & Economic Statistics",
    30,
    "368-380",
)

InLogs = Annotated[bool, Field(description="Regress the log variance on the logs of the means.")]


@dataclass(frozen=True)
class Refits:
    """A row for each window. The variance's mean and maximum are there only for the insanity filter."""

    coefficients: Floats
    corrections: Floats
    means_and_maxima: Floats | None = None


class Har(Classical):
    """OLS of the variance on its recent means."""

    cited_works = (CORSI,)
    measures: ClassVar[tuple[str, ...]] = ()

    refit_every: RefitEvery = 1
    lags: Lags = (1, 5, 22)
    log: InLogs = False
    correction: Corrected = True
    window: PositiveInt | None = Field(None, description="Fit on at most this many of the study's window's periods.")
    insanity_filter: bool = Field(
        False, description="Replace a forecast outside (0, the window's maximum] by the window's mean. For replication."
    )

    @property
    def warmup(self) -> int:
        return self.lags[-1] - 1

    def min_window(self, max_horizon: int) -> int:
        needed = super().min_window(max_horizon)
        if self.window and self.window < needed:
            raise VolgridError(f"its `window` must be at least {needed} periods, for these lags and max_horizon")
        return needed

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.measures]

    @property
    def longest_window(self) -> int | None:
        return self.window

    @property
    def equation_form(self) -> str:
        return "" if self.log == type(self).model_fields["log"].default else "in logs" if self.log else "in levels"

    def without_each_term(self) -> dict[str, Model]:
        return without_each_lag(self, self.lags)

    def recent_mean(self, history: History, values: Floats, lag: int) -> Floats:
        """Of the last so many values, in the model's form."""
        return history.log(trailing_mean(values, lag)) if self.log else trailing_mean(values, lag)

    def regressors(self, history: History) -> dict[str, Floats]:
        return {f"mean_{lag}": self.recent_mean(history, history.variance, lag) for lag in self.lags}

    def response(self, history: History) -> Floats:
        return history.log_variance if self.log else history.variance

    def weights(self, history: History) -> Floats:
        return np.ones(len(history))

    def note(self, history: History) -> str:
        return ""

    def solve(self, history: History, x: Floats, starts: Ints, ends: Ints) -> tuple[Floats, Floats]:
        """Each window's coefficients and corrections, from the origins `starts` on."""
        y, weights, steps = self.response(history), np.nan_to_num(self.weights(history)), history.max_horizon
        coefficients = solve_windows(x, y, weights, starts, ends, steps)
        if self.log and self.correction:
            return coefficients, log_corrections(x, y, weights, history.variance, starts, ends, steps)
        return coefficients, np.ones((len(ends), steps))

    def _design(self, history: History) -> Floats:
        x = np.column_stack([np.ones(len(history)), *self.regressors(history).values()])
        x[: self.warmup] = 0
        return x

    def _refits(self, history: History, starts: Ints, ends: Ints) -> Refits:
        if self.window:
            starts = np.maximum(starts, ends + 1 - self.window)
        refits = Refits(*self.solve(history, self._design(history), starts + self.warmup, ends))
        if not self.insanity_filter:
            return refits
        windows = [history.variance[start : end + 1] for start, end in zip(starts, ends, strict=True)]
        return replace(refits, means_and_maxima=np.array([(values.mean(), values.max()) for values in windows]))

    def _paths(self, refits: Refits, history: History, origins: Ints, refit: Ints) -> Floats:
        fitted = np.einsum("ok,ohk->oh", self._design(history)[origins], refits.coefficients[refit])
        paths = (np.exp(fitted) if self.log else fitted) * refits.corrections[refit]
        if refits.means_and_maxima is None:
            return paths
        means, maxima = refits.means_and_maxima[refit].T[:, :, None]
        return np.where((paths <= 0) | (paths > maxima), means, paths)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        refits = self._refits(history, np.array([0]), np.array([len(history) - 1]))
        names = ["constant", *self.regressors(history)]
        return Fit(refits, dict(zip(names, refits.coefficients[0, 0], strict=True)), note=self.note(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        return self._paths(fit.state, history, origins, np.zeros_like(origins))

    def forecast_all(self, history: History, schedule: Schedule) -> Floats:
        refits = self._refits(history, schedule.starts, schedule.ends)
        return self._paths(refits, history, schedule.origins, schedule.refit_of_origin)

    def coefficients(self, history: History) -> list[Coefficient]:
        return self.regression(history, self.regressors(history), self.warmup)

    def regression(self, history: History, regressors: dict[str, Floats], first: int) -> list[Coefficient]:
        """The next period's response on these regressors, from the origin `first` on, with Newey-West errors."""
        roots = np.sqrt(self.weights(history)[first:-1])
        x = np.column_stack([np.ones(len(history)), *regressors.values()])[first:-1] * roots[:, None]
        y, sizes = self.response(history)[first + 1 :] * roots, np.linalg.norm(x, axis=0)
        sizes[sizes == 0] = 1
        estimates = np.linalg.lstsq(x / sizes, y)[0] / sizes
        errors = newey_west(x, y - x @ estimates, history.estimator.window - 1)
        rows = zip(["constant", *regressors], estimates.tolist(), errors.tolist(), strict=True)
        return [Coefficient(*row) for row in rows]


def without_each_lag(model: Model, lags: tuple[int, ...]) -> dict[str, Model]:
    others = {lag: tuple(other for other in lags if other != lag) for lag in lags}
    return {f"mean_{lag}": model.model_copy(update={"lags": rest}) for lag, rest in others.items() if rest}


class WeightedHar(Har):
    """HAR by least squares weighted by 1 / recent variance, so that turbulent periods count less."""

    cited_works = (CLEMENTS_PREVE,)

    def weights(self, history: History) -> Floats:
        # A shorter mean would give a few stale periods most of the weight.
        return 1 / np.maximum(trailing_mean(history.variance, self.lags[-1]), history.floor)


def _measure(history: History, name: str, stand_in: Floats) -> Floats:
    values = history.column(name)
    return np.where(np.isnan(values), stand_in, values)


class HarQ(Har):
    """HAR that trusts a noisy last period less, by its quarticity."""

    cited_works = (HARQ,)
    measures = ("quarticity",)

    def regressors(self, history: History) -> dict[str, Floats]:
        noise = np.sqrt(_measure(history, "quarticity", history.variance**2))
        term = noise * history.variance
        if self.log:
            # The noise of a logarithm is relative, and a noisy day is drawn towards the longest mean.
            departure = history.log_variance - self.recent_mean(history, history.variance, self.lags[-1])
            term = noise / np.maximum(history.variance, history.floor) * departure
        return {**super().regressors(history), "quarticity": term}


class SemivarianceHar(Har):
    """HAR with the shortest mean split into upside and downside."""

    cited_works = (SEMIVARIANCE,)
    measures = ("upside", "downside")

    def regressors(self, history: History) -> dict[str, Floats]:
        means = super().regressors(history)
        del means[f"mean_{self.lags[0]}"]
        sides = {side: _measure(history, side, history.variance / 2) for side in self.measures}
        return {side: self.recent_mean(history, values, self.lags[0]) for side, values in sides.items()} | means


class JumpHar(Har):
    """HAR plus the last period's jump: realized variance less bipower variation."""

    cited_works = (JUMPS,)
    measures = ("realized", "bipower")

    def regressors(self, history: History) -> dict[str, Floats]:
        jumps = np.fmax(history.column("realized") - history.column("bipower"), 0)
        if self.log:
            jumps = np.log1p(jumps / np.fmax(history.column("bipower"), history.floor))
        return {**super().regressors(history), "jump": jumps}


class ContinuousHar(Har):
    """HAR on the means of bipower variation, which leaves jumps out."""

    cited_works = (JUMPS,)
    measures = ("bipower",)

    def regressors(self, history: History) -> dict[str, Floats]:
        continuous = _measure(history, "bipower", history.variance)
        return {f"bipower_{lag}": self.recent_mean(history, continuous, lag) for lag in self.lags}


class LogHar(Har):
    """OLS of log variance on the logs of its recent means, converted back without bias."""

    log: InLogs = True


class LeverageHar(LogHar):
    """Log HAR with terms for negative returns, so that recent falls raise the forecast."""

    cited_works = (LEVERAGE,)
    uses_returns = True

    def regressors(self, history: History) -> dict[str, Floats]:
        falls = {f"fall_{lag}": np.minimum(trailing_mean(history.returns, lag), 0) for lag in self.lags}
        return super().regressors(history) | falls


class HarX(Har, ExogenousModel):
    """HAR plus the latest value of each of the asset's `predictors`, and the effect of its `events`."""

    leaves_events_to_harness = True

    use_events: UseEvents = True

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.required(available)]

    def regressors(self, history: History) -> dict[str, Floats]:
        return super().regressors(history) | {name: np.nan_to_num(history.column(name)) for name in first_rows(history)}

    def note(self, history: History) -> str:
        return note_on(history)

    def solve(self, history: History, x: Floats, starts: Ints, ends: Ints) -> tuple[Floats, Floats]:
        """Each window takes the predictors that it can use, and the rows in which it has them all."""
        firsts = np.array(list(first_rows(history).values()), dtype=int)
        if not len(firsts):
            return super().solve(history, x, starts, ends)
        # `starts` are past the warm-up.
        latest = np.maximum(ends + 1 - LEAST_KNOWN - history.max_horizon, starts - self.warmup)
        used = firsts <= latest[:, None]
        coefficients = np.empty((len(ends), history.max_horizon, x.shape[1]))
        corrections = np.empty(coefficients.shape[:2])
        for choice in np.unique(used, axis=0):
            windows = (used == choice).all(axis=1)
            kept = np.concatenate([np.ones(x.shape[1] - len(choice)), choice])
            later = np.maximum(starts[windows], firsts[choice].max(initial=0))
            coefficients[windows], corrections[windows] = super().solve(history, x * kept, later, ends[windows])
        return coefficients, corrections

    def coefficients(self, history: History) -> list[Coefficient]:
        rows = usable(history)
        unused = first_rows(history).keys() - rows.keys()
        regressors = {name: values for name, values in self.regressors(history).items() if name not in unused}
        return self.regression(history, regressors, max([self.warmup, *rows.values()]))


class LogHarX(HarX):
    """Log HAR plus the latest value of each of the asset's `predictors`, and the effect of its `events`."""

    log: InLogs = True
