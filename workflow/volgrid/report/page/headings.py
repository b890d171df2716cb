"""The heading, format and meaning of each column. `table.column` goes before `column`."""

from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from volgrid.evaluation.losses import LOSSES
from volgrid.result_files import is_numeric

Words = Literal["text", "flag", "asset", "estimator", "model", "models"]
Numbers = Literal[
    "number", "count", "horizon", "ratio", "statistic", "p", "backtest", "percent", "fine_percent", "level", "money"
]


@dataclass(frozen=True)
class Heading:
    heading: str
    format: Words | Numbers
    meaning: str = ""


KEYS = ("asset", "portfolio", "estimator", "horizon", "model")
RANKINGS = ("rankings", "other_rankings", "outlook_rankings", "leaderboard", "robustness")
LOW = Heading("95% low", "ratio", "With the next column, the ratio's 95% interval, taken alone.")
HIGH = Heading("95% high", "ratio")
COLUMNS = {
    "asset": Heading("Asset", "asset"),
    "portfolio": Heading("Portfolio", "text"),
    "estimator": Heading("Estimator", "estimator"),
    "horizon": Heading("Horizon", "horizon"),
    "model": Heading("Model", "model"),
    "model_a": Heading("Model A", "model"),
    "model_b": Heading("Model B", "model"),
    "n": Heading("Periods", "count"),
    "p_value": Heading("p-value", "p"),
    "statistic": Heading("Statistic", "statistic"),
    # The outlook
    "origin": Heading("Data to", "text", "The last period that the forecast knows. An hour is named by its end."),
    "volatility": Heading(
        "Volatility", "percent", "Of close-to-close returns, or of the measure in a file without prices."
    ),
    "low": Heading("80% low", "percent", "With the next column: realized volatility should lie here 8 times in 10."),
    "high": Heading("80% high", "percent"),
    "level": Heading("Level", "level", "How often the VaR should be exceeded."),
    "var": Heading("VaR", "fine_percent", "Value at risk: a fall over the horizon, as a log return."),
    "es": Heading("ES", "fine_percent", "Expected shortfall: the mean fall when VaR is exceeded."),
    "recommended": Heading("Quoted", "flag", "Whether this is the model that the summary recommends."),
    "backtest": Heading("Backtests", "text", "Of the quoted model's VaR and ES at this horizon, one for each level."),
    "best": Heading("Lowest loss", "model", "The leader on this asset alone. Its lead may be chance."),
    "overview.loss_ratio": Heading("Loss ratio", "ratio", "The quoted model's loss over the benchmark's."),
    "percentile": Heading("Higher than", "percent", "The share of the asset's past months that were calmer."),
    "overview.group": Heading("Group", "text"),
    "doubts.text": Heading("What was found", "text"),
    "doubts.dates": Heading("Latest dates", "text"),
    "doubts.advice": Heading("What to do", "text"),
    # Rankings
    "groups.group": Heading("Group", "text"),
    "groups.loss_ratio": Heading("Loss ratio", "ratio", "The geometric mean over the group. Under 1 is a win."),
    "span.n": Heading("Periods", "count", "Of the asset that has most."),
    "against": Heading("Against", "model"),
    "wins": Heading("Better on", "text", "The assets on which its ratio is under 1."),
    "best_asset": Heading("Best asset", "asset"),
    "worst_asset": Heading("Worst asset", "asset"),
    **dict.fromkeys(("lowest_ratio", "highest_ratio"), Heading("Its ratio", "ratio")),
    **{name: Heading(loss.label, "number", loss.meaning) for name, loss in LOSSES.items()},
    "loss_ratio": Heading("Loss ratio", "ratio", "The loss over the benchmark's. Under 1 is better."),
    "qlike_ratio": Heading("QLIKE ratio", "ratio"),
    **{f"{table}.low": LOW for table in RANKINGS},
    **{f"{table}.high": HIGH for table in RANKINGS},
    "versus_benchmark": Heading(
        "Against the benchmark", "text", "Allows for the number of models, so it is stricter than the interval."
    ),
    "separated_from_best": Heading("Shown not to be best", "flag", "The tests show that another model beats it."),
    "mcs_share": Heading("In confidence sets", "percent", "The share of single comparisons that keep the model."),
    "group": Heading("Ranking", "text", "Overall joins the one-period estimators. A rolling one is ranked apart."),
    "extreme": Heading("Extreme", "count", "Forecasts over twice the highest variance seen until then."),
    "floored": Heading("Floored", "count", "Forecasts raised to the floor, or replaced since they were not positive."),
    "left_out": Heading("Left out", "count", "Periods that could not be scored, such as a return across a halt."),
    "beaten_by": Heading("Beaten by", "models"),
    "not_separated_from": Heading(
        "Not shown to be worse", "models", "Than the lowest loss. The benchmark is left out once any model beats it."
    ),
    "beat_benchmark": Heading("Beat the benchmark", "models"),
    "deciding_day": Heading("Deciding day", "text", "Without this date, another model would have the lowest loss."),
    # Tests
    "included": Heading("In the set", "flag"),
    "calibration.slope": Heading("Slope", "ratio"),
    "r_squared": Heading("R²", "ratio", "Of the same weighted regression as the intercept and the slope."),
    "mean_ratio": Heading(
        "Mean ratio", "ratio", "The mean of outcome over forecast. Above 1, the forecasts are too low."
    ),
    "preferred_share": Heading("Preferred", "percent", "The share of origins at which the model was expected to win."),
    "critical_value": Heading("Critical value", "statistic"),
    "lowest": Heading("Lowest", "statistic", "Below minus the critical value, the model was ahead for a while."),
    "highest": Heading("Highest", "statistic", "Above the critical value, it was behind for a while."),
    "reality_check_p": Heading("Reality check p", "p", "White's test, which a poor and erratic model can blunt."),
    "uniform_p": Heading("At every horizon, p", "p"),
    "average_p": Heading("On average, p", "p"),
    "hit_rate": Heading("Right direction", "percent"),
    "chance_rate": Heading("By chance", "percent", "Of forecasts that rise as often, but at random."),
    "benchmark_p": Heading("Against the benchmark, p", "p", "Tests whether the two are right equally often."),
    "small": Heading("Small model", "model"),
    "large": Heading("Large model", "model"),
    # Risk
    "violations": Heading("Times exceeded", "count"),
    "violation_rate": Heading("Share exceeded", "fine_percent", "It should be near the level."),
    "kupiec_p": Heading("Kupiec p", "backtest", "Tests whether the share exceeded equals the level."),
    "independence_p": Heading("Bunching p", "p", "Tests whether one excess makes the next likelier."),
    "christoffersen_p": Heading("Christoffersen p", "backtest", "Tests the share and the bunching together."),
    "es_p": Heading("ES p", "backtest", "Tests whether losses go as far beyond VaR as they should."),
    "dq_p": Heading("DQ p", "p", "The dynamic quantile test: small if earlier excesses or the VaR predict an excess."),
    "traffic_light": Heading("Basel zone", "text", "The banking rules' colour for the last 250 periods."),
    "fz_loss": Heading("FZ loss", "ratio", "The Fissler-Ziegel score of VaR and ES together. Lower is better."),
    "fz_p": Heading("FZ p", "p", "Tests that score against the benchmark's."),
    "realized_volatility": Heading("Realized volatility", "percent"),
    "target_volatility": Heading("Target", "percent"),
    "annual_return": Heading("Return a year", "percent"),
    "sharpe": Heading("Sharpe ratio", "statistic", "The mean return a year over its volatility. Cash earns nothing."),
    "sharpe_p": Heading("Sharpe p", "p", "Tests the Sharpe ratio against the benchmark's."),
    "max_drawdown": Heading("Worst fall", "percent", "The largest fall from an earlier peak."),
    "turnover": Heading("Turnover", "statistic", "The capital traded in a year, as a multiple."),
    "performance_fee": Heading(
        "Fee", "fine_percent", "What an investor would pay a year to use the model in place of the benchmark."
    ),
    "interval_held": Heading("80% range held", "percent"),
    # Portfolios
    "capital": Heading(
        "Capital", "money", "What the percentages are of. By default, the positions' sum without signs."
    ),
    "var_money": Heading("VaR in money", "money"),
    "es_money": Heading("ES in money", "money"),
    "position": Heading("Position", "money"),
    "marginal_var": Heading("Marginal VaR", "fine_percent", "The position's part of the VaR, for each unit of it."),
    "borrowed": Heading("Borrowed", "percent", "The share of the positions whose history comes from other assets."),
    **{f"{table}.loss": Heading("Loss", "fine_percent", "A gain is negative.") for table in ("stress", "stress_parts")},
    "loss_money": Heading("Loss in money", "money"),
    "stress_parts.return": Heading("Return", "fine_percent"),
    "worst_traffic_light": Heading("Worst year's zone", "text"),
    "weight": Heading("Weight", "percent", "The position as a share of the capital."),
    "contributions.volatility": Heading("Adds to volatility", "fine_percent"),
    "contributions.var": Heading("Adds to VaR", "fine_percent"),
    "contributions.es": Heading("Adds to ES", "fine_percent"),
    "portfolio_variance.ratio": Heading("Loss ratio", "ratio", "The loss over that of riskmetrics. Under 1 is better."),
    "portfolio_minimum_variance.ratio": Heading("Ratio", "ratio", "The volatility over that of riskmetrics' mix."),
    "dm": Heading("DM statistic", "statistic", "The Diebold-Mariano test. Negative is better than the benchmark."),
    "dm_p": Heading("DM p", "p"),
    # The data and the run
    "sd": Heading("Standard deviation", "number"),
    "acf_1": Heading("Autocorrelation, lag 1", "ratio"),
    "acf_22": Heading("Autocorrelation, lag 22", "ratio"),
    "jarque_bera_p": Heading("Jarque-Bera p", "p", "Small if the values are not normally distributed."),
    "ljung_box_p": Heading("Ljung-Box p", "p", "Small if the values are autocorrelated, over 20 lags."),
    "adf_p": Heading("ADF p", "p", "The augmented Dickey-Fuller test: small if the series returns to its mean."),
    "arch_lm_p": Heading("ARCH-LM p", "p", "Small if large values come in clusters, over 20 lags."),
    "cpu_seconds": Heading("CPU seconds", "statistic"),
    "refit_every": Heading("Periods between refits", "count"),
    "importance": Heading("Lowers the loss by", "fine_percent"),
    "qlike_without": Heading("QLIKE without it", "number"),
    "train": Heading("Training loss", "number"),
    "test": Heading("Scored loss", "number"),
    "train_test.ratio": Heading("Ratio", "ratio", "The training loss over the scored loss."),
    "qlike_of_mean": Heading(
        "Loss of the mean", "number", "The QLIKE loss of the mean forecast, which is the model's."
    ),
    "best_seed": Heading("Best single loss", "number"),
    "worst_seed": Heading("Worst single loss", "number"),
    "seeds.sd": Heading("Standard deviation", "number", "Of the single runs' losses."),
    "metric": Heading("Loss", "text"),
    "replication.ratio": Heading("Ours over published", "ratio"),
    **{f"replication_dm.{name}": Heading(name.capitalize(), "statistic") for name in ("published", "ours")},
    "test_start": Heading("Scored from", "text"),
    "sha256": Heading("SHA-256", "text"),
}


def column_of(table: str, values: pd.Series, is_known: bool) -> Heading:
    """A column that is not listed gets its name, and a format from its type.

    So does any but a key in a table that is not known, where `low` or `var` could mean something else.
    """
    name, numeric = str(values.name), is_numeric(values)
    known = COLUMNS.get(f"{table}.{name}") or COLUMNS.get(name)
    if known and (is_known or name in KEYS) and (numeric or values.isna().all() or known.format in get_args(Words)):
        return known
    heading = name.replace("_", " ").capitalize()
    if table == "regime_winners" and name.startswith("best_"):
        return Heading(heading, "model")
    if table == "regime_winners" and numeric:
        return Heading(heading, "ratio")
    if numeric:
        return Heading(heading, "p" if name.endswith("_p") else "number")
    return Heading(heading, "flag" if pd.api.types.is_bool_dtype(values) else "text")
