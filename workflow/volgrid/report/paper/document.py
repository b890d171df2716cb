r"""Compose paper.tex: a short main part (abstract, data, methods and results), the references, and an appendix.

The tables and figures are files of their own, which `writing` has saved and this document includes with \input and
\includegraphics. Most functions here return paragraphs of LaTeX, and `compose_paper` drops the empty paragraphs.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from volgrid.core.wording import format_count, join_sentences
from volgrid.evaluation.shap_analysis import SHAP
from volgrid.evaluation.verdict import Verdict
from volgrid.report.captions import group_label, list_all, list_or_count_assets, not_shown_note, unknown_name_warnings
from volgrid.report.figures.saved_figures import SavedFigure
from volgrid.report.findings import Findings
from volgrid.report.latex import latex_text
from volgrid.report.paper.bibliography import Bibliography
from volgrid.report.paper.methods import data_section, methods_section
from volgrid.report.recommendations import describe_target
from volgrid.report.verdict_text import ranking_caveats, verdict_sentences

BIBTEX_STEM = "references"
PREAMBLE = r"""% Compile in this folder: pdflatex paper; bibtex paper; pdflatex paper; pdflatex paper
\documentclass[10pt]{article}
\usepackage[a4paper,textwidth=6.5in,textheight=9.8in]{geometry}
\usepackage{array,booktabs,longtable,graphicx,float}
\usepackage[round]{natbib}
\usepackage[font=small,labelfont=bf]{caption}
\captionsetup[table]{position=top,skip=4pt}
\floatplacement{table}{!htbp}
\floatplacement{figure}{!htbp}
\renewcommand{\floatpagefraction}{0.75}
\renewcommand{\bibfont}{\footnotesize}
\setlength{\bibsep}{1pt}
\newenvironment{modellist}
  {\list{}{\small\labelwidth0pt\itemindent-\leftmargin\itemsep0pt\parsep1pt\let\makelabel\descriptionlabel}}
  {\endlist}
\graphicspath{{../../figures/}}
\raggedbottom
\sloppy"""
# A taller figure is scaled down to this height, to leave room on the page for its caption. It equals the figures'
# `PAGE_HEIGHT_INCHES`, whose module is not imported here because it loads matplotlib.
MAX_FIGURE_HEIGHT_INCHES = 8.4
# What the section "Results" says of each table, after "Table N".
TABLE_INTRODUCTIONS = {
    "leaderboard": "ranks the models over all horizons",
    "ratios": "gives the ratios at each horizon",
    "by_asset": "gives them for each asset",
    "distribution": "shows how they vary across assets",
    "confidence_sets": "has the p-values of the model confidence sets",
    "regimes": "divides the forecasts into regimes",
    "calibration": "shows whether they are calibrated",
    "importance": "measures what each input adds",
    "robustness": "repeats the ranking under other settings",
}
# The introduction of the tables `ratios_<loss>`, whose names depend on the study.
OTHER_LOSS_INTRODUCTION = "gives them under another loss"


class TableFiles(NamedTuple):
    """The tables that have been saved, by their place in the paper. Each mapping gives a table's LaTeX by its name."""

    main: Mapping[str, str]
    # The appendix's tables over all assets.
    appendix: Mapping[str, str]
    # The appendix's tables of each featured asset, which is an asset with a section to itself.
    by_asset: Mapping[str, Mapping[str, str]]


def compose_paper(findings: Findings, tables: TableFiles, figures: Sequence[SavedFigure], bib: Bibliography) -> str:
    """The text of paper.tex. The works that it cites are added to `bib`."""
    # These figures go into the main part, and all others into the appendix.
    main_names = ("leaderboard", f"forecasts_classical_{findings.featured_assets[0]}", "cumulative_loss")
    main_part = _main_part(findings, tables.main, [figure for figure in figures if figure.name in main_names], bib)
    appendix = list(_appendix(findings, tables, [figure for figure in figures if figure.name not in main_names], bib))
    # The references stand before the appendix, but can be listed only once it has cited its works too.
    references = [
        r"\bibliographystyle{plainnat}",
        rf"\bibliography{{{BIBTEX_STEM}}}",
        "% The same list, for as long as BibTeX has not been run.",
        rf"\IfFileExists{{\jobname.bbl}}{{}}{{{bib.to_latex()}}}",
    ]
    paragraphs = [PREAMBLE, r"\begin{document}", *main_part, r"\clearpage", "\n".join(references), *appendix]
    return "\n\n".join([*filter(None, paragraphs), "\\end{document}\n"])


def _main_part(
    findings: Findings, tables: Mapping[str, str], figures: Sequence[SavedFigure], bib: Bibliography
) -> list[str]:
    def include(name: str) -> str:
        # A longtable is not a float, so it would overtake the floats that still wait for a place.
        is_longtable = r"\begin{longtable}" in tables.get(name, "")
        return (r"\clearpage" if is_longtable else "") + _include_table(name)

    result_tables = [name for name in tables if name not in ("descriptive", "specifications")]
    return [
        rf"\title{{Volatility forecasts compared: {latex_text(findings.name)}}}\author{{}}\date{{}}\maketitle",
        rf"\vspace{{-4em}}\begin{{abstract}}\noindent {latex_text(_abstract(findings))}\end{{abstract}}",
        *map(latex_text, unknown_name_warnings(findings)),
        r"\section{Data}",
        data_section(findings, bib),
        "Table~\\ref{tab:descriptive} describes the series.\n" + include("descriptive"),
        r"\section{Methods}",
        *methods_section(findings, bib),
        include("specifications"),
        r"\section{Results}",
        *_ranking_paragraphs(findings),
        _results_overview(result_tables, figures),
        *map(include, result_tables),
        *map(_include_figure, figures),
    ]


def _abstract(findings: Findings) -> str:
    """The abstract, as plain text."""
    verdict = Verdict.from_ranking(findings.leaderboards[findings.main_group])
    return join_sentences(
        f"We compare the out-of-sample variance forecasts of {format_count(len(findings.models), 'model')} on "
        f"{format_count(len(findings.assets), 'asset')}, up to {findings.horizon_label(findings.horizons[-1])} ahead.",
        f"Each forecast is scored against {describe_target(findings)}.",
        f"The main ranking is on {group_label(findings, findings.main_group)}."
        if len(findings.leaderboards) > 1
        else "",
        *verdict_sentences(verdict, findings.label, list_all),
        *_caveats(findings, verdict),
    )


def _ranking_paragraphs(findings: Findings) -> Iterator[str]:
    """Yield a paragraph of conclusions for each ranking in the leaderboard, and give a shared caveat only once.

    Each rolling-window estimator has a ranking, and all other estimators share one.
    """
    earlier_caveats: list[str] = []
    for group, ranking in findings.leaderboards.items():
        verdict = Verdict.from_ranking(ranking)
        caveats = [caveat for caveat in _caveats(findings, verdict) if caveat not in earlier_caveats]
        earlier_caveats += caveats
        heading = f"The ranking on {group_label(findings, group)}."
        text = join_sentences(*verdict_sentences(verdict, findings.label, list_all), *caveats)
        yield rf"\paragraph{{{latex_text(heading)}}} {latex_text(text)}"


def _caveats(findings: Findings, verdict: Verdict) -> list[str]:
    return ranking_caveats(
        verdict, findings.tables["failures"], findings.label, findings.asset_label, list_or_count_assets
    )


def _results_overview(table_names: list[str], figures: Sequence[SavedFigure]) -> str:
    """A paragraph that refers to each table and figure of the results."""
    numbers = [rf"\ref{{fig:{figure.name}}}" for figure in figures]
    noun = "Figures" if len(figures) > 1 else "Figure"
    return join_sentences(
        *(
            rf"Table~\ref{{tab:{name}}} {TABLE_INTRODUCTIONS.get(name, OTHER_LOSS_INTRODUCTION)}."
            for name in table_names
        ),
        f"See also {noun}~{list_all(numbers)}." if figures else "",
    )


def _appendix(
    findings: Findings, tables: TableFiles, figures: Sequence[SavedFigure], bib: Bibliography
) -> Iterator[str]:
    yield from [
        # Floats stay exactly where they are put, and are numbered A1, A2 and so on.
        r"\clearpage\appendix\floatplacement{table}{H}\floatplacement{figure}{H}",
        r"\setcounter{table}{0}\renewcommand{\thetable}{A\arabic{table}}",
        r"\setcounter{figure}{0}\renewcommand{\thefigure}{A\arabic{figure}}",
        r"\section{Further tests}",
        latex_text(not_shown_note(findings, assets=findings.featured_assets, opening="Without a section of their own")),
        *map(_include_table, tables.appendix),
        r"\clearpage\section{Single assets}",
    ]
    for asset, asset_tables in tables.by_asset.items():
        heading = rf"\subsection{{{latex_text(findings.asset_label(asset))}}}"
        yield from [heading, *map(_include_table, asset_tables), r"\clearpage"]
    if figures:
        yield r"\section{Further figures}"
        if figures[-1].name.startswith("shap_"):
            yield f"The last figures explain the scores by SHAP values{bib.citep(SHAP)}."
        yield from map(_include_figure, figures)


def _include_table(name: str) -> str:
    return rf"\input{{{name}.tex}}"


def _include_figure(figure: SavedFigure) -> str:
    size = f"[height={MAX_FIGURE_HEIGHT_INCHES}in]" if figure.height_inches > MAX_FIGURE_HEIGHT_INCHES else ""
    return "\n".join(
        [
            r"\begin{figure}",
            rf"\centering\includegraphics{size}{{{figure.name}.pdf}}",
            rf"\caption{{{latex_text(figure.caption)}}}\label{{fig:{figure.name}}}",
            r"\end{figure}",
        ]
    )
