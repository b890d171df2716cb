"""Compare realized measures and GARCH-MIDAS with the values in the tests of the R packages highfrequency and mfGARCH.

    python benchmarks/reference_values.py DATA

DATA holds their data sets, as realized/two_series_1min.csv, realized/trades.csv and spx_nfci.csv. Each quantity is
computed as volgrid does by default, and again by volgrid's code under the package's own convention, which should give
the published value. docs/replication.md shows the table.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.api.arguments import prepare
from volgrid.data.estimators import Estimator
from volgrid.data.realized import realized_measure
from volgrid.models.base import History
from volgrid.models.garch.garch_midas import GarchMidas, variance_ratio
from volgrid.models.garch.returns_model import GarchSample

COLUMNS = ["", "published", "volgrid", "their convention"]
# A row has the quantity's name, and then a value for each of the other COLUMNS.
Rows = Iterator[tuple[str, float, float, float]]
# highfrequency's measures of the one-minute prices, by measure and asset, summed over all days.
PUBLISHED_SUMS = {
    ("medrv", "STOCK"): 0.003387052289,
    ("medrv", "MARKET"): 0.001451676499,
    ("minrv", "STOCK"): 0.003344205602,
    ("minrv", "MARKET"): 0.001438168861,
}
# Its measures of the trades: the realized kernel of each of the two days, and the first day's two-scale estimator.
PUBLISHED_KERNELS = (1.313672470e-04, 6.263569337e-05)
PUBLISHED_TWO_SCALE = 1.157509218e-04
# A session of six and a half hours has this many five-minute prices, counting the open.
PRICES_PER_SESSION = 79
# By the published variance ratio: mu, alpha, beta, gamma, m, theta and w where mfGARCH's optimiser stops.
MFGARCH_ESTIMATES = {
    54.05288466: (0.01154848, 0.02788415, 0.93964954, 0.03586479, -0.64762078, 0.31914864, 5.74309426),
    59.96264020: (0.01582314, 0.04336059, 0.94247976, 0.0, -0.66460487, 0.31622413, 20.20596270),
}
# mfGARCH's tests use this many days, and this many weekly lags of the financial conditions index, NFCI.
MIDAS_DAYS = 3000
MIDAS_LAGS = 52


def volgrid_measures(file: Path, asset: str, settings: dict[str, object], **estimator: object) -> np.ndarray:
    """Return each day's realized measure, as a study with these `settings` computes it from the file."""
    data = prepare(file, settings | {"estimators": [{"name": "measure", "kind": "realized", **estimator}]}).data
    return data.series(asset, "measure")["variance"].to_numpy()


def highfrequency_measures(file: Path, column: str, **estimator: object) -> np.ndarray:
    """Return each day's realized measure from highfrequency's five-minute returns, which begin with a zero."""
    log_prices = np.log(pd.read_csv(file, index_col="time", parse_dates=True)[column])
    measures = []
    for _, day in log_prices.groupby(log_prices.index.date):
        grid = pd.date_range(day.index[0].floor("5min"), periods=PRICES_PER_SESSION, freq="5min")
        returns = np.diff(day.asof(grid).fillna(day.iloc[0]), prepend=day.iloc[0])
        measures.append(realized_measure(Estimator.parse({"kind": "realized", **estimator}), returns, returns))
    return np.array(measures)


def realized_rows(data: Path) -> Rows:
    minutes = data / "realized/two_series_1min.csv"
    for (measure, asset), published in PUBLISHED_SUMS.items():
        yield (
            f"{measure}, {asset}",
            published,
            volgrid_measures(minutes, asset, {"stamp": "end"}, measure=measure).sum(),
            highfrequency_measures(minutes, asset, measure=measure).sum(),
        )
    trades = data / "realized/trades.csv"
    kernel = {"measure": "kernel", "weights": "rectangular", "bandwidth": 1, "sampling": "5min"}
    yield from zip(
        ["kernel"] * len(PUBLISHED_KERNELS),
        PUBLISHED_KERNELS,
        volgrid_measures(trades, "trades", {}, **kernel),
        highfrequency_measures(trades, "price", **kernel),
        strict=True,
    )
    # The conventions agree for this estimator.
    two_scale = volgrid_measures(trades, "trades", {}, measure="two_scale", bandwidth=300)
    yield "two_scale", PUBLISHED_TWO_SCALE, two_scale[0], np.nan


def midas_rows(data: Path) -> Rows:
    """Yield GARCH-MIDAS's variance ratio: the percentage of the variation in log variance that the NFCI explains.

    volgrid's value comes from its own fit. The other comes from its filter at mfGARCH's estimates, with mfGARCH's
    conventions: lags are counted in the file's own weeks, the first year only supplies lags, and the GARCH component
    starts at the variance of the returns in percent.
    """
    days = pd.read_csv(data / "spx_nfci.csv", parse_dates=["date"]).head(MIDAS_DAYS)
    nfci = days.groupby("week").last().set_index("date")["nfci"]
    settings = {
        "columns": {"return": "return"},
        "return_units": "percent_log",
        "predictors": [{"name": "nfci", "path": nfci, "log": False, "lag": 0, "stamp": "end"}],
    }
    series = prepare(days[["date", "return"]], settings).data.series("prices", "close")
    history = History(series, Estimator(kind="close"), 1)

    weeks = pd.factorize(days["week"])[0]
    has_all_lags = weeks >= MIDAS_LAGS
    # The filter takes each day's lags for the variance of the next day. They have the shape (lags, days).
    next_day_weeks = np.append(weeks[1:], weeks[-1])[has_all_lags]
    lags = nfci.to_numpy()[next_day_weeks - np.arange(1, MIDAS_LAGS + 1)[:, None]]
    for published, (mu, alpha, beta, gamma, m, theta, w) in MFGARCH_ESTIMATES.items():
        model = GarchMidas(span="week", lags=MIDAS_LAGS, asymmetric=gamma > 0)
        # mfGARCH's GARCH component has a mean of 1, and volgrid's a mean of exp(m).
        persistence = alpha + gamma / 2 + beta
        omega = np.exp(m) * (1 - persistence)
        presample = (np.exp(m) * days["return"].var() - omega) / persistence
        tau, variances = model.components(
            {
                "mu": mu,
                "omega": omega,
                "alpha": alpha,
                "gamma": gamma,
                "beta": beta,
                "nfci": theta,
                "log_w_nfci": np.log(w),
            },
            GarchSample(days["return"].to_numpy()[has_all_lags], presample, {"nfci": lags}),
        )
        yield (
            f"variance ratio, gamma {gamma:.2f}",
            published,
            model.fit(history, None).parameters["variance_ratio"],
            variance_ratio(tau[:-1], variances[:-1], weeks[has_all_lags]),
        )


def reference_table(data: Path) -> pd.DataFrame:
    return pd.DataFrame([*realized_rows(data), *midas_rows(data)], columns=COLUMNS)


if __name__ == "__main__":
    print(reference_table(Path(sys.argv[1])).to_string(float_format="{:.10g}".format))
