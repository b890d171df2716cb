"""Futures contracts are joined into one series without false jumps or look-ahead."""

import numpy as np
import pandas as pd
import pytest

from data_helpers import PRICES, checked_periods, kinds_and_dates, market, stop_of
from volgrid.io.contracts import parse_contract_names
from volgrid.io.reader import panel_from_frame, read_panel, to_long_frame
from volgrid.io.source import Source

EXPIRIES = {"CLG2001": "2001-01-22", "CLH2001": "2001-02-20", "CLJ2001": "2001-03-20", "CLK2001": "2001-04-20"}
SPOT = market(n=70)


def contracts(carry=0.0):
    """Return contracts that are each 20% dearer than the last, and lose most volume ten days before they expire."""
    parts = []
    for number, (name, expiry) in enumerate(EXPIRIES.items()):
        rows = SPOT[SPOT["time"] <= expiry].assign(contract=name, expiry=pd.Timestamp(expiry))
        rows[PRICES] = rows[PRICES].mul(1.2**number * np.exp(carry * number * rows.index), axis=0)
        near_expiry = (rows["expiry"] - rows["time"]).dt.days <= 10
        parts.append(rows.assign(volume=rows["volume"] / np.where(near_expiry, 4, 1) / 2**number))
    return pd.concat(parts, ignore_index=True)


def table_of(frame, **settings):
    [part] = panel_from_frame(frame, Source(**settings)).values()
    return part.table


@pytest.mark.parametrize(
    "frame",
    [
        contracts(),
        contracts().drop(columns="expiry"),
        contracts().drop(columns=["expiry", "volume"]),
        contracts().drop(columns="contract"),
        contracts().drop(columns="expiry").rename(columns={"contract": "Ticker"}),
        contracts().assign(contract="Crude"),
        contracts().assign(name=lambda rows: "Crude " + rows["contract"]),
    ],
)
def test_a_roll_leaves_no_jump_in_any_price(frame, tmp_path):
    frame.to_csv(tmp_path / "in.csv", index=False)
    [part] = read_panel(Source(path=str(tmp_path / "in.csv"))).values()
    np.testing.assert_allclose(checked_periods(part.table)[PRICES], SPOT[PRICES])


@pytest.mark.parametrize(
    ("settings", "first_days"),
    [
        ({}, ["2001-01-15", "2001-02-13", "2001-03-13"]),
        ({"roll": "expiry"}, ["2001-01-18", "2001-02-16", "2001-03-16"]),
        ({"roll": "expiry", "roll_days": 0}, ["2001-01-23", "2001-02-21", "2001-03-21"]),
    ],
)
def test_each_return_is_that_of_the_contract_chosen_the_day_before(settings, first_days):
    periods = checked_periods(table_of(contracts(carry=0.001)), **settings)
    held = pd.DatetimeIndex(first_days).searchsorted(periods["time"], side="right")
    np.testing.assert_allclose(periods["return"], np.log(SPOT["close"]).diff() + 0.001 * held)


@pytest.mark.parametrize("last", ["2001-01-12", "2001-01-15", "2001-02-20"])
def test_later_rows_change_no_period(last):
    frame = contracts(carry=0.001)
    early = checked_periods(table_of(frame[frame["time"] <= last]))
    pd.testing.assert_frame_equal(early, checked_periods(table_of(frame))[: len(early)], check_exact=True)


def test_a_negative_settlement_stops_until_the_roll_comes_earlier():
    frame = contracts().drop(columns="volume")
    frame.loc[(frame["contract"] == "CLH2001") & (frame["time"] == "2001-02-19"), "close"] = -37.0
    stop = stop_of(table_of(frame), roll_days=0)
    assert kinds_and_dates(stop.notices) == [("non_positive", ["2001-02-19"])]
    assert "CLH2001 settled at -37" in stop.message
    np.testing.assert_allclose(
        checked_periods(table_of(frame), roll_days=stop.offers("roll_days")[0])["close"], SPOT["close"]
    )
    assert len(checked_periods(table_of(frame), roll_days=0, drop_rows=stop.offers("drop_rows")[0])) == 69


def test_with_one_contract_a_day_a_roll_starts_from_the_open_or_has_no_return():
    front = contracts().drop_duplicates("time")
    row = SPOT.index[SPOT["time"] == "2001-01-23"][0]
    assert checked_periods(table_of(front))["return"][row] == pytest.approx(
        np.log(SPOT["close"][row] / SPOT["open"][row])
    )
    returns = checked_periods(table_of(front[["time", "contract", "close"]]))["return"]
    assert np.isnan(returns[row])
    assert returns[row + 1] == pytest.approx(np.log(SPOT["close"]).diff()[row + 1])


def test_intraday_contracts_are_joined_too():
    hours = SPOT.assign(time=pd.date_range("2001-01-15 10:00", periods=70, freq="2h")).drop(columns="volume")
    dearer = hours.assign(**{name: 1.2 * hours[name] for name in PRICES})
    both = pd.concat(
        [hours.assign(contract="G", expiry="2001-01-22"), dearer.assign(contract="H", expiry="2001-02-20")]
    )
    pd.testing.assert_frame_equal(checked_periods(table_of(both)), checked_periods(hours))


def test_roots_make_a_panel_that_survives_a_round_trip():
    gas = contracts().assign(contract=lambda rows: rows["contract"].str.replace("CL", "NG"))
    panel = panel_from_frame(pd.concat([contracts(), gas]), Source())
    round_trip = panel_from_frame(to_long_frame(panel), Source())
    assert list(panel) == list(round_trip) == ["CL", "NG"]
    pd.testing.assert_frame_equal(round_trip["NG"].table, panel["NG"].table)
    named = pd.concat([contracts().assign(symbol="crude"), gas.assign(symbol="gas")])
    assert list(panel_from_frame(named, Source())) == ["crude", "gas"]


def test_symbol_picks_one_contract():
    table = table_of(contracts(), symbol="CLH2001")
    np.testing.assert_allclose(checked_periods(table)["close"][:30], 1.2 * SPOT["close"][:30])
    assert list(panel_from_frame(contracts(), Source(columns={"symbol": "contract"}))) == list(EXPIRIES)


def test_names_without_a_month_are_not_joined():
    frame = pd.concat([SPOT.assign(contract="Gold"), SPOT.assign(contract="Silver")])
    [columns] = [offer for offer in stop_of(table_of(frame)).offers("columns") if "symbol" in offer]
    assert list(panel_from_frame(frame, Source(columns=columns))) == ["Gold", "Silver"]
    shares = pd.concat([SPOT.assign(ticker="USIM3"), SPOT.assign(ticker="USIM5")])
    assert list(panel_from_frame(shares, Source())) == ["USIM3", "USIM5"]


@pytest.mark.parametrize(
    ("names", "root"),
    [
        (["CLZ2012", "CLU2012"], "CL"),
        (["CLZ12.NYM"], "CL"),
        (["6EZ2"], "6E"),
        (["CL2012Z"], "CL"),
        (["Corn Dec 12"], "Corn"),
        (["2012-12"], ""),
        (["CU2012", "CU2101"], "CU"),
    ],
)
def test_a_contracts_name_gives_its_root_and_month(names, root):
    code = parse_contract_names(names)[names[0]]
    assert (code.root, code.month) == (root, 12)
