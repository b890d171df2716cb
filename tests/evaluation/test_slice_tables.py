"""The tables of one slice, which is all models' forecasts of one asset, estimator and horizon."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scoring_helpers import cosine_t, losses_of, simulated_slice, study_of, tables_of
from volgrid.core.errors import VolgridError
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.verdict import both_orders

MODELS = {"log_har": 0.3, "leverage_har": 0.1, "ewma": 0.5}


def differences(cells, model):
    return (losses_of(cells)[model] - losses_of(cells)["log_har"]).to_numpy()


def test_each_test_loss_has_its_own_rows_and_is_named_in_the_last_column():
    cells = simulated_slice(MODELS)
    default, both = tables_of(cells), tables_of(cells, test_losses=["mse", "qlike"])
    assert list(both["dm"]) == ["model_a", "model_b", "statistic", "p_value", "p_holm", "note", "loss"]
    assert list(both["mcs"]) == ["model", "p_value", "included", "note", "loss"]
    for name in ("dm", "mcs"):
        assert both[name]["loss"].tolist() == ["qlike"] * 3 + ["mse"] * 3
        pd.testing.assert_frame_equal(both[name].head(3), default[name])
    squares = pd.DataFrame(cells.forecasts).sub(cells.realized, axis=0) ** 2
    assert both["dm"]["statistic"][3] == pytest.approx(cosine_t(squares["log_har"] - squares["leverage_har"], 28))
    assert set(both_orders(both["dm"])["loss"]) == {"qlike"}


def test_every_test_spans_the_horizon_and_the_overlap():
    cells = simulated_slice(MODELS, horizon=2)
    rolling, long = tables_of(replace(cells, overlap=20)), tables_of(replace(cells, horizon=22))
    for name in ("dm", "mcs", "calibration", "conditional", "fluctuation", "nested", "regimes", "winners"):
        pd.testing.assert_frame_equal(rolling[name], long[name])
    assert rolling["dm"]["statistic"][0] == pytest.approx(cosine_t(-differences(cells, "leverage_har"), 9))
    short = tables_of(simulated_slice(MODELS, n=60, overlap=20))
    for name in ("dm", "mcs", "calibration", "conditional", "fluctuation", "nested", "winners"):
        assert set(short[name]["note"]) == {"too few targets for this horizon"}, name


def test_the_conditional_fluctuation_and_nested_tests_find_the_better_model():
    tables = tables_of(simulated_slice(MODELS))
    conditional, fluctuation = (tables[name].set_index("model") for name in ("conditional", "fluctuation"))
    assert list(conditional.index) == list(fluctuation.index) == ["leverage_har", "ewma"]
    assert conditional["preferred_share"].round().tolist() == [1, 0]
    assert fluctuation["lowest"]["leverage_har"] == -fluctuation["statistic"]["leverage_har"]
    assert fluctuation["highest"]["ewma"] == fluctuation["statistic"]["ewma"]
    assert tables["nested"].iloc[:, :3].to_numpy().tolist() == [
        ["log_har", "leverage_har", loss] for loss in ("qlike", "mse")
    ]
    assert all((tables[name]["p_value"] < 0.01).all() for name in ("conditional", "fluctuation", "nested"))


def test_the_conditional_test_uses_only_losses_known_at_the_origin_when_targets_are_skipped():
    cells = simulated_slice(MODELS, horizon=5)
    is_observed = np.arange(600) % 7 != 3
    arrays = ("times", "origins", "realized", "stand_in", "is_turbulent")
    cells = replace(cells, **{name: getattr(cells, name)[is_observed] for name in arrays})
    cells = replace(cells, forecasts={model: forecast[is_observed] for model, forecast in cells.forecasts.items()})
    difference = pd.Series(differences(cells, "ewma"), pd.DatetimeIndex(cells.times))
    known = difference.asof(pd.DatetimeIndex(cells.origins)).to_numpy()
    usable = np.isfinite(known)
    row = tables_of(cells)["conditional"].iloc[1]
    assert (row["n"], row["slope"]) == pytest.approx(
        (usable.sum(), stats.linregress(known[usable], difference[usable]).slope)
    )


def test_a_target_is_turbulent_if_its_origin_was():
    cells = simulated_slice(MODELS, horizon=5)
    days = pd.bdate_range(end="2024-12-31", periods=605)
    turbulent = pd.Series((np.arange(605) >= 100) & (np.arange(605) < 300), days)
    table = tables_of(replace(cells, is_turbulent=turbulent[cells.origins].to_numpy()))["regimes"].set_index(
        ["regime", "model"]
    )
    inside = losses_of(cells).loc[days[105] : days[304]]
    row, statistic = table.loc["turbulent", "ewma"], cosine_t(inside["ewma"] - inside["log_har"], 13)
    assert row[["n", "qlike", "qlike_ratio"]].tolist() == pytest.approx(
        [200, inside["ewma"].mean(), inside["ewma"].mean() / inside["log_har"].mean()]
    )
    assert row[["statistic", "p_value"]].tolist() == pytest.approx([statistic, 2 * stats.t.sf(statistic, 13)])
    assert table["n"]["calm", "ewma"] == 400


def test_date_regimes_cover_all_forecasts_and_explain_their_blanks():
    cells = simulated_slice(MODELS)
    times = pd.DatetimeIndex(cells.times)
    imported = cells.forecasts | {"ewma": np.where(times >= times[300], cells.forecasts["ewma"], np.nan)}
    cells = replace(cells, forecasts=imported, test_start=times[300])
    spans = [{"name": "early", "end": f"{times[99]:%Y-%m-%d}"}, {"name": "never", "start": "2030-01-01"}]
    tables = study_of({"a": cells}, regimes=spans)
    regimes, means = tables["regimes"].set_index(["regime", "model"]), losses_of(cells).head(100).mean()
    assert regimes.loc[("early", "log_har"), ["n", "qlike"]].tolist() == pytest.approx([100, means["log_har"]])
    assert "imported" in regimes["note"]["early", "ewma"]
    assert regimes["note"]["never", "ewma"] == "no forecasts in this regime"
    winners = tables["regime_winners"].set_index("regime")
    assert winners["best_classical"]["early"] == "leverage_har"
    assert winners["classical_ratio"]["early"] == pytest.approx(means["leverage_har"] / means["log_har"])
    assert winners["note"]["never"]
    assert len(tables["scored_losses"]) == tables["losses"]["n"][0] == 300


@pytest.mark.parametrize("n", [1, 2, 5, 600])
@pytest.mark.parametrize("models", [MODELS, {"log_har": 0.3}])
@pytest.mark.filterwarnings("error")
def test_tiny_slices_have_every_table_and_column(n, models):
    full, tables = study_of({"a": simulated_slice(MODELS)}), study_of({"a": simulated_slice(models, n)})
    for name in full.keys() - {"scored_losses", "scored_forecasts"}:
        assert list(tables[name]) == list(full[name]), name


def test_invalid_test_settings_are_refused():
    with pytest.raises(VolgridError, match="unknown test loss 'mape'"):
        Scoring.parse({"test_losses": ["mape"]})
    for pair, message in {("har", "harx"): "did you mean 'har", ("har", "har"): "two different models"}.items():
        with pytest.raises(VolgridError, match=message):
            Scoring.parse({"nested": [pair]}).check_nested(["har", "harq"])
