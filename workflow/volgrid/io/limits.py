"""Limits on how much one file may hold, which the readers check before they unpack or parse it.

A small compressed file can stand for more data than any memory holds. The limits turn that into an error that says
what to do. docs/files.md lists them for users.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from volgrid.core.errors import VolgridError

# This applies to any file as it is stored, and to text once it is unpacked.
MAX_BYTES = 500 * 10**6
# These two limits apply to a workbook's XML and to a parquet file's columns, once they are unpacked.
MAX_WORKBOOK_BYTES = 200 * 10**6
MAX_PARQUET_BYTES = 2 * MAX_BYTES
MAX_ROWS = 6_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
# No date, number or symbol has this many characters, so the rest of a cell is never needed.
MAX_CELL_LENGTH = 100
# A table with more symbols than this takes minutes to read.
MANY_SYMBOLS = 1000
# Such a table is refused if its symbols have fewer rows each than this, as when the table is transposed.
MIN_ROWS_PER_SYMBOL = 20


def check_symbols(symbol_count: int, rows_per_symbol: int) -> None:
    """Refuse a table of very many symbols that have only a few rows each."""
    if symbol_count > MANY_SYMBOLS and rows_per_symbol < MIN_ROWS_PER_SYMBOL:
        raise VolgridError(
            f"its {symbol_count:,} symbols have about {rows_per_symbol} rows each, where a table of over "
            f"{MANY_SYMBOLS:,} needs {MIN_ROWS_PER_SYMBOL}; supply a longer history, or transpose the table if its "
            "dates run across"
        )


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn a `MemoryError` raised inside into an error that tells the user what to do."""
    try:
        yield
    except MemoryError:
        raise VolgridError("the data do not fit in memory; use fewer rows or symbols, or allow more memory") from None


def check_bytes(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise _too_large_error(f"{limit // 10**6} MB")


def check_shape(rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    """Refuse a table that is too large. The caller gives whichever counts it knows so far."""
    if rows > MAX_ROWS:
        raise _too_large_error(f"{MAX_ROWS:,} rows")
    if columns > MAX_COLUMNS:
        raise _too_large_error(f"{MAX_COLUMNS:,} columns")
    if max(cells, rows * columns) > MAX_CELLS:
        raise _too_large_error(f"{MAX_CELLS:,} cells")


def _too_large_error(limit: str) -> VolgridError:
    return VolgridError(f"the data exceed the size limit of {limit} a file; split them into several files under `path`")
