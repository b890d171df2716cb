"""What the backtests say of the model that the outlook quotes."""

from collections.abc import Iterator

import pandas as pd

from volgrid.evaluation.pair_tests import SIZE, holm
from volgrid.evaluation.ranking import SLICE
from volgrid.report.findings import Findings, select
from volgrid.wording import counted, level_name

TESTS = {
    "kupiec_p": "Kupiec's test, of how often VaR is exceeded",
    "christoffersen_p": "Christoffersen's test, of how often VaR is exceeded and whether in bunches",
    "es_p": "the ES test, of how far losses go beyond VaR",
}
# A backtest that expects fewer separate losses beyond VaR could hardly fail.
FEW_EXCESSES = 3
# Three tests at 5% each.
BY_CHANCE = "On average, a sound model fails up to 15% of backtests by chance."


def quoted_backtests(findings: Findings) -> pd.DataFrame:
    """The backtests of the VaR and ES that the outlook recommends, whose `subject` is an asset or a portfolio.

    `failed` is by any of the tests.
    """
    keys, parts = [*SLICE, "model"], []
    for subject, name, more in (("asset", "risk", []), ("portfolio", "portfolio_risk", ["correlation"])):
        if len(table := findings.tables.get(name, pd.DataFrame(columns=["n"])).query("n > 0")):
            quoted = findings.quoted[[*keys, *more]].dropna().drop_duplicates()
            parts.append(table.rename(columns={"portfolio": "asset"}).merge(quoted).assign(subject=subject))
    rows = pd.concat(parts) if parts else pd.DataFrame(columns=[*keys, "subject", *TESTS])
    return rows.assign(failed=(rows[list(TESTS)] < SIZE).any(axis=1))


def failure_sentences(findings: Findings, estimator: str, failing_only: bool = False) -> list[str]:
    """How many backtests the quoted model fails at each horizon, on assets and on portfolios."""
    backtests = select(quoted_backtests(findings), estimator=estimator)
    parts = [rows for _, rows in backtests.groupby(["subject", "horizon"]) if rows["failed"].any() or not failing_only]
    return [_failure_sentence(findings, rows) for rows in parts] + [BY_CHANCE] * bool(backtests["failed"].any())


def _failure_sentence(findings: Findings, backtests: pd.DataFrame) -> str:
    """`backtests` are of one subject, estimator and horizon."""
    models, noun = findings.labels(backtests["model"]), backtests["subject"].iloc[0]
    scope = f"{counted(backtests['asset'].nunique(), noun)} at {counted(backtests['level'].nunique(), 'level')}"
    span, failed = findings.span(backtests["horizon"].iloc[0]), int(backtests["failed"].sum())
    share = f"{f'{failed:,}' if failed else 'none'} of {counted(len(backtests), 'backtest')}"
    is_weak = not failed and (backtests["n"] * backtests["level"] / backtests["horizon"]).min() < FEW_EXCESSES
    weakness = ", but some have too few periods to show much" if is_weak else ""
    return f"Over {span}, the VaR and ES of {models} fail {share} ({scope}){weakness}."


def risk_paragraphs(findings: Findings, estimator: str) -> list[str]:
    if "risk" not in findings.tables:
        return ["There are no prices, so there is no backtest."]
    both = select(quoted_backtests(findings), estimator=estimator)
    backtests, books = select(both, subject="asset"), select(both, subject="portfolio")
    if backtests.empty:
        return ["The quoted model has too few out-of-sample periods for a backtest."]
    paragraphs = [" ".join(_backtest_sentences(findings, rows)) for _, rows in backtests.groupby("horizon")]
    paragraphs += [_failure_sentence(findings, rows) for _, rows in books.groupby("horizon")]
    return [*paragraphs, *_targeting_sentences(findings, estimator)]


def _backtest_sentences(findings: Findings, backtests: pd.DataFrame) -> Iterator[str]:
    yield _failure_sentence(findings, backtests)
    if backtests["failed"].any():
        counts = {name: (backtests[column] < SIZE).sum() for column, name in TESTS.items()}
        yield " ".join(f"{n:,} {'fails' if n == 1 else 'fail'} {name}." for name, n in counts.items() if n)
        yield BY_CHANCE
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
    quoted = select(findings.quoted, estimator=estimator)
    quoted = quoted[quoted["horizon"] == quoted["horizon"].min()]
    own = trading.merge(quoted[["asset", "model"]].drop_duplicates()).dropna(subset="sharpe_p")
    if own.empty:
        return []
    gains = own["sharpe"] - own["asset"].map(select(trading, model=findings.benchmark).set_index("asset")["sharpe"])
    return [
        f"Sizing positions with {findings.labels(own['model'])} in place of the benchmark "
        f"changes the Sharpe ratio by {_range(gains, '+.2f')}. It is {_significant(gains, own['sharpe_p'])}."
    ]


def _range(values: pd.Series, style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (values.min(), values.max())))


def _significant(gains: pd.Series, p_values: pd.Series) -> str:
    """Allowing for the number of comparisons."""
    significant = holm(p_values.to_numpy(dtype=float)) < SIZE
    sides = {"better": (significant & (gains > 0)).sum(), "worse": (significant & (gains < 0)).sum()}
    if not any(sides.values()):
        return "not shown to be better or worse"
    found = " and ".join(f"{side} in {count:,}" for side, count in sides.items() if count)
    return f"significantly {found} of {counted(len(gains), 'comparison')}"
