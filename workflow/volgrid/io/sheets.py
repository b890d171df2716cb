"""Open a file of any supported format as numbered rows of text cells."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import IO

from volgrid.errors import VolgridError
from volgrid.io.source import Source

MAX_BYTES = 500 * 10**6
MAX_WORKBOOK_BYTES = 200 * 10**6
MAX_ROWS = 6_000_000
HEAD_ROWS = 200
# Marks a cell that the file stores as a number, so that no decimal mark needs deciding.
STORED = "\ue000"

# What the libraries raise on a damaged file. XML parsers raise SyntaxError.
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, SyntaxError, zipfile.BadZipFile, zlib.error)

Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: Rows
    separator: str = ""
    ends_mid_line: bool = False


def open_sheets(path: Path, source: Source) -> list[Sheet]:
    """The tables in a file, or the one that the `sheet` setting picks."""
    if not path.is_file():
        raise VolgridError("there is no such file; check the asset's `path` and --data-dir")
    _check_size(path.stat().st_size, MAX_BYTES)
    if not path.stat().st_size:
        raise VolgridError("the file is empty; export it again")
    suffix = path.suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _pick(_workbook(path), source.sheet)
        if suffix in (".parquet", ".pq"):
            return [_parquet(path)]
        if suffix == ".zip":
            return _archive(path, source)
        if suffix in (".xls", ".ods", ".numbers"):
            raise VolgridError(f"{suffix} files are not read; save it as .xlsx or .csv")
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as stream:
            return [_text(path.name, stream, source)]
    except DAMAGE as error:
        raise VolgridError(f"cannot be opened as a {suffix} file ({error}); export it again") from error


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise VolgridError(
            f"the data exceed the size limit of {limit // 10**6} MB a file; split them into several files under `path`"
        )


def _pick(sheets: list[Sheet], wanted: str | int | None) -> list[Sheet]:
    picked = [sheet for i, sheet in enumerate(sheets, 1) if wanted is None or str(wanted) in (sheet.name, str(i))]
    if not picked:
        raise VolgridError(f"there is no sheet '{wanted}'; set `sheet` to one of {[sheet.name for sheet in sheets]}")
    return picked[:1] if wanted else picked


def _text(name: str, stream: IO[bytes] | gzip.GzipFile, source: Source) -> Sheet:
    content = stream.read(MAX_BYTES + 1)
    _check_size(len(content), MAX_BYTES)
    try:
        text = content.decode(source.encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise VolgridError(f"this is not {source.encoding} text; set `encoding`, for example to cp1252 or utf-16")
    if text[:1000].lstrip().lower().startswith(("<!doctype", "<html", "<?xml", "<head", "<body", "{")):
        raise VolgridError("this is a web page (HTML or JSON), not a price table; the download may have failed")
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    separator = _separator([line for line in islice(lines, HEAD_ROWS) if any(map(str.isdigit, line))])
    lines.seek(0)
    return Sheet(name, _csv_rows(lines, separator), separator, not text.endswith(("\n", "\r")))


def _separator(lines: list[str]) -> str:
    """The first that most lines contain. The comma comes late, because it also occurs inside numbers."""
    return next((mark for mark in "\t;|, " if 2 * sum(mark in line for line in lines) > len(lines)), ",")


def _csv_rows(lines: Iterable[str], separator: str) -> Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise VolgridError(f"line {line} cannot be split into cells ({error}); look for an unclosed quote") from error


def _archive(path: Path, source: Source) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        tables = [n for n in names if n.lower().endswith((".csv", ".tsv"))] or [n for n in names if n.endswith(".txt")]
        if not tables:
            raise VolgridError("the zip holds no CSV file")
        picked = _pick([Sheet(name, iter(())) for name in tables], source.sheet)
        if len(picked) > 1:
            raise VolgridError(f"the zip holds several tables; set `sheet` to one of {tables[:8]}")
        _check_size(archive.getinfo(picked[0].name).file_size, MAX_BYTES)
        with archive.open(picked[0].name) as stream:
            return [_text(picked[0].name, stream, source)]


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{STORED}{value!r}"
    if isinstance(value, date | time):
        return value.isoformat() if value == value else ""
    return "" if value is None else str(value)


def _typed_rows(rows: Iterable[Iterable[object]]) -> Rows:
    try:
        for line, row in enumerate(rows, 1):
            yield line, [_cell(value) for value in row]
    except DAMAGE as error:
        raise VolgridError("the file is damaged part of the way through; export it again") from error


def _workbook(path: Path) -> list[Sheet]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    _check_size(sum(part.file_size for part in zipfile.ZipFile(content).infolist()), MAX_WORKBOOK_BYTES)
    pages = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
    for page in pages:
        page.reset_dimensions()  # Some writers record a wrong size, which would hide rows.
    return [Sheet(page.title, _typed_rows(page.iter_rows(values_only=True))) for page in pages]


def _parquet(path: Path) -> Sheet:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    if file.metadata.num_rows > MAX_ROWS:
        raise VolgridError(f"the file exceeds the size limit of {MAX_ROWS:,} rows; split it into several files")

    def rows() -> Iterator[Iterable[object]]:
        yield file.schema_arrow.names
        for batch in file.iter_batches():
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    return Sheet(path.name, _typed_rows(rows()))
