"""What the pooled network knows of a day before it comes: its date, and what happened whole quarters earlier."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import FRIDAY, MONDAY, ONE_DAY, SATURDAY, Times, weekdays
from volgrid.data.sessions import weekmask

# Results days recur every 13 weeks. Every input comes from at least 12 weeks before its day, which is this many steps.
QUARTER_WEEKS, KNOWN_STEPS = 13, 60
# A day's first inputs are echoes of earlier days, and the rest flags of its date.
ECHOES, DAY_INPUTS = 16, 31
THURSDAY = 3


@dataclass(frozen=True)
class Days:
    """`table` has a row of inputs for each weekday of the market, holidays included. `places` are the periods' rows."""

    table: Floats
    places: Ints

    @classmethod
    def of(cls, times: Times, surprise: Floats, news: Floats, busy: Floats) -> Self:
        """From each period's variance over the level, its likeness to a results day, and its excess volume."""
        dates = times.astype("datetime64[D]")
        if np.median(np.diff(dates[:60])) != ONE_DAY:
            return cls(np.zeros((len(times) + KNOWN_STEPS, DAY_INPUTS)), np.arange(len(times)))
        mask = weekmask(dates)
        first = np.busday_offset(dates[0], 0, "forward", mask)
        places = np.busday_count(first, dates, mask)
        calendar = np.busday_offset(first, np.arange(places[-1] + KNOWN_STEPS + 1), weekmask=mask)
        by_day = np.zeros((4, len(calendar)))
        by_day[:, places] = np.minimum(surprise, 8.0) - 1, np.log(np.maximum(surprise, 3.0) / 3), news, busy
        closed = np.bincount(places, minlength=len(calendar)) == 0
        return cls(np.array([*_echoes(mask.count("1"), by_day, closed), *_date_flags(calendar)]).T.copy(), places)

    def at(self, rows: Ints, step: int) -> Floats:
        """Of the weekday that is `step` after each row's own."""
        return self.table[self.places[rows] + step]

    def means(self, rows: Ints, spans: list[tuple[int, int]]) -> Floats:
        """Over the steps from the first to the last of each span. Shape (rows, spans, inputs)."""
        start = self.places[rows[0]]
        sums, places = self.table[start:].cumsum(axis=0), self.places[rows] - start
        return np.stack([(sums[places + b] - sums[places + a - 1]) / (b - a + 1) for a, b in spans], axis=1)


def _echoes(week: int, by_day: Floats, closed: Floats) -> list[Floats]:
    """The pattern of the day's weekday, and the same days of earlier quarters and years with their neighbours."""
    (excess, spikes, news, busy), size = by_day, len(closed)

    def before(values: Floats, quarters: tuple[int, ...], shifts: tuple[int, ...] = (0,)) -> Floats:
        total = np.zeros(size)
        for lag in (count * QUARTER_WEEKS * week + shift for count in quarters for shift in shifts):
            total[lag:] += values[: max(size - lag, 0)]
        return total / len(shifts)

    weeks = np.append(excess, np.zeros(-size % week)).reshape(-1, week)
    weeks = weeks - weeks.mean(axis=1, keepdims=True)
    pattern = (weeks.cumsum(axis=0) / (np.arange(len(weeks))[:, None] + 50)).ravel()
    year, near, far = (1, 2, 3, 4), (-1, 1), (-week, week)
    return [
        3 * before(pattern, (1,)),
        *(before(spikes, quarters) for quarters in ((1, 2, 3), (4, 8))),
        *(before(spikes, year, shifts) for shifts in (near, far)),
        *(before(news, quarters) for quarters in ((1,), (2, 3), (4,), (8, 12))),
        *(before(news, year, shifts) for shifts in (near, far, (-4, -3, -2, 2, 3, 4))),
        before(news, (4,), far),
        before(busy, (4, 8)),
        before(busy, (1, 2, 3)) / 2,
        before(closed, (4,)),
    ]


def _date_flags(dates: Times) -> list[Floats]:
    """The weekday; the year's end, Thanksgiving and 4 July; payrolls, the month's ends and options' expiry."""
    months, weekday = dates.astype("datetime64[M]"), weekdays(dates)
    day, month, friday = (dates - months).astype(int) + 1, months.astype(int) % 12 + 1, weekday == FRIDAY
    return [
        *(np.minimum(weekday, SATURDAY) == own for own in range(SATURDAY + 1)),
        (month == 12) & (day >= 23),
        (month == 12) & (day >= 24) & (day <= 25),
        (month == 1) & (day <= 6),
        (month == 11) & (friday | (weekday == THURSDAY)) & (day - friday >= 22) & (day - friday <= 28),
        (month == 7) & (day >= 3) & (day <= 4),
        friday & (day <= 7),
        (day == 1) | ((weekday == MONDAY) & (day <= 3)),
        (dates + np.where(friday, 3, 1)).astype("datetime64[M]") != months,
        friday & (day >= 15) & (day <= 21),
    ]
