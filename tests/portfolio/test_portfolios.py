"""Portfolios: holdings, calendars, correlations, and the risk of portfolios whose true risk is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from simulation import garch_bars

import volgrid
from portfolio_helpers import DAYS, FIGURES, SETTINGS, PortfolioCase, market, notice_kinds, prices_of
from volgrid.core.errors import Notice, VolgridError
from volgrid.portfolio.risk.backtest_history import normal_tails, riskmetrics_covariances
from volgrid.portfolio.risk.covariance_matrix import minimum_variance_weights, returns_and_turnover
from volgrid.portfolio.risk.lead_lag import lead_slopes
from volgrid.portfolio.risk.prices import align_returns, holding_period_returns, slower_assets
from volgrid.portfolio.tables.valuation import Valuation
from volgrid.results.scores import score
from volgrid.run.dataset import RefusedAsset
from volgrid.run.outlook_rows import OUTLOOK_COLUMNS


@pytest.fixture(scope="module")
def case():
    return PortfolioCase(market())


@pytest.mark.parametrize(("estimator", "periods"), [("close", 700), ("parkinson", 1500)])
def test_a_portfolio_of_one_asset_is_that_asset(estimator, periods):
    case = PortfolioCase(garch_bars(periods).assign(symbol="X"), estimators=[estimator])
    asset = pd.DataFrame(score(case.run, "X", backtest=False).tables["outlook"])
    portfolio = case.score(positions={"X": 2e6})["outlook"]
    assert set(OUTLOOK_COLUMNS) <= set(portfolio)
    shared = [*FIGURES, "factor", "horizon", "level", "periods_per_year"]
    assert portfolio[shared].to_numpy() == pytest.approx(asset[shared].to_numpy(), rel=1e-9)
    assert portfolio["var_money"].to_numpy() == pytest.approx(2e6 * (1 - np.exp(-asset["var"].to_numpy())))
    assert (portfolio["origin"] == asset["origin"]).all()


def test_a_perfect_hedge_has_no_risk(case):
    tables = case.score(positions={"A": 1e6, "TWIN": -1e6}, backtest=True)
    assert (tables["outlook"][[*FIGURES, "var_money", "es_money"]] == 0).all(axis=None)
    assert (tables["contributions"][["volatility", "var", "es"]] == 0).all(axis=None)
    assert tables["portfolio_risk"]["note"].str.contains("no risk").all()


@pytest.mark.parametrize(("weight_a", "weight_b"), [(0.6, 0.4), (1.0, -0.5), (-1.0, -1.0)])
def test_the_figures_of_normal_returns(case, weight_a, weight_b):
    truth = np.sqrt((0.01 * weight_a) ** 2 + (0.02 * weight_b) ** 2 + 0.01 * weight_a * 0.02 * weight_b)
    rows = case.score(weights={"A": weight_a, "B": weight_b})["outlook"].query("level == 0.05").set_index("horizon")
    for horizon, row in rows.iterrows():
        assert row["volatility"] == pytest.approx(truth * np.sqrt(260), rel=0.1)
        assert row["var"] == pytest.approx(norm.isf(0.05) * truth * np.sqrt(horizon), rel=0.15)
        assert row["es"] == pytest.approx(norm.pdf(norm.isf(0.05)) / 0.05 * truth * np.sqrt(horizon), rel=0.15)
    assert rows["var_money"].isna().all()


def test_contributions_add_up(case):
    tables = case.score(positions={"A": 5e5, "B": 5e5, "C": -2e5})
    figures, parts = ["volatility", "var", "es", "var_money", "es_money"], tables["contributions"]
    total = parts.groupby(["horizon", "level"])[figures].sum()
    assert total.to_numpy() == pytest.approx(tables["outlook"][figures].to_numpy(), rel=1e-10)
    # The exposures are 5, 10 and -2, so the covariances with the portfolio are 45, 115 and -11.
    first = parts.query("horizon == 1 and level == 0.05")
    for figure in ("volatility", "var", "es"):
        assert (first[figure] / first[figure].sum()).tolist() == pytest.approx(
            [45 / 149, 115 / 149, -11 / 149], abs=0.07
        )
    assert first["position"].tolist() == pytest.approx([5e5, 5e5, -2e5])
    assert (tables["outlook"]["capital"] == 1.2e6).all()


def test_money_does_not_depend_on_the_capital_and_ruin_is_named(case):
    usual = case.score(positions={"A": 1e6, "B": -1e6})["outlook"]
    tables = case.score(positions={"A": 1e6, "B": -1e6}, capital=2e4)
    leveraged = tables["outlook"]
    assert leveraged["es_money"].to_numpy() == pytest.approx(usual["es_money"].to_numpy())
    assert leveraged["var_money"].to_numpy() == pytest.approx(usual["var_money"].to_numpy(), rel=1e-4)
    assert [notice.kind for notice in tables["warnings"]["notice"]].count("ruin") == len(leveraged)
    assert (usual["warnings"] == "").all()


def test_the_backtest_tables_and_the_update_agree():
    case = PortfolioCase(market(), risk={"horizons": [1, 5]}, test_start="2012-06-01")
    weights = {"A": 0.5, "B": 0.3, "C": -0.2}
    tables, update = case.score(True, weights=weights), case.score(weights=weights)
    histories = case.histories(weights=weights)
    pd.testing.assert_frame_equal(tables["outlook"], update["outlook"], rtol=1e-12)
    for horizon, rows in update["outlook"].groupby("horizon"):
        assert histories["dcc"].tails[horizon].var[-1] == pytest.approx(rows["var"].to_numpy(), rel=1e-12)
    risk = tables["portfolio_risk"]
    assert list(risk)[:8] == [
        "portfolio",
        "model",
        "correlation",
        "horizon",
        "level",
        "n",
        "violation_rate",
        "estimator",
    ]
    assert set(risk["correlation"]) == {"dcc", "ewma", "constant", "riskmetrics"}
    assert (risk["n"] == (DAYS >= "2012-06-01").sum()).all()
    assert risk.query("level == 0.05 and horizon == 1")["violation_rate"].between(0.02, 0.09).all()
    # The minimum-variance portfolio is nearly half A and half C, with a variance of 0.7e-4.
    minimum_variance = tables["portfolio_minimum_variance"].set_index("correlation")
    assert minimum_variance.loc["dcc", "realized_volatility"] == pytest.approx(np.sqrt(0.7e-4 * 260), rel=0.12)
    assert tables["portfolio_variance"].query("horizon == 1 and model == 'har'")["ratio"].between(0.9, 1).all()


def ragged():
    """Return prices in which B has holidays, C lists late, and TWIN is delisted."""
    prices = market().copy()
    prices.loc[DAYS[5::17], "B"] = prices.loc[: DAYS[200], "C"] = prices.loc[DAYS[700] :, "TWIN"] = np.nan
    return prices


@pytest.mark.parametrize("holdings", ["equal", "dated"])
def test_later_data_change_no_earlier_forecast(holdings):
    cut, whole = DAYS[790], ragged()
    changed = whole.copy()
    changed[changed.index > cut] *= np.exp(np.random.default_rng(0).normal(0, 0.03, changed[changed.index > cut].shape))
    frame = pd.DataFrame({"date": DAYS[[0, 0, 760, 760, 791]], "symbol": list("ABBCA"), "weight": [1, 1, 1, -1, 2]})
    forecasts = []
    for prices, rows in ((whole, frame), (changed, frame.replace({2: -3})), (whole[:cut], frame[:-1])):
        settings = {"weights": "equal", "join_after": 550} if holdings == "equal" else {"frame": rows}
        histories = PortfolioCase(prices, risk={"horizons": [1, 5]}).histories(**settings)
        tails = [tails for history in histories.values() for tails in history.tails.values()]
        forecasts.append(
            np.column_stack([values[:791] for tail in tails for values in (tail.var, tail.es, tail.volatility)])
        )
        forecasts[-1][:790, -1] += histories["dcc"].minimum_variance_returns[:790]
    assert np.isfinite(forecasts[0][[600, 720, 790]]).all()
    for other in forecasts[1:]:
        np.testing.assert_allclose(other, forecasts[0], rtol=1e-9)


def test_holidays_weekends_listings_and_delistings():
    def series(start, values, freq="B"):
        return pd.Series([np.nan, *values], pd.date_range(start, periods=len(values) + 1, freq=freq))

    share = series("2024-01-01", [0.01] * 25).drop(pd.Timestamp("2024-01-03"))
    coin, brief = series("2024-01-01", [0.1] * 35, "D"), series("2024-01-04", [0.02] * 3)
    prices = align_returns({"share": share, "coin": coin, "brief": brief})
    assert list(prices.times) == list(pd.bdate_range("2024-01-01", periods=26))
    expected = [[0.01, 0.1, np.nan], [0, 0.1, np.nan], [0.01, 0.1, np.nan], [0.01, 0.1, 0.02], [0.01, 0.3, 0.02]]
    np.testing.assert_allclose(prices.returns[1:6], expected)
    # Its last price is of 9 January, and only on the 23rd has the pause outlasted any holiday.
    assert list(prices.times[prices.live[:, 2]][[0, -1]]) == list(pd.to_datetime(["2024-01-04", "2024-01-22"]))
    weights = np.tile([0.5, -0.25, 0.0], (26, 1))
    assert holding_period_returns(prices, weights, 2)[3] == pytest.approx(
        np.log(1 + 0.5 * np.expm1(0.02) - 0.25 * np.expm1(0.4))
    )
    assert list(slower_assets({"share": share, "weekly": series("2024-01-01", [0.01] * 29, "W")})) == ["weekly"]


def test_a_dated_row_earns_the_returns_after_its_date(case, tmp_path):
    path = tmp_path / "book.csv"
    path.write_text("Date;Ticker;position\n13/01/2010;a;300,5\n13/01/2010;B;-99,5\n16/01/2010;C;50\n")
    portfolio = pickle.loads(pickle.dumps(case.portfolio(path=str(path))))
    valuation = Valuation(portfolio, case.run.data, case.run.data.returns)
    simple = market().pct_change()
    returns = pd.Series(
        holding_period_returns(valuation.prices, valuation.allocation.weights, 1), valuation.prices.times
    ).shift()
    assert returns[:"2010-01-13"].isna().all()
    assert np.expm1(returns["2010-01-14"]) == pytest.approx(simple.loc["2010-01-14"] @ [300.5, -99.5, 0, 0] / 400)
    # The row of a Saturday is first known at Monday's close.
    assert np.expm1(returns["2010-01-18"]) == pytest.approx(simple.loc["2010-01-18"] @ [300.5, -99.5, 0, 0] / 400)
    assert np.expm1(returns["2010-01-19"]) == pytest.approx(simple.loc["2010-01-19", "C"])
    path.write_text(path.read_text().replace("50\n", "51\n"))
    assert case.portfolio(path=str(path)).digest != portfolio.digest


def test_stopped_newly_listed_and_failed_assets_are_never_left_out_in_silence():
    prices = ragged().assign(NEW=market()["B"][-100:])
    prices.loc[DAYS[-1], "C"] = np.nan
    case = PortfolioCase(prices)
    tables = case.score(True, weights={"A": 0.5, "TWIN": 0.5})
    assert tables["outlook"].empty and "still holds TWIN" in tables["failures"]["reason"].item()
    tables = case.score(weights={"A": 0.5, "NEW": 0.5})
    assert "borrowed" in notice_kinds(tables) and tables["outlook"]["borrowed"][0] == 0.5
    tables = case.score(weights="equal", join_after=550)
    warnings = tables["outlook"]["warnings"][0]
    assert "fewer than 550 periods: NEW" in warnings
    assert "have stopped: TWIN" in warnings
    [no_price] = {notice for notice in tables["warnings"]["notice"] if notice.kind == "no_price"}
    assert no_price.dates == (DAYS[-1],) and "for C" in no_price.text
    with pytest.raises(VolgridError, match="NEW"):
        case.covariance()
    case.run.data.refused["B"] = RefusedAsset("B", "B", (Notice("error", "its file is damaged"),))
    tables = case.score(True, weights={"A": 0.5, "B": 0.5})
    assert tables["failures"].to_numpy().tolist() == [
        ["book", "close", "har", "it needs B, which failed: its file is damaged"]
    ]
    assert tables["portfolio_risk"].empty


def test_markets_that_close_at_different_times():
    """Both follow one random walk, but the east closes when a fifth of the west's day has passed."""
    news = np.random.default_rng(2).normal(0, 0.01, (len(DAYS) + 1, 2)) * np.sqrt([0.2, 0.8])
    returns = {"east": news[:-1, 1] + news[1:, 0], "west": news[1:].sum(axis=1)}
    world = PortfolioCase(prices_of(returns))
    for horizon, is_cautious, truth in ((1, False, 0.2), (5, False, 0.84), (1, True, 0.95)):
        matrix = world.covariance(horizon, is_cautious=is_cautious).to_numpy()
        assert matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1]) == pytest.approx(truth, abs=0.12)
    rows = world.score(weights={"east": 0.5, "west": 0.5})["outlook"].query("level == 0.05").set_index("horizon")
    truth = 0.01 * np.sqrt([0.6, 5 - 0.4])
    assert rows["var"].to_numpy() == pytest.approx(norm.isf(0.05) * truth, rel=0.13)
    assert "close at different times" in rows["warnings"][5]
    shocks = np.column_stack(list(returns.values())) / 0.01
    assert lead_slopes(shocks, ["asia", "us"]) == pytest.approx(np.array([[0, 0.8], [0, 0]]), abs=0.06)
    assert not lead_slopes(shocks, ["us", "us"]).any()
    assert not lead_slopes(np.random.default_rng(0).standard_t(4, (1000, 100)), [None] * 100).any()


def test_the_covariance_matrix():
    prices = market()[["A", "B", "C"]]
    matrix = volgrid.covariance(prices, model="har", horizon=5, min_train=300, max_horizon=5)
    assert list(matrix.index) == list(matrix.columns) == ["A", "B", "C"]
    assert (matrix == matrix.T).all(axis=None)
    assert matrix.to_numpy() == pytest.approx(1e-4 * np.array([[1, 1, 0.5], [1, 4, 1], [0.5, 1, 1]]), rel=0.25)
    outlook = volgrid.forecast(prices, model="har", min_train=300, horizons=[5], max_horizon=5)
    outlook = outlook.query("level == 0.01 and horizon == 5")
    assert np.sqrt(np.diag(matrix) * 260) == pytest.approx(outlook["volatility"].to_numpy())


def test_riskmetrics_and_the_minimum_variance_portfolio():
    returns = pd.DataFrame({"A": [np.nan, 0.01, -0.02, 0.0], "B": [np.nan, 0.03, 0.01, np.log(1.1)]}, DAYS[:4])
    prices = align_returns(dict(returns.items()))
    assert list(riskmetrics_covariances(prices))[2][0, 1] == pytest.approx((0.94 * 3e-4 - 2e-4) / 1.94)
    tails = normal_tails(np.array([1e-4]), np.array([0.0]), np.array([0.01]))
    assert [tails.var.item(), tails.es.item()] == pytest.approx([0.023263, 0.026652], abs=1e-6)
    assert minimum_variance_weights(np.diag([1.0, 4.0]), np.array([True, False, True])) == pytest.approx([0.8, 0, 0.2])
    gains, traded = returns_and_turnover({2: np.array([0.5, 0.5])}, prices, 5)
    assert [gains[2], traded[3]] == pytest.approx([0.05, 0.05 / 1.05])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": {"A": 0.5, "TWINS": 0.5}}, "unknown symbol 'TWINS'"),
        ({"weights": {"A": 60, "B": 40}}, "Write 60% as 0.6"),
        ({"weights": {"A": "60%"}}, "A needs a plain number"),
        ({"weights": {"A": 0}}, "holds nothing"),
        ({"weights": {7203: 1}}, "put it in quotes"),
        ({"weights": {"A": 1}, "positions": {"A": 1}}, "exactly one of"),
        ({"weights": "equal", "correlations": ["garch"]}, "'dcc', 'ewma' or 'constant'"),
        ({"path": "absent.csv"}, "there is no file"),
        ({"frame": pd.DataFrame({"symbol": ["A", "a"], "weight": [1, 1]})}, "A is listed twice"),
        ({"frame": pd.DataFrame({"symbol": ["A", "B"], "weight": [1, None]})}, "write 0 for no holding"),
        ({"frame": pd.DataFrame({"symbol": ["A"], "weight": [1], "date": ["01/02/2011"]})}, "set `date_format`"),
        ({"frame": pd.DataFrame({"A": [0.5], "B": [0.5]})}, "a row for each date and symbol"),
    ],
)
def test_bad_holdings_get_a_clear_error(case, settings, message):
    with pytest.raises(VolgridError, match=message):
        case.portfolio(**settings)


def test_parts_of_var_are_about_as_steady_as_parts_of_volatility(case):
    def shares(first):
        tables = case.score(positions={"A": first, "B": 2e5, "C": -2e5})
        parts = tables["contributions"].query("horizon == 1 and level == 0.01")[["volatility", "var_money"]]
        return parts / parts.sum()

    change = shares(2.5e5) - shares(5e5)
    assert change["var_money"].to_numpy() == pytest.approx(change["volatility"].to_numpy(), abs=0.06)


@pytest.mark.parametrize(
    "positions", [{"A": 5e5, "B": 3e5, "C": -2e5}, {"B": -9e5, "C": 1e5}, {"A": 5e5, "TWIN": -3e5, "B": 2e5}]
)
def test_marginal_var_is_the_slope_of_the_var_and_predicts_a_small_trade(case, positions):
    def var(symbol="B", trade=0.0):
        return case.score(positions=positions | {symbol: positions[symbol] + trade})["outlook"]["var_money"].to_numpy()

    parts, before = case.score(positions=positions)["contributions"], var()
    for symbol in positions:
        slopes = parts[parts["asset"] == symbol]["marginal_var"].to_numpy()
        assert var(symbol, 1.0) - before == pytest.approx(slopes, rel=1e-3, abs=1e-6)
        assert var(symbol, 1e4) - before == pytest.approx(1e4 * slopes, abs=0.1e4 * parts["marginal_var"].abs().max())


@pytest.mark.parametrize("horizon", [1, 5])
def test_the_covariance_matrix_gives_a_portfolio_the_outlooks_volatility(horizon):
    case, weights = PortfolioCase(market()[["A", "B", "C"]]), pd.Series({"A": 1.0, "B": -0.4, "C": 0.2})
    row = case.score(weights=weights.to_dict())["outlook"].query("horizon == @horizon").iloc[0]
    assert np.sqrt(260 * weights @ case.covariance(horizon) @ weights) == pytest.approx(row["volatility"], rel=1e-9)
    hedge = pd.Series({"A": 1.0, "B": 0.0, "C": -1.0})
    assert hedge @ case.covariance(horizon, is_cautious=True) @ hedge > hedge @ case.covariance(horizon) @ hedge


def test_a_loss_beyond_the_capital_has_no_log_return(case):
    tables = case.score(positions={"B": -1e6}, capital=4e4)
    rows = tables["outlook"].query("horizon == 5 and level == 0.01")
    assert rows[["var", "es"]].isna().all(axis=None)
    assert rows["var_money"].item() == pytest.approx(1e6 * norm.isf(0.01) * 0.02 * np.sqrt(5), rel=0.2)
    assert not (tables["contributions"][["var", "es"]] > 9).any(axis=None)


@pytest.mark.parametrize("missing", [8, 30])
def test_a_gap_is_left_out_of_every_backtest_and_counted(missing):
    prices = market()[["A", "B"]].copy()
    prices.loc[DAYS[800 : 800 + missing], "A"] = np.nan
    prices.loc[DAYS[800] :, "A"] *= 0.89
    portfolios = [{"name": "book", "weights": {"A": 0.5, "B": 0.5}}]
    tables = volgrid.backtest(prices, **SETTINGS, test_start=DAYS[600], portfolios=portfolios).tables
    risk = tables["risk"].query("level == 0.01").set_index(["asset", "horizon"])
    assert risk["left_out"].to_dict() == {("A", 1): 1, ("A", 5): 5, ("B", 1): 0, ("B", 5): 0}
    assert tables["losses"].query("horizon == 1")["left_out"].tolist() == [1, 0]
    assert tables["targeting"].query("model == 'har'")["n"].tolist() == [300 - missing - 1, 300]
    assert set(tables["portfolio_risk"].query("horizon == 1")["left_out"]) == {missing + 1}
