"""The rules, each with its own share of the work, give what one pass in memory gives."""

import pandas as pd
import pytest
from simulation import garch_bars

import volgrid
from helpers import OHLC, plan_of, run_jobs, write_panel, write_study
from volgrid.api.arguments import prepare
from volgrid.evaluation.tables import TOPICS, UNUSED_SETTINGS
from volgrid.pipeline import shards
from volgrid.results.scores import score

SMALL = {"min_train": 200, "max_horizon": 5, "horizons": [1, 5], "estimators": ["parkinson"]}
OTHER_VALUES = {
    "regimes": [{"name": "late", "start": "2002-06-01"}],
    "variants": [{"name": "last", "target": "point"}],
    "importance": ["har"],
    "loss": "mse",
    "test_losses": ["qlike", "mse"],
    "nested": [["log_har", "har"]],
    "risk": {"levels": [0.1], "horizons": [3], "min_history": 120},
    "mcs_size": 0.3,
    "mcs_statistic": "max",
    "mcs_block": 3,
    "mcs_draws": 200,
    "mcs_seed": 5,
}


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_does_not_read_the_settings_that_its_key_leaves_out(topic):
    def tables(**settings):
        run = prepare(garch_bars(700)[OHLC], SMALL | {"models": ["har"]} | settings)
        scores = score(run, "prices", backtest=True, topics=[topic]).tables
        return {
            name: pd.DataFrame(columns).drop(columns="cpu_seconds", errors="ignore").to_csv()
            for name, columns in scores.items()
        }

    changed = {name: OTHER_VALUES.get(name, "classic") for name in UNUSED_SETTINGS[topic]}
    assert tables(**changed) == tables() != {}


def test_pooled_trains_once_forecasts_by_shard_and_gives_a_newly_listed_asset_a_proxy_history(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "WORK_PER_START", 0.03)
    prices = write_panel(tmp_path / "p.csv", [f"S{i}" for i in range(11)], 620)
    prices = prices.drop(prices.index[:500])
    settings = SMALL | {"models": [{"name": "pooled", "steps": 100, "with_blend": False}]}
    study = write_study(tmp_path, assets=[{"path": "p.csv", "symbols": "all"}], **settings)
    for last in ("2003-05-01", "2004"):  # The second run resumes from the first.
        prices[prices["time"] < last].to_csv(tmp_path / "p.csv", index=False)
        run_jobs(study)
    rules = [job.rule for job in plan_of(study).jobs.values() if "/pooled/" in job.output]
    assert rules == ["train_panel", *["fit_builtin"] * (len(rules) - 2), "build_proxy_history"] and len(rules) > 3
    with pytest.warns(volgrid.VolgridWarning, match="too short"):
        in_memory = volgrid.backtest(tmp_path / "p.csv", **settings)
    stored = volgrid.load(tmp_path / "results/s")
    figures = ["asset", "model", "volatility", "var", "es"]
    assert stored.outlook.query("asset == 'S0' and model == 'pooled'")["var"].notna().all()
    pd.testing.assert_frame_equal(stored.outlook[figures], in_memory.outlook[figures], rtol=1e-9)
    for name, column in {"losses": "qlike", "dm": "statistic", "regimes": "qlike", "risk": "violation_rate"}.items():
        pd.testing.assert_series_equal(stored.tables[name][column], in_memory.tables[name][column], rtol=1e-7)


def test_a_model_named_like_a_part_of_another_keeps_its_own_forecasts(tmp_path):
    write_panel(tmp_path / "a.csv", ["a"])
    tuned = {"name": "har", "candidates": [{"lags": [1]}, {"lags": [1, 5]}]}
    run_jobs(write_study(tmp_path, models=[tuned, {"name": "har.1", "kind": "no_change"}]))
    cell = pd.read_parquet(tmp_path / "results/s/forecasts/a/parkinson/h1/har.1.parquet")
    assert cell["forecast"][1:].tolist() == pytest.approx(cell["realized"][:-1].tolist(), rel=0.2)
