"""Tests the numbers and words that go into the report page, without a browser."""

import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from volgrid.engine.model_spec import ModelSpec
from volgrid.models.blend import Blend
from volgrid.models.composition import Mixing
from volgrid.report.page.charts import Chart
from volgrid.report.page.glossary import describe_model
from volgrid.report.page.page_encoding import json_values, thinned_indices


@given(st.floats(-1e7, 1e7), st.integers(0, 4))
@example(64.05, 2)
@example(9_999_999.9999, 4)
def test_a_number_in_the_page_rounds_as_the_exact_one_does(number, decimals):
    tie = round(number, decimals) + 0.5 / 10**decimals
    values = [number, round(number, decimals) + 0.4999999 / 10**decimals, tie]
    values += [math.nextafter(tie, -math.inf), math.nextafter(tie, math.inf)]
    stored = json_values(pd.Series(values))
    assert [round(value, decimals) for value in stored] == [round(value, decimals) for value in values]


def test_the_page_gets_short_numbers_and_no_negative_zero():
    assert json.dumps(json_values(pd.Series([1 / 3, 0.025, -0.0, np.nan])).tolist()) == "[0.333333, 0.025, 0.0, null]"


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
