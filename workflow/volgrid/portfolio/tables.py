"""The backtest tables of one book and estimator. All forecasts in a table are scored on the same origins."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.arrays import Flags, Floats
from volgrid.evaluation.columns import Tables, from_rows
from volgrid.evaluation.decisions import BACKTEST_COLUMNS, IS_BENCHMARK, MIN_PERIODS, TOO_SHORT, Row, backtest_rows
from volgrid.evaluation.dm import Comparison, diebold_mariano
from volgrid.evaluation.options import Scoring
from volgrid.portfolio import riskmetrics
from volgrid.portfolio.history import History
from volgrid.portfolio.prices import Prices, outcomes
from volgrid.qlike import STAND_IN_SHARE, qlike

LABELS = ("portfolio", "model", "correlation")
RISK_COLUMNS = (*LABELS, "horizon", "level", "n", "violation_rate", "estimator", *BACKTEST_COLUMNS[3:], "left_out")
VARIANCE_COLUMNS = (*LABELS, "horizon", "n", "qlike", "ratio", "dm", "dm_p", "estimator", "note")
MINIMUM_COLUMNS = (*LABELS, "n", "realized_volatility", "ratio", "turnover", "dm", "dm_p", "estimator", "note")
TABLES = {
    "portfolio_risk": RISK_COLUMNS,
    "portfolio_risk_full": RISK_COLUMNS,
    "portfolio_variance": VARIANCE_COLUMNS,
    "portfolio_minimum_variance": MINIMUM_COLUMNS,
}
NO_RISK = "the book has no risk, so there is nothing to test"
ONE_ASSET = "too few periods in which the book holds two or more assets"


class Method(NamedTuple):
    model: str
    correlation: str


BENCHMARK = Method(riskmetrics.NAME, riskmetrics.NAME)


class BookScorer:
    """`histories` include the benchmark's."""

    def __init__(self, histories: Mapping[Method, History], prices: Prices, weights: Floats, scoring: Scoring) -> None:
        self.histories, self.prices, self.weights, self.scoring = histories, prices, weights, scoring

    def tables(self, test_start: pd.Timestamp, per_year: float) -> Tables:
        origins, first = np.arange(len(self.weights)), np.searchsorted(self.prices.times, test_start.to_datetime64())
        for horizon in self.scoring.risk.horizons:
            returns, holds = outcomes(self.prices, self.weights, horizon), (self.weights != 0).any(axis=1)
            due = holds & (origins + horizon < len(origins))
            scored = due & (origins + horizon >= first)
            yield "portfolio_risk", from_rows(self._risk(returns, scored, horizon))
            yield "portfolio_risk_full", from_rows(self._risk(returns, due, horizon))
            yield "portfolio_variance", from_rows(self._variance(returns, scored, horizon))
        yield "portfolio_minimum_variance", from_rows(self._minimum_variance(origins + 1 >= first, per_year))

    def _volatilities(self, horizon: int) -> Floats:
        return np.array([history.tails[horizon].volatility for history in self.histories.values()])

    def _risk(self, returns: Floats, wanted: Flags, horizon: int) -> list[Row]:
        methods, volatilities = {str(method): method for method in self.histories}, self._volatilities(horizon)
        found = {name: self.histories[method].tails[horizon] for name, method in methods.items()}
        rows = wanted & np.isfinite(returns) & (volatilities > 0).all(axis=0)
        results = backtest_rows(found, returns, rows, horizon, str(BENCHMARK), self.scoring, list(found))
        is_riskless = (volatilities[:, wanted] == 0).any() and not rows.any()
        for row in results:
            row |= methods[str(row["model"])]._asdict() | {"left_out": wanted.sum() - row["n"]}
            row |= {"note": NO_RISK} if is_riskless else {}
        return results

    def _variance(self, returns: Floats, wanted: Flags, horizon: int) -> list[Row]:
        volatilities = self._volatilities(horizon)
        rows = wanted & np.isfinite(returns) & (volatilities > 0).all(axis=0)
        if rows.sum() < MIN_PERIODS * horizon:
            note = NO_RISK if (volatilities[:, wanted] == 0).any() and not rows.any() else TOO_SHORT
            return [method._asdict() | {"horizon": horizon, "n": 0, "note": note} for method in self.histories]
        variances = dict(zip(self.histories, volatilities[:, rows] ** 2, strict=True))
        stand_in = STAND_IN_SHARE * variances[BENCHMARK]
        losses = {method: qlike(returns[rows] ** 2, variance, stand_in) for method, variance in variances.items()}
        return [
            self._compared(method, losses, horizon)
            | {"horizon": horizon, "qlike": loss.mean(), "ratio": loss.mean() / losses[BENCHMARK].mean()}
            for method, loss in losses.items()
        ]

    def _minimum_variance(self, wanted: Flags, per_year: float) -> list[Row]:
        rows = wanted & np.all([np.isfinite(history.safest_returns) for history in self.histories.values()], axis=0)
        if rows.sum() < MIN_PERIODS:
            note = TOO_SHORT if np.count_nonzero(self.weights, axis=1).max() > 1 else ONE_ASSET
            return [method._asdict() | {"n": 0, "note": note} for method in self.histories]
        squares = {method: history.safest_returns[rows] ** 2 for method, history in self.histories.items()}
        return [
            self._compared(method, squares, 1)
            | {
                "realized_volatility": np.sqrt(squares[method].mean() * per_year),
                "ratio": np.sqrt(squares[method].mean() / squares[BENCHMARK].mean()),
                "turnover": history.safest_trades[rows].mean() * per_year,
            }
            for method, history in self.histories.items()
        ]

    def _compared(self, method: Method, losses: Mapping[Method, Floats], horizon: int) -> Row:
        test: Comparison = IS_BENCHMARK
        if method != BENCHMARK:
            test = diebold_mariano(losses[method], losses[BENCHMARK], horizon, self.scoring.dm_test)
        return method._asdict() | {
            "n": len(losses[method]),
            "dm": test.statistic,
            "dm_p": test.p_value,
            "note": test.note,
        }
