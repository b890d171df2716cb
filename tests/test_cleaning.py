import numpy as np
import pandas as pd
import pytest

from helpers import OHLC, asset, periods_of
from volgrid.data.periods import load_periods
from volgrid.data.simulation import garch_bars
from volgrid.errors import VolgridError
from volgrid.io.check import DataCheck

PRICES = OHLC[1:]


def with_split(ratio):
    bars = garch_bars(200)[OHLC]
    bars.loc[:99, PRICES] *= ratio
    return bars


def test_the_audit_counts_each_defect():
    bars = garch_bars(200)[OHLC]
    bars.loc[[10, 11], "close"] = bars["high"] * 1.001
    bars.loc[20, PRICES] = bars.loc[19, "close"]
    bars.loc[30, "close"] = -1
    bars.loc[40, "low"] = np.nan
    bars.loc[4, "time"] += pd.Timedelta(days=1)
    audit = DataCheck()
    periods = periods_of(bars.drop(index=range(60, 70)), audit)
    once = ["zero_range", "zero_return", "stale_open", "non_positive", "missing_close", "missing_open_high_low"]
    expected = dict.fromkeys([*once, "gaps", "weekend_rows"], 1) | {"close_outside_range": 2}
    assert {check: count for check, count in audit.counts.items() if count} == expected
    assert audit.found["close_outside_range"] == list(pd.to_datetime(["2001-01-15", "2001-01-16"]))
    assert periods["high"][10] == periods["close"][10]
    assert len(periods) == 189


@pytest.mark.parametrize("ratio", [1.5, 2, 7, 0.1])
def test_a_split_stops_the_run_until_it_is_settled(tmp_path, ratio):
    with_split(ratio).to_csv(tmp_path / "a.csv", index=False)
    path, expected = str(tmp_path / "a.csv"), periods_of(with_split(1))["return"]
    with pytest.raises(VolgridError, match=f"likely split on 2001-05-21.*2001-05-21: {ratio}}}"):
        load_periods(asset(path=path))
    np.testing.assert_allclose(load_periods(asset(path=path, splits={"2001-05-21": ratio}))[0]["return"], expected)
    confirmed = load_periods(asset(path=path, splits={"2001-05-21": 1}))[0]
    assert confirmed["return"][100] == pytest.approx(expected[100] - np.log(ratio))


def test_a_split_that_did_not_happen_is_refused():
    with pytest.raises(VolgridError, match="already adjusted"):
        periods_of(with_split(1), splits={"2001-05-21": 2})


def test_a_wrong_ratio_or_an_unadjusted_adjusted_close_does_not_hide_a_split():
    bars = with_split(4)
    for table, settings in ((bars, {"splits": {"2001-05-21": 2}}), (bars.assign(adj_close=bars["close"]), {})):
        audit = DataCheck()
        periods_of(table, audit, **settings)
        assert "likely split" in audit.blockers[0]


def test_a_crash_that_traded_within_the_day_is_no_split():
    bars, audit = with_split(2), DataCheck()
    bars.loc[100, ["open", "high"]] = bars.loc[99, "close"]
    periods_of(bars, audit)
    assert not audit.blockers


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


@pytest.fixture
def predictor(tmp_path):
    (tmp_path / "x.csv").write_text("date,close\n2001-01-02,2\n2001-01-03,3\n2001-01-05,5\n2001-01-08,8\n")
    return {"name": "x", "path": str(tmp_path / "x.csv"), "log": False}


def test_predictors_join_as_known(predictor):
    joined = periods_of(garch_bars(5), predictors=[predictor])["x_x"]
    np.testing.assert_array_equal(joined, [np.nan, 2, 3, 3, 5])
    lagged = periods_of(garch_bars(5), predictors=[predictor | {"lag": 1}])["x_x"]
    np.testing.assert_array_equal(lagged, [np.nan, np.nan, 2, 2, 3])


def test_an_hour_does_not_know_its_own_days_predictor(predictor):
    bars = garch_bars(96)[OHLC].assign(time=pd.date_range("2001-01-03", periods=96, freq="30min"))
    joined = periods_of(bars, period="hour", predictors=[predictor]).set_index("time")["x_x"]
    assert joined[["2001-01-03 23:00", "2001-01-04 01:00"]].tolist() == [2, 3]


def test_a_predictor_that_has_stopped_is_refused(predictor):
    with pytest.raises(VolgridError, match="no recent value"):
        periods_of(garch_bars(50), predictors=[predictor])
