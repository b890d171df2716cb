"""Lists the panels of the report page's Risk and Portfolios tabs, with their titles and captions.

The panels show the VaR and ES backtests, volatility targeting, and a portfolio's positions and stress tests. The
Summary tab repeats `FORECAST_TILES` and `past_var_chart`.
A panel's arguments begin with its kind, the name of its table, chart or text, the parts of the reader's selection
that filter it, and its title. `PagePanel` explains the rest.
"""

from dataclasses import replace

from volgrid.core.wording import format_level
from volgrid.report.findings import Findings
from volgrid.report.page.glossary import explain_var, lowest_var_level
from volgrid.report.page.panels import (
    ALL_HORIZONS,
    PER_ASSET_ESTIMATOR,
    PER_ASSET_ESTIMATOR_HORIZON,
    PER_ESTIMATOR,
    PER_PORTFOLIO,
    PER_PORTFOLIO_ESTIMATOR,
    PER_PORTFOLIO_ESTIMATOR_HORIZON,
    PagePanel,
)

FORECAST_TILES = PagePanel("tiles", "overview", PER_ASSET_ESTIMATOR_HORIZON, "Forecast")
ASSET_BACKTESTS = PagePanel(
    "table",
    "risk",
    PER_ASSET_ESTIMATOR,
    "Backtests of every model",
    caption="A cross marks a p-value under 0.05 in the Kupiec, Christoffersen or ES test, which decide a backtest. The "
    "columns after those are further information.",
    columns=(
        *("model", "horizon", "level", "n", "left_out", "violations", "violation_rate"),
        *("kupiec_p", "christoffersen_p", "es_p"),
        *("independence_p", "dq_p", "traffic_light", "worst_traffic_light", "fz_loss", "fz_p"),
    ),
    initial_rows=9,
    label_suffix=ALL_HORIZONS,
)
PORTFOLIO_BACKTESTS = replace(
    ASSET_BACKTESTS,
    source="portfolio_risk",
    filtered_by=PER_PORTFOLIO_ESTIMATOR,
    caption=f"{ASSET_BACKTESTS.caption} A portfolio is compared with riskmetrics: an exponentially weighted covariance "
    "matrix, with normally distributed returns.",
    columns=(
        *("model", "correlation", "horizon", "level", "n", "left_out", "violations", "violation_rate"),
        *("kupiec_p", "christoffersen_p", "es_p"),
        *("dq_p", "traffic_light", "worst_traffic_light", "fz_p"),
    ),
)


def _over_full_history(backtests: PagePanel) -> PagePanel:
    """Turn a panel of backtests in the test period into the same panel over all out-of-sample forecasts."""
    return replace(
        backtests,
        source=f"{backtests.source}_full",
        title="Backtests over the full history",
        caption="The same tests, including the forecasts from before the scored period. More data make them stronger.",
        initial_rows=6,
    )


def _recommended_backtests_table(findings: Findings) -> PagePanel:
    return PagePanel(
        "table",
        "backtests",
        PER_ASSET_ESTIMATOR,
        "Can the VaR be trusted?",
        caption="A breach is a loss beyond the VaR, and the breach rate should be near the level. Each is tested in "
        f"the scored period and over the full history of forecasts, and must pass both.{explain_var(findings)}",
        columns=(
            *("horizon", "level", "var_result", "es_result"),
            *("violations", "violation_rate", "n", "model", "correlation"),
        ),
        label_suffix=ALL_HORIZONS,
    )


def past_var_chart(findings: Findings) -> PagePanel:
    """Return the chart of the selected portfolio's returns against its VaR."""
    return PagePanel(
        "lines",
        "var",
        PER_PORTFOLIO_ESTIMATOR,
        "Past VaR",
        caption=(
            f"Returns, and the one-{findings.period_word} {lowest_var_level(findings)} VaR. Dots mark losses beyond it."
        ),
        axis_title="Log return (%)",
    )


def risk_tab(findings: Findings) -> list[PagePanel]:
    """List the tab's panels. A study without prices has no VaR, so it gets only a sentence and the live record."""
    summary = PagePanel("text", "risk", PER_ESTIMATOR, "Backtests of all assets", label_suffix=ALL_HORIZONS)
    # The ledger holds the forecasts that `volgrid update` recorded on each day.
    ledger = PagePanel(
        "table",
        "ledger",
        PER_ASSET_ESTIMATOR,
        "The live record",
        caption="The forecasts that volgrid update recorded at the time, compared with what followed.",
        initial_rows=9,
        label_suffix=ALL_HORIZONS,
    )
    if "risk" not in findings.tables:
        return [summary, ledger]
    risk_settings = findings.scoring.risk
    return [
        replace(
            _recommended_backtests_table(findings), empty_message="There are too few past forecasts for a backtest."
        ),
        PagePanel(
            "lines",
            "var",
            PER_ASSET_ESTIMATOR,
            f"Returns and the one-{findings.period_word} VaR",
            caption=f"Returns, and the {lowest_var_level(findings)} VaR that was forecast one {findings.period_word} "
            "earlier. Dots and rings mark losses beyond it, which should be rare and should not come in clusters.",
            axis_title="Log return (%)",
        ),
        summary,
        replace(ASSET_BACKTESTS, searchable=True),
        PORTFOLIO_BACKTESTS,
        _over_full_history(PORTFOLIO_BACKTESTS),
        _over_full_history(ASSET_BACKTESTS),
        PagePanel(
            "table",
            "targeting",
            PER_ASSET_ESTIMATOR,
            "Volatility targeting",
            caption=f"Each {findings.period_word}, the position is sized to aim at an annualised volatility of "
            f"{format_level(risk_settings.target_volatility)}. It is at most {risk_settings.max_leverage:g} times the "
            f"capital, and each trade costs {risk_settings.cost_bps / 100:g}%.",
            columns=(
                *("model", "realized_volatility", "annual_return", "sharpe", "sharpe_p"),
                *("max_drawdown", "turnover", "performance_fee"),
            ),
        ),
        PagePanel(
            "lines",
            "wealth",
            PER_ASSET_ESTIMATOR,
            "Capital under volatility targeting",
            caption="In the scored period, after costs. Buy and hold may carry much more or less risk.",
            axis_title="Value of 1 invested",
        ),
        ledger,
    ]


def portfolios_tab(findings: Findings) -> list[PagePanel]:
    return [
        FORECAST_TILES,
        past_var_chart(findings),
        PagePanel(
            "table",
            "portfolio_outlook",
            PER_PORTFOLIO_ESTIMATOR_HORIZON,
            "The forecast at each level",
            caption="A portfolio's forecast combines its assets' volatility forecasts with a model of their "
            "correlations.",
            columns=(
                *("level", "var", "es", "var_money", "es_money", "volatility", "low", "high"),
                *("capital", "currency", "model", "correlation", "origin"),
            ),
        ),
        PagePanel(
            "table",
            "contributions",
            PER_PORTFOLIO_ESTIMATOR_HORIZON,
            "Where the risk comes from",
            caption=f"Each position's contribution, with VaR and ES at {lowest_var_level(findings)}. The contributions "
            "add up to the total. A negative one is a hedge.",
            columns=("asset", "weight", "position", "volatility", "var", "es", "var_money", "es_money", "marginal_var"),
            bar_column="var",
        ),
        PagePanel(
            "table",
            "stress",
            PER_PORTFOLIO,
            "Stress tests",
            caption="What today's holdings would lose if past returns were repeated, or after a shock. A gain is "
            "negative.",
            columns=("scenario", "loss", "loss_money", "description"),
            sort="-loss",
            bar_column="loss",
        ),
        PagePanel(
            "table",
            "stress_parts",
            PER_PORTFOLIO,
            "Each position under stress",
            columns=("scenario", "asset", "position", "return", "loss", "loss_money"),
            sort="-loss",
            initial_rows=10,
        ),
        _recommended_backtests_table(findings),
        PORTFOLIO_BACKTESTS,
        _over_full_history(PORTFOLIO_BACKTESTS),
        PagePanel(
            "table",
            "portfolio_variance",
            PER_PORTFOLIO_ESTIMATOR,
            "Accuracy",
            caption="The error (QLIKE) of each model's forecasts of the portfolio's variance.",
            columns=("model", "correlation", "horizon", "n", "qlike", "ratio", "dm", "dm_p"),
            initial_rows=12,
            label_suffix=ALL_HORIZONS,
        ),
        PagePanel(
            "table",
            "portfolio_minimum_variance",
            PER_PORTFOLIO_ESTIMATOR,
            "Minimum variance",
            caption="A test of the forecasts, not your portfolio: the fully invested mix of its assets that each model "
            "expects to be least volatile. With better forecasts, its realized volatility is lower.",
            columns=("model", "correlation", "n", "realized_volatility", "ratio", "turnover", "dm", "dm_p"),
            initial_rows=12,
        ),
    ]
