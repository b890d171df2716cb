"""Small studies for the tests of the page and of its sentences."""

import warnings

import pandas as pd
from simulation import garch_bars

import volgrid
from volgrid.report.page.rendering import render_page
from volgrid.results.provenance import report_provenance

QUICK = {
    "min_train": 200,
    "max_horizon": 5,
    "horizons": [1, 5],
    "models": [{"name": name, "refit_every": 250} for name in ("log_har", "har")] + ["ewma"],
}


def bars(symbol, periods, seed):
    return garch_bars(periods, seed)[["time", "open", "high", "low", "close"]].assign(symbol=symbol)


def panel(**periods):
    return pd.concat(bars(symbol, count, seed) for seed, (symbol, count) in enumerate(periods.items()))


class Run:
    def __init__(self, prices, **settings):
        settings = QUICK | settings
        with warnings.catch_warnings(action="ignore"):
            self.results = volgrid.backtest(prices, **settings)
        self.study, self.findings = self.results.study, self.results.findings
        self.tables, self.cells = self.findings.tables, dict(self.results.cells())

    def page(self, pictures=(), **options):
        provenance = report_provenance(self.study)
        return render_page(self.findings, list(pictures), provenance, lambda *cell: self.cells.get(cell), **options)
