"""Write a result table as a CSV file and, where its declaration asks for one, as a plain LaTeX table.

`evaluation/tables.py` declares the tables. The files go to `tables/` in the results folder, and hold every row and
column. The tables of the paper, which select and arrange the same numbers, are made in `report.paper`.
"""

from pathlib import Path

import pandas as pd

from volgrid.core.times import show_time
from volgrid.evaluation.tables import declaration_or_default
from volgrid.report.latex import latex_number, latex_text
from volgrid.report.latex_tables import latex_row, latex_table

# A table with more rows is taken not to fit on one page, and becomes a longtable.
MAX_ROWS_ON_A_PAGE = 45
# A spreadsheet runs a cell as a formula if it begins with one of these characters.
FORMULA_START = r"[-=+@\t\r]"


def write_table(table: pd.DataFrame, stem: Path) -> None:
    """Write `<stem>.csv`, and `<stem>.tex` if the table `stem.name` is declared to have such a file."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, stem.with_suffix(".csv"))
    if "tex" in declaration_or_default(stem.name).files:
        stem.with_suffix(".tex").write_text(to_latex(table), encoding="utf-8")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    escape_formulas(table).to_csv(path, index=False)


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """A copy of the table with an apostrophe before each text that a spreadsheet would run as a formula."""
    texts = {
        name: table[name].str.replace(f"^({FORMULA_START})", r"'\1", regex=True) for name in table.select_dtypes("str")
    }
    return table.assign(**texts)


def to_latex(table: pd.DataFrame) -> str:
    """The whole table as LaTeX, with numbers aligned right and everything else left."""
    columns = [column for _, column in table.items()]
    rows = list(map(latex_row, zip(*map(_latex_cells, columns), strict=True)))
    latex = latex_table(
        column_spec="".join("r" if is_numeric(column) else "l" for column in columns),
        header=[latex_row(latex_text(str(name)) for name in table)],
        body=rows,
        multipage=len(rows) > MAX_ROWS_ON_A_PAGE,
    )
    return latex + "\n"


def is_numeric(column: pd.Series) -> bool:
    """Whether the column holds numbers. Booleans do not count."""
    return bool(pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column))


def _latex_cells(column: pd.Series) -> list[str]:
    """The column's values as LaTeX. Each distinct value is formatted only once, which is faster in a long table."""
    typeset = latex_number if is_numeric(column) else latex_text
    if column.dtype == object:  # Factorising a column of mixed types would take True for 1.
        return [typeset(_format_value(value)) for value in column]
    codes, distinct_values = pd.factorize(column)
    # A missing value has the code -1, which selects the blank at the end.
    cells = [*(typeset(_format_value(value)) for value in distinct_values.tolist()), ""]
    return [cells[code] for code in codes.tolist()]


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return _format_float(value)
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return show_time(value)


def _format_float(value: float) -> str:
    """Four significant digits, except that whole numbers and those from 1,000 up get no decimals. NaN is blank."""
    magnitude = abs(value)
    if magnitude >= 1000 or value.is_integer():
        return f"{value:.0f}"
    if magnitude >= 1e-3:
        return f"{value:#.4g}"
    return f"{value:.3e}" if magnitude > 0 else ""
