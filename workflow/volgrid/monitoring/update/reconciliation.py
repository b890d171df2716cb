"""What has changed since the last issue: restated prices, missing rows and trades."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.times import DAY, show_time
from volgrid.data.sessions import AsOf
from volgrid.data.staleness import stale_assets
from volgrid.monitoring.ledger.snapshots import PositionSnapshot, StudyPrices
from volgrid.monitoring.ledger.splits import split_since
from volgrid.portfolio.holdings.construction import Portfolio
from volgrid.portfolio.holdings.currencies import Instrument
from volgrid.portfolio.holdings.positions import ALWAYS, Holdings
from volgrid.portfolio.tables.valuation import Valuation

# A return has been restated if it moved by more than this, and a year if its squares' sum did by this share.
SAME_RETURN, SAME_YEAR = 5e-4, 2e-3


@dataclass(frozen=True)
class Restatement:
    """`when` has the dates of recent prices that have changed since the last issue, or else the years of older ones."""

    asset: str
    symbol: str
    when: list[str]


def restatements(market: StudyPrices, issued: pd.DataFrame) -> Iterator[Restatement]:
    """`issued` has the recent issues' rows, oldest first."""
    rows = (
        issued[issued["asset"].isin(list(market.facts))].drop_duplicates("asset", keep="last")
        if len(issued)
        else issued
    )
    for row in rows.to_dict("records"):
        with suppress(VolgridError):
            if (then := PositionSnapshot.of_row(row)) and market.facts[row["asset"]].symbol == row["symbol"]:
                now = market.subject(row["asset"], row["origin"])
                if when := _changed_dates(then, now) or _changed_years(then, now):
                    yield Restatement(row["asset"], row["symbol"], when)


def first_restated(market: StudyPrices, restated: list[Restatement]) -> dict[str, pd.Timestamp]:
    """By asset or book: the earliest of its recent prices that has changed. A year alone names no recent price."""
    times = {own.asset: pd.Timestamp(own.when[0]) for own in restated if not own.when[0].isdigit()}
    for name, book in market.data.portfolios.items():
        if needed := [times[asset] for asset in book.needed if asset in times]:
            times[name] = min(needed)
    return times


def _changed_dates(then: PositionSnapshot, now: PositionSnapshot) -> list[str]:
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


def _changed_years(then: PositionSnapshot, now: PositionSnapshot) -> list[str]:
    """The first year of either is passed over, since a vendor may have cut its start."""
    years = [year for year in list(then.yearly_squares)[1:] if year in list(now.yearly_squares)[1:]]
    return [y for y in years if not np.isclose(now.yearly_squares[y], then.yearly_squares[y], rtol=SAME_YEAR, atol=0)]


@dataclass(frozen=True)
class MissingRow:
    """An asset whose `last` price is from before the day `expected`. `books` need that price.

    It is `late` if its exchange traded that day, and on `holiday` if not. Without a calendar the cause is `unknown`.
    """

    asset: str
    symbol: str
    last: pd.Timestamp
    expected: pd.Timestamp
    cause: Literal["late", "holiday", "unknown"]
    books: list[str]
    is_fault: bool


def missing_rows(market: StudyPrices, books: list[str], as_of: AsOf) -> Iterator[MissingRow]:
    """A missing session is a fault if a book needs it, or if no asset is up to date.

    In a study without books every asset counts as held, unless the study gives it an `end`.
    """
    stale = stale_assets(market.facts, as_of)
    needed = {name: market.valuation(name).priced_now for name in books}
    newest = pd.Timestamp(as_of.day or max(facts.last for facts in market.facts.values())).normalize()
    for name, facts in market.facts.items():
        holders = [book for book, assets in needed.items() if name in assets]
        if late := stale.get(name):
            is_held = bool(holders) if market.data.portfolios else not facts.has_end
            is_fault = is_held or len(stale) == len(market.facts)
            cause: Literal["late", "unknown"] = "late" if late.has_calendar else "unknown"
            yield MissingRow(name, facts.symbol, late.last, late.expected, cause, holders, is_fault)
        elif facts.last < newest and facts.spacing <= DAY and facts.sessions.is_holiday(newest.to_datetime64()):
            yield MissingRow(name, facts.symbol, facts.last, newest, "holiday", holders, False)


@dataclass(frozen=True)
class BookChanges:
    """By name, each book that has `traded`, as it was last issued; and the names of those that have not."""

    traded: dict[str, Portfolio] = field(default_factory=dict)
    untraded: set[str] = field(default_factory=set)


def book_changes(market: StudyPrices, quoted: pd.DataFrame) -> BookChanges:
    changes = BookChanges()
    for row in quoted[quoted["asset"].isin(list(market.data.portfolios))].to_dict("records"):
        book, subject = market.data.portfolios[row["asset"]], PositionSnapshot.of_row(row)
        if not subject or not (unit := subject.holdings[0].unit):
            continue
        with suppress(VolgridError):
            if pd.notna(row["currency"]) and row["currency"] != book.currency:
                continue
            capital = row["capital"] if unit == "weight" and pd.notna(row["capital"]) else None
            now = market.valuation(book.name).origin
            amounts = np.array(
                [[own.amount * split_since(market, row, own, now) for own in subject.holdings if own.amount]]
            )
            earlier = replace(
                book,
                settings=book.settings.model_copy(update={"capital": capital or book.settings.capital}),
                instruments=list(map(market.instrument, subject.holdings)),
                holdings=Holdings(np.array([ALWAYS], "datetime64[us]"), amounts, unit),
                lacking={},
            )
            if _holds_the_same(market, earlier) and capital in (None, book.settings.capital):
                changes.untraded.add(book.name)
            else:
                changes.traded[book.name] = earlier
    return changes


def _holds_the_same(market: StudyPrices, earlier: Portfolio) -> bool:
    then, now = _amounts(Valuation(earlier, market.data, market.returns)), _amounts(market.valuation(earlier.name))
    if earlier.holdings.unit != market.data.portfolios[earlier.name].holdings.unit or then.keys() != now.keys():
        return False
    return all(np.isclose(then[own], now[own], rtol=1e-9, atol=0) for own in now)


def _amounts(valuation: Valuation) -> dict[Instrument, float]:
    """After the last period, and so after any split."""
    return {own: amount for own, amount in zip(valuation.instruments, valuation.amounts[-1], strict=True) if amount}
