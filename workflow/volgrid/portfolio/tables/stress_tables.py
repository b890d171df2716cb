"""A book's tables `stress` and `stress_parts`."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.core.wording import listing, sentences
from volgrid.evaluation.columns import Tables, from_rows, labelled
from volgrid.portfolio.risk.prices import sums_ahead
from volgrid.portfolio.risk.stress import Stress, rows_between, spread_shocks
from volgrid.portfolio.tables.position_forecasts import BookForecasts
from volgrid.portfolio.tables.valuation import Valuation

STRESS_COLUMNS = ("portfolio", "scenario", "loss", "loss_money", "kind", "start", "end", "borrowed", "note")
PART_COLUMNS = ("portfolio", "scenario", "asset", "symbol", "weight", "position", "return", "loss", "loss_money")


@dataclass(frozen=True)
class _Played:
    """The log return of each asset of the market, any rows that it runs between, and the assets that borrowed."""

    moves: Floats
    rows: tuple[int, int] | None = None
    borrowers: list[str] = field(default_factory=list)


def stress_tables(forecasts: BookForecasts, horizons: list[int]) -> Tables:
    """The book's own scenarios, and the worst span at each of the horizons."""
    valuation = forecasts.valuation
    given, (weights, capital) = valuation.book.settings.stress, (own[-1] for own in valuation.weighed)
    names, is_held = {own.name for own in given}, weights != 0
    usual = [Stress(name=f"worst_{h}", worst=h) for h in horizons if f"worst_{h}" not in names]
    rows, held, weights = [], valuation.held, weights[is_held]
    for scenario in [*given, *usual]:
        kind = "shocks" if scenario.shocks else "worst" if scenario.worst else "replay"
        row: dict[str, object] = {"scenario": scenario.name, "kind": kind, "start": pd.NaT, "end": pd.NaT, "note": ""}
        try:
            played = _play(forecasts, scenario)
            gains = valuation.conversion.gains(played.moves[None])[0, is_held]
            if np.isnan(gains).any():
                lacking = np.isnan(played.moves) & np.isin(valuation.market.assets, valuation.priced_now)
                raise VolgridError(f"the return of {listing(valuation.market.names(lacking))} is not known")
        except VolgridError as error:
            rows.append(row | {"note": str(error)})
            continue
        losses = 0 - weights * gains
        borrowed = np.abs(weights[np.isin(held, played.borrowers)]).sum() / np.abs(weights).sum()
        row |= {"loss": losses.sum(), "loss_money": capital * losses.sum(), "borrowed": borrowed}
        if played.rows:
            row["start"], row["end"] = map(pd.Timestamp, valuation.prices.times[list(played.rows)])
        borrowing = f"The return of {listing(played.borrowers)} is borrowed." if played.borrowers else ""
        row["note"] = sentences(_shocks_note(forecasts.valuation, scenario, played.moves), borrowing)
        rows.append(row)
        symbols = [valuation.data.assets[name].symbol for name in held]
        parts = {"asset": held, "symbol": symbols, "weight": weights, "position": capital * weights, "return": gains}
        yield "stress_parts", labelled(parts | {"loss": losses, "loss_money": capital * losses}, scenario=scenario.name)
    yield "stress", from_rows(rows, STRESS_COLUMNS[1:])


def _shocks_note(valuation: Valuation, scenario: Stress, moves: Floats) -> str:
    """The shocks, and the largest moves of the book's other prices and rates that they imply."""
    if not scenario.shocks:
        return ""
    given = listing((f"{symbol} {size:+.1%}" for symbol, size in scenario.shocks.items()), None)
    shocked = {valuation.book.shocked[symbol] for symbol in scenario.shocks}
    returns = dict(zip(valuation.market.assets, np.expm1(moves), strict=True))
    others = sorted(
        (name for name in valuation.priced_now if name not in shocked), key=lambda name: -abs(returns[name])
    )
    if not (scenario.spill_over and others):
        return f"Shocked: {given}. Nothing else moves."
    implied = (f"{valuation.data.assets[name].symbol} {returns[name]:+.1%}" for name in others)
    return f"Shocked: {given}. The largest implied moves: {listing(implied, rest='smaller ones')}."


def _play(forecasts: BookForecasts, scenario: Stress) -> _Played:
    valuation = forecasts.valuation
    market = valuation.market
    if scenario.shocks:
        shocked = {valuation.book.shocked[symbol]: size for symbol, size in scenario.shocks.items()}
        for name in (name for name in shocked if name not in market.assets):
            raise VolgridError(f"{name} cannot be shocked: {valuation.faults[name].text}")
        shocks = {market.assets.index(name): size for name, size in shocked.items()}
        if not scenario.spill_over:
            return _Played(np.log1p([shocks.get(i, 0.0) for i in range(len(market.assets))]))
        moves = spread_shocks(forecasts.now[0], shocks, valuation.book.settings)
        return _Played(moves, borrowers=[name for name in forecasts.lenders if name not in shocked])
    if scenario.start and scenario.end:
        first, last = rows_between(market.times, scenario.start, scenario.end)
        moves = _with_borrowed(forecasts, first)
    else:
        moves = _with_borrowed(forecasts, 0)
        first, last = _worst_rows(forecasts, moves, scenario.worst or 1)
    young = market.names(market.first > market.times[first])
    return _Played(moves[first + 1 : last + 1].sum(axis=0), (first, last), [a for a in young if a in valuation.held])


def _with_borrowed(forecasts: BookForecasts, since: int) -> Floats:
    """The market's moves. Before its first price, a held asset has those that its lenders imply."""
    valuation, borrowing = forecasts.valuation, forecasts.borrowing
    own = valuation.moves
    moves = own.copy()
    for asset in np.flatnonzero((borrowing.first > since) & np.isin(valuation.market.assets, valuation.held)):
        if (expected := borrowing.expected_moves(own, int(asset), since)) is not None:
            moves[: borrowing.first[asset] + 1, asset] = expected[: borrowing.first[asset] + 1]
    return moves


def _worst_rows(forecasts: BookForecasts, moves: Floats, periods: int) -> tuple[int, int]:
    weights = forecasts.valuation.weighed[0][-1]
    spans = sums_ahead(moves, min(periods, len(moves)))
    gains = forecasts.valuation.conversion.gains(spans)[:, weights != 0] @ weights[weights != 0]
    if not np.isfinite(gains).any():
        raise VolgridError("the history is shorter than the span")
    first = int(np.nanargmin(gains))
    return first, first + periods
