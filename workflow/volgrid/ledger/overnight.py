"""What has happened since the last issue: its outcomes, restated prices, missing rows and trades."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from volgrid.data.calendar import LONGEST_HOLIDAY
from volgrid.data.facts import AssetFacts
from volgrid.errors import VolgridError
from volgrid.ledger.subjects import Holding, Market, Subject
from volgrid.portfolio.borrowing import is_thin
from volgrid.portfolio.holdings import Holdings
from volgrid.portfolio.prices import log_return
from volgrid.run.rows import weekdays_behind
from volgrid.study.opening import Book
from volgrid.times import DAY, instants, show_time

# A return has been restated if it moved by more than this, and a year if its squares' sum did by this share.
SAME_RETURN, SAME_YEAR = 5e-4, 2e-3
# Without a `market`, assets share one if so many of their last dates are the same.
SHARED_DATES = 250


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

    It is `late` if another asset of its market has one, on `holiday` if none of those has, and `unknown` without any.
    """

    asset: str
    symbol: str
    last: pd.Timestamp
    cause: Literal["late", "holiday", "unknown"]
    books: list[str]

    @property
    def is_fault(self) -> bool:
        return bool(self.books) and self.cause != "holiday"


def missing_rows(market: Market, books: list[str]) -> Iterator[MissingRow]:
    newest, needed = max(facts.last for facts in market.facts.values()), {name: _needed(market, name) for name in books}
    for name, facts in market.facts.items():
        if weekdays_behind(facts.last, newest, facts.per_year):
            peers = [
                other for other in market.facts.values() if other is not facts and _share_a_market(market, facts, other)
            ]
            is_late = (
                any(other.last.date() > facts.last.date() for other in peers)
                or newest - facts.last > LONGEST_HOLIDAY * DAY
            )
            holders = [book for book, assets in needed.items() if name in assets]
            yield MissingRow(
                name, facts.symbol, facts.last, "late" if is_late else "holiday" if peers else "unknown", holders
            )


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


def earlier_books(market: Market, quoted: pd.DataFrame) -> tuple[dict[str, Book], set[str]]:
    """By name, each book that has traded as it was last issued; and the names of those that have not."""
    traded, untraded = {}, set()
    for row in quoted[quoted["asset"].isin(list(market.data.books))].to_dict("records"):
        book, subject = market.data.books[row["asset"]], Subject.of_row(row)
        with suppress(VolgridError):
            if not subject or not (unit := subject.holdings[0].unit):
                continue
            capital = row["capital"] if unit == "weight" and pd.notna(row["capital"]) else None
            now = market.holdings(book.name, market.valuation(book.name).origin)
            if _amounts(market, now) == _amounts(market, subject.holdings) and capital in (
                None,
                book.portfolio.capital,
            ):
                untraded.add(book.name)
                continue
            amounts = np.array([[holding.amount for holding in subject.holdings]])
            traded[book.name] = replace(
                book,
                portfolio=book.portfolio.model_copy(update={"capital": capital or book.portfolio.capital}),
                instruments=list(map(market.instrument, subject.holdings)),
                holdings=Holdings(np.array([row["origin"]], "datetime64[us]"), amounts, unit),
                lacking={},
            )
    return traded, untraded


def _amounts(market: Market, holdings: list[Holding]) -> Mapping[object, object]:
    return {market.instrument(holding): (holding.amount, holding.unit) for holding in holdings}
