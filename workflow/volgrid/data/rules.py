"""The rules of the data check, and its table."""

import pandas as pd

from volgrid.io.check import PARTS_OF_A_FILE, READING_RULES, DataCheck
from volgrid.times import show_time

RULES = READING_RULES | {
    "repeated_dates": "The same time with different values. Stops, unless `repeated_dates` chooses a row.",
    "dropped_rows": "A row named in `drop_rows`. Dropped.",
    "rolls": "The series moves to another futures contract. The return is taken within the new one.",
    "roll_without_overlap": "The new contract has no close the day before. Its return runs from its open, if any.",
    "last_contract": "The contract in which the series ends, and its close. The series keeps the first one's level.",
    "missing_close": "The close is blank or marked as missing. The row is dropped.",
    "non_positive": "A price at or below zero counts as missing. A negative close stops the asset.",
    "missing_open_high_low": "The estimators that use the missing price get a stand-in, which is not scored.",
    "missing_measure": "The realized measure is missing or negative. It gets a stand-in, which is not scored.",
    "frequency_change": "The spacing changes, as from weeks to days. Stops, until `start` or `end` picks one part.",
    "no_trading": "The row only repeats the last price, on a weekend, a holiday or in a halt. Dropped.",
    "slow_prices": "Slower prices are repeated or interpolated on daily rows. Stops; see `drop_repeats`.",
    "made_up_weekends": "Weekend prices are interpolated, or copied from Monday. Stops, until `drop_weekends` is set.",
    "adjusted": "The adjusted close differs from the close. All four prices are scaled by their ratio.",
    "splits": "A split given in `splits`. Earlier prices are divided by its ratio.",
    "restated_close": "The file's previous close shows a split, bonus issue or dividend. Earlier prices are adjusted.",
    "likely_splits": "The close jumps like a split or a change of unit. Stops, until `splits` or `has_splits` is set.",
    "explained_jumps": "An unused column accounts for a jump. Stops, until `columns` or `ignore_columns` names it.",
    "doubtful_rows": "A close or a measure looks like a typo. Stops, until `drop_rows` or `keep_rows` names it.",
    "unproven_move": "A very large move for which neither the range nor the volume vouches. Kept.",
    "close_is_open": "The close repeats the open, and belongs to the row before. Stops, until the bars are realigned.",
    "open_is_close": "The open is a copy of the close. Kept.",
    "bad_high_low": "The high or the low is far from the row's other prices, or they are crossed. Both are discarded.",
    "bad_open": "The open is far from the row's other prices. Discarded.",
    "unrecorded_range": "High equals low for a third row or more while the close moves. They count as missing.",
    "close_outside_range": "The close lies outside high-low. If it is near, the range is widened to contain it.",
    "open_outside_range": "The open lies outside high-low. If it is near, the range is widened to contain it.",
    "zero_range": "High equals low in the file. Kept.",
    "stale_open": "The open equals the previous close, so the overnight return is zero. Kept.",
    "zero_return": "The close equals the previous close. Kept.",
    "weekend_rows": "A Saturday or Sunday in a daily file whose market does not trade on both. Kept.",
    "gaps": "Over 5 days, and over 3 usual steps, since the previous row. Kept.",
    "late_predictors": "A predictor's last value has served over two of its own periods. Kept, with a warning.",
    "long_gaps": "A gap too long for a holiday. The return across it is scaled to one period, and is not scored.",
    "outside_session": "An intraday bar outside `session`. Dropped.",
    "breaks": "No bar for `session_break` or longer. The return across it is not an intraday return.",
    "thin_periods": "No return, or fewer bars than `min_coverage` of the median of the last 60 periods. Dropped.",
    "unfinished_period": "The file ends before the period's usual end, or its last row looks partial. Dropped.",
    "possibly_unfinished": "The last row may be partial, but it is not calm. Kept.",
}
EXAMPLES = 3


def check_table(check: DataCheck) -> pd.DataFrame:
    rows = [
        (
            name,
            len(check.found[name]),
            "; ".join(map(show_time, check.found[name][: None if name in PARTS_OF_A_FILE else EXAMPLES])),
            rule,
        )
        for name, rule in RULES.items()
        if name in check.found
    ]
    return pd.DataFrame(rows, columns=["check", "count", "examples", "rule"])
