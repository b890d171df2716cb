"""The views of the page, with the words around each table and chart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from volgrid.core.wording import level_name
from volgrid.evaluation.losses import SHOWN_LOSSES
from volgrid.evaluation.regimes import RECENT_PERIODS, TURBULENT_QUANTILE
from volgrid.report.answer import target_words
from volgrid.report.findings import Findings
from volgrid.report.page.charts import PAST_PERIODS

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
NOT_SCORED = "This asset has no scored forecasts for this estimator and horizon."
NO_BACKTEST = "There are too few past forecasts for a backtest."
FULL_HISTORY = "Backtests over the full history"
LONGER = "The same tests, including the forecasts from before the scored period. More data make them stronger."
CROSSES = (
    "A cross marks a p-value under 0.05 in the Kupiec, Christoffersen or ES test, which decide a backtest. The columns "
    "after those are further information."
)
RANKED = ("model", "loss_ratio", "low", "high", "versus_benchmark", "separated_from_best", "floored", "extreme")
BACKTEST = (
    *("model", "horizon", "level", "n", "left_out", "violations", "violation_rate"),
    *("kupiec_p", "christoffersen_p", "es_p"),
    *("independence_p", "dq_p", "traffic_light", "worst_traffic_light", "fz_loss", "fz_p"),
)
SPAN = (
    "Zoom the chart above, or type two dates under it, to rank the models between them. These ratios are not tested, "
    "and dates that are chosen with hindsight can flatter any model."
)
SPAN_COLUMNS = ("model", "loss_ratio", "wins", "n")


def _regimes_caption(findings: Findings) -> str:
    return (
        "Error ratios over the full history, not only the scored period. A star marks the lowest, which may be chance. "
        f"A time is turbulent if the mean variance of the last {findings.span(RECENT_PERIODS)} is higher than on "
        f"{TURBULENT_QUANTILE:.0%} of earlier dates."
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
        PageView("data", "Data", _data(findings)),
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
        elif panel.source in tables and (len(tables[panel.source]) or panel.source in ("audit", "own_problems")):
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
        f" The {level} value at risk (VaR) is the loss that should be exceeded {level} of the time. Expected shortfall "
        "(ES) is the mean loss when it is. Backtests compare past forecasts with the returns that followed."
    )


def _forecast_meaning(findings: Findings) -> str:
    has_range = np.isfinite(findings.tables["outlook"]["high"]).any()
    likely = " The outcome should lie between the 80% low and high 8 times in 10." if has_range else ""
    return f"Volatility is the mean over the horizon, annualised.{likely}{_var_meaning(findings)}"


def _now(findings: Findings) -> list[PagePanel]:
    """The selected asset's figures, and a portfolio's charts."""
    level = level_name(findings.scoring.risk.levels[0])
    limits = f"Returns, and the one-{findings.period} {level} VaR. Dots mark losses beyond it."
    small = partial(PagePanel, "table", rows=7, glance=True)
    return [
        PagePanel("tiles", "overview", SLICE, "Forecast"),
        PagePanel("lines", "var", BOOK[:2], "Past VaR", limits, unit="Log return (%)", glance=True),
        small("contributions", BOOK, "Largest contributions", columns=("asset", "var", "var_money"), bars="var"),
        small(
            "stress", BOOK[:1], "Stress tests", columns=("scenario", "loss", "loss_money"), sort="-loss", bars="loss"
        ),
    ]


def _summary(findings: Findings) -> list[PagePanel]:
    path = (
        f"Grey: the volatility of the {findings.span(PAST_PERIODS)} up to each date. Dots: the forecast from now up "
        "to each horizon, with its 80% range. A short horizon's range is wide, since it rests on few returns."
    )
    ratios = f"Each model's forecast error divided by that of {findings.benchmark_label}, with a 95% interval."
    columns = ("asset", "volatility", "var", "es", "var_result", "percentile", "origin")
    has_old = (findings.tables["notices"]["kind"] == "stopped").any()
    now = _var_meaning(findings) + (" Assets whose prices are out of date are on the Assets tab." if has_old else "")
    return [
        *_now(findings),
        PagePanel("lines", "outlook", SLICE, "Volatility", path, unit="Annualised (%)", glance=True),
        PagePanel("intervals", "rankings", RANKING, "Model accuracy", ratios, glance=True),
        PagePanel("table", "overview", RANKING, "Every asset's forecast", now, columns, rows=6, only="is_current"),
        PagePanel("text", "worries", ESTIMATOR, "Warnings", aside=ALL_HORIZONS),
        PagePanel("text", "advice", ESTIMATOR, "Which model to use", aside=ALL_HORIZONS),
        PagePanel("text", "models", STUDY, "The models"),
    ]


def _assets(findings: Findings) -> list[PagePanel]:
    caption = (
        "The assets that are most volatile against their own past come first. Press a heading to sort, or a name to "
        "open that asset. " + _forecast_meaning(findings)
    )
    columns = (
        *("asset", "volatility", "percentile", "low", "high", "var", "es", "var_result"),
        *("model", "loss_ratio", "best", "group", "origin"),
    )
    groups = "The recommended model's error divided by that of the model beside it. These differences are not tested."
    old = "The prices of these assets are out of date, so these are not forecasts for today."
    every = PagePanel("table", "overview", RANKING, "Every asset's forecast", caption, columns)
    old_columns = ("asset", "origin", *columns[1:-1])
    return [
        replace(every, sort="-percentile", only="is_current", searchable=True),
        PagePanel("table", "groups", RANKING, "Where the recommended model does best and worst", groups),
        PagePanel("table", "problems", STUDY, "What needs attention", "The most serious come first.", searchable=True),
        replace(every, title="Old forecasts", caption=old, columns=old_columns, only="is_old", rows=10),
    ]


def _ranking(findings: Findings) -> list[PagePanel]:
    over_assets = " The ratios are geometric means over the assets." if len(findings.assets) > 1 else ""
    ratios = (
        f"Each model's error in forecasting {target_words(findings)}, divided by the benchmark's, with a 95% interval. "
        f"Left of the dotted line is better than the benchmark.{over_assets}"
    )
    together = (
        "One ranking over all horizons. It has more data, but a noisy long horizon can hide a difference. The "
        "recommendation uses each horizon's own ranking."
    )
    variants = "The same ranking under each variant of the study's settings."
    families = (
        "The lowest error ratio in each family of models, over all horizons. Classical models are those such as HAR "
        "and GARCH. These differences are not tested."
    )
    lead = "Each model's error minus the benchmark's, added up over the full history. A falling line is a gain."
    unranked = "No model could be ranked for this estimator."
    return [
        PagePanel("text", "ranking", RANKING, "The result"),
        PagePanel("intervals", "rankings", RANKING, "Error against the benchmark", ratios, empty=unranked),
        PagePanel("table", "rankings", RANKING, "The ranking", columns=RANKED, rows=100),
        PagePanel("table", "other_rankings", RANKING, "By other error measures", columns=("loss", *RANKED), rows=100),
        PagePanel("lines", "lead", RANKING, "Cumulative error", lead, unit="% of the benchmark's total error"),
        PagePanel("span", "span", RANKING, "The ranking between two dates", SPAN, SPAN_COLUMNS, "loss_ratio", 100),
        PagePanel("regimes", "regime_ratios", RANKING, "By regime", _regimes_caption(findings)),
        PagePanel("table", "robustness", RANKING, "Under other settings", variants, ("variant", *RANKED, "assets")),
        PagePanel("text", "leaderboard", STUDY, "All horizons together", together),
        PagePanel("table", "leaderboard", STUDY, "The overall ranking", "", (*RANKED, "group", "mcs_share"), rows=100),
        PagePanel("table", "regime_winners", STUDY, "The best models in each regime", families),
    ]


def _forecasts(findings: Findings) -> list[PagePanel]:
    now = _forecast_meaning(findings)
    past = (
        f"Each forecast of {target_words(findings)}, shown as a volatility at the end of its horizon. The shaded part "
        "is the scored period. Drag to zoom, point to read values, and press a name to show or hide a model."
    )
    paths = (
        "Each model's forecast from now up to each horizon. A rising line means that volatility is expected to rise."
    )
    errors = ("model", "loss_ratio", *SHOWN_LOSSES, "n", "left_out", "floored", "extreme")
    figures = ("volatility", "low", "high", "level", "var", "es", "var_money", "es_money")
    best, each = ("model", *figures, "origin"), ("model", "recommended", *figures)
    unit = "Volatility (annualised, %)"
    regimes = _regimes_caption(findings) + " Each p-value compares that one model with the benchmark."
    return [
        PagePanel(
            "table", "outlook", SLICE, "The latest forecast", now, best, only="recommended", empty="No forecast."
        ),
        PagePanel("lines", "forecasts", SLICE, "Past forecasts and what happened", past, unit=unit, empty=NOT_SCORED),
        PagePanel("span", "span", SLICE, "Accuracy between two dates", SPAN, SPAN_COLUMNS, "loss_ratio", 100),
        PagePanel("table", "losses", SLICE, "Accuracy in the scored period", "", errors, sort="loss_ratio"),
        PagePanel("regimes", "regimes", SLICE, "By regime", regimes),
        PagePanel("lines", "paths", SERIES, "Forecasts by horizon", paths, unit=unit, aside=ALL_HORIZONS),
        PagePanel("table", "outlook", SLICE, "Every model's latest forecast", columns=each, sort="level", rows=12),
    ]


def _tests(findings: Findings) -> list[PagePanel]:
    is_classic = findings.scoring.calibration_test == "classic"
    capped = "" if is_classic else " The largest outcomes are capped, so that one crisis cannot decide the slope."
    captions = {
        "winners": "The test behind the ranking, applied to this asset alone.",
        "cumulative": "Each model's error minus the benchmark's, added up over time. A steady fall is a steady gain, "
        "but a single step may be luck. The shaded part is the scored period.",
        "dm": "Diebold-Mariano statistics, which are negative where the row's model has the lower error. Cells with a "
        "p-value under 0.05 are shaded. Holm's p-value allows for testing all pairs, so it is stricter than the test "
        "that picks the best model.",
        "mcs": "The model confidence set drops the worst model until the rest do not differ significantly. A model "
        f"with a p-value under {findings.scoring.mcs_size:g} is dropped. It drops models more readily than the "
        "ranking's test does.",
        "spa": "Hansen's test of superior predictive ability. A small p-value means that some model beats the "
        "benchmark, allowing for the number of models.",
        "multi_horizon": "Quaedvlieg's tests. A small p-value means that the model beats the benchmark.",
        "direction": "How often a forecast correctly says whether the variance will rise or fall. High rates are "
        "easy to reach when the estimator is noisy, so compare each model with the benchmark.",
        "calibration": "The Mincer-Zarnowitz regression of the outcome on the forecast. An unbiased forecast has an "
        f"intercept of 0 and a slope of 1, and a small p-value rejects that.{capped}",
        "conditional": "The Giacomini-White test. A small p-value means that the model and the benchmark differ on "
        "average, or that the last gap between their errors predicts the next gap.",
        "fluctuation": "The Giacomini-Rossi test compares the model with the benchmark in a moving window. A small "
        "p-value means that one was ahead for at least part of the time.",
        "nested": "The Clark-West test, for a model that contains a smaller one. A small p-value means that the extra "
        "terms carry information. The larger model may still forecast worse.",
    }
    unit = "Cumulative error difference" + ("" if findings.scoring.loss == "qlike" else " (in mean errors)")
    superior = ("loss", "p_value", "reality_check_p", "note")
    over_horizons = ("model", "loss", "uniform_p", "average_p", "note")
    return [
        PagePanel("table", "winners", SLICE, "Which model is best here?", captions["winners"], empty=NOT_SCORED),
        PagePanel("lines", "cumulative", SLICE, "When did each model gain?", captions["cumulative"], unit=unit),
        PagePanel("pairs", "dm", SLICE, "Do two models differ?", captions["dm"]),
        PagePanel("table", "mcs", SLICE, "Which models might be the best?", captions["mcs"]),
        PagePanel("table", "spa", SLICE, "Does any model beat the benchmark?", captions["spa"], superior),
        PagePanel("table", "multi_horizon", SERIES, "Over all horizons", captions["multi_horizon"], over_horizons),
        PagePanel("table", "direction", SLICE, "Is the direction right?", captions["direction"]),
        PagePanel("table", "calibration", SLICE, "Are the forecasts too high or too low?", captions["calibration"]),
        PagePanel("table", "conditional", SLICE, "Can the better model be predicted?", captions["conditional"]),
        PagePanel("table", "fluctuation", SLICE, "Was a model ahead only for a while?", captions["fluctuation"]),
        PagePanel("table", "nested", SLICE, "Do a model's extra terms help?", captions["nested"]),
    ]


def _recommended_backtests(findings: Findings) -> PagePanel:
    caption = (
        "A breach is a loss beyond the VaR, and the breach rate should be near the level. Each is tested in the scored "
        "period and over the full history of forecasts, and must pass both." + _var_meaning(findings)
    )
    columns = (
        "horizon",
        "level",
        "var_result",
        "es_result",
        "violations",
        "violation_rate",
        "n",
        "model",
        "correlation",
    )
    title = "Can the VaR be trusted?"
    return PagePanel("table", "backtests", SERIES, title, caption, columns, empty=NO_BACKTEST, aside=ALL_HORIZONS)


def _risk(findings: Findings) -> list[PagePanel]:
    risk, period, level = findings.scoring.risk, findings.period, level_name(findings.scoring.risk.levels[0])
    verdict = PagePanel("text", "risk", ESTIMATOR, "Backtests of all assets", aside=ALL_HORIZONS)
    issued = "The forecasts that volgrid update recorded at the time, compared with what followed."
    ledger = PagePanel("table", "ledger", SERIES, "The live record", issued, rows=9, aside=ALL_HORIZONS)
    if "risk" not in findings.tables:
        return [verdict, ledger]
    limits = (
        f"Returns, and the {level} VaR that was forecast one {period} earlier. Dots and rings mark losses beyond it, "
        "which should be rare and should not come in clusters."
    )
    targeting = (
        f"Each {period}, the position is sized to aim at an annualised volatility of "
        f"{level_name(risk.target_volatility)}. It is at most {risk.max_leverage:g} times the capital, and "
        f"each trade costs {risk.cost_bps / 100:g}%."
    )
    wealth = "In the scored period, after costs. Buy and hold may carry much more or less risk."
    traded = ("model", "realized_volatility", "annual_return", "sharpe", "sharpe_p", "max_drawdown", "turnover")
    table = PagePanel(
        "table", "risk", SERIES, "Backtests of every model", CROSSES, BACKTEST, rows=9, aside=ALL_HORIZONS
    )
    return [
        _recommended_backtests(findings),
        PagePanel("lines", "var", SERIES, f"Returns and the one-{period} VaR", limits, unit="Log return (%)"),
        verdict,
        replace(table, searchable=True),
        *_portfolio_backtests(),
        replace(table, source="risk_full", title=FULL_HISTORY, caption=LONGER, rows=6),
        PagePanel("table", "targeting", SERIES, "Volatility targeting", targeting, (*traded, "performance_fee")),
        PagePanel("lines", "wealth", SERIES, "Capital under volatility targeting", wealth, unit="Value of 1 invested"),
        ledger,
    ]


def _portfolio_backtests() -> list[PagePanel]:
    caption = (
        f"{CROSSES} A portfolio is compared with riskmetrics: an exponentially weighted covariance matrix, with "
        "normally distributed returns."
    )
    columns = ("model", "correlation", *(name for name in BACKTEST[1:] if name not in ("independence_p", "fz_loss")))
    title = "Backtests of every model"
    scored = PagePanel("table", "portfolio_risk", BOOK[:2], title, caption, columns, rows=9, aside=ALL_HORIZONS)
    return [scored, replace(scored, source="portfolio_risk_full", title=FULL_HISTORY, caption=LONGER, rows=6)]


def _portfolios(findings: Findings) -> list[PagePanel]:
    now = "A portfolio's forecast combines its assets' volatility forecasts with a model of their correlations."
    parts = (
        f"Each position's contribution, with VaR and ES at {level_name(findings.scoring.risk.levels[0])}. The "
        "contributions add up to the total. A negative one is a hedge."
    )
    stress = "What today's holdings would lose if past returns were repeated, or after a shock. A gain is negative."
    variance = "The error (QLIKE) of each model's forecasts of the portfolio's variance."
    safest = (
        "A test of the forecasts, not your portfolio: the fully invested mix of its assets that each model expects to "
        "be least volatile. With better forecasts, its realized volatility is lower."
    )
    method, money = ("model", "correlation"), ("var_money", "es_money")
    forecast = ("level", "var", "es", *money, "volatility", "low", "high", "capital", "currency", *method, "origin")
    positions = ("asset", "weight", "position", "volatility", "var", "es", *money, "marginal_var")
    scenarios = ("scenario", "loss", "loss_money", "description")
    played = ("scenario", "asset", "position", "return", "loss", "loss_money")
    errors = (*method, "horizon", "n", "qlike", "ratio", "dm", "dm_p")
    calmness = (*method, "n", "realized_volatility", "ratio", "turnover", "dm", "dm_p")
    tiles, chart, *_ = _now(findings)
    return [
        tiles,
        replace(chart, glance=False),
        PagePanel("table", "portfolio_outlook", BOOK, "The forecast at each level", now, forecast),
        PagePanel("table", "contributions", BOOK, "Where the risk comes from", parts, positions, bars="var"),
        PagePanel("table", "stress", BOOK[:1], "Stress tests", stress, scenarios, sort="-loss", bars="loss"),
        PagePanel("table", "stress_parts", BOOK[:1], "Each position under stress", "", played, sort="-loss", rows=10),
        replace(_recommended_backtests(findings), empty=""),
        *_portfolio_backtests(),
        PagePanel("table", "portfolio_variance", BOOK[:2], "Accuracy", variance, errors, rows=12, aside=ALL_HORIZONS),
        PagePanel("table", "portfolio_minimum_variance", BOOK[:2], "Minimum variance", safest, calmness, rows=12),
    ]


def _data(findings: Findings) -> list[PagePanel]:
    described = (
        *("series", "estimator", "n", "mean", "sd", "skewness", "excess_kurtosis", "acf_1", "acf_22"),
        *("jarque_bera_p", "ljung_box_p", "adf_p", "arch_lm_p"),
    )
    statistics = f"Of each {findings.period}'s values, over all of the data."
    audit = "All that the data check noticed. Much is harmless, but copied opens distort an estimator that uses them."
    fits = "A refit estimates a model again on the data known so far. If it fails, the last good fit is kept."
    importance = "How much an input lowers the error, compared with the same model fitted without it."
    overfit = "The error on the data that a model was fitted to, beside its error in the later, scored period."
    seeds = "A network averages several runs from random starting points. A gap smaller than their spread may be luck."
    paper = "The published values beside volgrid's, in the paper's definitions."
    pairs = "Diebold-Mariano statistics. Negative means that model A has the lower error."
    tuning = "The candidate that a tuned model chose at each date."
    assets = ("asset", "market", "periods", "first", "last", "test_start", "periods_per_year")
    return [
        PagePanel("table", "own_problems", ASSET, "Problems", rows=10, empty="No problem was found."),
        PagePanel("table", "audit", ASSET, "The data check", audit, empty="The check found nothing."),
        PagePanel("table", "failures", STUDY, "What failed", rows=10),
        PagePanel("table", "descriptive", ASSET, "Descriptive statistics", statistics, described),
        PagePanel(
            "table", "specifications", STUDY, "Each model's inputs", "Settings that are not shown are the defaults."
        ),
        PagePanel("table", "importance", SLICE, "What each input adds", importance),
        PagePanel("table", "fits", SERIES, "Refits", fits),
        PagePanel("table", "coefficients", SERIES, "Coefficients", "From one fit to all of the data.", rows=12),
        PagePanel("table", "choices", SERIES, "Tuning", tuning, rows=12),
        PagePanel("table", "train_test", SLICE, "Training and out-of-sample errors", overfit),
        PagePanel("table", "seeds", SLICE, "Variation between a network's runs", seeds),
        PagePanel("table", "replication", SLICE, "Published errors", paper),
        PagePanel("table", "replication_dm", SLICE, "Published tests", pairs),
        PagePanel("table", "assets", STUDY, "The assets", columns=assets, rows=10),
        PagePanel("table", "files", ASSET, "The files that were read"),
        PagePanel("text", "settings", STUDY, "Running the study again"),
    ]
