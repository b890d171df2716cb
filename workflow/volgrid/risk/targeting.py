"""Volatility targeting. Row t is the position taken at origin t and the return that follows it."""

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


def positions(volatility: Floats, periods_per_year: float, risk: RiskSettings) -> Floats:
    """`volatility` is the forecast for the next period, not annualised."""
    return np.minimum(risk.target_volatility / (volatility * np.sqrt(periods_per_year)), risk.max_leverage)


def trade(weights: Floats, following: Floats, cost_bps: float) -> tuple[Floats, Floats]:
    """Simple returns after costs, and the amounts traded. Cash earns nothing and borrowing is free."""
    moves = np.expm1(following)
    gross = np.maximum(weights * moves, -1)
    drifted = np.divide(weights * (1 + moves), 1 + gross, out=np.zeros(len(moves)), where=gross > -1)
    traded = np.abs(weights - np.concatenate([[0.0], drifted[:-1]]))
    return np.maximum(gross - traded * cost_bps / 1e4, -1), traded


def performance(returns: Floats, traded: Floats, periods_per_year: float) -> dict[str, float]:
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
    """A series whose mean is the Sharpe ratio per period, and whose variance is that estimate's (the delta method)."""
    sharpe, scores = returns.mean() / returns.std(), (returns - returns.mean()) / returns.std()
    return np.asarray(sharpe + scores - sharpe * (scores**2 - 1) / 2)


def performance_fee(returns: Floats, benchmark_returns: Floats, periods_per_year: float, risk_aversion: float) -> float:
    """The fraction of wealth a year that an investor would pay to get `returns` in place of `benchmark_returns`.

    Both are simple returns of the same periods. The utility of a gross return R is R - a R^2, where
    a = risk_aversion / (2 (1 + risk_aversion)), and the fee of each period makes the two mean utilities equal.
    NaN if no fee does, or if the mean return lies where that utility falls.
    """
    a = risk_aversion / (2 * (1 + risk_aversion))
    own, other = 1 + returns, 1 + benchmark_returns
    gain = np.mean((own - other) * (1 - a * (own + other)))
    slope = 1 - 2 * a * own.mean()
    discriminant = slope**2 + 4 * a * gain
    if slope <= 0 or discriminant < 0:
        return np.nan
    # The root of a fee^2 + slope fee = gain that is zero when the gain is.
    return float(periods_per_year * 2 * gain / (slope + np.sqrt(discriminant)))
