"""`ForecastHistory`: one model's forecasts of one asset, beside the returns that followed them.

An *origin* is the last period that a forecast uses, and a *path* is its forecast of the variance of each later period.
A *shock* is a return divided by its forecast volatility. The rest of the package builds intervals, VaR and ES from the
shocks. Methods take `origins` as ascending row numbers, and estimate at each origin from only the shocks that were
known by then. `horizon_return` and `realized` give the outcomes.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Floats, Ints, future_windows
from volgrid.risk.dependence import ReturnDependence, random_share, shrinkage_weight
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.windows import Windows

# A forecast of squared returns is left as it is while its bias is within this many standard errors, since correcting
# an unbiased model would only add noise. Further out, the share that is removed rises quickly to the whole.
BIAS_T_THRESHOLD = 2.5


class ShockScale(NamedTuple):
    """How large the past shocks were, at each origin."""

    # Their winsorised mean square, or NaN until there are `min_history` earlier origins.
    mean_square: Floats
    # The multiplier that turns the model's forecast into a variance of close-to-close returns.
    close_to_close_scale: Floats


@dataclass(frozen=True)
class ForecastHistory:
    """A model's forecasts from successive origins, and the asset's returns.

    Attributes
    ----------
    paths
        Shape (origins, steps). Row t holds the variances that were forecast for periods t + 1, t + 2 and so on.
    returns
        The log return of each origin's own period. It is NaN where the return spans more than one period, as across a
        halt, and is then neither learnt from nor tested. A realized measure that comes without prices has None.
    is_close
        Whether the paths forecast squared returns, and not a range or a realized measure, which miss part of a day.
    risk
        The study's risk settings.
    proxy_rows
        How many of the first rows are rescaled forecasts and returns of similar older assets. They lengthen the history
        of a newly listed asset.
    last_fit_failed
        Whether the latest fit did not converge, so that earlier parameters were used.
    last_fit_unreliable
        Whether the model reported that its latest fit had too little to learn from.
    fallback_scale
        The series' mean squared return divided by the mean of its variance estimator. It replaces
        `close_to_close_scale` while there are too few shocks.
    """

    paths: Floats
    returns: Floats | None
    is_close: bool
    risk: RiskSettings
    _: KW_ONLY
    proxy_rows: int = 0
    last_fit_failed: bool = False
    last_fit_unreliable: bool = False
    fallback_scale: float = np.nan

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def shocks(self) -> Floats:
        """The return after each origin over its forecast volatility. The last is NaN."""
        return self.horizon_return(1) / np.sqrt(self.paths[:, 0])

    def covers(self, horizon: int) -> bool:
        """Whether every origin before the last has a forecast for this many steps. Imported forecasts may not."""
        return bool(np.isfinite(self.paths[:-1, :horizon]).all())

    def horizon_return(self, horizon: int) -> Floats:
        """Return the log return over the `horizon` periods after each origin, or NaN where they have not passed."""
        return np.asarray(future_windows(self._returns_or_nan, horizon).sum(axis=1))

    def realized(self, horizon: int) -> Floats:
        """Return the mean squared return over the `horizon` periods after each origin."""
        return np.asarray(future_windows(self._returns_or_nan**2, horizon).mean(axis=1))

    @property
    def _returns_or_nan(self) -> Floats:
        return np.full(len(self), np.nan) if self.returns is None else self.returns

    def known_windows(self, values: Floats, origins: Ints, delay: int) -> Windows:
        """Return the latest `risk.window` values that each origin knew, if values[t] is known at t + `delay`."""
        ends = np.maximum(origins + 1 - delay, 0)
        return Windows(values, np.maximum(ends - self.risk.window, 0), ends)

    def scale(self, origins: Ints) -> ShockScale:
        """Return the scale of the shocks before each origin. The last result is cached, as each horizon asks for it."""
        key = origins.tobytes()
        if key not in self._scale_cache:
            self._scale_cache.clear()
            self._scale_cache[key] = self._estimate_scale(origins)
        return self._scale_cache[key]

    @cached_property
    def _scale_cache(self) -> dict[bytes, ShockScale]:
        return {}

    def _estimate_scale(self, origins: Ints) -> ShockScale:
        squared_shocks = self.known_windows(self.shocks**2, origins, delay=1)
        counts = np.maximum(squared_shocks.counts, 1)
        second_moment, fourth_moment = squared_shocks.winsorised_moments()
        # Up to half of the shocks may be missing.
        is_ready = (origins >= self.risk.min_history) & (2 * counts >= self.risk.min_history) & (second_moment > 0)
        mean_square = np.where(is_ready, second_moment, np.nan)
        if not self.is_close and self.returns is not None:
            return ShockScale(mean_square, close_to_close_scale=mean_square)
        # A forecast of squared returns is corrected only for a significant bias. Without returns, the scale is 1.
        log_bias = np.log(mean_square)
        standard_error = np.sqrt(np.maximum(fourth_moment / mean_square**2 - 1, 0) / counts)
        weight = shrinkage_weight(log_bias / np.maximum(standard_error, 1e-12), BIAS_T_THRESHOLD)
        return ShockScale(mean_square, close_to_close_scale=np.exp(np.nan_to_num(log_bias * weight)))

    def variance(self, origins: Ints, horizon: int) -> Floats:
        """Return the expected mean of the squared close-to-close returns of the next `horizon` periods."""
        return self.scale(origins).close_to_close_scale * self.paths[origins, :horizon].mean(axis=1)

    def drift(self, origins: Ints) -> Floats:
        """Return the expected log return per period after each origin, which is 0 for most assets."""
        return self._dependence.drift[origins]

    def variance_ratio(self, origins: Ints, horizon: int) -> Floats:
        """Return the factor by which autocorrelation multiplies `variance` over the horizon, which is usually 1."""
        ratio = self._dependence.variance_ratio(horizon)[origins]
        if (ratio == 1).all():
            return ratio
        # Autocorrelation does not act on the part of the squared return that is drift.
        share = np.nan_to_num(random_share(self.drift(origins), self.variance(origins, horizon)), nan=1.0)
        return np.asarray(1 + (ratio - 1) * share)

    @cached_property
    def _dependence(self) -> ReturnDependence:
        """The drift and autocorrelation at every origin. Proxy rows are left out, as they are other assets'."""
        origins = np.arange(len(self))
        asset_shocks = np.where(origins < self.proxy_rows, np.nan, self.shocks)
        return ReturnDependence(self.known_windows(asset_shocks, origins, delay=1), np.sqrt(self.paths[:, 0]))
