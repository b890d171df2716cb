"""Small records that describe an asset's checked data, without holding the data.

`run/loading.py` builds one `AssetFacts` for each asset. Planning, scoring, `volgrid update` and reports read these
records, and load a large frame only when they need it, by the digest (content hash) that the record gives.
"""

from dataclasses import dataclass

import pandas as pd

from volgrid.core.errors import Notice
from volgrid.data.rules import AuditRow
from volgrid.data.sessions import Sessions, closing_group, sessions_of
from volgrid.io.data_check import QuoteCurrency


@dataclass(frozen=True)
class SeriesFacts:
    """A description of an asset's variance series for one estimator."""

    # The digests of the whole series, and of its times alone.
    digest: str
    times_digest: str
    columns: tuple[str, ...]
    periods: int
    # The data warnings that go with a forecast from the last period.
    warnings: list[Notice]
    # Why no forecast of this series can be scored, if that is so.
    unscored_reason: Notice | None


@dataclass(frozen=True)
class AssetFacts:
    """A description of one asset that has passed the data check."""

    name: str
    # The symbol as the file spells it.
    symbol: str
    market: str | None
    # The SHA-256 of each source file, by file name.
    files: dict[str, str]
    # The digest of the checked periods.
    data_hash: str
    # Whether the periods have returns. A realized measure that comes alone has none.
    has_prices: bool
    # The number of periods, and the times of the first, the last, and the first whose forecast is scored.
    periods: int
    first: pd.Timestamp
    last: pd.Timestamp
    test_start: pd.Timestamp
    intraday: bool
    # The periods in a year, by recent data and by the data before the first forecast. Backtests of trading size their
    # positions with the initial count, to avoid look-ahead.
    periods_per_year: float
    initial_periods_per_year: float
    # By estimator: either its series, or the reason why it has none.
    series: dict[str, SeriesFacts]
    faults: dict[str, Notice]
    # The findings of the data check, as rows of the audit table and as notices.
    audit: list[AuditRow]
    notices: list[Notice]
    # Text that names the sheet that was read and the columns that were not used. It may be empty.
    parts_read: str
    # For each coming event: how many periods ahead it falls, and its notice.
    upcoming_events: list[tuple[int, Notice]]
    # The names of the study's event calendars that have events for this asset.
    event_calendars: tuple[str, ...]
    # The currency that a column of the file gives, if any.
    currency: QuoteCurrency | None
    # The digest of the table of corporate actions, or None if the prices needed no adjustment.
    actions_digest: str | None
    # Whether the file quotes closes, which valuing a quantity needs, rather than only returns.
    has_closes: bool
    # Whether the series was joined from futures contracts.
    has_contracts: bool
    # The positions of the periods whose return spans a gap.
    gap_rows: tuple[int, ...]
    # The usual time from one period to the next.
    spacing: pd.Timedelta
    # The weekdays on which the asset trades, as a NumPy week mask.
    weekmask: str
    # The time up to which the data are current. It is `last`, but later if a thinly traded asset has further rows
    # without a trade, and earlier if a frozen data feed has merely copied the last row.
    current_through: pd.Timestamp
    # Whether the study sets `end`, so that old data are intended.
    has_end: bool
    # This is set if the file has only closes, and the last one equals the one before.
    repeated_close: "RepeatedClose | None"
    # This is set if `volgrid update` suspects the newest row.
    provisional: "Provisional | None" = None

    @property
    def closing_group(self) -> str | None:
        """A name that the asset shares with all assets that close at the same time."""
        return closing_group(self.market)

    @property
    def last_fresh(self) -> pd.Timestamp:
        """The time of the last period that is not a copy of the period before, as a frozen data feed makes."""
        return min(self.last, self.current_through)

    @property
    def sessions(self) -> Sessions:
        return sessions_of(self.market, self.weekmask)

    @property
    def digests(self) -> list[str]:
        """The digests of all the frames that belong to this asset."""
        return [
            self.data_hash,
            *filter(None, [self.actions_digest]),
            *(series.digest for series in self.series.values()),
            *(self.provisional.without_row.digests if self.provisional else []),
        ]


@dataclass(frozen=True)
class RepeatedClose:
    """An asset's last close repeats the one before, which may be chance or a frozen feed."""

    # The time of the period whose close is repeated.
    original_time: pd.Timestamp
    # The share of the asset's recent periods whose close was unchanged.
    frequency: float


@dataclass(frozen=True)
class Provisional:
    """Why `volgrid update` suspects an asset's newest row, and the same asset read without that row."""

    notice: Notice
    without_row: AssetFacts
