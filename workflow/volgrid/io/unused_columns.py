"""Examine a price file's columns of no known meaning, since they may change what the prices mean.

Two tests look for jumps in the price that are not returns. The first asks whether a column of numbers implies an
adjustment, as a dividend, a split's ratio or a total return does. The second asks whether a category, such as a
contract or a currency, changes just when the price jumps. `reader` records a positive result, and cleaning then refuses
the asset until a setting settles the case.

The user may answer by naming the column as the `adjustment` in the setting `columns`. It then becomes an adjusted
close, and `data.corporate_actions` decides, as for any adjusted close, which of its steps are splits and which are
payouts.

Arrays have one value for each row, oldest first. Returns are log returns, and their sizes are measured in robust scales
(about one standard deviation; see `core.robust_scale`).
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import Notice, VolgridError
from volgrid.core.robust_scale import log_returns, robust_scale
from volgrid.core.times import is_intraday, show_time
from volgrid.io.column_names import CASH_FLOW_PATTERN, CURRENCIES, normalise_header
from volgrid.io.contracts import parse_contract_names
from volgrid.io.data_check import QuoteCurrency, SuspectedCorporateAction
from volgrid.io.source import Reading

# The unused columns, by what a setting calls each: its header, or its position from 1.
UnusedColumns = Mapping[str | int, pd.Series]

# A series with fewer days than this is not tested, since its robust scale is not known well enough.
MIN_DAYS = 20
# A message names at most this many dates.
MAX_SHOWN_DATES = 5

# Two returns agree if they differ by at most this many robust scales, which allows for rounding.
TOLERANCE_SCALES = 0.1
# An interpretation of a column is accepted if it agrees with the close on over this share of the rows that moved.
MIN_AGREEING_SHARE = 0.8
# An adjustment counts as a jump if it exceeds this log return and one robust scale. Ordinary dividends are smaller.
MIN_JUMP = 0.02
# Together the jumps must take more than this off the sum of squared standardised returns, as one move of 3 scales does.
MIN_SQUARES_EXPLAINED = 9.0

# A column is a category if it changes on at most this share of rows.
MAX_CHANGE_SHARE = 0.15
# If the median move at a category's changes exceeds this many robust scales, that is evidence enough. The moves are
# also capped here for their root mean square, so that one crash cannot decide it.
HUGE_MOVE_SCALES = 5.0
# Otherwise the moves' root mean square must exceed this many robust scales.
LARGE_MOVE_SCALES = 1.5
# A category that returns to its old values may be a trading signal that is computed from the price, and so needs more.
LARGE_MOVE_SCALES_IF_RECURRING = 2.5
# The moves must then also be this unlikely by chance. The level is strict, since many columns and symbols are tested.
MAX_P_VALUE = 1e-4

DOUBLE_ADJUSTMENT = "a rise by that amount, as when a payout was adjusted for twice"


@dataclass(frozen=True)
class ImpliedAdjustment:
    """The correction of a series' returns that a column implies.

    Attributes
    ----------
    corrections
        What to add to each log return. It is 0 on most rows.
    jumps
        The rows whose return the column shows to be a false jump. There are none if that could be chance.
    squares_explained
        How much the corrections take off the sum of squared standardised returns.
    cause
        What the jumps are, in the words of a message.
    """

    corrections: Floats
    jumps: Flags
    squares_explained: float
    cause: str

    @property
    def price_factors(self) -> Floats:
        """The factors that apply the corrections to the prices, and leave the last price as it is."""
        return np.exp(self.corrections.cumsum() - self.corrections.sum())


class PriceMoves:
    """A series' closes, its log returns and the robust scale of each return, against which columns are tested.

    The returns already reflect the table's adjusted close or previous close, so jumps that those columns explain are
    not tested.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        adjusted_close = _positive(table.get("adj_close", table["close"]))
        self.close = _positive(table["close"])
        self.returns = log_returns(adjusted_close)
        self.scale = robust_scale(adjusted_close)
        if "previous_close" in table and "adj_close" not in table:
            restated = np.log(self.close / _positive(table["previous_close"]))
            self.returns = np.where(np.abs(restated) < np.abs(self.returns), restated, self.returns)

    def implied_adjustment(self, column: pd.Series) -> ImpliedAdjustment | None:
        """Return the adjustment that a column implies, or None if no interpretation of it agrees with the prices."""
        if column.dtype.kind != "f":
            return None
        # These are the corrections if the column holds amounts that left the price, and that were added to it.
        paid_out, paid_in = (np.nan_to_num(np.log(_positive(1 + sign * column / self.close))) for sign in (1, -1))

        # Deposits and withdrawals are never returns, however small they are, so their header is evidence enough.
        if re.fullmatch(CASH_FLOW_PATTERN, normalise_header(str(column.name))):
            flows = max(paid_out, paid_in, key=self._total_explained)
            return ImpliedAdjustment(flows, flows != 0, self._total_explained(flows), "a deposit or a withdrawal")

        corrections = self._corrections_from_returns(column)
        if corrections is None:
            # The column may be a cumulative factor or a split's ratio, either way up, or an amount.
            factor_changes = np.nan_to_num(log_returns(_positive(column.ffill())))
            log_ratios = np.nan_to_num(np.log(_positive(column)))
            candidates = [factor_changes, -factor_changes, log_ratios, -log_ratios, paid_out, paid_in]
            corrections = max(filter(self._are_mostly_zero, candidates), key=self._total_explained, default=None)
        if corrections is None:
            return None
        is_large = np.abs(corrections) > np.maximum(MIN_JUMP, self.scale)
        explained = self._squares_explained(corrections) * is_large
        return ImpliedAdjustment(
            corrections,
            jumps=(explained > 0) & (explained.sum() > MIN_SQUARES_EXPLAINED),
            squares_explained=self._total_explained(corrections),
            cause=DOUBLE_ADJUSTMENT if np.array_equal(corrections, paid_in) else "a split or a payout",
        )

    def _corrections_from_returns(self, column: pd.Series) -> Floats | None:
        """Return the corrections if the column gives each row's true return in some form, and otherwise None."""
        positive = _positive(column)
        true_returns = [
            *(np.log(_positive(1 + column / unit)) for unit in (1, 100, 10_000)),  # A simple return, also in % or bp.
            *(column.to_numpy() / unit for unit in (1, 100)),  # A log return, also in percent.
            np.log(positive),  # A gross return.
            log_returns(positive),  # An adjusted price.
            np.log(self.close / positive),  # A previous close.
        ]
        candidates = list(filter(self._are_mostly_zero, (returns - self.returns for returns in true_returns)))
        if not candidates:
            return None
        # The closest form wins. Each difference is capped at one scale, so that the jumps themselves do not decide.
        best = min(candidates, key=lambda differences: np.nanmean(np.minimum(np.abs(differences) / self.scale, 1)))
        return np.where(np.abs(best) > TOLERANCE_SCALES * self.scale, best, 0.0)

    def _are_mostly_zero(self, corrections: Floats) -> bool:
        """Return whether the corrections are within rounding of zero on most of the rows where the price moved."""
        has_moved = np.abs(self.returns) > 0
        is_negligible = np.abs(corrections) <= TOLERANCE_SCALES * self.scale
        return bool(is_negligible[has_moved].sum() > MIN_AGREEING_SHARE * has_moved.sum())

    def _squares_explained(self, corrections: Floats) -> Floats:
        """Return (return² - (return + correction)²) / scale² for each row, and 0 where that is unknown."""
        return np.nan_to_num((self.returns**2 - (self.returns + corrections) ** 2) / self.scale**2)

    def _total_explained(self, corrections: Floats) -> float:
        return float(self._squares_explained(corrections).sum())

    def jumps_at_changes(self, column: pd.Series) -> Flags:
        """Return the large moves on which a category changes its value. There are none if that could be chance."""
        codes, _ = pd.factorize(column, use_na_sentinel=False)
        sizes = np.abs(self.returns) / self.scale
        is_change = (np.diff(codes, prepend=codes[0]) != 0) & np.isfinite(sizes)
        if not 0 < is_change.mean() <= MAX_CHANGE_SHARE:
            return np.zeros(len(column), dtype=bool)
        # A move's p-value is the share of rows that moved as far. Fisher's method combines n of them: -2 sum(log p) is
        # chi-squared with 2n degrees of freedom.
        p_values = pd.Series(sizes).rank(ascending=False, pct=True).to_numpy()[is_change]
        is_significant = chdtrc(2 * len(p_values), -2 * np.log(p_values).sum()) < MAX_P_VALUE
        # A category that never came back to an old value would change codes.max() times.
        is_recurring = is_change.sum() > 2 * codes.max()
        threshold = LARGE_MOVE_SCALES_IF_RECURRING if is_recurring else LARGE_MOVE_SCALES
        are_large = np.mean(np.minimum(sizes[is_change], HUGE_MOVE_SCALES) ** 2) > threshold**2
        are_huge = np.median(sizes[is_change]) > HUGE_MOVE_SCALES
        return is_change & (sizes > threshold) & (are_huge or (is_significant and are_large))


def derive_adjusted_close(
    close: pd.Series, adjustment: pd.Series, unused: UnusedColumns
) -> tuple[pd.Series, list[str | int]]:
    """Return the adjusted close that the column with the role `adjustment` implies, and the other columns that it took.

    Splits and dividends may have a column each, so any unused column that explains a remaining jump is applied too.
    """
    priced = close[close > 0].to_frame("close")
    implied = PriceMoves(priced).implied_adjustment(adjustment[priced.index]) if len(priced) else None
    if implied is None:
        raise VolgridError(
            "the `adjustment` in `columns` does not follow the close as a return, an adjusted price, a factor, "
            "a split's ratio or a dividend would; name another column"
        )
    factors = implied.price_factors
    also_used = []
    for label, column in unused.items():
        moves = PriceMoves(priced.assign(adj_close=priced["close"] * factors))
        implied = moves.implied_adjustment(column[priced.index])
        if implied and implied.jumps.any():
            factors = factors * implied.price_factors
            also_used.append(label)
    return close * pd.Series(factors, priced.index).reindex(close.index).fillna(1), also_used


def find_suspected_actions(
    table: pd.DataFrame, unused: UnusedColumns, reading: Reading
) -> list[SuspectedCorporateAction]:
    """Return the best account that an unused column gives of the price's jumps, as a list of at most one.

    `table` is one series, oldest first. Intraday bars are tested on each day's last row, and only against categories.
    """
    if not unused or "close" not in table or "contract" in table or "return" in table:
        return []
    is_daily = not is_intraday(table["time"])
    table = table[table["close"] > 0]
    table = table[~table["time"].dt.normalize().duplicated(keep="last")]
    if len(table) < MIN_DAYS:
        return []
    moves = PriceMoves(table)
    adjustments = {}
    category_jumps = {}
    for label, column in unused.items():
        implied = moves.implied_adjustment(column[table.index]) if is_daily else None
        if implied and implied.jumps.any():
            adjustments[label] = implied
        elif (jumps := moves.jumps_at_changes(column[table.index])).any():
            category_jumps[label] = jumps

    if adjustments:
        # Rounding lets the first column win among those that say the same.
        label, best = max(adjustments.items(), key=lambda item: round(item[1].squares_explained))
        times = list(table["time"][best.jumps])
        text = f"the column {label} shows that the price's jump on {_list_dates(times)} is {best.cause}"
        remedy = (
            "Export unadjusted prices, or undo the rises roughly"
            if best.cause == DOUBLE_ADJUSTMENT
            else "Adjust the prices by it"
        )
        advice = f"{remedy} with {reading.offer_columns(adjustment=label)}"
    elif category_jumps:
        label, jumps = next(iter(category_jumps.items()))
        times = list(table["time"][jumps])
        text = f"the column {label} changes on {_list_dates(times)}, when the price jumps"
        if _holds_contract_names(unused[label][table.index]):
            advice = f"If it names futures contracts, join them with {reading.offer_columns(contract=label)}"
        else:
            text += ", as a currency, a unit or a security would"
            advice = (
                f"Correct the prices, or make each of its values an asset with {reading.offer_columns(symbol=label)}"
            )
    else:
        return []
    advice += f". If the jumps are real, set {reading.offer_ignoring([*adjustments, *category_jumps])}"
    return [SuspectedCorporateAction(times, Notice("explained_jumps", text, advice, tuple(times)))]


def find_quote_currency(unused: UnusedColumns) -> QuoteCurrency | None:
    """Return the currency of the first unused column whose last value is a currency's code."""
    last_values = {label: column.iloc[-1] for label, column in unused.items()}
    return next((QuoteCurrency(code, label) for label, code in last_values.items() if str(code) in CURRENCIES), None)


def _list_dates(times: list[pd.Timestamp]) -> str:
    latest = ", ".join(map(show_time, times[-MAX_SHOWN_DATES:]))
    return f"{latest} and {len(times) - MAX_SHOWN_DATES} earlier dates" if len(times) > MAX_SHOWN_DATES else latest


def _holds_contract_names(column: pd.Series) -> bool:
    # Delivery months such as 201212 have been parsed as floats.
    names = [f"{value:.0f}" if isinstance(value, float) else str(value) for value in column.dropna().unique()]
    return len(parse_contract_names(names)) == len(names)


def _positive(values: pd.Series) -> Floats:
    """Return the values as an array, with NaN for those that have no logarithm."""
    return np.asarray(values.where(values > 0), dtype=float)
