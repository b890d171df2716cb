"""A predictor's value reaches an asset only once it could have been published."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars

from data_helpers import stop_from
from helpers import OHLC, asset
from volgrid.core.errors import VolgridError
from volgrid.data.periods import check_asset
from volgrid.io.data_check import DataCheck

DAYS = ["2001-01-02", "2001-01-03", "2001-01-05", "2001-01-08"]


def joined(bars, times, values=None, period="day", **settings):
    """Return the predictor as each period sees it. Its values count from 1 unless they are given."""
    table = pd.DataFrame({"time": pd.to_datetime(times), "close": values or np.arange(1.0, len(times) + 1)})
    source = asset(period=period, predictors=[{"name": "x", "log": False, **settings}])
    return check_asset(bars, source, DataCheck(), {"x": table}).periods_or_raise().set_index("time")["x_x"]


@pytest.mark.parametrize(
    ("lag", "expected"),
    [(None, [np.nan, np.nan, 2, 3, 3]), (0, [np.nan, 2, 3, 3, 5]), (1, [np.nan, np.nan, 2, 2, 3])],
)
def test_a_daily_value_counts_from_the_next_date_unless_they_close_together(lag, expected):
    np.testing.assert_array_equal(joined(garch_bars(5), DAYS, [2, 3, 5, 8], lag=lag), expected)


@pytest.mark.parametrize(
    ("frequency", "first", "known"),
    [
        ("7D", "2000-12-31", "2001-01-08"),
        ("7D", "2001-01-01", "2001-01-08"),
        ("7D", "2001-01-05", "2001-01-08"),
        ("MS", "2001-01-01", "2001-03-01"),
        ("BME", "2001-01-31", "2001-03-01"),
        ("QS", "2001-01-01", "2001-07-02"),
    ],
)
def test_a_week_counts_once_it_has_ended_and_a_month_after_the_next(frequency, first, known):
    values = joined(garch_bars(200), pd.date_range(first, periods=30, freq=frequency))
    assert (values.first_valid_index(), values[known]) == (pd.Timestamp(known), 1)


def test_lag_zero_does_not_make_a_week_known_on_its_monday():
    values = joined(garch_bars(30), pd.date_range("2001-01-01", periods=9, freq="7D"), lag=0)
    assert values[:"2001-01-04"].isna().all()


def test_an_hour_does_not_know_its_own_days_predictor():
    bars = garch_bars(96)[OHLC].assign(time=pd.date_range("2001-01-03", periods=96, freq="30min"))
    values = joined(bars, DAYS, [2, 3, 5, 8], period="hour")
    assert values[["2001-01-03 23:00", "2001-01-04 01:00"]].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("times", "settings", "message"),
    [(DAYS, {}, "no recent value"), (DAYS, {"lag": 10**12}, "lag"), ([*DAYS, DAYS[-1]], {}, "repeated_dates")],
)
def test_a_stale_predictor_a_huge_lag_and_repeated_dates_are_refused(times, settings, message):
    with pytest.raises(VolgridError, match=message):
        joined(garch_bars(50), times, **settings)


@pytest.mark.parametrize(("settings", "value"), [({"market": "us"}, 2), ({"market": "jp"}, 1), ({}, 1)])
def test_a_predictor_of_the_assets_own_market_closes_with_it(settings, value):
    table = pd.DataFrame({"time": pd.to_datetime(DAYS), "close": [1.0, 2, 3, 4]})
    source = asset(market="us", predictors=[{"name": "x", "log": False, **settings}])
    assert check_asset(garch_bars(5), source, DataCheck(), {"x": table}).periods_or_raise()["x_x"][2] == value


@pytest.mark.parametrize(
    ("settings", "known"),
    [({"stamp": "end"}, "2001-03-01"), ({"market": "us"}, "2001-03-01"), ({"lag": 0}, "2001-01-31")],
)
def test_only_lag_says_that_a_monthly_figure_is_published_sooner(settings, known):
    table = pd.DataFrame({"time": pd.date_range("2001-01-31", periods=9, freq="ME"), "close": 1.0})
    source = asset(market="us", predictors=[{"name": "x", **settings}])
    periods = check_asset(garch_bars(99), source, DataCheck(), {"x": table}).periods_or_raise()
    assert periods.set_index("time")["x_x"].first_valid_index() == pd.Timestamp(known)


def test_a_bad_print_in_a_predictor_stops_until_it_is_dropped():
    bars, other = garch_bars(100), garch_bars(100, 1)
    values = (other["close"] * np.where(other.index == 50, 0.2, 1)).tolist()
    assert stop_from(joined, bars, other["time"], values, log=True).offers("drop_rows") == [[date(2001, 3, 12)]]
    dropped = joined(bars, other["time"], values, log=True, drop_rows=["2001-03-12"])
    assert dropped.iloc[51] == np.log(other["close"][49])
