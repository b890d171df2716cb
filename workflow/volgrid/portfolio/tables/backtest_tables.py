"""The backtest tables of one book and estimator. All forecasts in a table are scored on the same origins."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.evaluation.columns import Tables, from_rows
from volgrid.evaluation.decisions import BACKTEST_COLUMNS, FEW_FORECASTS, LATER_COLUMNS, MIN_PERIODS, Row, backtest_rows
from volgrid.evaluation.pair_tests import against_benchmark
from volgrid.evaluation.scoring import Scoring
from volgrid.portfolio.risk.history import BookHistory
from volgrid.portfolio.risk.prices import Prices, outcomes
from volgrid.risk.tails import Tails

LABELS = ("portfolio", "model", "correlation")
RISK_COLUMNS = (
    *LABELS,
    "horizon",
    "level",
    "n",
    "violation_rate",
    "estimator",
    *BACKTEST_COLUMNS[3:],
    "left_out",
    *LATER_COLUMNS,
)
VARIANCE_COLUMNS = (*LABELS, "horizon", "n", "qlike", "ratio", "dm", "dm_p", "estimator", "note")
MINIMUM_COLUMNS = (*LABELS, "n", "realized_volatility", "ratio", "turnover", "dm", "dm_p", "estimator", "note")
BACKTEST_TABLES = {
    "portfolio_risk": RISK_COLUMNS,
    "portfolio_risk_full": RISK_COLUMNS,
    "portfolio_variance": VARIANCE_COLUMNS,
    "portfolio_minimum_variance": MINIMUM_COLUMNS,
}
NO_RISK = "the book has no risk, so there is nothing to test"
NO_FORECASTS = "the model never has a forecast this far ahead for every held asset"
FEW_ASSETS = "too few scored periods in which the book holds two or more assets"


class Method(NamedTuple):
    model: str
    correlation: str


BENCHMARK = Method("riskmetrics", "riskmetrics")


def first_scored(prices: Prices, test_start: pd.Timestamp) -> int:
    return int(np.searchsorted(prices.times, test_start.to_datetime64()))


class BookScorer:
    """`histories` include the benchmark's. One that has no forecasts at all is named, and costs the others nothing."""

    def __init__(
        self, histories: Mapping[Method, BookHistory], prices: Prices, weights: Floats, scoring: Scoring
    ) -> None:
        self.histories, self.prices, self.weights, self.scoring = histories, prices, weights, scoring

    def tables(self, test_start: pd.Timestamp, per_year: float, unvalued: Flags | bool = False) -> Tables:
        """`unvalued` are the origins at which the book held something that has no value. They are `left_out`."""
        origins, first = np.arange(len(self.weights)), first_scored(self.prices, test_start)
        for horizon in self.scoring.outlook_horizons:
            returns, holds = outcomes(self.prices, self.weights, horizon), (self.weights != 0).any(axis=1)
            due = (holds | unvalued) & (origins + horizon < len(origins))
            scored = due & (origins + horizon >= first)
            yield "portfolio_risk", from_rows(self._risk(returns, scored, horizon))
            yield "portfolio_risk_full", from_rows(self._risk(returns, due, horizon))
            yield "portfolio_variance", from_rows(self._variance(returns, scored, horizon))
        yield "portfolio_minimum_variance", from_rows(self._minimum_variance(origins + 1 >= first, per_year))

    def _comparable(self, returns: Floats, wanted: Flags, horizon: int) -> tuple[dict[Method, Tails], Flags, str]:
        """The methods that have forecasts, the origins that they share, and the note for a test without enough."""
        every = {method: history.tails[horizon] for method, history in self.histories.items()}
        found = {method: tails for method, tails in every.items() if np.isfinite(tails.volatility).any()}
        volatilities = np.array([tails.volatility for tails in found.values()])
        rows = wanted & np.isfinite(returns) & (volatilities > 0).all(axis=0) & self.weights.any(axis=1)
        return found, rows, NO_RISK if (volatilities[:, wanted] == 0).any() and not rows.any() else FEW_FORECASTS

    def _risk(self, returns: Floats, wanted: Flags, horizon: int) -> list[Row]:
        found, rows, lack = self._comparable(returns, wanted, horizon)
        methods, named = {str(m): m for m in self.histories}, {str(method): tails for method, tails in found.items()}
        results = backtest_rows(named, returns, rows, horizon, str(BENCHMARK), self.scoring, list(methods))
        for row in results:
            method = methods[str(row["model"])]
            note = NO_FORECASTS if method not in found else lack if row["note"] == FEW_FORECASTS else row["note"]
            row |= method._asdict() | {"left_out": wanted.sum() - row["n"], "note": note}
        return results

    def _variance(self, returns: Floats, wanted: Flags, horizon: int) -> list[Row]:
        found, rows, lack = self._comparable(returns, wanted, horizon)
        if rows.sum() < MIN_PERIODS * horizon:
            return [method._asdict() | {"horizon": horizon, "n": 0, "note": lack} for method in self.histories]
        variances = {method: tails.volatility[rows] ** 2 for method, tails in found.items()}
        stand_in = STAND_IN_SHARE * variances[BENCHMARK]
        losses = {method: qlike(returns[rows] ** 2, variance, stand_in) for method, variance in variances.items()}
        results = self._compared(losses, horizon)
        for method, loss in losses.items():
            results[method] |= {"qlike": loss.mean(), "ratio": loss.mean() / losses[BENCHMARK].mean()}
        return [row | {"horizon": horizon} for row in results.values()]

    def _minimum_variance(self, wanted: Flags, per_year: float) -> list[Row]:
        found = {m: history for m, history in self.histories.items() if np.isfinite(history.safest_returns).any()}
        rows = wanted & np.all([np.isfinite(history.safest_returns) for history in found.values()], axis=0)
        if not found or rows.sum() < MIN_PERIODS:
            return [method._asdict() | {"n": 0, "note": FEW_ASSETS} for method in self.histories]
        squares = {method: history.safest_returns[rows] ** 2 for method, history in found.items()}
        results = self._compared(squares, 1)
        for method, history in found.items():
            results[method] |= {
                "realized_volatility": np.sqrt(squares[method].mean() * per_year),
                "ratio": np.sqrt(squares[method].mean() / max(squares[BENCHMARK].mean(), 1e-300)),
                "turnover": history.safest_trades[rows].mean() * per_year,
            }
        return list(results.values())

    def _compared(self, losses: Mapping[Method, Floats], horizon: int) -> dict[Method, Row]:
        results = {method: method._asdict() | {"n": 0, "note": NO_FORECASTS} for method in self.histories}
        for method, loss in losses.items():
            test = against_benchmark(loss, losses[BENCHMARK], horizon, self.scoring.dm_test)
            results[method] |= {"n": len(loss), "dm": test.statistic, "dm_p": test.p_value, "note": test.note}
        return results
