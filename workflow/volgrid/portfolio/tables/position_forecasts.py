"""One model's forecasts of a book's positions: its assets' own, with what they borrow, in the book's currency."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

import numpy as np

from volgrid.core.arrays import Flags, Floats, Ints
from volgrid.core.errors import TOO_SHORT, UNSUITABLE
from volgrid.portfolio.risk.proxy_backfill import ProxyBackfill, ProxyBasket, is_thin
from volgrid.portfolio.risk.volatilities import Volatilities
from volgrid.portfolio.tables.constituents import AssetRecords, Members
from volgrid.portfolio.tables.valuation import Valuation, blame


class BookForecasts:
    def __init__(self, valuation: Valuation, members: Members, records: AssetRecords) -> None:
        self.valuation, self.records = valuation, records
        book, market, held = valuation.book, valuation.market, valuation.prices.assets
        lenders = [*held, *book.proxies.values(), *book.lenders]
        self.risk = members.risk(records, lenders)
        may_borrow = [
            a in held and self._may_borrow(a, thin) for a, thin in zip(market.assets, is_thin(market)[-1], strict=True)
        ]
        proxies = {market.assets.index(a): market.assets.index(p) for a, p in book.proxies.items() if a in held}
        found = members.volatilities(market, records, lenders)
        self.borrowing = ProxyBackfill(
            found, np.array(may_borrow), np.isin(market.assets, lenders), proxies, self.risk.window
        )

    def _may_borrow(self, asset: str, is_thin_now: bool) -> bool:
        """A model's failure for any other reason than a short or thin history is a fault to mend."""
        notice = self.records.failed.get(asset)
        return notice is None or notice.kind == TOO_SHORT or (notice.kind == UNSUITABLE and is_thin_now)

    def _among_market(self, weights: Floats) -> Flags:
        held = np.zeros(len(self.valuation.market.assets), dtype=bool)
        held[self.valuation.conversion.columns] = weights != 0
        return held

    @cached_property
    def now(self) -> tuple[Volatilities, dict[int, ProxyBasket]]:
        """Of the market's assets, with the loans of the last period."""
        weights = self.valuation.weighed[0]
        return self.borrowing.filled(self.borrowing.terms(len(weights) - 1, self._among_market(weights[-1])))

    @cached_property
    def lenders(self) -> dict[str, list[str]]:
        """By each asset that borrows now."""
        names = self.valuation.market.assets
        return {names[asset]: [names[i] for i in loan.lenders] for asset, loan in self.now[1].items()}

    def check(self) -> None:
        """Raises VolgridError if a model failed on an asset or a rate that the book needs now, and cannot borrow."""
        failed = self.records.failed
        names = [name for name in self.valuation.priced_now if name in failed and name not in self.lenders]
        if names:
            raise blame({name: failed[name] for name in names})

    @cached_property
    def latest(self) -> Volatilities:
        return self.valuation.conversion.volatilities(self.now[0])

    def stages(self) -> Iterator[tuple[Volatilities, Ints]]:
        """For a backtest: forecasts, and the origins at which their loans stand."""
        weights = self.valuation.whole_weights
        origins = range(self.borrowing.found.start, len(weights))
        for terms, served in groupby(origins, lambda row: self.borrowing.terms(row, self._among_market(weights[row]))):
            yield self.valuation.conversion.volatilities(self.borrowing.filled(terms)[0]), np.array(list(served))
