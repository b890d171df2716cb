"""Builds the report page's two tables of problems: failures, data warnings and faults in the prices, with advice.

"What needs attention" on the Assets tab has a row for each cause. "Problems" on the Data tab has the rows of the
selected asset. Both come from the study's table `notices` (its messages for the user, each with a `kind`), without
the notices that a reader need not act on. One more problem is worked out here: copied opens, which are opening
prices that only repeat the previous close or the same bar's close.
"""

from typing import NamedTuple

import pandas as pd

from volgrid.core.errors import DOWNLOAD_FAILED, HOLDINGS_HAVE_WARNINGS, PRICES_OUT_OF_DATE, Notice
from volgrid.data.rules import COPIED_OPENS, DATES_SHOWN, DEFECT_RULES, ROUND_THE_CLOCK_PERIODS_A_YEAR
from volgrid.report.causes import cause_title, group_by_cause, severity_rank
from volgrid.report.findings import Findings, select

FAILED_TITLE = "Failed"
# The advice for a failure, for old prices and for a fault in the prices, where the notice has none.
FAILURE_ADVICE = "Correct the cause and run the study again, or leave the asset out."
OUT_OF_DATE_ADVICE = "Update the prices, or leave the asset out."
PRICE_FAULT_ADVICE = "Check these dates against another source. Correct any that are wrong, or list them in drop_rows."
# From this share of copied opens on, an estimator that uses the open counts as distorted. A lower share would also
# flag sound files, in which an open now and then equals a close by chance.
MIN_COPIED_OPEN_SHARE = 0.05


class Problem(NamedTuple):
    """One notice on one asset or portfolio. `latest_dates` lists the last few dates on which the problem arose."""

    asset: str
    notice: Notice
    latest_dates: str = ""
    is_failure: bool = False


def estimators_using_opens(findings: Findings) -> tuple[str, ...]:
    return tuple(name for name, estimator in findings.estimators.items() if "open" in estimator.columns)


def copied_open_shares(findings: Findings) -> dict[str, dict[str, float]]:
    """Find the assets whose opens copy a close so often that one of the study's estimators is distorted.

    The result maps the data check's rule (a key of `COPIED_OPENS`) and then the asset to the share of copied opens.
    The asset with the highest share comes first.
    """
    if not estimators_using_opens(findings):
        return {}
    shares_by_check: dict[str, dict[str, float]] = {}
    for check in COPIED_OPENS:
        shares = []
        for row in select(findings.tables["audit"], check=check).to_dict("records"):
            facts = findings.assets.get(row["asset"])
            # A market that trades round the clock rightly opens at its previous close.
            if facts and (check != "stale_open" or facts.periods_per_year < ROUND_THE_CLOCK_PERIODS_A_YEAR):
                shares.append((min(row["count"] / facts.periods, 1), facts.name))
        for share, asset in sorted(shares, reverse=True):
            if share >= MIN_COPIED_OPEN_SHARE:
                shares_by_check.setdefault(check, {})[asset] = share
    return shares_by_check


def list_problems(findings: Findings) -> list[Problem]:
    """Return the study's problems: the failures first, and within both parts the most severe kind first."""
    problems = _problems_in_notices(findings)
    for check, shares in copied_open_shares(findings).items():
        advice = f"Rely on an estimator other than {findings.list_labels(estimators_using_opens(findings))}."
        for asset, share in shares.items():
            text = f"{share:.0%} of the opening prices only repeat {COPIED_OPENS[check]}."
            problems.append(Problem(asset, Notice(check, text, advice)))
    return sorted(problems, key=lambda problem: (not problem.is_failure, severity_rank(problem.notice.kind)))


def _problems_in_notices(findings: Findings) -> list[Problem]:
    """Keep the rows of `notices` that are problems. The table does not say where a notice came from, so infer that.

    1. A warning on a latest forecast has its text in the table `warnings`. It is kept if a recommended model has it.
    2. A count from the data check has one of that check's rules as its kind, and no advice. (An error that stopped
       the asset can have the same kind, but has advice.) It is kept if the rule is among `DEFECT_RULES`.
    3. Any other notice on an asset that has a failure counts as a failure.
    4. The remaining notices, such as a failed download, are kept as they are.
    """
    tables = findings.tables
    warnings = tables["warnings"].assign(text=[notice.text for notice in tables["warnings"]["notice"]])
    warns_recommended_model = warnings.groupby(["asset", "text"])["recommended"].any().to_dict()
    checks_applied = set(zip(tables["audit"]["asset"], tables["audit"]["check"], strict=True))
    failed_assets = set(tables["failures"]["asset"])
    problems = []
    for asset, kind, dates, text, advice in tables["notices"].itertuples(index=False):
        latest_dates = "; ".join(dates.split("; ")[-DATES_SHOWN:])
        is_warning = (asset, text) in warns_recommended_model
        if not is_warning and (asset, kind) in checks_applied and not advice:
            if kind in DEFECT_RULES:
                notice = Notice(kind, f"{text} Latest: {latest_dates}." if latest_dates else text, PRICE_FAULT_ADVICE)
                problems.append(Problem(asset, notice, latest_dates))
        elif not is_warning and asset in failed_assets:
            problems.append(Problem(asset, Notice(kind, text, advice or FAILURE_ADVICE), latest_dates, is_failure=True))
        elif not is_warning or warns_recommended_model[asset, text]:
            default_advice = OUT_OF_DATE_ADVICE if kind in (DOWNLOAD_FAILED, PRICES_OUT_OF_DATE) else ""
            problems.append(Problem(asset, Notice(kind, text, advice or default_advice), latest_dates))
    return problems


def problems_by_cause(findings: Findings, problems: list[Problem]) -> pd.DataFrame:
    """Return a row for each cause, with the names of the `affected` assets separated by spaces.

    A failure's advice is specific to its asset, so failures share a row only if their notices are equal.
    """
    assets_by_failure: dict[Notice, list[str]] = {}
    for problem in problems:
        if problem.is_failure:
            assets_by_failure.setdefault(problem.notice, []).append(problem.asset)
    rows = [
        (FAILED_TITLE, " ".join(assets), notice.text, notice.advice) for notice, assets in assets_by_failure.items()
    ]
    for cause in group_by_cause((problem.asset, problem.notice) for problem in problems if not problem.is_failure):
        prefix = "" if cause.is_same_for_all else f"For example, {findings.asset_label(cause.assets[0])}: "
        rows.append((cause.title, " ".join(cause.assets), prefix + cause.notice.text, cause.notice.advice))
    return pd.DataFrame(rows, columns=["cause", "affected", "text", "advice"])


def problems_by_asset(findings: Findings, problems: list[Problem]) -> pd.DataFrame:
    """Return a row for each problem, and a copy of it for each portfolio that holds its asset.

    The page shows a row while its `asset` is selected. `about` names the asset that has the problem.
    """
    contributions = findings.tables.get("contributions", pd.DataFrame(columns=["portfolio", "asset"]))
    holdings = {name: set(select(contributions, portfolio=name)["asset"]) for name in findings.portfolios}
    rows = []
    for asset, notice, latest_dates, is_failure in problems:
        # This kind of notice only points to the problems of a portfolio's holdings, which are copied here in full.
        if notice.kind != HOLDINGS_HAVE_WARNINGS:
            title = FAILED_TITLE if is_failure else cause_title(notice.kind)
            holders = [portfolio for portfolio, held_assets in holdings.items() if asset in held_assets]
            rows += [(name, asset, title, notice.text, latest_dates, notice.advice) for name in (asset, *holders)]
    return pd.DataFrame(rows, columns=["asset", "about", "cause", "text", "dates", "advice"])
