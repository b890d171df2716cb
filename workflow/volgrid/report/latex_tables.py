"""The writer of LaTeX tables: rows, booktabs rules, and a `tabular` or `longtable` environment around them.

`table_writing` uses it for the plain copy of each result table, and `paper.typesetting` for the tables of the paper.
Cells and captions arrive here as LaTeX, already escaped.
"""

from collections.abc import Iterable, Sequence


def latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def latex_table(
    column_spec: str,
    header: Sequence[str],
    body: Sequence[str],
    *,
    multipage: bool,
    full_width: bool = False,
    captions: tuple[str, str] | None = None,
) -> str:
    r"""A table's environment, with a rule above the header, below the header and below the body.

    Parameters
    ----------
    column_spec : The columns' alignment as LaTeX writes it, such as "lrr".
    header, body : Lines of LaTeX, most of them from `latex_row`.
    multipage : Write a `longtable`, which breaks across pages and repeats its header on each.
    full_width : Stretch a one-page table to the width of the line.
    captions : The \caption commands for the first and for the later pages of a multipage table. A one-page table
        ignores them, because its caption belongs to the float around it.
    """
    ruled_header = "\n".join([r"\toprule", *header, r"\midrule"])
    if not multipage:
        environment = "tabular*" if full_width else "tabular"
        lines = [ruled_header, *body, r"\bottomrule"]
    elif captions is None:
        environment = "longtable"
        lines = [ruled_header + r" \endhead", *body, r"\bottomrule"]
    else:
        environment = "longtable"
        first_caption, later_caption = captions
        lines = [
            *(latex_row([first_caption]), ruled_header, r"\endfirsthead"),
            *(latex_row([later_caption]), ruled_header, r"\endhead"),
            *(r"\bottomrule", r"\endfoot"),
            *body,
        ]
    width = r"{\linewidth}" if environment == "tabular*" else ""
    return "\n".join([rf"\begin{{{environment}}}{width}{{{column_spec}}}", *lines, rf"\end{{{environment}}}"])
