"""What `volgrid update` says of each portfolio: its VaR and ES, their change, its recent results and its stresses.

The fields of the two classes are keys of `volgrid update --json`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from volgrid.cli.outlook_display import horizon_words
from volgrid.cli.terminal import console, percent, print_table
from volgrid.core.times import show_time
from volgrid.core.wording import format_level, join_names
from volgrid.monitoring.update.realized_pnl import RealizedPnl
from volgrid.monitoring.update.updating import Update
from volgrid.report.captions import scenario_title
from volgrid.report.findings import select

# The text names so many of the largest contributions and stress losses. The JSON has all of them.
MAX_NAMED = 3
# With more periods than this since the last issue, only the VaR breaches and the last period are printed.
MAX_PRINTED_PERIODS = 10


@dataclass(frozen=True)
class VarChange:
    """The change in a portfolio's VaR since the last issue: in money, or as a log return if it has no capital.

    `markets` is the change that the earlier holdings would have had, and `trades` is the rest of the `total`.
    """

    total: float
    markets: float
    trades: float


@dataclass(frozen=True)
class PortfolioSummary:
    """One portfolio's morning.

    Attributes
    ----------
    forecast
        Its row of the outlook at the shortest horizon and the lowest VaR level.
    outcomes
        Its profit or loss in each period since the last final issue.
    contributions, stress
        Its rows of the tables of those names. The largest contributions to VaR, in absolute size, come first.
    """

    forecast: dict[str, Any]
    change: VarChange
    last_outcome: RealizedPnl | None
    outcomes: list[RealizedPnl]
    contributions: list[dict[str, Any]]
    stress: list[dict[str, Any]]

    @property
    def has_capital(self) -> bool:
        """Whether its figures are shown in money, and not as percentages."""
        return bool(pd.notna(self.forecast["capital"]))

    def figure(self, row: Mapping[str, Any], name: str, suffix: str = "") -> float:
        """Read a figure such as `var` from a row, in money if the portfolio has a capital."""
        return float(row[f"{name}_money{suffix}" if self.has_capital else f"{name}{suffix}"])

    def show(self, value: float, sign: str = "") -> str:
        """Format a figure as money or as a percentage. With the sign "+", a positive one shows its sign."""
        if pd.isna(value):
            return ""
        return f"{value:{sign}z,.0f}" if self.has_capital else f"{value:{sign}z.2%}"


def summarise_portfolio(result: Update, outlook_row: int) -> PortfolioSummary:
    forecast, tables = result.outlook.loc[outlook_row].to_dict(), result.tables
    name = forecast["asset"]
    keys = {"portfolio": name, **{key: forecast[key] for key in ("estimator", "model", "horizon", "level")}}
    var_column = "var_money" if pd.notna(forecast["capital"]) else "var"
    var_today, var_before = forecast[var_column], result.previous.at[outlook_row, var_column]
    # The table `untraded` has today's VaR of the earlier holdings, for the portfolios that have traded.
    untraded_vars = select(tables["untraded"], **keys)[var_column] if "untraded" in tables else ()
    var_without_trades = var_today if name in result.untraded else next(iter(untraded_vars), np.nan)
    contributions = (
        select(tables["contributions"], **keys)
        .drop(columns=[*keys, "origin", "correlation"])
        .sort_values([var_column, "volatility"], key=abs, ascending=False, kind="stable")
    )
    outcomes = [pnl for pnl in result.pnl if pnl.asset == name]
    return PortfolioSummary(
        forecast=forecast,
        change=VarChange(
            total=var_today - var_before, markets=var_without_trades - var_before, trades=var_today - var_without_trades
        ),
        last_outcome=outcomes[-1] if outcomes else None,
        outcomes=outcomes,
        contributions=contributions.to_dict("records"),
        stress=select(tables["stress"], portfolio=name).drop(columns="portfolio").to_dict("records"),
    )


def print_portfolios(portfolios: list[PortfolioSummary]) -> None:
    """Print a table with a row for each portfolio, and then a paragraph on each."""
    first = portfolios[0].forecast
    level = format_level(first["level"])
    title = f"Portfolio risk for the next {horizon_words(first['horizon'], [first['periods_per_year']])}."
    header = ["Portfolio", "Data to", f"{level} VaR", f"{level} ES"]
    if any(pd.notna(portfolio.change.total) for portfolio in portfolios):
        title += " The VaR's change is split into that from trades and that from markets."
        header += ["Change", "Trades", "Markets"]
    console.print(f"{title}\n", soft_wrap=False)
    print_table(header, [_table_row(portfolio)[: len(header)] for portfolio in portfolios])
    for portfolio in portfolios:
        console.print(f"\n{portfolio.forecast['asset']}:")
        for line in _detail_lines(portfolio):
            console.print(f"  {line}")
    console.print()


def _table_row(portfolio: PortfolioSummary) -> list[str]:
    forecast, change = portfolio.forecast, portfolio.change
    return [
        f"{forecast['asset']} ({forecast['currency']})" if forecast["currency"] else forecast["asset"],
        show_time(forecast["origin"]),
        *(portfolio.show(portfolio.figure(forecast, name)) for name in ("var", "es")),
        *(portfolio.show(part, "+") for part in (change.total, change.trades, change.markets)),
    ]


def _detail_lines(portfolio: PortfolioSummary) -> Iterator[str]:
    forecast, outcomes = portfolio.forecast, portfolio.outcomes
    show, figure = portfolio.show, portfolio.figure
    if pd.notna(forecast.get("var_without")):
        var, es = (show(figure(forecast, name, "_without")) for name in ("var", "es"))
        yield f"PROVISIONAL: a price is in doubt. Without it, the VaR is {var} and the ES {es}."

    printed = [pnl for pnl in outcomes if len(outcomes) <= MAX_PRINTED_PERIODS or pnl.is_breach or pnl is outcomes[-1]]
    yield from (_pnl_line(portfolio, pnl) for pnl in printed)
    if unprinted := len(outcomes) - len(printed):
        yield f"It had no breach in the other {unprinted:,} periods since the last complete update."

    capital = f" of a capital of {show(forecast['capital'])}" if portfolio.has_capital else ""
    yield f"Its annualised volatility is {percent(forecast['volatility'])}{capital} (model {forecast['model']})."
    if largest := [row for row in portfolio.contributions[:MAX_NAMED] if pd.notna(figure(row, "var"))]:
        named = ", ".join(f"{row['symbol']} {show(figure(row, 'var'))}" for row in largest)
        yield f"Largest contributions to VaR: {named}."

    scenarios = [row for row in portfolio.stress if pd.notna(row["loss"])]
    if scenarios:
        period = horizon_words(1, [forecast["periods_per_year"]])
        named = ", ".join(
            f"{scenario_title(row['scenario'], row['kind'], period)} {show(figure(row, 'loss'))}"
            for row in sorted(scenarios, key=lambda row: -row["loss"])[:MAX_NAMED]
        )
        yield f"Largest stress losses: {named}."
    for row in scenarios:
        if row["kind"] == "shocks":
            verb = "loses" if row["loss"] > 0 else "gains"
            yield f"In the scenario {row['scenario']} it {verb} {show(abs(figure(row, 'loss')))}. {row['note']}"
    for row in portfolio.stress:
        if pd.isna(row["loss"]):
            yield f"The scenario {row['scenario']} has no result: {row['note']}."
    if forecast["warnings"]:
        yield f"Warning: {forecast['warnings']}"


def _pnl_line(portfolio: PortfolioSummary, pnl: RealizedPnl) -> str:
    amount, var = (portfolio.show(abs(portfolio.figure(vars(pnl), name))) for name in ("loss", "var"))
    result = f"lost {amount}" if pnl.loss > 0 else f"gained {amount}"
    if pnl.missing:
        comparison = f"already a BREACH of its VaR of {var}" if pnl.is_breach else f"and its VaR was {var}"
        return (
            f"On {show_time(pnl.date)} its result is not known, for lack of {join_names(pnl.missing)}. "
            f"The rest {result}, {comparison}."
        )
    unbreached = "within its VaR" if pnl.loss > 0 else "with a VaR"
    return f"On {show_time(pnl.date)} it {result}, {'a BREACH of its VaR' if pnl.is_breach else unbreached} of {var}."
