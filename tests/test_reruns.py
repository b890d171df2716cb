"""Real runs: only what changed is computed, and nothing stale is left."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, TABLES_ONLY, table, volgrid, write_prices, write_study


def run(folder, cores=2, **changes):
    """Run as far as the tables. Returns the cells and the number of fits that were written."""

    def times():
        files = [*folder.glob("results/s/forecasts/**/*.parquet"), *folder.glob("results/s/store/fits/*/*.npz")]
        return {path: path.stat().st_mtime_ns for path in files}

    before = times()
    volgrid(folder, "run", write_study(folder, **changes), "--cores", cores, *TABLES_ONLY)
    written = [path for path, time in times().items() if before.get(path) != time]
    cells = {"/".join([path.parts[-4], path.parts[-2], path.stem]) for path in written if path.suffix == ".parquet"}
    return cells, len(written) - len(cells)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder's name")
    write_prices(folder / "a.csv")
    write_prices(folder / "b.csv", seed=1)
    assert run(folder) == ({"a/h1/har", "a/h1/log_har"}, 2)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved & copied")


def test_a_second_run_does_nothing_even_after_a_touch_or_without_snakemakes_records(folder):
    for path in [folder / "a.csv", *folder.glob("results/s/store/**/*.*")]:
        path.touch()
    assert "Nothing to do" in volgrid(folder, "run", "study.yaml", *TABLES_ONLY)
    shutil.rmtree(folder / ".snakemake")
    plain = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "-c2", "--configfile", "study.yaml"]
    done = subprocess.run([*plain, *TABLES_ONLY[1:]], cwd=folder, capture_output=True, text=True, check=True)
    assert "Building DAG" in done.stderr
    assert "Finished job" not in done.stderr


def test_additions_compute_only_their_own_cells_and_removals_disappear(folder):
    (folder / "results/s/tables/mine.csv").write_text("the user's own")
    assert run(folder, horizons=[1, 5]) == ({"a/h5/har", "a/h5/log_har"}, 0)
    cells, fits = run(folder, assets=["a", "b"], models=["no_change"], test_start="2002-01-01")
    assert (cells, fits) == ({"a/h1/no_change", "b/h1/no_change", "b/h1/log_har"}, 3)
    assert set(table(folder, "losses")["model"]) == {"log_har", "no_change"}
    assert set(table(folder, "losses")["n"]) == {239}
    assert not [*folder.glob("results/s/forecasts/**/har.parquet"), *folder.glob("results/s/forecasts/*/*/h5")]
    assert (folder / "results/s/tables/mine.csv").exists()


def test_changing_a_setting_and_changing_it_back_leaves_no_stale_number(folder):
    original = table(folder, "losses")
    shutil.rmtree(folder / ".snakemake")
    assert run(folder, models=[{"name": "har", "lags": [1, 10]}]) == ({"a/h1/har"}, 1)
    assert table(folder, "losses")["qlike"][1] != original["qlike"][1]
    shutil.rmtree(folder / ".snakemake")
    assert run(folder) == ({"a/h1/har"}, 0)
    pd.testing.assert_frame_equal(table(folder, "losses"), original)


def test_a_dry_run_deletes_nothing(folder):
    output = volgrid(folder, "run", write_study(folder, models=["ewma"]), "--", "--dry-run")
    assert "fit_builtin" in output
    assert "har" in set(table(folder, "losses")["model"])


def test_one_core_gives_the_same_forecasts_and_cells_hold_their_target(folder):
    path = folder / "results/s/forecasts/a/parkinson/h1/log_har.parquet"
    two_cores = pd.read_parquet(path)
    shutil.rmtree(folder / "results")
    run(folder, cores=1, horizons=[1, 3], target="mean")
    pd.testing.assert_frame_equal(pd.read_parquet(path), two_cores, check_exact=True)

    bars, cell = write_prices(folder / "a.csv"), pd.read_parquet(path.parents[1] / "h3/har.parquet")
    parkinson = np.log(bars["high"] / bars["low"]) ** 2 / (4 * np.log(2))
    assert list(cell)[:4] == ["origin", "target_time", "forecast", "realized"]
    assert (cell["origin"].tolist(), cell["target_time"].tolist()) == (
        bars["time"][199:-3].tolist(),
        bars["time"][202:].tolist(),
    )
    np.testing.assert_allclose(cell["realized"], parkinson.rolling(3).mean()[202:])
    np.testing.assert_allclose(two_cores["realized"], parkinson[200:])
    ratios = (cell["realized"] / cell["forecast"]).tail(100)
    row = table(folder, "losses").query("horizon == 3 and model == 'har'").iloc[0]
    assert (row["n"], row["qlike"]) == (100, pytest.approx((ratios - np.log(ratios) - 1).mean()))
