"""The volatility, VaR and ES that a model forecast at every past origin, beside the return that followed.

The risk backtests of an asset or a portfolio produce these histories along with their tables. They are published as
`risk_history/<asset>.parquet` and `Results.risk_history`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.times import Times
from volgrid.evaluation.columns import Columns, stack_by_name
from volgrid.evaluation.slices import CellKey
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import Tails


@dataclass(frozen=True)
class RiskHistory:
    """One model's risk forecasts of one asset or portfolio at one horizon. The arrays have a row for each origin."""

    # The asset or portfolio, the estimator, the horizon and the model.
    cell: CellKey
    # The probabilities with which the VaR should be exceeded.
    levels: tuple[float, ...]
    # The times from which the forecasts were made.
    origins: Times
    # The annualised volatility.
    volatility: Floats
    # Losses over the whole horizon, as positive log returns, with a column for each level.
    var: Floats
    es: Floats
    # The log return over the horizon that followed.
    returns: Floats
    # A portfolio's capital in money. It is None for a single asset.
    capital: Floats | None

    @classmethod
    def from_tails(
        cls,
        cell: CellKey,
        origins: Times,
        tails: Tails,
        returns: Floats,
        risk: RiskSettings,
        periods_per_year: float,
        capital: Floats | None = None,
    ) -> Self:
        """Keep the origins at which `tails` has a forecast, and annualise its volatility."""
        has_forecast = np.isfinite(tails.volatility)
        return cls(
            cell,
            risk.levels,
            origins[has_forecast],
            volatility=tails.volatility[has_forecast] * np.sqrt(periods_per_year / cell.horizon),
            var=tails.var[has_forecast],
            es=tails.es[has_forecast],
            returns=returns[has_forecast],
            capital=None if capital is None else capital[has_forecast],
        )

    def to_columns(self) -> Columns:
        """Return the history in long form, with a row for each level and origin, and without the fields of `cell`."""
        level_count = len(self.levels)
        return {
            "origin": np.tile(self.origins, level_count),
            "level": np.repeat(self.levels, len(self.origins)),
            "volatility": np.tile(self.volatility, level_count),
            "var": self.var.T.ravel(),
            "es": self.es.T.ravel(),
            "return": np.tile(self.returns, level_count),
            "capital": np.full(self.var.size, np.nan) if self.capital is None else np.tile(self.capital, level_count),
        }


class BacktestOutput(NamedTuple):
    tables: dict[str, Columns]
    histories: list[RiskHistory]


def split_backtest_output(pieces: Iterable[tuple[str, Columns] | RiskHistory]) -> BacktestOutput:
    """Split what a backtest yields into its tables, stacked by name, and its risk histories."""
    pieces = list(pieces)
    return BacktestOutput(
        tables=stack_by_name(piece for piece in pieces if not isinstance(piece, RiskHistory)),
        histories=[piece for piece in pieces if isinstance(piece, RiskHistory)],
    )
