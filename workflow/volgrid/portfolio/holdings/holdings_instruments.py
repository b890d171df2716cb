"""Read what kind of instrument each row of a holdings file is: its type, its contract multiplier and its currency.

Shares, funds, bonds, futures and forwards can be valued from a price. Options and swaps cannot, so they raise an error.
`holdings_file.py` calls these steps, with `Records` whose columns go by their roles, such as `price` or `currency`.
"""

import re

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.io.records import Records
from volgrid.portfolio.holdings import holdings_vocabulary as vocabulary
from volgrid.portfolio.holdings.currencies import PENCE
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings


def with_instrument_columns(
    rows: pd.DataFrame, records: Records, stated_types: pd.Series | None, amount_role: str, settings: PortfolioSettings
) -> pd.DataFrame:
    """Multiply each row's `amount` by its multiplier, and add the columns that describe its instrument.

    Those are `multiplier` (NaN where none is stated), `is_future` and `is_bond`, and `currency` and `price_currency` if
    the file has currencies or prices. `stated_types` is the file's column of types, if any.
    """
    file_multipliers = _read_multipliers(records, amount_role, settings)
    types = _described_types(records)
    if stated_types is not None:
        types = stated_types.where(stated_types.str.fullmatch(vocabulary.KNOWN_TYPE, case=False), types)

    def has_type(pattern: str) -> pd.Series:
        return types.str.fullmatch(pattern, case=False)

    is_nonlinear = has_type(vocabulary.NONLINEAR_TYPE) & (rows["amount"] != 0)
    if is_nonlinear.any():
        symbols = rows["symbol"][is_nonlinear]
        # Skipping an option by its underlying's symbol would skip the shares too.
        symbol_is_also_held = symbols.isin(rows["symbol"][~is_nonlinear]).any()
        advice = "delete them" if symbol_is_also_held else f"set {settings.offer_skipping(symbols)}"
        raise VolgridError(
            f"row {is_nonlinear.idxmax()} has the type {types[is_nonlinear].iloc[0]}, which volgrid cannot value. To "
            f"go on without the risk of such rows, {advice}"
        )
    is_cash_instrument = has_type(vocabulary.SPOT_TYPE) | has_type(vocabulary.BOND_TYPE)
    counts_face_value = bool(re.match(vocabulary.FACE_VALUE_HEADER, records.headers[amount_role]))
    multipliers = rows["symbol"].map(settings.multipliers).astype(float).fillna(file_multipliers)
    # A multiplier above 1 in the file marks a future, unless the row's type says otherwise.
    rows = rows.assign(
        amount=rows["amount"] * multipliers.fillna(1.0),
        multiplier=multipliers,
        is_future=has_type(vocabulary.FUTURE_TYPE) | (~is_cash_instrument & (file_multipliers > 1)),
        is_bond=has_type(vocabulary.BOND_TYPE) | counts_face_value,
    )
    if "currency" in records:
        rows["currency"] = _currency_codes(records)
        is_invalid = ~rows["currency"].str.fullmatch("[A-Za-z]{3}") & (rows["amount"] != 0)
        if is_invalid.any():
            cell = records.labels("currency")[is_invalid].iloc[0]
            problem = f"has the currency '{cell}'" if cell else "lacks its currency"
            raise VolgridError(f"row {is_invalid.idxmax()} {problem}; write its three letters, such as EUR")
    if "price" in records:
        from_signs = records.cells["price"].str.extract("([€£])", expand=False).map(vocabulary.CURRENCY_OF_SIGN)
        from_header = vocabulary.currency_named_in(records.headers["price"].replace("pence", "GBP"))
        rows["price_currency"] = from_signs.fillna(from_header)
    return rows


def cash_table(records: Records, names: pd.Series) -> pd.DataFrame:
    """Return the `symbol`, `currency` and `value` of these rows of cash. A currency in a row's name wins."""
    from_names = names.map(lambda name: vocabulary.currency_named_in(name.replace("_", " "))).astype("str")
    from_column = _currency_codes(records) if "currency" in records else ""
    values = records.lenient_numbers("value") if "value" in records and len(names) else np.nan
    return pd.DataFrame({"symbol": names, "currency": from_names.mask(from_names == "", from_column), "value": values})


def _read_multipliers(records: Records, amount_role: str, settings: PortfolioSettings) -> pd.Series:
    """Return the file's multipliers, with NaN for a blank. They only apply to quantities."""
    if amount_role != "quantity" and ("multiplier" in settings.columns or settings.multipliers):
        plural = vocabulary.AMOUNT_PLURALS[amount_role]
        raise VolgridError(f"a multiplier belongs to a quantity, but the amounts are {plural}")
    if amount_role != "quantity" or "multiplier" not in records:
        return pd.Series(np.nan, records.table.index)
    # The quantities are read too, because they help to settle the decimal mark.
    multipliers = records.numbers("quantity", "multiplier")["multiplier"]
    if (multipliers <= 0).any():
        raise VolgridError(f"row {(multipliers <= 0).idxmax()} has a multiplier of zero or less; leave it blank for 1")
    return multipliers


def _described_types(records: Records) -> pd.Series:
    """Return `option`, `future` or `bond` for each row whose text, or price in percent, shows that, or else ""."""
    types = pd.Series("", records.table.index)
    text_columns = [
        column.values for column in records.other_columns if not (column.holds_numbers or column.holds_dates)
    ]
    for cells in text_columns:
        descriptions = cells.drop_duplicates()
        descriptions = descriptions[~descriptions.str.contains(vocabulary.FUND_NAME)]
        for name, pattern in vocabulary.TYPE_DESCRIPTIONS.items():
            matching = descriptions[descriptions.str.contains(pattern)]
            types[cells.index[cells.isin(matching)]] = name
    return types.mask(records.cells["price"].str.endswith("%"), "bond") if "price" in records else types


def _currency_codes(records: Records) -> pd.Series:
    """Return the column of currencies as upper-case codes. GBp keeps its small letter, which means pence."""
    cells = records.labels("currency")
    return cells.where(cells.isin(PENCE), cells.str.upper()).replace(vocabulary.CURRENCY_OF_SIGN)
