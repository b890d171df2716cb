"""Portfolios: holdings, calendars, correlations, and the risk of books whose true risk is known."""

import pickle
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import volgrid
from volgrid.api.calls import prepare
from volgrid.api.outlook import COLUMNS, asset_outlook
from volgrid.api.portfolio_inputs import Members, periods_to_keep
from volgrid.api.portfolios import covariance, open_book, score_book
from volgrid.api.walks import Walker
from volgrid.data.simulation import garch_bars
from volgrid.errors import VolgridError
from volgrid.portfolio import riskmetrics
from volgrid.portfolio.correlation_models import CompositeLikelihood, Correlating, Recursion, fit_dcc
from volgrid.portfolio.history import model_histories
from volgrid.portfolio.leads import leads
from volgrid.portfolio.matrix import cautious, safest_weights, trade
from volgrid.portfolio.prices import align, outcomes
from volgrid.portfolio.target import shrunken_target
from volgrid.study.portfolio_entries import Portfolio

DAYS = pd.bdate_range("2010-01-04", periods=900)
SETTINGS = {"models": ["har"], "benchmark": "har", "min_train": 300, "horizons": [1, 5], "max_horizon": 5}
FIGURES = ["volatility", "low", "high", "var", "es"]


def prices_of(returns, days=DAYS):
    return 100 * np.exp(pd.DataFrame(returns, index=days[: len(next(iter(returns.values())))]).cumsum())


@cache
def market():
    """Normal returns. A, B and C have volatilities of 1%, 2% and 1%, and correlations of 0.5."""
    common, *own = np.random.default_rng(1).standard_normal((4, len(DAYS))) * np.sqrt(0.5)
    prices = prices_of({"A": 0.01 * (common + own[0]), "B": 0.02 * (common + own[1]), "C": 0.01 * (common + own[2])})
    return prices.assign(TWIN=3 * prices["A"])


class Case:
    def __init__(self, prices, **settings):
        self.session = prepare(prices, SETTINGS | settings)
        self.study, self.walker = self.session.study, Walker(self.session.study, self.session.assets, keep=True)

    def book(self, frame=None, **settings):
        portfolio = Portfolio.parse({"name": "book", **settings, **({} if frame is None else {"path": "frame"})})
        names = [*self.session.assets, *self.session.refused]
        return open_book(portfolio, {"frame": frame}, dict(zip(names, names, strict=True)))

    def score(self, backtest=False, **settings):
        tables = score_book(self.study, self.book(**settings), self.session.asset, self.walker, backtest)
        return {name: pd.DataFrame(columns) for name, columns in tables.items()}

    def history(self, **settings):
        book = self.book(**settings)
        members = Members(self.study, book.assets, self.session.asset, self.walker, periods_to_keep(self.study, [1, 5]))
        found, weights = members.volatilities("close", "har"), book.holdings.at(members.prices)[0]
        return model_histories(found, weights, book.portfolio, self.study.settings, 0, 5), members.prices

    def covariance(self, **settings):
        names = list(self.session.assets)
        return covariance(self.study, names, self.session.asset, self.walker, "close", "har", **settings)


@pytest.fixture(scope="module")
def case():
    return Case(market())


def simulated_dcc(periods, target, a, b):
    random, q, shocks = np.random.default_rng(3), target, []
    for _ in range(periods):
        scale = np.sqrt(np.diag(q))
        shocks.append(np.linalg.cholesky(q / np.outer(scale, scale)) @ random.standard_normal(len(q)))
        q = (1 - a - b) * target + a * np.outer(shocks[-1], shocks[-1]) + b * q
    return np.array(shocks)


def equicorrelation(count, rho):
    return np.full((count, count), rho) + (1 - rho) * np.eye(count)


@pytest.mark.parametrize(("count", "a", "b"), [(5, 0.04, 0.94), (30, 0.02, 0.96)])
def test_dcc_recovers_its_parameters(count, a, b):
    shocks = simulated_dcc(3000, equicorrelation(count, 0.4), a, b)
    fitted = fit_dcc(shocks, shrunken_target(shocks), Correlating())
    assert fitted.a == pytest.approx(a, abs=0.005)
    assert fitted.decay == pytest.approx(b, abs=0.012)


def test_dcc_matches_a_plain_twin():
    target, a, b = equicorrelation(4, 0.3), 0.05, 0.9
    shocks, q, losses = simulated_dcc(120, target, a, b), target, []
    for shock in shocks:
        correlation = q / np.sqrt(np.outer(np.diag(q), np.diag(q)))
        for pair in map(list, combinations(range(4), 2)):
            own = correlation[np.ix_(pair, pair)]
            losses.append(np.log(np.linalg.det(own)) + shock[pair] @ np.linalg.inv(own) @ shock[pair])
        q = (1 - a - b) * target + a * np.outer(shock, shock) + b * q
    recursion = Recursion(a / (1 - b), b)
    mean = recursion.advance(recursion.start(shocks[:-1], target), shocks[-1])
    assert CompositeLikelihood(shocks, target)(recursion) == pytest.approx(np.mean(losses), rel=1e-12)
    assert recursion.correlation(mean, target) == pytest.approx(q / np.sqrt(np.outer(np.diag(q), np.diag(q))))
    assert recursion.remaining(3) == pytest.approx((1 + 0.95 + 0.95**2) / 3)


def test_500_assets_with_fewer_periods_have_a_positive_definite_forecast():
    random = np.random.default_rng(0)
    shocks = (random.standard_normal((300, 1)) + random.standard_normal((300, 500))) / np.sqrt(2)
    shocks[:200, :50], shocks[150:, 50:60], shocks[:, 61] = 0, 0, shocks[:, 60]
    target, truth = shrunken_target(shocks), equicorrelation(500, 0.5)
    recursion = fit_dcc(shocks, target, Correlating())
    assert np.linalg.eigvalsh(recursion.correlation(recursion.start(shocks, target), target))[0] > 0
    assert target[:50, 100:].mean() == pytest.approx(0.5, abs=0.07)
    assert np.abs(target - truth)[100:, 100:].std() < np.abs(np.corrcoef(shocks.T) - truth)[100:, 100:].std()


def test_the_fit_does_not_depend_on_the_order_of_the_assets():
    shocks = simulated_dcc(400, equicorrelation(20, 0.4), 0.03, 0.95)
    first, second = (fit_dcc(z, shrunken_target(z), Correlating()) for z in (shocks, shocks[:, ::-1]))
    assert first == second


def test_caution_keeps_the_main_direction_and_a_perfect_hedge():
    plain = equicorrelation(6, 0.5)
    assert cautious(plain, np.zeros(6)) == pytest.approx(plain, abs=1e-9)
    risen = cautious(plain, np.array([1.0, 0, 0, 0, 0, 0]))
    assert risen[0, 1] < 0.5 < risen[1, 2]
    assert risen.sum() == pytest.approx(plain.sum())
    plain[0, 1] = plain[1, 0] = 1 - 1e-6
    assert cautious(plain, np.array([1.0, 1, 0, 0, 0, 0]))[0, 1] > 1 - 1e-5


@pytest.mark.parametrize(("estimator", "periods"), [("close", 700), ("parkinson", 1500)])
def test_a_book_of_one_asset_is_that_asset(estimator, periods):
    one = Case(garch_bars(periods).assign(symbol="X"), estimators=[estimator])
    own = pd.DataFrame(asset_outlook(one.study, one.session.asset("X"), one.walker)["outlook"])
    book = one.score(positions={"X": 2e6})["outlook"]
    assert set(COLUMNS) - set(book) == {"recommended"}
    shared = [*FIGURES, "factor", "horizon", "level", "periods_per_year"]
    assert book[shared].to_numpy() == pytest.approx(own[shared].to_numpy(), rel=1e-9)
    assert book["var_money"].to_numpy() == pytest.approx(2e6 * (1 - np.exp(-own["var"].to_numpy())))
    assert (book["origin"] == own["origin"]).all()


def test_a_perfect_hedge_has_no_risk(case):
    tables = case.score(positions={"A": 1e6, "TWIN": -1e6}, backtest=True)
    assert (tables["outlook"][[*FIGURES, "var_money", "es_money"]] == 0).all(axis=None)
    assert (tables["contributions"][["volatility", "var", "es"]] == 0).all(axis=None)
    assert tables["portfolio_risk"]["note"].str.contains("no risk").all()


@pytest.mark.parametrize(("a", "b"), [(0.6, 0.4), (1.0, -0.5), (-1.0, -1.0)])
def test_the_figures_of_normal_returns(case, a, b):
    truth = np.sqrt((0.01 * a) ** 2 + (0.02 * b) ** 2 + 0.01 * a * 0.02 * b)
    rows = case.score(weights={"A": a, "B": b})["outlook"].query("level == 0.05").set_index("horizon")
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
    # The exposures are 5, 10 and -2, so the covariances with the book are 45, 115 and -11.
    first = parts.query("horizon == 1 and level == 0.05")
    for figure in ("volatility", "var", "es"):
        assert (first[figure] / first[figure].sum()).tolist() == pytest.approx(
            [45 / 149, 115 / 149, -11 / 149], abs=0.07
        )
    assert first["position"].tolist() == pytest.approx([5e5, 5e5, -2e5])
    assert (tables["outlook"]["capital"] == 1.2e6).all()


def test_money_does_not_depend_on_the_capital_and_ruin_is_named(case):
    usual, thin = (case.score(positions={"A": 1e6, "B": -1e6}, capital=c)["outlook"] for c in (None, 2e4))
    assert thin["es_money"].to_numpy() == pytest.approx(usual["es_money"].to_numpy())
    assert thin["var_money"].to_numpy() == pytest.approx(usual["var_money"].to_numpy(), rel=1e-4)
    assert thin["warnings"].str.contains("lose all the capital").all()
    assert (usual["warnings"] == "").all()


def test_the_backtest_tables_and_the_update_agree():
    both = Case(market(), risk={"horizons": [1, 5]}, test_start="2012-06-01")
    weights = {"A": 0.5, "B": 0.3, "C": -0.2}
    tables, update, (histories, _) = (
        both.score(True, weights=weights),
        both.score(weights=weights),
        both.history(weights=weights),
    )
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
    # The safest mixture is nearly half A and half C, with a variance of 0.7e-4.
    safest = tables["portfolio_minimum_variance"].set_index("correlation")
    assert safest.loc["dcc", "realized_volatility"] == pytest.approx(np.sqrt(0.7e-4 * 260), rel=0.12)
    assert tables["portfolio_variance"].query("horizon == 1 and model == 'har'")["ratio"].between(0.9, 1).all()


def ragged():
    """B has holidays, C lists late, and TWIN is delisted."""
    prices = market().copy()
    prices.loc[DAYS[5::17], "B"] = prices.loc[: DAYS[200], "C"] = prices.loc[DAYS[700] :, "TWIN"] = np.nan
    return prices


@pytest.mark.parametrize("holdings", ["equal", "dated"])
def test_later_data_change_no_earlier_forecast(holdings):
    cut, whole = DAYS[790], ragged()
    changed = whole.copy()
    changed[changed.index > cut] *= np.exp(np.random.default_rng(0).normal(0, 0.03, changed[changed.index > cut].shape))
    frame = pd.DataFrame({"date": DAYS[[0, 0, 760, 760, 791]], "symbol": list("ABBCA"), "weight": [1, 1, 1, -1, 2]})
    found = []
    for prices, known in ((whole, frame), (changed, frame.replace({2: -3})), (whole[:cut], frame[:-1])):
        settings = {"weights": "equal", "join_after": 550} if holdings == "equal" else {"frame": known}
        histories, _ = Case(prices, risk={"horizons": [1, 5]}).history(**settings)
        tails = [tails for history in histories.values() for tails in history.tails.values()]
        found.append(np.column_stack([values[:791] for t in tails for values in (t.var, t.es, t.volatility)]))
        found[-1][:790, -1] += histories["dcc"].safest_returns[:790]
    assert np.isfinite(found[0][[600, 720, 790]]).all()
    for other in found[1:]:
        np.testing.assert_allclose(other, found[0], rtol=1e-9)


def test_holidays_weekends_listings_and_delistings():
    def series(start, values, freq="B"):
        return pd.Series([np.nan, *values], pd.date_range(start, periods=len(values) + 1, freq=freq))

    share = series("2024-01-01", [0.01] * 25).drop(pd.Timestamp("2024-01-03"))
    coin, brief = series("2024-01-01", [0.1] * 35, "D"), series("2024-01-04", [0.02] * 3)
    prices = align({"share": share, "coin": coin, "brief": brief})
    assert list(prices.times) == list(pd.bdate_range("2024-01-01", periods=26))
    expected = [[0.01, 0.1, np.nan], [0, 0.1, np.nan], [0.01, 0.1, np.nan], [0.01, 0.1, 0.02], [0.01, 0.3, 0.02]]
    np.testing.assert_allclose(prices.returns[1:6], expected)
    # Its last price is of 9 January, and only on the 23rd has the pause outlasted any holiday.
    assert list(prices.times[prices.live[:, 2]][[0, -1]]) == list(pd.to_datetime(["2024-01-04", "2024-01-22"]))
    weights = np.tile([0.5, -0.25, 0.0], (26, 1))
    assert outcomes(prices, weights, 2)[3] == pytest.approx(np.log(1 + 0.5 * np.expm1(0.02) - 0.25 * np.expm1(0.4)))
    with pytest.raises(VolgridError, match="one length of period"):
        align({"share": share, "weekly": series("2024-01-01", [0.01] * 9, "W")})


def test_a_dated_row_earns_the_returns_after_its_date(case, tmp_path):
    path = tmp_path / "book.csv"
    path.write_text("Date;Ticker;Position\n13/01/2010;a;300,5\n13/01/2010;B;-99,5\n16/01/2010;C;50\n")
    book = pickle.loads(pickle.dumps(case.book(path=str(path))))
    prices, simple = align({name: case.session.asset(name).returns for name in book.assets}), market().pct_change()
    returns = pd.Series(outcomes(prices, book.holdings.at(prices)[0], 1), prices.times).shift()
    assert returns[:"2010-01-13"].isna().all()
    assert np.expm1(returns["2010-01-14"]) == pytest.approx(simple.loc["2010-01-14"] @ [300.5, -99.5, 0, 0] / 400)
    # The row of a Saturday is first known at Monday's close.
    assert np.expm1(returns["2010-01-18"]) == pytest.approx(simple.loc["2010-01-18"] @ [300.5, -99.5, 0, 0] / 400)
    assert np.expm1(returns["2010-01-19"]) == pytest.approx(simple.loc["2010-01-19", "C"])
    path.write_text(path.read_text().replace("50\n", "51\n"))
    assert case.book(path=str(path)).digest != book.digest


def test_stopped_young_and_failed_assets_are_never_left_out_in_silence():
    prices = ragged().assign(NEW=market()["B"][-100:])
    prices.loc[DAYS[-1], "C"] = np.nan
    odd = Case(prices)
    for symbol, reason in (("TWIN", "still holds TWIN"), ("NEW", "needs NEW, which failed: the history is too short")):
        tables = odd.score(True, weights={"A": 0.5, symbol: 0.5})
        assert tables["outlook"].empty
        assert reason in tables["failures"]["reason"].item()
    warnings = odd.score(weights="equal", join_after=550)["outlook"]["warnings"][0]
    assert "fewer than 550 periods: NEW" in warnings
    assert "have stopped: TWIN" in warnings
    assert f"no price on {DAYS[-1]:%F} for C" in warnings
    with pytest.raises(VolgridError, match="NEW"):
        odd.covariance()
    odd.session.refused["B"] = "its file is damaged"
    tables = odd.score(True, weights={"A": 0.5, "B": 0.5})
    assert tables["failures"].to_numpy().tolist() == [
        ["book", "close", "har", "it needs B, which failed: its file is damaged"]
    ]
    assert tables["portfolio_risk"].empty


def test_markets_that_close_at_different_times():
    """Both follow one random walk, but the east closes when a fifth of the west's day has passed."""
    news = np.random.default_rng(2).normal(0, 0.01, (len(DAYS) + 1, 2)) * np.sqrt([0.2, 0.8])
    returns = {"east": news[:-1, 1] + news[1:, 0], "west": news[1:].sum(axis=1)}
    world = Case(prices_of(returns))
    for synchronise, truth in ((False, 0.2), (True, 0.95)):
        matrix = world.covariance(synchronise=synchronise).to_numpy()
        assert matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1]) == pytest.approx(truth, abs=0.12)
    rows = world.score(weights={"east": 0.5, "west": 0.5})["outlook"].query("level == 0.05").set_index("horizon")
    truth = 0.01 * np.sqrt([0.6, 5 - 0.4])
    assert rows["var"].to_numpy() == pytest.approx(norm.isf(0.05) * truth, rel=0.13)
    assert "close at different times" in rows["warnings"][5]
    shocks = np.column_stack(list(returns.values())) / 0.01
    assert leads(shocks, ["asia", "us"]) == pytest.approx(np.array([[0, 0.8], [0, 0]]), abs=0.06)
    assert not leads(shocks, ["us", "us"]).any()
    assert not leads(np.random.default_rng(0).standard_t(4, (1000, 100)), [None] * 100).any()


def test_the_covariance_matrix():
    prices = market()[["A", "B", "C"]]
    matrix = volgrid.covariance(prices, model="har", horizon=5, min_train=300, max_horizon=5)
    assert list(matrix.index) == list(matrix.columns) == ["A", "B", "C"]
    assert (matrix == matrix.T).all(axis=None)
    assert matrix.to_numpy() == pytest.approx(1e-4 * np.array([[1, 1, 0.5], [1, 4, 1], [0.5, 1, 1]]), rel=0.25)
    own = volgrid.forecast(prices, model="har", min_train=300, horizons=[5], max_horizon=5)
    own = own.query("level == 0.01 and horizon == 5")
    assert np.sqrt(np.diag(matrix) * 260) == pytest.approx(own["volatility"].to_numpy())


def test_riskmetrics_and_the_minimum_variance_portfolio():
    returns = pd.DataFrame({"A": [np.nan, 0.01, -0.02, 0.0], "B": [np.nan, 0.03, 0.01, np.log(1.1)]}, DAYS[:4])
    prices = align(dict(returns.items()))
    assert list(riskmetrics.covariances(prices))[2][0, 1] == pytest.approx((0.94 * 3e-4 - 2e-4) / 1.94)
    tails = riskmetrics.normal_tails(np.array([1e-4]), np.array([0.0]), np.array([0.01]))
    assert [tails.var.item(), tails.es.item()] == pytest.approx([0.023263, 0.026652], abs=1e-6)
    assert safest_weights(np.diag([1.0, 4.0]), np.array([True, False, True])) == pytest.approx([0.8, 0, 0.2])
    gains, traded = trade({2: np.array([0.5, 0.5])}, prices, 5)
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
        case.book(**settings)


@cache
def hedged():
    """FUND follows INDEX with noise that does not add up, and has ranges. CROSS is the product of INDEX and OTHER."""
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
    return Case(prices, models=[{"name": "har", "kind": "blend", "refit_every": 250}])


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
def test_a_geared_fund_with_a_blank_close_is_still_a_hedge(leverage):
    index = garch_bars(1000)[["time", "close"]]
    noise = np.random.default_rng(3).choice([-2e-4, 2e-4], 1000)
    moves = leverage * index["close"].pct_change().fillna(0) + noise
    fund = index.assign(close=(1 + moves).cumprod()).drop(index=moves[-10:-2].abs().idxmax())
    case = Case(pd.concat([index.assign(symbol="A"), fund.assign(symbol="B")]))
    held = pd.Series({"A": -leverage, "B": 1})
    assert np.sqrt(held @ case.covariance() @ held) == pytest.approx(2e-4, rel=0.1)


def test_parts_of_var_are_as_steady_as_parts_of_volatility(case):
    parts = case.score(positions={"A": 5e5, "B": 2e5, "C": -2e5})["contributions"].query("horizon == 1")
    ratios = (parts["var_money"] / parts["volatility"]).groupby(parts["level"])
    assert ratios.max().to_numpy() == pytest.approx(ratios.min().to_numpy())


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
    books = [{"name": "book", "weights": {"A": 0.5, "B": 0.5}}]
    tables = volgrid.backtest(prices, **SETTINGS, test_start=DAYS[600], portfolios=books).tables
    risk = tables["risk"].query("level == 0.01").set_index(["asset", "horizon"])
    assert risk["left_out"].to_dict() == {("A", 1): 1, ("A", 5): 5, ("B", 1): 0, ("B", 5): 0}
    assert tables["losses"].query("horizon == 1")["left_out"].tolist() == [1, 0]
    assert tables["targeting"].query("model == 'har'")["n"].tolist() == [300 - missing - 1, 300]
    assert set(tables["portfolio_risk"].query("horizon == 1")["left_out"]) == {missing + 1}
