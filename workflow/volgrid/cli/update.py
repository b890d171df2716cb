"""The command `volgrid update`: run the update, and print the morning's summary as text or JSON.

The summary has the portfolios' risk, then the news (VaR breaches, restated and missing prices), then the assets'
forecasts. The exit status says whether anything needs attention. `monitoring/update` does the work.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from enum import IntEnum

import numpy as np
import pandas as pd
import typer

from volgrid.cli.outlook_display import MAX_SCREEN_ASSETS, headline_rows, print_forecasts, print_warnings
from volgrid.cli.portfolio_summary import PortfolioSummary, print_portfolios, summarise_portfolio
from volgrid.cli.run_study import failed_download_message
from volgrid.cli.terminal import console, print_json, status
from volgrid.core.errors import PRICES_OUT_OF_DATE, PROVISIONAL, VolgridError, failure_notice
from volgrid.core.times import show_time
from volgrid.core.wording import format_count, join_names
from volgrid.data.sessions import AsOf
from volgrid.monitoring.ledger.splits import missed_split_message
from volgrid.monitoring.update.reconciliation import MissingRow
from volgrid.monitoring.update.updating import Update, mark_outlook_as_old, update
from volgrid.pipeline.ownership import refuse_second_ledger
from volgrid.pipeline.session import RunRequest, Session
from volgrid.report.causes import outlook_causes
from volgrid.results.scores import failure_lines
from volgrid.run.outlook_rows import OUTLOOK_COLUMNS

# A line about missing prices names so many symbols, and counts the rest.
MAX_NAMED_SYMBOLS = 10
MISSING_ROW_MESSAGES = {
    "late": "Late: {assets}. The last price is of {last}, but the market traded on {expected}.",
    "holiday": "Holiday: {assets}. The market was closed on {expected}, so the price of {last} stands.",
    "unknown": "No price for {expected}: {assets}. The last is of {last}. If the market was closed, give these assets "
    "an exchange's code as `market`, such as `us` or `XLON`, so that its holidays are known.",
}


class ExitStatus(IntEnum):
    """How an update ended. The status 2 is taken: it means a mistyped command."""

    ALL_ISSUED = 0
    NOTHING_ISSUED = 1
    SOME_ISSUED = 3

    @property
    def json_text(self) -> str:
        return self.name.lower().replace("_", " ")


def update_study(request: RunRequest, day: date | None, cores: int, refresh: bool, as_json: bool) -> None:
    """Run the command. `day` is the day whose close is expected, or None to go by the clock."""
    try:
        session = Session(replace(request, as_of=AsOf(is_update=True, day=day)))
        refuse_second_ledger(request.file, session.study.settings.name)
        result = update(session, cores, refresh)
    except Exception as error:
        mark_outlook_as_old(request.file, error)
        if as_json:
            print_json({"status": ExitStatus.NOTHING_ISSUED.json_text, "error": str(failure_notice(error))})
        if isinstance(error, VolgridError):
            raise VolgridError(f"no forecast was made.\n{error}") from error
        raise
    exit_status = ExitStatus.SOME_ISSUED if result.needs_attention else ExitStatus.ALL_ISSUED
    outlook = result.outlook.assign(change=result.outlook["volatility"] - result.previous["volatility"])
    rows = headline_rows(outlook[outlook["recommended"]])
    is_portfolio = rows["asset"].isin(list(session.study.portfolios))
    portfolios = [summarise_portfolio(result, row) for row in rows.index[is_portfolio]]
    if as_json:
        print_json(_json_summary(result, exit_status, portfolios, rows[~is_portfolio]))
    else:
        _print_summary(result, portfolios, rows[~is_portfolio])
        recorded = f"A dated copy is recorded in {session.root}/ledger."
        console.print(recorded if result.issue else "Nothing is new since the last update.")
        console.print(f"All forecasts: {session.root}/outlook.csv")
    if result.needs_attention:
        status.print("Error: this update needs attention.\n" + "\n".join(_fault_lines(result)))
        raise typer.Exit(exit_status)


def _json_summary(
    result: Update, exit_status: ExitStatus, portfolios: list[PortfolioSummary], asset_rows: pd.DataFrame
) -> dict[str, object]:
    columns = [*OUTLOOK_COLUMNS, "percentile", "change", *asset_rows.filter(regex="^provisional$|_without$")]
    return {
        "status": exit_status.json_text,
        "issue": result.issue,
        "books": portfolios,
        "breaches": [pnl for pnl in result.pnl if pnl.is_breach],
        "restated": result.restated,
        "rescaled": result.missed_splits,
        "provisional": [{"symbol": symbol, "reason": str(notice)} for symbol, notice in result.suspect_prices.items()],
        "missing": result.missing,
        "gone": result.dropped_symbols,
        "not_downloaded": list(result.data.failed_downloads),
        "failures": result.failures.to_dict("records"),
        "assets": asset_rows[columns].to_dict("records"),
    }


def _print_summary(result: Update, portfolios: list[PortfolioSummary], asset_rows: pd.DataFrame) -> None:
    if portfolios:
        print_portfolios(portfolios)
    if news := list(_news_lines(result, {portfolio.forecast["asset"] for portfolio in portfolios})):
        console.print("\n".join(news) + "\n")
    if len(asset_rows):
        changes = [f"{100 * change:+z.1f} pt" if pd.notna(change) else "" for change in asset_rows["change"]]
        print_forecasts(asset_rows.assign(change=changes), MAX_SCREEN_ASSETS)
        # The news and the faults already tell of missing and suspect prices.
        causes = outlook_causes(result.tables["warnings"], asset_rows)
        other_causes = [cause for cause in causes if cause.notice.kind not in (PRICES_OUT_OF_DATE, PROVISIONAL)]
        print_warnings(other_causes, asset_rows, fit_screen=True)
    if "var_without" in asset_rows:
        for row in asset_rows.dropna(subset="var_without").to_dict("records"):
            console.print(
                f"Without the doubtful row, {row['symbol']} has: volatility {row['volatility_without']:.1%}, "
                f"VaR {row['var_without']:.2%}, ES {row['es_without']:.2%}."
            )


def _news_lines(result: Update, portfolios: set[str]) -> Iterator[str]:
    """Tell what has happened to the single assets since the last update."""
    breaches = [pnl for pnl in result.pnl if pnl.is_breach and pnl.asset not in portfolios]
    for day in sorted({pnl.date for pnl in breaches}):
        worst_first = sorted((pnl for pnl in breaches if pnl.date == day), key=lambda pnl: pnl.var - pnl.loss)
        losses = join_names(
            f"{pnl.symbol} lost {-np.expm1(-pnl.loss):.1%} (VaR {-np.expm1(-pnl.var):.1%})" for pnl in worst_first
        )
        yield f"On {show_time(day)}, {format_count(len(worst_first), 'asset')} breached the VaR: {losses}."
    for restatement in result.restated:
        yield f"Restated since the last update: the prices of {restatement.symbol} for {join_names(restatement.when)}."
    for rows in _group_by_cause_and_dates(result.missing):
        yield MISSING_ROW_MESSAGES[rows[0].cause].format(
            assets=join_names((row.symbol for row in rows), MAX_NAMED_SYMBOLS),
            last=show_time(rows[0].last),
            expected=show_time(rows[0].expected),
        )
    if result.dropped_symbols:
        yield f"Warning: no longer in the study or its files, so not forecast: {', '.join(result.dropped_symbols)}."


def _group_by_cause_and_dates(missing: list[MissingRow]) -> list[list[MissingRow]]:
    groups: dict[tuple[object, ...], list[MissingRow]] = {}
    for row in missing:
        groups.setdefault((row.cause, row.last, row.expected), []).append(row)
    return list(groups.values())


def _fault_lines(result: Update) -> Iterator[str]:
    """Tell each reason that the update needs attention."""
    if len(result.failures):
        yield from ("There is no forecast for:", *failure_lines(result.failures))
    for rows in _group_by_cause_and_dates([row for row in result.missing if row.is_fault]):
        holders = join_names(dict.fromkeys(name for row in rows for name in row.books))
        needed_by = f", and {holders} needs it" if holders else ""
        yield (
            f"The price of {join_names(row.symbol for row in rows)} is missing after {show_time(rows[0].last)}"
            f"{needed_by}. The close of {show_time(rows[0].expected)} is expected; `--as-of DATE` names another day."
        )
    yield from (f"{symbol}: {notice}" for symbol, notice in result.suspect_prices.items())
    for portfolio in result.data.portfolios.values():
        if portfolio.pending_splits:
            yield missed_split_message(portfolio, result.data)
    if result.data.failed_downloads:
        yield f"{failed_download_message(result.data.failed_downloads)}."
