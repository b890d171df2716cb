"""Measure the risk forecasts of four portfolios against RiskMetrics and skfolio, as docs/accuracy.md reports them.

python benchmarks/portfolios.py DATA [books|horizon|realized] [--start 2019-01-01] [--end 2026-05-01] [--cache DIR]

books     backtests the one-day VaR, the variance forecasts and the minimum-variance portfolios
horizon   backtests the ten-day VaR
realized  scores covariance forecasts of eight Dow stocks against their realized covariances

DATA holds panel.parquet, panel_assets.csv and realized/dow8_*.csv. For skfolio's rows, install envs/rivals.txt.
The assets' forecasts and skfolio's are kept in the cache; delete it after changing a model.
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
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.portfolio.risk.backtest_history import (
    PortfolioHistory,
    benchmark_history,
    model_histories,
    normal_tails,
    riskmetrics_covariances,
)
from volgrid.portfolio.risk.correlation_models import CorrelationSettings, unit_diagonal
from volgrid.portfolio.risk.correlations import walk_correlations
from volgrid.portfolio.risk.covariance_matrix import covariance_matrix, minimum_variance_weights, returns_and_turnover
from volgrid.portfolio.risk.prices import AlignedPrices, align_returns, holding_period_returns
from volgrid.portfolio.risk.scenarios import ScenarioSimulator
from volgrid.portfolio.tables.backtest_tables import (
    RISKMETRICS,
    PortfolioMethod,
    PortfolioScorer,
    first_test_period_row,
)
from volgrid.portfolio.tables.constituents import Constituents, origins_to_keep
from volgrid.portfolio.tables.portfolio_tables import portfolio_tables
from volgrid.portfolio.tables.position_forecasts import PositionForecasts
from volgrid.portfolio.tables.valuation import Valuation
from volgrid.run.study_run import Run
from volgrid.run.walk_tasks import WalkTask

STUDY = {"models": ["blend"], "benchmark": "blend", "horizons": [1]}
VAR_LEVEL = 0.01
LONG_HORIZON_DAYS = 10
# The long-short portfolio holds this many of the oldest stocks, alternately long and short, with this weight each.
LONG_SHORT_STOCKS = 40
LONG_SHORT_WEIGHT = 0.05
# Equity markets from Tokyo to New York, and the last date on which the panel has them all.
WORLD_MARKETS = ["N225", "HSI", "AXJO", "GDAXI", "FCHI", "FTSE", "GSPTSE", "SPY"]
WORLD_END = "2022-12-30"
# The minimum-variance portfolios are bought this many days before the scoring starts, so that all are held by then.
LEAD_DAYS = 10
# Those of skfolio's estimators that cannot be updated are refitted this often.
SKFOLIO_REFIT_DAYS = 5
# This turns a daily variance into an annual one in squared percent.
TO_ANNUAL_PERCENT_VARIANCE = 252 * 100**2

Histories = dict[PortfolioMethod, PortfolioHistory]


def standard_portfolios(data: Path) -> dict[str, tuple[list[str], Any]]:
    """Return each portfolio's symbols, and its setting `weights`."""
    stocks = pd.read_csv(data / "panel_assets.csv").query("`class` == 'us_stock'")
    oldest = sorted(stocks["symbol"][stocks["first"] == stocks["first"].min()])[:LONG_SHORT_STOCKS]
    return {
        "equal": (list(stocks["symbol"]), "equal"),
        "stock-bond": (["SPY", "TLT"], {"SPY": 0.6, "TLT": 0.4}),
        "long-short": (oldest, {symbol: LONG_SHORT_WEIGHT * (-1) ** i for i, symbol in enumerate(oldest)}),
        "world": (WORLD_MARKETS, dict.fromkeys(WORLD_MARKETS, 1 / len(WORLD_MARKETS))),
    }


def cached(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def cached_run(data: Path, symbols: list[str], end: str, cache: Path, **settings: Any) -> Run:
    """Load a study of some of the panel's assets up to `end`, which takes their forecasts from the cache.

    The cache has each asset's walk (its walk-forward forecasts) through all of its data. No forecast depends on later
    data, so one walk serves every `end` once its last origins are dropped.
    """
    whole = prepare(data / "panel.parquet", STUDY | {"symbols": symbols})
    shortened = prepare(data / "panel.parquet", STUDY | {"symbols": symbols, "end": end, **settings})

    def shortened_walk(task: WalkTask) -> Walk:
        walk = cached(cache / f"{task.asset}.pickle", lambda: replace(whole, walks={}).walk(task))
        dropped = len(whole.data.series(task.asset, "close")) - len(shortened.data.series(task.asset, "close"))
        origin_count = len(walk.paths) - dropped
        return Walk(walk.paths[:origin_count], walk.floored[:origin_count])

    return replace(shortened, find_stored_walk=shortened_walk)


def portfolio_of(run: Run, **settings: Any) -> Portfolio:
    return build_portfolio(PortfolioSettings.parse(settings), AssetUniverse({name: name for name in run.data.assets}))


def skfolio_forecasts(prices: AlignedPrices, first_origin: int) -> Iterator[tuple[str, Iterator[Floats]]]:
    """Yield the name of each of 12 skfolio estimators, and its covariance matrix at every origin from the first on."""
    from skfolio import moments

    def updated_daily(estimator: Any) -> Iterator[Floats]:
        estimator.partial_fit(prices.returns[1:first_origin])
        for origin in range(first_origin, len(prices.times)):
            yield estimator.partial_fit(prices.returns[origin : origin + 1]).covariance_

    def refitted(estimator: Any, window: int) -> Iterator[Floats]:
        for origin in range(first_origin, len(prices.times)):
            if origin == first_origin or origin % SKFOLIO_REFIT_DAYS == 0:
                estimator.fit(np.nan_to_num(prices.returns[origin + 1 - window : origin + 1]))
            yield estimator.covariance_

    # Half-lives and windows are in days.
    for half_life in (20, 40, 120):
        yield f"EW({half_life})", updated_daily(moments.EWCovariance(half_life=half_life, nearest=False))
    for half_life, correlation_half_life in ((40, None), (10, 40), (20, 80), (40, 160), (20, 250)):
        estimator = moments.RegimeAdjustedEWCovariance(
            half_life=half_life, corr_half_life=correlation_half_life, nearest=False
        )
        yield f"RegimeAdjustedEW({half_life}, {correlation_half_life or half_life})", updated_daily(estimator)
    for window in (250, 1000):
        yield f"LedoitWolf({window})", refitted(moments.LedoitWolf(), window)
    yield "Denoise(500)", refitted(moments.DenoiseCovariance(), 500)
    yield "Gerber(500)", refitted(moments.GerberCovariance(), 500)


def skfolio_histories(valuation: Valuation, first_origin: int, levels: Floats) -> Histories:
    """Turn each skfolio estimator's covariances into a normal one-day VaR, and a minimum-variance portfolio."""
    prices = valuation.prices
    weights = valuation.backtest_weights
    rebalance_every = valuation.portfolio.settings.rebalance_every
    histories = {}
    for name, covariances in skfolio_forecasts(prices, first_origin):
        variances = np.full(len(weights), np.nan)
        target_weights = {}
        for origin, covariance in enumerate(covariances, first_origin):
            held = weights[origin] != 0
            held_covariance = covariance[np.ix_(held, held)]
            variances[origin] = weights[origin, held] @ held_covariance @ weights[origin, held]
            if origin % rebalance_every == 0:
                target_weights[origin] = minimum_variance_weights(held_covariance, held)
        histories[PortfolioMethod("skfolio", name)] = PortfolioHistory(
            {1: normal_tails(variances, holding_period_returns(prices, weights, 1), levels)},
            *returns_and_turnover(target_weights, prices, rebalance_every),
        )
    return histories


def volgrid_histories(run: Run, valuation: Valuation, first_traded: int) -> Histories:
    """Return the past forecasts of `blend` under each correlation model, the default first, and of RiskMetrics."""
    prices = valuation.prices
    weights = valuation.backtest_weights
    settings = valuation.portfolio.settings
    lengths = origins_to_keep(run.study, [1, settings.rebalance_every])
    constituents = Constituents(run, valuation.portfolio.assets, lengths)
    stages = PositionForecasts(valuation, constituents, constituents.for_backtest["close", "blend"]).backtest_stages()
    by_correlation = model_histories(
        stages, prices, weights, settings, run.study.settings, first_traded, settings.rebalance_every
    )
    return {
        **{PortfolioMethod("blend", correlation): history for correlation, history in by_correlation.items()},
        RISKMETRICS: benchmark_history(prices, weights, settings, run.study.settings, first_traded),
    }


def p_values_against_first(losses: dict[str, Floats]) -> dict[str, float]:
    """Return the p-value of each method's Diebold-Mariano test against the first, for one-day losses."""
    first = next(iter(losses.values()))
    return {name: diebold_mariano(first, other, 1).p_value for name, other in losses.items()}


def compare_methods(run: Run, portfolio: Portfolio, start: pd.Timestamp, skfolio_cache: Path | None) -> pd.DataFrame:
    """Return a row for each way to forecast the portfolio's covariances. skfolio is left out without its cache.

    "all days" and "violated %" backtest the one-day VaR over all origins, and the other columns start at `start`. "FZ"
    is the Fissler-Ziegel loss, and "QLIKE ratio" the variance forecasts' loss over that of RiskMetrics. "safest %" is
    the annualised volatility of the minimum-variance portfolio. Each p-value tests the column before it against
    volgrid's default, in the first row.
    """
    scoring = run.study.settings
    valuation = Valuation(portfolio, run.data, run.data.returns)
    prices = valuation.prices
    first_traded = first_test_period_row(prices, start) - LEAD_DAYS

    def score(histories: Histories) -> dict[str, pd.DataFrame]:
        scorer = PortfolioScorer(histories, prices, valuation.backtest_weights, scoring)
        pieces = scorer.tables(start, valuation.periods_per_year(scoring.min_train))
        tables = {name: pd.DataFrame(columns).set_index("correlation") for name, columns in pieces}
        return {
            name: table[table["level"] == VAR_LEVEL] if "level" in table else table for name, table in tables.items()
        }

    histories = volgrid_histories(run, valuation, first_traded)
    # Methods are scored on the origins that they share. skfolio has no early ones, so this comes before it is added.
    all_days = score(histories)["portfolio_risk_full"]
    if skfolio_cache:
        histories |= cached(
            skfolio_cache / f"skfolio {portfolio.name} {start:%F} {valuation.origin:%F}.pickle",
            lambda: skfolio_histories(valuation, first_traded, np.array(scoring.risk.levels)),
        )
    tables = score(histories)
    origins = np.flatnonzero(prices.times[1:] >= start.to_datetime64())
    squared_returns = holding_period_returns(prices, valuation.backtest_weights, 1)[origins] ** 2
    # The stand-in for a squared return of zero cancels from the differences between losses.
    variance_losses = {
        method.correlation: qlike(squared_returns, history.tails[1].volatility[origins] ** 2, stand_in=np.ones(1))
        for method, history in histories.items()
    }
    minimum_variance_losses = {
        method.correlation: history.minimum_variance_returns[origins] ** 2 for method, history in histories.items()
    }
    return pd.DataFrame(
        {
            "all days": all_days["n"],
            "violated %": 100 * all_days["violation_rate"],
            "days": tables["portfolio_risk"]["n"],
            "lately %": 100 * tables["portfolio_risk"]["violation_rate"],
            "FZ": tables["portfolio_risk"]["fz_loss"],
            "QLIKE ratio": tables["portfolio_variance"]["ratio"],
            "p, default": p_values_against_first(variance_losses),
            "safest %": 100 * tables["portfolio_minimum_variance"]["realized_volatility"],
            "p": p_values_against_first(minimum_variance_losses),
            "turnover": tables["portfolio_minimum_variance"]["turnover"],
        },
        index=tables["portfolio_risk"].index,
    )


def long_horizon_violations(run: Run, portfolio: Portfolio) -> str:
    """Say how often the VaR over LONG_HORIZON_DAYS was violated. The run must have that among its risk horizons."""
    backtests = split_backtest_output(portfolio_tables(run, portfolio, backtest=True)).tables["portfolio_risk_full"]
    row = pd.DataFrame(backtests).query(f"horizon == {LONG_HORIZON_DAYS}").iloc[0]
    return (
        f"the {row['level']:.0%} VaR over {LONG_HORIZON_DAYS} periods "
        f"was violated from {row['violation_rate']:.2%} of origins"
    )


def covariance_losses(forecast: Floats, realized: Floats, returns: Floats) -> dict[str, float]:
    """Score a covariance forecast H against one day's realized covariance S, and against its returns r.

    The matrix QLIKE is tr(H⁻¹S) - ln det(H⁻¹S) - n, and that of the returns is r'H⁻¹r + ln det H. "safest" is the
    variance of H's minimum-variance portfolio, annualised and in squared percent.
    """
    ratio = np.linalg.solve(forecast, realized)
    weights = minimum_variance_weights(forecast, np.ones(len(returns), dtype=bool))
    return {
        "matrix QLIKE": np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(returns),
        "QLIKE of returns": returns @ np.linalg.solve(forecast, returns) + np.linalg.slogdet(forecast)[1],
        "correlation MSE": float(np.mean((unit_diagonal(forecast) - unit_diagonal(realized)) ** 2)),
        "safest, realized": float(TO_ANNUAL_PERCENT_VARIANCE * weights @ realized @ weights),
        "safest, returns": float(TO_ANNUAL_PERCENT_VARIANCE * (weights @ returns) ** 2),
    }


def compare_with_realized(data: Path) -> pd.DataFrame:
    """Return each correlation model's mean `covariance_losses` one day ahead, with "safest" as a volatility.

    The files have open-to-close returns in percent, and realized covariances in squared percent with a column for each
    pair of stocks.
    """
    returns = pd.read_csv(data / "realized/dow8_returns.csv", index_col="date", parse_dates=True) / 100
    pairs = pd.read_csv(data / "realized/dow8_rcov.csv", index_col="date", parse_dates=True) / 100**2
    stocks = list(returns)
    run = prepare(100 * np.exp(returns.cumsum()), STUDY)
    prices = align_returns({stock: run.data.returns(stock) for stock in stocks})
    pair_columns = [f"{a}_{b}" if f"{a}_{b}" in pairs else f"{b}_{a}" for a in stocks for b in stocks]
    realized = pairs.loc[prices.times, pair_columns].to_numpy().reshape(-1, len(stocks), len(stocks))

    constituents = Constituents(run, stocks, origins_to_keep(run.study, [1]))
    variances = constituents.aligned_variances(prices, constituents.for_backtest["close", "blend"], stocks)
    simulator = ScenarioSimulator(variances, np.ones(prices.returns.shape), run.study.settings.risk)
    settings = CorrelationSettings()
    riskmetrics = list(riskmetrics_covariances(prices))
    all_stocks = np.ones(len(stocks), dtype=bool)
    rows = []
    for correlations in walk_correlations(variances, np.arange(len(prices.times) - 1), settings.correlations, settings):
        origin = correlations.origin
        forecasts: dict[str, Floats | None] = {
            name: covariance_matrix(simulator, correlations, name, 1, all_stocks) for name in settings.correlations
        }
        for name, forecast in {**forecasts, "riskmetrics": riskmetrics[origin]}.items():
            assert forecast is not None
            rows.append(
                {"correlation": name, **covariance_losses(forecast, realized[origin + 1], prices.returns[origin + 1])}
            )

    by_model = pd.DataFrame(rows).groupby("correlation", sort=False)
    table = by_model.mean().assign(days=by_model.size())
    table[["safest, realized", "safest, returns"]] **= 0.5
    for loss in ("matrix QLIKE", "QLIKE of returns"):
        table[f"p, {loss}"] = p_values_against_first({name: days[loss].to_numpy() for name, days in by_model})
    return table


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", default="books", choices=["books", "horizon", "realized"])
    parser.add_argument("--start", default="2019-01-01", help="the first day of the comparisons")
    parser.add_argument("--end", default="2026-05-01")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "volgrid-portfolios")
    options = parser.parse_args(arguments)
    if options.part == "realized":
        print(compare_with_realized(options.data).round(4).to_string())
        return
    skfolio_cache = options.cache if importlib.util.find_spec("skfolio") else None
    for name, (symbols, weights) in standard_portfolios(options.data).items():
        end = min(options.end, WORLD_END) if name == "world" else options.end
        if options.part == "horizon":
            run = cached_run(options.data, symbols, end, options.cache, risk={"horizons": [LONG_HORIZON_DAYS]})
            portfolio = portfolio_of(run, name=name, weights=weights, correlations=["dcc"])
            print(f"{name}: {long_horizon_violations(run, portfolio)}")
        else:
            run = cached_run(options.data, symbols, end, options.cache)
            portfolio = portfolio_of(run, name=name, weights=weights)
            table = compare_methods(run, portfolio, pd.Timestamp(options.start), skfolio_cache)
            print(f"\n{name}: {len(symbols)} assets to {end}\n{table.round(3).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
