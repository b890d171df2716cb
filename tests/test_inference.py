import numpy as np
import pandas as pd
import pytest
from scipy import stats

from helpers import series_of, sp500
from volgrid.data.series import FLOOR_SHARE
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.dm import diebold_mariano, holm
from volgrid.evaluation.leaderboard import Losses, rank_models
from volgrid.evaluation.losses import average_losses
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.options import Regime
from volgrid.evaluation.regimes import regime_losses, regime_ratios, regime_winners, turbulent
from volgrid.qlike import STAND_IN_SHARE, qlike
from volgrid.report.verdict import ranking_sentences


@pytest.fixture(scope="module")
def two_forecasts():
    y = series_of(sp500(), "parkinson")["variance"]
    return [qlike(y, y.rolling(days).mean().shift(), y).to_numpy()[22:] for days in (5, 22)]


def noisy(n=1000, seed=0, **means):
    random = np.random.default_rng(seed)
    common = random.gamma(2, 0.5, n)
    return pd.DataFrame(
        {m: common * mean * random.gamma(20, 0.05, n) for m, mean in means.items()}, pd.bdate_range("2020", periods=n)
    )


def test_losses_by_hand():
    found = average_losses(np.array([2.0, 0.0, 1.0]), np.array([1.0, 2.0, 4.0]), np.full(3, 0.5))
    assert found["qlike"] == pytest.approx((2 - np.log(2) - 1 + 0 - np.log(0.25) - 1 + 0.25 - np.log(0.25) - 1) / 3)
    assert [found[name] for name in ("n", "mse", "mae", "mape")] == pytest.approx([3, 14 / 3, 2, 1.75])
    assert [found["mae_log"], found["rmse_log"]] == pytest.approx([1.5 * np.log(2), np.sqrt(2.5) * np.log(2)])


def test_a_floored_forecast_of_a_zero_still_has_a_positive_loss():
    assert qlike(np.zeros(1), np.array([FLOOR_SHARE]), np.array([STAND_IN_SHARE])) > 0


# R 4.2.2, forecast 8.20: dm.test(power = 1, varestimator = "bartlett").
@pytest.mark.parametrize(
    ("horizon", "expected"),
    [
        (1, (-0.743475638855, 0.457228642145)),
        (5, (-0.659314359691, 0.509724238316)),
        (22, (-0.638734651167, 0.523024776273)),
    ],
)
def test_classic_dm_matches_r(two_forecasts, horizon, expected):
    assert [losses.mean() for losses in two_forecasts] == pytest.approx([0.417737921524, 0.425222598599], rel=1e-9)
    assert diebold_mariano(*two_forecasts, horizon, "classic")[:2] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("horizon", "terms"), [(1, 117), (22, 75)])
def test_cosine_dm_matches_its_formula(two_forecasts, horizon, terms):
    d = two_forecasts[0] - two_forecasts[1]
    n = len(d)
    parts = [np.sqrt(2 / n) * d @ np.cos(np.pi * j * (np.arange(n) + 0.5) / n) for j in range(1, terms + 1)]
    statistic = np.sqrt(n) * d.mean() / np.sqrt(np.mean(np.square(parts)))
    assert diebold_mariano(*two_forecasts, horizon)[:2] == pytest.approx(
        (statistic, 2 * stats.t.sf(abs(statistic), terms))
    )


@pytest.mark.parametrize("method", ["ewc", "classic"])
def test_dm_is_finite_on_an_alternating_differential_and_ignores_scale(two_forecasts, method):
    assert np.isfinite(diebold_mariano(np.tile([2.1, 0.1], 100), np.ones(200), 2, method).statistic)
    tiny = diebold_mariano(*(1e-12 * losses for losses in two_forecasts), 5, method)
    assert tiny.statistic == pytest.approx(diebold_mariano(*two_forecasts, 5, method).statistic)


@pytest.mark.parametrize("horizon", [1, 22])
def test_dm_has_its_size(horizon):
    shocks = np.random.default_rng(0).standard_normal((2000, 1275 + horizon - 1))
    tests = [diebold_mariano(np.convolve(row, np.ones(horizon), "valid"), np.zeros(1275), horizon) for row in shocks]
    assert 0.03 <= np.mean([test.p_value < 0.05 for test in tests]) <= 0.07


@pytest.mark.parametrize(("shift", "horizon", "note"), [(0, 1, "identical"), (1, 1, "no variance"), (1, 22, "too few")])
def test_an_undefined_dm_is_an_explained_blank(shift, horizon, note):
    test = diebold_mariano(np.arange(60.0), np.arange(60.0) + shift, horizon)
    assert np.isnan(test.statistic)
    assert note in test.note


def test_holm_skips_blanks():
    np.testing.assert_allclose(holm(np.array([0.01, np.nan, 0.04, 0.03])), [0.03, np.nan, 0.06, 0.06])


def test_the_confidence_set_keeps_the_best_and_drops_the_clearly_worse():
    sets = [confidence_set(noisy(500, seed, best=1, equal=1, bad=1.2), 1, 0.1).set_index("model") for seed in range(20)]
    kept = pd.concat(sets).groupby("model")["included"].mean()
    assert kept["best"] >= 0.8
    assert kept["bad"] == 0


def test_the_confidence_set_of_twins_and_of_one_model():
    losses = noisy(a=1, bad=2)
    twins = confidence_set(losses.assign(b=losses["a"]), 1, 0.1).set_index("model")
    assert twins["included"].to_dict() == {"a": True, "bad": False, "b": True}
    assert "identical to" in twins["note"].sum()
    alone = confidence_set(losses[["a"]], 1, 0.1).iloc[0]
    assert (np.isnan(alone["p_value"]), alone["included"], "no other model" in alone["note"]) == (True, True, True)


def test_calibration_has_its_size_and_finds_a_bias():
    random = np.random.default_rng(0)
    forecast = np.exp(random.normal(-9, 0.7, 1500))
    p_values = [mincer_zarnowitz(forecast * random.gamma(3, 1 / 3, 1500), forecast, 1)["p_value"] for _ in range(400)]
    assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.08
    biased = mincer_zarnowitz(2e-5 + 1.3 * forecast, forecast, 1)
    assert (biased["intercept"], biased["slope"], biased["p_value"] < 0.001) == (
        pytest.approx(2e-5),
        pytest.approx(1.3),
        True,
    )


def test_the_leaderboard_is_a_geometric_mean_and_names_a_clear_winner():
    frames = [noisy(seed=0, base=1, good=0.5), noisy(seed=1, base=100, good=90)]
    board = rank_models([Losses(frame, 1) for frame in frames], "base")
    expected = np.sqrt(np.prod([frame["good"].mean() / frame["base"].mean() for frame in frames]))
    assert board["low"][0] < board["qlike_ratio"][0] == pytest.approx(expected)
    assert expected < board["high"][0] < 1
    assert ranking_sentences(board, "base")[0].startswith("good forecasts best")


def test_equal_models_seldom_get_a_winner_even_when_slices_repeat():
    claims = 0
    for seed in range(40):
        board = rank_models([Losses(noisy(300, seed, base=1, b=1, c=1, d=1), 1)] * 3, "base")
        claims += board["separated_from_best"].any()
    assert claims <= 4
    assert "no clear winner" in ranking_sentences(board, "base")[0]


def test_a_ranking_that_one_day_decides_is_flagged():
    losses = noisy(base=1, lucky=1.05)
    assert not rank_models([Losses(losses, 1)], "base")["deciding_day"].sum()
    losses.loc["2020-03-16", "base"] = 200
    assert "without 2020-03-16" in ranking_sentences(rank_models([Losses(losses, 1)], "base"), "base")[-1]


def test_regimes_and_their_winners():
    losses = pd.DataFrame({"base": [1.0, 2, 3, 4], "net": [2.0, 2, 1, 1]}, pd.date_range("2020-01-01", periods=4))
    spans = [Regime(name="early", end="2020-01-02"), Regime(name="never", start="2030-01-01")]
    table = regime_losses(losses, pd.Series([False, False, False, True], losses.index), spans)
    base = table[table["model"] == "base"].set_index("regime")
    assert base["n"].to_dict() == {"early": 2, "never": 0, "calm": 3, "turbulent": 1}
    assert (base["qlike"]["early"], base["note"]["never"]) == (1.5, "no forecasts in this regime")
    ratios = regime_ratios(table.assign(asset="a", estimator="e", horizon=1), "base")
    winners = regime_winners(ratios, {"base": "classical", "net": "network"}).set_index("regime")
    assert winners.loc["turbulent", ["best_network", "network_ratio"]].tolist() == ["net", 0.25]
    assert winners["note"]["never"]


def test_turbulence_is_known_at_the_origin():
    series = series_of(sp500(), "close")
    assert turbulent(series)[["2005-06-01", "2008-10-15"]].tolist() == [False, True]
    assert turbulent(series.head(2400)).equals(turbulent(series).head(2400))


def test_descriptive_statistics_by_their_formulas():
    x = sp500()["return"].dropna().to_numpy()
    found, z, n = describe(x), (x - x.mean()) / x.std(), len(x)
    correlations = np.array([z[k:] @ z[:-k] / n for k in range(1, 21)])
    assert found["jarque_bera"] == pytest.approx(n / 6 * (np.mean(z**3) ** 2 + (np.mean(z**4) - 3) ** 2 / 4))
    assert found["ljung_box"] == pytest.approx(n * (n + 2) * np.sum(correlations**2 / (n - np.arange(1, 21))))
    assert found["acf_5"] == pytest.approx(correlations[4])
    assert max(found["adf_p"], found["arch_lm_p"]) < 1e-6
    assert describe(np.random.default_rng(0).normal(size=2000).cumsum())["adf_p"] > 0.05
