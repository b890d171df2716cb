"""Typos, changes of unit and missed splits are repaired or stop the asset, and the offered setting settles them."""

import numpy as np
import pandas as pd
import pytest

from data_helpers import LAYOUTS, PRICES, checked_periods, kinds_and_dates, market, stop_of, warnings_of


def scaled(table, rows, factor):
    """Return a copy in which all the prices of these rows are multiplied by the factor."""
    table = table.copy()
    table.loc[rows, table.columns.intersection([*PRICES, "adj_close"])] *= factor
    return table


@pytest.mark.parametrize("layout", LAYOUTS)
def test_clean_data_give_no_warning(layout):
    assert warnings_of(market(layout)) == []


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("rows", "factor"), [([0], 100), ([90], 0.75), ([90, 91, 92], 0.01), ([199], 1000)])
def test_rows_in_another_unit_stop_and_the_advice_settles_it(layout, rows, factor):
    table = scaled(market(layout), rows, factor)
    (advised,) = stop_of(table).offers("drop_rows")
    assert advised == table["time"][rows].dt.date.tolist()
    np.testing.assert_allclose(
        checked_periods(table, drop_rows=advised)["close"], checked_periods(market(layout))["close"].drop(rows)
    )


def test_a_typo_is_not_called_a_split_and_can_be_confirmed():
    table = scaled(market("close"), [50], 0.02)
    stop = stop_of(table)
    assert stop.kinds == ["doubtful_rows"]
    assert "split" not in stop.message
    assert len(checked_periods(table, keep_rows=stop.offers("keep_rows")[0])) == 200


def test_every_likely_split_is_listed_and_one_setting_accepts_them_as_real():
    table = market("close", 400)
    for number, row in enumerate(range(50, 400, 50)):
        table = scaled(table, slice(row, None), 2 if number % 2 else 0.5)
    stop = stop_of(table, splits={"2001-03-12": 2})
    real, split = stop.offers("splits")
    assert (list(real.values()), list(split.values())) == ([2, *[1] * 6], [2, 0.5, 2, 0.5, 2, 0.5, 2])
    np.testing.assert_allclose(
        checked_periods(table, splits=split)["return"], checked_periods(market("close", 400))["return"]
    )
    assert checked_periods(table, has_splits=stop.offers("has_splits")[0])["return"].min() < -0.6


def test_a_change_of_unit_stops_even_an_asset_without_splits():
    stop = stop_of(scaled(market("yahoo"), slice(100, None), 0.01), has_splits=False)
    assert list(stop.offers("splits")[-1].values()) == [100]


def test_a_crash_with_a_wide_range_and_heavy_volume_is_real():
    table = scaled(market(), slice(100, None), 2 / 3)
    assert stop_of(table).kinds == ["likely_splits"]
    table.loc[100, ["high", "low", "volume"]] *= [1.03, 0.97, 6]
    assert checked_periods(table)["return"][100] < -0.35


@pytest.mark.parametrize("column", ["open", "high", "low"])
@pytest.mark.parametrize("factor", [0.01, 0.8, 1.25, 100])
def test_a_bad_open_high_or_low_is_discarded_and_named(column, factor):
    table = market()
    table.loc[199, column] *= factor
    periods = checked_periods(table)
    assert np.isnan(periods[column][199])
    np.testing.assert_array_equal(periods["return"], checked_periods(market())["return"])
    rule = "bad_open" if column == "open" else "bad_high_low"
    assert kinds_and_dates(warnings_of(table)) == [(rule, ["2001-10-05"])]


def test_a_flash_crash_on_heavy_volume_keeps_its_low():
    table = market()
    table.loc[100, ["low", "volume"]] *= [0.85, 4]
    assert checked_periods(table)["low"][100] == table["low"][100]


@pytest.mark.parametrize("row", [0, 100, 199])
@pytest.mark.parametrize(("layout", "column"), [("ohlc", "close"), ("yahoo", "adj_close"), ("close", "close")])
def test_a_mistyped_close_stops(layout, column, row):
    table = market(layout)
    table.loc[row, column] *= 0.75
    assert stop_of(table).offers("drop_rows")[-1] == [table["time"][row].date()]


@pytest.mark.parametrize("layout", ["close", "ohlc"])
def test_the_previous_close_reveals_a_bonus_issue(layout):
    truth = market(layout)
    table = scaled(truth.assign(previous_close=truth["close"].shift()), slice(None, 99), 1.25)
    table.loc[:99, "previous_close"] *= 1.25
    pd.testing.assert_frame_equal(checked_periods(table), checked_periods(truth))


def test_the_previous_close_does_not_hide_a_typo():
    table = market("close").assign(previous_close=lambda bars: bars["close"].shift())
    assert kinds_and_dates(stop_of(scaled(table, [100], 0.75)).notices) == [("doubtful_rows", ["2001-05-21"])]


def test_closes_that_repeat_the_open_stop_until_realigned():
    truth = market("ohlc").assign(open=lambda bars: bars["close"].shift().bfill())
    truth = truth.assign(high=truth[PRICES].max(axis=1), low=truth[PRICES].min(axis=1))
    table = truth.assign(close=truth["open"] * 1.00001)
    assert stop_of(table).offers("close_from_next_open") == [True]
    pd.testing.assert_frame_equal(checked_periods(table, close_from_next_open=True), checked_periods(truth)[:-1])


def test_a_split_that_the_adjusted_close_shows_may_be_listed_when_closes_come_from_the_next_open():
    table = market("ohlc").assign(open=lambda bars: bars["close"].shift().bfill())
    table = table.assign(high=table[PRICES].max(axis=1), low=table[PRICES].min(axis=1), close=table["open"])
    table = scaled(table, slice(None, 99), 2).assign(adj_close=table["close"])
    pd.testing.assert_frame_equal(
        checked_periods(table, close_from_next_open=True, splits={table["time"][100]: 2}),
        checked_periods(table, close_from_next_open=True),
    )


def test_opens_that_copy_the_close_only_warn_the_estimators_that_use_them():
    table = market("ohlc").assign(open=lambda bars: bars["close"])
    assert warnings_of(table, "garman_klass")[0].kind == "open_is_close"
    assert warnings_of(table, "parkinson") == []


def test_a_flash_crash_with_a_fall_and_some_volume_keeps_its_low():
    table = scaled(market(), slice(100, None), 0.95)
    table.loc[100, ["low", "volume"]] *= [0.75, 2]
    assert checked_periods(table)["low"][100] == table["low"][100]


def test_a_wide_range_after_a_volatile_day_is_kept_unless_the_volume_is_quiet():
    table = market()
    table.loc[99, ["low", "volume"]] *= [0.93, 4]
    table.loc[100, "low"] *= 0.85
    assert np.isnan(checked_periods(table)["low"][100])
    assert checked_periods(table.drop(columns="volume"), keep_rows=table["time"][99])["low"][100] == table["low"][100]


@pytest.mark.parametrize("ratio", [1.25, 4 / 3])
def test_a_recent_small_split_stops_though_the_volume_jumps(ratio):
    table = scaled(market(), slice(190, None), 1 / ratio)
    table.loc[190, "volume"] *= 3
    splits = stop_of(table).offers("splits")[1]
    np.testing.assert_allclose(
        checked_periods(table, splits=splits)["return"], checked_periods(market())["return"], atol=1e-5
    )


def test_a_small_typo_among_the_last_closes_stops():
    table = market("close").assign(close=100 + 0.5 * (-1) ** np.arange(200))
    assert stop_of(scaled(table, [198], 1.09)).offers("drop_rows") == [[table["time"][198].date()]]


def test_one_negative_close_stops():
    table = market("ohlc")
    table.loc[100, "close"] = -37.0
    assert len(checked_periods(table, drop_rows=stop_of(table).offers("drop_rows")[0])) == 199
