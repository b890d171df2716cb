"""The settings of one entry under `portfolios` in a study file.

They say what is held, or which file lists it and how to read that file, and how the risk is to be measured.
`construction.py` turns them into a `Portfolio`, whose holdings have been read and matched to the study's assets.
"""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from volgrid.core.settings import Name, as_list, require_string
from volgrid.io.setting_offers import format_setting
from volgrid.io.source import Reading
from volgrid.portfolio.holdings.currencies import PENCE
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.stress import Stress


def _check_currency(code: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code) or code in PENCE:
        raise ValueError(f"give a currency's three letters, such as USD (got {code})")
    return code.upper()


class PortfolioSettings(CorrelationSettings, Reading):
    """A book of the study's assets. It has one of `weights`, `positions` and `path`."""

    # What a column of the holdings file can be declared to hold, with the setting `columns`.
    roles = (
        "symbol",
        "date",
        "weight",
        "position",
        "quantity",
        "multiplier",
        "side",
        "currency",
        "type",
        "price",
        "value",
    )

    name: Name = Field(description="The portfolio's name, which no asset may have.")
    weights: dict[str, float] | Literal["equal"] | None = Field(
        default=None, description="Fractions of capital, negative if short, as in `{SPY: 0.6, TLT: 0.4}`; or `equal`."
    )
    positions: dict[str, float] | None = Field(
        default=None, description="Amounts of the book's money, negative if short."
    )
    path: str | None = Field(
        default=None,
        description="A file with the columns `symbol` and one of `quantity`, `position` and `weight`, and optionally "
        "`date`, `side`, `currency`, `multiplier` and `type`. Any `price` or `value` is checked.",
    )
    symbol_map: dict[str, str] = Field(
        default={},
        description="The study's symbol for each one that the holdings spell otherwise, as in `{VOD: VOD.L}`.",
    )
    skip_rows: Annotated[tuple[str, ...], BeforeValidator(as_list)] = Field(
        default=(), description="Rows of the holdings to leave out, by their symbol or, without one, by their name."
    )
    multipliers: dict[str, PositiveFloat] = Field(
        default={},
        description="By symbol, the money that one point of the price is worth: 0.01 for a bond's face value.",
    )
    currencies: dict[str, Annotated[str, Field(pattern="^[A-Z]{2}[A-Zp]$")]] = Field(
        default={}, description="By symbol, the currency of its prices, in place of the holdings' own. `GBX` is pence."
    )
    weight_units: Literal["fraction", "percent"] | None = Field(
        default=None, description="The units of a file's weights. Default: as its header or its sum shows."
    )
    add_repeated: bool = Field(
        default=False, description="Add up rows of one symbol, even if no column tells them apart."
    )
    confirmed_quantities: dict[str, float] = Field(
        default={},
        description="By symbol, a quantity that is right although an update found its prices adjusted for a split.",
    )
    currency: Annotated[str, AfterValidator(_check_currency)] | None = Field(
        default=None,
        description="The book's currency, such as `USD`. A rate is an asset named for its pair, such as EURUSD.",
    )
    proxies: dict[str, str] = Field(
        default={}, description="For a young or thin asset, the one whose history it borrows. Default: similar assets."
    )
    stress: tuple[Stress, ...] = Field(
        default=(), max_length=200, description="Scenarios, beside the history's worst spans."
    )
    capital: PositiveFloat | None = Field(
        default=None,
        description="The money that returns are a share of. Default: the positions' sum without their signs.",
    )
    join_after: PositiveInt = Field(
        default=1000,
        description="With `weights: equal`, the periods after which an asset that lists late joins the book.",
    )

    def offer_skipping(self, names: Iterable[str]) -> str:
        """Return the `skip_rows` setting, ready to paste, that leaves out these rows too. Error messages offer it."""
        return format_setting("skip_rows", list(dict.fromkeys([*self.skip_rows, *names])))

    @field_validator("weights", "positions", mode="before")
    @classmethod
    def _check_amounts(cls, amounts: Any) -> Any:
        if amounts is None or (isinstance(amounts, str) and amounts == "equal"):
            return amounts
        if not isinstance(amounts, dict):
            raise ValueError("write an amount for each symbol, as in `{SPY: 0.6, TLT: 0.4}`, or `weights: equal`")
        for symbol, amount in amounts.items():
            require_string(symbol, "a symbol")
            if isinstance(amount, bool) or not np.isfinite(pd.to_numeric(str(amount), errors="coerce")):
                raise ValueError(f"{symbol} needs a plain number, not {amount!r}")
        return amounts

    @model_validator(mode="after")
    def _check_holdings_and_stress(self) -> Self:
        if sum(source is not None for source in (self.weights, self.positions, self.path)) != 1:
            raise ValueError("give exactly one of `weights`, `positions` and `path`")
        if len({scenario.name for scenario in self.stress}) < len(self.stress):
            raise ValueError("stress: two scenarios have the same name")
        return self
