"""Judges the recommended model's VaR and ES backtests as passed or failed, and puts the outcome into sentences.

The p-values come from the tables `risk` and `portfolio_risk`, which cover the test period (the latest dates, on which
the models are ranked), and from `risk_full` and `portfolio_risk_full`, which cover the full history of out-of-sample
forecasts. A backtest must pass in both periods. The terminal and the report page print the results, and the page
also has a sentence on volatility targeting from here. A `level` is the VaR's tail probability, such as 0.01.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from volgrid.core.wording import format_count, format_level, join_sentences
from volgrid.evaluation.pair_tests import SIGNIFICANCE_LEVEL, holm
from volgrid.evaluation.ranking import SLICE
from volgrid.report.findings import Findings, select

# A backtest that expects fewer non-overlapping VaR breaches than this could hardly fail, so its pass says little.
MIN_EXPECTED_BREACHES = 3
# Roughly the share of backtests that a correct model fails. It is above 5% because the VaR and the ES are each tested
# at 5% in two overlapping periods, and the VaR by two related tests.
CHANCE_FAILURE_RATE = 0.1
CHANCE_FAILURE_NOTE = "Even a correct model fails about one in ten."
# The columns of `recommended_backtests` that the page shows. `SLICE` is the asset, the estimator and the horizon.
RESULT_COLUMNS = (*SLICE, "model", "level", "n", "violations", "violation_rate", "var_result", "es_result")


def recommended_backtests(findings: Findings) -> pd.DataFrame:
    """Return the recommended models' backtests in the test period, for assets and portfolios, each with its result.

    There is a row for each asset, estimator, horizon and level with at least one tested return (`n` > 0). A
    portfolio's name stands in the column `asset`. These columns are added:

    - `subject`: "asset" or "portfolio".
    - `var_failed`, `es_failed`: whether that measure failed, in the test period or over the full history.
    - `failed`: whether either measure failed.
    - `var_result`, `es_result`: "passed", "not tested", or a failure such as "failed: too many breaches", with a
      remark in brackets if the full history differs from the test period.
    - `var_outcome`, `es_outcome`: the result without that remark, for the terminal's narrow table.

    Without any backtest table to read, the result is empty, and has only `RESULT_COLUMNS` and `var_outcome`.
    """
    parts = []
    for subject, table_name, extra_keys in (("asset", "risk", []), ("portfolio", "portfolio_risk", ["correlation"])):
        if table_name not in findings.tables or not (findings.tables[table_name]["n"] > 0).any():
            continue
        keys = [*SLICE, "model", *extra_keys]
        recommended = findings.recommended_outlook[keys].dropna().drop_duplicates()
        in_test = findings.tables[table_name].rename(columns={"portfolio": "asset"}).query("n > 0").merge(recommended)
        full = findings.tables[f"{table_name}_full"].rename(columns={"portfolio": "asset"})
        full = in_test[[*keys, "level"]].merge(full, how="left")
        parts.append(
            in_test.assign(
                subject=subject,
                **_outcome_columns("var", _var_faults(in_test), _var_faults(full), in_test["kupiec_p"].notna()),
                **_outcome_columns("es", _es_faults(in_test), _es_faults(full), in_test["es_p"].notna()),
                failed=lambda rows: rows["var_failed"] | rows["es_failed"],
            )
        )
    if not parts:
        return pd.DataFrame(columns=[*RESULT_COLUMNS, "var_outcome"])
    return pd.concat(parts, ignore_index=True)


def _var_faults(backtests: pd.DataFrame) -> pd.Series:
    """Say for each backtest why Kupiec's or Christoffersen's test rejects the VaR, or give "" if neither does.

    `kupiec_p` tests the breach rate, `independence_p` the clustering of breaches, and `christoffersen_p` both jointly
    (conditional coverage). The fault that is named is the rate or the clustering, whichever has the smaller p-value.
    """
    is_rejected = (backtests[["kupiec_p", "christoffersen_p"]] < SIGNIFICANCE_LEVEL).any(axis=1)
    is_rate_at_fault = backtests["kupiec_p"] <= backtests["independence_p"].fillna(1)
    rate_fault = np.where(backtests["violation_rate"] > backtests["level"], "too many breaches", "too few breaches")
    faults = np.where(is_rate_at_fault, rate_fault, "clustered breaches")
    return pd.Series(faults, backtests.index).where(is_rejected, "")


def _es_faults(backtests: pd.DataFrame) -> pd.Series:
    """Say for each backtest why Du and Escanciano's test rejects the ES, or give "" if it does not."""
    faults = np.where(backtests["es_statistic"] > 0, "it understates losses", "it overstates losses")
    return pd.Series(faults, backtests.index).where(backtests["es_p"] < SIGNIFICANCE_LEVEL, "")


def _outcome_columns(
    measure: str, test_faults: pd.Series, full_faults: pd.Series, is_tested: pd.Series
) -> dict[str, pd.Series | np.ndarray]:
    """Combine the faults of one measure ("var" or "es") in the test period and over the full history.

    A fault is "" where the test does not reject. `recommended_backtests` describes the columns that are returned.
    """
    fails_in_test = test_faults != ""
    fails_in_full = full_faults != ""
    outcome = np.select(
        [fails_in_test, fails_in_full, is_tested],
        ["failed: " + test_faults, "failed: " + full_faults, "passed"],
        default="not tested",
    )
    remark = np.select(
        [test_faults == full_faults, fails_in_test & fails_in_full, fails_in_test],
        ["", " (and " + full_faults + " over the full history)", " (but passed over the full history)"],
        default=" (over the full history)",
    )
    return {
        f"{measure}_failed": fails_in_test | fails_in_full,
        f"{measure}_outcome": outcome,
        f"{measure}_result": outcome + remark,
    }


def failure_counts_clause(backtests: pd.DataFrame) -> str:
    """Count the failures among rows of `recommended_backtests`: "the VaR fails 2 of 6 backtests, and the ES ..."."""
    return (
        f"the VaR fails {backtests['var_failed'].sum() or 'none'} of {format_count(len(backtests), 'backtest')}, "
        f"and the ES fails {backtests['es_failed'].sum() or 'none'}"
    )


def risk_paragraphs(findings: Findings, estimator: str) -> list[str]:
    """Describe an estimator's backtests by horizon, first of assets and then of portfolios, and then its targeting."""
    if "risk" not in findings.tables:
        return ["There are no prices, so there is no backtest."]
    backtests = select(recommended_backtests(findings), estimator=estimator)
    if backtests.empty:
        return ["The recommended model has too few past forecasts for a backtest."]
    paragraphs = [
        join_sentences(*_backtest_sentences(findings, rows)) for _, rows in backtests.groupby(["subject", "horizon"])
    ]
    if backtests["failed"].any():
        paragraphs.append(CHANCE_FAILURE_NOTE)
    return [*paragraphs, *_targeting_sentences(findings, estimator)]


def _backtest_sentences(findings: Findings, backtests: pd.DataFrame) -> Iterator[str]:
    """Describe the backtests of one estimator and horizon, which are all of assets or all of portfolios."""
    scope = (
        f"{format_count(backtests['asset'].nunique(), backtests['subject'].iloc[0])} at "
        f"{format_count(backtests['level'].nunique(), 'level')}, by {findings.list_labels(backtests['model'])}"
    )
    yield f"{findings.horizon_label(backtests['horizon'].iloc[0])} ahead ({scope}): {failure_counts_clause(backtests)}."

    # The `n` returns overlap, so only one in every `horizon` of them counts.
    expected_breaches = backtests["n"] * backtests["level"] / backtests["horizon"]
    if not backtests["failed"].any() and expected_breaches.min() < MIN_EXPECTED_BREACHES:
        yield "Some have too few data to detect a fault."

    lowest_level = backtests["level"].min()
    breach_rates = select(backtests, level=lowest_level)["violation_rate"]
    yield f"The {format_level(lowest_level)} VaR was exceeded {_format_range(breach_rates, '.2%')} of the time."

    # The Diebold-Mariano statistic of the Fissler-Ziegel loss is negative where the model beats the benchmark.
    tested = backtests.dropna(subset="fz_p")
    significance = _significance_clause(-tested["fz_dm"], tested["fz_p"])
    if significance:
        yield f"Scored together, its VaR and ES are {significance}."


def _targeting_sentences(findings: Findings, estimator: str) -> list[str]:
    """Compare the Sharpe ratios of volatility targeting with the recommended model and with the benchmark."""
    strategies = select(findings.tables["targeting"], estimator=estimator).query("n > 0")
    outlook = select(findings.recommended_outlook, estimator=estimator)
    # The strategy trades on one-period forecasts, so it takes the model that is recommended at the shortest horizon.
    recommended = select(outlook, horizon=outlook["horizon"].min())[["asset", "model"]].drop_duplicates()
    rows = strategies.merge(recommended).dropna(subset="sharpe_p")
    if rows.empty:
        return []
    benchmark_sharpe = select(strategies, model=findings.benchmark).set_index("asset")["sharpe"]
    gains = rows["sharpe"] - rows["asset"].map(benchmark_sharpe)
    significance = _significance_clause(gains, rows["sharpe_p"]) or "no significant change"
    return [
        f"Volatility targeting with {findings.list_labels(rows['model'])} in place of the benchmark changes the Sharpe "
        f"ratio by {_format_range(gains, '+.2f')}{', depending on the asset' if len(rows) > 1 else ''}. "
        f"That is {significance}."
    ]


def _format_range(values: pd.Series, format_spec: str) -> str:
    """Return "lowest to highest", or one number if both ends are printed alike."""
    return " to ".join(dict.fromkeys(format(value, format_spec) for value in (values.min(), values.max())))


def _significance_clause(gains: pd.Series, p_values: pd.Series) -> str:
    """Count the significant gains and losses against the benchmark, after Holm's adjustment.

    `gains` is positive where the model does better. The clause is "" if no difference is significant.
    """
    is_significant = holm(p_values.to_numpy(dtype=float)) < SIGNIFICANCE_LEVEL
    counts = {"better": (is_significant & (gains > 0)).sum(), "worse": (is_significant & (gains < 0)).sum()}
    clauses = [f"significantly {side} than the benchmark in {count:,}" for side, count in counts.items() if count]
    return f"{' and '.join(clauses)} of {format_count(len(gains), 'case')}" if clauses else ""
