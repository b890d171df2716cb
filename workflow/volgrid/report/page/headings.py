"""Gives each column of the report page's tables a heading, a format and an explanation.

`rendering` passes these to the browser, where `templates/formats.js` applies the format. A column that is not listed
here is still shown, under a heading made from its name.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from volgrid.evaluation.losses import LOSSES
from volgrid.report.table_writing import is_numeric

# `asset`, `estimator` and `model` show a name's label, and `assets` and `models` do so for names separated by spaces.
# `versus` is the outcome of a test against the benchmark, and `result` that of a backtest.
TextFormat = Literal["text", "flag", "asset", "estimator", "model", "models", "assets", "versus", "result"]
# `number` chooses its decimals from the column's values. `ratio` has three decimals and `statistic` two. `percent` has
# one and `fine_percent` two. `backtest` is a p-value that is marked if it fails, and `level` is a VaR level.
NumberFormat = Literal[
    "number", "count", "horizon", "ratio", "statistic", "p", "backtest", "percent", "fine_percent", "level", "money"
]


@dataclass(frozen=True)
class Heading:
    """How a column is shown. Its `meaning`, if it has one, is listed under the table."""

    heading: str
    format: TextFormat | NumberFormat
    meaning: str = ""


# These columns mean the same in every table.
KEY_COLUMNS = ("asset", "portfolio", "estimator", "horizon", "model")
RANKING_TABLES = ("rankings", "other_rankings", "leaderboard", "robustness")
# A key is a column's name. Where a name means something else in one table, "table.column" overrides it there.
HEADINGS = {
    "asset": Heading("Asset", "asset"),
    "portfolio": Heading("Portfolio", "text"),
    "estimator": Heading("Estimator", "estimator"),
    "horizon": Heading("Horizon", "horizon"),
    "model": Heading("Model", "model"),
    "model_a": Heading("Model A", "model"),
    "model_b": Heading("Model B", "model"),
    "n": Heading("Forecasts", "count"),
    "p_value": Heading("p-value", "p"),
    "statistic": Heading("Statistic", "statistic"),
    # The latest forecasts
    "origin": Heading("Data to", "text", "The forecast uses the data up to this time."),
    "volatility": Heading("Volatility (annualised)", "percent"),
    "low": Heading(
        "80% low",
        "percent",
        "Realized volatility should lie between this and the next column 8 times in 10. One period's range is wide, "
        "since its outcome is the size of a single return.",
    ),
    "high": Heading("80% high", "percent"),
    "level": Heading("Level", "level", "How often the VaR should be exceeded."),
    "var": Heading("VaR", "fine_percent", "Value at risk: a loss over the horizon, as a log return."),
    "es": Heading("ES", "fine_percent", "Expected shortfall: the mean loss when the VaR is exceeded."),
    "recommended": Heading("Recommended", "flag"),
    "var_result": Heading("VaR backtest", "result", "Were the breaches as rare as the level, and not clustered?"),
    "overview.var_result": Heading("Backtest of this VaR", "result", "The Risk tab has the other levels."),
    "es_result": Heading("ES backtest", "result", "Were the losses beyond the VaR as large as the ES said?"),
    "best": Heading("Lowest error", "model", "The best model on this asset alone. Its lead may be chance."),
    "overview.loss_ratio": Heading(
        "Error ratio on this asset", "ratio", "The model's error divided by the benchmark's."
    ),
    "percentile": Heading(
        "Percentile", "percent", "The share of the asset's past months that were calmer than the forecast."
    ),
    "overview.group": Heading("Group", "text"),
    "cause": Heading("Problem", "text"),
    "affected": Heading("Assets", "assets"),
    "about": Heading("Asset", "asset"),
    "text": Heading("What was found", "text"),
    "own_problems.dates": Heading("Latest dates", "text"),
    "advice": Heading("What to do", "text"),
    # Rankings
    "groups.group": Heading("Group", "text"),
    "groups.loss_ratio": Heading("Error ratio", "ratio", "The geometric mean over the group. Under 1 is better."),
    "span.n": Heading("Forecasts", "count", "For the asset that has the most."),
    "against": Heading("Against", "model"),
    "wins": Heading("Better on", "text", "The number of assets on which its ratio is under 1."),
    "best_asset": Heading("Best asset", "asset"),
    "worst_asset": Heading("Worst asset", "asset"),
    **dict.fromkeys(("lowest_ratio", "highest_ratio"), Heading("Its ratio", "ratio")),
    **{name: Heading(loss.label, "number", loss.meaning) for name, loss in LOSSES.items()},
    "loss_ratio": Heading("Error ratio", "ratio", "The forecast error divided by the benchmark's. Under 1 is better."),
    "loss": Heading("Error measure", "text"),
    "qlike_ratio": Heading("QLIKE ratio", "ratio"),
    **{
        f"{table}.low": Heading(
            "95% low", "ratio", "This and the next column give the ratio's 95% confidence interval."
        )
        for table in RANKING_TABLES
    },
    **{f"{table}.high": Heading("95% high", "ratio") for table in RANKING_TABLES},
    "versus_benchmark": Heading(
        "Against the benchmark",
        "versus",
        "This test allows for the number of models, so it is stricter than the interval.",
    ),
    "separated_from_best": Heading(
        "Significantly worse than the best",
        "flag",
        "A model with erratic errors can rank low without a significant gap.",
    ),
    "mcs_share": Heading(
        "In confidence sets",
        "percent",
        "The share of the model confidence sets, one for each asset, estimator and horizon, that include it.",
    ),
    "group": Heading("Estimators", "text", "A rolling estimator is ranked apart from the others."),
    "extreme": Heading("Extreme forecasts", "count", "Forecasts over twice the highest variance seen until then."),
    "floored": Heading(
        "Forecasts floored", "count", "How many were raised to the floor, a tenth of the recent median variance."
    ),
    "left_out": Heading(
        "Left out", "count", "Periods with nothing to score, such as those before the first forecast or after a halt."
    ),
    "beaten_by": Heading("Beaten by", "models"),
    "not_separated_from": Heading("Not significantly worse", "models", "Than the model with the lowest error."),
    "beat_benchmark": Heading("Significantly better than the benchmark", "models"),
    "deciding_day": Heading("Deciding day", "text", "Without this date, another model would have the lowest error."),
    # Tests
    "included": Heading("In the set", "flag"),
    "calibration.slope": Heading("Slope", "ratio"),
    "r_squared": Heading("R²", "ratio", "The share of the outcome's variation that the regression explains."),
    "mean_ratio": Heading(
        "Mean ratio", "ratio", "The mean of outcome over forecast. Above 1, the forecasts are too low."
    ),
    "preferred_share": Heading(
        "Predicted to win",
        "percent",
        "The share of dates on which the test's regression favoured it over the benchmark.",
    ),
    "critical_value": Heading("Critical value", "statistic"),
    "lowest": Heading(
        "Lowest statistic",
        "statistic",
        "If it is below minus the critical value, the model beat the benchmark for a while.",
    ),
    "highest": Heading(
        "Highest statistic", "statistic", "If it is above the critical value, the model was behind for a while."
    ),
    "fluctuation.window": Heading("Forecasts in a window", "count"),
    "reality_check_p": Heading(
        "Reality check p",
        "p",
        "White's test of the same question. One poor, erratic model can make it miss a real difference.",
    ),
    "uniform_p": Heading("At every horizon, p", "p"),
    "average_p": Heading("On average, p", "p"),
    "hit_rate": Heading("Right direction", "percent"),
    "chance_rate": Heading("By chance", "percent", "What random guesses would achieve."),
    "benchmark_p": Heading("Against the benchmark, p", "p", "Tests whether the two are right equally often."),
    "small": Heading("Small model", "model"),
    "large": Heading("Large model", "model"),
    # Risk
    "violations": Heading("Breaches", "count"),
    "violation_rate": Heading("Breach rate", "fine_percent", "It should be near the level."),
    "kupiec_p": Heading("Kupiec p", "backtest", "Tests whether the breach rate equals the level."),
    "independence_p": Heading("Independence p", "p", "Tests whether one breach makes the next more likely."),
    "christoffersen_p": Heading(
        "Christoffersen p", "backtest", "Tests the breach rate, and whether breaches come in clusters."
    ),
    "es_p": Heading("ES p", "backtest", "Tests whether losses go as far beyond VaR as they should."),
    "dq_p": Heading("DQ p", "p", "The dynamic quantile test: small if breaches can be predicted."),
    "traffic_light": Heading(
        "Basel zone", "text", "The Basel traffic light for the last 250 forecasts. Green is sound."
    ),
    "fz_loss": Heading("FZ score", "ratio", "The Fissler-Ziegel score of VaR and ES together. Lower is better."),
    **{
        f"{table}.fz_p": Heading("FZ p", "p", "Small if its VaR and ES, scored together, differ from riskmetrics.")
        for table in ("portfolio_risk", "portfolio_risk_full")
    },
    "backtests.violations": Heading("Breaches in the scored period", "count"),
    "fz_p": Heading("FZ p", "p", "Small if its VaR and ES, by the Fissler-Ziegel score, differ from the benchmark's."),
    "realized_volatility": Heading("Realized volatility", "percent"),
    "target_volatility": Heading("Target", "percent"),
    "annual_return": Heading("Annual return (compounded)", "percent"),
    "sharpe": Heading("Sharpe ratio", "statistic", "The mean return, not compounded, divided by its volatility."),
    "sharpe_p": Heading("Sharpe p", "p", "Tests the Sharpe ratio against the benchmark's."),
    "max_drawdown": Heading("Maximum drawdown", "percent", "The largest fall from an earlier peak."),
    "turnover": Heading("Turnover", "statistic", "The capital traded in a year, as a multiple."),
    "performance_fee": Heading(
        "Performance fee",
        "fine_percent",
        "What an investor would pay a year to use the model in place of the benchmark.",
    ),
    "ledger.issued": Heading("Recorded", "count"),
    "ledger.n": Heading("With a known outcome", "count"),
    "ledger.unscored": Heading("Cannot be scored", "count", "Such as a return across a gap in the prices."),
    "interval_held": Heading("80% range held", "percent"),
    # Portfolios
    "capital": Heading(
        "Capital", "money", "The base of the percentages. By default, the long plus the short positions."
    ),
    "var_money": Heading("VaR in money", "money"),
    "es_money": Heading("ES in money", "money"),
    "position": Heading("Position", "money"),
    "marginal_var": Heading(
        "Marginal VaR", "fine_percent", "The change in VaR for each unit of money bought. Selling does the opposite."
    ),
    "borrowed": Heading("Borrowed", "percent", "The share of the positions whose history comes from other assets."),
    **{f"{table}.loss": Heading("Loss", "fine_percent", "A gain is negative.") for table in ("stress", "stress_parts")},
    "description": Heading("What happens", "text"),
    "loss_money": Heading("Loss in money", "money"),
    "stress_parts.return": Heading("Return", "fine_percent"),
    "worst_traffic_light": Heading("Worst year's zone", "text"),
    "weight": Heading("Weight", "percent", "The position as a share of the capital."),
    "contributions.volatility": Heading("Adds to volatility", "fine_percent"),
    "contributions.var": Heading("Adds to VaR", "fine_percent"),
    "contributions.var_money": Heading("Adds to VaR, in money", "money"),
    "contributions.es_money": Heading("Adds to ES, in money", "money"),
    "contributions.es": Heading("Adds to ES", "fine_percent"),
    "correlation": Heading("Correlation model", "text", "The Terms tab describes each."),
    "portfolio_variance.ratio": Heading("Error against riskmetrics", "ratio", "A ratio. Under 1 is better."),
    "portfolio_minimum_variance.ratio": Heading(
        "Ratio", "ratio", "The volatility divided by that of the portfolio from riskmetrics."
    ),
    "dm": Heading("DM statistic", "statistic", "The Diebold-Mariano test. Negative is better than riskmetrics."),
    "dm_p": Heading("DM p", "p"),
    # The data and the run
    **{f"{table}.n": Heading("Observations", "count") for table in ("descriptive", "coefficients")},
    "sd": Heading("Standard deviation", "number"),
    "acf_1": Heading("Autocorrelation, lag 1", "ratio"),
    "acf_22": Heading("Autocorrelation, lag 22", "ratio"),
    "jarque_bera_p": Heading("Jarque-Bera p", "p", "Small if the values are not normally distributed."),
    "ljung_box_p": Heading("Ljung-Box p", "p", "Small if the values are autocorrelated, over 20 lags."),
    "adf_p": Heading("ADF p", "p", "The augmented Dickey-Fuller test: small if the series returns to its mean."),
    "arch_lm_p": Heading("ARCH-LM p", "p", "Small if large values come in clusters, over 20 lags."),
    "cpu_seconds": Heading("CPU seconds", "statistic"),
    "refit_every": Heading(
        "Periods between refits", "count", "At the start of the history. Some models lengthen this later."
    ),
    "refits": Heading(
        "Refits", "count", "How often it was estimated. For an average of models, the total of its parts."
    ),
    "importance": Heading("Lowers the error by", "fine_percent"),
    "qlike_without": Heading("QLIKE without it", "number"),
    "train": Heading("Training error", "number"),
    "test": Heading("Out-of-sample error", "number"),
    "train_test.ratio": Heading("Ratio", "ratio", "The training error divided by the out-of-sample error."),
    "qlike_of_mean": Heading(
        "Error of the mean", "number", "The QLIKE of the runs' mean forecast, which is the one that is used."
    ),
    "best_seed": Heading("Best single run", "number"),
    "worst_seed": Heading("Worst single run", "number"),
    "seeds.sd": Heading("Standard deviation", "number", "Of the single runs' errors."),
    "metric": Heading("Error measure", "text"),
    "replication.ratio": Heading("Ours divided by published", "ratio"),
    **{f"replication_dm.{name}": Heading(name.capitalize(), "statistic") for name in ("published", "ours")},
    "test_start": Heading("Scored from", "text"),
    "fell_back_to": Heading("Replaced by", "model", "The model that made every forecast in its place."),
    "check": Heading("Finding", "text"),
    "rule": Heading("Meaning, and what was done", "text"),
    "sha256": Heading("SHA-256", "text"),
}


def column_heading(table_name: str, column: pd.Series, is_listed_table: bool) -> Heading:
    """Look up how to show a column, or else derive that from its name and type.

    In a table that no view lists, only the key columns are looked up, since a `low` or a `var` there could mean
    something else. An entry with a number format is not applied to a column of text.
    """
    name = str(column.name)
    has_numbers = is_numeric(column)
    listed = HEADINGS.get(f"{table_name}.{name}") or HEADINGS.get(name)
    if listed and (is_listed_table or name in KEY_COLUMNS):
        format_fits = has_numbers or column.isna().all() or listed.format in get_args(TextFormat)
        if format_fits:
            return listed
    # This table has the columns `best_<family>` and `<family>_ratio` for each family of models in the study.
    if table_name == "regime_winners" and name.startswith("best_"):
        return Heading(f"Best in the family “{name.removeprefix('best_')}”", "model")
    if table_name == "regime_winners" and has_numbers:
        return Heading("Its error ratio", "ratio")
    heading = name.replace("_", " ").capitalize()
    if has_numbers:
        return Heading(heading, "p" if name.endswith("_p") else "number")
    return Heading(heading, "flag" if pd.api.types.is_bool_dtype(column) else "text")
