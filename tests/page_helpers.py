"""Runs small simulated studies for the tests of the report page and of its sentences."""

import warnings

import pandas as pd
from simulation import garch_bars

import volgrid
from volgrid.report.page.rendering import render_page
from volgrid.results.provenance import report_provenance

# These settings keep a study of a few hundred periods quick.
QUICK_SETTINGS = {
    "min_train": 200,
    "max_horizon": 5,
    "horizons": [1, 5],
    "models": [{"name": name, "refit_every": 250} for name in ("log_har", "har")] + ["ewma"],
}


def bars(symbol, periods, seed):
    """Simulate one asset's daily prices from a GARCH process."""
    return garch_bars(periods, seed)[["time", "open", "high", "low", "close"]].assign(symbol=symbol)


def panel(**periods):
    """Simulate a long table of prices. `panel(a=900, b=500)` has two assets, with so many periods each."""
    return pd.concat(bars(symbol, count, seed) for seed, (symbol, count) in enumerate(periods.items()))


class Run:
    """A small study, run in memory. A test may add to its `tables` before it renders the page."""

    def __init__(self, prices, **settings):
        with warnings.catch_warnings(action="ignore"):
            self.results = volgrid.backtest(prices, **(QUICK_SETTINGS | settings))
        self.study = self.results.study
        self.findings = self.results.findings
        self.tables = self.findings.tables
        self.cells = dict(self.results.cells())

    def page(self, pictures=(), **options):
        """Return the HTML of the study's report. The options are those of `render_page`."""
        provenance = report_provenance(self.study)
        return render_page(self.findings, list(pictures), provenance, lambda *key: self.cells.get(key), **options)
