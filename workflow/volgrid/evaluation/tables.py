"""Every table, declared once: what makes it, and where it goes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from volgrid.evaluation import series_tables, slice_tables, study_tables
from volgrid.evaluation.columns import Columns, Tables, all_labelled
from volgrid.evaluation.regimes import regime_losses
from volgrid.evaluation.scored_series import ScoredSeries
from volgrid.evaluation.slices import Slice
from volgrid.evaluation.study_tables import StudyScores


@dataclass(frozen=True)
class Table:
    """It is made for each slice, for each series, or from all assets' tables. Others are made where they arise.

    `files` says how it is published. A table that `is_long` has a row for each target, and only figures read it.
    The page holds a table for every asset (`always`), for as many as fit (`if_room`), or `never`.
    """

    of_slice: Callable[[Slice], Columns | None] | None = None
    of_series: Callable[[ScoredSeries], Columns | None] | None = None
    of_study: Callable[[StudyScores], pd.DataFrame | None] | None = None
    files: tuple[Literal["csv", "tex"], ...] = ("csv", "tex")
    page: Literal["always", "if_room", "never"] = "if_room"
    is_long: bool = False
    comes_with_figures: bool = False


def _decision(name: str) -> Callable[[ScoredSeries], Columns | None]:
    return lambda own: own.decisions[0].get(name)


TABLES = {
    "losses": Table(of_slice=slice_tables.losses, page="always"),
    "copper_losses": Table(of_slice=slice_tables.copper_losses, page="never"),
    "calibration": Table(of_slice=slice_tables.calibration),
    "direction": Table(of_slice=slice_tables.direction),
    "dm": Table(of_slice=slice_tables.dm),
    "mcs": Table(of_slice=slice_tables.mcs),
    "spa": Table(of_slice=slice_tables.spa),
    "winners": Table(of_slice=slice_tables.winners, page="always"),
    "conditional": Table(of_slice=slice_tables.conditional),
    "fluctuation": Table(of_slice=slice_tables.fluctuation),
    "nested": Table(of_slice=slice_tables.nested),
    "regimes": Table(of_slice=regime_losses),
    "scored_losses": Table(of_slice=slice_tables.scored_losses, files=()),
    "other_losses": Table(of_slice=slice_tables.other_losses, files=()),
    "scored_forecasts": Table(of_slice=slice_tables.scored_forecasts, files=(), is_long=True),
    "descriptive": Table(of_series=series_tables.descriptive),
    "fits": Table(of_series=series_tables.fits),
    "parameters": Table(of_series=series_tables.parameters, files=("csv",), page="never"),
    "learning_curves": Table(of_series=series_tables.learning_curves, files=("csv",), page="never"),
    "choices": Table(of_series=series_tables.choices),
    "coefficients": Table(of_series=series_tables.coefficients),
    "latest": Table(of_series=series_tables.latest, page="never"),
    "train_test": Table(of_series=series_tables.train_test),
    "seeds": Table(of_series=series_tables.seeds),
    "importance": Table(of_series=series_tables.importance),
    "model_inputs": Table(of_series=series_tables.model_inputs, files=()),
    "variant_losses": Table(of_series=series_tables.variant_losses, files=()),
    "variant_cells": Table(of_series=series_tables.variant_cells, files=()),
    "multi_horizon": Table(of_series=series_tables.multi_horizon),
    "risk": Table(of_series=_decision("risk"), page="always"),
    "risk_full": Table(of_series=_decision("risk_full")),
    "targeting": Table(of_series=_decision("targeting")),
    "scored_var": Table(of_series=_decision("scored_var"), files=(), is_long=True),
    "scored_wealth": Table(of_series=_decision("scored_wealth"), files=(), is_long=True),
    "specifications": Table(of_study=study_tables.specifications, page="always"),
    "leaderboard": Table(of_study=study_tables.leaderboard),
    "rankings": Table(of_study=study_tables.rankings),
    "other_rankings": Table(of_study=study_tables.other_rankings),
    "regime_winners": Table(of_study=study_tables.winners_by_regime),
    "loss_by_horizon": Table(of_study=study_tables.loss_by_horizon, page="never"),
    "robustness": Table(of_study=study_tables.robustness),
    "replication": Table(of_study=study_tables.replication),
    "replication_dm": Table(of_study=study_tables.replication_dm),
    "shap_qlike": Table(files=("csv",), comes_with_figures=True),
    "shap_dm": Table(files=("csv",), comes_with_figures=True),
    "outlook": Table(page="always"),
    "recent": Table(files=(), is_long=True),
    "contributions": Table(page="always"),
    "stress": Table(page="always"),
    "untraded": Table(files=(), page="never"),
    "audit": Table(page="always"),
    "warnings": Table(files=(), page="never"),
    "notices": Table(files=("csv",), page="never"),
    "files": Table(page="always"),
    "backtests": Table(page="always"),
    "own_problems": Table(page="always"),
}


def declared(name: str) -> Table:
    return TABLES.get(name, Table())


def tables_of_slice(cells: Slice) -> Tables:
    for name, table in TABLES.items():
        if table.of_slice and (columns := table.of_slice(cells)) is not None:
            yield name, columns


def tables_of_series(own: ScoredSeries) -> Tables:
    """With those of its slices."""
    for name, table in TABLES.items():
        if table.of_series and (columns := table.of_series(own)) is not None:
            yield name, columns
    for cells in own.slices:
        yield from all_labelled(tables_of_slice(cells), horizon=cells.horizon)


def add_study_tables(study: StudyScores) -> None:
    """Each may read those that are declared before it."""
    for name, table in TABLES.items():
        if table.of_study and (made := table.of_study(study)) is not None:
            study.tables[name] = made
