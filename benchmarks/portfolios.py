"""Measure the risk of four books against RiskMetrics and skfolio, as docs/accuracy.md reports it.

python benchmarks/portfolios.py DATA [books|horizon|realized] [--start 2019-01-01] [--end 2026-05-01] [--cache DIR]

DATA holds panel.parquet, panel_assets.csv and realized/dow8_*.csv. For skfolio's rows, install envs/rivals.txt.
The assets' walks and skfolio's forecasts are kept in the cache; delete it after changing a model.
"""

import argparse
import importlib.util
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.api.arguments import prepare
from volgrid.core.arrays import Floats
from volgrid.core.qlike import qlike
from volgrid.engine.walk import Walk
from volgrid.evaluation.pair_tests import diebold_mariano
from volgrid.evaluation.risk_history import split_backtest_output
from volgrid.portfolio.holdings.asset_universe import AssetUniverse
from volgrid.portfolio.holdings.construction import build_portfolio
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.risk.backtest_history import (
    PortfolioHistory,
    benchmark_history,
    model_histories,
    normal_tails,
    riskmetrics_covariances,
)
from volgrid.portfolio.risk.correlation_models import unit_diagonal
from volgrid.portfolio.risk.correlations import walk_correlations
from volgrid.portfolio.risk.covariance_matrix import covariance_matrix, minimum_variance_weights, returns_and_turnover
from volgrid.portfolio.risk.prices import AlignedPrices, align_returns, holding_period_returns
from volgrid.portfolio.risk.scenarios import ScenarioSimulator
from volgrid.portfolio.tables.backtest_tables import RISKMETRICS, PortfolioMethod, PortfolioScorer, first_scored_row
from volgrid.portfolio.tables.constituents import Constituents, origins_to_keep
from volgrid.portfolio.tables.portfolio_tables import portfolio_tables
from volgrid.portfolio.tables.position_forecasts import PositionForecasts
from volgrid.portfolio.tables.valuation import Valuation
from volgrid.run.study_run import Run
from volgrid.run.walk_tasks import WalkTask

MODEL = {"models": ["blend"], "benchmark": "blend", "horizons": [1]}
WORLD = ["N225", "HSI", "AXJO", "GDAXI", "FCHI", "FTSE", "GSPTSE", "SPY"]
WORLD_END = "2022-12-30"


def books(data: Path) -> dict[str, tuple[list[str], Any]]:
    """Each book's symbols and weights."""
    assets = pd.read_csv(data / "panel_assets.csv")
    stocks = assets[assets["class"] == "us_stock"]
    oldest = sorted(stocks["symbol"][stocks["first"] == stocks["first"].min()])[:40]
    return {
        "equal": (list(stocks["symbol"]), "equal"),
        "stock-bond": (["SPY", "TLT"], {"SPY": 0.6, "TLT": 0.4}),
        "long-short": (oldest, {symbol: 0.05 * (-1) ** i for i, symbol in enumerate(oldest)}),
        "world": (WORLD, dict.fromkeys(WORLD, 1 / len(WORLD))),
    }


def cached(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def panel_run(data: Path, symbols: list[str], end: str, cache: Path) -> Run:
    """Some assets of the panel up to a date. No forecast depends on later data, so whole walks are cut to fit."""
    whole, cut = (prepare(data / "panel.parquet", {"symbols": symbols, **MODEL, **rest}) for rest in ({}, {"end": end}))

    def stored(task: WalkTask) -> Walk:
        walk = cached(cache / f"{task.asset}.pickle", lambda: replace(whole, walks={}).walk(task))
        later = len(whole.data.series(task.asset, "close")) - len(cut.data.series(task.asset, "close"))
        return Walk(walk.paths[: len(walk.paths) - later], walk.floored[: len(walk.paths) - later])

    return replace(cut, stored=stored)


def skfolio_forecasts(prices: AlignedPrices, first: int) -> Iterator[tuple[str, Iterator[Floats]]]:
    """Each estimator's covariance from every origin from `first` on. Those without updates refit every 5 periods."""
    from skfolio import moments

    def updated(estimator: Any) -> Iterator[Floats]:
        estimator.partial_fit(prices.returns[1:first])
        for origin in range(first, len(prices.times)):
            yield estimator.partial_fit(prices.returns[origin : origin + 1]).covariance_

    def refitted(estimator: Any, window: int) -> Iterator[Floats]:
        for origin in range(first, len(prices.times)):
            if origin == first or origin % 5 == 0:
                estimator.fit(np.nan_to_num(prices.returns[origin + 1 - window : origin + 1]))
            yield estimator.covariance_

    for life in (20, 40, 120):
        yield f"EW({life})", updated(moments.EWCovariance(half_life=life, nearest=False))
    for life, slow in ((40, None), (10, 40), (20, 80), (40, 160), (20, 250)):
        estimator = moments.RegimeAdjustedEWCovariance(half_life=life, corr_half_life=slow, nearest=False)
        yield f"RegimeAdjustedEW({life}, {slow or life})", updated(estimator)
    for window in (250, 1000):
        yield f"LedoitWolf({window})", refitted(moments.LedoitWolf(), window)
    yield "Denoise(500)", refitted(moments.DenoiseCovariance(), 500)
    yield "Gerber(500)", refitted(moments.GerberCovariance(), 500)


def skfolio_histories(
    prices: AlignedPrices, weights: Floats, first: int, every: int, levels: Floats
) -> dict[PortfolioMethod, PortfolioHistory]:
    histories = {}
    for name, forecasts in skfolio_forecasts(prices, first):
        variance, safest = np.full(len(weights), np.nan), {}
        for origin, matrix in enumerate(forecasts, first):
            held = weights[origin] != 0
            among = matrix[np.ix_(held, held)]
            variance[origin] = weights[origin, held] @ among @ weights[origin, held]
            if origin % every == 0:
                safest[origin] = minimum_variance_weights(among, held)
        tails = normal_tails(variance, holding_period_returns(prices, weights, 1), levels)
        histories[PortfolioMethod("skfolio", name)] = PortfolioHistory(
            {1: tails}, *returns_and_turnover(safest, prices, every)
        )
    return histories


def measure_book(
    panel: Run, portfolio: PortfolioSettings, start: pd.Timestamp, rivals: bool, cache: Path
) -> pd.DataFrame:
    study, risk, ahead = panel.study, panel.study.settings.risk, portfolio.rebalance_every
    book = build_portfolio(portfolio, AssetUniverse({name: name for name in panel.data.assets}))
    members = Constituents(panel, book.assets, origins_to_keep(study, [1, ahead]))
    valuation = Valuation(book, panel.data, panel.data.returns)
    prices, weights = valuation.prices, valuation.backtest_weights
    first = first_scored_row(prices, start) - 10
    stages = PositionForecasts(valuation, members, members.for_backtest["close", "blend"]).stages()
    own = model_histories(stages, prices, weights, portfolio, study.settings, first, ahead)
    histories = {PortfolioMethod("blend", name): history for name, history in own.items()}
    histories[RISKMETRICS] = benchmark_history(prices, weights, portfolio, study.settings, first)

    def scored(histories: dict[PortfolioMethod, PortfolioHistory]) -> dict[str, pd.DataFrame]:
        tables = PortfolioScorer(histories, prices, weights, study.settings).tables(
            start, valuation.periods_per_year(study.settings.min_train)
        )
        frames = {name: pd.DataFrame(columns).set_index("correlation") for name, columns in tables}
        return {name: frame[frame["level"] == 0.01] if "level" in frame else frame for name, frame in frames.items()}

    full = scored(histories)["portfolio_risk_full"]
    if rivals:
        settings = prices, weights, first, portfolio.rebalance_every, np.array(risk.levels)
        path = cache / f"skfolio {book.name} {start:%F} {valuation.origin:%F}.pickle"
        histories |= cached(path, lambda: skfolio_histories(*settings))
    tables, default = scored(histories), histories[PortfolioMethod("blend", portfolio.correlations[0])]
    tested, variance, safest = (tables[f"portfolio_{name}"] for name in ("risk", "variance", "minimum_variance"))
    rows = np.flatnonzero(prices.times[1:] >= start.to_datetime64())
    squares = holding_period_returns(prices, weights, 1)[rows] ** 2

    def p_values(loss: Callable[[PortfolioHistory], Floats]) -> dict[str, float]:
        return {m.correlation: diebold_mariano(loss(default), loss(h), 1).p_value for m, h in histories.items()}

    return pd.DataFrame(
        {
            "all days": full["n"],
            "violated %": 100 * full["violation_rate"],
            "days": tested["n"],
            "lately %": 100 * tested["violation_rate"],
            "FZ": tested["fz_loss"],
            "QLIKE ratio": variance["ratio"],
            "p, default": p_values(lambda h: qlike(squares, h.tails[1].volatility[rows] ** 2, np.ones(1))),
            "safest %": 100 * safest["realized_volatility"],
            "p": p_values(lambda h: h.minimum_variance_returns[rows] ** 2),
            "turnover": safest["turnover"],
        },
        index=tested.index,
    )


def measure_realized(data: Path) -> pd.DataFrame:
    """Forecasts from open-to-close returns, against the realized covariances of the next day."""
    returns = pd.read_csv(data / "realized/dow8_returns.csv", index_col="date", parse_dates=True) / 100
    pairs = pd.read_csv(data / "realized/dow8_rcov.csv", index_col="date", parse_dates=True) / 1e4
    names = list(returns)
    columns = [f"{a}_{b}" if f"{a}_{b}" in pairs else f"{b}_{a}" for a in names for b in names]
    run = prepare(100 * np.exp(returns.cumsum()), MODEL)
    study, options = run.study, PortfolioSettings.parse({"name": "dow8", "weights": "equal"})
    members = Constituents(run, names, origins_to_keep(study, [1]))
    prices = align_returns({name: run.data.returns(name) for name in names})
    found = members.aligned_variances(prices, members.for_backtest["close", "blend"], names)
    realized = pairs.loc[prices.times, columns].to_numpy().reshape(-1, len(names), len(names))
    simulator = ScenarioSimulator(found, np.ones(prices.returns.shape), study.settings.risk)
    benchmark, losses = list(riskmetrics_covariances(prices)), []
    for forecast in walk_correlations(found, np.arange(len(prices.times) - 1), options.correlations, options):
        origin, outcome = forecast.origin, realized[forecast.origin + 1]
        following, chosen = prices.returns[origin + 1], np.ones(len(names), dtype=bool)
        matrices = {name: covariance_matrix(simulator, forecast, name, 1, chosen) for name in options.correlations}
        for name, matrix in (matrices | {"riskmetrics": benchmark[origin]}).items():
            ratio, safest = np.linalg.solve(matrix, outcome), minimum_variance_weights(matrix, chosen)
            losses.append(
                {
                    "correlation": name,
                    "matrix QLIKE": np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(names),
                    "QLIKE of returns": following @ np.linalg.solve(matrix, following) + np.linalg.slogdet(matrix)[1],
                    "correlation MSE": np.mean((unit_diagonal(matrix) - unit_diagonal(outcome)) ** 2),
                    "safest, realized": 252e4 * safest @ outcome @ safest,
                    "safest, returns": 252e4 * (safest @ following) ** 2,
                }
            )
    by_model = pd.DataFrame(losses).groupby("correlation", sort=False)
    table, default = by_model.mean().assign(days=by_model.size()), by_model.get_group(options.correlations[0])
    table[["safest, realized", "safest, returns"]] **= 0.5
    for loss in ("matrix QLIKE", "QLIKE of returns"):
        tests = {name: diebold_mariano(default[loss].to_numpy(), own[loss].to_numpy(), 1) for name, own in by_model}
        table[f"p, {loss}"] = {name: test.p_value for name, test in tests.items()}
    return table


def measure_horizon(panel: Run, portfolio: PortfolioSettings, horizon: int = 10) -> str:
    risk = panel.study.settings.risk.model_copy(update={"horizons": (horizon,)})
    study = replace(panel.study, settings=panel.study.settings.model_copy(update={"risk": risk}))
    book = build_portfolio(portfolio, AssetUniverse({name: name for name in panel.data.assets}))
    tests = pd.DataFrame(
        split_backtest_output(portfolio_tables(replace(panel, study=study), book, True))[0]["portfolio_risk_full"]
    )
    row = tests[tests["horizon"] == horizon].iloc[0]
    return f"the {row['level']:.0%} VaR over {horizon} periods was violated from {row['violation_rate']:.2%} of origins"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", default="books", choices=["books", "horizon", "realized"])
    parser.add_argument("--start", default="2019-01-01", help="the first day of the comparisons")
    parser.add_argument("--end", default="2026-05-01")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "volgrid-portfolios")
    given = parser.parse_args()
    if given.part == "realized":
        print(measure_realized(given.data).round(4).to_string())
    else:
        rivals = importlib.util.find_spec("skfolio") is not None
        for name, (symbols, weights) in books(given.data).items():
            end = min(given.end, WORLD_END) if name == "world" else given.end
            panel, portfolio = panel_run(given.data, symbols, end, given.cache), {"name": name, "weights": weights}
            if given.part == "horizon":
                print(
                    f"{name}: {measure_horizon(panel, PortfolioSettings.parse(portfolio | {'correlations': ['dcc']}))}"
                )
                continue
            table = measure_book(
                panel, PortfolioSettings.parse(portfolio), pd.Timestamp(given.start), rivals, given.cache
            )
            print(f"\n{name}: {len(symbols)} assets to {end}\n{table.round(3).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
