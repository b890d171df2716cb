"""Turn a parsed table into bars. No step changes a return or a range by what comes after it."""

from datetime import datetime

import numpy as np
import pandas as pd

from volgrid.data.asset import Asset
from volgrid.errors import VolgridError
from volgrid.io.check import DataCheck
from volgrid.io.names import MEASURES, PRICES
from volgrid.times import is_intraday, show_time, step

SPLIT_FACTOR = 1.8
SPLIT_SIGMAS = 6


def wall_clock(table: pd.DataFrame) -> pd.Series:
    """The times as the file's own clock shows them."""
    return table["time"].dt.tz_localize(None) + table.get("utc_offset", pd.Timedelta(0))


def clean(table: pd.DataFrame, asset: Asset, check: DataCheck) -> pd.DataFrame:
    bars = table[wall_clock(table).between(asset.start or datetime.min, asset.end or datetime.max)].copy()
    if bars.empty:
        raise VolgridError(
            f"no row lies between `start` and `end`; the file covers {show_time(table['time'].iloc[0])} to "
            f"{show_time(table['time'].iloc[-1])}"
        )
    if "return" in bars:
        bars["return"] /= 100 if asset.return_units == "percent_log" else 1
        if bars["return"].std() > 0.3:
            raise VolgridError("the returns are too large to be log returns; set `return_units: percent_log`")
        if "close" not in bars:
            bars["close"] = np.exp(bars["return"].cumsum())
    bars = _drop_missing(bars, check)
    prices = [name for name in PRICES if name in bars]
    if "adj_close" in bars:
        factor = bars.pop("adj_close") / bars["close"]
        check.note("adjusted", bars.loc[factor != 1, "time"])
        bars[prices] = bars[prices].mul(factor, axis=0)
    confirmed = _apply_splits(bars, prices, asset, check)
    # An adjusted close that always equals the close vouches for nothing.
    if not check.counts.get("adjusted"):
        _find_splits(bars, confirmed, check)
    _find_suspects(bars, check)
    if "high" in bars and "low" in bars:
        known = bars["high"].notna() & bars["low"].notna()
        bars["high"], bars["low"] = bars[prices].max(axis=1).where(known), bars[prices].min(axis=1).where(known)
    return _measures_as_variances(bars, asset, check)


def _drop_missing(bars: pd.DataFrame, check: DataCheck) -> pd.DataFrame:
    prices = [name for name in (*PRICES, "adj_close") if name in bars]
    closes = [name for name in ("close", "adj_close") if name in bars]
    check.note("non_positive", bars.loc[(bars[prices] <= 0).any(axis=1), "time"])
    bars[prices] = bars[prices].where(bars[prices] > 0)
    missing = bars[closes].isna().any(axis=1)
    if missing.all():
        raise VolgridError(f"no row has a positive {' and '.join(closes)}; name the right column with `columns`")
    check.note("missing_close", bars.loc[missing, "time"])
    bars = bars[~missing].reset_index(drop=True)
    if len(prices) > len(closes):
        check.note("missing_open_high_low", bars.loc[bars[prices].isna().any(axis=1), "time"])
    return bars


def _apply_splits(bars: pd.DataFrame, prices: list[str], asset: Asset, check: DataCheck) -> list[int]:
    """Divide the prices before each given split by its ratio. Returns the rows whose move is confirmed as real."""
    confirmed = []
    for date, ratio in asset.splits.items():
        row = int((wall_clock(bars) < date).sum())
        if not 0 < row < len(bars):
            continue
        fall = bars["close"][row - 1] / bars["close"][row]
        if abs(np.log(fall / ratio)) > abs(np.log(fall)):
            raise VolgridError(
                f"`splits` gives {ratio:g} for {date:%Y-%m-%d}, but the price was divided by {fall:.3g} then; "
                "check the date, or remove the entry if the prices are already adjusted"
            )
        bars.loc[: row - 1, prices] /= ratio
        if ratio == 1:
            confirmed.append(row)
        else:
            check.note("splits", [bars["time"][row]])
    return confirmed


def _find_splits(bars: pd.DataFrame, confirmed: list[int], check: DataCheck) -> None:
    returns = np.log(bars["close"]).diff()
    size = returns.abs()
    like_split = (size >= np.log(SPLIT_FACTOR)) | ((returns + np.log(1.5)).abs() < 0.04)
    usual = size.rolling(60, min_periods=5).median().shift().fillna(0) * 1.5
    traded = np.log(bars["high"] / bars["low"]) > size / 2 if {"high", "low"} <= set(bars) else False
    likely = bars.index[like_split & (size > SPLIT_SIGMAS * usual) & ~np.asarray(traded)].difference(confirmed)
    check.note("likely_splits", bars["time"][likely])
    for row in likely[:5]:
        time, before, after = bars["time"][row], bars["close"][row - 1], bars["close"][row]
        factor = round(2 * np.exp(size[row])) / 2 if size[row] < np.log(SPLIT_FACTOR) else round(np.exp(size[row]))
        when = f"{time:%Y-%m-%d}" if time == time.normalize() else f"{time:%Y-%m-%d %H:%M:%S}"
        check.blockers.append(
            f"likely split on {when}: the close goes from {before:g} to {after:g}. Give its ratio with "
            f"`splits: {{{when}: {factor if after < before else 1 / factor:.6g}}}`, "
            "or confirm the move with a ratio of 1"
            + (" (this is after the splits already given, so check those)" if "splits" in check.counts else "")
        )


def _find_suspects(bars: pd.DataFrame, check: DataCheck) -> None:
    time, previous = bars["time"], bars["close"].shift()
    if "high" in bars and "low" in bars:
        for name in {"close", "open"} & set(bars):
            check.note(f"{name}_outside_range", time[(bars[name] > bars["high"]) | (bars[name] < bars["low"])])
        if len(bars) > 20 and 2 * check.counts["close_outside_range"] > len(bars):
            check.blockers.append(
                "most closes lie outside high-low; check `columns`, or whether only some are adjusted"
            )
        check.note("zero_range", time[bars["high"] == bars["low"]])
    check.note("zero_return", time[bars["close"] == previous])
    check.note("gaps", time[time.diff() > max(pd.Timedelta(days=5), 3 * step(time))])
    if not is_intraday(time):
        weekend = time.dt.day_of_week >= 5
        check.note("weekend_rows", time[weekend & (weekend.mean() < 0.05)])
        if "open" in bars:
            check.note("stale_open", time[bars["open"] == previous])


def _measures_as_variances(bars: pd.DataFrame, asset: Asset, check: DataCheck) -> pd.DataFrame:
    unit = 100.0 if asset.realized_units.startswith("percent") else 1.0
    for name in set(MEASURES) & set(bars):
        values = bars[name].where(bars[name] >= 0)
        values = values**2 if asset.realized_units.endswith("volatility") and name != "quarticity" else values
        bars[name] = values / unit ** (4 if name == "quarticity" else 2)
    if "realized" in bars:
        check.note("missing_measure", bars.loc[bars["realized"].isna(), "time"])
        ratio = bars["realized"].mean() / (np.log(bars["close"]).diff() ** 2).mean()
        if ratio < 0.05 or ratio > 10:
            raise VolgridError(
                f"the realized measure averages {ratio:.3g} times the squared return; set `realized_units` to "
                "variance, percent_variance, volatility or percent_volatility (per period, not annualised)"
            )
        if "downside" in bars and "upside" not in bars:
            bars["upside"] = (bars["realized"] - bars["downside"]).clip(lower=0)
    return bars
