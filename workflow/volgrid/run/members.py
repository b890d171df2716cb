"""What a book keeps of its assets. Each is loaded once, and its walks are dropped before the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from volgrid.data.calendar import periods_per_year
from volgrid.errors import Notice, VolgridError, notice_of
from volgrid.portfolio.prices import Prices, align
from volgrid.portfolio.volatilities import Record, Volatilities, record_of
from volgrid.risk.risk_settings import Risk
from volgrid.risk.tails import RENEW_EVERY
from volgrid.run.core import Run
from volgrid.study import Study
from volgrid.wording import listing

ALL = 10**9


@dataclass
class AssetRecords:
    """By asset, for one estimator and model: a record, or the reason that there is none.

    `risk` has the study's settings, with less history asked for if an asset's is short.
    """

    risk: Risk
    made: dict[str, Record] = field(default_factory=dict)
    failed: dict[str, Notice] = field(default_factory=dict)


class Members:
    """`refused` gives the reason for each asset without returns.

    By estimator and model, `current` has the records behind the outlook, and `tested` those of the backtests.
    `kept` gives the periods to keep for each horizon.
    """

    def __init__(self, run: Run, assets: Sequence[str], kept: Mapping[int, int]) -> None:
        self.study, self.facts = run.study, run.data.assets
        keys = list(product(run.study.estimators, run.study.models))
        self.current = {key: AssetRecords(run.study.settings.risk) for key in keys}
        self.tested = {key: AssetRecords(run.study.settings.risk) for key in keys}
        self.refused: dict[str, Notice] = {}
        self._returns: dict[str, pd.Series] = {}
        for name in assets:
            try:
                self._returns[name] = run.data.returns(name)
            except VolgridError as error:
                self.refused[name] = notice_of(error)
        for name, estimator in product(assets, run.study.estimators) if not self.refused else ():
            self._keep(run, name, estimator, kept)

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

    def volatilities(self, records: AssetRecords) -> Volatilities:
        return Volatilities(self.prices, records.made, [self.facts[asset].market for asset in self.prices.assets])

    def _keep(self, run: Run, asset: str, estimator: str, kept: Mapping[int, int]) -> None:
        if fault := self.facts[asset].faults.get(estimator):
            for model, records in product(self.study.models, (self.current, self.tested)):
                records[estimator, model].failed[asset] = fault
            return
        forecasts = run.forecasts(asset, estimator)
        now = run.current(forecasts)
        for model in self.study.models:
            current, tested = self.current[estimator, model], self.tested[estimator, model]
            if model in forecasts.failed:
                tested.failed[asset] = forecasts.untested[model]
            else:
                tested.made[asset] = record_of(forecasts.tracks[model], forecasts.series, kept)
            if model in now.failed:
                current.failed[asset] = now.failed[model]
            elif (track := now.tracks[model]) is forecasts.tracks.get(model):
                current.made[asset] = tested.made[asset]
            else:
                current.made[asset] = record_of(track, forecasts.series, kept)
                current.risk = min(current.risk, track.risk, key=lambda risk: risk.min_history)


def periods_to_keep(study: Study, tested: Sequence[int]) -> dict[int, int]:
    """By horizon: all of those `tested`, and of the others what the outlook needs, also of a seven-day market."""
    settings = study.settings
    recent = 3 * (settings.risk.window + settings.outlook_horizons[-1] + RENEW_EVERY) // 2
    return dict.fromkeys(settings.outlook_horizons, recent) | dict.fromkeys(tested, ALL)


def blame(reasons: Mapping[str, Notice]) -> VolgridError:
    """One reason for a book, from those of its assets."""
    (name, notice), *others = reasons.items()
    text = f"it needs {listing(reasons)}, which failed: {f'{name}: ' * bool(others)}{notice.text}"
    return VolgridError(replace(notice, text=text))
