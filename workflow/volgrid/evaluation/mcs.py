"""The model confidence set of Hansen, Lunde and Nason (2011): the models that cannot be told apart from the best.

`slice_tables.py` calls it for each asset, estimator, horizon and tested loss, to fill the table `mcs`.
"""

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.evaluation.bootstrap import LossBootstrap
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.pair_tests import are_identical
from volgrid.works import Work

CONFIDENCE_SET = Work(
    "Hansen, P. R. and Lunde, A. and Nason, J. M.", 2011, "The model confidence set", "Econometrica", 79, "453-497"
)


def confidence_set(bootstrap: LossBootstrap) -> Columns:
    """Return the columns `model`, `p_value`, `included` and `note`, with a row for each model.

    The null hypothesis at each step is that all remaining models have the same expected loss. The statistic is the
    largest studentised difference in mean loss: between two models under `mcs_statistic: range`, or between a model
    and the average of all under `max`. Each step eliminates the worst model. A model is `included` unless its p-value
    is below `mcs_size`. Models with identical losses are tested as one, and share a p-value.
    """
    losses = bootstrap.losses
    models = list(losses)
    # Each model is represented by the first that has the same losses. Ordering by loss keeps names from mattering.
    representatives: dict[str, str] = {}
    for model in sorted(models, key=lambda name: losses[name].mean()):
        duplicates = (other for other in representatives.values() if are_identical(losses[other], losses[model]))
        representatives[model] = next(duplicates, model)
    distinct = np.array([models.index(model) for model in dict.fromkeys(representatives.values())])
    note = "there is no other model to test against" if len(distinct) == 1 else bootstrap.note
    p_values = np.full(len(models), np.nan) if note else _elimination_p_values(bootstrap, distinct)
    p_values = p_values[[models.index(representatives[model]) for model in models]]
    return {
        "model": models,
        "p_value": p_values,
        "included": ~(p_values < bootstrap.scoring.mcs_size),
        "note": [note if representatives[name] == name else f"identical to {representatives[name]}" for name in models],
    }


def _elimination_p_values(bootstrap: LossBootstrap, remaining: Ints) -> Floats:
    """Eliminate models until one is left, and give each the largest p-value of the steps up to its elimination.

    `remaining` has the positions of the models to test, from the lowest mean loss to the highest. The result has a
    value for every model of the bootstrap, which is 1 for those that were not eliminated.
    """
    p_values = np.ones(len(bootstrap.means))
    largest_p_value = 0.0
    is_range = bootstrap.scoring.mcs_statistic == "range"
    while len(remaining) > 1:
        unit_weights = np.eye(len(p_values))[remaining]
        better, worse = np.triu_indices(len(remaining), 1)
        weights = unit_weights[worse] - unit_weights[better] if is_range else unit_weights - unit_weights.mean(axis=0)
        statistics, null_draws, _ = bootstrap.contrasts(weights)
        null_maxima = (np.abs(null_draws) if is_range else null_draws).max(axis=0)
        largest_p_value = max(largest_p_value, float(np.mean(null_maxima > statistics.max())))
        worst = weights[statistics.argmax()].argmax()
        p_values[worst] = largest_p_value
        remaining = remaining[remaining != worst]
    return p_values
