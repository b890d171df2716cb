"""A model's track record: its paths beside the returns that followed, and what each origin knew of them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Floats, Ints, ahead
from volgrid.risk.dependence import Dependence, credibility, horizon_multiplier
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.windows import Windows

# A forecast of squared returns stands as it is while their ratio to it is within this many standard errors of 1.
# Further out, the bias is removed by a share that rises quickly to the whole.
TOLERATED_ERRORS = 2.5


class Scale(NamedTuple):
    """By origin: the bounded mean square of the past shocks, and what turns the path into a variance of returns.

    The mean square is NaN until there are `min_history` earlier origins.
    """

    mean_square: Floats
    factor: Floats


@dataclass(frozen=True)
class ForecastHistory:
    """Row t of `paths` is the forecast from origin t, and `returns[t]` the log return of that origin's own period.

    A return is NaN where it is not one period's, as across a halt. Nothing is learnt from it or tested on it.
    `is_close` says that the paths forecast squared returns, not a range or a realized measure. A measure that
    comes without prices has no `returns`, and stands as it is. The first `borrowed` rows are other assets'.
    `plain_factor` is the series' squared returns over its estimator, for a record too short to give a factor.
    """

    paths: Floats
    returns: Floats | None
    is_close: bool
    risk: RiskSettings
    borrowed: int = field(default=0, kw_only=True)
    last_fit_failed: bool = field(default=False, kw_only=True)
    last_fit_unsure: bool = field(default=False, kw_only=True)
    plain_factor: float = field(default=np.nan, kw_only=True)

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def shocks(self) -> Floats:
        """The return after each origin over its forecast volatility; NaN at the last."""
        return self.outcome(1) / np.sqrt(self.paths[:, 0])

    def covers(self, horizon: int) -> bool:
        """Whether every earlier origin has this many steps, as imported forecasts may not."""
        return bool(np.isfinite(self.paths[:-1, :horizon]).all())

    def outcome(self, horizon: int) -> Floats:
        """The log return over the `horizon` periods after each origin; NaN where they have not passed."""
        return np.asarray(ahead(self._known_returns, horizon).sum(axis=1))

    def realized(self, horizon: int) -> Floats:
        """The mean squared return over the same periods."""
        return np.asarray(ahead(self._known_returns**2, horizon).mean(axis=1))

    @property
    def _known_returns(self) -> Floats:
        return np.full(len(self), np.nan) if self.returns is None else self.returns

    def known(self, values: Floats, origins: Ints, delay: int) -> Windows:
        """For each origin, the latest values, each of which is known `delay` periods after its own origin."""
        ends = np.maximum(origins + 1 - delay, 0)
        return Windows(values, np.maximum(ends - self.risk.window, 0), ends)

    def scale(self, origins: Ints) -> Scale:
        """From the shocks before each origin. The last answer is kept, since every horizon asks for the same."""
        key = origins.tobytes()
        if key not in self._last_scale:
            self._last_scale.clear()
            self._last_scale[key] = self._scale(origins)
        return self._last_scale[key]

    @cached_property
    def _last_scale(self) -> dict[bytes, Scale]:
        return {}

    def _scale(self, origins: Ints) -> Scale:
        squares = self.known(self.shocks**2, origins, 1)
        counts, (mean, fourth) = np.maximum(squares.counts, 1), squares.bounded_moments()
        is_ready = (origins >= self.risk.min_history) & (2 * counts >= self.risk.min_history) & (mean > 0)
        mean_square = np.where(is_ready, mean, np.nan)
        if not self.is_close and self.returns is not None:
            return Scale(mean_square, mean_square)
        bias, error = np.log(mean_square), np.sqrt(np.maximum(fourth / mean_square**2 - 1, 0) / counts)
        believed = credibility(bias / np.maximum(error, 1e-12), TOLERATED_ERRORS)
        return Scale(mean_square, np.exp(np.nan_to_num(bias * believed)))

    def drift(self, origins: Ints) -> Floats:
        """The expected log return per period after each origin."""
        return self._dependence.drift[origins]

    def variance_ratio(self, origins: Ints, horizon: int) -> Floats:
        """The variance per period of the return over the horizon, divided by that of a single period's return."""
        ratio = self._dependence.variance_ratio(horizon)[origins]
        if (ratio == 1).all():
            return ratio
        return horizon_multiplier(ratio, self.drift(origins), self.variance(origins, horizon))

    @cached_property
    def _dependence(self) -> Dependence:
        """Of every origin, from the asset's own returns alone."""
        own = np.where(np.arange(len(self)) < self.borrowed, np.nan, self.shocks)
        return Dependence(self.known(own, np.arange(len(self)), 1), np.sqrt(self.paths[:, 0]))

    def variance(self, origins: Ints, horizon: int) -> Floats:
        """The expected mean of the squared close-to-close returns of the next `horizon` periods."""
        return self.scale(origins).factor * self.paths[origins, :horizon].mean(axis=1)
