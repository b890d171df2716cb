"""A study's portfolios, and the files of their holdings."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from volgrid.errors import VolgridError, about
from volgrid.io.reader import read_columns
from volgrid.io.source import Source
from volgrid.portfolio.options import Correlating
from volgrid.settings import Name

AMOUNTS = ("weight", "position")
LAYOUT = (
    "the table needs the column `symbol`, one of `weight` and `position`, and `date` if the holdings change; "
    "write a row for each date and symbol"
)


class Portfolio(Correlating):
    """A book of the study's assets. It has one of `weights`, `positions` and `path`."""

    name: Name = Field(description="The portfolio's name, which no asset may have.")
    weights: dict[str, float] | Literal["equal"] | None = Field(
        None, description="Fractions of capital, negative if short, as in `{SPY: 0.6, TLT: 0.4}`; or `equal`."
    )
    positions: dict[str, float] | None = Field(None, description="Amounts of money in one currency, negative if short.")
    path: str | None = Field(
        None, description="A file with the columns `symbol`, `weight` or `position`, and optionally `date`."
    )
    date_format: str | None = Field(None, description="The file's `strptime` format, such as `%d/%m/%Y`.")
    decimal: Literal[".", ","] | None = Field(None, description="The file's decimal mark.")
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


def holdings_table(portfolio: Portfolio, frame: pd.DataFrame | None = None) -> pd.DataFrame:
    """`symbol`, one of `weight` and `position`, and perhaps `date`. `frame` stands in for the portfolio's file."""
    for column, amounts in zip(AMOUNTS, (portfolio.weights, portfolio.positions), strict=True):
        if isinstance(amounts, dict):
            return pd.DataFrame({"symbol": list(amounts), column: np.array(list(amounts.values()), dtype=float)})
    if frame is not None:
        return _checked(_from_frame(frame, portfolio.date_format))
    path, source = Path(str(portfolio.path)), Source(decimal=portfolio.decimal)
    with about(path.name):
        if not path.is_file():
            raise VolgridError(f"there is no file {path}")
        present = read_columns(path, None, [], ["symbol", "date", *AMOUNTS], None, source=source).columns
        amount, time = _amount_column(present), "date" if "date" in present else None
        return _checked(read_columns(path, time, [amount], ["symbol"], portfolio.date_format, source=source))


def _amount_column(columns: pd.Index) -> str:
    found = [name for name in AMOUNTS if name in columns]
    if len(found) != 1 or "symbol" not in columns:
        raise VolgridError(LAYOUT)
    return found[0]


def _from_frame(frame: pd.DataFrame, date_format: str | None) -> pd.DataFrame:
    if isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.rename_axis("date")
    frame = frame.reset_index(allow_duplicates=True).rename(columns=lambda name: str(name).strip().lower())
    frame = frame.rename(columns={"time": "date", "ticker": "symbol", "asset": "symbol"})
    frame = frame.loc[:, ~frame.columns.duplicated(keep="last")]
    amount = _amount_column(frame.columns)
    table = pd.DataFrame({"symbol": frame["symbol"], amount: pd.to_numeric(frame[amount], errors="coerce")})
    if "date" not in frame:
        return table
    try:
        dates = pd.to_datetime(frame["date"].astype("str"), format=date_format or "ISO8601")
    except ValueError:
        raise VolgridError("the dates are not written like 2024-03-28; convert them, or set `date_format`") from None
    if dates.dt.tz is not None:
        are_days = (dates == dates.dt.normalize()).all()
        dates = dates.dt.tz_localize(None) if are_days else dates.dt.tz_convert(None)
    return table.assign(date=dates)


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    amount = _amount_column(table.columns)
    table = table.assign(symbol=table["symbol"].fillna("").astype("str").str.strip())
    blank = table.isna().any(axis=1) | (table["symbol"] == "") | ~np.isfinite(table[amount].astype(float))
    if blank.any():
        raise VolgridError(f"row {table.index[blank][0]} lacks its date, symbol or {amount}; write 0 for no holding")
    return table
