"""One model's variance forecasts of a portfolio's positions, ready for the outlook, stress tests and backtests.

The forecasts of the single assets go through three steps here. They are put on the portfolio's calendar. An asset that
is newly listed, or thinly traded (its price seldom moves), is backfilled: its missing history is filled in from a
basket of similar assets, its proxies. Last, foreign assets are converted to the portfolio's currency.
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
    """One estimator's and model's forecasts of single assets (`by_asset`), applied to a portfolio.

    Attributes
    ----------
    failed
        By asset, the notice that says why the model has no forecast of it.
    risk_settings
        The study's risk settings. They require less history if no asset or proxy of the portfolio has enough.
    backfill
        The proxy backfill. Its columns are those of `valuation.local_prices`, with exchange rates and proxies.
    """

    def __init__(self, valuation: Valuation, constituents: Constituents, by_asset: VariancesByAsset) -> None:
        self.valuation = valuation
        self.failed = by_asset.failed
        local_prices = valuation.local_prices
        ever_held = valuation.prices.assets
        possible_proxies = [*ever_held, *valuation.portfolio.outside_proxies]
        self.risk_settings = constituents.risk_settings(by_asset, possible_proxies)
        thin_assets = local_prices.names(is_thin(local_prices)[-1])  # in the last period
        self.backfill = ProxyBackfill(
            constituents.aligned_variances(local_prices, by_asset, possible_proxies),
            may_be_filled=np.array(
                [name in ever_held and self._may_be_filled(name, thin_assets) for name in local_prices.assets]
            ),
            may_be_proxy=np.isin(local_prices.assets, possible_proxies),
            named_proxies={
                local_prices.assets.index(name): local_prices.assets.index(proxy)
                for name, proxy in valuation.portfolio.proxies.items()
                if name in ever_held
            },
            window=self.risk_settings.window,
        )

    def _may_be_filled(self, asset: str, thin_assets: list[str]) -> bool:
        """Allow a backfill unless the model failed on the asset for a reason other than a short or thin history."""
        notice = self.failed.get(asset)
        return notice is None or notice.kind == TOO_SHORT or (notice.kind == UNSUITABLE and asset in thin_assets)

    def _estimation_rows(self, weights: Floats, origin: int) -> dict[int, int]:
        """Map the column of each position that needs a backfill at `origin` to the row where its basket is estimated.

        Columns and rows are those of `valuation.local_prices`. `weights` have shape (origins, positions).
        """
        is_held = np.zeros(len(self.valuation.local_prices.assets), dtype=bool)
        is_held[self.valuation.conversion.columns] = weights[origin] != 0
        return self.backfill.estimation_rows(origin, is_held)

    @cached_property
    def latest_backfill(self) -> tuple[AlignedVariances, dict[int, ProxyBasket]]:
        """The forecasts before conversion, with the last period's backfill, and the basket of each filled column."""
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
        names = self.valuation.local_prices.assets
        _, baskets = self.latest_backfill
        return {names[asset]: [names[proxy] for proxy in basket.proxies] for asset, basket in baskets.items()}

    def check(self) -> None:
        """Raise VolgridError if the model failed on a current position or its exchange rate, and it has no backfill."""
        names = [name for name in self.valuation.current_assets if name in self.failed and name not in self.proxies]
        if names:
            raise failed_assets_error({name: self.failed[name] for name in names})

    def backtest_stages(self) -> Iterator[tuple[AlignedVariances, Ints]]:
        """Yield the stages of a backtest. A stage is a run of origins that share one backfill.

        Each comes as the positions' forecasts in the portfolio's currency, and the rows of its origins. Baskets are
        estimated anew from stage to stage, so that no origin uses later data.
        """
        weights = self.valuation.backtest_weights
        origins = range(self.backfill.forecasts.first_origin, len(weights))
        for estimation_rows, stage_origins in groupby(origins, lambda origin: self._estimation_rows(weights, origin)):
            forecasts, _ = self.backfill.fill(estimation_rows)
            yield self.valuation.conversion.variances(forecasts), np.array(list(stage_origins))
