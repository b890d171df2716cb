"""The LaTeX file that gathers the tables and figures."""

from collections.abc import Mapping, Sequence

from volgrid.report.figures import SavedFigure
from volgrid.report.latex import character_declarations, latex_text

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
