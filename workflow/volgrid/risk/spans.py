"""A day, a week and a month, in an asset's own periods."""

import pandas as pd

from volgrid.data import calendar

CALENDAR_PERIODS = 750


def spans(times: pd.Series) -> dict[str, int]:
    times = times.tail(CALENDAR_PERIODS)
    periods_per_year = calendar.periods_per_year(times)
    week = max(round(periods_per_year * 7 / 365.25), 1)
    if periods_per_year < 200:
        return {"period": 1}
    if periods_per_year < 400:
        return {"day": 1, "week": week, "month": 30 if week == 7 else 22}
    day = int(times.groupby(times.dt.date).size().median())
    return {"hour": 1, "day": day, "week": week, "month": round(periods_per_year / 12)}
