"""Part the rows of a holdings file into positions, cash, totals and notes, and check the totals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.wording import listing, sentences
from volgrid.io.cells import STORED
from volgrid.io.head import NUMBER
from volgrid.io.names import CURRENCIES, TICKER
from volgrid.io.records import Records, named_roles_of
from volgrid.portfolio.holdings import holdings_vocabulary as words
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings

POSITION, CASH, TOTAL, DETAIL, NOTE, SKIPPED = "position", "cash", "total", "detail", "note", "skipped"
# A total may differ from the sum of its rows by this share of their size, since each was rounded.
ROUNDING = {"value": 1e-3, "position": 1e-3, "weight": 1e-2}


@dataclass(frozen=True)
class Rows:
    """By line: each row's kind, its symbol if it has one, and the name by which `skip_rows` can name it.

    Headings and totals part the rows into numbered `sections`, and a heading may say that its section `is_short`.
    """

    kinds: pd.Series
    symbols: pd.Series
    names: pd.Series
    sections: pd.Series
    is_short: pd.Series

    @property
    def note(self) -> str:
        """What is left out, in sentences."""
        cash, skipped = (listing(self.names[self.kinds == kind].unique()) for kind in (CASH, SKIPPED))
        totals = listing(self.names[self.kinds == TOTAL].unique())
        notes = listing(map(str, self.kinds.index[self.kinds.isin([NOTE, DETAIL])]))
        return sentences(
            cash and f"Left out as cash, which has no risk: {cash}.",
            totals and f"Left out as a total: {totals}.",
            skipped and f"Left out by `skip_rows`, so their risk is not counted: {skipped}.",
            notes and f"These lines of the holdings hold no further position: {notes}.",
        )


def sorted_rows(records: Records, portfolio: PortfolioSettings, is_asset: Callable[[str], bool]) -> Rows:
    """A row that names one of the study's assets is a position, whatever else it says."""
    texts = records.table.apply(lambda column: column.str.removeprefix(STORED))
    symbols = records.labels("symbol").replace(r"^(?:[-–—]+|(?i:n/a))$", "", regex=True)
    names = symbols.mask(symbols == "", texts[symbols == ""].apply(_longest_text, axis=1, result_type="reduce"))
    known = symbols.map({symbol: bool(symbol) and is_asset(symbol) for symbol in symbols.unique()})
    has_amount = _has_number(records, words.AMOUNTS)
    inside = ~_other_tables(records, texts[~has_amount & ~known])
    kinds = pd.Series(POSITION, symbols.index).where(inside, NOTE)
    kinds[~known & ~has_amount & ~symbols.str.fullmatch(TICKER)] = NOTE
    is_cash = _is_cash(records.only(inside), texts[inside], symbols[inside], known[inside])
    kinds[~known & is_cash.reindex(kinds.index, fill_value=False)] = CASH
    says_total = texts.apply(lambda cells: cells.str.fullmatch(words.TOTAL)).any(axis=1)
    is_total = names.str.fullmatch(words.TOTAL) | (says_total & (symbols == "")) | (names == "")
    kinds[inside & ~known & is_total & ~_has_number(records, ["price"])] = TOTAL
    kinds[names.str.casefold().isin([name.casefold() for name in portfolio.skip_rows])] = SKIPPED
    is_detail = _repeats_a_summary(records.only(kinds == POSITION), says_total)
    kinds[is_detail.index[is_detail]] = DETAIL
    for line, fault in records.sheet.ragged.items():
        if kinds.get(line) == POSITION:
            raise VolgridError(fault)
    return Rows(kinds, symbols, names, kinds.isin([NOTE, TOTAL]).cumsum(), _in_short_section(records, kinds, names))


def _in_short_section(records: Records, kinds: pd.Series, names: pd.Series) -> pd.Series:
    """The rows below a heading such as "Securities sold short", up to the next heading or total."""
    is_heading = (kinds == NOTE) & (names != records.headers["symbol"])
    is_short = (is_heading & names.str.contains(words.SHORT_SECTION)).astype(float)
    titles = [cell for row in records.head.above[:-1] for cell in row if cell]
    begins_short = bool(titles and re.search(words.SHORT_SECTION, titles[-1]))
    return is_short.where(is_heading | (kinds == TOTAL)).ffill().fillna(float(begins_short)).astype(bool)


def _has_number(records: Records, roles: Sequence[str]) -> pd.Series:
    """Whether each row has a number in any of these roles."""
    found = pd.Series(False, records.table.index)
    for role in roles:
        found |= role in records and records.cells[role].str.fullmatch(NUMBER.pattern)
    return found


def _repeats_a_summary(positions: Records, says_total: pd.Series) -> pd.Series:
    """The lots or accounts of a symbol whose sum has a row of its own, as under "Summary" or "All accounts"."""
    is_summary = says_total[positions.table.index]
    if not is_summary.any():
        return is_summary
    role = next(role for role in words.AMOUNTS if role in positions)
    keys = [positions.cells[key] for key in ("symbol", "date") if key in positions]
    amounts = positions.numbers_if_any(role)
    summed, detailed = (amounts.where(rows).groupby(keys).transform("sum") for rows in (is_summary, ~is_summary))
    is_detail = ~is_summary & is_summary.groupby(keys).transform("any")
    if (differs := is_detail & ~np.isclose(summed, detailed, rtol=ROUNDING["value"])).any():
        raise VolgridError(
            f"row {differs.idxmax()} and its symbol's other rows do not add up to their summary; keep one or the other"
        )
    return is_detail


def _longest_text(row: pd.Series) -> str:
    return str(max((cell for cell in row if re.search(r"[^\W\d]{2}", cell)), key=len, default=""))


def _is_cash(records: Records, texts: pd.DataFrame, symbols: pd.Series, known: pd.Series) -> pd.Series:
    """Rows that are named as cash, and rows that mention it and are priced like it.

    A mention alone is not enough, since brokers also write "Cash" for the type of the account that holds a share.
    Nor is a symbol such as CASH or USD, which are tickers too.
    """
    is_named = symbols.str.contains(words.CASH) | symbols.isin(CURRENCIES) | symbols.str.fullmatch(r"(?i)cash[\W_]\w+")
    described = texts.drop(columns=records.columns["symbol"])
    is_currency = described.apply(lambda cells: cells.str.fullmatch(words.CURRENCY_NAME))
    mentions = described.apply(lambda cells: cells.str.contains(words.CASH)) | is_currency
    has_amount = _has_number(records, words.AMOUNTS)
    is_described = mentions.loc[:, ~mentions[known].any()].any(axis=1)
    if "quantity" not in records or not ("price" in records or "value" in records):
        return is_named | (is_described & has_amount)
    quantities, is_mentioned = records.numbers_if_any("quantity"), mentions.any(axis=1)
    prices = records.numbers_if_any("value") / quantities if "value" in records else records.numbers_if_any("price")
    is_at_par = (prices - 1).abs() < 0.005
    is_ticker = symbols.str.fullmatch("[A-Z]{3,4}") & prices.notna() & ~is_at_par & ~is_described
    is_money_fund = is_at_par & (is_mentioned | (symbols == "") | symbols.str.fullmatch(words.MONEY_FUND))
    is_balance = (is_mentioned & quantities.isna() & has_amount) | (is_currency.any(axis=1) & (symbols == ""))
    return (is_named & ~is_ticker) | is_money_fund | is_balance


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


def wrong_total(records: Records, rows: Rows) -> str:
    """Why a total is not the sum of all rows or of a section, with or without the cash; or nothing."""
    role = next((role for role in ROUNDING if role in records), None)
    is_total = (rows.kinds == TOTAL).to_numpy()
    # Values in several currencies do not add up to a total in one.
    is_mixed = "currency" in records and records.labels("currency")[rows.kinds == POSITION].nunique() > 1
    if role is None or is_mixed or not is_total.any():
        return ""
    values = records.only(rows.kinds != NOTE).numbers_if_any(role).reindex(rows.kinds.index).to_numpy()
    counted = ([POSITION], [POSITION, CASH], [POSITION, SKIPPED], [CASH], [POSITION, CASH, SKIPPED])
    signed = np.where(rows.is_short, -np.abs(values), values)
    sums = np.array(
        [np.nancumsum([0, *(own * rows.kinds.isin(kinds))]) for own in (values, signed) for kinds in counted]
    )
    starts = np.append(0, np.flatnonzero(rows.kinds.isin([TOTAL, NOTE])))
    slack = ROUNDING[role] * np.nansum(np.abs(values[rows.kinds == POSITION]))
    for row in np.flatnonzero(is_total & np.isfinite(values)):
        above = sums[:, [row]] - sums[:, starts[starts <= row]]
        below = sums[:, [*starts[starts > row][:1], -1]] - sums[:, [row]]
        if np.abs(np.hstack([above, below, sums[:, -1:]]) - values[row]).min() > slack:
            return (
                f"line {rows.kinds.index[row]} gives a total of {values[row]:,.10g} under {records.headers[role]}, but "
                f"the rows add up to {sums[-1, -1]:,.10g}. A row may be missing or listed twice; export the file again"
            )
    return ""
