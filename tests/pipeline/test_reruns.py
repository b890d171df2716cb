"""Only what changed is computed, nothing stale passes for current, and nothing is lost."""

import json
import re
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from simulation import garch_bars

import volgrid as package
from helpers import ROOT, TABLES_ONLY, plan_of, run_jobs, table, volgrid, write_panel, write_prices, write_study
from volgrid.api.arguments import prepare
from volgrid.core.errors import VolgridError
from volgrid.core.files import file_digest
from volgrid.evaluation.tables import TOPICS
from volgrid.pipeline import asset_jobs, shards

SNAKEMAKE = [sys.executable, "-m", "snakemake", "-c2"]


def run(folder, **changes):
    """Run as far as the tables. Return the cells that were written, and the number of walks that were saved."""

    def times():
        files = [*folder.glob("results/s/forecasts/**/*.parquet"), *folder.glob("results/s/store/walks/*/*/state")]
        return {path: path.stat().st_mtime_ns for path in files}

    before = times()
    run_jobs(write_study(folder, **changes))
    written = [path for path, time in times().items() if before.get(path) != time]
    cells = {"/".join([path.parts[-4], path.parts[-2], path.stem]) for path in written if path.suffix == ".parquet"}
    return cells, len(written) - len(cells)


def results(folder):
    """Return the content of every published file."""
    files = (folder / "results/s").rglob("*")
    return {
        path: path.read_bytes() for path in files if path.is_file() and not {"store", "logs", ".lock"} & set(path.parts)
    }


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder's name")
    write_prices(folder / "a.csv")
    write_prices(folder / "b.csv", seed=1)
    run_jobs(write_study(folder))
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved & copied")


def test_a_second_run_does_nothing_even_after_a_touch_or_without_snakemakes_records(folder):
    (folder / "a.csv").touch()
    assert "Nothing to do" in volgrid(folder, "run", "study.yaml", *TABLES_ONLY)


def test_a_corrected_price_reruns_only_its_shards_and_a_new_asset_moves_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "WORK_PER_START", 1e-2)
    prices = write_panel(tmp_path / "p.csv", [f"S{i}" for i in range(20)], 300)
    study = write_study(tmp_path, assets=[{"path": "p.csv", "symbols": "all"}])

    def new_jobs(changed):
        changed.to_csv(tmp_path / "p.csv", index=False)
        return [job for key, job in plan_of(study).jobs.items() if key not in before]

    before = plan_of(study).jobs
    assert sum(job.rule == "fit_builtin" for job in before.values()) > 8
    corrected = prices.assign(high=prices["high"].mask(prices.index == 1000, 1.01 * prices["high"]))
    added = pd.concat([prices, prices.query("symbol == 'S0'").assign(symbol="NEW")])
    for changed, asset in ((corrected, "S3"), (added, "NEW")):
        assert [asset in job.params["assets"] for job in new_jobs(changed) if job.rule == "fit_builtin"] == [True, True]


def test_a_corrected_price_scores_only_its_own_asset_again(folder):
    run_jobs(write_study(folder, assets=["a", "b"]))
    write_prices(folder / "b.csv", seed=2)
    with mock.patch.object(asset_jobs, "score", wraps=asset_jobs.score) as score:
        run_jobs(folder / "study.yaml")
    assert [call.args[1] for call in score.call_args_list] == ["b"] * len(TOPICS)


@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        ({"regimes": [{"name": "late", "start": "2002-06-01"}]}, {"compare_regimes", "tabulate_regimes"}),
        ({"mcs_size": 0.25}, {"test_differences", "rank_models", "tabulate_regimes"}),
        ({"risk": {"levels": [0.1]}}, {"backtest_risk", "rank_models", "tabulate_regimes"}),
        ({"labels": {"a": "Asset"}}, set()),
    ],
)
def test_a_setting_reruns_only_its_tables_and_what_shows_them(folder, changes, rules):
    before = plan_of(folder / "study.yaml").jobs
    new = {job.rule for key, job in plan_of(write_study(folder, **changes)).jobs.items() if key not in before}
    assert new == rules | {"draw_figures", "write_paper", "write_report"}


def test_a_users_panel_model_asks_for_memory_by_its_assets():
    study = prepare(garch_bars(300), {}).study
    few, many = (shards.fit_needs(study, "network", 1, [4100] * count, True).megabytes for count in (2, 949))
    assert few < 2100 < 2918 * 1.3 < many  # Such a job has been measured at 2,918 MB.


def test_additions_compute_only_their_own_cells_and_removals_disappear(folder):
    cells = folder / "results/s/forecasts/a/parkinson/h1"
    user_files = [folder / "results/s/tables/mine.csv", cells / "my_copy.parquet"]
    for path in user_files:
        shutil.copy(cells / "har.parquet", path)
    assert run(folder, horizons=[1, 5]) == ({"a/h5/har", "a/h5/log_har"}, 0)
    written, walks = run(folder, assets=["a", "b"], models=["no_change"], test_start="2002-01-01")
    assert (written, walks) == ({"a/h1/no_change", "b/h1/no_change", "b/h1/log_har"}, 3)
    assert set(table(folder, "losses")["model"]) == {"log_har", "no_change"}
    assert set(table(folder, "losses")["n"]) == {239}
    assert not [*folder.glob("results/s/forecasts/**/har.parquet"), *folder.glob("results/s/forecasts/*/*/h5")]
    assert all(path.exists() for path in user_files)


def test_changing_a_setting_and_changing_it_back_leaves_no_stale_number(folder):
    original = table(folder, "losses")
    assert run(folder, models=[{"name": "har", "lags": [1, 10]}]) == ({"a/h1/har"}, 1)
    assert table(folder, "losses")["qlike"][1] != original["qlike"][1]
    assert run(folder) == ({"a/h1/har"}, 0)
    pd.testing.assert_frame_equal(table(folder, "losses"), original)


def test_a_query_after_an_edit_changes_no_result(folder):
    before = results(folder)
    write_study(folder, models=["ewma"])
    dag = volgrid(folder, "run", "study.yaml", "--", "--dag")
    assert re.search(r"fit_builtin\\nestimator: parkinson\\nkey: \w+\\nmodel: ewma\\nshard: 1of1", dag), dag
    plain = [*SNAKEMAKE, "-s", ROOT / "Snakefile", "--configfile", "study.yaml", "--summary"]
    assert b"forecasts/builtin/ewma/parkinson/1of1." in subprocess.check_output(plain, cwd=folder)
    assert results(folder) == before


def test_earlier_results_stay_whole_and_are_marked_until_new_ones_replace_them(folder):
    before = table(folder, "losses")
    output = volgrid(folder, "run", write_study(folder, models=["ewma"]), "--", "--until", "fit_builtin")
    assert "out of date: outlook.csv, tables/" in output
    loaded = package.load(folder / "results/s")
    pd.testing.assert_frame_equal(loaded.tables["losses"], before)
    assert "have changed since these were made" in repr(loaded)
    assert run(folder, models=["ewma"]) == ({"a/h1/ewma"}, 0)
    assert not (folder / "results/s/OUT_OF_DATE.txt").exists()


@pytest.mark.parametrize(
    "pattern",
    [
        "store/walks/*/*/state",
        "store/data/*/*",
        "store/forecasts/**/*.parquet",
        "store/tests/*/.private/*",
        "store/rankings/*/.contents.json",
        "store/plan.json",
        "store/study.pickle",
        "tables/dm.csv",
        "outlook.csv",
        "forecasts/**/har.*",
    ],
)
def test_a_truncated_file_is_rebuilt(folder, pattern):
    run(folder)
    before = {
        path: content
        for path, content in results(folder).items()
        if path.name in ("dm.csv", "outlook.csv", "har.parquet")
    }
    damaged = list((folder / "results/s").glob(pattern))
    assert damaged
    for path in damaged:
        path.write_bytes(path.read_bytes()[:-30])
    run(folder)
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("harm", ["delete", "replace"])
def test_a_lost_result_is_put_back_without_a_second_copy_of_any(folder, harm):
    run(folder)
    file = folder / "results/s/tables/dm.csv"
    before = file.read_bytes()
    file.unlink()
    if harm == "replace":
        file.write_text("edited")
    assert (run_jobs(folder / "study.yaml"), file.read_bytes()) == ([], before)
    published = [path for path in results(folder) if path.suffix in (".csv", ".parquet")]
    assert {path.stat().st_nlink for path in published} == {2}


def test_forecasts_are_stored_once_as_plain_parquet(finished):
    [file] = finished.glob("results/s/store/forecasts/builtin/har/parkinson/*/a.parquet")
    types = {field.name: str(field.type) for field in pq.read_schema(file)}
    steps = {f"h{step}": "double" for step in range(1, 6)}
    assert types == {"origin": "timestamp[us]", **steps, "floored": "list<element: int16>"}
    assert any(saved.samefile(file) for saved in finished.glob("results/s/store/walks/*/*/*.parquet"))
    paths = pd.read_parquet(file)
    cell = pd.read_parquet(finished / "results/s/forecasts/a/parkinson/h1/har.parquet")
    assert paths[["origin", "h1"]][:-1].values.tolist() == cell[["origin", "forecast"]].values.tolist()


def test_a_store_of_release_0_5_is_replaced(folder):
    old = ["manifest", "manifests/0123", "walks/0123-200-None/4567-a", "scores/1of1.0123/x", "published/tables.01.json"]
    shutil.rmtree(folder / "results/s/store")
    for path in (folder / "results/s/store" / name for name in old):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("PK")
    assert run(folder) == (set(), 2)
    assert not [name for name in old if (folder / "results/s/store" / name).exists()]


def test_another_study_of_the_same_name_is_refused_unless_asked(folder):
    other = write_study(folder, models=["ewma"]).rename(folder / "other.yaml")
    write_study(folder)
    with pytest.raises(VolgridError, match=r"another study \(study.yaml\).*--overwrite"):
        plan_of(other)
    run_jobs(other, overwrite=True)
    assert "ewma" in set(table(folder, "losses")["model"])
    assert run_jobs(other.rename(folder / "renamed.yaml")) == []


def test_the_written_study_reruns_from_any_folder_and_provenance_names_the_data(finished, tmp_path):
    shutil.copy(finished / "results/s/study.yaml", tmp_path / "study.yaml")
    run_jobs(tmp_path / "study.yaml")
    pd.testing.assert_frame_equal(table(tmp_path, "losses"), table(finished, "losses"))
    assert (tmp_path / "results/s/study.yaml").read_text() == (tmp_path / "study.yaml").read_text()
    record = json.loads((tmp_path / "results/s/provenance.json").read_text())
    assert record["data"]["a"]["files"] == {"a.csv": file_digest(finished / "a.csv")}
    assert record["versions"]["numpy"] == np.__version__


def test_a_folder_of_release_0_1_opens_and_is_taken_over(folder):
    root = folder / "results/s"
    for name in ("store", ".receipts", "study.yaml", "outlook.csv", "provenance.json"):
        shutil.rmtree(root / name) if (root / name).is_dir() else (root / name).unlink()
    old = {
        "store/plan.json": "{}",
        "store/fits/builtin/0123.npz": "PK",
        "tables/seeds.csv": "",
        "tables/leaderboard.csv": "group,model,qlike_ratio,low,high,versus_benchmark\noverall,har,1,1,1,benchmark\n",
        "tables/retired.csv": "a\n1\n",
        ".receipts/tables-0123.files": json.dumps(["tables/retired.csv", "tables/losses.csv"]),
        ".receipts/tables-0123.json": "{}",
    }
    for name, text in old.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    cells = root / "forecasts/a/parkinson/h1"
    for name, source in {"har": "har", "my_copy": "har"}.items():
        old_cell = pq.read_table(cells / f"{source}.parquet").replace_schema_metadata({"volgrid": '{"key": "0"}'})
        pq.write_table(old_cell, cells / f"{name}.parquet")
    loaded = package.load(root)
    assert (len(loaded.forecasts), len(loaded.ledger), "har" in repr(loaded)) == (600, 0, True)
    assert run(folder, models=["ewma"]) == ({"a/h1/ewma"}, 2)
    assert table(folder, "losses")["qlike"][0] == loaded.tables["losses"]["qlike"][0]
    assert {path.stem for path in cells.iterdir()} == {"log_har", "ewma", "my_copy"}
    assert not [name for name in ("store/fits", "tables/retired.csv") if (root / name).exists()]


def test_cells_hold_their_target(folder):
    run(folder, horizons=[1, 3], target="mean")
    bars = write_prices(folder / "a.csv")
    one, cell = (pd.read_parquet(folder / f"results/s/forecasts/a/parkinson/h{h}/har.parquet") for h in (1, 3))
    parkinson = np.log(bars["high"] / bars["low"]) ** 2 / (4 * np.log(2))
    assert list(cell) == ["origin", "target_time", "forecast", "realized", "stand_in", "floored"]
    assert (cell["origin"].tolist(), cell["target_time"].tolist()) == (
        bars["time"][199:-3].tolist(),
        bars["time"][202:].tolist(),
    )
    np.testing.assert_allclose(cell["realized"], parkinson.rolling(3).mean()[202:])
    np.testing.assert_allclose(one["realized"], parkinson[200:])
    ratios = (cell["realized"] / cell["forecast"]).tail(100)
    row = table(folder, "losses").query("horizon == 3 and model == 'har'").iloc[0]
    assert (row["n"], row["qlike"]) == (100, pytest.approx((ratios - np.log(ratios) - 1).mean()))
