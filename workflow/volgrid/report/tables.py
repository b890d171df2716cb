"""Tables as CSV and as booktabs LaTeX, and how a value is shown."""

import re
from pathlib import Path

import pandas as pd

from volgrid.times import show_time

# Long diagnostics that no paper would print.
CSV_ONLY = ("parameters", "learning_curves", "shap_qlike", "shap_dm")
ROWS_ON_A_PAGE = 45
LATEX_SPELLINGS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}


def show(value: object) -> str:
    """Four significant digits, and a blank for what is undefined."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if value == int(value) or abs(value) >= 1000:
            return f"{value:.0f}"
        return f"{value:#.4g}" if abs(value) >= 1e-3 else f"{value:.3e}"
    return show_time(value)


def shown_rows(table: pd.DataFrame) -> list[list[str]]:
    return [[show(value) for value in row] for row in table.astype(object).to_numpy().tolist()]


def is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column))


def _latex_text(text: str) -> str:
    return re.sub(r"[\\~^<>|[*&%$#_{}]", lambda match: LATEX_SPELLINGS.get(match[0], "\\" + match[0]), text)


def _latex_number(text: str) -> str:
    return "$" + re.sub(r"e([-+]\d+)", lambda match: rf"\times10^{{{int(match[1])}}}", text) + "$" if text else ""


def to_latex(table: pd.DataFrame) -> str:
    """A tabular, or a longtable for more rows than a page holds."""
    numeric = [is_numeric(table[name]) for name in table]
    spell = [_latex_number if number else _latex_text for number in numeric]
    rows = [" & ".join(how(cell) for how, cell in zip(spell, row, strict=True)) + r" \\" for row in shown_rows(table)]
    is_long = len(rows) > ROWS_ON_A_PAGE
    environment = "longtable" if is_long else "tabular"
    lines = [
        rf"\begin{{{environment}}}{{{''.join('r' if number else 'l' for number in numeric)}}}",
        r"\toprule",
        " & ".join(_latex_text(str(name)) for name in table) + r" \\",
        r"\midrule" + (r" \endhead" if is_long else ""),
        *rows,
        r"\bottomrule",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    # A spreadsheet would run a cell that starts like a formula.
    texts = {name: table[name].str.replace(r"^([-=+@\t\r])", r"'\1", regex=True) for name in table.select_dtypes("str")}
    table.assign(**texts).to_csv(path, index=False)


def write_table(table: pd.DataFrame, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, stem.with_suffix(".csv"))
    if stem.name not in CSV_ONLY:
        stem.with_suffix(".tex").write_text(to_latex(table), encoding="utf-8")
