"""One asset's forecast on the screen."""

from typing import Any

from volgrid.commands.outlook import percent
from volgrid.commands.shared import console, print_table


def print_one(result: dict[str, Any]) -> None:
    """From the record that --json prints."""
    console.print("{asset}: model {model}, estimator {estimator}, last bar {last_bar}.".format(**result))
    for warning in result["warnings"]:
        console.print(f"Warning: {warning}")
    console.print(f"\nVolatility, annualised at {result['periods_per_year']:g} periods a year:\n")
    views = {
        name if name[0].isdigit() else f"{name} ({view['periods']})": view
        for name, view in result["volatility"].items()
    }
    rows = [
        (
            span,
            percent(view["volatility"]),
            f"{view['low']:.1%} to {view['high']:.1%}" if percent(view["low"]) else "",
            percent(view["coverage"], ".0%"),
            f"{view['percentile']:.0%} of the past",
        )
        for span, view in views.items()
    ]
    print_table(
        ["Next (periods)", "Volatility", f"{result['interval']:.0%} interval", "Held so far", "Higher than"], rows
    )
    losses = [
        (span, f"{100 * row['level']:g}%", *(percent(row[name], ".2%") for name in ("var", "es", "violation_rate")))
        for span, view in views.items()
        for row in view["risk"]
        if percent(row["var"])
    ]
    if losses:
        console.print("\nLoss over the whole span, as a log return:\n")
        print_table(["Next (periods)", "Level", "VaR", "ES", "Exceeded so far"], losses)
        console.print(
            "\nThe interval is for the volatility that will be realized. "
            f"It, VaR and ES rest on {result['earlier_forecasts']:,} earlier forecasts.",
            soft_wrap=False,
        )
