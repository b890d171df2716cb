"""What a book keeps of its assets. Each is loaded once, and its walks are dropped before the next."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from volgrid.errors import Notice
from volgrid.portfolio.prices import Prices
from volgrid.portfolio.volatilities import Record, Volatilities, on_calendar, record_of
from volgrid.risk.risk_settings import Risk
from volgrid.risk.tails import RENEW_EVERY
from volgrid.run.core import Run
from volgrid.study import Study

ALL = 10**9


@dataclass
class AssetRecords:
    """By asset, for one estimator and model: a record, or the reason that there is none.

    `risks` has the study's settings, with less history asked for where an asset's is short.
    """

    made: dict[str, Record] = field(default_factory=dict)
    failed: dict[str, Notice] = field(default_factory=dict)
    risks: dict[str, Risk] = field(default_factory=dict)


class Members:
    """By estimator and model, `current` has the records behind the outlook, and `tested` those of the backtests.

    `kept` gives the periods to keep for each horizon.
    """

    def __init__(self, run: Run, assets: Iterable[str], kept: Mapping[int, int]) -> None:
        self.study, self.facts, self.horizons = run.study, run.data.assets, sorted(kept)
        keys = list(product(run.study.estimators, run.study.models))
        self.current = {key: AssetRecords() for key in keys}
        self.tested = {key: AssetRecords() for key in keys}
        for name, estimator in product(assets, run.study.estimators):
            self._keep(run, name, estimator, kept)

    def volatilities(self, prices: Prices, records: AssetRecords, leading: Collection[str]) -> Volatilities:
        markets = [self.facts[asset].market for asset in prices.assets]
        return on_calendar(prices, records.made, markets, self.horizons, leading)

    def risk(self, records: AssetRecords, assets: Iterable[str]) -> Risk:
        """The settings of the longest history among these assets."""
        usual = self.study.settings.risk
        own = [records.risks.get(asset, usual) for asset in assets if asset in records.made]
        return max(own, key=lambda risk: risk.min_history, default=usual)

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
                current.risks[asset] = track.risk


def periods_to_keep(study: Study, tested: Sequence[int]) -> dict[int, int]:
    """By horizon: all of those `tested`, and of the others what the outlook needs, also of a seven-day market."""
    settings = study.settings
    recent = 3 * (settings.risk.window + settings.outlook_horizons[-1] + RENEW_EVERY) // 2
    return dict.fromkeys(settings.outlook_horizons, recent) | dict.fromkeys(tested, ALL)
