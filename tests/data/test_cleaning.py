"""The data check as a whole: its audit counts, splits, units of returns and measures, and repeated dates."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars

from data_helpers import PRICES, checked_periods, kinds_and_dates, stop_from, stop_of
from helpers import OHLC, asset, load_periods, periods_of, series_of
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import usable_estimators
from volgrid.io.data_check import DataCheck


def with_split(ratio):
    """Return unadjusted bars with a split on 2001-05-21, which is row 100."""
    bars = garch_bars(200)[OHLC]
    bars.loc[:99, PRICES] *= ratio
    return bars


def test_the_audit_counts_each_defect():
    bars = garch_bars(200)[OHLC]
    bars.loc[[10, 11], "close"] = bars["high"] * 1.001
    bars.loc[20, PRICES] = bars.loc[19, "close"]
    bars["volume"] = np.arange(200.0) + 1000
    bars.loc[30, "close"] = -1
    bars.loc[40, "low"] = np.nan
    bars.loc[4, "time"] += pd.Timedelta(days=1)
    check = DataCheck()
    periods = periods_of(bars.drop(index=range(60, 70)), check)
    once = ["zero_range", "zero_return", "stale_open", "non_positive", "missing_close", "missing_open_high_low"]
    expected = dict.fromkeys([*once, "gaps", "long_gaps", "weekend_rows"], 1) | {"close_outside_range": 2}
    assert {rule: count for rule, count in check.counts.items() if count} == expected
    assert check.findings["close_outside_range"] == list(pd.to_datetime(["2001-01-15", "2001-01-16"]))
    assert periods["high"][10] == periods["close"][10]
    assert len(periods) == 189


@pytest.mark.parametrize("ratio", [1.5, 2, 7, 0.1])
def test_a_split_stops_the_run_until_it_is_settled(tmp_path, ratio):
    with_split(ratio).to_csv(tmp_path / "a.csv", index=False)
    path, expected = str(tmp_path / "a.csv"), periods_of(with_split(1))["return"]
    stop = stop_from(load_periods, asset(path=path))
    assert kinds_and_dates(stop.notices) == [("likely_splits", ["2001-05-21"])]
    assert {date(2001, 5, 21): ratio} in stop.offers("splits")
    np.testing.assert_allclose(load_periods(asset(path=path, splits={"2001-05-21": ratio}))[0]["return"], expected)
    confirmed = load_periods(asset(path=path, splits={"2001-05-21": 1}))[0]
    assert confirmed["return"][100] == pytest.approx(expected[100] - np.log(ratio))


def test_a_split_that_did_not_happen_is_refused():
    with pytest.raises(VolgridError, match="already adjusted"):
        periods_of(with_split(1), splits={"2001-05-21": 2})


def test_a_wrong_ratio_or_an_unadjusted_adjusted_close_does_not_hide_a_split():
    bars = with_split(4)
    for table, settings in ((bars, {"splits": {"2001-05-21": 2}}), (bars.assign(adj_close=bars["close"]), {})):
        check = DataCheck()
        periods_of(table, check, **settings)
        assert check.stops[0].kind == "likely_splits"


def test_a_crash_that_traded_within_the_day_is_no_split():
    bars, check = with_split(2), DataCheck()
    bars.loc[100, ["open", "high"]] = bars.loc[99, "close"]
    periods_of(bars, check)
    assert not check.stops


def test_an_adjusted_close_adjusts_all_four_prices():
    truth = with_split(1)
    np.testing.assert_allclose(periods_of(with_split(4).assign(adj_close=truth["close"]))[PRICES], truth[PRICES])


def test_start_and_end_are_inclusive():
    assert len(periods_of(garch_bars(50), start="2001-01-02", end="2001-01-05")) == 4


def test_units_of_a_realized_measure():
    bars = garch_bars(300)[[*OHLC, "realized"]]
    percent = bars.assign(realized=100 * np.sqrt(bars["realized"]))
    np.testing.assert_allclose(periods_of(percent, realized_units="percent_volatility")["realized"], bars["realized"])
    with pytest.raises(VolgridError, match="realized_units"):
        periods_of(percent)


def test_a_file_of_returns_needs_no_prices():
    returns = pd.DataFrame({"time": pd.bdate_range("2020-01-01", periods=3), "return": [1.0, -2.0, 0.5]})
    assert periods_of(returns, return_units="percent_log")["return"].tolist() == [0.01, -0.02, 0.005]


def test_calm_returns_in_percent_are_not_taken_for_volatile_ones():
    returns = pd.DataFrame({"time": pd.bdate_range("2020-01-01", periods=100), "return": np.resize([0.2, -0.1], 100)})
    assert stop_of(returns).offers("return_units") == ["percent_log", "log", "percent_simple", "simple"]
    assert periods_of(returns, return_units="percent_log")["return"][0] == 0.002
    assert periods_of(returns, return_units="log")["return"][0] == 0.2


def test_returns_read_as_closes_are_named():
    table = pd.DataFrame({"time": pd.bdate_range("2020-01-01", periods=40), "close": np.resize([0.01, -0.01], 40)})
    stop = stop_of(table, columns={"time": "Day", "close": "P&L, net"})
    assert "look like returns" in stop.message
    assert checked_periods(table, return_units=stop.offers("return_units")[0])["return"][1] == pytest.approx(
        np.log(0.99)
    )


def test_measures_need_no_prices_but_plausible_units():
    truth = garch_bars(100)[["time", "realized"]]
    percent = truth.assign(realized=1e4 * truth["realized"])
    assert stop_of(percent).offers("realized_units")[0] == "percent_variance"
    periods = checked_periods(percent, realized_units="percent_variance")
    assert "return" not in periods
    np.testing.assert_allclose(series_of(periods, "realized")["variance"], truth["realized"])
    assert "realized_units" in stop_of(truth, realized_units="percent_variance").message


def test_a_measure_may_start_late():
    bars = garch_bars(100)
    bars.loc[:69, "realized"] = np.nan
    assert "realized" in usable_estimators(checked_periods(bars))
    assert len(series_of(checked_periods(bars), "realized")) == 30


@pytest.mark.parametrize(("columns", "row"), [(["time", "realized"], 99), ([*OHLC, "realized"], 50)])
def test_a_spike_in_a_measure_stops_the_run(columns, row):
    bars = garch_bars(100)[columns]
    bars.loc[row, "realized"] *= 500
    assert stop_of(bars).offers("drop_rows") == [[bars["time"][row].date()]]


def test_repeated_dates_stop_only_inside_the_span_and_a_setting_chooses():
    bars = garch_bars(30)[["time", "close"]]
    conflicting = bars.loc[[5]].assign(close=bars["close"][5] + 0.5)
    table = pd.concat([bars, conflicting]).sort_values("time", kind="stable")
    assert stop_of(table).offers("repeated_dates") == ["last", "first"]
    assert checked_periods(table, repeated_dates="first")["close"][5] == bars["close"][5]
    assert checked_periods(table, repeated_dates="last")["close"][5] == bars["close"][5] + 0.5
    assert len(checked_periods(table, start="2001-01-09")) == 24
