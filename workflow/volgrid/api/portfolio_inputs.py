"""What a book keeps of its assets. Each is loaded once, and its walks are dropped before the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.api.inputs import Prepared
from volgrid.api.outlook import track_of
from volgrid.api.walks import WalkOf, outcomes_of
from volgrid.data.calendar import periods_per_year
from volgrid.data.facts import AssetFacts
from volgrid.errors import VolgridError
from volgrid.portfolio.correlation_models import Correlating
from volgrid.portfolio.prices import Prices, align
from volgrid.portfolio.volatilities import Record, Volatilities, record_of
from volgrid.risk.resampling import RENEW_EVERY
from volgrid.study import Study

# Raises VolgridError with the reason if the asset was refused.
AssetOf = Callable[[str], Prepared]
NO_PRICES = "it has no prices, and so no returns"
ALL = 10**9


@dataclass
class Forecasts:
    """By asset, for one estimator and model: a record, or the reason that there is none."""

    records: dict[str, Record] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


class Members:
    """`refused` gives the reason for each asset without returns. `forecasts` are by estimator and model."""

    def __init__(
        self, study: Study, assets: Sequence[str], asset_of: AssetOf, walk_of: WalkOf, kept: Mapping[int, int]
    ):
        self.study = study
        self.facts: dict[str, AssetFacts] = {}
        self.refused: dict[str, str] = {}
        self.forecasts = {(estimator, model): Forecasts() for estimator in study.estimators for model in study.models}
        self._returns: dict[str, pd.Series] = {}
        for name in assets:
            try:
                prepared = asset_of(name)
                self._returns[name], self.facts[name] = returns_of(prepared), prepared.facts
            except VolgridError as error:
                self.refused[name] = str(error)
            if not self.refused:
                self._keep_forecasts(name, prepared, walk_of, kept)

    @cached_property
    def prices(self) -> Prices:
        return align(self._returns)

    @cached_property
    def per_year(self) -> float:
        """That of an asset whose recent periods are the book's, so that its own `periods_per_year` counts."""
        recent = self.study.settings.min_train
        times = self.prices.times[-recent:]
        for name, returns in self._returns.items():
            if np.array_equal(returns.index[-recent:], times):
                return self.facts[name].per_year
        return periods_per_year(pd.Series(times))

    def volatilities(self, estimator: str, model: str) -> Volatilities:
        markets = [self.facts[asset].market for asset in self.prices.assets]
        return Volatilities(self.prices, self.forecasts[estimator, model].records, markets)

    def _keep_forecasts(self, name: str, prepared: Prepared, walk_of: WalkOf, kept: Mapping[int, int]) -> None:
        for estimator in self.study.estimators:
            outcomes = outcomes_of(self.study, prepared, estimator, self.study.settings.protocol, walk_of)
            for model, reason in outcomes.failed.items():
                self.forecasts[estimator, model].failed[name] = reason
            for model, outcome in outcomes.made.items():
                series = prepared.series[estimator]
                track = track_of(outcome.walk, prepared, estimator, self.study)
                self.forecasts[estimator, model].records[name] = record_of(track, len(outcome.walk.paths), series, kept)


def returns_of(prepared: Prepared) -> pd.Series:
    if (returns := prepared.returns) is None:
        raise VolgridError(NO_PRICES)
    return returns


def periods_to_keep(study: Study, tested: Sequence[int]) -> dict[int, int]:
    """By horizon: all of those `tested`, and of the others what the outlook needs, also of a seven-day market."""
    settings = study.settings
    recent = 3 * (settings.risk.window + settings.outlook_horizons[-1] + RENEW_EVERY) // 2
    return dict.fromkeys(settings.outlook_horizons, recent) | dict.fromkeys(tested, ALL)


def holding_periods(study: Study, options: Correlating) -> int:
    """How far the covariance of the minimum-variance backtest looks ahead."""
    return min(options.rebalance_every, study.settings.max_horizon)


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def blame(reasons: Mapping[str, str]) -> str:
    """One reason for a book, from those of its assets."""
    names = list(reasons)
    example = f"{names[0]}: " if len(names) > 1 else ""
    return f"it needs {listed(names)}, which failed: {example}{reasons[names[0]]}"
