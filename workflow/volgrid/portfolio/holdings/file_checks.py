"""Check the newest holdings against the prices, market values and weights that their own file states.

A row whose stated figure disagrees with volgrid's valuation suggests a wrong symbol, a wrong unit or a missed split,
and raises an error. The figures also show whether a bond or a London share is quoted in hundredths. A "role" is what a
column holds, such as `price`. A "gap" here is the log of the file's figure over volgrid's. An undated file may have
been exported some time ago, so if it disagrees with the last day it is compared with the recent day that it fits best.
`construction.py` calls `check_against_prices`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import VolgridError
from volgrid.core.times import DAY, show_time
from volgrid.core.wording import join_names, join_sentences, truncate_lines
from volgrid.io.setting_offers import format_setting, to_yaml_value
from volgrid.portfolio.holdings.asset_universe import AssetUniverse
from volgrid.portfolio.holdings.currencies import Instrument
from volgrid.portfolio.holdings.holdings_amounts import MIN_PERCENT_TOTAL
from volgrid.portfolio.holdings.holdings_file import HoldingsTable
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings

# Bonds are quoted in percent of their face value, and London's shares in pence.
HUNDREDTH = 0.01
# A figure agrees if its gap is below this. That allows for a price taken during the day, or for accrued interest, and
# still shows the smallest usual split.
MAX_GAP = 0.1
# An undated file is compared with this many recent periods, about half a year. More would let it fit by luck.
MAX_FILE_AGE_PERIODS = 130
# Such a file is taken to be from an earlier day only if its median gap on that day is below this.
MAX_OLD_FILE_GAP = 0.03
# A row's own quantity times its own price must be within this share of its value, beyond what rounding explains.
MAX_PRODUCT_ERROR = 0.01
# A weight below this share of the total has lost too much to rounding to check anything.
MIN_CHECKED_WEIGHT = 0.002
# Weights are only checked if they add up to at most about 1, or 100 in percent. A larger sum may be another measure.
MAX_WEIGHT_TOTAL = 1.05


@dataclass(frozen=True)
class HoldingsCheck:
    """What a file's own figures have shown.

    Attributes
    ----------
    amount_multiples
        By asset, the multiple that its amounts need: 0.01 for hundredths, and any split since an old export.
    confirmed_assets
        The assets whose unit the figures have settled.
    note
        Sentences that tell the user of hundredths, or of an old export.
    """

    amount_multiples: dict[str, float] = field(default_factory=dict)
    confirmed_assets: list[str] = field(default_factory=list)
    note: str = ""


@dataclass(frozen=True)
class _RecentCloses:
    """The study's closes at the `times` that the file could be from. The arrays have shape (times, instruments).

    `quoted` is the close as the price file has it, and NaN after the last. `rates` convert it to the portfolio's
    currency. `shares` is the number of shares that one original share has been split into.
    """

    times: pd.DatetimeIndex
    quoted: Floats
    rates: Floats
    shares: Floats


def check_against_prices(
    table: HoldingsTable,
    amounts: pd.Series,
    instruments: Sequence[Instrument],
    universe: AssetUniverse,
    settings: PortfolioSettings,
) -> HoldingsCheck:
    """Check the newest `amounts`, which are indexed by asset. Raises VolgridError if any row disagrees."""
    if not {"price", "value", "weight"} & set(table.rows):
        return HoldingsCheck()
    stated = _stated_figures(table, amounts)
    checked = [
        instrument
        for instrument in instruments
        if instrument.asset in stated.index and universe.closes(instrument.asset) is not None
    ]
    if not checked:
        return HoldingsCheck()
    checked.sort(key=lambda instrument: stated.at[instrument.asset, "line"])
    stated = stated.loc[[instrument.asset for instrument in checked]]
    is_dated, is_quantity = "date" in table.rows, table.unit == "quantity"
    closes = _recent_closes(checked, universe, table.rows["date"].max() if is_dated else None)

    def gaps_with(amount_multiples: Floats | float) -> dict[str, Floats]:
        scaled = stated.assign(
            amount=stated["amount"] * amount_multiples, point_value=stated["point_value"] * amount_multiples
        )
        return _gaps(scaled, checked, closes, table)

    # A bond or a British share is quoted in hundredths if the file's figures agree with that, and only with that.
    is_british = np.array([instrument.currency == "GBP" for instrument in checked])
    may_be_hundredths = (stated["multiplier"].isna() & (stated["is_bond"] | is_british)).to_numpy() & is_quantity
    in_hundredths = may_be_hundredths & _ever_agrees(gaps_with(HUNDREDTH)) & ~_ever_agrees(gaps_with(1.0))
    amount_multiples = np.where(in_hundredths, HUNDREDTH, 1.0)
    gaps = gaps_with(amount_multiples)
    # A price alone agrees in either unit, so only a market value confirms the unit of the other assets.
    confirmed = list(stated.index[in_hundredths | (_ever_agrees(gaps) & ("value" in gaps))])

    gaps = {role: gap for role, gap in gaps.items() if role not in table.ignored_roles}
    last_row = len(closes.times) - 1
    row = last_row if is_dated else _best_fitting_row(gaps, last_row)
    _refuse_disagreement({role: gap[row] for role, gap in gaps.items()}, stated, table, closes.times[row], settings)
    _refuse_wrong_products(stated, checked, table)
    names = join_names(stated.index[in_hundredths])
    note = (
        f"The holdings file shows that the prices of {names} are in pence, or in percent of face value."
        if names
        else ""
    )
    # A file with the prices of the day before the last is still current.
    if row < last_row - 1:
        note = join_sentences(
            note, f"The holdings file has the prices of {show_time(closes.times[row])}, so it may be old."
        )
        if is_quantity:
            amount_multiples *= closes.shares[-1] / closes.shares[row]
    return HoldingsCheck(dict(zip(stated.index, amount_multiples.tolist(), strict=True)), confirmed, note)


def _stated_figures(table: HoldingsTable, amounts: pd.Series) -> pd.DataFrame:
    """Return one row for each held asset, with its first line, its amount and the file's figures for it.

    Values and weights are summed over its rows. `point_value` is the money that one point of the price is worth for one
    share or contract, including any conversion from pence.
    """
    rows = table.newest
    rows = rows[(rows["amount"] != 0) & rows["symbol"].isin(amounts.index[amounts != 0])].reset_index(names="line")
    by_asset = rows.groupby("symbol")
    stated = by_asset[["line", "file_symbol", "multiplier", "is_bond", *rows.columns.intersection(["price"])]].first()
    for role in rows.columns.intersection(["value", "weight"]):
        # A short position's value may come without its sign, but a long one's cannot be negative.
        signed = rows[role].where(rows["amount"] > 0, -rows[role].abs())
        stated[role] = signed.groupby(rows["symbol"]).sum(skipna=False)
    point_values = stated["multiplier"].fillna(1.0) * amounts / by_asset["amount"].sum()
    return stated.assign(amount=amounts, point_value=point_values)


def _recent_closes(
    instruments: Sequence[Instrument], universe: AssetUniverse, file_date: pd.Timestamp | None
) -> _RecentCloses:
    """Return the last closes up to the end of `file_date` or, for an undated file, the last of all."""
    names = {
        name for instrument in instruments for name in (instrument.asset, *(rate.asset for rate in instrument.rates))
    }
    closes = {name: frame for name in names if (frame := universe.closes(name)) is not None}
    times = pd.DatetimeIndex(np.unique(np.concatenate([closes[instrument.asset].index for instrument in instruments])))
    if file_date is not None:
        times = times[: max(times.searchsorted(file_date.normalize() + DAY), 1)]
    times = times[-MAX_FILE_AGE_PERIODS:]

    def latest(name: str, column: str = "quoted") -> Floats:
        if name not in closes:
            return np.full(len(times), np.nan)
        return np.asarray(closes[name][column].reindex(times, method="ffill"), dtype=float)

    quoted = [
        np.where(times <= closes[instrument.asset].index[-1], latest(instrument.asset), np.nan)
        for instrument in instruments
    ]
    rates = [
        np.prod([np.ones(len(times)), *(latest(rate.asset) ** rate.power for rate in instrument.rates)], axis=0)
        for instrument in instruments
    ]
    shares = np.nan_to_num([latest(instrument.asset, "shares") for instrument in instruments], nan=1.0)
    return _RecentCloses(times, np.transpose(quoted), np.transpose(rates), shares.T)


def _gaps(
    stated: pd.DataFrame, instruments: Sequence[Instrument], closes: _RecentCloses, table: HoldingsTable
) -> dict[str, Floats]:
    """Return the gaps of the file's `price`, and of its `value` or else its `weight`, each of shape (times, assets).

    A figure may be in the asset's currency or in the portfolio's. A gap is NaN where there is nothing to check.
    """
    values = stated["amount"].to_numpy() * (closes.quoted if table.unit == "quantity" else np.ones_like(closes.quoted))
    if table.unit == "position":
        base_values, converted = values, values / closes.rates
    else:
        base_values = converted = values * closes.rates
    # A future's market value may be its gain, or nothing, so it is not checked.
    unless_future = np.where([instrument.is_future for instrument in instruments], np.nan, 1.0)
    gaps = {}
    if "price" in stated and table.unit == "quantity":
        point_values = stated["point_value"].to_numpy()
        prices = [closes.quoted * scale * rate for scale in (1, point_values) for rate in (1, closes.rates)]
        gaps["price"] = _smallest_gaps(stated["price"].to_numpy(), prices)
    if "value" in stated:
        gaps["value"] = _smallest_gaps(stated["value"].to_numpy() * unless_future, [values, converted])
    elif "weight" in stated:
        total = stated["weight"].sum()
        if total and (total < MAX_WEIGHT_TOTAL or MIN_PERCENT_TOTAL < total < 100 * MAX_WEIGHT_TOTAL):
            weights = stated["weight"].where(stated["weight"].abs() > MIN_CHECKED_WEIGHT * abs(total)).to_numpy()
            # The capital behind the weights is not known, so each gap is measured from the median one.
            log_ratios = pd.DataFrame(_smallest_gaps(weights * unless_future, [base_values]))
            gaps["weight"] = log_ratios.sub(log_ratios.median(axis=1), axis=0).to_numpy()
    return gaps


def _smallest_gaps(figures: Floats, candidates: Sequence[Floats]) -> Floats:
    """Return, by time and asset, the smallest gap between each figure and any of the `candidates` for it.

    The candidates of the time before count too if they agree, since a file may have the previous close. A gap is
    infinite if the signs differ, and NaN for a figure of zero.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(figures == 0, np.nan, figures) / np.array(candidates)
        gaps = np.where(ratios < 0, np.inf, np.log(np.abs(ratios)))
    previous_gaps = np.where(np.isnan(gaps), np.nan, np.concatenate([gaps[:, :1], gaps[:, :-1]], axis=1))
    gaps = np.concatenate([gaps, np.where(np.abs(previous_gaps) < MAX_GAP, previous_gaps, np.nan)])
    smallest = np.where(np.isnan(gaps), np.inf, np.abs(gaps)).argmin(axis=0)
    return np.asarray(np.take_along_axis(gaps, smallest[None], axis=0)[0])


def _ever_agrees(gaps: dict[str, Floats]) -> Flags:
    """Return, by asset, whether the file's value agrees at some time. A file without values is judged by its prices."""
    gap = gaps.get("value", gaps.get("price"))
    return np.asarray(False) if gap is None else np.asarray((np.abs(gap) < MAX_GAP).any(axis=0))


def _best_fitting_row(gaps: dict[str, Floats], last_row: int) -> int:
    """Return the row of the time that an undated file is from: the last, unless only an earlier time fits it well."""
    sizes = pd.DataFrame(np.abs(np.hstack([np.empty((last_row + 1, 0)), *gaps.values()])))
    disagrees = (sizes > MAX_GAP).any(axis=1)
    median_gaps = sizes.median(axis=1).mask(disagrees)
    return int(median_gaps.idxmin()) if disagrees[last_row] and median_gaps.min() < MAX_OLD_FILE_GAP else last_row


def _refuse_wrong_products(stated: pd.DataFrame, instruments: Sequence[Instrument], table: HoldingsTable) -> None:
    """Raise an error for a domestic share whose value in the file is not its quantity times its price in the file."""
    if table.unit != "quantity" or not {"price", "value"} <= set(stated) or table.ignored_roles:
        return
    is_domestic_outright = np.array([not instrument.rates and not instrument.is_future for instrument in instruments])
    shares = stated[~stated["is_bond"] & is_domestic_outright & (stated["point_value"] == 1)]
    errors = (shares["value"] / shares["amount"] - shares["price"]).abs()
    # A price is rounded to a cent, and a value perhaps to a whole unit of money.
    tolerances = MAX_PRODUCT_ERROR * shares["price"] + 0.005 + 0.5 / shares["amount"].abs()
    # A far larger error is one of units, which the comparison with the price files has already dealt with.
    is_wrong = errors.between(tolerances, 2 * MAX_GAP * shares["price"], inclusive="neither")
    if is_wrong.any():
        row = shares[is_wrong].iloc[0]
        raise VolgridError(
            f"row {row['line']} ({row.name}) has a value of {row['value']:,.10g}, but its quantity times its price is "
            f"{row['amount'] * row['price']:,.2f}; correct one of the three"
        )


def _refuse_disagreement(
    gaps: dict[str, Floats], stated: pd.DataFrame, table: HoldingsTable, time: pd.Timestamp, settings: PortfolioSettings
) -> None:
    """Stop if any of the gaps at this time is too large, with advice for the likeliest cause."""
    complaints, multipliers = {}, {}
    for role, role_gaps in gaps.items():
        for asset, gap in zip(stated.index, role_gaps, strict=True):
            if abs(gap) > MAX_GAP:
                row = stated.loc[asset]
                complaints[asset] = _describe_gap(row, table.headers[role], role, gap)
                # A value that is off by a power of ten suggests a multiplier.
                power = round(gap / np.log(10)) if np.isfinite(gap) else 0
                if role == "value" and power and abs(gap - power * np.log(10)) < MAX_GAP:
                    multipliers[row["file_symbol"]] = float(np.nan_to_num(row["multiplier"], nan=1.0) * 10.0**power)
    if not complaints:
        return
    header = table.headers["quantity" if table.unit == "quantity" else "position"]
    if table.unit != "quantity":
        other_columns = {role: label for role, label in settings.columns.items() if role != "position"}
        advice = f"If {header} counts shares, set {format_setting('columns', other_columns | {'quantity': header})}"
    elif len(complaints) == len(stated) and header.casefold() == "position" and "quantity" not in settings.columns:
        offer = settings.offer_columns(position=table.headers["value"])
        advice = f"If the book's positions are these values, set {offer}"
    elif len(multipliers) == len(complaints):
        offer = format_setting("multipliers", to_yaml_value(settings.multipliers | multipliers))
        advice = f"If the prices are quoted in another unit, as in pence or in percent of face value, set {offer}"
    else:
        advice = (
            "Check that each symbol is the same security in both files, that the prices are up to date, and that "
            "both are on the same side of any split"
        )
        if list(gaps) == ["price"] and len(complaints) > 1:
            offer = settings.offer_ignoring([table.headers["price"]])
            advice += f". If {table.headers['price']} is a purchase price, set {offer}"
    rows = "; ".join(truncate_lines(list(complaints.values()), "rows", most=10))
    raise VolgridError(f"the holdings disagree with the prices of {show_time(time)}: {rows}. {advice}")


def _describe_gap(row: pd.Series, header: str, role: str, gap: float) -> str:
    statement = f"row {row['line']} ({row.name}) has {row[role]:,.10g} under {header}"
    if not np.isfinite(gap):
        return f"{statement}, but is not short"
    return f"{statement}, where volgrid has {row[role] / np.exp(gap):,.{4 if role == 'weight' else 2}f}"
