"""What the backtests say of the model that the outlook quotes."""

from collections.abc import Iterator

import pandas as pd

from volgrid.evaluation.dm import holm
from volgrid.report.advice import quoted_rows
from volgrid.report.findings import Findings, select
from volgrid.report.wording import counted, level_name, listing, span_name

SIZE = 0.05
TESTS = {
    "kupiec_p": "Kupiec's test of how often VaR is exceeded",
    "christoffersen_p": "Christoffersen's test of how often and how bunched",
    "es_p": "the ES test of how far",
}
QUOTED = ["asset", "estimator", "horizon", "model"]


def quoted_backtests(findings: Findings) -> pd.DataFrame:
    """The rows of `risk` that test the VaR and ES which the outlook recommends. `failed` is by any of the tests."""
    if "risk" not in findings.tables:
        return pd.DataFrame(columns=[*QUOTED, "level", "failed", *TESTS])
    rows = findings.tables["risk"].query("n > 0").merge(quoted_rows(findings)[QUOTED].drop_duplicates())
    return rows.assign(failed=(rows[list(TESTS)] < SIZE).any(axis=1))


def failure_sentence(findings: Findings, backtests: pd.DataFrame) -> str:
    """`backtests` are some of `quoted_backtests`, of one estimator and horizon."""
    models = listing(map(findings.label, backtests["model"].unique()))
    scope = f"{counted(backtests['asset'].nunique(), 'asset')} at {counted(backtests['level'].nunique(), 'level')}"
    span, failed = span_name(findings, backtests["horizon"].iloc[0]), int(backtests["failed"].sum())
    start = f"The VaR and ES of {models} over {span}"
    if not failed:
        return f"{start} fail none of {counted(len(backtests), 'backtest')} ({scope})."
    return f"{start} fail {failed:,} of {counted(len(backtests), 'backtest')} ({scope})."


def risk_paragraphs(findings: Findings, estimator: str) -> list[str]:
    if "risk" not in findings.tables:
        return ["There are no prices, so there is no backtest."]
    backtests = select(quoted_backtests(findings), estimator=estimator)
    if backtests.empty:
        return ["The quoted model has too few out-of-sample periods for a backtest."]
    paragraphs = [" ".join(_backtest_sentences(findings, rows)) for _, rows in backtests.groupby("horizon")]
    return [*paragraphs, *_targeting_sentences(findings, estimator)]


def _backtest_sentences(findings: Findings, backtests: pd.DataFrame) -> Iterator[str]:
    yield failure_sentence(findings, backtests)
    if backtests["failed"].any():
        counts = [f"{(backtests[column] < SIZE).sum():,} for {name}" for column, name in TESTS.items()]
        yield f"The failures are {listing(counts)}. Each test fails a sound model about 1 time in 20."
    level = backtests["level"].min()
    rates = select(backtests, level=level)["violation_rate"]
    yield f"The {level_name(level)} VaR was exceeded {_range(rates, '.2%')} of the time."
    same = {name: backtests[name].iloc[0] for name in ("estimator", "horizon")}
    everyone = select(findings.tables["risk"], **same).query("n > 0")
    if everyone["model"].nunique() > 1:
        failed = (everyone[list(TESTS)] < SIZE).any(axis=1).sum()
        yield f"Over all models, {failed:,} of {len(everyone):,} backtests fail."
    tested = backtests.dropna(subset="fz_p")
    if len(tested):
        outcome = _significant(-tested["fz_dm"], tested["fz_p"])
        yield f"Against the benchmark, the quoted VaR and ES are {outcome}."


def _targeting_sentences(findings: Findings, estimator: str) -> list[str]:
    trading = select(findings.tables["targeting"], estimator=estimator).query("n > 0")
    quoted = select(quoted_rows(findings), estimator=estimator)
    quoted = quoted[quoted["horizon"] == quoted["horizon"].min()]
    own = trading.merge(quoted[["asset", "model"]].drop_duplicates()).dropna(subset="sharpe_p")
    if own.empty:
        return []
    gains = own["sharpe"] - own["asset"].map(select(trading, model=findings.benchmark).set_index("asset")["sharpe"])
    return [
        f"Sizing positions with {listing(map(findings.label, own['model'].unique()))} in place of the benchmark "
        f"changes the Sharpe ratio by {_range(gains, '+.2f')}. It is {_significant(gains, own['sharpe_p'])}."
    ]


def _range(values: pd.Series, style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (values.min(), values.max())))


def _significant(gains: pd.Series, p_values: pd.Series) -> str:
    significant = holm(p_values.to_numpy(dtype=float)) < SIZE
    sides = {"better": (significant & (gains > 0)).sum(), "worse": (significant & (gains < 0)).sum()}
    found = " and ".join(f"{side} in {count:,}" for side, count in sides.items() if count) or "different in none"
    allowance = ", allowing for their number" * (len(gains) > 1)
    return f"significantly {found} of {counted(len(gains), 'comparison')}{allowance}"
