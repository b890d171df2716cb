"""Time stamps, low-frequency prices on daily rows, night sessions, holidays, and event calendars that have ended."""

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars, garch_returns

import volgrid
from data_helpers import checked_periods, market, stop_of
from helpers import periods_in
from volgrid.core.times import DAY
from volgrid.data.calendar import periods_spanned


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "Australia/Sydney", "Pacific/Auckland"])
def test_daily_bars_stamped_at_different_hours_share_their_dates(zone):
    clean = pd.DataFrame({name: garch_bars(300, seed).set_index("time")["close"] for seed, name in enumerate("AB")})
    zones = {"A": zone, "B": "America/New_York"}
    stamped = [clean[name].tz_localize(local_zone).tz_convert("UTC") for name, local_zone in zones.items()]
    periods = periods_in(pd.concat(stamped, axis=1, sort=True))
    for name, expected in periods_in(clean).items():
        pd.testing.assert_frame_equal(periods[name], expected)


@pytest.mark.parametrize("hour", [16, 19, 20])
def test_an_evening_in_new_york_keeps_its_date_in_utc(hour):
    clean = garch_bars(300)[["time", "close"]]
    stamps = (clean["time"] + pd.Timedelta(hours=hour)).dt.tz_localize("America/New_York").dt.tz_convert("UTC")
    assert periods_in(clean.assign(time=stamps))["prices"]["time"].tolist() == clean["time"].tolist()


def test_a_mistyped_year_stops_and_a_simulated_future_does_not():
    bars = market("close", 300)
    assert len(checked_periods(bars.assign(time=pd.bdate_range("2090-01-02", periods=300, unit="us")))) >= 299
    bars.loc[299, "time"] = pd.Timestamp("2091-03-01")
    assert "in the future" in stop_of(bars).message


def test_prices_that_are_new_twice_a_week_or_lie_on_a_curve_stop():
    daily = market("close", 900).set_index("time")
    twice = daily[daily.index.day_of_week.isin([1, 4])]
    assert stop_of(twice.reindex(daily.index).ffill().dropna().reset_index()).offers("drop_repeats") == [True]
    curve = daily[::5].reindex(daily.index).interpolate("cubic").dropna()
    assert "interpolated" in stop_of(curve.reset_index()).message


@pytest.mark.parametrize("every", ["W-WED", "2W-FRI", "BME"])
def test_low_frequency_prices_on_daily_rows_stop_until_the_repeats_are_dropped(every):
    daily = market("close", 1500).tail(900).set_index("time")
    slow = daily.reindex(pd.date_range(daily.index[0], daily.index[-1], freq=every, name="time", unit="us"))
    filled = slow.reindex(daily.index).ffill().dropna().reset_index()
    periods = checked_periods(filled, drop_repeats=stop_of(filled).offers("drop_repeats")[0])
    pd.testing.assert_frame_equal(periods, checked_periods(slow.reset_index()))
    assert "interpolated" in stop_of(slow.reindex(daily.index).interpolate().dropna().reset_index()).message


def night_market(last_night_bar):
    """Return half-hour bars by trading day: 21:00 on the trading day before, and then 09:00 to 15:00."""
    days = pd.bdate_range("2024-01-08", periods=30, unit="us")
    night, day = (
        pd.timedelta_range("21h", last_night_bar, freq="30min"),
        pd.timedelta_range("9h", "14.5h", freq="30min"),
    )
    rows = [
        (date, start + offset)
        for date in days
        for start, offsets in ((date - pd.offsets.BDay(), night), (date, day))
        for offset in offsets
    ]
    bars = pd.DataFrame(rows, columns=["day", "time"])
    bars["close"] = 100 * np.exp(np.random.default_rng(0).normal(0, 0.002, len(bars)).cumsum())
    return bars.assign(open=bars["close"].shift().fillna(100))


@pytest.mark.parametrize("last_night_bar", ["22.5h", "26h"])
@pytest.mark.parametrize("stamps", ["true", "true, with a session", "trading day"])
def test_a_night_session_belongs_to_the_next_trading_day(stamps, last_night_bar):
    bars = night_market(last_night_bar)
    prices = bars[["time", "open", "close"]]
    if stamps == "trading day":
        prices = prices.assign(time=bars["day"] + (bars["time"] - bars["time"].dt.normalize())).sort_values("time")
    periods = periods_in(prices, **({"session": "21:00-15:00"} if "session" in stamps else {}))["prices"].set_index(
        "time"
    )
    by_day = bars.assign(square=np.log(bars["close"] / bars["open"]) ** 2).groupby("day")
    assert periods.index.tolist() == list(by_day.groups)
    np.testing.assert_allclose(periods[["close", "realized"]], by_day.agg({"close": "last", "square": "sum"}))


@pytest.mark.parametrize("error", [0.92, 0.97, 1.05])
def test_a_close_that_the_next_open_reverses_is_named_although_its_range_agrees(error):
    bars = night_market("22.5h")[["time", "open", "close"]]
    bars.loc[200, "close"] *= error
    bars = bars.assign(high=bars[["open", "close"]].max(axis=1), low=bars[["open", "close"]].min(axis=1))
    assert stop_of(bars).offers("drop_rows") == [[bars["time"][200].isoformat()]]


@pytest.mark.parametrize("typos", [[(200, "close"), (201, "open")], [(200, "open")], [(-1, "close")]])
def test_an_intraday_typo_is_named_wherever_it_was_copied(typos):
    bars = night_market("22.5h")[["time", "open", "close"]]
    for row, name in typos:
        bars.loc[bars.index[row], name] *= 0.92
    bars = bars.assign(high=bars[["open", "close"]].max(axis=1), low=bars[["open", "close"]].min(axis=1))
    assert stop_of(bars).offers("drop_rows") == [[bars["time"].iloc[row].isoformat() for row, _ in typos]]


def test_a_week_without_rows_is_a_holiday_only_if_it_comes_every_year():
    days = pd.bdate_range("2019-01-01", "2021-12-31")
    closed = [pd.bdate_range(start, periods=6) for start in ("2019-02-04", "2020-01-24", "2021-02-11", "2021-07-05")]
    days = days.difference(np.concatenate(closed))
    assert days[periods_spanned(days.to_numpy(), DAY) > 1].strftime("%Y-%m").tolist() == ["2019-02", "2021-07"]


def test_a_calendar_that_has_ended_is_named_and_its_spacing_continues():
    returns, days = garch_returns(1500, 0, 0, 0)[0], pd.bdate_range("2015-01-01", periods=1500)
    returns[40::63] = 0.08 * np.resize([1, -1], len(returns[40::63]))
    prices = pd.Series(100 * np.exp(returns.cumsum()), days)

    def outlook(last, events):
        calendar = pd.DataFrame({"date": days[40::63][:events]})
        return volgrid.forecast(prices[: last + 1], events=[{"name": "e", "path": calendar}], horizons=[1]).iloc[0]

    due = 40 + 63 * 22
    before, between = outlook(due - 1, 21), outlook(due - 30, 21)
    assert f"end on {days[due - 126]:%F}" in before["warnings"]
    assert before["volatility"] > 1.6 * between["volatility"]
    assert between["volatility"] == pytest.approx(0.01 * np.sqrt(260), rel=0.25)
    # Events that are not yet known change nothing, whether the calendar has them or has ended.
    assert outlook(due - 30, 22)["volatility"] == pytest.approx(outlook(due - 30, 24)["volatility"], rel=1e-12)
