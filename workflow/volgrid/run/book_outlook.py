"""A book's rows of outlook.csv, and its positions' contributions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.errors import TOO_SHORT, Notice, VolgridError
from volgrid.evaluation.columns import Tables, all_labelled, labelled
from volgrid.portfolio.holdings import Holdings
from volgrid.portfolio.latest import Latest, latest
from volgrid.risk.outlook import View, why_blank
from volgrid.risk.risk_settings import Risk
from volgrid.run.members import Members
from volgrid.run.rows import Forecasted, outlook_rows
from volgrid.study.portfolio_entries import Book
from volgrid.times import show_time
from volgrid.wording import listing

MONEY_COLUMNS = ("correlation", "capital", "var_money", "es_money")
CONTRIBUTION_COLUMNS = (
    *("portfolio", "estimator", "model", "correlation", "origin", "horizon", "level", "asset", "symbol", "weight"),
    *("position", "volatility", "var", "es", "var_money", "es_money"),
)
RUIN = Notice(
    "ruin", "Some scenarios lose all the capital, which a log return cannot show", "read VaR and ES in money."
)
NO_PATH = Notice("no_path", "A held asset lacks a forecast this far ahead.")
# A change in volatility from markets' closing times is mentioned if it is larger than this.
NOTABLE = 0.05


@dataclass(frozen=True)
class BookView(View):
    """With the simple losses in money."""

    capital: float = np.nan
    var_money: float = np.nan
    es_money: float = np.nan


@dataclass(frozen=True)
class BookOutlook:
    """`weights` and `capital` are by period."""

    book: Book
    members: Members
    weights: Floats
    capital: Floats

    @property
    def origin(self) -> pd.Timestamp:
        return pd.Timestamp(self.members.prices.times[-1])

    @cached_property
    def held(self) -> list[str]:
        return self.members.prices.names(self.weights[-1] != 0)

    def tables(self, estimator: str, model: str) -> Tables:
        """Raises VolgridError if the book has no forecast from its last period."""
        self._check_holdings()
        members, portfolio, records = self.members, self.book.portfolio, self.members.current[estimator, model]
        found, horizons = members.volatilities(records), members.study.settings.outlook_horizons
        by_horizon = latest(found, self.weights, horizons, portfolio, records.risk)
        if not by_horizon:
            lacking = (self.weights[-1] != 0) & np.isnan(found.variances(-1, horizons[0]))
            raise too_few_forecasts(members.prices.names(lacking))
        earlier = len(self.weights) - 1 - found.start
        views = [view for h in horizons for view in self._views(by_horizon.get(h), h, records.risk, earlier)]
        subject = Forecasted(self.book.name, self.book.name, self.origin, members.per_year, self._notices(estimator))
        rows = outlook_rows(members.study, subject, estimator, model, views)
        yield "outlook", labelled(rows, correlation=portfolio.correlations[0])
        labels = {"estimator": estimator, "model": model, "correlation": portfolio.correlations[0]}
        for horizon, own in by_horizon.items():
            yield from all_labelled(self._contributions(own, horizon), portfolio=self.book.name, **labels)

    def _check_holdings(self) -> None:
        if not self.held:
            raise VolgridError(f"it holds nothing after the last period, {show_time(self.origin)}")
        if stopped := self.members.prices.names((self.weights[-1] != 0) & ~self.members.prices.live[-1]):
            raise VolgridError(
                f"it still holds {listing(stopped)}, but the data of {stopped[0]} end on "
                f"{show_time(self.members.facts[stopped[0]].last)}, while others run to {show_time(self.origin)}; "
                "supply the prices, or close the position with dated holdings"
            )

    def _notices(self, estimator: str) -> list[tuple[int, Notice]]:
        facts, day = self.members.facts, show_time(self.origin)
        notices = [(0, Notice("holdings", text)) for text in self._holding_notes() if text]
        if late := [name for name in self.held if facts[name].last < self.origin]:
            text = f"There is no price on {day} for {listing(late)}, so the last one stands."
            notices.append((0, Notice("no_price", text, dates=(self.origin,))))
        if doubted := [name for name in self.held if facts[name].series[estimator].doubts]:
            notices.append((0, Notice("holdings", f"See the warnings of {listing(doubted)}.")))
        firsts = {name: facts[name].upcoming[0][0] for name in self.held if facts[name].upcoming}
        for step in sorted(set(firsts.values())):
            eventful = listing(name for name, first in firsts.items() if first == step)
            notices.append((step, Notice("event", f"An event of {eventful} falls within the horizon.")))
        return notices

    def _holding_notes(self) -> list[str]:
        holdings, prices = self.book.holdings, self.members.prices
        if isinstance(holdings, Holdings):
            newest = holdings.dates[-1]
            later = (
                f"The holdings of {show_time(pd.Timestamp(newest))} come after the last price, and do not count yet."
            )
            return [later if newest.astype("datetime64[D]") > prices.times[-1] else "", self.book.note]
        reasons = {
            f"have fewer than {holdings.join_after:,} periods": (self.weights[-1] == 0) & prices.live[-1],
            "have stopped": ~prices.live[-1],
        }
        named = {reason: listing(prices.names(chosen)) for reason, chosen in reasons.items() if chosen.any()}
        return [f"It leaves out assets that {reason}: {names}." for reason, names in named.items()]

    def _views(self, own: Latest | None, horizon: int, risk: Risk, earlier: int) -> Iterator[BookView]:
        capital, blank = self.capital[-1], np.nan
        if own is None:
            for level in risk.levels:
                yield BookView(horizon, blank, blank, blank, level, blank, blank, blank, [NO_PATH], capital)
            return
        distribution, losses, notices = own.distribution, own.distribution.losses(), []
        variances = np.array([distribution.variance / horizon, own.low, own.high])
        volatility, low, high = np.sqrt(variances * self.members.per_year)
        if abs(change := np.sqrt(distribution.scenarios.echo) - 1) > NOTABLE:
            text = f"Its markets close at different times, which changes the volatility over {horizon} periods by"
            notices.append(
                Notice("closing_times", f"{text} {change:+.0%}. The interval is for that of single periods.")
            )
        notices += [RUIN] if distribution.can_ruin else []
        usable = min(earlier, distribution.scenarios.shocks.shape[1])
        for i, level in enumerate(risk.levels):
            blanks = why_blank(risk, level, horizon, usable, losses.simple_var[i], low)
            figures = volatility, low, high, level, losses.var[i], losses.es[i], own.factor
            money = capital, capital * losses.simple_var[i], capital * losses.simple_es[i]
            yield BookView(horizon, *figures, [*notices, *blanks], *money)

    def _contributions(self, view: Latest, horizon: int) -> Tables:
        distribution, losses, held, capital = view.distribution, view.distribution.losses(), self.held, self.capital[-1]
        weights, shares = self.weights[-1][self.weights[-1] != 0], distribution.shares()
        volatility = np.sqrt(distribution.variance / horizon * self.members.per_year)
        positions = {
            "asset": held,
            "symbol": [self.members.facts[name].symbol for name in held],
            "weight": weights,
            "position": capital * weights,
            "volatility": volatility * shares,
        }
        for i, level in enumerate(distribution.levels):
            parts = {"var": shares * losses.var[i], "es": shares * losses.es[i]}
            parts["var_money"] = shares * capital * losses.simple_var[i]
            parts["es_money"] = shares * capital * losses.simple_es[i]
            yield "contributions", labelled(positions | parts, origin=self.origin, horizon=horizon, level=level)


def too_few_forecasts(assets: Sequence[str]) -> VolgridError:
    text = f"there are too few earlier forecasts of {listing(assets) or 'the assets together'}"
    return VolgridError(Notice(TOO_SHORT, text, "supply more data or lower min_train"))
