"""Simulated prices whose true risk is known, and a helper that builds and scores portfolios of them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from volgrid.api.arguments import prepare
from volgrid.portfolio.holdings.asset_universe import AssetUniverse
from volgrid.portfolio.holdings.construction import build_portfolio
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.risk.backtest_history import model_histories
from volgrid.portfolio.tables.constituents import Constituents, origins_to_keep
from volgrid.portfolio.tables.portfolio_tables import joint_covariance
from volgrid.portfolio.tables.position_forecasts import PositionForecasts
from volgrid.portfolio.tables.valuation import Valuation
from volgrid.results.scores import aggregate, score

DAYS = pd.bdate_range("2010-01-04", periods=900)
SETTINGS = {"models": ["har"], "benchmark": "har", "min_train": 300, "horizons": [1, 5], "max_horizon": 5}
FIGURES = ["volatility", "low", "high", "var", "es"]


def prices_of(returns, days=DAYS):
    """Turn a dictionary of log returns by symbol into a table of closes on the first of the `days`."""
    return 100 * np.exp(pd.DataFrame(returns, index=days[: len(next(iter(returns.values())))]).cumsum())


@cache
def market():
    """Return closes with normal returns.

    A, B and C have daily volatilities of 1%, 2% and 1%, and correlations of 0.5. TWIN has the same returns as A.
    """
    common, a, b, c = np.random.default_rng(1).standard_normal((4, len(DAYS))) * np.sqrt(0.5)
    prices = prices_of({"A": 0.01 * (common + a), "B": 0.02 * (common + b), "C": 0.01 * (common + c)})
    return prices.assign(TWIN=3 * prices["A"])


def notice_kinds(tables):
    """Return the kinds of all notices on the outlook's rows."""
    return {notice.kind for notice in tables["warnings"]["notice"]}


class PortfolioCase:
    """A study of some prices. Its assets are forecast once, and any number of portfolios can then be tried on them.

    The methods take a portfolio's settings as keywords, and `frame` in place of a holdings file.
    """

    def __init__(self, prices, **settings):
        self.run = prepare(prices, SETTINGS | settings)
        self.study = self.run.study

    def portfolio(self, frame=None, **settings):
        data = self.run.data
        entry = PortfolioSettings.parse({"name": "book", **settings, **({} if frame is None else {"path": "frame"})})
        universe = AssetUniverse({name: name for name in [*data.assets, *data.refused]}, data.assets)
        return build_portfolio(entry, universe, frame)

    def score(self, backtest=False, **settings):
        """Return the result tables of the portfolio alone. Refused assets get no rows of their own in `failures`."""
        data = replace(self.run.data, portfolios={"book": self.portfolio(**settings)})
        scores = score(replace(self.run, data=data), "book", backtest)
        return aggregate(self.study, replace(data, refused={}), [scores])

    def histories(self, **settings):
        """Return the portfolio's forecasts from every origin, by correlation model."""
        portfolio = self.portfolio(**settings)
        valuation = Valuation(portfolio, self.run.data, self.run.data.returns)
        constituents = Constituents(self.run, portfolio.needed_assets, origins_to_keep(self.study, [1, 5]))
        stages = PositionForecasts(valuation, constituents, constituents.for_backtest["close", "har"]).backtest_stages()
        return model_histories(
            stages,
            valuation.prices,
            valuation.backtest_weights,
            portfolio.settings,
            self.study.settings,
            first_traded=0,
            trading_horizon=5,
        )

    def covariance(self, horizon=1, correlation="dcc", is_cautious=False):
        return joint_covariance(self.run, horizon, correlation, is_cautious)
