"""What the data check found that bears on a forecast, in sentences."""

import numpy as np
import pandas as pd

from volgrid.data.calendar import periods_per_year
from volgrid.data.estimators import Estimator
from volgrid.io.check import DataCheck
from volgrid.times import DAY, is_intraday, show_time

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
