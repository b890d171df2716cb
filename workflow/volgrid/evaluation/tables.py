"""Declares every table: the function that computes it, the types of its columns, and where it is published.

To add a table, write a function of a slice (in `slice_tables.py`), of a series (in `series_tables.py`) or of the whole
study (in `study_tables.py`), and add an entry to `TABLES`:

    "largest": Table(of_slice=slice_tables.largest, text="model", number="forecast"),

It is then computed, written as CSV and LaTeX, shown in the report and read back by `volgrid.load`. A series is one
asset under one volatility estimator, and a slice is all models' forecasts of one series at one horizon. Each
model's part of a slice is a cell.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from volgrid.evaluation import replication, series_tables, slice_tables, study_tables
from volgrid.evaluation.columns import Columns, TablePieces, label_tables
from volgrid.evaluation.losses import COPPER_LOSSES, LOSSES
from volgrid.evaluation.regimes import regime_losses
from volgrid.evaluation.scored_series import ScoredSeries
from volgrid.evaluation.slices import Slice
from volgrid.evaluation.study_scores import StudyScores

ColumnType = Literal["text", "time", "integer", "number", "flag"]
# The workflow computes each topic's tables in a rule of its own.
Topic = Literal["losses", "tests", "regimes", "risk"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
TEST_SETTINGS = {
    *("nested", "mcs_size", "mcs_test", "mcs_statistic", "mcs_block", "mcs_draws", "mcs_seed"),
    *("conditional_test", "calibration_test", "horizons_test", "direction_test"),
}
RISK_SETTINGS = {"risk", "quantile_test"}
# A topic's tables of single assets do not depend on these settings, so changing them does not rerun the topic's rule.
UNUSED_SETTINGS: dict[Topic, set[str]] = {
    "losses": {"regimes", "dm_test", *TEST_SETTINGS, *RISK_SETTINGS},
    "tests": {"regimes", "variants", "importance", *RISK_SETTINGS},
    "regimes": {"variants", "importance", "test_losses", *TEST_SETTINGS, *RISK_SETTINGS},
    "risk": {"regimes", "variants", "importance", "loss", "test_losses", *TEST_SETTINGS},
}


@dataclass(frozen=True)
class Table:
    """The declaration of one table.

    Attributes
    ----------
    topic
        The workflow's rule that computes it.
    of_slice, of_series, of_study
        The function that computes it for each slice, for each series, or from all assets' tables. The function may
        return None if the study has no such table. A table with no such function is computed in another package.
    text, time, integer, number, flag
        The names of its columns of each type, separated by spaces. Columns whose names depend on the study are given by
        a shell-style pattern, such as `best_*`. A column need not occur in every study, and any may have blanks, so
        pandas may hold integers as floats. `asset` and `estimator` are implied for the table of a slice or a series,
        and `horizon` for that of a slice.
    files
        The formats in which it is written to the results folder. A table with none is only for volgrid's own use.
    page
        Whether the HTML report holds its rows for every asset, only for as many as there is room for, or not at all.
    is_long
        It has a row for each target or period, and so is too large to be stacked over the assets.
    """

    topic: Topic = "losses"
    of_slice: Callable[[Slice], Columns | None] | None = None
    of_series: Callable[[ScoredSeries], Columns | None] | None = None
    of_study: Callable[[StudyScores], pd.DataFrame | None] | None = None
    text: str = ""
    time: str = ""
    integer: str = ""
    number: str = ""
    flag: str = ""
    files: tuple[Literal["csv", "tex"], ...] = ("csv", "tex")
    page: Literal["always", "if_room", "never"] = "if_room"
    is_long: bool = False

    @property
    def column_types(self) -> dict[str, ColumnType]:
        """Map the name or pattern of each column, including the implied ones, to its type."""
        types: dict[str, ColumnType] = {}
        if self.of_slice or self.of_series:
            types.update(asset="text", estimator="text")
        if self.of_slice:
            types.update(horizon="integer")
        return types | {name: kind for kind in get_args(ColumnType) for name in getattr(self, kind).split()}


def _from_risk_backtest(name: str) -> Callable[[ScoredSeries], Columns | None]:
    """Return a function that picks one of the tables that a series' risk backtest computes together."""
    return lambda series: series.risk_backtest.tables.get(name)


# Groups of columns that several tables share. A long table's model columns are named `:<model>`, which `:*` matches.
BACKTEST_TEXT = "model traffic_light worst_traffic_light note"
BACKTEST_NUMBERS = """level violation_rate violations kupiec kupiec_p independence_p christoffersen christoffersen_p
    es_statistic es_p fz_loss fz_dm fz_p dq dq_p worst_violations"""
RANKING_TEXT = """model versus_benchmark note deciding_day deciding_asset left_out_models left_out_assets short_assets
    beaten_by outside_inputs loss target pretrained_on fell_back_to"""
RANKING_NUMBERS = "qlike_ratio loss_ratio low high"
RANKING_FLAGS = "separated_from_best loss_is_robust is_pretrained"
OUTLOOK_TEXT = "estimator model warnings symbol correlation currency"
OUTLOOK_NUMBERS = """volatility low high level var es factor periods_per_year capital var_money es_money percentile
    borrowed variance_ratio drift"""

# Results list their tables in this order. The function of a whole study may read any table that is declared before it.
TABLES = {
    # Tables of each slice.
    "losses": Table(
        of_slice=slice_tables.losses,
        text="model",
        integer="n floored left_out failed_fits extreme",
        number=f"{' '.join(LOSSES)} patton_* own_* qlike_ratio loss_ratio",
        page="always",
    ),
    # This is for the replication of Wang and Lu (2024).
    "copper_losses": Table(
        of_slice=slice_tables.copper_losses, text="model", number=" ".join(COPPER_LOSSES), page="never"
    ),
    "calibration": Table(
        "tests",
        of_slice=slice_tables.calibration,
        text="model note",
        number="intercept slope r_squared p_value mean_ratio",
    ),
    "direction": Table(
        "tests",
        of_slice=slice_tables.direction,
        text="model note",
        number="hit_rate chance_rate statistic p_value benchmark_p",
    ),
    "dm": Table("tests", of_slice=slice_tables.dm, text="model_a model_b note loss", number="statistic p_value p_holm"),
    "mcs": Table("tests", of_slice=slice_tables.mcs, text="model note loss", number="p_value", flag="included"),
    "spa": Table(
        "tests", of_slice=slice_tables.spa, text="loss note", number="p_value p_lower p_upper reality_check_p"
    ),
    "winners": Table(
        "tests",
        of_slice=slice_tables.winners,
        text="best not_separated_from deciding_day beat_benchmark note",
        page="always",
    ),
    "conditional": Table(
        "tests",
        of_slice=slice_tables.conditional,
        text="model note",
        integer="n",
        number="statistic p_value intercept slope preferred_share",
    ),
    "fluctuation": Table(
        "tests",
        of_slice=slice_tables.fluctuation,
        text="model note",
        integer="window",
        number="statistic critical_value p_value lowest highest",
    ),
    "nested": Table("tests", of_slice=slice_tables.nested, text="small large loss note", number="statistic p_value"),
    "regimes": Table(
        "regimes",
        of_slice=regime_losses,
        text="model regime note test_note",
        integer="n",
        number="qlike qlike_ratio statistic p_value loss_ratio",
    ),
    "scored_losses": Table(
        of_slice=slice_tables.scored_losses, time="target_time", number=":*", files=(), is_long=True
    ),
    "other_losses": Table(
        of_slice=slice_tables.other_losses, text="loss", time="target_time", number=":*", files=(), is_long=True
    ),
    "scored_forecasts": Table(
        of_slice=slice_tables.scored_forecasts, time="target_time", number=":* realized", files=(), is_long=True
    ),
    # Tables of each series.
    "descriptive": Table(
        of_series=series_tables.descriptive,
        text="series",
        integer="n",
        number="""mean median sd min max skewness excess_kurtosis acf_* jarque_bera jarque_bera_p ljung_box ljung_box_p
            adf adf_p arch_lm arch_lm_p""",
    ),
    "fits": Table(
        of_series=series_tables.fits, text="model note fell_back_to", integer="refits failed_fits", number="cpu_seconds"
    ),
    "parameters": Table(
        of_series=series_tables.parameters,
        text="model parameter",
        time="time",
        number="value",
        files=("csv",),
        page="never",
    ),
    "learning_curves": Table(
        of_series=series_tables.learning_curves,
        text="model part",
        integer="horizon epoch",
        number="loss",
        files=("csv",),
        page="never",
    ),
    "choices": Table(of_series=series_tables.choices, text="model candidate", time="time"),
    "coefficients": Table(
        of_series=series_tables.coefficients,
        text="model parameter",
        integer="n",
        number="estimate standard_error p_value",
    ),
    "latest": Table(
        "risk",
        of_series=series_tables.latest,
        text="model note",
        time="origin",
        integer="horizon",
        number="variance volatility factor",
        page="never",
    ),
    "train_test": Table(
        of_series=series_tables.train_test, text="model note", integer="horizon", number="train test ratio"
    ),
    "seeds": Table(
        of_series=series_tables.seeds,
        text="model",
        integer="horizon seeds",
        number="qlike_of_mean best_seed worst_seed sd",
    ),
    "importance": Table(
        of_series=series_tables.importance,
        text="model input note",
        integer="horizon",
        number="importance qlike qlike_without",
    ),
    "model_inputs": Table(of_series=series_tables.model_inputs, text="model input", files=()),
    "variant_losses": Table(
        of_series=series_tables.variant_losses,
        text="variant",
        time="target_time",
        integer="horizon",
        number=":*",
        files=(),
        is_long=True,
    ),
    "variant_cells": Table(
        of_series=series_tables.variant_cells,
        text="variant model",
        integer="horizon n floored extreme",
        number="qlike_ratio",
        files=(),
    ),
    "multi_horizon": Table(
        "tests",
        of_series=series_tables.multi_horizon,
        text="model loss note",
        integer="n",
        number="uniform_statistic uniform_p average_statistic average_p",
    ),
    "risk": Table(
        "risk",
        of_series=_from_risk_backtest("risk"),
        text=BACKTEST_TEXT,
        integer="n horizon left_out",
        number=BACKTEST_NUMBERS,
        page="always",
    ),
    # This covers all out-of-sample periods, and not only those from `test_start` on.
    "risk_full": Table(
        "risk",
        of_series=_from_risk_backtest("risk_full"),
        text=BACKTEST_TEXT,
        integer="n horizon left_out",
        number=BACKTEST_NUMBERS,
    ),
    "targeting": Table(
        "risk",
        of_series=_from_risk_backtest("targeting"),
        text="model note",
        integer="n",
        number="""target_volatility realized_volatility annual_return sharpe max_drawdown turnover sharpe_p
            performance_fee""",
    ),
    "scored_var": Table(
        "risk",
        of_series=_from_risk_backtest("scored_var"),
        time="target_time",
        number=":* return",
        files=(),
        is_long=True,
    ),
    "scored_wealth": Table(
        "risk", of_series=_from_risk_backtest("scored_wealth"), time="target_time", number=":*", files=(), is_long=True
    ),
    # Tables of the whole study.
    "specifications": Table(
        of_study=study_tables.specifications,
        text="model inputs window settings kind note",
        integer="refit_every",
        page="always",
    ),
    "leaderboard": Table(
        of_study=study_tables.leaderboard,
        text=f"group {RANKING_TEXT}",
        time="through",
        integer="cells failed_fits floored assets extreme",
        number=f"{RANKING_NUMBERS} mcs_share cpu_seconds",
        flag=RANKING_FLAGS,
    ),
    "rankings": Table(
        of_study=study_tables.rankings,
        text=f"estimator {RANKING_TEXT}",
        time="through",
        integer="horizon assets floored extreme",
        number=RANKING_NUMBERS,
        flag=RANKING_FLAGS,
    ),
    "other_rankings": Table(
        of_study=study_tables.other_rankings,
        text=f"estimator {RANKING_TEXT}",
        time="through",
        integer="horizon assets floored extreme",
        number=RANKING_NUMBERS,
        flag=RANKING_FLAGS,
    ),
    # It has two columns for each family of models.
    "regime_winners": Table(
        "regimes", of_study=study_tables.regime_winners, text="group regime best_* note", number="*_ratio"
    ),
    "loss_by_horizon": Table(
        of_study=study_tables.loss_by_horizon, text="asset estimator metric model", number="h[0-9]*", page="never"
    ),
    "robustness": Table(
        of_study=study_tables.robustness,
        text="variant estimator model versus_benchmark note loss",
        integer="horizon assets targets rank",
        number=RANKING_NUMBERS,
        flag="separated_from_best loss_is_robust",
    ),
    "replication": Table(
        of_study=replication.replication,
        text="asset estimator model metric",
        integer="horizon",
        number="published ours ratio",
    ),
    "replication_dm": Table(
        of_study=replication.replication_dm,
        text="asset estimator model_a model_b",
        integer="horizon",
        number="published ours",
    ),
    # The remaining tables come from other packages. The SHAP tables are written with their figures.
    "shap_qlike": Table(text="feature", integer="row", number="value shap r_squared", files=("csv",)),
    "shap_dm": Table(text="feature", integer="row", number="value shap r_squared", files=("csv",)),
    # The next two come from `run/outlook_rows.py`. `volgrid update` may add `provisional` and the columns `*_without`.
    "outlook": Table(
        "risk",
        text=f"asset {OUTLOOK_TEXT}",
        time="origin",
        integer="horizon",
        number=f"{OUTLOOK_NUMBERS} *_without",
        flag="recommended provisional",
        page="always",
    ),
    "recent": Table("risk", text="asset estimator model", integer="step", number="volatility", files=(), is_long=True),
    # The next three come from `portfolio/tables`.
    "contributions": Table(
        text="portfolio estimator model correlation asset symbol currency lenders",
        time="origin",
        integer="horizon",
        number="level weight position volatility var es var_money es_money marginal_var",
        flag="is_future",
        page="always",
    ),
    "stress": Table(
        text="portfolio scenario kind note", time="start end", number="loss loss_money borrowed", page="always"
    ),
    # This is the VaR that a portfolio would have without its latest trades.
    "untraded": Table(
        text="portfolio estimator model", integer="horizon", number="level var var_money", files=(), page="never"
    ),
    # The next three are gathered in `results/scores.py`. The column `notice` holds `Notice` objects.
    "audit": Table(text="asset check examples rule", integer="count", page="always"),
    "warnings": Table(
        text="asset estimator model notice",
        integer="horizon",
        number="level",
        flag="recommended",
        files=(),
        page="never",
    ),
    "notices": Table(text="asset kind dates text advice", files=("csv",), page="never"),
    # The next five come from `portfolio/tables`.
    "portfolio_risk": Table(
        text=f"portfolio estimator correlation {BACKTEST_TEXT}", integer="n horizon left_out", number=BACKTEST_NUMBERS
    ),
    "portfolio_risk_full": Table(
        text=f"portfolio estimator correlation {BACKTEST_TEXT}", integer="n horizon left_out", number=BACKTEST_NUMBERS
    ),
    "portfolio_variance": Table(
        text="portfolio estimator model correlation note", integer="horizon n", number="qlike ratio dm dm_p"
    ),
    "portfolio_minimum_variance": Table(
        text="portfolio estimator model correlation note",
        integer="n",
        number="realized_volatility ratio turnover dm dm_p",
    ),
    "stress_parts": Table(text="portfolio scenario asset symbol", number="weight position return loss loss_money"),
    # The next two come from `results/scores.py`.
    "failures": Table(text="asset estimator model reason"),
    "assets": Table(
        text="asset symbol market data_hash events",
        time="first last test_start",
        integer="periods",
        number="periods_per_year",
    ),
    # The ledger scores the forecasts that `volgrid update` has issued, and comes from `monitoring/ledger`.
    "ledger": Table(
        text="asset estimator model symbol note",
        time="first last",
        integer="horizon issued n violations unscored",
        number="level qlike interval_held violation_rate",
    ),
}

# The report derives these tables from the others. They are no part of the results, so `files` does not apply to them.
# It also rewords a few result tables for display, such as `failures`, which keep their declarations above.
PAGE_TABLES = {
    "overview": Table(
        text="asset estimator model warnings currency best var_result es_result comparison group",
        time="origin",
        integer="horizon n",
        number="""volatility low high level var es percentile capital var_money es_money loss_ratio violations
            violation_rate""",
        flag="is_old is_current",
    ),
    "portfolio_outlook": Table(
        text=f"portfolio {OUTLOOK_TEXT}", time="origin", integer="horizon", number=OUTLOOK_NUMBERS, flag="recommended"
    ),
    "backtests": Table(
        text="asset estimator model var_result es_result correlation",
        integer="horizon n",
        number="level violations violation_rate",
        page="always",
    ),
    "groups": Table(
        text="estimator group model against wins best_asset worst_asset",
        integer="horizon",
        number="loss_ratio lowest_ratio highest_ratio",
    ),
    "regime_ratios": Table(text="estimator model regime", integer="horizon", number="loss_ratio"),
    "span": Table(text="model wins", time="first last", integer="n", number="loss_ratio"),
    "problems": Table(text="cause affected text advice"),
    "own_problems": Table(text="asset about cause text dates advice", page="always"),
    "files": Table(text="asset file sha256", page="always"),
}


def declaration_of(name: str) -> Table:
    """Return the declaration of one of volgrid's tables. Raises LookupError if it has none."""
    table = TABLES.get(name) or PAGE_TABLES.get(name)
    if table is None:
        raise LookupError(f"the table {name!r} is not declared; add it to TABLES in evaluation/tables.py")
    return table


def declaration_or_default(name: str) -> Table:
    """Return a table's declaration, or the defaults for a table that a user or an older release left in a folder."""
    return TABLES.get(name) or PAGE_TABLES.get(name) or Table()


def in_declared_order(names: Iterable[str]) -> list[str]:
    """Sort the names of result tables as `TABLES` lists them. An undeclared name raises ValueError."""
    return sorted(names, key=list(TABLES).index)


def tables_of_slice(cells: Slice, topics: Collection[Topic] = TOPICS) -> TablePieces:
    """Compute those tables of one slice that belong to the `topics`."""
    for name, table in TABLES.items():
        columns = table.of_slice(cells) if table.of_slice and table.topic in topics else None
        if columns is not None:
            yield name, columns


def tables_of_series(series: ScoredSeries, topics: Collection[Topic]) -> TablePieces:
    """Compute those tables of one series, and of its slice at each horizon, that belong to the `topics`."""
    for name, table in TABLES.items():
        columns = table.of_series(series) if table.of_series and table.topic in topics else None
        if columns is not None:
            yield name, columns
    # Slices are built when they are first used, which a topic without tables of slices can avoid.
    if any(table.of_slice and table.topic in topics for table in TABLES.values()):
        for cells in series.slices:
            yield from label_tables(tables_of_slice(cells, topics), horizon=cells.horizon)


def add_study_tables(study: StudyScores) -> None:
    """Compute the tables of the whole study, and add them to `study.tables`.

    Those of the topic `regimes` need the table `regimes`, and all others need `losses`. They are skipped without it.
    """
    for name, table in TABLES.items():
        source_table = "regimes" if table.topic == "regimes" else "losses"
        frame = table.of_study(study) if table.of_study and source_table in study.tables else None
        if frame is not None:
            study.tables[name] = frame
