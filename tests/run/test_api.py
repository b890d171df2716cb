"""The Python interface, and the numbers in the tables that it returns."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulation import garch_bars

import volgrid
from helpers import OHLC, run_jobs, write_panel, write_study
from volgrid.models.base import Fit, Model
from volgrid.models.composition import Composition, Mixing
from volgrid.models.har import Har

SMALL = {"min_train": 200, "max_horizon": 5, "horizons": [1, 5]}
PANEL = pd.concat([garch_bars(900, seed)[OHLC].assign(symbol=s) for seed, s in enumerate(["^A", "B.B"])])


class Seeded(Model):
    seed: int = 0
    seeds: int = 1

    def composed_of(self, others):
        parts = {str(i): Seeded(seed=self.seed + i) for i in range(self.seeds)}
        return Composition(parts, Mixing("seeds")) if self.seeds > 1 else None

    def fit(self, history, previous):
        return Fit(1e-4 * (1 + self.seed))

    def forecast(self, fit, history, origins):
        return np.full((len(origins), history.max_horizon), fit.state)


@pytest.fixture(scope="module")
def results():
    return volgrid.backtest(PANEL, models=["har", "ewma"], risk={"horizons": [1, 5]}, **SMALL)


def cell(results, model, horizon=1, asset="A"):
    return results.forecasts.query("asset == @asset and horizon == @horizon and model == @model").reset_index(drop=True)


def qlike(rows):
    ratios = rows["realized"] / rows["forecast"]
    return (ratios - np.log(ratios) - 1).mean()


def test_a_call_writes_nothing_and_gives_what_a_run_gives(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PANEL.to_parquet("p.parquet")
    volgrid.forecast(volgrid.read("p.parquet"), model="har")
    assert [path.name for path in tmp_path.iterdir()] == ["p.parquet"]
    entry = {"path": "p.parquet", "symbols": "all"}
    run_jobs(
        write_study(
            tmp_path, assets=[entry], estimators=["close"], models=["har", "ewma"], risk={"horizons": [1, 5]}, **SMALL
        )
    )
    for loaded in (volgrid.load("results/s"), volgrid.load(results.save("saved"))):
        assert loaded.tables.keys() == results.tables.keys()
        for name in ("losses", "risk", "dm", "targeting", "latest"):
            pd.testing.assert_frame_equal(
                *(t[name][results.tables[name].select_dtypes("float").columns] for t in (loaded.tables, results.tables))
            )
        pd.testing.assert_frame_equal(loaded.outlook, results.outlook, check_dtype=False)
        pd.testing.assert_frame_equal(cell(loaded, "har", 5, "B.B"), cell(results, "har", 5, "B.B"))
    with pytest.raises(volgrid.VolgridError, match="not empty"):
        results.save("saved")


def test_long_wide_and_single_frames_agree():
    wide = PANEL.pivot(index="time", columns="symbol", values="close")
    frames = PANEL[["symbol", "time", "close"]], wide, wide["^A"], wide[["^A"]].rename(columns={"^A": "Close"})
    rows = [volgrid.forecast(frame, model="har").query("asset != 'B.B'").iloc[0] for frame in frames]
    assert len({row["es"] for row in rows}) == 1
    assert (rows[1]["asset"], rows[1]["symbol"]) == ("A", "^A")


def test_objects_keep_their_settings_and_seeds_are_averaged():
    models = {"short": Har(lags=(1, 3)), "named": {"kind": "har", "lags": [1, 3]}, "mean": Seeded(seeds=3)}
    results = volgrid.backtest(PANEL, models=models, **SMALL)
    assert cell(results, "short")["forecast"].equals(cell(results, "named")["forecast"])
    assert cell(results, "mean")["forecast"].to_numpy() == pytest.approx(2e-4)
    assert "<table" in results._repr_html_()
    assert "short" in repr(results)


def test_settings_for_all_symbols_can_be_overridden_for_one_and_measures_join(tmp_path):
    write_panel(tmp_path / "p.csv", ["A", "B"])
    measures = pd.DataFrame({s: 1e4 * garch_bars(500, i)["realized"] for i, s in enumerate("AB")})
    results = volgrid.backtest(
        tmp_path / "p.csv",
        start="2001-02-01",
        overrides={"B": {"start": "2001-03-01", "name": "other"}},
        measures={"realized": measures.set_index(garch_bars(500)["time"])},
        realized_units="percent_variance",
        estimators=["realized"],
        models=["har"],
        **SMALL,
    )
    assert results.tables["assets"].set_index("asset")["first"].dt.month.to_dict() == {"A": 2, "other": 3}
    assert cell(results, "har", asset="other")["realized"].iloc[-1] == pytest.approx(measures["B"].iloc[-1] / 1e4)


def test_a_blank_high_keeps_its_return_and_is_not_a_target():
    blank = garch_bars(900)[OHLC]
    blank.loc[850, "high"] = np.nan
    whole, results = (
        volgrid.backtest(b, estimators="parkinson", models="har", **SMALL) for b in (garch_bars(900)[OHLC], blank)
    )
    assert set(whole.forecasts["target_time"]) - set(results.forecasts["target_time"]) == {blank["time"][850]}
    assert results.tables["targeting"].iloc[-1]["annual_return"] == whole.tables["targeting"].iloc[-1]["annual_return"]


def test_the_leaderboard_and_train_test_hold_the_losses_of_the_cells(results):
    def scored(*key):
        return qlike(cell(results, *key).tail(180))

    ratios = [scored("ewma", h, a) / scored("log_har", h, a) for h in (1, 5) for a in ("A", "B.B")]
    assert results.tables["leaderboard"].set_index("model")["qlike_ratio"]["ewma"] == pytest.approx(stats.gmean(ratios))
    squares = np.log(PANEL.query("symbol == '^A'")["close"]).diff().dropna().reset_index(drop=True) ** 2
    inside = pd.DataFrame({"forecast": squares.ewm(alpha=0.06).mean(), "realized": squares.shift(-1)})[65:195]
    row = results.tables["train_test"].query("asset == 'A' and horizon == 1 and model == 'ewma'").iloc[0]
    assert (row["train"], row["test"]) == pytest.approx((qlike(inside), scored("ewma")))


def test_risk_and_targeting_hold_what_plain_formulas_give(results):
    forecasts = cell(results, "ewma")["forecast"].to_numpy()
    returns = np.diff(np.log(PANEL.query("symbol == '^A'")["close"]))[-len(forecasts) :]
    shocks, tested = returns / np.sqrt(forecasts), range(len(forecasts) - 180, len(forecasts))
    unit = [np.quantile(shocks[:t], 0.05, method="weibull") / np.sqrt(np.mean(shocks[:t] ** 2)) for t in tested]
    violations = (shocks[-180:] < unit).sum()
    rows = results.tables["risk"].query("asset == 'A' and model == 'ewma' and level == 0.05").set_index("horizon")
    assert (rows["n"].tolist(), rows["violations"][1], violations > 0) == ([180, 180], violations, True)
    fit = stats.power_divergence([violations, 180 - violations], [9, 171], lambda_=0)
    assert rows["kupiec_p"][1] == pytest.approx(fit.pvalue)

    weights, moves = np.minimum(0.1 / np.sqrt(260 * forecasts[-180:]), 2), np.expm1(returns[-180:])
    drifted = np.concatenate([[0], (weights * (1 + moves) / (1 + weights * moves))[:-1]])
    net = weights * moves - 2e-4 * np.abs(weights - drifted)
    row = results.tables["targeting"].query("asset == 'A' and model == 'ewma'").iloc[0]
    assert row["sharpe"] == pytest.approx(net.mean() / net.std(ddof=1) * np.sqrt(260))
    assert row["realized_volatility"] == pytest.approx(net.std(ddof=1) * np.sqrt(260))


def test_a_variant_ranks_as_the_study_with_its_settings_would():
    changes = {"window": 200, "refit_every": 150, "target": "mean", "test_start": "2003-01-01"}
    table = volgrid.backtest(PANEL, models=["ewma"], variants=[{"name": "v", **changes}], **SMALL).tables["robustness"]
    alone = volgrid.backtest(PANEL, models=["ewma"], **changes, **SMALL).tables["rankings"]
    figures = ["qlike_ratio", "low", "high"]
    np.testing.assert_allclose(table.query("variant == 'v'")[figures], alone[figures])
    assert list(table["variant"].unique()) == ["main", "v"] and list(table["rank"]) == [1, 2] * 4


def test_a_variants_refits_replace_those_that_a_model_sets():
    tuned = {"name": "tuned", "kind": "har", "candidates": [{"lags": [1, 5], "refit_every": 2}, {"lags": [1]}]}
    models = [{"name": "often", "kind": "log_har", "refit_every": 5}, tuned]
    results = volgrid.backtest(PANEL, models=models, variants=[{"name": "v", "refit_every": 150}], **SMALL)
    ratios = results.tables["robustness"].query("model == 'often'").groupby("variant")["qlike_ratio"].agg(set)
    assert ratios["v"] == {1} and 1 not in ratios["main"]


def test_combinations_and_tuning_use_only_past_errors():
    models = [
        "ewma",
        {"name": "far", "kind": Seeded(seed=4)},
        {"name": "mean", "kind": "combination", "of": ["ewma", "far"]},
        {"name": "learnt", "kind": "combination", "of": ["ewma", "far"], "weights": "learnt"},
        {"name": "tuned", "kind": "ewma", "candidates": [{"decay": 0.3}, {"decay": 0.94}]},
    ]
    whole, cut = (volgrid.backtest(p, models=models, **SMALL) for p in (PANEL, PANEL[PANEL["time"] < "2003-03-05"]))
    ewma = cell(whole, "ewma")["forecast"]
    np.testing.assert_allclose(cell(whole, "mean")["forecast"], (ewma + 5e-4) / 2)
    np.testing.assert_allclose(cell(whole, "learnt")["forecast"][:22], (ewma[:22] + 5e-4) / 2)
    assert qlike(cell(whole, "learnt").tail(180)) == pytest.approx(qlike(cell(whole, "ewma").tail(180)), rel=0.03)
    assert whole.tables["choices"].query("asset == 'A'")["candidate"].tolist() == ["{decay: 0.3}", "{decay: 0.94}"]
    assert cell(whole, "tuned")["forecast"].tail(600).equals(ewma.tail(600))
    for model in ("learnt", "tuned"):
        earlier = cell(cut, model, 5)["forecast"]
        np.testing.assert_allclose(cell(whole, model, 5)["forecast"][: len(earlier)], earlier, rtol=1e-9)
