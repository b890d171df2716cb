"""Find a table's header, and which column plays which role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from volgrid.errors import VolgridError
from volgrid.io.dates import COUNT, looks_like_time
from volgrid.io.names import NOT_PRICES, NUMBERS, SPELLINGS, normalise
from volgrid.io.sheets import STORED

NUMBER = re.compile(rf"{STORED}.*|[^\w]*\d[\d.,'\s]*([eE][-+]?\d+)?[^\w]*")


@dataclass(frozen=True)
class Layout:
    """`first` counts the rows above the data, `roles` holds column numbers from 0, and `width` counts a row's cells."""

    first: int
    roles: dict[str, int]
    width: int
    header: list[str]


def find_layout(head: list[list[str]], given: Mapping[str, str | int], date_format: str | None) -> Layout:
    head = [[cell.strip() for cell in row] for row in head]
    if not any(map(any, head)):
        raise VolgridError("the file is empty; export it again")
    is_data = [_is_data(row, date_format) for row in head]
    scores = [0 if data else len(_named(row, given)) for row, data in zip(head, is_data, strict=True)]
    top = scores.index(max(scores)) if max(scores) else -1
    first = next((i for i in range(top + 1, len(head)) if is_data[i]), None)
    if first is None:
        sample = next((row for row in head[top + 1 :] if any(row)), None)
        if sample is None:
            raise VolgridError("the file has a header but no data rows")
        raise VolgridError(f"found no row with a date and a price in rows like {_show(sample)}; try `date_format`")
    header = head[top] if top >= 0 else next((row for row in reversed(head[:first]) if sum(map(bool, row)) > 1), [])
    if not header and not given:
        raise VolgridError(
            f"the file has no header row (it starts with {_show(head[first])}); "
            "name its columns in order with the setting `columns`, such as [time, open, high, low, close]"
        )
    _refuse_several_tickers(head[:first])
    body = [row for row, data in zip(head[first:], is_data[first:], strict=True) if data]
    return Layout(first, _roles(header, body, given), _width(header, body), header)


def _show(row: list[str]) -> str:
    return f"'{', '.join(row).replace(STORED, '')[:100]}'"


def _is_data(row: list[str], date_format: str | None) -> bool:
    times = [i for i, cell in enumerate(row) if looks_like_time(cell, date_format)]
    return bool(times) and any(NUMBER.fullmatch(cell) for i, cell in enumerate(row) if i != times[0])


def _width(header: list[str], body: list[list[str]]) -> int:
    named = max((i + 1 for i, cell in enumerate(header) if cell), default=0)
    return named or max(i + 1 for row in body for i, cell in enumerate(row) if cell)


def _named(header: list[str], given: Mapping[str, str | int]) -> dict[str, list[int]]:
    """For each role, the columns that bear its most preferred name."""
    names = [normalise(cell) for cell in header]
    if not {"o", "h", "l", "c"} <= set(names):  # On its own, a letter is a ticker.
        names = [name if len(name) > 1 else "" for name in names]
    found = {}
    for role, spellings in SPELLINGS.items():
        if best := next((spelling for spelling in spellings if spelling in names), None):
            found[role] = [i for i, name in enumerate(names) if name == best]
    for role, wanted in given.items():
        if isinstance(wanted, str):
            exact = [i for i, cell in enumerate(header) if cell.casefold() == wanted.casefold()]
            found[role] = exact or [i for i, name in enumerate(names) if name == normalise(wanted)]
    return {role: columns for role, columns in found.items() if columns}


def _refuse_several_tickers(above: list[list[str]]) -> None:
    for row in above:
        tickers = sorted(set(row[1:]) - {""})
        if row and normalise(row[0]) == "ticker" and len(tickers) > 1 and len(tickers) < len(row) - 2:
            raise VolgridError(f"the file holds several tickers ({', '.join(tickers[:6])}); save one file for each")


def _unnamed_dates(header: list[str], body: list[list[str]], taken: set[int]) -> int:
    """The column of written dates, or else of bare numbers, which could also be row numbers or identifiers."""
    columns = dict(enumerate(zip(*body, strict=False)))
    dated = [i for i, cells in columns.items() if all(map(looks_like_time, cells))]
    written = [i for i in dated if not re.match(COUNT, columns[i][0])]
    candidates = written or [i for i in dated if i not in taken] or [0] * (0 not in taken)
    if 0 not in candidates and len(candidates) != 1:
        raise VolgridError(f"cannot tell which column of {_show(header)} has the dates; set `columns: {{time: NAME}}`")
    return candidates[0]


def _roles(header: list[str], body: list[list[str]], given: Mapping[str, str | int]) -> dict[str, int]:
    named = _named(header, given)
    for role, wanted in given.items():
        if isinstance(wanted, int) and wanted <= max(map(len, body)):
            named[role] = [wanted - 1]
        elif isinstance(wanted, int) or role not in named:
            raise VolgridError(f"there is no column '{wanted}' for {role}; the header is {_show(header or body[0])}")
    chosen = {named[role][0] for role in given}
    named = {role: columns for role, columns in named.items() if role in given or columns[0] not in chosen}
    if "close" in given and "adj_close" not in given:
        named.pop("adj_close", None)
    for role, columns in named.items():
        if len(columns) > 1 and role in NUMBERS:
            raise VolgridError(
                f"columns {', '.join(str(i + 1) for i in columns)} are all {role} prices, so the file may hold several "
                "tickers; save one file for each, or give positions in `columns`"
            )
    roles = {role: columns[0] for role, columns in named.items()}
    if "time" not in roles:
        roles["time"] = _unnamed_dates(header, body, set(roles.values()))
    roles = {role: i for role, i in roles.items() if role == "time" or i != roles["time"]}
    if "close" not in roles and "adj_close" in roles:
        roles = {role: i for role, i in roles.items() if role not in ("open", "high", "low")}
        roles["close"] = roles.pop("adj_close")
    others = [i for i, cell in enumerate(header) if cell and i not in roles.values()]
    alone = len(others) == 1 and not roles.keys() & set(NUMBERS)
    if alone and not normalise(header[others[0]]).startswith(NOT_PRICES):
        roles["close"] = others[0]
    if not roles.keys() & {"close", "return", "realized"}:
        raise VolgridError(
            f"there is no close column in {_show(header)}; name it with the setting `columns: {{close: NAME}}`"
        )
    return roles
