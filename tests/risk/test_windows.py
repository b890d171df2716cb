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
    (picked, below), (means, squares) = windows.ordered(np.array([0, 3]), np.full(15, 1.0)), windows.bounded_moments()
    for i, end in enumerate(ends):
        own = np.sort([value for value in values[max(end - length, 0) : end] if not np.isnan(value)])
        assert [*picked[i], below[i]] == [*np.append(own, [np.inf] * 4)[[0, 3]], np.sum(own < 1)]
        if len(own):
            assert [means[i], squares[i]] == pytest.approx([winsorise(own).mean(), np.mean(winsorise(own) ** 2)])
