"""Read a portfolio's holdings, as brokers and funds export them, into one table of positions.

A column's "role" is what it holds, such as `symbol`, `quantity` or `price`. `io.records` finds the header and the
roles. This module then runs the steps in order: `holdings_rows` tells positions from cash, totals and notes,
`holdings_amounts` reads how much is held, `holdings_instruments` reads the kind of instrument, and
`holdings_ambiguities` stops a file that could be misread. `construction.py` matches the result to the study's assets.
docs/holdings.md has the formats.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.wording import join_sentences
from volgrid.io.records import OtherColumn, Records, match_roles, read_all_rows
from volgrid.portfolio.holdings import holdings_vocabulary as vocabulary
from volgrid.portfolio.holdings.holdings_ambiguities import (
    refuse_purchase_list,
    refuse_repeated_symbols,
    refuse_unclear_columns,
)
from volgrid.portfolio.holdings.holdings_amounts import (
    LAYOUT_ADVICE,
    amount_unit,
    apply_sides,
    choose_amount_role,
    incomplete_weights_note,
    read_amounts,
    weight_divisor,
)
from volgrid.portfolio.holdings.holdings_instruments import cash_table, with_instrument_columns
from volgrid.portfolio.holdings.holdings_rows import CASH, POSITION, SKIPPED, classify_rows, total_error
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.portfolio.holdings.positions import AmountUnit


@dataclass(frozen=True)
class HoldingsTable:
    """The positions of a holdings file, of a DataFrame, or of a study's `weights` or `positions`.

    Attributes
    ----------
    rows
        One row per position, indexed by its line. There are always `symbol` and `amount`. A file adds `multiplier`,
        `is_future` and `is_bond`, and may add `date`, `currency`, `price_currency`, and its own `price`, `value` and
        `weight` as checks. Once the symbols are matched, `symbol` is the study's name, and `file_symbol` the original.
    unit
        What the amounts count.
    note
        Sentences that name the rows and the columns that are not used.
    headers
        The file's header for each role.
    ignored_roles
        `price` or `value`, if `ignore_columns` names it. It is then only used to detect prices in hundredths.
    cash
        The `symbol`, `currency` and `value` of each row of cash.
    total_error
        The message for a total that does not match its rows, or "".
    """

    rows: pd.DataFrame
    unit: AmountUnit
    note: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    ignored_roles: tuple[str, ...] = ()
    cash: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["symbol", "currency", "value"]))
    total_error: str = ""

    @property
    def newest(self) -> pd.DataFrame:
        """The rows of the last date, or all rows if they have no dates."""
        return self.rows[self.rows["date"] == self.rows["date"].max()] if "date" in self.rows else self.rows


def read_holdings(
    settings: PortfolioSettings, frame: pd.DataFrame | None, is_asset: Callable[[str], bool]
) -> HoldingsTable:
    """Read the holdings from the settings, or from their file, or from a `frame` in its place.

    `is_asset` says whether the study has a symbol. Such a row is a position, even if it looks like cash or a total.
    """
    amounts = settings.weights or settings.positions or {}
    if isinstance(amounts, dict) and not settings.path:
        rows = pd.DataFrame({"symbol": list(amounts), "amount": np.array(list(amounts.values()), dtype=float)})
        return HoldingsTable(rows, "position" if settings.weights is None else "weight")
    if frame is not None:
        is_dated = isinstance(frame.index, pd.DatetimeIndex)
        return _read_table(frame.rename_axis("date") if is_dated else frame, settings, is_asset)
    path = Path(str(settings.path))
    with prefix_errors(path.name):
        if not path.is_file():
            raise VolgridError(f"there is no file {path}")
        return _read_table(path, settings, is_asset)


def _read_table(
    source: Path | pd.DataFrame, settings: PortfolioSettings, is_asset: Callable[[str], bool]
) -> HoldingsTable:
    # Find the rows that are positions.
    all_rows, ignored_roles = _correct_roles(read_all_rows(source, vocabulary.WANTED_ROLES, settings, LAYOUT_ADVICE))
    for header in all_rows.head.header:
        if re.search(vocabulary.TRADES_HEADER, header):
            raise VolgridError(
                f"its column {header} shows that it lists trades; export the account's positions instead"
            )
    classified = classify_rows(all_rows, settings, is_asset)
    if not classified.are(POSITION).any():
        raise VolgridError(
            join_sentences("the file has a header but no data rows that hold a security.", classified.note)
        )

    # Read how much is held of what, and when.
    positions, amount_role = choose_amount_role(all_rows.select_rows(classified.are(POSITION)), ignored_roles, settings)
    amounts = read_amounts(positions, amount_role)
    if amount_role == "weight" and not positions.cells["weight"].str.endswith("%").any():
        amounts /= weight_divisor(all_rows.select_rows(classified.are(POSITION, CASH)), settings)
    rows = pd.DataFrame({"symbol": classified.symbols[amounts.index], "amount": amounts, **positions.times("date")})
    blank_lines = rows.index[rows.isna().any(axis=1) | (rows["symbol"] == "")]
    if len(blank_lines):
        raise VolgridError(
            f"row {blank_lines[0]} lacks its date, symbol or {amount_role}; write 0 for no holding, or leave such "
            f"rows out with {settings.offer_skipping(classified.names[blank_lines])}"
        )
    refuse_purchase_list(rows, positions, settings)

    # Add the file's own figures, which will be checked, and the columns that change what an amount means.
    check_roles = [
        role for role in ("price", "value", "weight") if role in positions and amount_role not in (role, "weight")
    ]
    rows = rows.assign(**{role: positions.lenient_numbers(role) for role in check_roles})
    unused = list(positions.other_columns)
    sides = _take_column(positions, unused, "side", "long|short")
    rows["amount"] = apply_sides(rows["amount"], sides, classified.in_short_section[rows.index])
    types = _take_column(positions, unused, "type", vocabulary.KNOWN_TYPE)
    rows = with_instrument_columns(rows, positions, types, amount_role, settings)

    # Stop if the rest of the file could mean something else.
    has_checked_value = "value" in check_roles and "value" not in ignored_roles
    refuse_unclear_columns(unused, positions, amount_role, has_checked_value, settings)
    unused_labels = ", ".join(str(column.label) for column in unused)
    note = join_sentences(
        classified.note,
        f"Columns of the holdings that are not used: {unused_labels}." if unused_labels else "",
        incomplete_weights_note(all_rows.select_rows(classified.are(POSITION, CASH, SKIPPED)))
        if "weight" in check_roles
        else "",
    )
    refuse_repeated_symbols(rows, positions, classified.sections[rows.index], settings)
    return HoldingsTable(
        rows,
        unit=amount_unit(positions, amount_role, settings),
        note=note,
        headers=positions.headers,
        ignored_roles=ignored_roles,
        cash=cash_table(all_rows.select_rows(classified.are(CASH)), classified.names[classified.are(CASH)]),
        total_error=total_error(all_rows, classified),
    )


def _correct_roles(records: Records) -> tuple[Records, tuple[str, ...]]:
    """Correct the roles that the headers gave. Also return the roles of any value or price that a setting ignores."""
    columns = dict(records.columns)
    # `raw_header` has all headers, while `head` has blanks for those that `ignore_columns` names.
    by_header = match_roles(records.raw_header, vocabulary.WANTED_ROLES, {})
    ignored = {
        role: by_header[role]
        for role in ("value", "price")
        if role in by_header and role not in columns and not records.head.name(by_header[role])
    }
    # Beside a column such as "Market Currency", a plain "Currency" is the one that the fund reports in. It gets a role
    # that nothing reads, so that it does not count as an unknown column.
    if "quote_currency" in columns and "currency" not in records.reading.columns:
        columns["reporting_currency"] = columns.get("currency", columns["quote_currency"])
        columns["currency"] = columns.pop("quote_currency")
    if "position" in columns and records.labels("position").str.lower().isin(["long", "short"]).any():
        columns["side"] = columns.pop("position")
    return replace(records, columns=columns | ignored), tuple(ignored)


def _take_column(records: Records, unused: list[OtherColumn], role: str, pattern: str) -> pd.Series | None:
    """Return the cells of a role. Without such a header, pop from `unused` a column whose cells fit `pattern`."""
    if role in records:
        return records.labels(role)
    for index, column in enumerate(unused):
        if column.values.str.fullmatch(pattern, case=False).all():
            return unused.pop(index).values.reindex(records.cells.index, fill_value="")
    return None
