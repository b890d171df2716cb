"""The rules of the data check, and its table."""

import pandas as pd

from volgrid.io.check import READING_RULES, DataCheck
from volgrid.times import show_time

RULES = READING_RULES | {
    "missing_close": "The close is blank or marked as missing. The row is dropped.",
    "non_positive": "A price at or below zero counts as missing.",
    "missing_open_high_low": "The period is left out of the estimators that use the missing price.",
    "missing_measure": "The realized measure is missing or negative. The period is left out of that estimator.",
    "adjusted": "The adjusted close differs from the close. All four prices are scaled by their ratio.",
    "splits": "A split given in `splits`. Earlier prices are divided by its ratio.",
    "likely_splits": "The close jumps like a split, with no adjusted close. Stops a run until `splits` settles it.",
    "close_outside_range": "The close lies outside high-low, which is widened to contain it.",
    "open_outside_range": "The open lies outside high-low, which is widened to contain it.",
    "zero_range": "High equals low in the file. Kept.",
    "stale_open": "The open equals the previous close, so the overnight return is zero. Kept.",
    "zero_return": "The close equals the previous close. Kept.",
    "weekend_rows": "A Saturday or Sunday in a daily file where under 5% of rows are. Kept.",
    "gaps": "Over 5 days, and over 3 usual steps, since the previous row. The return across it counts as one period.",
    "outside_session": "An intraday bar outside `session`. Dropped.",
    "breaks": "No bar for `session_break` or longer. The return across it is not an intraday return.",
    "thin_periods": "No return, or fewer bars than `min_coverage` of the median of the last 60 periods. Dropped.",
    "unfinished_period": "The file ends before the last tenth of the period's usual span. Dropped.",
}
EXAMPLES = 3


def check_table(check: DataCheck) -> pd.DataFrame:
    rows = [
        (name, len(check.found[name]), "; ".join(map(show_time, check.found[name][:EXAMPLES])), rule)
        for name, rule in RULES.items()
        if name in check.found
    ]
    return pd.DataFrame(rows, columns=["check", "count", "examples", "rule"])
