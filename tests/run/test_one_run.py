"""Every way in gives the same numbers."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars

import volgrid as package
from helpers import TABLES_ONLY, run_jobs, run_update, table, volgrid, write_panel, write_study
from volgrid.api.arguments import prepare
from volgrid.engine.checkpoints import FitSequence
from volgrid.engine.model_spec import ModelSpec
from volgrid.evaluation.losses import LOSSES, Loss
from volgrid.evaluation.tables import TABLES, Table
from volgrid.models.baselines import Ewma
from volgrid.models.har import Har
from volgrid.models.pooled.pooled_model import Pooled
from volgrid.results.result_files import read_table

FIGURES = ["volatility", "low", "high", "var", "es"]
KEYS = ["asset", "horizon", "level"]
# With the default min_train of 750: too young to score, too short for a VaR, and long enough.
PERIODS = {"YOUNG": 450, "SHORT": 900, "LONG": 1100}
SETTINGS = {"models": ["log_har"], "estimators": ["close"], "horizons": [1, 5], "min_train": 750, "max_horizon": 22}
BOOKS = [{"name": f"of_{name}", "weights": {name: 1.0}, "correlations": ["constant"]} for name in PERIODS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    prices = write_panel(folder / "p.csv", list(PERIODS), 1100)
    from_end = prices.groupby("symbol").cumcount(ascending=False)
    prices[from_end < prices["symbol"].map(PERIODS)].to_csv(folder / "p.csv", index=False)
    write_study(folder, assets=[{"path": "p.csv", "symbols": "all"}], portfolios=BOOKS, **SETTINGS)
    return folder


def figures(outlook):
    return outlook.set_index(KEYS)[FIGURES].sort_index()


@pytest.mark.filterwarnings("ignore::volgrid.VolgridWarning")
def test_python_the_commands_and_the_jobs_agree(folder):
    prices, study = folder / "p.csv", folder / "study.yaml"
    expected = figures(package.forecast(prices, portfolios=BOOKS, **SETTINGS))
    assert len(expected) == 36
    assert expected.notna().all(axis=None)
    results = package.backtest(prices, portfolios=BOOKS, cores=2, **SETTINGS)
    volgrid(folder, "run", study, *TABLES_ONLY)
    for outlook in (results.outlook, read_table(folder / "results/s/outlook.csv"), run_update(study).outlook):
        pd.testing.assert_frame_equal(figures(outlook), expected, rtol=1e-9)
    for name in ("losses", "dm", "risk", "portfolio_risk", "rankings"):
        ours = results.tables[name].select_dtypes("float")
        np.testing.assert_allclose(ours, table(folder, name)[list(ours)].astype(float), rtol=1e-9)
    printed = volgrid(folder, "forecast", prices, "--model", "log_har", "--horizons", "1,5", "--json")
    for record in json.loads(printed[printed.index("[") :]):
        rows = expected.loc[record["asset"]]
        np.testing.assert_allclose(rows, expected.loc[f"of_{record['asset']}"], rtol=1e-9)
        np.testing.assert_allclose([row["var"] for row in record["risk"]], rows["var"], rtol=1e-9)
        volatility = record["volatility"]["day"]["volatility"]
        matrix = package.covariance(prices, "log_har", symbols=[record["asset"]])
        assert [volatility, np.sqrt(260 * matrix.iloc[0, 0])] == pytest.approx([rows["volatility"].iloc[0]] * 2)


def test_a_class_that_cannot_be_imported_runs_on_several_cores(folder):
    class Slow(Ewma):
        decay: float = 0.99

    with warnings.catch_warnings(action="ignore"):
        one, two = (package.forecast(folder / "p.csv", Slow(), cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_notices_hold_every_stop_repair_and_warning(tmp_path):
    prices = write_panel(tmp_path / "p.csv", ["TYPO", "WICK"])
    prices.loc[300, ["open", "high", "low", "close"]] *= 10
    prices.loc[995, "high"] *= 3
    prices.to_csv(tmp_path / "p.csv", index=False)
    run_jobs(write_study(tmp_path, assets=[{"path": "p.csv", "symbols": "all"}]))
    notices = table(tmp_path, "notices")
    assert list(notices) == ["asset", "kind", "dates", "text", "advice"]
    stop, typo_day, wick_day = notices.iloc[0], f"{prices['time'][300]:%F}", f"{prices['time'][995]:%F}"
    assert (stop["asset"], stop["kind"], stop["dates"]) == ("TYPO", "doubtful_rows", typo_day)
    assert f"`overrides: {{TYPO: {{drop_rows: [{typo_day}]}}}}`" in stop["advice"]
    assert notices.query("kind == 'bad_high_low'")[["asset", "dates"]].values.tolist() == [["WICK", wick_day]] * 2


def test_a_loss_or_a_table_takes_one_line(monkeypatch):
    monkeypatch.setitem(LOSSES, "bias", Loss("Bias", "", lambda realized, forecast, _: forecast - realized))
    monkeypatch.setitem(TABLES, "counts", Table(of_slice=lambda cells: {"targets": [len(cells.scored.times)]}))
    results = package.backtest(garch_bars(400), min_train=200, horizons=[1], models=["log_har"])
    scored = results.forecasts.tail(80)
    assert results.tables["losses"]["bias"].item() == pytest.approx((scored["forecast"] - scored["realized"]).mean())
    assert results.tables["counts"].values.tolist() == [["prices", "close", 1, 80]]


def test_a_mixtures_floor_applies_to_it():
    models = ["no_change", "ewma", {"name": "mix", "kind": "combination", "of": ["no_change", "ewma"], "floor": 1}]
    run = prepare(garch_bars(400), {"models": models, "min_train": 200})
    forecasts = run.forecasts("prices", "close")
    mean = (forecasts.by_model["no_change"].walk.paths + forecasts.by_model["ewma"].walk.paths) / 2
    floor = forecasts.series["typical"].to_numpy()[199:, None]
    assert (mean < floor).any()
    np.testing.assert_allclose(forecasts.by_model["mix"].walk.paths, np.maximum(mean, floor))
    assert [part.model.floor for _, part in ModelSpec.from_model(Pooled(floor=0.5)).parts] == [0.5, 0.5]


@pytest.mark.parametrize("model", ["pooled", "blend", "log_har", "gjr_garch", "realized_garch", "arima"])
def test_forecast_skips_early_fits_and_gives_a_studys_outlook(model, monkeypatch):
    prices, fitted, refit = garch_bars(2600).iloc[:, :5], [], FitSequence.refit
    monkeypatch.setattr(FitSequence, "refit", lambda *given, **named: fitted.append(given[3]) or refit(*given, **named))
    settings = {"min_train": 300, "risk": {"window": 400}, "estimators": ["parkinson"]}
    quick = package.forecast(prices, model, **settings)
    assert min(fitted, default=np.inf) > 1000
    whole = package.backtest(prices, models=[model], benchmark=model, **settings).outlook
    pd.testing.assert_frame_equal(quick, whole, rtol=1e-10)


@pytest.mark.parametrize("youngest", [1300, 500])
def test_forecast_of_a_panel_starts_late_unless_a_young_asset_needs_the_past(youngest, monkeypatch):
    lengths = {f"s{i}": 1900 for i in range(10)} | {"young": youngest}
    bars = [garch_bars(1900, i)[["time", "close"]].tail(n).assign(symbol=s) for i, (s, n) in enumerate(lengths.items())]
    dates, fit_all = [], Pooled.fit_all
    monkeypatch.setattr(Pooled, "fit_all", lambda *given: dates.extend(given[2]) or fit_all(*given))
    settings = {"min_train": 300, "risk": {"window": 400}, "estimators": ["close"], "horizons": [1, 5]}
    models = [{"name": "pooled", "steps": 100}]
    quick = package.forecast(pd.concat(bars), models=models, **settings)
    assert (min(dates) > np.datetime64("2005")) == (youngest > 1000)
    results = package.backtest(pd.concat(bars), models=models, benchmark="pooled", **settings)
    pd.testing.assert_frame_equal(quick, results.outlook, rtol=1e-10)
    # The young asset is backtested on its own returns, although its forecast history starts with other assets'.
    tested = results.risk_history.query("asset == 'young' and horizon == 1").dropna(subset="return")
    next_returns = np.log(bars[-1].set_index("time")["close"]).diff().shift(-1)
    assert len(tested) and tested["return"].to_numpy() == pytest.approx(next_returns[tested["origin"]].to_numpy())


def test_the_outlook_says_when_the_last_refit_failed():
    class FailsLate(Har):
        def fit(self, history, previous):
            return replace(super().fit(history, previous), converged=len(history) < 1050)

    prices, model = garch_bars(1100)[["time", "close"]], FailsLate(refit_every=100)
    assert package.forecast(prices, model)["warnings"].str.contains("last refit failed").all()
    assert not package.forecast(prices[:1040], model)["warnings"].str.contains("refit").any()
