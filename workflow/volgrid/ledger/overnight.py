"""What has happened since the last issue: its outcomes, restated prices, missing rows and trades."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from volgrid.data.facts import AssetFacts
from volgrid.errors import VolgridError
from volgrid.ledger.subjects import Market, Subject
from volgrid.portfolio.borrowing import is_thin
from volgrid.portfolio.currencies import Instrument
from volgrid.portfolio.holdings import Holdings
from volgrid.portfolio.prices import log_return
from volgrid.run.rows import weekdays_behind
from volgrid.run.valuation import LEAST_SPLIT, Valuation
from volgrid.study.opening import Book
from volgrid.times import instants, show_time

# A return has been restated if it moved by more than this, and a year if its squares' sum did by this share.
SAME_RETURN, SAME_YEAR = 5e-4, 2e-3
# Without a `market`, assets share one if so many of their last dates are the same.
SHARED_DATES = 250
# A holiday lasts at most as many weekdays as the longest of the asset's recent ones, or as Easter.
RECENT_PERIODS, EASTER = 750, 2
Cause = Literal["late", "holiday", "stopped", "unknown"]


@dataclass(frozen=True)
class Outcome:
    """The period after an issue's `origin`. `loss` is a log return, as `var` is, and a gain is negative."""

    asset: str
    symbol: str
    origin: pd.Timestamp
    level: float
    loss: float
    var: float
    loss_money: float
    var_money: float
    is_breach: bool


def outcomes(market: Market, quoted: pd.DataFrame) -> Iterator[Outcome]:
    """Of the `quoted` rows of the last issues, as far as they are about one period and can be scored."""
    for row in quoted[quoted["horizon"] == 1].dropna(subset="var").to_dict("records"):
        with suppress(VolgridError):
            subject = Subject.of_row(row)
            if subject and np.isfinite(gain := market.find(subject, row["origin"]).next_return()):
                loss = float(-log_return(np.array(gain)))
                figures = loss, row["var"], -gain * row["capital"], row["var_money"], bool(loss > row["var"])
                yield Outcome(row["asset"], row["symbol"], row["origin"], row["level"], *figures)


@dataclass(frozen=True)
class Restatement:
    """`when` has the dates of recent prices that have changed since the last issue, or else the years of older ones."""

    asset: str
    symbol: str
    when: list[str]


def restatements(market: Market, issued: pd.DataFrame) -> Iterator[Restatement]:
    """`issued` has the recent issues' rows, oldest first."""
    rows = (
        issued[issued["asset"].isin(list(market.facts))].drop_duplicates("asset", keep="last")
        if len(issued)
        else issued
    )
    for row in rows.to_dict("records"):
        with suppress(VolgridError):
            if (then := Subject.of_row(row)) and market.facts[row["asset"]].symbol == row["symbol"]:
                now = market.subject(row["asset"], row["origin"])
                if when := _changed_dates(then, now) or _changed_years(then, now):
                    yield Restatement(row["asset"], row["symbol"], when)


def _changed_dates(then: Subject, now: Subject) -> list[str]:
    """A new close moves its own return and the next, which is not named."""
    old, new = then.recent_returns, now.recent_returns
    start = max(min(own, default="9999") for own in (old, new))
    times = [time for time in sorted({*old, *new}) if time >= start]
    changes = [new.get(time, 0.0) - old.get(time, 0.0) for time in times]
    return [
        show_time(pd.Timestamp(time))
        for time, change, earlier in zip(times, changes, [0.0, *changes], strict=False)
        if abs(change) > SAME_RETURN and abs(change + earlier) > SAME_RETURN
    ]


def _changed_years(then: Subject, now: Subject) -> list[str]:
    """The first year of either is passed over, since a vendor may have cut its start."""
    years = [year for year in list(then.yearly_squares)[1:] if year in list(now.yearly_squares)[1:]]
    return [y for y in years if not np.isclose(now.yearly_squares[y], then.yearly_squares[y], rtol=SAME_YEAR, atol=0)]


@dataclass(frozen=True)
class MissingRow:
    """An asset without a price on the study's newest date. `books` need that price.

    It is `late` if another asset of its market has one. If none of those has, it is on `holiday`, or `stopped` once
    that has lasted too long. Without any such asset the cause is `unknown`.
    """

    asset: str
    symbol: str
    last: pd.Timestamp
    cause: Cause
    books: list[str]

    @property
    def is_fault(self) -> bool:
        return bool(self.books) and self.cause != "holiday"


def missing_rows(market: Market, books: list[str]) -> Iterator[MissingRow]:
    newest, needed = max(facts.last for facts in market.facts.values()), {name: _needed(market, name) for name in books}
    for name, facts in market.facts.items():
        if missed := weekdays_behind(facts.last, newest, facts.per_year):
            holders = [book for book, assets in needed.items() if name in assets]
            yield MissingRow(name, facts.symbol, facts.last, _cause(market, facts, missed), holders)


def _cause(market: Market, facts: AssetFacts, missed: int) -> Cause:
    peers = [other for other in market.facts.values() if other is not facts and _share_a_market(market, facts, other)]
    if not peers:
        return "unknown"
    if any(other.last.date() > facts.last.date() for other in peers):
        return "late"
    times = market.returns(facts.name).index[-RECENT_PERIODS:] if facts.has_prices else []
    days = np.array(times, dtype="datetime64[D]")
    return "holiday" if missed <= np.busday_count(days[:-1] + 1, days[1:]).max(initial=EASTER) else "stopped"


def _needed(market: Market, book: str) -> set[str]:
    """A thin asset is not expected to have a price every day."""
    valuation = market.valuation(book)
    return set(valuation.priced_now) - set(valuation.market.names(is_thin(valuation.market)[-1]))


def _share_a_market(market: Market, one: AssetFacts, other: AssetFacts) -> bool:
    if one.market or other.market or not (one.has_prices and other.has_prices):
        return bool(one.market) and one.market == other.market
    own, theirs = (instants(market.returns(facts.name).index.to_series()) for facts in (one, other))
    own = own[-SHARED_DATES:]
    return np.array_equal(own, theirs[(theirs >= own[0]) & (theirs <= own[-1])])


@dataclass(frozen=True)
class Rescaling:
    """A held asset's earlier prices are now divided by `ratio`, as after a split, but its quantity is as it was."""

    book: str
    symbol: str
    ratio: float


@dataclass(frozen=True)
class BookChanges:
    """By name, each book that has `traded`, as it was last issued; and the names of those that have not."""

    traded: dict[str, Book] = field(default_factory=dict)
    untraded: set[str] = field(default_factory=set)
    rescaled: list[Rescaling] = field(default_factory=list)


def book_changes(market: Market, quoted: pd.DataFrame) -> BookChanges:
    changes = BookChanges()
    for row in quoted[quoted["asset"].isin(list(market.data.books))].to_dict("records"):
        book, subject = market.data.books[row["asset"]], Subject.of_row(row)
        if not subject or not (unit := subject.holdings[0].unit):
            continue
        with suppress(VolgridError):
            ratios = _rescalings(market, row, subject)
            changes.rescaled.extend(_with_old_quantities(market, book.name, subject, ratios))
            if pd.notna(row["currency"]) and row["currency"] != book.currency:
                continue
            capital = row["capital"] if unit == "weight" and pd.notna(row["capital"]) else None
            amounts = np.array([[own.amount * ratios.get(own.symbol, 1) for own in subject.holdings if own.amount]])
            earlier = replace(
                book,
                portfolio=book.portfolio.model_copy(update={"capital": capital or book.portfolio.capital}),
                instruments=list(map(market.instrument, subject.holdings)),
                holdings=Holdings(np.array([row["origin"]], "datetime64[us]"), amounts, unit),
                lacking={},
            )
            if _holds_the_same(market, earlier) and capital in (None, book.portfolio.capital):
                changes.untraded.add(book.name)
            else:
                changes.traded[book.name] = earlier
    return changes


def _holds_the_same(market: Market, earlier: Book) -> bool:
    then, now = _amounts(Valuation(earlier, market.data, market.returns)), _amounts(market.valuation(earlier.name))
    if earlier.holdings.unit != market.data.books[earlier.name].holdings.unit or then.keys() != now.keys():
        return False
    return all(np.isclose(then[own], now[own], rtol=1e-9, atol=0) for own in now)


def _amounts(valuation: Valuation) -> dict[Instrument, float]:
    """After the last period, and so after any split."""
    return {own: amount for own, amount in zip(valuation.instruments, valuation.amounts[-1], strict=True) if amount}


def _rescalings(market: Market, row: Mapping[Any, Any], subject: Subject) -> dict[str, float]:
    """By symbol: a held price as it was at the issue, over that date's price now, where they differ like a split."""
    found = {}
    for own in subject.holdings:
        if own.unit == "quantity" and own.amount and not own.is_future:
            rates = [market.close(symbol, row["origin"]) ** power for symbol, power in own.rates]
            value = own.amount * market.close(own.symbol, row["origin"]) * np.prod(rates)
            found[own.symbol] = own.weight * row["capital"] / value
    return {symbol: ratio for symbol, ratio in found.items() if abs(np.log(ratio)) > LEAST_SPLIT}


def _with_old_quantities(market: Market, book: str, subject: Subject, ratios: Mapping[str, float]) -> list[Rescaling]:
    if not ratios:
        return []
    now = {(own.symbol, own.amount) for own in market.holdings(book, market.valuation(book).origin)}
    kept = {own.symbol for own in subject.holdings if (own.symbol, own.amount) in now}
    return [Rescaling(book, symbol, ratios[symbol]) for symbol in sorted(kept & ratios.keys())]
