"""Decide which column plays which role. A name proposes, and the cells beneath it must agree."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.cells import show_row
from volgrid.io.dates import parse_times
from volgrid.io.head import Head
from volgrid.io.names import HINTS, LETTERS, LONG_KEYS, MEASURES, NUMBERS, PRICES, ROLES, named_columns, normalise
from volgrid.io.offers import choices, setting
from volgrid.io.shapes import find_bars, log_prices, opens_after

Given = Mapping[str, str | int]
# With more columns of numbers than this, a table is not searched for bars.
MOST_FIELDS = 40
UNITS = {
    "return": ("returns", "`return_units` (log, percent_log, simple or percent_simple)"),
    "realized": (
        "realized measures",
        "`realized_units` (variance, percent_variance, volatility or percent_volatility)",
    ),
}


def named_roles(head: Head, given: Given) -> dict[str, list[int]]:
    """For each role, the columns that the user or the header gives it. There is always one for `time`."""
    named = named_columns(head.header, given)
    for role, wanted in given.items():
        if isinstance(wanted, int) and wanted <= max(map(len, head.body)):
            named[role] = [wanted - 1]
        elif isinstance(wanted, int) and str(wanted) in head.header:
            named[role] = [head.header.index(str(wanted))]
        elif isinstance(wanted, int) or role not in named:
            shown = show_row(head.header or head.body[0])
            raise VolgridError(f"there is no column '{wanted}' for {role}; the header is {shown}")
    chosen = {named[role][0] for role in given}
    letters_hold = _letters_are_bars(head)
    named = {
        role: columns
        for role, columns in named.items()
        if role in given or (columns[0] not in chosen and _fits(head, role, columns[0], letters_hold))
    }
    if "close" in given and "adj_close" not in given:
        named.pop("adj_close", None)
    time = named["time"][0] if "time" in given else _dates_column(head, named)
    return {role: columns for role, columns in named.items() if columns[0] != time} | {"time": [time]}


def columns_called(header: list[str], labels: Iterable[str | int]) -> set[int]:
    """The columns that a setting names, by their headers or their positions from 1."""
    found = set()
    for label in labels:
        named = {i for i, cell in enumerate(header) if cell.casefold() == str(label).casefold()}
        found |= {label - 1} if isinstance(label, int) and (label <= len(header) or not named) else named
    return found


def _fits(head: Head, role: str, i: int, letters_hold: bool) -> bool:
    """Tickers such as C, TIME and CODE are spelt like roles."""
    if normalise(head.name(i)) in LETTERS:
        return letters_hold
    if role == "clock":
        return head.holds_clocks(i)
    return role not in LONG_KEYS or not (head.holds_prices(i) or _is_young_symbol(head, i))


def _is_young_symbol(head: Head, i: int) -> bool:
    return not head.column(i) and head.width > MOST_FIELDS


def _letters_are_bars(head: Head) -> bool:
    names = [normalise(cell) for cell in head.header]
    if not set("ohlc") <= set(names):
        return False
    prices = log_prices(head.body, [names.index(letter) for letter in "ohlc"]).set_axis(PRICES, axis=1).dropna()
    inside = prices[["open", "close"]].le(prices["high"], axis=0) & prices[["open", "close"]].ge(prices["low"], axis=0)
    return bool(inside.any(axis=1).mean() > 0.5 and (prices["high"] - prices["low"]).median() < 0.25)


def _dates_column(head: Head, named: dict[str, list[int]]) -> int:
    """The named column if it holds dates. Otherwise written dates come before bare numbers."""
    proposed = named.get("time", [])[:1]
    if proposed and (head.holds_written_dates(proposed[0]) or head.holds_counted_dates(proposed[0])):
        return proposed[0]
    taken = {columns[0] for columns in named.values()}
    found = [i for i in range(head.width) if head.holds_written_dates(i) and i not in named.get("expiry", [])]
    if len({tuple(cell[:10] for cell in head.column(i)) for i in found}) == 1:  # A bar's start and its end.
        found = [min(found, key=head.column)]
    found = found or proposed or [i for i in range(head.width) if i not in taken and head.holds_counted_dates(i)]
    if len(found) == 1 or 0 in found:
        return found[0]
    if not found and 0 not in taken and not head.holds_numbers(0):
        return 0
    options = [{"time": head.label(i)} for i in found or range(head.width) if found or i not in taken]
    raise VolgridError(
        f"cannot tell which column of {show_row(head.header or head.body[0])} has the dates; "
        + (f"if one does, set {choices('columns', options)}" if options else "add a column of dates")
    )


def unused_numbers(head: Head, roles: Mapping[str, int]) -> list[int]:
    """The columns of numbers that have a name, if any column has, and no role."""
    named = [i for i in range(head.width) if any(map(str.isalnum, head.name(i))) or not head.header]
    free = [i for i in named if i not in roles.values() and not re.fullmatch(r"Unnamed: \d+|index", head.name(i))]
    return [i for i in free if head.holds_numbers(i) and not head.holds_written_dates(i)]


def bars_by_shape(head: Head, roles: Mapping[str, int], strict: bool) -> dict[str, int]:
    """The price roles, with those that only the numbers reveal. Empty if the numbers make no bars."""
    known = {role: roles[role] for role in PRICES if role in roles}
    free = unused_numbers(head, roles)
    if not 0 < len(free) <= MOST_FIELDS:
        return {}
    body = head.body
    for key in roles.keys() & set(LONG_KEYS):
        own = slice(roles[key], roles[key] + 1)
        body = [row for row in body if row[own] == body[0][own]]
    prices = log_prices(body, sorted({*known.values(), *free}))
    bars = find_bars(prices, known, strict)
    if "open" in bars and not known.keys() & {"open", "close"}:
        with suppress(VolgridError):
            stamps = pd.Series([row[roles["time"]] for row in body], dtype="str")
            order = parse_times(stamps, head.date_format, None)["wall"].argsort(kind="stable")
            if order.size > 5 and stamps.is_unique and not opens_after(prices.iloc[order], bars["open"], bars["close"]):
                bars |= {"open": bars["close"], "close": bars["open"]}
    return bars


def hinted_roles(head: Head, roles: Mapping[str, int]) -> dict[str, int]:
    """Columns named like returns or realized measures. Their units are unknown, so they are only ever offered."""
    free = unused_numbers(head, roles)
    found = {role: [i for i in free if re.fullmatch(hint, normalise(head.name(i)))] for role, hint in HINTS.items()}
    hinted = {role: columns[0] for role, columns in found.items() if columns}
    return hinted if "realized" in hinted else {role: i for role, i in hinted.items() if role not in MEASURES}


def no_header(head: Head) -> VolgridError:
    roles = {"time": _dates_column(head, {})}
    after = roles["time"] + 1
    if any(":" in cell or re.fullmatch(r"0\d{3}(\d\d)?", cell) for cell in head.column(after)):
        roles["clock"] = after
    free = unused_numbers(head, roles)
    usual = zip(PRICES, free, strict=False) if len(free) > 3 else zip(["close"], free, strict=False)
    roles |= bars_by_shape(head, roles, strict=False) or dict(usual)
    last = max(roles.values())
    if "high" in roles and head.width == last + 2 and last + 1 in free:
        roles["volume"] = last + 1
    texts = [i for i in range(head.width) if i not in roles.values() and i not in free]
    if texts and texts[0] < roles["time"]:
        roles["symbol"] = texts[0]
    by_column = {i: role for role, i in roles.items()}
    order = [by_column.get(i, "_") for i in range(max(by_column) + 1)]
    return VolgridError(
        f"the file has no header row (it starts with {show_row(head.body[0])}), so `columns` must name its columns "
        f"in order; if this is right, set {setting('columns', order)}"
    )


def no_close(head: Head, roles: Mapping[str, int], given: Given) -> VolgridError:
    problem = f"there is no close column in {show_row(head.header or head.body[0])}"
    kept = {role: roles[role] for role in given}

    def columns(found: Mapping[str, int]) -> dict[str, str | int]:
        merged = kept | dict(found)
        return {role: head.label(merged[role]) for role in ROLES if role in merged}

    if bars := bars_by_shape(head, roles, strict=True) or bars_by_shape(head, roles, strict=False):
        return VolgridError(
            f"{problem}; by their numbers the prices are these, so set {setting('columns', columns(bars))}"
        )
    if hinted := hinted_roles(head, roles):
        kinds, units = (" and ".join(words) for words in zip(*(UNITS[r] for r in UNITS if r in hinted), strict=True))
        return VolgridError(f"{problem}; if these are {kinds}, set {setting('columns', columns(hinted))} with {units}")
    options = [columns({"close": i}) for i in unused_numbers(head, roles)]
    return VolgridError(f"{problem}; " + (f"set {choices('columns', options)}" if options else "export it with closes"))


def refuse_repeats(named: Mapping[str, list[int]]) -> None:
    for role, columns in named.items():
        if len(columns) > 1 and role in NUMBERS:
            first = {role: columns[0] + 1 for role, columns in named.items() if role in NUMBERS}
            raise VolgridError(
                f"columns {', '.join(str(i + 1) for i in columns[:8])} are all {role} prices, so the file may hold "
                f"several tickers; save one file for each, or give positions, as in {setting('columns', first)}"
            )
