"""The correlation models, against simulated DCC shocks and a plain implementation of the recursion."""

from itertools import combinations

import numpy as np
import pytest

from volgrid.portfolio.risk.correlation_models import (
    CompositeLikelihood,
    CorrelationRecursion,
    fit_dcc,
    shrunken_target,
)
from volgrid.portfolio.risk.covariance_matrix import cautious_correlation


def simulated_dcc(periods, target, a, b):
    """Draw normal shocks z whose correlations follow q = (1 - a - b) * target + a * z z' + b * q."""
    random, q, shocks = np.random.default_rng(3), target, []
    for _ in range(periods):
        scale = np.sqrt(np.diag(q))
        shocks.append(np.linalg.cholesky(q / np.outer(scale, scale)) @ random.standard_normal(len(q)))
        q = (1 - a - b) * target + a * np.outer(shocks[-1], shocks[-1]) + b * q
    return np.array(shocks)


def equicorrelation(count, rho):
    return np.full((count, count), rho) + (1 - rho) * np.eye(count)


@pytest.mark.parametrize(("count", "a", "b"), [(5, 0.04, 0.94), (30, 0.02, 0.96)])
def test_dcc_recovers_its_parameters(count, a, b):
    shocks = simulated_dcc(3000, equicorrelation(count, 0.4), a, b)
    fitted = fit_dcc(shocks, shrunken_target(shocks))
    assert fitted.a == pytest.approx(a, abs=0.005)
    assert fitted.decay == pytest.approx(b, abs=0.012)


def test_dcc_matches_a_plain_implementation():
    target, a, b = equicorrelation(4, 0.3), 0.05, 0.9
    shocks, q, losses = simulated_dcc(120, target, a, b), target, []
    for shock in shocks:
        correlation = q / np.sqrt(np.outer(np.diag(q), np.diag(q)))
        for pair in map(list, combinations(range(4), 2)):
            pair_correlation = correlation[np.ix_(pair, pair)]
            losses.append(
                np.log(np.linalg.det(pair_correlation)) + shock[pair] @ np.linalg.inv(pair_correlation) @ shock[pair]
            )
        q = (1 - a - b) * target + a * np.outer(shock, shock) + b * q
    recursion = CorrelationRecursion(a / (1 - b), b)
    average = recursion.update(recursion.moving_average(shocks[:-1], target), shocks[-1])
    assert CompositeLikelihood(shocks, target)(recursion) == pytest.approx(np.mean(losses), rel=1e-12)
    assert recursion.correlation(average, target) == pytest.approx(q / np.sqrt(np.outer(np.diag(q), np.diag(q))))
    assert recursion.mean_persistence(3) == pytest.approx((1 + 0.95 + 0.95**2) / 3)


def test_500_assets_with_fewer_periods_have_a_positive_definite_forecast():
    random = np.random.default_rng(0)
    shocks = (random.standard_normal((300, 1)) + random.standard_normal((300, 500))) / np.sqrt(2)
    shocks[:200, :50], shocks[150:, 50:60], shocks[:, 61] = 0, 0, shocks[:, 60]
    target, truth = shrunken_target(shocks), equicorrelation(500, 0.5)
    recursion = fit_dcc(shocks, target)
    assert np.linalg.eigvalsh(recursion.correlation(recursion.moving_average(shocks, target), target))[0] > 0
    assert target[:50, 100:].mean() == pytest.approx(0.5, abs=0.07)
    assert np.abs(target - truth)[100:, 100:].std() < np.abs(np.corrcoef(shocks.T) - truth)[100:, 100:].std()


def test_the_fit_does_not_depend_on_the_order_of_the_assets():
    shocks = simulated_dcc(400, equicorrelation(20, 0.4), 0.03, 0.95)
    first, second = (fit_dcc(ordered, shrunken_target(ordered)) for ordered in (shocks, shocks[:, ::-1]))
    assert first == second


def test_the_cautious_matrix_keeps_the_first_principal_component_and_a_perfect_hedge():
    plain = equicorrelation(6, 0.5)
    assert cautious_correlation(plain, np.zeros(6)) == pytest.approx(plain, abs=1e-9)
    risen = cautious_correlation(plain, np.array([1.0, 0, 0, 0, 0, 0]))
    assert risen[0, 1] < 0.5 < risen[1, 2]
    assert risen.sum() == pytest.approx(plain.sum())
    plain[0, 1] = plain[1, 0] = 1 - 1e-6
    assert cautious_correlation(plain, np.array([1.0, 1, 0, 0, 0, 0]))[0, 1] > 1 - 1e-5
