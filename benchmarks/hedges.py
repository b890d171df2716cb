"""Measure the VaR of tight hedges, and how well `marginal_var` predicts a trade, as docs/accuracy.md reports them.

python benchmarks/hedges.py DATA [hedges|trades]

DATA holds panel.parquet, panel_assets.csv and sp500.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import volgrid
from volgrid.api.arguments import prepare
from volgrid.results.in_memory import all_scores
from volgrid.results.scores import aggregate

MODEL = {"models": ["blend"], "benchmark": "blend", "horizons": [1, 10], "risk": {"levels": [0.01]}}
HEDGES = {
    "SPY against the S&P 500": {"SPY": 1, "SPX": -1},
    "GLD against spot gold": {"GLD": 1, "XAUUSD": -1},
    "EUR/USD and USD/JPY against EUR/JPY": {"EURUSD": 1, "USDJPY": 1, "EURJPY": -1},
    "DAX against CAC 40": {"GDAXI": 1, "FCHI": -1},
}
# It has a bad close.
STOPPED = ["EOAN_DE"]
BOOKS, TRADES, TRADE_SIZE, CAPITAL = 50, 5, 0.01, 1e7


def hedges(data: Path) -> pd.DataFrame:
    index = pd.read_csv(data / "sp500.csv", parse_dates=[0]).rename(columns=str.lower).assign(symbol="SPX")
    prices, rows = pd.concat([pd.read_parquet(data / "panel.parquet"), index]), {}
    for name, weights in HEDGES.items():
        legs = prices[prices["symbol"].isin(list(weights))]
        legs = legs[legs["date"] <= legs.groupby("symbol")["date"].max().min()]
        book = {"name": "book", "weights": weights, "correlations": ["dcc"]}
        tests = volgrid.backtest(legs, portfolios=[book], **MODEL).tables["portfolio_risk_full"]
        tests = tests[tests["model"] == "blend"].set_index("horizon")
        rows[name] = {"days": tests["n"][1], **(100 * tests["violation_rate"])}
    return pd.DataFrame(rows).T


def trades(data: Path) -> pd.DataFrame:
    """For each random book: the largest error of `marginal_var` over its trades, as a share of the largest change."""
    assets, prices = pd.read_csv(data / "panel_assets.csv"), pd.read_parquet(data / "panel.parquet")
    is_usable = (assets["first"] < "2010") & (assets["last"] > "2022-12") & ~assets["symbol"].isin(STOPPED)
    random, rows = np.random.default_rng(0), []
    for _ in range(BOOKS):
        symbols = list(map(str, random.choice(assets["symbol"][is_usable], random.integers(2, 21), replace=False)))
        sizes = random.uniform(0.2, 1, len(symbols)) * random.choice([1, -1], len(symbols), p=[0.7, 0.3])
        positions = pd.Series(CAPITAL * sizes / np.abs(sizes).sum(), symbols)
        traded = {symbol: CAPITAL * TRADE_SIZE * random.choice([1, -1]) for symbol in symbols[:TRADES]}
        books = [{"name": "book", "positions": positions.to_dict()}]
        for symbol, size in traded.items():
            books.append({"name": f"with_{symbol}", "positions": {**positions, symbol: positions[symbol] + size}})
        end = random.choice(pd.bdate_range("2016-01-01", "2022-12-01"))
        known = prices[prices["symbol"].isin(symbols) & prices["date"].between("2010-01-01", end)]
        tables = outlook_tables(known, books)
        assert tables["failures"].empty, tables["failures"]["reason"].tolist()
        var = tables["outlook"].set_index(["asset", "horizon"])["var_money"]
        slopes = tables["contributions"].set_index(["portfolio", "asset", "horizon"])["marginal_var"]
        for horizon in MODEL["horizons"]:
            changes = np.array([var[f"with_{symbol}", horizon] - var["book", horizon] for symbol in traded])
            predicted = np.array([slopes["book", symbol, horizon] * size for symbol, size in traded.items()])
            error = np.abs(predicted - changes).max() / np.abs(changes).max()
            rows.append({"horizon": horizon, "assets": len(symbols), "error": error})
    return pd.DataFrame(rows).groupby("horizon")["error"].describe(percentiles=[0.5, 0.9])


def outlook_tables(prices: pd.DataFrame, books: list[dict]) -> dict[str, pd.DataFrame]:
    """The outlook and the contributions, without the cost of a backtest."""
    run = prepare(prices, MODEL | {"portfolios": books})
    return aggregate(run.study, run.data, all_scores(run, 1, backtest=False).values())


if __name__ == "__main__":
    part = {"hedges": hedges, "trades": trades}[sys.argv[2] if len(sys.argv) > 2 else "hedges"]
    print(part(Path(sys.argv[1])).round(3).to_string())
