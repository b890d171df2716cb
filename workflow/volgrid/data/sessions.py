"""The days on which a market trades, and which of them have closed.

A `market` that names an exchange takes its sessions from exchange_calendars. Any other is assumed to trade on every
weekday, since nothing says when it has a holiday.
"""

from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.core.arrays import Flags, Ints
from volgrid.core.times import ONE_DAY, Times

EVERY_DAY, WEEKDAYS = "1111111", "1111100"
# The years that an exchange's calendar is built for. Outside them, and its own limits, weekdays stand in.
FIRST_DAY, LAST_DAY = pd.Timestamp("1970-01-01"), pd.Timestamp("2040-12-31")
# An exchange's regular session is the median of this many, which follows a change in its hours.
REGULAR_SESSIONS = 21


@dataclass(frozen=True)
class Sessions:
    """A market's trading `days`, in order.

    `closes` holds each day's closing time in UTC, or NaT where no exchange calendar covers it. `shares` holds each
    session's length as a share of the regular one, which is below 1 on a half day.
    """

    days: Times
    closes: Times
    shares: NDArray[np.float64]

    def count(self, after: Times, through: Times) -> Ints:
        """The number of sessions after each day, up to and including the other."""
        return np.asarray(self._up_to(through) - self._up_to(after))

    def between(self, after: np.datetime64, through: np.datetime64) -> Times:
        """The sessions after one day, up to and including another."""
        return self.days[self._up_to(after) : self._up_to(through)]

    def is_known(self, days: Times | np.datetime64) -> Flags:
        """Whether an exchange calendar covers each day."""
        return np.asarray(~np.isnat(self.closes[self._up_to(days) - 1]))

    def share_of(self, days: Times) -> NDArray[np.float64]:
        """How long each day's session is, as a share of the regular one. It is 1 on a day without a session."""
        rows = self._up_to(days) - 1
        return np.where(self.days[rows] == days.astype("datetime64[D]"), self.shares[rows], 1.0)

    def next_to_close(self) -> np.datetime64:
        """The first session that has not closed yet. Without a closing time, a session ends with its day."""
        today, now = _clock()
        near = slice(self._up_to(today - 3 * ONE_DAY), None)
        is_open = np.where(np.isnat(self.closes[near]), self.days[near] >= today, self.closes[near] > now)
        return np.datetime64(self.days[near][is_open.argmax()])

    def unclosed(self, days: Times) -> Flags:
        """Whether the exchange's calendar shows each day's session to be under way, or about to begin.

        Later days are not flagged, since simulated prices may run into the future.
        """
        days, tomorrow = days.astype("datetime64[D]"), _clock()[0] + ONE_DAY
        return np.asarray((days >= self.next_to_close()) & (days <= tomorrow) & self.is_known(tomorrow))

    def is_under_way(self, day: np.datetime64) -> bool:
        """Whether the exchange trades on this day, and has not closed yet."""
        return bool(self.unclosed(self.between(day - ONE_DAY, day)).any())

    def is_holiday(self, day: np.datetime64) -> bool:
        """Whether the exchange's calendar shows it to be closed on this weekday."""
        is_weekday = np.is_busday(day.astype("datetime64[D]"))
        return bool(is_weekday and self.is_known(day) and not len(self.between(day - ONE_DAY, day)))

    def _up_to(self, days: Times | np.datetime64) -> Ints:
        return np.searchsorted(self.days, days.astype("datetime64[D]"), side="right")


@dataclass(frozen=True)
class AsOf:
    """When prices are judged. `day` is the day whose close an update expects; without it, the clock decides."""

    is_update: bool = False
    day: date | None = None

    def last_expected(self, sessions: Sessions) -> np.datetime64:
        """The last day for which the market's close should be in the files."""
        return np.datetime64(self.day) if self.day else sessions.next_to_close() - ONE_DAY


# Outside an update, no particular close is expected.
NOW = AsOf()


def _clock() -> tuple[np.datetime64, np.datetime64]:
    """This computer's date, and the time in UTC."""
    return np.datetime64(date.today()), pd.Timestamp.now("UTC").tz_localize(None).to_datetime64()


@cache
def exchange_code(market: str | None) -> str | None:
    """The code of the exchange that a market names, in any letter case, or None if it is only a label."""
    if not market:
        return None
    import exchange_calendars

    names = {name.upper(): name for name in exchange_calendars.get_calendar_names()} | {"US": "XNYS"}
    return exchange_calendars.resolve_alias(names[market.upper()]) if market.upper() in names else None


def closing_group(market: str | None) -> str | None:
    """A name that markets share if they close together, as `us`, `NYSE` and `XNYS` do."""
    return exchange_code(market) or market


def weekmask(days: Times) -> str:
    """The weekdays on which a market trades, as the first 60 of these days show."""
    return EVERY_DAY if np.mean(~np.is_busday(days[:60].astype("datetime64[D]"))) > 0.2 else WEEKDAYS


def sessions_of(market: str | None, mask: str = WEEKDAYS) -> Sessions:
    """The exchange's sessions or, if the market names none, every day of the week that `mask` allows."""
    code = exchange_code(market)
    return _exchange_sessions(code) if code else _plain_sessions(mask)


@cache
def _plain_sessions(mask: str) -> Sessions:
    days = np.arange("1800-01-01", "2200-01-01", dtype="datetime64[D]")
    days = days[np.is_busday(days, weekmask=mask)]
    return Sessions(days, np.full(len(days), np.datetime64("NaT", "us")), np.ones(len(days)))


@cache
def _exchange_sessions(code: str) -> Sessions:
    import exchange_calendars

    rules = type(exchange_calendars.get_calendar(code))
    first, last = max(rules.bound_min() or FIRST_DAY, FIRST_DAY), min(rules.bound_max() or LAST_DAY, LAST_DAY)
    calendar = rules(start=first, end=last)
    hours = (calendar.closes - calendar.opens).dt.total_seconds()
    regular = hours.rolling(REGULAR_SESSIONS, min_periods=1).median()
    plain = _plain_sessions(EVERY_DAY if code == "24/7" else WEEKDAYS)
    before, after = plain.days < np.datetime64(first), plain.days > np.datetime64(last)

    def extended(known: NDArray, others: NDArray) -> NDArray:
        return np.concatenate([others[before], known, others[after]])

    return Sessions(
        extended(calendar.sessions.to_numpy("datetime64[D]"), plain.days),
        extended(calendar.closes.to_numpy("datetime64[us]"), plain.closes),
        extended(np.minimum(hours / regular, 1).to_numpy(), plain.shares),
    )
