"""Panel models, which see other assets only once those are known, and the effect of event calendars."""

from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from simulation import daily_bars, garch_bars, garch_returns

import volgrid
from helpers import OHLC, periods_of, run_jobs, run_update, series_of, write_study
from volgrid.core.errors import VolgridError
from volgrid.data.estimators import Estimator
from volgrid.data.events import event_marks
from volgrid.engine.lookahead_audit import OtherAsset, find_lookahead
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.panel_harness import build_panel, walk_panel
from volgrid.engine.walk import WindowSpec
from volgrid.models.base import Fit, History
from volgrid.models.panel import PanelModel
from volgrid.models.pooled.pooled_model import Pooled
from volgrid.run.walker import Walker
from volgrid.study.event_calendars import Events, read_events

WINDOW_SPEC, CLOSE = WindowSpec(300, None, 5), Estimator(kind="close")
SMALL = {"min_train": 300, "max_horizon": 5, "horizons": [1, 5]}
PLUGIN = """
import numpy as np
from volgrid.models.base import Fit
from volgrid.models.panel import PanelModel

class Shared(PanelModel):
    def fit(self, panel, previous):
        return Fit(np.mean([history.variance.mean() for history in panel.values()]))

    def forecast(self, fit, panel, origins):
        return {a: np.full((len(rows), panel[a].max_horizon), fit.state) for a, rows in origins.items()}
"""


@cache
def periods(seed, n=700):
    return periods_of(garch_bars(n, seed)[OHLC])


def walk(model, tables, markets=None, earlier=None, estimator=CLOSE):
    series = {name: series_of(table, estimator.kind) for name, table in tables.items()}
    return walk_panel(
        model, build_panel(model, series, markets or dict.fromkeys(series), estimator, 5), WINDOW_SPEC, earlier
    )


def long_frame(bars):
    return pd.concat([table.assign(symbol=symbol) for symbol, table in bars.items()])


class Mean(PanelModel):
    def fit(self, panel, previous):
        return Fit(np.mean([history.variance.mean() for history in panel.values()]))

    def forecast(self, fit, panel, origins):
        return {asset: np.full((len(rows), 5), fit.state) for asset, rows in origins.items()}


class Neighbour(PanelModel):
    """Forecasts the other asset's latest known variance or, if `careless`, that of the same row."""

    careless: bool = False

    def fit(self, panel, previous):
        return Fit(parameters={"last": max(times[-1] for times in panel.times.values()).astype("M8[D]").astype(int)})

    def forecast(self, fit, panel, origins):
        paths = {}
        for asset, rows in origins.items():
            (other,) = set(panel) - {asset}
            values = panel[other].variance + 1e-4
            known = (
                values[np.minimum(rows, len(values) - 1)]
                if self.careless
                else panel.as_known(asset, other, values)[rows]
            )
            paths[asset] = known[:, None] * np.ones(5)
        return paths


@pytest.mark.parametrize(("markets", "lag"), [((None, None), 1), (("us", "jp"), 1), (("us", "us"), 0)])
def test_another_asset_counts_from_the_next_date_unless_they_close_together(markets, lag):
    result = walk(Neighbour(), {"a": periods(0), "b": periods(1)}, dict(zip("ab", markets, strict=True)))
    np.testing.assert_allclose(result.walks["a"].paths[:, 0], periods(1)["return"].shift(lag)[300:] ** 2 + 1e-4)


def test_refits_follow_the_calendar_and_see_only_earlier_dates():
    result = walk(Neighbour(refit_months=6), {"a": periods(0), "b": periods(1)})
    assert result.dates.astype("M8[D]").astype(str).tolist() == ["2002-02-25", "2002-07-01", "2003-01-01", "2003-07-01"]
    seen = [str(np.datetime64(int(record.parameters["last"]), "D")) for record in result.records]
    assert seen == ["2002-02-22", "2002-06-28", "2002-12-31", "2003-06-30"]


def test_reading_another_markets_bar_of_the_same_date_is_look_ahead():
    with pytest.raises(VolgridError, match="looks ahead"):
        walk(Neighbour(careless=True), {"a": periods(0), "b": periods(1)})
    for together, fault in ((True, None), (False, "peeks")):
        finding = find_lookahead(
            ModelSpec.from_model(Neighbour(careless=True)),
            periods(0),
            CLOSE,
            WINDOW_SPEC,
            {"b": OtherAsset(periods(1), together)},
        )
        assert (finding and finding[:5]) == fault


@pytest.mark.parametrize("kind", ["close", "yang_zhang"])
def test_pooled_does_not_look_ahead(kind):
    def enriched(seed):
        table = periods(seed)
        marks = event_marks(calendar(table["time"][40::63]), table["time"])
        return table.assign(
            volume=np.exp(table["high"] / table["low"]), x_v=np.log(table["low"] / table["high"]), e_e=marks
        )

    others = {
        "near": OtherAsset(enriched(1), True),
        "far": OtherAsset(enriched(2)),
        "late": OtherAsset(enriched(3)[385:]),
    }
    assert (
        find_lookahead(ModelSpec.from_model(Pooled()), enriched(0), Estimator(kind=kind), WINDOW_SPEC, others) is None
    )


def test_pooled_forecasts_a_newly_listed_asset_from_closes_with_the_others_errors():
    bars = {f"s{seed}": garch_bars(900, seed)[["time", "close"]] for seed in range(8)}
    bars["young"] = garch_bars(900, 9)[["time", "close"]].tail(61)
    with pytest.warns(volgrid.VolgridWarning, match="young.*too short"):
        results = volgrid.backtest(long_frame(bars), models=["pooled", "blend"], test_start="2002-06-01", **SMALL)
    ratios = results.tables["leaderboard"].set_index("model")["qlike_ratio"]
    assert ratios["pooled"] < 1.02
    (row,) = results.outlook.query("asset == 'young' and horizon == 1 and level == 0.01").itertuples()
    truth = np.sqrt(garch_returns(901, 9)[1][-1])
    assert (row.model, row.recommended, "other assets' errors" in row.warnings) == ("pooled", True, True)
    assert (row.volatility, row.var) == pytest.approx((truth * np.sqrt(260), 2.33 * truth), rel=0.3)
    assert row.low < row.volatility < row.high
    current = volgrid.forecast(long_frame(bars), model="pooled", **SMALL)
    np.testing.assert_allclose(current["es"], results.outlook.query("model == 'pooled'")["es"])


def test_a_panel_plugin_is_one_walk_in_a_study_and_updates(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    prices = long_frame({name: garch_bars(500, seed)[OHLC] for seed, name in enumerate("ab")})
    model, assets = {"name": "shared", "kind": "mine.py:Shared"}, [{"path": "p.csv", "symbols": "all"}]
    study = write_study(tmp_path, assets=assets, estimators=["close"], models=[model])
    prices.drop(index=499).to_csv(tmp_path / "p.csv", index=False)
    assert run_jobs(study) == [("", "mine.py:Shared"), ("a", "log_har"), ("b", "log_har")]
    prices.to_csv(tmp_path / "p.csv", index=False)
    rows = run_update(study).outlook.query("model == 'shared'")
    squares = [periods(seed, 500).query("time < '2002-01-01'")["return"] ** 2 for seed in (0, 1)]
    assert (rows["volatility"] ** 2 / rows["factor"]).tolist() == pytest.approx([260 * np.nanmean(squares)] * 6)
    # The update saved the panel model's forecasts, but not log_har's, which it did not refit. The run adds the new day.
    with mock.patch.object(Walker, "walk_one", autospec=True, side_effect=Walker.walk_one) as walk_one:
        assert run_jobs(study) == [("a", "log_har"), ("b", "log_har")]
    resumed_from = [call.args[1] for call in walk_one.call_args_list]
    assert [saved is not None for saved in resumed_from] == [True, True]


def test_a_bad_last_bar_leaves_the_other_assets_past_alone():
    bars = {name: garch_bars(500, seed)[OHLC] for seed, name in enumerate("abc")}
    model = {"models": {"shared": Mean()}, "benchmark": "shared", **SMALL}
    before = volgrid.backtest(long_frame(bars), **model).forecasts.query("asset != 'c'")
    bars["c"].loc[499, "close"] /= 2
    with pytest.warns(volgrid.VolgridWarning, match="doubtful row on 2002-11-29"):
        after = volgrid.backtest(long_frame(bars), **model).forecasts
    pd.testing.assert_frame_equal(after, before)


def test_an_asset_is_unknown_to_others_until_it_has_joined():
    panel = build_panel(
        Mean(),
        {"a": series_of(periods(0), "close"), "b": series_of(periods(1)[600:], "close")},
        dict.fromkeys("ab"),
        CLOSE,
        5,
    )
    assert panel.known_rows("a", "b")[617:621].tolist() == [-1, -1, 19, 20]


def test_a_calendar_must_be_for_some_asset_and_a_lone_series_is_known_by_its_name(tmp_path):
    bars = garch_bars(600)[OHLC]
    bars.to_csv(tmp_path / "spy.csv", index=False)
    events = [{"name": "e", "path": pd.DataFrame({"Date": [20030421, 20030422], "Symbol": ["SPY", "QQQ"]})}]
    with pytest.raises(VolgridError, match=r"none is for prices.*`name`"):
        volgrid.forecast(bars, events=events)
    for rows in (
        volgrid.forecast(bars, events=events, name="SPY"),
        volgrid.forecast(tmp_path / "spy.csv", events=events),
    ):
        assert set(rows["warnings"]) == {"The event e of 2003-04-21 falls within the horizon."}


def test_a_predictor_that_has_fallen_behind_gets_a_warning():
    bars = garch_bars(600)[OHLC]
    for rows, warning in ((599, ""), (596, "The predictor v ends on 2003-04-14, and its last value stands in.")):
        outlook = volgrid.forecast(bars, predictors=[{"name": "v", "path": bars[["time", "close"]][:rows]}])
        assert outlook["warnings"][0] == warning


def calendar(dates, **columns):
    return read_events(Events(name="e"), pd.DataFrame({"date": list(dates), **columns})).table


def test_an_event_is_known_from_its_notice_and_falls_on_the_next_trading_day():
    times = pd.Series(pd.bdate_range("2024-01-01", "2024-02-09"))
    events = calendar(["2024-01-20", "2024-02-13"], known_from=[None, "2024-02-08"])
    known = History(pd.DataFrame({"e_e": event_marks(events, times)}), CLOSE, 22).events("e")
    steps = {f"{times[row]:%m-%d}": step for row, step in np.argwhere(known)}
    assert (len(steps), steps["01-08"], steps["01-19"], steps["01-22"]) == (13, 10, 1, 0)
    assert (steps["02-08"], steps["02-09"]) == (3, 2)


@pytest.mark.parametrize("model", ["blend", "pooled"])
def test_events_raise_the_path_and_var_on_their_day_and_stay_out_of_the_level(model):
    variances = np.where(np.arange(1400) % 63 == 10, 25e-4, 1e-4)
    bars = daily_bars(np.random.default_rng(0).normal(0, np.sqrt(variances)), variances, 0)[OHLC]
    events = [{"name": "results", "path": pd.DataFrame({"date": bars["time"][10::63], "symbol": "x"})}]

    def outlook(rows):
        prices = long_frame({"X": bars[:rows]})
        return volgrid.forecast(prices, model, "parkinson", events=events, **SMALL).iloc[0]

    early, eve, after = outlook(1390), outlook(1396), outlook(1399)
    assert (eve["volatility"] / early["volatility"], eve["var"] / early["var"]) == pytest.approx((5, 5), rel=0.25)
    assert after["volatility"] == pytest.approx(np.sqrt(260e-4), rel=0.15)
    assert f"results of {bars['time'][1396]:%F} falls within the horizon" in eve["warnings"]
    assert early["warnings"] == ""
