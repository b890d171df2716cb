"""Pieces of sentences."""

from collections.abc import Iterable

import pandas as pd

from volgrid.report.findings import Findings

NAMED = 5
DAILY_PERIODS_A_YEAR = (200, 366)


def listing(names: Iterable[str], named: int = NAMED, rest: str = "others") -> str:
    """`a, b and c`, with a count in place of the end of a long list."""
    shown = list(names)
    if len(shown) > named + 1:
        shown = [*shown[:named], f"{len(shown) - named} {rest}"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def words_in(row: pd.Series, column: str) -> list[str]:
    """The words in a cell. A blank that was read back from CSV is NaN."""
    return str(row[column]).split() if pd.notna(row.get(column)) else []


def period_name(findings: Findings) -> str:
    """`day` or `hour` if that is every asset's period."""
    facts, (fewest, most) = findings.assets.values(), DAILY_PERIODS_A_YEAR
    if all(own.intraday for own in facts):
        return "hour"
    return "day" if all(fewest <= own.per_year <= most and not own.intraday for own in facts) else "period"


def span_name(findings: Findings, horizon: int) -> str:
    return counted(horizon, period_name(findings))


def level_name(level: float) -> str:
    return f"{100 * level:g}%"
