"""Join the contracts of a future into one series, in which every return lies within one contract."""

from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, previous
from volgrid.core.errors import Notice, VolgridError
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.corporate_actions import rescale
from volgrid.data.selection import CHOOSE_A_ROW
from volgrid.io.contracts import parse_codes
from volgrid.io.data_check import DataCheck
from volgrid.io.offers import written

# The longest time, in a contract's own rows, for which its last volume stands in when no contract trades.
LONGEST_REST = 3


def roll(bars: Bars, contracts: pd.DataFrame, asset: Asset, check: DataCheck) -> Bars:
    """The rows of each day's contract, scaled to go on from the prices before them, which never change.

    `contracts` has each row's `contract`, and perhaps its `expiry`. The new column `unlinked` is 1 where the file
    does not tell the return into a new contract.
    """
    if "close" not in bars:
        raise VolgridError("contracts can be joined only by their closes; name those with `columns`, or set `symbol`")
    rows = _rows(bars, contracts, asset, check)
    held = _held(rows, asset)
    rows = rows.merge(held[["day", "contract", "before"]], on=["day", "contract"])
    _refuse_negative(rows, bars, asset)
    bars = bars.only(np.isin(np.arange(len(bars)), rows["row"]))
    columns = {name: values for name, values in bars.columns.items() if name not in ("adj_close", "previous_close")}
    scale, unlinked = _scale(rows, bars, check)
    bars = replace(bars, columns=columns | ({"unlinked": unlinked} if unlinked.any() else {}))
    rescale(bars, check, scale, "roll")
    return bars


def _rows(bars: Bars, contracts: pd.DataFrame, asset: Asset, check: DataCheck) -> pd.DataFrame:
    """One row for each time and contract. A close of zero is missing."""
    rows = contracts.reset_index(drop=True).assign(
        row=np.arange(len(bars)),
        time=bars.time,
        day=pd.DatetimeIndex(bars.clock).normalize(),
        close=np.where(bars["close"] == 0, np.nan, bars["close"]),
        volume=bars["volume"],
    )
    rows["expiry"] = _expiries(rows)
    copies = rows.duplicated(["time", "contract", "close"])
    check.note("duplicates", rows["time"][copies])
    rows = rows[~copies]
    surplus = rows.duplicated(["time", "contract"], keep=asset.repeated_dates or "first")
    if surplus.any() and not asset.repeated_dates:
        first = rows[surplus].iloc[0]
        raise VolgridError(
            f"{first['contract']} has rows with different closes on {bars.date(first['row'])}. {CHOOSE_A_ROW}. "
            "If the data hold several futures, name their column with `columns: {symbol: NAME}`"
        )
    check.note("repeated_dates", rows["time"][surplus])
    rows = rows[~surplus]
    if (twins := rows.duplicated(["time", "expiry"], keep=False)).any():
        raise VolgridError(
            f"the contracts {' and '.join(rows['contract'][twins].unique()[:2])} expire together, so the data may hold "
            "several futures; name their column with `columns: {symbol: NAME}`, or pick one contract with `symbol`"
        )
    return rows


def _expiries(rows: pd.DataFrame) -> pd.Series:
    """As the file gives them, or else the last day of the month in the contract's name."""
    given = rows["expiry"] if "expiry" in rows else pd.Series(pd.NaT, rows.index, "datetime64[us]")
    expiries = given.groupby(rows["contract"]).ffill()
    undated, codes = rows[expiries.isna()], parse_codes(rows["contract"].unique())
    for (name, year), own in undated.groupby(["contract", undated["day"].dt.year]):
        code = codes.get(name)
        if code is None:
            raise VolgridError(
                f"the contract '{name}' has no expiry, and its name shows no month, as CLZ2012 or 2012-12 would. Name "
                "the expiries with `columns: {expiry: NAME}`, or pick one contract with `symbol`. If these are "
                "separate series, name their column with `columns: {symbol: contract}`"
            )
        # The first year with these last digits in which the contract can still have had this row.
        delivery = year - 1 + (int(code.year) - year + 1) % 10 ** min(len(code.year), 2)
        expiries[own.index] = pd.Timestamp(delivery, code.month, 1) + pd.offsets.MonthEnd()
    return expiries


def _held(rows: pd.DataFrame, asset: Asset) -> pd.DataFrame:
    """Each day's contract, with its close on the day `before`. Only that day's volume and the calendar choose it."""
    days = rows.groupby(["day", "contract"], as_index=False).agg(
        close=("close", "last"), volume=("volume", "sum"), expiry=("expiry", "last")
    )
    priced = days[days["close"].notna()]
    number, contract = priced["day"].rank(method="dense"), priced["contract"]
    days["before"] = priced["close"].groupby(contract).shift().where(number.groupby(contract).diff() == 1)
    volume = days["volume"].where(days["volume"].groupby(days["day"]).transform("sum") > 0)
    last_volume = volume.groupby(days["contract"]).ffill(limit=LONGEST_REST).groupby(days["contract"]).shift()
    drawbacks = pd.DataFrame(
        {
            "day": days["day"],
            "no_close": days["close"].isna(),
            "expired": days["expiry"] < days["day"],
            "no_return": days["before"].isna(),
            "days_late": (asset.roll_days - (days["expiry"] - days["day"]).dt.days).clip(lower=0),
            "less_traded": -last_volume.fillna(0) if asset.roll == "volume" else 0,
            "expiry": days["expiry"],
        }
    )
    return days.loc[drawbacks.sort_values(list(drawbacks)).drop_duplicates("day").index]


def _refuse_negative(rows: pd.DataFrame, bars: Bars, asset: Asset) -> None:
    negative = rows[(rows["close"] < 0) | (rows["before"] < 0)]
    if negative.empty:
        return
    # The day of a negative close is known even where only the return after it is used.
    first = negative.iloc[0]
    below = (bars["close"] < 0) & (bars.clock <= bars.clock[negative["row"].max()])
    when = bars.moment(first["row"] if first["close"] < 0 else int(np.flatnonzero(below[: first["row"]])[-1]))
    days = max(int((negative["expiry"] - negative["day"]).dt.days.max()) + 1, 0)
    rolling = asset.offer("roll_days", days)
    earlier = f"Leave each contract earlier, with {rolling}, or leave" if days > asset.roll_days else "Leave"
    dates = bars.moments(below & (bars.clock >= np.datetime64(when)))
    price = first["close"] if first["close"] < 0 else first["before"]
    text = f"{first['contract']} settled at {price:g} on {written(when)}, and a negative price has no log return"
    advice = f"{earlier} out the day with {asset.offer_rows('drop_rows', dates)}"
    raise VolgridError(Notice("non_positive", text, advice, tuple(dates)))


def _scale(rows: pd.DataFrame, bars: Bars, check: DataCheck) -> tuple[Floats, Floats]:
    """The factor of each row's prices, and 1 where its return is unknown.

    A new contract is joined at its previous close. A file with one contract a day has only its open to offer.
    """
    priced = rows[rows["close"].notna()]
    if priced.empty:
        return np.ones(len(rows)), np.zeros(len(rows))
    rolled = (priced["contract"] != priced["contract"].shift()).to_numpy() & (np.arange(len(priced)) > 0)
    opens = pd.Series(np.where(bars["open"] > 0, bars["open"], np.nan), rows.index)
    joint = priced["before"].fillna(opens)
    steps = np.where(rolled, previous(priced["close"].to_numpy()) / joint.fillna(priced["close"]), 1.0)
    check.note("rolls", priced["time"][rolled])
    check.note("roll_without_overlap", priced["time"][rolled & priced["before"].isna()])
    check.note("last_contract", [f"{priced['contract'].iloc[-1]} at {priced['close'].iloc[-1]:.10g}"])
    scale = pd.Series(steps.cumprod(), priced.index).reindex(rows.index, fill_value=1.0)
    return scale.to_numpy(), (rolled & joint.isna()).reindex(rows.index, fill_value=False).to_numpy(dtype=float)
