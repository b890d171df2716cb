"""Classify the rows of a holdings file as positions, cash, totals and notes, and check the totals.

A broker's export mixes all of these below one header. `holdings_file.py` reads the positions, and tells the user about
every other row. The `Records` have all cells as text, and name their columns by role, such as `symbol` or `price`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.wording import join_names, join_sentences
from volgrid.io.cell_text import NUMERIC_TAG
from volgrid.io.column_names import CURRENCIES, TICKER_PATTERN
from volgrid.io.records import Records, match_roles
from volgrid.io.table_head import NUMBER_PATTERN
from volgrid.portfolio.holdings import holdings_vocabulary as vocabulary
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings

# The kinds of row. A detail is a lot or an account that a summary row already includes. A note is a heading, a footnote
# or a line of another table. A skipped row is one that the setting `skip_rows` names.
POSITION, CASH, TOTAL, DETAIL, NOTE, SKIPPED = "position", "cash", "total", "detail", "note", "skipped"
# Brokers differ in what they add up, so a total may be the sum of the rows of any of these lists of kinds.
KINDS_IN_A_TOTAL = ([POSITION], [POSITION, CASH], [POSITION, SKIPPED], [CASH], [POSITION, CASH, SKIPPED])
# By role, the share of the positions' gross size by which a total may miss their sum, since each row was rounded.
# Weights have the fewest digits. The first of these roles that a file has is the one that is checked.
TOTAL_TOLERANCES = {"value": 1e-3, "position": 1e-3, "weight": 1e-2}
# A price within this of 1 rounds to 1.00, as that of cash or of a money market fund does.
PAR_TOLERANCE = 0.005


@dataclass(frozen=True)
class ClassifiedRows:
    """What each row of a holdings file is. Every Series is indexed by line.

    Attributes
    ----------
    kinds
        One of the kinds above.
    symbols
        The row's symbol, or "".
    names
        What messages and `skip_rows` call the row: its symbol, or else its longest text.
    sections
        A number that rises at each note and each total.
    in_short_section
        Whether the row is below a heading such as "Securities sold short".
    """

    kinds: pd.Series
    symbols: pd.Series
    names: pd.Series
    sections: pd.Series
    in_short_section: pd.Series

    def are(self, *kinds: str) -> pd.Series:
        return self.kinds.isin(kinds)

    @property
    def note(self) -> str:
        """Sentences that name every row that is not a position."""
        left_out = {
            "Left out as cash, which has no risk": self.names[self.are(CASH)].unique(),
            "Left out as a total": self.names[self.are(TOTAL)].unique(),
            "Left out by `skip_rows`, so their risk is not counted": self.names[self.are(SKIPPED)].unique(),
            "These lines of the holdings hold no further position": map(str, self.kinds.index[self.are(NOTE, DETAIL)]),
        }
        listed = {reason: join_names(names) for reason, names in left_out.items()}
        return join_sentences(*(f"{reason}: {names}." for reason, names in listed.items() if names))


def classify_rows(records: Records, settings: PortfolioSettings, is_asset: Callable[[str], bool]) -> ClassifiedRows:
    """Give each row its kind. A row whose symbol `is_asset` of the study is never taken for cash or for a total."""
    texts = records.table.apply(lambda column: column.str.removeprefix(NUMERIC_TAG))
    symbols = records.labels("symbol").replace(vocabulary.BLANK_SYMBOL, "", regex=True)
    names = symbols.mask(symbols == "", texts[symbols == ""].apply(_longest_text, axis=1, result_type="reduce"))
    is_known = symbols.map({symbol: bool(symbol) and is_asset(symbol) for symbol in symbols.unique()})
    is_only_text = ~is_known & ~_has_number(records, vocabulary.AMOUNT_ROLES)
    in_table = ~_is_outside_table(records, texts[is_only_text])

    # Each rule overrides those before it.
    kinds = pd.Series(POSITION, symbols.index).where(in_table, NOTE)
    kinds[is_only_text & ~symbols.str.fullmatch(TICKER_PATTERN)] = NOTE
    is_cash = _is_cash(records.select_rows(in_table), texts[in_table], symbols[in_table], is_known[in_table])
    kinds[~is_known & is_cash.reindex(kinds.index, fill_value=False)] = CASH
    says_total = texts.apply(lambda cells: cells.str.fullmatch(vocabulary.TOTAL_LABEL)).any(axis=1)
    is_total = names.str.fullmatch(vocabulary.TOTAL_LABEL) | (says_total & (symbols == "")) | (names == "")
    kinds[in_table & ~is_known & is_total & ~_has_number(records, ["price"])] = TOTAL
    kinds[names.str.casefold().isin([name.casefold() for name in settings.skip_rows])] = SKIPPED
    is_detail = _is_detail_of_summary(records.select_rows(kinds == POSITION), says_total)
    kinds[is_detail.index[is_detail]] = DETAIL

    # A row with too few or too many cells is an error only if it is a position.
    for line, message in records.sheet.ragged_rows.items():
        if kinds.get(line) == POSITION:
            raise VolgridError(message)
    sections = kinds.isin([NOTE, TOTAL]).cumsum()
    return ClassifiedRows(kinds, symbols, names, sections, _in_short_section(records, kinds, names))


def total_error(records: Records, classified: ClassifiedRows) -> str:
    """Return a message for the first total that matches no sum of rows, or "" if all match.

    A total may sum all rows, or the rows above it back to any heading or total, or the rows below it up to the next
    heading or total or the end of the file.
    """
    role = next((role for role in TOTAL_TOLERANCES if role in records), None)
    # Values in several currencies do not add up to a total in one.
    has_mixed_currencies = "currency" in records and records.labels("currency")[classified.are(POSITION)].nunique() > 1
    if role is None or has_mixed_currencies or not classified.are(TOTAL).any():
        return ""
    values = records.select_rows(~classified.are(NOTE)).lenient_numbers(role).reindex(classified.kinds.index).to_numpy()
    signed_values = np.where(classified.in_short_section, -np.abs(values), values)
    # There is a row for each way of adding up. Column i has the sum of the file's rows before its row i.
    running_sums = np.array(
        [
            np.nancumsum([0, *(version * classified.are(*kinds))])
            for version in (values, signed_values)
            for kinds in KINDS_IN_A_TOTAL
        ]
    )
    boundaries = np.append(0, np.flatnonzero(classified.are(TOTAL, NOTE)))
    tolerance = TOTAL_TOLERANCES[role] * np.nansum(np.abs(values[classified.are(POSITION)]))
    for row in np.flatnonzero(classified.are(TOTAL) & np.isfinite(values)):
        sums_above = running_sums[:, [row]] - running_sums[:, boundaries[boundaries <= row]]
        sums_below = running_sums[:, [*boundaries[boundaries > row][:1], -1]] - running_sums[:, [row]]
        if np.abs(np.hstack([sums_above, sums_below, running_sums[:, -1:]]) - values[row]).min() > tolerance:
            return (
                f"line {classified.kinds.index[row]} gives a total of {values[row]:,.10g} under "
                f"{records.headers[role]}, but the rows add up to {running_sums[-1, -1]:,.10g}. A row may be missing "
                "or listed twice; export the file again"
            )
    return ""


def _longest_text(row: pd.Series) -> str:
    """Return the row's longest cell that has two letters in a row, or ""."""
    return str(max((cell for cell in row if re.search(r"[^\W\d]{2}", cell)), key=len, default=""))


def _has_number(records: Records, roles: Sequence[str]) -> pd.Series:
    """Mark the rows that have a number in any of these roles."""
    by_role = {role: records.cells[role].str.fullmatch(NUMBER_PATTERN.pattern) for role in roles if role in records}
    return pd.DataFrame(by_role, records.table.index).any(axis=1)


def _is_outside_table(records: Records, text_rows: pd.DataFrame) -> pd.Series:
    """Mark the lines that repeat the header, and those of a table of transactions. `text_rows` have no amount."""
    lines, width = records.table.index, records.table.shape[1]
    header = (records.raw_header + [""] * width)[:width]
    is_outside = pd.Series(False, lines)
    for line, row in text_rows.iterrows():
        roles = match_roles(list(row), vocabulary.WANTED_ROLES, {})
        if list(row) == header:
            is_outside[lines > line] = False
            is_outside[line] = True
        # A header has several cells, unlike a footnote that mentions transactions.
        elif row.str.contains(vocabulary.TRANSACTIONS_HEADER).any() and (row != "").sum() > 2:
            is_outside[lines >= line] = True
        elif "symbol" in roles and roles.keys() & set(vocabulary.AMOUNT_ROLES):
            raise VolgridError(f"line {line} begins another table, with other columns; put all holdings in one table")
    return is_outside


def _is_cash(records: Records, texts: pd.DataFrame, symbols: pd.Series, is_known: pd.Series) -> pd.Series:
    """Mark the rows that are named as cash, and those that mention it and are priced like it.

    A mention alone is not enough, since brokers also write "Cash" for the type of the account that holds a share. Nor
    is a symbol such as CASH or USD, since those are tickers too.
    """
    has_cash_symbol = (
        symbols.str.contains(vocabulary.CASH_WORD)
        | symbols.isin(CURRENCIES)
        | symbols.str.fullmatch(vocabulary.CASH_SYMBOL)
    )
    descriptions = texts.drop(columns=records.columns["symbol"])
    names_currency = descriptions.apply(lambda cells: cells.str.fullmatch(vocabulary.CURRENCY_NAME))
    mentions = descriptions.apply(lambda cells: cells.str.contains(vocabulary.CASH_WORD)) | names_currency
    # A column that mentions cash for one of the study's assets too is no description.
    is_described_as_cash = mentions.loc[:, ~mentions[is_known].any()].any(axis=1)
    has_amount = _has_number(records, vocabulary.AMOUNT_ROLES)
    if "quantity" not in records or not ("price" in records or "value" in records):
        return has_cash_symbol | (is_described_as_cash & has_amount)
    quantities = records.lenient_numbers("quantity")
    prices = records.lenient_numbers("value") / quantities if "value" in records else records.lenient_numbers("price")
    is_at_par = (prices - 1).abs() < PAR_TOLERANCE
    is_ticker = symbols.str.fullmatch("[A-Z]{3,4}") & prices.notna() & ~is_at_par & ~is_described_as_cash
    has_mention = mentions.any(axis=1)
    is_money_fund = is_at_par & (has_mention | (symbols == "") | symbols.str.fullmatch(vocabulary.MONEY_FUND_SYMBOL))
    is_balance = (has_mention & quantities.isna() & has_amount) | (names_currency.any(axis=1) & (symbols == ""))
    return (has_cash_symbol & ~is_ticker) | is_money_fund | is_balance


def _is_detail_of_summary(positions: Records, says_total: pd.Series) -> pd.Series:
    """Mark the lots or accounts of a symbol whose sum has a row of its own, such as "Summary" or "All accounts"."""
    is_summary = says_total[positions.table.index]
    if not is_summary.any():
        return is_summary
    amounts = positions.lenient_numbers(next(role for role in vocabulary.AMOUNT_ROLES if role in positions))
    keys = [positions.cells[role] for role in ("symbol", "date") if role in positions]
    summaries = amounts.where(is_summary).groupby(keys).transform("sum")
    sums_of_details = amounts.mask(is_summary).groupby(keys).transform("sum")
    is_detail = ~is_summary & is_summary.groupby(keys).transform("any")
    differs = is_detail & ~np.isclose(summaries, sums_of_details, rtol=TOTAL_TOLERANCES["value"])
    if differs.any():
        raise VolgridError(
            f"row {differs.idxmax()} and its symbol's other rows do not add up to their summary; keep one or the other"
        )
    return is_detail


def _in_short_section(records: Records, kinds: pd.Series, names: pd.Series) -> pd.Series:
    """Mark the rows below a heading such as "Securities sold short", up to the next heading or total."""
    # A repeated header does not end a section.
    is_heading = (kinds == NOTE) & (names != records.headers["symbol"])
    is_short_heading = (is_heading & names.str.contains(vocabulary.SHORT_SECTION_HEADING)).astype(float)
    # The last title above the header is the first section's heading.
    titles = [cell for row in records.head.rows_above[:-1] for cell in row if cell]
    begins_short = bool(titles and re.search(vocabulary.SHORT_SECTION_HEADING, titles[-1]))
    return is_short_heading.where(is_heading | (kinds == TOTAL)).ffill().fillna(float(begins_short)).astype(bool)
