"""Lists the panels of the report page's first two tabs, Summary and Assets, with their titles and captions.

Both show the latest forecasts: Summary for the selected asset, and Assets for all of them. `PagePanel` explains the
arguments.
"""

from dataclasses import replace

from volgrid.report.findings import Findings
from volgrid.report.page.glossary import explain_forecast_columns, explain_var
from volgrid.report.page.panels import (
    ALL_HORIZONS,
    PER_ESTIMATOR,
    PER_PORTFOLIO,
    PER_PORTFOLIO_SLICE,
    PER_RANKING,
    PER_SLICE,
    WHOLE_STUDY,
    PagePanel,
)
from volgrid.report.page.risk_panels import FORECAST_TILES, past_var_chart

# Each value of the past volatility, in the table `recent`, covers this many periods.
PAST_VOLATILITY_PERIODS = 22


def summary_tab(findings: Findings) -> list[PagePanel]:
    has_old_prices = (findings.tables["notices"]["kind"] == "stopped").any()
    old_prices_note = " Assets whose prices are out of date are on the Assets tab." if has_old_prices else ""
    return [
        FORECAST_TILES,
        replace(past_var_chart(findings), glance=True),
        PagePanel(
            "table",
            "contributions",
            PER_PORTFOLIO_SLICE,
            "Largest contributions",
            columns=("asset", "var", "var_money"),
            rows=7,
            bars="var",
            glance=True,
        ),
        PagePanel(
            "table",
            "stress",
            PER_PORTFOLIO,
            "Stress tests",
            columns=("scenario", "loss", "loss_money"),
            sort="-loss",
            rows=7,
            bars="loss",
            glance=True,
        ),
        PagePanel(
            "lines",
            "outlook",
            PER_SLICE,
            "Volatility",
            caption=f"Grey: the volatility of the {findings.horizon_label(PAST_VOLATILITY_PERIODS)} up to each date. "
            "Dots: the forecast from now up to each horizon, with its 80% range. A short horizon's range is wide, "
            "since it rests on few returns.",
            unit="Annualised (%)",
            glance=True,
        ),
        PagePanel(
            "intervals",
            "rankings",
            PER_RANKING,
            "Model accuracy",
            caption=f"Each model's forecast error divided by that of {findings.benchmark_label}, with a 95% interval.",
            glance=True,
        ),
        PagePanel(
            "table",
            "overview",
            PER_RANKING,
            "Every asset's forecast",
            caption=explain_var(findings) + old_prices_note,
            columns=("asset", "volatility", "var", "es", "var_result", "percentile", "origin"),
            rows=6,
            only="is_current",
        ),
        PagePanel("text", "worries", PER_ESTIMATOR, "Warnings", aside=ALL_HORIZONS),
        PagePanel("text", "advice", PER_ESTIMATOR, "Which model to use", aside=ALL_HORIZONS),
        PagePanel("text", "models", WHOLE_STUDY, "The models"),
    ]


def assets_tab(findings: Findings) -> list[PagePanel]:
    forecast_columns = (
        *("volatility", "percentile", "low", "high", "var", "es", "var_result"),
        *("model", "loss_ratio", "best", "group"),
    )
    return [
        PagePanel(
            "table",
            "overview",
            PER_RANKING,
            "Every asset's forecast",
            caption="The assets that are most volatile against their own past come first. Press a heading to sort, or "
            f"a name to open that asset. {explain_forecast_columns(findings)}",
            columns=("asset", *forecast_columns, "origin"),
            sort="-percentile",
            only="is_current",
            searchable=True,
        ),
        PagePanel(
            "table",
            "groups",
            PER_RANKING,
            "Where the recommended model does best and worst",
            caption="The recommended model's error divided by that of the model beside it. These differences are not "
            "tested.",
        ),
        PagePanel(
            "table",
            "problems",
            WHOLE_STUDY,
            "What needs attention",
            caption="The most serious come first.",
            searchable=True,
        ),
        PagePanel(
            "table",
            "overview",
            PER_RANKING,
            "Old forecasts",
            caption="The prices of these assets are out of date, so these are not forecasts for today.",
            columns=("asset", "origin", *forecast_columns),
            rows=10,
            only="is_old",
        ),
    ]
