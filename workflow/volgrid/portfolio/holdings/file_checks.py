"""Check the newest holdings against the prices, market values and weights that their own file states.

Only ratios are compared, as logarithms. An undated file may have been exported some time ago, so it is compared with
the recent day that it fits best.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import VolgridError
from volgrid.core.times import show_time
from volgrid.core.wording import first_lines, listing, sentences
from volgrid.io.offers import plain, setting
from volgrid.portfolio.holdings.currencies import Instrument
from volgrid.portfolio.holdings.holdings_file import HoldingsTable
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings

# A stated figure agrees if it is within this log ratio of volgrid's. That allows for a price taken during the day, or
# for accrued interest, and still shows the smallest usual split.
TOLERANCE = 0.1
# An undated file is that of an earlier day only if its median row fits that day this closely, within so many periods.
CLOSE_FIT, OLDEST_PERIODS = 0.03, 130
# A row's own quantity, price and value must agree this closely.
PRODUCT_TOLERANCE = 0.01
# Bonds are quoted in percent of their face value, and London's shares in pence.
HUNDREDTH = 0.01
# A smaller weight has lost too much to rounding to check anything.
SMALLEST_WEIGHT = 0.002

# An asset's closes by time, with the columns `quoted` and `shares`, or None if it has none.
ClosesOf = Callable[[str], pd.DataFrame | None]


@dataclass(frozen=True)
class Reconciled:
    """The `factors`, by asset, by which the file's own figures show that its amounts must be multiplied.

    `settled` names the assets whose unit the file shows.
    """

    factors: dict[str, float] = field(default_factory=dict)
    settled: list[str] = field(default_factory=list)
    note: str = ""


def reconcile(
    table: HoldingsTable,
    amounts: pd.Series,
    instruments: Sequence[Instrument],
    closes_of: ClosesOf,
    portfolio: PortfolioSettings,
) -> Reconciled:
    """`amounts` are the book's newest, by asset. Raises VolgridError that names every row which disagrees."""
    stated = _stated(table, amounts)
    held = [own for own in instruments if own.asset in stated.index and closes_of(own.asset) is not None]
    if not held or not {"price", "value", "weight"} & set(stated):
        return Reconciled()
    held.sort(key=lambda own: stated.at[own.asset, "line"])
    stated = stated.loc[[own.asset for own in held]]
    market = _Market.of(held, closes_of, table.rows["date"].max() if "date" in table.rows else None)

    def gaps_at(factors: Floats | float) -> dict[str, Floats]:
        return _gaps(
            stated.assign(amount=stated["amount"] * factors, scale=stated["scale"] * factors), held, market, table
        )

    # The file's own figures settle whether a bond or a London share is quoted in hundredths.
    is_british = np.array([own.currency == "GBP" for own in held])
    in_hundredths = (stated["multiplier"].isna() & (stated["is_bond"] | is_british)).to_numpy() & (
        table.unit == "quantity"
    )
    in_hundredths = in_hundredths & _agrees(gaps_at(HUNDREDTH)) & ~_agrees(gaps_at(1.0))
    factors = np.where(in_hundredths, HUNDREDTH, 1.0)
    gaps = gaps_at(factors)
    settled = list(stated.index[in_hundredths | (_agrees(gaps) & ("value" in gaps))])
    gaps = {role: gap for role, gap in gaps.items() if role not in table.ignored}
    row = _fitting_row(gaps, len(market.times), "date" in table.rows)
    _refuse_disagreement({role: gap[row] for role, gap in gaps.items()}, stated, table, market.times[row], portfolio)
    _refuse_wrong_products(stated, held, table)
    scaled = listing(stated.index[in_hundredths])
    note = scaled and f"The holdings file shows that the prices of {scaled} are in pence, or in percent of face value."
    if row < len(market.times) - 2 and "date" not in table.rows:
        note = sentences(note, f"The holdings file has the prices of {show_time(market.times[row])}, so it may be old.")
        factors *= market.shares[-1] / market.shares[row] if table.unit == "quantity" else 1
    return Reconciled(dict(zip(stated.index, factors.tolist(), strict=True)), settled, note)


def _stated(table: HoldingsTable, amounts: pd.Series) -> pd.DataFrame:
    """By asset: the newest rows' figures. `scale` is the money that one point of the price is worth for one unit."""
    rows = table.newest
    rows = rows[(rows["amount"] != 0) & rows["symbol"].isin(amounts.index[amounts != 0])].reset_index(names="line")
    if "multiplier" not in rows:
        return pd.DataFrame()
    by_asset = rows.groupby("symbol")
    stated = by_asset[["line", "written", "multiplier", "is_bond", *rows.columns.intersection(["price"])]].first()
    for role in rows.columns.intersection(["value", "weight"]):
        # A short position's value may come without its sign, but a long one's cannot be negative.
        signed = rows[role].where(rows["amount"] > 0, -rows[role].abs())
        stated[role] = signed.groupby(rows["symbol"]).sum(skipna=False)
    scale = stated["multiplier"].fillna(1.0) * amounts / by_asset["amount"].sum()
    return stated.assign(amount=amounts, scale=scale)


@dataclass(frozen=True)
class _Market:
    """By recent time and instrument: the `quoted` close, the `rates` to the book's currency, and the split `shares`.

    A close is NaN after the asset's last price.
    """

    times: pd.DatetimeIndex
    quoted: Floats
    rates: Floats
    shares: Floats

    @classmethod
    def of(cls, held: Sequence[Instrument], closes_of: ClosesOf, date: pd.Timestamp | None) -> "_Market":
        names = {*(own.asset for own in held), *(rate.asset for own in held for rate in own.rates)}
        closes = {name: found for name in names if (found := closes_of(name)) is not None}
        times = pd.DatetimeIndex(np.unique(np.concatenate([closes[own.asset].index for own in held])))
        if date is not None:
            times = times[: max(times.searchsorted(date.normalize() + pd.Timedelta(days=1)), 1)]
        times = times[-OLDEST_PERIODS:]

        def latest(name: str, column: str = "quoted") -> Floats:
            found = closes[name][column].reindex(times, method="ffill") if name in closes else np.nan * times.day
            return np.asarray(found, dtype=float)

        quoted = [np.where(times <= closes[own.asset].index[-1], latest(own.asset), np.nan) for own in held]
        ones = np.ones(len(times))
        rates = [np.prod([ones, *(latest(rate.asset) ** rate.power for rate in own.rates)], axis=0) for own in held]
        shares = np.nan_to_num([latest(own.asset, "shares") for own in held], nan=1.0)
        return cls(times, np.transpose(quoted), np.transpose(rates), shares.T)


def _gaps(stated: pd.DataFrame, held: Sequence[Instrument], market: _Market, table: HoldingsTable) -> dict[str, Floats]:
    """By role, time and asset: the log of the file's figure over volgrid's, or NaN where there is nothing to check.

    A figure may be in the asset's currency or in the book's, and may be that of the day before.
    """
    amounts, scales = stated["amount"].to_numpy(), stated["scale"].to_numpy()
    local = amounts * (market.quoted if table.unit == "quantity" else np.ones_like(market.quoted))
    values = [local, local / market.rates if table.unit == "position" else local * market.rates]
    # A future's market value may be its gain, or nothing.
    is_outright = np.where([own.is_future for own in held], np.nan, 1.0)
    gaps = {}
    if "price" in stated and table.unit == "quantity":
        prices = [market.quoted * scale * rate for scale in (1, scales) for rate in (1, market.rates)]
        gaps["price"] = _nearest(stated["price"].to_numpy(), prices)
    if "value" in stated:
        gaps["value"] = _nearest(stated["value"].to_numpy() * is_outright, values)
    elif "weight" in stated and (total := stated["weight"].sum()) and (total < 1.05 or 2 < total < 105):
        weights = stated["weight"].where(stated["weight"].abs() > SMALLEST_WEIGHT * abs(total)).to_numpy()
        shares = pd.DataFrame(_nearest(weights * is_outright, values[:1] if table.unit == "position" else values[1:]))
        gaps["weight"] = shares.sub(shares.median(axis=1), axis=0).to_numpy()
    return gaps


def _nearest(figures: Floats, readings: Sequence[Floats]) -> Floats:
    """The smallest log ratio of each figure to any reading of it, at each time, or the one before if that agrees.

    It is infinite if their signs differ.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(figures == 0, np.nan, figures) / np.array(readings)
        logs = np.where(ratios < 0, np.inf, np.log(np.abs(ratios)))
    earlier = np.where(np.isnan(logs), np.nan, np.concatenate([logs[:, :1], logs[:, :-1]], axis=1))
    logs = np.concatenate([logs, np.where(np.abs(earlier) < TOLERANCE, earlier, np.nan)])
    best = np.where(np.isnan(logs), np.inf, np.abs(logs)).argmin(axis=0)
    return np.asarray(np.take_along_axis(logs, best[None], axis=0)[0])


def _agrees(gaps: dict[str, Floats]) -> Flags:
    """By asset: whether the file's value, or else its price, agrees at some time."""
    gap = gaps.get("value", gaps.get("price"))
    return np.asarray(False) if gap is None else np.asarray((np.abs(gap) < TOLERANCE).any(axis=0))


def _refuse_wrong_products(stated: pd.DataFrame, held: Sequence[Instrument], table: HoldingsTable) -> None:
    """In the book's own currency, a share's value is its quantity times the file's price, up to their rounding."""
    if table.unit != "quantity" or not {"price", "value"} <= set(stated) or table.ignored:
        return
    is_plain = ~stated["is_bond"] & np.array([not own.rates and not own.is_future for own in held])
    shares = stated[is_plain & (stated["scale"] == 1)]
    implied, price = shares["value"] / shares["amount"], shares["price"]
    # A price is rounded to a cent, and a value perhaps to a whole unit of money.
    slack = PRODUCT_TOLERANCE * price + 0.005 + 0.5 / shares["amount"].abs()
    # A far larger gap is one of units, which the comparison with the price files has settled.
    is_wrong = (implied - price).abs().between(slack, 2 * TOLERANCE * price, inclusive="neither")
    for asset, row in shares[is_wrong].iterrows():
        raise VolgridError(
            f"row {row['line']} ({asset}) has a value of {row['value']:,.10g}, but its quantity times its price is "
            f"{row['amount'] * row['price']:,.2f}; correct one of the three"
        )


def _fitting_row(gaps: dict[str, Floats], count: int, is_dated: bool) -> int:
    """The time that the file's figures are of: the last, unless an undated file clearly fits an earlier one."""
    sizes = pd.DataFrame(np.abs(np.hstack([np.empty((count, 0)), *gaps.values()])))
    misfit = sizes.median(axis=1).where(~(sizes > TOLERANCE).any(axis=1))
    if is_dated or not (sizes.iloc[-1] > TOLERANCE).any() or not misfit.min() < CLOSE_FIT:
        return count - 1
    return int(misfit.idxmin())


def _refuse_disagreement(
    gaps: dict[str, Floats],
    stated: pd.DataFrame,
    table: HoldingsTable,
    time: pd.Timestamp,
    portfolio: PortfolioSettings,
) -> None:
    lines, multipliers = {}, {}
    for role, gap in gaps.items():
        for asset, size in zip(stated.index, gap, strict=True):
            if abs(size) > TOLERANCE:
                lines[asset] = _disagreement(asset, stated.loc[asset], table.headers[role], role, size)
                power = round(size / np.log(10)) if np.isfinite(size) else 0
                if role == "value" and power and abs(size - power * np.log(10)) < TOLERANCE:
                    multipliers[stated.at[asset, "written"]] = float(
                        np.nan_to_num(stated.at[asset, "multiplier"], nan=1.0) * 10.0**power
                    )
    if not lines:
        return
    header = table.headers["quantity" if table.unit == "quantity" else "position"]
    if table.unit != "quantity":
        others = {role: label for role, label in portfolio.columns.items() if role != "position"}
        advice = f"If {header} counts shares, set {setting('columns', others | {'quantity': header})}"
    elif len(lines) == len(stated) and header.casefold() == "position" and "quantity" not in portfolio.columns:
        advice = (
            f"If the book's positions are these values, set {portfolio.offer_columns(position=table.headers['value'])}"
        )
    elif len(multipliers) == len(lines):
        offer = setting("multipliers", plain(portfolio.multipliers | multipliers))
        advice = f"If the prices are quoted in another unit, as in pence or in percent of face value, set {offer}"
    else:
        advice = (
            "Check that each symbol is the same security in both files, that the prices are up to date, and that "
            "both are on the same side of any split"
        )
        if list(gaps) == ["price"] and len(lines) > 1:
            ignoring = portfolio.offer_ignoring([table.headers["price"]])
            advice += f". If {table.headers['price']} is a purchase price, set {ignoring}"
    listed = "; ".join(first_lines(list(lines.values()), "rows", most=10))
    raise VolgridError(f"the holdings disagree with the prices of {show_time(time)}: {listed}. {advice}")


def _disagreement(asset: str, row: pd.Series, header: str, role: str, gap: float) -> str:
    stated = f"row {row['line']} ({asset}) has {row[role]:,.10g} under {header}"
    if not np.isfinite(gap):
        return f"{stated}, but is not short"
    return f"{stated}, where volgrid has {row[role] / np.exp(gap):,.{4 if role == 'weight' else 2}f}"
