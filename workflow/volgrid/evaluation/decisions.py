"""The risk and trading tables of one asset and estimator."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from volgrid.arrays import Flags, Floats
from volgrid.evaluation.accuracy import Tables
from volgrid.evaluation.backtests import backtest, fissler_ziegel
from volgrid.evaluation.dm import Comparison, diebold_mariano
from volgrid.evaluation.options import Risk, Scoring
from volgrid.evaluation.outlook import following_returns, term_structure
from volgrid.evaluation.risk import Tails, simulate_tails
from volgrid.evaluation.targeting import performance, positions, sharpe_contributions, trade

BUY_AND_HOLD = "buy and hold"
MIN_PERIODS = 20
UNCOVERED = "the imported file lacks one-step forecasts for some out-of-sample origins"
TOO_SHORT = "too few periods after the first min_history forecasts"
IS_BENCHMARK = Comparison(note="this is the benchmark")
RISK_COLUMNS = [
    "model",
    "level",
    "n",
    "violation_rate",
    "violations",
    "kupiec",
    "kupiec_p",
    "independence_p",
    "christoffersen",
    "christoffersen_p",
    "traffic_light",
    "es_statistic",
    "es_p",
    "fz_loss",
    "fz_dm",
    "fz_p",
    "note",
]
TARGETING_COLUMNS = [
    "model",
    "n",
    "target_volatility",
    "realized_volatility",
    "annual_return",
    "sharpe",
    "max_drawdown",
    "turnover",
    "sharpe_p",
    "note",
]


def decision_tables(
    paths: Mapping[str, Floats], series: pd.DataFrame, test_start: pd.Timestamp, per_year: float, scoring: Scoring
) -> Tables:
    """`per_year` must come from the periods before the first origin, since it sizes the positions."""
    risk, origins = scoring.risk, len(paths[scoring.benchmark])
    following, times = following_returns(series, origins), series["time"].shift(-1).tail(origins)
    usable = (np.arange(origins) >= risk.min_history) & np.isfinite(following)
    scored = usable & (times >= test_start).to_numpy()
    forecasts = {model: path[:, 0] for model, path in paths.items() if np.isfinite(path[:-1, 0]).all()}
    tails = {model: simulate_tails(values, following, risk) for model, values in forecasts.items()}
    for name, rows in {"risk": scored, "risk_full": usable}.items():
        results = _risk_rows(tails, following, rows, scoring) if rows.sum() >= MIN_PERIODS else []
        blanks = [{"model": m, "level": p, **_blank(m in tails)} for m in paths for p in risk.levels]
        yield name, pd.DataFrame(results + blanks, columns=RISK_COLUMNS).drop_duplicates(["model", "level"])

    weights = {model: positions(values, following, per_year, risk)[scored] for model, values in forecasts.items()}
    weights[BUY_AND_HOLD] = np.ones(scored.sum())
    trades = {m: trade(w, following[scored], risk.cost_bps) for m, w in weights.items() if len(w) >= MIN_PERIODS}
    results = [_targeting_row(model, trades, per_year, scoring) for model in trades]
    blanks = [{"model": model, **_blank(model in tails)} for model in paths]
    yield "targeting", pd.DataFrame(results + blanks, columns=TARGETING_COLUMNS).drop_duplicates("model")
    if trades:
        shared = {"target_time": times[scored].to_numpy()}
        var = {f":{model}": tail.var[scored, 0] for model, tail in tails.items()}
        yield "scored_var", pd.DataFrame(shared | var | {"return": following[scored]})
        yield "scored_wealth", pd.DataFrame(shared | {f":{m}": np.cumprod(1 + r) for m, (r, _) in trades.items()})


def latest_table(paths: Mapping[str, Floats], series: pd.DataFrame, per_year: float, risk: Risk) -> pd.DataFrame:
    tables = {m: term_structure(p, following_returns(series, len(p)), per_year, risk) for m, p in paths.items()}
    table = pd.concat(tables, names=["model"]).reset_index("model")
    table.insert(1, "origin", series["time"].iloc[-1])
    uncovered = table["volatility"].isna() & table["model"].map(lambda model: np.isnan(paths[model]).any())
    return table.assign(note=table["note"].mask(uncovered, "the imported file does not hold this whole path"))


def _blank(covered: bool) -> dict[str, object]:
    return {"n": 0, "traffic_light": "", "note": TOO_SHORT if covered else UNCOVERED}


def _risk_rows(tails: Mapping[str, Tails], following: Floats, rows: Flags, scoring: Scoring) -> list[dict[str, object]]:
    returns, results = following[rows], []
    for i, level in enumerate(scoring.risk.levels):
        losses = {model: fissler_ziegel(returns, t.var[rows, i], t.es[rows, i], level) for model, t in tails.items()}
        for model, tail in tails.items():
            if not np.isfinite(losses[model] + losses[scoring.benchmark]).all():
                test = Comparison(note="the FZ loss needs a positive ES")
            elif model == scoring.benchmark:
                test = IS_BENCHMARK
            else:
                test = diebold_mariano(losses[model], losses[scoring.benchmark], 1, scoring.dm_test)
            result = {"model": model, "level": level, **backtest(returns, tail.var[rows, i], tail.rank[rows], level)}
            comparison = {"fz_dm": test.statistic, "fz_p": test.p_value, "note": test.note}
            results.append({**result, "fz_loss": losses[model].mean(), **comparison})
    return results


def _targeting_row(
    model: str, trades: Mapping[str, tuple[Floats, Floats]], per_year: float, scoring: Scoring
) -> dict[str, object]:
    own, benchmark = (sharpe_contributions(trades[name][0]) for name in (model, scoring.benchmark))
    test = IS_BENCHMARK if model == scoring.benchmark else diebold_mariano(own, benchmark, 1, scoring.dm_test)
    target = np.nan if model == BUY_AND_HOLD else scoring.risk.target_volatility
    summary = performance(*trades[model], per_year)
    return {"model": model, "target_volatility": target, **summary, "sharpe_p": test.p_value, "note": test.note}
