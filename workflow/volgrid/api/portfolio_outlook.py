"""A book's rows of outlook.csv, and its positions' contributions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.api.outlook import COLUMNS, OVERLAPS
from volgrid.api.portfolio_inputs import Members, listed
from volgrid.arrays import Floats
from volgrid.errors import VolgridError
from volgrid.evaluation.columns import Columns, Tables, from_rows
from volgrid.portfolio.latest import Latest, latest
from volgrid.portfolio.volatilities import Volatilities
from volgrid.study.portfolio_entries import Portfolio
from volgrid.times import show_time

OUTLOOK_COLUMNS = (
    *(name for name in COLUMNS if name != "recommended"),
    "correlation",
    "capital",
    "var_money",
    "es_money",
)
CONTRIBUTION_COLUMNS = (
    *("portfolio", "estimator", "model", "correlation", "origin", "horizon", "level", "asset", "symbol", "weight"),
    *("position", "volatility", "var", "es", "var_money", "es_money"),
)
RUIN = "Some scenarios lose all the capital, which a log return cannot show; read VaR and ES in money."
NO_PATH = "A held asset lacks a forecast this far ahead."
# A change in volatility from markets' closing times is mentioned if it is larger than this.
NOTABLE = 0.05


@dataclass(frozen=True)
class BookOutlook:
    """`weights` and `capital` are by period. `notes` are warnings about the holdings."""

    portfolio: Portfolio
    members: Members
    weights: Floats
    capital: Floats
    notes: list[str]

    @property
    def origin(self) -> pd.Timestamp:
        return pd.Timestamp(self.members.prices.times[-1])

    @cached_property
    def held(self) -> list[str]:
        return self.members.prices.names(self.weights[-1] != 0)

    def tables(self, found: Volatilities, estimator: str) -> Tables:
        """Raises VolgridError if the book has no forecast from its last period."""
        self._check_holdings()
        settings = self.members.study.settings
        views = latest(found, self.weights, settings.outlook_horizons, self.portfolio, settings.risk)
        if not views:
            lacking = (self.weights[-1] != 0) & np.isnan(found.variances(-1, settings.outlook_horizons[0]))
            who = listed(self.members.prices.names(lacking)) or "the assets together"
            raise VolgridError(f"there are too few earlier forecasts of {who}; supply more data or lower min_train")
        for horizon in settings.outlook_horizons:
            yield "outlook", self._rows(views.get(horizon), horizon, estimator)
            if horizon in views:
                yield from self._contributions(views[horizon], horizon)

    def _check_holdings(self) -> None:
        if not self.held:
            raise VolgridError(f"it holds nothing after the last period, {show_time(self.origin)}")
        if stopped := self.members.prices.names((self.weights[-1] != 0) & ~self.members.prices.live[-1]):
            raise VolgridError(
                f"it still holds {listed(stopped)}, but the data of {stopped[0]} end on "
                f"{show_time(self.members.facts[stopped[0]].last)}, while others run to {show_time(self.origin)}; "
                "supply the prices, or close the position with dated holdings"
            )

    def _warnings(self, estimator: str, horizon: int) -> list[str]:
        facts = self.members.facts
        late = [name for name in self.held if facts[name].last < self.origin]
        doubted = [name for name in self.held if facts[name].doubts.get(estimator)]
        eventful = [name for name in self.held if any(step <= horizon for step, _ in facts[name].upcoming)]
        sentences = {
            f"There is no price on {show_time(self.origin)} for {listed(late)}, so the last one stands.": late,
            f"See the warnings of {listed(doubted)}.": doubted,
            f"An event of {listed(eventful)} falls within the horizon.": eventful,
            OVERLAPS.format(estimator): self.members.study.estimators[estimator].overlaps,
        }
        return [*self.notes, *(sentence for sentence, applies in sentences.items() if applies)]

    def _rows(self, view: Latest | None, horizon: int, estimator: str) -> Columns:
        per_year, capital, risk = self.members.per_year, self.capital[-1], self.members.study.settings.risk
        name, shared = self.portfolio.name, self._warnings(estimator, horizon)
        labels = {"origin": self.origin, "horizon": horizon, "symbol": name, "periods_per_year": per_year}
        rows = [labels | {"level": level, "capital": capital} for level in risk.levels]
        if view is None:
            return from_rows([row | {"warnings": " ".join([*shared, NO_PATH])} for row in rows])
        distribution, losses = view.distribution, view.distribution.losses()
        volatility, low, high = np.sqrt(np.array([distribution.variance / horizon, view.low, view.high]) * per_year)
        if abs(change := np.sqrt(distribution.scenarios.echo) - 1) > NOTABLE:
            shared.append(
                f"Its markets close at different times, which changes the volatility over {horizon} periods by "
                f"{change:+.0%}. The interval is for that of single periods."
            )
        shared += [RUIN] if distribution.can_ruin else []
        for i, (row, level) in enumerate(zip(rows, risk.levels, strict=True)):
            note = f"An interval over {horizon} periods needs more earlier forecasts." if np.isnan(low) else ""
            if np.isnan(losses.simple_var[i]):
                note = (
                    f"VaR and ES at {100 * level:g}% need {risk.history_for(level):,} earlier forecasts within "
                    "`risk.window`, from periods in which all held assets had prices."
                )
            row |= {"volatility": volatility, "low": low, "high": high, "var": losses.var[i], "es": losses.es[i]}
            row |= {"var_money": capital * losses.simple_var[i], "es_money": capital * losses.simple_es[i]}
            row |= {"factor": view.factor, "warnings": " ".join(filter(None, [*shared, note]))}
        return from_rows(rows)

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
            labels = {"origin": self.origin, "horizon": horizon, "level": level}
            parts = {"var": shares * losses.var[i], "es": shares * losses.es[i]}
            in_money = shares * capital
            money = {"var_money": in_money * losses.simple_var[i], "es_money": in_money * losses.simple_es[i]}
            yield (
                "contributions",
                {key: [value] * len(held) for key, value in labels.items()} | positions | parts | money,
            )
