"""The model confidence set (Hansen, Lunde and Nason 2011), by arch."""

import numpy as np
import pandas as pd

from volgrid.evaluation.dm import TOO_FEW, identical

REPLICATIONS = 1000
MIN_BLOCKS = 5


def block_length(n: int, memory: int) -> int:
    """Blocks span twice the overlap of the targets, and grow with the sample."""
    return max(2 * memory, round(n ** (1 / 3)))


def confidence_set(losses: pd.DataFrame, memory: int, size: float) -> pd.DataFrame:
    """`model, p_value, included, note`, from one column of losses for each model.

    `memory` is the horizon plus the estimator's overlap.
    """
    from arch.bootstrap import MCS

    # arch fails on identical columns. Ordering by loss makes the result independent of names.
    twins: dict[str, str] = {}
    for model in losses.mean().sort_values().index:
        twins[model] = next(
            (t for t in twins.values() if identical(losses[t].to_numpy(), losses[model].to_numpy())), model
        )
    distinct, block = list(dict.fromkeys(twins.values())), block_length(len(losses), memory)
    if len(distinct) == 1:
        p_values, note = pd.Series(np.nan, distinct), "there is no other model to test against"
    elif len(losses) < MIN_BLOCKS * block:
        p_values, note = pd.Series(np.nan, distinct), TOO_FEW
    else:
        test = MCS(losses[distinct], size, reps=REPLICATIONS, block_size=block, bootstrap="circular", seed=0)
        test.compute()
        p_values, note = test.pvalues["Pvalue"], ""
    table = pd.DataFrame({"model": losses.columns, "p_value": [p_values[twins[model]] for model in losses]})
    notes = [note if twins[model] == model else f"identical to {twins[model]}" for model in losses]
    return table.assign(included=~(table["p_value"] < size), note=notes)
