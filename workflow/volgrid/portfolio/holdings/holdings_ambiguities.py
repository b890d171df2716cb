"""Refuse a holdings file that can be read, but that might mean something else.

There are three such cases: dates that may be those of purchases, rows that may count a position twice, and unknown
columns that may change what the amounts mean. Each error offers a setting that settles it. A "role" is what a column
holds, such as `quantity`. `holdings_file.py` calls these checks, with `rows` that have each position's `symbol`,
`amount` and any `date`, and the same lines as `records`.
"""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.wording import join_names
from volgrid.io.column_names import normalise_header
from volgrid.io.records import OtherColumn, Records
from volgrid.io.setting_offers import format_setting
from volgrid.portfolio.holdings import holdings_vocabulary as vocabulary
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings

# A column could be the side, in any language, if it has at most this many values: long, short and perhaps flat.
MAX_SIDE_VALUES = 3
# It must also have no value longer than this, so that names and descriptions pass.
MAX_SIDE_LETTERS = 8


def refuse_purchase_list(rows: pd.DataFrame, records: Records, settings: PortfolioSettings) -> None:
    """Stop if the dates look like those of purchases or of accounts.

    The rows of each date replace the whole portfolio, so only the last purchase or account would be held.
    """
    if "date" not in rows or "date" in settings.columns:
        return
    header = records.headers["date"]
    symbols_by_date = [set(symbols) for _, symbols in rows.groupby("date")["symbol"]]
    # A file in volgrid's own layout is trusted, unless it has three or more dates and no symbol ever comes twice.
    is_export = records.other_columns or "price" in records or "value" in records
    is_volgrid_layout = header == "date" or (normalise_header(header) == "date" and not is_export)
    if is_volgrid_layout and not (len(symbols_by_date) > 2 and rows["symbol"].is_unique):
        return
    has_one_date_per_account = len(symbols_by_date) > 1 and any(
        (rows["date"].groupby(records.table[column]).nunique() == 1).all() for column in _account_columns(records)
    )
    dropped_count = sum(len(earlier - later) for earlier, later in pairwise(symbols_by_date))
    # In a list of purchases, more than half of the symbols of one date are gone on the next.
    if has_one_date_per_account or 2 * dropped_count > sum(map(len, symbols_by_date[:-1])):
        raise VolgridError(
            f"most holdings of one {header} are gone on the next, as in a list of purchases. If all of them are held "
            f"now, set {settings.offer_ignoring([header])}; if each date has the whole book, "
            f"{settings.offer_columns(date=header)}"
        )


def refuse_repeated_symbols(
    rows: pd.DataFrame, records: Records, sections: pd.Series, settings: PortfolioSettings
) -> None:
    """Stop if adding up a symbol's rows of one date might count something twice.

    That is so if no account, lot or section tells the rows apart, or if one row of an account equals the sum of two or
    more others. `sections` numbers the part of the file that each row is in.
    """
    symbols = rows["symbol"].str.casefold()
    keys = [symbols, rows["date"]] if "date" in rows else [symbols]
    row_counts = rows["amount"].groupby(keys).transform("size")
    if settings.add_repeated or not (row_counts > 1).any():
        return
    labels = records.table.drop(columns=[records.columns[role] for role in vocabulary.AMOUNT_ROLES if role in records])
    is_duplicate = labels.apply(lambda cells: cells.str.casefold()).assign(section=sections).duplicated(keep=False)
    accounts = records.table[_account_columns(records)].assign(section=sections)
    in_one_account = accounts.groupby(keys).transform("nunique").le(1).all(axis=1)
    is_half_of_total = np.isclose(2 * rows["amount"], rows["amount"].groupby(keys).transform("sum"))
    may_be_sum = (row_counts > 2) & is_half_of_total & in_one_account
    if (is_duplicate | may_be_sum).any():
        line = (is_duplicate | may_be_sum).idxmax()
        lines = join_names(map(str, rows.index[symbols == symbols[line]]))
        why = f"and row {line} may be the sum of the others" if may_be_sum[line] else "with nothing to tell them apart"
        raise VolgridError(
            f"{rows['symbol'][line].upper()} is listed twice or more, on rows {lines}, {why}. If every row is "
            f"held, set {format_setting('add_repeated', True)}; if not, delete the row that repeats"
        )


def refuse_unclear_columns(
    unused: list[OtherColumn], records: Records, amount_role: str, has_checked_value: bool, settings: PortfolioSettings
) -> None:
    """Stop if one of the `unused` columns could be a side, a date, a currency or the real amount.

    With `has_checked_value`, a market value will confirm the amounts, so further columns of numbers are harmless.
    """
    meanings = {
        column.label: _possible_meaning(column, records, amount_role, settings)
        for column in unused
        if column.holds_dates or not (has_checked_value and column.holds_numbers)
    }
    unclear = [label for label, meaning in meanings.items() if meaning]
    if unclear:
        reasons = " ".join(f"The column {label} {meanings[label]}." for label in unclear)
        raise VolgridError(
            f"it has more than holdings. {reasons} If that is harmless, set {settings.offer_ignoring(unclear)}"
        )


def _possible_meaning(column: OtherColumn, records: Records, amount_role: str, settings: PortfolioSettings) -> str:
    """Return the end of a sentence that says how the column could change the holdings, or "" if it cannot."""
    values = column.values.drop_duplicates()
    header = normalise_header(str(column.label))
    # Numbers under "Lot" may be lot sizes, unless they are there to tell a symbol's rows apart.
    names_lots = header == "lot" and not (column.holds_numbers and records.cells["symbol"].is_unique)
    if vocabulary.DESCRIPTIVE_HEADER.search(header) or names_lots or values.str.fullmatch(vocabulary.ROW_LEVEL).all():
        return ""
    # A column of nothing but dashes is blank, and not all short.
    if values.str.lower().isin(vocabulary.SIDE_SIGNS).all() and set(values) != {"-"}:
        return f"could be the side; if it is, set {settings.offer_columns(side=column.label)}"
    if column.holds_dates:
        dates = "other dates" if "date" in records else "dates"
        return f"holds {dates}; if the book is as of these, set {settings.offer_columns(date=column.label)}"
    if column.holds_numbers:
        if amount_role in settings.columns or set(values) == {"1"} or header.startswith("unnamed"):
            return ""
        use_this = settings.offer_columns(**{amount_role: column.label})
        use_current = settings.offer_columns(**{amount_role: records.headers[amount_role]})
        meaning = vocabulary.AMOUNT_MEANINGS[amount_role]
        return (
            f"holds numbers too; a {amount_role} is {meaning}, so say which that is, with {use_this} or {use_current}"
        )
    examples = ", ".join(values[:5])
    varies = len(values) > 1 or len(column.values) < len(records.cells)
    if varies and (
        values.str.fullmatch(vocabulary.CURRENCY).any() or values.str.fullmatch(vocabulary.CURRENCY_NAME).all()
    ):
        offer = settings.offer_columns(currency=column.label)
        return f"has the currencies {examples}; if they are the holdings', set {offer}"
    has_few_short_codes = varies and len(values) <= MAX_SIDE_VALUES and values.str.len().max() <= MAX_SIDE_LETTERS
    if has_few_short_codes or values.str.contains(vocabulary.SIDE_WORD).all():
        return f"has {examples}, which could be a side or a unit; give a short position a minus sign"
    return ""


def _account_columns(records: Records) -> list[int]:
    return [
        column
        for column, name in enumerate(records.raw_header)
        if re.match(vocabulary.ACCOUNT_HEADER, normalise_header(name)) and column not in records.columns.values()
    ]
