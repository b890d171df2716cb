import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import TABLES_ONLY, table, volgrid, write_prices, write_study
from volgrid.commands.forecast import current_forecast
from volgrid.commands.init import init
from volgrid.commands.shared import file_asset, parse_assignments
from volgrid.errors import VolgridError
from volgrid.models.registry import KINDS
from volgrid.pipeline.planning import make_plan
from volgrid.study import load_study


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_check(tmp_path):
    (tmp_path / "[x].csv").write_text("Date;Last;High;Low\n02/01/2024;5,5;5;4\n01/01/2024;4;4;4\n")
    assert "date_format" in volgrid(tmp_path, "check", "[x].csv", ok=False)
    arguments = ["check", "[x].csv", "--set", "date_format=%d/%m/%Y"]
    assert volgrid(tmp_path, *arguments, "--csv") == "time,high,low,close\n2024-01-01,4,4,4\n2024-01-02,5.5,4,5.5\n"
    assert "2 bars from 2024-01-01 to 2024-01-02" in volgrid(tmp_path, *arguments)


def test_assignments():
    given = ["decimal=,", "columns.close=5", "columns.time=When", "splits={2020-08-31: 4}", "session=09:30-16:00"]
    asset = file_asset([Path("a.csv")], parse_assignments(given))
    assert (asset.decimal, asset.columns, asset.session) == (",", {"close": 5, "time": "When"}, "09:30-16:00")
    assert asset.splits == {pd.Timestamp("2020-08-31"): 4}


def test_models_lists_every_kind(tmp_path):
    output = volgrid(tmp_path, "models")
    assert all(f"\n{kind} " in output for kind in KINDS)
    assert "lookback" in volgrid(tmp_path, "models", "lstm")


@pytest.mark.parametrize(("n", "closes_only"), [(125, False), (300, True), (1200, False)])
def test_init_writes_a_study_that_suits_its_files_and_never_overwrites(tmp_path, n, closes_only):
    files = [tmp_path / "S&P 500: #1.csv", tmp_path / "000001.csv"]
    write_prices(files[0], 1200)
    write_prices(files[1], n)[["time", "close", *([] if closes_only else ["high", "low"])]].to_csv(
        files[1], index=False
    )
    init(files, {}, tmp_path / "study.yaml")
    plan = make_plan(load_study(tmp_path / "study.yaml"))
    assert list(plan.assets) == ["S_P_500_1", "000001"]
    assert list(plan.estimators) == (["close"] if closes_only else ["close", "parkinson"])
    assert "blend" in plan.models
    with pytest.raises(VolgridError, match="exists already"):
        init(files, {}, tmp_path / "study.yaml")


def test_init_on_a_few_weeks_of_minutes_studies_hours(tmp_path):
    times = pd.date_range("2024-01-01", periods=6000, freq="5min")
    closes = np.exp(np.random.default_rng(0).normal(0, 1e-3, 6000).cumsum())
    pd.DataFrame({"time": times, "close": closes}).to_csv("m.csv", index=False)
    init([tmp_path / "m.csv"], {}, tmp_path / "study.yaml")
    plan = make_plan(load_study(tmp_path / "study.yaml"))
    assert (list(plan.estimators), plan.assets["m"]["per_year"], "harq" in plan.models) == (["realized"], 8766, True)


def test_forecast_on_a_cut_file_is_the_path_that_a_study_recorded(tmp_path):
    bars = write_prices(tmp_path / "a.csv", 1300)
    study = write_study(
        tmp_path, estimators=["close"], horizons=[1, 22], models=["blend"], min_train=750, max_horizon=22
    )
    volgrid(tmp_path, "run", study, *TABLES_ONLY)
    for rows in (800, 1234):
        bars.head(rows).to_csv("cut.csv", index=False)
        path = current_forecast(file_asset([tmp_path / "cut.csv"], {}), "blend", "close", 750)["variance_path"]
        for horizon in (1, 22):
            cell = pd.read_parquet(f"results/s/forecasts/a/close/h{horizon}/blend.parquet").set_index("origin")
            assert path[horizon - 1] == pytest.approx(cell["forecast"][bars["time"][rows - 1]], rel=1e-9)

    result, latest = (
        json.loads(volgrid(tmp_path, "forecast", "a.csv", "--json")),
        table(tmp_path, "latest").query("model == 'blend'"),
    )
    assert (result["estimator"], result["last_bar"]) == ("close", f"{bars['time'].iloc[-1]:%Y-%m-%d}")
    assert result["variance_path"] == pytest.approx(latest["variance"].tolist())
    assert result["volatility"]["month"]["volatility"] == pytest.approx(latest["volatility"].iloc[-1])
    assert all(0 < row["var"] < row["es"] < 0.1 for row in result["risk"])
    assert "model har, estimator parkinson" in volgrid(
        tmp_path, "forecast", "a.csv", "--model", "har", "--estimator", "parkinson"
    )


def test_forecast_refuses_too_short_a_history(tmp_path):
    write_prices(tmp_path / "a.csv", 150)
    assert "too short" in volgrid(tmp_path, "forecast", "a.csv", ok=False)
