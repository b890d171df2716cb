"""Tables as plain columns, which cost far less to build than small DataFrames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

# Column name to its values: a list or a one-dimensional array. All have the same length.
Columns = dict[str, Any]
# A table's name and some of its rows. A name may come more than once.
Tables = Iterator[tuple[str, Columns]]


def from_rows(rows: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> Columns:
    """A value that a row lacks is NaN. `names` come first, so that a table without rows still has its columns."""
    ordered = dict.fromkeys([*names, *(name for row in rows for name in row)])
    return {name: [row.get(name, float("nan")) for row in rows] for name in ordered}
