"""What the data check found that bears on a forecast, in sentences."""

import pandas as pd

from volgrid.data.estimators import Estimator
from volgrid.io.check import DataCheck
from volgrid.times import show_time

RECENT_PERIODS = 22


def doubts(check: DataCheck, periods: pd.DataFrame, estimator: Estimator) -> list[str]:
    """The warnings that go with a forecast of this estimator from the last period."""
    since = periods["time"].tail(RECENT_PERIODS).iloc[0]
    return [f"rows are missing before {show_time(time)}" for time in check.found.get("gaps", []) if time >= since]
