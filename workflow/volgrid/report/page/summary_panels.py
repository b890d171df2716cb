"""Lists the panels of the report page's first two tabs, Summary and Assets, with their titles and captions.

Summary has the latest forecast of the selected asset or portfolio, and then panels on the whole study: the models'
accuracy, every asset's forecast, warnings and the recommended model. Assets has tables with a row for each asset,
group of assets or problem. A panel's arguments begin with its kind, the name of its table, chart or text, the parts
of the reader's selection that filter it, and its title. `PagePanel` explains the rest.
"""

from dataclasses import replace

from volgrid.core.errors import PRICES_OUT_OF_DATE
from volgrid.report.findings import Findings
from volgrid.report.page.glossary import explain_forecast_columns, explain_var
from volgrid.report.page.panels import (
    ALL_HORIZONS,
    PER_ASSET_ESTIMATOR_HORIZON,
    PER_ESTIMATOR,
    PER_ESTIMATOR_HORIZON,
    PER_PORTFOLIO,
    PER_PORTFOLIO_ESTIMATOR_HORIZON,
    WHOLE_STUDY,
    PagePanel,
)
from volgrid.report.page.risk_panels import FORECAST_TILES, past_var_chart
from volgrid.run.outlook_rows import MONTH_PERIODS


def summary_tab(findings: Findings) -> list[PagePanel]:
    has_old_prices = (findings.tables["notices"]["kind"] == PRICES_OUT_OF_DATE).any()
    old_prices_note = " Assets whose prices are out of date are on the Assets tab." if has_old_prices else ""
    return [
        FORECAST_TILES,
        replace(past_var_chart(findings), compact=True),
        PagePanel(
            "table",
            "contributions",
            PER_PORTFOLIO_ESTIMATOR_HORIZON,
            "Largest contributions",
            columns=("asset", "var", "var_money"),
            initial_rows=7,
            bar_column="var",
            compact=True,
        ),
        PagePanel(
            "table",
            "stress",
            PER_PORTFOLIO,
            "Stress tests",
            columns=("scenario", "loss", "loss_money"),
            sort="-loss",
            initial_rows=7,
            bar_column="loss",
            compact=True,
        ),
        PagePanel(
            "lines",
            "outlook",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Volatility",
            caption=f"Grey: the volatility of the {findings.horizon_label(MONTH_PERIODS)} up to each date. "
            "Dots: the forecast from now up to each horizon, with its 80% range. A short horizon's range is wide, "
            "since it rests on few returns.",
            axis_title="Annualised (%)",
            compact=True,
        ),
        PagePanel(
            "intervals",
            "rankings",
            PER_ESTIMATOR_HORIZON,
            "Model accuracy",
            caption=f"Each model's forecast error divided by that of {findings.benchmark_label}, with a 95% interval.",
            compact=True,
        ),
        PagePanel(
            "table",
            "overview",
            PER_ESTIMATOR_HORIZON,
            "Every asset's forecast",
            caption=explain_var(findings) + old_prices_note,
            columns=("asset", "volatility", "var", "es", "var_result", "percentile", "origin"),
            initial_rows=6,
            filter_column="is_current",
        ),
        PagePanel("text", "warnings", PER_ESTIMATOR, "Warnings", label_suffix=ALL_HORIZONS),
        PagePanel("text", "advice", PER_ESTIMATOR, "Which model to use", label_suffix=ALL_HORIZONS),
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
            PER_ESTIMATOR_HORIZON,
            "Every asset's forecast",
            caption="The assets that are most volatile against their own past come first. Press a heading to sort, or "
            f"a name to open that asset. {explain_forecast_columns(findings)}",
            columns=("asset", *forecast_columns, "origin"),
            sort="-percentile",
            filter_column="is_current",
            searchable=True,
        ),
        # A row compares the recommended model with a rival, usually the benchmark, on one group of assets.
        PagePanel(
            "table",
            "groups",
            PER_ESTIMATOR_HORIZON,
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
            PER_ESTIMATOR_HORIZON,
            "Old forecasts",
            caption="The prices of these assets are out of date, so these are not forecasts for today.",
            columns=("asset", "origin", *forecast_columns),
            initial_rows=10,
            filter_column="is_old",
        ),
    ]
