"""Spreads: mixtures of assets whose moves all but cancel, such as a fund against its index, or a currency triangle.

Each asset's volatility forecast has an error of its own, which would pass for risk in such a mixture. So a book is
split. The part that lies in spreads is forecast from its own past returns, and the rest from the assets' forecasts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.winsorising import winsorise
from volgrid.models.smoothing import recurse
from volgrid.portfolio.risk.correlations import LEAST_EIGENVALUE, LEAST_SHOCKS
from volgrid.portfolio.risk.prices import sums_ahead
from volgrid.portfolio.risk.volatilities import Volatilities
from volgrid.risk.tails import last_renewal

# A spread keeps less than this share of its legs' variance, as two assets do whose correlation is above 1 less it.
TIGHT = 0.04
# An asset is a leg of the spreads if this share of it lies in them.
LEAST_LEG = 0.05
# A spread's variance: this share of a mean with this decay, and the rest of its window's mean. With each step ahead the
# share falls to this much of itself.
RECENT_SHARE, DECAY, PERSISTENCE = 0.7, 0.94, 0.97


@dataclass(frozen=True)
class SpreadPart:
    """The part of a book that lies in spreads, over one horizon.

    `returns` are the held assets' simple returns over that horizon from past origins, of shape (assets, origins), and
    `rescaling` takes each origin's to today's volatility.
    """

    projection: Floats
    weights: Floats
    returns: Floats
    rescaling: Floats

    @cached_property
    def scenarios(self) -> Floats:
        return self.weights @ self.returns * self.rescaling

    @cached_property
    def variance(self) -> float:
        return float(np.mean(self.scenarios**2))

    @property
    def slopes(self) -> Floats:
        """Shape (assets, origins): how each scenario changes with each of the book's weights."""
        return np.asarray(self.projection.T @ self.returns * self.rescaling)

    @property
    def covariances(self) -> Floats:
        """Of each held asset's part in the spreads with the book's."""
        return self.slopes @ self.scenarios / len(self.rescaling)


class Spreads:
    """Finds them from the last `window` periods, anew every few months, and keeps the last that it found."""

    def __init__(self, found: Volatilities, window: int) -> None:
        self.found, self.window = found, window
        self._last: tuple[bytes, int, Floats | None] = b"", 0, None
        self._returns: dict[int, Floats] = {}
        # Of the return after each origin, with a row for each asset.
        is_new = np.diff(found.prices.own_periods, axis=0, prepend=-1) > 0
        self._is_known = np.isfinite(found.returns[1:]).T.copy()
        self._is_priced = self._is_known & (is_new[:-1] & is_new[1:]).T

    def projection(self, held: Flags, origin: int) -> Floats | None:
        """The matrix that takes the held assets' weights to their part in spreads; None if there are no spreads."""
        renewal = int(last_renewal(np.array(origin), self.found.start))
        if self._last[:2] != (held.tobytes(), renewal):
            self._last = held.tobytes(), renewal, self._project(held, renewal)
        return self._last[2]

    def _project(self, held: Flags, renewal: int) -> Floats | None:
        origins = np.arange(max(renewal - self.window, 0), renewal)
        returns, variances = self._simple(held, origins, 1).T, self.found.next_period[origins][:, held]
        whole = np.isfinite(variances).all(axis=1) & self._priced(held, origins)
        if not 1 < held.sum() < whole.sum() or whole.sum() < LEAST_SHOCKS:
            return None
        # All assets are divided by one volatility, which keeps any exact relation among them.
        common = (variances[whole] / variances[whole].mean(axis=0)).mean(axis=1)
        returns = returns[whole] / np.sqrt(common)[:, None]
        sizes = np.sqrt(np.mean(returns**2, axis=0)).clip(min=1e-300)
        shares, mixtures = np.linalg.eigh((returns / sizes).T @ (returns / sizes) / len(returns))
        # Among many assets, chance alone lowers the smallest shares by this factor.
        tight = mixtures[:, shares < TIGHT * (1 - np.sqrt(held.sum() / len(returns))) ** 2]
        return tight @ tight.T * sizes / sizes[:, None] if tight.size else None

    def part(self, weights: Floats, origin: int, horizon: int, periods: Ints) -> SpreadPart | None:
        """`weights` span all assets. `periods` are past origins after which every held asset has a return."""
        held = weights != 0
        projection = self.projection(held, origin)
        if projection is None or len(periods) < LEAST_SHOCKS + horizon:
            return None
        return self._forecast(projection @ weights[held], projection, held, horizon, periods)

    def _forecast(
        self, part: Floats, projection: Floats, held: Flags, horizon: int, periods: Ints
    ) -> SpreadPart | None:
        """Of a mixture of the held assets that lies in spreads."""
        squares = winsorise((part @ self._simple(held, periods, 1)) ** 2 + 1e-300)
        usual, priced = squares.mean(), self._priced(held, periods, projection)
        recent = usual + (1 - DECAY) * recurse(np.concatenate([[0.0], squares[priced] - usual]), DECAY)
        recent = recent[np.concatenate([[0], priced.cumsum()])]
        variances = usual + _recent_share(horizon) * (recent - usual)
        # A spread's moves partly undo each other, so several periods are taken as they came, and not drawn one by one.
        starts = np.flatnonzero(periods[horizon - 1 :] - periods[: len(periods) - horizon + 1] == horizon - 1)
        if len(starts) < LEAST_SHOCKS:
            return None
        returns = self._simple(held, periods[starts], horizon)
        squares = (part @ returns) ** 2 / variances[starts]
        cut = np.divide(winsorise(squares + 1e-300), squares, out=np.ones(len(squares)), where=squares > 0)
        return SpreadPart(projection, part, returns, np.sqrt(variances[-1] / variances[starts] * cut))

    def _priced(self, held: Flags, origins: Ints, projection: Floats | None = None) -> Flags:
        """The returns with a new price of every leg at both ends, if they are most. Others only seem to move."""
        legs = np.flatnonzero(held)[slice(None) if projection is None else np.diag(projection) > LEAST_LEG]
        whole, priced = (np.asarray(flags[legs].all(axis=0))[origins] for flags in (self._is_known, self._is_priced))
        return np.asarray(priced if 2 * priced.sum() > whole.sum() else whole)

    def _simple(self, held: Flags, origins: Ints, horizon: int) -> Floats:
        if horizon not in self._returns:
            self._returns[horizon] = np.expm1(sums_ahead(self.found.returns, horizon))
        return self._returns[horizon][origins][:, held].T

    def respected_in(self, covariance: Floats, held: Flags, origin: int, horizon: int, periods: Ints) -> Floats:
        """The covariance per period, with that of the spreads taken from their own returns, as a book's is.

        The spreads are parted into mixtures whose returns are uncorrelated, and each gets the variance of `part`.
        """
        projection = self.projection(held, origin)
        if projection is None or len(periods) < LEAST_SHOCKS + horizon:
            return covariance
        directions, sizes, _ = np.linalg.svd(projection)
        basis = directions[:, sizes > 0.5]
        returns = basis.T @ self._simple(held, periods, 1)
        basis = basis @ np.linalg.eigh(returns @ returns.T)[1]
        parts = [self._forecast(mixture, projection, held, horizon, periods) for mixture in basis.T]
        if not all(parts):
            return covariance
        loadings = basis.T @ projection
        own = loadings.T * [part.variance / horizon for part in parts if part] @ loadings
        rest = np.eye(len(covariance)) - projection
        joined = rest.T @ covariance @ rest + own + LEAST_EIGENVALUE * np.diag(np.diag(covariance))
        return np.asarray((joined + joined.T) / 2)


def _recent_share(horizon: int) -> float:
    return RECENT_SHARE * float(np.mean(PERSISTENCE ** np.arange(horizon)))
