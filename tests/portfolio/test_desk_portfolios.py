"""A desk's portfolio with several currencies, a future and a new listing, against prices converted by hand."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from simulation import garch_returns

import volgrid
from portfolio_helpers import prices_of
from volgrid.api.arguments import prepare
from volgrid.results.in_memory import all_scores
from volgrid.results.scores import aggregate

DAYS = pd.bdate_range("2008-01-01", periods=3000)
SETTINGS = {"models": ["garch"], "benchmark": "garch", "min_train": 300, "horizons": [1, 5], "max_horizon": 5}
SPAN = {"name": "span", "start": DAYS[700], "end": DAYS[760]}
HOLDINGS = pd.DataFrame(
    [
        ("US", 20_000, 1, "long", "USD"),
        ("US2", 8_000, 1, "short", "USD"),
        ("EU", 15_000, 1, "long", "EUR"),
        ("JP", 900_000, 1, "long", "JPY"),
        ("FUT", 300, 25, "short", "EUR"),
        ("NEW", 300, 1, "long", "USD"),
    ],
    columns=["symbol", "quantity", "multiplier", "side", "currency"],
)


@cache
def market():
    """Return closes with a common factor, which the yen moves against. NEW listed 90 days ago, with a beta of 2."""
    common, *specific = (garch_returns(len(DAYS), seed, freedom=7)[0] for seed in range(9))
    returns = {name: 0.8 * common + 0.6 * specific[i] for i, name in enumerate(["US", "US2", "EU", "JP", "FUT"])}
    returns |= {
        "NEW": 2 * common + specific[5],
        "EURUSD": 0.6 * specific[6],
        "USDJPY": 0.3 * common + 0.6 * specific[7],
    }
    prices = prices_of(returns, DAYS)
    prices = 100 * prices / prices.iloc[-1] * [1, 1, 1, 1, 1, 1, 0.011, 1.5]
    return prices.assign(NEW=prices["NEW"].tail(90))


def converted_by_hand():
    """Return the prices and today's positions in dollars. A future's gains are converted day by day."""
    prices = market()
    gains = prices["FUT"].pct_change() * prices["EURUSD"] / prices["EURUSD"].shift()
    dollars = prices[["US", "US2", "NEW"]].assign(
        EU=prices["EU"] * prices["EURUSD"],
        JP=prices["JP"] / prices["USDJPY"],
        FUT=100 * (1 + gains.fillna(0)).cumprod(),
    )
    positions = {"US": 2e6, "US2": -8e5, "EU": 1.65e6, "JP": 6e5, "FUT": -8.25e5, "NEW": 3e4}
    return dollars, positions


def in_dollars(path=HOLDINGS, **settings):
    """Return the setting `portfolios` for one portfolio of these holdings, whose currency is the dollar."""
    return [{"name": "book", "path": path, "currency": "USD", "correlations": ["dcc"], **settings}]


def outlook_of(prices, portfolios, **settings):
    """Return the outlook's rows of the portfolio."""
    with warnings.catch_warnings(action="ignore", category=volgrid.VolgridWarning):  # NEW has no forecast.
        outlook = volgrid.forecast(prices, portfolios=portfolios, **SETTINGS | settings)
    return outlook.query("asset == 'book'").reset_index(drop=True)


def backtest(prices, portfolios):
    with warnings.catch_warnings(action="ignore", category=volgrid.VolgridWarning):
        return volgrid.backtest(prices, portfolios=portfolios, **SETTINGS)


@pytest.fixture(scope="module")
def desk():
    shocks = [{"name": "fall", "shocks": {"US": -0.2}}, {"name": "euro", "shocks": {"EURUSD": -0.1}}]
    return backtest(
        market(), in_dollars(stress=[SPAN, *shocks, {"name": "early", "start": "1990-01-01", "end": "2009-01-01"}])
    )


def test_the_var_is_that_of_prices_converted_by_hand(desk):
    dollars, positions = converted_by_hand()
    expected = outlook_of(dollars, [{"name": "book", "positions": positions}])
    actual = desk.outlook.query("asset == 'book'")
    parts = desk.tables["contributions"].query("horizon == 1 and level == 0.01").set_index("asset")
    assert parts["position"].to_dict() == pytest.approx(positions)
    assert list(actual["capital"]) == pytest.approx(list(expected["capital"])) and set(actual["currency"]) == {"USD"}
    for column in ("volatility", "var_money", "es_money"):
        assert list(actual[column]) == pytest.approx(list(expected[column]), rel=0.06)
    assert list(parts["marginal_var"] * parts["position"]) == pytest.approx(list(parts["var_money"]))


def test_its_var_is_violated_as_often_as_it_should_be(desk):
    row = desk.tables["portfolio_risk_full"].query("model == 'garch' and horizon == 1 and level == 0.01").iloc[0]
    assert row["n"] > 2400 and 0.007 <= row["violation_rate"] <= 0.015


def test_the_history_ends_in_the_outlook_and_holds_the_backtests_violations(desk, tmp_path):
    history, keys = desk.risk_history, ["asset", "estimator", "model", "origin", "horizon", "level"]
    both = desk.outlook.merge(history, on=keys, suffixes=("", "_then"))
    assert set(both["asset"]) == {"book", *market().columns.drop("NEW")} and both["return"].isna().all()
    for column in ("volatility", "var", "es"):
        np.testing.assert_allclose(both[column], both[f"{column}_then"], rtol=1e-6)
    for name, asset, table in [("portfolio", "book", "portfolio_risk_full"), ("asset", "JP", "risk_full")]:
        row = desk.tables[table].query(f"{name} == '{asset}' and model == 'garch' and horizon == 1").iloc[0]
        rows = history.query("asset == @asset and horizon == 1 and level == 0.01").dropna(subset=["var", "return"])
        hits = rows["return"] < -rows["var"]
        assert (len(rows), hits.sum(), hits.rolling(250).sum().max()) == tuple(
            row[["n", "violations", "worst_violations"]]
        )
    saved = volgrid.load(desk.save(tmp_path / "saved")).risk_history
    pd.testing.assert_frame_equal(*(rows.sort_values(keys, ignore_index=True) for rows in (saved, history)))


def test_quantities_are_held_and_not_rebalanced(desk):
    prices, (dollars, _) = market(), converted_by_hand()
    values = dollars[["US", "US2", "EU", "JP"]] * [20_000, -8_000, 15_000, 900_000]
    profit = values.sum(axis=1).diff() - 300 * 25 * prices["FUT"].diff() * prices["EURUSD"]
    history = desk.risk_history.query("asset == 'book' and horizon == 1 and level == 0.01").set_index("origin")[:-100]
    np.testing.assert_allclose(
        history["capital"] * np.expm1(history["return"]), profit.shift(-1)[history.index], atol=1e-5
    )


def test_replays_are_those_of_prices_converted_by_hand(desk):
    (dollars, positions), prices = converted_by_hand(), market()
    moves = dollars.loc[SPAN["end"]] / dollars.loc[SPAN["start"]] - 1
    growth = prices.loc[SPAN["end"]] / prices.loc[SPAN["start"]]
    moves["FUT"] = (growth["FUT"] - 1) * growth["EURUSD"]
    stress, parts = desk.tables["stress"].set_index("scenario"), desk.tables["stress_parts"].set_index("asset")
    losses = parts.query("scenario == 'span'")["loss_money"]
    assert losses.drop("NEW").to_dict() == pytest.approx((-moves * pd.Series(positions)).drop("NEW").to_dict())
    assert stress["loss_money"]["span"] == pytest.approx(losses.sum()) and stress["note"]["span"].count("NEW") == 1
    assert stress["loss"]["span"] == pytest.approx(losses.sum() / 5.905e6)
    daily = -(dollars.pct_change() * pd.Series(positions)).sum(axis=1)
    assert stress["end"]["worst_1"] == daily.idxmax()
    assert stress["loss_money"]["worst_1"] == pytest.approx(daily.max(), rel=0.03)
    assert np.isnan(stress["loss"]["early"]) and "cover only 2008-01-01" in stress["note"]["early"]


def test_a_shock_reaches_the_others_through_their_covariances(desk):
    returns = desk.tables["stress_parts"].set_index(["scenario", "asset"])["return"]
    moves = np.log(market().tail(1000)).diff()
    beta = moves["US"].cov(moves["US2"]) / moves["US"].var()
    assert returns["fall", "US"] == pytest.approx(-0.2)
    assert returns["fall", "NEW"] == pytest.approx(2 * returns["fall", "US2"], rel=0.3)
    assert returns["fall", "US2"] == pytest.approx(0.8**beta - 1, rel=0.2)
    # The share loses by the rate, and the future only by what the rate does to its own price.
    assert returns["euro", "EU"] - returns["euro", "FUT"] == pytest.approx(-0.1, abs=0.03)


def test_a_missing_rate_stops_only_that_portfolio_and_names_the_pair():
    portfolios = [*in_dollars(HOLDINGS[:-1]), {"name": "other", "weights": {"US": 1}}]
    with pytest.warns(volgrid.VolgridWarning, match="book .*no exchange rate JPYUSD or USDJPY"):
        outlook = volgrid.forecast(market().drop(columns=["USDJPY", "NEW"]), portfolios=portfolios, **SETTINGS)
    assert set(outlook["asset"]) & {"book", "other"} == {"other"}


def test_a_cross_rate_and_pence_give_the_same_money():
    prices = market().rename(columns={"EURUSD": "GBPUSD=X"})
    held = pd.DataFrame({"Ticker": ["EU", "JP"], "Qty": [1000, 1000], "Ccy": ["GBp", "jpy"]})
    parts = backtest(prices.tail(700), in_dollars(held, currency="gbp")).tables["contributions"].set_index("asset")
    assert parts["position"].groupby("asset").first().to_dict() == pytest.approx({"EU": 1000, "JP": 1e5 / 150 / 1.1})


@pytest.mark.parametrize("age", [1, 2, 30, 90, 400])
def test_a_small_newly_listed_position_leaves_the_portfolios_var_as_it_was(age):
    dollars, positions = converted_by_hand()
    newly_listed = (dollars["US"] * market()["EURUSD"] ** 2).tail(age)
    del positions["NEW"]
    without = outlook_of(dollars, [{"name": "book", "positions": positions}])
    prices = dollars.assign(YOUNG=newly_listed)
    actual = outlook_of(prices, [{"name": "book", "positions": positions | {"YOUNG": 5000}}])
    assert list(actual["var_money"]) == pytest.approx(list(without["var_money"]), rel=0.03)
    assert list(actual["borrowed"]) == pytest.approx([5000 / 5.88e6] * 6)


@pytest.mark.parametrize("proxies", [{}, {"HALF": "US2"}])
@pytest.mark.parametrize("history", ["newly_listed", "thin"])
def test_a_large_backfilled_position_has_about_its_true_risk(history, proxies):
    prices = market()[["US", "US2", "EU", "JP", "NEW"]].tail(1500)
    whole = prices.assign(HALF=prices["US2"] ** 1.2 * prices["JP"] ** 0.4 / 15)
    has_price = np.arange(1500) >= 1420 if history == "newly_listed" else np.random.default_rng(0).random(1500) < 0.35
    has_price[-1] = True
    portfolios = [{"name": "book", "positions": {"HALF": 1e6, "US": -5e5, "US2": 5e5}, "proxies": proxies}]
    truth, actual = (outlook_of(closes, portfolios) for closes in (whole, whole.assign(HALF=whole["HALF"][has_price])))
    assert list(actual["var_money"]) == pytest.approx(list(truth["var_money"]), rel=0.3)
    assert set(actual["borrowed"]) == {0.5} and set(truth["borrowed"]) == {0}


def test_the_proxy_backfill_does_not_look_ahead():
    prices, portfolios = market().tail(1200), in_dollars(HOLDINGS.assign(quantity=[1, 1, 1, 1, 1, 9]))
    whole, cut = (
        backtest(closes, portfolios).risk_history.query("asset == 'book'") for closes in (prices, prices[:-35])
    )
    both = cut.merge(whole, on=["origin", "horizon", "level"])
    assert len(both) == len(cut) and both["origin"].max() == DAYS[-36]
    np.testing.assert_allclose(both["var_x"], both["var_y"], rtol=1e-9)


@pytest.mark.parametrize("fate", ["purged", "damaged", "stopped"])
def test_an_asset_that_was_sold_cannot_stop_the_portfolio(fate):
    prices = market()[["US", "EU", "NEW"]].tail(900)
    sold = {
        "purged": None,
        "damaged": prices["EU"].mask(prices.index == DAYS[-500], 1e4),
        "stopped": prices["EU"][:-200],
    }
    held = [(DAYS[0], "US", 10), (DAYS[0], "OLD", 10), (DAYS[-300], "US", 10)]
    portfolios = in_dollars(pd.DataFrame(held, columns=["date", "symbol", "quantity"]))
    actual = outlook_of(prices if sold[fate] is None else prices.assign(OLD=sold[fate]), portfolios)
    alone = outlook_of(prices, [{"name": "book", "positions": {"US": 1000}}])
    assert list(actual["var_money"]) == pytest.approx(list(alone["var_money"]))


def test_days_that_cannot_be_valued_are_counted_as_left_out():
    held = pd.DataFrame([(DAYS[0], "US", 10), (DAYS[0], "OLD", 10), (DAYS[-101], "US", 10)])
    results = backtest(
        market()[["US", "NEW"]].tail(1500), in_dollars(held.set_axis(["date", "symbol", "quantity"], axis=1))
    )
    row = results.tables["portfolio_risk"].query("horizon == 1").iloc[0]
    assert (row["n"], row["left_out"]) == (100, 200)


def test_a_title_may_fill_half_of_a_short_holdings_file(tmp_path):
    (tmp_path / "held.csv").write_text(
        "Account: 123\nAs of today\n\nSymbol,Name,Quantity\nUS,An index fund,10\nEU,Another fund,-5\n"
    )
    assert outlook_of(market().tail(700), in_dollars(tmp_path / "held.csv"))["capital"][0] == pytest.approx(1500)


def test_a_quantity_is_valued_at_the_quoted_price_and_follows_a_split():
    close = market()["US"].tail(700)
    quoted = close * np.where(close.index < DAYS[-50], 4, 1)
    prices = pd.DataFrame({"date": close.index, "close": quoted, "adj close": 0.9 * close})
    held = pd.DataFrame({"date": [DAYS[-60]], "symbol": ["prices"], "quantity": [10]})
    assert volgrid.forecast(prices, portfolios=in_dollars(held), **SETTINGS)["capital"].iloc[-1] == pytest.approx(4000)


def test_a_future_of_several_contracts_is_valued_at_the_current_contracts_price():
    close = market()["FUT"].tail(700)
    near = pd.DataFrame({"date": close.index, "contract": "Z", "expiry": DAYS[-100], "close": 0.9 * close})
    prices = pd.concat([near[near["date"] <= DAYS[-100]], near.assign(contract="H", expiry="2030-01-01", close=close)])
    held = pd.DataFrame({"symbol": ["prices"], "quantity": [2], "multiplier": [50]})
    assert volgrid.forecast(prices, portfolios=in_dollars(held), **SETTINGS)["capital"].iloc[-1] == pytest.approx(
        10_000
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"currency": ["USD", "USD", "EUR", "", "EUR", "USD"]}, "lacks its currency"),
        ({"multiplier": 0}, "multiplier of zero"),
        ({"type": ["stock"] * 4 + ["call option", "stock"]}, "cannot value"),
        ({"type": ["stock"] * 4 + ["future", "stock"], "multiplier": None}, "FUT is a future; give its `multiplier`"),
        ({"position": 5}, r"row 1 \(US\) has 5 under position, where volgrid has 2,000,000"),
        ({"lot": [1, 100, 1, 1, 1, 1]}, "holds numbers too"),
    ],
)
def test_holdings_that_cannot_be_valued_are_refused(changes, message):
    with pytest.raises(volgrid.VolgridError, match=message):
        volgrid.forecast(market().tail(400), portfolios=in_dollars(HOLDINGS.assign(**changes)), **SETTINGS)


def test_the_percentile_is_the_share_of_calmer_months(desk):
    row = desk.outlook.query("asset == 'JP' and horizon == 5").iloc[0]
    past = np.sqrt(260 * (np.log(market()["JP"]).diff() ** 2).rolling(22).mean()).dropna()
    assert row["percentile"] == pytest.approx((past < row["volatility"]).mean())


def test_a_shocks_spill_overs_are_steady_are_shown_and_can_be_turned_off():
    stress = [{"name": name, "shocks": {"EURUSD": -0.1}, "spill_over": name == "on"} for name in ("on", "off")]
    prices, held = market().tail(1200).drop(columns="NEW"), HOLDINGS[HOLDINGS["symbol"] != "NEW"]
    wild = prices.copy()
    wild.iloc[-6:, :2] *= np.exp(-0.05 * np.arange(1, 7))[:, None]
    wild.iloc[-6:, -2] *= np.exp(0.012 * np.arange(1, 7))
    implied = []
    for closes in (prices[:-6], wild):
        run = prepare(closes, SETTINGS | {"portfolios": in_dollars(held, stress=stress)})
        tables = aggregate(run.study, run.data, all_scores(run, 1, backtest=False).values())
        implied.append(tables["stress_parts"].set_index(["scenario", "asset"])["return"])
    assert implied[1]["on", "US"] == pytest.approx(implied[0]["on", "US"], abs=0.02)
    assert [implied[1]["off", name] for name in ("US", "EU")] == pytest.approx([0, -0.1])
    assert "The largest implied moves" in tables["stress"].set_index("scenario")["note"]["on"]
