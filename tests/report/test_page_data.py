"""The numbers and words that go into the report, without a browser."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from volgrid.engine.model_spec import ModelSpec
from volgrid.models.base import Mixing
from volgrid.models.blend import Blend
from volgrid.report.page.charts import Chart, kept_places
from volgrid.report.page.glossary import model_meaning
from volgrid.report.page.payloads import plain_values


@given(st.floats(-1e7, 1e7), st.integers(0, 4))
def test_a_number_in_the_page_rounds_as_the_exact_one_does(number, decimals):
    for value in (number, round(number, decimals) + 0.4999999 / 10**decimals):
        assert round(plain_values(pd.Series([value]))[0], decimals) == pytest.approx(round(value, decimals), abs=1e-9)


def test_a_model_is_described_without_a_role_and_a_tuned_one_as_tuned():
    assert model_meaning("blend", ModelSpec.of(Blend())).startswith("The mean of two regressions")
    assert "candidate" in model_meaning("tuned", replace(ModelSpec.of(Blend()), mixing=Mixing("best")))


def test_thinning_keeps_the_extremes_the_marks_and_the_latest_dates():
    random = np.random.default_rng(0)
    outcome, line = random.normal(size=(2, 5000))
    marks = np.arange(5000) % 700 == 3
    times = pd.bdate_range("2000", periods=5000).to_numpy()
    kept = set(kept_places(Chart(times, {"m": line}, 1, {"outcome": outcome}, {"m": marks}), 400))
    assert len(kept) < 420
    assert kept >= {
        0,
        outcome.argmax(),
        outcome.argmin(),
        abs(line).argmax(),
        *np.flatnonzero(marks),
        *range(4900, 5000),
    }
