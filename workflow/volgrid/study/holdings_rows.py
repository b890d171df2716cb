"""Part the rows of a holdings file into positions, cash, totals and notes, and check the totals."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.errors import VolgridError
from volgrid.io.cells import STORED
from volgrid.io.head import NUMBER
from volgrid.io.names import CURRENCIES, TICKER
from volgrid.io.records import Records, named_roles_of
from volgrid.study import holdings_words as words
from volgrid.study.portfolio_entries import Portfolio
from volgrid.wording import listing, sentences

POSITION, CASH, TOTAL, NOTE, SKIPPED = "position", "cash", "total", "note", "skipped"
# A total may differ from the sum of its rows by this share of their size, since each was rounded.
ROUNDING = {"value": 1e-3, "position": 1e-3, "weight": 1e-2}


@dataclass(frozen=True)
class Rows:
    """By line: each row's `kind`, its `symbol` if it has one, and the `name` by which `skip_rows` can name it."""

    kinds: pd.Series
    symbols: pd.Series
    names: pd.Series

    @property
    def note(self) -> str:
        """What is left out, in sentences."""
        cash, skipped = (listing(self.names[self.kinds == kind].unique()) for kind in (CASH, SKIPPED))
        totals = listing(self.names[self.kinds == TOTAL].unique())
        notes = listing(map(str, self.kinds.index[self.kinds == NOTE]))
        return sentences(
            cash and f"Left out as cash, which has no risk: {cash}.",
            totals and f"Left out as a total: {totals}.",
            skipped and f"Left out by `skip_rows`, so their risk is not counted: {skipped}.",
            notes and f"These lines of the holdings hold no position: {notes}.",
        )


def sorted_rows(records: Records, portfolio: Portfolio, is_asset: Callable[[str], bool]) -> Rows:
    """A row that names one of the study's assets is a position, whatever else it says."""
    texts = records.table.apply(lambda column: column.str.removeprefix(STORED))
    symbols = records.labels("symbol").replace(r"^(?:[-–—]+|(?i:n/a))$", "", regex=True)
    names = symbols.mask(symbols == "", texts[symbols == ""].apply(_longest_text, axis=1, result_type="reduce"))
    known = symbols.map({symbol: bool(symbol) and is_asset(symbol) for symbol in symbols.unique()})
    amounts = [role for role in words.AMOUNTS if role in records]
    has_amount = records.cells[amounts].apply(lambda cells: cells.str.fullmatch(NUMBER.pattern)).any(axis=1)
    is_named_total = (symbols == "") & texts.apply(lambda cells: cells.str.fullmatch(words.TOTAL)).any(axis=1)
    kinds = pd.Series(POSITION, symbols.index)
    kinds[~known & ~has_amount & ~symbols.str.fullmatch(TICKER)] = NOTE
    kinds[~known & _is_cash(records, texts, symbols, known, has_amount)] = CASH
    kinds[~known & (names.str.fullmatch(words.TOTAL) | is_named_total | (names == ""))] = TOTAL
    kinds[names.str.casefold().isin([name.casefold() for name in portfolio.skip_rows])] = SKIPPED
    kinds[_other_tables(records, texts[~has_amount & ~known])] = NOTE
    for line, fault in records.sheet.ragged.items():
        if kinds.get(line) == POSITION:
            raise VolgridError(fault)
    rows = Rows(kinds, symbols, names)
    _check_totals(records, rows)
    return rows


def _longest_text(row: pd.Series) -> str:
    return str(max((cell for cell in row if re.search(r"[^\W\d]{2}", cell)), key=len, default=""))


def _is_cash(
    records: Records, texts: pd.DataFrame, symbols: pd.Series, known: pd.Series, has_amount: pd.Series
) -> pd.Series:
    """Rows that are named as cash, and rows that mention it and are priced like it.

    A mention alone is not enough, since brokers also write "Cash" for the type of the account that holds a share.
    """
    is_named = symbols.str.contains(words.CASH) | symbols.isin(CURRENCIES) | symbols.str.fullmatch(r"(?i)cash[\W_]\w+")
    mentions = texts.apply(lambda cells: cells.str.contains(words.CASH) | cells.str.fullmatch(words.CURRENCY_NAME))
    if "quantity" in records and ("price" in records or "value" in records):
        quantities = records.numbers_if_any("quantity")
        prices = records.numbers_if_any("value") / quantities if "value" in records else records.numbers_if_any("price")
        is_like_cash = quantities.isna() | ((prices - 1).abs() < 0.005)
        is_currency = (symbols == "") & texts.apply(lambda cells: cells.str.fullmatch(words.CURRENCY_NAME)).any(axis=1)
        return is_named | is_currency | (mentions.any(axis=1) & is_like_cash & has_amount)
    telling = mentions.columns[~mentions[known].any()]
    return is_named | (mentions[telling].any(axis=1) & has_amount)


def _other_tables(records: Records, candidates: pd.DataFrame) -> pd.Series:
    """The lines that repeat the header, and those of any table of transactions below the holdings."""
    lines = records.table.index
    outside = pd.Series(False, lines)
    header = (records.names + [""] * records.table.shape[1])[: records.table.shape[1]]
    for line, row in candidates.iterrows():
        roles = named_roles_of(list(row), words.WANTED, {})
        if list(row) == header:
            outside[lines >= line] = False
            outside[line] = True
        elif row.str.contains(words.TRANSACTIONS).any() and (row != "").sum() > 2:
            outside[lines >= line] = True
        elif "symbol" in roles and roles.keys() & set(words.AMOUNTS):
            raise VolgridError(f"line {line} begins another table, with other columns; put all holdings in one table")
    return outside


def _check_totals(records: Records, rows: Rows) -> None:
    """A total must be the sum of all rows, or of a section above it, with or without the cash."""
    role = next((role for role in ROUNDING if role in records), None)
    is_total = (rows.kinds == TOTAL).to_numpy()
    if role is None or not is_total.any():
        return
    values = records.numbers_if_any(role).to_numpy()
    parts = [
        np.nancumsum(np.append(0, values * rows.kinds.isin(kinds)))
        for kinds in ([POSITION], [POSITION, CASH], [POSITION, SKIPPED], [POSITION, CASH, SKIPPED], [CASH])
    ]
    sums, starts = np.array(parts), np.append(0, np.flatnonzero(rows.kinds.isin([TOTAL, NOTE])))
    slack = ROUNDING[role] * np.nansum(np.abs(values[~is_total]))
    # Values in several currencies do not add up to a total in one.
    is_mixed = "currency" in records and records.labels("currency")[rows.kinds == POSITION].nunique() > 1
    for row in np.flatnonzero(is_total & np.isfinite(values)):
        above = sums[:, [row]] - sums[:, starts[starts <= row]]
        below = sums[:, [*starts[starts > row][:1], -1]] - sums[:, [row]]
        if not is_mixed and np.abs(np.hstack([above, below, sums[:, -1:]]) - values[row]).min() > slack:
            raise VolgridError(
                f"line {rows.kinds.index[row]} gives a total of {values[row]:,.10g} under {records.headers[role]}, but "
                f"the rows add up to {sums[3, -1]:,.10g}. A row may be missing or listed twice; export the file again"
            )
