"""The ranking over a study's slices, by the geometric mean of QLIKE ratios to the benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from volgrid.arrays import Floats
from volgrid.evaluation.accuracy import deciding_day, sums_without_each_day
from volgrid.evaluation.dm import TOO_FEW
from volgrid.evaluation.mcs import MIN_BLOCKS, REPLICATIONS, block_length

CONFIDENCE = 0.95
# A perfect forecast has no loss, and no logarithm.
TINY = 1e-12


@dataclass(frozen=True)
class Losses:
    """One slice's QLIKE by target time and model. `memory` is its horizon plus its estimator's overlap."""

    frame: pd.DataFrame
    memory: int


def bootstrap_log_losses(slices: Sequence[Losses]) -> tuple[Floats, float]:
    """Each model's mean log QLIKE in each circular block resample, and the blocks in the shortest slice.

    All slices share each resample of dates, because assets and horizons suffer the same bad days.
    """
    dates = [piece.frame.index.normalize() for piece in slices]
    days = pd.DatetimeIndex(np.unique(np.concatenate(dates)))
    places = [days.get_indexer(index) for index in dates]
    spans = [place[-1] - place[0] + 1 for place in places]
    lengths = [
        block_length(len(s.frame), s.memory) * span / len(s.frame) for s, span in zip(slices, spans, strict=True)
    ]
    block = int(np.ceil(max(lengths)))
    starts = np.random.default_rng(0).integers(len(days), size=(REPLICATIONS, -(-len(days) // block), 1))
    drawn = (starts + np.arange(block)).reshape(REPLICATIONS, -1)[:, : len(days)] % len(days)
    counts = np.array([np.bincount(row, minlength=len(days)) for row in drawn], dtype=float)
    draws = np.zeros((REPLICATIONS, slices[0].frame.shape[1]))
    for piece, place in zip(slices, places, strict=True):
        daily = piece.frame.groupby(place).sum()
        sums = counts[:, daily.index] @ daily.to_numpy()
        # A resample that misses a short slice leaves that slice as it is.
        sums = np.where(sums.any(axis=1, keepdims=True), sums, daily.sum().to_numpy())
        draws += np.log(np.maximum(sums / len(piece.frame), TINY))
    return draws / len(slices), min(spans) / block


def _critical_value(deviations: Floats) -> float:
    """The quantile of the largest |t| over several comparisons, so that all their intervals hold together."""
    spread = deviations.std(axis=0)
    scores = np.abs(deviations[:, spread > 1e-12]) / spread[spread > 1e-12]
    return float(np.quantile(scores.max(axis=1, initial=0), CONFIDENCE))


def rank_models(slices: Sequence[Losses], benchmark: str) -> pd.DataFrame:
    """Best first. `low` and `high` bound each ratio alone; the two verdict columns allow for all comparisons."""
    models = slices[0].frame.columns
    point = np.mean([np.log(np.maximum(piece.frame.mean().to_numpy(), TINY)) for piece in slices], axis=0)
    base, best = models.get_loc(benchmark), int(point.argmin())
    ratio = point - point[base]
    table = pd.DataFrame({"model": models, "qlike_ratio": np.exp(ratio), "low": np.nan, "high": np.nan})
    table = table.assign(versus_benchmark="not separated", separated_from_best=False, note="")
    draws, blocks = bootstrap_log_losses(slices)
    if blocks < MIN_BLOCKS:
        table["note"] = TOO_FEW
    else:
        # A bootstrap of few blocks is too sure of itself, as a normal interval is beside Student's.
        widen = stats.t.ppf(0.975, blocks - 1) / stats.norm.ppf(0.975) * np.sqrt(blocks / (blocks - 1))
        errors = draws - point
        against = errors - errors[:, [base]]
        low, high = widen * np.quantile(against, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
        table["low"], table["high"] = np.exp(ratio + low), np.exp(ratio + high)
        margin = widen * _critical_value(against) * against.std(axis=0) + 1e-9
        table.loc[(ratio < -margin) & (table["high"] < 1), "versus_benchmark"] = "better"
        table.loc[(ratio > margin) & (table["low"] > 1), "versus_benchmark"] = "worse"
        pairs = (errors[:, :, None] - errors[:, None, :]).reshape(REPLICATIONS, -1)
        margin = widen * _critical_value(pairs) * (errors - errors[:, [best]]).std(axis=0) + 1e-9
        table["separated_from_best"] = point - point[best] > margin
    table.loc[base, "versus_benchmark"] = "benchmark"
    table["deciding_day"] = ""
    table.loc[best, "deciding_day"] = deciding_day(_scores_without_each_day(slices) + point, models[best])
    return table.sort_values("qlike_ratio", kind="stable", ignore_index=True)


def _scores_without_each_day(slices: Sequence[Losses]) -> pd.DataFrame:
    changes = [np.log((sums_without_each_day(piece.frame) / piece.frame.sum()).clip(lower=TINY)) for piece in slices]
    return pd.concat(changes).groupby(level=0).sum() / len(slices)
