"""The likelihood search, and the GARCH family's likelihoods against arch's."""

import numpy as np
import pytest
from arch import arch_model
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize
from simulation import garch_bars

from helpers import periods_of, series_of, sp500
from volgrid.data.estimators import Estimator
from volgrid.models.arima import Arima
from volgrid.models.base import History
from volgrid.models.garch.aparch import Aparch
from volgrid.models.garch.egarch import Egarch
from volgrid.models.garch.figarch import Figarch
from volgrid.models.garch.realized_garch import RealizedGarch
from volgrid.models.garch.returns_model import GarchEstimate, GarchSample
from volgrid.models.garch.standard_garch import Garch, GjrGarch
from volgrid.models.likelihood_search import LikelihoodPoint, LinearConstraints, Optimum, maximise

# The arguments of `arch_model` for each class, and arch's names of the distributions.
ARCH_ARGUMENTS = {
    Garch: {},
    GjrGarch: {"o": 1},
    Egarch: {"vol": "EGARCH", "o": 1},
    Aparch: {"vol": "APARCH", "o": 1},
    Figarch: {"vol": "FIGARCH"},
}
ARCH_DISTRIBUTIONS = {"normal": "normal", "t": "t", "skewed_t": "skewt", "ged": "ged"}


def history_of(periods):
    return History(series_of(periods, "close"), Estimator(kind="close"), 1)


@pytest.mark.parametrize("shocks", ARCH_DISTRIBUTIONS)
@pytest.mark.parametrize("kind", ARCH_ARGUMENTS)
def test_the_likelihood_equals_archs_and_its_optimum_is_as_high(kind, shocks):
    history, model = history_of(sp500().tail(1500)), kind(distribution=shocks)
    estimate: GarchEstimate = model.fit(history, None).state.estimate
    reference = arch_model(
        history.returns / estimate.sd, dist=ARCH_DISTRIBUTIONS[shocks], rescale=False, **ARCH_ARGUMENTS[kind]
    )
    at_estimate = reference.fix(list(model.published(estimate.standardised_params, 1.0).values())).loglikelihood
    assert estimate.converged
    assert estimate.log_likelihood + len(history) * np.log(estimate.sd) == pytest.approx(at_estimate, abs=0.01)
    assert at_estimate > reference.fit(disp="off", show_warning=False).loglikelihood - 0.01


@pytest.mark.parametrize(
    ("kind", "shocks"), [*((kind, "t") for kind in ARCH_ARGUMENTS), *((Garch, name) for name in ARCH_DISTRIBUTIONS)]
)
def test_gradients_are_exact(kind, shocks):
    model, random = kind(distribution=shocks), np.random.default_rng(0)
    predictors = {"x": random.standard_normal(300)} if kind is Garch else {}
    shape = {"t": {"nu": 0.15}, "skewed_t": {"eta": 0.15, "lambda": -0.2}, "ged": {"nu": 1.4}}.get(shocks, {})
    params = {
        "mu": 0.05,
        **dict(zip(kind.bounds, kind.starting_values[0], strict=True)),
        **dict.fromkeys(predictors, 0.3),
        **shape,
    }
    sample = GarchSample(random.standard_t(5, 300), 1.3, predictors)
    values = [
        [model.evaluate_likelihood(params | {name: params[name] + step}, sample).value for step in (1e-6, -1e-6)]
        for name in params
    ]
    assert model.evaluate_likelihood(params, sample).gradient == pytest.approx(
        np.array(values) @ [5e5, -5e5], rel=1e-5, abs=1e-4
    )


def test_a_fit_on_the_limit_of_persistence_matches_arch():
    bars = garch_bars(1200)[["time", "close"]]
    history = history_of(periods_of(bars.assign(close=100 * (bars["close"] / 100) ** np.linspace(0.1, 3, 1200))))
    fit = Garch().fit(history, Garch().fit(history[:800], None))
    estimate = fit.state.estimate
    reference = arch_model(history.returns / estimate.sd, rescale=False).fit(disp="off")
    assert fit.parameters["persistence"] == pytest.approx(1, abs=1e-9)
    assert estimate.log_likelihood + len(history) * np.log(estimate.sd) > reference.loglikelihood - 0.01


def test_a_refit_leaves_the_flat_likelihood_of_many_degrees_of_freedom():
    thin_tailed, history = GjrGarch().fit(history_of(periods_of(garch_bars(2000))), None), history_of(sp500())
    assert thin_tailed.parameters["nu"] > 50
    cold, warm = (GjrGarch().fit(history, start).parameters["nu"] for start in (None, thin_tailed))
    assert warm == pytest.approx(cold, rel=0.02)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_constrained_optimum_of_a_quadratic_matches_scipy(seed):
    random = np.random.default_rng(seed)
    root, top = random.standard_normal((6, 3)), random.uniform(-1, 2, 3)
    hessian = 1000 * root.T @ root

    def point(theta):
        return LikelihoodPoint((top - theta) @ hessian @ (theta - top) / 2, hessian @ (top - theta), lambda: hessian)

    constraints = LinearConstraints.of(dict.fromkeys("abc", (0.0, 1.0)), [({"a": 1, "b": 0.5, "c": 1}, 1)])
    optimum = maximise(point, constraints, None, lambda: np.full((1, 3), 0.2))
    options = {"bounds": [(0, 1)] * 3, "constraints": LinearConstraint([1, 0.5, 1], ub=1), "tol": 1e-12}
    assert optimum.converged
    assert optimum.theta == pytest.approx(minimize(lambda t: -point(t).value / 1000, [0.2] * 3, **options).x, abs=1e-4)


@pytest.mark.parametrize("perturbation", [0.0, 1e-13, -1e-9])
def test_a_warm_start_whose_hessian_is_singular_still_converges(perturbation):
    def bowl(theta):
        return LikelihoodPoint(-50 * ((theta - 0.3) ** 2).sum(), -100 * (theta - 0.3), lambda: 100 * np.eye(2))

    flat = 1e6 * np.array([[1, 1], [1, 1 + perturbation]])
    constraints = LinearConstraints.of({"a": (0, 1), "b": (0, 1)}, [({"a": 1, "b": 1}, 1)])
    optimum = maximise(bowl, constraints, Optimum(np.array([0.1, 0.8]), flat), lambda: np.array([[0.5, 0.4]]))
    assert optimum.theta == pytest.approx([0.3, 0.3], abs=0.005)
    assert np.linalg.eigvalsh(optimum.hessian).min() > 1


def test_the_highest_usable_optimum_is_taken():
    def two_optima(theta):
        x = theta[0]
        return LikelihoodPoint(
            10 * x - 100 * (x**2 - 1) ** 2, np.array([10 - 400 * x * (x**2 - 1)]), lambda: 800 * np.eye(1)
        )

    constraints, starts = LinearConstraints.of({"x": (-2, 2)}), lambda: np.array([[0.8], [-0.8]])
    assert maximise(two_optima, constraints, None, starts).theta[0] == pytest.approx(1, abs=0.02)
    usable = maximise(two_optima, constraints, None, starts, lambda theta: theta[0] < 0)
    assert usable.converged and usable.theta[0] == pytest.approx(-1, abs=0.02)
    assert not maximise(two_optima, constraints, None, starts, lambda theta: False).converged


@pytest.mark.parametrize("first", range(0, 4200, 350))
def test_arima_finds_the_persistent_optimum_of_noisy_log_variance(first):
    history, model = history_of(sp500())[first : first + 750], Arima(correction=False)
    state = model.fit(history, None).state
    exact = model._state_space(history.log_variance - state.centre)
    grid = [exact.loglike(np.array([0, ar, gap - ar])) for ar in (0.9, 0.97, 0.99) for gap in (0.02, 0.05, 0.1)]
    assert exact.loglike(state.params) > max(grid) - 0.01


def fat_tailed_history():
    random = np.random.default_rng(3)
    returns = 0.01 * random.standard_t(2.2, 900) * np.exp(np.sin(np.arange(900) / 40))
    frame = {"return": returns, "variance": returns**2, "single": returns**2, "typical": np.full(900, 1e-4)}
    return History(frame, Estimator(kind="close"), 22)


def test_aparch_with_a_high_power_grows_no_faster_than_an_integrated_garch():
    class Quartic(Aparch):
        bounds = Aparch.bounds | {"alpha": (0.3, 1), "beta": (0.69, 1), "delta": (4.0, 4.0)}
        starting_values = ((0.05, 0.3, 0.0, 0.7, 4.0),)

    history = fat_tailed_history()
    fit = Quartic().fit(history, None)
    paths = Quartic().forecast(fit, history, np.arange(100, 900))
    estimate: GarchEstimate = fit.state.estimate
    added = estimate.standardised_params["omega"] * 22
    in_units = paths / estimate.forecast_scale
    assert (in_units[:, -1] ** 2 <= 1.01 * (in_units[:, 0] ** 2 + added)).all()


def test_linear_realized_garch_on_squared_returns_keeps_garchs_limit():
    fit = RealizedGarch(form="linear").fit(fat_tailed_history(), None)
    assert fit.converged and fit.parameters["persistence"] == pytest.approx(1)


def test_a_stalled_search_fixes_only_a_mean_return():
    """The second parameter has a kink, at which the search stalls while the first is still far from its best."""

    def objective(theta):
        gaps = theta - [3.0, 0.0]
        gradient = -np.array([0.02 * gaps[0], 50 * np.sign(gaps[1])])
        return LikelihoodPoint(-0.01 * gaps[0] ** 2 - 50 * abs(gaps[1]), gradient, lambda: np.diag([0.02, 1.0]))

    bounds, starts = {"first": (-9.0, 9.0), "mu": (-9.0, 9.0)}, np.array([[-3.0, 0.3]])
    held = maximise(objective, LinearConstraints.of(bounds, mean="mu"), None, lambda: starts)
    assert held.converged and held.theta[0] == pytest.approx(3, abs=0.3)
    free = maximise(objective, LinearConstraints.of(bounds), None, lambda: starts)
    assert not free.converged or free.theta[0] == pytest.approx(3, abs=0.3)
