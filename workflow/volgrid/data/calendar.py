"""What a series' own times say about its frequency."""

import pandas as pd

YEAR = pd.Timedelta(days=365.25)
# Exchange days, weekday markets, seven-day markets, weeks and months.
USUAL_YEARS = (252, 260, 365, 52, 12)


def periods_per_year(times: pd.Series) -> float:
    """Periods per year over whole weeks, taken as a usual calendar's count when within 3% of it."""
    week = pd.Timedelta(weeks=1)
    span = times.iloc[-1] - times.iloc[0]
    span = span // week * week or span
    measured = float((times < times.iloc[0] + span).sum() / (span / YEAR))
    nearest = min(USUAL_YEARS, key=lambda usual: abs(usual - measured))
    return nearest if abs(measured / nearest - 1) < 0.03 else round(measured, 1)
