"""The rows of outlook.csv."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from volgrid.api.inputs import Prepared
from volgrid.api.walks import Outcomes, WalkOf, outcomes_of
from volgrid.engine.walk import Walk
from volgrid.evaluation.columns import Columns, Tables, from_rows, gathered, labelled, stacked
from volgrid.evaluation.summary import recommended_models
from volgrid.risk.outlook import views
from volgrid.risk.track import Track
from volgrid.study import Study
from volgrid.times import show_time

COLUMNS = (
    *("asset", "estimator", "model", "origin", "horizon", "volatility", "low", "high", "level", "var", "es"),
    *("warnings", "recommended", "symbol", "factor", "periods_per_year"),
)
FAILURE_COLUMNS = ("asset", "estimator", "model", "reason")
# A move of this many forecast volatilities within these last periods gets a warning.
JUMP_SIZE, JUMP_PERIODS = 8, 5
NO_RETURNS = "The file has no prices, so this is the volatility of the measure itself, and there is no VaR or ES."
BORROWED = "The history is short, so the interval, VaR and ES rest mostly on other assets' errors."
OVERLAPS = "{} is a rolling window, so its path lags the market; close or parkinson reacts sooner."


def track_of(walk: Walk, prepared: Prepared, estimator: str, study: Study) -> Track:
    paths = walk.paths
    if walk.holds_targets and study.settings.target == "mean":
        paths = np.where(np.arange(paths.shape[1]) > 0, np.nan, paths)
    known = prepared.returns
    returns = None if known is None else known.to_numpy()[-len(paths) :]
    if walk.borrowed and returns is not None:
        paths, returns = np.concatenate([walk.borrowed.paths, paths]), np.concatenate([walk.borrowed.returns, returns])
    return Track(paths, returns, study.estimators[estimator].kind == "close", study.settings.risk)


def outlook_columns(track: Track, prepared: Prepared, estimator: str, horizons: Sequence[int], study: Study) -> Columns:
    facts, series = prepared.facts, prepared.series[estimator]
    shared = [
        *facts.doubts[estimator],
        *([NO_RETURNS] if track.returns is None else []),
        *([BORROWED] if len(track) > len(series) and len(series) < track.risk.min_history * 2 else []),
        *_recent_jumps(track, series["time"]),
        *([OVERLAPS.format(estimator)] if study.estimators[estimator].overlaps else []),
    ]
    constants = {"origin": series["time"].iloc[-1], "symbol": facts.symbol, "periods_per_year": facts.per_year}
    rows = [vars(view) | constants for view in views(track, horizons, facts.per_year)]
    for row in rows:
        events = [sentence for step, sentence in facts.upcoming if step <= row["horizon"]]
        row["warnings"] = " ".join(filter(None, [*shared, *events, row.pop("note")]))
    return from_rows(rows)


def _recent_jumps(track: Track, times: pd.Series) -> list[str]:
    sizes = np.nan_to_num(np.abs(track.shocks[-JUMP_PERIODS - 1 : -1]))
    if not len(sizes) or sizes.max() < JUMP_SIZE:
        return []
    when = show_time(times.iloc[int(sizes.argmax()) - len(sizes)])
    return [f"The move of {when} was {sizes.max():.0f} times its forecast volatility, so this forecast is unsure."]


def series_outlook(study: Study, prepared: Prepared, estimator: str, outcomes: Outcomes) -> Tables:
    for model, outcome in outcomes.made.items():
        track = track_of(outcome.walk, prepared, estimator, study)
        columns = outlook_columns(track, prepared, estimator, study.settings.outlook_horizons, study)
        yield from labelled([("outlook", columns)], model=model)
    yield "failures", {"model": list(outcomes.failed), "reason": list(outcomes.failed.values())}


def asset_outlook(study: Study, prepared: Prepared, walk_of: WalkOf) -> dict[str, Columns]:
    """The tables `outlook` and `failures` of one asset."""
    tables: list[tuple[str, Columns]] = []
    for estimator in study.estimators:
        outcomes = outcomes_of(study, prepared, estimator, study.settings.protocol, walk_of)
        pieces = series_outlook(study, prepared, estimator, outcomes)
        tables += labelled(pieces, asset=prepared.facts.name, estimator=estimator)
    return gathered(tables)


def failures_table(study: Study, pieces: Sequence[Columns], refused: Mapping[str, str]) -> pd.DataFrame:
    rows = [
        dict(zip(FAILURE_COLUMNS, (asset, estimator, model, reason), strict=True))
        for asset, reason in refused.items()
        for estimator in study.estimators
        for model in study.models
    ]
    return pd.DataFrame(stacked([from_rows(rows, FAILURE_COLUMNS), *pieces]), dtype="str")


def outlook_table(
    study: Study, pieces: Sequence[Columns], rankings: pd.DataFrame | None, stale: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """All assets' rows, with the recommended model marked and a warning on assets whose data have stopped.

    `stale` has a warning for each asset whose prices could not be downloaded again.
    """
    table = pd.DataFrame(stacked([from_rows([], COLUMNS), *pieces]))
    if table.empty:
        return table
    for warnings in (_stopped(table), dict(stale or {})):
        table["warnings"] = (
            table["asset"].map(warnings).astype("str").fillna("") + " " + table["warnings"]
        ).str.strip()
    # The winner, or where it has no forecast for an asset, the first of the preferred models that has.
    order = {model: place for place, model in enumerate(study.preferred_models, 1)}
    winners = {} if rankings is None else recommended_models(rankings, study.preferred_models[0])
    cells = zip(table["estimator"], table["horizon"], table["model"], strict=True)
    place = pd.Series([0 if winners.get((e, h)) == model else order.get(model, 1) for e, h, model in cells])
    place += (len(order) + 1) * table["volatility"].isna()
    table["recommended"] = place == place.groupby([table["asset"], table["estimator"], table["horizon"]]).transform(
        "min"
    )
    return table


def _stopped(table: pd.DataFrame) -> dict[str, str]:
    """A warning for each asset or portfolio whose market has had a weekday since its origin, as another's shows."""
    newest, warnings = table["origin"].max(), {}
    for name, last, per_year in table.drop_duplicates("asset")[["asset", "origin", "periods_per_year"]].values:
        start, end = np.array([last, newest], dtype="datetime64[D]") + 1
        if np.busday_count(start, end, weekmask="1111111" if per_year == 365 else "1111100"):
            warnings[name] = f"The data end on {show_time(last)}, while others run to {show_time(newest)}."
    return warnings
