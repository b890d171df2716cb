"""The rules of a walk forward through time, and its result."""

from dataclasses import dataclass, field, replace

import numpy as np

from volgrid.core.arrays import Flags, Floats
from volgrid.models.base import Model, Schedule

# A saved fit must repeat the forecasts that it made to this tolerance, or it is not continued.
REPEAT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class WindowSpec:
    """The study's settings that a fit depends on. A `window` of None expands."""

    min_train: int = 750
    window: int | None = None
    max_horizon: int = 22

    def schedule(self, periods: int, model: Model) -> Schedule:
        origins, every = np.arange(self.min_train - 1, periods), model.refit_every
        ends = origins[::every]
        if model.refit_growth and len(ends):
            # The gap is the most whole intervals that the window's growth allows.
            gaps, kept = np.maximum(model.refit_growth * np.minimum(ends + 1, self.window or periods) // every, 1), [0]
            while (following := kept[-1] + int(gaps[kept[-1]])) < len(ends):
                kept.append(following)
            ends = ends[kept]
        starts = np.maximum(ends + 1 - self.window, 0) if self.window else np.zeros_like(ends)
        return Schedule(starts, ends, origins)


@dataclass(frozen=True)
class Refit:
    """The record of the fit on the window that ends at `row`. `in_sample` holds QLIKE by target kind and step."""

    row: int
    converged: bool = True
    note: str = ""
    parameters: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    in_sample: dict[str, list[float]] = field(default_factory=dict)
    is_sure: bool = True
    is_pretrained: bool = False


@dataclass(frozen=True)
class ProxyHistory:
    """Other assets' paths and returns, which stand before a young asset's own as its track record."""

    paths: Floats
    returns: Floats


@dataclass(frozen=True)
class Walk:
    """Paths from each of the series' last `len(paths)` periods, floored, with a record of the refits.

    Forecasts made elsewhere have NaN where they are missing, and with `holds_targets` their column h forecasts the
    study's target at horizon h, not step h.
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
    def last_fit_unsure(self) -> bool:
        return bool(self.records) and not max(reversed(self.records), key=lambda record: record.row).is_sure

    def after(self, earlier: "Walk", origins: int) -> "Walk":
        """With the first `origins` paths of an earlier walk before its own."""
        paths = np.concatenate([earlier.paths[:origins], self.paths])
        return replace(self, paths=paths, floored=np.concatenate([earlier.floored[:origins], self.floored]))

    def repeats(self, earlier: "Walk", origins: int) -> bool:
        """Whether its first `origins` paths are those of a saved walk. If not, that cannot be continued."""
        made = earlier.paths[:origins]
        return np.allclose(self.paths[: len(made)], made, rtol=REPEAT_TOLERANCE, atol=0)
