"""The paper as one LaTeX document: a short main part, and an appendix with all the rest."""

from collections.abc import Iterator, Mapping, Sequence

from volgrid.core.wording import counted, sentences
from volgrid.evaluation.verdict import Verdict
from volgrid.report.answer import caveats_of, target_words, verdict_sentences
from volgrid.report.captions import group_label, named, named_assets, not_shown, unknown_names
from volgrid.report.figures.saved_figures import SavedFigure
from volgrid.report.findings import Findings
from volgrid.report.latex import latex_text
from volgrid.report.paper.bibliography import Bibliography
from volgrid.report.paper.methods import data_section, methods_section, shap_sentence

BIBLIOGRAPHY = "references"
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
# In inches. A taller figure is scaled down, to leave room for its caption.
TALLEST = 8.4
# What the text says of each table of the results, after its number.
INTRODUCTIONS = {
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


class Document:
    """`results`, `general` and `own` hold the LaTeX of each table's file by its name, and `own` those by asset.

    `results` are the main part's, after the two that describe the data and the models.
    """

    def __init__(
        self,
        findings: Findings,
        results: Mapping[str, str],
        general: Mapping[str, str],
        own: Mapping[str, Mapping[str, str]],
        figures: Sequence[SavedFigure],
    ) -> None:
        self.findings, self.results, self.general, self.own = findings, results, general, own
        main = ["leaderboard", f"forecasts_classical_{findings.shown_assets[0]}", "cumulative_loss"]
        self.main_figures = [figure for figure in figures if figure.name in main]
        self.other_figures = [figure for figure in figures if figure.name not in main]
        self.cite = Bibliography()

    def to_latex(self) -> str:
        """It fills `cite`."""
        main, appendix = list(self._main()), list(self._appendix())
        references = [
            r"\bibliographystyle{plainnat}",
            rf"\bibliography{{{BIBLIOGRAPHY}}}",
            "% The same list, for as long as BibTeX has not been run.",
            rf"\IfFileExists{{\jobname.bbl}}{{}}{{{self.cite.to_latex()}}}",
        ]
        parts = [PREAMBLE, r"\begin{document}", *main, r"\clearpage", "\n".join(references), *appendix]
        return "\n\n".join([*filter(None, parts), "\\end{document}\n"])

    def _main(self) -> Iterator[str]:
        findings = self.findings
        yield rf"\title{{Volatility forecasts compared: {latex_text(findings.name)}}}\author{{}}\date{{}}\maketitle"
        yield rf"\vspace{{-4em}}\begin{{abstract}}\noindent {latex_text(self._abstract())}\end{{abstract}}"
        yield from map(latex_text, unknown_names(findings))
        yield from (r"\section{Data}", *data_section(findings, self.cite))
        yield r"Table~\ref{tab:descriptive} describes the series." + "\n" + self._input("descriptive")
        yield from (r"\section{Methods}", *methods_section(findings, self.cite), self._input("specifications"))
        yield r"\section{Results}"
        said: set[str] = set()
        for group in findings.boards:
            start = f"The ranking on {group_label(findings, group)}."
            yield rf"\paragraph{{{latex_text(start)}}} {latex_text(sentences(*self._verdict(group, said)))}"
        names = [name for name in self.results if name not in ("descriptive", "specifications")]
        yield sentences(*(rf"Table~\ref{{tab:{name}}} {_introduction(name)}." for name in names), self._figure_list())
        yield from map(self._input, names)
        yield from map(_figure, self.main_figures)

    def _verdict(self, group: str, said: set[str]) -> list[str]:
        """Without the caveats already `said`, to which its own are added."""
        verdict, label = Verdict.of(self.findings.boards[group]), self.findings.label
        caveats = caveats_of(verdict, self.findings.tables["failures"], label, self.findings.asset_label, named_assets)
        unsaid = [caveat for caveat in caveats if caveat not in said]
        said.update(caveats)
        return [*verdict_sentences(verdict, label, named), *unsaid]

    def _abstract(self) -> str:
        findings = self.findings
        return sentences(
            f"We compare the out-of-sample variance forecasts of {counted(len(findings.models), 'model')} on "
            f"{counted(len(findings.assets), 'asset')}, up to {findings.span(findings.horizons[-1])} ahead.",
            f"Each forecast is scored against {target_words(findings)}.",
            f"The main ranking is on {group_label(findings, findings.main_group)}." * (len(findings.boards) > 1),
            *self._verdict(findings.main_group, set()),
        )

    def _figure_list(self) -> str:
        numbers = [rf"\ref{{fig:{figure.name}}}" for figure in self.main_figures]
        start = "Figures" if len(numbers) > 1 else "Figure"
        return f"See also {start}~{named(numbers)}." * bool(numbers)

    def _input(self, name: str) -> str:
        """A longtable is no float, and must not overtake those that wait."""
        return r"\clearpage" * (r"\begin{longtable}" in self.results.get(name, "")) + rf"\input{{{name}.tex}}"

    def _appendix(self) -> Iterator[str]:
        findings = self.findings
        yield r"\clearpage\appendix\floatplacement{table}{H}\floatplacement{figure}{H}"
        yield r"\setcounter{table}{0}\renewcommand{\thetable}{A\arabic{table}}"
        yield r"\setcounter{figure}{0}\renewcommand{\thefigure}{A\arabic{figure}}"
        yield r"\section{Further tests}"
        yield latex_text(not_shown(findings, assets=findings.shown_assets, start="Without a section of their own"))
        yield from map(self._input, self.general)
        yield r"\clearpage\section{Single assets}"
        for asset, tables in self.own.items():
            yield from (rf"\subsection{{{latex_text(findings.asset_label(asset))}}}", *map(self._input, tables))
            yield r"\clearpage"
        if self.other_figures:
            yield r"\section{Further figures}"
            yield shap_sentence(self.cite) if self.other_figures[-1].name.startswith("shap_") else ""
            yield from map(_figure, self.other_figures)


def _introduction(name: str) -> str:
    return INTRODUCTIONS.get(name, "gives them under another loss")


def _figure(figure: SavedFigure) -> str:
    size = f"[height={TALLEST}in]" if figure.height > TALLEST else ""
    lines = [
        r"\begin{figure}",
        rf"\centering\includegraphics{size}{{{figure.name}.pdf}}",
        rf"\caption{{{latex_text(figure.caption)}}}\label{{fig:{figure.name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines)
