"""Open a file of any supported format as a list of sheets, which are grids of cells (see `sheets.py`).

This is the first step of reading, for prices (`reader`) and for other tables (`records`). The file's extension decides
its format. A file that is damaged, misnamed or too large raises a `VolgridError` that says what to do.
"""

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
from volgrid.io.cell_text import cell_to_text
from volgrid.io.limits import MAX_BYTES, MAX_PARQUET_BYTES, MAX_WORKBOOK_BYTES, check_bytes, check_shape
from volgrid.io.setting_offers import format_choices
from volgrid.io.sheets import FrameSheet, NumberedRows, RowSheet, Sheet, TextSheet
from volgrid.io.source import Reading

# The libraries raise these on a damaged file. SyntaxError comes from XML parsers.
READ_ERRORS = (OSError, EOFError, KeyError, ValueError, RuntimeError, SyntaxError, zipfile.BadZipFile, zlib.error)

UNSUPPORTED_FORMATS = {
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
# The first bytes of other formats, with what to tell a user whose file is one of them but is named like text.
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
# A file with one of these extensions is surely meant as text, so if it cannot be decoded, the encoding is wrong.
TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".prn", ".gz", ".zip")


def open_sheets(path: Path, reading: Reading) -> list[Sheet]:
    """Return the tables in a file, or only the table that the setting `sheet` picks. Only a workbook gives several."""
    if not path.is_file():
        raise VolgridError("there is no such file; check the asset's `path` and --data-dir")
    check_bytes(path.stat().st_size)
    if not path.stat().st_size:
        raise VolgridError("the file is empty; export it again")
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED_FORMATS:
        raise VolgridError(f"{UNSUPPORTED_FORMATS[suffix]} ({suffix}) is not read; save it as .xlsx or .csv")
    try:
        match suffix:
            case ".xlsx" | ".xlsm":
                return _open_workbook(path, reading)
            case ".parquet" | ".pq":
                return [FrameSheet(_read_parquet(path))]
            case ".feather" | ".arrow" | ".ipc":
                return [FrameSheet(pd.read_feather(path))]
            case ".dta":
                return [FrameSheet(pd.read_stata(path))]
            case ".json" | ".jsonl" | ".ndjson":
                return [FrameSheet(_read_json(path, reading))]
            case ".zip":
                return [_open_zip(path, reading)]
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as stream:
            return [TextSheet("", _read_text(stream, suffix, reading))]
    except READ_ERRORS as error:
        raise VolgridError(f"cannot be opened as a {suffix} file ({error}); export it again") from error


def _select_sheets(names: list[str], sheet: str | int | None) -> list[str]:
    """Return the name that the setting `sheet` picks, as a name or else as a position from 1. None picks them all."""
    if sheet is None:
        return names
    if str(sheet) in names:
        return [str(sheet)]
    by_position = [name for position, name in enumerate(names, 1) if str(position) == str(sheet)]
    if not by_position:
        raise VolgridError(f"there is no sheet '{sheet}'; set {format_choices('sheet', names)}")
    return by_position


def _read_text(stream: IO[bytes] | gzip.GzipFile, suffix: str, reading: Reading) -> str:
    """Decode a stream that should hold delimited text, or say what it holds instead."""
    content = stream.read(MAX_BYTES + 1)
    check_bytes(len(content))
    for signature, description in SIGNATURES.items():
        if content.startswith(signature):
            raise VolgridError(f"this is not CSV text, but {description}")
    try:
        text = content.decode(reading.encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = None
    # Binary data and UTF-16 can decode without an error, but leave null characters.
    if text is None or "\0" in text:
        if suffix not in TEXT_SUFFIXES:
            raise VolgridError(
                f"{suffix} files are not read; save it as .csv or .xlsx. If it is text, set its `encoding`"
            )
        raise VolgridError(
            f"this is not {reading.encoding} text; set `encoding` to the one it was saved in: cp1252 (Western), "
            "gbk (Chinese), cp932 (Japanese), cp949 (Korean), cp1251 (Cyrillic) or utf-16, as in "
            f"`encoding: {'utf-16' if reading.encoding == 'cp1252' else 'cp1252'}`"
        )
    if text[:1000].lstrip().lower().startswith(("<!doctype", "<html", "<?xml", "<head", "<body")):
        raise VolgridError("this is a web page (HTML or XML), not a price table; the download may have failed")
    return text


def _read_json(path: Path, reading: Reading) -> pd.DataFrame:
    """Read a JSON list of records, or JSON Lines with one record a line."""
    is_json_lines = path.suffix.lower() != ".json"
    with path.open(encoding=reading.encoding) as stream:
        records = [json.loads(line) for line in stream if line.strip()] if is_json_lines else json.load(stream)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise VolgridError(
            'this JSON is not a list of records such as [{"date": "2024-01-02", "close": 101.5}]; '
            "convert it to that, or to CSV"
        )
    return pd.DataFrame(records)


def _open_zip(path: Path, reading: Reading) -> Sheet:
    """Open the one table in a zip. A .txt file counts only if there is no CSV or TSV, since it may be a readme."""
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        tables = [name for name in members if name.lower().endswith((".csv", ".tsv"))]
        tables = tables or [name for name in members if name.endswith(".txt")]
        if not tables:
            raise VolgridError("the zip holds no CSV file")
        name, *other_names = _select_sheets(tables, reading.sheet)
        if other_names:
            raise VolgridError(f"the zip holds several tables; set {format_choices('sheet', tables)}")
        check_bytes(archive.getinfo(name).file_size)
        with archive.open(name) as stream:
            return TextSheet(name, _read_text(stream, ".zip", reading))


def _open_workbook(path: Path, reading: Reading) -> list[Sheet]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    check_bytes(sum(member.file_size for member in zipfile.ZipFile(content).infolist()), MAX_WORKBOOK_BYTES)
    workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    sheets: list[Sheet] = []
    for name in _select_sheets([worksheet.title for worksheet in workbook.worksheets], reading.sheet):
        workbook[name].reset_dimensions()  # Some writers record a wrong size, which would hide rows.
        rows = _worksheet_rows(workbook[name].iter_rows(values_only=True))
        sheets.append(RowSheet(name, rows, pd.Timestamp(workbook.epoch)))
    return sheets


def _worksheet_rows(rows: Iterable[tuple[object, ...]]) -> NumberedRows:
    """Yield a worksheet's rows as text. They are read lazily, so damage can show after `open_sheets` has returned."""
    cell_count = 0
    try:
        for line, row in enumerate(rows, 1):
            cell_count += len(row)
            check_shape(rows=line, cells=cell_count)
            yield line, ["" if value is None else cell_to_text(value) for value in row]
    except READ_ERRORS as error:
        raise VolgridError("the file is damaged part of the way through; export it again") from error


def _read_parquet(path: Path) -> pd.DataFrame:
    """Read a parquet file, checking its size before anything is unpacked. Lists and blocks of bytes are skipped."""
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    check_shape(file.metadata.num_rows, file.metadata.num_columns)
    row_groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    check_bytes(sum(group.total_byte_size for group in row_groups), MAX_PARQUET_BYTES)
    # Text stays dictionary-encoded until its size is known, since one long value can be repeated in every row.
    first_chunks = [group.column(i) for group in row_groups[:1] for i in range(group.num_columns)]
    encoded_text = [
        chunk.path_in_schema
        for chunk in first_chunks
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY"
    ]
    names = [
        field.name
        for field in file.schema_arrow
        if not (pa.types.is_nested(field.type) or pa.types.is_fixed_size_binary(field.type))
    ]
    table = pq.ParquetFile(path, read_dictionary=encoded_text).read(names, use_threads=False)
    check_bytes(sum(_decoded_bytes(chunk) for column in table.columns for chunk in column.chunks), MAX_PARQUET_BYTES)
    return table.to_pandas(use_threads=False)


def _decoded_bytes(values: pa.Array) -> int:
    """Return the bytes that an array takes once its dictionary-encoded text is written out in every row."""
    if not pa.types.is_dictionary(values.type) or pa.types.is_primitive(values.type.value_type):
        return int(values.nbytes)
    return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices), min_count=0).as_py())
