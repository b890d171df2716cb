"""Volatility targeting. Row t is the position taken at origin t and the return that follows it."""

import numpy as np

from volgrid.arrays import Floats
from volgrid.risk.options import Risk


def positions(volatility: Floats, periods_per_year: float, risk: Risk) -> Floats:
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
