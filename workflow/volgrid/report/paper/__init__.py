"""A study's tables and figures as a paper prints them."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from volgrid.errors import VolgridWarning
from volgrid.report.captions import not_shown, unknown_names
from volgrid.report.figures import SavedFigure
from volgrid.report.findings import DEFAULT_ASSETS, Findings
from volgrid.report.latex import character_declarations, latex_text
from volgrid.report.paper import estimates, loss_tables, ranking_tables, risk_tables, significance_tables
from volgrid.report.paper.typesetting import PaperTable

FOLDER = "tables/paper"


def write_paper(findings: Findings, folder: str | os.PathLike[str], figures: bool = True) -> list[SavedFigure]:
    """Write `tables/paper/`, with `paper.tex` to gather it, and `figures/`. Files of the same names are replaced."""
    notes = unknown_names(findings)
    for note in notes:
        warnings.warn(note, VolgridWarning, stacklevel=2)
    target = Path(folder) / FOLDER
    target.mkdir(parents=True, exist_ok=True)
    tables = {table.name: table.to_latex() for table in paper_tables(findings) if table.rows}
    for name, text in tables.items():
        (target / f"{name}.tex").write_text(text, encoding="utf-8")
    saved = []
    if figures:
        from volgrid.report.figures.gallery import save_figures  # Importing matplotlib takes a second.

        saved = save_figures(findings, folder)
    start = "Without tables of their own (see the setting figures.assets)"
    notes += filter(None, [not_shown(findings, assets=findings.shown_assets, start=start)])
    (target / "paper.tex").write_text(document(findings.name, notes, tables, saved), encoding="utf-8")
    return saved


def paper_tables(findings: Findings) -> Iterator[PaperTable]:
    """Those over all assets, then each shown asset's own."""
    yield estimates.descriptive(findings)
    yield estimates.specifications(findings)
    yield from ranking_tables.tables(findings)
    if len(findings.assets) > min(len(findings.shown_assets), DEFAULT_ASSETS):
        if len(findings.models) > 1:
            yield significance_tables.rejections(findings)
        yield from risk_tables.summaries(findings)
    for asset in findings.shown_assets:
        yield from loss_tables.tables(findings, asset)
        yield from significance_tables.tables(findings, asset)
        yield from risk_tables.tables(findings, asset)
        yield from estimates.coefficients(findings, asset)


PREAMBLE = r"""% Compile in this folder, twice: pdflatex paper
\documentclass[10pt]{article}
\usepackage[a4paper,textwidth=6.5in,textheight=9.8in]{geometry}
\usepackage{array,booktabs,longtable,graphicx,float}
\usepackage[font=small,labelfont=bf]{caption}
\captionsetup[table]{position=top,skip=4pt}
\floatplacement{table}{H}
\floatplacement{figure}{H}
\graphicspath{{../../figures/}}
\raggedbottom
\sloppy"""
# In inches. A taller figure is scaled down, to leave room for its caption.
TALLEST = 8.4


def document(study: str, notes: Sequence[str], tables: Mapping[str, str], figures: Sequence[SavedFigure]) -> str:
    """`tables` holds the LaTeX of each table's file, by its name."""
    body = [rf"\section*{{{latex_text(study)}: tables}}", *(latex_text(note) + r"\par" for note in notes)]
    body += [rf"\input{{{name}.tex}}" for name in tables]
    body += [r"\clearpage", *map(_figure, figures)]
    declarations = character_declarations("".join([*body, *tables.values()]))
    return "\n".join([PREAMBLE, *declarations, r"\begin{document}", *body, r"\end{document}", ""])


def _figure(figure: SavedFigure) -> str:
    size = f"[height={TALLEST}in]" if figure.height > TALLEST else ""
    lines = [
        r"\begin{figure}",
        rf"\centering\includegraphics{size}{{{figure.name}.pdf}}",
        rf"\caption{{{latex_text(figure.caption)}}}\label{{fig:{figure.name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines)
