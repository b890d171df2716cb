"""Build the outlook: the table of the volatility, interval, VaR and ES forecasts from the last period, with warnings.

`risk.outlook` computes the figures. This module labels them, and attaches the notices (warnings as typed records) that
apply at each horizon, for assets and portfolios alike. `outlook_tables` then stacks all rows into outlook.csv, and
marks the recommended model. `results.scores` and `portfolio.tables` call this module.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, trailing_mean
from volgrid.core.errors import Notice
from volgrid.core.times import show_time
from volgrid.data.series import EXTREME_MULTIPLE, extreme_limits
from volgrid.data.staleness import stale_assets
from volgrid.evaluation.columns import Columns, TablePieces, from_rows, stack_pieces, with_labels
from volgrid.evaluation.scored_series import SeriesForecasts
from volgrid.evaluation.verdict import Verdict
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.outlook import RiskForecast, risk_forecasts
from volgrid.run.dataset import Dataset
from volgrid.study.definition import Study

# The first columns of outlook.csv, which it always has.
OUTLOOK_COLUMNS = (
    *("asset", "estimator", "model", "origin", "horizon", "volatility", "low", "high", "level", "var", "es"),
    *("warnings", "recommended", "symbol", "factor", "periods_per_year"),
)
# These columns come last in outlook.csv, where it has them, so that the other columns keep their places.
LAST_COLUMNS = ("percentile", "currency", "borrowed", "variance_ratio", "drift")
# A return of this many forecast volatilities gets a warning. A lower limit would warn of ordinary fat tails.
JUMP_VOLATILITIES = 8
# The warning lasts for this many periods, a week of trading days.
JUMP_WARNING_PERIODS = 5
# Past volatility is measured over a month of trading days.
MONTH_PERIODS = 22
# The table `recent` covers half a year of trading days.
RECENT_PERIODS = 126

NO_RETURNS = Notice(
    "no_prices", "The file has no prices, so this is the volatility of the measure itself, with no interval, VaR or ES."
)
MOSTLY_PROXY_HISTORY = Notice(
    "borrowed", "The history is short, so the interval, VaR and ES rest mostly on other assets' errors."
)
UNUSED_WEIGHTS = Notice(
    "unused_weights", "The weights of `path` are not for these periods or dates, and were not used."
)
EXTREME_FORECAST = Notice(
    "extreme",
    f"The forecast is over {EXTREME_MULTIPLE} times the highest variance seen so far",
    "compare another model.",
)
FAILED_FIT = Notice("failed_fit", "The last refit failed, so the forecast rests on an older or unfinished fit.")


@dataclass(frozen=True)
class OutlookSeries:
    """The asset or portfolio that an outlook is about.

    Attributes
    ----------
    origin
        The time of its last period.
    notices
        Pairs of a horizon and a notice that applies from that horizon on. The horizon is 0 if it always applies.
    squared_returns
        Its past squared log returns or, if it has no prices, its realized measure.
    """

    name: str
    symbol: str
    origin: pd.Timestamp
    periods_per_year: float
    notices: Sequence[tuple[int, Notice]]
    squared_returns: Floats

    @cached_property
    def _monthly_variances(self) -> Floats:
        """The mean squared return over the month up to each period, from the first full month on."""
        squares = self.squared_returns[np.isfinite(self.squared_returns)]
        if len(squares) < MONTH_PERIODS:
            return np.empty(0)
        return trailing_mean(squares, MONTH_PERIODS)[MONTH_PERIODS - 1 :]

    def recent_volatility(self) -> Columns:
        """Return the annualised volatility of the month up to each recent period. `step` is 0 at the origin."""
        volatility = np.sqrt(self._monthly_variances[-RECENT_PERIODS:] * self.periods_per_year)
        return {"step": np.arange(1 - len(volatility), 1), "volatility": volatility}

    def percentiles(self, volatilities: Floats) -> Floats:
        """Return the share of its past months that were calmer than each of these annualised volatilities."""
        past = np.sort(self._monthly_variances)
        shares = np.searchsorted(past, volatilities**2 / self.periods_per_year) / (len(past) or np.nan)
        return np.where(np.isnan(volatilities), np.nan, shares)


def outlook_rows(
    study: Study,
    series: OutlookSeries,
    estimator: str,
    model: str,
    forecasts: Sequence[RiskForecast],
    **labels: object,
) -> TablePieces:
    """Yield one model's rows of the tables `outlook` and `recent`. `labels` are further columns of `outlook`.

    The rows have a column `notices`, which `outlook_tables` turns into `warnings`.
    """
    notices = list(series.notices)
    if study.estimators[estimator].overlaps:
        text = f"{estimator} averages over a rolling window, so it lags the market"
        notices.append((0, Notice("rolling", text, "close or parkinson reacts sooner.")))
    notices.sort(key=lambda pair: pair[0])
    rows = []
    for forecast in forecasts:
        applicable = [notice for first_horizon, notice in notices if first_horizon <= forecast.horizon]
        rows.append(vars(forecast) | {"notices": [*applicable, *forecast.notices]})
    # The past months are measured on single periods, so the effect of autocorrelation is taken out for the comparison.
    single_period_volatilities = np.array(
        [forecast.volatility / np.sqrt(forecast.variance_ratio) for forecast in forecasts]
    )
    columns = from_rows(rows) | {"percentile": series.percentiles(single_period_volatilities)}
    constants = {"origin": series.origin, "symbol": series.symbol, "periods_per_year": series.periods_per_year}
    yield "outlook", with_labels(columns, asset=series.name, estimator=estimator, model=model, **constants, **labels)
    yield "recent", with_labels(series.recent_volatility(), estimator=estimator, model=model)


def asset_outlook_rows(
    study: Study, forecasts: SeriesForecasts, model: str, history: ForecastHistory, horizons: Sequence[int]
) -> TablePieces:
    """Yield the rows of `outlook` and `recent` for one model of one asset's series, from its forecast history."""
    facts, series = forecasts.asset, forecasts.series
    at_every_horizon = [
        *facts.series[forecasts.estimator_name].warnings,
        *_model_notices(study, model, history, series),
    ]
    outlook_series = OutlookSeries(
        facts.name,
        facts.symbol,
        origin=series["time"].iloc[-1],
        periods_per_year=facts.periods_per_year,
        notices=[*((0, notice) for notice in at_every_horizon), *facts.upcoming_events],
        squared_returns=(series["return"] ** 2 if "return" in series else series["single"]).to_numpy(),
    )
    return outlook_rows(
        study,
        outlook_series,
        forecasts.estimator_name,
        model,
        risk_forecasts(history, horizons, facts.periods_per_year),
    )


def _model_notices(study: Study, model: str, history: ForecastHistory, series: pd.DataFrame) -> Iterator[Notice]:
    """Yield the warnings about one model's latest forecast of a series."""
    if history.returns is None:
        yield NO_RETURNS
    # Only a proxy history (older assets' rescaled forecasts and returns) makes the forecast history longer than the
    # series. The warning ends once the asset has twice the periods that a VaR needs.
    if len(series) < min(len(history), 2 * history.risk.min_history):
        yield MOSTLY_PROXY_HISTORY
    if history.last_fit_failed:
        yield FAILED_FIT
    if history.last_fit_unreliable and "path" in study.models[model].description.changed_settings:
        yield UNUSED_WEIGHTS
    if history.paths[-1].max() > extreme_limits(series["variance"].to_numpy())[-1]:
        yield EXTREME_FORECAST
    # A shock is the return after an origin over its forecast volatility, so the last origin has none yet.
    shock_sizes = np.nan_to_num(np.abs(history.shocks[-JUMP_WARNING_PERIODS - 1 : -1]))
    if len(shock_sizes) and shock_sizes.max() >= JUMP_VOLATILITIES:
        day = series["time"].iloc[int(shock_sizes.argmax()) - len(shock_sizes)]
        text = f"The move of {show_time(day)} was {shock_sizes.max():.0f} times its forecast volatility"
        yield Notice("jump", f"{text}, so this forecast is more uncertain than usual.", dates=(day,))


def outlook_tables(
    study: Study, data: Dataset, pieces: Sequence[Columns], verdicts: Mapping[tuple[str, int], Verdict]
) -> dict[str, pd.DataFrame]:
    """Stack the `pieces` from `outlook_rows` into the tables `outlook` and `warnings`.

    `warnings` has one row for each notice of each row of `outlook`. The `verdicts` (the results of the ranking test),
    by estimator and horizon, decide which model is marked as recommended.
    """
    # The two empty pieces fix the order of the columns, and supply them when there are no rows.
    table = pd.DataFrame(stack_pieces([from_rows([], [*OUTLOOK_COLUMNS, "notices"]), *pieces, {"percentile": []}]))
    last_columns = [name for name in LAST_COLUMNS if name in table]
    table = table[[*table.columns.drop(last_columns), *last_columns]]
    data_notices = _data_notices(study, data, dict(zip(table["asset"], table["origin"], strict=True)))
    notices_by_row = [
        [*data_notices.get(asset, ()), *notices]
        for asset, notices in zip(table["asset"], table.pop("notices"), strict=True)
    ]
    table["warnings"] = pd.Series([" ".join(map(str, notices)) for notices in notices_by_row], dtype="str")
    table["recommended"] = _is_recommended(study, data, table, verdicts)
    warnings = table[["asset", "estimator", "model", "horizon", "level", "recommended"]].assign(
        notice=pd.Series(notices_by_row, dtype=object)
    )
    return {"outlook": table, "warnings": warnings.explode("notice").dropna(subset="notice").drop_duplicates()}


def _is_recommended(
    study: Study, data: Dataset, table: pd.DataFrame, verdicts: Mapping[tuple[str, int], Verdict]
) -> pd.Series:
    """Flag the rows of the recommended model for each asset, estimator and horizon.

    The ranking test's choice comes first, and then the study's preferred models in their order. Models without a
    forecast come last. An asset with no more than `min_train` periods was not tested, so only that order applies to it.
    """
    preferred = study.preferred_models
    chosen = {key: verdict.recommended(preferred[0], study.models) for key, verdict in verdicts.items()}
    untested = [name for name, facts in data.assets.items() if facts.periods <= study.settings.min_train]
    is_chosen = table["model"] == [chosen.get(key) for key in zip(table["estimator"], table["horizon"], strict=True)]
    rank = table["model"].map({model: place for place, model in enumerate(preferred, 1)})
    rank = rank.mask(is_chosen & ~table["asset"].isin(untested), 0)
    rank += (len(preferred) + 1) * table["volatility"].isna()
    return rank == rank.groupby([table["asset"], table["estimator"], table["horizon"]]).transform("min")


def _data_notices(study: Study, data: Dataset, origins: Mapping[str, pd.Timestamp]) -> dict[str, list[Notice]]:
    """Return, by asset or portfolio, the notices of a failed download, a provisional last row or old prices."""
    out_of_date = stale_assets(data.assets, study.as_of)
    notices = {name: [notice] for name, notice in data.failed_downloads.items()}
    for name, facts in data.assets.items():
        if facts.provisional:
            notices.setdefault(name, []).append(facts.provisional.notice)
        if name in out_of_date:
            notices.setdefault(name, []).append(out_of_date[name].notice)
    for name in data.portfolios.keys() & origins.keys():
        # A portfolio takes the notice of one out-of-date holding whose prices end at the portfolio's origin.
        late_holdings = [out_of_date[asset] for asset in data.portfolios[name].assets if asset in out_of_date]
        notices[name] = [holding.notice for holding in late_holdings if holding.last == origins[name]][:1]
    return notices
