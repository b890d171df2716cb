"""The heterogeneous autoregressive (HAR) family: regressions of future variance on its own recent means.

Each step ahead has a direct regression of its own. `Har` does the fitting and forecasting, with the fast least squares
of `regression`, and most variants change only `regressors` or `weights`. In the equations below, v is the estimator
of variance, and mean_k(v) is its mean over the last k periods, for each k in the setting `lags`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self, TypeVar

import numpy as np
from pydantic import Field, PositiveInt

from volgrid.core.arrays import Floats, Ints, trailing_mean
from volgrid.core.errors import VolgridError
from volgrid.models.base import Fit, History, Model
from volgrid.models.classical import Classical
from volgrid.models.exogenous import (
    MIN_PREDICTOR_PERIODS,
    ExogenousModel,
    late_predictor_note,
    predictor_starts,
    usable_predictor_starts,
)
from volgrid.models.refit_schedule import Schedule
from volgrid.models.regression import log_corrections, solve_windows
from volgrid.models.setting_types import Corrected, Lags, RefitEvery, UseEvents
from volgrid.models.standard_errors import Coefficient, newey_west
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
LaggedModel = TypeVar("LaggedModel", bound=Model)


@dataclass(frozen=True)
class HarEstimates:
    """The estimates of one or more training windows.

    Attributes
    ----------
    coefficients : ndarray of shape (windows, steps, 1 + regressors)
        The constant comes first.
    corrections : ndarray of shape (windows, steps)
        The factors that turn exp(log forecast) into a mean. They are 1 where no correction is made.
    means_and_maxima : ndarray of shape (windows, 2), or None
        Each window's mean and highest variance, if the insanity filter is on.
    """

    coefficients: Floats
    corrections: Floats
    means_and_maxima: Floats | None = None


class Har(Classical):
    """OLS of the variance on its recent means.

        v[t+h] = b_0 + sum_k b_k mean_k(v)[t] + error

    With `log`, the variance and each mean are replaced by their logarithms.
    """

    cited_works = (CORSI,)
    # The realized measures that a variant needs as further columns.
    measures: ClassVar[tuple[str, ...]] = ()

    refit_every: RefitEvery = 1
    lags: Lags = (1, 5, 22)
    log: InLogs = False
    correction: Corrected = True
    window: PositiveInt | None = Field(
        default=None, description="Fit on at most this many of the study's window's periods."
    )
    insanity_filter: bool = Field(
        default=False,
        description="Replace a forecast outside (0, the window's maximum] by the window's mean. For replication.",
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
        if self.log == type(self).model_fields["log"].default:
            return ""
        return "in logs" if self.log else "in levels"

    def without_each_term(self) -> dict[str, Self]:
        return without_each_lag(self, self.lags)

    def recent_mean(self, history: History, values: Floats, lag: int) -> Floats:
        """Return the mean of the last `lag` values at each period, or its floored logarithm in the log form."""
        means = trailing_mean(values, lag)
        return history.log(means) if self.log else means

    def regressors(self, history: History) -> dict[str, Floats]:
        """Return the regressors other than the constant, by name. Each has the shape (periods,).

        The value at t may use only the rows up to t. It may be NaN in the first `warmup` rows.
        """
        return {f"mean_{lag}": self.recent_mean(history, history.variance, lag) for lag in self.lags}

    def response(self, history: History) -> Floats:
        """Return the dependent variable in each period, before it is shifted by the step."""
        return history.log_variance if self.log else history.variance

    def weights(self, history: History) -> Floats:
        """Return the least-squares weight of each origin."""
        return np.ones(len(history))

    def note(self, history: History) -> str:
        """Return what the tables should say about a fit on this window, or an empty string for nothing."""
        return ""

    def solve(self, history: History, design: Floats, starts: Ints, ends: Ints) -> tuple[Floats, Floats]:
        """Fit the windows of rows starts[i] to ends[i], both included, and return coefficients and corrections.

        `design` has the shape (periods, 1 + regressors), and `starts` are already past the warm-up. The results have
        the shapes (windows, steps, 1 + regressors) and (windows, steps).
        """
        response = self.response(history)
        weights = np.nan_to_num(self.weights(history))
        steps = history.max_horizon
        coefficients = solve_windows(design, response, weights, starts, ends, steps)
        if self.log and self.correction:
            return coefficients, log_corrections(design, response, weights, history.variance, starts, ends, steps)
        return coefficients, np.ones((len(ends), steps))

    def _design(self, history: History) -> Floats:
        design = np.column_stack([np.ones(len(history)), *self.regressors(history).values()])
        # The NaN of these rows would spread through the cumulative sums.
        design[: self.warmup] = 0
        return design

    def _estimate(self, history: History, starts: Ints, ends: Ints) -> HarEstimates:
        if self.window:
            starts = np.maximum(starts, ends + 1 - self.window)
        coefficients, corrections = self.solve(history, self._design(history), starts + self.warmup, ends)
        if not self.insanity_filter:
            return HarEstimates(coefficients, corrections)
        windows = [history.variance[start : end + 1] for start, end in zip(starts, ends, strict=True)]
        return HarEstimates(coefficients, corrections, np.array([(values.mean(), values.max()) for values in windows]))

    def _paths(self, estimates: HarEstimates, history: History, origins: Ints, window_of_origin: Ints) -> Floats:
        # The subscripts are o for the origin, h for the step and k for the regressor.
        fitted = np.einsum("ok,ohk->oh", self._design(history)[origins], estimates.coefficients[window_of_origin])
        paths = (np.exp(fitted) if self.log else fitted) * estimates.corrections[window_of_origin]
        if estimates.means_and_maxima is None:
            return paths
        means, maxima = estimates.means_and_maxima[window_of_origin].T[:, :, None]
        return np.where((paths <= 0) | (paths > maxima), means, paths)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimates = self._estimate(history, np.array([0]), np.array([len(history) - 1]))
        one_step = dict(zip(["constant", *self.regressors(history)], estimates.coefficients[0, 0], strict=True))
        return Fit(estimates, one_step, note=self.note(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        return self._paths(fit.state, history, origins, np.zeros_like(origins))

    def forecast_all(self, history: History, schedule: Schedule) -> Floats:
        estimates = self._estimate(history, schedule.starts, schedule.ends)
        return self._paths(estimates, history, schedule.origins, schedule.refit_of_origin)

    def coefficients(self, history: History) -> list[Coefficient]:
        return self._one_step_regression(history, self.regressors(history), self.warmup)

    def _one_step_regression(self, history: History, regressors: dict[str, Floats], start: int) -> list[Coefficient]:
        """Regress the next period's response on these regressors from the row `start` on, with Newey-West errors."""
        root_weights = np.sqrt(self.weights(history)[start:-1])
        design = np.column_stack([np.ones(len(history)), *regressors.values()])[start:-1] * root_weights[:, None]
        response = self.response(history)[start + 1 :] * root_weights
        # Variances are tiny beside the constant, so the columns are scaled to unit length for the solver.
        norms = np.linalg.norm(design, axis=0)
        norms[norms == 0] = 1
        estimates = np.linalg.lstsq(design / norms, response)[0] / norms
        errors = newey_west(design, response - design @ estimates, history.estimator.window - 1)
        rows = zip(["constant", *regressors], estimates.tolist(), errors.tolist(), strict=True)
        return [Coefficient(*row) for row in rows]


def without_each_lag(model: LaggedModel, lags: tuple[int, ...]) -> dict[str, LaggedModel]:
    """Return a copy of the model without each of its `lags`, by the term's name. A single lag cannot be dropped."""
    remaining = {lag: tuple(other for other in lags if other != lag) for lag in lags}
    return {f"mean_{lag}": model.model_copy(update={"lags": rest}) for lag, rest in remaining.items() if rest}


def _measure_or(history: History, name: str, substitute: Floats) -> Floats:
    """Return a realized measure, with the `substitute` in the periods that lack it."""
    values = history.column(name)
    return np.where(np.isnan(values), substitute, values)


class WeightedHar(Har):
    """HAR by least squares weighted by 1 / recent variance, so that turbulent periods count less.

    The origin t has the weight 1 / mean_k(v)[t], for the longest lag k.
    """

    cited_works = (CLEMENTS_PREVE,)

    def weights(self, history: History) -> Floats:
        # A shorter mean would give most of the weight to a few periods of stale prices.
        return 1 / np.maximum(trailing_mean(history.variance, self.lags[-1]), history.floor)


class HarQ(Har):
    """HAR that trusts a noisy last period less, by its quarticity.

        v[t+h] = HAR terms + b_q sqrt(quarticity[t]) v[t] + error

    The log form's extra term is sqrt(quarticity[t]) / v[t] * log(v[t] / the longest mean).
    """

    cited_works = (HARQ,)
    measures = ("quarticity",)

    def regressors(self, history: History) -> dict[str, Floats]:
        # Where the quarticity is missing, the squared variance stands in, as for a constant volatility in the day.
        noise = np.sqrt(_measure_or(history, "quarticity", history.variance**2))
        term = noise * history.variance
        if self.log:
            # The error of a logarithm is the relative error, and a noisy day is shrunk towards the longest mean.
            departure = history.log_variance - self.recent_mean(history, history.variance, self.lags[-1])
            term = noise / np.maximum(history.variance, history.floor) * departure
        return {**super().regressors(history), "quarticity": term}


class SemivarianceHar(Har):
    """HAR with the shortest mean split into upside and downside.

    v[t+h] = b_0 + b_up upside[t] + b_down downside[t] + the longer HAR terms + error
    """

    cited_works = (SEMIVARIANCE,)
    measures = ("upside", "downside")

    def regressors(self, history: History) -> dict[str, Floats]:
        means = super().regressors(history)
        del means[f"mean_{self.lags[0]}"]
        sides = {side: _measure_or(history, side, history.variance / 2) for side in self.measures}
        return {side: self.recent_mean(history, values, self.lags[0]) for side, values in sides.items()} | means


class JumpHar(Har):
    """HAR plus the last period's jump: realized variance less bipower variation.

        v[t+h] = HAR terms + b_j jump[t] + error, where jump = max(realized - bipower, 0)

    The log form's extra term is log(1 + jump / bipower).
    """

    cited_works = (JUMPS,)
    measures = ("realized", "bipower")

    def regressors(self, history: History) -> dict[str, Floats]:
        # fmax gives a period without these measures no jump.
        jumps = np.fmax(history.column("realized") - history.column("bipower"), 0)
        if self.log:
            jumps = np.log1p(jumps / np.fmax(history.column("bipower"), history.floor))
        return {**super().regressors(history), "jump": jumps}


class ContinuousHar(Har):
    """HAR on the means of bipower variation, which leaves jumps out.

    v[t+h] = b_0 + sum_k b_k mean_k(bipower)[t] + error
    """

    cited_works = (JUMPS,)
    measures = ("bipower",)

    def regressors(self, history: History) -> dict[str, Floats]:
        continuous = _measure_or(history, "bipower", history.variance)
        return {f"bipower_{lag}": self.recent_mean(history, continuous, lag) for lag in self.lags}


class LogHar(Har):
    """OLS of log variance on the logs of its recent means, converted back without bias.

        log v[t+h] = b_0 + sum_k b_k log mean_k(v)[t] + error

    The forecast is exp(fitted value) times the training mean of v / exp(fitted value) at that step.
    """

    log: InLogs = True


class LeverageHar(LogHar):
    """Log HAR with terms for negative returns, so that recent falls raise the forecast.

    log v[t+h] = log HAR terms + sum_k c_k min(mean_k(return)[t], 0) + error
    """

    cited_works = (LEVERAGE,)
    ignored_columns = ()

    def regressors(self, history: History) -> dict[str, Floats]:
        falls = {f"fall_{lag}": np.minimum(trailing_mean(history.returns, lag), 0) for lag in self.lags}
        return super().regressors(history) | falls


class HarX(Har, ExogenousModel):
    """HAR plus the latest value of each of the asset's `predictors`, and the effect of its `events`.

        v[t+h] = HAR terms + sum_j c_j predictor_j[t] + error

    Events have no coefficient. The walk-forward loop divides their effect out of v, and multiplies it into forecasts.
    """

    leaves_events_to_harness = True

    use_events: UseEvents = True

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.required_columns(available)]

    def regressors(self, history: History) -> dict[str, Floats]:
        predictors = {name: np.nan_to_num(history.column(name)) for name in predictor_starts(history)}
        return super().regressors(history) | predictors

    def note(self, history: History) -> str:
        return late_predictor_note(history)

    def solve(self, history: History, design: Floats, starts: Ints, ends: Ints) -> tuple[Floats, Floats]:
        """Fit each window on the predictors that start early enough for it, and on the rows that have them all."""
        first_rows = np.array(list(predictor_starts(history).values()), dtype=int)
        if not len(first_rows):
            return super().solve(history, design, starts, ends)
        # This is the rule of `usable_predictor_starts`, for every window at once.
        latest_starts = np.maximum(ends + 1 - MIN_PREDICTOR_PERIODS - history.max_horizon, starts - self.warmup)
        usable_by_window = first_rows <= latest_starts[:, None]
        coefficients = np.empty((len(ends), history.max_horizon, design.shape[1]))
        corrections = np.empty(coefficients.shape[:2])
        for is_usable in np.unique(usable_by_window, axis=0):
            windows = (usable_by_window == is_usable).all(axis=1)
            # The predictors are the last columns, and a column of zeros gets the coefficient 0.
            column_mask = np.concatenate([np.ones(design.shape[1] - len(is_usable)), is_usable])
            complete_from = np.maximum(starts[windows], first_rows[is_usable].max(initial=0))
            coefficients[windows], corrections[windows] = super().solve(
                history, design * column_mask, complete_from, ends[windows]
            )
        return coefficients, corrections

    def coefficients(self, history: History) -> list[Coefficient]:
        first_rows = usable_predictor_starts(history)
        unusable = predictor_starts(history).keys() - first_rows.keys()
        regressors = {name: values for name, values in self.regressors(history).items() if name not in unusable}
        return self._one_step_regression(history, regressors, max([self.warmup, *first_rows.values()]))


class LogHarX(HarX):
    """Log HAR plus the latest value of each of the asset's `predictors`, and the effect of its `events`.

    log v[t+h] = log HAR terms + sum_j c_j predictor_j[t] + error
    """

    log: InLogs = True
