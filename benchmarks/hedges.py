"""Measure the VaR of tight hedges, and how well `marginal_var` predicts a trade, as docs/accuracy.md reports them.

    python benchmarks/hedges.py DATA [hedges|trades]

DATA holds panel.parquet (daily bars), panel_assets.csv (each symbol's `first` and `last` date) and sp500.csv.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import volgrid
from volgrid.api.arguments import prepare
from volgrid.results.in_memory import all_scores
from volgrid.results.scores import aggregate

STUDY: dict[str, Any] = {"models": ["blend"], "benchmark": "blend", "horizons": [1, 10], "risk": {"levels": [0.01]}}
# Each hedge's weights, by symbol.
HEDGES = {
    "SPY against the S&P 500": {"SPY": 1, "SPX": -1},
    "GLD against spot gold": {"GLD": 1, "XAUUSD": -1},
    "EUR/USD and USD/JPY against EUR/JPY": {"EURUSD": 1, "USDJPY": 1, "EURJPY": -1},
    "DAX against CAC 40": {"GDAXI": 1, "FCHI": -1},
}
# volgrid stops reading this asset at a bad close, so no random portfolio holds it.
EXCLUDED_SYMBOLS = ["EOAN_DE"]
# A random portfolio's positions sum to this in absolute value.
CAPITAL = 1e7
# Before that scaling, each position's size is uniform in this range, and it is long or short with these chances.
POSITION_SIZE_RANGE = (0.2, 1)
LONG_SHORT_CHANCES = [0.7, 0.3]
# Each of a portfolio's first assets is bought or sold in turn, for this share of the capital.
TRADES_PER_PORTFOLIO = 5
TRADE_SHARE = 0.01


def hedge_violations(data: Path, hedges: Mapping[str, Mapping[str, int]] = HEDGES) -> pd.DataFrame:
    """Return each hedge's number of backtested days, and at each horizon the percentage that violated its 1% VaR."""
    sp500 = pd.read_csv(data / "sp500.csv", parse_dates=[0]).rename(columns=str.lower).assign(symbol="SPX")
    prices = pd.concat([pd.read_parquet(data / "panel.parquet"), sp500])
    rows = {}
    for name, weights in hedges.items():
        legs = prices[prices["symbol"].isin(list(weights))]
        last_common_date = legs.groupby("symbol")["date"].max().min()
        portfolio = {"name": "book", "weights": weights, "correlations": ["dcc"]}
        results = volgrid.backtest(legs[legs["date"] <= last_common_date], portfolios=[portfolio], **STUDY)
        backtests = results.tables["portfolio_risk_full"].query("model == 'blend'").set_index("horizon")
        rows[name] = {"days": backtests["n"][1], **(100 * backtests["violation_rate"])}
    return pd.DataFrame(rows).T


def marginal_var_errors(prices: pd.DataFrame, positions: pd.Series, trades: dict[str, float]) -> dict[int, float]:
    """Return, by horizon, the largest error in the predicted change in VaR, as a share of the largest actual change.

    A trade's predicted change is its amount times the asset's `marginal_var`. Its actual change comes from the VaR of a
    portfolio with only that trade added. `positions` and `trades` are amounts of money, by symbol.
    """
    portfolios = [{"name": "book", "positions": positions.to_dict()}]
    for symbol, amount in trades.items():
        portfolios.append({"name": f"with_{symbol}", "positions": {**positions, symbol: positions[symbol] + amount}})
    # Only the latest forecasts are needed, which cost far less than a backtest.
    run = prepare(prices, STUDY | {"portfolios": portfolios})
    tables = aggregate(run.study, run.data, all_scores(run, cores=1, backtest=False).values())
    assert tables["failures"].empty, tables["failures"]["reason"].tolist()
    var = tables["outlook"].set_index(["asset", "horizon"])["var_money"]
    marginal_var = tables["contributions"].set_index(["portfolio", "asset", "horizon"])["marginal_var"]
    errors = {}
    for horizon in STUDY["horizons"]:
        actual = np.array([var[f"with_{symbol}", horizon] - var["book", horizon] for symbol in trades])
        predicted = np.array([marginal_var["book", symbol, horizon] * amount for symbol, amount in trades.items()])
        errors[horizon] = np.abs(predicted - actual).max() / np.abs(actual).max()
    return errors


def trade_errors(data: Path, portfolios: int = 50, max_assets: int = 20, since: str = "2016-01-01") -> pd.DataFrame:
    """Summarise `marginal_var_errors` over random portfolios, each on a random day from `since` to December 2022."""
    assets = pd.read_csv(data / "panel_assets.csv")
    is_usable = (assets["first"] < "2010") & (assets["last"] > "2022-12") & ~assets["symbol"].isin(EXCLUDED_SYMBOLS)
    prices = pd.read_parquet(data / "panel.parquet")
    random = np.random.default_rng(0)
    errors = []
    for _ in range(portfolios):
        count = random.integers(2, max_assets + 1)
        symbols = list(map(str, random.choice(assets["symbol"][is_usable], count, replace=False)))
        sizes = random.uniform(*POSITION_SIZE_RANGE, count) * random.choice([1, -1], count, p=LONG_SHORT_CHANCES)
        positions = pd.Series(CAPITAL * sizes / np.abs(sizes).sum(), symbols)
        trades = {symbol: CAPITAL * TRADE_SHARE * random.choice([1, -1]) for symbol in symbols[:TRADES_PER_PORTFOLIO]}
        day = random.choice(pd.bdate_range(since, "2022-12-01"))
        past_prices = prices[prices["symbol"].isin(symbols) & prices["date"].between("2010-01-01", day)]
        errors.append(marginal_var_errors(past_prices, positions, trades))
    return pd.DataFrame(errors).rename_axis(columns="horizon").describe(percentiles=[0.5, 0.9]).T


def main(data_folder: str, part: str = "hedges") -> None:
    parts: dict[str, Any] = {"hedges": hedge_violations, "trades": trade_errors}
    print(parts[part](Path(data_folder)).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
