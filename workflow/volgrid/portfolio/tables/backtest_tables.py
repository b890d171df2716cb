"""Score a portfolio's past forecasts against the RiskMetrics benchmark, in four tables.

`portfolio_risk` tests VaR and ES in the test period, and `portfolio_risk_full` over all origins. `portfolio_variance`
compares variance forecasts by QLIKE, and `portfolio_minimum_variance` compares the portfolios that the covariance
matrices choose. A method is a volatility model with a correlation model. For one table, estimator and horizon, all
methods that have forecasts are scored on the same origins (the periods from which forecasts are made).
`portfolio_tables.py` is the caller.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.evaluation.asset_backtests import (
    BACKTEST_COLUMNS,
    FEW_FORECASTS_NOTE,
    MIN_BACKTEST_RETURNS,
    TRAILING_BACKTEST_COLUMNS,
    Row,
    backtest_rows,
)
from volgrid.evaluation.columns import TablePieces, from_rows
from volgrid.evaluation.pair_tests import dm_against_benchmark
from volgrid.evaluation.scoring import Scoring
from volgrid.portfolio.risk.backtest_history import PortfolioHistory
from volgrid.portfolio.risk.prices import AlignedPrices, holding_period_returns
from volgrid.risk.tails import Tails

LABEL_COLUMNS = ("portfolio", "model", "correlation")
# These are the columns of a single asset's backtest, with the portfolio's labels and `left_out`. `estimator` comes
# after the first three of `BACKTEST_COLUMNS`, which are therefore written out.
RISK_COLUMNS = (
    *(*LABEL_COLUMNS, "horizon", "level", "n", "violation_rate", "estimator"),
    *(*BACKTEST_COLUMNS[3:], "left_out", *TRAILING_BACKTEST_COLUMNS),
)
# The columns of each table, in order.
BACKTEST_TABLES = {
    "portfolio_risk": RISK_COLUMNS,
    "portfolio_risk_full": RISK_COLUMNS,
    "portfolio_variance": (*LABEL_COLUMNS, "horizon", "n", "qlike", "ratio", "dm", "dm_p", "estimator", "note"),
    "portfolio_minimum_variance": (
        *(*LABEL_COLUMNS, "n", "realized_volatility", "ratio", "turnover"),
        *("dm", "dm_p", "estimator", "note"),
    ),
}
NO_RISK_NOTE = "the book has no risk, so there is nothing to test"
NO_FORECASTS_NOTE = "the model never has a forecast this far ahead for every held asset"
FEW_ASSETS_NOTE = "too few scored periods in which the book holds two or more assets"


class PortfolioMethod(NamedTuple):
    """A volatility model paired with a correlation model. The field names are columns of the tables."""

    model: str
    correlation: str


RISKMETRICS = PortfolioMethod("riskmetrics", "riskmetrics")


def first_test_period_row(prices: AlignedPrices, test_start: pd.Timestamp) -> int:
    """Return the first row of the test period."""
    return int(np.searchsorted(prices.times, test_start.to_datetime64()))


@dataclass(frozen=True)
class PortfolioScorer:
    """Scores the `histories` of one portfolio and estimator, which must include the benchmark's.

    `weights` have shape (origins, assets). A method without any forecasts gets a row with a note, and takes no origins
    away from the others.
    """

    histories: Mapping[PortfolioMethod, PortfolioHistory]
    prices: AlignedPrices
    weights: Floats
    scoring: Scoring

    def tables(
        self, test_start: pd.Timestamp, periods_per_year: float, is_unvalued: Flags | bool = False
    ) -> TablePieces:
        """Yield the four tables in pieces, as (name, columns).

        `is_unvalued` marks the origins at which a position has no value. They are not scored, and count as `left_out`.
        """
        origins = np.arange(len(self.weights))
        first_row = first_test_period_row(self.prices, test_start)
        is_invested = self.weights.any(axis=1) | is_unvalued
        for horizon in self.scoring.outlook_horizons:
            returns = holding_period_returns(self.prices, self.weights, horizon)
            has_outcome = is_invested & (origins + horizon < len(origins))
            in_test_period = has_outcome & (origins + horizon >= first_row)
            yield "portfolio_risk", from_rows(self._risk_rows(returns, in_test_period, horizon))
            yield "portfolio_risk_full", from_rows(self._risk_rows(returns, has_outcome, horizon))
            yield "portfolio_variance", from_rows(self._variance_rows(returns, in_test_period, horizon))
        yield (
            "portfolio_minimum_variance",
            from_rows(self._minimum_variance_rows(origins + 1 >= first_row, periods_per_year)),
        )

    def _common_sample(
        self, returns: Floats, is_eligible: Flags, horizon: int
    ) -> tuple[dict[PortfolioMethod, Tails], Flags, str]:
        """Return the forecasts of the methods that have any, a mask of the origins to score, and a note.

        An eligible origin is scored if its return is known and all these methods forecast a positive volatility. The
        note is the one to print if too few origins are scored.
        """
        tails_by_method = {
            method: history.tails[horizon]
            for method, history in self.histories.items()
            if np.isfinite(history.tails[horizon].volatility).any()
        }
        volatilities = np.array([tails.volatility for tails in tails_by_method.values()])
        is_scored = is_eligible & np.isfinite(returns) & (volatilities > 0).all(axis=0) & self.weights.any(axis=1)
        is_riskless = (volatilities[:, is_eligible] == 0).any() and not is_scored.any()
        return tails_by_method, is_scored, NO_RISK_NOTE if is_riskless else FEW_FORECASTS_NOTE

    def _risk_rows(self, returns: Floats, is_eligible: Flags, horizon: int) -> list[Row]:
        tails_by_method, is_scored, too_few_note = self._common_sample(returns, is_eligible, horizon)
        # `backtest_rows` knows a model by a single name.
        method_of = {str(method): method for method in self.histories}
        tails_by_name = {str(method): tails for method, tails in tails_by_method.items()}
        rows = backtest_rows(
            tails_by_name, returns, is_scored, horizon, str(RISKMETRICS), self.scoring, list(method_of)
        )
        for row in rows:
            method = method_of[str(row["model"])]
            row |= method._asdict() | {"left_out": is_eligible.sum() - row["n"]}
            if method not in tails_by_method:
                row["note"] = NO_FORECASTS_NOTE
            elif row["note"] == FEW_FORECASTS_NOTE:
                row["note"] = too_few_note
        return rows

    def _variance_rows(self, returns: Floats, is_eligible: Flags, horizon: int) -> list[Row]:
        tails_by_method, is_scored, too_few_note = self._common_sample(returns, is_eligible, horizon)
        if is_scored.sum() < MIN_BACKTEST_RETURNS * horizon:
            return [method._asdict() | {"horizon": horizon, "n": 0, "note": too_few_note} for method in self.histories]
        variances = {method: tails.volatility[is_scored] ** 2 for method, tails in tails_by_method.items()}
        # QLIKE needs a positive value in place of a squared return of zero. It is the same for all methods.
        in_place_of_zero = STAND_IN_SHARE * variances[RISKMETRICS]
        losses = {
            method: qlike(returns[is_scored] ** 2, variance, in_place_of_zero) for method, variance in variances.items()
        }
        rows = self._diebold_mariano_rows(losses, horizon)
        for method, loss in losses.items():
            rows[method] |= {"qlike": loss.mean(), "ratio": loss.mean() / losses[RISKMETRICS].mean()}
        return [row | {"horizon": horizon} for row in rows.values()]

    def _minimum_variance_rows(self, is_eligible: Flags, periods_per_year: float) -> list[Row]:
        traded = {
            method: history
            for method, history in self.histories.items()
            if np.isfinite(history.minimum_variance_returns).any()
        }
        is_scored = is_eligible & np.all(
            [np.isfinite(history.minimum_variance_returns) for history in traded.values()], axis=0
        )
        if not traded or is_scored.sum() < MIN_BACKTEST_RETURNS:
            return [method._asdict() | {"n": 0, "note": FEW_ASSETS_NOTE} for method in self.histories]
        squares = {method: history.minimum_variance_returns[is_scored] ** 2 for method, history in traded.items()}
        rows = self._diebold_mariano_rows(squares, 1)
        for method, history in traded.items():
            rows[method] |= {
                "realized_volatility": np.sqrt(squares[method].mean() * periods_per_year),
                "ratio": np.sqrt(squares[method].mean() / max(squares[RISKMETRICS].mean(), 1e-300)),
                "turnover": history.minimum_variance_turnover[is_scored].mean() * periods_per_year,
            }
        return list(rows.values())

    def _diebold_mariano_rows(
        self, losses: Mapping[PortfolioMethod, Floats], horizon: int
    ) -> dict[PortfolioMethod, Row]:
        """Begin a row for every method, with the test of its losses against the benchmark's if it has any."""
        rows = {method: method._asdict() | {"n": 0, "note": NO_FORECASTS_NOTE} for method in self.histories}
        for method, loss in losses.items():
            test = dm_against_benchmark(loss, losses[RISKMETRICS], horizon, self.scoring.dm_test)
            rows[method] |= {"n": len(loss), "dm": test.statistic, "dm_p": test.p_value, "note": test.note}
        return rows
