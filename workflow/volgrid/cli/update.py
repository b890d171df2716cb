"""volgrid update, and what it says each morning."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
import typer

from volgrid.cli.studies import not_downloaded
from volgrid.cli.terminal import (
    SCREEN_ROWS,
    SCREEN_WARNINGS,
    console,
    first_rows,
    percent,
    print_json,
    print_rows,
    print_table,
    print_warnings,
    span_words,
    status,
    symbols_of,
)
from volgrid.core.errors import PROVISIONAL, VolgridError, notice_of
from volgrid.core.times import show_time
from volgrid.core.wording import counted, level_name, listing
from volgrid.data.sessions import AsOf
from volgrid.monitoring.ledger.splits import describe
from volgrid.monitoring.update.outcomes import RealizedPnl
from volgrid.monitoring.update.reconciliation import MissingRow
from volgrid.monitoring.update.updating import Update, mark_as_old, update
from volgrid.pipeline.ownership import refuse_second_ledger
from volgrid.pipeline.session import Request, Session
from volgrid.report.captions import scenario_title
from volgrid.report.causes import outlook_causes
from volgrid.report.findings import select
from volgrid.results.scores import failure_lines
from volgrid.run.outlook_rows import OUTLOOK_COLUMNS

LARGEST = 3
# Beyond this many periods since the last issue, only a book's breaches and its last period are printed.
MOST_OUTCOMES = 10
CAUSES = {
    "late": "Late: {assets}. The last price is of {last}, but the market traded on {expected}.",
    "holiday": "Holiday: {assets}. The market was closed on {expected}, so the price of {last} stands.",
    "unknown": "No price for {expected}: {assets}. The last is of {last}. If the market was closed, give these assets "
    "an exchange's code as `market`, such as `us` or `XLON`, so that its holidays are known.",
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
    """A book's `first_rows` of the outlook, and what goes with it. `contributions` are in order of absolute size."""

    forecast: dict[str, Any]
    change: Change
    last_outcome: RealizedPnl | None
    outcomes: list[RealizedPnl]
    contributions: list[dict[str, Any]]
    stress: list[dict[str, Any]]

    @property
    def in_money(self) -> bool:
        return bool(pd.notna(self.forecast["capital"]))

    def amount(self, value: float, sign: str = "") -> str:
        return "" if pd.isna(value) else f"{value:{sign}z,.0f}" if self.in_money else f"{value:{sign}z.2%}"

    def figure(self, row: dict[str, Any], name: str) -> float:
        return float(row[f"{name}_money" if self.in_money else name])


def update_study(request: Request, day: date | None, cores: int, refresh: bool, as_json: bool) -> None:
    try:
        session = Session(replace(request, as_of=AsOf(is_update=True, day=day)))
        refuse_second_ledger(request.file, session.study.settings.name)
        result = update(session, cores, refresh)
    except Exception as error:
        mark_as_old(request.file, error)
        if as_json:
            print_json({"status": Status.NOTHING_ISSUED.words, "error": str(notice_of(error))})
        if isinstance(error, VolgridError):
            raise VolgridError(f"no forecast was made.\n{error}") from error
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
        news = (
            f"A dated copy is recorded in {session.root}/ledger."
            if result.issue
            else "Nothing is new since the last update."
        )
        console.print(f"{news}\nAll forecasts: {session.root}/outlook.csv")
    if outcome is Status.SOME_ISSUED:
        status.print("Error: this update needs attention.\n" + "\n".join(_faults(result)))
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
    outcomes = [own for own in result.outcomes if own.asset == row["asset"]]
    largest = parts.sort_values([var, "volatility"], key=abs, ascending=False, kind="stable")
    return BookMorning(
        row, change, outcomes[-1] if outcomes else None, outcomes, largest.to_dict("records"), stress.to_dict("records")
    )


def _record(result: Update, outcome: Status, books: list[BookMorning], assets: pd.DataFrame) -> dict[str, object]:
    columns = [*OUTLOOK_COLUMNS, "percentile", "change", *assets.filter(regex="^provisional$|_without$")]
    return {
        "status": outcome.words,
        "issue": result.issue,
        "books": books,
        "breaches": [own for own in result.outcomes if own.is_breach],
        "restated": result.restated,
        "rescaled": result.missed_splits,
        "provisional": [{"symbol": symbol, "reason": str(notice)} for symbol, notice in result.doubted.items()],
        "missing": result.missing,
        "gone": result.gone,
        "not_downloaded": list(result.data.failed_downloads),
        "failures": result.failures.to_dict("records"),
        "assets": assets[columns].to_dict("records"),
    }


def _print_morning(result: Update, books: list[BookMorning], assets: pd.DataFrame) -> None:
    if books:
        _print_books(books)
    if news := list(_news(result, {book.forecast["asset"] for book in books})):
        console.print("\n".join(news) + "\n")
    if len(assets):
        changes = [f"{100 * gap:+z.1f} pt" if pd.notna(gap) else "" for gap in assets["change"]]
        print_rows(assets.assign(change=changes), SCREEN_ROWS)
        # The news and the faults have told of missing and doubtful prices.
        causes = outlook_causes(result.tables["warnings"], assets)
        untold = [cause for cause in causes if cause.notice.kind not in ("stopped", PROVISIONAL)]
        print_warnings(untold, symbols_of(assets), SCREEN_WARNINGS)
    for row in assets.dropna(subset="var_without").to_dict("records") if "var_without" in assets else ():
        figures = (
            f"volatility {row['volatility_without']:.1%}, VaR {row['var_without']:.2%}, ES {row['es_without']:.2%}"
        )
        console.print(f"Without the doubtful row, {row['symbol']} has: {figures}.")


def _print_books(books: list[BookMorning]) -> None:
    first = books[0].forecast
    span, level = span_words(first["horizon"], [first["periods_per_year"]]), level_name(first["level"])
    has_changes = any(pd.notna(book.change.total) for book in books)
    split = " The VaR's change is split into that from trades and that from markets." if has_changes else ""
    console.print(f"Portfolio risk for the next {span}.{split}\n", soft_wrap=False)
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
    header = ["Portfolio", "Data to", f"{level} VaR", f"{level} ES", *(["Change", "Trades", "Markets"] * has_changes)]
    print_table(header, [row[: len(header)] for row in rows])
    for book in books:
        console.print(f"\n{book.forecast['asset']}:")
        for line in _book_lines(book):
            console.print(f"  {line}")
    console.print()


def _book_lines(book: BookMorning) -> Iterator[str]:
    own = book.forecast
    if pd.notna(own.get("var_without")):
        var, es = (
            book.amount(own[f"{name}_money_without" if book.in_money else f"{name}_without"]) for name in ("var", "es")
        )
        yield f"PROVISIONAL: a price is in doubt. Without it, the VaR is {var} and the ES {es}."
    shown = [o for o in book.outcomes if len(book.outcomes) <= MOST_OUTCOMES or o.is_breach or o is book.last_outcome]
    yield from (_outcome_line(book, outcome) for outcome in shown)
    if len(shown) < len(book.outcomes):
        others = len(book.outcomes) - len(shown)
        yield f"It had no breach in the other {others:,} periods since the last complete update."
    capital = f" of a capital of {book.amount(own['capital'])}" * book.in_money
    yield f"Its annualised volatility is {percent(own['volatility'])}{capital} (model {own['model']})."
    if parts := [part for part in book.contributions[:LARGEST] if pd.notna(book.figure(part, "var"))]:
        named = ", ".join(f"{part['symbol']} {book.amount(book.figure(part, 'var'))}" for part in parts)
        yield f"Largest contributions to VaR: {named}."
    if played := sorted((row for row in book.stress if pd.notna(row["loss"])), key=lambda row: -row["loss"])[:LARGEST]:
        period = span_words(1, [own["periods_per_year"]])
        named = ", ".join(
            f"{scenario_title(row['scenario'], row['kind'], period)} {book.amount(book.figure(row, 'loss'))}"
            for row in played
        )
        yield f"Largest stress losses: {named}."
    for row in (row for row in book.stress if row["kind"] == "shocks" and pd.notna(row["loss"])):
        result = f"{'loses' if row['loss'] > 0 else 'gains'} {book.amount(abs(book.figure(row, 'loss')))}"
        yield f"In the scenario {row['scenario']} it {result}. {row['note']}"
    yield from (
        f"The scenario {row['scenario']} has no result: {row['note']}." for row in book.stress if pd.isna(row["loss"])
    )
    if own["warnings"]:
        yield f"Warning: {own['warnings']}"


def _outcome_line(book: BookMorning, outcome: RealizedPnl) -> str:
    loss, var = (book.amount(abs(book.figure(vars(outcome), name))) for name in ("loss", "var"))
    result = f"{'lost' if outcome.loss > 0 else 'gained'} {loss}"
    if outcome.missing:
        verdict = f"already a BREACH of its VaR of {var}" if outcome.is_breach else f"and its VaR was {var}"
        return (
            f"On {show_time(outcome.date)} its result is not known, for lack of {listing(outcome.missing)}. "
            f"The rest {result}, {verdict}."
        )
    verdict = "a BREACH of its VaR" if outcome.is_breach else "within its VaR" if outcome.loss > 0 else "with a VaR"
    return f"On {show_time(outcome.date)} it {result}, {verdict} of {var}."


def _news(result: Update, books: set[str]) -> Iterator[str]:
    breaches = [own for own in result.outcomes if own.is_breach and own.asset not in books]
    for day in sorted({own.date for own in breaches}):
        worst = sorted((own for own in breaches if own.date == day), key=lambda own: own.var - own.loss)
        named = listing(
            f"{own.symbol} lost {-np.expm1(-own.loss):.1%} (VaR {-np.expm1(-own.var):.1%})" for own in worst
        )
        yield f"On {show_time(day)}, {counted(len(worst), 'asset')} breached the VaR: {named}."
    for own in result.restated:
        yield f"Restated since the last update: the prices of {own.symbol} for {listing(own.when)}."
    for rows in _alike(result.missing):
        dates = {"last": show_time(rows[0].last), "expected": show_time(rows[0].expected)}
        yield CAUSES[rows[0].cause].format(assets=listing((row.symbol for row in rows), 10), **dates)
    if result.gone:
        yield f"Warning: no longer in the study or its files, so not forecast: {', '.join(result.gone)}."


def _alike(missing: list[MissingRow]) -> list[list[MissingRow]]:
    """In groups with the same cause and dates."""
    groups: dict[tuple[object, ...], list[MissingRow]] = {}
    for row in missing:
        groups.setdefault((row.cause, row.last, row.expected), []).append(row)
    return list(groups.values())


def _faults(result: Update) -> Iterator[str]:
    if len(result.failures):
        yield from ("There is no forecast for:", *failure_lines(result.failures))
    for rows in _alike([row for row in result.missing if row.is_fault]):
        books = listing(dict.fromkeys(book for row in rows for book in row.books))
        needed = f", and {books} needs it" if books else ""
        text = f"The price of {listing(row.symbol for row in rows)} is missing after {show_time(rows[0].last)}{needed}."
        yield f"{text} The close of {show_time(rows[0].expected)} is expected; `--as-of DATE` names another day."
    yield from (f"{symbol}: {notice}" for symbol, notice in result.doubted.items())
    yield from (describe(book, result.data) for book in result.data.portfolios.values() if book.pending_splits)
    if result.data.failed_downloads:
        yield f"{not_downloaded(result.data.failed_downloads)}."
