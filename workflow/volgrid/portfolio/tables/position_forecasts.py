"""One model's variance forecasts of a portfolio's positions, ready for the outlook, stress tests and backtests.

The assets' own forecasts go through three steps here. They are put on the portfolio's calendar, young and thin assets
are filled in from their proxies, and foreign ones are converted to the portfolio's currency.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.errors import TOO_SHORT, UNSUITABLE
from volgrid.portfolio.risk.aligned_variances import AlignedVariances
from volgrid.portfolio.risk.proxy_backfill import ProxyBackfill, ProxyBasket, is_thin
from volgrid.portfolio.tables.constituents import Constituents, VariancesByAsset
from volgrid.portfolio.tables.valuation import Valuation, failed_assets_error


class PositionForecasts:
    """The forecasts `by_asset`, which are one estimator's and model's among the `constituents`, applied to a portfolio.

    `backfill` works on the columns of `valuation.market`, which include exchange rates and proxies. `risk` has the risk
    settings that the longest history among the held assets and their proxies allows.
    """

    def __init__(self, valuation: Valuation, constituents: Constituents, by_asset: VariancesByAsset) -> None:
        self.valuation = valuation
        self.failed = by_asset.failed
        market, held = valuation.market, valuation.prices.assets
        possible_proxies = [*held, *valuation.portfolio.outside_proxies]
        self.risk = constituents.risk_settings(by_asset, possible_proxies)
        thin_assets = market.names(is_thin(market)[-1])
        self.backfill = ProxyBackfill(
            constituents.aligned_variances(market, by_asset, possible_proxies),
            may_be_filled=np.array([name in held and self._may_be_filled(name, thin_assets) for name in market.assets]),
            may_be_proxy=np.isin(market.assets, possible_proxies),
            named_proxies={
                market.assets.index(name): market.assets.index(proxy)
                for name, proxy in valuation.portfolio.proxies.items()
                if name in held
            },
            window=self.risk.window,
        )

    def _may_be_filled(self, asset: str, thin_assets: list[str]) -> bool:
        """A backfill makes up for a short or thin history. It must not hide a model's failure for any other reason."""
        notice = self.failed.get(asset)
        return notice is None or notice.kind == TOO_SHORT or (notice.kind == UNSUITABLE and asset in thin_assets)

    def _estimation_rows(self, weights: Floats, origin: int) -> dict[int, int]:
        """Return the backfill that the positions need at an origin, in the form that `ProxyBackfill.fill` takes."""
        held = np.zeros(len(self.valuation.market.assets), dtype=bool)
        held[self.valuation.conversion.columns] = weights[origin] != 0
        return self.backfill.estimation_rows(origin, held)

    @cached_property
    def latest_backfill(self) -> tuple[AlignedVariances, dict[int, ProxyBasket]]:
        """The forecasts of `valuation.market` with the last period's backfill, and each filled column's basket."""
        weights = self.valuation.allocation.weights
        return self.backfill.fill(self._estimation_rows(weights, len(weights) - 1))

    @cached_property
    def latest(self) -> AlignedVariances:
        """The forecasts of the positions in the portfolio's currency, with the last period's backfill."""
        forecasts, _ = self.latest_backfill
        return self.valuation.conversion.variances(forecasts)

    @cached_property
    def proxies(self) -> dict[str, list[str]]:
        """The proxies of each asset that is backfilled in the last period."""
        names = self.valuation.market.assets
        _, baskets = self.latest_backfill
        return {names[asset]: [names[proxy] for proxy in basket.proxies] for asset, basket in baskets.items()}

    def check(self) -> None:
        """Raise VolgridError if the model failed on a held asset or on its rate, and no backfill makes up for that."""
        names = [name for name in self.valuation.current_assets if name in self.failed and name not in self.proxies]
        if names:
            raise failed_assets_error({name: self.failed[name] for name in names})

    def stages(self) -> Iterator[tuple[AlignedVariances, Ints]]:
        """For a backtest, yield the positions' forecasts under each backfill in turn, and the origins that use it."""
        weights = self.valuation.backtest_weights
        origins = range(self.backfill.forecasts.first_origin, len(weights))
        for estimation_rows, stage_origins in groupby(origins, lambda origin: self._estimation_rows(weights, origin)):
            forecasts, _ = self.backfill.fill(estimation_rows)
            yield self.valuation.conversion.variances(forecasts), np.array(list(stage_origins))
