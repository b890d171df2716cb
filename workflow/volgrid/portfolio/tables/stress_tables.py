"""Apply stress scenarios to a portfolio's latest positions, giving the tables `stress` and `stress_parts`.

A scenario replays a span of dates, replays the past span of some length that would cost most, or shocks some assets by
stated returns. Each gives a log return for every asset and exchange rate, from which the positions' losses follow. A
loss is positive.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.core.wording import join_names, join_sentences
from volgrid.evaluation.columns import TablePieces, from_rows, with_labels
from volgrid.portfolio.risk.prices import sums_ahead
from volgrid.portfolio.risk.stress import Stress, conditional_returns, rows_between
from volgrid.portfolio.tables.position_forecasts import PositionForecasts
from volgrid.portfolio.tables.valuation import Valuation

STRESS_COLUMNS = ("portfolio", "scenario", "loss", "loss_money", "kind", "start", "end", "borrowed", "note")
STRESS_PART_COLUMNS = ("portfolio", "scenario", "asset", "symbol", "weight", "position", "return", "loss", "loss_money")


@dataclass(frozen=True)
class _ScenarioMoves:
    """The price moves of one scenario.

    Attributes
    ----------
    returns
        The log return of each asset of `Valuation.local_prices`, or NaN where it is not known.
    backfilled
        The held assets whose return is inferred from similar assets (proxies), as when they were not yet listed.
    span
        For a replay, the times of its first and last close.
    """

    returns: Floats
    backfilled: list[str]
    span: tuple[pd.Timestamp, pd.Timestamp] | None = None


def stress_tables(positions: PositionForecasts, horizons: list[int]) -> TablePieces:
    """Yield the results of the portfolio's setting `stress`, and of the worst past span of each horizon.

    A scenario that cannot be applied gets a row with the reason in its `note`.
    """
    valuation = positions.valuation
    configured = valuation.portfolio.settings.stress
    taken_names = {scenario.name for scenario in configured}
    worst_spans = [Stress(name=f"worst_{horizon}", worst=horizon) for horizon in horizons]
    is_held = valuation.allocation.weights[-1] != 0
    weights, capital = valuation.allocation.weights[-1, is_held], valuation.allocation.capital[-1]
    rows = []
    for scenario in [*configured, *(span for span in worst_spans if span.name not in taken_names)]:
        row: dict[str, object] = {"scenario": scenario.name, "kind": _kind(scenario), "start": pd.NaT, "end": pd.NaT}
        try:
            moves = _shock(positions, scenario) if scenario.shocks else _replay(positions, scenario)
            returns = valuation.conversion.simple_returns(moves.returns[None])[0, is_held]
            if np.isnan(returns).any():
                is_unknown = np.isnan(moves.returns) & np.isin(valuation.local_prices.assets, valuation.current_assets)
                raise VolgridError(f"the return of {join_names(valuation.local_prices.names(is_unknown))} is not known")
        except VolgridError as error:
            rows.append(row | {"note": str(error)})
            continue
        # Subtracting from 0 avoids a loss of -0.0.
        losses = 0 - weights * returns
        if moves.span:
            row["start"], row["end"] = moves.span
        row |= {
            "loss": losses.sum(),
            "loss_money": capital * losses.sum(),
            "borrowed": np.abs(weights[np.isin(valuation.held_assets, moves.backfilled)]).sum() / np.abs(weights).sum(),
            "note": join_sentences(
                _shocks_note(valuation, scenario, moves.returns) if scenario.shocks else "",
                f"The return of {join_names(moves.backfilled)} is borrowed." if moves.backfilled else "",
            ),
        }
        rows.append(row)
        parts = {
            "asset": valuation.held_assets,
            "symbol": [valuation.data.assets[name].symbol for name in valuation.held_assets],
            "weight": weights,
            "position": capital * weights,
            "return": returns,
            "loss": losses,
            "loss_money": capital * losses,
        }
        yield "stress_parts", with_labels(parts, scenario=scenario.name)
    # The caller adds the first column, `portfolio`.
    yield "stress", from_rows(rows, STRESS_COLUMNS[1:])


def _kind(scenario: Stress) -> str:
    if scenario.shocks:
        return "shocks"
    return "worst" if scenario.worst else "replay"


def _shock(positions: PositionForecasts, scenario: Stress) -> _ScenarioMoves:
    """Give the shocked assets their returns. The others follow by regression or, without `spill_over`, stand still."""
    valuation, assets = positions.valuation, positions.valuation.local_prices.assets
    by_name = {valuation.portfolio.shocked_assets[symbol]: size for symbol, size in scenario.shocks.items()}
    for name in by_name:
        if name not in assets:
            raise VolgridError(f"{name} cannot be shocked: {valuation.load_errors[name].text}")
    if not scenario.spill_over:
        return _ScenarioMoves(np.log1p([by_name.get(name, 0.0) for name in assets]), backfilled=[])
    forecasts, _ = positions.latest_backfill
    by_column = {assets.index(name): size for name, size in by_name.items()}
    returns = conditional_returns(forecasts, by_column, valuation.portfolio.settings)
    return _ScenarioMoves(returns, backfilled=[name for name in positions.proxies if name not in by_name])


def _shocks_note(valuation: Valuation, scenario: Stress, log_returns: Floats) -> str:
    """Name the shocks, and the largest moves that they imply for the portfolio's other prices and exchange rates."""
    shocks = join_names((f"{symbol} {size:+.1%}" for symbol, size in scenario.shocks.items()), None)
    shocked = {valuation.portfolio.shocked_assets[symbol] for symbol in scenario.shocks}
    others = [name for name in valuation.current_assets if name not in shocked]
    if not (scenario.spill_over and others):
        return f"Shocked: {shocks}. Nothing else moves."
    returns = dict(zip(valuation.local_prices.assets, np.expm1(log_returns), strict=True))
    others.sort(key=lambda name: -abs(returns[name]))
    implied = [f"{valuation.data.assets[name].symbol} {returns[name]:+.1%}" for name in others]
    return f"Shocked: {shocks}. The largest implied moves: {join_names(implied, rest='smaller ones')}."


def _replay(positions: PositionForecasts, scenario: Stress) -> _ScenarioMoves:
    """Move every asset as it moved in the scenario's span of dates, or in the worst span of its length."""
    valuation, local_prices = positions.valuation, positions.valuation.local_prices
    if scenario.start and scenario.end:
        first, last = rows_between(local_prices.times, scenario.start, scenario.end)
        returns = _backfilled_returns(positions, since=first)
    else:
        returns = _backfilled_returns(positions, since=0)
        first, last = _worst_span(valuation, returns, scenario.worst or 1)
    unlisted = local_prices.names(local_prices.first_times > local_prices.times[first])
    return _ScenarioMoves(
        returns[first + 1 : last + 1].sum(axis=0),
        backfilled=[name for name in unlisted if name in valuation.held_assets],
        span=(pd.Timestamp(local_prices.times[first]), pd.Timestamp(local_prices.times[last])),
    )


def _backfilled_returns(positions: PositionForecasts, since: int) -> Floats:
    """Return all assets' log returns. Proxies fill in the start of any position that listed after the row `since`."""
    valuation, first_rows = positions.valuation, positions.backfill.first_rows
    observed = valuation.returns_across_gaps
    returns = observed.copy()
    for asset in np.flatnonzero((first_rows > since) & np.isin(valuation.local_prices.assets, valuation.held_assets)):
        expected = positions.backfill.expected_returns(observed, int(asset), since)
        if expected is not None:
            returns[: first_rows[asset] + 1, asset] = expected[: first_rows[asset] + 1]
    return returns


def _worst_span(valuation: Valuation, local_returns: Floats, periods: int) -> tuple[int, int]:
    """Return the first and last row of the span of so many periods in which today's weights would have lost most."""
    weights = valuation.allocation.weights[-1]
    span_returns = valuation.conversion.simple_returns(sums_ahead(local_returns, min(periods, len(local_returns))))
    gains = span_returns[:, weights != 0] @ weights[weights != 0]
    if not np.isfinite(gains).any():
        raise VolgridError("the history is shorter than the span")
    first = int(np.nanargmin(gains))
    return first, first + periods
