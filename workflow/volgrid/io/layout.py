"""Find how a price table is laid out, and so which columns belong to which symbol.

A table is one of these:

- a single series, whose columns are its fields (`date,open,high,low,close`);
- long, with a column that names each row's symbol or contract;
- wide, with a column of closes for each symbol (`date,SPY,TLT`), or with several fields for each, which are labelled by
  two header rows or by names such as `SPY.Close`;
- several blocks side by side, each with its own dates.

`reader` calls `find_layouts` on the table's first rows, and passes the result to `sheet_parser`. A column's *role* is
its meaning, such as `time`, `symbol` or `close`. Columns are counted from 0 here, and from 1 in settings and messages.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from volgrid.core.errors import VolgridError
from volgrid.io.column_names import (
    ADJUSTMENT,
    CASH_FLOW_PATTERN,
    FIELD_HEADERS,
    IDENTIFIER_PATTERN,
    KEY_ROLES,
    LONG_ROLES,
    NON_PRICE_PREFIXES,
    PRICE_ROLES,
    TICKER_PATTERN,
    columns_by_name,
    field_role,
    normalise_header,
)
from volgrid.io.column_roles import (
    MAX_FIELDS,
    RoleColumns,
    assign_roles,
    columns_with_labels,
    free_number_columns,
    hinted_roles,
    infer_price_roles,
    no_close_error,
    no_header_error,
    refuse_repeated_roles,
)
from volgrid.io.ohlc_inference import log_prices, tracks_another_column
from volgrid.io.setting_offers import format_setting
from volgrid.io.source import Source
from volgrid.io.table_head import TableHead

# Up to this many columns, a header such as BID or RV is taken for a field. In a wider table, it is taken for a ticker.
MAX_COLUMNS_FOR_FIELD_HEADERS = 20
# A word in capitals of up to this many letters, such as LAST or VOLV, may be a ticker. A longer word is not.
MAX_AMBIGUOUS_TICKER_LENGTH = 4

_FIELD = r"(?P<field>(?i:open|high|low|close|adj[._ ]?close|adjusted|volume))"
# Headers such as SPY.Close, and such as Close_SPY.
JOINED_HEADER_PATTERNS = (
    rf"(?P<symbol>{TICKER_PATTERN})[._ ]{_FIELD}",
    rf"{_FIELD}[._ ](?P<symbol>{TICKER_PATTERN})",
)

# For each column of a wide table, its symbol and its field.
WideLabels = dict[int, tuple[str, str]]


@dataclass(frozen=True)
class Layout:
    """The meaning of the columns of a table, or of one block of it.

    Attributes
    ----------
    head
        The table's first rows, in which ignored columns and other blocks are blank.
    keys
        The columns that identify a row: its time, and in a long table its symbol or contract.
    series
        For each symbol, its columns of numbers. A single series or a long table has one entry, under the symbol that
        its header names, or else under "".
    is_wide
        Whether several symbols have columns of their own.
    inferred
        The roles that the cells revealed and no header named. The audit reports them.
    repeated_symbols
        The symbols that have two columns for one role, and so cannot be read.
    """

    head: TableHead
    keys: RoleColumns
    series: dict[str, RoleColumns]
    is_wide: bool = False
    inferred: RoleColumns = field(default_factory=dict)
    repeated_symbols: frozenset[str] = frozenset()

    @cached_property
    def used(self) -> set[int]:
        """The columns that have a role."""
        return {*self.keys.values(), *(i for roles in self.series.values() for i in roles.values())}

    @cached_property
    def unused(self) -> list[int]:
        """The columns that have a name or a value, but no role."""
        return [i for i in range(self.head.width) if i not in self.used and (self.head.name(i) or self.head.cells(i))]


def find_layouts(head: TableHead, source: Source) -> list[Layout]:
    """Return the table's layout, or one for each block where series stand side by side with their own dates."""
    head = head.with_blanks(columns_with_labels(head.header, source.ignore_columns))
    if not head.header and not source.columns:
        raise no_header_error(head)
    layouts = [_find_layout(block, source) for block in _split_into_blocks(head, source)]
    if len(layouts) > 1:
        layouts = _name_blocks(layouts)
    return [_drop_ignored_roles(layout, source) for layout in layouts]


def is_long(roles: RoleColumns) -> bool:
    return any(role in roles for role in LONG_ROLES)


def _split_into_blocks(head: TableHead, source: Source) -> list[TableHead]:
    """Return a copy of the table for each block, with the other blocks blank. A table without blocks is returned whole.

    A block is a column of dates, with the columns of numbers up to the next column of dates. If the setting `columns`
    names columns of one block, only that block is returned.
    """
    starts = [
        i
        for i in range(head.width)
        if head.holds_written_dates(i)
        or head.holds_serial_days(i)
        or (normalise_header(head.name(i)) in ("date", "dates") and not head.holds_prices(i))
    ]
    if len(starts) < 2 or "time" in source.columns:
        return [head]
    spans = [range(start, end) for start, end in pairwise([*starts, head.width])]
    named = columns_by_name(head.header, source.columns)
    numbers = set(free_number_columns(head, {})) - set(starts)
    if named.keys() & set(LONG_ROLES) or not all(numbers.intersection(span) for span in spans):
        return [head]

    blocks = [head.with_blanks(set(range(head.width)) - set(span)) for span in spans]
    # Headers such as Date, Date.1 and Date.2 show blocks. Differing headers may be two dates of the same series.
    date_headers_match = len({normalise_header(head.name(i)).rstrip("0123456789") for i in starts}) == 1
    chosen = columns_with_labels(head.header, source.columns.values())
    if not chosen:
        return blocks if date_headers_match or not ("close" in named or hinted_roles(head, {})) else [head]
    for span, block in zip(spans, blocks, strict=True):
        if chosen <= set(span) and date_headers_match:
            return [block]
        if chosen <= set(span) and span.start != starts[0]:
            nearest, first = (source.offer_columns(time=head.label(i)) for i in (span.start, starts[0]))
            raise VolgridError(f"the table has several columns of dates; say which counts, with {nearest} or {first}")
    return [head]


def _name_blocks(layouts: list[Layout]) -> list[Layout]:
    """Give every block a distinct symbol, or raise. A block whose header names none takes the title above it."""
    named = []
    for layout in layouts:
        if "" in layout.series:
            roles = layout.series[""]
            titles = [cell for row in layout.head.rows_above if row != layout.head.header for cell in row if cell]
            layout = replace(layout, series={titles[-1] if titles else layout.head.name(min(roles.values())): roles})
        named.append(layout)
    symbols = [symbol for layout in named for symbol in layout.series]
    if len(set(symbols)) < len(symbols) or "" in symbols:
        last_block = layouts[-1].keys | next(iter(layouts[-1].series.values()))
        offer = format_setting("columns", {role: i + 1 for role, i in last_block.items()})
        raise VolgridError(
            "several series stand side by side, each with its own dates; write each one's name above its dates, or "
            f"read one by its positions, as in {offer}"
        )
    return named


def _drop_ignored_roles(layout: Layout, source: Source) -> Layout:
    """Remove the roles that `ignore_columns` names. The time and the close cannot be ignored."""

    def remaining(roles: RoleColumns) -> RoleColumns:
        return {role: i for role, i in roles.items() if role in ("time", "close") or role not in source.ignore_columns}

    return replace(
        layout,
        keys=remaining(layout.keys),
        series={symbol: remaining(roles) for symbol, roles in layout.series.items()},
        inferred=remaining(layout.inferred),
    )


def _find_layout(head: TableHead, source: Source) -> Layout:
    """Return the layout of a table, or of a block, that has one column of dates."""
    named = assign_roles(head, source.columns)
    roles = {role: columns[0] for role, columns in named.items()}
    keys = {role: i for role, i in roles.items() if role in KEY_ROLES}
    if not is_long(keys):
        # A user who names a column of numbers wants one series, even from a wide table.
        user_chose_series = any(role not in KEY_ROLES for role in source.columns)
        labels = {} if user_chose_series else (_two_row_labels(head, keys) or _joined_header_labels(head, keys))
        if labels:
            return _wide_layout(head, keys, labels)
        candidates = [i for i in free_number_columns(head, keys) if not _is_cash_flow_or_identifier(head.name(i))]
        if _are_separate_series(head, candidates, roles, keys, source):
            if not user_chose_series:
                return _wide_layout(head, keys, {i: (head.name(i), "close") for i in candidates})
            # A ticker such as LOW must not become the low of the chosen series.
            roles = {role: i for role, i in roles.items() if role in keys or role in source.columns}
    refuse_repeated_roles({role: named[role] for role in roles})
    return _single_series_layout(head, _fall_back_on_adjusted_close(roles), keys, source)


def _wide_layout(head: TableHead, keys: RoleColumns, labels: WideLabels) -> Layout:
    """Build the layout of a wide table from each column's symbol and role."""
    for i in range(min(labels), max(labels)):
        if i != keys["time"] and head.holds_written_dates(i):
            offer = format_setting("columns", {"time": i + 1, "close": i + 2})
            raise VolgridError(
                f"column {i + 1} holds dates too, so each series may have its own; put them all against one column of "
                f"dates, or read one by its positions, as in {offer}"
            )
    series: dict[str, RoleColumns] = {}
    for i, (symbol, role) in labels.items():
        series.setdefault(symbol, {}).setdefault(role, i)
    return Layout(
        head,
        keys,
        series={symbol: _fall_back_on_adjusted_close(roles) for symbol, roles in series.items()},
        is_wide=len(series) > 1,
        repeated_symbols=frozenset(symbol for i, (symbol, role) in labels.items() if series[symbol][role] != i),
    )


def _two_row_labels(head: TableHead, keys: RoleColumns) -> WideLabels:
    """Return each column's symbol and role from a header row of symbols and another of fields, as in yfinance.

    The two rows may come in either order. The result is empty if the table has no such rows.
    """
    columns = [i for i in range(max(map(len, head.body))) if i not in keys.values()]
    width = max([*keys.values(), *columns]) + 1
    padded = [row + [""] * (width - len(row)) for row in head.rows_above]
    label_rows = [row for row in padded if any(row[i] for i in columns)][-2:]
    if len(label_rows) < 2 or not all(label_rows[1][i] for i in columns if head.cells(i)):
        return {}
    columns = [i for i in columns if label_rows[1][i]]
    upper, lower = (_fill_blanks([row[i] for i in columns]) for row in label_rows)
    # A lone symbol counts only if the cells above the dates announce it. Otherwise it may be a title or a row of units.
    corners = [normalise_header(row[keys["time"]]) for row in label_rows]
    is_announced = "ticker" in corners or (corners[0] == corners[1] != "")
    # The row that names more roles is tried first as the row of fields.
    orders = sorted([(upper, lower), (lower, upper)], key=lambda rows: -sum(bool(field_role(cell)) for cell in rows[0]))
    for fields, symbols in orders:
        pairs = list(zip(symbols, fields, strict=True))
        is_complete = all(symbols) and len(set(pairs)) == len(pairs)
        labels = _fields_to_roles(dict(zip(columns, pairs, strict=True)))
        if labels and is_complete and (len(set(symbols)) > 1 or is_announced):
            return labels
    return {}


def _fill_blanks(labels: list[str]) -> list[str]:
    """Repeat each label over the blanks to its right, since a workbook writes it once for all the columns it spans."""
    filled = list(labels)
    for i in range(1, len(filled)):
        filled[i] = filled[i] or filled[i - 1]
    return filled


def _joined_header_labels(head: TableHead, keys: RoleColumns) -> WideLabels:
    """Return each column's symbol and role from headers such as SPY.Close, if all fit and name several symbols."""
    for pattern in JOINED_HEADER_PATTERNS:
        matches = {i: re.fullmatch(pattern, head.name(i)) for i in free_number_columns(head, keys)}
        labels = {i: (match["symbol"], match["field"]) for i, match in matches.items() if match}
        if len(labels) == len(matches) and len({symbol for symbol, _ in labels.values()}) > 1:
            return _fields_to_roles(labels)
    return {}


def _fields_to_roles(labels: WideLabels) -> WideLabels:
    """Replace each field's header by its role, dropping fields that have none. Return {} if a symbol has no close."""
    with_roles = {i: (symbol, role) for i, (symbol, header) in labels.items() if (role := field_role(header))}
    with_close = {symbol for symbol, role in with_roles.values() if role in ("close", "adj_close")}
    return with_roles if with_close == {symbol for symbol, _ in labels.values()} else {}


def _are_separate_series(
    head: TableHead, columns: list[int], roles: RoleColumns, keys: RoleColumns, source: Source
) -> bool:
    """Return whether these columns of numbers are the closes of different symbols, and not the fields of one."""
    if source.symbol and source.symbol in map(head.name, columns):
        return True
    if not head.header or len(columns) < 2:
        return False

    # A column that is named as a close shows one series, except that among many tickers LAST and PRC are two more.
    tickers = [i for i in columns if re.fullmatch(TICKER_PATTERN, head.name(i)) and "_" not in head.name(i)]
    closes = [i for i in columns if field_role(head.name(i)) in ("close", "adj_close")]
    if "close" in roles and "close" not in source.columns:
        closes.append(roles["close"])
    closes_may_be_tickers = all(
        len(tickers) > MAX_FIELDS and i in tickers and len(head.name(i)) <= MAX_AMBIGUOUS_TICKER_LENGTH for i in closes
    )
    if not closes_may_be_tickers:
        return False

    if len(columns) <= MAX_COLUMNS_FOR_FIELD_HEADERS:
        if hinted_roles(head, keys) or any(normalise_header(head.name(i)) in FIELD_HEADERS for i in columns):
            return False
        # OPEN and LOW are also tickers, so they count as fields only if all columns are such, or if the numbers agree.
        prices = [roles[role] for role in PRICE_ROLES if roles.get(role) in columns and role not in source.columns]
        if len(prices) == len(columns) or any(tracks_another_column(log_prices(head.body, columns), i) for i in prices):
            return False

    # Lastly the numbers may make bars. Where no header looks like a ticker, weaker evidence is enough.
    return not (
        infer_price_roles(head, keys, strict=True)
        or (not tickers and "open" in infer_price_roles(head, keys, strict=False))
    )


def _is_cash_flow_or_identifier(header: str) -> bool:
    """Return whether a header names a cash flow or a security's number, and is not a ticker such as FLOW."""
    return bool(
        re.fullmatch(f"{CASH_FLOW_PATTERN}|{IDENTIFIER_PATTERN}", normalise_header(header))
        and not re.fullmatch(r"[A-Z]{1,5}", header)
    )


def _single_series_layout(head: TableHead, roles: RoleColumns, keys: RoleColumns, source: Source) -> Layout:
    """Build the layout of a table whose columns are the fields of one series, or of each symbol in a long table."""
    roles, ticker = _take_only_column_as_close(head, roles, keys, source)
    if not roles.keys() & {"close", "return", "realized"}:
        raise no_close_error(head, roles, source.columns)
    # Missing prices are looked for among the unknown columns, unless the user gave positions or the close is adjusted.
    inferred: RoleColumns = {}
    if (
        "close" in roles
        and not set(PRICE_ROLES) <= roles.keys()
        and not any(isinstance(label, int) for label in source.columns.values())
        and field_role(head.name(roles["close"])) != "adj_close"
    ):
        inferred = {role: i for role, i in infer_price_roles(head, roles, strict=True).items() if role not in roles}
    numbers = {role: i for role, i in (roles | inferred).items() if role not in KEY_ROLES}
    return Layout(head, keys, {"" if is_long(keys) else ticker: numbers}, inferred=inferred)


def _take_only_column_as_close(
    head: TableHead, roles: RoleColumns, keys: RoleColumns, source: Source
) -> tuple[RoleColumns, str]:
    """Make a table's only column of values its close, unless its header names something else, such as a return.

    Return the roles, and that column's header if it is a ticker, or else "".
    """
    columns = [i for i, name in enumerate(head.header) if name and i not in (*keys.values(), roles.get(ADJUSTMENT))]
    if any(_is_cash_flow_or_identifier(head.name(i)) for i in columns):
        columns = [i for i in columns if head.holds_numbers(i) and not _is_cash_flow_or_identifier(head.name(i))]
    value_roles = roles.keys() - {*KEY_ROLES, ADJUSTMENT}
    if len(columns) != 1 or value_roles & {"close", *source.columns}:
        return roles, ""

    name = head.name(columns[0])
    has_non_price_prefix = normalise_header(name).startswith(NON_PRICE_PREFIXES)
    is_field = (
        normalise_header(name) in FIELD_HEADERS
        or hinted_roles(head, keys)
        or (has_non_price_prefix and name[MAX_AMBIGUOUS_TICKER_LENGTH:].isalpha())
    )
    is_ticker = name == source.symbol or (re.fullmatch(TICKER_PATTERN, name) and not is_field)
    if not is_ticker and (value_roles or has_non_price_prefix):
        return roles, ""
    other_roles = {role: i for role, i in roles.items() if role not in value_roles}
    return other_roles | {"close": columns[0]}, name if is_ticker else ""


def _fall_back_on_adjusted_close(roles: RoleColumns) -> RoleColumns:
    """Use the adjusted close as the close if there is no other, and drop the prices that are not adjusted."""
    if "close" in roles or "adj_close" not in roles:
        return roles
    price_roles = (*PRICE_ROLES, "adj_close", "previous_close")
    return {role: i for role, i in roles.items() if role not in price_roles} | {"close": roles["adj_close"]}
