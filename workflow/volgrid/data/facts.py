"""What tables and reports say of an asset's data."""

from dataclasses import dataclass

import pandas as pd

from volgrid.io.data_check import Currency


@dataclass(frozen=True)
class AssetFacts:
    """`files` maps file names to their SHA-256, and `data_hash` is a digest of the checked periods.

    `per_year` counts the periods in a recent year, and `per_year_at_start` those known at the first origin.
    `doubts` holds, for each estimator, the warnings that go with a forecast from the last period.
    `upcoming` has a sentence on each known event, with the step at which it falls, and `calendars` names those
    that hold events of this asset. `parts_read` names the sheet that was read, and what was not used.
    """

    name: str
    symbol: str
    market: str | None
    files: dict[str, str]
    data_hash: str
    periods: int
    first: pd.Timestamp
    last: pd.Timestamp
    test_start: pd.Timestamp
    intraday: bool
    per_year: float
    per_year_at_start: float
    doubts: dict[str, list[str]]
    upcoming: tuple[tuple[int, str], ...] = ()
    calendars: tuple[str, ...] = ()
    parts_read: str = ""
    currency: Currency | None = None
