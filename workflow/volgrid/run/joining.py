"""Join an asset's realized measures and predictors to its rows, from further columns of its file or from other files.

A realized measure, such as the 5-minute realized variance, becomes a column of the asset's table. A predictor, such as
the VIX, is returned as a table of its own, which `data.periods` aligns in time. `loading` calls these functions.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.data.asset import Predictor
from volgrid.data.estimators import MEASURE_PREFIX, Estimator
from volgrid.data.facts import AssetFacts
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.io.column_names import MEASURE_ROLES, normalise_header
from volgrid.io.data_check import DataCheck
from volgrid.io.setting_offers import format_choices
from volgrid.io.source import Source
from volgrid.run.source_files import SourceFiles
from volgrid.study.asset_entries import AssetEntry


def with_default_measure(entry: AssetEntry, estimators: Collection[Estimator], files: SourceFiles) -> AssetEntry:
    """Return the entry with a column chosen as `realized`, if its file holds only measures and it names none.

    A file without prices can be read only once one of its columns is the realized measure. The first column that an
    estimator names, and that can be read, is taken.
    """
    uses_realized = any("realized" in estimator.columns for estimator in estimators)
    if uses_realized or "realized" in {*entry.columns, *entry.measures}:
        return entry
    for column in _measures_in_own_file(entry, estimators):
        with_measure = _with_realized_column(entry, column)
        with suppress(VolgridError):
            tables = [symbol.table for symbol in files.panel(with_measure).values()]
            has_prices = any(table is not None and "close" in table for table in tables)
            return entry if has_prices else with_measure
    return entry


def join_measures(
    table: pd.DataFrame, check: DataCheck, asset: AssetEntry, estimators: Iterable[Estimator], files: SourceFiles
) -> None:
    """Add to `table` the measures from the asset's `measures` files, and further columns that estimators name."""
    for measure, source in asset.measures.items():
        with prefix_errors(f"measures.{measure}"):
            symbol = source.symbol or asset.symbol or asset.name
            panel = files.panel(source)
            # The file has this asset's symbol, or else a single series without any symbol.
            if symbol in panel or "" in panel:
                values, _ = files.table(source.model_copy(update={"symbol": symbol if symbol in panel else None}))
                column = measure if measure in MEASURE_ROLES else MEASURE_PREFIX + measure
                # A lone column of numbers, as in a wide file, is read as "close".
                table[column] = _matched_by_time(table, values, measure if measure in values else "close")
    # A further measure of the asset's own file is a column that was left unused, or that has been given another role.
    headers = {normalise_header(str(header)) for header in (*check.findings.get("unused", []), *asset.columns.values())}
    for measure in _measures_in_own_file(asset, estimators):
        if normalise_header(measure) in headers:
            with prefix_errors(f"measure {measure}"):
                values, _ = files.table(_with_realized_column(asset, measure))
                table[MEASURE_PREFIX + measure] = _matched_by_time(table, values, "realized")
            check.findings["unused"] = [
                header
                for header in check.findings.get("unused", [])
                if normalise_header(str(header)) != normalise_header(measure)
            ]


def _measures_in_own_file(entry: AssetEntry, estimators: Iterable[Estimator]) -> list[str]:
    """Return the measures that estimators name, such as `rv10`, and that no other file of the entry supplies."""
    names = [
        estimator.measure for estimator in estimators if estimator.measure_column == MEASURE_PREFIX + estimator.measure
    ]
    return [name for name in dict.fromkeys(names) if name not in entry.measures]


def _with_realized_column(entry: AssetEntry, column: str) -> AssetEntry:
    """Return the entry with this column of its file as the realized measure, and in no other role."""
    other_roles = {role: header for role, header in entry.columns.items() if header != column}
    return entry.model_copy(update={"columns": other_roles | {"realized": column}})


def _matched_by_time(table: pd.DataFrame, values: pd.DataFrame, column: str) -> pd.Series:
    """Return a column of `values` at the times of `table`, with NaN where it has none."""
    if values["time"].equals(table["time"]):
        return values[column]
    if not values["time"].is_unique:
        raise VolgridError(f"{values['time'][values['time'].duplicated()].iloc[0]:%Y-%m-%d} has two values; keep one")
    return table["time"].map(values.set_index("time")[column])


def predictor_tables(asset: AssetEntry, check: DataCheck, files: SourceFiles) -> dict[str, pd.DataFrame]:
    """Return the table of each predictor that has values for this asset, by name. Note the rest in `check`."""
    tables = {}
    for predictor in asset.predictors:
        with prefix_errors(f"predictor {predictor.name}"):
            if source := _source_for_asset(predictor, asset, files):
                tables[predictor.name], _ = files.table(source)
            else:
                check.note("no_predictor", [predictor.name])
    return tables


def _source_for_asset(predictor: Predictor, asset: AssetEntry, files: SourceFiles) -> Source | None:
    """Return the series of a predictor that applies to this asset. A file of several symbols may have none."""
    if predictor.symbol or len(files.panel(predictor)) < 2:
        return predictor
    names = (asset.source_symbol.upper(), asset.name.upper())
    matches = [symbol for symbol in files.panel(predictor) if symbol.upper() in names]
    if not matches:
        return None
    return predictor.model_copy(
        update={"symbol": asset.source_symbol if asset.source_symbol in matches else matches[0]}
    )


def check_predictor(predictor: Predictor, assets: Iterable[AssetFacts], files: SourceFiles) -> None:
    """Raise if the symbols of a predictor's file match no asset, or if one asset's series would go to others too."""
    readers = [facts for facts in assets if Path(predictor.path[0]).name in facts.files and facts.series]
    symbols = list(filter(None, files.panel(predictor))) if readers and not predictor.symbol else []
    if not symbols:
        return
    column = PREDICTOR_PREFIX + predictor.name
    receivers = [facts for facts in readers if any(column in series.columns for series in facts.series.values())]
    advice = f"To give one series to every asset, set {format_choices('symbol', symbols)}"
    if len(symbols) > 1 and not receivers:
        raise VolgridError(
            f"its file holds several tickers, and none is an asset's. {advice}. If these are no tickers, name the "
            "values with `columns`"
        )
    if len(symbols) == 1 and len(receivers) > 1 and symbols[0].upper() in (facts.symbol.upper() for facts in receivers):
        raise VolgridError(
            f"its file holds only {symbols[0]}, which is one of the assets. {advice}. If it is for that asset alone, "
            "move the predictor to the asset's entry or `overrides`"
        )
