"""A portfolio's holdings, tables and covariance matrix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.api.inputs import Prepared
from volgrid.api.walks import WalkOf
from volgrid.errors import VolgridError, about
from volgrid.evaluation.columns import Columns
from volgrid.files import digest
from volgrid.portfolio.holdings import EqualWeights, Holdings, dated_holdings
from volgrid.portfolio.prices import align, outcomes
from volgrid.settings import unknown
from volgrid.study import Study
from volgrid.study.portfolios import Portfolio, holdings_table

AssetOf = Callable[[str], Prepared]


@dataclass(frozen=True)
class Book:
    """A portfolio with its holdings read. `assets` are names, and `digest` covers the settings and holdings."""

    name: str
    assets: list[str]
    digest: str
    portfolio: Portfolio
    holdings: Holdings | EqualWeights


def open_book(portfolio: Portfolio, frames: Mapping[str, pd.DataFrame], symbols: Mapping[str, str]) -> Book:
    """`symbols` maps every asset's name to its symbol. `frames` may hold a table in place of the portfolio's file."""
    settings = portfolio.model_dump(mode="json", exclude={"path"})
    with about(f"portfolio {portfolio.name}"):
        if portfolio.name.lower() in map(str.lower, symbols):
            raise VolgridError("an asset has this name too; give the portfolio another")
        if portfolio.weights == "equal":
            equal = EqualWeights(portfolio.join_after, portfolio.capital or np.nan)
            return Book(portfolio.name, sorted(symbols), digest(settings, sorted(symbols)), portfolio, equal)
        table = holdings_table(portfolio, frames.get(portfolio.path or ""))
        names = {given: _asset_called(given, symbols) for given in table["symbol"].unique()}
        assets, held = dated_holdings(table.assign(symbol=table["symbol"].map(names)), portfolio.capital)
    content = [values.tobytes().hex() for values in (held.dates, held.weights, held.capital)]
    return Book(portfolio.name, assets, digest(settings, assets, content), portfolio, held)


def _asset_called(given: str, symbols: Mapping[str, str]) -> str:
    if given in symbols:
        return given
    found = [name for name, symbol in symbols.items() if given == symbol]
    found = found or [name for name, symbol in symbols.items() if given.lower() in (name.lower(), symbol.lower())]
    if len(found) > 1:
        raise VolgridError(f"{given} could be {' or '.join(found)}; write the asset's name")
    if not found:
        raise VolgridError(unknown("symbol", given, list(symbols)[:1000]))
    return found[0]


def score_book(study: Study, book: Book, asset_of: AssetOf, walk_of: WalkOf, backtest: bool) -> dict[str, Columns]:
    return {"outlook": {}, "failures": {}, "contributions": {}}


def book_returns(book: Book, asset_of: AssetOf) -> pd.Series:
    """The book's log return in each period, from the holdings that were known before it."""
    prices = align({name: asset_of(name).periods.set_index("time")["return"] for name in book.assets})
    following = outcomes(prices, book.holdings.at(prices)[0], 1)
    return pd.Series(following, pd.DatetimeIndex(prices.times, name="time"), name=book.name).shift()


def covariance(
    study: Study,
    assets: Sequence[str],
    asset_of: AssetOf,
    walk_of: WalkOf,
    estimator: str,
    model: str,
    horizon: int = 1,
    correlation: str = "dcc",
) -> pd.DataFrame:
    raise VolgridError("covariance is not available yet")
