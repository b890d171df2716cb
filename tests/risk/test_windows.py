"""The sliding statistics agree with a direct computation on each window."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from volgrid.core.winsorising import winsorise
from volgrid.risk.windows import Windows


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 90))
def test_sliding_statistics_are_those_of_each_window_by_itself(seed, length):
    random = np.random.default_rng(seed)
    values = np.where(random.random(200) < 0.1, np.nan, random.pareto(0.7, 200).round(1) + 0.1)
    ends = np.sort(random.integers(0, 201, 15))
    windows = Windows(values, np.maximum(ends - length, 0), ends)
    (statistics, below), (means, squares) = (
        windows.order_statistics(np.array([0, 3]), np.full(15, 1.0)),
        windows.winsorised_moments(),
    )
    for i, end in enumerate(ends):
        window = np.sort([value for value in values[max(end - length, 0) : end] if not np.isnan(value)])
        assert [*statistics[i], below[i]] == [*np.append(window, [np.inf] * 4)[[0, 3]], np.sum(window < 1)]
        if len(window):
            assert [means[i], squares[i]] == pytest.approx([winsorise(window).mean(), np.mean(winsorise(window) ** 2)])
