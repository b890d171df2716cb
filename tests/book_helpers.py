"""Books whose true risk is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from volgrid.api.functions import prepare
from volgrid.portfolio.holdings.construction import AssetUniverse, build_portfolio
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.risk.history import model_histories
from volgrid.portfolio.tables.constituents import Members, periods_to_keep
from volgrid.portfolio.tables.portfolio_tables import joint_covariance
from volgrid.portfolio.tables.position_forecasts import BookForecasts
from volgrid.portfolio.tables.valuation import Valuation
from volgrid.results.scores import aggregate, score

DAYS = pd.bdate_range("2010-01-04", periods=900)
SETTINGS = {"models": ["har"], "benchmark": "har", "min_train": 300, "horizons": [1, 5], "max_horizon": 5}
FIGURES = ["volatility", "low", "high", "var", "es"]


def prices_of(returns, days=DAYS):
    return 100 * np.exp(pd.DataFrame(returns, index=days[: len(next(iter(returns.values())))]).cumsum())


@cache
def market():
    """Normal returns. A, B and C have volatilities of 1%, 2% and 1%, and correlations of 0.5."""
    common, *own = np.random.default_rng(1).standard_normal((4, len(DAYS))) * np.sqrt(0.5)
    prices = prices_of({"A": 0.01 * (common + own[0]), "B": 0.02 * (common + own[1]), "C": 0.01 * (common + own[2])})
    return prices.assign(TWIN=3 * prices["A"])


class Case:
    def __init__(self, prices, **settings):
        self.run = prepare(prices, SETTINGS | settings)
        self.study = self.run.study

    def book(self, frame=None, **settings):
        data = self.run.data
        portfolio = PortfolioSettings.parse(
            {"name": "book", **settings, **({} if frame is None else {"path": "frame"})}
        )
        return build_portfolio(
            portfolio, AssetUniverse({name: name for name in [*data.assets, *data.refused]}, data.assets), frame
        )

    def score(self, backtest=False, **settings):
        data = replace(self.run.data, books={"book": self.book(**settings)}, refused={})
        scores = score(replace(self.run, data=replace(data, refused=self.run.data.refused)), "book", backtest)
        return aggregate(self.study, data, [scores])

    def history(self, **settings):
        book = self.book(**settings)
        own = Valuation(book, self.run.data, self.run.data.returns)
        members = Members(self.run, book.needed, periods_to_keep(self.study, [1, 5]))
        stages = BookForecasts(own, members, members.tested["close", "har"]).stages()
        return model_histories(
            stages, own.prices, own.whole_weights, book.settings, self.study.settings, 0, 5
        ), own.prices

    def covariance(self, horizon=1, correlation="dcc", is_cautious=False):
        return joint_covariance(self.run, horizon, correlation, is_cautious)
