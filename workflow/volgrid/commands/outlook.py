"""Rows of an outlook on the screen: one line for each asset."""

import pandas as pd

from volgrid.commands.shared import console, print_table
from volgrid.times import show_time


def percent(value: float, form: str = ".1%") -> str:
    return format(value, form) if pd.notna(value) else ""


def print_rows(outlook: pd.DataFrame) -> None:
    """At the shortest horizon and the lowest level, on each asset's first estimator. A column `change` is shown too."""
    horizon, level = outlook["horizon"].min(), outlook["level"].min()
    rows = outlook[(outlook["horizon"] == horizon) & (outlook["level"] == level)].drop_duplicates("asset")
    estimator = rows["estimator"].iloc[0]
    columns = {
        "Asset": rows["symbol"],
        "Last bar": rows["origin"].map(show_time),
        "Model": rows["model"] + (" on " + rows["estimator"]).where(rows["estimator"] != estimator, ""),
        "Volatility": rows["volatility"].map(percent),
        **({"Change": rows["change"]} if "change" in rows else {}),
        "VaR": [percent(value, ".2%") for value in rows["var"]],
        "ES": [percent(value, ".2%") for value in rows["es"]],
        "Warning": ["below" if text else "" for text in rows["warnings"]],
    }
    span = "period" if horizon == 1 else f"{horizon} periods"
    console.print(f"Over the next {span}, on {estimator}: annualised volatility, and VaR and ES at {100 * level:g}%.\n")
    print_table(list(columns), zip(*columns.values(), strict=True))
    console.print()
    for symbol, text in zip(rows["symbol"], rows["warnings"], strict=True):
        if text:
            console.print(f"Warning: {symbol}: {text}")
