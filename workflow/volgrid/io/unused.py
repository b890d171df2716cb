"""What a column without a role does: whether it tells series apart, or explains the price's jumps."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.robust_scale import log_returns, robust_scale
from volgrid.core.times import is_intraday, show_time
from volgrid.io.contracts import parse_codes
from volgrid.io.data_check import Clue, Currency
from volgrid.io.names import CASH_FLOW, CURRENCIES, normalise
from volgrid.io.source import Reading

Label = str | int
# Fewer rows than this share and this count that repeat a time are corrections, and not another series.
REPEATED_SHARE, REPEATED_ROWS = 0.1, 10
FEWEST_ROWS = 20
# Two returns agree if they differ by this many usual moves at most, and a column must agree on this share of rows.
ROUNDING, MOST_ROWS = 0.1, 0.8
# An adjustment matters from this size, if all of them take this much off the squared returns, in usual moves.
SMALLEST_ADJUSTMENT, LEAST_GAIN = 0.02, 9.0
# A label changes on this share of rows at most.
SELDOM = 0.15
# In usual moves: the moves at a label's changes that are a clue by their size alone, and those that are one if they
# are also this unlikely. A label that comes back to its old values may be a signal made from the price, and needs more.
HUGE_MOVES, LARGE_MOVES, LARGE_MOVES_IF_RECURRING, UNLIKELY = 5.0, 1.5, 2.5, 1e-4
SHOWN_DATES = 5
TWICE = "a rise by that amount, as when a payout was adjusted for twice"


def separating_column(
    cells: pd.DataFrame, keys: Sequence[int], used: Sequence[int], others: Sequence[int]
) -> int | None:
    """The first of the `others` whose values tell apart the rows that have the same `keys`."""
    if not others or not cells.duplicated(keys).any():
        return None
    cells = cells.drop_duplicates(used)
    repeated = cells.duplicated(keys).sum()
    if not repeated or repeated < min(REPEATED_SHARE * len(cells), REPEATED_ROWS):
        return None
    labels = (i for i in others if cells[i].nunique() <= max(len(cells) / 2, 2))
    return next((i for i in labels if cells.duplicated([*keys, i]).sum() < REPEATED_SHARE * repeated), None)


@dataclass(frozen=True)
class _Moves:
    """A series' closes and log returns, with the usual size of each return."""

    close: Floats
    returns: Floats
    usual: Floats

    @classmethod
    def of(cls, table: pd.DataFrame) -> "_Moves":
        close, adjusted = _positive(table["close"]), _positive(table.get("adj_close", table["close"]))
        returns = log_returns(adjusted)
        if "previous_close" in table and "adj_close" not in table:
            stated = np.log(close / _positive(table["previous_close"]))
            returns = np.where(np.abs(stated) < np.abs(returns), stated, returns)
        return cls(close, returns, robust_scale(adjusted))

    def large(self, adjustments: Floats) -> Flags:
        return np.abs(adjustments) > np.maximum(SMALLEST_ADJUSTMENT, self.usual)

    def gains(self, adjustments: Floats) -> Floats:
        return np.nan_to_num((self.returns**2 - (self.returns + adjustments) ** 2) / self.usual**2)

    def adjustments(self, column: pd.Series) -> Floats | None:
        """What the column adds to each return, in whichever sense it agrees with most of them; None if in none."""
        if column.dtype.kind != "f":
            return None
        if _is_cash_flow(column):
            return max(self.cash_steps(column), key=lambda own: self.gains(own).sum())
        values, positive = column.to_numpy(), _positive(column)
        simple = [np.log(_positive(1 + column / unit)) for unit in (1, 100, 10_000)]
        factor = log_returns(_positive(column.ffill()))
        # A simple, log or gross return, an adjusted price, or a previous close.
        restated = [*simple, values, values / 100, np.log(positive)]
        restated += [log_returns(positive), np.log(self.close / positive)]
        if fitting := [own - self.returns for own in restated if self._agree(own - self.returns)]:
            best = min(fitting, key=lambda own: np.nanmean(np.minimum(np.abs(own) / self.usual, 1)))
            return np.where(np.abs(best) > ROUNDING * self.usual, best, 0.0)
        # A running factor or a split's ratio, either way up, or an amount that left the price or was added to it.
        steps = [factor, -factor, np.log(positive), -np.log(positive), *self.cash_steps(column)]
        fitting = [own for own in map(np.nan_to_num, steps) if self._agree(own)]
        return max(fitting, key=lambda own: self.gains(own).sum(), default=None)

    def cash_steps(self, column: pd.Series) -> list[Floats]:
        """What undoes the column's amounts in each return: if they were paid out, and if they were paid in."""
        return [np.nan_to_num(np.log(_positive(1 + sign * column / self.close))) for sign in (1, -1)]

    def _agree(self, differences: Floats) -> bool:
        moved = np.abs(self.returns) > 0
        return bool((np.abs(differences) <= ROUNDING * self.usual)[moved].sum() > MOST_ROWS * moved.sum())

    def explained_jumps(self, column: pd.Series) -> Flags:
        """The rows whose return the column shows to be smaller, unless that could be chance."""
        adjustments = self.adjustments(column)
        if adjustments is None:
            return np.zeros(len(column), dtype=bool)
        if _is_cash_flow(column):
            return np.asarray(adjustments != 0)
        gains = self.gains(adjustments) * self.large(adjustments)
        return (gains > 0) & (gains.sum() > LEAST_GAIN)

    def explained(self, column: pd.Series) -> float:
        """How much the column takes off the squared returns, in usual moves."""
        adjustments = self.adjustments(column)
        return 0.0 if adjustments is None else round(float(self.gains(adjustments).sum()))

    def jumps_at_changes(self, column: pd.Series) -> Flags:
        """The large moves on which a label changes, unless that could be chance."""
        codes, sizes = pd.factorize(column, use_na_sentinel=False)[0], np.abs(self.returns) / self.usual
        changes = (np.diff(codes, prepend=codes[0]) != 0) & np.isfinite(sizes)
        if not 0 < changes.mean() <= SELDOM:
            return np.zeros(len(column), dtype=bool)
        rarity = pd.Series(sizes).rank(ascending=False, pct=True).to_numpy()[changes]
        is_unlikely = chdtrc(2 * len(rarity), -2 * np.log(rarity).sum()) < UNLIKELY  # Fisher's method.
        least = LARGE_MOVES_IF_RECURRING if changes.sum() > 2 * codes.max() else LARGE_MOVES
        is_large = np.mean(np.minimum(sizes[changes], HUGE_MOVES) ** 2) > least**2
        return changes & (sizes > least) & (np.median(sizes[changes]) > HUGE_MOVES or (is_unlikely and is_large))


def _is_cash_flow(column: pd.Series) -> bool:
    """Whether the column's header names deposits or withdrawals, which are no returns however small they are."""
    return bool(re.fullmatch(CASH_FLOW, normalise(str(column.name))))


def _positive(values: pd.Series) -> Floats:
    return np.asarray(values.where(values > 0), dtype=float)


def adjusted_close(
    table: pd.DataFrame, column: pd.Series, others: Mapping[Label, pd.Series]
) -> tuple[pd.Series, list[Label]]:
    """The closes on one basis, by a column of returns, adjusted prices, factors, split ratios or dividends.

    Splits and dividends may have a column each, so the `others` that explain the remaining jumps count too, and are
    returned.
    """
    priced = table.loc[table["close"] > 0, ["close"]]
    steps = _Moves.of(priced).adjustments(column[priced.index]) if len(priced) else None
    if steps is None:
        raise VolgridError(
            "the `adjustment` in `columns` does not follow the close as a return, an adjusted price, a factor, "
            "a split's ratio or a dividend would; name another column"
        )
    factor = np.exp(steps.cumsum() - steps.sum())
    used: list[Label] = []
    for label, other in others.items():
        moves = _Moves.of(priced.assign(adj_close=priced["close"] * factor))
        more = moves.adjustments(other[priced.index])
        if more is not None and moves.explained_jumps(other[priced.index]).any():
            factor, used = factor * np.exp(more.cumsum() - more.sum()), [*used, label]
    return table["close"] * pd.Series(factor, priced.index).reindex(table.index).fillna(1), used


def find_clues(table: pd.DataFrame, others: Mapping[Label, pd.Series], reading: Reading) -> list[Clue]:
    """`table` is one series, oldest first, and `others` are its unused columns."""
    if not others or "close" not in table or "contract" in table or "return" in table:
        return []
    is_daily = not is_intraday(table["time"])
    table = table[table["close"] > 0]
    table = table[~table["time"].dt.normalize().duplicated(keep="last")]
    if len(table) < FEWEST_ROWS:
        return []
    moves, columns = _Moves.of(table), {label: column[table.index] for label, column in others.items()}
    explaining = _flagged({label: moves.explained_jumps(own) for label, own in columns.items() if is_daily})
    changing = _flagged({label: moves.jumps_at_changes(own) for label, own in columns.items()})
    if not explaining and not changing:
        return []
    label = max(explaining, key=lambda label: moves.explained(columns[label])) if explaining else next(iter(changing))
    rows = (explaining or changing)[label]
    times = list(table["time"][rows])
    dates = ", ".join(map(show_time, times[-SHOWN_DATES:]))
    dates += f" and {len(times) - SHOWN_DATES} earlier dates" if len(times) > SHOWN_DATES else ""
    if explaining:
        cause = _cause_of_jumps(moves, columns[label])
        meaning = f"shows that the price's jump on {dates} is {cause}"
        how = "Export unadjusted prices, or undo the rises roughly" if cause == TWICE else "Adjust the prices by it"
        advice = f"{how} with {reading.offer_columns(adjustment=label)}"
    elif _names_contracts(columns[label]):
        meaning = f"changes on {dates}, when the price jumps"
        advice = f"If it names futures contracts, join them with {reading.offer_columns(contract=label)}"
    else:
        meaning = f"changes on {dates}, when the price jumps, as a currency, a unit or a security would"
        advice = f"Correct the prices, or make each of its values an asset with {reading.offer_columns(symbol=label)}"
    advice += f". If the jumps are real, set {reading.offer_ignoring(list(explaining | changing))}"
    return [Clue(times, Notice("explained_jumps", f"the column {label} {meaning}", advice, tuple(times)))]


def _cause_of_jumps(moves: _Moves, column: pd.Series) -> str:
    if _is_cash_flow(column):
        return "a deposit or a withdrawal"
    adjustments = moves.adjustments(column)
    if adjustments is not None and np.array_equal(adjustments, moves.cash_steps(column)[1]):
        return TWICE
    return "a split or a payout"


def find_currency(others: Mapping[Label, pd.Series]) -> Currency | None:
    last = {label: column.iloc[-1] for label, column in others.items()}
    return next((Currency(code, label) for label, code in last.items() if str(code) in CURRENCIES), None)


def _flagged(rows: Mapping[Label, Flags]) -> dict[Label, Flags]:
    return {label: own for label, own in rows.items() if own.any()}


def _names_contracts(column: pd.Series) -> bool:
    values: list[Hashable] = list(column.dropna().unique())
    names = [f"{value:.0f}" if isinstance(value, float) else str(value) for value in values]
    return len(parse_codes(names)) == len(names)
