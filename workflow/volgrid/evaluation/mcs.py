"""The model confidence set (Hansen, Lunde and Nason 2011), with the range statistic."""

from collections.abc import Mapping

import numpy as np

from volgrid.arrays import Floats
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.cosine import TOO_FEW
from volgrid.evaluation.dm import identical

REPLICATIONS = 1000
MIN_BLOCKS = 5


def block_length(n: int, memory: int) -> int:
    """Blocks span twice the overlap of the targets, and grow with the sample."""
    return max(2 * memory, round(n ** (1 / 3)))


def confidence_set(losses: Mapping[str, Floats], memory: int, size: float) -> Columns:
    """`model, p_value, included, note`. `memory` is the horizon plus the estimator's overlap."""
    # Ordering by loss makes the result independent of names.
    twins: dict[str, str] = {}
    for model in sorted(losses, key=lambda name: losses[name].mean()):
        twins[model] = next((twin for twin in twins.values() if identical(losses[twin], losses[model])), model)
    distinct = list(dict.fromkeys(twins.values()))
    values = np.column_stack([losses[model] for model in distinct])
    block, found, note = block_length(len(values), memory), np.full(len(distinct), np.nan), ""
    if len(distinct) == 1:
        note = "there is no other model to test against"
    elif len(values) < MIN_BLOCKS * block:
        note = TOO_FEW
    else:
        found = elimination_p_values(values, block, studentise=memory > 1)
    p_values = found[[distinct.index(twins[model]) for model in losses]]
    notes = [note if twins[model] == model else f"identical to {twins[model]}" for model in losses]
    return {"model": list(losses), "p_value": p_values, "included": ~(p_values < size), "note": notes}


def elimination_p_values(losses: Floats, block: int, studentise: bool) -> Floats:
    """The p-value of each column. Without `studentise`, these are arch's with a circular bootstrap and seed 0.

    With it, each resample is scaled by its own standard errors, as the sample is. That allows for how uncertain a
    standard error from a few long blocks is.
    """
    n, count = losses.shape
    first, second = np.triu_indices(count, 1)
    means = losses.mean(axis=0)
    sums = _block_sums(losses - means, block)
    errors = sums.sum(axis=2) / n
    deviations = errors[first] - errors[second]
    tiny = 1e-14 * np.abs(means[first] - means[second]) + 1e-300
    spread = np.maximum(np.sqrt(np.mean(deviations**2, axis=1)), tiny)
    scores = (means[first] - means[second]) / spread
    if studentise:
        centred = (sums - sums.mean(axis=2, keepdims=True)).transpose(1, 0, 2)
        products = (centred @ centred.transpose(0, 2, 1)).T / n**2
        variances = products[first, first] + products[second, second] - 2 * products[first, second]
        simulated = np.abs(deviations) / np.maximum(np.sqrt(variances.clip(min=0)), 1e-3 * spread[:, None])
    else:
        simulated = np.abs(deviations) / spread[:, None]

    p_values, left, highest = np.ones(count), np.ones(count, dtype=bool), 0.0
    while left.sum() > 1:
        pairs = np.flatnonzero(left[first] & left[second])
        widest = pairs[np.abs(scores[pairs]).argmax()]
        highest = max(highest, float(np.mean(simulated[pairs].max(axis=0) > abs(scores[widest]))))
        worst = first[widest] if scores[widest] > 0 else second[widest]
        p_values[worst], left[worst] = highest, False
    return p_values


def _block_sums(values: Floats, block: int) -> Floats:
    """Shape (columns, resamples, blocks). The last block of a resample is cut so that it has the sample's length."""
    n = len(values)
    starts = np.random.default_rng(0).integers(n, size=(REPLICATIONS, -(-n // block)))
    totals = np.cumulative_sum(np.concatenate([values, values[:block]]).T, axis=1, include_initial=True)
    sums = (totals[:, block:] - totals[:, :-block]).take(starts, axis=1)
    last, rest = starts[:, -1], n % block or block
    sums[:, :, -1] = totals[:, last + rest] - totals[:, last]
    return sums
