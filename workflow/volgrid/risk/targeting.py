"""Volatility targeting: the economic test of a forecast, behind the table `targeting`.

The strategy holds less of the asset when the forecast volatility is high. In every array, row t has the position taken
at forecast origin t, or the return of the period that follows it. A position is a multiple of capital.
"""

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.risk.risk_settings import RiskSettings
from volgrid.works import Work

PERFORMANCE_FEE = Work(
    "Fleming, J. and Kirby, C. and Ostdiek, B.",
    2001,
    "The economic value of volatility timing",
    "Journal of Finance",
    56,
    "329-352",
)


def target_positions(volatility: Floats, periods_per_year: float, risk_settings: RiskSettings) -> Floats:
    """Return the target volatility divided by the forecast `volatility` (per period), up to the maximum leverage."""
    return np.minimum(
        risk_settings.target_volatility / (volatility * np.sqrt(periods_per_year)), risk_settings.max_leverage
    )


def simulate_trading(weights: Floats, log_returns: Floats, cost_bps: float) -> tuple[Floats, Floats]:
    """Return the strategy's simple returns after costs, and the amounts traded as multiples of capital.

    Each trade goes from the last position, as the asset's return has moved it, to the new one. Cash earns nothing,
    borrowing is free, and no period can lose more than the whole capital.
    """
    asset_returns = np.expm1(log_returns)
    before_costs = np.maximum(weights * asset_returns, -1)
    drifted_weights = np.divide(
        weights * (1 + asset_returns), 1 + before_costs, out=np.zeros(len(weights)), where=before_costs > -1
    )
    traded = np.abs(weights - np.concatenate([[0.0], drifted_weights[:-1]]))
    return np.maximum(before_costs - traded * cost_bps / 1e4, -1), traded


def strategy_performance(returns: Floats, traded: Floats, periods_per_year: float) -> dict[str, float]:
    """Summarise the results of `simulate_trading` by column name. Everything but the drawdown is annualised."""
    wealth = np.cumprod(np.concatenate([[1.0], 1 + returns]))
    volatility = returns.std(ddof=1) * np.sqrt(periods_per_year)
    return {
        "n": len(returns),
        "realized_volatility": volatility,
        "annual_return": wealth[-1] ** (periods_per_year / len(returns)) - 1,
        "sharpe": returns.mean() * periods_per_year / volatility,
        "max_drawdown": (1 - wealth / np.maximum.accumulate(wealth)).max(),
        "turnover": traded.mean() * periods_per_year,
    }


def sharpe_contributions(returns: Floats) -> Floats:
    """Return the Sharpe ratio S per period plus its influence function: S + z - S (z^2 - 1) / 2 for each z-score.

    The mean of this series is S, and by the delta method the variance of that mean is the variance of S. A test of
    equal means, such as Diebold-Mariano, on two such series therefore compares two Sharpe ratios.
    """
    sharpe = returns.mean() / returns.std()
    z = (returns - returns.mean()) / returns.std()
    return np.asarray(sharpe + z - sharpe * (z**2 - 1) / 2)


def performance_fee(returns: Floats, benchmark_returns: Floats, periods_per_year: float, risk_aversion: float) -> float:
    """Return the fraction of wealth a year that an investor would pay to get `returns` in place of the benchmark's.

    Both are simple returns of the same periods. The utility of a gross return R is R - a R^2, where
    a = risk_aversion / (2 (1 + risk_aversion)), and the fee in each period makes the two mean utilities equal.
    The result is NaN if no fee does, or if the mean return is so high that this utility falls with it.
    """
    a = risk_aversion / (2 * (1 + risk_aversion))
    gross, benchmark_gross = 1 + returns, 1 + benchmark_returns
    utility_gain = np.mean((gross - benchmark_gross) * (1 - a * (gross + benchmark_gross)))
    marginal_utility = 1 - 2 * a * gross.mean()
    discriminant = marginal_utility**2 + 4 * a * utility_gain
    if marginal_utility <= 0 or discriminant < 0:
        return np.nan
    # This is the root of a fee^2 + marginal_utility fee = utility_gain that is zero when the gain is.
    return float(periods_per_year * 2 * utility_gain / (marginal_utility + np.sqrt(discriminant)))
