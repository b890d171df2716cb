"""What the pooled network knows about a day before it comes: flags of its date, and its seasonal lags.

A company reports about every 13 weeks, so a day is likelier to be volatile if the same day one or more quarters earlier
had a spike in variance or volume. The seasonal lags let the network anticipate that without a calendar of events.

The shipped weights were trained on exactly these inputs. Any change here needs a new `FORMAT` in `vintages`, and new
weights.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import FRIDAY, MONDAY, ONE_DAY, SATURDAY, THURSDAY, Times, weekdays
from volgrid.data.sessions import weekmask

QUARTER_WEEKS = 13
# Every seasonal lag is at least 12 weeks long. So at any origin, the inputs of this many later days are known.
KNOWN_STEPS = 60
# A day has this many inputs: first its seasonal lags, and then the flags of its date.
DAY_INPUTS = 31
SEASONAL_INPUTS = 16
# Whether the periods are days is judged from this many first periods, so that later data cannot change the answer.
SPACING_PERIODS = 60
# In the weekday pattern, a day's variance counts as at most this multiple of the level, so a jump does not shape it.
MAX_WEEKDAY_RATIO = 8.0
# The pattern is shrunk towards none, as if this many weeks with equal days had come first.
WEEKDAY_PRIOR_WEEKS = 50
# The pattern is then multiplied by this, to make it about as large as the other inputs.
WEEKDAY_SCALE = 3
# A day counts as a spike as far as its variance exceeds this multiple of the level.
SPIKE_RATIO = 3.0
# A report can move by some days from one quarter to the next, so the lags also look at days this far to either side.
NEXT_DAYS = (-1, 1)
NEARBY_DAYS = (-4, -3, -2, 2, 3, 4)


@dataclass(frozen=True)
class DayInputs:
    """The inputs of every day from an asset's first period until KNOWN_STEPS after its last.

    Attributes
    ----------
    table : ndarray of shape (days, DAY_INPUTS)
        A row for each date that falls on one of the asset's trading weekdays. Holidays have rows too, so that a lag of
        whole weeks is a fixed number of rows. The table is all zeros if the periods are not days.
    day_of_period : ndarray of shape (periods,)
        Each period's row in the table.
    """

    table: Floats
    day_of_period: Ints

    @classmethod
    def of(cls, times: Times, surprise: Floats, earnings_score: Floats, excess_volume: Floats) -> Self:
        """Build the table from four series of shape (periods,).

        `surprise` is the variance over its recent mean (the level), `earnings_score` says how much a period looks like
        an earnings announcement, and `excess_volume` is the log volume less its recent mean.
        """
        dates = times.astype("datetime64[D]")
        if np.median(np.diff(dates[:SPACING_PERIODS])) != ONE_DAY:
            return cls(np.zeros((len(times) + KNOWN_STEPS, DAY_INPUTS)), np.arange(len(times)))
        trading_weekdays = weekmask(dates)
        first_date = np.busday_offset(dates[0], 0, "forward", trading_weekdays)
        day_of_period = np.busday_count(first_date, dates, trading_weekdays)
        calendar = np.busday_offset(
            first_date, np.arange(day_of_period[-1] + KNOWN_STEPS + 1), weekmask=trading_weekdays
        )

        def by_day(values: Floats) -> Floats:
            spread_out = np.zeros(len(calendar))
            spread_out[day_of_period] = values
            return spread_out

        seasonal_lags = _seasonal_lags(
            days_per_week=trading_weekdays.count("1"),
            excess_variance=by_day(np.minimum(surprise, MAX_WEEKDAY_RATIO) - 1),
            spikes=by_day(np.log(np.maximum(surprise, SPIKE_RATIO) / SPIKE_RATIO)),
            earnings_score=by_day(earnings_score),
            excess_volume=by_day(excess_volume),
            is_closed=np.bincount(day_of_period, minlength=len(calendar)) == 0,
        )
        return cls(np.array([*seasonal_lags, *_date_flags(calendar)]).T.copy(), day_of_period)

    def at_step(self, origins: Ints, step: int) -> Floats:
        """Return the inputs of the day that is `step` days after each origin, in the shape (origins, DAY_INPUTS)."""
        return self.table[self.day_of_period[origins] + step]

    def span_means(self, origins: Ints, spans: list[tuple[int, int]]) -> Floats:
        """Average the inputs over each span (first step, last step), in the shape (origins, spans, DAY_INPUTS)."""
        start = self.day_of_period[origins[0]]
        sums = self.table[start:].cumsum(axis=0)
        days = self.day_of_period[origins] - start
        means = [(sums[days + last] - sums[days + first - 1]) / (last - first + 1) for first, last in spans]
        return np.stack(means, axis=1)


def _seasonal_lags(
    days_per_week: int,
    excess_variance: Floats,
    spikes: Floats,
    earnings_score: Floats,
    excess_volume: Floats,
    is_closed: Floats,
) -> list[Floats]:
    """Return the SEASONAL_INPUTS inputs. Each input and each array argument has the shape (days,)."""
    days = len(is_closed)

    def lag(values: Floats, quarters: tuple[int, ...], shifts: tuple[int, ...] = (0,)) -> Floats:
        """Sum the values of so many `quarters` earlier, and average that over the `shifts`, which are in days."""
        total = np.zeros(days)
        for distance in (count * QUARTER_WEEKS * days_per_week + shift for count in quarters for shift in shifts):
            total[distance:] += values[: max(days - distance, 0)]
        return total / len(shifts)

    # The weekday pattern is each weekday's mean excess so far over the mean of its week.
    weeks = np.append(excess_variance, np.zeros(-days % days_per_week)).reshape(-1, days_per_week)
    weeks = weeks - weeks.mean(axis=1, keepdims=True)
    weekday_pattern = (weeks.cumsum(axis=0) / (np.arange(len(weeks))[:, None] + WEEKDAY_PRIOR_WEEKS)).ravel()
    last_year = (1, 2, 3, 4)
    next_weeks = (-days_per_week, days_per_week)
    return [
        WEEKDAY_SCALE * lag(weekday_pattern, quarters=(1,)),
        lag(spikes, quarters=(1, 2, 3)),
        lag(spikes, quarters=(4, 8)),
        lag(spikes, last_year, shifts=NEXT_DAYS),
        lag(spikes, last_year, shifts=next_weeks),
        lag(earnings_score, quarters=(1,)),
        lag(earnings_score, quarters=(2, 3)),
        lag(earnings_score, quarters=(4,)),
        lag(earnings_score, quarters=(8, 12)),
        lag(earnings_score, last_year, shifts=NEXT_DAYS),
        lag(earnings_score, last_year, shifts=next_weeks),
        lag(earnings_score, last_year, shifts=NEARBY_DAYS),
        lag(earnings_score, quarters=(4,), shifts=next_weeks),
        lag(excess_volume, quarters=(4, 8)),
        lag(excess_volume, quarters=(1, 2, 3)) / 2,  # The halving only scales the input.
        lag(is_closed, quarters=(4,)),
    ]


def _date_flags(dates: Times) -> list[Floats]:
    """Return a flag for each weekday, with one for the whole weekend, and flags of unusually quiet or busy dates."""
    months = dates.astype("datetime64[M]")
    month = months.astype(int) % 12 + 1
    day = (dates - months).astype(int) + 1
    weekday = weekdays(dates)
    is_friday = weekday == FRIDAY
    day_of_thursday = day - is_friday
    return [
        *(np.minimum(weekday, SATURDAY) == number for number in range(SATURDAY + 1)),
        # The last days of the year, Christmas, and the first days of the year.
        (month == 12) & (day >= 23),
        (month == 12) & (day >= 24) & (day <= 25),
        (month == 1) & (day <= 6),
        # Thanksgiving and the Friday after it.
        (month == 11) & (is_friday | (weekday == THURSDAY)) & (day_of_thursday >= 22) & (day_of_thursday <= 28),
        # The US Independence Day and its eve.
        (month == 7) & (day >= 3) & (day <= 4),
        # The first Friday, on which US payrolls are usually published.
        is_friday & (day <= 7),
        # The month's first weekday, and its last. After the last, the next weekday (3 days on from a Friday) is in a
        # new month.
        (day == 1) | ((weekday == MONDAY) & (day <= 3)),
        (dates + np.where(is_friday, 3, 1)).astype("datetime64[M]") != months,
        # The third Friday, on which US options expire.
        is_friday & (day >= 15) & (day <= 21),
    ]
