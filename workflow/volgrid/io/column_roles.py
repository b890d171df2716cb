"""Decide which column has which role (`time`, `close` and so on), and suggest settings where that is unclear.

A header proposes a role, and the cells beneath it must agree, because tickers such as C, TIME and CODE are spelt like
roles. `layout` calls these functions on a table's first rows. Columns are counted from 0 here, and from 1 in settings.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.cell_text import quote_row
from volgrid.io.column_names import (
    HINT_PATTERNS,
    LONG_ROLES,
    MEASURE_ROLES,
    NUMBER_ROLES,
    PRICE_ROLES,
    ROLE_LETTERS,
    ROLES,
    UserColumns,
    columns_by_name,
    normalise_header,
)
from volgrid.io.dates import parse_times
from volgrid.io.ohlc_inference import are_ohlc, are_swapped, find_ohlc, log_prices
from volgrid.io.setting_offers import format_choices, format_setting
from volgrid.io.table_head import TableHead

# The column that has each role.
RoleColumns = dict[str, int]

# One series is taken to have at most this many fields. A wider table probably has a column for each symbol, and
# examining all its columns would be slow.
MAX_FIELDS = 40
# With fewer rows than this, the numbers are not trusted to tell the open from the close.
MIN_ROWS_TO_SWAP = 6
# For the roles whose units the user must state: what a message calls them, and the setting to give.
UNITS_ADVICE = {
    "return": ("returns", "`return_units` (log, percent_log, simple or percent_simple)"),
    "realized": (
        "realized measures",
        "`realized_units` (variance, percent_variance, volatility or percent_volatility)",
    ),
}


def assign_roles(head: TableHead, user_columns: UserColumns) -> dict[str, list[int]]:
    """Return the columns that the user or the header gives each role. There is always exactly one for `time`.

    A role has several columns if the file repeats its header.
    """
    named = columns_by_name(head.header, user_columns)
    for role, label in user_columns.items():
        if isinstance(label, int) and label <= max(map(len, head.body)):
            named[role] = [label - 1]
        elif isinstance(label, int) and str(label) in head.header:
            # A number beyond the last position is a header, such as the ticker 7203.
            named[role] = [head.header.index(str(label))]
        elif isinstance(label, int) or role not in named:
            raise VolgridError(f"there is no column '{label}' for {role}; the header is {_quote_header(head)}")
    taken_by_user = {named[role][0] for role in user_columns}
    letters_are_roles = _letters_are_ohlc(head)
    named = {
        role: columns
        for role, columns in named.items()
        if role in user_columns
        or (columns[0] not in taken_by_user and _cells_fit_role(head, role, columns[0], letters_are_roles))
    }
    # An adjusted close need not belong to the close that the user chose.
    if "close" in user_columns and "adj_close" not in user_columns:
        named.pop("adj_close", None)
    time = named["time"][0] if "time" in user_columns else _find_time_column(head, named)
    return {role: columns for role, columns in named.items() if columns[0] != time} | {"time": [time]}


def columns_with_labels(header: list[str], labels: Iterable[str | int]) -> set[int]:
    """Return the columns that a setting names by their headers, in any case, or by their positions from 1."""
    columns = set()
    for label in labels:
        by_header = {i for i, cell in enumerate(header) if cell.casefold() == str(label).casefold()}
        columns |= {label - 1} if isinstance(label, int) and (label <= len(header) or not by_header) else by_header
    return columns


def _cells_fit_role(head: TableHead, role: str, column: int, letters_are_roles: bool) -> bool:
    """Return whether a column's cells agree with the role that its header proposes. If not, the header is a ticker."""
    if normalise_header(head.name(column)) in ROLE_LETTERS:
        return letters_are_roles
    if role == "clock":
        return head.holds_clocks(column)
    # In a very wide table, a column that starts blank belongs to a symbol that was listed later.
    return role not in LONG_ROLES or not (
        head.holds_prices(column) or (not head.cells(column) and head.width > MAX_FIELDS)
    )


def _letters_are_ohlc(head: TableHead) -> bool:
    """Return whether the headers o, h, l and c are all present, and are the prices of bars and not four tickers."""
    names = [normalise_header(cell) for cell in head.header]
    return set("ohlc") <= set(names) and are_ohlc(log_prices(head.body, [names.index(letter) for letter in "ohlc"]))


def _find_time_column(head: TableHead, named: dict[str, list[int]]) -> int:
    """Return the column of dates, given the columns that the headers propose for each role.

    The order of preference is the column named as the time if it holds dates, any column of written dates, the named
    column whatever it holds, a column of serial days or Unix times, and lastly a first column of text.
    """
    proposed = named.get("time", [])[:1]
    if proposed and (head.holds_written_dates(proposed[0]) or head.holds_counted_dates(proposed[0])):
        return proposed[0]
    taken = {columns[0] for columns in named.values()}
    free = [i for i in range(head.width) if i not in taken]
    written = [i for i in range(head.width) if head.holds_written_dates(i) and i not in named.get("expiry", [])]
    # Columns that agree on the date are a bar's start and its end, and the start is the one to use.
    if len({tuple(cell[: len("2024-01-31")] for cell in head.cells(i)) for i in written}) == 1:
        return min(written, key=head.cells)
    candidates = written or proposed or [i for i in free if head.holds_counted_dates(i)]
    if len(candidates) == 1 or 0 in candidates:
        return candidates[0]
    if not candidates and 0 in free and not head.holds_numbers(0):
        return 0
    options = [{"time": head.label(i)} for i in candidates or free]
    advice = f"if one does, set {format_choices('columns', options)}" if options else "add a column of dates"
    raise VolgridError(f"cannot tell which column of {_quote_header(head)} has the dates; {advice}")


def free_number_columns(head: TableHead, roles: RoleColumns) -> list[int]:
    """Return the columns of numbers that have no role. Under a header, row numbers and unnamed columns do not count."""
    return [
        i
        for i in range(head.width)
        if i not in roles.values()
        and (not head.header or any(map(str.isalnum, head.name(i))))
        and not re.fullmatch(r"Unnamed: \d+|index", head.name(i))
        and head.holds_numbers(i)
        and not head.holds_written_dates(i)
    ]


def infer_price_roles(head: TableHead, roles: RoleColumns, strict: bool) -> RoleColumns:
    """Return the known and the inferred columns of open, high, low and close, or {} if the numbers make no bars.

    With `strict`, the high and the low must also behave as a traded range does, unlike a bid and an ask.
    """
    known = {role: roles[role] for role in PRICE_ROLES if role in roles}
    free = free_number_columns(head, roles)
    if not 0 < len(free) <= MAX_FIELDS:
        return {}
    # If the table has rows for several symbols, only the first symbol's are used. A slice is safe in a row that is too
    # short.
    symbol_cells = [slice(roles[role], roles[role] + 1) for role in LONG_ROLES if role in roles]
    rows = [row for row in head.body if all(row[cell] == head.body[0][cell] for cell in symbol_cells)]
    prices = log_prices(rows, sorted({*known.values(), *free}))
    ohlc = find_ohlc(prices, known, strict)
    if "open" in ohlc and not known.keys() & {"open", "close"}:
        # Telling the open from the close needs the rows in order of time, so it is skipped if the dates are unreadable.
        with suppress(VolgridError):
            stamps = pd.Series([row[roles["time"]] for row in rows], dtype="str")
            ordered = prices.iloc[parse_times(stamps, head.date_format, None)["wall"].argsort(kind="stable")]
            opens, closes = ordered[ohlc["open"]], ordered[ohlc["close"]]
            if len(rows) >= MIN_ROWS_TO_SWAP and stamps.is_unique and are_swapped(opens, closes):
                ohlc["open"], ohlc["close"] = ohlc["close"], ohlc["open"]
    return ohlc


def hinted_roles(head: TableHead, roles: RoleColumns) -> RoleColumns:
    """Return the free columns that are named like returns or realized measures.

    Measures such as bipower variation count only beside a realized variance. The units are unknown, so these roles are
    only ever suggested.
    """
    free = free_number_columns(head, roles)
    matches = {
        role: [i for i in free if re.fullmatch(pattern, normalise_header(head.name(i)))]
        for role, pattern in HINT_PATTERNS.items()
    }
    return {
        role: columns[0]
        for role, columns in matches.items()
        if columns and (matches["realized"] or role not in MEASURE_ROLES)
    }


def no_header_error(head: TableHead) -> VolgridError:
    """Return the error for a file without a header, which offers the likeliest order of its columns."""
    roles = {"time": _find_time_column(head, {})}
    after_time = roles["time"] + 1
    if any(":" in cell or re.fullmatch(r"0\d{3}(\d\d)?", cell) for cell in head.cells(after_time)):
        roles["clock"] = after_time
    numbers = free_number_columns(head, roles)
    conventional_order = PRICE_ROLES if len(numbers) >= len(PRICE_ROLES) else ("close",)
    roles |= infer_price_roles(head, roles, strict=False) or dict(zip(conventional_order, numbers, strict=False))
    # One last column of numbers after the bars is their volume, and text before the dates is the symbol.
    last_column = head.width - 1
    if "high" in roles and max(roles.values()) == last_column - 1 and last_column in numbers:
        roles["volume"] = last_column
    texts = [i for i in range(head.width) if i not in roles.values() and i not in numbers]
    if texts and texts[0] < roles["time"]:
        roles["symbol"] = texts[0]
    role_by_column = {i: role for role, i in roles.items()}
    order = [role_by_column.get(i, "_") for i in range(max(role_by_column) + 1)]
    return VolgridError(
        f"the file has no header row (it starts with {quote_row(head.body[0])}), so `columns` must name its columns "
        f"in order; if this is right, set {format_setting('columns', order)}"
    )


def no_close_error(head: TableHead, roles: RoleColumns, user_columns: UserColumns) -> VolgridError:
    """Return the error for a file without closes. It offers bars, else returns or measures, else any numbers."""

    def as_columns_setting(suggested: RoleColumns) -> dict[str, str | int]:
        # A pasted setting replaces the user's, so it must repeat the roles that the user gave.
        merged = {role: roles[role] for role in user_columns} | suggested
        return {role: head.label(merged[role]) for role in ROLES if role in merged}

    ohlc = infer_price_roles(head, roles, strict=True) or infer_price_roles(head, roles, strict=False)
    hinted = hinted_roles(head, roles)
    if ohlc:
        advice = f"by their numbers the prices are these, so set {format_setting('columns', as_columns_setting(ohlc))}"
    elif hinted:
        kinds, units = zip(*(UNITS_ADVICE[role] for role in UNITS_ADVICE if role in hinted), strict=True)
        advice = (
            f"if these are {' and '.join(kinds)}, set {format_setting('columns', as_columns_setting(hinted))} "
            f"with {' and '.join(units)}"
        )
    else:
        options = [as_columns_setting({"close": i}) for i in free_number_columns(head, roles)]
        advice = f"set {format_choices('columns', options)}" if options else "export it with closes"
    return VolgridError(f"there is no close column in {_quote_header(head)}; {advice}")


def refuse_repeated_roles(named: dict[str, list[int]]) -> None:
    """Raise if several columns have the same price or measure role, since they may belong to different tickers."""
    positions = {role: [i + 1 for i in columns] for role, columns in named.items() if role in NUMBER_ROLES}
    for role, repeats in positions.items():
        if len(repeats) > 1:
            offer = format_setting("columns", {name: columns[0] for name, columns in positions.items()})
            raise VolgridError(
                f"columns {', '.join(map(str, repeats[:8]))} are all {role} prices, so the file may hold "
                f"several tickers; save one file for each, or give positions, as in {offer}"
            )


def _quote_header(head: TableHead) -> str:
    return quote_row(head.header or head.body[0])
