"""Filled weekends, halts, gaps and an unfinished last row do not pass for calm periods."""

import numpy as np
import pandas as pd
import pytest

from data_helpers import LAYOUTS, Stop, checked_periods, kinds_and_dates, market, stop_from, stop_of, warnings_of
from helpers import periods_of, series_of
from volgrid.data.calendar import periods_per_year
from volgrid.io.data_check import DataCheck


def filled(table, times):
    """Add flat rows without volume at the times that the table lacks."""
    table = table.set_index("time").reindex(times)
    close = table["close"].ffill()
    table = table.fillna({"open": close, "high": close, "low": close, "volume": 0})
    return table.ffill().rename_axis("time").reset_index()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("copied", [False, True])
def test_filled_weekends_and_holidays_change_nothing(layout, copied):
    truth = market(layout).drop(index=[40, 73, 149]).reset_index(drop=True)
    days = pd.date_range("2001-01-01", "2001-10-07")
    table = truth.set_index("time").reindex(days).ffill().reset_index(names="time") if copied else filled(truth, days)
    pd.testing.assert_frame_equal(checked_periods(table), checked_periods(truth))
    assert warnings_of(table) == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_halt_at_the_end_is_dropped_with_a_warning(layout):
    table = filled(market(layout), pd.bdate_range("2001-01-01", periods=220))
    # One unchanged close proves nothing.
    assert len(checked_periods(table)) == (201 if layout == "close" else 200)
    assert warnings_of(table)[0].kind == "no_trading"


def test_unchanged_days_of_a_trading_market_are_kept():
    coarse = market("close", 600).assign(close=lambda bars: bars["close"].round())
    assert len(checked_periods(coarse)) > 590
    table = filled(market(), pd.bdate_range("2001-01-01", periods=210)).assign(volume=np.arange(210.0) + 1000)
    assert len(checked_periods(table, keep_rows=table["time"].iloc[-1])) == 210
    assert len(checked_periods(market().assign(time=pd.date_range("2001-01-01", periods=200), volume=0.0))) == 200


@pytest.mark.parametrize(("frequency", "lost", "per_year"), [("B", 260, 260), ("D", 8, 365), ("W", 30, 52)])
def test_a_gap_is_not_one_period_and_leaves_the_year_alone(frequency, lost, per_year):
    table = market("close", 600).assign(time=pd.date_range("2001-01-01", periods=600, freq=frequency))
    periods = checked_periods(table.drop(index=range(200, 200 + lost)))
    across = np.log(table["close"][200 + lost] / table["close"][199])
    assert periods["return"][200] == pytest.approx(across / np.sqrt(lost + 1), rel=0.02)
    series = series_of(periods, "close")
    assert series["time"][~series["observed"]].tolist() == [table["time"][200 + lost]]
    assert periods_per_year(periods["time"]) == per_year


@pytest.mark.parametrize("weekly", [slice(None, 100), slice(300, None)])
def test_a_change_of_frequency_stops(weekly):
    table = market("ohlc", 400)
    part = table[weekly]
    table = table.drop(index=part.index[part["time"].dt.day_of_week < 4])
    stop = stop_of(table)
    years = {periods_per_year(checked_periods(table, **{key: stop.offers(key)[0]})["time"]) for key in ("start", "end")}
    assert years == {52, 260}


@pytest.mark.parametrize(("value", "rows"), [(-0.2, 1), (-0.2, 4), (np.nan, 10), (0, 10)])
def test_no_usable_close_at_the_end_stops(value, rows):
    table = market("close")
    table.loc[200 - rows :, "close"] = value
    assert len(checked_periods(table, end=stop_of(table).offers("end")[0])) == 200 - rows


def test_one_blank_last_close_gives_a_warning():
    table = market()
    table.loc[199, "close"] = np.nan
    warning = warnings_of(table)[0]
    assert kinds_and_dates([warning]) == [("missing_close", ["2001-10-05"])]
    assert "starts from 2001-10-04" in warning.text


@pytest.mark.parametrize("as_close", [False, True])
def test_ranges_that_end_early_stop_the_range_estimators(as_close):
    table = market("ohlc")
    for name in ("open", "high", "low"):
        table.loc[170:, name] = table["close"] if as_close else np.nan
    assert len(series_of(checked_periods(table), "close")) == 199
    stop = stop_from(series_of, checked_periods(table), "parkinson")
    assert stop.kinds == ["missing_values"]
    assert series_of(checked_periods(table, end=stop.offers("end")[0]), "parkinson")["observed"].all()


@pytest.mark.parametrize("layout", ["ohlc", "ohlcv", "close_volume"])
def test_a_last_row_from_the_first_minutes_is_left_out(layout):
    table = market()
    table.loc[199, ["open", "high", "low", "close"]] = table["close"][198] * np.array([1, 1.0003, 0.9999, 1.0002])
    table.loc[199, "volume"] = 20_000
    table = table[LAYOUTS[layout]]
    [warning] = warnings_of(table)
    assert str(warning).startswith("The period of 2001-10-05 looks unfinished, so the forecast starts from 2001-10-04.")
    assert len(checked_periods(table, keep_rows=Stop((warning,)).offers("keep_rows")[0])) == 200


def test_a_row_dated_today_is_left_out_if_calm_and_named_if_not():
    table = market("close").assign(time=pd.date_range(end=pd.Timestamp.now().normalize(), periods=200))
    table.loc[199, "close"] = table["close"][198] * 1.0001
    assert len(checked_periods(table)) == 199
    table.loc[199, "close"] *= 1.04
    assert len(checked_periods(table)) == 200
    assert warnings_of(table)[0].kind == "possibly_unfinished"


def test_the_sundays_of_a_file_dated_a_day_early_are_reported():
    table, check = market().assign(time=lambda bars: bars["time"] - pd.Timedelta(days=1)), DataCheck()
    periods_of(table, check)
    assert check.counts["weekend_rows"] == 40


@pytest.mark.parametrize("layout", ["close", "ohlcv"])
@pytest.mark.parametrize("method", ["interpolate", "bfill"])
def test_weekends_made_from_monday_stop_until_they_are_dropped(layout, method):
    table = getattr(market(layout).set_index("time").asfreq("D"), method)().reset_index()
    assert stop_of(table).offers("drop_weekends") == [True]
    pd.testing.assert_frame_equal(checked_periods(table, drop_weekends=True), checked_periods(market(layout)))
