"""Every origin's volatility, VaR, ES and outcome, for an asset or a book."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.times import Times
from volgrid.evaluation.columns import Columns, gathered
from volgrid.evaluation.slices import CellKey
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import Tails

HISTORY_COLUMNS = (
    *("asset", "estimator", "model", "origin", "horizon", "level", "volatility", "var", "es", "return", "capital"),
)


@dataclass(frozen=True)
class RiskHistory:
    """Of one model at one horizon, by origin. `var` and `es` have a column for each level. Units are the outlook's."""

    cell: CellKey
    levels: tuple[float, ...]
    origins: Times
    volatility: Floats
    var: Floats
    es: Floats
    returns: Floats
    capital: Floats | None

    @classmethod
    def of(
        cls,
        cell: CellKey,
        origins: Times,
        tails: Tails,
        returns: Floats,
        risk: RiskSettings,
        per_year: float,
        capital: Floats | None = None,
    ) -> Self:
        """Of the origins that have a forecast."""
        made = np.isfinite(tails.volatility)
        volatility = tails.volatility[made] * np.sqrt(per_year / cell.horizon)
        money = None if capital is None else capital[made]
        return cls(cell, risk.levels, origins[made], volatility, tails.var[made], tails.es[made], returns[made], money)

    def __len__(self) -> int:
        return self.var.size

    def figures(self) -> Columns:
        """The columns but the cell's own, with a row for each level and origin."""
        count = len(self.levels)
        return {
            "origin": np.tile(self.origins, count),
            "level": np.repeat(self.levels, len(self.origins)),
            "volatility": np.tile(self.volatility, count),
            "var": self.var.T.ravel(),
            "es": self.es.T.ravel(),
            "return": np.tile(self.returns, count),
            "capital": np.full(len(self), np.nan) if self.capital is None else np.tile(self.capital, count),
        }


def parted(pieces: Iterable[tuple[str, Columns] | RiskHistory]) -> tuple[dict[str, Columns], list[RiskHistory]]:
    """The tables by name, and the histories."""
    listed = list(pieces)
    histories = [piece for piece in listed if isinstance(piece, RiskHistory)]
    return gathered(piece for piece in listed if not isinstance(piece, RiskHistory)), histories
