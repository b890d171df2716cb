"""How much one file may hold. Packing lets a small file stand for more than any memory can take."""

from collections.abc import Iterator
from contextlib import contextmanager

from volgrid.core.errors import VolgridError

MAX_BYTES = 500 * 10**6
MAX_WORKBOOK_BYTES = 200 * 10**6
MAX_ROWS = 6_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
# No date, number or symbol is this long, so the rest of a cell is never needed.
MAX_CELL_LENGTH = 100

# A table of very many symbols takes minutes to read, which is wasted if each has only a few rows.
MANY_SYMBOLS, FEWEST_ROWS = 1000, 20


def check_symbols(symbols: int, rows_each: int) -> None:
    if symbols > MANY_SYMBOLS and rows_each < FEWEST_ROWS:
        raise VolgridError(
            f"its {symbols:,} symbols have about {rows_each} rows each, where a table of over {MANY_SYMBOLS:,} needs "
            f"{FEWEST_ROWS}; supply a longer history, or transpose the table if its dates run across"
        )


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise VolgridError("the data do not fit in memory; use fewer rows or symbols, or allow more memory") from None


def check_bytes(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise _too_large(f"{limit // 10**6} MB")


def check_shape(rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    if rows > MAX_ROWS:
        raise _too_large(f"{MAX_ROWS:,} rows")
    if columns > MAX_COLUMNS:
        raise _too_large(f"{MAX_COLUMNS:,} columns")
    if max(cells, rows * columns) > MAX_CELLS:
        raise _too_large(f"{MAX_CELLS:,} cells")


def _too_large(limit: str) -> VolgridError:
    return VolgridError(f"the data exceed the size limit of {limit} a file; split them into several files under `path`")
