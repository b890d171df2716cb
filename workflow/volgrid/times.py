"""The spacing of a column of times, and how a time is shown."""

import pandas as pd


def step(times: pd.Series) -> pd.Timedelta:
    """The most common spacing of the oldest 200 times, so that later rows cannot change it."""
    spacings = times.drop_duplicates().nsmallest(200).diff().dropna()
    return spacings.mode().iloc[0] if len(spacings) else pd.Timedelta(days=1)


def is_intraday(times: pd.Series) -> bool:
    return bool(step(times) <= pd.Timedelta(hours=12))


def show_time(time: object) -> str:
    if not isinstance(time, pd.Timestamp):
        return str(time)
    return f"{time:%Y-%m-%d}" if time == time.normalize() else f"{time:%Y-%m-%d %H:%M}"
