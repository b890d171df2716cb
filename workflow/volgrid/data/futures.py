"""Join the contracts of a future into one continuous series, in which every return lies within one contract.

`cleaning.py` calls this for a file that has a column of contracts. Each day the series follows one contract, chosen
without look-ahead. At a change of contract, a *roll*, the new contract's prices are rescaled to continue from the old
contract's. Earlier prices therefore never change, but the level drifts away from the market's.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, previous
from volgrid.core.errors import Notice, VolgridError
from volgrid.data.asset import Asset
from volgrid.data.bars import Bars
from volgrid.data.corporate_actions import rescale
from volgrid.data.selection import REPEATED_DATES_ADVICE
from volgrid.io.contracts import parse_contract_names
from volgrid.io.data_check import DataCheck

# On days when no contract trades, as on a holiday, each contract's last volume is carried forward for up to this many
# rows.
MAX_VOLUME_FILL_ROWS = 3


def join_contracts(bars: Bars, contracts: pd.DataFrame, asset: Asset, check: DataCheck) -> Bars:
    """Return the bars of each day's chosen contract, rescaled at the rolls.

    `contracts` gives the `contract` of each bar, and perhaps its `expiry`. If the file does not tell the return into
    some new contract, the result gains a column `unlinked` that is 1 in those rows.
    """
    if "close" not in bars:
        raise VolgridError("contracts can be joined only by their closes; name those with `columns`, or set `symbol`")
    quotes = _quote_table(bars, contracts, asset, check)
    chosen = quotes.merge(_choose_contracts(quotes, asset), on=["day", "contract"])
    _refuse_negative_prices(chosen, bars, asset)
    bars = bars.select(np.isin(np.arange(len(bars)), chosen["row"]))
    columns = {name: values for name, values in bars.columns.items() if name not in ("adj_close", "previous_close")}
    factors, unlinked = _roll_factors(chosen, bars, check)
    if unlinked.any():
        columns["unlinked"] = unlinked
    bars = replace(bars, columns=columns)
    rescale(bars, check, factors, "roll")
    return bars


def _quote_table(bars: Bars, contracts: pd.DataFrame, asset: Asset, check: DataCheck) -> pd.DataFrame:
    """Return a table with one row for each time and contract. Its column `row` is the position in `bars`."""
    quotes = contracts.reset_index(drop=True).assign(
        row=np.arange(len(bars)),
        time=bars.time,
        day=pd.DatetimeIndex(bars.local_time).normalize(),
        close=np.where(bars["close"] == 0, np.nan, bars["close"]),
        volume=bars["volume"],
    )
    quotes["expiry"] = _expiries(quotes)
    duplicate = quotes.duplicated(["time", "contract", "close"])
    check.note("duplicates", quotes["time"][duplicate])
    quotes = quotes[~duplicate]
    conflicting = quotes.duplicated(["time", "contract"], keep=asset.repeated_dates or "first")
    if conflicting.any() and not asset.repeated_dates:
        first = quotes[conflicting].iloc[0]
        raise VolgridError(
            f"{first['contract']} has rows with different closes on {bars.date_text(first['row'])}. "
            f"{REPEATED_DATES_ADVICE}. If the data hold several futures, name their column with "
            "`columns: {symbol: NAME}`"
        )
    check.note("repeated_dates", quotes["time"][conflicting])
    quotes = quotes[~conflicting]
    expire_together = quotes["contract"][quotes.duplicated(["time", "expiry"], keep=False)].unique()
    if len(expire_together):
        raise VolgridError(
            f"the contracts {' and '.join(expire_together[:2])} expire together, so the data may hold "
            "several futures; name their column with `columns: {symbol: NAME}`, or pick one contract with `symbol`"
        )
    return quotes


def _expiries(quotes: pd.DataFrame) -> pd.Series:
    """Return each row's expiry as the file gives it, or else the last day of the month in the contract's name."""
    stated = quotes["expiry"] if "expiry" in quotes else pd.Series(pd.NaT, quotes.index, "datetime64[us]")
    expiries = stated.groupby(quotes["contract"]).ffill()
    codes = parse_contract_names(quotes["contract"].unique())
    undated = quotes[expiries.isna()]
    for (name, quote_year), rows in undated.groupby(["contract", undated["day"].dt.year]):
        code = codes.get(name)
        if code is None:
            raise VolgridError(
                f"the contract '{name}' has no expiry, and its name shows no month, as CLZ2012 or 2012-12 would. Name "
                "the expiries with `columns: {expiry: NAME}`, or pick one contract with `symbol`. If these are "
                "separate series, name their column with `columns: {symbol: contract}`"
            )
        # A name may give only the last digits of its year. Take the first year that ends in them, counting from the
        # year before the quote.
        delivery_year = quote_year - 1 + (int(code.year) - quote_year + 1) % 10 ** min(len(code.year), 2)
        expiries[rows.index] = pd.Timestamp(delivery_year, code.month, 1) + pd.offsets.MonthEnd()
    return expiries


def _choose_contracts(quotes: pd.DataFrame, asset: Asset) -> pd.DataFrame:
    """Return each `day`, the `contract` chosen for it, and that contract's `prior_close` on the trading day before."""
    daily = quotes.groupby(["day", "contract"], as_index=False).agg(
        close=("close", "last"), volume=("volume", "sum"), expiry=("expiry", "last")
    )
    priced = daily[daily["close"].notna()]
    priced_day_before = priced["day"].rank(method="dense").groupby(priced["contract"]).diff() == 1
    daily["prior_close"] = priced["close"].groupby(priced["contract"]).shift().where(priced_day_before)
    volume = daily["volume"].where(daily["volume"].groupby(daily["day"]).transform("sum") > 0)
    prior_volume = (
        volume.groupby(daily["contract"]).ffill(limit=MAX_VOLUME_FILL_ROWS).groupby(daily["contract"]).shift()
    )
    # Each day's contracts are sorted by these keys, in this order, and the first in that order is chosen.
    sort_keys = pd.DataFrame(
        {
            "day": daily["day"],
            "no_close": daily["close"].isna(),
            "expired": daily["expiry"] < daily["day"],
            "no_return": daily["prior_close"].isna(),
            "days_past_roll": (asset.roll_days - (daily["expiry"] - daily["day"]).dt.days).clip(lower=0),
            "minus_volume": -prior_volume.fillna(0) if asset.roll == "volume" else 0,
            "expiry": daily["expiry"],
        }
    )
    best = sort_keys.sort_values(list(sort_keys)).drop_duplicates("day").index
    return daily.loc[best, ["day", "contract", "prior_close"]]


def _refuse_negative_prices(chosen: pd.DataFrame, bars: Bars, asset: Asset) -> None:
    """Raise if a return would need a negative close, as crude oil had in April 2020, and offer an earlier roll."""
    affected = chosen[(chosen["close"] < 0) | (chosen["prior_close"] < 0)]
    if affected.empty:
        return
    first = affected.iloc[0]
    is_negative = (bars["close"] < 0) & (bars.local_time <= bars.local_time[affected["row"].max()])
    if first["close"] < 0:
        price, row = first["close"], first["row"]
    else:
        # The contract was not yet chosen when it closed below zero, but its first return starts from that close.
        price, row = first["prior_close"], int(np.flatnonzero(is_negative[: first["row"]])[-1])
    dates = bars.timestamps(is_negative & (bars.local_time >= bars.local_time[row]))
    safe_roll_days = max(int((affected["expiry"] - affected["day"]).dt.days.max()) + 1, 0)
    advice_start = "Leave"
    if safe_roll_days > asset.roll_days:
        advice_start = f"Leave each contract earlier, with {asset.offer('roll_days', safe_roll_days)}, or leave"
    text = f"{first['contract']} settled at {price:g} on {bars.date_text(row)}, and a negative price has no log return"
    advice = f"{advice_start} out the day with {asset.offer_rows('drop_rows', dates)}"
    raise VolgridError(Notice("non_positive", text, advice, tuple(dates)))


def _roll_factors(chosen: pd.DataFrame, bars: Bars, check: DataCheck) -> tuple[Floats, Floats]:
    """Return the factor for each row's prices, and an array that is 1 where the row's return is unknown.

    A roll multiplies the factor by the old contract's last close over the new contract's entry price. That is the new
    contract's close of the day before or, failing that, its open. If it has neither, the return is unknown. `chosen`
    has the quote of each row of `bars`.
    """
    priced = chosen[chosen["close"].notna()]
    if priced.empty:
        return np.ones(len(chosen)), np.zeros(len(chosen))
    is_roll = (priced["contract"] != priced["contract"].shift()).to_numpy() & (np.arange(len(priced)) > 0)
    opens = pd.Series(np.where(bars["open"] > 0, bars["open"], np.nan), chosen.index)
    entry_price = priced["prior_close"].fillna(opens)
    ratios = np.where(is_roll, previous(priced["close"].to_numpy()) / entry_price.fillna(priced["close"]), 1.0)
    check.note("rolls", priced["time"][is_roll])
    check.note("roll_without_overlap", priced["time"][is_roll & priced["prior_close"].isna()])
    check.note("last_contract", [f"{priced['contract'].iloc[-1]} at {priced['close'].iloc[-1]:.10g}"])
    factors = pd.Series(ratios.cumprod(), priced.index).reindex(chosen.index, fill_value=1.0)
    unlinked = (is_roll & entry_price.isna()).reindex(chosen.index, fill_value=False)
    return factors.to_numpy(), unlinked.to_numpy(dtype=float)
