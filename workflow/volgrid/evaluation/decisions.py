"""The risk and trading tables of one asset and estimator."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.data.facts import AssetFacts
from volgrid.evaluation.columns import Columns, Tables, from_rows
from volgrid.evaluation.pair_tests import Comparison, against_benchmark
from volgrid.evaluation.risk_history import RiskHistory
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.slices import CellKey
from volgrid.risk.backtests import backtest, fissler_ziegel
from volgrid.risk.dynamic_quantile import dynamic_quantile
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.outlook import why_no_tail
from volgrid.risk.tails import Tails, tails
from volgrid.risk.targeting import performance, performance_fee, positions, sharpe_contributions, trade

BUY_AND_HOLD = "buy and hold"
MIN_PERIODS = 20
UNCOVERED = "the imported file lacks forecasts for some out-of-sample origins"
FEW_FORECASTS = "too few periods after the first min_history forecasts"
BACKTEST_COLUMNS = (
    *("level", "n", "violation_rate", "violations", "kupiec", "kupiec_p", "independence_p", "christoffersen"),
    *("christoffersen_p", "traffic_light", "es_statistic", "es_p", "fz_loss", "fz_dm", "fz_p", "note"),
)
DQ_COLUMNS = ("dq", "dq_p")
LATER_COLUMNS = (*DQ_COLUMNS, "worst_traffic_light", "worst_violations")
TARGETING_COLUMNS = (
    *("model", "n", "target_volatility", "realized_volatility", "annual_return", "sharpe", "max_drawdown"),
    *("turnover", "sharpe_p", "note", "performance_fee"),
)
Row = dict[str, object]


def decision_tables(
    tracks: Mapping[str, ForecastHistory], times: pd.Series, asset: AssetFacts, estimator: str, scoring: Scoring
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """`times` are the series'."""
    # Positions are sized by the periods a year that were known before any origin.
    test_start, per_year = asset.test_start, asset.per_year_at_start
    shared = min(map(len, tracks.values()))
    when, benchmark = times.to_numpy()[-shared:], tracks[scoring.benchmark]
    origins = np.arange(scoring.risk.min_history, len(when))
    for horizon in sorted({1, *scoring.outlook_horizons}):
        returns, ends = benchmark.outcome(horizon)[origins - shared], np.minimum(origins + horizon, len(when) - 1)
        due = origins + horizon < len(when)
        scored = due & (when[ends] >= test_start)
        found = {m: tails(t, origins + len(t) - shared, horizon) for m, t in tracks.items() if t.covers(horizon)}
        if horizon in scoring.outlook_horizons:
            for name, rows in {"risk": scored, "risk_full": due}.items():
                results = backtest_rows(found, returns, rows, horizon, scoring.benchmark, scoring, list(tracks))
                yield name, from_rows(results, ["model", *BACKTEST_COLUMNS, "horizon", "left_out", *LATER_COLUMNS])
            for model, own in found.items():
                cell = CellKey(asset.name, estimator, horizon, model)
                yield RiskHistory.of(cell, when[origins], own, returns, scoring.risk, asset.periods_per_year)
        if horizon == 1:
            ready = scored & np.all([np.isfinite(tail.volatility + returns) for tail in found.values()], axis=0)
            weights = {m: positions(tail.volatility[ready], per_year, scoring.risk) for m, tail in found.items()}
            yield from _targeting(weights, returns[ready], when[ends][ready], list(tracks), per_year, scoring)
            if ready.sum() >= MIN_PERIODS:
                limits = {f":{model}": tail.var[ready, 0] for model, tail in found.items()}
                yield "scored_var", {"target_time": when[ends][ready], **limits, "return": returns[ready]}


def backtest_rows(
    found: Mapping[str, Tails],
    returns: Floats,
    wanted: Flags,
    horizon: int,
    benchmark: str,
    scoring: Scoring,
    models: list[str],
) -> list[Row]:
    """A row for each level and model, on the `wanted` origins that have a return and a VaR of all `found`."""
    results: list[Row] = []
    for i, level in enumerate(scoring.risk.levels):
        rows = wanted & np.all([np.isfinite(tail.var[:, i] + returns) for tail in found.values()], axis=0)
        losses = {m: fissler_ziegel(returns[rows], t.var[rows, i], t.es[rows, i], level) for m, t in found.items()}
        for model in models:
            row: Row = {"model": model, "level": level, "horizon": horizon}
            if model not in found or rows.sum() < MIN_PERIODS * horizon:
                too_low = scoring.risk.history_for(level) > scoring.risk.window
                lack = why_no_tail(scoring.risk, level, 0) if too_low else FEW_FORECASTS
                results.append(
                    row
                    | {
                        "n": 0,
                        "traffic_light": "",
                        "worst_traffic_light": "",
                        "note": lack if model in found else UNCOVERED,
                    }
                )
                continue
            test = Comparison(note="the FZ loss needs a positive ES")
            if np.isfinite(losses[model] + losses[benchmark]).all():
                test = against_benchmark(losses[model], losses[benchmark], horizon, scoring.dm_test)
            row |= backtest(returns[rows], found[model].var[rows, i], found[model].rank[rows], level, horizon)
            row |= {"fz_loss": losses[model].mean(), "fz_dm": test.statistic, "fz_p": test.p_value, "note": test.note}
            dq = dynamic_quantile(returns[rows], found[model].var[rows, i], level, horizon, scoring.quantile_test)
            results.append(row | dict(zip(DQ_COLUMNS, dq, strict=True)))
    return [row | {"left_out": wanted.sum() - row["n"]} for row in results]


def _targeting(
    weights: dict[str, Floats], returns: Floats, times: Floats, models: list[str], per_year: float, scoring: Scoring
) -> Tables:
    held = weights | {BUY_AND_HOLD: np.ones(len(returns))} if len(returns) >= MIN_PERIODS else {}
    trades = {model: trade(sizes, returns, scoring.risk.cost_bps) for model, sizes in held.items()}
    rows = [_targeting_row(model, trades, per_year, scoring) for model in trades]
    rows += [
        {"model": m, "n": 0, "note": FEW_FORECASTS if m in weights else UNCOVERED} for m in models if m not in trades
    ]
    yield "targeting", from_rows(rows, TARGETING_COLUMNS)
    if trades:
        yield "scored_wealth", {"target_time": times} | {f":{m}": np.cumprod(1 + r) for m, (r, _) in trades.items()}


def _targeting_row(model: str, trades: Mapping[str, tuple[Floats, Floats]], per_year: float, scoring: Scoring) -> Row:
    own, benchmark = trades[model][0], trades[scoring.benchmark][0]
    sharpes = {name: sharpe_contributions(trades[name][0]) for name in (model, scoring.benchmark)}
    test = against_benchmark(sharpes[model], sharpes[scoring.benchmark], 1, scoring.dm_test)
    return {
        "model": model,
        "target_volatility": np.nan if model == BUY_AND_HOLD else scoring.risk.target_volatility,
        **performance(*trades[model], per_year),
        "sharpe_p": test.p_value,
        "note": test.note,
        "performance_fee": performance_fee(own, benchmark, per_year, scoring.risk.risk_aversion),
    }
