"""Real moves that look like errors pass the data check, and false moves that look real do not."""

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars

from data_helpers import PRICES, checked_periods, market, stop_from, stop_of
from helpers import periods_in
from volgrid.data.jumps import predictor_spikes


@pytest.mark.parametrize("days", [1, 2, 3, 4])
def test_every_day_locked_at_the_limit_is_kept_with_its_zero_range(days):
    table = market()
    for row in range(200 - days, 200):
        table.loc[row, PRICES], table.loc[row, "volume"] = 0.9 * table["close"][row - 1], 20_000
    last = checked_periods(table).iloc[-1]
    assert (last["time"], last["return"], last["high"]) == (table["time"][199], pytest.approx(np.log(0.9)), last["low"])


def test_a_factor_of_six_across_a_halt_stops_a_volatile_share():
    table = market("close", 400)
    table["close"] = table["close"] ** 6 * np.where(table.index > 300, 6, 1)
    table.loc[301:, "close"] *= table["close"][240] * 6 / table["close"][301]
    assert stop_of(table.drop(index=range(241, 301))).offers("splits")


@pytest.mark.parametrize("is_crisis", [True, False])
def test_a_collapse_passes_only_after_volatile_days(is_crisis):
    table = market()
    table.loc[150:, PRICES] *= 0.1
    table.loc[150, ["high", "low", "volume"]] *= [1.6, 0.8, 9]
    if is_crisis:
        table.loc[147:149, "high"] *= 1.06
        table.loc[147:149, "low"] *= 0.94
        table.loc[147:149, "volume"] *= 4
        assert checked_periods(table)["return"][150] < -2
    else:
        assert stop_of(table).kinds == ["likely_splits"]


@pytest.mark.parametrize(("rows_back", "stops"), [(50, True), (230, True), (300, False)])
def test_a_small_split_stops_for_as_long_as_it_would_move_the_var(rows_back, stops):
    table = market(n=1300)
    table.loc[1300 - rows_back :, PRICES] *= 0.8
    if stops:
        [splits] = [offer for offer in stop_of(table).offers("splits") if 1.25 in offer.values()]
        assert checked_periods(table, splits=splits)["return"].min() > -0.1
    else:
        assert checked_periods(table)["return"].min() < -0.2


def test_a_spike_of_an_implied_volatility_is_real_if_it_lasts_and_comes_in_a_crisis():
    calm = 30 * np.exp(np.random.default_rng(0).normal(0, 0.03, 400))
    crisis = calm * np.interp(np.arange(400), [300, 330], [1, 3.5])
    spike = np.ones(400)
    spike[380:384] = [2.4, 3.2, 2.5, 2.1]
    assert not predictor_spikes(crisis * spike).any()
    assert list(np.flatnonzero(predictor_spikes(calm * spike))) == [380, 381, 382, 383]


def test_a_cash_funds_steady_accrual_is_no_interpolation():
    returns = np.random.default_rng(0).normal(2e-4, 5e-5, 600)
    table = market("close", 600).assign(close=10 * np.exp(returns.cumsum()))
    assert checked_periods(table)["return"][1:].to_numpy() == pytest.approx(returns[1:])


@pytest.mark.parametrize(("column", "amount"), [("Deposit", 50.0), ("Withdrawals", -1.0), ("Net flow", -2.0)])
def test_an_accounts_cash_flows_are_no_returns(column, amount):
    bars = garch_bars(300)
    growth, flows, values = bars["close"].pct_change() + 1, np.where(bars.index % 40 == 39, amount, 0), [1000.0]
    for row in range(1, 300):
        values.append(values[-1] * growth[row] + flows[row])
    frame = pd.DataFrame(
        {"date": bars["time"], "Value": values, column: np.abs(flows) if column != "Net flow" else flows}
    )
    [periods] = periods_in(frame, columns=stop_from(periods_in, frame).offers("columns")[0]).values()
    assert periods["return"][1:].to_numpy() == pytest.approx(np.log(growth[1:]), abs=0.005 * (amount < 0) + 1e-9)


def test_a_payout_that_was_adjusted_for_twice_is_named():
    bars = garch_bars(300)
    is_paid = bars.index % 100 == 99
    close = bars["close"] / 0.92 ** is_paid.cumsum()
    frame = pd.DataFrame({"date": bars["time"], "Close": close, "Dividends": 0.08 * close * is_paid})
    assert "adjusted for twice" in stop_from(periods_in, frame).message


@pytest.mark.parametrize(
    ("code", "settings"), [("scheme_code", {}), ("scheme_code", {"ignore_columns": "title"}), ("k", {})]
)
def test_a_long_file_with_a_numeric_code_and_a_name(code, settings):
    funds = [garch_bars(100, seed).assign(code=1000 + seed, title=f"Fund {seed}") for seed in range(3)]
    frame = pd.concat(funds)[["code", "title", "time", "close"]].set_axis([code, "title", "date", "nav"], axis=1)
    frame = frame.reset_index(drop=True)
    if code == "k":
        settings = {"columns": stop_from(periods_in, frame).offers("columns")[0]}
    closes = [periods["close"].iloc[-1] for periods in periods_in(frame, **settings).values()]
    assert closes == pytest.approx([fund["close"].iloc[-1] for fund in funds])


@pytest.mark.parametrize(("header", "scale"), [("r", None), ("log_return", 1), ("log return (%)", 100)])
def test_returns_need_their_units_unless_the_header_gives_them(header, scale):
    returns = np.random.default_rng(0).normal(0, 0.0004, 300)
    frame = pd.DataFrame({"date": garch_bars(300)["time"], header: returns * (scale or 100)})
    if scale:
        assert periods_in(frame, columns={"return": header})["prices"]["return"].to_numpy() == pytest.approx(returns)
    else:
        assert "percent_log" in stop_from(periods_in, frame, columns={"return": header}).offers("return_units")
