"""The rows of outlook.csv, for assets and books alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, trailing_mean
from volgrid.core.errors import Notice
from volgrid.core.times import show_time
from volgrid.data.series import EXTREME_MULTIPLE, extreme_limits
from volgrid.data.staleness import stale_assets
from volgrid.evaluation.columns import Columns, Tables, from_rows, labelled, stacked
from volgrid.evaluation.scored_series import SeriesForecasts
from volgrid.evaluation.verdict import Verdict
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.outlook import RiskForecast, risk_forecasts
from volgrid.run.loading import Dataset
from volgrid.study.definition import Study

OUTLOOK_COLUMNS = (
    *("asset", "estimator", "model", "origin", "horizon", "volatility", "low", "high", "level", "var", "es"),
    *("warnings", "recommended", "symbol", "factor", "periods_per_year"),
)
LATER_COLUMNS = ("percentile", "currency", "borrowed", "variance_ratio", "drift")
# A move of this many forecast volatilities within these last periods gets a warning.
JUMP_SIZE, JUMP_PERIODS = 8, 5
MONTH = 22
# The periods of the table `recent`.
RECENT = 126
NO_RETURNS = Notice(
    "no_prices", "The file has no prices, so this is the volatility of the measure itself, with no interval, VaR or ES."
)
BORROWED = Notice("borrowed", "The history is short, so the interval, VaR and ES rest mostly on other assets' errors.")
UNUSED_WEIGHTS = Notice(
    "unused_weights", "The weights of `path` are not for these periods or dates, and were not used."
)
EXTREME = Notice(
    "extreme",
    f"The forecast is over {EXTREME_MULTIPLE} times the highest variance seen so far",
    "compare another model.",
)
FAILED_FIT = Notice("failed_fit", "The last refit failed, so the forecast rests on an older or unfinished fit.")


@dataclass(frozen=True)
class OutlookSubject:
    """What an outlook is of. Each of the `notices` holds from the horizon beside it.

    `squares` are its past squared returns, or its measure if it has no prices.
    """

    name: str
    symbol: str
    origin: pd.Timestamp
    per_year: float
    notices: Sequence[tuple[int, Notice]]
    squares: Floats

    @cached_property
    def months(self) -> Floats:
        """The variance of the month up to each period."""
        squares = self.squares[np.isfinite(self.squares)]
        return trailing_mean(squares, MONTH)[MONTH - 1 :] if len(squares) >= MONTH else np.empty(0)

    def recent(self) -> Columns:
        """The volatility of the last such months. `step` is 0 for the one that ends at the origin."""
        volatility = np.sqrt(self.months[-RECENT:] * self.per_year)
        return {"step": np.arange(1 - len(volatility), 1), "volatility": volatility}

    def percentiles(self, volatilities: Floats) -> Floats:
        """The share of its past months that were calmer than each."""
        past = np.sort(self.months)
        shares = np.searchsorted(past, volatilities**2 / self.per_year) / (len(past) or np.nan)
        return np.where(np.isnan(volatilities), np.nan, shares)


def outlook_rows(
    study: Study, subject: OutlookSubject, estimator: str, model: str, found: Sequence[RiskForecast], **labels: object
) -> Tables:
    """Of `outlook` and `recent`. The column `notices` becomes `warnings` once all rows are gathered."""
    notices = list(subject.notices)
    if study.estimators[estimator].overlaps:
        text = f"{estimator} averages over a rolling window, so it lags the market"
        notices.append((0, Notice("rolling", text, "close or parkinson reacts sooner.")))
    notices.sort(key=lambda dated: dated[0])
    rows = [
        vars(view) | {"notices": [*(notice for step, notice in notices if step <= view.horizon), *view.notices]}
        for view in found
    ]
    constants = {"origin": subject.origin, "symbol": subject.symbol, "periods_per_year": subject.per_year}
    of_single_periods = np.array([view.volatility / np.sqrt(view.variance_ratio) for view in found])
    columns = from_rows(rows) | {"percentile": subject.percentiles(of_single_periods)}
    yield "outlook", labelled(columns, asset=subject.name, estimator=estimator, model=model, **constants, **labels)
    yield "recent", labelled(subject.recent(), estimator=estimator, model=model)


def asset_rows(
    study: Study, forecasts: SeriesForecasts, model: str, track: ForecastHistory, horizons: Sequence[int]
) -> Tables:
    facts, series, times = forecasts.asset, forecasts.series, forecasts.series["time"]
    always = [
        *facts.series[forecasts.estimator_name].warnings,
        *([NO_RETURNS] if track.returns is None else []),
        *([BORROWED] if len(times) < min(len(track), 2 * track.risk.min_history) else []),
        *([FAILED_FIT] if track.last_fit_failed else []),
        *([UNUSED_WEIGHTS] if track.last_fit_unsure and "path" in study.models[model].description.changed else []),
        *([EXTREME] if track.paths[-1].max() > extreme_limits(series["variance"].to_numpy())[-1] else []),
        *_recent_jump(track, times),
    ]
    notices = [*((0, notice) for notice in always), *facts.upcoming]
    squares = (series["return"] ** 2 if "return" in series else series["single"]).to_numpy()
    subject = OutlookSubject(facts.name, facts.symbol, times.iloc[-1], facts.periods_per_year, notices, squares)
    return outlook_rows(
        study, subject, forecasts.estimator_name, model, risk_forecasts(track, horizons, facts.periods_per_year)
    )


def _recent_jump(track: ForecastHistory, times: pd.Series) -> list[Notice]:
    sizes = np.nan_to_num(np.abs(track.shocks[-JUMP_PERIODS - 1 : -1]))
    if not len(sizes) or sizes.max() < JUMP_SIZE:
        return []
    day = times.iloc[int(sizes.argmax()) - len(sizes)]
    text = f"The move of {show_time(day)} was {sizes.max():.0f} times its forecast volatility"
    return [Notice("jump", f"{text}, so this forecast is more uncertain than usual.", dates=(day,))]


def outlook_tables(
    study: Study, data: Dataset, pieces: Sequence[Columns], found: Mapping[tuple[str, int], Verdict]
) -> dict[str, pd.DataFrame]:
    """`outlook`, with the recommended model marked, and `warnings`, with a row for each of its rows' notices."""
    table = pd.DataFrame(stacked([from_rows([], [*OUTLOOK_COLUMNS, "notices"]), *pieces, {"percentile": []}]))
    later = [name for name in LATER_COLUMNS if name in table]
    table = table[[*table.columns.drop(later), *later]]
    of_data = _data_notices(study, data, dict(zip(table["asset"], table["origin"], strict=True)))
    notices = [[*of_data.get(asset, ()), *own] for asset, own in zip(table["asset"], table.pop("notices"), strict=True)]
    table["warnings"] = pd.Series([" ".join(map(str, own)) for own in notices], dtype="str")
    table["recommended"] = _is_recommended(study, data, table, found)
    warnings = table[["asset", "estimator", "model", "horizon", "level", "recommended"]].assign(
        notice=pd.Series(notices, dtype=object)
    )
    return {"outlook": table, "warnings": warnings.explode("notice").dropna(subset="notice").drop_duplicates()}


def _is_recommended(
    study: Study, data: Dataset, table: pd.DataFrame, found: Mapping[tuple[str, int], Verdict]
) -> pd.Series:
    """The verdict's choice or, where that has no forecast for an asset, the first of the preferred models that has.

    The verdict says nothing of an asset with fewer than `min_train` periods.
    """
    order = {model: place for place, model in enumerate(study.preferred_models, 1)}
    chosen = {key: verdict.recommended(study.preferred_models[0], study.models) for key, verdict in found.items()}
    young = [name for name, facts in data.assets.items() if facts.periods <= study.settings.min_train]
    is_chosen = table["model"] == [chosen.get(key) for key in zip(table["estimator"], table["horizon"], strict=True)]
    place = table["model"].map(order).mask(is_chosen & ~table["asset"].isin(young), 0)
    place += (len(order) + 1) * table["volatility"].isna()
    return place == place.groupby([table["asset"], table["estimator"], table["horizon"]]).transform("min")


def _data_notices(study: Study, data: Dataset, origins: Mapping[str, pd.Timestamp]) -> dict[str, list[Notice]]:
    """By asset or portfolio: a failed download, a doubtful newest row, and data that end too early."""
    stale = stale_assets(data.assets, study.as_of)
    notices = {name: [notice] for name, notice in data.failed_downloads.items()}
    for name, facts in data.assets.items():
        if facts.provisional:
            notices.setdefault(name, []).append(facts.provisional.notice)
        if name in stale:
            notices.setdefault(name, []).append(stale[name].notice)
    for name in data.portfolios.keys() & origins.keys():
        ended = [stale[asset] for asset in data.portfolios[name].assets if asset in stale]
        notices[name] = [own.notice for own in ended if own.last == origins[name]][:1]
    return notices
