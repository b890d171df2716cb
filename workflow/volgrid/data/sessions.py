"""Market calendars: the days on which a market trades (its sessions), and which of them have closed.

An asset's `market` setting may name an exchange, whose sessions then come from the library exchange_calendars. Any
other market is assumed to have no holidays. The data check uses sessions to tell a holiday from missing data and to
drop an unfinished day, events use them to count the days ahead, and `volgrid update` to tell which close is due.
"""

from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.times import ONE_DAY, Times

# NumPy week masks, with a digit for each day from Monday to Sunday.
EVERY_DAY, WEEKDAYS = "1111111", "1111100"
# An exchange's calendar is built for this span, as far as the library covers it. Outside it, there are no holidays.
FIRST_DAY, LAST_DAY = pd.Timestamp("1970-01-01"), pd.Timestamp("2040-12-31")
# The regular length of a session is the median of this many recent sessions, so that it follows a change of hours.
REGULAR_LENGTH_SESSIONS = 21
# Whether a market trades at weekends is judged on this many days, two or three months.
WEEKMASK_SAMPLE_DAYS = 60
# A market trades at weekends if over this share of those days are weekend days. In a seven-day market, the share is
# 2/7.
SEVEN_DAY_WEEKEND_SHARE = 0.2


@dataclass(frozen=True)
class Sessions:
    """A market's trading calendar. Its methods ignore the time of day in their arguments.

    Attributes
    ----------
    days
        The trading days, in order.
    closes
        Each day's closing time in UTC, or NaT where no exchange calendar covers the day.
    relative_lengths
        Each session's length as a share of the regular length, which is below 1 on a half day.
    """

    days: Times
    closes: Times
    relative_lengths: Floats

    def count(self, after: Times, through: Times) -> Ints:
        """Count the sessions later than `after`, up to and including `through`, element by element."""
        return np.asarray(self._count_through(through) - self._count_through(after))

    def between(self, after: np.datetime64, through: np.datetime64) -> Times:
        """Return the sessions later than `after`, up to and including `through`."""
        return self.days[self._count_through(after) : self._count_through(through)]

    def has_calendar(self, days: Times | np.datetime64) -> Flags:
        """Flag the days that an exchange calendar covers."""
        return np.asarray(~np.isnat(self.closes[self._count_through(days) - 1]))

    def relative_length(self, days: Times) -> Floats:
        """Return each day's session length as a share of the regular length, and 1 for a day without a session."""
        rows = self._count_through(days) - 1
        return np.where(self.days[rows] == days.astype("datetime64[D]"), self.relative_lengths[rows], 1.0)

    def next_to_close(self) -> np.datetime64:
        """Return the first session that has not closed yet. Without a closing time, a session ends with its day."""
        today, utc_time = _clock()
        # The search starts early enough for any difference between the time zones of this computer and the exchange.
        nearby = slice(self._count_through(today - 3 * ONE_DAY), None)
        not_closed = np.where(np.isnat(self.closes[nearby]), self.days[nearby] >= today, self.closes[nearby] > utc_time)
        return np.datetime64(self.days[nearby][not_closed.argmax()])

    def unclosed(self, days: Times) -> Flags:
        """Flag the days whose session, by the exchange's calendar, is under way or about to begin.

        Days after tomorrow are not flagged, since simulated prices may run into the future.
        """
        days = days.astype("datetime64[D]")
        tomorrow = _clock()[0] + ONE_DAY
        return np.asarray((days >= self.next_to_close()) & (days <= tomorrow) & self.has_calendar(tomorrow))

    def is_under_way(self, day: np.datetime64) -> bool:
        """Whether the exchange trades on this day, and has not closed yet."""
        return bool(self.unclosed(self.between(day - ONE_DAY, day)).any())

    def is_holiday(self, day: np.datetime64) -> bool:
        """Whether the exchange's calendar shows it to be closed on this weekday."""
        is_weekday = np.is_busday(day.astype("datetime64[D]"))
        return bool(is_weekday and self.has_calendar(day) and not len(self.between(day - ONE_DAY, day)))

    def _count_through(self, days: Times | np.datetime64) -> Ints:
        return np.searchsorted(self.days, days.astype("datetime64[D]"), side="right")


@dataclass(frozen=True)
class AsOf:
    """The moment at which prices are judged.

    The command `volgrid update` (`is_update`) expects a particular close to be in the files: that of `day`, which comes
    from `--as-of`, or otherwise the latest close at the present time.
    """

    is_update: bool = False
    day: date | None = None

    def last_expected(self, sessions: Sessions) -> np.datetime64:
        """Return the last day for which the market's close should be in the files."""
        return np.datetime64(self.day) if self.day else sessions.next_to_close() - ONE_DAY


# Outside `volgrid update`, no particular close is expected.
DEFAULT_AS_OF = AsOf()


def _clock() -> tuple[np.datetime64, np.datetime64]:
    """Return this computer's date and the time in UTC. Tests replace this function."""
    return np.datetime64(date.today()), pd.Timestamp.now("UTC").tz_localize(None).to_datetime64()


@cache
def exchange_code(market: str | None) -> str | None:
    """Return the code of the exchange that a market names, in any letter case, or None if it is only a label."""
    if not market:
        return None
    import exchange_calendars

    names = {name.upper(): name for name in exchange_calendars.get_calendar_names()} | {"US": "XNYS"}
    return exchange_calendars.resolve_alias(names[market.upper()]) if market.upper() in names else None


def closing_group(market: str | None) -> str | None:
    """Return a name that markets share if they close together, as `us`, `NYSE` and `XNYS` do."""
    return exchange_code(market) or market


def weekmask(days: Times) -> str:
    """Infer from the first of these days whether a market trades `EVERY_DAY` or only on `WEEKDAYS`."""
    is_weekend = ~np.is_busday(days[:WEEKMASK_SAMPLE_DAYS].astype("datetime64[D]"))
    return EVERY_DAY if np.mean(is_weekend) > SEVEN_DAY_WEEKEND_SHARE else WEEKDAYS


def sessions_of(market: str | None, mask: str = WEEKDAYS) -> Sessions:
    """Return the exchange's sessions or, if the market names none, every day of the week that `mask` allows."""
    code = exchange_code(market)
    return _exchange_sessions(code) if code else _sessions_without_holidays(mask)


@cache
def _sessions_without_holidays(mask: str) -> Sessions:
    days = np.arange("1800-01-01", "2200-01-01", dtype="datetime64[D]")
    days = days[np.is_busday(days, weekmask=mask)]
    return Sessions(days, np.full(len(days), np.datetime64("NaT", "us")), np.ones(len(days)))


@cache
def _exchange_sessions(code: str) -> Sessions:
    import exchange_calendars

    calendar_class = type(exchange_calendars.get_calendar(code))
    first = max(calendar_class.bound_min() or FIRST_DAY, FIRST_DAY)
    last = min(calendar_class.bound_max() or LAST_DAY, LAST_DAY)
    calendar = calendar_class(start=first, end=last)
    seconds = (calendar.closes - calendar.opens).dt.total_seconds()
    regular_seconds = seconds.rolling(REGULAR_LENGTH_SESSIONS, min_periods=1).median()
    fallback = _sessions_without_holidays(EVERY_DAY if code == "24/7" else WEEKDAYS)
    before, after = fallback.days < np.datetime64(first), fallback.days > np.datetime64(last)

    def extended(from_calendar: NDArray, from_fallback: NDArray) -> NDArray:
        return np.concatenate([from_fallback[before], from_calendar, from_fallback[after]])

    return Sessions(
        extended(calendar.sessions.to_numpy("datetime64[D]"), fallback.days),
        extended(calendar.closes.to_numpy("datetime64[us]"), fallback.closes),
        extended(np.minimum(seconds / regular_seconds, 1).to_numpy(), fallback.relative_lengths),
    )
