"""The heading, format and meaning of each column. `table.column` goes before `column`."""

from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from volgrid.evaluation.losses import LOSSES
from volgrid.report.table_files import is_numeric

Words = Literal["text", "flag", "asset", "estimator", "model", "models"]
Numbers = Literal[
    "number", "count", "horizon", "ratio", "statistic", "p", "backtest", "percent", "fine_percent", "level"
]


@dataclass(frozen=True)
class Column:
    heading: str
    format: Words | Numbers
    meaning: str = ""


KEYS = ("asset", "portfolio", "estimator", "horizon", "model")
LOW = Column("95% low", "ratio", "With the next column, the ratio's 95% interval, taken alone.")
HIGH = Column("95% high", "ratio")
COLUMNS = {
    "asset": Column("Asset", "asset"),
    "portfolio": Column("Portfolio", "text"),
    "estimator": Column("Estimator", "estimator"),
    "horizon": Column("Horizon", "horizon"),
    "model": Column("Model", "model"),
    "model_a": Column("Model A", "model"),
    "model_b": Column("Model B", "model"),
    "n": Column("Periods", "count"),
    "p_value": Column("p-value", "p"),
    "statistic": Column("Statistic", "statistic"),
    # The outlook
    "origin": Column("Data to", "text", "The last period that the forecast knows. An hour is named by its end."),
    "volatility": Column(
        "Volatility", "percent", "Of close-to-close returns, or of the measure in a file without prices."
    ),
    "low": Column("80% low", "percent", "With the next column: realized volatility should lie here 8 times in 10."),
    "high": Column("80% high", "percent"),
    "level": Column("Level", "level", "How often the VaR should be exceeded."),
    "var": Column("VaR", "fine_percent", "Value at risk: a fall over the horizon, as a log return."),
    "es": Column("ES", "fine_percent", "Expected shortfall: the mean fall when VaR is exceeded."),
    "recommended": Column("Quoted", "flag", "Whether this is the model that the summary recommends."),
    "backtest": Column("Backtests", "text", "Of the quoted model's VaR and ES at this horizon, one for each level."),
    "best": Column("Lowest loss", "model", "The leader on this asset alone. Its lead may be chance."),
    "overview.qlike_ratio": Column("Loss ratio", "ratio", "The quoted model's loss over the benchmark's."),
    # Rankings
    **{name: Column(loss.label, "number", loss.meaning) for name, loss in LOSSES.items()},
    "qlike_ratio": Column("Loss ratio", "ratio", "The QLIKE loss over the benchmark's. Under 1 is better."),
    **{f"{table}.low": LOW for table in ("rankings", "outlook_rankings", "leaderboard", "robustness")},
    **{f"{table}.high": HIGH for table in ("rankings", "outlook_rankings", "leaderboard", "robustness")},
    "versus_benchmark": Column(
        "Against the benchmark", "text", "Allows for the number of models, so it is stricter than the interval."
    ),
    "separated_from_best": Column("Shown not to be best", "flag", "The tests show that another model beats it."),
    "mcs_share": Column("In confidence sets", "percent", "The share of single comparisons that keep the model."),
    "group": Column("Ranking", "text", "Overall joins the one-period estimators. A rolling one is ranked apart."),
    "floored": Column("Floored", "count", "Forecasts raised to the floor, or replaced since they were not positive."),
    "left_out": Column("Left out", "count", "Periods that could not be scored, such as a return across a halt."),
    "beaten_by": Column("Beaten by", "models"),
    "not_separated_from": Column(
        "Not shown to be worse", "models", "Than the lowest loss. The benchmark is left out once any model beats it."
    ),
    "beat_benchmark": Column("Beat the benchmark", "models"),
    "deciding_day": Column("Deciding day", "text", "Without this date, another model would have the lowest loss."),
    # Tests
    "included": Column("In the set", "flag"),
    "calibration.slope": Column("Slope", "ratio"),
    "r_squared": Column("R²", "ratio", "Of the same weighted regression as the intercept and the slope."),
    "mean_ratio": Column(
        "Mean ratio", "ratio", "The mean of outcome over forecast. Above 1, the forecasts are too low."
    ),
    "preferred_share": Column("Preferred", "percent", "The share of origins at which the model was expected to win."),
    "critical_value": Column("Critical value", "statistic"),
    "lowest": Column("Lowest", "statistic", "Below minus the critical value, the model was ahead for a while."),
    "highest": Column("Highest", "statistic", "Above the critical value, it was behind for a while."),
    "small": Column("Small model", "model"),
    "large": Column("Large model", "model"),
    # Risk
    "violations": Column("Times exceeded", "count"),
    "violation_rate": Column("Share exceeded", "fine_percent", "It should be near the level."),
    "kupiec_p": Column("Kupiec p", "backtest", "Tests whether the share exceeded equals the level."),
    "independence_p": Column("Bunching p", "p", "Tests whether one excess makes the next likelier."),
    "christoffersen_p": Column("Christoffersen p", "backtest", "Tests the share and the bunching together."),
    "es_p": Column("ES p", "backtest", "Tests whether losses go as far beyond VaR as they should."),
    "traffic_light": Column("Basel zone", "text", "The banking rules' colour for the last 250 periods."),
    "fz_loss": Column("FZ loss", "ratio", "The Fissler-Ziegel score of VaR and ES together. Lower is better."),
    "fz_p": Column("FZ p", "p", "Tests that score against the benchmark's."),
    "realized_volatility": Column("Realized volatility", "percent"),
    "target_volatility": Column("Target", "percent"),
    "annual_return": Column("Return a year", "percent"),
    "sharpe": Column("Sharpe ratio", "statistic", "The mean return a year over its volatility. Cash earns nothing."),
    "sharpe_p": Column("Sharpe p", "p", "Tests the Sharpe ratio against the benchmark's."),
    "max_drawdown": Column("Worst fall", "percent", "The largest fall from an earlier peak."),
    "turnover": Column("Turnover", "statistic", "The capital traded in a year, as a multiple."),
    "performance_fee": Column(
        "Fee", "fine_percent", "What an investor would pay a year to use the model in place of the benchmark."
    ),
    "interval_held": Column("80% range held", "percent"),
    # Portfolios
    "capital": Column(
        "Capital", "number", "What the percentages are of. By default, the positions' sum without signs."
    ),
    "var_money": Column("VaR in money", "number"),
    "es_money": Column("ES in money", "number"),
    "weight": Column("Weight", "percent", "The position as a share of the capital."),
    "contributions.volatility": Column("Part of volatility", "fine_percent"),
    "contributions.var": Column("Part of VaR", "fine_percent"),
    "contributions.es": Column("Part of ES", "fine_percent"),
    "portfolio_variance.ratio": Column("Loss ratio", "ratio", "The loss over that of riskmetrics. Under 1 is better."),
    "portfolio_minimum_variance.ratio": Column("Ratio", "ratio", "The volatility over that of riskmetrics' mix."),
    "dm": Column("DM statistic", "statistic", "The Diebold-Mariano test. Negative is better than the benchmark."),
    "dm_p": Column("DM p", "p"),
    # The data and the run
    "sd": Column("Standard deviation", "number"),
    "acf_1": Column("Autocorrelation, lag 1", "ratio"),
    "acf_22": Column("Autocorrelation, lag 22", "ratio"),
    "jarque_bera_p": Column("Jarque-Bera p", "p", "Small if the values are not normally distributed."),
    "ljung_box_p": Column("Ljung-Box p", "p", "Small if the values are autocorrelated, over 20 lags."),
    "adf_p": Column("ADF p", "p", "The augmented Dickey-Fuller test: small if the series returns to its mean."),
    "arch_lm_p": Column("ARCH-LM p", "p", "Small if large values come in clusters, over 20 lags."),
    "cpu_seconds": Column("CPU seconds", "statistic"),
    "train": Column("Training loss", "number"),
    "test": Column("Scored loss", "number"),
    "train_test.ratio": Column("Ratio", "ratio", "The training loss over the scored loss."),
    "qlike_of_mean": Column("Loss of the mean", "number", "The QLIKE loss of the mean forecast, which is the model's."),
    "best_seed": Column("Best single loss", "number"),
    "worst_seed": Column("Worst single loss", "number"),
    "seeds.sd": Column("Standard deviation", "number", "Of the single runs' losses."),
    "metric": Column("Loss", "text"),
    "replication.ratio": Column("Ours over published", "ratio"),
    **{f"replication_dm.{name}": Column(name.capitalize(), "statistic") for name in ("published", "ours")},
    "test_start": Column("Scored from", "text"),
    "sha256": Column("SHA-256", "text"),
}


def column_of(table: str, values: pd.Series, is_known: bool) -> Column:
    """A column that is not listed gets its name, and a format from its type.

    So does any but a key in a table that is not known, where `low` or `var` could mean something else.
    """
    name, numeric = str(values.name), is_numeric(values)
    known = COLUMNS.get(f"{table}.{name}") or COLUMNS.get(name)
    if known and (is_known or name in KEYS) and (numeric or values.isna().all() or known.format in get_args(Words)):
        return known
    heading = name.replace("_", " ").capitalize()
    if table == "regime_winners" and name.startswith("best_"):
        return Column(heading, "model")
    if table == "regime_winners" and numeric:
        return Column(heading, "ratio")
    if numeric:
        return Column(heading, "p" if name.endswith("_p") else "number")
    return Column(heading, "flag" if pd.api.types.is_bool_dtype(values) else "text")
