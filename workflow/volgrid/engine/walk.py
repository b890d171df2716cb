"""The window settings and the result of a walk, which is one model's walk-forward run on one series.

An origin is the last period that a forecast uses. The path from an origin holds one variance, in squared log returns
per period, for each of the steps 1..max_horizon after it.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from volgrid.core.arrays import Flags, Floats
from volgrid.models.base import Model
from volgrid.models.refit_schedule import Schedule

# A walk is resumed only if its saved fit reproduces the saved forecasts to this relative tolerance. That allows for the
# rounding of re-adjusted prices, but not for a fit whose state holds a price level that has since been rescaled.
REPRODUCTION_TOLERANCE = 1e-3


@dataclass(frozen=True)
class WindowSpec:
    """The settings of a study that decide which periods a model is trained on, and how far ahead it forecasts.

    Attributes
    ----------
    min_train
        The number of periods in the first training window. The last of them is the first origin.
    window
        The number of periods in a rolling window, or None for an expanding window.
    max_horizon
        The number of steps in a path.
    """

    min_train: int = 750
    window: int | None = None
    max_horizon: int = 22

    def schedule(self, periods: int, model: Model) -> Schedule:
        """Return the origins and the training windows of a series with this many periods.

        Refits are `model.refit_every` periods apart. With `model.refit_growth`, the gap widens to the largest multiple
        of `refit_every` that is at most `refit_growth` times the training window's length.
        """
        origins = np.arange(self.min_train - 1, periods)
        ends = origins[:: model.refit_every]
        if model.refit_growth:
            window_lengths = np.minimum(ends + 1, self.window or periods)
            multiples = np.maximum(model.refit_growth * window_lengths // model.refit_every, 1)
            chosen = []
            position = 0
            while position < len(ends):
                chosen.append(position)
                position += int(multiples[position])
            ends = ends[chosen]
        starts = np.maximum(ends + 1 - self.window, 0) if self.window else np.zeros_like(ends)
        return Schedule(starts, ends, origins)


@dataclass(frozen=True)
class Refit:
    """The diagnostics of one refit.

    Attributes
    ----------
    row
        The last row of the training window. A panel model's refits are numbered instead, until they go into an
        asset's `Walk`.
    converged
        Whether this attempt converged. If not, the other fields describe the last good fit, where there is one.
    note, parameters, is_pretrained
        These are copied from the model's `Fit`.
    curves
        The training curves. Only a walk's first refit keeps them.
    in_sample
        The QLIKE on the training window at each horizon, for the targets "point" and "mean". Most refits have none.
    is_reliable
        False if the model had too little data to learn from.
    """

    row: int
    converged: bool = True
    note: str = ""
    parameters: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    in_sample: dict[str, list[float]] = field(default_factory=dict)
    is_reliable: bool = True
    is_pretrained: bool = False


@dataclass(frozen=True)
class ProxyHistory:
    """Rescaled forecasts and returns of similar older assets, which supply past errors for a newly listed asset.

    `paths` has the shape (periods, max_horizon), and `returns` holds the log return of each of those periods.
    """

    paths: Floats
    returns: Floats


@dataclass(frozen=True)
class Walk:
    """One model's forecasts of one series, with the diagnostics of its refits.

    Attributes
    ----------
    paths
        The floored variance forecasts, of shape (origins, max_horizon). The origins are the series' last periods.
        Only imported forecasts have NaN, where their file has no row.
    floored
        Whether each forecast was raised to the floor or replaced.
    refits
        The number of scheduled refits.
    records
        The diagnostics of the refits. A model that forecasts all origins at once has them for only a few.
    holds_targets
        True for imported forecasts, whose column for h forecasts the study's target at horizon h, and not step h.
    proxy_history
        For a panel model's asset with a short history, the older assets' forecasts and returns that precede `paths`.
    last_fit_failed
        Whether the latest refit did not converge.
    inputs
        What the model forecast from, in the words of the table `specifications`.
    """

    paths: Floats
    floored: Flags
    refits: int = 0
    records: list[Refit] = field(default_factory=list)
    cpu_seconds: float = np.nan
    holds_targets: bool = False
    proxy_history: ProxyHistory | None = None
    last_fit_failed: bool = False
    inputs: tuple[str, ...] = ()

    @property
    def last_fit_unreliable(self) -> bool:
        """Whether the latest refit had too little data to learn from. Among refits on one row, the last counts."""
        return bool(self.records) and not max(reversed(self.records), key=lambda record: record.row).is_reliable

    def preceded_by(self, earlier: "Walk", origin_count: int) -> "Walk":
        """Return this walk with the first `origin_count` paths of the `earlier` walk put in front."""
        return replace(
            self,
            paths=np.concatenate([earlier.paths[:origin_count], self.paths]),
            floored=np.concatenate([earlier.floored[:origin_count], self.floored]),
        )

    def reproduces(self, earlier: "Walk", origin_count: int) -> bool:
        """Return whether this walk's first `origin_count` paths match a saved walk's."""
        saved_paths = earlier.paths[:origin_count]
        return np.allclose(self.paths[: len(saved_paths)], saved_paths, rtol=REPRODUCTION_TOLERANCE, atol=0)
