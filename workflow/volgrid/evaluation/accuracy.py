"""The tables of one slice: all models' forecasts of one asset, estimator and horizon."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.errors import VolgridError
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.columns import Columns, Tables, from_rows
from volgrid.evaluation.leaderboard import slice_winner
from volgrid.evaluation.losses import TEST_LOSSES, average_losses, copper_paper_losses, period_losses
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.pair_tests import (
    Comparison,
    Conditional,
    clark_west,
    diebold_mariano,
    fluctuation_test,
    giacomini_white,
    holm,
    nested_pairs,
)
from volgrid.evaluation.ranking import Losses
from volgrid.evaluation.regimes import regime_losses
from volgrid.evaluation.scoring import Scoring
from volgrid.qlike import qlike
from volgrid.times import Times

ByModel = dict[str, Floats]


@dataclass(frozen=True)
class Slice:
    """Frames by target time. `targets` has origin, realized and stand_in; the others have a column per model.

    `overlap` is the estimator's window less one, and `kinds` gives each model's kind in the registry.
    """

    horizon: int
    overlap: int
    targets: pd.DataFrame
    forecasts: pd.DataFrame
    floored: pd.DataFrame
    test_start: pd.Timestamp
    kinds: Mapping[str, str]

    @property
    def memory(self) -> int:
        """The periods over which forecast errors are shared."""
        return self.horizon + self.overlap

    @cached_property
    def all_losses(self) -> pd.DataFrame:
        realized, stand_in = (self.targets[name].to_numpy()[:, None] for name in ("realized", "stand_in"))
        losses = qlike(realized, self.forecasts.to_numpy(), stand_in)
        return pd.DataFrame(losses, self.forecasts.index, self.forecasts.columns)

    def scored(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame.index >= self.test_start]


@dataclass(frozen=True)
class _Scored:
    """A slice from its test start on, as arrays. `losses` are QLIKE."""

    times: Times
    origins: Times
    realized: Floats
    stand_in: Floats
    forecasts: ByModel
    losses: ByModel
    floored: Floats


def slice_tables(cells: Slice, is_turbulent: pd.Series, scoring: Scoring) -> Tables:
    """`is_turbulent` is indexed by time, and has every origin."""
    scored = _scored(cells)
    yield from _average_tables(scored, cells.memory, scoring.benchmark)
    for loss in scoring.test_losses:
        losses = {m: period_losses(loss, scored.realized, f, scored.stand_in) for m, f in scored.forecasts.items()}
        tests = {"dm": _pairs(losses, cells, scoring), "mcs": confidence_set(losses, cells.memory, scoring.mcs_size)}
        for name, columns in tests.items():
            yield name, columns | {"loss": [loss] * len(columns["note"])}
    values = np.column_stack(list(scored.losses.values()))
    whole = Losses("", scored.times, values, cells.memory, cells.overlap, scoring.dm_test)
    yield "winners", slice_winner(whole, list(scored.losses), scoring.benchmark)
    yield "conditional", _conditional(scored, cells.memory, scoring.benchmark)
    yield "fluctuation", _fluctuation(scored, cells.memory, scoring.benchmark)
    yield "nested", _nested(scored, cells, scoring)

    at_origin = is_turbulent.loc[cells.targets["origin"]].to_numpy(dtype=bool)
    times, losses = cells.targets.index.to_numpy(), _by_model(cells.all_losses, slice(None))
    yield "regimes", regime_losses(losses, times, at_origin, cells.horizon, cells.overlap, scoring)
    yield "scored_losses", per_target(scored.times, scored.losses)
    yield "scored_forecasts", per_target(scored.times, scored.forecasts) | {"realized": scored.realized}


def _by_model(frame: pd.DataFrame, rows: slice) -> ByModel:
    return dict(zip(frame.columns, np.ascontiguousarray(frame.to_numpy()[rows].T), strict=True))


def _scored(cells: Slice) -> _Scored:
    rows = slice(int((cells.targets.index < cells.test_start).sum()), None)
    times, losses = cells.targets.index.to_numpy()[rows], _by_model(cells.all_losses, rows)
    if not len(times):
        raise VolgridError(f"there is no target to score from {cells.test_start:%Y-%m-%d} on")
    for model, values in losses.items():
        if not np.isfinite(values).all():
            raise VolgridError(f"{model} has no finite forecast for some scored targets")
    origins, realized, stand_in = (cells.targets[name].to_numpy()[rows] for name in ("origin", "realized", "stand_in"))
    floored = cells.floored.to_numpy()[rows].sum(axis=0)
    return _Scored(times, origins, realized, stand_in, _by_model(cells.forecasts, rows), losses, floored)


def per_target(times: Times, values: ByModel) -> Columns:
    """Models are columns here, and the prefix keeps their names apart from the other columns'."""
    return {"target_time": times} | {f":{model}": column for model, column in values.items()}


def _average_tables(scored: _Scored, memory: int, benchmark: str) -> Tables:
    realized, forecasts = scored.realized, scored.forecasts.items()
    table = from_rows([{"model": m, **average_losses(realized, f, scored.stand_in)} for m, f in forecasts])
    ratios = np.divide(table["qlike"], table["qlike"][table["model"].index(benchmark)])
    yield "losses", table | {"qlike_ratio": ratios, "floored": scored.floored}
    yield "copper_losses", from_rows([{"model": m, **copper_paper_losses(realized, f)} for m, f in forecasts])
    yield "calibration", from_rows([{"model": m, **mincer_zarnowitz(realized, f, memory)} for m, f in forecasts])


def _pairs(losses: ByModel, cells: Slice, scoring: Scoring) -> Columns:
    rows = []
    for a, b in combinations(losses, 2):
        test = diebold_mariano(losses[a], losses[b], cells.horizon, scoring.dm_test, cells.overlap)
        rows.append({"model_a": a, "model_b": b, **test._asdict()})
    table = from_rows(rows, ["model_a", "model_b", "statistic", "p_value", "p_holm", "note"])
    return table | {"p_holm": holm(np.array(table["p_value"]))}


def _conditional(scored: _Scored, memory: int, benchmark: str) -> Columns:
    last_known = np.searchsorted(scored.times, scored.origins, side="right") - 1
    rows = [
        {"model": model, **giacomini_white(losses, scored.losses[benchmark], last_known, memory)._asdict()}
        for model, losses in scored.losses.items()
        if model != benchmark
    ]
    return from_rows(rows, ["model", *Conditional._fields])


def _fluctuation(scored: _Scored, memory: int, benchmark: str) -> Columns:
    base = scored.losses[benchmark]
    tests = {m: fluctuation_test(losses, base, memory) for m, losses in scored.losses.items() if m != benchmark}
    rows = [
        {
            "model": model,
            "statistic": test.statistic,
            "critical_value": test.critical_value,
            "p_value": test.p_value,
            "lowest": test.path[test.window - 1 :].min(),
            "highest": test.path[test.window - 1 :].max(),
            "window": test.window,
            "note": test.note,
        }
        for model, test in tests.items()
    ]
    return from_rows(rows, ["model", "statistic", "critical_value", "p_value", "lowest", "highest", "window", "note"])


def _nested(scored: _Scored, cells: Slice, scoring: Scoring) -> Columns:
    forecasts, rows = scored.forecasts, []
    for small, large in nested_pairs(cells.kinds, scoring.nested):
        for loss in TEST_LOSSES if small in forecasts and large in forecasts else ():
            test = clark_west(scored.realized, forecasts[small], forecasts[large], scored.stand_in, loss, cells.memory)
            rows.append({"small": small, "large": large, "loss": loss, **test._asdict()})
    return from_rows(rows, ["small", "large", "loss", *Comparison._fields])
