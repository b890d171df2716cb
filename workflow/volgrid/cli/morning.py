"""volgrid update, and what it says each morning."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
import typer

from volgrid.cli.studies import not_downloaded, start_session
from volgrid.cli.terminal import console, first_rows, percent, print_json, print_rows, print_table, status
from volgrid.errors import VolgridError, notice_of
from volgrid.ledger.overnight import MissingRow, Outcome
from volgrid.pipeline.ownership import refuse_second_ledger
from volgrid.pipeline.session import Request
from volgrid.pipeline.updating import Update, mark_as_old, update
from volgrid.report.findings import select
from volgrid.run.rows import OUTLOOK_COLUMNS
from volgrid.run.scores import failure_lines
from volgrid.times import show_time
from volgrid.wording import counted, level_name, listing

LONG_AGO = pd.Timedelta(days=7)
LARGEST = 3
CAUSES = {
    "late": "Late: {assets}. The last price is of {last}, while the market has traded since.",
    "holiday": "Holiday: {assets}. No asset of that market has a price after {last}. If it was open, its file is old.",
    "stopped": "Stopped: {assets}. That market has no price after {last}, which is too long for a holiday.",
    "unknown": "No price after {last}: {assets}. No other asset of its `market` shows whether that is a holiday.",
}


class Status(IntEnum):
    """The exit status. 2 is that of a mistyped command."""

    ALL_ISSUED = 0
    NOTHING_ISSUED = 1
    SOME_ISSUED = 3

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Change:
    """Of a book's VaR since the last issue: in money, or as a fraction if it has no capital.

    `markets` is the change that the earlier holdings would have had, and `trades` the rest.
    """

    total: float
    markets: float
    trades: float


@dataclass(frozen=True)
class BookMorning:
    """A book's `first_rows` of the outlook, and what goes with it. The largest contributions come first."""

    forecast: dict[str, Any]
    change: Change
    last_outcome: Outcome | None
    contributions: list[dict[str, Any]]
    stress: list[dict[str, Any]]

    @property
    def in_money(self) -> bool:
        return bool(pd.notna(self.forecast["capital"]))

    def amount(self, value: float, sign: str = "") -> str:
        return "" if pd.isna(value) else f"{value:{sign}z,.0f}" if self.in_money else f"{value:{sign}z.2%}"

    def figure(self, row: dict[str, Any], name: str) -> float:
        return float(row[f"{name}_money" if self.in_money else name])


def update_study(request: Request, cores: int, refresh: bool, as_json: bool) -> None:
    try:
        session = start_session(request, cores)
        refuse_second_ledger(request.file, session.study.settings.name)
        result = update(session, cores, refresh)
    except Exception as error:
        mark_as_old(request.file, error)
        if as_json:
            print_json({"status": Status.NOTHING_ISSUED.words, "error": str(notice_of(error))})
        if isinstance(error, VolgridError):
            raise VolgridError(f"nothing is issued.\n{error}") from error
        raise
    outcome = Status.ALL_ISSUED if result.is_complete else Status.SOME_ISSUED
    quoted = result.outlook.assign(change=result.outlook["volatility"] - result.before["volatility"])
    rows = first_rows(quoted[quoted["recommended"]])
    is_book = rows["asset"].isin(list(session.study.portfolios))
    books = [_book(result, place) for place in rows.index[is_book]]
    if as_json:
        print_json(_record(result, outcome, books, rows[~is_book]))
    else:
        _print_morning(result, books, rows[~is_book])
        news = f"Issued as {result.issue}." if result.issue else "Nothing is new since the last issue."
        console.print(f"{news} Every model and horizon is in {session.root}/outlook.csv.")
    if outcome is Status.SOME_ISSUED:
        status.print("Error: only some was issued.\n" + "\n".join(_faults(result)))
        raise typer.Exit(outcome)


def _book(result: Update, place: int) -> BookMorning:
    row, tables = result.outlook.loc[place].to_dict(), result.tables
    keys = {"portfolio": row["asset"], **{key: row[key] for key in ("estimator", "model", "horizon", "level")}}
    var = "var_money" if pd.notna(row["capital"]) else "var"
    untraded = select(tables["untraded"], **keys)[var] if "untraded" in tables else ()
    held = row[var] if row["asset"] in result.untraded else next(iter(untraded), np.nan)
    change = Change(row[var] - result.before.at[place, var], held - result.before.at[place, var], row[var] - held)
    parts = select(tables["contributions"], **keys).drop(columns=[*keys, "origin", "correlation"])
    stress = select(tables["stress"], portfolio=row["asset"]).drop(columns="portfolio")
    last = next((own for own in result.outcomes if own.asset == row["asset"]), None)
    largest = parts.sort_values("volatility", ascending=False, kind="stable")
    return BookMorning(row, change, last, largest.to_dict("records"), stress.to_dict("records"))


def _record(result: Update, outcome: Status, books: list[BookMorning], assets: pd.DataFrame) -> dict[str, object]:
    columns = [*OUTLOOK_COLUMNS, "percentile", "change"]
    return {
        "status": outcome.words,
        "issue": result.issue,
        "books": books,
        "breaches": [own for own in result.outcomes if own.is_breach],
        "restated": result.restated,
        "rescaled": result.rescaled,
        "missing": result.missing,
        "gone": result.gone,
        "not_downloaded": result.stale,
        "failures": result.failures.to_dict("records"),
        "assets": assets[columns].to_dict("records"),
    }


def _print_morning(result: Update, books: list[BookMorning], assets: pd.DataFrame) -> None:
    if books:
        _print_books(books)
    if news := list(_news(result, {book.forecast["asset"] for book in books})):
        console.print("\n".join(news) + "\n")
    if len(assets):
        print_rows(assets.assign(change=[f"{100 * gap:+.1f} pt" if pd.notna(gap) else "" for gap in assets["change"]]))
    newest = result.outlook["origin"].max()
    if (age := pd.Timestamp.now() - newest) > LONG_AGO:
        console.print(f"The data have stopped: the newest bar, of {show_time(newest)}, is {age.days:,} days old.")


def _print_books(books: list[BookMorning]) -> None:
    first = books[0].forecast
    span = "period" if first["horizon"] == 1 else f"{first['horizon']} periods"
    console.print(f"Books over the next {span}: VaR and ES at {level_name(first['level'])}, and the VaR's change.\n")
    rows = [
        (
            " ".join(
                filter(None, [book.forecast["asset"], book.forecast["currency"] and f"({book.forecast['currency']})"])
            ),
            show_time(book.forecast["origin"]),
            *(book.amount(book.figure(book.forecast, name)) for name in ("var", "es")),
            *(book.amount(part, "+") for part in (book.change.total, book.change.trades, book.change.markets)),
        )
        for book in books
    ]
    print_table(["Book", "Last bar", "VaR", "ES", "Change", "Trades", "Markets"], rows)
    for book in books:
        console.print(f"\n{book.forecast['asset']}:")
        for line in _book_lines(book):
            console.print(f"  {line}")
    console.print()


def _book_lines(book: BookMorning) -> Iterator[str]:
    own = book.forecast
    if last := book.last_outcome:
        loss, var = (book.amount(abs(book.figure(vars(last), name))) for name in ("loss", "var"))
        verdict = (
            f"{'a BREACH of' if last.is_breach else 'within'} its VaR of {var}"
            if last.loss > 0
            else f"with a VaR of {var}"
        )
        yield f"After {show_time(last.origin)} it {'lost' if last.loss > 0 else 'gained'} {loss}, {verdict}."
    capital = f" of a capital of {book.amount(own['capital'])}" * book.in_money
    yield f"Its volatility is {percent(own['volatility'])} a year{capital}, by {own['model']} on {own['estimator']}."
    if parts := [part for part in book.contributions[:LARGEST] if book.figure(part, "var") > 0]:
        named = ", ".join(f"{part['symbol']} {book.amount(book.figure(part, 'var'))}" for part in parts)
        yield f"The largest parts of its VaR: {named}."
    if played := sorted((row for row in book.stress if pd.notna(row["loss"])), key=lambda row: -row["loss"])[:LARGEST]:
        named = ", ".join(f"{row['scenario']} {book.amount(book.figure(row, 'loss'))}" for row in played)
        yield f"Its largest losses under stress: {named}."
    yield from (
        f"The scenario {row['scenario']} has no result: {row['note']}." for row in book.stress if pd.isna(row["loss"])
    )
    if own["warnings"]:
        yield f"Warning: {own['warnings']}"


def _news(result: Update, books: set[str]) -> Iterator[str]:
    breaches = [own for own in result.outcomes if own.is_breach and own.asset not in books]
    if breaches:
        named = listing((f"{own.symbol} lost {own.loss:.1%} against {own.var:.1%}" for own in breaches), 10)
        yield f"{counted(len(breaches), 'asset')} breached the last VaR: {named}."
    for own in result.restated:
        yield f"Restated since the last issue: the prices of {own.symbol} for {listing(own.when)}."
    groups: dict[tuple[str, pd.Timestamp], list[MissingRow]] = {}
    for row in result.missing:
        groups.setdefault((row.cause, row.last), []).append(row)
    for (cause, last), rows in groups.items():
        yield CAUSES[cause].format(assets=listing((row.symbol for row in rows), 10), last=show_time(last))
    if result.gone:
        yield f"Warning: no longer in the study or its files, and not issued: {', '.join(result.gone)}."


def _faults(result: Update) -> Iterator[str]:
    if len(result.failures):
        yield from ("There is no forecast for:", *failure_lines(result.failures))
    for row in (row for row in result.missing if row.is_fault):
        yield f"The price of {row.symbol} is missing after {show_time(row.last)}, and {listing(row.books)} needs it."
    for own in result.rescaled:
        yield (
            f"The earlier prices of {own.symbol} are now divided by {own.ratio:.3g}, as after a split, but {own.book} "
            "holds the same quantity. Give its quantities in today's shares, and update again."
        )
    if result.stale:
        yield f"{not_downloaded(result.stale)}."
