"""The model confidence set (Hansen, Lunde and Nason 2011), with the range statistic."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from volgrid.arrays import Floats
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.cosine import TOO_FEW, cosine_projections, cosine_terms
from volgrid.evaluation.pair_tests import identical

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
    found, note = np.full(len(distinct), np.nan), ""
    if len(distinct) == 1:
        note = "there is no other model to test against"
    elif len(values) < MIN_BLOCKS * block_length(len(values), memory):
        note = TOO_FEW
    else:
        found = _elimination_p_values(values, memory)
    p_values = found[[distinct.index(twins[model]) for model in losses]]
    notes = [note if twins[model] == model else f"identical to {twins[model]}" for model in losses]
    return {"model": list(losses), "p_value": p_values, "included": ~(p_values < size), "note": notes}


def _elimination_p_values(losses: Floats, memory: int) -> Floats:
    """The p-value of each column. With a `memory` of 1, these are arch's with a circular bootstrap and seed 0.

    Blocks understate the variance of overlapping errors, and are few. So each pair's statistic is then the normal
    score of its Diebold-Mariano test, and the bootstrap only says how large the largest of such scores gets.
    """
    n, count = losses.shape
    first, second = np.triu_indices(count, 1)
    means = losses.mean(axis=0)
    gaps, errors = means[first] - means[second], _resampled_means(losses - means, block_length(n, memory))
    deviations, tiny = errors[first] - errors[second], 1e-14 * np.abs(gaps) + 1e-300
    spread = np.maximum(np.sqrt(np.mean(deviations**2, axis=1)), tiny)
    scores, simulated = np.abs(gaps) / spread, np.abs(deviations) / spread[:, None]
    if memory > 1:
        terms = cosine_terms(n, memory)
        parts = cosine_projections(losses, terms)
        spread = np.maximum(np.sqrt(np.mean((parts[:, first] - parts[:, second]) ** 2, axis=0) / n), tiny)
        scores = -special.ndtri(special.stdtr(terms, -np.abs(gaps) / spread))

    p_values, left, highest = np.ones(count), np.ones(count, dtype=bool), 0.0
    while left.sum() > 1:
        pairs = np.flatnonzero(left[first] & left[second])
        widest = pairs[scores[pairs].argmax()]
        highest = max(highest, float(np.mean(simulated[pairs].max(axis=0) > scores[widest])))
        worst = first[widest] if gaps[widest] > 0 else second[widest]
        p_values[worst], left[worst] = highest, False
    return p_values


def _resampled_means(values: Floats, block: int) -> Floats:
    """Shape (columns, resamples). The last block of a resample is cut so that it has the sample's length."""
    n, rest = len(values), len(values) % block or block
    starts = np.random.default_rng(0).integers(n, size=(REPLICATIONS, -(-n // block)))
    whole, last = np.ascontiguousarray(starts[:, :-1]), starts[:, -1]
    totals = np.cumulative_sum(np.concatenate([values, values[:block]]).T, axis=1, include_initial=True)
    sums = [(row[block:] - row[:-block])[whole].sum(axis=1) + row[last + rest] - row[last] for row in totals]
    return np.array(sums) / n
