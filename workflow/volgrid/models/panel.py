"""What a model of many assets receives, and the class that it extends."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from volgrid.core.arrays import Floats, Ints
from volgrid.core.lazy import derived
from volgrid.core.times import ONE_DAY, Times
from volgrid.models.base import Fit, History, Model

# An asset joins a panel once it has this many periods.
LEAST_PERIODS = 20


@dataclass(frozen=True)
class Panel(Mapping[str, History]):
    """Each asset's history by name, in an order that the names do not affect.

    Assets with the same entry in `markets` close together. `lengths` gives the length of each one's periods.
    """

    histories: Mapping[str, History]
    markets: Mapping[str, str | None]
    lengths: Mapping[str, np.timedelta64]

    def __getitem__(self, asset: str) -> History:
        return self.histories[asset]

    def __contains__(self, asset: object) -> bool:
        return asset in self.histories

    def __iter__(self) -> Iterator[str]:
        return iter(self.histories)

    def __len__(self) -> int:
        return len(self.histories)

    @cached_property
    def times(self) -> dict[str, Times]:
        return {asset: history.columns["time"].astype("datetime64[us]", copy=False) for asset, history in self.items()}

    def together(self, asset: str, other: str) -> bool:
        same_market = self.markets[asset] is not None and self.markets[asset] == self.markets[other]
        return asset == other or (same_market and self.lengths[asset] == self.lengths[other])

    def passed(self, asset: str) -> Times:
        """When each of an asset's periods is known to markets that close at other times."""
        return self.times[asset] + max(self.lengths[asset], ONE_DAY)

    def rows_passed(self, asset: str, time: np.datetime64) -> int:
        """How many of an asset's periods every market knows at this time."""
        return int(self.times[asset].searchsorted(time - max(self.lengths[asset], ONE_DAY), side="right"))

    def known_rows(self, asset: str, other: str) -> Ints:
        """For each row of `asset`, the last row of `other` that is known by then, or -1 until it has joined."""
        known = self.times[other] if self.together(asset, other) else self.passed(other)
        rows = np.searchsorted(known, self.times[asset], side="right") - 1
        return rows if asset == other else np.where(rows >= LEAST_PERIODS - 1, rows, -1)

    def as_known(self, asset: str, other: str, values: Floats) -> Floats:
        """`values` has one entry for each row of `other`. Returns the latest known at each row of `asset`, or NaN."""
        rows = self.known_rows(asset, other)
        return np.where(rows >= 0, values[rows], np.nan)

    def cut(self, rows: Mapping[str, slice]) -> "Panel":
        """Without the assets that have too few rows by then."""
        kept = [asset for asset in self if rows[asset].stop >= LEAST_PERIODS]
        return replace(self, histories=derived(self.histories, kept, lambda asset: self[asset][rows[asset]]))

    def only(self, asset: str) -> "Panel":
        return replace(self, histories={asset: self[asset]})


class PanelModel(Model):
    """A forecaster that learns from all of a study's assets at once."""

    family = "panel"

    refit_months: int = Field(
        12, ge=1, le=600, description="Calendar months between refits. This model does not use `refit_every`."
    )

    @property
    def min_periods(self) -> int | None:
        """The periods that a young asset needs for a forecast. None means the study's `min_train`."""
        return None

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        return [*super().stated_inputs(columns), "other assets"]

    def fit(self, panel: Panel, previous: Fit | None) -> Fit:  # type: ignore[override]
        """Fit on the periods that every market knows on the refit's date."""
        return Fit()

    def forecast(  # type: ignore[override]
        self, fit: Fit, panel: Panel, origins: Mapping[str, Ints]
    ) -> Mapping[str, Floats]:
        """Each asset's variance paths from its origins. For origin t, only another's `known_rows` may be used."""
        raise NotImplementedError(f"{type(self).__name__} must define forecast(fit, panel, origins)")


class IndependentRefits(PanelModel):
    """A panel model whose refits owe nothing to earlier ones, so that one pass over the assets serves many of them.

    The panel that it gets runs past the refits' dates, and it must itself keep to what each date knew.
    """

    fresh_every = 1

    def fit_all(self, panel: Panel, dates: Times) -> list[Fit]:
        raise NotImplementedError

    def summarise(self, panel: Panel) -> Any:
        """What one asset's forecasts need to know of the other assets. It must be small, and fit to be pickled."""
        raise NotImplementedError

    def forecast_each(
        self, fits: Sequence[Fit], dates: Times, summary: Any, panel: Panel, origins: Mapping[str, Ints]
    ) -> dict[str, Floats]:
        """Each origin uses the fit of the latest date that is not after it. `panel` may hold only these assets."""
        raise NotImplementedError
