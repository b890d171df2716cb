"""What a book keeps of its assets. Each is loaded once, and its walks are dropped before the next."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from volgrid.core.errors import Notice
from volgrid.evaluation.scored_series import SeriesForecasts
from volgrid.portfolio.risk.prices import Prices
from volgrid.portfolio.risk.volatilities import Record, Volatilities, on_calendar, record_of
from volgrid.risk.risk_settings import RiskSettings
from volgrid.risk.tails import RENEW_EVERY
from volgrid.run.study_run import OutlookHistories, Run
from volgrid.study.definition import Study

ALL = 10**9


@dataclass
class AssetRecords:
    """By asset, for one estimator and model: a record, or the reason that there is none.

    `risks` has the study's settings, with less history asked for where an asset's is short.
    """

    made: dict[str, Record] = field(default_factory=dict)
    failed: dict[str, Notice] = field(default_factory=dict)
    risks: dict[str, RiskSettings] = field(default_factory=dict)

    def add(self, asset: str, record: Record | Notice, risk: RiskSettings) -> None:
        if isinstance(record, Notice):
            self.failed[asset] = record
        else:
            self.made[asset], self.risks[asset] = record, risk


@dataclass(frozen=True)
class Kept:
    """Of one asset, estimator and model. `current` is behind the outlook, and `tested` behind the backtests."""

    current: Record | Notice
    tested: Record | Notice
    risk: RiskSettings


# By asset, estimator and model.
KeptByCell = dict[tuple[str, str, str], Kept]


def keep(forecasts: SeriesForecasts, now: OutlookHistories, periods: Mapping[int, int]) -> KeptByCell:
    """`periods` gives those to keep for each horizon."""
    found = {}
    for model in [*forecasts.by_model, *forecasts.failed]:
        track, own = now.histories.get(model), forecasts.histories.get(model)
        tested = record_of(own, forecasts.series, periods) if own else forecasts.untested[model]
        current = (
            now.failed[model]
            if track is None
            else tested
            if track is own
            else record_of(track, forecasts.series, periods)
        )
        risk = track.risk if track else forecasts.scoring.risk
        found[forecasts.asset.name, forecasts.estimator_name, model] = Kept(current, tested, risk)
    return found


class Members:
    """By estimator and model, `current` has the records behind the outlook, and `tested` those of the backtests.

    `periods` gives those to keep for each horizon. An asset that is not `known` already is loaded.
    """

    def __init__(
        self, run: Run, assets: Iterable[str], periods: Mapping[int, int], known: KeptByCell | None = None
    ) -> None:
        self.study, self.facts, self.horizons = run.study, run.data.assets, sorted(periods)
        keys, known = list(product(run.study.estimators, run.study.models)), dict(known or {})
        self.current = {key: AssetRecords() for key in keys}
        self.tested = {key: AssetRecords() for key in keys}
        for asset, (estimator, model) in product(assets, keys):
            if fault := self.facts[asset].faults.get(estimator):
                known[asset, estimator, model] = Kept(fault, fault, run.study.settings.risk)
            elif (asset, estimator, model) not in known:
                forecasts = run.forecasts(asset, estimator)
                known |= keep(forecasts, run.current(forecasts), periods)
            kept = known[asset, estimator, model]
            self.current[estimator, model].add(asset, kept.current, kept.risk)
            self.tested[estimator, model].add(asset, kept.tested, run.study.settings.risk)

    def volatilities(self, prices: Prices, records: AssetRecords, leading: Collection[str]) -> Volatilities:
        markets = [self.facts[asset].closing_group for asset in prices.assets]
        return on_calendar(prices, records.made, markets, self.horizons, leading)

    def risk(self, records: AssetRecords, assets: Iterable[str]) -> RiskSettings:
        """The settings of the longest history among these assets."""
        own = [records.risks[asset] for asset in assets if asset in records.risks]
        return max(own, key=lambda risk: risk.min_history, default=self.study.settings.risk)


def periods_to_keep(study: Study, tested: Sequence[int]) -> dict[int, int]:
    """By horizon: all of those `tested`, and of the others what the outlook needs, also of a seven-day market."""
    settings = study.settings
    recent = 3 * (settings.risk.window + settings.outlook_horizons[-1] + RENEW_EVERY) // 2
    return dict.fromkeys(settings.outlook_horizons, recent) | dict.fromkeys(tested, ALL)
