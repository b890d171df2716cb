"""A study's portfolios."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from volgrid.io.source import Reading
from volgrid.portfolio.options import Correlating
from volgrid.settings import Name


class Portfolio(Correlating, Reading):
    """A book of the study's assets. It has one of `weights`, `positions` and `path`."""

    roles = ("symbol", "date", "weight", "position", "side")

    name: Name = Field(description="The portfolio's name, which no asset may have.")
    weights: dict[str, float] | Literal["equal"] | None = Field(
        None, description="Fractions of capital, negative if short, as in `{SPY: 0.6, TLT: 0.4}`; or `equal`."
    )
    positions: dict[str, float] | None = Field(None, description="Amounts of money in one currency, negative if short.")
    path: str | None = Field(
        None, description="A file with the columns `symbol`, `weight` or `position`, and optionally `date` and `side`."
    )
    capital: PositiveFloat | None = Field(
        None, description="The money that returns are a share of. Default: the positions' sum without their signs."
    )
    join_after: PositiveInt = Field(
        1000, description="With `weights: equal`, the periods after which an asset that lists late joins the book."
    )

    @field_validator("weights", "positions", mode="before")
    @classmethod
    def _amounts(cls, amounts: Any) -> Any:
        if amounts is None or (isinstance(amounts, str) and amounts == "equal"):
            return amounts
        if not isinstance(amounts, dict):
            raise ValueError("write an amount for each symbol, as in `{SPY: 0.6, TLT: 0.4}`, or `weights: equal`")
        for symbol, amount in amounts.items():
            if not isinstance(symbol, str):
                raise ValueError(f"YAML read a symbol as {symbol!r}, not as text; put it in quotes")
            if isinstance(amount, bool) or not np.isfinite(pd.to_numeric(str(amount), errors="coerce")):
                raise ValueError(f"{symbol} needs a plain number, not {amount!r}")
        return amounts

    @model_validator(mode="after")
    def _one_kind_of_holdings(self) -> Self:
        if sum(given is not None for given in (self.weights, self.positions, self.path)) != 1:
            raise ValueError("give exactly one of `weights`, `positions` and `path`")
        return self
