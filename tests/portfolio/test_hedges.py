"""Portfolios whose positions almost cancel, so that their risk must come from the spread's own returns."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from simulation import garch_bars

from portfolio_helpers import PortfolioCase


@cache
def hedged():
    """Return a study of an INDEX and its near copies.

    BARS has the same closes with ranges, and LATE has only the last 900. FUND follows it with noise that does not
    accumulate. CROSS is the product of INDEX and OTHER with such noise, as in a triangle of currency pairs.
    """
    bars = garch_bars(1500)[["time", "open", "high", "low", "close"]]
    index, other = bars[["time", "close"]], garch_bars(1500, 1)[["time", "close"]]
    noise = np.exp(np.random.default_rng(7).normal(0, 3e-4, (2, 1500)))
    frames = {
        "INDEX": index,
        "BARS": bars,
        "LATE": index.tail(900),
        "FUND": bars.assign(**{name: bars[name] * noise[0] for name in list(bars)[1:]}),
        "OTHER": other,
        "CROSS": index.assign(close=index["close"] * other["close"] * noise[1]),
    }
    prices = pd.concat(frame.assign(symbol=symbol) for symbol, frame in frames.items())
    return PortfolioCase(prices, models=[{"name": "har", "kind": "blend", "refit_every": 250}])


@pytest.mark.parametrize("copy", ["BARS", "LATE"])
def test_other_columns_or_a_shorter_history_give_a_perfect_hedge_no_risk(copy):
    case, hedge = hedged(), {"INDEX": 1e7, copy: -1e7}
    assert (case.score(positions=hedge)["outlook"]["var_money"] < 1).all()
    alone, beside = (case.score(positions=extra | {"OTHER": 1e5})["outlook"]["var_money"] for extra in ({}, hedge))
    assert beside.to_numpy() == pytest.approx(alone.to_numpy(), rel=0.15)
    matrix, weights = case.covariance(), pd.Series(hedge) / 1e7
    assert weights @ matrix.loc[weights.index, weights.index] @ weights < 1e-4 * matrix["INDEX"]["INDEX"]
    assert np.linalg.eigvalsh(matrix)[0] > 0


@pytest.mark.parametrize("weights", [{"FUND": 1, "INDEX": -1}, {"CROSS": 1, "INDEX": -1, "OTHER": -1}])
def test_a_tight_hedge_has_the_risk_of_its_noise_at_every_horizon(weights):
    tables = hedged().score(True, weights=weights, correlations=["dcc"])
    rows = tables["outlook"].query("level == 0.05")
    # The triangle also keeps the product of its two legs' returns.
    truth = np.sqrt(2 * 3e-4**2 + ("CROSS" in weights) * (1e-4 * rows["horizon"].to_numpy()) ** 2)
    assert rows["var"].to_numpy() == pytest.approx(norm.isf(0.05) * truth, rel=0.3)
    tested = tables["portfolio_risk_full"].query("model == 'har' and level == 0.05")
    assert tested["violation_rate"].between(0.03, 0.07).all()
    parts = tables["contributions"].query("level == 0.05").groupby("horizon")["var"].sum()
    assert parts.to_numpy() == pytest.approx(rows["var"].to_numpy())


@pytest.mark.parametrize("leverage", [1, -3])
def test_a_leveraged_fund_with_a_blank_close_is_still_a_hedge(leverage):
    index = garch_bars(1000)[["time", "close"]]
    noise = np.random.default_rng(3).choice([-2e-4, 2e-4], 1000)
    moves = leverage * index["close"].pct_change().fillna(0) + noise
    fund = index.assign(close=(1 + moves).cumprod()).drop(index=moves[-10:-2].abs().idxmax())
    case = PortfolioCase(pd.concat([index.assign(symbol="A"), fund.assign(symbol="B")]))
    held = pd.Series({"A": -leverage, "B": 1})
    assert np.sqrt(held @ case.covariance() @ held) == pytest.approx(2e-4, rel=0.1)
