"""What the backtests say of the recommended model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from volgrid.core.wording import counted, level_name, sentences
from volgrid.evaluation.pair_tests import SIZE, holm
from volgrid.evaluation.ranking import SLICE
from volgrid.report.findings import Findings, select

MEASURES = ("var", "es")
PASSED, FAILED, NOT_TESTED = "passed", "failed", "not tested"
# A backtest that expects fewer separate losses beyond VaR could hardly fail.
FEW_VIOLATIONS = 3
# Each VaR faces two tests at 5%.
CHANCE_FAILURES = 0.1
BY_CHANCE = "Even a correct model fails about one in ten."


def recommended_backtests(findings: Findings) -> pd.DataFrame:
    """The backtests of the recommended VaR and ES, whose `subject` is an asset or a portfolio.

    `var_result` and `es_result` say how each fared in the scored period and, if it passed there, over all forecasts.
    A failure gives its reason, as in "failed: too many breaches".
    """
    keys, parts = [*SLICE, "model"], []
    for subject, name, more in (("asset", "risk", []), ("portfolio", "portfolio_risk", ["correlation"])):
        if not len(findings.tables.get(name, pd.DataFrame(columns=["n"])).query("n > 0")):
            continue
        recommended = findings.quoted[[*keys, *more]].dropna().drop_duplicates()
        scored, full = (
            findings.tables[table].rename(columns={"portfolio": "asset"}) for table in (name, f"{name}_full")
        )
        scored = scored.query("n > 0").merge(recommended)
        full = scored[[*keys, *more, "level"]].merge(full, how="left")
        results = {
            "var_result": _results(_var_faults(scored), _var_faults(full), scored["kupiec_p"].notna()),
            "es_result": _results(_es_faults(scored), _es_faults(full), scored["es_p"].notna()),
        }
        parts.append(scored.assign(subject=subject, **results))
    columns = [*keys, "level", "n", "violations", "violation_rate", "subject", "var_result", "es_result"]
    rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
    return rows.assign(failed=_has_failed(rows, "var") | _has_failed(rows, "es"))


def _var_faults(backtests: pd.DataFrame) -> pd.Series:
    """What Kupiec's and Christoffersen's tests reject, or nothing."""
    is_rejected = (backtests[["kupiec_p", "christoffersen_p"]] < SIZE).any(axis=1)
    is_rate_wrong = backtests["kupiec_p"] <= backtests["independence_p"].fillna(1)
    wrong_rate = np.where(backtests["violation_rate"] > backtests["level"], "too many breaches", "too few breaches")
    faults = pd.Series(np.where(is_rate_wrong, wrong_rate, "clustered breaches"), backtests.index)
    return faults.where(is_rejected, "")


def _es_faults(backtests: pd.DataFrame) -> pd.Series:
    faults = pd.Series(
        np.where(backtests["es_statistic"] > 0, "it understates losses", "it overstates losses"), backtests.index
    )
    return faults.where(backtests["es_p"] < SIZE, "")


def _results(scored_faults: pd.Series, full_faults: pd.Series, is_tested: pd.Series) -> np.ndarray:
    also = (" (and " + full_faults + " over the full history)").where(full_faults != scored_faults, "")
    recently = also.where(full_faults != "", " (but passed over the full history)")
    results = [
        f"{FAILED}: " + scored_faults + recently,
        f"{FAILED}: " + full_faults + " (over the full history)",
        PASSED,
    ]
    return np.select([scored_faults != "", full_faults != "", is_tested], results, NOT_TESTED)


def _has_failed(backtests: pd.DataFrame, measure: str) -> pd.Series:
    return backtests[f"{measure}_result"].astype(str).str.startswith(FAILED)


def failed_backtests(backtests: pd.DataFrame) -> list[int]:
    """How many the VaR failed, and how many the ES."""
    return [int(_has_failed(backtests, measure).sum()) for measure in MEASURES]


def failure_counts(backtests: pd.DataFrame) -> str:
    """As in "the VaR fails 2 of 6 backtests, and the ES none"."""
    var, es = failed_backtests(backtests)
    return f"the VaR fails {var or 'none'} of {counted(len(backtests), 'backtest')}, and the ES fails {es or 'none'}"


def risk_paragraphs(findings: Findings, estimator: str) -> list[str]:
    if "risk" not in findings.tables:
        return ["There are no prices, so there is no backtest."]
    backtests = select(recommended_backtests(findings), estimator=estimator)
    if backtests.empty:
        return ["The recommended model has too few past forecasts for a backtest."]
    groups = backtests.groupby(["subject", "horizon"])
    paragraphs = [sentences(*_backtest_sentences(findings, rows)) for _, rows in groups]
    if backtests["failed"].any():
        paragraphs.append(BY_CHANCE)
    return [*paragraphs, *_targeting_sentences(findings, estimator)]


def _backtest_sentences(findings: Findings, backtests: pd.DataFrame) -> Iterator[str]:
    """`backtests` are of one subject, estimator and horizon."""
    subjects = counted(backtests["asset"].nunique(), backtests["subject"].iloc[0])
    scope = f"{subjects} at {counted(backtests['level'].nunique(), 'level')}, by {findings.labels(backtests['model'])}"
    yield f"{findings.span(backtests['horizon'].iloc[0])} ahead ({scope}): {failure_counts(backtests)}."
    expected = backtests["n"] * backtests["level"] / backtests["horizon"]
    if not backtests["failed"].any() and expected.min() < FEW_VIOLATIONS:
        yield "Some have too few data to detect a fault."
    level = backtests["level"].min()
    rates = select(backtests, level=level)["violation_rate"]
    yield f"The {level_name(level)} VaR was exceeded {_range(rates, '.2%')} of the time."
    tested = backtests.dropna(subset="fz_p")
    if outcome := _significant(-tested["fz_dm"], tested["fz_p"]):
        yield f"Scored together, its VaR and ES are {outcome}."


def _targeting_sentences(findings: Findings, estimator: str) -> list[str]:
    trading = select(findings.tables["targeting"], estimator=estimator).query("n > 0")
    quoted = select(findings.quoted, estimator=estimator)
    quoted = quoted[quoted["horizon"] == quoted["horizon"].min()]
    rows = trading.merge(quoted[["asset", "model"]].drop_duplicates()).dropna(subset="sharpe_p")
    if rows.empty:
        return []
    gains = rows["sharpe"] - rows["asset"].map(select(trading, model=findings.benchmark).set_index("asset")["sharpe"])
    outcome = _significant(gains, rows["sharpe_p"]) or "no significant change"
    return [
        f"Volatility targeting with {findings.labels(rows['model'])} in place of the benchmark changes the Sharpe "
        f"ratio by {_range(gains, '+.2f')}{', depending on the asset' * (len(rows) > 1)}. That is {outcome}."
    ]


def _range(values: pd.Series, style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (values.min(), values.max())))


def _significant(gains: pd.Series, p_values: pd.Series) -> str:
    """In how many cases the gain is significant, allowing for their number; or nothing."""
    significant = holm(p_values.to_numpy(dtype=float)) < SIZE
    sides = {"better": (significant & (gains > 0)).sum(), "worse": (significant & (gains < 0)).sum()}
    counts = " and ".join(
        f"significantly {side} than the benchmark in {count:,}" for side, count in sides.items() if count
    )
    return counts and f"{counts} of {counted(len(gains), 'case')}"
