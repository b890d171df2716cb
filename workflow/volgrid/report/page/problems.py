"""The failures, old prices and warnings of a study, and what to do about each."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from volgrid.core.errors import HELD_WARNINGS, Notice
from volgrid.data.rules import COPIED_OPENS, REPAIRS, ROUND_THE_CLOCK, SHOWN
from volgrid.report.causes import by_cause, gravity, title_of
from volgrid.report.findings import Findings, select

FAILED = "Failed"
OUT_OF_DATE = ("stale", "stopped")
# For a notice that has no advice of its own.
FAILED_ADVICE = "Correct the cause and run the study again, or leave the asset out."
OUT_OF_DATE_ADVICE = "Update the prices, or leave the asset out."
REPAIR_ADVICE = "Check these dates against another source. Correct any that are wrong, or list them in drop_rows."
# With this share of copied opens, an estimator that uses them is distorted.
DISTORTING_SHARE = 0.05


class Problem(NamedTuple):
    asset: str
    notice: Notice
    dates: str
    has_failed: bool


def estimators_of_opens(findings: Findings) -> tuple[str, ...]:
    return tuple(name for name, estimator in findings.estimators.items() if "open" in estimator.columns)


def copied_opens(findings: Findings) -> dict[str, dict[str, float]]:
    """By check and asset, the share of opens that copy a close, where that distorts an estimator, worst first."""
    found = {}
    for check in COPIED_OPENS if estimators_of_opens(findings) else ():
        shares = []
        for row in select(findings.tables["audit"], check=check).to_dict("records"):
            facts = findings.assets.get(row["asset"])
            if facts and (check != "stale_open" or facts.periods_per_year < ROUND_THE_CLOCK):
                shares.append((min(row["count"] / facts.periods, 1), facts.name))
        found[check] = {name: share for share, name in sorted(shares, reverse=True) if share >= DISTORTING_SHARE}
    return {check: shares for check, shares in found.items() if shares}


def problems(findings: Findings) -> list[Problem]:
    """The gravest first. Harmless findings of the data check, and warnings on other models, are left out."""
    tables = findings.tables
    warnings = tables["warnings"].assign(text=[notice.text for notice in tables["warnings"]["notice"]])
    is_recommended = warnings.groupby(["asset", "text"])["recommended"].any().to_dict()
    checked = set(zip(tables["audit"]["asset"], tables["audit"]["check"], strict=True))
    failed, found = set(tables["failures"]["asset"]), []
    for asset, kind, dates, text, advice in tables["notices"].itertuples(index=False):
        is_warning = (asset, text) in is_recommended
        is_finding = not is_warning and (asset, kind) in checked and not advice
        if (is_warning and not is_recommended[asset, text]) or (is_finding and kind not in REPAIRS):
            continue
        has_failed = asset in failed and not is_warning and not is_finding
        usual = FAILED_ADVICE if has_failed else OUT_OF_DATE_ADVICE if kind in OUT_OF_DATE else ""
        latest = "; ".join(dates.split("; ")[-SHOWN:])
        text = f"{text} Latest: {latest}." if is_finding and latest else text
        notice = Notice(kind, text, advice or (REPAIR_ADVICE if is_finding else usual))
        found.append(Problem(asset, notice, latest, has_failed))
    for check, shares in copied_opens(findings).items():
        advice = f"Rely on an estimator other than {findings.labels(estimators_of_opens(findings))}."
        for asset, share in shares.items():
            notice = Notice(check, f"{share:.0%} of the opening prices only repeat {COPIED_OPENS[check]}.", advice)
            found.append(Problem(asset, notice, "", has_failed=False))
    return sorted(found, key=lambda problem: (not problem.has_failed, gravity(problem.notice.kind)))


def problems_by_cause(findings: Findings) -> pd.DataFrame:
    """A row for each cause. A failure's advice is its asset's own, so failures are joined only if they are the same."""
    found = problems(findings)
    failures: dict[Notice, list[str]] = {}
    for problem in (problem for problem in found if problem.has_failed):
        failures.setdefault(problem.notice, []).append(problem.asset)
    rows = [(FAILED, " ".join(assets), notice.text, notice.advice) for notice, assets in failures.items()]
    for cause in by_cause((problem.asset, problem.notice) for problem in found if not problem.has_failed):
        example = "" if cause.is_same_for_all else f"For example, {findings.asset_label(cause.assets[0])}: "
        rows.append((cause.title, " ".join(cause.assets), example + cause.notice.text, cause.notice.advice))
    return pd.DataFrame(rows, columns=["cause", "affected", "text", "advice"])


def problems_by_asset(findings: Findings) -> pd.DataFrame:
    """Each `asset`'s own and, for a portfolio, those of its holdings. `about` names whose each is."""
    return pd.DataFrame(_rows_by_asset(findings), columns=["asset", "about", "cause", "text", "dates", "advice"])


def _rows_by_asset(findings: Findings) -> Iterator[tuple[str, ...]]:
    held = findings.tables.get("contributions", pd.DataFrame(columns=["portfolio", "asset"]))
    holdings = {name: set(select(held, portfolio=name)["asset"]) for name in findings.portfolios}
    for asset, notice, dates, has_failed in problems(findings):
        if notice.kind != HELD_WARNINGS:
            for owner in (asset, *(name for name, assets in holdings.items() if asset in assets)):
                yield owner, asset, FAILED if has_failed else title_of(notice.kind), notice.text, dates, notice.advice
