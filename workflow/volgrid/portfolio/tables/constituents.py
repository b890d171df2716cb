"""Gather what a portfolio needs of its assets' forecasts, for every estimator and model of the study.

An asset's full forecasts are large. Each series (one asset and estimator) is therefore reduced to `AssetVariances`
before the next is loaded. `position_forecasts.py` puts the results on the portfolio's calendar.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from volgrid.core.errors import Notice
from volgrid.evaluation.scored_series import SeriesForecasts
from volgrid.portfolio.risk.aligned_variances import (
    AlignedVariances,
    AssetVariances,
    align_variances,
    summarise_history,
)
from volgrid.portfolio.risk.prices import AlignedPrices
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import RENEWAL_PERIODS
from volgrid.run.study_run import OutlookHistories, Run
from volgrid.study.definition import Study

# This is more periods than any series has.
ALL_PERIODS = 10**9
# An outlook keeps this many of an asset's periods for each period of the portfolio. A cryptocurrency, which trades
# seven days a week, has 1.4 in a portfolio of shares.
ASSET_PERIODS_MARGIN = 1.5


@dataclass(frozen=True)
class ForecastSummary:
    """One model's forecasts of one asset and estimator. A Notice in their place says why there are none.

    The forecasts `for_outlook` and `for_backtest` differ if, for example, an asset has enough history for an outlook
    but too little for a backtest. `outlook_risk_settings` is the study's risk settings, with a lower `min_history` if
    the asset's history is short.
    """

    for_outlook: AssetVariances | Notice
    for_backtest: AssetVariances | Notice
    outlook_risk_settings: RiskSettings


# The keys are (asset, estimator, model).
ForecastSummaries = dict[tuple[str, str, str], ForecastSummary]


def summarise_forecasts(
    forecasts: SeriesForecasts, outlooks: OutlookHistories, origin_limits: Mapping[int, int]
) -> ForecastSummaries:
    """Summarise all models' forecasts of one series.

    `origin_limits` says, for each horizon, how many of the last forecast origins to keep.
    """
    summaries = {}
    for model in [*forecasts.by_model, *forecasts.failed]:
        backtest_history, outlook_history = forecasts.histories.get(model), outlooks.histories.get(model)
        for_backtest = (
            summarise_history(backtest_history, forecasts.series, origin_limits)
            if backtest_history
            else forecasts.backtest_failures[model]
        )
        if outlook_history is None:
            summary = ForecastSummary(outlooks.failed[model], for_backtest, forecasts.scoring.risk)
        else:
            for_outlook = (
                for_backtest
                if outlook_history is backtest_history
                else summarise_history(outlook_history, forecasts.series, origin_limits)
            )
            summary = ForecastSummary(for_outlook, for_backtest, outlook_history.risk)
        summaries[forecasts.asset.name, forecasts.estimator_name, model] = summary
    return summaries


@dataclass
class VariancesByAsset:
    """For one estimator and model: each asset's `variances` and `risk_settings`, or the reason why it `failed`."""

    variances: dict[str, AssetVariances] = field(default_factory=dict)
    risk_settings: dict[str, RiskSettings] = field(default_factory=dict)
    failed: dict[str, Notice] = field(default_factory=dict)

    def add(self, asset: str, outcome: AssetVariances | Notice, risk_settings: RiskSettings) -> None:
        if isinstance(outcome, Notice):
            self.failed[asset] = outcome
        else:
            self.variances[asset] = outcome
            self.risk_settings[asset] = risk_settings


class Constituents:
    """The forecasts of a portfolio's `assets`, `for_outlook` and `for_backtest`, each keyed by (estimator, model).

    For each horizon, `origin_limits` says how many of the last forecast origins to keep. An asset's forecasts are
    loaded from the run unless they are already `summarised`.
    """

    def __init__(
        self,
        run: Run,
        assets: Iterable[str],
        origin_limits: Mapping[int, int],
        summarised: ForecastSummaries | None = None,
    ) -> None:
        self.study = run.study
        self.facts = run.data.assets
        self.horizons = sorted(origin_limits)
        keys = list(product(run.study.estimators, run.study.models))
        self.for_outlook = {key: VariancesByAsset() for key in keys}
        self.for_backtest = {key: VariancesByAsset() for key in keys}
        summaries = dict(summarised or {})
        for asset, (estimator, model) in product(assets, keys):
            if fault := self.facts[asset].faults.get(estimator):
                summaries[asset, estimator, model] = ForecastSummary(fault, fault, run.study.settings.risk)
            elif (asset, estimator, model) not in summaries:
                forecasts = run.forecasts(asset, estimator)
                summaries |= summarise_forecasts(forecasts, run.outlook_histories(forecasts), origin_limits)
            summary = summaries[asset, estimator, model]
            self.for_outlook[estimator, model].add(asset, summary.for_outlook, summary.outlook_risk_settings)
            self.for_backtest[estimator, model].add(asset, summary.for_backtest, run.study.settings.risk)

    def aligned_variances(
        self, prices: AlignedPrices, by_asset: VariancesByAsset, starting_assets: Collection[str]
    ) -> AlignedVariances:
        """Put the forecasts on the calendar of `prices`. They begin with the earliest of the `starting_assets`."""
        markets = [self.facts[asset].closing_group for asset in prices.assets]
        return align_variances(prices, by_asset.variances, markets, self.horizons, starting_assets)

    def risk_settings(self, by_asset: VariancesByAsset, assets: Iterable[str]) -> RiskSettings:
        """Return the strictest risk settings (the highest `min_history`) that any of these assets has history for."""
        candidates = [by_asset.risk_settings[asset] for asset in assets if asset in by_asset.risk_settings]
        return max(candidates, key=lambda risk_settings: risk_settings.min_history, default=self.study.settings.risk)


def origins_to_keep(study: Study, backtest_horizons: Sequence[int]) -> dict[int, int]:
    """Return, by horizon, how many last origins are needed: all for a backtest, and the risk window for an outlook."""
    settings = study.settings
    for_outlook = int(ASSET_PERIODS_MARGIN * (settings.risk.window + settings.outlook_horizons[-1] + RENEWAL_PERIODS))
    return dict.fromkeys(settings.outlook_horizons, for_outlook) | dict.fromkeys(backtest_horizons, ALL_PERIODS)
