"""GARCH-MIDAS: a GARCH around a slowly moving level, which follows the lags of a low-frequency variable.

That variable is called a *driver* here. The drivers are the asset's predictors or, if none can be used, its own mean
squared return. The time between a driver's lags, such as a month, is the *span*. Lags are counted back from each
period's own date, so the level can move in any period. `ReturnsModel` does the fitting.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Fit, History, round_to_step
from volgrid.models.exogenous import MAX_PREDICTOR_Z_SCORE, MIN_PREDICTOR_PERIODS, ExogenousModel, predictor_names
from volgrid.models.garch.returns_model import (
    PREDICTOR_ROUNDING,
    PREDICTOR_SLOPE_BOUNDS,
    FilteredVariance,
    GarchSample,
    GarchState,
    Parameters,
    ParameterSpace,
    ReturnsModel,
)
from volgrid.models.garch.standard_garch import Garch, GjrGarch, filter_garch, persistence
from volgrid.models.path_building import ar1_paths
from volgrid.models.setting_types import RefitEvery, RefitGrowth
from volgrid.models.smoothing import ar1_filter
from volgrid.models.standard_errors import Coefficient
from volgrid.works import Work

MIDAS = Work(
    "Engle, R. F. and Ghysels, E. and Sohn, B.",
    2013,
    "Stock market volatility and macroeconomic fundamentals",
    "Review of Economics and Statistics",
    95,
    "776-797",
)

# The name of the driver that is used without predictors: the log of the mean squared return over the last span.
RETURNS_DRIVER = "squared_returns"
# That span's mean is at least this share of the mean so far, so that a span of zeros has a logarithm.
MIN_SQUARED_RETURN_SHARE = 0.01
LATE_PREDICTOR_NOTE = (
    f"A predictor was left out of the fits that had fewer than {MIN_PREDICTOR_PERIODS} periods with all its lags."
)
# The bounds of log w. At w = 1 all lags weigh the same, and a large w puts the weight on the most recent lags.
LOG_W_BOUNDS = (0.0, float(np.log(300)))
# The search starts each driver at this theta, for its z-score, and this log w. With theta = 0, w would have no effect.
DRIVER_STARTING_VALUES = (0.2, 1.0)
# For each span: the keyword and the value that give pandas' DateOffset of that length, and its Period frequency.
SPANS = {"day": ("days", 1, "D"), "week": ("weeks", 1, "W"), "month": ("months", 1, "M"), "quarter": ("months", 3, "Q")}


class DriverScale(NamedTuple):
    """A driver's mean and standard deviation in the training window."""

    mean: float
    sd: float


@dataclass(frozen=True)
class MidasState(GarchState):
    """`scales` has an entry for each driver that the fit used."""

    scales: dict[str, DriverScale]


class GarchMidas(ReturnsModel, ExogenousModel):
    """GARCH around a level that follows `predictors`, or else past returns.

        h = tau g
        log tau = the sum over the drivers of theta times a weighted mean of the driver's lags
        g' = omega + (alpha + gamma [e < 0]) e^2 / tau + beta g

    h is the conditional variance, tau its long-run and g its short-run component, and e the return less its mean.
    Lag k has a weight in proportion to (1 - k / (lags + 1))^(w - 1). omega is free, and takes the place of a constant
    in log tau. A driver's theta is named for its column, and its log w is `log_w_<column>`.
    """

    cited_works = (MIDAS,)
    cold_start_every = 8

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.015
    span: Literal["day", "week", "month", "quarter"] = Field(
        default="month", description="The time between a predictor's lags."
    )
    lags: int = Field(default=12, ge=1, le=520, description="The number of a predictor's lags.")
    asymmetric: bool = Field(
        default=True, description="Let a fall raise the variance more than a rise, as in `gjr_garch`."
    )

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*super().columns(available), *self.chosen_columns(available)]

    def parameter_space(self, predictors: Collection[str]) -> ParameterSpace:
        short_run = GjrGarch if self.asymmetric else Garch
        bounds = dict(short_run.bounds)
        for name in predictors:
            bounds |= {name: PREDICTOR_SLOPE_BOUNDS, f"log_w_{name}": LOG_W_BOUNDS}
        # The level supplies the long memory, so only the typical and the short-memory start of the GARCH are tried.
        garch_starts = short_run.starting_values[0], short_run.starting_values[-1]
        starts = [(*start, *DRIVER_STARTING_VALUES * len(predictors)) for start in garch_starts]
        return ParameterSpace(bounds, short_run.sums, starts)

    def _log_tau(self, params: Parameters, sample: GarchSample) -> tuple[Floats, Floats]:
        """Return log tau, of shape (n + 1,), and its derivatives by each driver's theta and log w, as rows.

        Each of the sample's predictors holds a driver's lags, in the shape (lags, n). The lags that are known at t set
        tau for t + 1, and the first period shares the second's.
        """
        log_tau = np.zeros(len(sample.returns))
        derivatives = []
        log_bases = np.log(1 - np.arange(1, self.lags + 1) / (self.lags + 1))
        for name, lags in sample.predictors.items():
            w = np.exp(params[f"log_w_{name}"])
            weights = np.exp((w - 1) * (log_bases - log_bases[0]))
            weights /= weights.sum()
            weights_by_log_w = w * weights * (log_bases - weights @ log_bases)
            weighted_mean, mean_by_log_w = np.array([weights, weights_by_log_w]) @ lags
            log_tau = log_tau + params[name] * weighted_mean
            derivatives += [weighted_mean, params[name] * mean_by_log_w]
        return np.append(log_tau[0], log_tau), np.pad(derivatives, ((0, 0), (1, 0)), "edge")

    def recursion(self, params: Parameters, sample: GarchSample) -> FilteredVariance:
        log_tau, log_tau_derivatives = self._log_tau(params, sample)
        inverse_root_tau = np.exp(-log_tau[:-1] / 2)
        residuals = (sample.returns - params["mu"]) * inverse_root_tau
        short_run = filter_garch(params, residuals, np.ones(len(log_tau)), sample.presample)
        # mu and the drivers' parameters change g through these rescaled residuals. `response` is half the derivative
        # of g' by one such residual.
        response = (params["alpha"] + params.get("gamma", 0.0) * (residuals < 0)) * residuals
        by_mu = -2 * response * inverse_root_tau
        by_drivers = -response * residuals * log_tau_derivatives[:, :-1]
        direct_effects = np.pad(np.vstack([by_mu, by_drivers]), ((0, 0), (1, 0)))
        through_g = ar1_filter(direct_effects, params["beta"]) / short_run.variances
        log_derivatives = np.vstack([through_g[0], short_run.log_derivatives[1:], through_g[1:] + log_tau_derivatives])
        return FilteredVariance(short_run.variances * np.exp(log_tau), log_derivatives)

    def components(self, params: Parameters, sample: GarchSample) -> tuple[Floats, Floats]:
        """Return tau and the whole variance h, for every period and the one after the last."""
        log_tau, _ = self._log_tau(params, sample)
        return np.exp(log_tau), self.recursion(params, sample).variances

    def _lag_rows(self, history: History, count: int) -> Ints:
        """Return the last row at or before 0, 1, 2, ... spans ago, or -1 for none, in the shape (count, periods)."""
        unit, size, _ = SPANS[self.span]
        times = pd.DatetimeIndex(history.columns["time"])
        return np.array(
            [times.searchsorted(times - pd.DateOffset(**{unit: size * lag}), "right") - 1 for lag in range(count)]
        )

    def _driver_lags(self, history: History, names: Collection[str]) -> dict[str, Floats]:
        """Return each driver's lags as of each period, in the shape (lags, periods), with NaN where one is unknown."""
        # The mean squared return needs the row one span ago, even if the model has a single lag.
        rows = self._lag_rows(history, max(self.lags, 2))
        drivers = {name: history.column(name) for name in names if name != RETURNS_DRIVER}
        if RETURNS_DRIVER in names:
            drivers[RETURNS_DRIVER] = _log_mean_squares(history.returns, rows[1])
        # The row -1 selects the appended NaN.
        return {name: np.append(values, np.nan)[rows[: self.lags]] for name, values in drivers.items()}

    def _training_data(self, history: History) -> tuple[History, dict[str, DriverScale], dict[str, Floats]]:
        """Choose the drivers. Return the rows with all predictors' lags, and the drivers' scales and z-scores."""
        predictors = predictor_names(history.columns)
        lags = self._driver_lags(history, [*predictors, RETURNS_DRIVER])
        # The longest lag is NaN only in the first rows, so their count is the first row that has every lag.
        first_rows = {name: int(np.isnan(lags[name][-1]).sum()) for name in predictors}
        usable = [name for name in predictors if first_rows[name] <= len(history) - MIN_PREDICTOR_PERIODS]
        first_row = max((first_rows[name] for name in usable), default=0)
        scales = {name: _scale_of(lags[name][0]) for name in usable or [RETURNS_DRIVER]}
        return history[first_row:], scales, _z_scores(lags, scales, first_row)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        window, scales, z_scores = self._training_data(history)
        estimate = self.maximise_likelihood(window, previous, z_scores)
        params = self.published(estimate.standardised_params, estimate.sd)
        params |= {name: params[name] / scale.sd for name, scale in scales.items()}
        tau, variances = self.components(estimate.standardised_params, estimate.sample(window, z_scores))
        _, _, frequency = SPANS[self.span]
        spans = pd.DatetimeIndex(window.columns["time"]).to_period(frequency)
        params |= {
            "persistence": persistence(params),
            "variance_ratio": variance_ratio(tau[:-1], variances[:-1], spans),
        }
        left_out = set(predictor_names(history.columns)) - scales.keys()
        return Fit(
            MidasState(estimate, scales), params, estimate.converged, note=LATE_PREDICTOR_NOTE if left_out else ""
        )

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Hold tau at its next value, and let g revert as in a GARCH.

        The filter starts at the history's first row, even if the likelihood began later.
        """
        state: MidasState = fit.state
        params = state.estimate.standardised_params
        z_scores = _z_scores(self._driver_lags(history, state.scales), state.scales, first_row=0)
        tau, variances = self.components(params, state.estimate.sample(history, z_scores))
        next_tau, next_variance = tau[origins + 1], variances[origins + 1]
        g = ar1_paths(next_variance / next_tau, params["omega"], fit.parameters["persistence"], history.max_horizon)
        return state.estimate.forecast_scale * next_tau[:, None] * g

    def coefficients(self, history: History, robust: bool = True) -> list[Coefficient]:
        window, scales, z_scores = self._training_data(history)
        driver_sds = {name: scale.sd for name, scale in scales.items()}
        return self.coefficients_with_predictors(window, robust, z_scores, driver_sds)


def _log_mean_squares(returns: Floats, span_ago: Ints) -> Floats:
    """Return the log of the mean squared return after the row span_ago[t] up to t, or NaN where that row is -1."""
    rows = np.arange(len(returns))
    sums = np.cumsum(returns**2)
    means = (sums - sums[span_ago]) / (rows - span_ago)
    floor = MIN_SQUARED_RETURN_SHARE * sums / (rows + 1) + 1e-300
    return np.where(span_ago < 0, np.nan, np.log(np.maximum(means, floor)))


def _scale_of(driver: Floats) -> DriverScale:
    known = driver[~np.isnan(driver)]
    if not len(known):
        return DriverScale(0.0, 1.0)
    return DriverScale(known.mean(), known.std() if np.ptp(known) else 1.0)


def _z_scores(lags: dict[str, Floats], scales: dict[str, DriverScale], first_row: int) -> dict[str, Floats]:
    """Standardise the lags of the drivers in `scales`, from `first_row` on. An unknown lag gets the score 0."""
    z_scores = {name: np.nan_to_num((lags[name][:, first_row:] - mean) / sd) for name, (mean, sd) in scales.items()}
    return {
        name: round_to_step(np.clip(scores, -MAX_PREDICTOR_Z_SCORE, MAX_PREDICTOR_Z_SCORE), PREDICTOR_ROUNDING)
        for name, scores in z_scores.items()
    }


def variance_ratio(tau: Floats, variances: Floats, spans: Sequence[object]) -> float:
    """Return 100 Var(log tau) / Var(log h), the percentage of the variation between spans that tau explains.

    `spans` labels each period with its span. Both series are averaged within a span before the logarithm is taken.
    """
    span_means = pd.DataFrame({"tau": tau, "variance": variances}).groupby(pd.Index(spans)).mean()
    variation = np.log(span_means).var()
    return float(100 * variation["tau"] / variation["variance"])
