"""Decide which column of a holdings file says how much is held, and read its numbers, their signs and their unit.

A column's "role" is what it holds. The amount has one of three: `quantity` (shares or contracts), `position` (money) or
`weight` (a fraction of the capital). Where a file leaves that open, the error offers a setting that settles it.
`holdings_file.py` calls these steps.
"""

import re
from dataclasses import replace

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.wording import join_names
from volgrid.io.column_names import PERCENT_PATTERN, normalise_header
from volgrid.io.records import Records
from volgrid.io.setting_offers import format_setting
from volgrid.portfolio.holdings import holdings_vocabulary as vocabulary
from volgrid.portfolio.holdings.currencies import PENCE
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.holdings.positions import MAX_LEVERAGE, AmountUnit

LAYOUT_ADVICE = (
    "the table needs the column `symbol`, one of `quantity`, `position` and `weight`, and `date` if the holdings "
    "change; write a row for each date and symbol, or name the columns, as in `columns: {symbol: NAME, position: NAME}`"
)
# Weights that add up to less than this could be fractions, even under a header with a % sign.
MIN_PERCENT_TOTAL = 2.0
# Weights that add up to within this of 100 are percentages. The margin allows for rounding, and for a little cash.
PERCENT_TOTAL_MARGIN = 2
# Absolute weights that add up to more than this could be percentages, since few portfolios are as leveraged.
MAX_USUAL_LEVERAGE = 4.0
# Weights beside the amounts that add up to less than this share suggest that rows are missing, and not just rounded.
MIN_COMPLETE_SHARE = 0.95
# A column "Position" is money if it typically differs from the market value by less than this share, as by rounding.
SAME_VALUE_TOLERANCE = 0.01


def choose_amount_role(
    records: Records, ignored_roles: tuple[str, ...], settings: PortfolioSettings
) -> tuple[Records, str]:
    """Return the records with any column's role corrected, and the role that says how much is held.

    The setting `columns` decides first. Then a quantity is preferred to a position, a market value and a weight, in
    that order. A value or a weight that is not chosen stays as a check on the amount.
    """
    columns = dict(records.columns)
    chosen = [role for role in vocabulary.AMOUNT_PLURALS if role in settings.columns]
    if len(chosen) > 1:
        plurals = join_names(vocabulary.AMOUNT_PLURALS[role] for role in chosen)
        raise VolgridError(f"`columns` names both {plurals}; keep one")
    if chosen:
        amount_role = chosen[0]
    elif "quantity" in columns:
        amount_role = "quantity"
        if "position" in columns and "value" not in columns:
            columns["value"] = columns.pop("position")
    elif "position" in columns:
        amount_role = _role_of_position_column(records, settings)
        columns[amount_role] = columns.pop("position")
    elif "value" in columns and "value" not in ignored_roles:
        header = records.headers["value"]
        codes = set(records.labels("currency")) if "currency" in columns else set()
        if (len(codes) > 1 or codes & set(PENCE)) and not _names_one_currency(header):
            raise VolgridError(
                f"{header} could be in each row's currency or in the book's. If it is in each row's, set "
                f"{settings.offer_columns(position=header)}. If not, name its currency in the header, as in "
                f"'{header} (USD)'"
            )
        amount_role = "position"
        columns["position"] = columns.pop("value")
    elif "weight" in columns:
        amount_role = "weight"
    else:
        raise VolgridError(LAYOUT_ADVICE)
    return replace(records, columns=columns), amount_role


def _role_of_position_column(records: Records, settings: PortfolioSettings) -> str:
    """Return `position` or `quantity`. volgrid's header `position` is money, but brokers' "Position" is shares."""
    if "value" in records:
        ratios = (records.lenient_numbers("position") / records.lenient_numbers("value")).abs()
        return "position" if abs(ratios.median() - 1) < SAME_VALUE_TOLERANCE else "quantity"
    header = records.headers["position"]
    as_money, as_shares = settings.offer_columns(position=header), settings.offer_columns(quantity=header)
    if "weight" in records:
        as_weights = settings.offer_columns(weight=records.headers["weight"])
        raise VolgridError(
            f"it has both weights and positions; choose with {as_weights}, "
            f"or with {as_money} for money or {as_shares} for shares"
        )
    has_unit = re.search(r"[(\[%]", header) or records.cells["position"].str.contains(vocabulary.CURRENCY).any()
    if header != "position" and not has_unit:
        raise VolgridError(
            f"the column {header} could count shares or money. For shares or contracts, set {as_shares}; "
            f"for money, set {as_money}"
        )
    return "position"


def read_amounts(records: Records, role: str) -> pd.Series:
    """Return the numbers of the amount's column. Stop if a unit in its cells or its header contradicts its role.

    A cell with a % sign has been divided by 100.
    """
    amounts = records.numbers(role)[role]
    cells, header = records.cells[role], records.headers[role]
    currencies = cells.str.extract(f"({vocabulary.CURRENCY})", expand=False).dropna().unique()
    if len(currencies) and role == "quantity":
        raise VolgridError("a quantity counts shares or contracts, but these are money; call their column `position`")
    if len(currencies) > 1 and "currency" not in records:
        raise VolgridError(
            f"the amounts are in {' and '.join(currencies)}; give each one's code in a column `currency`"
        )
    has_percent = cells.str.endswith("%")
    if role != "weight" and (has_percent.any() or re.search(PERCENT_PATTERN, header)):
        raise VolgridError(f"these {vocabulary.AMOUNT_PLURALS[role]} are percentages; call their column `weight`")
    if has_percent.any():
        lacks_percent = ~has_percent & (amounts.fillna(0) != 0)
        if lacks_percent.any():
            raise VolgridError(f"row {lacks_percent.idxmax()} has no % sign, unlike other weights; write them alike")
        return amounts
    # A header's brackets may hold a currency, a % sign or another name, as in "Qty (Quantity)", but no other unit.
    synonyms = (role, "base", *vocabulary.SYNONYMS.get(role, ()), *vocabulary.SYNONYMS["value"])
    for unit in re.findall(r"[(\[]\s*(.+?)\s*[)\]]", header):
        is_money = role == "position" and re.fullmatch(vocabulary.CURRENCY, unit)
        if not (is_money or normalise_header(unit) in synonyms or re.search(PERCENT_PATTERN, unit)):
            raise VolgridError(
                f"'{header}' has the unit {unit}, but a {role} is {vocabulary.AMOUNT_MEANINGS[role]}; convert the "
                f"amounts, and call their column `{role}`"
            )
    return amounts


def weight_divisor(records: Records, settings: PortfolioSettings) -> int:
    """Return 100 if the weights are percentages, as a setting, the header or a sum of 100 shows, and otherwise 1.

    The `records` include the rows of cash, which a fund counts in its 100%.
    """
    if settings.weight_units:
        return 100 if settings.weight_units == "percent" else 1
    header = records.headers["weight"]
    weights = records.lenient_numbers("weight")
    dates = records.cells["date"] if "date" in records else weights.index * 0
    gross = weights.abs().groupby(dates).sum().max()
    advice = f"set {format_setting('weight_units', 'percent')} or {format_setting('weight_units', 'fraction')}"
    if re.search(PERCENT_PATTERN, header):
        if gross < MIN_PERCENT_TOTAL:
            raise VolgridError(f"'{header}' adds up to {gross:g}, which could be percent or a fraction; {advice}")
        return 100
    if weights.groupby(dates).sum().between(100 - PERCENT_TOTAL_MARGIN, 100 + PERCENT_TOTAL_MARGIN).all():
        return 100
    # volgrid's own header `weight` is documented to hold fractions, so it is trusted further.
    if gross > (MAX_LEVERAGE if header == "weight" else MAX_USUAL_LEVERAGE):
        raise VolgridError(f"'{header}' adds up to {gross:,.6g}, which could be percent or leverage; {advice}")
    return 1


def incomplete_weights_note(records: Records) -> str:
    """Return a warning if the weights beside the amounts show that the file is only part of a portfolio, or else ""."""
    total = records.lenient_numbers("weight").abs().sum()
    share = total / 100 if total > MIN_PERCENT_TOTAL else total
    is_incomplete = 0 < share < MIN_COMPLETE_SHARE
    return f"The holdings' own weights add up to {share:.0%}, so rows may be missing." if is_incomplete else ""


def apply_sides(amounts: pd.Series, sides: pd.Series | None, in_short_section: pd.Series) -> pd.Series:
    """Make the amounts negative that a column of `sides`, or the heading of their section, marks as short."""
    if sides is not None:
        signs = sides.str.lower().map(vocabulary.SIDE_SIGNS).mask(amounts == 0, 1)
        if signs.isna().any():
            raise VolgridError(f"row {signs.isna().idxmax()} has a side other than long or short; write one of those")
        contradicts = (signs > 0) & (amounts < 0)
        if contradicts.any():
            raise VolgridError(f"row {contradicts.idxmax()} is long, but its amount is negative; correct one of them")
        amounts = amounts.abs() * signs
    return amounts.mask(in_short_section, -amounts.abs())


def amount_unit(records: Records, role: str, settings: PortfolioSettings) -> AmountUnit:
    """Return what the amounts count. Money is in each row's currency, if any, unless the header names a currency."""
    if role != "position":
        return "weight" if role == "weight" else "quantity"
    header = records.headers[role]
    currency = vocabulary.currency_named_in(header)
    if currency and settings.currency and currency != settings.currency:
        raise VolgridError(f"the positions are in {currency}, but the book's `currency` is {settings.currency}")
    scaled_titles = [
        cell for row in records.head.rows_above for cell in row if re.search(vocabulary.SCALED_AMOUNTS, cell)
    ]
    if scaled_titles:
        raise VolgridError(
            f"its title says '{scaled_titles[0]}', but a position is plain money; multiply the amounts out"
        )
    return "local_position" if "currency" in records and not _names_one_currency(header) else "position"


def _names_one_currency(header: str) -> bool:
    """Return whether a header says that its whole column is in one currency, as "Value (USD)" and "Base Value" do."""
    return bool(vocabulary.currency_named_in(header)) or "base" in header.lower()
