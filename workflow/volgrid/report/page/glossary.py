"""Explains terms and models to a reader of the report page.

These texts fill the Terms tab and the Summary tab's list of models, and recur in the captions of several panels.
The page calls the test period, the latest dates on which the models are ranked, the "scored period".
"""

import numpy as np

from volgrid.core.wording import format_level
from volgrid.engine.model_spec import ModelSpec
from volgrid.models.registry import KINDS
from volgrid.report.findings import Findings
from volgrid.report.recommendations import describe_target

RISK_TERMS = {
    "Value at risk (VaR)": "A 1% VaR is the loss that should be exceeded 1 time in 100. As a percentage it is a log "
    "return, which is a little larger than the share of value lost.",
    "Expected shortfall (ES)": "The mean loss on the occasions when the VaR is exceeded.",
    "Breach": "A loss beyond the VaR. Breaches should be as rare as the level says, and should not come in clusters.",
    "Backtest": "A check of past VaR and ES against the returns that followed. The VaR fails if Kupiec's or "
    "Christoffersen's test has a p-value under 0.05, and the ES fails if its own test has.",
    "Volatility targeting": "Holding less of an asset when its forecast volatility is high, and more when it is low.",
    "Sharpe ratio": "The mean annual return, divided by the annualised volatility.",
}
PORTFOLIO_TERMS = {
    "Correlation model": "How a portfolio's correlations are forecast. dcc lets them move and return to their long-run "
    "values, ewma follows recent returns, and constant keeps the long-run values.",
    "riskmetrics": "The simple method that a portfolio's forecasts are compared with: an exponentially weighted "
    "covariance matrix, with normally distributed returns.",
}
# Each of these sentences is shown if its key occurs in the description of one of the study's models.
MODEL_TERMS = {
    "HAR": "HAR is a regression of future variance on its means over the last day, week and month.",
    "OLS": "OLS is ordinary least squares.",
    "GARCH": "GARCH updates its forecast of the variance with each new squared return.",
    "shrunk": "A shrunken regression has its coefficients pulled towards those of a simple model.",
}


def glossary_terms(findings: Findings) -> dict[str, str]:
    """Return each term with its meaning. Terms on risk or on portfolios are included only if the study needs them."""
    return {
        "Volatility": "The standard deviation of returns, annualised. Its square is the variance.",
        "Estimator": f"Variance cannot be observed, so an estimator measures it for each {findings.period_word}. The "
        "models forecast that measure.",
        "Horizon": f"How many {findings.period_word}s ahead a forecast looks. "
        f"It is scored against {describe_target(findings)}.",
        "Out of sample": "Made from earlier data alone, as it would have been at the time. Every forecast here is.",
        "Scored period": "The most recent part of the forecasts, on which the models are ranked: "
        f"{findings.test_period_dates}.",
        "Full history": "All out-of-sample forecasts, including those before the scored period.",
        "QLIKE": "The error of a variance forecast f, when the outcome is y: y/f − ln(y/f) − 1. It is zero for a "
        "perfect forecast, and penalises one that is too low more than one that is too high.",
        "Benchmark": f"The standard model that the others are compared with: {findings.benchmark_label}.",
        "Error ratio": "A model's mean forecast error divided by the benchmark's. 0.95 is 5% better, and 1.05 is 5% "
        "worse. Papers call it the loss ratio, and so do the files.",
        "Significantly better": "Better by more than chance would explain, at the 5% level, allowing for the number of "
        "models compared.",
        "Clear winner": "A model that is significantly better than every other.",
        "Default model": f"{findings.label(findings.default_model)}, which is recommended unless another model is "
        "significantly better, since a narrow lead is often luck.",
        "p-value": "How often chance alone would give a result this extreme. Under 0.05 is called significant.",
        "Holm's adjustment": "Raises p-values to allow for the number of tests made together.",
        "Model confidence set": "The models that remain after those that are significantly worse have been dropped.",
        "Regime": "A span of dates, or the calm or the turbulent times, scored on its own.",
        "Refit": "Estimating a model again on the data known so far.",
        **(RISK_TERMS if "risk" in findings.tables else {}),
        **(PORTFOLIO_TERMS if findings.portfolios else {}),
    }


def explain_model_abbreviations(findings: Findings) -> str:
    descriptions = " ".join(spec.description.summary for spec in findings.models.values())
    return " ".join(meaning for word, meaning in MODEL_TERMS.items() if word in descriptions)


def describe_model(name: str, spec: ModelSpec | None) -> str:
    """Say what a model is, with its references. `spec` is None for a model that could not be scored."""
    if spec is None:
        return "It could not be scored."
    if spec.is_tuned:
        return (
            "At each refit, the candidate whose earlier forecasts had the lowest error. The Data tab lists its choices."
        )
    citations = "".join(f" See {work.citation}." for work in spec.description.references)
    summary = spec.description.summary.replace("`", "") + citations
    if spec.kind not in KINDS:
        # A plug-in's kind holds the path of its author's file, which the page must not reveal.
        return f"A model supplied by the study's author. {summary}".strip()
    if name == spec.kind:
        return summary
    return f"{summary} It is a {spec.kind} model, with the settings on the Data tab."


def lowest_var_level(findings: Findings) -> str:
    """Name the VaR level that the page's summaries and charts show, such as "1%"."""
    return format_level(findings.scoring.risk.levels[0])


def explain_var(findings: Findings) -> str:
    """Return sentences on VaR and ES to append to a caption, with a leading space, or "" if the study has no VaR."""
    if "risk" not in findings.tables:
        return ""
    level = lowest_var_level(findings)
    return (
        f" The {level} value at risk (VaR) is the loss that should be exceeded {level} of the time. Expected shortfall "
        "(ES) is the mean loss when it is. Backtests compare past forecasts with the returns that followed."
    )


def explain_forecast_columns(findings: Findings) -> str:
    """Return the caption of a table of the latest forecasts."""
    has_interval = np.isfinite(findings.tables["outlook"]["high"]).any()
    interval_note = " The outcome should lie between the 80% low and high 8 times in 10." if has_interval else ""
    return f"Volatility is the mean over the horizon, annualised.{interval_note}{explain_var(findings)}"
