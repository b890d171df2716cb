"""The full test for look-ahead: changing or removing what is not known at T must change no forecast made up to T.

`volgrid audit` and the tests of the built-in models call `find_lookahead`. The quick check in `lookahead_check` only
repeats forecasts. This test repeats whole walks (walk-forward runs), so it also covers the fits, the floors and the
weights of a composite model. A `leaf` is a model, or a part of a composite model, that is walked itself.
"""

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
from volgrid.engine.lookahead_check import LookaheadError, with_changed_future
from volgrid.engine.mixing import assemble_forecasts
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.panel_harness import build_panel
from volgrid.engine.panel_training import panel_walks
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.models.panel import PanelModel

# The test covers this many first origins. They span several refits, and are few enough to be walked four times.
TESTED_ORIGINS = 300
# The relative change that a forecast may show. Networks compute in single precision.
TOLERANCE = 1e-9
NETWORK_TOLERANCE = 1e-5
# The tested asset's name in the panel. No real asset can have it.
TESTED_ASSET = ""


@dataclass(frozen=True)
class OtherAsset:
    """An asset that a panel model sees beside the tested asset, and whether both close at the same time."""

    periods: pd.DataFrame
    closes_together: bool = False


def find_lookahead(
    spec: ModelSpec,
    periods: pd.DataFrame,
    estimator: Estimator,
    window_spec: WindowSpec,
    others: Mapping[str, OtherAsset] | None = None,
) -> str | None:
    """Test a model on one asset's `periods`. Return a phrase that says what it did wrong, or None if it passes."""
    others = others or {}
    # Assets with the same market name close together. None stands for a market of the asset's own.
    markets = {TESTED_ASSET: "same"} | {
        name: "same" if other.closes_together else None for name, other in others.items()
    }
    origin_times = variance_series(periods, estimator)["time"].iloc[window_spec.min_train - 1 :].iloc[:TESTED_ORIGINS]
    original = {TESTED_ASSET: periods} | {name: other.periods for name, other in others.items()}
    original = {name: table[table["time"] <= origin_times.iloc[-1]] for name, table in original.items()}
    tolerance = NETWORK_TOLERANCE if any(leaf.trains_network for leaf in spec.leaves) else TOLERANCE

    def paths_on(tables: Mapping[str, pd.DataFrame]) -> Floats:
        """Walk the model on each asset's periods, and return the tested asset's paths from `min_train` on."""
        series = {
            name: variance_series(table, estimator) for name, table in tables.items() if len(table) > estimator.window
        }

        @cache
        def walk_of(leaf: ModelSpec) -> Walk:
            model = leaf.model
            if isinstance(model, PanelModel):
                panel = build_panel(model, series, markets, estimator, window_spec.max_horizon)
                return panel_walks(model, panel, window_spec)[TESTED_ASSET]
            return walk_forward(model, series[TESTED_ASSET], estimator, window_spec)

        paths = assemble_forecasts(spec, series[TESTED_ASSET], walk_of).walk.paths
        return paths[window_spec.min_train - 1 - len(series[TESTED_ASSET]) :]

    def moved_origins(tables: Mapping[str, pd.DataFrame], origin_count: int) -> Ints:
        """Return which of the first `origin_count` origins get other forecasts from these periods than before."""
        is_same = np.isclose(original_paths[:origin_count], paths_on(tables)[:origin_count], rtol=tolerance, atol=0)
        return np.flatnonzero(~is_same.all(axis=1))

    try:
        original_paths = paths_on(original)
    except LookaheadError as error:
        return f"peeks: {error}"
    # Two of the three trials are at a refit, where the model is handed the most periods that it must not use.
    refit_origins = range(0, max(len(origin_times) - 1, 1), spec.refit_every)
    for origin, change in (
        (refit_origins[len(refit_origins) // 2], "removed"),
        (refit_origins[-1], "changed"),
        (len(origin_times) // 3, "changed"),
    ):
        time = origin_times.iloc[origin]
        altered = {}
        for name, table in original.items():
            # Another market's row of the same date is not yet known.
            known_rows = int(table["time"].searchsorted(time, side="right" if markets[name] else "left"))
            is_cut = change == "removed" or not known_rows
            altered[name] = table.iloc[:known_rows] if is_cut else with_changed_future(table, known_rows - 1)
        moved = moved_origins(altered, origin + 1)
        if len(moved) and len(moved_origins(original, len(original_paths))):
            return "gives different forecasts on the same data, so it cannot be tested; seed its random numbers"
        if len(moved):
            elsewhere = ", and other markets' data of that date," if others else ""
            return (
                f"peeks: its forecast from {show_time(origin_times.iloc[moved[0]])} moved when the data after "
                f"{show_time(time)}{elsewhere} were {change}"
            )
    return None
