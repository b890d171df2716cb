"""The views of the page, with the words around each table and chart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from volgrid.evaluation.losses import SHOWN_LOSSES
from volgrid.evaluation.regimes import RECENT_PERIODS, TURBULENT_QUANTILE
from volgrid.report.captions import (
    calibration_form,
    conditional_form,
    confidence_set_form,
    direction_form,
    horizons_form,
)
from volgrid.report.findings import Findings
from volgrid.wording import level_name

Axes = tuple[Literal["asset", "portfolio", "estimator", "horizon"], ...]
SLICE: Axes = ("asset", "estimator", "horizon")
SERIES: Axes = ("asset", "estimator")
ASSET: Axes = ("asset",)
RANKING: Axes = ("estimator", "horizon")
ESTIMATOR: Axes = ("estimator",)
BOOK: Axes = ("portfolio", "estimator", "horizon")
STUDY: Axes = ()


@dataclass(frozen=True)
class PagePanel:
    """`source` names a table, a chart of charts.py or a macro of texts.html. `follows` is its part of the selection.

    A table shows `columns`, or else all, and `rows` rows at first, of those in which the column `only` is true.
    With nothing to show, a panel says `empty`, or is hidden if that is blank. `aside` is added to its scope.
    A minus before `sort` puts the highest first. `bars` names a column to draw. A `glance` is small, and has no tools.
    """

    kind: Literal["text", "tiles", "table", "span", "pairs", "regimes", "intervals", "lines"]
    source: str
    follows: Axes
    title: str
    caption: str = ""
    columns: tuple[str, ...] = ()
    sort: str = ""
    rows: int = 25
    only: str = ""
    searchable: bool = False
    unit: str = ""
    empty: str = ""
    aside: str = ""
    bars: str = ""
    glance: bool = False
    is_known: bool = True

    @property
    def is_about_an_asset(self) -> bool:
        return "asset" in self.follows or "portfolio" in self.follows


@dataclass(frozen=True)
class PageView:
    name: str
    label: str
    panels: list[PagePanel]

    @property
    def is_about_an_asset(self) -> bool:
        return any(panel.is_about_an_asset for panel in self.panels)


ALL_HORIZONS = " · all horizons"
NOT_SCORED = "This asset has no scored forecasts under this selection."
NO_BACKTEST = "This asset has no backtest under this estimator."
LONGER = "The same tests with the forecasts from before the scored period too, which makes them stronger."
APART = " Over several periods the windows overlap, which the tests allow for."
RANKED = ("model", "loss_ratio", "low", "high", "versus_benchmark", "separated_from_best", "floored", "extreme")
BACKTEST = (
    *("model", "horizon", "level", "n", "left_out", "violations", "violation_rate"),
    *("kupiec_p", "christoffersen_p", "es_p"),
    *("independence_p", "dq_p", "traffic_light", "worst_traffic_light", "fz_loss", "fz_p"),
)
SPAN = (
    "Zoom the chart above, or type its dates, to rank the models over that span. These ratios are not tested, and a "
    "span that is chosen after looking can flatter any model."
)
REGIMES = (
    "Loss ratios over all out-of-sample forecasts, also those before the scored period. A star marks the lowest, which "
    f"may be chance. A forecast is turbulent if the mean variance of the {RECENT_PERIODS} periods up to its origin was "
    f"above {TURBULENT_QUANTILE:.0%} of its earlier values."
)


def views_of(findings: Findings, tables: Mapping[str, pd.DataFrame], has_figures: bool) -> list[PageView]:
    """Those that have something to show. A table that no view knows is still shown, as it is."""
    views = [
        PageView("summary", "Summary", _summary(findings)),
        PageView("assets", "Assets", _assets(findings)),
        PageView("ranking", "Ranking", _ranking(findings)),
        PageView("forecasts", "Forecasts", _forecasts(findings)),
        PageView("tests", "Tests", _tests(findings)),
        PageView("risk", "Risk", _risk(findings)),
        PageView("portfolios", "Portfolios", _portfolios(findings) if findings.portfolios else []),
        PageView("data", "Data", _data()),
        PageView("figures", "Figures", [PagePanel("text", "figures", STUDY, "Further figures")] * has_figures),
        PageView("terms", "Terms", [PagePanel("text", "terms", STUDY, "Terms")]),
    ]
    by_name, known = {view.name: view for view in views}, {panel.source for view in views for panel in view.panels}
    for name, table in tables.items():
        if name not in known and "portfolio" in table:
            by_name["portfolios"].panels.append(_as_it_is(name, table))
        elif name not in known:
            by_name["data"].panels.insert(-1, _as_it_is(name, table))
    views = [replace(view, panels=list(_present(view.panels, tables))) for view in views]
    return [view for view in views if view.panels]


def _present(panels: list[PagePanel], tables: Mapping[str, pd.DataFrame]) -> Iterator[PagePanel]:
    for panel in panels:
        if panel.kind in ("text", "lines", "span"):
            yield panel
        elif panel.source in tables and (len(tables[panel.source]) or panel.source == "audit"):
            yield replace(panel, follows=tuple(axis for axis in panel.follows if axis in tables[panel.source]))


def _as_it_is(name: str, table: pd.DataFrame) -> PagePanel:
    follows = BOOK[:2] if "portfolio" in table else SERIES
    title = name.replace("_", " ").capitalize()
    return PagePanel("table", name, follows, title, f"The rows of tables/{name}.csv.", is_known=False)


def _var_meaning(findings: Findings) -> str:
    if "risk" not in findings.tables:
        return ""
    level = level_name(findings.scoring.risk.levels[0])
    return (
        f" The {level} VaR (value at risk) is the fall over the horizon that should be exceeded {level} of the time, "
        "and ES (expected shortfall) the mean of such falls. Backtests check past ones against what followed."
    )


def _forecast_meaning(findings: Findings) -> str:
    has_range = np.isfinite(findings.tables["outlook"]["high"]).any()
    likely = ", with the range that should hold it 8 times in 10" if has_range else ""
    return f"Volatility over the whole horizon, in percent a year{likely}.{_var_meaning(findings)}"


def _overlap_meaning(findings: Findings) -> str:
    return APART if max(findings.scoring.outlook_horizons) > 1 else ""


def _now(findings: Findings) -> list[PagePanel]:
    """The selected asset's figures, and a portfolio's charts."""
    level = level_name(findings.scoring.risk.levels[0])
    limits = f"Returns, and the one-{findings.period} {level} VaR. Dots mark losses beyond it."
    small = partial(PagePanel, "table", rows=7, glance=True)
    return [
        PagePanel("tiles", "overview", SLICE, "Now"),
        PagePanel("lines", "var", BOOK[:2], "VaR through time", limits, unit="Log return (%)", glance=True),
        small("contributions", BOOK, "The largest parts", columns=("asset", "var", "var_money"), bars="volatility"),
        small("stress", BOOK[:1], "Stresses", columns=("scenario", "loss", "loss_money"), sort="-loss", bars="loss"),
    ]


def _summary(findings: Findings) -> list[PagePanel]:
    path = "Each dot forecasts volatility from now until then. The band should hold the outcome 8 times in 10."
    ratios = "Each model's loss over the benchmark's, with its 95% interval."
    columns = ("asset", "volatility", "var", "es", "low", "high", "percentile", "model", "origin")
    now = _forecast_meaning(findings)
    return [
        *_now(findings),
        PagePanel("lines", "outlook", SLICE, "Volatility", path, unit="% a year", glance=True),
        PagePanel("intervals", "outlook_rankings", RANKING, "The models' accuracy", ratios, glance=True),
        PagePanel("table", "overview", RANKING, "The forecast now", now, columns, rows=6, only="is_current"),
        PagePanel("text", "worries", ESTIMATOR, "What to watch", aside=ALL_HORIZONS),
        PagePanel("text", "advice", ESTIMATOR, "Which model to use", aside=ALL_HORIZONS),
        PagePanel("text", "models", STUDY, "The models"),
    ]


def _assets(findings: Findings) -> list[PagePanel]:
    caption = (
        "Assets whose volatility is highest against their own past come first. Press a heading to sort, or a name to "
        "open that asset. Any whose data have stopped are under Old forecasts."
    )
    columns = (
        *("asset", "volatility", "percentile", "var", "es", "low", "high", "backtest"),
        *("model", "loss_ratio", "best", "group", "origin"),
    )
    groups = (
        "The quoted model's loss over that of the model beside it, in the scored period. These leads are not tested."
    )
    old = "Their data end over a week before the newest, so these are no forecasts for today."
    advised = ("asset", "state", "advice", "text", "dates")
    every = PagePanel("table", "overview", RANKING, "Every asset now", caption + _var_meaning(findings), columns)
    return [
        replace(every, sort="-percentile", only="is_current", searchable=True),
        PagePanel("table", "groups", RANKING, "Where the quoted model wins and loses", groups),
        PagePanel("table", "doubts", STUDY, "What needs attention", columns=advised, searchable=True),
        replace(
            every,
            title="Old forecasts",
            caption=old,
            columns=("asset", "origin", *columns[1:-1]),
            only="is_old",
            rows=10,
        ),
    ]


def judged_on(findings: Findings) -> str:
    period = findings.period
    if findings.scoring.target == "point":
        return f"the variance of the one {period} at the end of the horizon"
    return f"the mean variance over all {period}s of the horizon"


def _ranking(findings: Findings) -> list[PagePanel]:
    ratios = (
        "Each model's loss over the benchmark's, as a geometric mean over the assets, with its 95% interval. Left of "
        "the dotted line is better than the benchmark. This ranking chooses the quoted model, so it judges the mean "
        "variance over the whole horizon."
    )
    pooled = "All horizons and one-period estimators as one test. It can differ from the verdict at a single horizon."
    target = f"From here on, the models are judged on {judged_on(findings)}, as in the paper's tables."
    variants = "The same ranking under each variant of the study's settings."
    families = "The lowest loss ratio in each family of models, over all horizons. These leads are not tested."
    lead = "Each model's loss minus the benchmark's, summed from the first forecast, as a mean over the assets."
    span = f"{SPAN} They judge {judged_on(findings)}."
    unranked = "No model could be ranked on this estimator."
    return [
        PagePanel("text", "ranking", RANKING, "The verdict"),
        PagePanel("intervals", "outlook_rankings", RANKING, "Loss against the benchmark", ratios, empty=unranked),
        PagePanel("table", "outlook_rankings", RANKING, "The ranking", columns=RANKED, rows=100),
        PagePanel("table", "rankings", RANKING, "On the study's target", target, RANKED, rows=100),
        PagePanel("table", "other_rankings", RANKING, "Under other losses", columns=("loss", *RANKED), rows=100),
        PagePanel("lines", "lead", RANKING, "The lead through time", lead, unit="% of the benchmark's whole loss"),
        PagePanel("span", "span", RANKING, "The ranking over a span", span, sort="loss_ratio", rows=100),
        PagePanel("regimes", "regime_ratios", RANKING, "By regime", REGIMES),
        PagePanel("table", "robustness", RANKING, "Under other settings", variants, ("variant", *RANKED, "assets")),
        PagePanel("text", "leaderboard", STUDY, "All horizons together", pooled),
        PagePanel("table", "leaderboard", STUDY, "The leaderboard", "", (*RANKED, "group", "mcs_share"), rows=100),
        PagePanel("table", "regime_winners", STUDY, "Leaders by regime", families),
    ]


def _forecasts(findings: Findings) -> list[PagePanel]:
    now = _forecast_meaning(findings)
    past = (
        f"Each forecast of {judged_on(findings)}, at the date that it is about, as the estimator measures it. Any "
        "shading marks the scored period. Drag to zoom, point or use the arrow keys to read values, and press a name "
        "to show or hide a model."
    )
    paths = "The forecast of volatility from now up to each horizon. A rising line expects volatility to climb."
    losses = ("model", "loss_ratio", *SHOWN_LOSSES, "n", "left_out", "floored", "extreme")
    figures = ("volatility", "level", "var", "es", "low", "high", "var_money", "es_money")
    quoted, each = ("model", *figures, "origin"), ("model", "recommended", *figures)
    unit, tested = "Volatility (% a year)", " Each p-value tests the model against the benchmark, taken alone."
    return [
        PagePanel("table", "outlook", SLICE, "The forecast now", now, quoted, only="recommended", empty="No forecast."),
        PagePanel("lines", "forecasts", SLICE, "Past forecasts and what happened", past, unit=unit, empty=NOT_SCORED),
        PagePanel("span", "span", SLICE, "Accuracy over a span", SPAN, sort="loss_ratio", rows=100),
        PagePanel("table", "losses", SLICE, "Accuracy in the scored period", "", losses, sort="loss_ratio"),
        PagePanel("regimes", "regimes", SLICE, "By regime", REGIMES + tested),
        PagePanel("lines", "paths", SERIES, "The path from here", paths, unit=unit, aside=ALL_HORIZONS),
        PagePanel("table", "outlook", SLICE, "Every model's forecast now", columns=each, sort="level", rows=12),
    ]


def _tests(findings: Findings) -> list[PagePanel]:
    captions = {
        "winners": "The study's test, on this asset alone. One asset is less evidence than all of them.",
        "cumulative": "Each model's loss minus the benchmark's, summed from its first forecast. A steady fall is a "
        "steady gain, and a single step is one period's luck. Any shading marks the scored period.",
        "dm": "Diebold-Mariano statistics: negative where the row's model has the lower loss. The first p-value, the "
        "chance of such a gap between equal models, is for that pair alone. Cells under 0.05 are shaded. "
        "Among many pairs some are by chance, so the second allows for their number (Holm).",
        "mcs": "The model confidence set drops the worst model until the rest cannot be told apart. A model with a "
        f"p-value under {findings.scoring.mcs_size:g} is out. This is less cautious than the study's verdict. "
        f"Method: {confidence_set_form(findings)}.",
        "spa": "Hansen's test of superior predictive ability. A small p-value says that some model beats the "
        "benchmark, allowing for the number tried. It shares the confidence set's method.",
        "multi_horizon": "Quaedvlieg's tests. A small p-value says that the model beats the benchmark. "
        + horizons_form(findings),
        "direction": "How often a forecast says rightly whether the variance will be above its last value. A noisy "
        f"estimator makes that easy, so compare with the benchmark. {direction_form(findings)}",
        "calibration": "The Mincer-Zarnowitz regression of outcome on forecast. An unbiased model has intercept 0 and "
        f"slope 1, and a small p-value rejects that. {calibration_form(findings)}",
        "conditional": "The Giacomini-White test. A small p-value says that the model and the benchmark differ on "
        f"average, or that their last difference predicts the next. {conditional_form(findings)}",
        "fluctuation": "The Giacomini-Rossi test compares the model with the benchmark in a moving window. A small "
        "p-value says that one was ahead for at least part of the time.",
        "nested": "The Clark-West test, for a model that contains a smaller one. A small p-value says that the extra "
        "terms carry information, but not that the large model forecasts better.",
    }
    unit = "Summed loss difference" + " (in mean losses)" * (findings.scoring.loss != "qlike")
    superior = ("loss", "p_value", "reality_check_p", "note")
    over_horizons = ("model", "loss", "uniform_p", "average_p", "note")
    return [
        PagePanel("table", "winners", SLICE, "Who leads on this asset?", captions["winners"], empty=NOT_SCORED),
        PagePanel("lines", "cumulative", SLICE, "When was the lead earned?", captions["cumulative"], unit=unit),
        PagePanel("pairs", "dm", SLICE, "Do these two models differ?", captions["dm"]),
        PagePanel("table", "mcs", SLICE, "Which models might be the best?", captions["mcs"]),
        PagePanel("table", "spa", SLICE, "Does any model beat the benchmark?", captions["spa"], superior),
        PagePanel("table", "multi_horizon", SERIES, "Over all horizons", captions["multi_horizon"], over_horizons),
        PagePanel("table", "direction", SLICE, "Is the direction right?", captions["direction"]),
        PagePanel("table", "calibration", SLICE, "Are the forecasts too high or too low?", captions["calibration"]),
        PagePanel("table", "conditional", SLICE, "Could the better one be told in advance?", captions["conditional"]),
        PagePanel("table", "fluctuation", SLICE, "Was a model ahead only for a while?", captions["fluctuation"]),
        PagePanel("table", "nested", SLICE, "Do a model's extra terms help?", captions["nested"]),
    ]


def _risk(findings: Findings) -> list[PagePanel]:
    risk, period, level = findings.scoring.risk, findings.period, level_name(findings.scoring.risk.levels[0])
    verdict = PagePanel(
        "text", "risk", ESTIMATOR, "Did the quoted VaR hold?", _var_meaning(findings), aside=ALL_HORIZONS
    )
    issued = "Forecasts that volgrid update issued at the time, against what followed."
    ledger = PagePanel("table", "ledger", SERIES, "The live record", issued, aside=ALL_HORIZONS)
    if "risk" not in findings.tables:
        return [verdict, ledger]
    limits = (
        f"Returns in the scored period, and the {level} VaR set one {period} earlier. Dots and rings mark "
        "losses beyond it, which should be rare and not bunched. A portfolio has all its dates."
    )
    backtests = "A cross marks a failed test: a p-value under 0.05. With few losses beyond VaR, these tests are weak."
    backtests += _overlap_meaning(findings)
    targeting = (
        f"Each {period} the position is sized to aim at a volatility of {level_name(risk.target_volatility)} a year, "
        f"with up to {risk.max_leverage:g} times the capital and costs of {risk.cost_bps / 100:g}% of each trade."
    )
    wealth = "In the scored period, after costs. Buy and hold may carry much more or less risk."
    traded = ("model", "realized_volatility", "annual_return", "sharpe", "sharpe_p", "max_drawdown", "turnover")
    table = PagePanel("table", "risk", SERIES, "Backtests", backtests, BACKTEST, rows=18, aside=ALL_HORIZONS)
    return [
        verdict,
        PagePanel("lines", "var", SERIES, f"Returns and the one-{period} VaR", limits, unit="Log return (%)"),
        replace(table, empty=NO_BACKTEST, searchable=True),
        _portfolio_backtests(findings),
        replace(table, source="risk_full", title="Backtests over all forecasts", caption=LONGER, rows=6),
        PagePanel("table", "targeting", SERIES, "Volatility targeting", targeting, (*traded, "performance_fee")),
        PagePanel("lines", "wealth", SERIES, "Capital under volatility targeting", wealth, unit="Value of 1 invested"),
        ledger,
    ]


def _portfolio_backtests(findings: Findings) -> PagePanel:
    caption = (
        "A cross marks a failed test: a p-value under 0.05. The benchmark here is riskmetrics, an exponentially "
        "weighted covariance of returns with normal tails."
    ) + _overlap_meaning(findings)
    columns = ("model", "correlation", *(name for name in BACKTEST[1:] if name not in ("independence_p", "fz_loss")))
    return PagePanel("table", "portfolio_risk", BOOK[:2], "Backtests", caption, columns, rows=18, aside=ALL_HORIZONS)


def _portfolios(findings: Findings) -> list[PagePanel]:
    now = (
        "A portfolio joins its assets' volatility forecasts with a forecast of their correlations: dcc and ewma follow "
        "recent returns, and constant does not."
    )
    parts = (
        f"Each position's part of the forecast, at the {level_name(findings.scoring.risk.levels[0])} level. The "
        "parts add up to the total, and a negative one is a hedge. VaR and ES split as volatility does."
    )
    stress = "What today's holdings would lose in a replay of past dates, or under shocks to some assets."
    variance = "The QLIKE loss of each forecast of the portfolio's variance."
    safest = "The mix of the same assets that each forecast takes to be safest. A better forecast gives a calmer mix."
    method, money = ("model", "correlation"), ("var_money", "es_money")
    forecast = ("level", "var", "es", *money, "volatility", "low", "high", "capital", "currency", *method, "origin")
    positions = ("asset", "weight", "position", "volatility", "var", "es", *money, "marginal_var")
    played = ("scenario", "asset", "position", "return", "loss", "loss_money")
    losses = (*method, "horizon", "n", "qlike", "ratio", "dm", "dm_p")
    calmness = (*method, "n", "realized_volatility", "ratio", "turnover", "dm", "dm_p")
    (tiles, chart, *_), risk = _now(findings), _portfolio_backtests(findings)
    return [
        tiles,
        replace(chart, glance=False),
        PagePanel("table", "portfolio_outlook", BOOK, "The forecast now", now, forecast),
        PagePanel("table", "contributions", BOOK, "Where the risk comes from", parts, positions, bars="volatility"),
        PagePanel("table", "stress", BOOK[:1], "Stresses", stress, sort="-loss", bars="loss"),
        PagePanel("table", "stress_parts", BOOK[:1], "Each position under stress", "", played, sort="-loss", rows=10),
        risk,
        replace(risk, source="portfolio_risk_full", title="Backtests over all forecasts", caption=LONGER, rows=6),
        PagePanel("table", "portfolio_variance", BOOK[:2], "Accuracy", variance, losses, rows=12, aside=ALL_HORIZONS),
        PagePanel("table", "portfolio_minimum_variance", BOOK[:2], "The safest mix", safest, calmness, rows=12),
    ]


def _data() -> list[PagePanel]:
    described = (
        *("series", "estimator", "n", "mean", "sd", "skewness", "excess_kurtosis", "acf_1", "acf_22"),
        *("jarque_bera_p", "ljung_box_p", "adf_p", "arch_lm_p"),
    )
    audit = "Each rule that applied to the prices, with how often and some dates."
    fits = "A refit estimates a model again on the data known so far. One that fails keeps the last good fit."
    fits += " A combination or a tuned model counts those of its parts."
    importance = "The share by which an input lowers the loss, against the same model fitted without it."
    overfit = "The loss on the data that a model was fitted to, beside its loss in the later, scored period."
    seeds = "A network is the mean of runs from several random starts. A gap smaller than their spread may be luck."
    paper = "The paper's values beside ours, in the paper's definitions. The ratio is ours over the published one."
    pairs = "Diebold-Mariano statistics. Negative means that model A has the lower loss."
    assets = ("asset", "market", "periods", "first", "last", "test_start", "periods_per_year")
    return [
        PagePanel("table", "failures", STUDY, "What failed", rows=10),
        PagePanel("table", "audit", ASSET, "What the data check found", audit, empty="The check reports nothing."),
        PagePanel("table", "descriptive", ASSET, "The series", "Per period, over all of the data.", described),
        PagePanel("table", "specifications", STUDY, "What each model was given", "Other settings are the defaults."),
        PagePanel("table", "importance", SLICE, "What each input adds", importance),
        PagePanel("table", "fits", SERIES, "Refits", fits),
        PagePanel("table", "coefficients", SERIES, "Coefficients", "From one fit to all of the data.", rows=12),
        PagePanel(
            "table", "choices", SERIES, "Tuning", "The candidate that a tuned model chose at each date.", rows=12
        ),
        PagePanel("table", "train_test", SLICE, "Training and scored losses", overfit),
        PagePanel("table", "seeds", SLICE, "The luck of a network's start", seeds),
        PagePanel("table", "replication", SLICE, "Published losses", paper),
        PagePanel("table", "replication_dm", SLICE, "Published tests", pairs),
        PagePanel("table", "assets", STUDY, "The assets", columns=assets, rows=10),
        PagePanel("table", "files", ASSET, "The files that were read"),
        PagePanel("text", "settings", STUDY, "Running the study again"),
    ]
