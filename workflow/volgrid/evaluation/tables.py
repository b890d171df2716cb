"""Every table, declared once: what makes it, and where it goes."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from volgrid.evaluation import series_tables, slice_tables, study_tables
from volgrid.evaluation.columns import Columns, Tables, all_labelled
from volgrid.evaluation.regimes import regime_losses
from volgrid.evaluation.scored_series import ScoredSeries
from volgrid.evaluation.slices import Slice
from volgrid.evaluation.study_tables import StudyScores

# The workflow makes each topic's tables in a rule of its own.
Topic = Literal["losses", "tests", "regimes", "risk"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
TEST_SETTINGS = {
    *("nested", "mcs_size", "mcs_test", "mcs_statistic", "mcs_block", "mcs_draws", "mcs_seed"),
    *("conditional_test", "calibration_test", "horizons_test", "direction_test"),
}
RISK_SETTINGS = {"risk", "quantile_test"}
# The study's settings that a topic's tables of one asset do not depend on, so that changing them reruns nothing there.
UNUSED_SETTINGS: dict[Topic, set[str]] = {
    "losses": {"regimes", "dm_test", *TEST_SETTINGS, *RISK_SETTINGS},
    "tests": {"regimes", "variants", "importance", *RISK_SETTINGS},
    "regimes": {"variants", "importance", "test_losses", *TEST_SETTINGS, *RISK_SETTINGS},
    "risk": {"regimes", "variants", "importance", "loss", "test_losses", *TEST_SETTINGS},
}


@dataclass(frozen=True)
class Table:
    """It is made for each slice, for each series, or from all assets' tables. Others are made where they arise.

    `files` says how it is published. A table that `is_long` has a row for each target, and is never stacked.
    The page holds a table for every asset (`always`), for as many as fit (`if_room`), or `never`.
    """

    topic: Topic = "losses"
    of_slice: Callable[[Slice], Columns | None] | None = None
    of_series: Callable[[ScoredSeries], Columns | None] | None = None
    of_study: Callable[[StudyScores], pd.DataFrame | None] | None = None
    files: tuple[Literal["csv", "tex"], ...] = ("csv", "tex")
    page: Literal["always", "if_room", "never"] = "if_room"
    is_long: bool = False


def _decision(name: str) -> Callable[[ScoredSeries], Columns | None]:
    return lambda own: own.decisions[0].get(name)


TABLES = {
    "losses": Table(of_slice=slice_tables.losses, page="always"),
    "copper_losses": Table(of_slice=slice_tables.copper_losses, page="never"),
    "calibration": Table("tests", of_slice=slice_tables.calibration),
    "direction": Table("tests", of_slice=slice_tables.direction),
    "dm": Table("tests", of_slice=slice_tables.dm),
    "mcs": Table("tests", of_slice=slice_tables.mcs),
    "spa": Table("tests", of_slice=slice_tables.spa),
    "winners": Table("tests", of_slice=slice_tables.winners, page="always"),
    "conditional": Table("tests", of_slice=slice_tables.conditional),
    "fluctuation": Table("tests", of_slice=slice_tables.fluctuation),
    "nested": Table("tests", of_slice=slice_tables.nested),
    "regimes": Table("regimes", of_slice=regime_losses),
    "scored_losses": Table(of_slice=slice_tables.scored_losses, files=(), is_long=True),
    "other_losses": Table(of_slice=slice_tables.other_losses, files=(), is_long=True),
    "scored_forecasts": Table(of_slice=slice_tables.scored_forecasts, files=(), is_long=True),
    "descriptive": Table(of_series=series_tables.descriptive),
    "fits": Table(of_series=series_tables.fits),
    "parameters": Table(of_series=series_tables.parameters, files=("csv",), page="never"),
    "learning_curves": Table(of_series=series_tables.learning_curves, files=("csv",), page="never"),
    "choices": Table(of_series=series_tables.choices),
    "coefficients": Table(of_series=series_tables.coefficients),
    "latest": Table("risk", of_series=series_tables.latest, page="never"),
    "train_test": Table(of_series=series_tables.train_test),
    "seeds": Table(of_series=series_tables.seeds),
    "importance": Table(of_series=series_tables.importance),
    "model_inputs": Table(of_series=series_tables.model_inputs, files=()),
    "variant_losses": Table(of_series=series_tables.variant_losses, files=(), is_long=True),
    "variant_cells": Table(of_series=series_tables.variant_cells, files=()),
    "multi_horizon": Table("tests", of_series=series_tables.multi_horizon),
    "risk": Table("risk", of_series=_decision("risk"), page="always"),
    "risk_full": Table("risk", of_series=_decision("risk_full")),
    "targeting": Table("risk", of_series=_decision("targeting")),
    "scored_var": Table("risk", of_series=_decision("scored_var"), files=(), is_long=True),
    "scored_wealth": Table("risk", of_series=_decision("scored_wealth"), files=(), is_long=True),
    "specifications": Table(of_study=study_tables.specifications, page="always"),
    "leaderboard": Table(of_study=study_tables.leaderboard),
    "rankings": Table(of_study=study_tables.rankings),
    "other_rankings": Table(of_study=study_tables.other_rankings),
    "regime_winners": Table("regimes", of_study=study_tables.winners_by_regime),
    "loss_by_horizon": Table(of_study=study_tables.loss_by_horizon, page="never"),
    "robustness": Table(of_study=study_tables.robustness),
    "replication": Table(of_study=study_tables.replication),
    "replication_dm": Table(of_study=study_tables.replication_dm),
    "shap_qlike": Table(files=("csv",)),
    "shap_dm": Table(files=("csv",)),
    "outlook": Table("risk", page="always"),
    "recent": Table("risk", files=(), is_long=True),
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


def in_declared_order(names: Iterable[str]) -> list[str]:
    """Those that are not declared come last, in the order given."""
    places = {name: place for place, name in enumerate(TABLES)}
    return sorted(names, key=lambda name: places.get(name, len(places)))


def tables_of_slice(cells: Slice, topics: Collection[Topic] = TOPICS) -> Tables:
    for name, table in TABLES.items():
        if table.topic in topics and table.of_slice and (columns := table.of_slice(cells)) is not None:
            yield name, columns


def tables_of_series(own: ScoredSeries, topics: Collection[Topic]) -> Tables:
    """With those of its slices."""
    wanted = {name: table for name, table in TABLES.items() if table.topic in topics}
    for name, table in wanted.items():
        if table.of_series and (columns := table.of_series(own)) is not None:
            yield name, columns
    for cells in own.slices if any(table.of_slice for table in wanted.values()) else ():
        yield from all_labelled(tables_of_slice(cells, topics), horizon=cells.horizon)


def add_study_tables(study: StudyScores) -> None:
    """Those of each topic whose own table, such as `regimes`, the study has. Each may read those declared before it."""
    for name, table in TABLES.items():
        if table.topic in study.tables and table.of_study and (made := table.of_study(study)) is not None:
            study.tables[name] = made
