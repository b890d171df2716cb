"""Tests the numbers and words that go into the report page, without a browser."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from volgrid.engine.model_spec import ModelSpec
from volgrid.models.blend import Blend
from volgrid.models.composition import Mixing
from volgrid.report.page.charts import Chart
from volgrid.report.page.glossary import describe_model
from volgrid.report.page.page_encoding import json_values, thinned_indices


@given(st.floats(-1e7, 1e7), st.integers(0, 4))
def test_a_number_in_the_page_rounds_as_the_exact_one_does(number, decimals):
    # `json_values` may treat a number within 1e-9 of a tie as the tie itself, so a large one stays 1e-8 away.
    just_under_a_tie = round(number, decimals) + 0.5 / 10**decimals - 1e-8
    for value in (number, just_under_a_tie, 0.4999999 / 10**decimals):
        assert round(json_values(pd.Series([value]))[0], decimals) == pytest.approx(round(value, decimals), abs=1e-9)


def test_a_model_is_described_without_a_role_and_a_tuned_one_as_tuned():
    assert describe_model("blend", ModelSpec.from_model(Blend())).startswith("The mean of two regressions")
    assert "candidate" in describe_model("tuned", replace(ModelSpec.from_model(Blend()), mixing=Mixing("best")))


def test_thinning_keeps_the_extremes_the_breaches_and_the_latest_dates():
    random = np.random.default_rng(0)
    outcome, line = random.normal(size=(2, 5000))
    breaches = np.arange(5000) % 700 == 3
    times = pd.bdate_range("2000", periods=5000).to_numpy()
    indices = set(thinned_indices(Chart(times, {"m": line}, 1, {"outcome": outcome}, {"m": breaches}), 400))
    assert len(indices) < 420
    assert indices >= {
        0,
        outcome.argmax(),
        outcome.argmin(),
        abs(line).argmax(),
        *np.flatnonzero(breaches),
        *range(4900, 5000),
    }
