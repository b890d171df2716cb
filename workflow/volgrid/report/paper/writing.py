"""Choose the tables that a study's paper gets, and write them with paper.tex and references.bib.

Users call `write_paper`. The workflow draws the figures in a rule of its own, and then calls `write_paper_tables`.
"""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from volgrid.core.errors import VolgridWarning
from volgrid.report.captions import unknown_name_warnings
from volgrid.report.figures.saved_figures import SavedFigure
from volgrid.report.findings import DEFAULT_FEATURED_ASSETS, Findings, select
from volgrid.report.paper import (
    loss_tables,
    model_tables,
    ranking_tables,
    risk_tables,
    significance_tables,
    summary_tables,
)
from volgrid.report.paper.bibliography import Bibliography
from volgrid.report.paper.descriptive_table import descriptive_table
from volgrid.report.paper.document import BIBTEX_STEM, TableFiles, compose_paper
from volgrid.report.paper.table_parts import PaperTable
from volgrid.report.paper.typesetting import typeset

# With more assets than this, a column for each would fill pages, so the main part gives quantiles instead.
MAX_ASSET_COLUMNS = 40


def write_paper(findings: Findings, folder: str | os.PathLike[str], figures: bool = True) -> list[SavedFigure]:
    """Write a LaTeX paper to `tables/paper/` under the folder, and its figures to `figures/`.

    `findings` is the attribute of that name of the results of `volgrid.backtest`. With `figures=False`, only the tables
    and the text are written. Files of the same names are replaced. Returns the figures' names, captions and heights.
    """
    saved_figures = []
    if figures:
        from volgrid.report.figures.gallery import save_figures  # Importing matplotlib takes a second.

        saved_figures = save_figures(findings, folder)
    write_paper_tables(findings, folder, saved_figures)
    return saved_figures


def write_paper_tables(findings: Findings, folder: str | os.PathLike[str], figures: list[SavedFigure]) -> None:
    """Write `tables/paper/` under the folder, with a paper.tex that includes these figures."""
    for message in unknown_name_warnings(findings):
        warnings.warn(message, VolgridWarning, stacklevel=3)
    paper_folder = Path(folder) / "tables" / "paper"
    paper_folder.mkdir(parents=True, exist_ok=True)
    tables = TableFiles(
        main=_write_tables(_main_tables(findings), paper_folder),
        appendix=_write_tables(_appendix_tables(findings), paper_folder),
        by_asset={
            asset: _write_tables(_asset_tables(findings, asset), paper_folder) for asset in findings.featured_assets
        },
    )
    bibliography = Bibliography()
    (paper_folder / "paper.tex").write_text(compose_paper(findings, tables, figures, bibliography), encoding="utf-8")
    (paper_folder / f"{BIBTEX_STEM}.bib").write_text(bibliography.to_bibtex(), encoding="utf-8")


def _write_tables(tables: Iterable[PaperTable], folder: Path) -> dict[str, str]:
    """Write each table that has any rows to its own file, and return its LaTeX by its name."""
    latex_by_name = {table.name: typeset(table) for table in tables if table.rows}
    for name, latex in latex_by_name.items():
        (folder / f"{name}.tex").write_text(latex, encoding="utf-8")
    return latex_by_name


def _main_tables(findings: Findings) -> Iterator[PaperTable]:
    yield descriptive_table(findings)
    yield model_tables.specifications_table(findings)
    yield ranking_tables.leaderboard_table(findings)
    yield from ranking_tables.ratio_tables(findings)
    if len(findings.assets) > MAX_ASSET_COLUMNS:
        yield ranking_tables.distribution_table(findings)
    elif len(findings.assets) > 1:
        yield ranking_tables.by_asset_table(findings)
    if len(findings.models) > 1:
        yield summary_tables.confidence_sets_table(findings)
    yield ranking_tables.regimes_table(findings)
    yield summary_tables.calibration_table(findings)
    if "importance" in findings.tables:
        yield summary_tables.importance_table(findings)
    if "robustness" in findings.tables:
        yield ranking_tables.robustness_table(findings)


def _appendix_tables(findings: Findings) -> Iterator[PaperTable]:
    """The appendix's tables over all assets."""
    if DEFAULT_FEATURED_ASSETS < len(findings.assets) <= MAX_ASSET_COLUMNS:
        yield ranking_tables.distribution_table(findings)
    if len(findings.tables.get("multi_horizon", ())):
        yield summary_tables.multi_horizon_table(findings)
    yield summary_tables.direction_table(findings)
    # The summaries below are left out only if the study has a few assets, and each of them has its own tables.
    if len(findings.assets) > min(len(findings.featured_assets), DEFAULT_FEATURED_ASSETS):
        if len(findings.models) > 1:
            yield summary_tables.rejections_table(findings)
        yield from risk_tables.summary_tables(findings)


def _asset_tables(findings: Findings, asset: str) -> Iterator[PaperTable]:
    """The appendix's tables of one of the few assets that are featured with a section to themselves."""
    for module in (loss_tables, significance_tables, risk_tables):
        yield from module.asset_tables(findings, asset)
    coefficients = select(findings.tables["coefficients"], asset=asset)
    if len(coefficients):
        yield model_tables.coefficients_table(findings, asset, coefficients)
