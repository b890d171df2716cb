"""Property tests: damage anywhere in a clean series does little harm, and cleaning never looks ahead."""

from functools import cache

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from data_helpers import LAYOUTS, checked_periods, market
from helpers import periods_of, series_of, walk
from volgrid.core.errors import VolgridError
from volgrid.models.blend import Blend

ROW_COUNT = 600
ROWS = st.one_of(st.sampled_from([0, ROW_COUNT - 2, ROW_COUNT - 1]), st.integers(0, ROW_COUNT - 1))
FACTORS = st.sampled_from([np.nan, -1, 0, 0.001, 0.01, 0.1, 0.5, 0.8, 1.25, 2, 10, 100])


def month_volatility(table):
    periods = checked_periods(table)
    paths = walk(Blend(), periods, "close", min_train=len(series_of(periods, "close")), max_horizon=22).paths
    return np.sqrt(paths[-1].mean())


@cache
def clean_volatility(layout):
    return month_volatility(market(layout, ROW_COUNT))


@st.composite
def corrupted_cell(draw):
    layout = draw(st.sampled_from(list(LAYOUTS)))
    table = market(layout, ROW_COUNT)
    table.loc[draw(ROWS), draw(st.sampled_from(LAYOUTS[layout][1:]))] *= draw(FACTORS)
    return layout, table


@st.composite
def filler_rows(draw):
    layout, row, length = draw(st.sampled_from(list(LAYOUTS))), draw(ROWS), draw(st.integers(1, 80))
    table = market(layout, ROW_COUNT)
    filler = table.loc[[row] * length]
    if draw(st.booleans()):
        filler = filler.assign(open=filler["close"], high=filler["close"], low=filler["close"], volume=0.0)
    table = pd.concat([table[: row + 1], filler[table.columns], table[row + 1 :]], ignore_index=True)
    return layout, table.assign(time=pd.bdate_range("2001-01-01", periods=len(table)))


DAMAGE = st.one_of(corrupted_cell(), filler_rows())


@settings(max_examples=80)
@given(DAMAGE)
def test_damage_stops_the_asset_or_barely_moves_the_forecast(damaged):
    layout, table = damaged
    try:
        volatility = month_volatility(table)
    except VolgridError:
        return
    assert abs(volatility / clean_volatility(layout) - 1) < 0.25


@settings(max_examples=60)
@given(DAMAGE, st.integers(30, ROW_COUNT))
def test_later_rows_change_no_earlier_period(damaged, cut):
    early, whole = periods_of(damaged[1][:cut]), periods_of(damaged[1])
    pd.testing.assert_frame_equal(early, whole.head(len(early)), check_exact=True)
