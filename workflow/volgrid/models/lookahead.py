"""The look-ahead test: changing or removing the data after T must change no forecast made up to T."""

import numpy as np
import pandas as pd

from volgrid.arrays import Floats, Ints
from volgrid.data.estimators import Estimator
from volgrid.data.series import variance_series
from volgrid.models.entrants import Entrant, assemble
from volgrid.models.harness import walk_forward
from volgrid.models.peeking import Peeking, with_another_future
from volgrid.models.walk import Protocol
from volgrid.times import show_time

TESTED_ORIGINS = 300


def find_lookahead(entrant: Entrant, periods: pd.DataFrame, estimator: Estimator, protocol: Protocol) -> str | None:
    """What the model did wrong, or None. The test covers its first 300 origins."""

    def paths(table: pd.DataFrame) -> Floats:
        series = variance_series(table, estimator)
        return assemble(entrant, series, lambda leaf: walk_forward(leaf.model, series, estimator, protocol)).walk.paths

    def differing(a: Floats, b: Floats, count: int) -> Ints:
        tolerance = 1e-5 if any(leaf.family == "network" for leaf in entrant.leaves) else 1e-9
        return np.flatnonzero(~np.isclose(a[:count], b[:count], rtol=tolerance, atol=0).all(axis=1))

    origins = variance_series(periods, estimator)["time"].iloc[protocol.min_train - 1 :].iloc[:TESTED_ORIGINS]
    periods = periods[periods["time"] <= origins.iloc[-1]]
    try:
        whole = paths(periods)
    except Peeking as fault:
        return f"peeks: {fault}"
    # At a refit the model is handed the most periods that it must not use.
    refits = range(0, max(len(origins) - 1, 1), entrant.refit_every)
    for origin, change in (
        (refits[len(refits) // 2], "removed"),
        (refits[-1], "changed"),
        (len(origins) // 3, "changed"),
    ):
        last = int(periods["time"].searchsorted(origins.iloc[origin]))
        changed = periods.iloc[: last + 1] if change == "removed" else with_another_future(periods, last)
        moved = differing(whole, paths(changed), origin + 1)
        if len(moved) and len(differing(whole, paths(periods), len(whole))):
            return "gives different forecasts on the same data, so it cannot be tested; seed its random numbers"
        if len(moved):
            return (
                f"peeks: its forecast from {show_time(origins.iloc[moved[0]])} moved when the data after "
                f"{show_time(origins.iloc[origin])} were {change}"
            )
    return None
