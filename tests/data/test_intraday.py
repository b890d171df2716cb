"""Intraday bars become the right hours and trading days, across sessions, breaks and clock changes."""

import numpy as np
import pandas as pd
import pytest

from data_helpers import checked_periods, stop_of
from helpers import periods_of, read
from volgrid.io.data_check import DataCheck


def bars_at(times, log_prices, zone=None):
    return pd.DataFrame({"time": pd.DatetimeIndex(times, **{"tz": zone} if zone else {}), "close": np.exp(log_prices)})


def diffusion(days, variance=1e-4):
    """Return one-minute closes of a round-the-clock random walk with this daily variance."""
    times = pd.date_range("2024-01-01", periods=days * 1440, freq="min")
    return bars_at(times, np.random.default_rng(0).normal(0, np.sqrt(variance / 1440), len(times)).cumsum())


def test_measures_of_one_day_with_a_gap_and_a_break():
    clocks = ["09:00", "09:01", "09:02", "09:06", "11:00", "11:01"]
    bars = bars_at([f"2024-01-02 {clock}" for clock in clocks], [0, 0.01, -0.01, 0.02, 0.12, 0.11])
    day = periods_of(bars, sampling="1min").iloc[0]
    # The returns are 1, -2, 3 (across the gap) and -1 percent. The 10 percent across the break is not one.
    assert day["realized"] == pytest.approx(15e-4)
    assert (day["upside"], day["downside"]) == pytest.approx((10e-4, 5e-4))
    assert day["bipower"] == pytest.approx(np.pi / 2 * 11e-4)
    assert day["quarticity"] == pytest.approx(4 / 3 * 99e-8)


def test_sampling_takes_the_last_price_of_each_interval_from_the_first_open():
    bars = bars_at(pd.date_range("2024-01-02 09:00", periods=10, freq="min"), [9, 9, 9, 9, 2, 9, 9, 9, 9, -1])
    bars = bars.assign(close=bars["close"] ** 0.01, open=1.0)
    assert periods_of(bars)["realized"][0] == pytest.approx(0.02**2 + 0.03**2)


def test_a_session_across_midnight_and_a_clock_change():
    # Chicago's 17:00 is 23:00 UTC before 10 March 2024, and 22:00 UTC after it.
    times = pd.date_range("2024-03-07 23:00", "2024-03-12 20:59", freq="min")
    times = times[(times < "2024-03-08 22:00") | (times >= "2024-03-10 22:00")]
    check = DataCheck()
    bars = bars_at(times, 0.001 * (np.arange(len(times)) % 2), "UTC")
    days = periods_of(bars, check, session="17:00-16:00", session_timezone="America/Chicago", sampling="1min")
    assert days["time"].dt.strftime("%a %d").tolist() == ["Fri 08", "Mon 11", "Tue 12"]
    np.testing.assert_allclose(days["realized"], (23 * 60 - 1) * 1e-6)
    assert check.counts["outside_session"] == 60


def test_the_hour_that_repeats_in_autumn_is_two_hours(tmp_path):
    instants = pd.date_range("2024-11-03 04:00", periods=240, freq="min", tz="UTC")
    wall = instants.tz_convert("America/New_York").tz_localize(None)
    bars_at(wall, 0.001 * (np.arange(240) % 2)).to_csv(tmp_path / "a.csv", index=False)
    hours = periods_of(read(tmp_path / "a.csv", timezone="America/New_York")[0], period="hour", sampling="1min")
    assert hours["time"].dt.hour.tolist() == [5, 6, 7, 8]
    np.testing.assert_allclose(hours["realized"], [59e-6, 60e-6, 60e-6, 60e-6])


def test_days_follow_the_offsets_that_a_file_writes(tmp_path):
    times = pd.date_range("2020-01-13", periods=48, freq="h", tz="Australia/Sydney")
    bars_at(times[(times.hour >= 10) & (times.hour < 16)], np.arange(12) / 100).to_csv(tmp_path / "a.csv", index=False)
    days = periods_of(read(tmp_path / "a.csv")[0])
    assert (days["time"].dt.day.tolist(), days["realized"].tolist()) == ([13, 14], pytest.approx([5e-4, 5e-4]))


def test_bars_stamped_at_their_end_fall_in_the_same_periods():
    bars = diffusion(2)
    later = bars.assign(time=bars["time"] + pd.Timedelta(minutes=1))
    pd.testing.assert_frame_equal(periods_of(later, stamp="end", period="hour"), periods_of(bars, period="hour"))


def test_a_diffusion_gives_its_variance():
    means = periods_of(diffusion(120)).mean()
    assert means[["realized", "bipower"]].tolist() == pytest.approx([1e-4, 1e-4], rel=0.025)
    assert means["downside"] == pytest.approx(0.5e-4, rel=0.04)
    assert means["quarticity"] == pytest.approx(1e-8, rel=0.06)


def test_thin_and_unfinished_periods_are_dropped_and_counted():
    bars, check = diffusion(6), DataCheck()
    days = periods_of(bars.drop(index=range(2 * 1440, 2 * 1440 + 1000)).iloc[:-400], check)
    assert days["time"].dt.day.tolist() == [1, 2, 4, 5]
    assert (check.counts["thin_periods"], check.counts["unfinished_period"]) == (1, 1)


@pytest.mark.parametrize("period", ["hour", "day"])
def test_later_bars_change_no_earlier_period(period):
    bars = diffusion(8).sample(frac=0.8, random_state=0).sort_index()
    early = periods_of(bars[bars["time"] < "2024-01-05"], period=period)
    assert len(early) >= 4
    pd.testing.assert_frame_equal(early, periods_of(bars, period=period).head(len(early)), check_exact=True)


def round_the_week(zone, daily_break=False):
    """Return four weeks of hourly bars from Sunday 17:00 to Friday 17:00 in New York, across its clock change."""
    times = pd.date_range("2024-02-25 17:00", "2024-03-22 16:00", freq="h", tz="America/New_York")
    trading_day = (times.tz_localize(None) + pd.Timedelta(hours=7)).day_of_week
    times = times[(trading_day < 5) & ~(daily_break & (times.hour == 17))]
    return bars_at(times.tz_convert(zone).tz_localize(None), 0.001 * (np.arange(len(times)) % 2))


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize("daily_break", [False, True])
def test_currency_and_futures_days_end_at_their_own_break(zone, daily_break):
    days = periods_of(round_the_week(zone, daily_break).assign(volume=1.0))
    assert days["time"].tolist() == list(pd.bdate_range("2024-02-26", "2024-03-22"))
    assert set(days["volume"]) == {23 if daily_break else 24}


def test_a_day_cut_an_hour_early_is_unfinished_but_a_short_friday_is_not():
    assert periods_of(round_the_week("UTC")[:-1])["time"].iloc[-1] == pd.Timestamp("2024-03-21")
    times = pd.date_range("2024-01-01", "2024-01-27", freq="h", inclusive="left")
    times = times[(times.day_of_week < 5) & (times.hour >= 9) & (times.hour < np.where(times.day_of_week == 4, 15, 18))]
    assert len(periods_of(bars_at(times, 0.001 * (np.arange(len(times)) % 2)))) == 20


def test_filled_weekend_bars_make_no_period():
    bars = round_the_week("UTC").assign(volume=lambda table: 1.0 + table.index)
    filled = bars.set_index("time").asfreq("h").fillna({"volume": 0}).ffill().reset_index()
    pd.testing.assert_frame_equal(periods_of(filled), periods_of(bars))
    assert periods_of(filled.drop(columns="volume"))["time"].tolist() == periods_of(bars)["time"].tolist()


def test_a_bad_tick_is_named_by_the_files_own_clock():
    bars = diffusion(3).assign(time=lambda table: table["time"].dt.tz_localize("Asia/Tokyo"))
    bars.loc[2000, "close"] *= 1.1
    (rows,) = stop_of(bars).offers("drop_rows")
    assert rows == ["2024-01-02T09:20:00"]
    assert checked_periods(bars, drop_rows=rows)["realized"].max() < 1.5e-4
