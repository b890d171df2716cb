"""The rules of the data check, and how their findings are reported.

The cleaning steps record what they find in a `DataCheck`, under the names in `RULES`. This module turns that record
into the audit table, which covers the whole file, and into data warnings, which cover only what bears on the latest
forecast. The texts are shown to users, and the manual repeats the texts of `RULES`. In them, "stops" means that the
asset gets no forecast, and a "stand-in" is a recent mean that replaces a missing variance.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.errors import Notice
from volgrid.core.times import DAY, MONDAY, SATURDAY, is_intraday, show_time
from volgrid.data.asset import Asset
from volgrid.data.calendar import FREQUENCY_PERIODS, periods_per_year
from volgrid.data.estimators import Estimator
from volgrid.io.data_check import FILE_PART_LABELS, DataCheck

RULES = {
    "sheet": "The sheet of a workbook, or the file inside a zip, that was read.",
    "unused": "A column or sheet that was not used.",
    "text_rows": "A row with no date and no price, such as a title, or a total below the data. Dropped.",
    "duplicates": "The same time with the same values. Merged.",
    "inferred_columns": "A column of unknown name whose cells show it to be the symbol, open, high or low. Read so.",
    "quote_midpoints": "A negative price in CRSP's `PRC`, which marks a quote's midpoint. Its sign is dropped.",
    "evening_stamps": "A daily bar stamped on the evening before its day, or in the night after. Moved to that day.",
    "night_dates": "A night session stamped with the date of its trading day. Moved to the evening before that day.",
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
    "unrecorded_range": "High equals low on three rows or more in a row, while the close moves. Both are ignored.",
    "close_outside_range": "The close lies outside high-low. If it is near, the range is widened to contain it.",
    "open_outside_range": "The open lies outside high-low. If it is near, the range is widened to contain it.",
    "zero_range": "High equals low in the file. Kept.",
    "stale_open": "The open equals the previous close, so the overnight return is zero. Kept.",
    "zero_return": "The close equals the previous close. Kept.",
    "weekend_rows": "A weekend date, though this market does not usually trade all weekend. Kept.",
    "gaps": "A gap in the dates of over 5 days, and over 3 times the usual spacing. Kept.",
    "missing_sessions": "The market's calendar has sessions before this row that the file lacks. Two make a gap.",
    "later_rows": "A row after the close that an update expects. Dropped.",
    "session_open": "The market's calendar shows that the row's session has not closed yet. Dropped.",
    "no_predictor": "A predictor's file holds several symbols, but not this asset's. Its models go without it.",
    "late_predictors": "A predictor's last value has served over two of its own periods. Kept, with a warning.",
    "long_gaps": "A gap too long for a holiday. The return across it is scaled to one period, and is not scored.",
    "outside_session": "An intraday bar outside `session`. Dropped.",
    "breaks": "No bar for `session_break` or longer. The return across it is not an intraday return.",
    "thin_periods": "No return, or fewer bars than `min_coverage` of the median of the last 60 periods. Dropped.",
    "unfinished_period": "The file ends before the period's usual end, or its last row looks partial. Dropped.",
    "possibly_unfinished": "The last row may be partial, but it is not calm. Kept.",
}

# A finding causes a warning only within this many last periods, the month that weighs most in a forecast.
WARNING_PERIODS = 22
# A sentence or an audit row names this many dates, to stay short.
DATES_SHOWN = 3
# A notice holds at most this many dates, since some rules fire on nearly every row.
MAX_NOTICE_DATES = 100
# From this many on, gaps or missing sessions are normal for the asset, as with long holidays, and cause no warning.
HABITUAL_GAPS = 5
# The rules that find nothing in a sound price file.
DEFECT_RULES = ("bad_high_low", "bad_open", "non_positive", "unrecorded_range", "long_gaps", "unproven_move")
# The rules that find copied opens, each with what the open is a copy of.
COPIED_OPENS = {"stale_open": "the previous close", "open_is_close": "the close"}
# A market with this many periods a year never closes on a weekday, so its open is rightly the previous close.
ROUND_THE_CLOCK_PERIODS_A_YEAR = 260
# By rule, why a row after the last period is not used. Each text completes "The period of <date> ...".
LEFT_OUT_REASONS = {
    "unfinished_period": "looks unfinished",
    "session_open": "has not closed yet",
    "thin_periods": "has too few bars",
    "missing_close": "has no usable close",
    "missing_measure": "has no realized measure",
    "dropped_rows": "is in drop_rows",
}
# By rule, the warning about a recent finding. The dates replace {}.
RECENT_WARNINGS = {
    "long_gaps": "Data are missing before {}; the return across the gap was scaled to one period.",
    "gaps": "There are no rows for over five days before {}; the return across them counts as one period.",
    "missing_sessions": "The file lacks the market's session before {}; the return across it counts as one period.",
    "restated_close": "Earlier prices were adjusted on {}, as the file's previous close shows.",
    "bad_high_low": "The high or low of {} cannot be right, and was discarded.",
    "bad_open": "The open of {} cannot be right, and was discarded.",
    "non_positive": "A price at or below zero was ignored on {}.",
    "unproven_move": "The move on {} is very large, and nothing else in the file confirms it, but it counts as real.",
    "possibly_unfinished": "The row of {} may be unfinished, and counts as a whole period.",
}


class AuditRow(NamedTuple):
    """A row of the table `audit`: a rule's name, how often and where it applied, and its description."""

    check: str
    times_found: int
    examples: str
    rule: str


def audit_rows(check: DataCheck) -> list[AuditRow]:
    """Return a row for every rule that was applied, even if it found nothing."""
    rows = []
    for name, description in RULES.items():
        if name in check.findings:
            findings = check.findings[name]
            # Every sheet and unused column is named. Other rules show their first findings.
            examples = findings if name in FILE_PART_LABELS else findings[:DATES_SHOWN]
            rows.append(AuditRow(name, len(findings), "; ".join(map(show_time, examples)), description))
    return rows


def audit_notices(check: DataCheck) -> list[Notice]:
    """Return a notice for each rule that found something, with the latest dates."""
    notices = []
    for name, count, examples, description in audit_rows(check):
        if count:
            dates = tuple(
                finding for finding in check.findings[name][-MAX_NOTICE_DATES:] if isinstance(finding, pd.Timestamp)
            )
            summary = f"{count:,}" if dates else examples
            notices.append(Notice(name, f"{description} Found: {summary}.", dates=dates))
    return notices


def data_warnings(check: DataCheck, periods: pd.DataFrame, estimator: Estimator, asset: Asset) -> list[Notice]:
    """Return the warnings that go with a forecast of this estimator from the last period. Clean data have none."""
    recent_times = periods["time"].tail(WARNING_PERIODS)
    recent = {rule: _findings_since(check, rule, recent_times.iloc[0]) for rule in RECENT_WARNINGS}
    # A warning about a long gap already covers shorter gaps and missing sessions. Habitual gaps need no warning.
    if recent["long_gaps"] or len(check.findings.get("gaps", [])) >= HABITUAL_GAPS:
        recent["gaps"] = []
    if recent["long_gaps"] or len(recent["missing_sessions"]) >= HABITUAL_GAPS:
        recent["missing_sessions"] = []
    notices = _unused_last_rows(check, recent_times, asset)
    notices += [_dated_notice(rule, RECENT_WARNINGS[rule], times) for rule, times in recent.items() if times]
    notices += [
        Notice("late_predictors", f"The predictor {finding}, and its last value stands in.")
        for finding in check.findings.get("late_predictors", [])
    ]

    if set(estimator.columns) <= set(periods.columns):
        has_value = np.isfinite(estimator.single(periods))
        is_stand_in = (~has_value & np.maximum.accumulate(has_value))[-WARNING_PERIODS:]
        already_named = {*recent["bad_high_low"], *recent["bad_open"]}
        stand_in_times = [time for time in recent_times[is_stand_in] if time not in already_named]
        if stand_in_times:
            template = estimator.kind + " cannot be computed on {}; its recent level stands in."
            notices.append(_dated_notice("missing_values", template, stand_in_times))

    for rule, original in COPIED_OPENS.items():
        copies = len(_findings_since(check, rule, recent_times.iloc[0]))
        distorts_estimator = "open" in estimator.columns and copies > len(recent_times) / 2
        if distorts_estimator and (
            rule != "stale_open"
            or periods_per_year(periods["time"].tail(FREQUENCY_PERIODS)) < ROUND_THE_CLOCK_PERIODS_A_YEAR
        ):
            text = f"Most recent opens repeat {original}, which distorts {estimator.kind}"
            notices.append(Notice(rule, text, "parkinson needs none."))
    return notices


def _findings_since(check: DataCheck, rule: str, start: pd.Timestamp) -> list[pd.Timestamp]:
    """Return the times of a rule's findings from `start` on, in UTC like the periods. Findings are sorted."""
    times: list[pd.Timestamp] = []
    for finding in reversed(check.findings.get(rule, [])):
        if isinstance(finding, pd.Timestamp):
            time = finding.tz_convert(None) if finding.tz else finding
            if time < start:
                break
            times.append(time)
    return times[::-1]


def _dated_notice(kind: str, template: str, times: list[pd.Timestamp]) -> Notice:
    """Make a notice whose text names the latest of the times in place of {}."""
    more = f" and {len(times) - DATES_SHOWN} earlier" if len(times) > DATES_SHOWN else ""
    return Notice(kind, template.format(", ".join(map(show_time, times[-DATES_SHOWN:])) + more), dates=tuple(times))


def _unused_last_rows(check: DataCheck, recent_times: pd.Series, asset: Asset) -> list[Notice]:
    """Return notices that explain why the forecast starts before the file's last row, if it does."""
    last = recent_times.iloc[-1]
    after_last = last + (pd.Timedelta(seconds=1) if is_intraday(recent_times) else DAY)
    consequence = f"the forecast starts from {show_time(last)}"
    notices = []
    for rule, reason in LEFT_OUT_REASONS.items():
        left_out = _findings_since(check, rule, after_last)
        if left_out:
            notice = _dated_notice(rule, f"The period of {{}} {reason}, so {consequence}", left_out)
            if rule in ("unfinished_period", "thin_periods") and not asset.close_from_next_open:
                advice = f"If it is complete, set {asset.offer_rows('keep_rows', left_out)}."
                notices.append(replace(notice, advice=advice))
            else:
                notices.append(replace(notice, text=f"{notice.text}."))
    # A filled-in weekend at the end of the file is no halt, unless the asset trades at weekends.
    trading_weekdays = set(recent_times.dt.day_of_week) | set(range(MONDAY, SATURDAY))
    halted = [time for time in _findings_since(check, "no_trading", after_last) if time.day_of_week in trading_weekdays]
    if halted:
        template = (
            f"Trading has stopped: the rows up to {{}} show none, so {consequence}; the move when trading resumes may "
            "be far larger."
        )
        notices.append(_dated_notice("no_trading", template, halted[-1:]))
    return notices
