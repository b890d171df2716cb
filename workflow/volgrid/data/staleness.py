"""Find the assets whose data are stale, in that they lack a session which their market has already closed.

`volgrid update`, the table of current forecasts and the valuation of portfolios all use these rules. A frozen feed,
which copies the last close into a new row, counts as stale too.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from volgrid.core.errors import PRICES_OUT_OF_DATE, Notice
from volgrid.core.times import DAY, Times, show_time
from volgrid.data.calendar import HABIT_ROWS
from volgrid.data.facts import AssetFacts, RepeatedClose
from volgrid.data.idle import MIN_CHANCE_PROBABILITY
from volgrid.data.sessions import AsOf

# A weekly or monthly row may be stamped at its period's start, so the next is only late after this many periods.
LOW_FREQUENCY_GRACE_PERIODS = 2


@dataclass(frozen=True)
class Staleness:
    """An asset's data end at `last`, before the session `expected`. Without a calendar, that day may be a holiday."""

    last: pd.Timestamp
    expected: pd.Timestamp
    has_calendar: bool

    @property
    def notice(self) -> Notice:
        evidence = "but the market traded on" if self.has_calendar else "and have no row for"
        text = f"The data end on {show_time(self.last)}, {evidence} {show_time(self.expected)}."
        return Notice(PRICES_OUT_OF_DATE, text, dates=(self.last,))


def find_repeated_close(periods: pd.DataFrame) -> RepeatedClose | None:
    """Describe an unchanged last close, in periods that have no high and low to show whether there was trading."""
    if "return" not in periods or "high" in periods or len(periods) < 2 or periods["return"].iloc[-1] != 0:
        return None
    return RepeatedClose(periods["time"].iloc[-2], float((periods["return"].tail(HABIT_ROWS) == 0).mean()))


def mark_frozen_feeds(assets: Mapping[str, AssetFacts]) -> dict[str, AssetFacts]:
    """Return the assets, with `current_through` moved back for those whose last row is a copy from a frozen feed.

    One unchanged close may be chance. It is a copy if all the assets of a market or a file that end on that date repeat
    their closes, and the product of their usual rates of repeating makes that too unlikely.
    """
    groups: dict[object, list[AssetFacts]] = defaultdict(list)
    for facts in assets.values():
        groups[facts.closing_group, facts.last].append(facts)
        groups[*facts.files, facts.last].append(facts)
    result = dict(assets)
    for group in groups.values():
        repeats = {facts.name: facts.repeated_close for facts in group if facts.repeated_close}
        probability = np.prod([repeat.frequency for repeat in repeats.values()])
        if len(repeats) == len(group) > 1 and probability < MIN_CHANCE_PROBABILITY:
            result |= {
                name: replace(assets[name], current_through=repeat.original_time) for name, repeat in repeats.items()
            }
    return result


def missed_sessions(facts: AssetFacts, through: np.datetime64) -> Times:
    """Return the sessions after the asset's data end, up to and including `through`, that have already closed."""
    is_low_frequency = facts.spacing > 2 * DAY
    grace = LOW_FREQUENCY_GRACE_PERIODS * facts.spacing if is_low_frequency else pd.Timedelta(0)
    missed = facts.sessions.between((facts.current_through + grace).to_datetime64(), through)
    return missed[~facts.sessions.unclosed(missed)]


def stale_assets(assets: Mapping[str, AssetFacts], as_of: AsOf) -> dict[str, Staleness]:
    """Find the assets that lack a session up to the newest date of any asset or, in an update, the expected close."""
    newest = max(facts.last for facts in assets.values()).to_datetime64().astype("datetime64[D]")
    stale = {}
    for name, facts in assets.items():
        through = max(newest, as_of.last_expected(facts.sessions)) if as_of.is_update else newest
        missed = missed_sessions(facts, through)
        if len(missed):
            has_calendar = bool(facts.sessions.has_calendar(missed[-1]))
            stale[name] = Staleness(facts.last_fresh, pd.Timestamp(missed[-1]), has_calendar)
    return stale
