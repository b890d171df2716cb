"""Find tight spreads, and forecast their risk from their own returns.

A spread is a combination of assets whose moves almost cancel, such as a fund against its index, or a triangle of
currency pairs. Each asset's volatility forecast has an error of its own, which would look like risk in a spread. So the
portfolio's weights are split. The part in spreads is forecast here, and the rest, the outright part, from the assets'
forecasts in `scenarios.py`. The covariance matrix gets the same treatment.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.winsorising import winsorise
from volgrid.models.smoothing import ar1_filter
from volgrid.portfolio.risk.aligned_variances import RISKMETRICS_DECAY, AlignedVariances
from volgrid.portfolio.risk.correlation_models import MIN_EIGENVALUE
from volgrid.portfolio.risk.correlations import MIN_SHOCKS
from volgrid.portfolio.risk.prices import sums_ahead
from volgrid.risk.tails import last_renewal

# A spread is an eigenvector of the correlation matrix with an eigenvalue below this. It keeps less than this share of
# its legs' variance, as two assets do whose correlation is above 0.96.
MAX_SPREAD_EIGENVALUE = 0.04
# An asset is a leg of the spreads if more than this share of a position in it is projected onto them. Smaller shares
# are estimation noise.
MIN_LEG_SHARE = 0.05
# A spread's next variance gives this weight to an exponentially weighted mean of its squared returns, with RiskMetrics'
# decay, and the rest to the mean of the whole window. A higher weight reacts sooner, but is noisier.
RECENT_WEIGHT = 0.7
# With each step ahead, the weight is multiplied by this, so that the forecast reverts to the window's mean.
RECENT_WEIGHT_PERSISTENCE = 0.97


@dataclass(frozen=True)
class SpreadPart:
    """The part of a portfolio that lies in spreads, with its historical scenarios over one horizon.

    Attributes
    ----------
    projection
        The matrix that takes the held assets' weights to their part in spreads.
    weights
        That part of each held asset's weight.
    asset_returns
        The held assets' simple returns over the horizon from past origins, with shape (assets, origins).
    rescaling
        For each of those origins, the factor that takes the spread's return to today's volatility.
    """

    projection: Floats
    weights: Floats
    asset_returns: Floats
    rescaling: Floats

    @cached_property
    def scenarios(self) -> Floats:
        """This part's simple return in each scenario, as a fraction of the portfolio's capital."""
        return self.weights @ self.asset_returns * self.rescaling

    @cached_property
    def variance(self) -> float:
        return float(np.mean(self.scenarios**2))

    @property
    def slopes(self) -> Floats:
        """The derivative of each scenario with respect to each whole weight, with shape (assets, origins)."""
        return np.asarray(self.projection.T @ self.asset_returns * self.rescaling)

    @property
    def covariances(self) -> Floats:
        """The covariance of each held asset's part in spreads with the portfolio's part in spreads."""
        return self.slopes @ self.scenarios / len(self.rescaling)


class SpreadModel:
    """Searches the last `window` periods for spreads among the held assets, and forecasts them.

    The search is repeated every few months, or when other assets are held. In all methods, `is_held` is a mask over all
    assets, and `past_origins` are earlier origins after which every held asset has a return.
    """

    def __init__(self, forecasts: AlignedVariances, window: int) -> None:
        self.forecasts = forecasts
        self.window = window
        self._last_search: tuple[bytes, int] | None = None
        self._last_projection: Floats | None = None
        self._returns_by_horizon: dict[int, Floats] = {}
        # The two masks have shape (assets, origins). They say whether there is a return after each origin, and whether
        # it is fresh: with a new price, not one kept over a holiday, at both ends.
        self._has_return = np.isfinite(forecasts.returns[1:]).T.copy()
        has_new_price = np.diff(forecasts.prices.return_counts, axis=0, prepend=-1) > 0
        self._has_fresh_return = self._has_return & (has_new_price[:-1] & has_new_price[1:]).T

    def split_off(self, weights: Floats, origin: int, horizon: int, past_origins: Ints) -> SpreadPart | None:
        """Return the part in spreads of `weights`, which span all assets. None if there is none, or too few data."""
        is_held = weights != 0
        projection = self._projection(is_held, origin)
        if projection is None or len(past_origins) < MIN_SHOCKS + horizon:
            return None
        return self._forecast(projection @ weights[is_held], projection, is_held, horizon, past_origins)

    def adjust_covariance(
        self, covariance: Floats, is_held: Flags, origin: int, horizon: int, past_origins: Ints
    ) -> Floats:
        """Adjust the held assets' covariance matrix per period, so that spreads get the variance of their own returns.

        The spreads are rotated into combinations with uncorrelated returns, and each is forecast as in `split_off`.
        """
        projection = self._projection(is_held, origin)
        if projection is None or len(past_origins) < MIN_SHOCKS + horizon:
            return covariance
        # The singular values of a projection are either 0 or at least 1.
        directions, singular_values, _ = np.linalg.svd(projection)
        basis = directions[:, singular_values > 0.5]
        basis_returns = basis.T @ self._simple_returns(is_held, past_origins, 1)
        basis = basis @ np.linalg.eigh(basis_returns @ basis_returns.T).eigenvectors
        parts = [self._forecast(weights, projection, is_held, horizon, past_origins) for weights in basis.T]
        if not all(parts):
            return covariance
        loadings = basis.T @ projection
        spread_covariance = loadings.T * [part.variance / horizon for part in parts if part] @ loadings
        outright = np.eye(len(covariance)) - projection
        adjusted = (
            outright.T @ covariance @ outright + spread_covariance + MIN_EIGENVALUE * np.diag(np.diag(covariance))
        )
        return np.asarray((adjusted + adjusted.T) / 2)

    def _projection(self, is_held: Flags, origin: int) -> Floats | None:
        """Return the matrix that the latest scheduled `_search` found. It is cached until the next search is due."""
        search_origin = int(last_renewal(np.array(origin), self.forecasts.first_origin))
        if self._last_search != (is_held.tobytes(), search_origin):
            self._last_search = is_held.tobytes(), search_origin
            self._last_projection = self._search(is_held, search_origin)
        return self._last_projection

    def _search(self, is_held: Flags, origin: int) -> Floats | None:
        """Return the matrix that takes the held assets' weights to their part in spreads, or None without spreads."""
        origins = np.arange(max(origin - self.window, 0), origin)
        variances = self.forecasts.next_variance[origins][:, is_held]
        usable = np.isfinite(variances).all(axis=1) & self._is_fresh(np.flatnonzero(is_held), origins)
        # A spread needs two assets, and the correlation matrix needs more periods than assets.
        if not 1 < is_held.sum() < usable.sum() or usable.sum() < MIN_SHOCKS:
            return None
        # All assets are divided by one common volatility, which preserves any exact relation among them.
        common_variance = (variances[usable] / variances[usable].mean(axis=0)).mean(axis=1)
        returns = self._simple_returns(is_held, origins, 1).T[usable] / np.sqrt(common_variance)[:, None]
        scales = np.sqrt(np.mean(returns**2, axis=0)).clip(min=1e-300)
        eigenvalues, eigenvectors = np.linalg.eigh((returns / scales).T @ (returns / scales) / len(returns))
        # Among many assets, chance alone lowers the smallest eigenvalues by this factor (the Marchenko-Pastur edge).
        sampling_factor = (1 - np.sqrt(is_held.sum() / len(returns))) ** 2
        spreads = eigenvectors[:, eigenvalues < MAX_SPREAD_EIGENVALUE * sampling_factor]
        return spreads @ spreads.T * scales / scales[:, None] if spreads.size else None

    def _forecast(
        self, weights: Floats, projection: Floats, is_held: Flags, horizon: int, past_origins: Ints
    ) -> SpreadPart | None:
        """Rescale the past returns of `weights`, which lie in spreads, to their present volatility."""
        squares = winsorise((weights @ self._simple_returns(is_held, past_origins, 1)) ** 2 + 1e-300)
        long_run = squares.mean()
        legs = np.flatnonzero(is_held)[np.diag(projection) > MIN_LEG_SHARE]
        is_fresh = self._is_fresh(legs, past_origins)
        recent = long_run + (1 - RISKMETRICS_DECAY) * ar1_filter(
            np.append(0.0, squares[is_fresh] - long_run), RISKMETRICS_DECAY
        )
        # `recent` and `variances` get a value for each past origin, and a last one for the present.
        recent = recent[np.append(0, is_fresh.cumsum())]
        recent_weight = RECENT_WEIGHT * float(np.mean(RECENT_WEIGHT_PERSISTENCE ** np.arange(horizon)))
        variances = long_run + recent_weight * (recent - long_run)
        # A spread's moves partly undo each other, so a scenario is an unbroken run of periods, not a random draw.
        run_lengths = past_origins[horizon - 1 :] - past_origins[: len(past_origins) - horizon + 1] + 1
        starts = np.flatnonzero(run_lengths == horizon)
        if len(starts) < MIN_SHOCKS:
            return None
        asset_returns = self._simple_returns(is_held, past_origins[starts], horizon)
        squared_shocks = (weights @ asset_returns) ** 2 / variances[starts]
        capping = np.divide(
            winsorise(squared_shocks + 1e-300), squared_shocks, out=np.ones(len(starts)), where=squared_shocks > 0
        )
        return SpreadPart(projection, weights, asset_returns, np.sqrt(variances[-1] / variances[starts] * capping))

    def _is_fresh(self, legs: Ints, origins: Ints) -> Flags:
        """Mark the origins whose next return has a new price of every leg at both ends.

        On one leg's holiday a spread only seems to move. If most origins lack such prices, any return is accepted.
        """
        has_return = np.asarray(self._has_return[legs].all(axis=0))[origins]
        is_fresh = np.asarray(self._has_fresh_return[legs].all(axis=0))[origins]
        return np.asarray(is_fresh if 2 * is_fresh.sum() > has_return.sum() else has_return)

    def _simple_returns(self, is_held: Flags, origins: Ints, horizon: int) -> Floats:
        """Return the held assets' simple returns over the horizon after each origin, with shape (assets, origins)."""
        if horizon not in self._returns_by_horizon:
            self._returns_by_horizon[horizon] = np.expm1(sums_ahead(self.forecasts.returns, horizon))
        return self._returns_by_horizon[horizon][origins][:, is_held].T
