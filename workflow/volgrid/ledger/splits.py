"""Splits since a book's last issue that its quantities have not followed.

A vendor's adjusted prices leave no trace of a split, so only the ledger can show it. Until the quantity is corrected,
the book is valued with the quantity that the split implies, and every update reports the fault.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from volgrid.data.corporate_actions import is_split
from volgrid.errors import VolgridError
from volgrid.io.offers import setting
from volgrid.ledger.subjects import Holding, Market, Subject
from volgrid.portfolio.holdings import Holdings
from volgrid.run.loading import Dataset
from volgrid.study.opening import Book
from volgrid.wording import sentences


@dataclass(frozen=True)
class MissedSplit:
    """The earlier prices of a held `symbol` are now divided by `ratio`, but the `book` gives the old `quantity`."""

    book: str
    symbol: str
    ratio: float
    quantity: float


def split_since(market: Market, row: Mapping[Any, Any], holding: Holding, origin: pd.Timestamp) -> float:
    """The shares at `origin` that one share of an issue's holding has become, or 1."""
    if holding.unit != "quantity" or not holding.amount or holding.is_future:
        return 1.0
    if holding.reference:
        time, price = pd.Timestamp(holding.reference[0]), holding.reference[1]
    else:  # An issue without a reference still shows its price through its weight.
        rates = [market.close(symbol, row["origin"]) ** power for symbol, power in holding.rates]
        time, price = row["origin"], holding.weight * row["capital"] / holding.amount / np.prod(rates)
    ratio = price / market.share_price(market.name_of(holding.symbol, holding.asset), time, origin)
    return float(ratio) if is_split(ratio) else 1.0


def with_pending_splits(data: Dataset, last_issues: pd.DataFrame) -> Dataset:
    """The data, with each book's quantities multiplied by the splits that they have missed."""
    market, books = Market(data), dict(data.books)
    for row in last_issues[last_issues["asset"].isin(list(books))].to_dict("records"):
        with suppress(VolgridError):
            if subject := Subject.of_row(row):
                books[row["asset"]] = _restated(books[row["asset"]], _pending(market, row, subject), data)
    return replace(data, books=books)


def _pending(market: Market, row: Mapping[Any, Any], subject: Subject) -> dict[str, float]:
    """By asset: the ratio of the splits, where the quantity is nearer to what it was than to what they make it."""
    valuation, pending = market.valuation(row["asset"]), {}
    book, amounts = valuation.book, dict(zip(valuation.prices.assets, valuation.amounts[-1], strict=True))
    for holding in subject.holdings if book.holdings.unit == "quantity" else ():
        with suppress(VolgridError):
            asset = market.name_of(holding.symbol, holding.asset)
            ratio = holding.pending_split * split_since(market, row, holding, valuation.origin)
            growth = amounts.get(asset, 0.0) * holding.pending_split / (holding.amount or np.nan)
            confirmed = book.portfolio.confirmed_quantities.get(holding.symbol, np.nan)
            is_old = growth > 0 and abs(np.log(growth)) < abs(np.log(growth / ratio))
            if is_old and is_split(ratio) and not np.isclose(confirmed, book.quantities[asset]):
                pending[asset] = ratio
    return pending


def _restated(book: Book, pending: dict[str, float], data: Dataset) -> Book:
    if not pending or not isinstance(book.holdings, Holdings):
        return book
    amounts = book.holdings.amounts * [pending.get(asset, 1.0) for asset in book.assets]
    book = replace(book, holdings=replace(book.holdings, amounts=amounts), pending_splits=pending)
    return replace(book, note=sentences(f"PROVISIONAL: {describe(book, data)}", book.note))


def missed_splits(book: Book, data: Dataset) -> list[MissedSplit]:
    return [
        MissedSplit(book.name, data.assets[asset].symbol, ratio, book.quantities[asset])
        for asset, ratio in book.pending_splits.items()
    ]


def describe(book: Book, data: Dataset) -> str:
    """What was found in a book with pending splits, what volgrid assumed, and what settles it."""
    splits = missed_splits(book, data)
    found = [
        f"The earlier prices of {own.symbol} are now divided by {own.ratio:.3g}, as after a split, but {own.book} "
        f"still gives {own.quantity:,.10g} shares. Its figures assume {own.quantity * own.ratio:,.0f}."
        for own in splits
    ]
    confirmed = book.portfolio.confirmed_quantities | {own.symbol: own.quantity for own in splits}
    offer = setting("confirmed_quantities", confirmed)
    return sentences(*found, f"Give the quantities in today's shares or, if they are right, set {offer}.")
