"""The model `foundation`, on tiny pretrained forecasters with random weights."""

import shutil

import numpy as np
import pytest
from simulation import garch_bars

import volgrid
from helpers import periods_of, run_jobs, series_of, table, write_prices, write_study
from pretrained import tiny_pretrained
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import Estimator
from volgrid.models.base import Fit, History
from volgrid.models.foundation import Foundation
from volgrid.models.foundation_backends import load_forecaster


@pytest.mark.parametrize("kind", ["mixer", "bolt", "chronos2", "t5"])
def test_an_origins_forecast_is_the_same_alone_as_among_later_ones(kind):
    history = History(series_of(periods_of(garch_bars(90)), "parkinson"), Estimator(kind="parkinson"), 5)
    model = Foundation(path=tiny_pretrained(kind), lookback=72)
    together = model.forecast(Fit(1.0), history, np.arange(66, 80))
    load_forecaster.cache_clear()
    assert np.isfinite(together).all() and np.ptp(together[:, 0]) > 0
    np.testing.assert_allclose(model.forecast(Fit(1.0), history[:69], np.array([68]))[0], together[2], rtol=1e-5)


def test_a_study_finds_the_folder_and_says_that_the_model_was_pretrained(tmp_path):
    write_prices(tmp_path / "a.csv")
    shutil.copytree(tiny_pretrained("mixer"), tmp_path / "mine")
    study = write_study(tmp_path, models=[{"name": "foundation", "path": "mine"}])
    run_jobs(study)
    row = table(tmp_path, "specifications").set_index("model").loc["foundation"]
    assert (row["inputs"], row["settings"]) == ("variance, pretraining", "path: mine")
    assert "may include the test period" in row["note"]
    assert "foundation was pretrained" in volgrid.load(tmp_path / "results/s").verdict
    assert run_jobs(study) == []
    shutil.copytree(tiny_pretrained("bolt"), tmp_path / "mine", dirs_exist_ok=True)
    assert run_jobs(study) == [("a", "foundation")]


def test_too_long_a_horizon_and_an_unknown_folder_are_refused(tmp_path):
    prices, mixer = garch_bars(900), {"kind": "foundation", "path": tiny_pretrained("mixer")}
    with pytest.raises(VolgridError, match="at most 24 periods"):
        volgrid.forecast(prices, mixer, horizons=[30])
    with pytest.raises(VolgridError, match=r"has no config\.json"):
        volgrid.forecast(prices, mixer | {"path": tmp_path})
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(VolgridError, match="neither a Chronos"):
        volgrid.forecast(prices, mixer | {"path": tmp_path})
