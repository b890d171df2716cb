"""Lists the panels of the report page's three tabs on forecast accuracy, with their titles and captions.

Ranking compares the models over all assets. Forecasts and Tests are about the selected asset.
A panel's arguments begin with its kind, the name of its table, chart or text, the parts of the reader's selection
that filter it, and its title. `PagePanel` explains the rest.
"""

from dataclasses import replace

from volgrid.evaluation.losses import SHOWN_LOSSES
from volgrid.evaluation.regimes import TURBULENCE_WINDOW_PERIODS, TURBULENT_QUANTILE
from volgrid.report.findings import Findings
from volgrid.report.page.glossary import explain_forecast_columns
from volgrid.report.page.panels import (
    ALL_HORIZONS,
    PER_ASSET_ESTIMATOR,
    PER_ASSET_ESTIMATOR_HORIZON,
    PER_ESTIMATOR_HORIZON,
    WHOLE_STUDY,
    PagePanel,
)
from volgrid.report.recommendations import describe_target

# A ranking shows up to this many rows at once, so that no model is hidden behind "Show more".
RANKING_ROWS = 100
RANKING_COLUMNS = (
    "model",
    "loss_ratio",
    "low",
    "high",
    "versus_benchmark",
    "separated_from_best",
    "floored",
    "extreme",
)
NOT_SCORED = "This asset has no scored forecasts for this estimator and horizon."
DATE_RANKING = PagePanel(
    "span",
    "span",
    PER_ESTIMATOR_HORIZON,
    "The ranking between two dates",
    caption="Zoom the chart above, or type two dates under it, to rank the models between them. These ratios are not "
    "tested, and dates that are chosen with hindsight can flatter any model.",
    columns=("model", "loss_ratio", "wins", "n"),
    sort="loss_ratio",
    initial_rows=RANKING_ROWS,
)


def _regimes_caption(findings: Findings) -> str:
    return (
        "Error ratios over the full history, not only the scored period. A star marks the lowest, which may be chance. "
        f"A time is turbulent if the mean variance of the last {findings.horizon_label(TURBULENCE_WINDOW_PERIODS)} is "
        f"higher than on {TURBULENT_QUANTILE:.0%} of earlier dates."
    )


def ranking_tab(findings: Findings) -> list[PagePanel]:
    averaging_note = " The ratios are geometric means over the assets." if len(findings.assets) > 1 else ""
    return [
        PagePanel("text", "ranking", PER_ESTIMATOR_HORIZON, "The result"),
        PagePanel(
            "intervals",
            "rankings",
            PER_ESTIMATOR_HORIZON,
            "Error against the benchmark",
            caption=f"Each model's error in forecasting {describe_target(findings)}, divided by the benchmark's, with "
            f"a 95% interval. Left of the dotted line is better than the benchmark.{averaging_note}",
            empty_message="No model could be ranked for this estimator.",
        ),
        PagePanel(
            "table",
            "rankings",
            PER_ESTIMATOR_HORIZON,
            "The ranking",
            columns=RANKING_COLUMNS,
            initial_rows=RANKING_ROWS,
        ),
        PagePanel(
            "table",
            "other_rankings",
            PER_ESTIMATOR_HORIZON,
            "By other error measures",
            columns=("loss", *RANKING_COLUMNS),
            initial_rows=RANKING_ROWS,
        ),
        PagePanel(
            "lines",
            "lead",
            PER_ESTIMATOR_HORIZON,
            "Cumulative error",
            caption="Each model's error minus the benchmark's, added up over the full history. A falling line is a "
            "gain.",
            axis_title="% of the benchmark's total error",
        ),
        DATE_RANKING,
        PagePanel("regimes", "regime_ratios", PER_ESTIMATOR_HORIZON, "By regime", caption=_regimes_caption(findings)),
        PagePanel(
            "table",
            "robustness",
            PER_ESTIMATOR_HORIZON,
            "Under other settings",
            caption="The same ranking under each variant of the study's settings.",
            columns=("variant", *RANKING_COLUMNS, "assets"),
        ),
        PagePanel(
            "text",
            "leaderboard",
            WHOLE_STUDY,
            "All horizons together",
            caption="One ranking over all horizons. It has more data, but a noisy long horizon can hide a difference. "
            "The recommendation uses each horizon's own ranking.",
        ),
        PagePanel(
            "table",
            "leaderboard",
            WHOLE_STUDY,
            "The overall ranking",
            columns=(*RANKING_COLUMNS, "group", "mcs_share"),
            initial_rows=RANKING_ROWS,
        ),
        PagePanel(
            "table",
            "regime_winners",
            WHOLE_STUDY,
            "The best models in each regime",
            caption="The lowest error ratio in each family of models, over all horizons. Classical models are those "
            "such as HAR and GARCH. These differences are not tested.",
        ),
    ]


def forecasts_tab(findings: Findings) -> list[PagePanel]:
    forecast_columns = ("volatility", "low", "high", "level", "var", "es", "var_money", "es_money")
    volatility_unit = "Volatility (annualised, %)"
    return [
        PagePanel(
            "table",
            "outlook",
            PER_ASSET_ESTIMATOR_HORIZON,
            "The latest forecast",
            caption=explain_forecast_columns(findings),
            columns=("model", *forecast_columns, "origin"),
            filter_column="recommended",
            empty_message="No forecast.",
        ),
        PagePanel(
            "lines",
            "forecasts",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Past forecasts and what happened",
            caption=f"Each forecast of {describe_target(findings)}, shown as a volatility at the end of its horizon. "
            "The shaded part is the scored period. Drag to zoom, point to read values, and press a name to show or "
            "hide a model.",
            axis_title=volatility_unit,
            empty_message=NOT_SCORED,
        ),
        replace(DATE_RANKING, filtered_by=PER_ASSET_ESTIMATOR_HORIZON, title="Accuracy between two dates"),
        PagePanel(
            "table",
            "losses",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Accuracy in the scored period",
            columns=("model", "loss_ratio", *SHOWN_LOSSES, "n", "left_out", "floored", "extreme"),
            sort="loss_ratio",
        ),
        PagePanel(
            "regimes",
            "regimes",
            PER_ASSET_ESTIMATOR_HORIZON,
            "By regime",
            caption=f"{_regimes_caption(findings)} Each p-value compares that one model with the benchmark.",
        ),
        PagePanel(
            "lines",
            "paths",
            PER_ASSET_ESTIMATOR,
            "Forecasts by horizon",
            caption="Each model's forecast from now up to each horizon. A rising line means that volatility is "
            "expected to rise.",
            axis_title=volatility_unit,
            label_suffix=ALL_HORIZONS,
        ),
        PagePanel(
            "table",
            "outlook",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Every model's latest forecast",
            columns=("model", "recommended", *forecast_columns),
            sort="level",
            initial_rows=12,
        ),
    ]


def tests_tab(findings: Findings) -> list[PagePanel]:
    is_capped = findings.scoring.calibration_test != "classic"
    capping_note = " The largest outcomes are capped, so that one crisis cannot decide the slope." if is_capped else ""
    return [
        PagePanel(
            "table",
            "winners",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Which model is best here?",
            caption="The test behind the ranking, applied to this asset alone.",
            empty_message=NOT_SCORED,
        ),
        PagePanel(
            "lines",
            "cumulative",
            PER_ASSET_ESTIMATOR_HORIZON,
            "When did each model gain?",
            caption="Each model's error minus the benchmark's, added up over time. A steady fall is a steady gain, but "
            "a single step may be luck. The shaded part is the scored period.",
            axis_title="Cumulative error difference"
            + ("" if findings.scoring.loss == "qlike" else " (in mean errors)"),
        ),
        PagePanel(
            "pairs",
            "dm",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Do two models differ?",
            caption="Diebold-Mariano statistics, which are negative where the row's model has the lower error. Cells "
            "with a p-value under 0.05 are shaded. Holm's p-value allows for testing all pairs, so it is stricter than "
            "the test that picks the best model.",
        ),
        PagePanel(
            "table",
            "mcs",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Which models might be the best?",
            caption="The model confidence set drops the worst model until the rest do not differ significantly. A "
            f"model with a p-value under {findings.scoring.mcs_size:g} is dropped. It drops models more readily than "
            "the ranking's test does.",
        ),
        PagePanel(
            "table",
            "spa",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Does any model beat the benchmark?",
            caption="Hansen's test of superior predictive ability. A small p-value means that some model beats the "
            "benchmark, allowing for the number of models.",
            columns=("loss", "p_value", "reality_check_p", "note"),
        ),
        PagePanel(
            "table",
            "multi_horizon",
            PER_ASSET_ESTIMATOR,
            "Over all horizons",
            caption="Quaedvlieg's tests. A small p-value means that the model beats the benchmark.",
            columns=("model", "loss", "uniform_p", "average_p", "note"),
        ),
        PagePanel(
            "table",
            "direction",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Is the direction right?",
            caption="How often a forecast correctly says whether the variance will rise or fall. High rates are easy "
            "to reach when the estimator is noisy, so compare each model with the benchmark.",
        ),
        PagePanel(
            "table",
            "calibration",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Are the forecasts too high or too low?",
            caption="The Mincer-Zarnowitz regression of the outcome on the forecast. An unbiased forecast has an "
            f"intercept of 0 and a slope of 1, and a small p-value rejects that.{capping_note}",
        ),
        PagePanel(
            "table",
            "conditional",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Can the better model be predicted?",
            caption="The Giacomini-White test. A small p-value means that the model and the benchmark differ on "
            "average, or that the last gap between their errors predicts the next gap.",
        ),
        PagePanel(
            "table",
            "fluctuation",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Was a model ahead only for a while?",
            caption="The Giacomini-Rossi test compares the model with the benchmark in a moving window. A small "
            "p-value means that one was ahead for at least part of the time.",
        ),
        PagePanel(
            "table",
            "nested",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Do a model's extra terms help?",
            caption="The Clark-West test, for a model that contains a smaller one. A small p-value means that the "
            "extra terms carry information. The larger model may still forecast worse.",
        ),
    ]
