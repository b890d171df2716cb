"""What is known of an asset's data once they are checked."""

from dataclasses import dataclass

import pandas as pd

from volgrid.data.rules import Finding
from volgrid.errors import Notice
from volgrid.io.data_check import Currency


@dataclass(frozen=True)
class SeriesFacts:
    """Of one estimator. `doubts` go with a forecast from the last period, and `unscored` says why none is scored."""

    digest: str
    columns: tuple[str, ...]
    periods: int
    doubts: list[Notice]
    unscored: Notice | None


@dataclass(frozen=True)
class AssetFacts:
    """`files` maps file names to their SHA-256, and `data_hash` is a digest of the checked periods.

    `per_year` counts the periods in a recent year, and `per_year_at_start` those known at the first origin.
    Each estimator is in `series`, or has in `faults` the reason that it is not.
    `audit` and `notices` are what the data check found, and `parts_read` names the sheet and what was not used.
    `upcoming` has the step of each known event, and `calendars` names those that hold events of this asset.
    `basis` is the digest of a frame that takes the closes back to those of the file, if they were adjusted.
    """

    name: str
    symbol: str
    market: str | None
    files: dict[str, str]
    data_hash: str
    has_prices: bool
    periods: int
    first: pd.Timestamp
    last: pd.Timestamp
    test_start: pd.Timestamp
    intraday: bool
    per_year: float
    per_year_at_start: float
    series: dict[str, SeriesFacts]
    faults: dict[str, Notice]
    audit: list[Finding]
    notices: list[Notice]
    parts_read: str
    upcoming: list[tuple[int, Notice]]
    calendars: tuple[str, ...]
    currency: Currency | None
    basis: str | None
    has_closes: bool
    has_contracts: bool

    @property
    def digests(self) -> list[str]:
        """Of all its frames."""
        return [self.data_hash, *filter(None, [self.basis]), *(own.digest for own in self.series.values())]
