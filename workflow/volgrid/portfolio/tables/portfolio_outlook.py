"""A book's rows of outlook.csv, and its positions' contributions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.errors import HELD_WARNINGS, PROVISIONAL, TOO_SHORT, Notice, VolgridError
from volgrid.core.times import show_time
from volgrid.core.wording import listing
from volgrid.evaluation.columns import Tables, all_labelled, labelled
from volgrid.portfolio.holdings.positions import Holdings
from volgrid.portfolio.risk.latest import Latest, latest
from volgrid.portfolio.risk.prices import log_return
from volgrid.portfolio.tables.position_forecasts import BookForecasts
from volgrid.risk.outlook import AUTOCORRELATED, RiskForecast, dependence_notices, why_blank
from volgrid.risk.risk_settings import RiskSettings
from volgrid.run.outlook_rows import OutlookSubject, outlook_rows
from volgrid.study.definition import Study

MONEY_COLUMNS = ("correlation", "capital", "var_money", "es_money", "currency", "borrowed")
CONTRIBUTION_COLUMNS = (
    *("portfolio", "estimator", "model", "correlation", "origin", "horizon", "level", "asset", "symbol", "weight"),
    *(
        "position",
        "volatility",
        "var",
        "es",
        "var_money",
        "es_money",
        "marginal_var",
        "currency",
        "is_future",
        "lenders",
    ),
)
RUIN = Notice(
    "ruin", "Some scenarios lose all the capital, which a log return cannot show", "read VaR and ES in money."
)
NO_PATH = Notice("no_path", "A held asset lacks a forecast this far ahead.")


@dataclass(frozen=True)
class BookView(RiskForecast):
    """With the simple losses in money."""

    capital: float = np.nan
    var_money: float = np.nan
    es_money: float = np.nan


class BookOutlook:
    """Of one estimator and model."""

    def __init__(self, study: Study, forecasts: BookForecasts, estimator: str, model: str) -> None:
        self.study, self.forecasts, self.estimator, self.model = study, forecasts, estimator, model
        self.valuation = valuation = forecasts.valuation
        self.book, self.facts, self.held, self.origin = (
            valuation.book,
            valuation.data.assets,
            valuation.held,
            valuation.origin,
        )
        (self.weights, capital), self.per_year = valuation.weighed, valuation.per_year(study.settings.min_train)
        self.capital = capital[-1]

    def tables(self) -> Tables:
        """Raises VolgridError if the book has no forecast from its last period."""
        portfolio, risk, horizons = self.book.settings, self.forecasts.risk, self.study.settings.outlook_horizons
        found = self.forecasts.latest
        by_horizon = latest(found, self.weights, horizons, portfolio, risk)
        if not by_horizon:
            lacking = (self.weights[-1] != 0) & np.isnan(found.variances(-1, horizons[0]))
            raise too_few_forecasts(found.prices.names(lacking))
        earlier = len(self.weights) - 1 - found.start
        views = [view for h in horizons for view in self._views(by_horizon.get(h), h, risk, earlier)]
        is_held = self.weights[-1] != 0
        squares = log_return(np.expm1(found.returns[:, is_held]) @ self.weights[-1, is_held]) ** 2
        subject = OutlookSubject(self.book.name, self.book.name, self.origin, self.per_year, self._notices(), squares)
        correlation = portfolio.correlations[0]
        terms = {"correlation": correlation, "currency": self.book.currency, "borrowed": self._borrowed}
        yield from outlook_rows(self.study, subject, self.estimator, self.model, views, **terms)
        labels = {"estimator": self.estimator, "model": self.model, "correlation": correlation}
        for horizon, own in by_horizon.items():
            yield from all_labelled(self._contributions(own, horizon), portfolio=self.book.name, **labels)

    @property
    def _borrowed(self) -> float:
        """The share of the positions, without their signs, whose risk rests on other assets' history."""
        sizes = np.abs(self.weights[-1])
        return float(sizes[np.isin(self.valuation.prices.assets, list(self.forecasts.lenders))].sum() / sizes.sum())

    def _notices(self) -> list[tuple[int, Notice]]:
        facts, day, estimator = self.facts, show_time(self.origin), self.estimator
        notices = [(0, Notice("holdings", text)) for text in self._holding_notes() if text]
        if lenders := self.forecasts.lenders:
            loans = listing(f"{name} from {listing(own, 2)}" for name, own in lenders.items())
            text = f"{self._borrowed:.2%} of the portfolio is too new, and uses the history of similar assets: {loans}."
            notices.append((0, Notice("borrowed", text)))
        unpriced = [name for name in self.valuation.priced_now if facts[name].last < self.origin]
        if late := self.valuation.late:
            text = f"There is no price on {day} for {listing(late)}, so the last one stands."
            notices.append((0, Notice("no_price", text, dates=(self.origin,))))
        if resting := [name for name in unpriced if name not in late]:
            text = f"{listing(resting)} did not trade on {day}, so the last price stands."
            notices.append((0, Notice("holiday", text, dates=(self.origin,))))
        if doubted := [name for name in self.valuation.priced_now if facts[name].provisional]:
            text = f"PROVISIONAL: the newest price of {listing(doubted)} is in doubt."
            notices.append((0, Notice(PROVISIONAL, text, dates=(self.origin,))))
        if doubted := [
            name for name in self.held if estimator in facts[name].series and facts[name].series[estimator].warnings
        ]:
            notices.append((0, Notice(HELD_WARNINGS, f"Some of its holdings have data warnings: {listing(doubted)}.")))
        firsts = {name: facts[name].upcoming[0][0] for name in self.held if facts[name].upcoming}
        for step in sorted(set(firsts.values())):
            eventful = listing(name for name, first in firsts.items() if first == step)
            notices.append((step, Notice("event", f"A scheduled event for {eventful} falls within the horizon.")))
        return notices

    def _holding_notes(self) -> list[str]:
        holdings, prices, unusable = self.book.holdings, self.valuation.prices, self.valuation.unusable
        if isinstance(holdings, Holdings):
            gone = f"It no longer holds {listing(unusable)}, which cannot be valued. Backtests leave out those days."
            newest = holdings.dates[-1]
            later = (
                f"The holdings of {show_time(pd.Timestamp(newest))} come after the last price, and do not count yet."
            )
            return [
                later if newest.astype("datetime64[D]") > prices.times[-1] and len(holdings.dates) > 1 else "",
                self.valuation.assumed_history,
                gone * bool(unusable),
                self.book.note,
            ]
        reasons = {
            f"have fewer than {holdings.join_after:,} periods": (self.weights[-1] == 0) & prices.live[-1],
            "have stopped": ~prices.live[-1],
        }
        named = {reason: listing(prices.names(chosen)) for reason, chosen in reasons.items() if chosen.any()}
        return [f"It leaves out assets that {reason}: {names}." for reason, names in named.items()]

    def _views(self, own: Latest | None, horizon: int, risk: RiskSettings, earlier: int) -> Iterator[BookView]:
        capital, blank = self.capital, np.nan
        if own is None:
            for level in risk.levels:
                yield BookView(horizon, blank, blank, blank, level, blank, blank, blank, 1.0, 0.0, [NO_PATH], capital)
            return
        distribution, losses, scenarios = own.distribution, own.distribution.losses(), own.distribution.scenarios
        variances = np.array([distribution.variance / horizon, own.low, own.high])
        volatility, low, high = np.sqrt(variances * self.per_year)
        drift = float(self.weights[-1] @ self.forecasts.latest.drift[-1])
        cause = "Its markets close at different times" if own.has_leads else AUTOCORRELATED
        notices = dependence_notices(horizon, np.sqrt(variances[0]), own.variance_ratio, drift, cause)
        notices += [RUIN] if distribution.can_ruin else []
        usable = min(earlier, scenarios.count)
        for i, level in enumerate(risk.levels):
            blanks = why_blank(risk, level, horizon, usable, losses.simple_var[i], low)
            figures = volatility, low, high, level, losses.var[i], losses.es[i], own.factor, own.variance_ratio, drift
            money = capital, capital * losses.simple_var[i], capital * losses.simple_es[i]
            yield BookView(horizon, *figures, [*notices, *blanks], *money)

    def _contributions(self, view: Latest, horizon: int) -> Tables:
        distribution, losses, held, capital = view.distribution, view.distribution.losses(), self.held, self.capital
        weights, shares = self.weights[-1][self.weights[-1] != 0], distribution.volatility_shares()
        volatility = np.sqrt(distribution.variance / horizon * self.per_year)
        positions = {
            "asset": held,
            "symbol": [self.facts[name].symbol for name in held],
            "weight": weights,
            "position": capital * weights,
            "volatility": volatility * shares,
        }
        instruments = [own for own in self.valuation.instruments if own.asset in held]
        terms = {
            "currency": [own.currency for own in instruments],
            "is_future": [own.is_future for own in instruments],
            "lenders": [" ".join(self.forecasts.lenders.get(name, ())) for name in held],
        }
        slopes = distribution.marginal_var()
        for i, level in enumerate(distribution.levels):
            of_var = weights * slopes[i] / losses.simple_var[i] if losses.simple_var[i] else shares
            parts = {"var": of_var * losses.var[i], "es": of_var * losses.es[i]}
            parts["var_money"] = of_var * capital * losses.simple_var[i]
            parts["es_money"] = of_var * capital * losses.simple_es[i]
            parts["marginal_var"] = slopes[i]
            yield "contributions", labelled(positions | parts | terms, origin=self.origin, horizon=horizon, level=level)


def too_few_forecasts(assets: Sequence[str]) -> VolgridError:
    text = f"there are too few earlier forecasts of {listing(assets) or 'the assets together'}"
    return VolgridError(Notice(TOO_SHORT, text, "supply more data or lower min_train"))
