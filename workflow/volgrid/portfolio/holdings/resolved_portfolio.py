"""A portfolio whose holdings have been read, checked and matched to the study's assets.

`construction.py` builds it from the study file's entry. It holds no prices: `tables/valuation.py` adds those.
"""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from volgrid.core.files import digest
from volgrid.portfolio.holdings.currencies import Instrument
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.holdings.positions import EqualWeights, Holdings


@dataclass(frozen=True)
class Portfolio:
    """What a portfolio holds, and which other assets its risk depends on. Assets go by their names in the study.

    Attributes
    ----------
    settings
        Its entry in the study file.
    instruments, holdings
        One instrument for each asset that it ever holds, and the amounts held, in the same order.
    currency
        The currency of its figures, or "" if none is known.
    unvalued_assets
        For each asset that cannot be valued, the reason, such as a missing exchange rate.
    proxies
        By asset, the proxy that the user has named. A proxy is a similar asset that fills in the history of a newly
        listed or thinly traded asset.
    fallback_proxies
        If all of its assets are newly listed, some older assets that may be their proxies.
    shocked_assets
        The asset that each symbol in its stress scenarios stands for.
    note
        Sentences for the user on what was left out or assumed.
    error
        The reason why it cannot be valued at all, or "".
    last_issued
        In `volgrid update`, the portfolio as it was at the last recorded forecast, if it has traded since.
    cash_assets
        The held assets that count as cash, because their price never moves.
    unfinished_day
        A day on which some of its markets have closed and others have not. Its last period is the one before.
    quantities
        The newest numbers of shares or contracts in its file, without multipliers.
    pending_splits
        By asset, the ratio of any split that `quantities` do not reflect yet. The `holdings` are already multiplied by
        it.
    """

    settings: PortfolioSettings
    instruments: list[Instrument]
    holdings: Holdings | EqualWeights
    currency: str = ""
    unvalued_assets: dict[str, str] = field(default_factory=dict)
    proxies: dict[str, str] = field(default_factory=dict)
    fallback_proxies: list[str] = field(default_factory=list)
    shocked_assets: dict[str, str] = field(default_factory=dict)
    note: str = ""
    error: str = ""
    last_issued: "Portfolio | None" = None
    cash_assets: tuple[str, ...] = ()
    unfinished_day: pd.Timestamp | None = None
    quantities: dict[str, float] = field(default_factory=dict)
    pending_splits: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def assets(self) -> list[str]:
        """The assets that it ever holds."""
        return [instrument.asset for instrument in self.instruments]

    @property
    def outside_proxies(self) -> list[str]:
        """The assets that may be proxies whether or not they are held."""
        return [*self.proxies.values(), *self.fallback_proxies]

    @cached_property
    def needed_assets(self) -> list[str]:
        """All the assets on which its figures depend: holdings, proxies, exchange rates and shocked assets."""
        rates = [rate.asset for instrument in self.instruments for rate in instrument.rates]
        return list(dict.fromkeys([*self.assets, *self.outside_proxies, *rates, *self.shocked_assets.values()]))

    @cached_property
    def digest(self) -> str:
        """A hash of its settings and contents, but not its file's path. The workflow redoes its tables on a change."""
        arrays = (self.holdings.dates, self.holdings.amounts) if isinstance(self.holdings, Holdings) else ()
        return digest(
            self.settings.model_dump(mode="json", exclude={"path"}),
            repr(self.instruments),
            self.holdings.unit,
            [array.tobytes().hex() for array in arrays],
            self.needed_assets,
            self.unvalued_assets,
            self.note,
            self.error,
            self.cash_assets,
            str(self.unfinished_day),
        )
