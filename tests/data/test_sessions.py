"""Exchange calendars: holidays, half days, open sessions and the sessions before an event."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars

from data_helpers import checked_periods, kinds_and_dates, warnings_of
from helpers import OHLC
from volgrid.api.arguments import prepare
from volgrid.core.times import DAY
from volgrid.data import sessions
from volgrid.data.calendar import periods_spanned
from volgrid.data.events import event_marks
from volgrid.data.sessions import closing_group, sessions_of
from volgrid.data.staleness import stale_assets
from volgrid.portfolio.tables.valuation import Valuation


def days_of(market, first, last):
    return pd.DatetimeIndex(sessions_of(market).between(np.datetime64(first) - 1, np.datetime64(last))).as_unit("us")


def bars_on(days, seed=0):
    return garch_bars(len(days), seed)[OHLC].assign(time=days)


@contextmanager
def frozen_clock(moment):
    """Freeze the clock at this time, in UTC."""
    time = pd.Timestamp(moment)
    with mock.patch.object(sessions, "_clock", return_value=(np.datetime64(time.date()), time.to_datetime64())):
        yield


def test_the_names_of_one_exchange_share_its_calendar():
    assert {closing_group(name) for name in ("us", "US", "nyse", "XNYS", "NASDAQ")} == {"XNYS"}
    assert closing_group("my desk") == "my desk"
    assert len(days_of("us", "2023-01-01", "2023-12-31")) == 250


def test_a_long_holiday_is_one_period_and_missing_sessions_are_not():
    days = days_of("XTKS", "2019-01-01", "2019-12-31")
    days = days.drop(pd.to_datetime(["2019-06-12", "2019-09-03", "2019-09-04", "2019-09-05"]))
    for market, gaps in (("XTKS", {"2019-09-06": 4}), (None, {"2019-05-07": pytest.approx(7.3, abs=0.3)})):
        spanned = pd.Series(periods_spanned(days.to_numpy(), DAY, market), days.strftime("%F"))
        assert spanned[spanned > 1].to_dict() == gaps


def test_rows_on_holidays_and_outside_the_calendars_years_do_not_stop_an_asset():
    bars = bars_on(pd.bdate_range("1996-01-01", periods=600))
    pd.testing.assert_frame_equal(checked_periods(bars, market="XTKS"), checked_periods(bars))


def test_an_event_after_a_holiday_is_counted_in_sessions():
    times = pd.Series(days_of("us", "2023-09-01", "2023-11-22"))
    events = pd.DataFrame({"date": [pd.Timestamp("2023-11-24")], "known_from": [pd.Timestamp("2023-11-01")]})
    assert [event_marks(events, times, market)[-1] for market in ("us", None)] == [1 << 1, 1 << 2]


@pytest.mark.parametrize(("utc_time", "last"), [("2024-06-28 19:59", "2024-06-27"), ("2024-06-28 20:01", "2024-06-28")])
def test_todays_row_counts_once_its_session_has_closed(utc_time, last):
    with frozen_clock(utc_time):
        assert checked_periods(bars_on(days_of("us", "2024-01-01", "2024-06-28")), market="us")["time"].iloc[
            -1
        ] == pd.Timestamp(last)


def test_a_portfolio_waits_for_its_last_market_to_close():
    markets = {"US": ("us", "2024-06-27"), "JP": ("XTKS", "2024-06-28")}
    prices = pd.concat(
        bars_on(days_of(market, "2023-01-01", last)).assign(symbol=name) for name, (market, last) in markets.items()
    )
    settings = {"overrides": {name: {"market": market} for name, (market, _) in markets.items()}}
    for utc_time, origin, stale in (("2024-06-28 11:00", "2024-06-27", []), ("2024-06-28 21:00", "2024-06-28", ["US"])):
        with frozen_clock(utc_time):
            data = prepare(prices, settings | {"portfolios": [{"name": "book", "weights": "equal"}]}).data
            assert Valuation(data.portfolios["book"], data, data.returns).origin == pd.Timestamp(origin)
            assert list(stale_assets(data.assets, sessions.AsOf(is_update=True))) == stale


def half_day(fall):
    """Return half-hour bars up to the early close after Thanksgiving."""
    days = days_of("us", "2023-08-01", "2023-11-24")
    times = pd.DatetimeIndex([day + pd.Timedelta(minutes=570 + 30 * bar) for day in days for bar in range(13)])[:-6]
    returns = np.random.default_rng(0).normal(0, 0.002, len(times))
    returns[-7:] -= fall / 7
    return pd.DataFrame({"time": times, "close": 100 * np.exp(returns.cumsum())})


@pytest.mark.parametrize(
    ("fall", "settings", "last"),
    [(0, {}, 22), (0, {"market": "us"}, 24), (0, {"keep_rows": "2023-11-24"}, 24), (0.05, {}, 24)],
)
def test_a_half_day_is_kept_by_its_calendar_a_setting_or_a_large_move(fall, settings, last):
    assert checked_periods(half_day(fall), **settings)["time"].iloc[-1].day == last


def test_a_missing_session_among_the_last_rows_is_named():
    bars = bars_on(days_of("us", "2024-01-01", "2024-06-28"))
    warnings = warnings_of(bars[bars["time"] != "2024-06-25"], market="us")
    assert kinds_and_dates(warnings)[0] == ("missing_sessions", ["2024-06-26"])
