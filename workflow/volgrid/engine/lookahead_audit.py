"""The look-ahead test: changing or removing what is not known at T must change no forecast made up to T."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import show_time
from volgrid.data.estimators import Estimator
from volgrid.data.series import variance_series
from volgrid.engine.harness import walk_forward
from volgrid.engine.lookahead_check import Peeking, with_another_future
from volgrid.engine.mixing import assemble
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.panel_harness import panel_of
from volgrid.engine.panel_training import panel_walks
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.models.panel import PanelModel

TESTED_ORIGINS = 300
OWN = ""


@dataclass(frozen=True)
class OtherAsset:
    """Another asset of a panel model. `together` says that it closes together with the tested one."""

    periods: pd.DataFrame
    together: bool = False


def find_lookahead(
    spec: ModelSpec,
    periods: pd.DataFrame,
    estimator: Estimator,
    window_spec: WindowSpec,
    others: Mapping[str, OtherAsset] | None = None,
) -> str | None:
    """What the model did wrong, or None. The test covers the first 300 origins after `min_train` periods."""
    others = others or {}
    markets = {OWN: "own"} | {name: "own" if other.together else None for name, other in others.items()}
    origins = variance_series(periods, estimator)["time"].iloc[window_spec.min_train - 1 :].iloc[:TESTED_ORIGINS]
    tables = {OWN: periods} | {name: other.periods for name, other in others.items()}
    tables = {name: table[table["time"] <= origins.iloc[-1]] for name, table in tables.items()}

    def paths(given: Mapping[str, pd.DataFrame]) -> Floats:
        series = {name: variance_series(t, estimator) for name, t in given.items() if len(t) > estimator.window}

        @cache
        def walk(leaf: ModelSpec) -> Walk:
            if isinstance(model := leaf.model, PanelModel):
                panel = panel_of(model, series, markets, estimator, window_spec.max_horizon)
                return panel_walks(model, panel, window_spec)[OWN]
            return walk_forward(model, series[OWN], estimator, window_spec)

        return assemble(spec, series[OWN], walk).walk.paths[window_spec.min_train - 1 - len(series[OWN]) :]

    def differing(a: Floats, b: Floats, count: int) -> Ints:
        tolerance = 1e-5 if any(leaf.trains_network for leaf in spec.leaves) else 1e-9
        return np.flatnonzero(~np.isclose(a[:count], b[:count], rtol=tolerance, atol=0).all(axis=1))

    try:
        whole = paths(tables)
    except Peeking as fault:
        return f"peeks: {fault}"
    # At a refit the model is handed the most periods that it must not use.
    refits = range(0, max(len(origins) - 1, 1), spec.refit_every)
    for origin, change in (
        (refits[len(refits) // 2], "removed"),
        (refits[-1], "changed"),
        (len(origins) // 3, "changed"),
    ):
        time, changed = origins.iloc[origin], {}
        for name, table in tables.items():
            known = int(table["time"].searchsorted(time, side="right" if markets[name] else "left"))
            changed[name] = (
                table.iloc[:known] if change == "removed" or not known else with_another_future(table, known - 1)
            )
        moved = differing(whole, paths(changed), origin + 1)
        if len(moved) and len(differing(whole, paths(tables), len(whole))):
            return "gives different forecasts on the same data, so it cannot be tested; seed its random numbers"
        if len(moved):
            elsewhere = ", and other markets' data of that date," if others else ""
            return (
                f"peeks: its forecast from {show_time(origins.iloc[moved[0]])} moved when the data after "
                f"{show_time(time)}{elsewhere} were {change}"
            )
    return None
