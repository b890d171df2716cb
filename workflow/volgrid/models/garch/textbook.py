"""The textbook GARCH models. Each supplies its variance recursion, and `returns_model` fits it.

Their limits, and their variances before the first period, are those of the arch package.
"""

import numpy as np
from pydantic import Field
from scipy import fft

from volgrid.core.arrays import Floats, Ints
from volgrid.core.kernels import kernel
from volgrid.core.winsorising import winsorise, winsorised_mean
from volgrid.models.base import Fit, History, RefitEvery, RefitGrowth
from volgrid.models.garch.returns_model import (
    FREE,
    SHOCKS,
    Distribution,
    Estimate,
    Filtered,
    Parameters,
    ReturnsModel,
    Sample,
    State,
)
from volgrid.models.smoothing import recurse, revert, smooth
from volgrid.works import Work

BOLLERSLEV = Work(
    "Bollerslev, T.",
    1986,
    "Generalized autoregressive conditional heteroskedasticity",
    "Journal of Econometrics",
    31,
    "307-327",
)
GJR = Work(
    "Glosten, L. R. and Jagannathan, R. and Runkle, D. E.",
    1993,
    "On the relation between the expected value and the volatility of the nominal excess return on stocks",
    "Journal of Finance",
    48,
    "1779-1801",
)
NELSON = Work(
    "Nelson, D. B.",
    1991,
    "Conditional heteroskedasticity in asset returns: A new approach",
    "Econometrica",
    59,
    "347-370",
)
FIGARCH = Work(
    "Baillie, R. T. and Bollerslev, T. and Mikkelsen, H. O.",
    1996,
    "Fractionally integrated generalized autoregressive conditional heteroskedasticity",
    "Journal of Econometrics",
    74,
    "3-30",
)
APARCH = Work(
    "Ding, Z. and Granger, C. W. J. and Engle, R. F.",
    1993,
    "A long memory property of stock market returns and a new model",
    "Journal of Empirical Finance",
    1,
    "83-106",
)

INTERCEPT, SHARE = (1e-8, 10.0), (0.0, 1.0)
# A filtered variance stays within this factor of the window's variance or of the recent squared returns.
LEEWAY = 100.0


def persistence(p: Parameters) -> float:
    """Gamma counts by the share of the variance that falls supply, which is half unless the shocks are skewed."""
    falls = 0.5
    if "lambda" in p and "gamma" in p:
        from arch.univariate import SkewStudent

        falls = SkewStudent().partial_moment(2, 0.0, [p["eta"], p["lambda"]])
    return p["alpha"] + p.get("gamma", 0.0) * falls + p["beta"]


class Garch(ReturnsModel):
    """GARCH(1,1) with a constant mean, scaled to the estimator."""

    cited_works = (BOLLERSLEV,)
    bounds = {"omega": INTERCEPT, "alpha": SHARE, "beta": SHARE}
    sums = [({"alpha": 1, "beta": 1}, 1)]
    guesses = [(0.03, 0.05, 0.92), (0.004, 0.012, 0.984), (0.001, 0.0, 0.998), (0.4, 0.15, 0.45)]

    def recursion(self, p: Parameters, sample: Sample) -> Filtered:
        factors = np.ones(len(sample.returns) + 1)
        for name, scores in sample.predictors.items():
            factors[1:] *= np.exp(p[name] * scores)
        equation = p["omega"], p["alpha"], p.get("gamma", 0.0), p["beta"]
        variances, slopes = garch_recursion(
            sample.returns - p["mu"], factors, sample.presample, *equation, "gamma" in p
        )
        if sample.predictors:
            news = np.pad(list(sample.predictors.values()), ((0, 0), (1, 0))) * p["omega"] * factors
            slopes = np.vstack([slopes, recurse(news, p["beta"]) / variances])
        return Filtered(variances, slopes)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimate = self.search(history, previous)
        p = self.raw(estimate.standard, estimate.sd)
        return Fit(State(estimate), p | {"persistence": persistence(p)}, estimate.converged)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        estimate: Estimate = fit.state.estimate
        following = self.recursion(estimate.standard, estimate.sample(history)).variances[origins + 1]
        paths = revert(following, estimate.standard["omega"], fit.parameters["persistence"], history.max_horizon)
        return estimate.ratio * estimate.sd**2 * paths


@kernel
def garch_recursion(
    errors: Floats,
    factors: Floats,
    before: float,
    omega: float,
    alpha: float,
    gamma: float,
    beta: float,
    has_gamma: bool,
) -> tuple[Floats, Floats]:
    """`factors` multiply each period's intercept."""
    variances, slopes = np.empty(len(factors)), np.empty((4 + has_gamma, len(factors)))
    h, square, fall, error, weight = before, before, before / 2, 0.0, 0.0
    by_mu = by_omega = by_alpha = by_gamma = by_beta = 0.0
    for t in range(len(factors)):
        by_mu = beta * by_mu - 2 * weight * error
        by_omega, by_alpha = beta * by_omega + factors[t], beta * by_alpha + square
        by_gamma, by_beta = beta * by_gamma + fall, beta * by_beta + h
        variances[t] = h = omega * factors[t] + alpha * square + gamma * fall + beta * h
        inverse = 1 / h
        slopes[0, t], slopes[1, t], slopes[2, t] = by_mu * inverse, by_omega * inverse, by_alpha * inverse
        slopes[3, t] = by_gamma * inverse
        slopes[3 + has_gamma, t] = by_beta * inverse
        error = errors[min(t, len(errors) - 1)]
        square, fell = error * error, 1.0 * (error < 0)
        fall, weight = fell * square, alpha + gamma * fell
    return variances, slopes


class GjrGarch(Garch):
    """GARCH in which a fall raises the variance more than a rise."""

    cited_works = (GJR,)
    bounds = {"omega": INTERCEPT, "alpha": SHARE, "gamma": (-1.0, 2.0), "beta": SHARE}
    sums = [({"alpha": 1, "gamma": 0.5, "beta": 1}, 1), ({"alpha": -1, "gamma": -1}, 0)]
    guesses = [(0.03, 0.02, 0.08, 0.91), (0.004, 0.03, -0.02, 0.976), (0.4, 0.1, 0.1, 0.45)]

    distribution: Distribution = Field("t", description=SHOCKS)


class Egarch(ReturnsModel):
    """GARCH for the log variance, with a separate effect of a shock's sign, scaled to the estimator."""

    cited_works = (NELSON,)

    # With alpha below 0 a variance that is too low makes the next lower still, and forecasts collapse.
    bounds = {"omega": (-9.2, 9.2), "alpha": (0.0, np.inf), "gamma": FREE, "beta": SHARE}
    guesses = [(0.0, 0.15, -0.05, 0.95), (0.0, 0.02, -0.08, 0.99), (0.0, 0.25, 0.0, 0.5)]

    def recursion(self, p: Parameters, sample: Sample, limits: Floats | None = None) -> Filtered:
        logs = np.log([[1e-12], [1e12]] if limits is None else limits)
        equation = p["omega"], p["alpha"], p["gamma"], p["beta"]
        return Filtered(*_egarch(sample.returns - p["mu"], np.log(sample.presample), logs, *equation))

    def rescaled(self, p: Parameters, factor: float) -> dict[str, float]:
        return {**p, "mu": p["mu"] * factor, "omega": p["omega"] + (1 - p["beta"]) * np.log(factor**2)}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimate = self.search(history, previous)
        p, z = estimate.standard, self.residual_shocks(estimate.standard, estimate.sample(history))
        # The mean of h is exp(mean of log h) times E exp(weight * news) for each shock still to come. Under
        # Student's t that expectation is infinite, so it is taken over the training residuals.
        news = np.minimum(p["alpha"] * (np.abs(z) - np.sqrt(2 / np.pi)) + p["gamma"] * z, np.log(LEEWAY))
        weights = p["beta"] ** np.arange(history.max_horizon - 1)
        factors = np.cumprod([1.0, *winsorised_mean(np.exp(weights[:, None] * news))])
        return self.finished(State(estimate, factors))

    def is_usable(self, p: Parameters, sample: Sample) -> bool:
        """An error in log h is multiplied by a factor each period, and must fade."""
        z = self.residual_shocks(p, sample)
        carried = np.abs(p["beta"] - (p["alpha"] * np.abs(z) + p["gamma"] * z) / 2)
        return bool(np.log(np.maximum(carried, 1e-12)).mean() < 0)

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        estimate, factors, p = fit.state.estimate, fit.state.shocks, fit.state.estimate.standard
        sample = estimate.sample(history)
        following = self.recursion(p, sample, _leeway(sample.returns - p["mu"])).variances[origins + 1]
        logs = revert(np.log(following), p["omega"], p["beta"], history.max_horizon)
        return estimate.ratio * estimate.sd**2 * np.exp(logs) * factors


def _leeway(errors: Floats) -> Floats:
    """Each period's lowest and highest variance. Without them, EGARCH can collapse or explode after its window."""
    recent = np.concatenate([[1.0], smooth(errors**2, 0.94)])
    return np.array([np.clip(recent, 1e-6, 1) / LEEWAY, np.maximum(recent, 1) * LEEWAY])


@kernel
def _egarch(
    errors: Floats, before: float, limits: Floats, omega: float, alpha: float, gamma: float, beta: float
) -> tuple[Floats, Floats]:
    """`before` and the `limits` are logarithms. The last limits serve for any further periods."""
    variances, slopes = np.empty(len(errors) + 1), np.empty((5, len(errors) + 1))
    log, z, size, scale, response, carried = before, 0.0, 0.0, 0.0, 0.0, 0.0
    for t in range(len(variances)):
        for i, direct in enumerate((-response * scale, 1.0, size, z, log)):
            slopes[i, t] = direct + (carried * slopes[i, t - 1] if t else 0.0)
        place = min(t, limits.shape[1] - 1)
        log = min(max(omega + alpha * size + gamma * z + beta * log, limits[0, place]), limits[1, place])
        scale = np.exp(-log / 2)
        variances[t], z = 1 / scale**2, errors[min(t, len(errors) - 1)] * scale
        size, response = abs(z) - np.sqrt(2 / np.pi), gamma + np.copysign(alpha, z)
        carried = beta - response * z / 2
    return variances, slopes


# The log variances, relative to the window's, from which means are worked out.
GRID = np.linspace(-16, 16, 97)
BINS = 100


class Aparch(ReturnsModel):
    """Asymmetric GARCH for a fitted power of volatility, scaled to the estimator."""

    cited_works = (APARCH,)
    fresh_every = 8
    bounds = {"omega": INTERCEPT, "alpha": SHARE, "gamma": (-0.9997, 0.9997), "beta": SHARE, "delta": (0.05, 4.0)}
    sums = [({"alpha": 1, "beta": 1}, 1)]
    guesses = [
        (0.04, 0.08, 0.3, 0.89, 1.3),
        (0.005, 0.015, 0.3, 0.98, 1.8),
        (0.005, 0.015, 0.95, 0.98, 1.1),
        (0.015, 0.04, 0.7, 0.95, 0.6),
        (0.5, 0.2, 0.0, 0.3, 1.3),
    ]

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.015

    def recursion(self, p: Parameters, sample: Sample) -> Filtered:
        errors, alpha, delta = sample.returns - p["mu"], p["alpha"], p["delta"]
        sizes = np.maximum(np.concatenate([[np.sqrt(sample.presample)], np.abs(errors) - p["gamma"] * errors]), 1e-100)
        logs, errors = np.log(sizes), np.concatenate([[0.0], errors])
        powers = np.exp(delta * logs)
        # The state before the first period is the first of the powers.
        carried = np.concatenate([powers[:1], np.zeros(len(powers) - 1)])
        states = recurse(p["omega"] + alpha * powers + p["beta"] * carried, p["beta"])
        by_size, log_states = alpha * delta * powers / sizes, np.log(states)
        by_mu = by_size * (p["gamma"] - np.sign(errors)) * (errors != 0)
        by_delta = (alpha * powers + p["beta"] * carried) * logs
        news = [by_mu, np.ones(len(sizes)), powers, -by_size * errors, np.append(powers[0], states[:-1]), by_delta]
        slopes = recurse(np.array(news), p["beta"]) * (2 / delta / states)
        slopes[-1] -= 2 / delta**2 * log_states
        return Filtered(np.exp(2 / delta * log_states), slopes)

    def rescaled(self, p: Parameters, factor: float) -> dict[str, float]:
        return {**p, "mu": p["mu"] * factor, "omega": p["omega"] * factor ** p["delta"]}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        estimate = self.search(history, previous)
        p, z = estimate.standard, self.residual_shocks(estimate.standard, estimate.sample(history))
        sizes = np.sqrt(winsorise(z**2)) * (1 - p["gamma"] * np.sign(z))
        # What multiplies s: its mean in each bin of the shocks' sizes, and that bin's probability.
        counts, sums = np.histogram(sizes, BINS)[0], np.histogram(sizes, BINS, weights=sizes ** p["delta"])[0]
        # With a large delta, alpha + beta <= 1 does not keep the mean of s from growing without end.
        alpha = min(p["alpha"], (1 - p["beta"]) * len(z) / sums.sum())
        growth = p["beta"] + alpha * sums[counts > 0] / counts[counts > 0]
        return self.finished(State(estimate, np.array([growth, counts[counts > 0] / len(z)])))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """The mean of h is no power of the mean of s. Its mean k steps from a state is the mean, over the next
        shock, of its mean k - 1 steps from the state that follows."""
        from scipy.interpolate import CubicSpline

        estimate, (growth, chances) = fit.state.estimate, fit.state.shocks
        omega, power = estimate.standard["omega"], estimate.standard["delta"] / 2
        successors = np.maximum(omega + np.outer(np.exp(power * GRID), growth), np.finfo(float).tiny)
        successors = np.clip(np.log(successors) / power, GRID[0], GRID[-1])
        sample = estimate.sample(history)
        limits = _leeway(sample.returns - estimate.standard["mu"])
        variances = np.clip(self.recursion(estimate.standard, sample).variances, *limits)
        following = np.clip(np.log(variances[origins + 1]), GRID[0], GRID[-1])
        log_means, logs = GRID, []
        for _ in range(history.max_horizon):
            curve = CubicSpline(GRID, log_means)
            logs.append(curve(following))
            log_means = np.log(np.exp(curve(successors)) @ chances)
        return estimate.ratio * estimate.sd**2 * np.exp(np.transpose(logs))


LAGS = 1000
BELOW_ONE = (0.0, 1 - 1.5e-8)


class Figarch(ReturnsModel):
    """GARCH whose shocks fade slowly, scaled to the estimator."""

    cited_works = (FIGARCH,)
    fresh_every = 8
    bounds = {"omega": INTERCEPT, "phi": (0.0, 0.5), "d": BELOW_ONE, "beta": BELOW_ONE}
    sums = [({"phi": 2, "d": 1}, 1), ({"phi": -1, "d": -1, "beta": 1}, 0)]
    guesses = [(0.05, 0.2, 0.4, 0.5), (0.02, 0.1, 0.75, 0.8), (0.3, 0.1, 0.15, 0.1)]

    refit_every: RefitEvery = 63
    refit_growth: RefitGrowth = 0.015

    def recursion(self, p: Parameters, sample: Sample) -> Filtered:
        errors, weights, beta = sample.returns - p["mu"], _fading_weights(p), p["beta"]
        # Every square before the window is the presample variance, so only departures from that need a convolution.
        size = fft.next_fast_len(len(errors) + LAGS, real=True)
        squares, by_mu = fft.rfft(np.pad([errors**2 - sample.presample, -2 * errors], ((0, 0), (1, 0))), size)
        spectra = fft.rfft(weights, size)
        sums = fft.irfft(np.vstack([spectra[0] * by_mu, spectra * squares]), size)[:, : len(errors) + 1]
        sums[1:] += sample.presample * weights.sum(axis=1, keepdims=True)
        variances = np.maximum(p["omega"] / (1 - beta) + sums[1], 1e-8)
        sums[1], sums[4] = 1 / (1 - beta), sums[4] + p["omega"] / (1 - beta) ** 2
        return Filtered(variances, sums / variances)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        return self.finished(State(self.search(history, previous)))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        estimate: Estimate = fit.state.estimate
        p, steps, first = estimate.standard, history.max_horizon, origins.min()
        weights = np.append(_fading_weights(p)[0], np.zeros(steps))
        squares = np.concatenate(
            [np.full(LAGS - 1, estimate.presample), (history.returns / estimate.sd - p["mu"]) ** 2]
        )
        paths = np.empty((len(origins), steps))
        for step in range(steps):
            known = np.convolve(squares[first : origins.max() + LAGS], weights[step : step + LAGS], "valid")
            # A squared shock still to come has its own period's variance as its mean.
            to_come = paths[:, :step] @ weights[:step][::-1]
            paths[:, step] = p["omega"] / (1 - p["beta"]) + known[origins - first] + to_come
        return estimate.ratio * estimate.sd**2 * paths


def _fading_weights(p: Parameters) -> Floats:
    """The weight of each earlier squared error, and below it that weight's slope in phi, d and beta."""
    phi, d, beta, lags = p["phi"], p["d"], p["beta"], np.arange(1, LAGS)
    # The coefficients of 1 - (1 - L)^d are d times these.
    products = np.cumprod(np.append(1.0, (lags - d) / (lags + 1)))
    terms = np.array([d * products, products * (1 - d * np.cumsum(np.append(0.0, 1 / (lags - d))))])
    earlier = np.column_stack([[-1.0, 0.0], terms[:, :-1]])
    news, by_d = terms - phi * earlier
    news[0] -= beta
    weights = recurse(news, beta)
    return np.vstack([weights, recurse(np.array([-earlier[0], by_d, np.append(-1.0, weights[:-1])]), beta)])
