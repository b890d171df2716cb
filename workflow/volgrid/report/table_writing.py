"""Write one table as CSV and as LaTeX."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from volgrid.core.times import show_time
from volgrid.evaluation.tables import declared
from volgrid.report.latex import latex_number, latex_text

ROWS_ON_A_PAGE = 45
FORMULA = r"[-=+@\t\r]"


def show(value: object) -> str:
    """Four significant digits, and a blank for what is undefined."""
    if isinstance(value, float):
        return _show_float(value)
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return show_time(value)


def _show_float(value: float) -> str:
    size = abs(value)
    if size >= 1000 or value.is_integer():
        return f"{value:.0f}"
    return f"{value:#.4g}" if size >= 1e-3 else f"{value:.3e}" if size > 0 else ""


def _shown_column(column: pd.Series, spell: Callable[[str], str] = str) -> list[str]:
    """Each distinct value is spelt once."""
    if column.dtype == object:  # Factorising would take True for 1.
        return [spell(show(value)) for value in column]
    codes, values = pd.factorize(column)
    texts = [*(spell(show(value)) for value in values.tolist()), ""]
    return [texts[code] for code in codes.tolist()]


def is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column))


def to_latex(table: pd.DataFrame) -> str:
    """A tabular, or a longtable for more rows than a page holds."""
    numeric = [is_numeric(table[name]) for name in table]
    columns = [_shown_column(c, latex_number if is_numeric(c) else latex_text) for _, c in table.items()]
    rows = [" & ".join(row) + r" \\" for row in zip(*columns, strict=True)]
    is_long = len(rows) > ROWS_ON_A_PAGE
    environment = "longtable" if is_long else "tabular"
    lines = [
        rf"\begin{{{environment}}}{{{''.join('r' if number else 'l' for number in numeric)}}}",
        r"\toprule",
        " & ".join(latex_text(str(name)) for name in table) + r" \\",
        r"\midrule" + (r" \endhead" if is_long else ""),
        *rows,
        r"\bottomrule",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def with_plain_text(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any cell that a spreadsheet would run as a formula."""
    texts = {name: table[name].str.replace(f"^({FORMULA})", r"'\1", regex=True) for name in table.select_dtypes("str")}
    return table.assign(**texts)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with_plain_text(table).to_csv(path, index=False)


def write_table(table: pd.DataFrame, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, stem.with_suffix(".csv"))
    if "tex" in declared(stem.name).files:
        stem.with_suffix(".tex").write_text(to_latex(table), encoding="utf-8")
