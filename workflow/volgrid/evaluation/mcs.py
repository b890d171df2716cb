"""The model confidence set."""

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.evaluation.bootstrap import Resampled
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.pair_tests import identical
from volgrid.works import Work

CONFIDENCE_SET = Work(
    "Hansen, P. R. and Lunde, A. and Nason, J. M.", 2011, "The model confidence set", "Econometrica", 79, "453-497"
)


def confidence_set(sample: Resampled) -> Columns:
    """`model, p_value, included, note`."""
    # Ordering by loss makes the result independent of names.
    losses, models, twins = sample.losses, list(sample.losses), dict[str, str]()
    for model in sorted(losses, key=lambda name: losses[name].mean()):
        twins[model] = next((twin for twin in twins.values() if identical(losses[twin], losses[model])), model)
    distinct = np.array([models.index(model) for model in dict.fromkeys(twins.values())])
    note = "there is no other model to test against" if len(distinct) == 1 else sample.note
    found = np.full(len(models), np.nan) if note else _elimination_p_values(sample, distinct)
    p_values = found[[models.index(twins[model]) for model in models]]
    notes = [note if twins[model] == model else f"identical to {twins[model]}" for model in models]
    return {"model": models, "p_value": p_values, "included": ~(p_values < sample.scoring.mcs_size), "note": notes}


def _elimination_p_values(sample: Resampled, left: Ints) -> Floats:
    """By model. `left` are the models to test, from the lowest loss to the highest."""
    p_values, highest, is_range = np.ones(len(sample.means)), 0.0, sample.scoring.mcs_statistic == "range"
    while len(left) > 1:
        own, (better, worse) = np.eye(len(p_values))[left], np.triu_indices(len(left), 1)
        weights = own[worse] - own[better] if is_range else own - own.mean(axis=0)
        scores, errors, _ = sample.contrasts(weights)
        highest = max(highest, float(np.mean((np.abs(errors) if is_range else errors).max(axis=0) > scores.max())))
        worst = weights[scores.argmax()].argmax()
        p_values[worst], left = highest, left[left != worst]
    return p_values
