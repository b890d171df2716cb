"""Which assets lack a session that they should have. Updates, outlooks and the report all ask here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from volgrid.core.errors import Notice
from volgrid.core.times import DAY, Times, show_time
from volgrid.data.facts import AssetFacts, Repeat
from volgrid.data.idle import MEMORY, UNLIKELY
from volgrid.data.sessions import AsOf

# A weekly or monthly row may be stamped at its period's start, so the next is only late after this many periods.
SLOW_PERIODS = 2


@dataclass(frozen=True)
class Staleness:
    """An asset's data end at `last`, before the session `expected`. Without a calendar, that day may be a holiday."""

    last: pd.Timestamp
    expected: pd.Timestamp
    has_calendar: bool

    @property
    def notice(self) -> Notice:
        end, day = show_time(self.last), show_time(self.expected)
        if self.has_calendar:
            return Notice("stopped", f"The data end on {end}, but the market traded on {day}.", dates=(self.last,))
        return Notice("stopped", f"The data end on {end}, and have no row for {day}.", dates=(self.last,))


def last_repeat(periods: pd.DataFrame) -> Repeat | None:
    """None unless the last period has closes alone, and its close is the one before."""
    if "return" not in periods or "high" in periods or len(periods) < 2 or periods["return"].iloc[-1] != 0:
        return None
    return Repeat(periods["time"].iloc[-2], float((periods["return"].tail(MEMORY) == 0).mean()))


def with_frozen_feeds(assets: Mapping[str, AssetFacts]) -> dict[str, AssetFacts]:
    """One unchanged close may be chance. If every asset of a market or a file repeats its close, the row is a copy."""
    groups: dict[object, list[AssetFacts]] = {}
    for facts in assets.values():
        groups.setdefault((facts.closing_group, facts.last), []).append(facts)
        groups.setdefault((*facts.files, facts.last), []).append(facts)
    frozen: dict[str, AssetFacts] = {}
    for group in groups.values():
        repeats = {facts.name: facts.repeat for facts in group if facts.repeat}
        if len(repeats) == len(group) > 1 and np.prod([repeat.share for repeat in repeats.values()]) < UNLIKELY:
            frozen |= {name: replace(assets[name], last_seen=repeat.since) for name, repeat in repeats.items()}
    return {**assets, **frozen}


def missed_sessions(facts: AssetFacts, through: np.datetime64) -> Times:
    """The sessions up to a day that have closed, and that come after the asset's last row."""
    due = facts.last_seen + (SLOW_PERIODS * facts.spacing if facts.spacing > 2 * DAY else pd.Timedelta(0))
    missed = facts.sessions.between(due.to_datetime64(), through)
    return missed[~facts.sessions.unclosed(missed)]


def stale_assets(assets: Mapping[str, AssetFacts], as_of: AsOf) -> dict[str, Staleness]:
    """Those that lack a session up to the newest date of any asset or, in an update, up to the expected close."""
    newest, stale = max(facts.last for facts in assets.values()).to_datetime64().astype("datetime64[D]"), {}
    for name, facts in assets.items():
        through = max(newest, as_of.last_expected(facts.sessions)) if as_of.is_update else newest
        if len(missed := missed_sessions(facts, through)):
            stale[name] = Staleness(facts.last_new, pd.Timestamp(missed[-1]), bool(facts.sessions.is_known(missed[-1])))
    return stale
