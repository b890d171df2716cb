"""Open a file of any supported format as sheets."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from volgrid.core.errors import VolgridError
from volgrid.io.cells import as_text
from volgrid.io.limits import MAX_BYTES, MAX_WORKBOOK_BYTES, check_bytes, check_shape
from volgrid.io.offers import choices
from volgrid.io.sheets import FrameSheet, Rows, RowSheet, Sheet, TextSheet
from volgrid.io.source import Reading

# What the libraries raise on a damaged file. XML parsers raise SyntaxError.
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, SyntaxError, zipfile.BadZipFile, zlib.error)

NOT_READ = {
    ".xls": "an old Excel workbook",
    ".xlsb": "a binary Excel workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
    ".sav": "an SPSS file",
    ".sas7bdat": "a SAS file",
    ".rds": "an R file",
    ".rda": "an R file",
    ".rdata": "an R file",
    ".mat": "a MATLAB file",
    ".pkl": "a Python pickle",
    ".pickle": "a Python pickle",
}
# How files begin, to say what one is that passes for text.
SIGNATURES = {
    b"PK\x03\x04": "an xlsx workbook or a zip; end its name in .xlsx or .zip",
    b"PAR1": "a parquet file; end its name in .parquet",
    b"ARROW1": "a Feather file; end its name in .feather",
    b"<stata_dta>": "a Stata file; end its name in .dta",
    b"\x1f\x8b": "packed with gzip; end its name in .gz",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook (xls); save it as .xlsx or .csv",
    b"%PDF": "a PDF; export the table as .csv",
    b"\x89HDF": "an HDF5 file; export the table as .csv or .parquet",
    b"SQLite": "an SQLite database; export the table as .csv",
    b"[{": "JSON; end its name in .json",
    b"{": "JSON, as from a failed download; if it holds prices, end its name in .json",
}
TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".prn", ".gz", ".zip")


def open_sheets(path: Path, source: Reading) -> list[Sheet]:
    """The tables in a file, or the one that the `sheet` setting picks."""
    if not path.is_file():
        raise VolgridError("there is no such file; check the asset's `path` and --data-dir")
    check_bytes(path.stat().st_size)
    if not path.stat().st_size:
        raise VolgridError("the file is empty; export it again")
    suffix = path.suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(path, source)
        if suffix in (".parquet", ".pq"):
            return [FrameSheet(_parquet(path))]
        if suffix in (".feather", ".arrow", ".ipc"):
            return [FrameSheet(pd.read_feather(path))]
        if suffix == ".dta":
            return [FrameSheet(pd.read_stata(path))]
        if suffix in (".json", ".jsonl", ".ndjson"):
            return [FrameSheet(_records(path, source))]
        if suffix == ".zip":
            return [_archive(path, source)]
        if suffix in NOT_READ:
            raise VolgridError(f"{NOT_READ[suffix]} ({suffix}) is not read; save it as .xlsx or .csv")
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as stream:
            return [TextSheet("", _text(stream, suffix, source))]
    except DAMAGE as error:
        raise VolgridError(f"cannot be opened as a {suffix} file ({error}); export it again") from error


def _pick(names: list[str], wanted: str | int | None) -> list[str]:
    if wanted is None:
        return names
    picked = [name for name in names if name == str(wanted)]
    picked += [name for position, name in enumerate(names, 1) if str(position) == str(wanted)]
    if not picked:
        raise VolgridError(f"there is no sheet '{wanted}'; set {choices('sheet', names)}")
    return picked[:1]


def _text(stream: IO[bytes] | gzip.GzipFile, suffix: str, source: Reading) -> str:
    content = stream.read(MAX_BYTES + 1)
    check_bytes(len(content))
    for signature, what in SIGNATURES.items():
        if content.startswith(signature):
            raise VolgridError(f"this is not CSV text, but {what}")
    try:
        text = content.decode(source.encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text and suffix not in TEXT_SUFFIXES:
        raise VolgridError(f"{suffix} files are not read; save it as .csv or .xlsx. If it is text, set its `encoding`")
    if "\0" in text:
        raise VolgridError(
            f"this is not {source.encoding} text; set `encoding` to the one it was saved in: cp1252 (Western), "
            "gbk (Chinese), cp932 (Japanese), cp949 (Korean), cp1251 (Cyrillic) or utf-16, as in "
            f"`encoding: {'utf-16' if source.encoding == 'cp1252' else 'cp1252'}`"
        )
    if text[:1000].lstrip().lower().startswith(("<!doctype", "<html", "<?xml", "<head", "<body")):
        raise VolgridError("this is a web page (HTML or XML), not a price table; the download may have failed")
    return text


def _records(path: Path, source: Reading) -> pd.DataFrame:
    is_lines = path.suffix.lower() != ".json"
    with path.open(encoding=source.encoding) as stream:
        records = [json.loads(line) for line in stream if line.strip()] if is_lines else json.load(stream)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise VolgridError(
            'this JSON is not a list of records such as [{"date": "2024-01-02", "close": 101.5}]; '
            "convert it to that, or to CSV"
        )
    return pd.DataFrame(records)


def _archive(path: Path, source: Reading) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        tables = [n for n in names if n.lower().endswith((".csv", ".tsv"))] or [n for n in names if n.endswith(".txt")]
        if not tables:
            raise VolgridError("the zip holds no CSV file")
        name, *others = _pick(tables, source.sheet)
        if others:
            raise VolgridError(f"the zip holds several tables; set {choices('sheet', tables)}")
        check_bytes(archive.getinfo(name).file_size)
        with archive.open(name) as stream:
            return TextSheet(name, _text(stream, "", source))


def _workbook(path: Path, source: Reading) -> list[Sheet]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    check_bytes(sum(part.file_size for part in zipfile.ZipFile(content).infolist()), MAX_WORKBOOK_BYTES)
    book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    sheets: list[Sheet] = []
    for name in _pick([page.title for page in book.worksheets], source.sheet):
        book[name].reset_dimensions()  # Some writers record a wrong size, which would hide rows.
        sheets.append(RowSheet(name, _workbook_rows(book[name].iter_rows(values_only=True)), pd.Timestamp(book.epoch)))
    return sheets


def _workbook_rows(rows: Iterable[tuple[object, ...]]) -> Rows:
    cells = 0
    try:
        for line, row in enumerate(rows, 1):
            cells += len(row)
            check_shape(rows=line, cells=cells)
            yield line, ["" if value is None else as_text(value) for value in row]
    except DAMAGE as error:
        raise VolgridError("the file is damaged part of the way through; export it again") from error


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    check_shape(file.metadata.num_rows, file.metadata.num_columns)
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    check_bytes(sum(group.total_byte_size for group in groups), 2 * MAX_BYTES)
    # Text stays packed, since one long value can stand in every row. Lists and blocks of bytes are not read.
    parts = [group.column(i) for group in groups[:1] for i in range(group.num_columns)]
    packed = [part.path_in_schema for part in parts if part.has_dictionary_page and part.physical_type == "BYTE_ARRAY"]
    names = [
        field.name
        for field in file.schema_arrow
        if not (pa.types.is_nested(field.type) or pa.types.is_fixed_size_binary(field.type))
    ]
    table = pq.ParquetFile(path, read_dictionary=packed).read(names, use_threads=False)
    check_bytes(sum(_unpacked_bytes(chunk) for column in table.columns for chunk in column.chunks), 2 * MAX_BYTES)
    return table.to_pandas(use_threads=False)


def _unpacked_bytes(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type) or pa.types.is_primitive(values.type.value_type):
        return int(values.nbytes)
    return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices), min_count=0).as_py())
