"""Realized measures and GARCH-MIDAS beside the values in the tests of the R packages highfrequency and mfGARCH.

    python benchmarks/reference_values.py DATA

DATA holds their data sets, as realized/two_series_1min.csv, realized/trades.csv and spx_nfci.csv.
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

# What, the published value, ours, and ours under the package's convention.
Rows = Iterator[tuple[str, float, float, float]]
# By the published variance ratio: mu, alpha, beta, gamma, m, theta and w where mfGARCH's optimiser stops.
MFGARCH = {
    54.05288466: (0.01154848, 0.02788415, 0.93964954, 0.03586479, -0.64762078, 0.31914864, 5.74309426),
    59.96264020: (0.01582314, 0.04336059, 0.94247976, 0.0, -0.66460487, 0.31622413, 20.20596270),
}


def measured(prices: Path, asset: str, settings: dict[str, object], **estimator: object) -> np.ndarray:
    data = prepare(prices, settings | {"estimators": [{"name": "own", "kind": "realized", **estimator}]}).data
    return data.series(asset, "own")["variance"].to_numpy()


def with_a_zero(prices: pd.Series, **estimator: object) -> np.ndarray:
    """highfrequency begins each day's five-minute returns with a zero."""
    days = []
    for _, day in np.log(prices).groupby(prices.index.date):
        grid = pd.date_range(day.index[0].floor("5min"), periods=79, freq="5min")
        returns = np.diff(day.asof(grid).fillna(day.iloc[0]), prepend=day.iloc[0])
        days.append(realized_measure(Estimator.parse({"kind": "realized", **estimator}), returns, returns))
    return np.array(days)


def realized(data: Path) -> Rows:
    minutes, trades = data / "realized/two_series_1min.csv", data / "realized/trades.csv"
    published = {"medrv": (0.003387052289, 0.001451676499), "minrv": (0.003344205602, 0.001438168861)}
    for measure, values in published.items():
        for asset, value in zip(("STOCK", "MARKET"), values, strict=True):
            prices = pd.read_csv(minutes, index_col="time", parse_dates=True)[asset]
            ours = measured(minutes, asset, {"stamp": "end"}, measure=measure).sum()
            yield f"{measure}, {asset}", value, ours, with_a_zero(prices, measure=measure).sum()
    prices = pd.read_csv(trades, index_col="time", parse_dates=True)["price"]
    kernel = {"measure": "kernel", "weights": "rectangular", "bandwidth": 1, "sampling": "5min"}
    days = (1.313672470e-04, 6.263569337e-05), measured(trades, "trades", {}, **kernel), with_a_zero(prices, **kernel)
    yield from (("kernel", *row) for row in zip(*days, strict=True))
    ours = measured(trades, "trades", {}, measure="two_scale", bandwidth=300)[0]
    yield "two_scale", 1.157509218e-04, ours, np.nan


def midas(data: Path) -> Rows:
    """mfGARCH counts lags in the file's own weeks, and starts its GARCH at the variance of the returns in percent."""
    rows = pd.read_csv(data / "spx_nfci.csv", parse_dates=["date"]).head(3000)
    weekly = rows.groupby("week").last()
    predictor = {"name": "nfci", "path": weekly.set_index("date")["nfci"], "log": False, "lag": 0, "stamp": "end"}
    settings = {"columns": {"return": "return"}, "return_units": "percent_log", "predictors": [predictor]}
    series = prepare(rows[["date", "return"]], settings).data.series("prices", "close")
    history, week = History(series, Estimator(kind="close"), 1), pd.factorize(rows["week"])[0]
    later = week >= 52
    lags = {"nfci": weekly["nfci"].to_numpy()[np.append(week[1:], week[-1])[later] - np.arange(1, 53)[:, None]]}
    for published, (mu, alpha, beta, gamma, m, theta, w) in MFGARCH.items():
        model, persistence = GarchMidas(span="week", lags=52, asymmetric=gamma > 0), alpha + gamma / 2 + beta
        p = {"mu": mu, "omega": np.exp(m) * (1 - persistence), "alpha": alpha, "gamma": gamma, "beta": beta}
        before = (np.exp(m) * rows["return"].var() - p["omega"]) / persistence
        sample = GarchSample(rows["return"].to_numpy()[later], before, lags)
        slow, whole = model.components(p | {"nfci": theta, "log_w_nfci": np.log(w)}, sample)
        ours = model.fit(history, None).parameters["variance_ratio"]
        yield f"variance ratio, gamma {gamma:.2f}", published, ours, variance_ratio(slow[:-1], whole[:-1], week[later])


if __name__ == "__main__":
    found = [*realized(Path(sys.argv[1])), *midas(Path(sys.argv[1]))]
    print(
        pd.DataFrame(found, columns=["", "published", "volgrid", "their convention"]).to_string(
            float_format="{:.10g}".format
        )
    )
