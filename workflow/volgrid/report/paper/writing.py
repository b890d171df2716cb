"""A study's tables and figures as a paper prints them."""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from volgrid.core.errors import VolgridWarning
from volgrid.report.captions import unknown_names
from volgrid.report.figures.saved_figures import SavedFigure
from volgrid.report.findings import DEFAULT_ASSETS, Findings
from volgrid.report.paper import (
    estimates,
    loss_tables,
    ranking_tables,
    risk_tables,
    significance_tables,
    summary_tables,
)
from volgrid.report.paper.document import BIBLIOGRAPHY, Document
from volgrid.report.paper.typesetting import PaperTable

FOLDER = "tables/paper"
# The most assets that a table has a column for.
MOST_COLUMNS = 40


def write_paper(findings: Findings, folder: str | os.PathLike[str], figures: bool = True) -> list[SavedFigure]:
    """Write `tables/paper/`, with `paper.tex` to gather it, and `figures/`. Files of the same names are replaced."""
    saved = []
    if figures:
        from volgrid.report.figures.gallery import save_figures  # Importing matplotlib takes a second.

        saved = save_figures(findings, folder)
    write_paper_tables(findings, folder, saved)
    return saved


def write_paper_tables(findings: Findings, folder: str | os.PathLike[str], figures: list[SavedFigure]) -> None:
    """Write `tables/paper/`, with a `paper.tex` that includes these figures."""
    for note in unknown_names(findings):
        warnings.warn(note, VolgridWarning, stacklevel=3)
    target = Path(folder) / FOLDER
    target.mkdir(parents=True, exist_ok=True)

    def written(tables: Iterable[PaperTable]) -> dict[str, str]:
        texts = {table.name: table.to_latex() for table in tables if table.rows}
        for name, text in texts.items():
            (target / f"{name}.tex").write_text(text, encoding="utf-8")
        return texts

    main, general = written(main_tables(findings)), written(further_tables(findings))
    own = {asset: written(asset_tables(findings, asset)) for asset in findings.shown_assets}
    document = Document(findings, main, general, own, figures)
    (target / "paper.tex").write_text(document.to_latex(), encoding="utf-8")
    (target / f"{BIBLIOGRAPHY}.bib").write_text(document.cite.to_bibtex(), encoding="utf-8")


def main_tables(findings: Findings) -> Iterator[PaperTable]:
    yield from (estimates.descriptive(findings), estimates.specifications(findings))
    yield from (ranking_tables.leaderboard(findings), *ranking_tables.ratios(findings))
    if len(findings.assets) > MOST_COLUMNS:
        yield ranking_tables.distribution(findings)
    elif len(findings.assets) > 1:
        yield ranking_tables.by_asset(findings)
    if len(findings.models) > 1:
        yield summary_tables.confidence_sets(findings)
    yield from (ranking_tables.regimes(findings), summary_tables.calibration(findings))
    if "importance" in findings.tables:
        yield summary_tables.importance(findings)
    if "robustness" in findings.tables:
        yield ranking_tables.robustness(findings)


def further_tables(findings: Findings) -> Iterator[PaperTable]:
    """The appendix's tables over all assets."""
    if DEFAULT_ASSETS < len(findings.assets) <= MOST_COLUMNS:
        yield ranking_tables.distribution(findings)
    if len(findings.tables.get("multi_horizon", ())):
        yield summary_tables.multi_horizon(findings)
    yield summary_tables.direction(findings)
    if len(findings.assets) > min(len(findings.shown_assets), DEFAULT_ASSETS):
        if len(findings.models) > 1:
            yield summary_tables.rejections(findings)
        yield from risk_tables.summaries(findings)


def asset_tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    for module in (loss_tables, significance_tables, risk_tables):
        yield from module.tables(findings, asset)
    yield from estimates.coefficients(findings, asset)
