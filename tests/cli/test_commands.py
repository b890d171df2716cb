import json
import re

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars
from typer.testing import CliRunner

import volgrid as package
from helpers import OHLC, run_jobs, table, volgrid, write_panel, write_prices, write_study
from volgrid.cli.app import app
from volgrid.models.registry import KINDS


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_models_lists_every_kind(tmp_path):
    output = volgrid(tmp_path, "models")
    assert set(KINDS) <= set(re.findall(r"\w+", output)) and len(output.splitlines()) <= 24
    assert "lookback" in volgrid(tmp_path, "models", "lstm")


def test_version(tmp_path):
    assert volgrid(tmp_path, "--version") == f"volgrid {package.__version__}\n"


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    if result.exception:
        raise result.exception
    return result.stdout


def as_json(*arguments):
    return json.loads(command("forecast", *arguments, "--json"))


def test_the_command_the_call_and_a_study_give_the_same_forecast(tmp_path):
    bars = write_prices(tmp_path / "a.csv", 1300)
    grid = {"estimators": ["parkinson"], "horizons": [1, 5, 22], "min_train": 750, "max_horizon": 22}
    run_jobs(write_study(tmp_path, models=["pooled"], **grid))
    for rows in (800, 1234):
        bars.head(rows).to_csv("cut.csv", index=False)
        path = as_json("cut.csv", "--estimator", "parkinson")["variance_path"]
        for horizon in (1, 22):
            cell = pd.read_parquet(f"results/s/forecasts/a/parkinson/h{horizon}/pooled.parquet").set_index("origin")
            assert np.mean(path[:horizon]) == pytest.approx(cell["forecast"][bars["time"][rows - 1]], rel=1e-9)

    result, latest = as_json("a.csv", "--estimator", "parkinson"), table(tmp_path, "latest").query("model == 'pooled'")
    assert (result["asset"], result["last_bar"], result["warnings"]) == ("a", f"{bars['time'].iloc[-1]:%F}", [])
    assert result["variance_path"] == pytest.approx(latest["variance"].tolist())
    month = result["volatility"]["month"]
    assert month["volatility"] == pytest.approx(latest["volatility"].iloc[-1])
    assert month["volatility"] ** 2 == pytest.approx(np.mean(result["variance_path"]) * result["factor"] * 260)
    assert result["factor"] > 1.2
    figures = ["volatility", "low", "high", "var", "es"]
    printed = [
        [(view | row)[name] for name in figures] for view in result["volatility"].values() for row in view["risk"]
    ]
    for rows in (package.load("results/s").outlook.query("recommended"), package.forecast(bars, estimator="parkinson")):
        np.testing.assert_allclose(rows[figures], printed, rtol=1e-9)


def test_forecast_takes_horizons_levels_and_model_settings(tmp_path):
    bars = write_prices(tmp_path / "a.csv", 700)
    result = as_json("a.csv", "--model", "ewma", "--model-set", "decay=0.8", "--horizons", "1,30", "--levels", "0.1")
    expected = (np.log(bars["close"]).diff() ** 2).ewm(alpha=0.2).mean().iloc[-1]
    assert result["variance_path"] == pytest.approx([expected] * 30)
    assert [(row["horizon"], row["level"]) for row in result["risk"]] == [(1, 0.1), (30, 0.1)]


def test_a_short_history_gets_no_one_percent_var_and_is_told_why(tmp_path):
    write_prices(tmp_path / "a.csv", 230)
    result = as_json("a.csv")
    assert [row["es"] is None for row in result["risk"]] == [True, False, False]
    assert "VaR and ES at 1% need 250 earlier forecasts" in result["warnings"][0]
    write_prices(tmp_path / "a.csv", 150)
    assert "too short" in volgrid(tmp_path, "forecast", "a.csv", "--model", "blend", ok=False)


def test_a_data_warning_reaches_the_text_and_the_json(tmp_path):
    bars = write_prices(tmp_path / "a.csv", 500)
    bars.loc[480:, OHLC[1:]] = bars.loc[479, "close"]
    bars.to_csv("a.csv", index=False)
    assert "Trading has stopped" in " ".join(as_json("a.csv")["warnings"])
    assert "Warning: Trading has stopped" in command("forecast", "a.csv")


def test_a_panel_gets_a_row_for_each_symbol_and_a_bad_one_costs_only_itself(tmp_path):
    panel = write_panel(tmp_path / "p.csv", ["^GSPC", "BRK.B", "YOUNG"])
    panel.drop(panel.index[1000:1400]).to_csv("p.csv", index=False)
    output = volgrid(tmp_path, "forecast", "p.csv", "--model", "blend", ok=False)
    alone = package.forecast(panel[panel["symbol"] == "^GSPC"], "blend").iloc[0]
    assert re.search(rf"\^GSPC +2002-11-29 +{alone['volatility']:.1%} +{alone['var']:.2%}", output)
    assert "\nBRK.B " in output
    assert "YOUNG: the history is too short" in output


def test_measures_without_prices_get_a_volatility_and_no_var(tmp_path):
    bars = garch_bars(600)[["time", "realized"]]
    bars.to_csv("rv.csv", index=False)
    result = as_json("rv.csv", "--estimator", "realized", "--set", "columns.realized=realized")
    assert result["volatility"]["day"]["volatility"] ** 2 == pytest.approx(260 * result["variance_path"][0])
    assert [result["risk"][0]["var"], result["volatility"]["day"]["low"], result["volatility"]["day"]["high"]] == [
        None
    ] * 3
    with pytest.warns(package.VolgridWarning, match="garch.*needs returns"):
        results = package.backtest(
            "rv.csv", columns={"realized": "realized"}, estimators="realized", models=["har", "garch"], min_train=300
        )
    assert set(results.tables["losses"]["model"]) == {"har", "log_har"}
