"""The contract of a model that learns from all of a study's assets at once.

Such a model extends `PanelModel` and receives a `Panel` in place of one `History`. Markets close at different times,
so the panel also says which of another asset's periods were known at each origin. docs/own-models.md has an example.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.core.lazy import derive_mapping
from volgrid.core.times import ONE_DAY, Times
from volgrid.models.base import Fit, History, Model

# An asset joins a panel once it has this many periods. Before that, its recent mean variance is mostly noise.
MIN_PANEL_PERIODS = 20


@dataclass(frozen=True)
class Panel(Mapping[str, History]):
    """A mapping from each asset's name to its history, in an order that does not depend on the names.

    Attributes
    ----------
    histories : mapping of str to History
        The assets' histories, which can cover different dates.
    markets : mapping of str to str or None
        Each asset's market. Assets of the same market close at the same time. None means that it is not known.
    period_lengths : mapping of str to timedelta64
        The length of each asset's periods, such as one day.
    """

    histories: Mapping[str, History]
    markets: Mapping[str, str | None]
    period_lengths: Mapping[str, np.timedelta64]

    def __getitem__(self, asset: str) -> History:
        return self.histories[asset]

    def __contains__(self, asset: object) -> bool:
        # The inherited method would load the history.
        return asset in self.histories

    def __iter__(self) -> Iterator[str]:
        return iter(self.histories)

    def __len__(self) -> int:
        return len(self.histories)

    @cached_property
    def times(self) -> dict[str, Times]:
        """The time of each period, by asset."""
        return {asset: history.columns["time"].astype("datetime64[us]", copy=False) for asset, history in self.items()}

    def close_together(self, asset: str, other: str) -> bool:
        """Return whether two assets' periods close at the same time, so that each may use the other's last period."""
        same_market = self.markets[asset] is not None and self.markets[asset] == self.markets[other]
        return asset == other or (same_market and self.period_lengths[asset] == self.period_lengths[other])

    def publication_times(self, asset: str) -> Times:
        """Return when each of an asset's periods is known in every market: one period later, and at least a day."""
        return self.times[asset] + max(self.period_lengths[asset], ONE_DAY)

    def published_row_count(self, asset: str, time: np.datetime64) -> int:
        """Return how many of an asset's periods are known in every market at this time."""
        return int(self.times[asset].searchsorted(time - max(self.period_lengths[asset], ONE_DAY), side="right"))

    def known_rows(self, asset: str, other: str) -> Ints:
        """For each row of `asset`, return the last row of `other` known by then, or -1 before `other` joins."""
        known_from = self.times[other] if self.close_together(asset, other) else self.publication_times(other)
        rows = np.searchsorted(known_from, self.times[asset], side="right") - 1
        return rows if asset == other else np.where(rows >= MIN_PANEL_PERIODS - 1, rows, -1)

    def as_known(self, asset: str, other: str, values: Floats) -> Floats:
        """Align a series of another asset with the rows of `asset`, without look-ahead.

        Parameters
        ----------
        asset : str
            The asset that is being forecast.
        other : str
            The asset that the values belong to.
        values : ndarray of shape (len(panel[other]),)
            One value for each row of `other`.

        Returns
        -------
        ndarray of shape (len(panel[asset]),)
            The latest value that was known at each row of `asset`, or NaN before `other` has joined the panel.
        """
        rows = self.known_rows(asset, other)
        return np.where(rows >= 0, values[rows], np.nan)

    def slice_rows(self, rows: Mapping[str, slice]) -> "Panel":
        """Return a panel of these rows of each asset, without the assets that have not joined by their last row."""
        joined = [asset for asset in self if rows[asset].stop >= MIN_PANEL_PERIODS]
        return replace(self, histories=derive_mapping(self.histories, joined, lambda asset: self[asset][rows[asset]]))

    def single_asset(self, asset: str) -> "Panel":
        """Return a panel of this asset alone."""
        return replace(self, histories={asset: self[asset]})


class PanelModel(Model):
    """A forecaster that learns from all of a study's assets at once.

    It is written like a `Model`, but `fit` and `forecast` receive a `Panel`. Assets have different trading days, so
    refits follow the calendar and not a count of periods.

    Parameters
    ----------
    refit_months : int, default 12
        The number of calendar months between refits. `refit_every` is not used.
    floor : float, default 0.1
        The lowest forecast, as a share of the asset's median positive variance of the last 250 periods.
    """

    family = "panel"

    refit_months: int = Field(
        default=12, ge=1, le=600, description="Calendar months between refits. This model does not use `refit_every`."
    )

    @property
    def min_periods(self) -> int | None:
        """The periods that a newly listed asset needs before it is forecast. None means the study's `min_train`."""
        return None

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        return [*super().stated_inputs(columns), "other assets"]

    def fit(self, panel: Panel, previous: Fit | None) -> Fit:  # type: ignore[override]
        """Estimate the model on all assets. The default estimates nothing.

        Parameters
        ----------
        panel : Panel
            The periods that are known in every market on the refit's date. All of them may be used.
        previous : Fit or None
            The last fit that converged, for a warm start, or None if there is none.

        Returns
        -------
        Fit
            One fit for the whole panel.
        """
        return Fit()

    def forecast(  # type: ignore[override]
        self, fit: Fit, panel: Panel, origins: Mapping[str, Ints]
    ) -> Mapping[str, Floats]:
        """Forecast the conditional mean of the estimator at every step from each asset's origins.

        Parameters
        ----------
        fit : Fit
            What `fit` returned.
        panel : Panel
            The periods up to the next refit. The path from an asset's row t may use its own rows up to t, and another
            asset's only as `Panel.as_known` gives them.
        origins : mapping of str to ndarray of int
            For each asset that is to be forecast, row numbers of its history.

        Returns
        -------
        mapping of str to ndarray of shape (len(origins[asset]), max_horizon)
            For each asset in `origins`, variances in squared log returns per period.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forecast(fit, panel, origins)")


class IndependentRefits(PanelModel):
    """A panel model whose refits do not depend on each other, so that one pass over the assets can make many of them.

    It defines the three methods below in place of `fit` and `forecast`. These methods let a large study train in one
    job and then forecast its assets in separate jobs. The panel that they receive runs past the dates of the refits,
    so the model itself must use only what was known on each date.
    """

    cold_start_every = 1

    def fit_all(self, panel: Panel, dates: Times) -> list[Fit]:
        """Return one fit for each date."""
        raise NotImplementedError

    def summarise(self, panel: Panel) -> Any:
        """Return what one asset's forecasts need to know of the other assets. It must be small and picklable."""
        raise NotImplementedError

    def forecast_each(
        self, fits: Sequence[Fit], dates: Times, summary: Any, panel: Panel, origins: Mapping[str, Ints]
    ) -> dict[str, Floats]:
        """Return each asset's forecasts, of shape (origins, max_horizon).

        An origin uses the fit of the latest date that is not after it. `summary` comes from `summarise`, since `panel`
        may hold only the assets in `origins`.
        """
        raise NotImplementedError
