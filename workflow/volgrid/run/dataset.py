"""A study's checked data: what is known of each asset, its periods and variance series, and the portfolios.

`loading` builds a `Dataset`. The models, the tables and the portfolios then read their prices through it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pandas as pd

from volgrid.core.errors import Notice, VolgridError, prefix_errors
from volgrid.data.facts import AssetFacts
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio


class FrameStore(Protocol):
    """A place that keeps frames by the digest of their content: a dictionary, or a folder on disk."""

    def __getitem__(self, key: str, /) -> pd.DataFrame: ...

    def __setitem__(self, key: str, frame: pd.DataFrame, /) -> None: ...


@dataclass(frozen=True)
class RefusedAsset:
    """An asset whose data cannot be used, with the `notices` that say why.

    `usable_start` is the asset up to its first fault. A panel model still learns from that part, so that a new bad bar
    does not change the other assets' past forecasts.
    """

    name: str
    symbol: str
    notices: tuple[Notice, ...]
    usable_start: AssetFacts | None = None

    @property
    def reason(self) -> str:
        return str(VolgridError(*self.notices))


@dataclass(frozen=True)
class Dataset:
    """The data of one study.

    Attributes
    ----------
    assets, refused
        The usable assets, and the assets whose data cannot be used, by name.
    frames
        The assets' periods, variance series and corporate actions, under the digests that `assets` give.
    asset_count
        The number of the study's assets, including the refused assets. The method `only` leaves it unchanged.
    longest_series
        By estimator, the most periods that any asset has. `only` leaves it unchanged too.
    failed_downloads
        A warning for each asset that uses an earlier download, because a new download failed.
    unread_portfolios
        The reason for each portfolio that is missing from `portfolios`.
    """

    assets: dict[str, AssetFacts]
    refused: dict[str, RefusedAsset]
    portfolios: dict[str, Portfolio]
    frames: FrameStore
    asset_count: int
    longest_series: dict[str, int]
    failed_downloads: dict[str, Notice] = field(default_factory=dict)
    unread_portfolios: dict[str, Notice] = field(default_factory=dict)

    def require_all_portfolios(self) -> None:
        """Raise the fault of the first portfolio that could not be read, if there is one."""
        for name, notice in self.unread_portfolios.items():
            with prefix_errors(f"portfolio {name}"):
                raise VolgridError(notice)

    def periods(self, asset: str) -> pd.DataFrame:
        """Return an asset's checked periods, one to a row. For a refused asset, raise the reason."""
        if asset in self.refused:
            raise VolgridError(*self.refused[asset].notices)
        return self.frames[self.assets[asset].data_hash]

    def series(self, asset: str, estimator: str) -> pd.DataFrame:
        """Return an asset's variance series under an estimator, which is what the models receive."""
        return self.frames[self.assets[asset].series[estimator].digest]

    def returns(self, asset: str) -> pd.Series:
        """Return an asset's log returns by time, with NaN for any that spans a gap in the data."""
        periods = self.periods(asset)
        if "return" not in periods:
            raise VolgridError("it has no prices, and so no returns")
        returns = periods["return"].to_numpy(copy=True)
        returns[list(self.assets[asset].gap_rows)] = np.nan
        return pd.Series(returns, periods["time"].to_numpy().copy())

    def closes(self, asset: str) -> pd.DataFrame:
        """Return an asset's closes by time, in three columns.

        `adjusted` is adjusted for corporate actions, and `quoted` is the price as it was quoted on the day. `shares` is
        the number of shares into which one share of the first day has split.
        """
        periods = self.periods(asset)
        actions_key = self.assets[asset].actions_digest
        actions = self.frames[actions_key] if actions_key else pd.DataFrame(1.0, periods.index, ["basis", "split"])
        closes = {
            "adjusted": periods["close"],
            "quoted": periods["close"] * actions["basis"],
            "shares": actions["split"].cumprod(),
        }
        return pd.DataFrame(closes).set_axis(periods["time"].to_numpy().copy())

    def panel_assets(self, estimator: str) -> dict[str, AssetFacts]:
        """Return the assets that a panel model learns from, including the usable starts of refused assets."""
        usable_starts = {name: refused.usable_start for name, refused in self.refused.items() if refused.usable_start}
        return {name: facts for name, facts in (self.assets | usable_starts).items() if estimator in facts.series}

    def only(self, asset: str) -> "Dataset":
        """Return the dataset of one asset, with its frames in memory, so that it can be sent to another process."""
        facts = self.assets[asset]
        frames = {key: self.frames[key] for key in facts.digests}
        return replace(self, assets={asset: facts}, refused={}, portfolios={}, unread_portfolios={}, frames=frames)


def frame_keys(assets: Iterable[AssetFacts | RefusedAsset]) -> list[str]:
    """Return the digests of all the frames that these assets keep in a `FrameStore`."""
    usable = [asset.usable_start if isinstance(asset, RefusedAsset) else asset for asset in assets]
    return [key for facts in usable if facts for key in facts.digests]
