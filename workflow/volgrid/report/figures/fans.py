"""Recent volatility, running into its forecast."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from volgrid.core.times import show_time
from volgrid.report.figures.common import COLOURS, GREY, print_style
from volgrid.report.figures.grid import panels
from volgrid.report.findings import select

KEYS = ["asset", "estimator", "model"]
LEGEND = (
    ("Realized, over the last 22 periods", {"color": GREY}),
    ("Forecast from now until then, with its 80% interval", {"color": COLOURS[1]}),
)


def fan_figure(outlook: pd.DataFrame, recent: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each asset, estimator and model of the outlook. `recent` has that table of each asset."""
    series = [rows for _, rows in outlook.drop_duplicates([*KEYS, "horizon"]).groupby(KEYS, sort=False)]
    firsts = [rows.iloc[0] for rows in series]
    titles = [f"{own['symbol']}: {own['model']} on {own['estimator']}" for own in firsts]
    with print_style():
        figure, made = panels(titles, 2, height=1.8, ylabel="Volatility (% a year)", legend=LEGEND, wide=True)
        for axes, rows, own in zip(made, series, firsts, strict=True):
            past = select(recent[own["asset"]], estimator=own["estimator"], model=own["model"])
            axes.plot(past["step"], 100 * past["volatility"], color=GREY)
            axes.fill_between(rows["horizon"], 100 * rows["low"], 100 * rows["high"], color=COLOURS[1], alpha=0.2, lw=0)
            axes.vlines(rows["horizon"], 100 * rows["low"], 100 * rows["high"], color=COLOURS[1], lw=0.5)
            if rows["high"].isna().all():
                axes.set_title(f"{axes.get_title()} (no interval: see the warnings)")
            axes.plot(rows["horizon"], 100 * rows["volatility"], color=COLOURS[1], marker="o")
            axes.set(xlabel=f"Periods after {show_time(own['origin'])}", ylim=(0, None))
    return figure
