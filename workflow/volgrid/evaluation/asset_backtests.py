"""The VaR and ES backtests and the volatility-targeting strategy of one asset and estimator, for all models.

The statistics come from the package `risk`. This module chooses the origins, which are the same for all models, and
builds the tables `risk`, `risk_full`, `targeting`, `scored_var` and `scored_wealth`. An origin is the last period that
a forecast uses. The backtests of portfolios share `backtest_rows`.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.times import Times
from volgrid.data.facts import AssetFacts
from volgrid.evaluation.columns import Columns, TablePieces, from_rows
from volgrid.evaluation.pair_tests import Comparison, dm_against_benchmark
from volgrid.evaluation.risk_history import RiskHistory
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.slices import CellKey, per_target_table
from volgrid.risk.backtests import backtest, fissler_ziegel
from volgrid.risk.dynamic_quantile import dynamic_quantile
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.outlook import why_no_var
from volgrid.risk.tails import Tails, tail_forecasts
from volgrid.risk.targeting import (
    performance_fee,
    sharpe_contributions,
    simulate_trading,
    strategy_performance,
    target_positions,
)

# The name of the row of `targeting` that always holds the asset without leverage.
BUY_AND_HOLD = "buy and hold"
# A backtest needs this many origins for each period of its horizon, that is, this many returns that do not overlap.
MIN_BACKTEST_RETURNS = 20
IMPORT_GAPS_NOTE = "the imported file lacks forecasts for some out-of-sample origins"
FEW_FORECASTS_NOTE = "too few periods after the first min_history forecasts"
# The tables of assets and of portfolios put their own columns between these two groups.
BACKTEST_COLUMNS = (
    *("level", "n", "violation_rate", "violations", "kupiec", "kupiec_p", "independence_p", "christoffersen"),
    *("christoffersen_p", "traffic_light", "es_statistic", "es_p", "fz_loss", "fz_dm", "fz_p", "note"),
)
TRAILING_BACKTEST_COLUMNS = ("dq", "dq_p", "worst_traffic_light", "worst_violations")
TARGETING_COLUMNS = (
    *("model", "n", "target_volatility", "realized_volatility", "annual_return", "sharpe", "max_drawdown"),
    *("turnover", "sharpe_p", "note", "performance_fee"),
)
Row = dict[str, object]


def backtest_asset(
    histories: Mapping[str, ForecastHistory], times: pd.Series, asset: AssetFacts, estimator: str, scoring: Scoring
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """Yield pieces of the tables, and each model's risk history at each horizon.

    `histories` has each model's past forecasts, and `times` the times of the series. All histories end at the last
    period, but may start at different periods, so only their shared periods are used. The table `risk` tests the
    returns that end from the asset's `test_start` on, and `risk_full` tests all returns.
    """
    models = list(histories)
    # The rows of a proxy history are other assets' periods, and are never backtested.
    period_count = min(len(history) - history.proxy_rows for history in histories.values())
    shared_times = times.to_numpy()[-period_count:]
    origins = np.arange(scoring.risk.min_history, period_count)
    # The trading strategy needs the horizon 1, even if the study reports no VaR for it.
    for horizon in sorted({1, *scoring.outlook_horizons}):
        # The rows here are negative, and count from the end, which all histories share.
        returns = histories[scoring.benchmark].horizon_return(horizon)[origins - period_count]
        end_times = shared_times[np.minimum(origins + horizon, period_count - 1)]
        has_ended = origins + horizon < period_count
        is_scored = has_ended & (end_times >= asset.test_start)
        tails_by_model = {
            model: tail_forecasts(history, origins + len(history) - period_count, horizon)
            for model, history in histories.items()
            if history.covers(horizon)
        }
        if horizon in scoring.outlook_horizons:
            for name, is_wanted in {"risk": is_scored, "risk_full": has_ended}.items():
                rows = backtest_rows(tails_by_model, returns, is_wanted, horizon, scoring.benchmark, scoring, models)
                yield (
                    name,
                    from_rows(rows, ["model", *BACKTEST_COLUMNS, "horizon", "left_out", *TRAILING_BACKTEST_COLUMNS]),
                )
            for model, tail in tails_by_model.items():
                cell = CellKey(asset.name, estimator, horizon, model)
                yield RiskHistory.from_tails(
                    cell, shared_times[origins], tail, returns, scoring.risk, asset.periods_per_year
                )
        if horizon == 1:
            # To avoid look-ahead, positions use the number of periods a year that was known at the first origin.
            yield from _one_period_tables(
                tails_by_model, returns, is_scored, end_times, models, asset.initial_periods_per_year, scoring
            )


def backtest_rows(
    tails_by_model: Mapping[str, Tails],
    returns: Floats,
    is_wanted: Flags,
    horizon: int,
    benchmark: str,
    scoring: Scoring,
    models: list[str],
) -> list[Row]:
    """Backtest the VaR and ES of each model at each level, and compare its Fissler-Ziegel loss with the benchmark's.

    The arrays have a row for each origin, and `returns` are the log returns over the horizon that followed. The tests
    use the wanted origins that have a return and a VaR from every model in `tails_by_model`, and `left_out` counts the
    other wanted origins. Any of the `models` that cannot be tested gets a row whose `note` says why.
    """
    rows: list[Row] = []
    for column, level in enumerate(scoring.risk.levels):
        is_known = np.all([np.isfinite(tail.var[:, column] + returns) for tail in tails_by_model.values()], axis=0)
        is_tested = is_wanted & is_known
        tested_returns = returns[is_tested]
        fz_losses = {
            model: fissler_ziegel(tested_returns, tail.var[is_tested, column], tail.es[is_tested, column], level)
            for model, tail in tails_by_model.items()
        }
        for model in models:
            row: Row = {"model": model, "level": level, "horizon": horizon}
            if model not in tails_by_model or is_tested.sum() < MIN_BACKTEST_RETURNS * horizon:
                note = _why_too_few_origins(scoring, level) if model in tails_by_model else IMPORT_GAPS_NOTE
                row |= {"n": 0, "traffic_light": "", "worst_traffic_light": "", "note": note}
            else:
                var = tails_by_model[model].var[is_tested, column]
                fz_test = (
                    dm_against_benchmark(fz_losses[model], fz_losses[benchmark], horizon, scoring.dm_test)
                    if np.isfinite(fz_losses[model] + fz_losses[benchmark]).all()
                    else Comparison(note="the FZ loss needs a positive ES")
                )
                dq_statistic, dq_p_value = dynamic_quantile(tested_returns, var, level, horizon, scoring.quantile_test)
                row |= {
                    **backtest(tested_returns, var, tails_by_model[model].rank[is_tested], level, horizon),
                    "fz_loss": fz_losses[model].mean(),
                    "fz_dm": fz_test.statistic,
                    "fz_p": fz_test.p_value,
                    "note": fz_test.note,
                    "dq": dq_statistic,
                    "dq_p": dq_p_value,
                }
            rows.append(row | {"left_out": is_wanted.sum() - row["n"]})
    return rows


def _why_too_few_origins(scoring: Scoring, level: float) -> str:
    """Return the note of a backtest with too few origins. The window of past errors may be too short for the level."""
    is_window_too_short = scoring.risk.forecasts_needed(level) > scoring.risk.window
    return why_no_var(scoring.risk, level, 0) if is_window_too_short else FEW_FORECASTS_NOTE


def _one_period_tables(
    tails_by_model: Mapping[str, Tails],
    returns: Floats,
    is_scored: Flags,
    end_times: Times,
    models: list[str],
    periods_per_year: float,
    scoring: Scoring,
) -> TablePieces:
    """Trade on each model's one-period volatility, and yield `targeting`, `scored_wealth` and `scored_var`.

    `scored_wealth` and `scored_var` are for charts. They hold each strategy's wealth, and each model's VaR at the
    first level.
    """
    is_traded = is_scored & np.all([np.isfinite(tail.volatility + returns) for tail in tails_by_model.values()], axis=0)
    returns, end_times = returns[is_traded], end_times[is_traded]
    strategies = {}
    if len(returns) >= MIN_BACKTEST_RETURNS:
        weights = {
            model: target_positions(tail.volatility[is_traded], periods_per_year, scoring.risk)
            for model, tail in tails_by_model.items()
        } | {BUY_AND_HOLD: np.ones(len(returns))}
        strategies = {
            model: simulate_trading(sizes, returns, scoring.risk.cost_bps) for model, sizes in weights.items()
        }
        wealth = {model: np.asarray(np.cumprod(1 + net_returns)) for model, (net_returns, _) in strategies.items()}
        yield "scored_wealth", per_target_table(end_times, wealth)
        var = {model: tail.var[is_traded, 0] for model, tail in tails_by_model.items()}
        yield "scored_var", per_target_table(end_times, var) | {"return": returns}
    rows = [_targeting_row(model, strategies, periods_per_year, scoring) for model in strategies]
    rows += [
        {"model": model, "n": 0, "note": FEW_FORECASTS_NOTE if model in tails_by_model else IMPORT_GAPS_NOTE}
        for model in models
        if model not in strategies
    ]
    yield "targeting", from_rows(rows, TARGETING_COLUMNS)


def _targeting_row(
    model: str, strategies: Mapping[str, tuple[Floats, Floats]], periods_per_year: float, scoring: Scoring
) -> Row:
    """Measure one strategy, and test the null hypothesis that its Sharpe ratio equals the benchmark's.

    `strategies` gives each model's simple returns after costs and the amounts that it traded. The statistic is the
    Diebold-Mariano statistic of the periods' contributions to the two Sharpe ratios.
    """
    net_returns, traded = strategies[model]
    benchmark_returns, _ = strategies[scoring.benchmark]
    # For the benchmark itself both keys give one array, by which `dm_against_benchmark` recognises its row.
    contributions = {name: sharpe_contributions(strategies[name][0]) for name in (model, scoring.benchmark)}
    test = dm_against_benchmark(contributions[model], contributions[scoring.benchmark], 1, scoring.dm_test)
    return {
        "model": model,
        "target_volatility": np.nan if model == BUY_AND_HOLD else scoring.risk.target_volatility,
        **strategy_performance(net_returns, traded, periods_per_year),
        "sharpe_p": test.p_value,
        "note": test.note,
        "performance_fee": performance_fee(
            net_returns, benchmark_returns, periods_per_year, scoring.risk.risk_aversion
        ),
    }
