"""What the page says of its terms, models and estimators."""

from volgrid.engine.entrants import Entrant
from volgrid.models.registry import KINDS

TERMS = {
    "Volatility": "The typical size of price moves: the standard deviation of returns, in percent a year. "
    "Its square is the variance.",
    "Estimator": "A formula that measures each period's variance from prices. It is what the models forecast.",
    "Horizon": "How many periods ahead a forecast looks.",
    "Origin and target": "The last period that a forecast knows, and the period that it is about.",
    "Out of sample": "Made from earlier data alone, as it would have been at the time. Every forecast here is.",
    "Scored period": "The part of the out-of-sample period that the losses, rankings and backtests use.",
    "Loss (QLIKE)": "The error of a variance forecast f of the outcome y: y/f − ln(y/f) − 1. It is zero for a perfect "
    "forecast, and punishes one that is too low more than one that is too high. It ranks the models "
    "unless the verdict names another loss.",
    "Benchmark": "The standard model that the others are measured against.",
    "Loss ratio": "A model's loss divided by the benchmark's. 0.95 is 5% better, and 1.05 is 5% worse.",
    "Clear winner": "A model that the tests separate from every other, allowing for the number of models tried.",
    "Default model": "The one quoted when there is no clear winner, since a narrow lead is often luck. It is a model "
    "of the kind pooled if the study has one, else blend, else the benchmark.",
    "p-value": "How often chance alone would give a result this extreme. Under 0.05 is called significant.",
    "Holm's adjustment": "Raises p-values to allow for the number of tests made together.",
    "Confidence set": "The models that remain once those shown to be worse have been dropped, one by one.",
    "Value at risk (VaR)": "A 1% VaR is the loss that should be exceeded 1 time in 100. It is given as a log return, "
    "which is a little larger than the share of value lost.",
    "Expected shortfall (ES)": "The mean loss on the occasions when VaR is exceeded.",
    "Backtest": "A check of past VaR and ES against the returns that followed, for one asset, level and horizon. "
    "It fails if Kupiec's, Christoffersen's or the ES test has a p-value under 0.05.",
    "Regime": "A span of dates, or the calm or the turbulent times, scored on its own.",
    "Sharpe ratio": "The mean return a year, divided by its volatility.",
    "Refit": "Estimating a model again on the data known so far.",
}
MODEL_TERMS = (
    "HAR is a regression of the coming variance on its means over the last period, week and month, and OLS is ordinary "
    "least squares. GARCH updates the variance with each squared return. A shrunken regression has its coefficients "
    "pulled towards a simple model's. A log model is corrected so that it forecasts the mean and not the median."
)


def model_meaning(name: str, entrant: Entrant | None) -> str:
    """A plug-in's kind holds its author's folder, and is not shown."""
    if entrant is None:
        return "It could not be scored."
    if entrant.is_tuned:
        return "At each refit, the candidate whose earlier forecasts had the lowest loss. Data lists its choices."
    own = entrant.specification
    line = own.description.replace("`", "") + "".join(f" See {work.citation}." for work in own.references)
    if entrant.kind not in KINDS:
        return f"A model supplied by the study's author. {line}".strip()
    kind = "" if name == entrant.kind else f" Its kind is {entrant.kind}, with the settings under Data."
    return line + kind
