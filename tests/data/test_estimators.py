"""The variance estimators against R's TTR package, their stand-ins, and the number of periods in a year."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import garch_bars

from helpers import periods_of, series_of, sp500
from volgrid.data.calendar import periods_per_year
from volgrid.data.estimators import Estimator
from volgrid.data.series import typical_level, variance_series

# R 4.2.2, TTR 0.24.3: volatility(n = 21, N = 1)^2 on arch's S&P 500 prices.
TTR = {
    "yang_zhang": [1.056537531e-03, 8.176912152e-05, 2.877246329e-04],
    "parkinson": [1.174869168e-03, 9.935907707e-05, 2.505646446e-04],
    "garman_klass": [1.009760566e-03, 7.515970874e-05, 2.429013656e-04],
    "rogers_satchell": [9.775183554e-04, 6.916213132e-05, 2.424756841e-04],
}


@pytest.mark.parametrize("kind", TTR)
def test_estimators_match_ttr(kind):
    series = variance_series(sp500(), Estimator(kind=kind, window=21)).set_index("time")
    assert series["variance"][["2008-10-10", "2015-08-24", "2018-12-31"]].tolist() == pytest.approx(TTR[kind], rel=1e-8)


def test_close_is_the_squared_log_return():
    bars = pd.DataFrame({"time": pd.bdate_range("2020-01-01", periods=3), "close": [100.0, 110.0, 110.0]})
    assert series_of(periods_of(bars), "close")["variance"].tolist() == pytest.approx([np.log(1.1) ** 2, 0])


@given(st.lists(st.tuples(*[st.floats(90, 110)] * 4), min_size=25, max_size=30))
def test_no_estimator_is_negative_whatever_the_order_of_the_prices(rows):
    bars = pd.DataFrame(rows, columns=["open", "high", "low", "close"])
    # A file in which most closes lie outside their ranges is refused.
    valid = pd.DataFrame({"open": 99.0, "high": 111.0, "low": 89.0, "close": 100 + np.sin(np.arange(31))})
    bars = pd.concat([valid, bars], ignore_index=True)
    periods = periods_of(bars.assign(time=pd.bdate_range("2020-01-01", periods=len(bars))))
    for kind in TTR:
        assert not (Estimator(kind=kind).single(periods) < 0).any()


@pytest.mark.parametrize("step", [1, 5, 20])
def test_known_part_and_expected_rest_add_up_to_yang_zhang(step):
    estimator = Estimator(kind="yang_zhang")
    series = series_of(periods_of(garch_bars(40_000, alpha=0, beta=0)), "yang_zhang")
    rest = series["variance"].shift(-step) - estimator.known_part(series, step)
    assert rest.mean() == pytest.approx(series["single"].mean() * step / 21, rel=0.01)
    assert abs(rest.corr(pd.Series(estimator.known_part(series, step)))) < 0.05


def test_typical_level_is_the_median_positive_value_of_the_last_250():
    values = np.concatenate([np.full(300, 9.0), np.tile([0.0, 1.0, 2.0, 3.0, 0.0], 50), np.zeros(300)])
    assert typical_level(values)[[299, 549, -1]].tolist() == [9, 2, 3]


def test_a_missing_price_gets_a_stand_in_and_keeps_its_return():
    truth = periods_of(garch_bars(60))
    bars = garch_bars(60)
    bars.loc[30, "high"] = np.nan
    series, whole = series_of(periods_of(bars), "parkinson"), series_of(truth, "parkinson")
    np.testing.assert_array_equal(series["return"], whole["return"])
    assert series.index[~series["observed"]].tolist() == [30]
    lower_bound = truth["return"][30] ** 2 / (4 * np.log(2))
    assert series["variance"][30] == pytest.approx(max(whole["variance"][20:30].mean(), lower_bound))
    rolling = series_of(periods_of(bars), "yang_zhang")
    assert (~rolling["observed"]).sum() == 21
    assert np.isfinite(Estimator(kind="yang_zhang").known_part(rolling, 5)[15:]).all()
    assert series_of(periods_of(bars), "close")["observed"].all()


@pytest.mark.parametrize(("frequency", "expected"), [("D", 365), ("B", 260), ("W", 52), ("h", 8766)])
def test_periods_per_year_follow_the_calendar(frequency, expected):
    assert periods_per_year(pd.Series(pd.date_range("2020-01-01", periods=750, freq=frequency))) == expected


def test_exchange_days_make_252():
    assert periods_per_year(sp500()["time"].tail(750)) == 252
