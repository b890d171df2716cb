"""What is known of an asset's data once they are checked."""

from dataclasses import dataclass

import pandas as pd

from volgrid.core.errors import Notice
from volgrid.data.rules import Finding
from volgrid.data.sessions import Sessions, closing_group, sessions_of
from volgrid.io.data_check import Currency


@dataclass(frozen=True)
class SeriesFacts:
    """Of one estimator. `doubts` go with a forecast from the last period, and `unscored` says why none is scored.

    `digest` is of the whole series, and `times_digest` of its times alone.
    """

    digest: str
    times_digest: str
    columns: tuple[str, ...]
    periods: int
    warnings: list[Notice]
    unscored: Notice | None


@dataclass(frozen=True)
class AssetFacts:
    """`files` maps file names to their SHA-256, and `data_hash` is a digest of the checked periods.

    `per_year` counts the periods in a recent year, and `per_year_at_start` those known at the first origin.
    Each estimator is in `series`, or has in `faults` the reason that it is not.
    `audit` and `notices` are what the data check found, and `parts_read` names the sheet and what was not used.
    `upcoming` has the step of each known event, and `calendars` names those that hold events of this asset.
    `actions` is the digest of its table of corporate actions, if it has any.
    `gap_rows` are the periods whose return spans a gap, and `spacing` is the usual time from one period to the next.
    `weekmask` has the weekdays on which it trades. `last_seen` is `last`, but later for a thin asset's rows without
    a trade, and earlier if a frozen feed copied its last row.
    `has_end` says that the study ends it on purpose, and `repeat` that its last close equals the one before.
    In an update, `provisional` marks a doubtful newest row.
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
    periods_per_year: float
    per_year_at_start: float
    series: dict[str, SeriesFacts]
    faults: dict[str, Notice]
    audit: list[Finding]
    notices: list[Notice]
    parts_read: str
    upcoming: list[tuple[int, Notice]]
    calendars: tuple[str, ...]
    currency: Currency | None
    actions: str | None
    has_closes: bool
    has_contracts: bool
    gap_rows: tuple[int, ...]
    spacing: pd.Timedelta
    weekmask: str
    last_seen: pd.Timestamp
    has_end: bool
    repeat: "Repeat | None"
    provisional: "Provisional | None" = None

    @property
    def closing_group(self) -> str | None:
        """A name that it shares with the assets that close at the same time."""
        return closing_group(self.market)

    @property
    def last_new(self) -> pd.Timestamp:
        """The time of its last price that is no copy from a frozen feed."""
        return min(self.last, self.last_seen)

    @property
    def sessions(self) -> Sessions:
        return sessions_of(self.market, self.weekmask)

    @property
    def digests(self) -> list[str]:
        """Of all its frames."""
        own = [self.data_hash, *filter(None, [self.actions]), *(series.digest for series in self.series.values())]
        return own + (self.provisional.without.digests if self.provisional else [])


@dataclass(frozen=True)
class Repeat:
    """The last close is that of the period `since`. The asset repeats a close on this `share` of its recent periods."""

    since: pd.Timestamp
    share: float


@dataclass(frozen=True)
class Provisional:
    """Why an asset's newest row is doubted, and what the asset is `without` that row."""

    notice: Notice
    without: AssetFacts
