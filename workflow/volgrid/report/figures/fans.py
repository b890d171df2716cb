"""The fan chart of `volgrid.plot_forecast`: recent realized volatility, followed by its forecast and interval."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from volgrid.core.times import show_time
from volgrid.report.figures.drawing import BLUE, GREY, print_style
from volgrid.report.figures.grid import panel_grid
from volgrid.report.findings import select

PANEL_KEYS = ["asset", "estimator", "model"]


def fan_figure(outlook: pd.DataFrame, recent: Mapping[str, pd.DataFrame]) -> Figure:
    """A figure with a panel for each asset, estimator and model in the outlook.

    The outlook holds the forecasts from the last bar, by `horizon`. `recent` maps each asset to its table of realized
    volatility, whose `step` counts the periods from that bar. Volatilities in both are annualised fractions.
    """
    # The outlook repeats each forecast for every VaR level.
    forecasts = [rows for _, rows in outlook.drop_duplicates([*PANEL_KEYS, "horizon"]).groupby(PANEL_KEYS, sort=False)]
    with print_style():
        figure, panels = panel_grid(
            ["{symbol}: {model} on {estimator}".format_map(forecast.iloc[0]) for forecast in forecasts],
            columns=2,
            panel_height=1.8,
            ylabel="Volatility (% a year)",
            legend=[
                ("Realized, over the last 22 periods", {"color": GREY}),
                ("Forecast from now until then, with its 80% interval", {"color": BLUE}),
            ],
            full_width=True,
        )
        for axes, forecast in zip(panels, forecasts, strict=True):
            asset, estimator, model = forecast.iloc[0][PANEL_KEYS]
            _draw_fan(axes, select(recent[asset], estimator=estimator, model=model), forecast)
    return figure


def _draw_fan(axes: Axes, past: pd.DataFrame, forecast: pd.DataFrame) -> None:
    percent = 100 * forecast[["volatility", "low", "high"]]
    axes.plot(past["step"], 100 * past["volatility"], color=GREY)
    axes.fill_between(forecast["horizon"], percent["low"], percent["high"], color=BLUE, alpha=0.2, linewidth=0)
    axes.vlines(forecast["horizon"], percent["low"], percent["high"], color=BLUE, linewidth=0.5)
    axes.plot(forecast["horizon"], percent["volatility"], color=BLUE, marker="o")
    axes.set(xlabel=f"Periods after {show_time(forecast['origin'].iloc[0])}", ylim=(0, None))
    if forecast["high"].isna().all():
        axes.set_title(f"{axes.get_title()} (no interval: see the warnings)")
