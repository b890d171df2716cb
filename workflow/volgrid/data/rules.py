"""The rules of the data check, and the notices that their findings become."""

import numpy as np
import pandas as pd

from volgrid.data.calendar import periods_per_year
from volgrid.data.estimators import Estimator
from volgrid.io.data_check import PARTS_OF_A_FILE, READING_RULES, DataCheck
from volgrid.times import DAY, is_intraday, show_time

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


RECENT_PERIODS = 22
SHOWN = 3
# A market with this many gaps has long holidays.
HABITUAL_GAPS = 5
# Why the rows after the last period are not used.
LEFT_OUT = {
    "unfinished_period": "looks unfinished",
    "thin_periods": "has too few bars",
    "missing_close": "has no usable close",
    "missing_measure": "has no realized measure",
    "dropped_rows": "is in drop_rows",
}
RECENT = {
    "long_gaps": "Data are missing before {}; the return across the gap was scaled to one period.",
    "gaps": "There are no rows for over five days before {}; the return across them counts as one period.",
    "restated_close": "Earlier prices were adjusted on {}, as the file's previous close shows.",
    "bad_high_low": "The high or low of {} cannot be right, and was discarded.",
    "bad_open": "The open of {} cannot be right, and was discarded.",
    "non_positive": "A price at or below zero was ignored on {}.",
    "unproven_move": "The move on {} is very large, and nothing else in the file confirms it, but it counts as real.",
    "possibly_unfinished": "The row of {} may be unfinished, and counts as a whole period.",
}


def doubts(check: DataCheck, periods: pd.DataFrame, estimator: Estimator) -> list[str]:
    """The warnings that go with a forecast of this estimator from the last period. Clean data have none."""
    recent = periods.tail(RECENT_PERIODS)
    since = recent["time"].iloc[0]
    found = {rule: _since(check, rule, since) for rule in RECENT}
    if found["long_gaps"] or len(check.found.get("gaps", [])) >= HABITUAL_GAPS:
        found["gaps"] = []
    sentences = _older_start(check, recent["time"])
    sentences += [RECENT[rule].format(_dates(times)) for rule, times in found.items() if times]
    sentences += [
        f"The predictor {late}, and its last value stands in." for late in check.found.get("late_predictors", [])
    ]
    if set(estimator.columns) <= set(recent.columns):
        known = np.isfinite(estimator.single(periods))
        missing = (~known & np.maximum.accumulate(known))[-len(recent) :]
        repaired = {*found["bad_high_low"], *found["bad_open"]}
        if unknown := [time for time in recent["time"][missing] if time not in repaired]:
            sentences.append(f"{estimator.kind} cannot be computed on {_dates(unknown)}; its recent level stands in.")
    for rule, what in (("stale_open", "the previous close"), ("open_is_close", "the close")):
        common = 2 * len(_since(check, rule, since)) > len(recent)
        if common and "open" in estimator.columns and not (rule == "stale_open" and _trades_overnight(periods)):
            sentences.append(f"Most recent opens repeat {what}, which distorts {estimator.kind}; parkinson needs none.")
    return sentences


def _since(check: DataCheck, rule: str, since: pd.Timestamp) -> list[pd.Timestamp]:
    """The findings from a time on, in UTC like the periods."""
    times: list[pd.Timestamp] = []
    for finding in reversed(check.found.get(rule, [])):
        if isinstance(finding, pd.Timestamp):
            time = finding.tz_convert(None) if finding.tz else finding
            if time < since:
                break
            times.append(time)
    return times[::-1]


def _dates(times: list[pd.Timestamp]) -> str:
    more = f" and {len(times) - SHOWN} earlier" if len(times) > SHOWN else ""
    return ", ".join(map(show_time, times[-SHOWN:])) + more


def _trades_overnight(periods: pd.DataFrame) -> bool:
    """In a market without holidays, such as a currency or a coin, the open is rightly the previous close."""
    return periods_per_year(periods["time"].tail(750)) >= 260


def _older_start(check: DataCheck, times: pd.Series) -> list[str]:
    """Why the forecast starts before the file's last row."""
    last = times.iloc[-1]
    after = last + (pd.Timedelta(seconds=1) if is_intraday(times) else DAY)
    start = f"the forecast starts from {show_time(last)}"
    sentences = [
        f"The period of {_dates(left)} {reason}, so {start}."
        for rule, reason in LEFT_OUT.items()
        if (left := _since(check, rule, after))
    ]
    usual_days = set(times.dt.day_of_week) | set(range(5))
    idle = [time for time in _since(check, "no_trading", after) if time.day_of_week in usual_days]
    if idle:
        sentences.append(
            f"Trading has stopped: the rows up to {show_time(idle[-1])} show none, so {start}; "
            "the move when trading resumes may be far larger."
        )
    return sentences
