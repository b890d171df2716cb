"""A portfolio's rows of the outlook, which is the forecast from the last period, and its positions' contributions.

The portfolio appears in outlook.csv like an asset, with further columns in money. `contributions` splits its
volatility, VaR and ES into parts that add up. `portfolio_tables.py` calls this for each estimator and model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.errors import HOLDINGS_HAVE_WARNINGS, PROVISIONAL, TOO_SHORT, Notice, VolgridError
from volgrid.core.times import show_time
from volgrid.core.wording import join_names
from volgrid.evaluation.columns import TablePieces, label_tables, with_labels
from volgrid.portfolio.holdings.positions import Holdings
from volgrid.portfolio.risk.distribution import PortfolioDistribution
from volgrid.portfolio.risk.latest_forecast import LatestForecast, latest_forecasts
from volgrid.portfolio.risk.prices import log_return
from volgrid.portfolio.tables.position_forecasts import PositionForecasts
from volgrid.risk.outlook import AUTOCORRELATED, RiskForecast, blank_figure_notices, dependence_notices
from volgrid.run.outlook_rows import OutlookSeries, outlook_rows
from volgrid.study.definition import Study

# The columns of the outlook that only a portfolio's rows fill.
PORTFOLIO_OUTLOOK_COLUMNS = ("correlation", "capital", "var_money", "es_money", "currency", "borrowed")
CONTRIBUTION_COLUMNS = (
    *("portfolio", "estimator", "model", "correlation", "origin", "horizon", "level", "asset", "symbol", "weight"),
    *("position", "volatility", "var", "es", "var_money", "es_money", "marginal_var"),
    *("currency", "is_future", "lenders"),
)
RUIN_NOTICE = Notice(
    "ruin", "Some scenarios lose all the capital, which a log return cannot show", "read VaR and ES in money."
)
NO_PATH_NOTICE = Notice("no_path", "A held asset lacks a forecast this far ahead.")


@dataclass(frozen=True)
class PortfolioRiskForecast(RiskForecast):
    """A row of the outlook with figures in money, which are NaN without a capital. The field names are its columns."""

    capital: float
    var_money: float
    es_money: float


class PortfolioOutlook:
    """The outlook of one portfolio, from one estimator's and model's forecasts of its `positions`."""

    def __init__(self, study: Study, positions: PositionForecasts, estimator: str, model: str) -> None:
        self.study = study
        self.positions = positions
        self.estimator = estimator
        self.model = model
        self.valuation = positions.valuation
        # The weights and the capital are those after the last period.
        self.weights = self.valuation.allocation.weights[-1]
        self.capital = self.valuation.allocation.capital[-1]
        self.periods_per_year = self.valuation.periods_per_year(study.settings.min_train)

    def tables(self) -> TablePieces:
        """Yield `outlook`, `recent` and `contributions`. Raises VolgridError if no horizon has a forecast."""
        portfolio, forecasts = self.valuation.portfolio, self.positions.latest
        horizons = self.study.settings.outlook_horizons
        is_held = self.weights != 0
        by_horizon = latest_forecasts(
            forecasts, self.valuation.allocation.weights, horizons, portfolio.settings, self.positions.risk_settings
        )
        if not by_horizon:
            lacks_forecast = is_held & np.isnan(forecasts.horizon_variances(-1, horizons[0]))
            raise too_few_forecasts_error(forecasts.prices.names(lacks_forecast))
        rows = [row for horizon in horizons for row in self._risk_forecasts(by_horizon.get(horizon), horizon)]
        # The outlook's percentile compares the forecast with what today's weights would have earned in the past.
        past_squares = log_return(np.expm1(forecasts.returns[:, is_held]) @ self.weights[is_held]) ** 2
        # Each notice comes with the shortest horizon that it applies to, so 0 means all horizons.
        series = OutlookSeries(
            portfolio.name,
            portfolio.name,
            self.valuation.origin,
            self.periods_per_year,
            [*((0, notice) for notice in self._notices()), *self._event_notices()],
            past_squares,
        )
        correlation = portfolio.settings.correlations[0]
        extra_columns = {"correlation": correlation, "currency": portfolio.currency, "borrowed": self._backfilled_share}
        yield from outlook_rows(self.study, series, self.estimator, self.model, rows, **extra_columns)
        for horizon, forecast in by_horizon.items():
            yield from label_tables(
                self._contributions(forecast.distribution, horizon),
                portfolio=portfolio.name,
                estimator=self.estimator,
                model=self.model,
                correlation=correlation,
            )

    @property
    def _backfilled_share(self) -> float:
        """The share of the absolute positions whose history is partly filled in from similar assets (proxies)."""
        sizes = np.abs(self.weights)
        return float(sizes[np.isin(self.valuation.prices.assets, list(self.positions.proxies))].sum() / sizes.sum())

    def _risk_forecasts(self, forecast: LatestForecast | None, horizon: int) -> Iterator[PortfolioRiskForecast]:
        """Yield the horizon's row for each level. Without a `forecast`, the rows are blank and say why."""
        risk_settings = self.positions.risk_settings
        if forecast is None:
            for level in risk_settings.levels:
                yield PortfolioRiskForecast(
                    horizon=horizon,
                    volatility=np.nan,
                    low=np.nan,
                    high=np.nan,
                    level=level,
                    var=np.nan,
                    es=np.nan,
                    factor=np.nan,
                    variance_ratio=1.0,
                    drift=0.0,
                    notices=[NO_PATH_NOTICE],
                    capital=self.capital,
                    var_money=np.nan,
                    es_money=np.nan,
                )
            return
        distribution = forecast.distribution
        losses = distribution.losses()
        variance = distribution.variance / horizon
        volatility, low, high = np.sqrt(np.array([variance, forecast.low, forecast.high]) * self.periods_per_year)
        drift = float(self.weights @ self.positions.latest.drift[-1])
        cause = "Its markets close at different times" if forecast.has_leads else AUTOCORRELATED
        notices = dependence_notices(horizon, np.sqrt(variance), forecast.variance_ratio, drift, cause)
        if distribution.can_lose_all:
            notices.append(RUIN_NOTICE)
        earlier_origins = len(self.valuation.prices.times) - 1 - self.positions.latest.first_origin
        history_length = min(earlier_origins, distribution.scenarios.history_length)
        for index, level in enumerate(risk_settings.levels):
            yield PortfolioRiskForecast(
                horizon=horizon,
                volatility=volatility,
                low=low,
                high=high,
                level=level,
                var=losses.var[index],
                es=losses.es[index],
                factor=forecast.factor,
                variance_ratio=forecast.variance_ratio,
                drift=drift,
                notices=[
                    *notices,
                    *blank_figure_notices(risk_settings, level, horizon, history_length, losses.simple_var[index], low),
                ],
                capital=self.capital,
                var_money=self.capital * losses.simple_var[index],
                es_money=self.capital * losses.simple_es[index],
            )

    def _contributions(self, distribution: PortfolioDistribution, horizon: int) -> TablePieces:
        """Yield the positions' rows for each level. A part of the VaR is a weight times its marginal VaR."""
        names = self.valuation.held_assets
        instruments = [instrument for instrument in self.valuation.instruments if instrument.asset in names]
        weights = self.weights[self.weights != 0]
        losses = distribution.losses()
        volatility_shares = distribution.volatility_shares()
        marginal_var = distribution.marginal_var()
        for index, level in enumerate(distribution.scenarios.levels):
            simple_var = losses.simple_var[index]
            # The ES is split in the same shares as the VaR.
            shares = weights * marginal_var[index] / simple_var if simple_var else volatility_shares
            columns = {
                "asset": names,
                "symbol": [self.valuation.data.assets[name].symbol for name in names],
                "weight": weights,
                "position": self.capital * weights,
                "volatility": np.sqrt(distribution.variance / horizon * self.periods_per_year) * volatility_shares,
                "var": shares * losses.var[index],
                "es": shares * losses.es[index],
                "var_money": shares * self.capital * simple_var,
                "es_money": shares * self.capital * losses.simple_es[index],
                "marginal_var": marginal_var[index],
                "currency": [instrument.currency for instrument in instruments],
                "is_future": [instrument.is_future for instrument in instruments],
                "lenders": [" ".join(self.positions.proxies.get(name, ())) for name in names],
            }
            yield "contributions", with_labels(columns, origin=self.valuation.origin, horizon=horizon, level=level)

    def _notices(self) -> Iterator[Notice]:
        """Yield the warnings that apply at every horizon: on the holdings, the backfill and the last prices."""
        valuation, facts = self.valuation, self.valuation.data.assets
        yield from (Notice("holdings", text) for text in self._holdings_notes() if text)
        if self.positions.proxies:
            proxy_lists = join_names(
                f"{name} from {join_names(proxies, 2)}" for name, proxies in self.positions.proxies.items()
            )
            yield Notice(
                "borrowed",
                f"{self._backfilled_share:.2%} of the portfolio is too new, and uses the history of similar assets: "
                f"{proxy_lists}.",
            )
        day, dates = show_time(valuation.origin), (valuation.origin,)
        unpriced = valuation.unpriced_assets
        if unpriced:
            text = f"There is no price on {day} for {join_names(unpriced)}, so the last one stands."
            yield Notice("no_price", text, dates=dates)
        on_holiday = [
            name for name in valuation.current_assets if facts[name].last < valuation.origin and name not in unpriced
        ]
        if on_holiday:
            yield Notice(
                "holiday", f"{join_names(on_holiday)} did not trade on {day}, so the last price stands.", dates=dates
            )
        if provisional := join_names(name for name in valuation.current_assets if facts[name].provisional):
            yield Notice(PROVISIONAL, f"PROVISIONAL: the newest price of {provisional} is in doubt.", dates=dates)
        with_warnings = [
            name
            for name in valuation.held_assets
            if self.estimator in facts[name].series and facts[name].series[self.estimator].warnings
        ]
        if with_warnings:
            yield Notice(
                HOLDINGS_HAVE_WARNINGS, f"Some of its holdings have data warnings: {join_names(with_warnings)}."
            )

    def _event_notices(self) -> Iterator[tuple[int, Notice]]:
        """Yield a warning of the held assets' next scheduled events, each with the first horizon that includes it."""
        facts = self.valuation.data.assets
        # An upcoming event is a pair whose first item is its number of periods after the origin.
        first_steps = {
            name: facts[name].upcoming_events[0][0]
            for name in self.valuation.held_assets
            if facts[name].upcoming_events
        }
        for step in sorted(set(first_steps.values())):
            names = join_names(name for name, first_step in first_steps.items() if first_step == step)
            yield step, Notice("event", f"A scheduled event for {names} falls within the horizon.")

    def _holdings_notes(self) -> Iterator[str]:
        """Yield what the holdings leave out or assume. A text is empty if it has nothing to say."""
        valuation, prices = self.valuation, self.valuation.prices
        holdings = valuation.portfolio.holdings
        if isinstance(holdings, Holdings):
            # Holdings with only one date are assumed to have been held before it, so they count already.
            if holdings.dates[-1].astype("datetime64[D]") > prices.times[-1] and len(holdings.dates) > 1:
                day = show_time(pd.Timestamp(holdings.dates[-1]))
                yield f"The holdings of {day} come after the last price, and do not count yet."
            yield valuation.assumed_history_note
            if sold := join_names(valuation.unusable):
                yield f"It no longer holds {sold}, which cannot be valued. Backtests leave out those days."
            yield valuation.portfolio.note
        else:
            if too_new := join_names(prices.names((self.weights == 0) & prices.live[-1])):
                yield f"It leaves out assets that have fewer than {holdings.join_after:,} periods: {too_new}."
            if stopped := join_names(prices.names(~prices.live[-1])):
                yield f"It leaves out assets that have stopped: {stopped}."


def too_few_forecasts_error(assets: Sequence[str]) -> VolgridError:
    """Return the error for assets with too short a history. If none is named, their joint history is short."""
    text = f"there are too few earlier forecasts of {join_names(assets) or 'the assets together'}"
    return VolgridError(Notice(TOO_SHORT, text, "supply more data or lower min_train"))
