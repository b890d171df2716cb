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

from volgrid.core.errors import VolgridError
from volgrid.core.wording import sentences
from volgrid.data.corporate_actions import is_split
from volgrid.io.offers import setting
from volgrid.monitoring.ledger.snapshots import Holding, PositionSnapshot, StudyPrices
from volgrid.portfolio.holdings.construction import Portfolio
from volgrid.portfolio.holdings.positions import Holdings
from volgrid.run.loading import Dataset


@dataclass(frozen=True)
class MissedSplit:
    """The earlier prices of a held `symbol` are now divided by `ratio`, but the `book` gives the old `quantity`."""

    book: str
    symbol: str
    ratio: float
    quantity: float


def split_since(market: StudyPrices, row: Mapping[Any, Any], holding: Holding, origin: pd.Timestamp) -> float:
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


def with_pending_splits(data: Dataset, issued: pd.DataFrame) -> Dataset:
    """The data, with each book's quantities multiplied by the splits that they have missed.

    `issued` has a row for each recent origin of each book, oldest first.
    """
    market, books = StudyPrices(data), dict(data.portfolios)
    for name, rows in issued[issued["asset"].isin(list(books))].groupby("asset"):
        with suppress(VolgridError):
            books[name] = _restated(books[name], _pending(market, rows.to_dict("records")), data)
    return replace(data, portfolios=books)


def _pending(market: StudyPrices, rows: list[dict[Any, Any]]) -> dict[str, float]:
    """By asset: the ratio of the splits, where the quantity is nearer to what it was than to what they make it."""
    row, valuation, pending = rows[-1], market.valuation(rows[-1]["asset"]), {}
    book, amounts = valuation.book, dict(zip(valuation.prices.assets, valuation.amounts[-1], strict=True))
    *earlier, last = (subject.holdings if (subject := PositionSnapshot.of_row(own)) else [] for own in rows)
    for holding in last if book.holdings.unit == "quantity" else ():
        with suppress(VolgridError):
            asset = market.name_of(holding.symbol, holding.asset)
            ratio = holding.pending_split * split_since(market, row, holding, valuation.origin)
            growth = amounts.get(asset, 0.0) * holding.pending_split / (holding.amount or np.nan)
            if not (growth > 0 and is_split(ratio) and abs(np.log(growth)) < abs(np.log(growth / ratio))):
                continue
            # A broker may book a split some days before the vendor adjusts its prices.
            before = [own.amount or 0 for holdings in earlier for own in holdings if own.symbol == holding.symbol]
            was_booked = holding.pending_split == 1 and np.isclose(before, amounts[asset] / ratio, rtol=1e-3).any()
            confirmed = book.settings.confirmed_quantities.get(holding.symbol, np.nan)
            if not (was_booked or np.isclose(confirmed, book.quantities[asset])):
                pending[asset] = ratio
    return pending


def _restated(book: Portfolio, pending: dict[str, float], data: Dataset) -> Portfolio:
    if not pending or not isinstance(book.holdings, Holdings):
        return book
    amounts = book.holdings.amounts * [pending.get(asset, 1.0) for asset in book.assets]
    book = replace(book, holdings=replace(book.holdings, amounts=amounts), pending_splits=pending)
    return replace(book, note=sentences(f"PROVISIONAL: {describe(book, data)}", book.note))


def missed_splits(book: Portfolio, data: Dataset) -> list[MissedSplit]:
    return [
        MissedSplit(book.name, data.assets[asset].symbol, ratio, book.quantities[asset])
        for asset, ratio in book.pending_splits.items()
    ]


def _change(ratio: float) -> str:
    return f"divided by {ratio:.3g}" if ratio > 1 else f"multiplied by {1 / ratio:.3g}"


def describe(book: Portfolio, data: Dataset) -> str:
    """What was found in a book with pending splits, what volgrid assumed, and what settles it."""
    splits = missed_splits(book, data)
    found = [
        f"The earlier prices of {own.symbol} are now {_change(own.ratio)}, as after a split, but {own.book} "
        f"still gives {own.quantity:,.10g} shares. Its figures assume {own.quantity * own.ratio:,.0f}."
        for own in splits
    ]
    confirmed = book.settings.confirmed_quantities | {own.symbol: own.quantity for own in splits}
    offer = setting("confirmed_quantities", confirmed)
    return sentences(*found, f"Give the quantities in today's shares or, if they are right, set {offer}.")
