"""Join to an asset's own rows what other columns and files hold of it: realized measures and predictors."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError, about
from volgrid.data.asset import Predictor
from volgrid.data.estimators import MEASURE_PREFIX, Estimator
from volgrid.data.facts import AssetFacts
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.io.data_check import DataCheck
from volgrid.io.names import MEASURES, normalise
from volgrid.io.offers import choices
from volgrid.io.source import Source
from volgrid.run.sources import Files
from volgrid.study.asset_entries import AssetEntry


def _named_measures(entry: AssetEntry, estimators: Iterable[Estimator]) -> list[str]:
    """Those that could be columns of the asset's own file."""
    own = [e.measure for e in estimators if e.measure_column == MEASURE_PREFIX + e.measure]
    return [name for name in dict.fromkeys(own) if name not in entry.measures]


def _reading_as_realized(entry: AssetEntry, column: str) -> AssetEntry:
    others = {role: given for role, given in entry.columns.items() if given != column}
    return entry.model_copy(update={"columns": others | {"realized": column}})


def with_a_measure(entry: AssetEntry, estimators: Iterable[Estimator], files: Files) -> AssetEntry:
    """A file of measures alone can be read only once one is named. The estimators name them, so the first serves."""
    estimators = list(estimators)
    is_named = "realized" in {*entry.columns, *entry.measures} or any("realized" in e.columns for e in estimators)
    for column in () if is_named else _named_measures(entry, estimators):
        named = _reading_as_realized(entry, column)
        with suppress(VolgridError):
            tables = [part.table for part in files.panel(named).values()]
            return entry if any(table is not None and "close" in table for table in tables) else named
    return entry


def join_measures(
    table: pd.DataFrame, check: DataCheck, asset: AssetEntry, estimators: Iterable[Estimator], files: Files
) -> None:
    """From the asset's `measures`, and from the columns of its file that estimators name."""
    for measure, source in asset.measures.items():
        with about(f"measures.{measure}"):
            symbol = source.symbol or asset.symbol or asset.name
            if (panel := files.panel(source)).keys() & {symbol, ""}:
                values, _ = files.table(source.model_copy(update={"symbol": symbol if symbol in panel else None}))
                column = measure if measure in MEASURES else MEASURE_PREFIX + measure
                table[column] = _matched(table, values, measure if measure in values else "close")
    headers = [*check.found.get("unused", []), *asset.columns.values()]
    for measure in _named_measures(asset, estimators):
        if normalise(measure) in (normalise(str(header)) for header in headers):
            with about(f"measure {measure}"):
                table[MEASURE_PREFIX + measure] = _matched(
                    table, files.table(_reading_as_realized(asset, measure))[0], "realized"
                )
            check.found["unused"] = [
                name for name in check.found.get("unused", []) if normalise(str(name)) != normalise(measure)
            ]


def _matched(table: pd.DataFrame, values: pd.DataFrame, column: str) -> pd.Series:
    if values["time"].equals(table["time"]):
        return values[column]
    if not values["time"].is_unique:
        raise VolgridError(f"{values['time'][values['time'].duplicated()].iloc[0]:%Y-%m-%d} has two values; keep one")
    return table["time"].map(values.set_index("time")[column])


def predictor_tables(asset: AssetEntry, check: DataCheck, files: Files) -> dict[str, pd.DataFrame]:
    """By name, those of the asset's predictors that have values for it."""
    tables = {}
    for predictor in asset.predictors:
        with about(f"predictor {predictor.name}"):
            if source := _own_part(predictor, asset, files):
                tables[predictor.name], _ = files.table(source)
            else:
                check.note("no_predictor", [predictor.name])
    return tables


def _own_part(predictor: Predictor, asset: AssetEntry, files: Files) -> Source | None:
    """A file of several symbols gives each asset its own."""
    if predictor.symbol or len(symbols := files.panel(predictor)) < 2:
        return predictor
    names = [name.upper() for name in (asset.known_as, asset.name)]
    own = sorted((symbol for symbol in symbols if symbol.upper() in names), key=asset.known_as.__ne__)
    return predictor.model_copy(update={"symbol": own[0]}) if own else None


def check_predictor(predictor: Predictor, assets: Iterable[AssetFacts], files: Files) -> None:
    """Refuse a file whose symbols fit no asset, or that gives one asset's own series to others without being asked."""
    column, file = PREDICTOR_PREFIX + predictor.name, Path(predictor.path[0]).name
    readers = [facts for facts in assets if file in facts.files and facts.series]
    symbols = list(filter(None, files.panel(predictor))) if readers and not predictor.symbol else []
    served = [facts for facts in readers if any(column in series.columns for series in facts.series.values())]
    shared = f"To give one series to every asset, set {choices('symbol', symbols)}" if symbols else ""
    if len(symbols) > 1 and not served:
        raise VolgridError(
            f"its file holds several tickers, and none is an asset's. {shared}. If these are no tickers, name the "
            "values with `columns`"
        )
    if len(symbols) == 1 < len(served) and symbols[0].upper() in (facts.symbol.upper() for facts in served):
        raise VolgridError(
            f"its file holds only {symbols[0]}, which is one of the assets. {shared}. If it is for that asset alone, "
            "move the predictor to the asset's entry or `overrides`"
        )
