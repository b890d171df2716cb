"""Print the outlook (each asset's next volatility, VaR and ES) and its warnings, for `run`, `update` and `forecast`."""

from collections.abc import Iterable, Sequence

import pandas as pd

from volgrid.cli.terminal import console, percent, print_table
from volgrid.core.times import DAILY_PERIODS_A_YEAR, show_time
from volgrid.core.wording import format_level, join_names
from volgrid.report.causes import Cause

# So many assets and lines of warnings fit on one screen, beside the rest of a command's output.
MAX_SCREEN_ASSETS = 8
MAX_SCREEN_WARNINGS = 4


def headline_rows(outlook: pd.DataFrame) -> pd.DataFrame:
    """Select each asset's first row at the shortest horizon and the lowest VaR level."""
    is_headline = (outlook["horizon"] == outlook["horizon"].min()) & (outlook["level"] == outlook["level"].min())
    return outlook[is_headline].drop_duplicates("asset")


def horizon_words(horizon: int, periods_per_year: Iterable[float]) -> str:
    """Give the words that follow "the next": `day` or `5 days` if all series are daily, else such as `3 periods`."""
    fewest, most = DAILY_PERIODS_A_YEAR
    unit = "day" if all(fewest <= count <= most for count in periods_per_year) else "period"
    return unit if horizon == 1 else f"{horizon} {unit}s"


def print_forecasts(rows: pd.DataFrame, max_rows: int | None = None) -> None:
    """Print headline rows as a table, with their columns `change` and `backtest` if they have them.

    Of more than `max_rows`, those that are most volatile compared with their own past are shown.
    """
    estimator, horizon, level = rows.iloc[0][["estimator", "horizon", "level"]]
    models = rows["model"] + (" on " + rows["estimator"]).where(rows["estimator"] != estimator, "")
    is_one_model = models.nunique() == 1
    shown = rows
    if max_rows and len(rows) > max_rows:
        shown = rows.sort_values("percentile", ascending=False, kind="stable").head(max_rows)
    columns = {
        "Asset": shown["symbol"],
        "Data to": shown["origin"].map(show_time),
        "Model": [] if is_one_model else models[shown.index],
        "Volatility": shown["volatility"].map(percent),
        "Change": shown.get("change", []),
        f"{format_level(level)} VaR": [percent(value, ".2%") for value in shown["var"]],
        f"{format_level(level)} ES": [percent(value, ".2%") for value in shown["es"]],
        "VaR backtest": shown.get("backtest", []),
    }
    columns = {name: texts for name, texts in columns.items() if any(texts)}
    method = f"model {models.iloc[0]}, estimator {estimator}" if is_one_model else f"estimator {estimator}"
    span = horizon_words(horizon, rows["periods_per_year"])
    console.print(f"Forecast for the next {span} ({method}). Volatility is annualised.\n")
    print_table(list(columns), zip(*columns.values(), strict=True))
    if len(shown) < len(rows):
        console.print(
            f"Shown: {len(shown)} of {len(rows):,}. Assets that are unusually volatile come first. outlook.csv has all."
        )
    console.print()


def print_warnings(causes: Sequence[Cause], rows: pd.DataFrame, fit_screen: bool = False) -> None:
    """Print a line for each cause of warnings, calling each asset by its symbol in these rows of the outlook.

    With `fit_screen` only the first few causes, which are the most serious, are printed in full.
    """
    symbols = dict(zip(rows["asset"], rows["symbol"], strict=True))
    printed = causes[:MAX_SCREEN_WARNINGS] if fit_screen else causes
    for cause in printed:
        console.print(f"Warning: {cause.line(symbols.__getitem__)}", soft_wrap=not fit_screen)
    if others := causes[len(printed) :]:
        console.print(f"Further warnings: {join_names(dict.fromkeys(cause.title.lower() for cause in others))}.")
