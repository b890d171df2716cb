"""What the backtests say of the model that the outlook quotes."""

from collections.abc import Iterator

import pandas as pd

from volgrid.evaluation.pair_tests import SIZE, holm
from volgrid.report.findings import Findings, select
from volgrid.wording import counted, level_name, listing

TESTS = {
    "kupiec_p": "Kupiec's test, of how often VaR is exceeded",
    "christoffersen_p": "Christoffersen's test, of how often VaR is exceeded and whether in bunches",
    "es_p": "the ES test, of how far losses go beyond VaR",
}
# A backtest that expects fewer separate losses beyond VaR could hardly fail.
FEW_EXCESSES = 3
# Three tests at 5% each.
BY_CHANCE = "On average, a sound model fails up to 15% of backtests by chance."
QUOTED = ["asset", "estimator", "horizon", "model"]


def quoted_backtests(findings: Findings) -> pd.DataFrame:
    """The rows of `risk` that test the VaR and ES which the outlook recommends. `failed` is by any of the tests."""
    return _quoted(findings, findings.tables.get("risk"), QUOTED)


def portfolio_backtests(findings: Findings) -> pd.DataFrame:
    """The same of `portfolio_risk`, with each portfolio as an `asset`."""
    table = findings.tables.get("portfolio_risk")
    named = None if table is None else table.rename(columns={"portfolio": "asset"})
    return _quoted(findings, named, [*QUOTED, "correlation"])


def _quoted(findings: Findings, table: pd.DataFrame | None, keys: list[str]) -> pd.DataFrame:
    quoted = findings.quoted
    if table is None or not (table["n"] > 0).any() or not set(keys) <= set(quoted):
        return pd.DataFrame(columns=[*keys, "level", "failed", *TESTS])
    rows = table.query("n > 0").merge(quoted[keys].dropna().drop_duplicates())
    return rows.assign(failed=(rows[list(TESTS)] < SIZE).any(axis=1))


def failure_sentences(findings: Findings, estimator: str, failing_only: bool = False) -> list[str]:
    """How many backtests the quoted model fails at each horizon, on assets and on portfolios."""
    parts = [
        (rows, noun)
        for noun, backtests in {"asset": quoted_backtests(findings), "portfolio": portfolio_backtests(findings)}.items()
        for _, rows in select(backtests, estimator=estimator).groupby("horizon")
        if rows["failed"].any() or not failing_only
    ]
    sentences = [_failure_sentence(findings, rows, noun) for rows, noun in parts]
    return sentences + [BY_CHANCE] * any(rows["failed"].any() for rows, _ in parts)


def _failure_sentence(findings: Findings, backtests: pd.DataFrame, noun: str) -> str:
    """`backtests` are of one estimator and horizon."""
    models = listing(map(findings.label, backtests["model"].unique()))
    scope = f"{counted(backtests['asset'].nunique(), noun)} at {counted(backtests['level'].nunique(), 'level')}"
    span, failed = findings.span(backtests["horizon"].iloc[0]), int(backtests["failed"].sum())
    share = f"{f'{failed:,}' if failed else 'none'} of {counted(len(backtests), 'backtest')}"
    is_weak = not failed and (backtests["n"] * backtests["level"] / backtests["horizon"]).min() < FEW_EXCESSES
    weakness = ", but some have too few periods to show much" if is_weak else ""
    return f"Over {span}, the VaR and ES of {models} fail {share} ({scope}){weakness}."


def risk_paragraphs(findings: Findings, estimator: str) -> list[str]:
    if "risk" not in findings.tables:
        return ["There are no prices, so there is no backtest."]
    backtests = select(quoted_backtests(findings), estimator=estimator)
    if backtests.empty:
        return ["The quoted model has too few out-of-sample periods for a backtest."]
    paragraphs = [" ".join(_backtest_sentences(findings, rows)) for _, rows in backtests.groupby("horizon")]
    books = select(portfolio_backtests(findings), estimator=estimator).groupby("horizon")
    paragraphs += [_failure_sentence(findings, rows, "portfolio") for _, rows in books]
    return [*paragraphs, *_targeting_sentences(findings, estimator)]


def _backtest_sentences(findings: Findings, backtests: pd.DataFrame) -> Iterator[str]:
    yield _failure_sentence(findings, backtests, "asset")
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
        f"Sizing positions with {listing(map(findings.label, own['model'].unique()))} in place of the benchmark "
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
