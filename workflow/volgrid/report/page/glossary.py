"""What the page says of its terms, models and estimators."""

from volgrid.engine.model_spec import ModelSpec
from volgrid.models.registry import KINDS
from volgrid.report.answer import target_words
from volgrid.report.findings import Findings

QLIKE = (
    "The error of a variance forecast f, when the outcome is y: y/f − ln(y/f) − 1. It is zero for a perfect forecast, "
    "and penalises one that is too low more than one that is too high."
)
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
# By a word that a model's description may use.
MODEL_TERMS = {
    "HAR": "HAR is a regression of future variance on its means over the last day, week and month.",
    "OLS": "OLS is ordinary least squares.",
    "GARCH": "GARCH updates its forecast of the variance with each new squared return.",
    "shrunk": "A shrunken regression has its coefficients pulled towards those of a simple model.",
}


def terms(findings: Findings) -> dict[str, str]:
    return {
        "Volatility": "The standard deviation of returns, annualised. Its square is the variance.",
        "Estimator": f"Variance cannot be observed, so an estimator measures it for each {findings.period}. The models "
        "forecast that measure.",
        "Horizon": f"How many {findings.period}s ahead a forecast looks. "
        f"It is scored against {target_words(findings)}.",
        "Out of sample": "Made from earlier data alone, as it would have been at the time. Every forecast here is.",
        "Scored period": "The most recent part of the forecasts, on which the models are ranked: "
        f"{findings.scored_dates}.",
        "Full history": "All out-of-sample forecasts, including those before the scored period.",
        "QLIKE": QLIKE,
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


def model_terms(findings: Findings) -> str:
    """The abbreviations in the descriptions of the study's models."""
    descriptions = " ".join(spec.description.summary for spec in findings.models.values())
    return " ".join(meaning for word, meaning in MODEL_TERMS.items() if word in descriptions)


def model_meaning(name: str, spec: ModelSpec | None) -> str:
    """A plug-in's kind holds its author's folder, and is not shown."""
    if spec is None:
        return "It could not be scored."
    if spec.is_tuned:
        return (
            "At each refit, the candidate whose earlier forecasts had the lowest error. The Data tab lists its choices."
        )
    own = spec.description
    line = own.summary.replace("`", "") + "".join(f" See {work.citation}." for work in own.references)
    if spec.kind not in KINDS:
        return f"A model supplied by the study's author. {line}".strip()
    kind = "" if name == spec.kind else f" It is a {spec.kind} model, with the settings on the Data tab."
    return line + kind
