"""Find how a table is laid out: as one series, long (a symbol column) or wide (columns for each symbol)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from volgrid.core.errors import VolgridError
from volgrid.io.head import Head
from volgrid.io.names import (
    ADJUSTMENT,
    CASH_FLOW,
    FIELD_WORDS,
    IDENTIFIER,
    KEYS,
    LONG_KEYS,
    NOT_PRICES,
    PRICES,
    TICKER,
    named_columns,
    normalise,
    role_of,
)
from volgrid.io.offers import setting
from volgrid.io.roles import (
    MOST_FIELDS,
    bars_by_shape,
    columns_called,
    hinted_roles,
    named_roles,
    no_close,
    no_header,
    refuse_repeats,
    unused_numbers,
)
from volgrid.io.shapes import log_prices, moves_with_another
from volgrid.io.source import Source

# Among more columns than this, a word such as BID or RV is taken for a ticker.
MOST_MIXED = 20
_FIELD = r"(?P<field>(?i:open|high|low|close|adj[._ ]?close|adjusted|volume))"
JOINED = (rf"(?P<symbol>{TICKER})[._ ]{_FIELD}", rf"{_FIELD}[._ ](?P<symbol>{TICKER})")

Roles = dict[str, int]


@dataclass(frozen=True)
class Layout:
    """Columns by role, counted from 0. `keys` holds the times and labels, and `series` the numbers of each symbol.

    A table that is not wide has one series, under "" unless its header names a symbol. `inferred` holds the roles that
    the numbers revealed, and `repeated` the symbols that have two columns for one role.
    """

    head: Head
    keys: Roles
    series: dict[str, Roles]
    is_wide: bool = False
    inferred: Roles = field(default_factory=dict)
    repeated: frozenset[str] = frozenset()

    @cached_property
    def used(self) -> set[int]:
        return {*self.keys.values(), *(i for roles in self.series.values() for i in roles.values())}

    @cached_property
    def unused(self) -> list[int]:
        """The other columns that have a name or a value."""
        head = self.head
        return [i for i in range(head.width) if i not in self.used and (head.name(i) or head.column(i))]


def find_layouts(head: Head, source: Source) -> list[Layout]:
    """One layout, or one for each block of columns where series stand side by side with their own dates."""
    head = head.without(columns_called(head.header, source.ignore_columns))
    if not head.header and not source.columns:
        raise no_header(head)
    layouts = [_layout(block, source) for block in _blocks(head, source)]
    return [_without_roles(layout, source) for layout in (_named_blocks(layouts) if len(layouts) > 1 else layouts)]


def _blocks(head: Head, source: Source) -> list[Head]:
    """The table with all but one block blank, for each block. With `columns`, only the block that they lie in."""
    is_date = [normalise(head.name(i)) in ("date", "dates") for i in range(head.width)]
    starts = [
        i
        for i, named in enumerate(is_date)
        if head.holds_written_dates(i) or head.holds_serial_days(i) or (named and not head.holds_prices(i))
    ]
    if len(starts) < 2 or "time" in source.columns:
        return [head]
    spans = [range(start, end) for start, end in pairwise([*starts, head.width])]
    named, numbers = named_columns(head.header, source.columns), set(unused_numbers(head, {})) - set(starts)
    alike = len({normalise(head.name(i)).rstrip("0123456789") for i in starts}) == 1
    if named.keys() & set(LONG_KEYS) or not all(numbers.intersection(span) for span in spans):
        return [head]
    blocks = [head.without(set(range(head.width)) - set(span)) for span in spans]
    given = columns_called(head.header, source.columns.values())
    if not given:
        return blocks if alike or not ("close" in named or hinted_roles(head, {})) else [head]
    for span, block in list(zip(spans, blocks, strict=True))[1:]:
        if given <= set(span) and alike:
            return [block]
        if given <= set(span):
            first, own = (source.offer_columns(time=head.label(i)) for i in (starts[0], span[0]))
            raise VolgridError(f"the table has several columns of dates; say which counts, with {own} or {first}")
    return blocks[:1] if alike and given <= set(spans[0]) else [head]


def _named_blocks(layouts: list[Layout]) -> list[Layout]:
    """A block whose header names no symbol takes the title above it."""
    named = []
    for layout in layouts:
        if "" in layout.series:
            head, roles = layout.head, layout.series[""]
            titles = [cell for row in head.above if row != head.header for cell in row if cell]
            layout = replace(layout, series={titles[-1] if titles else head.name(min(roles.values())): roles})
        named.append(layout)
    symbols = [symbol for layout in named for symbol in layout.series]
    if len(set(symbols)) < len(symbols) or "" in symbols:
        last = layouts[-1].keys | next(iter(layouts[-1].series.values()))
        raise VolgridError(
            "several series stand side by side, each with its own dates; write each one's name above its dates, or "
            f"read one by its positions, as in {setting('columns', {role: i + 1 for role, i in last.items()})}"
        )
    return named


def _without_roles(layout: Layout, source: Source) -> Layout:
    def kept(roles: Roles) -> Roles:
        return {role: i for role, i in roles.items() if role in ("time", "close") or role not in source.ignore_columns}

    series = {symbol: kept(roles) for symbol, roles in layout.series.items()}
    return replace(layout, keys=kept(layout.keys), series=series, inferred=kept(layout.inferred))


def _layout(head: Head, source: Source) -> Layout:
    given = source.columns
    named = named_roles(head, given)
    roles = {role: columns[0] for role, columns in named.items()}
    keys = {role: i for role, i in roles.items() if role in KEYS}
    values_given = bool(given.keys() - set(KEYS))
    if not (values_given or is_long(keys)) and (labels := _two_row_labels(head, keys) or _joined_labels(head, keys)):
        return _wide(head, keys, labels)
    if not is_long(keys) and _are_symbols(head, roles, source):
        if not values_given:
            series = [i for i in unused_numbers(head, keys) if not _is_no_price(head.name(i))]
            return _wide(head, keys, {i: (head.name(i), "close") for i in series})
        roles = {role: i for role, i in roles.items() if role in keys or role in given}
    refuse_repeats({role: named[role] for role in roles})
    return _one_series(head, roles, source)


def is_long(keys: Roles) -> bool:
    return bool(keys.keys() & set(LONG_KEYS))


def _wide(head: Head, keys: Roles, labels: Mapping[int, tuple[str, str]]) -> Layout:
    for i in range(min(labels), max(labels)):
        if i != keys["time"] and head.holds_written_dates(i):
            raise VolgridError(
                f"column {i + 1} holds dates too, so each series may have its own; put them all against one column of "
                f"dates, or read one by its positions, as in {setting('columns', {'time': i + 1, 'close': i + 2})}"
            )
    series: dict[str, Roles] = {}
    repeated = set()
    for i, (symbol, role) in labels.items():
        if series.setdefault(symbol, {}).setdefault(role, i) != i:
            repeated.add(symbol)
    series = {symbol: _with_close(roles) for symbol, roles in series.items()}
    return Layout(head, keys, series, is_wide=len(series) > 1, repeated=frozenset(repeated))


def _two_row_labels(head: Head, keys: Roles) -> dict[int, tuple[str, str]]:
    """Each column's symbol and role, from a row of each in either order, as yfinance writes them."""
    columns = [i for i in range(max(map(len, head.body))) if i not in keys.values()]
    padded = [row + [""] * (max(*keys.values(), *columns, 0) + 1 - len(row)) for row in head.above]
    rows = [row for row in padded if any(row[i] for i in columns)][-2:]
    if len(rows) < 2 or not all(rows[1][i] for i in columns if head.column(i)):
        return {}
    upper, lower = (_filled(row, [i for i in columns if rows[1][i]]) for row in rows)
    corners = [normalise(row[keys["time"]]) for row in rows]
    # Without this, a title or a row of units would pass for the one symbol.
    is_announced = "ticker" in corners or (corners[0] == corners[1] != "")
    for fields, symbols in sorted([(upper, lower), (lower, upper)], key=lambda pair: -_count_roles(pair[0])):
        pairs = {i: (symbols[i], fields[i]) for i in fields}
        distinct = set(symbols.values())
        is_whole = "" not in distinct and len(set(pairs.values())) == len(pairs)
        if is_whole and (len(distinct) > 1 or is_announced) and (labels := _with_roles(pairs)):
            return labels
    return {}


def _joined_labels(head: Head, keys: Roles) -> dict[int, tuple[str, str]]:
    """Each column's symbol and role, from names such as SPY.Close or Close_SPY."""
    for pattern in JOINED:
        parts = {i: re.fullmatch(pattern, head.name(i)) for i in unused_numbers(head, keys)}
        pairs = {i: (part["symbol"], part["field"]) for i, part in parts.items() if part}
        if len(pairs) == len(parts) and len({symbol for symbol, _ in pairs.values()}) > 1:
            return _with_roles(pairs)
    return {}


def _filled(row: list[str], columns: list[int]) -> dict[int, str]:
    """A workbook writes a label once for the columns that it spans."""
    labels, last = {}, ""
    for i in columns:
        labels[i] = last = row[i] or last
    return labels


def _count_roles(labels: Mapping[int, str]) -> int:
    return sum(bool(role_of(label)) for label in labels.values())


def _with_roles(pairs: Mapping[int, tuple[str, str]]) -> dict[int, tuple[str, str]]:
    """Empty unless every symbol has a close."""
    labels = {i: (symbol, role) for i, (symbol, name) in pairs.items() if (role := role_of(name))}
    closed = {symbol for symbol, role in labels.values() if role in ("close", "adj_close")}
    return labels if closed == {symbol for symbol, _ in pairs.values()} else {}


def _are_symbols(head: Head, roles: Roles, source: Source) -> bool:
    """Whether the columns of numbers are different series, and not the fields of one."""
    keys = {role: i for role, i in roles.items() if role in KEYS}
    columns = [i for i in unused_numbers(head, keys) if not _is_no_price(head.name(i))]
    if source.symbol and source.symbol in map(head.name, columns):
        return True
    if not head.header or len(columns) < 2:
        return False
    tickers = [i for i in columns if re.fullmatch(TICKER, head.name(i)) and "_" not in head.name(i)]
    closes = [i for i in columns if role_of(head.name(i)) in ("close", "adj_close")]
    closes += [roles["close"]] if "close" in roles and "close" not in source.columns else []
    # Among many tickers, LAST and PRC are two more.
    if any(len(tickers) <= MOST_FIELDS or i not in tickers or len(head.name(i)) > 4 for i in closes):
        return False
    if len(columns) <= MOST_MIXED:
        if hinted_roles(head, keys) or any(normalise(head.name(i)) in FIELD_WORDS for i in columns):
            return False
        priced = [roles[role] for role in PRICES if roles.get(role) in columns and role not in source.columns]
        if len(priced) == len(columns) or any(moves_with_another(log_prices(head.body, columns), i) for i in priced):
            return False
    is_bar = bars_by_shape(head, keys, strict=True) or (not tickers and "open" in bars_by_shape(head, keys, False))
    return not is_bar


def _is_no_price(header: str) -> bool:
    """Whether a header names a cash flow or a security's number. In capitals it could be a ticker, such as FLOW."""
    is_ticker = re.fullmatch(r"[A-Z]{1,5}", header)
    return bool(not is_ticker and re.fullmatch(f"{CASH_FLOW}|{IDENTIFIER}", normalise(header)))


def _one_series(head: Head, roles: Roles, source: Source) -> Layout:
    given, symbol = source.columns, ""
    keys = {role: i for role, i in roles.items() if role in KEYS}
    roles = _with_close(roles)
    others = [i for i, cell in enumerate(head.header) if cell and i not in keys.values() and i != roles.get(ADJUSTMENT)]
    if any(_is_no_price(head.name(i)) for i in others):
        others = [i for i in others if head.holds_numbers(i) and not _is_no_price(head.name(i))]
    if len(others) == 1 and not roles.keys() & {"close", *given} - {*KEYS, ADJUSTMENT}:
        name = head.name(others[0])
        not_prices = normalise(name).startswith(NOT_PRICES)
        is_word = normalise(name) in FIELD_WORDS or hinted_roles(head, keys) or (not_prices and name[4:].isalpha())
        is_ticker = name == source.symbol or (re.fullmatch(TICKER, name) and not is_word)
        if is_ticker or not (roles.keys() - {*keys, ADJUSTMENT} or not_prices):
            adjustment = {role: i for role, i in roles.items() if role == ADJUSTMENT}
            roles, symbol = keys | adjustment | {"close": others[0]}, name if is_ticker and not is_long(keys) else ""
    if not roles.keys() & {"close", "return", "realized"}:
        raise no_close(head, roles, given)
    inferred: Roles = {}
    by_position = any(isinstance(column, int) for column in given.values())
    if "close" in roles and not set(PRICES) <= roles.keys() and not by_position and not _is_adjusted(head, roles):
        inferred = {role: i for role, i in bars_by_shape(head, roles, strict=True).items() if role not in roles}
    numbers = {role: i for role, i in (roles | inferred).items() if role not in KEYS}
    return Layout(head, keys, {symbol: numbers}, inferred=inferred)


def _is_adjusted(head: Head, roles: Roles) -> bool:
    return role_of(head.name(roles["close"])) == "adj_close"


def _with_close(roles: Roles) -> Roles:
    """An adjusted close serves as the close where there is no other, but does not belong with the other prices."""
    if "close" in roles or "adj_close" not in roles:
        return roles
    unadjusted = (*PRICES, "adj_close", "previous_close")
    return {role: i for role, i in roles.items() if role not in unadjusted} | {"close": roles["adj_close"]}
